//! Cards as the wire shows them.

use std::ops::Bound;

use loopx_proto::{
    self as proto, CardBrief, CardId, CardStatus, ClosingFacts, Coverage, GateFacts, GatePurpose, MonitorFacts,
    Recurrence, Scope, TodoBrief, TodoFacts,
};

use crate::{
    ClosedCard, Goal, View,
    state::{Card, Cover, Gate, Shelf, Spec},
    text::shorten,
};

const COVERED_SHOWN: usize = 10;

fn after(cursor: Option<CardId>) -> (Bound<CardId>, Bound<CardId>) {
    (cursor.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)
}

impl Goal {
    pub(crate) fn briefs(&self, ids: impl Iterator<Item = CardId>, bytes: usize) -> Vec<CardBrief> {
        ids.filter_map(|id| Some(CardBrief { id, text: shorten(&self.cards.get(&id)?.text, bytes) })).collect()
    }

    pub(crate) fn todo_brief(&self, id: CardId) -> Option<TodoBrief> {
        self.cards.get(&id).map(|card| TodoBrief { id, text: shorten(&card.text, 160), priority: card.priority })
    }
}

impl View<'_> {
    pub fn open_card(&self, id: CardId) -> Option<proto::Card> {
        let card = self.goal.cards.get(&id)?;
        let mut view = card.view();
        view.todo.leased_by = self.goal.index.leased.get(&id).cloned();
        view.todo.effect = card.effect_view(self.goal.allows_effect(card));
        view.gate.covers = card.gate().map(|gate| self.coverage(card, gate));
        Some(view)
    }

    /// Oldest first, from after `cursor`.
    pub fn open_cards(&self, cursor: Option<CardId>) -> impl Iterator<Item = proto::Card> {
        self.goal.cards.range(after(cursor)).filter_map(|(&id, _)| self.open_card(id))
    }

    /// Open gates, blockers and user actions, oldest first, from after `cursor`.
    pub fn questions(&self, cursor: Option<CardId>) -> impl Iterator<Item = proto::Card> {
        self.goal.shelf(Shelf::Questions).range(after(cursor)).filter_map(|&id| self.open_card(id))
    }

    fn coverage(&self, card: &Card, gate: &Gate) -> Coverage {
        let goal = self.goal;
        let (on_approve, on_reject) = match (&gate.cover, gate.purpose) {
            (Cover::Card(id), GatePurpose::Command) => (
                "lets the daemon run this command in this goal".to_owned(),
                format!("drops the command and releases {id}"),
            ),
            (Cover::Card(id), GatePurpose::Effect) => {
                ("lets exactly this happen, once".to_owned(), format!("cancels {id}"))
            }
            (Cover::Card(id), GatePurpose::Repeat) => {
                ("has it carried out again, though it may have happened".to_owned(), format!("cancels {id}"))
            }
            (_, GatePurpose::ProtectedPaths) => (
                "accepts the protected files as they are now in the project directory".to_owned(),
                "pauses the goal".to_owned(),
            ),
            (Cover::Global, _) => ("releases the whole goal".to_owned(), "pauses the goal".to_owned()),
            (Cover::Agent(agent), _) => (format!("releases {agent}"), format!("pauses {agent}")),
            (Cover::Card(id), _) => (format!("releases {id}"), format!("cancels {id}")),
            (Cover::Decision(key), _) => (
                format!("grants the decision {key} to every todo that needs it, now or later"),
                "cancels the todos that need it".to_owned(),
            ),
        };
        let total = match &gate.cover {
            Cover::Decision(key) => goal.index.needing.get(key).len(),
            cover => goal.covered(cover).count(),
        };
        let waiting = goal.index.dependents.get(&card.id).len();
        let on_reject = if waiting > 0 { on_reject + " and cancels the todos that wait for it" } else { on_reject };
        let (cards, total) = (goal.briefs(goal.held_by(card).take(COVERED_SHOWN), 200), total + waiting);
        Coverage { cards, total: total as u64, on_approve, on_reject }
    }
}

impl Card {
    fn view(&self) -> proto::Card {
        let mut view = proto::Card {
            id: self.id,
            class: self.spec.class(),
            text: self.text.clone(),
            status: CardStatus::Open,
            standing: self.standing,
            priority: self.priority,
            revision: self.revision,
            author: self.author,
            created_at: self.created_at,
            todo: TodoFacts::default(),
            gate: GateFacts::default(),
            monitor: None,
            recurrence: None,
            closing: ClosingFacts::default(),
        };
        let past = self.past.as_ref();
        match self.spec.clone() {
            Spec::Todo(terms) => {
                view.todo = TodoFacts {
                    after: terms.after,
                    resume_at: terms.resume_at,
                    assignee: terms.assignee,
                    excluded_agents: terms.excluded,
                    requires_capabilities: terms.capabilities,
                    requires_decisions: terms.decisions,
                    pool: terms.pool,
                    reviews: terms.reviews,
                    write_scopes: terms.write_scopes,
                    check: terms.check.map(|check| check.argv),
                    effect: self.effect_view(self.effect().is_some_and(|effect| !effect.class.needs_approval())),
                    untrusted: terms.untrusted,
                    leased_by: None,
                    last_failure: past.and_then(|past| past.failure.clone()),
                    observation: past.and_then(|past| past.observation.as_deref().cloned()),
                };
            }
            Spec::Gate(gate) => {
                let scope = match gate.cover {
                    Cover::Global => Scope::Global,
                    Cover::Agent(agent) => Scope::Agent(agent),
                    Cover::Card(id) => Scope::Todo(id.into()),
                    Cover::Decision(key) => Scope::Decision(key),
                };
                view.gate =
                    GateFacts { scope: Some(scope), options: gate.options, purpose: Some(gate.purpose), covers: None };
            }
            Spec::Monitor(monitor) => {
                let probed = monitor.is_probed();
                let next_at =
                    if probed { Some(monitor.pulse.due).filter(|&due| due > self.created_at) } else { monitor.due };
                view.monitor = Some(MonitorFacts {
                    every: monitor.every,
                    ceiling: monitor.ceiling,
                    probe: monitor.probe.map(|probe| probe.argv),
                    pack: monitor.case.map(|it| it.case.pack()),
                    on_change: monitor.on_change,
                    until: monitor.until,
                    patience: monitor.patience,
                    last: monitor.last.map(|(_, observation)| (*observation).clone()),
                    next_at: next_at.filter(|_| self.standing.is_some()),
                    unchanged: if probed { monitor.pulse.unchanged } else { monitor.unchanged },
                    failures: monitor.pulse.failures,
                    error: monitor.pulse.error,
                });
            }
            Spec::Recurring(recurring) => {
                view.recurrence = Some(Recurrence {
                    cron: recurring.cron,
                    zone: recurring.zone,
                    todo: recurring.todo,
                    next_at: recurring.next.filter(|_| self.standing.is_some()),
                    last: recurring.last,
                });
            }
            Spec::UserAction | Spec::Blocker => {}
        }
        view
    }
}

impl ClosedCard {
    pub fn view(self) -> proto::Card {
        let closing = self.closing;
        let done_todo = closing.status == CardStatus::Done && self.card.terms().is_some();
        proto::Card {
            status: closing.status,
            closing: ClosingFacts {
                closed_at: Some(self.closed_at),
                reason: closing.reason,
                superseded_by: closing.superseded_by,
                decision: closing.decision,
                choice: closing.choice,
                evidence: closing.evidence,
                verified: done_todo.then_some(closing.verified),
            },
            ..self.card.view()
        }
    }
}

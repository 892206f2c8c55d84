//! A transaction on one goal: a command, the events that it emits, and the steps that several commands share.

use std::collections::BTreeMap;

use loopx_proto::{
    Actor, AgentId, CardId, CardStatus, Ending, ErrorCode, Failure, GatePurpose, GoalId, NoticeKind, Recalled, Refusal,
    Time, TurnId, TurnReport, Verdict, Written, limits,
};

use crate::{
    ClosedCard, Cue, Digest, EndedTurn, Event, Executed, FactEvent, FactName, FactState, Goal, Libraries, Outside,
    Record, Result, Retired, Shared, SharedEvent, Stream, View,
    draft::Draft,
    state::{Closing, Cover, Gate, Life, Spec, Spend},
    text::shorten,
};

/// Something that can change a goal. `run` checks everything before it emits anything, so a refusal changes nothing.
pub trait Command: Send + 'static {
    type Reply: Send + 'static;

    /// The goal need not exist yet.
    const CREATES: bool = false;
    /// It may run on a goal whose log is damaged.
    const ON_DAMAGED: bool = false;

    fn goal(&self) -> &GoalId;

    /// The closed work that `run` may ask the archive for.
    fn lookups(&self, _goal: &Goal) -> Lookups {
        Lookups::default()
    }

    /// What the turn that `run` may start is about, so that facts can be recalled for it.
    fn cue(&self, _view: View<'_>) -> Option<Cue> {
        None
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<Self::Reply>;

    /// Whether a retry under the same key must get this reply again, instead of a new attempt.
    fn is_final(_reply: &Self::Reply) -> bool {
        true
    }

    /// Adjusts a stored reply that is being given again.
    fn on_replay(_reply: &mut Self::Reply) {}
}

#[derive(Debug, Default)]
pub struct Lookups {
    /// Open cards among them are ignored, and superseded ones bring their heirs.
    pub cards: Vec<CardId>,
    pub turn: Option<u64>,
    /// That turn's card too.
    pub turns_card: bool,
    /// A turn that the command only mentions.
    pub other_turn: Option<u64>,
}

impl Lookups {
    pub(crate) fn cards(cards: impl IntoIterator<Item = CardId>) -> Self {
        Self { cards: cards.into_iter().collect(), ..Self::default() }
    }

    pub(crate) fn turn(turn: &TurnId) -> Self {
        Self { turn: Some(turn.revision), ..Self::default() }
    }
}

/// The closed work that a command asked for.
#[derive(Debug, Default)]
pub struct Archive {
    pub cards: BTreeMap<CardId, ClosedCard>,
    pub turn: Option<EndedTurn>,
    pub other_turn: Option<EndedTurn>,
    /// By the name that was asked for, which may be an alias.
    pub facts: BTreeMap<FactName, FactState>,
    /// What was recalled, and for which card.
    pub recalled: (Option<CardId>, Vec<Recalled>),
}

pub struct Tx<'a> {
    goal: &'a mut Goal,
    shared: &'a mut Shared,
    pub(crate) libraries: &'a mut Libraries,
    pub(crate) fact_records: Vec<(String, Record<FactEvent>)>,
    pub(crate) by: Actor,
    pub(crate) outside: Outside,
    pub(crate) archive: &'a Archive,
    /// The part of the goal's ledger that the shared one has been told of.
    charged: Spend,
    records: Vec<Record<Event>>,
    shared_records: Vec<Record<SharedEvent>>,
    retired: Vec<(u64, Retired)>,
}

impl<'a> Tx<'a> {
    pub(crate) fn new(
        goal: &'a mut Goal,
        shared: &'a mut Shared,
        libraries: &'a mut Libraries,
        by: Actor,
        outside: Outside,
        archive: &'a Archive,
    ) -> Self {
        let charged = goal.ledger.total();
        let (records, shared_records, fact_records, retired) = Default::default();
        Self { goal, shared, libraries, fact_records, by, outside, archive, charged, records, shared_records, retired }
    }

    pub(crate) fn run<C: Command>(mut self, command: C) -> Executed<C::Reply> {
        let reply = command.run(&mut self);
        match &reply {
            Ok(_) => self.settle(),
            Err(refusal) => {
                assert!(self.records.is_empty() && self.shared_records.is_empty(), "refused after emitting: {refusal}");
            }
        }
        Executed {
            reply,
            records: self.records,
            shared: self.shared_records,
            facts: self.fact_records,
            retired: self.retired,
        }
    }

    pub(crate) fn goal(&self) -> &Goal {
        self.goal
    }

    pub(crate) fn now(&self) -> Time {
        self.outside.now
    }

    pub(crate) fn view(&self) -> View<'_> {
        View { goal: self.goal, shared: self.shared, outside: self.outside }
    }

    pub(crate) fn draft(&self) -> Draft<'_> {
        Draft::new(self.view(), self.archive, self.by)
    }

    pub(crate) fn emit(&mut self, event: Event) {
        let record = Record { revision: self.goal.revision + 1, at: self.now(), by: self.by, event };

        self.retired.extend(self.goal.apply(&record).map(|retired| (record.revision, retired)));

        self.records.push(record);
    }

    pub(crate) fn emit_all(&mut self, events: Vec<Event>) {
        for event in events {
            self.emit(event);
        }
    }

    pub(crate) fn emit_shared(&mut self, event: SharedEvent) {
        let record = Record { revision: self.shared.revision + 1, at: self.now(), by: self.by, event };
        self.shared.apply(&record);
        self.shared_records.push(record);
    }

    /// Books on the daemon-wide budget, if there is one, what this transaction booked on the goal's.
    pub(crate) fn charge_shared(&mut self) {
        let total = self.goal.ledger.total();
        let spend = total.minus(std::mem::replace(&mut self.charged, total));
        if self.shared.budget.is_some() && spend != Spend::default() {
            self.emit_shared(SharedEvent::Charged(spend));
        }
    }

    pub(crate) fn set_pulse(&mut self, id: CardId, change: impl FnOnce(&mut crate::state::Pulse)) {
        self.goal.set_pulse(id, change);
    }

    /// The turn that this transaction ended last.
    pub(crate) fn just_ended(&self) -> Option<&EndedTurn> {
        self.retired.iter().rev().find_map(|(_, retired)| match retired {
            Retired::Turn(turn) => Some(&**turn),
            Retired::Card(_) => None,
        })
    }

    pub(crate) fn written(&mut self) -> Result<Written> {
        self.settle();
        Ok(Written { revision: self.goal.revision })
    }

    /// `action` completes the sentence "only the owner may".
    pub(crate) fn require_owner(&self, action: &str) -> Result<()> {
        if self.by == Actor::Owner { Ok(()) } else { Err(Refusal::owner_only(action)) }
    }

    pub(crate) fn require_open(&self) -> Result<()> {
        if self.goal.life == Life::Open {
            return Ok(());
        }
        let id = &self.goal.id;
        Err(Refusal::new(ErrorCode::AlreadyClosed, format!("goal {id} has ended"))
            .hint(format!("The owner reopens it by adding a todo: `loopx todo add -g {id} TEXT`.")))
    }

    /// Opens a gate in the kernel's own name, unless the same one is open.
    pub(crate) fn open_gate(&mut self, cover: Cover, purpose: GatePurpose, question: &str) {
        if !self.goal.has_gate(&cover, purpose) {
            self.emit(Event::CardAdded {
                id: CardId(self.goal.last_card + 1),
                author: Actor::Daemon,
                text: match purpose {
                    // The owner approves commands and effects by this text, so none of it may be cut.
                    GatePurpose::Start | GatePurpose::Effect => question.to_owned(),
                    _ => shorten(question, limits::CARD_TEXT),
                },
                priority: 0,
                spec: Spec::Gate(Gate { cover, purpose, options: Vec::new() }),
            });
        }
    }

    pub(crate) fn tell_owner(&mut self, about: NoticeKind, card: Option<CardId>, text: String) {
        self.emit(Event::OwnerTold { about, card, text });
    }

    /// Closes an open card, with the turn that works on it and the gates that it leaves pointless.
    pub(crate) fn close_card(&mut self, id: CardId, closing: Closing) {
        if !self.goal.cards.contains_key(&id) {
            return;
        }
        let holder = self.goal.index.leased.get(&id).filter(|agent| self.goal.turns[*agent].works_on_card());
        if let Some(agent) = holder.cloned() {
            // An agent that withdraws work has replanned. Were that neutral, it could do so for ever.
            let verdict = if self.by == Actor::Agent { Verdict::Replanned } else { Verdict::Neutral };
            self.end_turn(self.ended(&agent, Ending::Withdrawn, verdict, None));
        }
        let superseded = closing.status == CardStatus::Superseded;
        self.emit(Event::CardClosed { id, closing: Box::new(closing) });
        if !superseded {
            self.cancel_gates(&Cover::Card(id), &format!("{id} was closed"), |_| true);
        }
    }

    pub(crate) fn cancel_gates(&mut self, cover: &Cover, reason: &str, which: impl Fn(GatePurpose) -> bool) {
        for gate in self.goal.index.gates.get(cover).clone() {
            if self.goal.gate_purpose(gate).is_some_and(&which) {
                self.emit(Event::CardClosed { id: gate, closing: Box::new(Closing::cancelled(reason)) });
            }
        }
    }

    /// How an agent's live turn would be recorded, with the receipt that it has filed, if any.
    pub(crate) fn ended(
        &self,
        agent: &AgentId,
        ending: Ending,
        verdict: Verdict,
        failure: Option<Failure>,
    ) -> EndedTurn {
        let turn = &self.goal.turns[agent];
        let report = TurnReport {
            turn: self.goal.turn_id(turn),
            agent: agent.clone(),
            route: turn.route,
            reason: turn.reason,
            card: turn.card,
            started_at: turn.started_at,
            ending,
            verdict,
            outcome: None,
            summary: None,
            evidence: Vec::new(),
            usage: None,
            verified: false,
            check_output: None,
            facts: turn.facts.iter().map(|recalled| recalled.fact.clone()).collect(),
            failure,
        };
        let ended = EndedTurn { report, digest: None, vouched: false, created: Vec::new(), note: None };
        match &turn.filed {
            Some(receipt) => ended.with_receipt(receipt),
            None => ended,
        }
    }

    pub(crate) fn end_turn(&mut self, ended: EndedTurn) {
        let report = &ended.report;
        let account = self.goal.agents[&report.agent].account(&report.agent);
        if self.shared.holds.get(&account).is_some_and(|hold| hold.probing.as_ref() == Some(&report.turn)) {
            // Only a receipt shows that the provider answers again. Otherwise the next turn goes first.
            let until = self.now();
            self.emit_shared(match report.outcome {
                Some(_) => SharedEvent::Released { account },
                None => SharedEvent::Held { account, until },
            });
        }
        self.emit(Event::TurnEnded(Box::new(ended)));
    }

    /// Ends a turn through no fault of its agent.
    pub(crate) fn interrupt(&mut self, agent: &AgentId) {
        if self.goal.turns.contains_key(agent) {
            self.end_turn(self.ended(agent, Ending::Interrupted, Verdict::Neutral, None));
        }
    }
}

impl EndedTurn {
    pub(crate) fn with_receipt(mut self, receipt: &loopx_proto::Receipt) -> Self {
        self.digest = Some(Digest::of_json(receipt));
        self.report.outcome = Some(receipt.outcome);
        self.report.summary.clone_from(&receipt.summary);
        self.report.evidence.clone_from(&receipt.evidence);
        self.report.usage.clone_from(&receipt.usage);
        self
    }
}

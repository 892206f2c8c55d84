//! The fold for cards, which keeps the index in step with them.

use std::sync::Arc;

use loopx_proto::{
    Actor, CardId, CardStatus, GateBinding, GateDecision, GatePurpose, Observation, OwnerNote, Standing, Time,
};

use crate::{
    state::{
        Card, ClosedCard, Closing, Cover, Digest, Gate, Goal, Monitor, Note, Past, Pulse, Recurring, Retired, Spec,
        Terms, Trust,
    },
    text::shorten,
};

const NOTES_KEPT: usize = 32;

impl Goal {
    pub(super) fn standing(&self, card: &Card) -> Standing {
        if self.index.leased.contains_key(&card.id) { Standing::Leased } else { self.standing_unleased(card) }
    }

    /// The one way to change an open card: out of the index, changed, and back in where it now stands.
    pub(super) fn edit(&mut self, id: CardId, change: impl FnOnce(&mut Card)) {
        let Some(mut card) = self.cards.remove(&id) else { return };
        self.index.mark(&card, false);
        change(&mut card);
        self.enter(card);
    }

    fn enter(&mut self, mut card: Card) {
        card.standing = Some(self.standing(&card));
        self.index.mark(&card, true);
        self.cards.insert(card.id, card);
    }

    pub(super) fn edit_terms(&mut self, id: CardId, change: impl FnOnce(&mut Terms)) {
        self.edit(id, |card| {
            if let Spec::Todo(terms) = &mut card.spec {
                change(terms);
            }
        });
    }

    pub(super) fn edit_monitor(&mut self, id: CardId, change: impl FnOnce(&mut Monitor)) {
        self.edit(id, |card| {
            if let Spec::Monitor(monitor) = &mut card.spec {
                change(monitor);
            }
        });
    }

    pub(super) fn edit_recurring(&mut self, id: CardId, change: impl FnOnce(&mut Recurring)) {
        self.edit(id, |card| {
            if let Spec::Recurring(recurring) = &mut card.spec {
                change(recurring);
            }
        });
    }

    /// The only change to a goal that is not an event: see [`Pulse`].
    pub(crate) fn set_pulse(&mut self, id: CardId, change: impl FnOnce(&mut Pulse)) {
        self.edit_monitor(id, |monitor| change(&mut monitor.pulse));
    }

    /// Refiles cards after something that they wait for has changed.
    pub(super) fn restand(&mut self, ids: impl IntoIterator<Item = CardId>) {
        for id in ids {
            if self.cards.get(&id).is_some_and(|card| card.standing != Some(self.standing(card))) {
                self.edit(id, |_| {});
            }
        }
    }

    /// The cards that a gate with this scope holds.
    pub(crate) fn covered(&self, cover: &Cover) -> impl Iterator<Item = CardId> {
        let (card, needing) = match cover {
            Cover::Card(id) => (self.cards.contains_key(id).then_some(*id), None),
            Cover::Decision(key) => (None, Some(self.index.needing.get(key))),
            Cover::Global | Cover::Agent(_) => (None, None),
        };
        card.into_iter().chain(needing.into_iter().flatten().copied())
    }

    pub(super) fn learn_command(&mut self, id: CardId) {
        let command = self.cards.get(&id).and_then(|card| card.spec.command());
        if let Some(check) = command.filter(|check| check.trust == Trust::Vouched) {
            self.commands.insert(Digest::of_json(&check.argv));
        }
    }

    pub(super) fn add_card(&mut self, card: Card) {
        let id = card.id;
        // A plan may name a card before it adds it, so a new card can have dependents already.
        let mut affected: Vec<_> = self.index.dependents.get(&id).iter().copied().collect();
        if let Some(gate) = card.gate().filter(|gate| !self.index.gates.has(&gate.cover)) {
            affected.extend(self.covered(&gate.cover));
        }
        if card.author != Actor::Daemon && card.spec != Spec::UserAction {
            self.marks.plan = self.revision;
        }
        if card.terms().is_some() {
            self.no_followup = None;
        }
        self.last_card = self.last_card.max(id.0);
        self.counts.open += 1;
        self.effect_keys.extend(card.effect().map(|effect| (effect.idempotency_key.clone(), id)));
        self.begin_study(&card);
        self.enter(card);
        self.learn_command(id);
        self.restand(affected);
    }

    pub(super) fn close_card(&mut self, id: CardId, closing: &Closing, at: Time, by: Actor) -> Option<Retired> {
        let mut card = self.cards.remove(&id)?;
        self.index.mark(&card, false);
        self.marks.work = self.revision;
        self.counts.open -= 1;
        match closing.status {
            CardStatus::Superseded => self.counts.superseded += 1,
            CardStatus::Cancelled => self.counts.cancelled += 1,
            CardStatus::Done | CardStatus::Open => self.counts.done += 1,
        }

        let note = self.keep_note(&card, closing, by);
        let observation = card.monitor().and_then(|monitor| monitor.last.clone()).map(|(_, observation)| observation);
        for dependent in self.index.dependents.get(&id).clone() {
            if let Some(heir) = closing.superseded_by {
                self.edit_terms(dependent, |terms| {
                    terms.after.retain(|&other| other != id);
                    insert_sorted(&mut terms.after, heir);
                    terms.reviews = terms.reviews.map(|reviewed| if reviewed == id { heir } else { reviewed });
                });
            } else if closing.status == CardStatus::Cancelled {
                self.edit_terms(dependent, |terms| insert_sorted(&mut terms.cancelled, id));
            }
            self.prepare_review(dependent, &card);
            self.brief(dependent, note.as_ref(), observation.as_ref());
            self.restand([dependent]);
        }
        self.release_effect(&card, closing, by);
        if let Some(heir) = closing.superseded_by {
            self.bequeath(&mut card, heir);
        }
        if let Some(gate) = card.gate() {
            if let (Cover::Card(todo), GatePurpose::Effect, Some(GateDecision::Approve)) =
                (&gate.cover, gate.purpose, closing.decision)
            {
                self.edit(*todo, |todo| {
                    todo.course_mut().approval = Some(GateBinding { gate: id, revision: card.revision })
                });
            }
            self.settle_gate(gate, closing, note, at);
        }

        let authors = card.past.take().map(|past| past.authors).unwrap_or_default();
        (card.revision, card.standing) = (self.revision, None);
        Some(Retired::Card(Box::new(ClosedCard { card, closed_at: at, closing: closing.clone(), authors })))
    }

    /// If `id` reviews the card that has closed, its authors are excluded, and what they reported is handed on.
    fn prepare_review(&mut self, id: CardId, closed: &Card) {
        let reviews = self.cards.get(&id).and_then(Card::terms).is_some_and(|terms| terms.reviews == Some(closed.id));
        if let Some(past) = closed.past.as_ref().filter(|_| reviews) {
            self.edit_terms(id, |terms| terms.exclude(&past.authors));
            self.edit(id, |card| card.past_mut().handoff.clone_from(&past.handoff));
        }
    }

    fn keep_note(&mut self, card: &Card, closing: &Closing, by: Actor) -> Option<Arc<Note>> {
        let said = closing.reason.is_some() || closing.choice.is_some();
        let answered = closing.decision.is_some() || matches!(card.spec, Spec::Blocker | Spec::UserAction);
        if by != Actor::Owner || !(said && answered || closing.decision == Some(GateDecision::Reject)) {
            return None;
        }
        let note = OwnerNote {
            card: card.id,
            question: shorten(&card.text, 200),
            decision: closing.decision,
            choice: closing.choice.clone(),
            note: closing.reason.clone(),
        };
        let note = Arc::new(Note { revision: self.revision, note });
        self.notes.push(note.clone());
        self.notes.drain(..self.notes.len().saturating_sub(NOTES_KEPT));
        if closing.decision.is_some() {
            self.hear_owner();
        }
        Some(note)
    }

    /// Leaves something for the next turn on a card. Neither affects where it stands.
    fn brief(&mut self, id: CardId, note: Option<&Arc<Note>>, observation: Option<&Arc<Observation>>) {
        let Some(card) = self.cards.get_mut(&id) else { return };
        if let Some(note) = note {
            card.past_mut().notes.push(note.clone());
        }
        if let Some(observation) = observation {
            card.past_mut().observation = Some(observation.clone());
        }
    }

    fn bequeath(&mut self, card: &mut Card, heir: CardId) {
        for gate in self.index.gates.get(&Cover::Card(card.id)).clone() {
            self.edit(gate, |gate| {
                if let Spec::Gate(gate) = &mut gate.spec {
                    gate.cover = Cover::Card(heir);
                }
            });
        }
        if let Some(recurrence) = card.past.as_ref().and_then(|past| past.occurrence_of) {
            self.edit_recurring(recurrence, |recurring| recurring.last = Some(heir));
        }
        self.edit(heir, |heir| {
            heir.course = card.course.take();
            heir.past = card.past.take().map(|past| Box::new(Past { told_missing: false, ..*past }))
        });
    }

    fn settle_gate(&mut self, gate: &Gate, closing: &Closing, note: Option<Arc<Note>>, at: Time) {
        let approved = closing.decision == Some(GateDecision::Approve);
        match (&gate.cover, gate.purpose) {
            (_, GatePurpose::Start) => {
                self.approved |= approved;
                self.learn_acceptance();
            }
            (Cover::Agent(agent), GatePurpose::Stall) => self.wake(Some(agent), at),
            (Cover::Decision(key), _) if approved => drop(self.decisions.insert(key.clone(), note)),
            (Cover::Decision(key), _) if closing.decision.is_some() => drop(self.decisions.remove(key)),
            (Cover::Card(id), purpose) => {
                self.edit(*id, |card| {
                    if let (GatePurpose::Command, Some(command)) = (purpose, card.spec.command_mut())
                        && let Some(mut check) = command.take_if(|check| check.trust == Trust::Proposed)
                    {
                        check.trust = Trust::Vouched;
                        *command = approved.then_some(check);
                    }
                    if purpose == GatePurpose::Repeat && approved {
                        card.course_mut().performed = false;
                    }
                    // The owner has had their say on it, so its patience starts again.
                    if let Spec::Monitor(monitor) = &mut card.spec {
                        (monitor.stale, monitor.unchanged, monitor.patient_since) = (false, 0, at);
                    }
                });
                self.learn_command(*id);
                self.brief(*id, note.as_ref(), None);
            }
            _ => {}
        }
        self.restand(self.covered(&gate.cover).collect::<Vec<_>>());
    }

    pub(super) fn observe(
        &mut self,
        observation: Arc<Observation>,
        fingerprint: Digest,
        changed: bool,
        looked: bool,
        successor: Option<CardId>,
    ) {
        let (id, at) = (observation.monitor, observation.at);
        let mut successors =
            self.cards.get(&id).and_then(Card::monitor).map_or_else(Vec::new, |m| m.successors.clone());
        successors.retain(|&todo| self.cards.contains_key(&todo) && Some(todo) != successor);
        successors.extend(successor);
        self.edit_monitor(id, |monitor| {
            if changed || monitor.last.is_none() {
                (monitor.unchanged, monitor.stale, monitor.patient_since) = (0, false, at);
            } else if looked {
                monitor.unchanged += 1;
            }
            monitor.due = (!monitor.is_probed()).then(|| at + monitor.interval(monitor.unchanged));
            monitor.last = Some((fingerprint, observation.clone()));
            monitor.successors = successors;
        });
        if let Some(successor) = successor {
            self.brief(successor, None, Some(&observation));
        }
        let Some(card) = self.cards.get_mut(&id) else { return };
        card.revision = self.revision;
        // With no condition to meet, what a todo waits for is the next change.
        if changed && card.monitor().is_some_and(|monitor| monitor.until.is_none()) {
            for dependent in self.index.dependents.get(&id).clone() {
                self.edit_terms(dependent, |terms| terms.after.retain(|&other| other != id));
                self.brief(dependent, None, Some(&observation));
            }
        }
        if changed {
            self.observation = Some(observation);
        }
    }
}

fn insert_sorted(ids: &mut Vec<CardId>, id: CardId) {
    if let Err(place) = ids.binary_search(&id) {
        ids.insert(place, id);
    }
}

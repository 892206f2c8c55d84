//! Taking over a goal that was kept elsewhere: the few facts of its past that no other command can state.

use std::sync::Arc;

use loopx_proto::{
    Actor, CardId, CardStatus, Dur, GateDecision, GoalId, NewGate, NewTodo, Observation, Refusal, Time, limits,
};

use crate::{
    Command, Digest, Event, Goal, Lookups, Result, Tx,
    draft::named_in,
    state::{Closing, Monitor, Spec, Trust},
    text, validate,
};

const ACTION: &str = "import a goal";

/// Says where the goal came from, once its cards are in.
pub struct Adopt {
    pub goal: GoalId,
    pub origin: String,
    /// The slots that it had spent, and when.
    pub slots: Vec<(Time, u64)>,
    /// Why nothing follows, if its work had ended.
    pub no_followup: Option<String>,
}

impl Command for Adopt {
    type Reply = ();
    goal_is!(goal);

    fn run(mut self, tx: &mut Tx<'_>) -> Result<()> {
        tx.require_owner(ACTION)?;
        let no_followup = validate::remark("no_followup", self.no_followup)?;
        self.slots.sort_unstable();
        tx.emit(Event::Imported { origin: self.origin, slots: self.slots });
        tx.emit_all(no_followup.into_iter().map(Event::NoFollowup).collect());
        Ok(())
    }
}

/// Adds a card of any class, with a priority.
pub struct AdoptCard {
    pub goal: GoalId,
    pub card: AdoptedCard,
    pub priority: u8,
    /// It is about to be closed, so its check is a record, and not a command that the owner allows.
    pub past: bool,
}

pub enum AdoptedCard {
    /// A todo, a user action or a blocker.
    Listed(Box<NewTodo>),
    Gate(NewGate),
    /// One that an agent observes at a fixed interval. `last` is what it last saw, and when.
    Monitor {
        text: String,
        every: Dur,
        patience: Option<Dur>,
        due: Option<Time>,
        last: Option<(Time, String)>,
    },
}

impl Command for AdoptCard {
    type Reply = ();
    goal_is!(goal);

    fn lookups(&self, _: &Goal) -> Lookups {
        match &self.card {
            AdoptedCard::Listed(todo) => Lookups::cards(named_in(&todo.terms)),
            _ => Lookups::default(),
        }
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        tx.require_owner(ACTION)?;
        tx.require_open()?;
        let mut draft = tx.draft();
        match self.card {
            AdoptedCard::Listed(todo) => drop(draft.add_all(vec![*todo])?),
            AdoptedCard::Gate(gate) => drop(draft.add_gate(gate)?),
            AdoptedCard::Monitor { text, every, patience, due, last } => {
                let last = last.map(|(at, seen)| {
                    let (monitor, value) = (CardId(tx.goal().last_card + 1), text::shorten(&seen, limits::OBSERVATION));
                    (Digest::of(seen), Arc::new(Observation { monitor, value, at }))
                });
                let monitor = Monitor { patience, last, due, ..Monitor::new(every, Some(every), tx.now())? };
                draft.add(text, Spec::Monitor(Box::new(monitor)))?;
            }
        }
        let mut events = draft.finish()?;
        if let Some(Event::CardAdded { priority, spec, .. }) = events.first_mut() {
            *priority = self.priority.min(3);
            if let Some(Some(check)) = spec.command_mut().filter(|_| self.past) {
                check.trust = Trust::Known;
            }
        }
        tx.emit_all(events);
        Ok(())
    }
}

/// Closes a card as it was closed there. Nothing follows from that, since what followed is on the other cards.
pub struct AdoptClosing {
    pub goal: GoalId,
    pub card: CardId,
    /// Who closed it. Only the owner's words reach an envelope as the owner's.
    pub by: Actor,
    pub status: CardStatus,
    pub reason: Option<String>,
    pub superseded_by: Option<CardId>,
    pub decision: Option<GateDecision>,
    pub evidence: Vec<String>,
}

impl Command for AdoptClosing {
    type Reply = ();
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        tx.require_owner(ACTION)?;
        let Self { card: id, by, status, reason, superseded_by, decision, evidence, .. } = self;
        tx.goal().card(id)?;
        if status == CardStatus::Open || superseded_by.is_some_and(|heir| heir == id || !tx.goal().has_had(heir)) {
            return Err(Refusal::invalid(format!("{id} needs a closed status, and any heir must be another card")));
        }
        validate::references("evidence", &evidence, limits::EVIDENCE_REFS)?;
        let reason = validate::remark("reason", reason)?;
        let closing = Closing { superseded_by, decision, evidence, ..Closing::new(status, reason) };
        tx.by = by;
        tx.emit(Event::CardClosed { id, closing: Box::new(closing) });
        Ok(())
    }
}

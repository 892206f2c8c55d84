//! Asking the owner, and the owner's answer.

use loopx_proto::{AddGate, CardAdded, CardStatus, GateDecision, GatePurpose, NewGate, Refusal, ResolveGate, Written};

use crate::{
    Command, Event, Manifest, Result, Tx,
    state::{Closing, Cover, Spec},
    validate,
};

impl Command for AddGate {
    type Reply = CardAdded;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<CardAdded> {
        tx.require_open()?;
        let mut draft = tx.draft();
        let (id, _) = draft.add_gate(NewGate { question: self.question, options: self.options, scope: self.scope })?;
        let events = draft.finish()?;
        tx.emit_all(events);
        Ok(CardAdded { id, gate: None })
    }
}

/// `resolveGate`, with the protected files as they are now if approving this gate takes a new baseline.
pub struct Answer {
    pub params: ResolveGate,
    pub baseline: Option<Manifest>,
}

impl Command for Answer {
    type Reply = Written;
    goal_is!(params.goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("resolve a gate")
            .map_err(|refusal| refusal.hint("Wait for the owner's answer, or do other work."))?;
        let ResolveGate { gate: id, decision, choice, note, .. } = self.params;
        let card = tx.goal().card(id)?;
        let gate = card.gate().cloned().ok_or_else(|| {
            let (close, list) =
                (format!("Close it with `loopx todo close {id}`."), "`loopx gate list` shows the open gates.");
            let (what, hint) = match card.spec {
                Spec::Blocker => ("a blocker", close.as_str()),
                Spec::UserAction => ("a user action", close.as_str()),
                Spec::Monitor(_) => ("a monitor", list),
                _ => ("a todo", list),
            };
            Refusal::invalid(format!("{id} is {what}, not a gate")).hint(hint)
        })?;
        if choice.as_ref().is_some_and(|choice| !gate.options.contains(choice)) {
            return Err(Refusal::invalid(format!("choice: expected one of the options of {id}, {:?}", gate.options))
                .hint("Put anything else into the note."));
        }
        let note = validate::remark("note", note)?;

        let held = tx.goal().held_by(card).collect::<Vec<_>>();
        let status = if decision == GateDecision::Approve { CardStatus::Done } else { CardStatus::Cancelled };
        tx.close_card(id, Closing { decision: Some(decision), choice, ..Closing::new(status, note) });
        match (decision, gate.cover) {
            (GateDecision::Approve, _) => tx.emit_all(self.baseline.into_iter().map(Event::BaselineTaken).collect()),

            (GateDecision::Reject, Cover::Global) => tx.emit(Event::Paused { agent: None }),
            (GateDecision::Reject, Cover::Agent(agent)) => tx.emit(Event::Paused { agent: Some(agent) }),
            (GateDecision::Reject, _) => {}
        }
        if decision == GateDecision::Reject && gate.purpose != GatePurpose::Command {
            for card in held {
                tx.close_card(card, Closing::cancelled(format!("the owner rejected {id}")));
            }
        }
        tx.written()
    }
}

//! Reaching an agent in the middle of its work: steers, interrupts, and the hooks of an interactive host.

use loopx_proto::{
    Actor, AgentId, BindConversation, Claim, Continuation, ContinueConversation, ErrorCode, InterruptTurn, Reason,
    Refusal, Steer, Steering, TakeSteer, Written, limits,
};

use super::Admit;
use crate::{Command, Cue, Event, Result, Tx, View, validate};

impl Command for Steer {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("steer an agent")?;
        tx.steer(self.agent, self.text)?;
        tx.written()
    }
}

impl Tx<'_> {
    pub(crate) fn steer(&mut self, agent: AgentId, text: String) -> Result<()> {
        self.require_open()?;
        validate::text("text", &text, limits::STEER)?;
        // Those of a live turn come back if its host never reads them.
        let in_turn = self.goal().turns.get(&agent).filter(|turn| turn.supervised).map(|turn| &turn.steers);
        let waiting = validate::json_size(&(&self.goal().agent(&agent)?.steers, in_turn, &text));
        validate::within("what is waiting for the agent", waiting, limits::STEER, "bytes")?;
        self.emit(Event::Steered { agent, text });
        Ok(())
    }

    /// Hands over what is waiting for an agent, and so counts as its delivery.
    pub(crate) fn take_steer(&mut self, agent: &AgentId) -> Result<Vec<String>> {
        let steer = self.goal().agent(agent)?.steers.clone();
        if !steer.is_empty() {
            self.by = Actor::Agent;
            self.emit(Event::SteerTaken { agent: agent.clone() });
        }
        Ok(steer)
    }
}

impl Command for TakeSteer {
    type Reply = Steering;
    goal_is!(goal);

    fn is_final(reply: &Steering) -> bool {
        !reply.steer.is_empty()
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<Steering> {
        Ok(Steering { steer: tx.take_steer(&self.agent)? })
    }
}

impl Command for InterruptTurn {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("interrupt a turn")?;
        tx.goal().agent(&self.agent)?;
        if !tx.goal().turns.contains_key(&self.agent) {
            return Err(Refusal::new(ErrorCode::NotFound, format!("{} holds no turn", self.agent))
                .hint("To keep it from starting one, pause it."));
        }
        tx.interrupt(&self.agent);
        tx.written()
    }
}

impl Command for BindConversation {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        validate::text("conversation", &self.conversation, limits::REFERENCE)?;
        if !tx.goal().agent(&self.agent)?.is_in(&self.conversation) {
            tx.by = Actor::Agent;
            tx.emit(Event::ConversationBound { agent: self.agent, conversation: self.conversation });
        }
        tx.written()
    }
}

/// Every stop that this refuses is a new turn, or the one reminder that a turn gets. So a model that ignores what it
/// is told meets the same brakes as any other.
impl Command for ContinueConversation {
    type Reply = Continuation;
    goal_is!(goal);

    fn is_final(reply: &Continuation) -> bool {
        reply.turn_envelope.is_some()
    }

    fn cue(&self, view: View<'_>) -> Option<Cue> {
        view.cue(&self.agent, &[], None)
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<Continuation> {
        let (agent, stop) = (self.agent, Continuation { turn_envelope: None, unreported: false, steer: Vec::new() });
        if !tx.goal().agent(&agent)?.is_in(&self.conversation) || tx.view().pause(&agent).is_some() {
            return Ok(stop);
        }
        tx.by = Actor::Agent;
        match tx.goal().turns.get(&agent) {
            Some(turn) if turn.supervised || turn.filed.is_some() => return Ok(stop),
            Some(turn) if !turn.reminded => {
                tx.emit(Event::TurnReminded { agent: agent.clone() });
                let turn_envelope = tx.view().held_turn(&agent)?.turn_envelope;
                return Ok(Continuation { turn_envelope, unreported: true, steer: tx.take_steer(&agent)? });
            }
            Some(_) => tx.give_up(&agent, "the conversation stopped twice without a receipt"),
            None => {}
        }
        tx.settle();
        if tx.view().asker(&agent, &[])?.decide().reason == Reason::CapabilityMissing {
            return Ok(stop);
        }
        let claimed = Admit::external(Claim::new(self.goal, agent)).run(tx)?;
        Ok(Continuation { turn_envelope: claimed.turn_envelope, ..stop })
    }
}

//! Acting on a peer's work: by the owner's grant, or by a supervisor's proposal that someone with authority applies.

use loopx_proto::{
    Actor, AgentId, CardStatus, ErrorCode, GateDecision, Grant, NewProposal, PeerAction, Proposal, Propose, Refusal,
    ResolveProposal, SupersedeTodo, TodoTerms, UseGrant, Written, limits,
};

use crate::{
    Command, Event, Goal, Lookups, Result, Tx,
    draft::{named_in, todo_terms},
    state::Closing,
    validate,
};

impl Goal {
    pub(crate) fn require_grant(&self, agent: &AgentId, grant: Grant) -> Result<()> {
        if self.agent(agent)?.profile.grants.contains(&grant) {
            return Ok(());
        }
        Err(Refusal::new(ErrorCode::OwnerRequired, format!("{agent} has no grant to {grant} its peers' work"))
            .hint(format!("The owner gives one with `loopx agent add {agent} --grant {grant}`.")))
    }

    /// A proposal is checked when it is made, and again when it is applied.
    pub(crate) fn check_proposals(&self, agent: &AgentId, proposals: &[NewProposal]) -> Result<()> {
        if !proposals.is_empty() && !self.agent(agent)?.profile.supervisor {
            return Err(Refusal::new(
                ErrorCode::OwnerRequired,
                format!("{agent} is not a supervisor, so it cannot propose"),
            ));
        }
        validate::within("the goal", self.proposals.len() + proposals.len(), limits::PROPOSALS, "open proposals")?;
        for NewProposal { action, reason } in proposals {
            validate::text("reason", reason, limits::SUMMARY)?;
            validate::within("action", validate::json_size(action), limits::SUMMARY, "bytes")?;
            match action {
                PeerAction::Steer { agent, .. } => drop(self.agent(agent)?),
                PeerAction::Reassign { todo, to } => drop((todo_terms(self.card(*todo)?)?, self.agent(to)?)),
                PeerAction::Supersede { todo, .. } | PeerAction::Complete { todo } | PeerAction::Discard { todo } => {
                    todo_terms(self.card(*todo)?)?;
                }
            }
        }
        Ok(())
    }
}

fn lookups(action: Option<&PeerAction>) -> Lookups {
    match action {
        Some(PeerAction::Supersede { by, .. }) => Lookups::cards(named_in(&by.terms)),
        _ => Lookups::default(),
    }
}

impl Tx<'_> {
    pub(crate) fn propose(&mut self, agent: &AgentId, NewProposal { action, reason }: NewProposal) -> Proposal {
        let proposal = Proposal { id: self.goal().revision + 1, agent: agent.clone(), action, reason };
        self.emit(Event::Proposed(Box::new(proposal.clone())));
        proposal
    }

    /// `from` is the agent whose idea it is. No grant reaches past a check or a gate.
    fn act(&mut self, from: &AgentId, action: PeerAction, reason: String) -> Result<()> {
        let goal = self.goal();
        let held = |todo| {
            Refusal::new(
                ErrorCode::OwnerRequired,
                format!("a check, effect, gate or dependency stands before {todo}, and no grant passes one"),
            )
        };
        match action {
            PeerAction::Steer { agent, text } => self.steer(agent, format!("From your peer {from}: {text}"))?,
            PeerAction::Supersede { todo, by } => {
                SupersedeTodo { goal: goal.id.clone(), todo, reason, by: *by, agent: None }.run(self)?;
            }
            PeerAction::Reassign { todo, to } => {
                let (old, mut draft) = (todo_terms(goal.card(todo)?)?, self.draft());
                let terms = draft.terms(old, TodoTerms { assignee: Some(Some(to.clone())), ..TodoTerms::default() })?;
                draft.set_terms(todo, old, terms, None, None);
                let (events, holder) =
                    (draft.finish()?, goal.index.leased.get(&todo).filter(|holder| **holder != to).cloned());
                holder.iter().for_each(|holder| self.interrupt(holder));
                self.emit_all(events);
            }
            PeerAction::Complete { todo } => {
                let card = goal.card(todo)?;
                if todo_terms(card)?.check.is_some() || card.effect().is_some() || goal.holds_back(card) {
                    return Err(held(todo));
                }
                self.close_card(todo, Closing::new(CardStatus::Done, Some(reason)));
            }
            PeerAction::Discard { todo } => {
                let card = goal.card(todo)?;
                todo_terms(card)?;
                if self.by != Actor::Owner && (goal.gates_on(card).next().is_some() || card.is_attempted()) {
                    return Err(held(todo));
                }
                self.close_card(todo, Closing::cancelled(reason));
            }
        }
        Ok(())
    }

    fn use_grant(&mut self, agent: AgentId, from: &AgentId, action: PeerAction, reason: String) -> Result<()> {
        self.by = Actor::Agent;
        self.goal().require_grant(&agent, action.grant())?;
        self.act(from, action.clone(), reason.clone())?;
        self.emit(Event::GrantUsed { agent, action: Box::new(action), reason });
        Ok(())
    }
}

impl Command for UseGrant {
    type Reply = Written;
    goal_is!(goal);

    fn lookups(&self, _: &Goal) -> Lookups {
        lookups(Some(&self.action))
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        validate::text("reason", &self.reason, limits::SUMMARY)?;
        tx.use_grant(self.agent.clone(), &self.agent, self.action, self.reason)?;
        tx.written()
    }
}

impl Command for Propose {
    type Reply = Proposal;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Proposal> {
        tx.require_open()?;
        let proposal = NewProposal { action: self.action, reason: self.reason };
        tx.goal().check_proposals(&self.agent, std::slice::from_ref(&proposal))?;
        tx.by = Actor::Agent;
        Ok(tx.propose(&self.agent, proposal))
    }
}

impl Command for ResolveProposal {
    type Reply = Written;
    goal_is!(goal);

    fn lookups(&self, goal: &Goal) -> Lookups {
        lookups(goal.proposals.iter().find(|proposal| proposal.id == self.proposal).map(|proposal| &proposal.action))
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        let found = tx.goal().proposals.iter().find(|proposal| proposal.id == self.proposal).cloned();
        let Proposal { id, agent: from, action, reason } = found.ok_or_else(|| {
            Refusal::new(ErrorCode::NotFound, format!("there is no open proposal {}", self.proposal))
                .hint("`loopx peer lanes` lists them.")
        })?;
        let applied = self.decision == GateDecision::Approve;
        match self.agent.filter(|_| tx.by != Actor::Owner) {
            Some(agent) if applied => tx.use_grant(agent, &from, action, reason)?,
            Some(agent) if agent == from => {}
            _ => {
                tx.require_owner("resolve a proposal without a grant for it")?;
                if applied {
                    tx.act(&from, action, reason)?;
                }
            }
        }
        tx.emit(Event::ProposalResolved { id, applied });
        tx.written()
    }
}

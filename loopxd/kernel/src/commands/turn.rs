//! Starting a turn, keeping its lease, and ending it without a receipt.

use loopx_proto::{
    Actor, AgentId, CardId, Claim, Claimed, Dur, Ending, ErrorCode, Failure, FailureKind, GatePurpose, Lease,
    NoticeKind, Reason, Refusal, Release, Renew, Renewed, Route, TurnId, Usage, Verdict, Written, limits,
};

use crate::{
    Command, Cue, Event, Goal, Lookups, Result, SharedEvent, Tx, View,
    decision::Match,
    draft::sorted,
    redact,
    state::{Cover, Sandbox, Turn},
    text, validate,
};

const DEFAULT_LEASE: Dur = Dur::minutes(45);
/// How long other agents of an account wait for the turn that goes first after a hold.
const PROBING_HEAD_START: Dur = Dur::minutes(10);

/// `claim`, with its workspace checked against the project.
#[derive(Clone)]
pub struct Admit {
    pub params: Claim,
    /// The daemon will run the host, and holds the lease for as long as that lives.
    pub supervised: bool,
    /// Whose worktree the workspace is in, if it is one of the daemon's.
    pub worktree_of: Option<AgentId>,
}

impl Admit {
    /// A claim in the project directory, by a host that the daemon does not run.
    pub fn external(params: Claim) -> Self {
        Self { params, supervised: false, worktree_of: None }
    }
}

impl Command for Admit {
    type Reply = Claimed;
    const ON_DAMAGED: bool = true;
    goal_is!(params.goal);

    fn is_final(reply: &Claimed) -> bool {
        reply.turn.is_some()
    }

    fn cue(&self, view: View<'_>) -> Option<Cue> {
        view.cue(&self.params.agent, &self.params.capabilities, self.params.todo)
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<Claimed> {
        let Claim { agent, todo, capabilities, workspace, lease, .. } = self.params;
        let goal = tx.goal();
        let limit = goal.charter.policy.turn_limit;
        let lease = lease.unwrap_or(if self.supervised { limit } else { DEFAULT_LEASE.min(limit) });
        validate::positive("lease", lease)?;
        if lease > limit {
            return Err(Refusal::new(
                ErrorCode::LimitExceeded,
                format!("a lease of {lease} is over the turn limit of {limit}"),
            )
            .hint("Ask for less, or have the owner raise `policy.turn_limit`."));
        }
        validate::within("workspace", validate::json_size(&workspace), limits::PATH, "bytes")?;
        if self.supervised {
            tx.view().local_project()?;
        }
        if let Some(id) = todo.filter(|&id| !goal.has_retired(id)) {
            goal.card(id)?;
        }

        let asker = tx.view().asker(&agent, &capabilities)?;
        // The daemon prepares, commits and resets its worktrees, so only a turn that it runs can use one.
        let profile = &goal.agents.get(&agent).map(|agent| agent.profile.clone()).unwrap_or_default();
        let own_worktree = self.supervised && tx.view().runs_goal() && self.worktree_of.as_ref() == Some(&agent);
        let asker = asker.misplaced(!own_worktree && (profile.worktree || self.worktree_of.is_some()));
        let table = asker.decide();
        let chosen = match todo {
            Some(id) => asker.choose(&table, id),
            None if self.supervised => asker.decide_for_runner(),
            None => Some(table.clone()),
        };
        let decision = asker.render(chosen.as_ref().unwrap_or(&table));
        let refused = |decision| Ok(Claimed { decision, turn: None, turn_envelope: None });
        let Some(Match { reason, card, .. }) = chosen.filter(Match::should_run) else { return refused(decision) };
        if reason == Reason::WorkspaceMismatch {
            return refused(decision);
        }
        if self.supervised && reason == Reason::CapabilityMissing {
            if let Some(card) = card {
                let text = format!(
                    "{card} needs {}, which no agent or provider has.",
                    text::list(asker.missing_capabilities(card))
                );
                tx.by = Actor::Daemon;
                tx.tell_owner(NoticeKind::CapabilityMissing, Some(card), text);
            }
            return refused(decision);
        }

        let about = card.and_then(|id| goal.cards.get(&id));
        let (recalled_for, recalled) = &tx.archive.recalled;
        let mut turn = Turn {
            revision: goal.revision + 1,
            route: decision.route,
            reason,
            card,
            epoch: about.and_then(|card| card.past.as_ref()).map_or(0, |past| past.epoch) + 1,
            started_at: tx.now(),
            lease,
            expires_at: tx.now() + lease,
            workspace: workspace.filter(|workspace| *workspace != tx.view().project().directory),
            machine: tx.view().joined_as().cloned(),
            capabilities: sorted(capabilities),
            pool: about.filter(|_| decision.route == Route::Deliver).and_then(|card| card.terms()?.pool.clone()),
            supervised: self.supervised,
            claimed_as_owner: tx.by == Actor::Owner && !self.supervised,
            own_worktree,
            sandbox: profile.host.as_ref().and_then(Sandbox::of),
            steers: goal.agents[&agent].steers.clone(),
            facts: if *recalled_for == card { recalled.clone() } else { Vec::new() },
            reminded: false,
            filed: None,
        };
        turn.facts.truncate(tx.view().room_for_facts(&agent, &turn));
        let account = goal.agents[&agent].account(&agent);
        let probing =
            tx.view().shared.holds.get(&account).is_some_and(|hold| hold.probing.is_none()).then(|| {
                SharedEvent::Probing { account, turn: goal.turn_id(&turn), until: tx.now() + PROBING_HEAD_START }
            });
        tx.by = Actor::Agent;
        tx.emit(Event::TurnStarted { agent: agent.clone(), turn: Box::new(turn) });
        if let Some(probing) = probing {
            tx.emit_shared(probing);
        }
        let held = tx.view().held_turn(&agent)?;
        Ok(Claimed { decision, turn: held.turn, turn_envelope: held.turn_envelope })
    }
}

impl Goal {
    /// The fence: a turn that has ended can do nothing more.
    pub(crate) fn holder(&self, id: &TurnId) -> Result<(AgentId, &Turn)> {
        match self.live_turn(id.revision) {
            Some((agent, turn)) => Ok((agent.clone(), turn)),
            None if id.revision > self.revision => {
                Err(Refusal::new(ErrorCode::NotFound, format!("there is no turn {id}")))
            }
            None => Err(Refusal::new(ErrorCode::TurnExpired, format!("turn {id} has ended"))),
        }
    }

    pub(crate) fn lease(&self, turn: &Turn) -> Lease {
        Lease { id: self.turn_id(turn), epoch: turn.epoch, expires_at: turn.expires_at }
    }
}

impl Command for Renew {
    type Reply = Renewed;
    goal_is!(turn.goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Renewed> {
        let (agent, turn) = tx.goal().holder(&self.turn)?;
        let limit = tx.goal().charter.policy.turn_limit;
        let last_moment = turn.started_at + limit;
        if turn.expires_at >= last_moment {
            let message = format!("turn {} cannot outlast the turn limit of {limit}", self.turn);
            return Err(Refusal::new(ErrorCode::LimitExceeded, message)
                .hint(format!("Report `progress` before {}, then claim again.", turn.expires_at)));
        }
        let expires_at = last_moment.min(tx.now() + turn.lease);
        tx.by = Actor::Agent;
        tx.emit(Event::TurnRenewed { agent: agent.clone(), expires_at });
        Ok(Renewed { lease: tx.goal().lease(&tx.goal().turns[&agent]), steer: tx.take_steer(&agent)? })
    }
}

impl Command for Release {
    type Reply = Written;
    goal_is!(turn.goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        let (agent, turn) = tx.goal().holder(&self.turn)?;
        if turn.filed.is_some() {
            tx.require_owner("end a turn whose receipt is being checked")?;
        }
        if tx.by == Actor::Owner && (!turn.claimed_as_owner || turn.filed.is_some()) {
            tx.interrupt(&agent);
        } else {
            tx.by = Actor::Agent;
            tx.give_up(&agent, "the turn was released without a receipt");
        }
        tx.written()
    }
}

impl Tx<'_> {
    pub(crate) fn give_up(&mut self, agent: &AgentId, message: &str) {
        let failure = Failure::new(FailureKind::Released, message.to_owned(), None);
        self.end_turn(self.ended(agent, Ending::Released, Verdict::Fruitless, Some(failure)));
    }
}

/// What a host had used in a turn that ended before it could report.
#[derive(Clone)]
pub struct Charge {
    pub turn: TurnId,
    pub usage: Usage,
}

impl Command for Charge {
    type Reply = ();
    goal_is!(turn.goal);

    fn lookups(&self, _: &Goal) -> Lookups {
        Lookups::turn(&self.turn)
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        validate::usage(&self.usage)?;
        // The host may have handed in a receipt through the socket, with this usage in it.
        let filed = tx.goal().live_turn(self.turn.revision).and_then(|(_, turn)| turn.filed.as_ref()?.usage.as_ref());
        if filed.or_else(|| tx.archive.turn.as_ref()?.report.usage.as_ref()).is_none() {
            tx.emit(Event::UsageCharged { turn: self.turn, usage: self.usage });
        }
        Ok(())
    }
}

/// Whoever asked the daemon to run this turn has gone away.
#[derive(Clone)]
pub struct Interrupt {
    pub turn: TurnId,
}

impl Command for Interrupt {
    type Reply = ();
    goal_is!(turn.goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        let (agent, turn) = tx.goal().holder(&self.turn)?;
        // A host that reports through the socket is stopped, and its receipt stands.
        if turn.filed.is_none() {
            tx.interrupt(&agent);
        }
        Ok(())
    }
}

/// A turn was interrupted before its host had started, so nobody has read its steers.
#[derive(Clone)]
pub struct Unheard {
    pub turn: TurnId,
    pub steers: Vec<String>,
}

impl Command for Unheard {
    type Reply = ();
    goal_is!(turn.goal);

    fn lookups(&self, _: &Goal) -> Lookups {
        Lookups::turn(&self.turn)
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        let interrupted = tx.archive.turn.as_ref().filter(|ended| ended.report.ending == Ending::Interrupted);
        if let Some(agent) = interrupted.map(|ended| ended.report.agent.clone()) {
            tx.goal().agent(&agent)?;
            tx.emit(Event::SteersReturned { agent, steers: self.steers });
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HostFault {
    CannotStart,
    NoReceipt,
}

/// A host that the daemon ran has ended without a valid receipt.
#[derive(Clone)]
pub struct HostFailure {
    pub turn: TurnId,
    pub fault: HostFault,
    pub message: String,
    pub output: Option<String>,
    /// What a receipt that was refused said that it had used.
    pub usage: Option<Usage>,
}

impl Command for HostFailure {
    type Reply = ();
    goal_is!(turn.goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        let (agent, turn) = tx.goal().holder(&self.turn)?;
        if turn.filed.is_some() {
            return Ok(());
        }
        let verdict = if self.fault == HostFault::CannotStart { Verdict::Neutral } else { Verdict::Fruitless };
        let message = text::shorten(&redact(&self.message), limits::SUMMARY);
        let failure = Failure::new(FailureKind::NoReceipt, message.clone(), self.output);
        let mut ended = tx.ended(&agent, Ending::Rejected, verdict, Some(failure));
        ended.report.usage = self.usage.filter(|usage| validate::usage(usage).is_ok());
        tx.end_turn(ended);
        if self.fault == HostFault::CannotStart {
            let question = format!("{agent} cannot run: {message}. Approve when that is mended.");
            tx.open_gate(Cover::Agent(agent), GatePurpose::CannotStart, &question);
        }
        Ok(())
    }
}

impl Turn {
    /// The todo that a `done` on this turn would complete.
    pub(crate) fn delivers(&self) -> Option<CardId> {
        self.card.filter(|_| self.route == Route::Deliver)
    }
}

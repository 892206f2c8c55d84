//! What the daemon should be doing for a goal, and when it should look again.
//!
//! The agenda is derived from the state, not announced by events. The daemon starts what is on it and ends what is
//! not, so a restart, a pause and a changed check all take the same path.

mod providers;

use std::task::Poll;

use loopx_proto::{
    AgentId, Argv, Budget, CardId, Decision, Dur, EffectRequest, GatePurpose, Key, Outcome, ProviderCall, QuotaState,
    Receipt, Spent, Time, TurnId,
};

use crate::{
    Manifest, Needs, Result, View,
    decision::Match,
    state::{Card, Cover, Landing, Life, Profile, Sandbox, Trust, Turn},
};

/// Probes of one goal that run at once.
const PROBES_AT_ONCE: usize = 256;
/// Nothing tells the daemon that a missing project directory is back, so it looks this often.
const HEALTH_RECHECK: Dur = Dur::seconds(5);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Agenda {
    pub jobs: Vec<Job>,
    /// The goal's next deadline.
    pub wake_at: Option<Time>,
    /// A hosted agent is throttled, so a change in another goal may let it run.
    pub throttled: bool,
    /// Its weight in the daemon-wide budget, if there is one and the goal has use for it.
    pub weight: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Job {
    /// Claim and run one turn for this agent.
    Turn(AgentId),
    Verify(Verification),
    Probe(Probe),
    /// Ask it whether it is ready.
    CheckProvider(ProviderRef),
    Effect(EffectJob),
    /// Stop the jobs of a study that has been ended from outside.
    Abandon(ProviderRef, Vec<Key>),

    /// Find out whether this machine is able to run a goal that no other does.
    TakeOver(Needs),
    /// Remove the worktrees, of the project in this directory, of a goal that another machine has deleted.
    Erase(String),
    /// Bring an accepted commit onto the goal's branch.
    Land(Landing),
    /// Remove these agents' worktrees. If the goal has `ended`, the branch's too.
    Tidy {
        agents: Vec<AgentId>,
        ended: bool,
    },
}

/// Where a verification runs.
#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    /// In a directory that the daemon must leave as it is.
    Shared,
    /// In an agent's own worktree, whose changes are held to its todo's write scopes.
    Worktree { agent: AgentId, write_scopes: Vec<String>, merges: Option<String> },
    /// On the goal's branch.
    Branch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// The receipt of the turn that started at this revision.
    Turn(u64),
    /// Closure, of the work as it stood at this revision.
    Closing(u64),
}

/// Compare the protected paths with the baseline, and run the checks in order.
#[derive(Debug, Clone, PartialEq)]
pub struct Verification {
    pub subject: Subject,
    pub place: Place,
    pub sandbox: Option<Sandbox>,
    pub directory: String,
    pub protected: Vec<String>,
    pub baseline: Manifest,
    pub checks: Vec<Argv>,
    pub limit: Dur,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Probe {
    pub monitor: CardId,
    pub due: Time,
    pub source: Source,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    Command { argv: Argv, directory: String, limit: Dur },
    Provider(ProviderRef, Box<ProviderCall>),
}

/// How to run a provider.
#[derive(Debug, Clone, PartialEq)]
pub struct ProviderRef {
    pub name: Key,
    /// Empty for one that is built in.
    pub argv: Argv,
    pub directory: String,
    /// For a call that only looks.
    pub limit: Dur,
    pub effect_limit: Dur,
}

#[derive(Debug, Clone, PartialEq)]
pub struct EffectJob {
    pub card: CardId,
    pub effect: EffectRequest,
    pub provider: ProviderRef,
}

impl Agenda {
    fn wake(&mut self, at: impl IntoIterator<Item = Time>) {
        self.wake_at = self.wake_at.into_iter().chain(at).min();
    }
}

impl View<'_> {
    pub fn agenda(&self) -> Agenda {
        let (goal, now) = (self.goal, self.outside.now);
        let mut agenda = Agenda::default();
        let ended = goal.life != Life::Open;
        let in_use = |id: &&AgentId| {
            !ended && (goal.turns.contains_key(id) || goal.agents.get(id).is_some_and(|agent| agent.profile.worktree))
        };
        let agents: Vec<_> = goal.worktrees.iter().filter(|id| !in_use(id) && !goal.is_damaged()).cloned().collect();
        let runs_goal = self.runs_goal();
        if runs_goal {
            agenda.jobs.extend((!agents.is_empty()).then_some(Job::Tidy { agents, ended }));
            agenda.jobs.extend(self.abandoned_jobs());
        }
        if ended || goal.is_damaged() {
            return agenda;
        }
        for (agent, turn) in goal.turns.iter().filter(|(_, turn)| turn.filed.is_none()) {
            // A daemon-wide limit of 0 pauses the goal with no command of its own to stop its hosts.
            agenda.wake([if turn.supervised && self.pause(agent).is_some() { now } else { turn.expires_at }]);
        }
        agenda.wake(goal.next_timer().into_iter().chain(self.idle_at()));
        if !self.outside.project_present {
            agenda.wake([now + HEALTH_RECHECK]);
            return agenda;
        }
        agenda.jobs.extend(self.verifications().map(Job::Verify));
        agenda.throttled = self.goal_pause().is_some();
        match self.shared.budget.as_ref().map(|_| self.wants_turns()) {
            Some(Ok(true))
                if self.is_stranded()
                    && goal.turns.is_empty()
                    && goal.agents.values().all(|it| it.profile.host.is_some()) => {}
            Some(Ok(true)) => agenda.weight = goal.charter.policy.weight.into(),
            Some(Err(until)) => {
                agenda.throttled = true;
                agenda.wake([until]);
            }
            Some(Ok(false)) | None => {}
        }

        agenda.jobs.extend(self.may_take_over().then(|| Job::TakeOver(self.needs())));
        if runs_goal && self.goal_pause().is_none() && goal.approved {
            let due = goal.index.probes.iter().take_while(|(due, _)| *due <= now).take(PROBES_AT_ONCE);
            agenda.jobs.extend(due.filter_map(|&(due, monitor)| self.probe(monitor, due)).map(Job::Probe));
            agenda.wake(goal.index.probes.range((now + Dur(1), CardId(0))..).next().map(|&(due, _)| due));
        }
        if runs_goal {
            self.add_provider_jobs(&mut agenda);
        }
        let can_land = runs_goal && !goal.has_gate(&Cover::Global, GatePurpose::CannotStart);
        agenda.jobs.extend(goal.landings.first().filter(|_| can_land).cloned().map(Job::Land));
        // A worktree starts from the branch, so that has to hold all accepted work first.
        let may_start = |profile: &Profile| profile.host.is_some() && (!profile.worktree || goal.landings.is_empty());
        for (id, _) in goal.agents.iter().filter(|(id, agent)| may_start(&agent.profile) && self.runs_agent(id)) {
            let Ok(Some(matched)) = self.asker(id, &[]).map(|asker| asker.decide_for_runner()) else { continue };
            if matched.should_run() {
                agenda.jobs.push(Job::Turn(id.clone()));
            }
            agenda.throttled |= is_throttled(&matched);
            agenda.wake(self.changes_by_itself(&matched));
        }
        agenda
    }

    /// For `wait`: the decision if the wait is over. Otherwise `again` gets the time to ask again, if it has one.
    pub fn awaited(&self, agent: &AgentId, capabilities: &[Key], again: &mut Agenda) -> Poll<Result<Decision>> {
        let asker = self.asker(agent, capabilities)?;
        let matched = asker.decide();
        if matches!(matched.state, QuotaState::Eligible | QuotaState::Terminal) {
            return Poll::Ready(Ok(asker.render(&matched)));
        }
        again.throttled |= is_throttled(&matched);
        again.wake(self.changes_by_itself(&matched));
        Poll::Pending
    }

    /// When a decision changes with no event to mark it.
    fn changes_by_itself(&self, matched: &Match) -> Option<Time> {
        match matched.state {
            QuotaState::Throttled => matched.resume.as_ref()?.at,
            QuotaState::BlockedHealth if !self.goal.is_damaged() => Some(self.outside.now + HEALTH_RECHECK),
            _ => None,
        }
    }

    fn probe(&self, monitor: CardId, due: Time) -> Option<Probe> {
        let (goal, card) = (self.goal, self.goal.cards.get(&monitor)?);
        let (directory, limit) = (self.project().directory.clone(), goal.charter.policy.probe_limit);
        let source = match card.case() {
            // What it sees of the branch has to hold all accepted work.
            Some(followed) if goal.landings.is_empty() => {
                let call = ProviderCall::Observe {
                    subject: followed.case.subject(goal.trials()),
                    branch: goal.branched.then(|| goal.id.branch()),
                };
                Source::Provider(self.checked_provider(card)?, Box::new(call))
            }
            _ => Source::Command { argv: runnable_command(card)?, directory, limit },
        };
        Some(Probe { monitor, due, source })
    }

    pub(crate) fn verifications(&self) -> impl Iterator<Item = Verification> {
        let filed = self.goal.turns.iter().filter_map(|(agent, turn)| {
            let receipt = turn
                .filed
                .as_ref()
                .filter(|_| self.pause(agent).is_none() && self.falls_here(turn.machine.as_ref()))?;
            Some(self.turn_verification(agent, turn, receipt))
        });
        let closing = self.goal.is_closing() && self.goal_pause().is_none() && self.goal.landings.is_empty();
        filed.chain((closing && self.runs_goal()).then(|| self.closing_verification()).flatten())
    }

    /// What has to be verified before this receipt can be accepted.
    pub(crate) fn turn_verification(&self, agent: &AgentId, turn: &Turn, receipt: &Receipt) -> Verification {
        let todo = turn.delivers().and_then(|id| self.goal.cards.get(&id));
        let completed = todo.filter(|card| receipt.outcome == Outcome::Done && !self.goal.holds_back(card));
        let mut job =
            self.verification(Subject::Turn(turn.revision), completed.and_then(runnable_command).into_iter().collect());
        job.directory = self.workspace_of(turn);
        job.sandbox = job.sandbox.map(|last| turn.sandbox.clone().unwrap_or(last));
        if turn.own_worktree {
            let terms = todo.and_then(Card::terms);
            let write_scopes = terms.map(|terms| terms.write_scopes.clone()).unwrap_or_default();
            let claims_work = matches!(receipt.outcome, Outcome::Done | Outcome::Progress);
            let merges = terms.and_then(|terms| terms.merges.clone()).filter(|_| claims_work);
            job.place = Place::Worktree { agent: agent.clone(), write_scopes, merges };
        }
        job
    }

    /// What has to be verified before the goal can close, if anything.
    pub(crate) fn closing_verification(&self) -> Option<Verification> {
        let checks = self.goal.charter.acceptance.iter().filter_map(|criterion| criterion.check.clone()).collect();
        let place = if self.goal.branched { Place::Branch } else { Place::Shared };
        Some(Verification { place, ..self.verification(Subject::Closing(self.goal.marks.work), checks) })
            .filter(Verification::is_needed)
    }

    fn verification(&self, subject: Subject, checks: Vec<Argv>) -> Verification {
        let charter = &self.goal.charter;
        Verification {
            subject,
            place: Place::Shared,
            sandbox: self.goal.sandbox.clone().filter(|_| charter.policy.confine_checks),
            directory: self.project().directory.clone(),
            protected: charter.protected.clone(),
            baseline: self.goal.baseline.clone(),
            checks,
            limit: charter.policy.check_limit,
        }
    }

    /// The daemon is at work on what this turn awaits: no pause has put that off.
    pub fn is_checking(&self, turn: &TurnId) -> bool {
        let holder = self.goal.live_turn(turn.revision).map(|(agent, _)| agent);
        self.awaits_check(turn) && holder.map_or(self.goal_pause(), |agent| self.pause(agent)).is_none()
    }

    /// This turn's receipt, or the closure that followed from it, has yet to be verified.
    pub(crate) fn awaits_check(&self, turn: &TurnId) -> bool {
        match self.goal.live_turn(turn.revision) {
            Some((_, turn)) => turn.filed.is_some(),
            None => self.goal.is_closing() && self.goal.marks.last_turn == turn.revision,
        }
    }

    /// The turn is live and has not reported, so its host may go on running.
    pub fn is_running(&self, turn: &TurnId) -> bool {
        self.goal.live_turn(turn.revision).is_some_and(|(_, turn)| turn.filed.is_none())
    }

    /// The commit whose merge a live turn is to finish.
    pub fn merge_of(&self, turn: &TurnId) -> Option<String> {
        self.goal.cards.get(&self.goal.live_turn(turn.revision)?.1.delivers()?)?.terms()?.merges.clone()
    }

    /// The dollars left in the tighter of the goal's budget and the daemon's.
    pub fn dollars_left(&self) -> Option<f64> {
        let left = |budget: &Budget, spent: Spent| Some(budget.cost_usd? - spent.cost_usd.unwrap_or(0.0));
        let shared = self
            .shared
            .budget()
            .zip(self.shared.spent(self.outside.now))
            .and_then(|(budget, spent)| left(budget, spent));
        shared.into_iter().chain(left(&self.goal.charter.budget, self.spent())).reduce(f64::min)
    }

    pub fn turn_limit(&self) -> Dur {
        self.goal.charter.policy.turn_limit
    }

    pub fn check_limit(&self) -> Dur {
        self.goal.charter.policy.check_limit
    }
}

impl Verification {
    pub(crate) fn is_needed(&self) -> bool {
        !self.checks.is_empty()
            || match self.place {
                Place::Shared => !self.protected.is_empty(),
                Place::Worktree { .. } => true,
                // Nothing reaches the branch that has changed a protected path.
                Place::Branch => false,
            }
    }
}

/// A daemon-wide limit of 0 pauses, so a pause may also be lifted from outside the goal.
fn is_throttled(matched: &Match) -> bool {
    matches!(matched.state, QuotaState::Throttled | QuotaState::Paused)
}

fn runnable_command(card: &Card) -> Option<Argv> {
    card.spec.command().filter(|check| check.trust != Trust::Proposed).map(|check| check.argv.clone())
}

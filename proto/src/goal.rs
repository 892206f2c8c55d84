//! Goals.

use std::{collections::BTreeMap, fmt};

use crate::*;

/// A program and its arguments. No shell reads it.
pub type Argv = Vec<String>;

/// Environment variables. The daemon keeps them in a private file, never in the log.
pub type Env = BTreeMap<String, String>;

#[apply(params!)]
pub struct Criterion {
    pub text: String,
    /// Must pass, run by the daemon, before the goal closes.
    pub check: Option<Argv>,
}

/// Limits over a rolling window. A field left out keeps its value, `null` removes a limit, and 0 pauses.
#[apply(params!)]
#[derive(Default)]
pub struct BudgetPatch {
    pub window: Option<Dur>,
    pub turns: Patch<u64>,
    pub slots: Patch<u64>,
    pub tokens: Patch<u64>,
    pub cost_usd: Patch<f64>,
}

#[apply(wire!)]
pub struct Budget {
    pub window: Dur,
    pub turns: Option<u64>,
    pub slots: Option<u64>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limits = [(self.turns, "turn"), (self.slots, "slot"), (self.tokens, "token")];
        let limits = limits.into_iter().filter_map(|(limit, unit)| Some(count(limit?, unit)));
        match joined(limits.chain(self.cost_usd.map(dollars))) {
            limits if limits.is_empty() => f.write_str("no limit"),
            limits => write!(f, "{limits} in a rolling {}", self.window),
        }
    }
}

#[apply(words!)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// When turns may start. An `end` that is not after `start` falls on the next day.
#[apply(params!)]
pub struct WorkingHours {
    pub zone: Zone,
    /// The days on which a shift starts. All days if empty.
    pub days: Vec<Day>,
    pub start: TimeOfDay,
    pub end: TimeOfDay,
}

impl fmt::Display for WorkingHours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}-{} in {}", joined(&self.days), self.start, self.end, self.zone).trim())
    }
}

/// Declares each setting once: its field in `Policy`, its default, and its optional field in `PolicyPatch`.
macro_rules! policy {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr,)*) => {
        #[apply(wire!)]
        #[serde(default)]
        pub struct Policy {
            $($(#[$doc])* pub $name: $type,)*
            /// Outside these hours no turn starts.
            pub working_hours: Option<WorkingHours>,
        }

        impl Default for Policy {
            fn default() -> Self {
                Self { $($name: $default,)* working_hours: None }
            }
        }

        impl Policy {
            /// Each as `name=value`, the working hours aside.
            pub fn settings(&self) -> Vec<String> {
                vec![$(format!("{}={}", stringify!($name), self.$name),)*]
            }
        }

        /// A field left out keeps its value.
        #[apply(params!)]
        #[derive(Default)]
        pub struct PolicyPatch {
            $($(#[$doc])* pub $name: Option<$type>,)*
            /// Outside these hours no turn starts. `null` removes them.
            pub working_hours: Patch<WorkingHours>,
        }

        impl PolicyPatch {
            pub fn over(self, base: &Policy) -> Policy {
                Policy {
                    $($name: self.$name.unwrap_or(base.$name),)*
                    working_hours: self.working_hours.unwrap_or_else(|| base.working_hours.clone()),
                }
            }
        }
    };
}

policy! {
    /// The wait after an agent's second fruitless turn in a row. It doubles up to 30m. Default 3m.
    backoff: Dur = Dur::minutes(3),
    /// Turns of progress between direction reviews; 0 is off. Default 10.
    review_every: u32 = 10,
    /// Turns with no act of the owner and no pass of an owner's check before a global gate opens; 0 is off. Default 50.
    unverified_turns: u32 = 50,
    /// The least time between the end of an agent's turn and its next. Default 0.
    min_interval: Dur = Dur::ZERO,
    /// The longest turn, renewals included. Default 4h.
    turn_limit: Dur = Dur::hours(4),
    /// The longest check. Default 30m.
    check_limit: Dur = Dur::minutes(30),
    /// The longest probe. Default 60s.
    probe_limit: Dur = Dur::seconds(60),
    /// How long the goal may go without a turn before the owner is told; 0 is off. Default 24h.
    idle_notice: Dur = Dur::hours(24),
    /// The goal's weight when a daemon-wide budget is shared out. Default 1.
    weight: u32 = 1,
    /// Once a sandboxed agent has had a turn, the goal's checks run in its sandbox. Default true.
    confine_checks: bool = true,
}

/// What `createGoal` and `updateGoal` have in common. A list that is given replaces the old one.
#[apply(params!)]
#[derive(Default)]
pub struct GoalSettings {
    /// Agents to register. Those already registered stay.
    pub agents: Vec<AgentId>,
    pub acceptance: Option<Vec<Criterion>>,
    /// Globs, relative to the project directory, of files that only the owner may change. `!` excludes.
    pub protected: Option<Vec<String>>,
    pub budget: Option<BudgetPatch>,
    pub policy: Option<PolicyPatch>,
    /// Slots in each named capacity pool. Pools that are not named keep their size.
    pub pools: Option<BTreeMap<Key, u32>>,
    /// Prepares each new worktree, for instance by installing dependencies. `null` removes it.
    pub setup: Patch<Argv>,
    /// The packs that are on.
    pub packs: Option<Vec<Pack>>,
    /// The environment of the goal's commands; the daemon's own if none was given. Owner only.
    pub env: Option<Env>,
}

#[apply(params!)]
pub struct CreateGoal {
    pub goal: GoalId,
    pub objective: String,
    /// The absolute path of the project directory.
    pub project: String,
    #[serde(flatten, deserialize_with = "crate::decode::flattened")]
    pub settings: GoalSettings,
}

#[apply(wire!)]
pub struct GoalCreated {
    pub goal: GoalId,
    /// The global gate behind which a goal that an agent created starts.
    pub gate: Option<CardId>,
}

#[apply(params!)]
pub struct UpdateGoal {
    pub goal: GoalId,
    pub objective: Option<String>,
    /// Moves the goal to another directory.
    pub project: Option<String>,
    #[serde(flatten, deserialize_with = "crate::decode::flattened")]
    pub settings: GoalSettings,
}

#[apply(params!)]
#[derive(Default)]
pub struct ListGoals {
    /// Only the goals of the project that this absolute path belongs to.
    pub project: Option<String>,
}

#[apply(params!)]
pub struct GetGoal {
    pub goal: GoalId,
    /// List at most this many agents, and questions. Agents that need the owner are kept first. Default: every agent.
    pub limit: Option<u32>,
}

impl GetGoal {
    pub fn new(goal: GoalId) -> Self {
        Self { goal, limit: None }
    }

    /// Without its agents and questions, which can be most of it.
    pub fn bare(goal: GoalId) -> Self {
        Self { goal, limit: Some(0) }
    }
}

#[apply(params!)]
pub struct CancelGoal {
    pub goal: GoalId,
}

#[apply(params!)]
pub struct DeleteGoal {
    pub goal: GoalId,
}

#[apply(params!)]
pub struct PauseGoal {
    pub goal: GoalId,
    /// Pause only this agent.
    pub agent: Option<AgentId>,
}

#[apply(params!)]
pub struct ResumeGoal {
    pub goal: GoalId,
    /// Resume only this agent.
    pub agent: Option<AgentId>,
}

/// The result of a write that has nothing else to say.
#[apply(wire!)]
pub struct Written {
    /// The goal's revision after the write.
    pub revision: u64,
}

#[apply(words!)]
pub enum GoalStatus {
    Open,
    Paused,
    Closed,
    Cancelled,
    Unhealthy,
}

/// What both ledgers hold for some period.
#[apply(wire!)]
#[derive(Default)]
pub struct Spent {
    pub slots_spent: u64,
    pub turns: u64,
    pub tokens: u64,
    /// Absent while no turn has reported a cost.
    pub cost_usd: Option<f64>,
}

#[apply(wire!)]
#[derive(Default, Copy)]
pub struct CardCounts {
    pub open: u64,
    pub done: u64,
    pub superseded: u64,
    pub cancelled: u64,
}

#[apply(wire!)]
pub struct GoalSummary {
    pub goal: GoalId,
    /// Its first 200 bytes.
    pub objective: String,
    pub project: String,
    pub status: GoalStatus,
    pub revision: u64,
    pub agents: Vec<AgentId>,
    pub cards: CardCounts,
    /// How many gates, blockers and user actions are open.
    pub questions: u64,
    /// How many of a supervisor's proposals are open.
    pub proposals: u64,
    /// How many monitors have a probe whose last run failed.
    #[serde(default)]
    pub failing_monitors: u64,
    /// The machine that runs it, if the store is shared.
    pub runs_on: Option<MachineId>,
}

#[apply(wire!)]
pub struct GoalList {
    #[serde_with(skip_apply)]
    pub items: Vec<GoalSummary>,
    /// Subscribe from here to miss nothing.
    pub cursor: u64,
}

#[apply(wire!)]
pub struct Pool {
    pub pool: Key,
    pub slots: u32,
    pub taken: u32,
}

#[apply(wire!)]
pub struct GoalView {
    pub goal: GoalId,
    pub objective: String,
    pub project: String,
    pub status: GoalStatus,
    /// What is wrong, if the status is `unhealthy`.
    pub fault: Option<String>,
    pub revision: u64,
    /// Subscribe from here to miss nothing.
    pub cursor: u64,
    pub created_at: Time,
    pub acceptance: Vec<Criterion>,
    pub protected: Vec<String>,
    pub protected_files: u64,
    pub budget: Budget,
    pub policy: Policy,
    pub pools: Vec<Pool>,
    pub setup: Option<Argv>,
    pub packs: Vec<Pack>,
    pub providers: Vec<ProviderView>,
    pub standing_approvals: Vec<StandingApproval>,
    /// Where accepted work from the daemon's worktrees goes, and where the closing checks run.
    pub branch: Option<String>,
    /// Within the budget's window.
    pub spent: Spent,
    /// Since the goal began.
    pub spent_in_all: Spent,
    pub cards: CardCounts,
    pub agents: Vec<AgentView>,
    /// The oldest 20 open gates, blockers and user actions.
    pub needs_owner: Vec<Card>,
    /// How many there are in all.
    pub questions: u64,
    pub proposals: Vec<Proposal>,
    /// The oldest 20 monitors with a probe whose last run failed.
    pub failing_monitors: Vec<Card>,
    pub direction: Option<String>,
    /// The reason given for a `no_followup` that stands.
    pub no_followup: Option<String>,
    /// Why the last attempt to close failed.
    pub acceptance_gap: Option<Failure>,
    /// The machine that answers, if the store is shared.
    pub here: Option<MachineId>,
    /// Those that have joined it.
    pub machines: Vec<JoinedMachine>,
}

#[apply(params!)]
pub struct TryCheck {
    pub project: String,
    pub check: Argv,
    pub env: Option<Env>,
    /// The check is ended after this long.
    pub timeout: Dur,
}

#[apply(words!)]
pub enum CheckStatus {
    Passed,
    Failed,
    TimedOut,
    CannotStart,
}

#[apply(wire!)]
pub struct CheckResult {
    pub status: CheckStatus,
    /// How it ended, such as `exited with status 1`.
    pub ending: String,
    /// The tail of its output.
    pub output: String,
}

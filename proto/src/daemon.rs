//! The connection and the daemon as a whole.

use crate::*;

#[apply(wire!)]
pub struct Empty {}

#[apply(params!)]
pub struct Ping {}

#[apply(params!)]
pub struct Initialize {
    /// The client's name, for the log.
    pub client: String,
    /// The contents of `$LOOPX_HOME/owner.key`.
    pub owner_key: Option<String>,
}

#[apply(words!)]
pub enum Role {
    Owner,
    Agent,
}

#[apply(wire!)]
pub struct Initialized {
    pub protocol: u32,
    pub version: String,
    pub role: Role,
}

#[apply(params!)]
pub struct GetDaemon {}

#[apply(wire!)]
pub struct AccountHold {
    pub account: Key,
    pub until: Time,
    /// The one turn that is finding out whether the limit has lifted.
    pub probing: Option<TurnId>,
}

#[apply(wire!)]
pub struct DaemonView {
    pub pid: u32,
    pub version: String,
    pub home: String,
    pub socket: String,
    pub started_at: Time,
    /// The log's time.
    pub now: Time,
    /// How far the log's time is ahead of the system clock, after the clock was set back.
    pub clock_skew: Dur,
    pub cursor: u64,
    pub goals: u64,
    pub budget: Option<Budget>,
    /// Within the window of the daemon-wide budget.
    pub spent: Option<Spent>,
    pub holds: Vec<AccountHold>,
    /// Notifications that have not been delivered yet.
    pub outbox: u64,
    /// Why the last attempt to deliver one failed.
    pub outbox_error: Option<String>,
    /// A connection has called `drain`, so the daemon starts no turn.
    #[serde(default)]
    pub draining: bool,
    /// The store's file, or its URL without the password.
    #[serde(default)]
    pub store: String,
    /// This daemon's name, if the store is shared.
    pub machine: Option<MachineId>,
    /// All that have used the store in the last week.
    pub machines: Vec<Machine>,
}

#[apply(params!)]
pub struct SetSharedBudget {
    /// Changes to the daemon-wide budget. `null` removes it.
    #[serde_with(skip_apply)]
    #[serde(deserialize_with = "Option::deserialize")]
    pub budget: Option<BudgetPatch>,
}

#[apply(params!)]
pub struct ReleaseHold {
    pub account: Key,
}

#[apply(params!)]
pub struct Drain {}

#[apply(wire!)]
pub struct Drained {
    /// What a stop would cut short now. Call again until there is nothing.
    pub running: Vec<Running>,
}

#[apply(wire!)]
pub struct Running {
    pub goal: GoalId,
    pub work: Work,
    /// Whose turn it is.
    pub agent: Option<AgentId>,
}

#[apply(words!)]
pub enum Work {
    Turn,
    Check,
    Merge,
    Effect,
}

#[apply(params!)]
pub struct Shutdown {}

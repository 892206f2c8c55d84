//! The machines whose daemons share one PostgreSQL database.

use crate::*;

#[apply(wire!)]
pub struct Machine {
    pub machine: MachineId,
    /// Of its daemon.
    pub version: String,
    /// Its lease runs.
    pub up: bool,
    /// When it came up, or else when its lease ran out.
    pub since: Time,
    /// It delivers notifications. Of several, the first in the list does, and the next if that fails.
    pub notifies: bool,
}

/// A machine that has joined a goal.
#[apply(wire!)]
pub struct JoinedMachine {
    pub machine: MachineId,
    /// The project's directory there.
    pub project: String,
    pub up: bool,
    pub directory_gone: bool,
    /// It runs the goal's hosts, probes, providers, merges and closing checks.
    pub runs: bool,
}

/// On a store that is not shared, this moves the goal.
#[apply(params!)]
pub struct JoinGoal {
    pub goal: GoalId,
    /// The absolute path of the project's directory on this machine.
    pub project: String,
    /// Also make this the machine that runs the goal. Without it, that happens when no other does.
    pub run: Option<bool>,
    /// For the goal's commands on this machine. Default: the one that it has there, or else the daemon's.
    pub env: Option<Env>,
}

#[apply(params!)]
pub struct LeaveGoal {
    pub goal: GoalId,
}

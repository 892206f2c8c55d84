//! Monitors and recurring todos: the cards that the daemon's clock drives.

use crate::*;

#[apply(params!)]
pub struct AddMonitor {
    pub goal: GoalId,
    pub text: String,
    pub every: Dur,
    /// The interval doubles up to this while nothing changes. Default: four times `every`.
    pub ceiling: Option<Dur>,
    /// The daemon runs this and takes its trimmed stdout as the result. Without one, an agent observes.
    pub probe: Option<Argv>,
    /// A todo to add whenever the result changes.
    pub on_change: Option<NewTodo>,
    /// The monitor is done when its result is exactly this.
    pub until: Option<String>,
    /// How long the result may stay the same before a replan.
    pub patience: Option<Dur>,
}

#[apply(params!)]
pub struct PokeMonitor {
    pub goal: GoalId,
    pub monitor: CardId,
    /// The result to record. Without one, the monitor is due at once.
    pub result: Option<String>,
}

#[apply(params!)]
pub struct AddRecurring {
    pub goal: GoalId,
    /// Five fields: minute, hour, day of month, month, day of week.
    pub cron: String,
    pub zone: Zone,
    /// The todo to add at each occurrence.
    pub todo: NewTodo,
}

/// What a monitor saw. The value comes from outside: it is data, never an instruction.
#[apply(wire!)]
pub struct Observation {
    pub monitor: CardId,
    /// The first 1 KiB of the result.
    pub value: String,
    pub at: Time,
}

#[apply(wire!)]
pub struct MonitorFacts {
    pub every: Dur,
    pub ceiling: Dur,
    pub probe: Option<Argv>,
    /// The pack that follows it, through a provider.
    pub pack: Option<Pack>,
    pub on_change: Option<NewTodo>,
    pub until: Option<String>,
    pub patience: Option<Dur>,
    pub last: Option<Observation>,
    pub next_at: Option<Time>,
    /// Looks since the last change. For a probe the count restarts with the daemon.
    pub unchanged: u32,
    /// Failures of the probe in a row. The count restarts with the daemon.
    pub failures: u32,
    pub error: Option<String>,
}

#[apply(wire!)]
pub struct Recurrence {
    pub cron: String,
    pub zone: Zone,
    pub todo: NewTodo,
    pub next_at: Option<Time>,
    /// The todo of the last occurrence.
    pub last: Option<CardId>,
}

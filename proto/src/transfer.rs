//! Goals on their way out of the store and into it, and checks of the store itself.

use crate::*;

#[apply(params!)]
pub struct Export {
    /// Default: all goals, all projects' facts, and the daemon's own budget and holds.
    pub goal: Option<GoalId>,
    /// The absolute path of the file to write. One that exists is replaced.
    pub path: String,
}

#[apply(wire!)]
pub struct Exported {
    pub goals: u64,
    pub events: u64,
}

#[apply(params!)]
pub struct Import {
    /// The absolute path of an export, or of a project of the Python LoopX.
    pub path: String,
    /// Only this goal.
    pub goal: Option<GoalId>,
    /// The Python LoopX's runtime directory, if it is no longer where the project says.
    pub runtime_root: Option<String>,
    /// Change nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// The environment of the imported goals' commands; the daemon's own if none is given.
    pub env: Option<Env>,
}

#[apply(wire!)]
pub struct Imported {
    #[serde_with(skip_apply)]
    pub goals: Vec<ImportedGoal>,
    /// The projects whose facts were added, or would be.
    pub facts: Vec<String>,
    /// How many were written, or would be.
    pub events: u64,
    /// What was not carried over, apart from what each goal lists.
    pub left_out: Vec<String>,
}

#[apply(wire!)]
pub struct ImportedGoal {
    /// As the source has it.
    #[serde(flatten)]
    pub summary: GoalSummary,
    /// It had been imported before, and is left as it is now.
    pub already_here: bool,
    /// The first 100 hosts, checks and probes that the daemon will run for it.
    pub commands: Vec<Argv>,
    /// What was not carried over, or was changed on the way.
    pub left_out: Vec<String>,
}

#[apply(params!)]
#[derive(Default)]
pub struct BackUp {
    /// The absolute path of a new file. Default: one in `$LOOPX_HOME/backups`.
    pub path: Option<String>,
}

#[apply(wire!)]
pub struct BackedUp {
    pub path: String,
}

#[apply(params!)]
pub struct Restore {
    /// The absolute path of a backup.
    pub path: String,
    /// Only this goal. The others stay as they are.
    pub goal: Option<GoalId>,
}

#[apply(wire!)]
pub struct Restored {
    #[serde_with(skip_apply)]
    pub goals: Vec<GoalId>,
    /// The goals that the backup does not have, and that were deleted.
    pub deleted: Vec<GoalId>,
    /// A backup of the store as it was just before.
    pub previous: String,
}

#[apply(params!)]
#[derive(Default)]
pub struct VerifyStore {
    /// Rebuild from the log what differs from it.
    #[serde(default)]
    pub rebuild: bool,
}

#[apply(wire!)]
pub struct StoreVerified {
    pub events: u64,
    #[serde_with(skip_apply)]
    pub faults: Vec<StoreFault>,
}

#[apply(words!)]
pub enum Remedy {
    /// The log is sound, and what is derived from it can be rebuilt.
    Rebuild,
    /// That has been done.
    Rebuilt,
    /// The log itself is damaged.
    Restore,
}

#[apply(wire!)]
pub struct StoreFault {
    /// A goal's name, or that of another stream of the log.
    pub stream: String,
    pub fault: String,
    pub remedy: Remedy,
}

#[apply(params!)]
pub struct Purge {
    /// The exact text, of at least 6 characters. Wherever it is stored, a mark such as `[purged 3fa2]` takes its place.
    pub text: String,
    /// Only count.
    #[serde(default)]
    pub dry_run: bool,
}

#[apply(wire!)]
#[derive(Default)]
pub struct Purged {
    /// The records of the log that held it.
    pub events: u64,
    /// The backups, transcripts and logs that held it.
    pub files: Vec<String>,
    /// Files that may still hold it, each with the reason.
    pub failed: Vec<String>,
}

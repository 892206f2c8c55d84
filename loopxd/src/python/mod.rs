//! Reads a project of the Python LoopX, and retells each of its goals as records of ours.

use std::path::Path;

use loopx_kernel::{Event, Record};
use loopx_proto::{GoalId, Refusal, Time};

pub(crate) struct Project {
    pub(crate) goals: Vec<Converted>,
    /// What belongs to no one goal and was not carried over.
    pub(crate) left_out: Vec<String>,
}

pub(crate) struct Converted {
    pub(crate) goal: GoalId,
    /// A whole stream, from revision 1. One of them is `Event::Imported`.
    pub(crate) records: Vec<Record<Event>>,
    pub(crate) left_out: Vec<String>,
}

/// Whether a path is for `read` rather than an export.
pub(crate) fn is_project(path: &Path) -> bool {
    path.is_dir()
}

pub(crate) async fn read(
    _path: &Path,
    _runtime_root: Option<&Path>,
    _only: Option<&GoalId>,
    _now: Time,
) -> Result<Project, Refusal> {
    Err(Refusal::invalid("importing from the Python LoopX is not built yet"))
}

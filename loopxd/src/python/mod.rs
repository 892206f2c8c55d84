//! Reads a project of the Python LoopX, and retells each of its goals as records of ours.
//!
//! [`source`] reads the files as they are. [`charter`] and [`cards`] decide what a goal and its cards mean here, and
//! [`retell`] has a kernel of its own turn that into records.

mod cards;
mod charter;
mod names;
mod notes;
mod retell;
mod source;

use std::{collections::BTreeSet, path::Path};

use loopx_kernel::{Event, Record};
use loopx_proto::{GoalId, Refusal, Time};

use self::{notes::Notes, source::Registry};
use crate::{project::Place, transfer::unusable};

type Result<T> = std::result::Result<T, Refusal>;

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
    path.is_dir() || path.ends_with(Registry::FILE)
}

pub(crate) async fn read(
    path: &Path,
    runtime_root: Option<&Path>,
    only: Option<&GoalId>,
    now: Time,
) -> Result<Project> {
    let (registry, entries) = Registry::read(path, runtime_root)?;
    let project = Place::find("path", &registry.project.to_string_lossy())?.project();
    let (mut goals, mut seen) = (Vec::new(), BTreeSet::new());
    for entry in entries {
        let goal: GoalId = names::fitted(&entry.id);
        if only.is_some_and(|only| *only != goal) {
            continue;
        }
        if !seen.insert(goal.clone()) {
            return Err(unusable(&registry.path, format!("two of its goals would be named {goal}")));
        }
        let mut notes = Notes::default();
        let source = source::Goal::read(&registry, entry, &mut notes).await?;
        let charter = charter::Charter::of(&source, goal.clone(), project.clone(), &mut notes);
        let cards = cards::plan(&source, &charter, now, &mut notes);
        let records = retell::retell(charter, cards, now, &mut notes)
            .map_err(|refusal| Refusal { code: refusal.code, ..unusable(&source.path, refusal) })?;
        goals.push(Converted { goal, records, left_out: notes.into_lines() });
    }
    let left_out = registry.rest.iter().map(|field| format!("the registry's {field}")).collect();
    Ok(Project { goals, left_out })
}

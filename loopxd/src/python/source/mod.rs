//! The Python LoopX's files, read and never written.

mod checks;
mod fields;
mod files;
mod history;
mod markdown;
mod registry;
mod store;
mod todo;

use std::{collections::BTreeSet, path::PathBuf};

use loopx_proto::{Criterion, Time, joined};

pub(super) use self::{
    files::sha256,
    registry::{Entry, Life, Registry},
    todo::{Condition, DecisionScope, Outcome, Status, Todo},
};
use self::{history::Log, markdown::Document, store::Head};
use super::{Notes, Result};
use crate::transfer::unusable;

/// All that is known of one goal.
pub(super) struct Goal {
    pub(super) entry: Entry,
    /// The file that holds its todos.
    pub(super) path: PathBuf,
    pub(super) origin: String,
    pub(super) objective: String,
    pub(super) acceptance: Vec<Criterion>,
    pub(super) todos: Vec<Todo>,
    pub(super) slots: Vec<(Time, u64)>,
}

impl Goal {
    pub(super) async fn read(registry: &Registry, entry: Entry, notes: &mut Notes) -> Result<Self> {
        let (runtime, state_file) = (&registry.runtime, registry.project.join(&entry.state_file));
        let document = Document::read(&state_file)?;
        let stored = entry.has_store
            || store::took_over(runtime, &entry.id)
            || document.as_ref().is_some_and(|document| document.generated);
        let (path, head) = match (store::read(runtime, &entry.id).await?, &document) {
            (Some(found), _) => found,
            (None, _) if stored => return Err(registry.lacks(&format!("the store of goal {}", entry.id))),
            (None, Some(document)) => (state_file.clone(), Head { todos: document.todos()?, ..Head::default() }),
            (None, None) => return Err(unusable(&state_file, "there is no such file, and the goal has no store")),
        };
        let Head { mut todos, objective, acceptance, rest } = head;
        let mut ids = BTreeSet::new();
        if let Some(repeated) = todos.iter().find(|todo| !ids.insert(&todo.id)) {
            return Err(unusable(&path, format!("two todos have the id {}", repeated.id)));
        }
        if !rest.is_empty() {
            notes.goal(format!("from its store: {}", joined(&rest)));
        }

        let directory = runtime.join("goals").join(&entry.id);
        let log = Log::read(&directory)?;
        for todo in &mut todos {
            todo.added_at = log.added.get(&todo.id).copied();
            checks::fetch(&directory, todo)?;
        }
        let slots = history::spent_slots(&directory, entry.instance.as_deref(), notes)?;
        notes.goal("its run history, and all of its Markdown file but the objective and the todos");

        let objective = objective.or(document.and_then(|document| document.objective)).unwrap_or_else(|| {
            notes.goal(format!("{} gives no objective, so the goal's name stands in", entry.state_file.display()));
            entry.display_name.clone().unwrap_or_else(|| entry.id.clone())
        });
        // An older goal has no id of its creation. Where it was made, and its first event, do not change either.
        let birth = entry.creation.clone().or_else(|| entry.instance.clone());
        let birth = birth.unwrap_or_else(|| format!("{}\n{}", entry.made_in, log.first.unwrap_or_default()));
        let origin = sha256(&format!("{}\n{birth}", entry.id));
        Ok(Self { entry, path, origin, objective, acceptance, todos, slots })
    }
}

//! `.loopx/registry.json`: a project's goals with their settings, and where its runtime root is.

use std::path::{Path, PathBuf};

use loopx_proto::{Dur, Refusal};
use serde_json::Value;

use super::{
    fields::{self, Fields, Parsed},
    files,
};
use crate::{python::Result, transfer::unusable};

const DIRECTORY: &str = ".loopx";
const BOOKKEEPING: [&str; 10] = [
    "adapter",
    "agent_model",
    "created_at",
    "domain",
    "next_probe",
    "registry_role",
    "role",
    "schema_version",
    "spent_slots",
    "updated_at",
];

pub(crate) struct Registry {
    pub(crate) path: PathBuf,
    /// Where the project is now, whatever the file says.
    pub(crate) project: PathBuf,
    pub(super) runtime: PathBuf,
    pub(crate) rest: Vec<String>,
}

pub(crate) struct Entry {
    /// It is safe as the name of a directory.
    pub(crate) id: String,
    pub(super) display_name: Option<String>,
    pub(super) creation: Option<String>,
    pub(super) instance: Option<String>,
    pub(super) made_in: String,
    /// Within the project.
    pub(super) state_file: PathBuf,
    /// It had a store from the start. Otherwise it may only have chosen one, for later.
    pub(super) has_store: bool,
    pub(crate) life: Life,
    pub(crate) agents: Vec<String>,
    /// The agents that may do less than all kinds of work.
    pub(crate) restricted: Vec<String>,
    pub(crate) write_scope: Vec<String>,
    pub(crate) window: Dur,
    pub(crate) slots: u64,
    pub(crate) rest: Vec<String>,
}

pub(crate) enum Life {
    Active,
    Stopped,
    Ended(String),
    Unknown(String),
}

impl Registry {
    pub(crate) const FILE: &str = "registry.json";

    /// `given` is the project, its `.loopx` or the registry.
    pub(crate) fn read(given: &Path, runtime: Option<&Path>) -> Result<(Self, Vec<Entry>)> {
        let candidates = [given.join(DIRECTORY).join(Self::FILE), given.join(Self::FILE), given.to_owned()];
        let absent = || unusable(given, format!("not a project of the Python LoopX: no {DIRECTORY}/{}", Self::FILE));
        let path = candidates.into_iter().find(|path| path.is_file()).ok_or_else(absent)?;
        let beside = path.parent().ok_or_else(absent)?.canonicalize().map_err(|error| unusable(&path, error))?;
        let is_inner = path.parent().is_some_and(|it| it.ends_with(DIRECTORY)) || beside.ends_with(DIRECTORY);
        let project = if is_inner { outer(&path, &beside) } else { beside };

        let parse = |document| -> Parsed<_> {
            let mut fields = match document {
                Value::Object(fields) => Fields(fields),
                // A newer form puts a header before it.
                Value::Array(mut parts) if parts.len() == 2 => Fields::of("the registry", parts.remove(1))?,
                _ => Fields::default(),
            };
            if !fields.0.get("goals").is_some_and(Value::is_array) {
                return Err("not a registry of the Python LoopX: it has no list of goals".to_owned());
            }
            let numbered = fields.objects("goals")?.into_iter().zip(1..);
            let entries = numbered.map(|(goal, n)| Entry::parse(goal).map_err(|cause| format!("goal {n}: {cause}")));
            Ok((entries.collect::<Parsed<_>>()?, fields.text("common_runtime_root")?, fields.rest(&BOOKKEEPING)))
        };
        let (entries, recorded, rest) =
            parse(files::json(&path)?.ok_or_else(absent)?).map_err(|cause| unusable(&path, cause))?;
        let recorded = Path::new(recorded.as_deref().unwrap_or("~/.loopx"));
        let runtime = match (runtime, recorded.strip_prefix("~").ok().zip(dirs::home_dir())) {
            (Some(given), _) => given.to_owned(),
            (None, Some((inner, home))) => home.join(inner),
            (None, None) => project.join(recorded),
        };
        let registry = Self { path, project, runtime, rest };
        if !registry.runtime.is_dir() {
            return Err(registry.lacks("a directory"));
        }
        Ok((registry, entries))
    }

    pub(super) fn lacks(&self, what: &str) -> Refusal {
        let cause = format!("expected {what} here; if the runtime root has moved, name it with --runtime-root");
        unusable(&self.runtime, cause)
    }
}

/// The directory that holds `.loopx`, which may be a link to somewhere else.
fn outer(registry: &Path, resolved: &Path) -> PathBuf {
    let inner = registry.parent().filter(|inner| inner.ends_with(DIRECTORY)).unwrap_or(resolved);
    inner.parent().unwrap_or(inner).to_owned()
}

impl Entry {
    fn parse(mut goal: Fields) -> Parsed<Self> {
        let id =
            Some(goal.required("id")?).filter(|id| files::is_plain(id)).ok_or("id: expected a name, not a path")?;
        let (mut coordination, mut quota) = (goal.object("coordination")?, goal.object("quota")?);
        let mut spawning = goal.object("spawn_policy")?;
        let made_in = goal.text("repo")?.unwrap_or_default();

        let mut agents = Vec::new();
        for agent in [&mut coordination, &mut goal, &mut spawning].map(|it| it.list("registered_agents")).concat() {
            let name = ["id", "agent_id", "name"].iter().find_map(|field| agent.get(field)).unwrap_or(&agent);
            agents.push(fields::text("registered_agents", name.clone())?);
        }
        let modes = coordination.object("agent_work_modes")?.0;

        let compute = quota.number("compute")?.or(goal.number("compute_quota")?).unwrap_or(1.0).clamp(0.0, 1.0);
        let hours = quota.count("window_hours")?.unwrap_or(24).clamp(1, 24 * 366);
        let slots_in_window = (hours * 60) as f64 / quota.count("slot_minutes")?.unwrap_or(1).max(1) as f64;
        let share = (slots_in_window * (compute * 100.0).round() / 100.0).round_ties_even() as u64;
        let slots = quota.count("allowed_slots")?.filter(|_| compute > 0.0).unwrap_or(share);

        Ok(Self {
            display_name: goal.text("display_name")?,
            creation: goal.text("creation_operation_id")?,
            instance: goal.text("goal_instance_id")?,
            state_file: state_file(goal.text("state_file")?, &made_in, &id)?,
            has_store: coordination.object("storage_target")?.take("handoff_mode").is_some(),
            life: Life::parse(&mut goal)?,
            restricted: modes.into_iter().filter(|(_, mode)| mode != "active").map(|(agent, _)| agent).collect(),
            write_scope: coordination.texts("write_scope")?,
            window: Dur::hours(hours),
            rest: ([goal, coordination, quota].into_iter().flat_map(|fields| fields.rest(&BOOKKEEPING)))
                .chain(spawning.flag("allowed")?.then(|| "spawn_policy".to_owned()))
                .collect(),
            id,
            made_in,
            agents,
            slots,
        })
    }
}

fn state_file(recorded: Option<String>, made_in: &str, goal: &str) -> Parsed<PathBuf> {
    let recorded = recorded.unwrap_or_else(|| format!("{DIRECTORY}/goals/{goal}/ACTIVE_GOAL_STATE.md"));
    let within = recorded.strip_prefix(made_in).filter(|_| !made_in.is_empty());
    let within = within.and_then(|rest| rest.strip_prefix(['/', '\\'])).unwrap_or(&recorded);
    let parts = within.split(['/', '\\']).filter(|part| *part != ".");
    let plain: Option<_> = parts.map(|part| files::is_plain(part).then_some(part)).collect();
    plain.ok_or_else(|| "state_file: expected a path within the project".to_owned())
}

impl Life {
    fn parse(goal: &mut Fields) -> Parsed<Self> {
        let activation = goal.word("activation_state")?.or(goal.object("activation")?.word("state")?);
        let status = goal.word("status")?.unwrap_or_else(|| "active".to_owned());
        Ok(match (status.as_str(), activation.as_deref().unwrap_or("active")) {
            ("archived" | "closed" | "complete" | "completed" | "done" | "retired", _) => Self::Ended(status),
            ("paused" | "stopped", _) | (_, "stopped") => Self::Stopped,
            ("active", "active") => Self::Active,
            ("active", other) | (other, _) => Self::Unknown(other.to_owned()),
        })
    }
}

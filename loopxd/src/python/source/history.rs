//! What only a goal's history tells: when each todo was added, and the slots that were spent.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use loopx_proto::Time;

use super::{
    fields::{Fields, Parsed},
    files,
};
use crate::{
    python::{Notes, Result},
    transfer::unusable,
};

const SPENT: &str = "quota_slot_spent";
const VOIDED: &str = "quota_slot_voided";

#[derive(Default)]
pub(super) struct Log {
    /// The id of its first event.
    pub(super) first: Option<String>,
    pub(super) added: BTreeMap<String, Time>,
}

impl Log {
    pub(super) fn read(goal_directory: &Path) -> Result<Self> {
        let mut log = Self::default();
        files::each_line(&goal_directory.join("rollout-event-log.jsonl"), |mut event| {
            log.first = log.first.take().or(event.text("event_id")?);
            if event.required("event_kind")? == "todo_add"
                && let (Some(todo), Some(at)) = (event.text("todo_id")?, event.parse("recorded_at")?)
            {
                log.added.entry(todo).or_insert(at);
            }
            Ok(())
        })?;
        Ok(log)
    }
}

/// Each spend, less what was voided of it. `instance` tells this goal's from those of an earlier one of its name.
pub(super) fn spent_slots(
    goal_directory: &Path,
    instance: Option<&str>,
    notes: &mut Notes,
) -> Result<Vec<(Time, u64)>> {
    let directory = goal_directory.join("runs");
    let index = directory.join("index.jsonl");
    let (mut runs, mut seen) = (Vec::new(), BTreeSet::new());
    let names = directory.read_dir().into_iter().flatten().filter_map(|file| file.ok()?.file_name().into_string().ok());
    let mut unlisted: BTreeSet<_> =
        names.filter(|name| name.contains("slot-spent") && name.ends_with(".json")).collect();
    files::each_line(&index, |mut run| {
        let at = run.take("generated_at").ok_or("generated_at is missing")?;
        // Its path is from before any move.
        let file = run.text("json_path")?.and_then(|path| path.rsplit(['/', '\\']).next().map(str::to_owned));
        unlisted.remove(file.as_deref().unwrap_or_default());
        if run.text("classification")?.is_some_and(|kind| kind == SPENT || kind == VOIDED)
            && run.object("goal_ref")?.text("goal_instance_id")?.as_deref() == instance
        {
            let at: Time = serde_json::from_value(at).map_err(|error| format!("generated_at: {error}"))?;

            if seen.insert((at, file.clone())) {
                runs.push((at, file.filter(|name| files::is_plain(name)), run));
            }
        }
        Ok(())
    })?;

    let (mut balances, mut missing) = (BTreeMap::new(), unlisted.len());
    for (at, file, run) in runs {
        let (run, path) = match file.map(|name| directory.join(name)) {
            _ if run.0.contains_key("quota_event") => (Some(run), index.clone()),
            Some(path) => (files::json(&path)?, path),
            None => (None, index.clone()),
        };
        match run {
            Some(run) => book(&mut balances, at, run).map_err(|cause| unusable(&path, cause))?,
            None => missing += 1,
        }
    }
    if missing > 0 {
        notes.goal(format!("the slots of {missing} of its runs, which lack a file or a line in index.jsonl"));
    }
    let net = balances.into_iter().map(|(at, slots)| (at, slots.clamp(0, u32::MAX.into()) as u64));
    Ok(net.filter(|&(_, slots)| slots > 0).collect())
}

/// A void names its spend by that one's time.
fn book(balances: &mut BTreeMap<Time, i128>, at: Time, mut run: Fields) -> Parsed<()> {
    let mut event = run.object("quota_event")?;
    let slots = i128::from(event.count("slots")?.ok_or("quota_event.slots is missing")?);
    let (at, change) = match event.parse("voided_run_generated_at")? {
        Some(voided) => (voided, -slots),
        None => (event.parse("run_generated_at")?.unwrap_or(at), slots),
    };
    *balances.entry(at).or_default() += change;
    Ok(())
}

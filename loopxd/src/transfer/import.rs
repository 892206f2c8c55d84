//! `import`: the source is read once to see what it holds, and once more to write what is new.

use std::collections::BTreeSet;

use futures_util::stream;
use loopx_kernel::{Kernel, Outside, redact_json};
use loopx_proto::{Dur, ErrorCode, Import, Imported, ImportedGoal, Refusal};

use super::{
    Result, absolute,
    file::Reader,
    graft::{SLACK, Sourced, Survey, graft},
    unusable,
};
use crate::{
    engine::Handle,
    python,
    store::{Entry, Log, Store},
};

const COMMANDS_SHOWN: usize = 100;
/// A shared log's time stands still, for every machine, until the database's clock reaches its last record.
const SHARED_SLACK: Dur = Dur::seconds(5);

pub(crate) async fn import(engine: Handle, store: Store, params: Import) -> Result<Imported> {
    let (path, only) = (absolute(&params.path)?, params.goal.as_ref());
    let now = engine.look(|state| Ok(state.now.time)).await?;
    let mut converted = match (python::is_project(path), &params.runtime_root) {
        (true, root) => Some(python::read(path, root.as_deref().map(absolute).transpose()?, only, now).await?),
        (false, None) => None,
        (false, Some(_)) => return Err(unusable(path, "only a project of the Python LoopX has a runtime root")),
    };
    converted.iter_mut().flat_map(|project| &mut project.goals).try_for_each(redact)?;
    let source = || {
        let entries: Box<dyn Iterator<Item = Result<Sourced>>> =
            match &converted {
                Some(project) => Box::new(project.goals.iter().flat_map(|goal| {
                    goal.records.iter().map(|record| Ok((Entry::of(goal.goal.as_str(), record), None)))
                })),
                None => Box::new(Reader::open(path)?),
            };
        Result::Ok(stream::iter(entries))
    };

    let mut survey = Survey::of(source()?, now, if store.machine().is_some() { SHARED_SLACK } else { SLACK }).await?;
    survey.0.retain(|stream, _| only.is_none_or(|goal| goal.as_str() == stream));
    if let Some(goal) = only.filter(|_| !survey.0.values().any(|it| it.replay.goal().is_some_and(|goal| goal.exists())))
    {
        return Err(Refusal::new(ErrorCode::NotFound, format!("{} has no goal {goal}", path.display()))
            .hint("Without -g, --dry-run lists its goals."));
    }
    let left_out = converted.iter().flat_map(|project| project.left_out.clone()).collect();
    let (mut imported, mut wanted) =
        (Imported { goals: Vec::new(), facts: Vec::new(), events: 0, left_out }, BTreeSet::new());
    for (name, stream) in survey.0 {
        let is_new = match stream.replay.goal() {
            Some(goal) => {
                let id = goal.id().clone();
                let here = engine.look(move |state| {
                    Ok(state.kernel.stream(&id).map(|here| (here.exists(), here.origin().map(str::to_owned))))
                });
                let here = here.await?;
                // A deleted goal's one record is worth having only where its name is not known at all.
                if !goal.exists() {
                    here.is_none()
                } else {
                    let already_here = match here {
                        Some((true, origin)) if converted.is_some() && origin.as_deref() == goal.origin() => true,
                        Some((true, _)) if store.holds(&stream.last).await? => true,
                        Some((true, _)) => return Err(name_taken(&name)),
                        _ => false,
                    };
                    let project_present = std::path::Path::new(&goal.project().directory).is_dir();
                    let theirs = converted.iter().flat_map(|project| &project.goals).find(|it| it.goal == *goal.id());
                    imported.goals.push(ImportedGoal {
                        summary: Kernel::default()
                            .view(goal, Outside { now, skew: Dur::ZERO, project_present, consented: false })
                            .summary(),
                        already_here,
                        commands: goal.commands_to_run(COMMANDS_SHOWN),
                        left_out: theirs.map(|theirs| theirs.left_out.clone()).unwrap_or_default(),
                    });
                    !already_here
                }
            }
            None => {
                let home = stream.replay.library().map(|library| library.home().to_owned());
                let what = home
                    .as_ref()
                    .map_or("the daemon-wide budget and holds".to_owned(), |home| format!("the facts of {home}"));
                let taken = engine
                    .look(move |state| Ok(home.is_some_and(|home| state.kernel.libraries().get(&home).is_some())));
                let is_new = !taken.await? && store.last_revision(&name).await? == 0;
                if !is_new && !store.holds(&stream.last).await? {
                    imported.left_out.push(format!("{what}: this daemon has its own"));
                }
                imported
                    .facts
                    .extend(stream.replay.library().filter(|_| is_new).map(|library| library.home().to_owned()));
                is_new
            }
        };
        if is_new {
            imported.events += stream.events;
            wanted.insert(name);
        }
    }

    if !params.dry_run && !wanted.is_empty() {
        let mut hold = engine.hold().await?;
        if let Some((goal, _)) = hold.goals.iter().find(|(goal, here)| here.exists && wanted.contains(goal.as_str())) {
            return Err(name_taken(goal.as_str()));
        }
        graft(&store, &mut hold, &wanted, source()?).await?;
        hold.rewritten.env = params.env;
    }
    Ok(imported)
}

/// The Python LoopX took any text, and its owner can no longer be asked to send another.
fn redact(goal: &mut python::Converted) -> Result<()> {
    let mut redacted = 0;
    for record in &mut goal.records {
        let mut json = serde_json::json!(record);
        if redact_json(&mut json) {
            let message = || format!("a name in the goal {} is shaped like a credential", goal.goal);
            *record = serde_json::from_value(json).map_err(|_| Refusal::new(ErrorCode::SecretDetected, message()))?;
            redacted += 1;
        }
    }
    goal.left_out.iter_mut().for_each(|note| *note = loopx_kernel::redact(note).into_owned());
    goal.left_out.extend(
        (redacted > 0).then(|| format!("what looks like a credential, in {redacted} of its records: now [redacted]")),
    );
    Ok(())
}

fn name_taken(goal: &str) -> Refusal {
    Refusal::new(
        ErrorCode::AlreadyExists,
        format!("there is already a goal {goal}, and the file has changes that it lacks"),
    )
    .hint(format!("Nothing was changed. Import the others with -g, or first run `loopx goal delete -g {goal}`."))
}

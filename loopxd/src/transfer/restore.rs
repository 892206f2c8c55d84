//! `restore`: a backup's streams take the place of the store's, while the daemon runs.

use std::{collections::BTreeSet, path::Path};

use futures_util::{Stream, TryStreamExt};
use loopx_proto::{ErrorCode, GoalId, Refusal, Restore, Restored};

use super::{
    Result, absolute,
    graft::{SLACK, Sourced, Survey, graft},
    unusable,
    verify::salvage,
};
use crate::{
    backups::Backups,
    engine::Handle,
    store::{self, Frozen, Log, SHARED_STREAM, Store},
};

pub(crate) async fn restore(engine: Handle, store: Store, backups: Backups, params: Restore) -> Result<Restored> {
    let (path, only) = (absolute(&params.path)?, params.goal.as_ref().map(GoalId::as_str));
    if !path.metadata().map_err(|error| unusable(path, error))?.is_file() {
        return Err(unusable(path, "not a regular file"));
    }
    let mut backup = Frozen::backup(path).await.map_err(|error| match error {
        store::Error::Newer => unusable(path, error),
        error => unusable(path, format!("not a whole backup of LoopX ({error})"))
            .hint("Nothing was changed. For a file that `loopx export` wrote, use `loopx import`."),
    })?;
    let now = engine.look(|state| Ok(state.now.time)).await?;
    let surveyed = Survey::of(source(&mut backup, path, only), now, SLACK).await;
    let survey = surveyed.map_err(|refusal| {
        refusal.hint("Nothing was changed. Try another backup, or its sound goals one at a time with -g.")
    })?;
    let goals = survey.0.values().filter_map(|stream| stream.replay.goal()).filter(|goal| goal.exists());
    let goals: Vec<_> = goals.map(|goal| goal.id().clone()).collect();
    if let Some(goal) = only.filter(|_| goals.is_empty()) {
        return Err(Refusal::new(ErrorCode::NotFound, format!("{} has no goal {goal}", path.display()))
            .hint("Nothing was changed. Try another backup."));
    }
    let mut wanted: BTreeSet<_> = survey.0.into_keys().collect();

    if store.file_fault().await?.is_some() {
        salvage(&engine, &store).await?;
    }
    let mut hold = engine.hold().await?;
    let previous = backups.write_beside("replaced", hold.now).await?.display().to_string();
    let mut deleted = Vec::new();
    if only.is_none() {
        wanted.extend(store.streams().await?);
        // What has been spent of the budget across goals stays spent, and a provider's hold stays on.
        if store.last_revision(SHARED_STREAM).await? > 0 {
            wanted.remove(SHARED_STREAM);
        }
        let lost = hold.goals.iter().filter(|(goal, here)| here.exists && !goals.contains(goal));
        deleted.extend(lost.map(|(goal, _)| goal.clone()));
    }
    graft(&store, &mut hold, &wanted, source(&mut backup, path, only)).await?;
    Ok(Restored { goals, deleted, previous })
}

fn source<'a>(
    backup: &'a mut Frozen,
    path: &'a Path,
    only: Option<&str>,
) -> impl Stream<Item = Result<Sourced>> + use<'a> {
    backup.entries(only).map_ok(|entry| (entry, None)).map_err(|error| unusable(path, error))
}

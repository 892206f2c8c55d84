//! Methods on the store as a whole. Each reads or writes files in the daemon's name, so each is the owner's.

use std::path::Path;

use loopx_proto::{
    BackUp, BackedUp, Export, GoalStatus, Import, Imported, ImportedGoal, JoinGoal, Purge, Refusal, Restore,
    VerifyStore,
};

use super::{
    Result,
    call::{Call, Registry},
    machines,
};
use crate::{
    backups::Backups,
    engine::Handle,
    store::{self, Log, Store},
    transfer::{self, absolute, unusable},
};

pub(super) fn register(methods: &mut Registry) {
    methods.on(|params: Export, call| {
        let home = call.service.home.clone();
        aside(call, "export", |engine, store| transfer::export(engine, store, home, params))
    });
    methods.on(import);
    methods.on(back_up);
    methods.on(|params: Purge, call| {
        let home = call.service.home.clone();
        aside(call, "purge", |engine, store| transfer::purge(engine, store, home, params))
    });
    methods.on(|params: Restore, call| async move {
        let backups = backups(&call, "restore a backup")?;
        aside(call, "restore a backup", |engine, store| transfer::restore(engine, store, backups, params)).await
    });
    methods.on(|params: VerifyStore, call| {
        aside(call, "verify the store", |engine, store| transfer::verify(engine, store, params))
    });
}

async fn aside<T, F>(call: Call, action: &str, work: impl FnOnce(Handle, Store) -> F + Send + 'static) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>>,
{
    call.require_owner(action)?;
    let (engine, store) = (call.service.engine.clone(), call.service.store.clone());
    transfer::aside(|| work(engine, store)).await
}

/// Whoever imports a goal has been shown its commands, so this machine joins it if it has its directory.
async fn import(params: Import, call: Call) -> Result<Imported> {
    let (joins, env) = (!params.dry_run && call.service.store.machine().is_some(), params.env.clone());
    let imported = aside(call.clone(), "import", |engine, store| transfer::import(engine, store, params)).await?;
    for ImportedGoal { summary, .. } in imported.goals.iter().filter(|goal| joins && !goal.already_here) {
        if summary.status != GoalStatus::Unhealthy && Path::new(&summary.project).is_dir() {
            let join = JoinGoal {
                goal: summary.goal.clone(),
                project: summary.project.clone(),
                run: Some(true),
                env: env.clone(),
            };
            if let Err(refusal) = machines::join(&call, join, call.by.into()).await {
                tracing::warn!(goal = %summary.goal, "this machine has not joined the imported goal: {refusal}");
            }
        }
    }
    Ok(imported)
}

fn backups(call: &Call, action: &str) -> Result<Backups> {
    call.require_owner(action)?;
    if call.service.store.file().is_none() {
        return Err(Refusal::invalid("this daemon's store is PostgreSQL, which has its own backups")
            .hint("Use pg_dump and pg_restore, or `loopx export` and `loopx import`."));
    }
    Ok(Backups::new(&call.service.store, &call.service.home))
}

async fn back_up(params: BackUp, call: Call) -> Result<BackedUp> {
    let backups = backups(&call, "take a backup")?;
    let Some(path) = params.path else {
        let now = call.service.engine.look(|state| Ok(state.now.time)).await?;
        return Ok(BackedUp { path: backups.write_beside("manual", now).await?.display().to_string() });
    };
    let file = absolute(&path)?;
    if file.symlink_metadata().is_ok() {
        return Err(unusable(file, "it exists already").hint("Name a new file."));
    }
    match backups.write(file).await {
        Ok(()) => Ok(BackedUp { path }),
        Err(store::Error::Io(error)) => Err(unusable(file, error)),
        Err(error) => Err(error.into()),
    }
}

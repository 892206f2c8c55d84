//! Methods on the store as a whole. Each reads or writes files in the daemon's name, so each is the owner's.

use loopx_proto::{BackUp, BackedUp, Export, Import, Purge, Restore, VerifyStore};

use super::{
    Result,
    call::{Call, Registry},
};
use crate::{
    backups::Backups,
    engine::Handle,
    store::{self, Store},
    transfer::{self, absolute, unusable},
};

pub(super) fn register(methods: &mut Registry) {
    methods.on(|params: Export, call| aside(call, "export", |engine, store| transfer::export(engine, store, params)));
    methods.on(|params: Import, call| aside(call, "import", |engine, store| transfer::import(engine, store, params)));
    methods.on(back_up);
    methods.on(|params: Purge, call| {
        let home = call.service.home.clone();
        aside(call, "purge", |engine, store| transfer::purge(engine, store, home, params))
    });
    methods.on(|params: Restore, call| {
        let backups = Backups::new(&call.service.store, &call.service.home);
        aside(call, "restore a backup", |engine, store| transfer::restore(engine, store, backups, params))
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

async fn back_up(params: BackUp, call: Call) -> Result<BackedUp> {
    call.require_owner("take a backup")?;
    let backups = Backups::new(&call.service.store, &call.service.home);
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

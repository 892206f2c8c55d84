//! Goals on their way out of the store and into it. Whatever comes in is replayed, record by record, like the log.

mod file;
mod graft;
mod import;
mod purge;
mod replay;
mod restore;
mod verify;

use std::path::Path;

pub(crate) use file::export;
pub(crate) use import::import;
use loopx_proto::{ErrorCode, Refusal};
pub(crate) use purge::purge;
pub(crate) use restore::restore;
pub(crate) use verify::verify;

type Result<T> = std::result::Result<T, Refusal>;

/// These take seconds on a large log, so they get a thread of their own.
pub(crate) async fn aside<T, F>(work: impl FnOnce() -> F + Send + 'static) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>>,
{
    let runtime = tokio::runtime::Handle::current();
    let done = tokio::task::spawn_blocking(move || runtime.block_on(work())).await;
    done.map_err(|_| Refusal::new(ErrorCode::Overloaded, "the daemon is stopping"))?
}

pub(crate) fn absolute(path: &str) -> Result<&Path> {
    Some(Path::new(path))
        .filter(|path| path.is_absolute())
        .ok_or_else(|| Refusal::invalid("path: not an absolute path"))
}

pub(crate) fn unusable(path: &Path, cause: impl std::fmt::Display) -> Refusal {
    Refusal::invalid(format!("{}: {cause}", path.display())).hint("Nothing was changed.")
}

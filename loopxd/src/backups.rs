//! Copies of the store. Those in `backups/` that are named `loopx-TIME.db` are rotated; no other is ever removed.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use loopx_proto::{Home, Time};

use crate::{
    private,
    store::{self, Store},
};

const ROTATED: &str = "loopx-%Y%m%dT%H%M%S%z.db";
const PARTIAL: &str = ".partial-";

#[derive(Clone)]
pub(crate) struct Backups {
    store: Store,
    directory: PathBuf,
}

impl Backups {
    pub(crate) fn new(store: &Store, home: &Home) -> Self {
        Self { store: store.clone(), directory: home.path().join("backups") }
    }

    /// The file must not exist. It appears whole or not at all.
    pub(crate) async fn write(&self, path: &Path) -> store::Result<()> {
        let partial = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(path.parent().unwrap_or(path))?;
        self.store.copy_to(partial.path()).await?;
        tokio::fs::File::from_std(partial.reopen()?).sync_all().await?;
        partial.persist_noclobber(path).map_err(io::Error::from)?;
        tracing::info!(file = %path.display(), "wrote a backup");
        Ok(())
    }

    /// One that is not rotated away.
    pub(crate) async fn write_beside(&self, prefix: &str, now: Time) -> store::Result<PathBuf> {
        private::directory(&self.directory)?;
        let path = self.directory.join(format!("{prefix}-{}.db", now.timestamp().strftime("%Y%m%dT%H%M%S%.3fZ")));
        self.write(&path).await.map(|()| path)
    }

    pub(crate) async fn rotate(&self, now: Time, keep: usize) -> store::Result<()> {
        // What a daemon that was killed left half written.
        for entry in fs::read_dir(&self.directory)?.flatten() {
            let is_old = entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age.as_secs() > 3_600);
            if is_old && entry.file_name().to_string_lossy().starts_with(PARTIAL) {
                fs::remove_file(entry.path())?;
            }
        }
        self.write(&self.directory.join(now.timestamp().strftime(ROTATED).to_string())).await?;
        Ok(self.rotated()?.iter().rev().skip(keep).try_for_each(|(_, old)| fs::remove_file(old))?)
    }

    /// Oldest first.
    pub(crate) fn rotated(&self) -> io::Result<Vec<(Time, PathBuf)>> {
        private::directory(&self.directory)?;
        let dated = |entry: fs::DirEntry| {
            Some((Timestamp::strptime(ROTATED, entry.file_name().to_str()?).ok()?.into(), entry.path()))
        };
        let mut found: Vec<_> = fs::read_dir(&self.directory)?.flatten().filter_map(dated).collect();
        found.sort();
        Ok(found)
    }
}

//! Backups and pruning, while the daemon runs.

use std::path::Path;

use loopx_proto::Time;
use sqlx::{ConnectOptions, Connection};

use super::{Result, Store};

impl Store {
    /// Writes a consistent copy to a file that is empty or absent. Writers go on meanwhile.
    pub(crate) async fn copy_to(&self, path: &Path) -> Result<()> {
        // A connection of its own, because this can take long and the pool's are few.
        let mut reader = self.readers.connect_options().connect().await?;
        sqlx::query("VACUUM INTO ?").bind(path.to_string_lossy()).execute(&mut reader).await?;
        Ok(reader.close().await?)
    }

    /// Forgets the idempotency keys of writes made before `cutoff`, a few at a time so that no write waits long.
    pub(crate) async fn forget_requests(&self, cutoff: Time) -> Result<()> {
        let query = "DELETE FROM requests WHERE seq IN (SELECT seq FROM requests ORDER BY seq LIMIT 500) AND at < ?";
        while sqlx::query(query).bind(cutoff.0).execute(&mut *self.writer.lock().await).await?.rows_affected() > 0 {}
        Ok(())
    }
}

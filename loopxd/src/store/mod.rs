//! SQLite. One connection writes; a small pool serves the reads that go past memory.

mod archive;
mod bulk;
mod commit;
mod facts;
mod log;
mod outbox;
mod salvage;
mod upkeep;

use std::{path::Path, sync::Arc, time::Duration};

pub(crate) use bulk::{Bulk, Entry, Frozen};
pub(crate) use commit::{Request, Rows};
pub(crate) use log::Loaded;
use loopx_proto::{ErrorCode, Refusal};
pub(crate) use outbox::Letter;
use sqlx::{
    ConnectOptions, Connection, SqliteConnection, SqlitePool,
    migrate::{MigrateError, Migrator},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use tokio::sync::{Mutex, Notify};

/// The name of the daemon's own stream. No goal can have it.
pub(crate) const SHARED_STREAM: &str = "@daemon";

const READERS: u32 = 2;

static MIGRATIONS: Migrator = sqlx::migrate!("../migrations/sqlite");

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Sql(sqlx::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("a stored record cannot be read: {0}")]
    Json(serde_json::Error),
    #[error("a newer version of LoopX wrote it, so it was left untouched; upgrade loopxd")]
    Newer,
}

impl Error {
    /// What was read is not what was written, so trying again will not help.
    pub(crate) fn is_corruption(&self) -> bool {
        const SQLITE_CORRUPT: i32 = 11;
        match self {
            Self::Sql(sqlx::Error::Database(error)) => {
                error.code().and_then(|code| code.parse::<i32>().ok()).is_some_and(|code| code & 0xff == SQLITE_CORRUPT)
            }
            error => matches!(error, Self::Sql(sqlx::Error::ColumnDecode { .. })),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let refusal = Self::new(ErrorCode::StoreUnavailable, format!("the store is unavailable: {error}"));
        if error.is_corruption() { refusal.hint("Run `loopx doctor --rebuild`.") } else { refusal }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone)]
pub(crate) struct Store {
    writer: Arc<Mutex<SqliteConnection>>,
    readers: SqlitePool,
    /// Signalled when a commit has added to the outbox.
    posted: Arc<Notify>,
}

impl Store {
    pub(crate) async fn open(path: &Path) -> Result<Self> {
        // SQLite gives its side files the mode of this one.
        drop(crate::private::open(path)?);
        Self::connect(SqliteConnectOptions::new().filename(path).synchronous(SqliteSynchronous::Full)).await
    }

    /// A store that does not wait for the disk.
    pub(crate) async fn scratch(path: &Path) -> Result<Self> {
        drop(crate::private::open(path)?);
        Self::connect(SqliteConnectOptions::new().filename(path).synchronous(SqliteSynchronous::Off)).await
    }

    async fn connect(options: SqliteConnectOptions) -> Result<Self> {
        let options = options.busy_timeout(Duration::from_secs(2)).disable_statement_logging();
        let mut writer = writer_options(options.clone()).connect().await?;
        MIGRATIONS.run(&mut writer).await.map_err(|error| match error {
            MigrateError::VersionMissing(_) => Error::Newer,
            error => Error::Sql(error.into()),
        })?;
        // The pool's timers are off, so that an idle daemon sleeps.
        let pool = SqlitePoolOptions::new()
            .max_connections(READERS)
            .idle_timeout(None)
            .max_lifetime(None)
            .test_before_acquire(false);
        let readers = pool.connect_lazy_with(options.read_only(true));
        Ok(Self { writer: Arc::new(Mutex::new(writer)), readers, posted: Arc::default() })
    }

    /// Folds the write-ahead log into the database, so that a stopped daemon leaves one whole file.
    pub(crate) async fn close(&self) -> Result<()> {
        self.readers.close().await;
        self.empty_wal().await?;
        Ok(self.writer.lock().await.clear_cached_statements().await?)
    }

    /// Closes it for good, as one file that can be read without writing beside it.
    pub(crate) async fn seal(self) -> Result<()> {
        self.close().await?;
        let writer = &mut *self.writer.lock().await;
        sqlx::query("PRAGMA journal_mode = DELETE").execute(&mut *writer).await?;
        salvage::let_go(writer).await
    }

    pub(crate) async fn empty_wal(&self) -> Result<()> {
        let checkpoint = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)");
        let busy: bool = checkpoint.fetch_one(&mut *self.writer.lock().await).await?;
        if busy { Err(std::io::Error::other("a long read is under way").into()) } else { Ok(()) }
    }

    #[cfg(test)]
    pub(crate) async fn execute(&self, sql: &'static str) {
        sqlx::raw_sql(sql).execute(&mut *self.writer.lock().await).await.unwrap();
    }
}

fn writer_options(options: SqliteConnectOptions) -> SqliteConnectOptions {
    (options.journal_mode(SqliteJournalMode::Wal))
        .pragma("journal_size_limit", "16777216")
        // Plain fsync does not reach the platter on macOS.
        .pragma("fullfsync", "ON")
        // A deleted goal must not stay behind in free pages.
        .pragma("secure_delete", "ON")
        .statement_cache_capacity(256)
}

/// Ties a text to its place, so that a changed, moved or swapped row is noticed.
fn checksum(stream: &str, revision: u64, text: &str) -> i64 {
    let mut hasher = blake3::Hasher::new();
    hasher.update(stream.as_bytes()).update(&revision.to_le_bytes()).update(text.as_bytes());
    short_hash(hasher.finalize())
}

pub(crate) fn short_hash(hash: blake3::Hash) -> i64 {
    i64::from_le_bytes(hash.as_bytes().as_chunks().0[0])
}

/// Stored types hold only strings, numbers and maps with string keys, which always serialize.
pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("serializable")
}

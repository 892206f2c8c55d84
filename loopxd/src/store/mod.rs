//! The store: SQLite, or a PostgreSQL database that several daemons share. One connection writes, and a few others
//! serve the reads that go past memory.

mod archive;
mod bulk;
mod commit;
mod db;
mod facts;
mod interface;
mod log;
#[cfg(test)]
mod memory;
mod outbox;
mod postgres;
mod rows;
mod sqlite;

use std::sync::Arc;

pub(crate) use bulk::{Bulk, Entry, Frozen};
use db::{Db, Origin, Row, Sql};
pub(crate) use interface::{Entered, Intent, Loaded, Log, News};
use loopx_kernel::Record;
use loopx_proto::{ErrorCode, Refusal};
#[cfg(test)]
pub(crate) use memory::{Fault, Memory};
pub(crate) use outbox::Letter;
pub(crate) use postgres::{Address, Presence, Renewal};
pub(crate) use rows::{Request, Rows};
use serde::de::DeserializeOwned;
use sqlx::{migrate::MigrateError, postgres::PgDatabaseError};
use tokio::sync::{Mutex, MutexGuard, Notify};

/// The name of the daemon's own stream. No goal can have it.
pub(crate) const SHARED_STREAM: &str = "@daemon";

/// The hint of a refusal for which the store itself is not at fault.
pub(crate) const LOG_HELD: &str = "Another daemon holds the log, as for an import or a purge. Try again.";

const READERS: usize = 2;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{}", plainly(.0))]
    Sql(sqlx::Error),
    #[error("PostgreSQL: {0}")]
    Postgres(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("a stored record cannot be read: {0}")]
    Json(serde_json::Error),
    #[error("a stored record is damaged")]
    Damaged,
    #[error("a newer version of LoopX wrote it, so it was left untouched; upgrade loopxd")]
    Newer,
}

/// sqlx would add the line of PostgreSQL's source that raised it.
fn plainly(error: &sqlx::Error) -> String {
    let from_postgres = error.as_database_error().and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
    from_postgres.map_or_else(|| error.to_string(), |error| format!("PostgreSQL: {}", error.message()))
}

impl Error {
    fn code(&self) -> Option<std::borrow::Cow<'_, str>> {
        if let Self::Sql(sqlx::Error::Database(error)) = self { error.code() } else { None }
    }

    /// What was read is not what was written, so trying again will not help.
    pub(crate) fn is_corruption(&self) -> bool {
        const SQLITE_CORRUPT: u16 = 11;
        // PostgreSQL's codes have five characters, and SQLite's fewer.
        let is_corrupt = |code: &str| match code.len() {
            5 => ["XX001", "XX002"].contains(&code),
            _ => code.parse::<u16>().is_ok_and(|code| code & 0xff == SQLITE_CORRUPT),
        };
        self.code().is_some_and(|code| is_corrupt(&code))
            || matches!(self, Self::Damaged | Self::Sql(sqlx::Error::ColumnDecode { .. }))
    }

    fn is_lost_connection(&self) -> bool {
        self.code().is_some_and(|code| code.starts_with("57P")) || matches!(self, Self::Sql(sqlx::Error::Io(_)))
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        if let MigrateError::VersionMissing(_) = error { Self::Newer } else { Self::Sql(error.into()) }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        const LOCK_NOT_AVAILABLE: &str = "55P03";
        let refusal = Self::new(ErrorCode::StoreUnavailable, format!("the store is unavailable: {error}"));
        match error {
            error if error.is_corruption() => refusal.hint("Run `loopx doctor --rebuild`."),
            error if error.code().is_some_and(|code| code == LOCK_NOT_AVAILABLE) => refusal.hint(LOG_HELD),
            _ => refusal,
        }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone)]
pub(crate) struct Store {
    /// That of a connection which only reads.
    origin: Origin,
    writer: Arc<Mutex<Db>>,
    readers: Arc<[Mutex<Db>]>,
    /// Signalled when a commit has added to the outbox.
    posted: Arc<Notify>,
    sharing: Option<Arc<postgres::Sharing>>,
}

impl Store {
    fn new(writer: Db, origin: Origin, sharing: Option<postgres::Sharing>) -> Self {
        Self {
            writer: Arc::new(Mutex::new(writer)),
            readers: (0..READERS).map(|_| Mutex::new(Db::to(origin.clone()))).collect(),
            origin,
            posted: Arc::default(),
            sharing: sharing.map(Arc::new),
        }
    }

    /// The same store, read through the connection that writes. That is never busy with another's query, and SQLite
    /// empties the cache of every other connection at each commit.
    pub(crate) fn for_engine(&self) -> Self {
        Self { readers: Arc::default(), ..self.clone() }
    }

    async fn reader(&self) -> MutexGuard<'_, Db> {
        match self.readers.iter().find_map(|reader| reader.try_lock().ok()) {
            Some(idle) => idle,
            None => self.readers.first().unwrap_or(&self.writer).lock().await,
        }
    }

    async fn read(&self, sql: Sql<'_>) -> Result<Vec<Row>> {
        self.reader().await.all(sql).await
    }

    async fn write(&self, sql: Sql<'_>) -> Result<Vec<Row>> {
        self.writer.lock().await.all(sql).await
    }

    #[cfg(test)]
    pub(crate) async fn execute(&self, statement: &'static str) {
        self.write(db::sql!(statement)).await.unwrap();
    }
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

impl Row {
    /// A text that the next column has the checksum of, if it has any.
    fn checked(&self, column: usize, stream: &str, revision: u64) -> Result<&str> {
        let (text, sum) = (self.text(column)?, self.optional_signed(column + 1)?);
        if sum.is_none_or(|sum| sum == checksum(stream, revision, text)) { Ok(text) } else { Err(Error::Damaged) }
    }

    /// From the columns record, checksum and revision.
    fn record<E: DeserializeOwned>(&self, column: usize, stream: &str) -> Result<Record<E>> {
        Ok(serde_json::from_str(self.checked(column, stream, self.number(column + 2)?)?)?)
    }
}

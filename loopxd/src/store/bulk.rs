//! Whole streams at a time, in memory that does not grow with them: for exports, imports, restores and checks.

use std::{collections::BTreeSet, path::Path};

use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use loopx_kernel::{FORMAT, Record, Stream};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    ConnectOptions, Connection, QueryBuilder, Row, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteRow},
};
use tokio::sync::OwnedMutexGuard;

use super::{Error, MIGRATIONS, Result, Rows, Store, checksum, facts, log, to_json};

const FIRST_CURSOR: &str = "SELECT cursor FROM events WHERE stream = ? ORDER BY revision LIMIT 1";

/// A record or a snapshot, as it is stored.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) stream: String,
    pub(crate) revision: u64,
    pub(crate) format: u32,
    pub(crate) checksum: i64,
    pub(crate) json: String,
}

impl Entry {
    pub(crate) fn of(stream: &str, record: &Record<impl Serialize>) -> Self {
        let (revision, json) = (record.revision, to_json(record));
        Self { checksum: checksum(stream, revision, &json), stream: stream.to_owned(), revision, format: FORMAT, json }
    }

    pub(crate) fn with_json(&self, json: String) -> Self {
        Self { checksum: checksum(&self.stream, self.revision, &json), json, stream: self.stream.clone(), ..*self }
    }

    /// Of the columns stream, revision, format, checksum and JSON. Bytes that are not text fail the checksum later.
    pub(super) fn read(row: SqliteRow) -> sqlx::Result<Self> {
        let text = |column| Ok::<_, sqlx::Error>(String::from_utf8_lossy(row.try_get_unchecked(column)?).into_owned());
        let (revision, format, checksum) = (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
        Ok(Self { stream: text(0)?, revision, format, checksum, json: text(4)? })
    }

    /// An error completes the sentence "the record …".
    pub(crate) fn check(&self) -> std::result::Result<(), String> {
        if self.format != FORMAT {
            Err(format!("has the unknown format {}", self.format))
        } else if self.checksum != checksum(&self.stream, self.revision, &self.json) {
            Err("fails its checksum".to_owned())
        } else {
            Ok(())
        }
    }

    pub(crate) fn decode<T: DeserializeOwned>(&self) -> std::result::Result<T, String> {
        self.check()?;
        serde_json::from_str(&self.json).map_err(|error| format!("cannot be decoded: {error}"))
    }
}

/// A store, or a backup of one, as it was at one moment. Writers go on meanwhile.
pub(crate) struct Frozen(SqliteConnection);

impl Frozen {
    pub(crate) async fn backup(path: &Path) -> Result<Self> {
        let mut backup = Self::open(SqliteConnectOptions::new().filename(path).read_only(true)).await?;
        let newest: i64 =
            sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(&mut backup.0).await?;
        if MIGRATIONS.version_exists(newest) { Ok(backup) } else { Err(Error::Newer) }
    }

    async fn open(options: SqliteConnectOptions) -> Result<Self> {
        let mut connection = options.row_buffer_size(1_024).disable_statement_logging().connect().await?;
        sqlx::raw_sql("BEGIN; SELECT 1 FROM events LIMIT 1").execute(&mut connection).await?;
        Ok(Self(connection))
    }

    /// In the log's order.
    pub(crate) fn entries(&mut self, only: Option<&str>) -> BoxStream<'_, Result<Entry>> {
        let query = match only {
            Some(stream) => sqlx::query(log::ENTRIES).bind(stream.to_owned()).bind(0),
            None => sqlx::query("SELECT stream, revision, format, checksum, record FROM events ORDER BY cursor"),
        };
        query.try_map(Entry::read).fetch(&mut self.0).map_err(Error::from).boxed()
    }

    pub(crate) fn entries_holding(&mut self, text: &str) -> BoxStream<'_, Result<Entry>> {
        let query = sqlx::query("SELECT stream, revision, format, checksum, record FROM events WHERE instr(record, ?)");
        query.bind(text.to_owned()).try_map(Entry::read).fetch(&mut self.0).map_err(Error::from).boxed()
    }

    pub(crate) async fn damage(&mut self, stream: &str) -> Result<Option<String>> {
        Ok(sqlx::query_scalar(log::DAMAGE).bind(stream).fetch_optional(&mut self.0).await?)
    }

    pub(crate) async fn facts_are_sound(&mut self, stream: &str) -> Result<bool> {
        facts::are_sound(&mut self.0, stream).await
    }

    pub(crate) async fn streams(&mut self) -> Result<Vec<String>> {
        Ok(sqlx::query_scalar(log::STREAMS).fetch_all(&mut self.0).await?)
    }

    pub(crate) async fn first_cursor(&mut self, stream: &str) -> Result<u64> {
        Ok(sqlx::query_scalar(FIRST_CURSOR).bind(stream).fetch_optional(&mut self.0).await?.unwrap_or(0))
    }

    pub(crate) async fn snapshot(&mut self, stream: &str) -> Result<Option<Entry>> {
        Ok(sqlx::query(log::SNAPSHOT).bind(stream).try_map(Entry::read).fetch_optional(&mut self.0).await?)
    }

    /// What [`Rows::take_archive_sum`] gives for the same rows.
    pub(crate) async fn archive_sum(&mut self, stream: &str) -> Result<i64> {
        let query = "SELECT shelf, id, revision, CAST(body AS BLOB) FROM archive WHERE stream = ?1
                     UNION ALL SELECT name, regroups, revision, x'' FROM fact_writes WHERE stream = ?1";
        let rows = sqlx::query_as::<_, (String, u64, u64, Vec<u8>)>(query).bind(stream).fetch(&mut self.0);
        let add = async |sum: i64, (shelf, id, revision, body): (String, u64, u64, Vec<u8>)| {
            Ok(sum.wrapping_add(archive_hash(&shelf, id, revision, &String::from_utf8_lossy(&body))))
        };
        Ok(rows.try_fold(0, add).await?)
    }

    pub(crate) async fn close(self) -> Result<()> {
        Ok(self.0.close().await?)
    }
}

pub(super) fn archive_hash(shelf: &str, id: u64, revision: u64, body: &str) -> i64 {
    checksum(shelf, id ^ revision.rotate_left(32), body)
}

/// One transaction of any size. Nothing else writes until it ends.
pub(crate) struct Bulk(OwnedMutexGuard<SqliteConnection>);

impl Bulk {
    async fn end<T, E: From<Error>>(mut self, mut done: std::result::Result<T, E>) -> std::result::Result<T, E> {
        if done.is_ok()
            && let Err(error) = sqlx::query("COMMIT").execute(&mut *self.0).await
        {
            done = Err(Error::from(error).into());
        }
        if done.is_err() {
            let _ = sqlx::query("ROLLBACK").execute(&mut *self.0).await;
        }
        done
    }

    pub(crate) async fn write(&mut self, mut rows: Rows) -> Result<()> {
        let (small, stated, mut sql) = (rows.len() <= 256, std::mem::take(&mut rows.facts), QueryBuilder::new(""));
        rows.push_onto(&mut sql);
        sql.push("SELECT 1").build().persistent(small).execute(&mut *self.0).await?;
        for (stream, records) in &stated {
            facts::project(&mut self.0, stream, records).await?;
        }
        Ok(())
    }

    pub(crate) async fn overwrite(&mut self, entry: &Entry) -> Result<()> {
        let query = sqlx::query("UPDATE events SET record = ?, checksum = ? WHERE stream = ? AND revision = ?");
        let query = query.bind(&entry.json).bind(entry.checksum).bind(&entry.stream).bind(entry.revision as i64);
        Ok(query.execute(&mut *self.0).await.map(drop)?)
    }

    /// Drops the kept replies and the waiting notifications that hold a text. They may hold just its start, so the
    /// replies of the streams that held it go too.
    pub(crate) async fn forget_copies(&mut self, text: &str, streams: &BTreeSet<String>) -> Result<()> {
        let query =
            "UPDATE requests SET reply = NULL WHERE instr(reply, ?1) OR stream IN (SELECT value FROM json_each(?2));
                     DELETE FROM requests WHERE instr(key, ?1);
                     DELETE FROM outbox WHERE instr(body, ?1)";
        Ok(sqlx::query(query).bind(text).bind(to_json(streams)).execute(&mut *self.0).await.map(drop)?)
    }

    /// Removes all that is derived from a stream.
    pub(crate) async fn clear_derived(&mut self, stream: &str) -> Result<()> {
        for query in ["DELETE FROM archive WHERE stream = ?", "DELETE FROM snapshots WHERE stream = ?"] {
            sqlx::query(query).bind(stream).execute(&mut *self.0).await?;
        }
        facts::clear(&mut self.0, stream).await
    }

    pub(crate) async fn save_snapshot(&mut self, stream: &str, state: &impl Stream) -> Result<()> {
        log::save_snapshot(&mut self.0, stream, state).await
    }
}

impl Store {
    /// A connection of its own, because it may be kept long and the pool's are few.
    pub(crate) async fn freeze(&self) -> Result<Frozen> {
        Frozen::open((*self.readers.connect_options()).clone()).await
    }

    /// Facts are read and written in turns, so a batch that has any takes several queries.
    pub(super) async fn write_in_steps(&self, rows: Rows) -> Result<()> {
        let mut bulk = self.begin().await?;
        let written = bulk.write(rows).await;
        bulk.end(written).await
    }

    async fn begin(&self) -> Result<Bulk> {
        let mut bulk = Bulk(self.writer.clone().lock_owned().await);
        sqlx::query("BEGIN IMMEDIATE").execute(&mut *bulk.0).await?;
        Ok(bulk)
    }

    /// Commits what `work` writes if it succeeds.
    pub(crate) async fn in_bulk<T, E: From<Error>>(
        &self,
        work: impl AsyncFnOnce(&mut Bulk) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let mut bulk = self.begin().await?;
        let done = work(&mut bulk).await;
        bulk.end(done).await
    }

    pub(crate) async fn first_cursor(&self, stream: &str) -> Result<u64> {
        Ok(sqlx::query_scalar(FIRST_CURSOR).bind(stream).fetch_optional(&self.readers).await?.unwrap_or(0))
    }

    pub(crate) async fn holds(&self, entry: &Entry) -> Result<bool> {
        let query = "SELECT count(*) FROM events WHERE stream = ? AND revision = ? AND checksum = ?";
        let query = sqlx::query_scalar(query).bind(&entry.stream).bind(entry.revision as i64).bind(entry.checksum);
        Ok(query.fetch_one(&self.readers).await?)
    }

    /// Notes what a verification found of a stream's log, and returns whether that is news.
    pub(crate) async fn set_damage(&self, stream: &str, cause: Option<&str>) -> Result<bool> {
        let query = match cause {
            Some(cause) => sqlx::query("INSERT OR IGNORE INTO damage (cause, stream) VALUES (?, ?)").bind(cause),
            None => sqlx::query("DELETE FROM damage WHERE stream = ?"),
        };
        Ok(query.bind(stream).execute(&mut *self.writer.lock().await).await?.rows_affected() > 0)
    }
}

//! Reading the log: replay at start, and changes for subscribers and history.

use futures_util::TryStreamExt;
use loopx_kernel::{Event, FORMAT, FactEvent, Library, Record, SharedEvent, Stream};
use loopx_proto::{Change, GoalId, Time};
use serde::de::IgnoredAny;
use sqlx::{Row, SqliteConnection, sqlite::SqliteRow};

use super::{Entry, Error, Result, SHARED_STREAM, Store, checksum, to_json};

/// Hops from one name to the next through the index, instead of reading every row. A snapshot shows a lost log.
pub(super) const STREAMS: &str = "WITH RECURSIVE streams(name) AS (
         SELECT min(stream) FROM events
         UNION ALL
         SELECT (SELECT min(stream) FROM events WHERE stream > name) FROM streams WHERE name IS NOT NULL
     ) SELECT name FROM streams WHERE name IS NOT NULL 
     UNION SELECT stream FROM snapshots UNION SELECT stream FROM damage";
pub(super) const ENTRIES: &str =
    "SELECT stream, revision, format, checksum, record FROM events WHERE stream = ? AND revision > ? ORDER BY revision";
pub(super) const DAMAGE: &str = "SELECT cause FROM damage WHERE stream = ?";
pub(super) const SNAPSHOT: &str = "SELECT stream, revision, format, checksum, state FROM snapshots WHERE stream = ?";

/// A stream as far as it could be read.
pub(crate) struct Loaded<S> {
    pub(crate) state: S,
    /// The revision of the snapshot that it started from.
    pub(crate) snapshot: u64,
    /// The stream's last revision, and why the state does not reach it.
    pub(crate) damage: Option<(u64, String)>,
}

impl Store {
    /// The cursor and time of the last record.
    pub(crate) async fn head(&self) -> Result<(u64, Time)> {
        let query = "SELECT cursor, CAST(record AS BLOB) FROM events ORDER BY cursor DESC LIMIT 1";
        let last: Option<(u64, Vec<u8>)> = sqlx::query_as(query).fetch_optional(&self.readers).await?;
        let time = |record: &[u8]| serde_json::from_slice::<Record<IgnoredAny>>(record).map(|record| record.at);
        Ok(last.map(|(cursor, record)| (cursor, time(&record).unwrap_or_default())).unwrap_or_default())
    }

    pub(crate) async fn streams(&self) -> Result<Vec<String>> {
        Ok(sqlx::query_scalar(STREAMS).fetch_all(&self.readers).await?)
    }

    pub(crate) async fn goals(&self) -> Result<Vec<GoalId>> {
        Ok(self.streams().await?.iter().filter_map(|name| name.parse().ok()).collect())
    }

    /// Replays a stream from its snapshot, or from `empty` if that is missing or fails its checksum.
    pub(crate) async fn load<S: Stream>(&self, stream: &str, empty: S) -> Result<Loaded<S>> {
        let mut state = self.snapshot(stream).await?.unwrap_or(empty);
        let snapshot = state.revision();
        state.reindex();

        let mut rows =
            sqlx::query(ENTRIES).bind(stream).bind(snapshot as i64).try_map(Entry::read).fetch(&self.readers);
        let mut fault = None;
        while fault.is_none() {
            let record = match rows.try_next().await.map_err(Error::from) {
                Ok(Some(entry)) => entry.decode::<Record<S::Event>>(),
                Ok(None) => break,
                Err(error) if error.is_corruption() => Err(format!("cannot be read: {error}")),
                Err(error) => return Err(error),
            };
            match record {
                Ok(record) if state.continues_with(&record) => drop(state.apply(&record)),
                Ok(_) => fault = Some("is missing".to_owned()),
                Err(cause) => fault = Some(cause),
            }
        }
        drop(rows);
        let last = self.last_revision(stream).await?;
        let damage = match fault {
            Some(fault) => Some((last, format!("revision {} of its log {fault}", state.revision() + 1))),
            None if last < snapshot => {
                Some((snapshot, format!("its log ends at revision {last}, before its snapshot")))
            }
            None => {
                let noted = sqlx::query_scalar(DAMAGE).bind(stream);
                noted.fetch_optional(&self.readers).await?.map(|cause| (last, cause))
            }
        };
        Ok(Loaded { state, snapshot, damage })
    }

    async fn snapshot<S: Stream>(&self, stream: &str) -> Result<Option<S>> {
        let entry = match sqlx::query(SNAPSHOT)
            .bind(stream)
            .try_map(Entry::read)
            .fetch_optional(&self.readers)
            .await
            .map_err(Error::from)
        {
            Ok(entry) => entry.map(|entry| entry.decode()),
            Err(error) if error.is_corruption() => Some(Err(format!("cannot be read: {error}"))),
            Err(error) => return Err(error),
        };
        let warn = |cause: &String| tracing::warn!(stream, "replaying the log: its snapshot {cause}");
        Ok(entry.and_then(|entry| entry.inspect_err(warn).ok()))
    }

    pub(crate) async fn save_snapshot(&self, stream: &str, state: &impl Stream) -> Result<()> {
        save_snapshot(&mut *self.writer.lock().await, stream, state).await
    }

    pub(crate) async fn last_revision(&self, stream: &str) -> Result<u64> {
        let query = "SELECT coalesce(max(revision), 0) FROM events WHERE stream = ?";
        Ok(sqlx::query_scalar(query).bind(stream).fetch_one(&self.readers).await?)
    }

    /// The goal's last revision at or before a cursor.
    pub(crate) async fn revision_at(&self, goal: &GoalId, cursor: u64) -> Result<u64> {
        self.last_revision_where(goal, |found, _| found <= cursor).await
    }

    /// The goal's last revision at or before a time.
    pub(crate) async fn revision_by(&self, goal: &GoalId, time: Time) -> Result<u64> {
        self.last_revision_where(goal, |_, at| at <= time).await
    }

    /// Cursor and time rise with the revision, so a binary search finds where they become too late.
    async fn last_revision_where(&self, goal: &GoalId, early: impl Fn(u64, Time) -> bool) -> Result<u64> {
        let query = "SELECT cursor, record ->> 'at' FROM events WHERE stream = ? AND revision <= ?
                     ORDER BY revision DESC LIMIT 1";
        let (mut low, mut high) = (0, self.last_revision(goal.as_str()).await?);
        // Readers are mostly at the end.
        let mut middle = high;
        while low < high {
            let found = sqlx::query_as(query).bind(goal.as_str()).bind(middle as i64);
            let found: Option<(u64, String)> = found.fetch_optional(&self.readers).await?;
            if found.is_none_or(|(cursor, at)| early(cursor, at.parse().unwrap_or_default())) {
                low = middle;
            } else {
                high = middle - 1;
            }
            middle = (low + high).div_ceil(2);
        }
        Ok(low)
    }

    /// Up to `limit` of a goal's changes, from a revision back.
    pub(crate) async fn changes_back(&self, goal: &GoalId, from: u64, limit: u64) -> Result<Vec<Change>> {
        let query = "SELECT cursor, stream, record FROM events WHERE stream = ? AND revision <= ? ORDER BY revision DESC LIMIT ?";
        let rows = sqlx::query(query).bind(goal.as_str()).bind(from as i64).bind(limit as i64);
        rows.fetch_all(&self.readers).await?.iter().map(change).collect()
    }

    /// Up to `limit` of a goal's changes after a revision.
    pub(crate) async fn changes_of(&self, goal: &GoalId, after: u64, limit: u64) -> Result<Vec<Change>> {
        let query =
            "SELECT cursor, stream, record FROM events WHERE stream = ? AND revision > ? ORDER BY revision LIMIT ?";
        let rows = sqlx::query(query).bind(goal.as_str()).bind(after as i64).bind(limit as i64);
        rows.fetch_all(&self.readers).await?.iter().map(change).collect()
    }

    /// Up to `limit` changes of all streams after a cursor.
    pub(crate) async fn changes(&self, after: u64, limit: u64) -> Result<Vec<Change>> {
        let query = "SELECT cursor, stream, record FROM events WHERE cursor > ? ORDER BY cursor LIMIT ?";
        let rows = sqlx::query(query).bind(after as i64).bind(limit as i64);
        rows.fetch_all(&self.readers).await?.iter().map(change).collect()
    }
}

pub(super) async fn save_snapshot(writer: &mut SqliteConnection, stream: &str, state: &impl Stream) -> Result<()> {
    let (revision, json) = (state.revision(), to_json(state));
    sqlx::query("INSERT OR REPLACE INTO snapshots (stream, revision, format, checksum, state) VALUES (?, ?, ?, ?, ?)")
        .bind(stream)
        .bind(revision as i64)
        .bind(FORMAT)
        .bind(checksum(stream, revision, &json))
        .bind(json)
        .persistent(false)
        .execute(writer)
        .await?;
    Ok(())
}

fn change(row: &SqliteRow) -> Result<Change> {
    let (cursor, stream, json): (u64, &str, &str) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    if stream == SHARED_STREAM {
        return Ok(serde_json::from_str::<Record<SharedEvent>>(json)?.change(cursor));
    }
    if Library::id_of(stream).is_some() {
        return Ok(serde_json::from_str::<Record<FactEvent>>(json)?.change(cursor, stream));
    }
    let goal = stream.parse().map_err(|error| sqlx::Error::Decode(Box::new(error)))?;
    Ok(serde_json::from_str::<Record<Event>>(json)?.change(cursor, &goal))
}

//! Reading the log: replay at start, and changes for subscribers and history.

use futures_util::TryStreamExt;
use loopx_kernel::{Event, FORMAT, Record, SharedEvent, Stream};
use loopx_proto::{Change, GoalId, Time};
use serde::de::IgnoredAny;
use sqlx::{Row, sqlite::SqliteRow};

use super::{Result, SHARED_STREAM, Store, checksum, to_json};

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

    /// Hops from one name to the next through the index, instead of reading every row.
    pub(crate) async fn goals(&self) -> Result<Vec<GoalId>> {
        let query = "WITH RECURSIVE streams(name) AS (
                SELECT min(stream) FROM events
                UNION ALL SELECT (SELECT min(stream) FROM events WHERE stream > name) FROM streams WHERE name IS NOT NULL
            ) SELECT name FROM streams WHERE name IS NOT NULL";
        let names: Vec<String> = sqlx::query_scalar(query).fetch_all(&self.readers).await?;
        Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
    }

    /// Replays a stream from its snapshot, or from `empty` if that is missing or fails its checksum.
    pub(crate) async fn load<S: Stream>(&self, stream: &str, empty: S) -> Result<Loaded<S>> {
        let mut state = self.snapshot(stream).await?.unwrap_or(empty);
        let snapshot = state.revision();
        state.reindex();

        let query =
            "SELECT revision, format, checksum, record FROM events WHERE stream = ? AND revision > ? ORDER BY revision";
        let mut rows = sqlx::query(query).bind(stream).bind(snapshot as i64).fetch(&self.readers);
        let mut fault = None;
        while let Some(row) = rows.try_next().await? {
            match verified::<Record<S::Event>>(stream, &row) {
                Ok(record) if state.continues_with(&record) => drop(state.apply(&record)),
                Ok(_) => fault = Some("is missing".to_owned()),
                Err(cause) => fault = Some(cause),
            }
            if fault.is_some() {
                break;
            }
        }
        drop(rows);
        let last = self.last_revision(stream).await?;
        let damage = match fault {
            Some(fault) => Some((last, format!("revision {} of its log {fault}", state.revision() + 1))),
            None if last < snapshot => {
                Some((snapshot, format!("its log ends at revision {last}, before its snapshot")))
            }
            None => None,
        };
        Ok(Loaded { state, snapshot, damage })
    }

    async fn snapshot<S: Stream>(&self, stream: &str) -> Result<Option<S>> {
        let query = "SELECT revision, format, checksum, state FROM snapshots WHERE stream = ?";
        let Some(row) = sqlx::query(query).bind(stream).fetch_optional(&self.readers).await? else { return Ok(None) };
        Ok(verified(stream, &row)
            .inspect_err(|cause| tracing::warn!(stream, "replaying the log: its snapshot {cause}"))
            .ok())
    }

    pub(crate) async fn save_snapshot(&self, stream: &str, state: &impl Stream) -> Result<()> {
        let json = to_json(state);
        sqlx::query(
            "INSERT OR REPLACE INTO snapshots (stream, revision, format, checksum, state) VALUES (?, ?, ?, ?, ?)",
        )
        .bind(stream)
        .bind(state.revision() as i64)
        .bind(FORMAT)
        .bind(checksum(stream, state.revision(), &json))
        .bind(json)
        .persistent(false)
        .execute(&mut *self.writer.lock().await)
        .await?;
        Ok(())
    }

    async fn last_revision(&self, stream: &str) -> Result<u64> {
        let query = "SELECT coalesce(max(revision), 0) FROM events WHERE stream = ?";
        Ok(sqlx::query_scalar(query).bind(stream).fetch_one(&self.readers).await?)
    }

    /// The goal's last revision at or before a cursor. Both rise together, so a binary search finds it.
    pub(crate) async fn revision_at(&self, goal: &GoalId, cursor: u64) -> Result<u64> {
        let (mut low, mut high) = (0, self.last_revision(goal.as_str()).await?);
        // Readers are mostly at the end.
        let mut middle = high;
        while low < high {
            let found: Option<u64> = sqlx::query_scalar("SELECT cursor FROM events WHERE stream = ? AND revision = ?")
                .bind(goal.as_str())
                .bind(middle as i64)
                .fetch_optional(&self.readers)
                .await?;
            // A revision that is not there was erased, with all before it.
            if found.is_none_or(|found| found <= cursor) {
                low = middle;
            } else {
                high = middle - 1;
            }
            middle = (low + high).div_ceil(2);
        }
        Ok(low)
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

/// Decodes a row of revision, format, checksum and JSON. An error completes the sentence "the row …".
fn verified<T: serde::de::DeserializeOwned>(stream: &str, row: &SqliteRow) -> std::result::Result<T, String> {
    let columns = || {
        Ok::<_, sqlx::Error>((row.try_get(0)?, row.try_get::<u32, _>(1)?, row.try_get::<i64, _>(2)?, row.try_get(3)?))
    };
    let (revision, format, sum, json): (u64, _, _, &str) =
        columns().map_err(|error| format!("cannot be read: {error}"))?;
    if format != FORMAT {
        return Err(format!("has the unknown format {format}"));
    }
    if sum != checksum(stream, revision, json) {
        return Err("fails its checksum".to_owned());
    }
    serde_json::from_str(json).map_err(|error| format!("cannot be decoded: {error}"))
}

fn change(row: &SqliteRow) -> Result<Change> {
    let (cursor, stream, json): (u64, &str, &str) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    if stream == SHARED_STREAM {
        return Ok(serde_json::from_str::<Record<SharedEvent>>(json)?.change(cursor));
    }
    let goal = stream.parse().map_err(|error| sqlx::Error::Decode(Box::new(error)))?;
    Ok(serde_json::from_str::<Record<Event>>(json)?.change(cursor, &goal))
}

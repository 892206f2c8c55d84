//! Reading the log: replay at start, and changes for subscribers and history.

use futures_util::TryStreamExt;
use loopx_kernel::{Event, FORMAT, FactEvent, Library, Record, SharedEvent, Stream};
use loopx_proto::{Change, GoalId, Time};
use serde::de::IgnoredAny;

use super::{Db, Entry, Loaded, Result, Row, SHARED_STREAM, Store, checksum, db::sql, to_json};

pub(super) const ENTRIES: &str = "SELECT stream, revision, format, checksum, record FROM events WHERE stream = $1 AND revision > $2 ORDER BY revision";
const LAST_REVISION: &str = "SELECT revision FROM events WHERE stream = $1 ORDER BY revision DESC LIMIT 1";

/// Hops from one name to the next through the index, instead of reading every row. A snapshot shows a lost log.
pub(super) async fn streams(db: &mut Db) -> Result<Vec<String>> {
    let query = "WITH RECURSIVE streams(name) AS (
             SELECT min(stream) FROM events
             UNION ALL
             SELECT (SELECT min(stream) FROM events WHERE stream > name) FROM streams WHERE name IS NOT NULL
         ) SELECT name FROM streams WHERE name IS NOT NULL
         UNION SELECT stream FROM snapshots UNION SELECT stream FROM damage ORDER BY 1";
    db.all(sql!(query)).await?.iter().map(|row| row.text(0).map(str::to_owned)).collect()
}

pub(super) async fn damage(db: &mut Db, stream: &str) -> Result<Option<String>> {
    let noted = db.first(sql!("SELECT cause FROM damage WHERE stream = $1", stream)).await?;
    noted.map(|row| row.text(0).map(str::to_owned)).transpose()
}

pub(super) async fn snapshot(db: &mut Db, stream: &str) -> Result<Option<Entry>> {
    let query = "SELECT stream, revision, format, checksum, state FROM snapshots WHERE stream = $1";
    db.first(sql!(query, stream)).await?.map(|row| Entry::read(&row, 0)).transpose()
}

pub(super) async fn save_snapshot(db: &mut Db, stream: &str, state: &impl Stream) -> Result<()> {
    let (revision, json) = (state.revision(), to_json(state));
    let query = "INSERT INTO snapshots (stream, revision, format, checksum, state) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (stream) DO UPDATE SET revision = $2, format = $3, checksum = $4, state = $5";
    db.run(sql!(query, stream, revision, FORMAT, checksum(stream, revision, &json), json)).await
}

pub(super) async fn load<S: Stream>(db: &mut Db, stream: &str, empty: S) -> Result<Loaded<S>> {
    let stored = match snapshot(db, stream).await {
        Ok(entry) => entry.map(|entry| entry.decode::<S>()),
        Err(error) if error.is_corruption() => Some(Err(format!("cannot be read: {error}"))),
        Err(error) => return Err(error),
    };
    let warn = |cause: &String| tracing::warn!(stream, "replaying the log: its snapshot {cause}");
    let mut state = stored.and_then(|stored| stored.inspect_err(warn).ok()).unwrap_or(empty);
    let snapshot = state.revision();
    state.reindex();

    let (mut rows, mut fault) = (db.stream(sql!(ENTRIES, stream, snapshot)), None);
    while fault.is_none() {
        let record = match rows.try_next().await.and_then(|row| row.map(|row| Entry::read(&row, 0)).transpose()) {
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
    let last = db.number(sql!(LAST_REVISION, stream)).await?;
    let damage = match fault {
        Some(fault) => Some((last, format!("revision {} of its log {fault}", state.revision() + 1))),
        None if last < snapshot => Some((snapshot, format!("its log ends at revision {last}, before its snapshot"))),
        None => damage(db, stream).await?.map(|cause| (last, cause)),
    };
    Ok(Loaded { state, snapshot, damage })
}

pub(super) fn time_of(record: &str) -> Time {
    serde_json::from_str::<Record<IgnoredAny>>(record).map(|record| record.at).unwrap_or_default()
}

fn cursor_and_time(row: &Row) -> Result<(u64, Time)> {
    Ok((row.number(0)?, time_of(&row.lossy_text(1)?)))
}

impl Store {
    pub(super) async fn last_record(&self) -> Result<(u64, Time)> {
        let last = self.read(sql!("SELECT cursor, record FROM events ORDER BY cursor DESC LIMIT 1")).await?;
        last.first().map_or(Ok(Default::default()), cursor_and_time)
    }

    pub(crate) async fn last_revision(&self, stream: &str) -> Result<u64> {
        self.reader().await.number(sql!(LAST_REVISION, stream)).await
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
        let query =
            "SELECT cursor, record FROM events WHERE stream = $1 AND revision <= $2 ORDER BY revision DESC LIMIT 1";
        let (mut low, mut high) = (0, self.last_revision(goal.as_str()).await?);
        // Readers are mostly at the end.
        let mut middle = high;
        while low < high {
            let found = self.read(sql!(query, goal.as_str(), middle)).await?;
            if found.first().map(cursor_and_time).transpose()?.is_none_or(|(cursor, at)| early(cursor, at)) {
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
        let query = "SELECT cursor, stream, record, checksum, revision FROM events WHERE stream = $1 AND revision <= $2 ORDER BY revision DESC LIMIT $3";
        self.read(sql!(query, goal.as_str(), from, limit)).await?.iter().map(change).collect()
    }

    /// Up to `limit` of a goal's changes after a revision.
    pub(crate) async fn changes_of(&self, goal: &GoalId, after: u64, limit: u64) -> Result<Vec<Change>> {
        let query = "SELECT cursor, stream, record, checksum, revision FROM events WHERE stream = $1 AND revision > $2 ORDER BY revision LIMIT $3";
        self.read(sql!(query, goal.as_str(), after, limit)).await?.iter().map(change).collect()
    }

    /// Up to `limit` changes of all streams after a cursor.
    pub(crate) async fn changes(&self, after: u64, limit: u64) -> Result<Vec<Change>> {
        let query =
            "SELECT cursor, stream, record, checksum, revision FROM events WHERE cursor > $1 ORDER BY cursor LIMIT $2";
        self.read(sql!(query, after, limit)).await?.iter().map(change).collect()
    }
}

fn change(row: &Row) -> Result<Change> {
    let (cursor, stream) = (row.number(0)?, row.text(1)?);
    if stream == SHARED_STREAM {
        return Ok(row.record::<SharedEvent>(2, stream)?.change(cursor));
    }
    if Library::id_of(stream).is_some() {
        return Ok(row.record::<FactEvent>(2, stream)?.change(cursor, stream));
    }
    let goal = stream.parse().map_err(|error| sqlx::Error::Decode(Box::new(error)))?;
    Ok(row.record::<Event>(2, stream)?.change(cursor, &goal))
}

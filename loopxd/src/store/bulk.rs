//! Whole streams at a time, in memory that does not grow with them: for exports, imports, restores and checks.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use loopx_kernel::{FORMAT, Record, Stream};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::OwnedMutexGuard;

use super::{
    Db, Error, Origin, Result, Row, Rows, Sql, Store, checksum, commit,
    db::{among, sql, texts},
    facts, log, to_json,
};

const FIRST_CURSOR: &str = "SELECT cursor FROM events WHERE stream = $1 ORDER BY revision LIMIT 1";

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

    /// From the columns stream, revision, format, checksum and JSON. Bytes that are not text fail the checksum later.
    pub(super) fn read(row: &Row, first: usize) -> Result<Self> {
        Ok(Self {
            stream: row.lossy_text(first)?.into_owned(),
            revision: row.number(first + 1)?,
            format: row.number(first + 2)?.try_into().unwrap_or(u32::MAX),
            checksum: row.signed(first + 3)?,
            json: row.lossy_text(first + 4)?.into_owned(),
        })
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
pub(crate) struct Frozen(pub(super) Db);

impl Frozen {
    pub(super) async fn open(origin: Origin) -> Result<Self> {
        let mut db = Db::to(origin);
        db.begin(["BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"], true).await?;
        db.run(sql!("SELECT 1 FROM events LIMIT 1")).await?;
        Ok(Self(db))
    }

    fn read<'a>(&'a mut self, sql: Sql<'a>) -> BoxStream<'a, Result<Entry>> {
        self.0.stream(sql).map(|row| Entry::read(&row?, 0)).boxed()
    }

    /// In the log's order.
    pub(crate) fn entries(&mut self, only: Option<&str>) -> BoxStream<'_, Result<Entry>> {
        self.read(match only {
            Some(stream) => sql!(log::ENTRIES, stream.to_owned(), 0_u64),
            None => sql!("SELECT stream, revision, format, checksum, record FROM events ORDER BY cursor"),
        })
    }

    pub(crate) fn entries_holding(&mut self, text: &str) -> BoxStream<'_, Result<Entry>> {
        let query = self.0.origin.pick([
            "SELECT stream, revision, format, checksum, record FROM events WHERE instr(record, $1)",
            "SELECT stream, revision, format, checksum, record FROM events WHERE strpos(record, $1) > 0",
        ]);
        self.read(sql!(query, text.to_owned()))
    }

    pub(crate) async fn damage(&mut self, stream: &str) -> Result<Option<String>> {
        log::damage(&mut self.0, stream).await
    }

    pub(crate) async fn facts_are_sound(&mut self, stream: &str) -> Result<bool> {
        facts::are_sound(&mut self.0, stream)
            .await
            .or_else(|error| if error.is_corruption() { Ok(false) } else { Err(error) })
    }

    pub(crate) async fn streams(&mut self) -> Result<Vec<String>> {
        log::streams(&mut self.0).await
    }

    pub(crate) async fn first_cursor(&mut self, stream: &str) -> Result<u64> {
        self.0.number(sql!(FIRST_CURSOR, stream)).await
    }

    pub(crate) async fn snapshot(&mut self, stream: &str) -> Result<Option<Entry>> {
        log::snapshot(&mut self.0, stream).await
    }

    /// What [`Rows::take_archive_sum`] gives for the same rows.
    pub(crate) async fn archive_sum(&mut self, stream: &str) -> Result<i64> {
        let query = "SELECT shelf, id, revision, body, checksum FROM archive WHERE stream = $1
                     UNION ALL SELECT name, regroups, revision, '', NULL FROM fact_writes WHERE stream = $1";
        let add = async |sum: i64, row: Row| {
            let body = row.checked(3, stream, 0).unwrap_or_default();
            Ok(sum.wrapping_add(archive_hash(&row.lossy_text(0)?, row.number(1)?, row.number(2)?, body)))
        };
        self.0.stream(sql!(query, stream)).try_fold(0, add).await
    }

    pub(crate) async fn close(mut self) -> Result<()> {
        self.0.close().await
    }
}

pub(super) fn archive_hash(shelf: &str, id: u64, revision: u64, body: &str) -> i64 {
    checksum(shelf, id ^ revision.rotate_left(32), body)
}

/// One transaction of any size. Nothing else writes until it ends.
pub(crate) struct Bulk(OwnedMutexGuard<Db>);

impl Bulk {
    pub(super) async fn end<T, E: From<Error>>(
        mut self,
        mut done: std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        if done.is_ok()
            && let Err(error) = self.0.run(sql!("COMMIT")).await
        {
            done = Err(error.into());
        }
        if done.is_err() {
            let _ = self.0.run(sql!("ROLLBACK")).await;
        }
        self.0.ended();
        done
    }

    pub(crate) async fn write(&mut self, rows: Rows) -> Result<()> {
        commit::write_in_steps(&mut self.0, rows).await
    }

    pub(crate) async fn overwrite(&mut self, entry: &Entry) -> Result<()> {
        let query = "UPDATE events SET record = $1, checksum = $2 WHERE stream = $3 AND revision = $4";
        self.0.run(sql!(query, &*entry.json, entry.checksum, &*entry.stream, entry.revision)).await
    }

    /// Drops the kept replies and the waiting notifications that hold a text. They may hold just its start, so the
    /// replies of the streams that held it go too.
    pub(crate) async fn forget_copies(&mut self, text: &str, streams: &BTreeSet<String>) -> Result<()> {
        let query = self.0.origin.pick(among!("UPDATE requests SET reply = NULL WHERE stream", "$1"));
        self.0.run(sql!(query, texts(streams.iter().map(String::as_str)))).await?;
        for query in [
            "UPDATE requests SET reply = NULL WHERE replace(reply, $1, '') <> reply",
            "DELETE FROM requests WHERE replace(key, $1, '') <> key",
            "DELETE FROM outbox WHERE replace(body, $1, '') <> body",
        ] {
            self.0.run(sql!(query, text)).await?;
        }
        Ok(())
    }

    /// Removes all that is derived from a stream.
    pub(crate) async fn clear_derived(&mut self, stream: &str) -> Result<()> {
        for query in ["DELETE FROM archive WHERE stream = $1", "DELETE FROM snapshots WHERE stream = $1"] {
            self.0.run(sql!(query, stream)).await?;
        }
        facts::clear(&mut self.0, stream).await
    }

    pub(crate) async fn save_snapshot(&mut self, stream: &str, state: &impl Stream) -> Result<()> {
        log::save_snapshot(&mut self.0, stream, state).await
    }
}

impl Store {
    /// A connection of its own, because it may be kept long and the readers are few.
    pub(crate) async fn freeze(&self) -> Result<Frozen> {
        Frozen::open(self.origin.clone()).await
    }

    /// `stay` is as for a commit.
    pub(super) async fn begin(&self, stay: bool, long: bool) -> Result<Bulk> {
        let mut bulk = Bulk(self.writer.clone().lock_owned().await);
        bulk.0.begin(["BEGIN IMMEDIATE", "BEGIN"], long).await?;
        if let Some(sharing) = &self.sharing
            && let Err(error) = sharing.seize(&mut bulk.0, stay).await
        {
            return bulk.end(Err(error)).await;
        }
        Ok(bulk)
    }

    /// Commits what `work` writes if it succeeds. The engine must be standing still.
    pub(crate) async fn in_bulk<T, E: From<Error>>(
        &self,
        work: impl AsyncFnOnce(&mut Bulk) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let mut bulk = self.begin(true, true).await?;
        let mut done = work(&mut bulk).await;
        if let (Ok(_), Some(sharing)) = (&done, &self.sharing) {
            done = sharing.count_rewrite(&mut bulk.0).await.map_err(E::from).and(done);
        }
        let done = bulk.end(done).await;
        self.sharing.iter().for_each(|sharing| sharing.written.notify_one());
        done
    }

    pub(crate) async fn first_cursor(&self, stream: &str) -> Result<u64> {
        self.reader().await.number(sql!(FIRST_CURSOR, stream)).await
    }

    pub(crate) async fn holds(&self, entry: &Entry) -> Result<bool> {
        let query = "SELECT 1 FROM events WHERE stream = $1 AND revision = $2 AND checksum = $3";
        Ok(!self.read(sql!(query, &*entry.stream, entry.revision, entry.checksum)).await?.is_empty())
    }

    /// Notes what a verification found of a stream's log, and returns whether that is news.
    pub(crate) async fn set_damage(&self, stream: &str, cause: Option<&str>) -> Result<bool> {
        let changed = self.write(match cause {
            Some(cause) => {
                sql!(
                    "INSERT INTO damage (stream, cause) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1",
                    stream,
                    cause
                )
            }
            None => sql!("DELETE FROM damage WHERE stream = $1 RETURNING 1", stream),
        });
        let is_news = !changed.await?.is_empty();
        if let Some(sharing) = self.sharing.as_ref().filter(|_| is_news) {
            sharing.count_rewrite(&mut *self.writer.lock().await).await?;
        }
        Ok(is_news)
    }
}

//! A file in which SQLite itself finds damage. No row on a bad page can be changed or deleted, so what can still be
//! read is copied into a new file, which then takes the place of the old.

use std::{fs, path::Path};

use sqlx::AssertSqlSafe;

use crate::store::{
    Result, Store,
    db::{Db, sql},
};

const ROWS_AT_ONCE: u64 = 1_024;
/// SQLITE_CONSTRAINT_DATATYPE.
const WRONG_TYPE: &str = "3091";

impl Store {
    /// What is wrong with the file, if there is one and anything is.
    pub(crate) async fn file_fault(&self) -> Result<Option<String>> {
        if self.file().is_none() {
            return Ok(None);
        }
        let mut db = Db::to(self.origin.clone());
        let verdict = db.first(sql!("PRAGMA integrity_check(1)")).await;
        db.close().await?;
        match verdict {
            Ok(Some(row)) => Ok(row.text(0)?.lines().last().filter(|line| *line != "ok").map(str::to_owned)),
            Err(error) if error.is_corruption() => Ok(Some(error.to_string())),
            other => other.map(|_| None),
        }
    }

    /// Copies into this empty store each row that cannot be derived and can be read. The log ends at `cursor`.
    pub(crate) async fn take_readable(&self, from: &Path, cursor: u64) -> Result<()> {
        let db = &mut *self.writer.lock().await;
        db.run(sql!("ATTACH $1 AS old", &*from.to_string_lossy())).await?;
        copy_in_parts(db, "events", cursor).await?;
        // A key that is lost lets a retry apply twice. Where the table's end is damaged, its index still knows it.
        if !copy(db, "requests", "true").await? {
            let last = db.number(sql!("SELECT max(+rowid) FROM old.requests INDEXED BY sqlite_autoindex_requests_1"));
            let last = last.await.unwrap_or(cursor);
            copy_in_parts(db, "requests", last).await?;
        }
        for table in ["snapshots", "outbox", "damage"] {
            copy(db, table, "true").await?;
        }
        db.run(sql!("DETACH old")).await
    }

    /// Goes on with the file of `sound`, and keeps its own as `aside`. The engine must be standing still.
    pub(crate) async fn replace_file(&self, sound: Self, aside: &Path) -> Result<()> {
        let (Some(path), Some(new)) = (self.file(), sound.file()) else { return Ok(()) };
        sound.seal().await?;
        fs::OpenOptions::new().write(true).open(new)?.sync_all()?;
        // Each connection is closed and its place kept, so that nobody opens the file in between.
        let mut places = Vec::new();
        for db in self.readers.iter().chain([&*self.writer]) {
            let mut db = db.lock().await;
            db.close().await?;
            places.push(db);
        }
        Ok(fs::copy(path, aside).and_then(|_| fs::rename(new, path))?)
    }
}

/// Copies a table's rows up to `last`, and loses only those that are on damaged pages.
async fn copy_in_parts(db: &mut Db, table: &str, last: u64) -> Result<()> {
    let mut ranges = vec![(0, last)];
    while let Some((first, last)) = ranges.pop() {
        let copied =
            last - first < ROWS_AT_ONCE && copy(db, table, &format!("rowid BETWEEN {first} AND {last}")).await?;
        if !copied && first < last {
            ranges.extend([(first.midpoint(last) + 1, last), (first, first.midpoint(last))]);
        }
    }
    Ok(())
}

/// False if a damaged page is in the way, or has left a value of the wrong type.
async fn copy(db: &mut Db, table: &str, condition: &str) -> Result<bool> {
    // Without a WHERE, SQLite would copy rows and indexes as they are, damage included.
    let query = format!("INSERT OR IGNORE INTO {table} SELECT * FROM old.{table} WHERE {condition}");
    match db.run(sql!(AssertSqlSafe(query))).await {
        Err(error) if !error.is_corruption() && error.code().is_none_or(|code| code != WRONG_TYPE) => Err(error),
        copied => Ok(copied.is_ok()),
    }
}

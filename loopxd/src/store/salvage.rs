//! A file in which SQLite itself finds damage. No row on a bad page can be changed or deleted, so what can still be
//! read is copied into a new file, which then takes the place of the old.

use std::{fs, mem, path::Path};

use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqliteConnection};

use super::{Error, READERS, Result, Store, writer_options};

const ROWS_AT_ONCE: u64 = 1_024;

impl Store {
    pub(crate) fn path(&self) -> std::path::PathBuf {
        self.readers.connect_options().get_filename().to_owned()
    }

    /// What is wrong with the file, if anything.
    pub(crate) async fn file_fault(&self) -> Result<Option<String>> {
        let mut db = self.readers.connect_options().connect().await?;
        let verdict = sqlx::query_scalar::<_, String>("PRAGMA quick_check(1)").fetch_one(&mut db).await;
        db.close().await?;
        match verdict.map_err(Error::from) {
            Ok(verdict) => Ok(verdict.lines().last().filter(|line| *line != "ok").map(str::to_owned)),
            Err(error) if error.is_corruption() => Ok(Some(error.to_string())),
            Err(error) => Err(error),
        }
    }

    /// Copies into this empty store each row that cannot be derived and can be read. The log ends at `cursor`.
    pub(crate) async fn take_readable(&self, from: &Path, cursor: u64) -> Result<()> {
        let db = &mut *self.writer.lock().await;
        sqlx::query("ATTACH ? AS old").bind(from.to_string_lossy()).execute(&mut *db).await?;
        let mut ranges = vec![(0, cursor)];
        while let Some((first, last)) = ranges.pop() {
            let copied = last - first < ROWS_AT_ONCE
                && copy(db, &format!("events SELECT * FROM old.events WHERE cursor BETWEEN {first} AND {last}"))
                    .await?;
            if !copied && first < last {
                ranges.extend([(first.midpoint(last) + 1, last), (first, first.midpoint(last))]);
            }
        }
        for table in ["snapshots", "requests", "outbox", "damage"] {
            copy(db, &format!("{table} SELECT * FROM old.{table}")).await?;
        }
        Ok(sqlx::query("DETACH old").execute(db).await.map(drop)?)
    }

    /// Goes on with the file of `sound`, and keeps its own as `aside`. The engine must be standing still.
    pub(crate) async fn replace_file(&self, sound: Self, aside: &Path) -> Result<()> {
        let (path, new) = (self.path(), sound.path());
        sound.seal().await?;
        fs::OpenOptions::new().write(true).open(&new)?.sync_all()?;
        // Each connection is closed and its place kept, so that nobody opens the file in between.
        let (mut writer, mut readers) = (self.writer.lock().await, Vec::new());
        for _ in 0..READERS {
            let mut reader = self.readers.acquire().await?;
            reader.close_on_drop();
            let_go(&mut reader).await?;
            readers.push(reader);
        }
        let_go(&mut writer).await?;
        let swapped = fs::copy(&path, aside).and_then(|_| fs::rename(&new, &path));
        *writer = writer_options((*self.readers.connect_options()).clone().read_only(false)).connect().await?;
        Ok(swapped?)
    }
}

/// False if a damaged page is in the way.
async fn copy(db: &mut SqliteConnection, rows: &str) -> Result<bool> {
    match sqlx::raw_sql(AssertSqlSafe(format!("INSERT OR IGNORE INTO {rows}"))).execute(db).await.map_err(Error::from) {
        Err(error) if !error.is_corruption() => Err(error),
        copied => Ok(copied.is_ok()),
    }
}

pub(super) async fn let_go(connection: &mut SqliteConnection) -> Result<()> {
    Ok(mem::replace(connection, SqliteConnection::connect("sqlite::memory:").await?).close().await?)
}

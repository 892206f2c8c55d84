//! What only a store in a file has: its settings, its write-ahead log and its copies.

mod append;
mod salvage;

use std::{path::Path, sync::Arc, time::Duration};

pub(super) use append::append;
use sqlx::{
    ConnectOptions,
    migrate::Migrator,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};

use super::{
    Db, Error, Frozen, Log, Origin, Result, Store,
    db::{Connection, sql},
};

static MIGRATIONS: Migrator = sqlx::migrate!("../migrations/sqlite");

fn options(path: &Path) -> SqliteConnectOptions {
    (SqliteConnectOptions::new().filename(path).busy_timeout(Duration::from_secs(2)).disable_statement_logging())
        // Otherwise a page that is damaged in part may just seem to have other rows.
        .pragma("cell_size_check", "ON")
}

fn read_only(path: &Path) -> Origin {
    Origin::Sqlite(Arc::new(options(path).read_only(true).row_buffer_size(1_024)))
}

impl Store {
    pub(crate) async fn open(path: &Path) -> Result<Self> {
        Self::in_file(path, SqliteSynchronous::Full).await
    }

    /// A store that does not wait for the disk.
    pub(crate) async fn scratch(path: &Path) -> Result<Self> {
        Self::in_file(path, SqliteSynchronous::Off).await
    }

    async fn in_file(path: &Path, synchronous: SqliteSynchronous) -> Result<Self> {
        // SQLite gives its side files the mode of this one.
        drop(crate::private::open(path)?);
        let options = (options(path).synchronous(synchronous).journal_mode(SqliteJournalMode::Wal))
            .pragma("journal_size_limit", "16777216")
            // Plain fsync does not reach the platter on macOS.
            .pragma("fullfsync", "ON")
            // A deleted goal must not stay behind in free pages.
            .pragma("secure_delete", "ON")
            .statement_cache_capacity(256);
        let mut writer = Db::to(Origin::Sqlite(Arc::new(options)));
        if let Connection::Sqlite(connection) = writer.connection().await? {
            MIGRATIONS.run(connection).await?;
        }
        Ok(Self::new(writer, read_only(path), None))
    }

    /// `None` for PostgreSQL.
    pub(crate) fn file(&self) -> Option<&Path> {
        if let Origin::Sqlite(options) = &self.origin { Some(options.get_filename()) } else { None }
    }

    /// Closes it for good, as one file that can be read without writing beside it.
    pub(crate) async fn seal(&self) -> Result<()> {
        self.close().await?;
        self.write(sql!("PRAGMA journal_mode = DELETE")).await?;
        self.writer.lock().await.close().await
    }

    pub(crate) async fn empty_wal(&self) -> Result<()> {
        if self.file().is_some() && self.writer.lock().await.number(sql!("PRAGMA wal_checkpoint(TRUNCATE)")).await? > 0
        {
            return Err(std::io::Error::other("a long read is under way").into());
        }
        Ok(())
    }

    /// Writes a consistent copy to a file that is empty or absent. Writers go on meanwhile.
    pub(crate) async fn copy_to(&self, path: &Path) -> Result<()> {
        // A connection of its own, because this can take long and the readers are few.
        let mut reader = Db::to(self.origin.clone());
        reader.run(sql!("VACUUM INTO $1", &*path.to_string_lossy())).await?;
        reader.close().await
    }
}

impl Frozen {
    pub(crate) async fn backup(path: &Path) -> Result<Self> {
        let mut backup = Self::open(read_only(path)).await?;
        let newest = backup.0.number(sql!("SELECT max(version) FROM _sqlx_migrations")).await?;
        if MIGRATIONS.version_exists(newest.cast_signed()) { Ok(backup) } else { Err(Error::Newer) }
    }
}

//! What only a shared store has: connecting to it, taking turns at its log, and each machine's lease.

mod address;
mod presence;
mod sharing;

use std::{sync::Arc, time::Duration};

pub(crate) use address::Address;
use loopx_proto::{Dur, MachineId};
pub(crate) use presence::{Presence, Renewal};
pub(super) use sharing::{Sharing, append};
use sqlx::{
    ConnectOptions, PgConnection,
    migrate::{MigrateError, Migrator},
    postgres::PgConnectOptions,
};

use super::{
    Db, Error, Origin, Result, Store,
    db::{Connection, sql, within},
};

static MIGRATIONS: Migrator = sqlx::migrate!("../migrations/postgres");

const CONNECTING: Duration = Duration::from_secs(5);

pub(super) async fn connect(options: &PgConnectOptions) -> Result<PgConnection> {
    let connected = within(CONNECTING, async {
        let mut connection = options.connect().await?;
        // A reply means durable. A stricter setting, which waits for replicas, stays.
        let durable =
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
        sqlx::raw_sql(durable).execute(&mut connection).await.map(|_| connection)
    });
    connected.await.map_err(|error| match error {
        Error::Sql(sqlx::Error::Database(error)) if error.message().contains("idle_session_timeout") => {
            Error::Postgres("LoopX needs version 14 or later".to_owned())
        }
        Error::Sql(sqlx::Error::Database(error)) => Error::Postgres(error.message().to_owned()),
        Error::Sql(sqlx::Error::Io(error)) if error.kind() != std::io::ErrorKind::InvalidData => {
            Error::Postgres(error.to_string())
        }
        Error::Sql(error @ (sqlx::Error::Tls(_) | sqlx::Error::Io(_))) => {
            Error::Postgres(format!("{error}; see sslmode and sslrootcert in the URL"))
        }
        error => error,
    })
}

impl Address {
    fn origin(&self) -> Origin {
        Origin::Postgres(Arc::new(self.0.clone()))
    }

    /// Whether this version could use the database. It only reads. Returns whether there is anything to migrate.
    pub(crate) async fn check(&self) -> Result<bool> {
        let mut db = Db::to(self.origin());
        let query = "SELECT current_setting('server_encoding'), to_regclass('_sqlx_migrations')::text,
                            to_regclass('rewrites')::text";
        let about = db.all(sql!(query)).await?;
        let encoding = about[0].text(0)?;
        if !["UTF8", "SQL_ASCII"].contains(&encoding) {
            return Err(Error::Postgres(format!("the database's encoding is {encoding}; create it with UTF8")));
        }
        let applied = match about[0].optional_text(1)? {
            Some(_) => db.number(sql!("SELECT coalesce(max(version), 0) FROM _sqlx_migrations")).await?.cast_signed(),
            None => 0,
        };
        db.close().await?;
        match applied {
            1.. if about[0].optional_text(2)?.is_none() => Err(foreign()),
            _ if applied > schema() => Err(Error::Newer),
            _ => Ok(applied < schema()),
        }
    }
}

fn foreign() -> Error {
    Error::Postgres("another program keeps its tables in this database; give LoopX one of its own".to_owned())
}

/// The version of the schema that this program uses.
fn schema() -> i64 {
    MIGRATIONS.iter().map(|migration| migration.version).max().unwrap_or(0)
}

impl Store {
    pub(crate) async fn connect(address: &Address, machine: MachineId, lease: Dur) -> Result<Self> {
        let migrates = address.check().await?;
        let mut writer = Db::to(address.origin());
        // One log for each schema.
        let key = writer.number(sql!("SELECT hashtextextended('loopx ' || coalesce(current_schema(), ''), 0)")).await?;
        if migrates {
            // No other daemon is in mid-write while the tables change.
            writer.run(sql!("SELECT pg_advisory_lock($1)", key.cast_signed())).await?;
            if let Connection::Postgres(connection) = writer.connection().await? {
                MIGRATIONS.run(connection).await.map_err(|error| match error {
                    MigrateError::VersionMismatch(_) => foreign(),
                    error => error.into(),
                })?;
            }
            writer.run(sql!("SELECT pg_advisory_unlock_all()")).await?;
        }
        Ok(Self::new(writer, address.origin(), Some(Sharing::new(address, machine, lease, key.cast_signed()))))
    }

    /// Where it is, without any password.
    pub(crate) fn name(&self) -> String {
        match &self.sharing {
            Some(sharing) => sharing.name.clone(),
            None => self.file().map(|file| file.display().to_string()).unwrap_or_default(),
        }
    }
}

//! The store under the tests: SQLite, or with `LOOPX_TEST_POSTGRES` a schema of that database. So they are one
//! conformance suite for both.

use std::{path::Path, time::Duration};

use loopx_proto::Dur;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::sync::Mutex;

use crate::store::Store;

pub(super) enum Backend {
    Sqlite,
    Postgres { url: String, admin: Box<Mutex<PgConnection>> },
}

pub(super) fn is_postgres() -> bool {
    std::env::var_os("LOOPX_TEST_POSTGRES").is_some()
}

impl Backend {
    pub(super) async fn chosen() -> Self {
        let Ok(url) = std::env::var("LOOPX_TEST_POSTGRES") else { return Self::Sqlite };
        let schema = format!("test_{:x}", getrandom::u64().unwrap());
        let url = format!("{url}?sslmode=disable&options=-csearch_path%3D{schema}");
        let admin = Box::new(Mutex::new(PgConnection::connect(&url).await.unwrap()));
        let backend = Self::Postgres { url, admin };
        backend.on_postgres(&format!("CREATE SCHEMA {schema}")).await;
        backend.open(Path::new("")).await;
        // The database's clock is the test's to turn.
        let clock = "CREATE TABLE clock AS SELECT 0::bigint AS ms;
                     CREATE OR REPLACE FUNCTION now_ms() RETURNS bigint LANGUAGE sql VOLATILE RETURN (SELECT ms FROM clock)";
        backend.on_postgres(clock).await;
        backend
    }

    pub(super) async fn open(&self, home: &Path) -> Store {
        match self {
            Self::Sqlite => Store::scratch(&home.join("loopx.db")).await.unwrap(),
            Self::Postgres { url, .. } => {
                Store::connect(&url.parse().unwrap(), "here".parse().unwrap(), Dur::seconds(20)).await.unwrap()
            }
        }
    }

    pub(super) async fn set_clock(&self, wall: Duration) {
        self.on_postgres(&format!("UPDATE clock SET ms = {}", wall.as_millis())).await;
    }

    /// Makes each commit fail, or succeed again.
    pub(super) async fn refuse_writes(&self, store: &Store, refuse: bool) {
        match (self, refuse) {
            (Self::Sqlite, true) => store.execute("PRAGMA query_only = ON").await,
            (Self::Sqlite, false) => store.execute("PRAGMA query_only = OFF").await,
            (_, true) => self.on_postgres("ALTER TABLE events ADD CONSTRAINT refuse CHECK (false) NOT VALID").await,
            (_, false) => self.on_postgres("ALTER TABLE events DROP CONSTRAINT refuse").await,
        }
    }

    async fn on_postgres(&self, statements: &str) {
        if let Self::Postgres { admin, .. } = self {
            sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut *admin.lock().await).await.unwrap();
        }
    }
}

//! A PostgreSQL server of a test's own.

use std::process::Command;

use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};

pub(crate) struct Postgres {
    pub(crate) directory: tempfile::TempDir,
    pub(crate) url: String,
}

impl Postgres {
    pub(crate) fn new() -> Self {
        // Not under TMPDIR, which may be closed to the user that the server runs as.
        let mut server = Self { directory: tempfile::tempdir_in("/tmp").unwrap(), url: String::new() };
        server.url = server.control("create").unwrap();
        server.start();
        server
    }

    fn control(&self, verb: &str) -> Result<String, String> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/postgres");
        let ran = Command::new(script).arg(verb).arg(self.directory.path()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if ran.status.success() { Ok(text(&ran.stdout)) } else { Err(text(&ran.stderr)) }
    }

    pub(crate) fn start(&self) {
        self.control("start").unwrap();
    }

    /// With no checkpoint, so the next start has to recover.
    pub(crate) fn crash(&self) {
        self.control("stop").unwrap();
    }

    /// The first column of each row, which must be text.
    pub(crate) fn sql(&self, statements: &str) -> Vec<String> {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let mut connection = PgConnection::connect(&self.url).await.unwrap();
            let rows = sqlx::raw_sql(AssertSqlSafe(statements)).fetch_all(&mut connection).await.unwrap();
            rows.iter().map(|row| row.get(0)).collect()
        })
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.control("stop");
    }
}

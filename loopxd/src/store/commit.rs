//! One durable transaction for a whole batch of commands, and the idempotency keys that go with it.

use std::{collections::HashMap, mem};

use loopx_proto::Time;

use super::{
    Db, Request, Result, Rows, Store,
    db::{Connection, sql, texts},
    facts, postgres, sqlite,
};

impl Store {
    pub(super) async fn commit_batch(&self, rows: Rows, stay: bool) -> Result<()> {
        let (posts, head) = (!rows.outbox.is_empty(), rows.events.last().map(|&(cursor, _)| cursor));
        // Facts are read and written in turns, and erasing may take long. Anything else is one query.
        if !rows.facts.is_empty() || !rows.erased.is_empty() {
            let mut bulk = self.begin(stay, !rows.erased.is_empty()).await?;
            let written = bulk.write(rows).await;
            bulk.end(written).await?;
        } else if let Some(sharing) = &self.sharing {
            sharing.commit(&mut *self.writer.lock().await, &rows, stay).await?;
        } else {
            append(&mut *self.writer.lock().await, rows, true).await?;
        }
        if let Some(sharing) = &self.sharing {
            sharing.committed(head, stay);
        }
        if posts {
            self.posted.notify_one();
        }
        Ok(())
    }

    /// The writes that were made under any of these keys. A shared log gives them with its news.
    pub(super) async fn requests(&self, keys: &[&str]) -> Result<HashMap<String, Request>> {
        let query = "SELECT key, digest, reply FROM requests WHERE key IN (SELECT value FROM json_each($1))";
        let rows = self.write(sql!(query, texts(keys.iter().copied()))).await?;
        let request = |row: &super::Row| {
            let reply = row.optional_text(2)?.map(str::to_owned);
            Ok((row.text(0)?.to_owned(), Request { digest: row.signed(1)?, reply }))
        };
        rows.iter().map(request).collect()
    }

    /// Forgets the idempotency keys of writes made before `cutoff`, a few at a time so that no write waits long.
    pub(crate) async fn forget_requests(&self, cutoff: Time) -> Result<()> {
        let query = self.origin.pick([
            "DELETE FROM requests WHERE seq IN (SELECT seq FROM requests ORDER BY seq LIMIT 500)
             AND at < $1 RETURNING 1",
            "DELETE FROM requests WHERE seq = ANY(ARRAY(SELECT seq FROM requests ORDER BY seq LIMIT 500))
             AND at < $1 RETURNING 1",
        ]);
        while !self.write(sql!(query, cutoff.0)).await?.is_empty() {}
        Ok(())
    }
}

async fn append(db: &mut Db, rows: Rows, alone: bool) -> Result<()> {
    match db.connection().await? {
        Connection::Sqlite(connection) => sqlite::append(connection, rows, alone).await,
        Connection::Postgres(_) => postgres::append(db, &rows).await,
    }
}

/// Within a transaction.
pub(super) async fn write_in_steps(db: &mut Db, mut rows: Rows) -> Result<()> {
    let (stated, erased) = (mem::take(&mut rows.facts), mem::take(&mut rows.erased));
    // The reply to a deletion outlives it.
    let last = (!erased.is_empty()).then(|| mem::take(&mut rows.requests));
    append(db, rows, false).await?;
    for (stream, revision) in &erased {
        erase(db, stream, *revision).await?;
    }
    if let Some(requests) = last {
        let mut rows = Rows::default();
        rows.requests = requests;
        append(db, rows, false).await?;
    }
    for (stream, records) in &stated {
        facts::project(db, stream, records).await?;
    }
    Ok(())
}

async fn erase(db: &mut Db, stream: &str, before: u64) -> Result<()> {
    for query in [
        "DELETE FROM events WHERE stream = $1 AND revision < $2",
        "DELETE FROM archive WHERE stream = $1 AND revision < $2",
        "DELETE FROM snapshots WHERE stream = $1 AND revision < $2",
    ] {
        db.run(sql!(query, stream, before)).await?;
    }
    for query in [
        "DELETE FROM damage WHERE stream = $1",
        r#"DELETE FROM outbox WHERE replace(body, '"goal":"' || $1 || '"', '') <> body"#,
        "UPDATE requests SET reply = NULL WHERE stream = $1",
    ] {
        db.run(sql!(query, stream)).await?;
    }
    Ok(())
}

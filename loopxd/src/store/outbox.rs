//! Notifications that wait to be delivered.

use loopx_proto::{Notification, Time};

use super::{Result, Store, to_json};

pub(crate) struct Letter {
    pub(crate) cursor: u64,
    pub(crate) notification: Notification,
    pub(crate) attempts: u32,
    pub(crate) next_at: Time,
}

impl Store {
    /// Returns when a commit has added to the outbox since the last call.
    pub(crate) async fn posted(&self) {
        self.posted.notified().await;
    }

    /// Those that are due soonest; new ones come first, in the log's order.
    pub(crate) async fn letters(&self, limit: u32) -> Result<Vec<Letter>> {
        let query = "SELECT cursor, body, attempts, next_at FROM outbox ORDER BY next_at, cursor LIMIT ?";
        let rows: Vec<(u64, String, u32, i64)> = sqlx::query_as(query).bind(limit).fetch_all(&self.readers).await?;
        let letters = rows.into_iter().map(|(cursor, body, attempts, next_at)| {
            Ok(Letter { cursor, notification: serde_json::from_str(&body)?, attempts, next_at: Time(next_at) })
        });
        letters.collect()
    }

    /// For news that no event carries. It waits under the cursor of the goal's first record, which has none of its own.
    pub(crate) async fn post(&self, notification: &Notification) -> Result<()> {
        let query = "INSERT OR IGNORE INTO outbox (cursor, body)
            SELECT cursor, ? FROM events WHERE stream = ? ORDER BY revision LIMIT 1";
        let query = sqlx::query(query).bind(to_json(notification)).bind(notification.goal.as_str());
        query.execute(&mut *self.writer.lock().await).await?;
        self.posted.notify_one();
        Ok(())
    }

    pub(crate) async fn discard(&self, letters: &[Letter]) -> Result<()> {
        let query = sqlx::query("DELETE FROM outbox WHERE cursor IN (SELECT value FROM json_each(?))");
        query.bind(cursors(letters)).execute(&mut *self.writer.lock().await).await?;
        Ok(())
    }

    pub(crate) async fn postpone(&self, letters: &[Letter], until: Time, error: &str) -> Result<()> {
        let query = "UPDATE outbox SET attempts = attempts + 1, next_at = ?, error = ?
            WHERE cursor IN (SELECT value FROM json_each(?))";
        let query = sqlx::query(query).bind(until.0).bind(error).bind(cursors(letters));
        query.execute(&mut *self.writer.lock().await).await?;
        Ok(())
    }

    /// How many wait, and why one of them could not be delivered.
    pub(crate) async fn outbox_status(&self) -> Result<(u64, Option<String>)> {
        Ok(sqlx::query_as("SELECT count(*), max(error) FROM outbox").fetch_one(&self.readers).await?)
    }
}

fn cursors(letters: &[Letter]) -> String {
    to_json(&letters.iter().map(|letter| letter.cursor).collect::<Vec<_>>())
}

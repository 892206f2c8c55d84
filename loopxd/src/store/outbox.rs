//! Notifications that wait to be delivered.

use loopx_proto::{Notification, Time};

use super::{
    Result, Row, Store,
    db::{Argument, among, numbers, sql},
    to_json,
};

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
        let query = "SELECT cursor, body, attempts, next_at FROM outbox ORDER BY next_at, cursor LIMIT $1";
        let letter = |row: &Row| {
            let (attempts, next_at) = (row.number(2)? as u32, Time(row.signed(3)?));
            Ok(Letter { cursor: row.number(0)?, notification: row.json(1)?, attempts, next_at })
        };
        self.read(sql!(query, limit)).await?.iter().map(letter).collect()
    }

    /// It waits under the cursor of the goal's first record, which has no notification of its own.
    pub(super) async fn post_alone(&self, notification: &Notification) -> Result<()> {
        let query = "INSERT INTO outbox (cursor, body)
            SELECT cursor, $1 FROM events WHERE stream = $2 ORDER BY revision LIMIT 1 ON CONFLICT DO NOTHING";
        self.write(sql!(query, to_json(notification), notification.goal.as_str())).await?;
        self.posted.notify_one();
        Ok(())
    }

    pub(crate) async fn discard(&self, letters: &[Letter]) -> Result<()> {
        let query = self.origin.pick(among!("DELETE FROM outbox WHERE cursor", "$1"));
        self.write(sql!(query, cursors(letters))).await.map(drop)
    }

    pub(crate) async fn postpone(&self, letters: &[Letter], until: Time, error: &str) -> Result<()> {
        let query = among!("UPDATE outbox SET attempts = attempts + 1, next_at = $1, error = $2 WHERE cursor", "$3");
        self.write(sql!(self.origin.pick(query), until.0, error, cursors(letters))).await.map(drop)
    }

    /// How many wait, and why one of them could not be delivered.
    pub(crate) async fn outbox_status(&self) -> Result<(u64, Option<String>)> {
        let rows = self.read(sql!("SELECT count(*), max(error) FROM outbox")).await?;
        rows.first().map_or(Ok((0, None)), |row| Ok((row.number(0)?, row.optional_text(1)?.map(str::to_owned))))
    }
}

fn cursors(letters: &[Letter]) -> Argument<'_> {
    numbers(letters.iter().map(|letter| letter.cursor.cast_signed()))
}

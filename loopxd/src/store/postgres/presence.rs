//! The table of machines: each daemon's lease on its work, and hearing of the others' writes.

use std::{sync::Arc, time::Duration};

use loopx_proto::{Dur, Machine, Time, VERSION};
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::time::{Instant, sleep_until, timeout};

use super::{CONNECTING, Sharing};
use crate::store::{
    Db, Error, Origin, Result, Row, Store,
    db::{sql, within},
};

/// A machine that has been gone for this long is forgotten.
const REMEMBERED: Dur = Dur::hours(7 * 24);
/// A connection that only listens cannot tell silence from a broken network, so it speaks after this much.
const SILENCE: Duration = Duration::from_secs(60);

/// Each makes every other daemon read the log, so a busy one tells them of several writes at once.
const ANNOUNCEMENTS_APART: Duration = Duration::from_millis(5);

/// One daemon's row, on a connection of its own, so that no other query delays a renewal.
pub(crate) struct Presence {
    db: Db,
    sharing: Arc<Sharing>,
    home: i64,
    run: i64,
    notifies: u32,
    /// What others wait on top of the lease, for its children to end.
    grace: Dur,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Renewal {
    Renewed,
    Lapsed,
    /// Another daemon has started under the same name.
    Displaced,
}

impl Presence {
    pub(crate) fn lease(&self) -> Dur {
        self.sharing.lease
    }

    /// Takes a new lease, in place of any that this machine had.
    pub(crate) async fn arrive(&mut self) -> Result<()> {
        self.db.run(sql!("DELETE FROM machines WHERE until < now_ms() - $1", REMEMBERED.0)).await?;
        let query = "INSERT INTO machines VALUES ($1, $2, $3, $4, now_ms(), now_ms() + $5, $6) ON CONFLICT (name)
                     DO UPDATE SET run = $2, version = $3, notifies = $4, since = excluded.since, until = excluded.until,
                         home = $6 WHERE machines.home = $6 OR machines.until <= now_ms() RETURNING 1";
        let (name, length) = (self.sharing.machine.as_str(), self.lease().0 + self.grace.0);
        match self.db.first(sql!(query, name, self.run, VERSION, self.notifies, length, self.home)).await? {
            Some(_) => Ok(()),
            None => Err(Error::Postgres(format!("another machine is up as {name}; give each its own store.machine"))),
        }
    }

    pub(crate) async fn renew(&mut self) -> Result<Renewal> {
        // A daemon that a newer schema has shut out must let its work pass on.
        let query = "WITH renewed AS (
                UPDATE machines SET until = now_ms() + $3 WHERE name = $1 AND run = $2 AND until > now_ms()
                AND (SELECT max(version) FROM _sqlx_migrations) <= $4 RETURNING 1)
            SELECT (SELECT count(*) FROM renewed), (SELECT count(*) FROM machines WHERE name = $1 AND run <> $2),
                (SELECT max(version) FROM _sqlx_migrations)";
        let (name, length) = (self.sharing.machine.as_str(), self.lease().0 + self.grace.0);
        let rows = self.db.all(sql!(query, name, self.run, length, super::schema())).await?;
        Ok(match (rows[0].number(0)?, rows[0].number(1)?) {
            _ if rows[0].signed(2)? > super::schema() => return Err(Error::Newer),
            (1.., _) => Renewal::Renewed,
            (_, 1..) => Renewal::Displaced,
            _ => Renewal::Lapsed,
        })
    }
}

impl Store {
    /// `home` differs between homes. `notifies` is how well this daemon can reach the owner, and 0 if it cannot.
    pub(crate) fn presence(&self, home: i64, notifies: u32, grace: Dur) -> Option<Presence> {
        let (db, run) = (Db::to(self.origin.clone()), getrandom::u64().unwrap_or_default().cast_signed());
        Some(Presence { db, sharing: self.sharing.clone()?, home, run, notifies, grace })
    }

    /// Those that deliver notifications come first, the best foremost: all that can and are up, or else the best that can.
    pub(crate) async fn machines(&self) -> Result<Vec<Machine>> {
        if self.sharing.is_none() {
            return Ok(Vec::new());
        }
        let query = "SELECT name, version, since, until, now_ms(), notifies FROM machines
                     ORDER BY notifies > 0 DESC, until > now_ms() DESC, notifies DESC, since, name";
        let machine = |(place, row): (usize, &Row)| {
            let (until, now) = (Time(row.signed(3)?), Time(row.signed(4)?));
            Ok(Machine {
                machine: row.text(0)?.parse().map_err(|error| sqlx::Error::Decode(Box::new(error)))?,
                version: row.text(1)?.to_owned(),
                up: until > now,
                since: if until > now { Time(row.signed(2)?) } else { until },
                notifies: place == 0 || until > now && row.number(5)? > 0,
            })
        };
        self.read(sql!(query)).await?.iter().enumerate().map(machine).collect()
    }

    /// Announces this daemon's writes. Calls `heard` when another has written, and once it has begun to listen. Returns
    /// when its connection is lost.
    pub(crate) async fn listen(&self, heard: impl Fn()) -> Result<()> {
        let (Origin::Postgres(options), Some(sharing)) = (&self.origin, &self.sharing) else { return Ok(()) };
        let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        let pool = pool.connect_lazy_with((**options).clone());
        let mut listener = within(CONNECTING, PgListener::connect_with(&pool)).await?;
        listener.eager_reconnect(false);
        within(CONNECTING, listener.listen("loopx")).await?;
        heard();
        let mut quiet_until = Instant::now();
        loop {
            let has_written = async {
                sleep_until(quiet_until).await;
                let _ = timeout(SILENCE, sharing.written.notified()).await;
            };
            tokio::select! {
                notification = listener.try_recv() => match notification? {
                    Some(written) if written.payload() == sharing.machine.as_str() => {}
                    Some(_) => heard(),
                    None => return Ok(()),
                },
                () = has_written => {
                    let announce = sqlx::query("SELECT announce($1)").bind(sharing.machine.as_str());
                    within(CONNECTING, announce.execute(&mut listener)).await?;
                    quiet_until = Instant::now() + ANNOUNCEMENTS_APART;
                }
            }
        }
    }
}

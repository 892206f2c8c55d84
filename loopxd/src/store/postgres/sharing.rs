//! Taking turns at the log. A round is two trips: one takes the lock and catches up, the other appends and lets go.
//!
//! The lock only spares a daemon from deciding in vain. What keeps the log right is that each append states the head
//! that it was decided on.

use std::sync::{Mutex, MutexGuard};

use loopx_proto::{Dur, MachineId, Time};
use tokio::sync::Notify;

use super::{Address, schema};
use crate::store::{
    Db, Entered, Entry, Error, Intent, News, Request, Result, Rows, Sql,
    db::{Argument, numbers, sql, texts},
    to_json,
};

/// The most records that one trip brings.
const TAIL: u64 = 4_096;

pub(in crate::store) struct Sharing {
    pub(in crate::store) machine: MachineId,
    pub(super) name: String,
    pub(super) lease: Dur,
    lock_key: i64,
    position: Mutex<Position>,
    /// Signalled when there is a write that the other daemons have not been told of.
    pub(in crate::store) written: Notify,
}

/// What the next write expects of the log.
#[derive(Default)]
struct Position {
    head: u64,
    generation: i64,
    locked: bool,
}

impl Sharing {
    pub(super) fn new(address: &Address, machine: MachineId, lease: Dur, lock_key: i64) -> Self {
        Self { machine, name: address.to_string(), lease, lock_key, position: Mutex::default(), written: Notify::new() }
    }

    fn position(&self) -> MutexGuard<'_, Position> {
        self.position.lock().expect("a panic ends the daemon")
    }

    pub(in crate::store) fn holds_lock(&self) -> bool {
        self.position().locked
    }

    pub(in crate::store) async fn enter(
        &self,
        db: &mut Db,
        intent: Intent,
        after: u64,
        keys: &[&str],
    ) -> Result<Entered> {
        let patience = match intent {
            Intent::Read => None,
            Intent::Write => Some("5s"),
            Intent::Rewrite => Some("2min"),
        };
        let keys: Vec<_> = keys.iter().map(to_json).collect();
        let asked = texts(keys.iter().map(String::as_str));
        let rows = db
            .all(sql!("SELECT * FROM enter($1, $2, $3, $4, $5)", self.lock_key, patience, after, TAIL, asked))
            .await?;
        self.position().locked |= patience.is_some();

        let (mut entered, mut news, mut machines) = (Entered::default(), News::default(), Vec::new());
        for row in &rows {
            match row.number(0)? {
                0 if row.signed(5)? > schema() => return Err(Error::Newer),
                0 => (news.head, news.now, news.generation) = (row.number(1)?, Time(row.signed(3)?), row.signed(4)?),
                1 => machines.push((row.text(2)?, Time(row.signed(1)?), Time(row.signed(3)?))),
                2 => {
                    let reply = row.optional_text(6)?.map(str::to_owned);
                    entered.requests.insert(row.json(2)?, Request { digest: row.signed(1)?, reply });
                }
                _ => news.tail.push((row.number(1)?, Entry::read(row, 2)?)),
            }
        }
        for (name, since, _) in machines.into_iter().filter(|&(.., until)| until > news.now) {
            news.settled |= name == self.machine.as_str() && news.now.since(since) >= Dur(self.lease.0 / 2);
            news.up.extend(name.parse());
        }
        let mut position = self.position();
        (position.head, position.generation) = (news.head, news.generation);
        Ok(Entered { news: Some(news), ..entered })
    }

    /// If this fails the connection is dropped, and the lock with it.
    pub(in crate::store) async fn leave(&self, db: &mut Db) {
        if db.is_connected() {
            let _ = db.run(sql!("SELECT leave()")).await;
        }
        self.position().locked = false;
    }

    fn expectation(&self, stay: bool) -> [Argument<'_>; 4] {
        let Position { head, generation, .. } = *self.position();
        [self.lock_key.into(), head.into(), generation.into(), u32::from(stay).into()]
    }

    /// The first step of a transaction that writes to the log.
    pub(in crate::store) async fn seize(&self, db: &mut Db, stay: bool) -> Result<()> {
        db.run(Sql::new("SELECT seize($1, $2, $3, $4 = 1)", self.expectation(stay).into())).await
    }

    pub(in crate::store) async fn commit(&self, db: &mut Db, rows: &Rows, stay: bool) -> Result<()> {
        let query =
            "SELECT append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)
                     FROM seize($21, $22, $23, $24 = 1)";
        db.run(Sql::new(query, columns(rows, &keys(rows)).into_iter().chain(self.expectation(stay)).collect())).await
    }

    pub(in crate::store) fn committed(&self, head: Option<u64>, stay: bool) {
        let mut position = self.position();
        position.head = head.unwrap_or(position.head);
        position.locked &= stay;
        self.written.notify_one();
    }

    /// Has every daemon read the whole log again.
    pub(in crate::store) async fn count_rewrite(&self, db: &mut Db) -> Result<()> {
        db.run(sql!("UPDATE rewrites SET count = count + 1")).await
    }
}

/// Within a transaction that has seized the log.
pub(in crate::store) async fn append(db: &mut Db, rows: &Rows) -> Result<()> {
    let query =
        "SELECT append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)";
    db.run(Sql::new(query, columns(rows, &keys(rows)).into())).await
}

fn keys(rows: &Rows) -> Vec<String> {
    rows.requests.iter().map(|row| to_json(&row.key)).collect()
}

fn columns<'a>(rows: &'a Rows, keys: &'a [String]) -> [Argument<'a>; 20] {
    let (events, archive) = (|| rows.events.iter().map(|(_, entry)| entry), || rows.archive.iter());
    let requests = || rows.requests.iter();
    [
        numbers(rows.events.iter().map(|(cursor, _)| cursor.cast_signed())),
        texts(events().map(|entry| entry.stream.as_str())),
        numbers(events().map(|entry| entry.revision.cast_signed())),
        numbers(events().map(|entry| i64::from(entry.format))),
        numbers(events().map(|entry| entry.checksum)),
        texts(events().map(|entry| entry.json.as_str())),
        texts(archive().map(|row| row.stream.as_str())),
        texts(archive().map(|row| row.shelf)),
        numbers(archive().map(|row| row.id.cast_signed())),
        numbers(archive().map(|row| row.revision.cast_signed())),
        texts(archive().map(|row| row.body.as_str())),
        texts(archive().map(|row| row.about.as_ref().map(|(agent, _)| agent.as_str()))),
        numbers(archive().map(|row| row.about.as_ref().and_then(|(_, card)| card.map(i64::from)))),
        numbers(rows.outbox.iter().map(|(cursor, _)| cursor.cast_signed())),
        texts(rows.outbox.iter().map(|(_, body)| body.as_str())),
        texts(keys.iter().map(String::as_str)),
        numbers(requests().map(|row| row.request.digest)),
        texts(requests().map(|row| row.stream.as_str())),
        numbers(requests().map(|row| row.at.0)),
        texts(requests().map(|row| row.request.reply.as_deref())),
    ]
}

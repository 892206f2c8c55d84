//! One durable transaction for a whole batch of commands.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use loopx_kernel::{FactEvent, FactName, Record, Retired};
use loopx_proto::{GoalId, Notification, Time};

use sqlx::{QueryBuilder, Sqlite, query_builder::Separated};

use super::{Entry, Result, Store, archive, bulk::archive_hash, facts, to_json};

/// Rows in one INSERT. SQLite allows 32,766 variables.
const ROWS_PER_STATEMENT: usize = 1_000;

/// A write that was made under an idempotency key.
pub(crate) struct Request {
    pub(crate) digest: i64,
    pub(crate) reply: Option<String>,
}

struct ArchiveRow {
    stream: GoalId,
    shelf: &'static str,
    id: u64,
    revision: u64,
    /// Of a turn.
    about: Option<(String, Option<u32>)>,
    body: String,
}

struct RequestRow {
    key: String,
    stream: String,
    at: Time,
    request: Request,
}

/// All that a batch writes.
#[derive(Default)]
pub(crate) struct Rows {
    events: Vec<(u64, Entry)>,
    archive: Vec<ArchiveRow>,
    requests: Vec<RequestRow>,
    outbox: Vec<(u64, String)>,
    /// By project: the records that its tables of facts have to take in.
    pub(super) facts: BTreeMap<String, Vec<Record<FactEvent>>>,
    /// The names that those are about.
    fact_names: BTreeSet<FactName>,
    /// Streams whose rows before this revision are erased.
    erased: Vec<(String, u64)>,
}

impl Rows {
    pub(crate) fn is_empty(&self) -> bool {
        self.events.is_empty() && self.requests.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.events.len() + self.archive.len() + self.facts.values().map(Vec::len).sum::<usize>()
    }

    pub(crate) fn append(&mut self, cursor: u64, entry: Entry) {
        self.events.push((cursor, entry));
    }

    /// Drops the derived rows, and returns a sum of their hashes.
    pub(crate) fn take_archive_sum(&mut self) -> i64 {
        self.fact_names.clear();
        let facts = std::mem::take(&mut self.facts);
        let writes = facts.values().flatten().flat_map(facts::writes_of);
        let writes = writes.map(|(name, regroups, revision)| archive_hash(&name.0, regroups.into(), revision, ""));
        let archive = self.archive.drain(..).map(|row| archive_hash(row.shelf, row.id, row.revision, &row.body));
        archive.chain(writes).fold(0, i64::wrapping_add)
    }

    pub(crate) fn derive_facts(&mut self, stream: &str, record: Record<FactEvent>) {
        self.fact_names.extend(record.names());
        self.facts.entry(stream.to_owned()).or_default().push(record);
    }

    /// Whether they change a project's facts: any at all, or else perhaps one of these.
    pub(crate) fn change_facts(&self, stream: &str, names: Option<&[FactName]>) -> bool {
        self.facts.contains_key(stream)
            && names.is_none_or(|names| names.iter().any(|name| self.fact_names.contains(name)))
    }

    pub(crate) fn retire(&mut self, goal: &GoalId, revision: u64, work: &Retired) {
        let (shelf, id, body) = match work {
            Retired::Card(card) => (archive::shelf(card.closing.status), card.id().0.into(), to_json(card)),
            Retired::Turn(turn) => (archive::TURNS, turn.report.turn.revision, to_json(turn)),
        };
        let about = match work {
            Retired::Card(_) => None,
            Retired::Turn(turn) => Some((turn.report.agent.to_string(), turn.report.card.map(|card| card.0))),
        };
        self.archive.push(ArchiveRow { stream: goal.clone(), shelf, id, revision, about, body });
    }

    pub(crate) fn has_retired(&self, goal: &GoalId) -> bool {
        self.archive.iter().any(|row| row.stream == *goal)
    }

    pub(crate) fn remember(&mut self, key: String, stream: &str, at: Time, request: Request) {
        self.requests.push(RequestRow { key, stream: stream.to_owned(), at, request });
    }

    pub(crate) fn post(&mut self, cursor: u64, notification: &Notification) {
        self.outbox.push((cursor, to_json(notification)));
    }

    pub(crate) fn erase_before(&mut self, stream: &str, revision: u64) {
        self.erased.push((stream.to_owned(), revision));
    }

    pub(super) fn push_onto(self, sql: &mut QueryBuilder<Sqlite>) {
        insert(
            sql,
            "events (cursor, stream, revision, checksum, record, format)",
            self.events,
            |mut values, (cursor, row)| {
                values.push_bind(cursor as i64).push_bind(row.stream).push_bind(row.revision as i64);
                values.push_bind(row.checksum).push_bind(row.json).push(row.format);
            },
        );
        insert(sql, "archive (stream, shelf, id, revision, body, agent, card)", self.archive, |mut values, row| {
            values.push_bind(row.stream.as_str()).push_bind(row.shelf).push_bind(row.id as i64);
            values.push_bind(row.revision as i64).push_bind(row.body);
            let (agent, card) = row.about.unzip();
            values.push_bind(agent).push_bind(card.flatten());
        });
        insert(sql, "outbox (cursor, body)", self.outbox, |mut values, (cursor, body)| {
            values.push_bind(cursor as i64).push_bind(body);
        });
        for (goal, revision) in &self.erased {
            for table in ["events", "archive", "snapshots"] {
                sql.push(format_args!("DELETE FROM {table} WHERE stream = ")).push_bind(goal.as_str());
                sql.push(" AND revision < ").push_bind(*revision as i64).push(";");
            }
            sql.push("DELETE FROM damage WHERE stream = ").push_bind(goal.as_str()).push(";");
            sql.push("DELETE FROM outbox WHERE body ->> 'goal' = ").push_bind(goal.as_str()).push(";");
            sql.push("UPDATE requests SET reply = NULL WHERE stream = ").push_bind(goal.as_str()).push(";");
        }
        insert(sql, "requests (key, digest, stream, at, reply)", self.requests, |mut values, row| {
            values.push_bind(row.key).push_bind(row.request.digest).push_bind(row.stream);
            values.push_bind(row.at.0).push_bind(row.request.reply);
        });
    }
}

impl Store {
    /// Each trip to SQLite's thread costs about as much as a statement, so the transaction goes as one query.
    pub(crate) async fn commit(&self, rows: Rows) -> Result<()> {
        let (posts, small) = (!rows.outbox.is_empty(), rows.events.len() <= 256);
        if rows.facts.is_empty() {
            let mut sql = QueryBuilder::<Sqlite>::new("BEGIN IMMEDIATE;");
            rows.push_onto(&mut sql);
            sql.push("COMMIT");

            let mut writer = self.writer.lock().await;
            if let Err(error) = sql.build().persistent(small).execute(&mut *writer).await {
                // This fails in its turn if SQLite has rolled back by itself.
                let _ = sqlx::query("ROLLBACK").execute(&mut *writer).await;
                return Err(error.into());
            }
        } else {
            self.write_in_steps(rows).await?;
        }
        if posts {
            self.posted.notify_one();
        }
        Ok(())
    }

    /// The writes that were made under any of these keys.
    pub(crate) async fn requests(&self, keys: &[&str]) -> Result<HashMap<String, Request>> {
        let query = "SELECT key, digest, reply FROM requests WHERE key IN (SELECT value FROM json_each(?))";
        let rows: Vec<(String, i64, Option<String>)> =
            sqlx::query_as(query).bind(to_json(&keys)).fetch_all(&mut *self.writer.lock().await).await?;
        Ok(rows.into_iter().map(|(key, digest, reply)| (key, Request { digest, reply })).collect())
    }
}

fn insert<T>(
    sql: &mut QueryBuilder<Sqlite>,
    table: &str,
    rows: Vec<T>,
    bind: impl Fn(Separated<'_, Sqlite, &'static str>, T),
) {
    let mut rows = rows.into_iter();
    while rows.len() > 0 {
        sql.push(format_args!("INSERT INTO {table} "))
            .push_values(rows.by_ref().take(ROWS_PER_STATEMENT), &bind)
            .push(";");
    }
}

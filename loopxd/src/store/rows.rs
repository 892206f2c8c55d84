//! What a batch of commands writes.

use std::collections::{BTreeMap, BTreeSet};

use loopx_kernel::{FactEvent, FactName, Record, Retired};
use loopx_proto::{GoalId, Notification, Time};

use super::{Entry, archive, bulk::archive_hash, facts, to_json};

/// A write that was made under an idempotency key.
pub(crate) struct Request {
    pub(crate) digest: i64,
    pub(crate) reply: Option<String>,
}

pub(super) struct ArchiveRow {
    pub(super) stream: GoalId,
    pub(super) shelf: &'static str,
    pub(super) id: u64,
    pub(super) revision: u64,
    /// Of a turn.
    pub(super) about: Option<(String, Option<u32>)>,
    pub(super) body: String,
}

pub(super) struct RequestRow {
    pub(super) key: String,
    pub(super) stream: String,
    pub(super) at: Time,
    pub(super) request: Request,
}

/// All that a batch writes.
#[derive(Default)]
pub(crate) struct Rows {
    pub(super) events: Vec<(u64, Entry)>,
    pub(super) archive: Vec<ArchiveRow>,
    pub(super) requests: Vec<RequestRow>,
    pub(super) outbox: Vec<(u64, String)>,
    /// By project: the records that its tables of facts have to take in.
    pub(super) facts: BTreeMap<String, Vec<Record<FactEvent>>>,
    /// The names that those are about.
    fact_names: BTreeSet<FactName>,
    /// Streams whose rows before this revision are erased.
    pub(super) erased: Vec<(String, u64)>,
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
}

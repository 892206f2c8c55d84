//! Facts: the tables that are derived from a project's stream, and reading them by name.

mod project;
mod search;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::TryStreamExt;
use loopx_kernel::{FactEvent, FactName, FactState, Record};
use loopx_proto::FactType;
pub(super) use project::{are_sound, clear, project, writes_of};
pub(super) use search::recall;

use super::{
    Db, Error, Log, Result, Row, Store, checksum,
    db::{Argument, sql, texts},
};

pub(crate) type Found = BTreeMap<FactName, FactState>;

fn listed(names: &[FactName]) -> Argument<'_> {
    texts(names.iter().map(|name| name.0.as_str()))
}

/// The records that these names lead to. That of an alias is under the alias.
pub(super) async fn find(db: &mut Db, stream: &str, names: &[FactName]) -> Result<Found> {
    if names.is_empty() {
        return Ok(Found::new());
    }
    let query = db.origin.pick([
        "SELECT asked.name, fact.checksum, fact.state FROM json_each($2)
         CROSS JOIN facts AS asked ON asked.stream = $1 AND asked.name = value
         CROSS JOIN facts AS fact ON fact.stream = $1 AND fact.name = coalesce(asked.alias_of, asked.name)",
        "SELECT value, fact.checksum, fact.state FROM unnest($2) AS value, LATERAL (
             SELECT checksum, state FROM facts WHERE stream = $1 AND name = (
                 SELECT coalesce(alias_of, name) FROM facts WHERE stream = $1 AND name = value) LIMIT 1) AS fact",
    ]);
    let rows = db.all(sql!(query, stream, listed(names))).await?;
    rows.iter()
        .map(|row| Ok((FactName(row.text(0)?.to_owned()), decode(stream, row.signed(1)?, row.text(2)?)?)))
        .collect()
}

fn decode(stream: &str, sum: i64, state: &str) -> Result<FactState> {
    if sum != checksum(stream, 0, state) {
        return Err(Error::Damaged);
    }
    Ok(serde_json::from_str(state)?)
}

/// Folds all that was written under a record's names up to a revision.
async fn replay(db: &mut Db, stream: &str, mut fact: FactState, upto: u64) -> Result<FactState> {
    let query = db.origin.pick([
        "SELECT record, checksum, revision FROM events WHERE stream = $1 AND revision IN (
             SELECT revision FROM fact_writes
             WHERE stream = $1 AND name IN (SELECT value FROM json_each($2)) AND revision <= $3) ORDER BY revision",
        "SELECT record, checksum, revision FROM (
             SELECT DISTINCT revision FROM unnest($2) AS asked, LATERAL (
                 SELECT revision FROM fact_writes WHERE stream = $1 AND name = asked AND revision <= $3 OFFSET 0) AS own
             ORDER BY revision) AS written, LATERAL (
                 SELECT record, checksum FROM events WHERE stream = $1 AND revision = written.revision LIMIT 1) AS found
             ORDER BY revision",
    ]);
    let names = fact.names();
    let mut records = db.stream(sql!(query, stream, listed(&names), upto));
    while let Some(record) = records.try_next().await? {
        fact.apply(&record.record(0, stream)?);
    }
    Ok(fact)
}

impl Store {
    /// The records that these rules were drawn from.
    pub(crate) async fn sources_of(&self, stream: &str, facts: impl IntoIterator<Item = &FactState>) -> Result<Found> {
        let names: BTreeSet<_> = facts.into_iter().flat_map(FactState::sources).collect();
        self.facts(stream, &Vec::from_iter(names)).await
    }

    pub(crate) async fn fact_at(&self, stream: &str, name: &FactName, revision: u64) -> Result<Option<FactState>> {
        // The last merge that it was part of says what it was, and without one its first statement does.
        let query = "SELECT record, checksum, revision FROM events WHERE stream = $1 AND revision <= $3 AND revision = coalesce(
                (SELECT max(revision) FROM fact_writes WHERE stream = $1 AND name = $2 AND regroups = 1 AND revision <= $3),
                (SELECT min(revision) FROM fact_writes WHERE stream = $1 AND name = $2 AND regroups = 0))";
        let mut db = self.reader().await;
        let Some(record) = db.first(sql!(query, stream, &*name.0, revision)).await? else { return Ok(None) };
        let empty = match record.record(0, stream)?.event {
            FactEvent::Stated(statement) => Some(FactState::before(&statement)),
            FactEvent::Regrouped { kind, groups, .. } => {
                regrouped(&kind, &groups).find(|fact| fact.names().contains(name))
            }
            _ => None,
        };
        let Some(empty) = empty else { return Ok(None) };
        replay(&mut db, stream, empty, revision).await.map(Some)
    }

    /// The last writes under any of these names, before a revision.
    pub(crate) async fn fact_writes(
        &self,
        stream: &str,
        names: &[FactName],
        before: u64,
        limit: usize,
    ) -> Result<Vec<Record<FactEvent>>> {
        // The newest of each name and kind are one short range of the key, however many there are in all.
        let query = self.origin.pick([
            "SELECT record, checksum, revision FROM events WHERE stream = $1 AND revision IN (
                SELECT last.value FROM json_each($2) AS asked, json_each('[0, 1]') AS kind, json_each((
                    SELECT json_group_array(revision) FROM (
                        SELECT revision FROM fact_writes
                        WHERE stream = $1 AND name = asked.value AND regroups = kind.value AND revision < $3
                        ORDER BY revision DESC LIMIT $4))) AS last
            ) ORDER BY revision DESC LIMIT $4",
            "SELECT record, checksum, revision FROM events WHERE stream = $1 AND revision = ANY(ARRAY(
                SELECT revision FROM unnest($2) AS asked, generate_series(0, 1) AS kind, LATERAL (
                    SELECT revision FROM fact_writes WHERE stream = $1 AND name = asked AND regroups = kind AND revision < $3
                    ORDER BY revision DESC LIMIT $4) AS last
            )) ORDER BY revision DESC LIMIT $4",
        ]);
        let read = |row: &Row| {
            let record: Record<FactEvent> = row.record(0, stream)?;
            record.names().iter().any(|name| names.contains(name)).then_some(record).ok_or(Error::Damaged)
        };
        self.read(sql!(query, stream, listed(names), before, limit)).await?.iter().map(read).collect()
    }
}

/// The records that a merge or its undoing leaves, before any statement is folded into them.
fn regrouped<'a>(kind: &'a FactType, groups: &'a [loopx_kernel::Group]) -> impl Iterator<Item = FactState> + 'a {
    groups.iter().map(|group| FactState::new(kind.clone(), group.clone()))
}

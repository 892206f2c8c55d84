//! Facts: the tables that are derived from a project's stream, and reading them by name.

mod project;
mod search;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::TryStreamExt;
use loopx_kernel::{FactEvent, FactName, FactState, Record};
use loopx_proto::FactType;
pub(super) use project::{are_sound, clear, project, writes_of};
use sqlx::{SqliteConnection, SqliteExecutor};

use super::{Error, Result, Store, checksum, to_json};

pub(crate) type Found = BTreeMap<FactName, FactState>;

/// The records that these names lead to. That of an alias is under the alias.
async fn find<'c>(db: impl SqliteExecutor<'c>, stream: &str, names: &[FactName]) -> Result<Found> {
    let query = "SELECT asked.name, fact.checksum, fact.state FROM json_each(?2)
                 CROSS JOIN facts AS asked ON asked.stream = ?1 AND asked.name = value
                 CROSS JOIN facts AS fact ON fact.stream = ?1 AND fact.name = coalesce(asked.alias_of, asked.name)";
    let rows: Vec<(String, i64, String)> =
        sqlx::query_as(query).bind(stream).bind(to_json(&names)).fetch_all(db).await?;
    rows.into_iter().map(|(name, sum, state)| Ok((FactName(name), decode(stream, sum, &state)?))).collect()
}

fn decode(stream: &str, sum: i64, state: &str) -> Result<FactState> {
    if sum != checksum(stream, 0, state) {
        return Err(Error::Io(std::io::Error::other("a fact fails its checksum; `loopx doctor --rebuild` mends that")));
    }
    Ok(serde_json::from_str(state)?)
}

/// Folds all that was written under a record's names up to a revision.
async fn replay(db: &mut SqliteConnection, stream: &str, mut fact: FactState, upto: u64) -> Result<FactState> {
    let query = "SELECT record FROM events WHERE stream = ?1 AND revision IN (
                     SELECT revision FROM fact_writes
                     WHERE stream = ?1 AND name IN (SELECT value FROM json_each(?2)) AND revision <= ?3
                 ) ORDER BY revision";
    let query = sqlx::query_scalar::<_, String>(query).bind(stream).bind(to_json(&fact.names())).bind(upto as i64);
    let mut records = query.fetch(db);
    while let Some(record) = records.try_next().await? {
        fact.apply(&serde_json::from_str(&record)?);
    }
    Ok(fact)
}

impl Store {
    pub(crate) async fn facts(&self, stream: &str, names: &[FactName]) -> Result<Found> {
        if names.is_empty() { Ok(Found::new()) } else { find(&self.readers, stream, names).await }
    }

    /// The records that these rules were drawn from.
    pub(crate) async fn sources_of(&self, stream: &str, facts: impl IntoIterator<Item = &FactState>) -> Result<Found> {
        let names: BTreeSet<_> = facts.into_iter().flat_map(FactState::sources).collect();
        self.facts(stream, &Vec::from_iter(names)).await
    }

    pub(crate) async fn fact_at(&self, stream: &str, name: &FactName, revision: u64) -> Result<Option<FactState>> {
        // The last merge that it was part of says what it was, and without one its first statement does.
        let query = "SELECT record FROM events WHERE stream = ?1 AND revision <= ?3 AND revision = coalesce(
                (SELECT max(revision) FROM fact_writes WHERE stream = ?1 AND name = ?2 AND regroups = 1 AND revision <= ?3),
                (SELECT min(revision) FROM fact_writes WHERE stream = ?1 AND name = ?2 AND regroups = 0))";
        let (mut db, revision) = (self.readers.acquire().await?, revision.min(i64::MAX as u64));
        let query = sqlx::query_scalar::<_, String>(query).bind(stream).bind(&name.0).bind(revision as i64);
        let Some(record) = query.fetch_optional(&mut *db).await? else { return Ok(None) };
        let empty = match serde_json::from_str::<Record<FactEvent>>(&record)?.event {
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
        let query = "SELECT record FROM events WHERE stream = ?1 AND revision IN (
                SELECT last.value FROM json_each(?2) AS asked, json_each('[0, 1]') AS kind, json_each((
                    SELECT json_group_array(revision) FROM (
                        SELECT revision FROM fact_writes
                        WHERE stream = ?1 AND name = asked.value AND regroups = kind.value AND revision < ?3
                        ORDER BY revision DESC LIMIT ?4))) AS last
            ) ORDER BY revision DESC LIMIT ?4";
        let query = sqlx::query_scalar::<_, String>(query).bind(stream).bind(to_json(&names));
        let records =
            query.bind(before.min(i64::MAX as u64) as i64).bind(limit as i64).fetch_all(&self.readers).await?;
        records.iter().map(|record| Ok(serde_json::from_str(record)?)).collect()
    }
}

/// The records that a merge or its undoing leaves, before any statement is folded into them.
fn regrouped<'a>(kind: &'a FactType, groups: &'a [loopx_kernel::Group]) -> impl Iterator<Item = FactState> + 'a {
    groups.iter().map(|group| FactState::new(kind.clone(), group.clone()))
}

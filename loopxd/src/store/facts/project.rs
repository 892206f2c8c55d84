//! Keeps the tables of facts equal to the fold of the log, within the transaction that appends to it.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::TryStreamExt;
use loopx_kernel::{FactEvent, FactName, FactState, Index, Record};
use sqlx::SqliteConnection;

use super::{decode, find, regrouped, replay};
use crate::store::{Result, checksum, to_json};

/// Takes in a project's newest records, which are in the log already.
pub(in crate::store) async fn project(
    db: &mut SqliteConnection,
    stream: &str,
    records: &[Record<FactEvent>],
) -> Result<()> {
    let writes: Vec<_> = records.iter().flat_map(writes_of).collect();
    let query = "INSERT INTO fact_writes (stream, name, regroups, revision)
                 SELECT ?, value ->> 0, value ->> 1, value ->> 2 FROM jsonb_each(?)";
    sqlx::query(query).bind(stream).bind(to_json(&writes)).execute(&mut *db).await?;

    // Each name leads to its record's own name, and that to the record.
    let names = Vec::from_iter(writes.into_iter().map(|(name, ..)| name).collect::<BTreeSet<_>>());
    let (mut leads_to, mut facts) = (BTreeMap::new(), BTreeMap::new());
    for (name, fact) in find(&mut *db, stream, &names).await? {
        let own = fact.names().swap_remove(0);
        leads_to.insert(name, own.clone());
        facts.insert(own, fact);
    }
    let mut aliases = BTreeMap::new();
    for record in records {
        match &record.event {
            FactEvent::Stated(statement) => {
                let name = statement.name();
                let own = leads_to.get(&name).cloned().unwrap_or(name);
                facts.entry(own).or_insert_with(|| FactState::before(statement)).apply(record);
            }
            FactEvent::Regrouped { kind, groups, .. } => {
                for empty in regrouped(kind, groups) {
                    let names = empty.names();
                    for name in &names {
                        facts.remove(name);
                        leads_to.insert(name.clone(), names[0].clone());
                        aliases.insert(name.clone(), names[0].clone());
                    }
                    aliases.remove(&names[0]);
                    facts.insert(names[0].clone(), replay(db, stream, empty, record.revision).await?);
                }
            }
            FactEvent::Located(_) | FactEvent::TypeDefined { .. } => {}
        }
    }

    let mut facts = Vec::from_iter(facts);
    facts.sort_by_key(|(_, fact)| fact.revision());
    let rows = facts.iter().map(|(name, fact)| {
        let state = to_json(fact);
        (name, None, checksum(stream, 0, &state), state, Some(Index(stream).tokens(fact)))
    });
    let aliases = aliases.iter().map(|(alias, own)| (alias, Some(own), 0, String::new(), None));
    let rows = to_json(&rows.chain(aliases).collect::<Vec<_>>());
    // The index is cheapest to change in the order of its ids. REPLACE frees an id only after the next is chosen.
    let query = "
        DELETE FROM fact_tokens WHERE rowid IN (
            SELECT facts.id FROM jsonb_each(?2) CROSS JOIN facts ON stream = ?1 AND name = value ->> 0);
        INSERT OR REPLACE INTO facts (stream, name, alias_of, checksum, state)
            SELECT ?1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM jsonb_each(?2);
        INSERT INTO fact_tokens (rowid, tokens)
            SELECT facts.id, value ->> 4 FROM jsonb_each(?2) CROSS JOIN facts ON stream = ?1 AND name = value ->> 0
            WHERE facts.alias_of IS NULL";
    sqlx::query(query).bind(stream).bind(rows).execute(db).await?;
    Ok(())
}

/// A record's rows in `fact_writes`.
pub(in crate::store) fn writes_of(record: &Record<FactEvent>) -> impl Iterator<Item = (FactName, bool, u64)> {
    let regroups = matches!(record.event, FactEvent::Regrouped { .. });
    record.names().into_iter().map(move |name| (name, regroups, record.revision))
}

pub(in crate::store) async fn clear(db: &mut SqliteConnection, stream: &str) -> Result<()> {
    let query = "DELETE FROM fact_tokens WHERE rowid IN (SELECT id FROM facts WHERE stream = ?1);
                 DELETE FROM facts WHERE stream = ?1;
                 DELETE FROM fact_writes WHERE stream = ?1";
    Ok(sqlx::query(query).bind(stream).execute(db).await.map(drop)?)
}

/// Each name that was written has a fact that is whole, as new as its last write, and indexed.
pub(in crate::store) async fn are_sound(db: &mut SqliteConnection, stream: &str) -> Result<bool> {
    let query = "SELECT written.last, fact.checksum, fact.state, tokens
        FROM (SELECT name, max(revision) AS last FROM fact_writes WHERE stream = ?1 GROUP BY name) AS written
        LEFT JOIN facts AS asked ON asked.stream = ?1 AND asked.name = written.name
        LEFT JOIN facts AS fact ON fact.stream = ?1 AND fact.name = coalesce(asked.alias_of, asked.name)
        LEFT JOIN fact_tokens ON fact_tokens.rowid = fact.id";
    let mut rows =
        sqlx::query_as::<_, (u64, Option<i64>, Option<String>, Option<String>)>(query).bind(stream).fetch(db);
    while let Some((last, sum, state, tokens)) = rows.try_next().await? {
        let fact = sum.zip(state).and_then(|(sum, state)| decode(stream, sum, &state).ok());
        if fact.is_none_or(|fact| fact.revision() < last || tokens != Some(Index(stream).tokens(&fact))) {
            return Ok(false);
        }
    }
    Ok(true)
}

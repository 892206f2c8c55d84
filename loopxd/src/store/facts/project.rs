//! Keeps the tables of facts equal to the fold of the log, within the transaction that appends to it.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::TryStreamExt;
use loopx_kernel::{FactEvent, FactName, FactState, Index, Record};

use super::{decode, find, regrouped, replay};
use crate::store::{
    Db, Origin, Result, checksum,
    db::{numbers, sql, texts},
    to_json,
};

/// Takes in a project's newest records, which are in the log already.
pub(in crate::store) async fn project(db: &mut Db, stream: &str, records: &[Record<FactEvent>]) -> Result<()> {
    let writes: Vec<_> = records.iter().flat_map(writes_of).collect();
    let noted = match db.origin {
        Origin::Sqlite(_) => sql!(
            "INSERT INTO fact_writes (stream, name, regroups, revision)
             SELECT $1, value ->> 0, value ->> 1, value ->> 2 FROM jsonb_each($2)",
            stream,
            to_json(&writes)
        ),
        Origin::Postgres(_) => sql!(
            "INSERT INTO fact_writes SELECT $1, * FROM unnest($2, $3, $4)",
            stream,
            texts(writes.iter().map(|(name, ..)| name.0.as_str())),
            numbers(writes.iter().map(|&(_, regroups, _)| i64::from(regroups))),
            numbers(writes.iter().map(|(.., revision)| revision.cast_signed()))
        ),
    };
    db.run(noted).await?;

    // Each name leads to its record's own name, and that to the record.
    let names = Vec::from_iter(writes.into_iter().map(|(name, ..)| name).collect::<BTreeSet<_>>());
    let (mut leads_to, mut facts) = (BTreeMap::new(), BTreeMap::new());
    for (name, fact) in find(db, stream, &names).await? {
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
            FactEvent::Located(_) | FactEvent::AlsoAt(_) | FactEvent::NotAt(_) | FactEvent::TypeDefined { .. } => {}
        }
    }

    let mut facts = Vec::from_iter(facts);
    facts.sort_by_key(|(_, fact)| fact.revision());
    let rows = facts.iter().map(|(name, fact)| {
        let state = to_json(fact);
        (name, None, checksum(stream, 0, &state), state, Some(Index(stream).tokens(fact)))
    });
    let aliases = aliases.iter().map(|(alias, own)| (alias, Some(own), 0, String::new(), None));
    put(db, stream, &Vec::from_iter(rows.chain(aliases))).await
}

/// A name, the name that it is an alias of, and the checksum, state and tokens.
type FactRow<'a> = (&'a FactName, Option<&'a FactName>, i64, String, Option<String>);

/// Gives each a new id, in this order.
async fn put(db: &mut Db, stream: &str, rows: &[FactRow<'_>]) -> Result<()> {
    if let Origin::Sqlite(_) = db.origin {
        // The index is cheapest to change in the order of its ids. REPLACE frees an id only after the next is chosen.
        let query = "
            DELETE FROM fact_tokens WHERE rowid IN (
                SELECT facts.id FROM jsonb_each($2) CROSS JOIN facts ON stream = $1 AND name = value ->> 0);
            INSERT OR REPLACE INTO facts (stream, name, alias_of, checksum, state)
                SELECT $1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM jsonb_each($2);
            INSERT INTO fact_tokens (rowid, tokens)
                SELECT facts.id, value ->> 4 FROM jsonb_each($2) CROSS JOIN facts ON stream = $1 AND name = value ->> 0
                WHERE facts.alias_of IS NULL";
        return db.run(sql!(query, stream, to_json(&rows))).await;
    }
    let names = || texts(rows.iter().map(|row| row.0.0.as_str()));
    db.run(sql!("SELECT drop_facts($1, $2)", stream, names())).await?;
    let query = "WITH new AS (
            INSERT INTO facts (stream, name, alias_of, checksum, state, tokens)
            SELECT $1, * FROM unnest($2, $3, $4, $5, $6) RETURNING id, tokens)
        INSERT INTO fact_tokens SELECT DISTINCT unnest(string_to_array(tokens, ' ')), id FROM new";
    let owns = texts(rows.iter().map(|row| row.1.map(|own| own.0.as_str())));
    let (states, tokens) = (texts(rows.iter().map(|row| &*row.3)), texts(rows.iter().map(|row| row.4.as_deref())));
    db.run(sql!(query, stream, names(), owns, numbers(rows.iter().map(|row| row.2)), states, tokens)).await
}

/// A record's rows in `fact_writes`.
pub(in crate::store) fn writes_of(record: &Record<FactEvent>) -> impl Iterator<Item = (FactName, bool, u64)> {
    let regroups = matches!(record.event, FactEvent::Regrouped { .. });
    record.names().into_iter().map(move |name| (name, regroups, record.revision))
}

pub(in crate::store) async fn clear(db: &mut Db, stream: &str) -> Result<()> {
    let query = db.origin.pick([
        "DELETE FROM fact_tokens WHERE rowid IN (SELECT id FROM facts WHERE stream = $1);
         DELETE FROM facts WHERE stream = $1",
        "SELECT drop_facts($1, NULL)",
    ]);
    db.run(sql!(query, stream)).await?;
    db.run(sql!("DELETE FROM fact_writes WHERE stream = $1", stream)).await
}

/// Each name that was written has a fact that is whole, as new as its last write, and indexed.
pub(in crate::store) async fn are_sound(db: &mut Db, stream: &str) -> Result<bool> {
    let query = format!(
        "SELECT written.last, coalesce(fact.checksum, 0), coalesce(fact.state, ''), {}
         FROM (SELECT name, max(revision) AS last FROM fact_writes WHERE stream = $1 GROUP BY name) AS written
         LEFT JOIN facts AS asked ON asked.stream = $1 AND asked.name = written.name
         LEFT JOIN facts AS fact ON fact.stream = $1 AND fact.name = coalesce(asked.alias_of, asked.name)",
        db.origin.pick([
            "(SELECT tokens FROM fact_tokens WHERE rowid = fact.id)",
            "(SELECT fact.tokens FROM unnest(string_to_array(fact.tokens, ' ')) AS word
              HAVING bool_and((SELECT count(*) FROM fact_tokens WHERE token = word AND id = fact.id) = 1))",
        ])
    );
    let (mut rows, mut sound) = (db.stream(sql!(sqlx::AssertSqlSafe(query), stream)), true);
    while let Some(row) = rows.try_next().await? {
        let (last, tokens) = (row.number(0)?, row.optional_text(3)?);
        let fact = decode(stream, row.signed(1)?, row.text(2)?);
        sound &= fact.is_ok_and(|fact| fact.revision() >= last && tokens == Some(&Index(stream).tokens(&fact)));
    }
    Ok(sound)
}

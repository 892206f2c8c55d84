//! Finding facts by their tokens. Every query here is for the newest few matches, so none reads all that match.

use std::collections::BTreeMap;

use loopx_kernel::{Candidates, FactState, Index, Query, Shelf};
use loopx_proto::{Recalled, limits};

use super::{decode, find};
use crate::store::{
    Db, Origin, Result, Store,
    db::{numbers, sql, texts},
};

/// For a search: how many records are looked at for each word, and how many of all those are ranked.
const DEPTH: usize = 256;
const RANKED: usize = 100;

/// A record matches if it has a token of each clause.
type Clauses<'a> = Vec<&'a [String]>;

fn filtered<'a>(query: &'a Query, words: impl IntoIterator<Item = &'a [String]>) -> Clauses<'a> {
    words.into_iter().chain(query.filters.chunks(1)).collect()
}

fn each_word(query: &Query) -> impl Iterator<Item = Clauses<'_>> {
    query.words.iter().map(|word| filtered(query, [&word[..]]))
}

/// For each expression, the ids of its newest matches up to `top`.
async fn newest(db: &mut Db, expressions: &[Clauses<'_>], top: i64, depth: usize) -> Result<Vec<Vec<i64>>> {
    // Tokens are hexadecimal, so none can be an operator.
    let written = expressions.iter().map(|clauses| match db.origin {
        Origin::Sqlite(_) => Vec::from_iter(clauses.iter().map(|any| format!("({})", any.join(" OR ")))).join(" AND "),
        Origin::Postgres(_) => Vec::from_iter(clauses.iter().map(|any| any.join("|"))).join("&"),
    });
    let written: Vec<_> = written.collect();
    let query = db.origin.pick([
        "SELECT json_group_array(json((SELECT json_group_array(id) FROM (
             SELECT rowid AS id FROM fact_tokens WHERE fact_tokens MATCH asked.value AND rowid <= $2
             ORDER BY rowid DESC LIMIT $3)))) FROM json_each($1) AS asked",
        "SELECT coalesce(json_agg(newest_facts(asked, $2, $3) ORDER BY place)::text, '[]')
         FROM unnest($1) WITH ORDINALITY AS expressions(asked, place)",
    ]);
    db.all(sql!(query, texts(written.iter().map(String::as_str)), top, depth)).await?[0].json(0)
}

/// Runs a query that gives a line for each id, starting with that id. They come as one text, because handing over a
/// row from SQLite's thread costs more than finding it.
async fn lines(db: &mut Db, query: [&'static str; 2], ids: &[i64]) -> Result<BTreeMap<i64, String>> {
    if ids.is_empty() {
        return Ok(BTreeMap::new());
    }
    let rows = db.all(sql!(db.origin.pick(query), numbers(ids.iter().copied()))).await?;
    let lines = rows[0].optional_text(0)?.unwrap_or_default().split('\n').filter_map(|line| line.split_once(' '));
    Ok(lines.filter_map(|(id, rest)| Some((id.parse().ok()?, rest.to_owned()))).collect())
}

async fn tokens(db: &mut Db, ids: &[i64]) -> Result<BTreeMap<i64, String>> {
    let query = [
        "SELECT group_concat(value || ' ' || tokens, char(10))
         FROM json_each($1) CROSS JOIN fact_tokens ON fact_tokens.rowid = value",
        "SELECT string_agg(id || ' ' || tokens, chr(10)) FROM facts WHERE id = ANY($1)",
    ];
    lines(db, query, ids).await
}

async fn by_id(db: &mut Db, stream: &str, ids: &[i64]) -> Result<BTreeMap<i64, FactState>> {
    let query = [
        "SELECT group_concat(value || ' ' || checksum || ' ' || state, char(10))
         FROM json_each($1) CROSS JOIN facts ON facts.id = value AND alias_of IS NULL",
        "SELECT string_agg(id || ' ' || checksum || ' ' || state, chr(10)) FROM facts
         WHERE id = ANY($1) AND alias_of IS NULL",
    ];
    let decoded = lines(db, query, ids).await?.into_iter().map(|(id, line)| {
        let (sum, state) = line.split_once(' ').unwrap_or_default();
        Ok((id, decode(stream, sum.parse().unwrap_or_default(), state)?))
    });
    decoded.collect()
}

impl Store {
    pub(crate) async fn newest_fact_id(&self) -> Result<i64> {
        self.reader().await.number(sql!("SELECT coalesce(max(id), 0) FROM facts")).await.map(u64::cast_signed)
    }

    /// The ids of the best matches up to `top`, best first. The project has about `records` records.
    pub(crate) async fn best_matches(&self, query: &Query, top: i64, records: u64) -> Result<Vec<i64>> {
        let every = (query.words.len() > 1).then(|| filtered(query, query.words.iter().map(Vec::as_slice)));
        let db = &mut *self.reader().await;
        let newest = newest(db, &Vec::from_iter(each_word(query).chain(every)), top, DEPTH).await?;
        let candidates = Candidates::new(query, &newest, DEPTH, records);
        Ok(candidates.rank(&tokens(db, &candidates.best(RANKED)).await?, 1))
    }

    /// The ids of any matches up to `top`, newest first.
    pub(crate) async fn newest_matches(&self, query: &Query, top: i64, limit: usize) -> Result<Vec<i64>> {
        let any = query.words.concat();
        let expression = filtered(query, (!any.is_empty()).then_some(&any[..]));
        Ok(newest(&mut *self.reader().await, &[expression], top, limit).await?.concat())
    }

    /// One that has changed meanwhile has another id, and is left out.
    pub(crate) async fn facts_by_id(&self, stream: &str, ids: &[i64]) -> Result<BTreeMap<i64, FactState>> {
        by_id(&mut *self.reader().await, stream, ids).await
    }
}

/// The owner's latest preferences, then the rules and the other facts that share the most telling words with a task.
pub(in crate::store) async fn recall(db: &mut Db, stream: &str, records: u64, task: &str) -> Result<Vec<Recalled>> {
    const DEPTH: usize = 24;
    let index = Index(stream);
    // Each with the words that a record must share, and how many records are given.
    let wanted = [
        (Query::recall(index, Shelf::Rules, task, 8), 1, limits::RULES_RECALLED),
        (Query::recall(index, Shelf::Knowledge, task, 6), 2, limits::FACTS_RECALLED),
    ];
    let preference = [index.preferences()];
    let expressions: Vec<_> =
        wanted.iter().flat_map(|(query, ..)| each_word(query)).chain([vec![&preference[..]]]).collect();
    let mut newest = newest(db, &expressions, i64::MAX, DEPTH).await?.into_iter();
    let candidates = wanted.each_ref().map(|(query, ..)| {
        Candidates::new(query, &Vec::from_iter(newest.by_ref().take(query.words.len())), DEPTH, records)
    });
    let preferences: Vec<_> = newest.flatten().take(limits::PREFERENCES_RECALLED).collect();
    let best = candidates.iter().zip(&wanted).flat_map(|(candidates, (.., most))| candidates.best(2 * most));
    let best: Vec<_> = best.filter(|id| !preferences.contains(id)).collect();
    let tokens = tokens(db, &best).await?;

    let ranked = candidates
        .iter()
        .zip(&wanted)
        .flat_map(|(it, &(_, least, most))| it.rank(&tokens, least).into_iter().take(most));
    let chosen: Vec<_> = preferences.iter().copied().chain(ranked).collect();
    let mut found = by_id(db, stream, &chosen).await?;
    let facts: Vec<_> = chosen.iter().filter_map(|id| found.remove(id)).collect();
    let sources = find(db, stream, &Vec::from_iter(facts.iter().flat_map(FactState::sources))).await?;
    Ok(facts.iter().filter_map(|fact| fact.recalled(&sources)).collect())
}

//! Finding facts by their tokens. Every query here is for the newest few matches, so none reads all that match.

use std::collections::BTreeMap;

use loopx_kernel::{Candidates, FactState, Index, Query, Shelf};
use loopx_proto::{Recalled, limits};

use sqlx::SqliteExecutor;

use super::{Found, decode, find};
use crate::store::{Result, Store, to_json};

/// For a search: how many records are looked at for each word, and how many of all those are ranked.
const DEPTH: usize = 256;
const RANKED: usize = 100;

/// Tokens are hexadecimal, so none can be an operator.
fn any_of(tokens: &[String]) -> String {
    format!("({})", tokens.join(" OR "))
}

fn filtered(query: &Query, words: impl IntoIterator<Item = String>) -> String {
    words.into_iter().chain(query.filters.iter().cloned()).collect::<Vec<_>>().join(" AND ")
}

fn each_word(query: &Query) -> impl Iterator<Item = String> {
    query.words.iter().map(|word| filtered(query, [any_of(word)]))
}

/// For each expression, the ids of its newest matches up to `top`.
async fn newest<'c>(
    db: impl SqliteExecutor<'c>,
    expressions: &[String],
    top: i64,
    depth: usize,
) -> Result<Vec<Vec<i64>>> {
    let query = "SELECT json_group_array(json((SELECT json_group_array(id) FROM (
                     SELECT rowid AS id FROM fact_tokens WHERE fact_tokens MATCH asked.value AND rowid <= ?2
                     ORDER BY rowid DESC LIMIT ?3)))) FROM json_each(?1) AS asked";
    let query = sqlx::query_scalar::<_, String>(query).bind(to_json(&expressions)).bind(top).bind(depth as i64);
    Ok(serde_json::from_str(&query.fetch_one(db).await?)?)
}

/// Runs a query that gives a line for each id, starting with that id. They come as one text, because handing over a
/// row from SQLite's thread costs more than finding it.
async fn lines<'c>(db: impl SqliteExecutor<'c>, query: &'static str, ids: &[i64]) -> Result<BTreeMap<i64, String>> {
    if ids.is_empty() {
        return Ok(BTreeMap::new());
    }
    let text: Option<String> = sqlx::query_scalar(query).bind(to_json(&ids)).fetch_one(db).await?;
    let lines = text.iter().flat_map(|text| text.split('\n')).filter_map(|line| line.split_once(' '));
    Ok(lines.filter_map(|(id, rest)| Some((id.parse().ok()?, rest.to_owned()))).collect())
}

async fn tokens<'c>(db: impl SqliteExecutor<'c>, ids: &[i64]) -> Result<BTreeMap<i64, String>> {
    let query = "SELECT group_concat(value || ' ' || tokens, char(10))
                 FROM json_each(?) CROSS JOIN fact_tokens ON fact_tokens.rowid = value";
    lines(db, query, ids).await
}

async fn by_id<'c>(db: impl SqliteExecutor<'c>, stream: &str, ids: &[i64]) -> Result<BTreeMap<i64, FactState>> {
    let query = "SELECT group_concat(value || ' ' || checksum || ' ' || state, char(10))
                 FROM json_each(?) CROSS JOIN facts ON facts.id = value AND alias_of IS NULL";
    let decoded = lines(db, query, ids).await?.into_iter().map(|(id, line)| {
        let (sum, state) = line.split_once(' ').unwrap_or_default();
        Ok((id, decode(stream, sum.parse().unwrap_or_default(), state)?))
    });
    decoded.collect()
}

impl Store {
    pub(crate) async fn newest_fact_id(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT coalesce(max(id), 0) FROM facts").fetch_one(&self.readers).await?)
    }

    /// The ids of the best matches up to `top`, best first. The project has about `records` records.
    pub(crate) async fn best_matches(&self, query: &Query, top: i64, records: u64) -> Result<Vec<i64>> {
        let every = (query.words.len() > 1).then(|| filtered(query, query.words.iter().map(|word| any_of(word))));
        let newest = newest(&self.readers, &Vec::from_iter(each_word(query).chain(every)), top, DEPTH).await?;
        let candidates = Candidates::new(query, &newest, DEPTH, records);
        Ok(candidates.rank(&tokens(&self.readers, &candidates.best(RANKED)).await?, 1))
    }

    /// The ids of any matches up to `top`, newest first.
    pub(crate) async fn newest_matches(&self, query: &Query, top: i64, limit: usize) -> Result<Vec<i64>> {
        let any = (!query.words.is_empty()).then(|| any_of(&query.words.concat()));
        Ok(newest(&self.readers, &[filtered(query, any)], top, limit).await?.concat())
    }

    /// One that has changed meanwhile has another id, and is left out.
    pub(crate) async fn facts_by_id(&self, stream: &str, ids: &[i64]) -> Result<BTreeMap<i64, FactState>> {
        by_id(&self.readers, stream, ids).await
    }

    /// The owner's latest preferences, then the rules and the other facts that share the most telling words with a task.
    pub(crate) async fn recall(&self, stream: &str, records: u64, task: &str) -> Result<Vec<Recalled>> {
        const DEPTH: usize = 24;
        // One connection, since a write empties the cache of each.
        let (index, db) = (Index(stream), &mut *self.readers.acquire().await?);
        // Each with the words that a record must share, and how many records are given.
        let wanted = [
            (Query::recall(index, Shelf::Rules, task, 8), 1, limits::RULES_RECALLED),
            (Query::recall(index, Shelf::Knowledge, task, 6), 2, limits::FACTS_RECALLED),
        ];
        let expressions = wanted.iter().flat_map(|(query, ..)| each_word(query)).chain([index.preferences()]);
        let mut newest = newest(&mut *db, &Vec::from_iter(expressions), i64::MAX, DEPTH).await?.into_iter();
        let candidates = wanted.each_ref().map(|(query, ..)| {
            Candidates::new(query, &Vec::from_iter(newest.by_ref().take(query.words.len())), DEPTH, records)
        });
        let preferences: Vec<_> = newest.flatten().take(limits::PREFERENCES_RECALLED).collect();
        let best = candidates.iter().zip(&wanted).flat_map(|(candidates, (.., most))| candidates.best(2 * most));
        let tokens = tokens(&mut *db, &Vec::from_iter(best.filter(|id| !preferences.contains(id)))).await?;

        let ranked = candidates
            .iter()
            .zip(&wanted)
            .flat_map(|(it, &(_, least, most))| it.rank(&tokens, least).into_iter().take(most));
        let chosen: Vec<_> = preferences.iter().copied().chain(ranked).collect();
        let mut found = by_id(&mut *db, stream, &chosen).await?;
        let facts: Vec<_> = chosen.iter().filter_map(|id| found.remove(id)).collect();
        let sources = Vec::from_iter(facts.iter().flat_map(FactState::sources));
        let sources = if sources.is_empty() { Found::new() } else { find(db, stream, &sources).await? };
        Ok(facts.iter().filter_map(|fact| fact.recalled(&sources)).collect())
    }
}

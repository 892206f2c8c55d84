//! Ranking, at a cost that does not grow with the number of records.
//!
//! The store gives the newest few records for each word. That shows how rare the word is, and names the candidates.
//! The best of those are then scored by BM25 on all their words.

use std::collections::{BTreeMap, BTreeSet};

use loopx_proto::{SearchFacts, limits};

use super::{Index, Shelf, words::words};
use crate::{Result, validate};

const WORDS_SEARCHED: usize = 32;

/// Words that a todo shares with everything.
const COMMON: &str = "a about add after all also an and any are as at be been before but by can do does each for from \
    get has have how if in into is it its make may more must new no not of on only or our should so some than that the \
    their them then there these this to up use was we were what when which while will with would you your";

/// A record matches if it has a token of some word, and every token of `filters`.
pub struct Query {
    /// For each word, its token on each shelf that is searched.
    pub words: Vec<Vec<String>>,
    pub filters: Vec<String>,
}

fn distinct(mut words: Vec<String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    words.retain(|word| seen.insert(word.clone()));
    words
}

impl Query {
    /// `None` if it has only signs, which no record is found by.
    pub fn search(index: Index<'_>, search: &SearchFacts) -> Result<Option<Self>> {
        validate::within("query", search.query.len(), limits::SUMMARY, "bytes")?;
        validate::within("where", validate::json_size(&search.matching), limits::SUMMARY, "bytes")?;
        let shelves: &[Shelf] =
            if search.retracted { &[Shelf::Retracted] } else { &[Shelf::Rules, Shelf::Knowledge, Shelf::Unexplained] };
        let asked = distinct(words(&search.query, false)).into_iter().take(WORDS_SEARCHED);
        let words: Vec<_> = asked.map(|word| shelves.iter().map(|&shelf| index.word(shelf, &word)).collect()).collect();
        let filters = (search.kind.iter().map(|kind| index.of_type(kind)))
            .chain(search.matching.iter().flat_map(|(field, value)| index.values(field, value)))
            .chain(search.conflicts.then(|| index.disputed()))
            .chain(words.is_empty().then(|| index.all(search.retracted)));
        let filters = filters.collect();
        Ok((!words.is_empty() || search.query.trim().is_empty()).then_some(Self { words, filters }))
    }

    /// The words of a task that are most likely to tell it from others: the longest that are not common.
    pub fn recall(index: Index<'_>, shelf: Shelf, task: &str, most: usize) -> Self {
        static STOP: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(|| words(COMMON, false));
        let mut telling = distinct(words(task, false));
        telling.retain(|word| !STOP.contains(word) && word.len() > 1);
        telling.sort_by_key(|word| std::cmp::Reverse(word.len()));
        Self {
            words: telling.iter().take(most).map(|word| vec![index.word(shelf, word)]).collect(),
            filters: Vec::new(),
        }
    }
}

pub struct Candidates<'a> {
    query: &'a Query,
    /// Of each word.
    weights: Vec<f64>,
    /// By each record's id, the weight of the words that it is known to have.
    known: BTreeMap<i64, f64>,
}

impl<'a> Candidates<'a> {
    /// `newest` has the ids of up to `depth` records for each word, newest first, and then perhaps those that have
    /// every word. Ids rise with time, and the project has about `records` records.
    pub fn new(query: &'a Query, newest: &[Vec<i64>], depth: usize, records: u64) -> Self {
        let (records, top) = (records as f64, newest.iter().flatten().copied().max().unwrap_or(0) as f64);
        let weight = |ids: &Vec<i64>| {
            let share_seen =
                ids.last().filter(|_| ids.len() == depth).map_or(1.0, |&last| (top - last as f64 + 1.0) / top);
            let having = (ids.len() as f64 / share_seen).min(records);
            (1.0 + (records - having + 0.5) / (having + 0.5)).ln()
        };
        let (each, every) = newest.split_at(query.words.len().min(newest.len()));
        let (weights, mut known): (Vec<_>, BTreeMap<_, f64>) = (each.iter().map(weight).collect(), BTreeMap::new());
        for (ids, weight) in each.iter().zip(&weights) {
            ids.iter().for_each(|&id| *known.entry(id).or_default() += weight);
        }
        known.extend(every.iter().flatten().map(|&id| (id, weights.iter().sum())));
        Self { query, weights, known }
    }

    /// The ids that are worth scoring.
    pub fn best(&self, most: usize) -> Vec<i64> {
        let mut ids: Vec<_> = self.known.iter().collect();
        ids.sort_by(|one, other| other.1.total_cmp(one.1).then(other.0.cmp(one.0)));
        ids.into_iter().take(most).map(|(&id, _)| id).collect()
    }

    /// Takes ids with their tokens, and returns those that have at least `least` of the words, best first.
    pub fn rank(&self, records: &BTreeMap<i64, String>, least: usize) -> Vec<i64> {
        // BM25 in which a word counts once, against a record of some twenty words.
        const USUAL_BYTES: f64 = 400.0;
        let scored = records.iter().filter_map(|(&id, tokens)| {
            let has = |word: &&Vec<String>| word.iter().any(|token| tokens.contains(token.as_str()));
            let found: Vec<_> = self.query.words.iter().zip(&self.weights).filter(|(word, _)| has(word)).collect();
            let length = 1.0 + 1.2 * (0.7 + 0.3 * tokens.len() as f64 / USUAL_BYTES);
            let score = found.iter().map(|(_, weight)| *weight).sum::<f64>() / length;
            (found.len() >= least.min(self.weights.len()).max(1)).then_some((
                found.len() == self.weights.len(),
                score,
                id,
            ))
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by(|one, other| other.0.cmp(&one.0).then(other.1.total_cmp(&one.1)).then(other.2.cmp(&one.2)));
        scored.into_iter().map(|(.., id)| id).collect()
    }
}

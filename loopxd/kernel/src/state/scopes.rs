//! Write scopes, and which of them could match the same path.
//!
//! It errs towards yes: only the directories before a wildcard count.

use std::collections::BTreeSet;

use loopx_proto::CardId;

use super::index::mark;

/// None for an exclusion, which overlaps nothing.
fn literal(glob: &str) -> Option<impl Iterator<Item = &str>> {
    let parts = glob.split('/').filter(|part| !matches!(*part, "" | "."));
    (!glob.starts_with('!')).then(|| parts.take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])))
}

pub(crate) fn scopes_overlap(one: &str, other: &str) -> bool {
    literal(one).zip(literal(other)).is_some_and(|(one, other)| one.zip(other).all(|(one, other)| one == other))
}

/// Each part ends with a slash, so two scopes overlap if one's stem starts with the other's.
fn stem(glob: &str) -> Option<String> {
    Some(literal(glob)?.flat_map(|part| [part, "/"]).collect())
}

/// The scopes of some cards, by their stems.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Scopes(BTreeSet<(String, CardId)>);

impl Scopes {
    pub(super) fn mark(&mut self, globs: &[String], id: CardId, present: bool) {
        for stem in globs.iter().filter_map(|glob| stem(glob)) {
            mark(&mut self.0, (stem, id), present);
        }
    }

    /// A card that `counts` and has a scope that overlaps this one.
    pub(crate) fn overlapping(&self, glob: &str, counts: impl Fn(CardId) -> bool) -> Option<CardId> {
        self.0.first()?;
        let own = stem(glob)?;
        let from = |stem: &str| self.0.range((stem.to_owned(), CardId(0))..);
        let parents = own.rmatch_indices('/').skip(1).map(|(end, _)| &own[..=end]).chain([""]);
        let above = parents.flat_map(|parent| from(parent).take_while(move |(stem, _)| stem == parent));
        let below = from(&own).take_while(|(stem, _)| stem.starts_with(&own));
        below.chain(above).map(|&(_, id)| id).find(|&id| counts(id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_exactly_the_scopes_that_overlap() {
        let globs =
            ["**", "a", "./a//", "a/*.rs", "a/b", "a/b/c", "a/bc", "a-b", "ab", "ab/*/c", "b/{c,d}", "!a", "é/x"];
        let mut scopes = Scopes::default();
        for (n, glob) in (1..).zip(globs) {
            scopes.mark(&[glob.to_owned()], CardId(n), true);
        }
        for (one, (n, other)) in globs.iter().flat_map(|one| (1..).zip(globs).map(move |other| (one, other))) {
            let found = scopes.overlapping(one, |id| id == CardId(n));
            assert_eq!(found.is_some(), scopes_overlap(one, other), "{one} and {other}");
        }
    }
}

//! Ready cards in their order, grouped so that a rule can pass over a whole group at once.

use std::collections::{BTreeMap, BTreeSet};

use loopx_proto::{CardId, Key};

/// Priority, then place in the queue.
pub(crate) type Rank = (u8, u64, CardId);

/// Cards that differ only in their write scopes.
#[derive(Debug, Clone, Default, PartialEq)]
struct Queue {
    by_scopes: BTreeMap<Vec<String>, BTreeSet<Rank>>,
    /// The first card of each of those groups.
    heads: BTreeSet<Rank>,
}

impl Queue {
    fn mark(&mut self, scopes: &[String], rank: Rank, present: bool) {
        let group = self.by_scopes.entry(scopes.to_vec()).or_default();
        if let Some(head) = group.first() {
            self.heads.remove(head);
        }
        super::index::mark(group, rank, present);
        match group.first() {
            Some(&head) => drop(self.heads.insert(head)),
            None => drop(self.by_scopes.remove(scopes)),
        }
    }
}

/// The ready cards of one audience, queued by the sorted list of capabilities that they need.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Lanes(BTreeMap<Vec<Key>, Queue>);

impl Lanes {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn mark(&mut self, needs: &[Key], scopes: &[String], rank: Rank, present: bool) {
        let queue = self.0.entry(needs.to_vec()).or_default();
        queue.mark(scopes, rank, present);
        if queue.heads.is_empty() {
            self.0.remove(needs);
        }
    }

    /// Each lane's capabilities and first card.
    pub(crate) fn heads(&self) -> impl Iterator<Item = (&[Key], Rank)> {
        self.0.iter().filter_map(|(needs, queue)| Some((needs.as_slice(), *queue.heads.first()?)))
    }

    /// Each lane's capabilities, and its cards in groups that are each in order.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&[Key], &BTreeSet<Rank>)> {
        self.0.iter().flat_map(|(needs, queue)| queue.by_scopes.values().map(|group| (needs.as_slice(), group)))
    }

    /// The first card that needs no more than `has`, which is sorted, and whose write scopes are `free`.
    pub(crate) fn best(&self, has: &[Key], free: &impl Fn(CardId) -> bool) -> Option<Rank> {
        self.best_below(&mut Vec::new(), has, free)
    }

    /// Walks the sorted keys as a trie, so lanes that need anything else are never visited.
    fn best_below(&self, prefix: &mut Vec<Key>, rest: &[Key], free: &impl Fn(CardId) -> bool) -> Option<Rank> {
        let (needs, queue) =
            self.0.range::<Vec<Key>, _>(&*prefix..).next().filter(|(needs, _)| needs.starts_with(prefix))?;
        let here =
            (needs.len() == prefix.len()).then(|| queue.heads.iter().copied().find(|&(_, _, id)| free(id))).flatten();
        let below = (0..rest.len()).filter_map(|i| {
            prefix.push(rest[i].clone());
            let best = self.best_below(prefix, &rest[i + 1..], free);
            prefix.pop();
            best
        });
        below.chain(here).min()
    }
}

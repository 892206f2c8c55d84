//! No card may wait for itself, however far round.

use std::collections::BTreeSet;

use loopx_proto::{CardId, ErrorCode, Refusal};

use super::Draft;
use crate::{Result, text};

impl Draft<'_> {
    /// A depth-first search from each changed todo. It keeps its own stack, because chains can be long.
    pub(super) fn refuse_cycles(&self) -> Result<()> {
        // Old cards wait only for old cards, so unless one of them changes, a cycle has new cards alone.
        let old_cards_change = self.edges.keys().any(|id| id.0 <= self.goal.last_card);
        let edges = |id: CardId| -> &[CardId] {
            let old = || self.goal.cards.get(&id).filter(|_| old_cards_change)?.terms().map(|terms| &terms.after);
            self.edges.get(&id).or_else(old).map_or(&[], Vec::as_slice)
        };
        let (mut cleared, mut on_path) = (BTreeSet::new(), BTreeSet::new());
        for &root in self.edges.keys() {
            let mut path = vec![(root, edges(root).iter())];
            on_path.insert(root);
            while let Some((id, rest)) = path.last_mut() {
                match rest.next() {
                    None => {
                        on_path.remove(id);
                        cleared.insert(*id);
                        path.pop();
                    }
                    Some(next) if cleared.contains(next) => {}
                    Some(&next) if on_path.insert(next) => path.push((next, edges(next).iter())),
                    Some(next) => {
                        let cycle = path.iter().map(|(id, _)| *id).skip_while(|id| id != next).map(|id| self.label(id));
                        let message = format!("these cards would wait for each other: {}", text::list(cycle));
                        return Err(Refusal::new(ErrorCode::DependencyCycle, message));
                    }
                }
            }
        }
        Ok(())
    }
}

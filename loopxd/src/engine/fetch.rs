//! Hands a command what memory does not hold: closed work and facts. If the batch would change that, it commits first.

use std::path::Path;

use loopx_kernel::{Archive, FactState, Lookups, Stream};
use loopx_proto::{GoalId, Refusal};

use super::{Engine, State, change::Needs};
use crate::store::Log;

/// A directory by which a caller names a project.
pub(crate) enum Site {
    Exactly(String),
    /// Outside git, only the goals and facts that exist say where a project begins.
    Within(String),
}

impl Site {
    pub(crate) fn into_path(self) -> String {
        let (Self::Exactly(path) | Self::Within(path)) = self;
        path
    }
}

impl State {
    pub(crate) fn home_of(&self, site: &Site) -> String {
        let is_home = |path: &&str| {
            self.kernel.libraries().get(path).is_some()
                || self.kernel.goals().any(|goal| goal.project().home() == *path)
        };
        match site {
            Site::Exactly(home) => home.clone(),
            Site::Within(path) => {
                Path::new(path).ancestors().filter_map(Path::to_str).find(is_home).unwrap_or(path).to_owned()
            }
        }
    }
}

impl<S: Log> Engine<S> {
    pub(super) async fn fetch(&mut self, goal: Option<&GoalId>, needs: Needs) -> Result<Archive, Refusal> {
        let mut archive = match goal {
            Some(goal) => self.fetch_closed(goal, needs.closed).await?,
            None => Archive::default(),
        };
        let library = self.state.kernel.libraries().get(&needs.home).filter(|library| !library.is_damaged());
        let Some((stream, records)) = library.map(|library| (library.stream().to_owned(), library.revision())) else {
            return Ok(archive);
        };
        archive.facts = self.store.facts(&stream, &needs.facts).await?;
        let names: Vec<_> = archive.facts.values().flat_map(FactState::names).chain(needs.facts.clone()).collect();
        if self.batch.rows.change_facts(&stream, needs.cue.is_none().then_some(&names)) {
            self.commit().await?;
            archive.facts = self.store.facts(&stream, &needs.facts).await?;
        }
        if let Some(cue) = needs.cue {
            // A turn without its reminders is better than no turn.
            let recalled = self.store.recall(&stream, records, &cue.text).await;
            archive.recalled = (
                cue.card,
                recalled.inspect_err(|error| tracing::warn!(%error, "cannot recall facts")).unwrap_or_default(),
            );
        }
        Ok(archive)
    }

    async fn fetch_closed(&mut self, goal: &GoalId, lookups: Lookups) -> Result<Archive, Refusal> {
        let (mut archive, mut wanted) = (Archive::default(), lookups.cards);
        let retired = |state: &State, id| state.kernel.stream(goal).is_some_and(|goal| goal.has_retired(id));
        wanted.retain(|&id| retired(&self.state, id));
        if (!wanted.is_empty() || lookups.turn.or(lookups.other_turn).is_some()) && self.batch.rows.has_retired(goal) {
            self.commit().await?;
        }
        if let Some(turn) = lookups.turn {
            archive.turn = self.store.ended_turn(goal, turn).await?;
            wanted.extend(archive.turn.as_ref().and_then(|turn| turn.report.card).filter(|_| lookups.turns_card));
        }
        if let Some(turn) = lookups.other_turn {
            archive.other_turn = self.store.ended_turn(goal, turn).await?;
        }
        while !wanted.is_empty() {
            let cards = self.store.closed_cards(goal, &wanted).await?;
            wanted = cards.iter().filter_map(|card| card.closing.superseded_by).collect();
            archive.cards.extend(cards.into_iter().map(|card| (card.id(), card)));
            wanted.retain(|&id| retired(&self.state, id) && !archive.cards.contains_key(&id));
        }
        Ok(archive)
    }
}

//! A goal's open work in columns, and its ledgers over time.

use std::collections::BTreeSet;

use loopx_proto::{Board, BoardCard, Card, CardId, Column, Dur, Hold, Key, Period, Standing, Time, UsageSeries};

use crate::{View, state::Shelf, text::shorten};

const TEXT_SHOWN: usize = 500;

/// Those that lack only a taker or a slot stand between the two lists.
const STUCK: [Standing; 6] = [
    Standing::Unsettled,
    Standing::ProviderMissing,
    Standing::DependencyCancelled,
    Standing::Stale,
    Standing::DecisionUnasked,
    Standing::Gated,
];
const PATIENT: [Standing; 3] = [Standing::WaitingForCards, Standing::Watching, Standing::WaitingForTime];

pub fn on_board(mut card: Card) -> BoardCard {
    card.todo.untrusted.clear();
    card.todo.effect.iter_mut().for_each(|effect| drop(effect.request.content.take()));
    BoardCard { card: Card { text: shorten(&card.text, TEXT_SHOWN), ..card }, held_by: Vec::new() }
}

impl View<'_> {
    /// The column `done` has only its total, since its cards are in the archive.
    pub fn board(&self, limit: usize) -> Board {
        let goal = self.goal;
        let active: Vec<_> = goal.agents.iter().filter(|(_, agent)| !agent.paused).collect();
        let offered: BTreeSet<&Key> = active.iter().flat_map(|(_, agent)| &agent.profile.capabilities).collect();
        let (mut ready, mut untaken) = (Firsts::default(), Firsts::default());
        for (audience, lanes) in &goal.index.ready {
            let has_room = goal.pool_has_room(audience.pool.as_ref());
            for (needs, group) in lanes.all() {
                let has_all = |has: &[Key]| needs.iter().all(|need| has.contains(need));
                let takeable = has_room
                    && needs.iter().all(|need| offered.contains(need))
                    && active.iter().any(|(id, agent)| audience.admits(id) && has_all(&agent.profile.capabilities))
                    && group.first().is_some_and(|&(_, _, id)| goal.scope_rival(id).is_none());
                if takeable { &mut ready } else { &mut untaken }.add(group, limit);
            }
        }

        let shelves = |standings: &'static [Standing]| standings.iter().map(|&it| goal.shelf(Shelf::Standing(it)));
        let ids = shelves(&STUCK).flatten().copied().chain(untaken.ids()).chain(shelves(&PATIENT).flatten().copied());
        let total = untaken.total + shelves(&STUCK).chain(shelves(&PATIENT)).map(BTreeSet::len).sum::<usize>();
        let mut waiting = self.column(ids.take(limit), total);
        for item in &mut waiting.items {
            let id = item.card.id;
            let mut holds = self.explain_card(id).map(|explanation| explanation.items).unwrap_or_default();
            // If the card itself is free, the agents that could take it say why they do not.
            if holds.iter().any(|hold| hold.row.is_some()) {
                holds.retain(|hold| hold.row.is_some());
            }
            let words =
                |hold: Hold| if hold.row.is_some() { format!("{}: {}", hold.subject, hold.rule) } else { hold.rule };
            item.held_by = holds.into_iter().take(3).map(words).collect();
        }
        let running = || shelves(&[Standing::Leased, Standing::WithProvider]);
        Board {
            ready: self.column(ready.ids(), ready.total),
            running: self.column(running().flatten().copied().take(limit), running().map(BTreeSet::len).sum()),
            waiting,
            done: Column { items: Vec::new(), total: goal.counts.done },
        }
    }

    fn column(&self, ids: impl Iterator<Item = CardId>, total: usize) -> Column {
        Column { items: ids.filter_map(|id| self.open_card(id)).map(on_board).collect(), total: total as u64 }
    }

    pub fn usage(&self, since: Option<Time>, periods: u64) -> UsageSeries {
        let (budget, now) = (self.goal.charter.budget.clone(), self.outside.now);
        let start = since.map_or(now - budget.window, |wall| self.outside.log_time(wall)).min(now);
        let edge = |n: u64| start + Dur(now.since(start).0 * n / periods);
        let periods = (0..periods).map(|n| self.period(edge(n), edge(n + 1))).collect();
        UsageSeries { budget, total: self.period(start, now), periods }
    }

    fn period(&self, from: Time, to: Time) -> Period {
        let goal = self.goal;
        let [all, progress, fruitless] =
            [&goal.ledger, &goal.progress, &goal.fruitless].map(|ledger| ledger.between(from, to).into());
        Period { from, to, all, progress, fruitless }
    }
}

/// The first few ranks of several ordered groups, and how many they hold in all.
#[derive(Default)]
struct Firsts {
    ranks: BTreeSet<(u8, u64, CardId)>,
    total: usize,
}

impl Firsts {
    fn add(&mut self, group: &BTreeSet<(u8, u64, CardId)>, limit: usize) {
        self.total += group.len();
        for rank in group {
            if self.ranks.len() == limit {
                if self.ranks.last().is_none_or(|last| last < rank) {
                    return;
                }
                self.ranks.pop_last();
            }
            self.ranks.insert(*rank);
        }
    }

    fn ids(&self) -> impl Iterator<Item = CardId> {
        self.ranks.iter().map(|&(_, _, id)| id)
    }
}

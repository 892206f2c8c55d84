//! The cards of a goal in the order in which they were made, which gives them their ids.

use std::collections::BTreeMap;

use loopx_proto::{CardClass, CardId, Time};

use crate::python::source::Todo;

#[derive(Clone, Copy)]
pub(super) struct Numbered<'a> {
    pub(super) id: CardId,
    pub(super) todo: &'a Todo,
    pub(super) created_at: Time,
}

pub(super) struct Deck<'a> {
    pub(super) cards: Vec<Numbered<'a>>,
    places: BTreeMap<&'a str, usize>,
    /// For each card, the place of the one that stands for it now.
    current: Vec<usize>,
    now: Time,
}

impl<'a> Deck<'a> {
    pub(super) fn of(todos: &'a [Todo], now: Time) -> Self {
        // The log has no entry for a successor, which was made when the todo before it closed.
        let mut born = BTreeMap::new();
        for (todo, at) in todos.iter().filter_map(|todo| Some((todo, todo.completed_at?))) {
            born.extend(todo.successors.iter().chain(&todo.superseded_by).map(|id| (id.as_str(), at)));
        }
        let made = |todo: &Todo| {
            let bounds = [born.get(todo.id.as_str()).copied(), todo.updated_at, todo.completed_at];
            todo.added_at.or(bounds.into_iter().flatten().min())
        };
        let first = todos.iter().filter_map(made).min().unwrap_or(now);
        let own: BTreeMap<_, _> =
            todos.iter().enumerate().map(|(place, it)| (it.id.as_str(), (made(it).unwrap_or(first), place))).collect();

        let mut ranked: Vec<_> = (todos.iter())
            .map(|todo| {
                // A gate is added after the todo that it holds.
                let (own, held) = (own[todo.id.as_str()], todo.unblocks.as_deref().and_then(|id| own.get(id)));
                match held.filter(|&&held| todo.class == CardClass::UserGate && held > own) {
                    Some(&held) => ((held, true), todo),
                    None => ((own, false), todo),
                }
            })
            .collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        // Closing times are in whole seconds, so a finer time of creation could be the later one.
        let whole = |Time(millis)| Time(millis - millis.rem_euclid(1_000));
        let cards: Vec<_> = (ranked.into_iter().zip(1..))
            .map(|((((at, _), _), todo), id)| Numbered { id: CardId(id), todo, created_at: whole(at).min(now) })
            .collect();
        let places = cards.iter().enumerate().map(|(place, card)| (card.todo.id.as_str(), place)).collect();
        let mut deck = Self { current: Vec::new(), cards, places, now };
        deck.current = deck.follow_heirs();
        deck
    }

    /// Each line of heirs is walked once, and one that comes round to itself ends there.
    fn follow_heirs(&self) -> Vec<usize> {
        let mut current = vec![None; self.cards.len()];
        for start in 0..self.cards.len() {
            let (mut line, mut place) = (Vec::new(), start);
            while current[place].is_none() {
                current[place] = Some(place);
                line.push(place);
                place = self.heir(self.cards[place]).map_or(place, |heir| heir.id.0 as usize - 1);
            }
            let end = current[place];
            line.into_iter().for_each(|place| current[place] = end);
        }
        current.into_iter().flatten().collect()
    }

    pub(super) fn get(&self, id: &str) -> Option<Numbered<'a>> {
        Some(self.cards[*self.places.get(id)?])
    }

    /// The card, or the last of its heirs.
    pub(super) fn current(&self, id: &str) -> Option<Numbered<'a>> {
        Some(self.cards[self.current[*self.places.get(id)?]])
    }

    pub(super) fn heir(&self, card: Numbered<'_>) -> Option<Numbered<'a>> {
        self.get(card.todo.superseded_by.as_ref()?).filter(|heir| !card.todo.is_open() && heir.id != card.id)
    }

    /// Never before it or its heir was made, and never after now.
    pub(super) fn closed_at(&self, card: Numbered<'_>) -> Option<Time> {
        let said = card.todo.completed_at.or(card.todo.updated_at);
        let earliest = [said, Some(card.created_at), self.heir(card).map(|heir| heir.created_at)];
        earliest.into_iter().flatten().max().filter(|_| !card.todo.is_open()).map(|at| at.min(self.now))
    }
}

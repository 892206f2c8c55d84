//! What the owner is told was left out or changed.

use std::collections::{BTreeMap, BTreeSet};

use loopx_kernel::shorten;
use loopx_proto::{CardId, joined};

const CARDS_NAMED: usize = 20;
const LONGEST_LINE: usize = 1_000;

#[derive(Default)]
pub(super) struct Notes {
    on_goal: Vec<String>,
    /// What is true of many cards is said once.
    on_cards: BTreeMap<String, BTreeSet<CardId>>,
}

impl Notes {
    pub(super) fn goal(&mut self, note: impl Into<String>) {
        self.on_goal.push(note.into());
    }

    pub(super) fn card(&mut self, card: CardId, note: impl Into<String>) {
        self.on_cards.entry(note.into()).or_default().insert(card);
    }

    /// `text`, cut to a limit if it must be.
    pub(super) fn cut(&mut self, card: CardId, what: &str, text: &str, limit: usize) -> String {
        if text.len() > limit {
            self.card(card, format!("the {what} after its first {limit} bytes"));
        }
        shorten(text, limit)
    }

    pub(super) fn into_lines(self) -> Vec<String> {
        let mut on_cards: Vec<_> = self.on_cards.into_iter().collect();
        on_cards.sort_by_key(|(_, cards)| cards.first().copied());
        let on_cards = on_cards.into_iter().map(|(note, cards)| {
            let named = joined(cards.iter().take(CARDS_NAMED));
            match cards.len().saturating_sub(CARDS_NAMED) {
                0 => format!("{named}: {note}"),
                more => format!("{named} and {more} more: {note}"),
            }
        });
        self.on_goal.into_iter().chain(on_cards).map(|line| shorten(&line, LONGEST_LINE)).collect()
    }
}

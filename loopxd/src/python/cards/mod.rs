//! What each card means here. Whatever held a card there goes on holding it, if need be by a new gate.

mod gates;
mod order;
mod terms;

use std::{collections::BTreeMap, path::Path};

use loopx_kernel::{AdoptClosing, AdoptedCard};
use loopx_proto::{
    Actor, CardClass, CardId, CardStatus, Dur, GateDecision, NewGate, NewTodo, Scope, Time, joined, limits,
};

use self::{
    gates::Gates,
    order::{Deck, Numbered},
};
use super::{
    Notes,
    charter::Charter,
    source::{self, Condition, Outcome, Status},
};
use crate::protected::Globs;

const DEFAULT_PRIORITY: u8 = 1;
const LAST_PRIORITY: u8 = 3;
const DEFAULT_CADENCE: Dur = Dur::hours(1);

pub(super) struct Planned {
    pub(super) id: CardId,
    /// Its id there.
    pub(super) source: String,
    pub(super) created_at: Time,
    pub(super) card: AdoptedCard,
    pub(super) priority: u8,
    /// Sorted. Some may be made later than it.
    pub(super) after: Vec<CardId>,
    pub(super) closing: Option<(Time, AdoptClosing)>,
    /// What held it there and cannot here. Each completes the sentence "in the Python LoopX it …".
    pub(super) holds: Vec<String>,
}

struct Planner<'a> {
    deck: Deck<'a>,
    gates: Gates,
    charter: &'a Charter,
    /// For each card, the open ones that say that they unblock it.
    unblockers: BTreeMap<CardId, Vec<Numbered<'a>>>,
    /// The goal's write scope.
    boundary: Option<Globs>,
    now: Time,
    notes: &'a mut Notes,
}

/// In the order of their ids, which is that of their creation.
pub(super) fn plan(source: &source::Goal, charter: &Charter, now: Time, notes: &mut Notes) -> Vec<Planned> {
    let deck = Deck::of(&source.todos, now);
    let mut unblockers = BTreeMap::<_, Vec<_>>::new();
    for card in deck.cards.iter().filter(|card| card.todo.is_open()) {
        if let Some(held) = card.todo.unblocks.as_ref().and_then(|id| deck.current(id)).filter(|it| it.id != card.id) {
            unblockers.entry(held.id).or_default().push(*card);
        }
    }
    let scope = Some(&source.entry.write_scope).filter(|scope| !scope.is_empty());
    let boundary = scope.and_then(|scope| Globs::new(Path::new(&charter.project.directory), scope).ok());
    let (cards, gates) = (deck.cards.clone(), Gates::of(&deck, charter, notes));
    let mut planner = Planner { deck, gates, charter, unblockers, boundary, now, notes };
    let mut planned: Vec<_> = cards.iter().map(|&card| planner.plan(card)).collect();

    // An agent here may word the same result differently, which must not pass for the change that a todo waits for.
    for card in cards.iter().filter(|card| card.todo.is_open()) {
        if let Some(Condition::Changed(monitor, _)) = &card.todo.condition
            && let Some(monitor) = planner.deck.get(monitor)
            && let AdoptedCard::Monitor { last, .. } = &mut planned[monitor.id.0 as usize - 1].card
            && last.take().is_some()
        {
            planner.notes.card(monitor.id, "its last result: the next is its baseline");
        }
    }
    planned
}

impl Planner<'_> {
    fn plan(&mut self, numbered: Numbered<'_>) -> Planned {
        let Numbered { id, todo, created_at } = numbered;
        let (text, mut waits) = (self.text(numbered), terms::Waits::default());
        let card = match todo.class {
            CardClass::AdvancementTask => {
                let terms = self.terms(numbered, &mut waits);
                AdoptedCard::Listed(Box::new(NewTodo { text, class: None, terms }))
            }
            CardClass::UserGate => {
                let scope = self.gates.scope(id).clone();
                AdoptedCard::Gate(NewGate { question: text, options: Vec::new(), scope })
            }
            CardClass::ContinuousMonitor => self.monitor(numbered, text, &mut waits.holds),
            class => AdoptedCard::Listed(Box::new(NewTodo { class: Some(class), ..NewTodo::new(text) })),
        };
        if todo.class != CardClass::AdvancementTask && todo.is_open() {
            self.note_lost_terms(numbered);
        }
        if let Some(class) = &todo.odd_class {
            self.notes.card(id, format!("its class was {class}, and is {}", todo.class));
        }
        if todo.priority > Some(LAST_PRIORITY) {
            self.notes.card(id, "P4 is P3 here");
        }
        if !todo.rest.is_empty() {
            self.notes.card(id, joined(&todo.rest));
        }
        Planned {
            id,
            source: todo.id.clone(),
            created_at,
            card,
            priority: todo.priority.unwrap_or(DEFAULT_PRIORITY).min(LAST_PRIORITY),
            after: waits.after.into_iter().collect(),
            closing: self.deck.closed_at(numbered).map(|at| (at, self.closing(numbered))),
            holds: if todo.is_open() { waits.holds } else { Vec::new() },
        }
    }

    /// An open card has no other place for what was said about it.
    fn text(&mut self, Numbered { id, todo, .. }: Numbered<'_>) -> String {
        let remarks = [("Note", &todo.note), ("Reason", &todo.reason), ("Evidence", &todo.evidence)];
        let remarks = remarks.into_iter().filter_map(|(label, it)| Some(format!("{label}: {}", it.as_ref()?)));
        let parts: Vec<_> = [todo.text.clone()].into_iter().chain(remarks.filter(|_| todo.is_open())).collect();
        self.notes.cut(id, "text", &parts.join("\n\n"), limits::CARD_TEXT)
    }

    fn monitor(&mut self, card: Numbered<'_>, text: String, holds: &mut Vec<String>) -> AdoptedCard {
        let (Numbered { id, todo, created_at }, watch) = (card, &card.todo.watch);
        if todo.is_open() {
            if watch.every.is_none() {
                self.notes.card(id, format!("it has no usable cadence, so it is due every {DEFAULT_CADENCE}"));
            }
            if watch.expires_at.is_some() {
                self.notes.card(id, "its expiry is its patience, which a change renews");
            }
            if let Status::Aside(how) = &todo.status {
                holds.push(format!("was {how}"));
            } else if todo.condition.is_some() || !todo.decisions.is_empty() {
                holds.push("waited for a condition or a decision, which a monitor cannot".to_owned());
            }
            let on_it = |gate: &Numbered<'_>| *self.gates.scope(gate.id) == Scope::Todo(id.into());
            let unblockers = self.unblockers.get(&id).into_iter().flatten();
            let elsewhere = unblockers.filter(|it| it.todo.class == CardClass::UserGate && !on_it(it));
            holds.extend(elsewhere.map(|gate| format!("waited for {}", gate.id)));
        }
        AdoptedCard::Monitor {
            text,
            every: watch.every.unwrap_or(DEFAULT_CADENCE),
            patience: watch.expires_at.map(|end| end.since(created_at).max(Dur(1))),
            due: watch.due.or_else(|| Some(watch.last.as_ref()?.0 + watch.every?)),
            last: watch.last.clone(),
        }
    }

    /// Only a todo has terms here.
    fn note_lost_terms(&mut self, Numbered { id, todo, .. }: Numbered<'_>) {
        let is_monitor = todo.class == CardClass::ContinuousMonitor;
        let terms = [
            ("claim", todo.claimed_by.is_some()),
            ("exclusions", !todo.excluded.is_empty()),
            ("capabilities", !todo.capabilities.is_empty()),
            ("decisions", !todo.decisions.is_empty()),
            ("write scopes", !todo.write_scopes.is_empty()),
            ("check", todo.needs_check || todo.check.is_some()),
            ("condition", todo.condition.is_some()),
            ("status", todo.status != Status::Open && !is_monitor),
        ];
        let lost = joined(terms.iter().filter(|(_, present)| *present).map(|(name, _)| name));
        if !lost.is_empty() {
            self.notes.card(id, format!("its {lost}, for which a {} has no place", todo.class));
        }
    }

    fn closing(&mut self, card: Numbered<'_>) -> AdoptClosing {
        let (Numbered { id, todo, .. }, heir) = (card, self.deck.heir(card));
        // A supersede with no successor leaves only this note.
        let note = todo.note.as_deref().filter(|note| *note != "superseded");
        let withdrawn = todo.superseded_by.is_some() || note != todo.note.as_deref();
        let (status, decision) = match todo.outcome.map(|outcome| (outcome, todo.class == CardClass::UserGate)) {
            _ if heir.is_some() => (CardStatus::Superseded, None),
            Some((Outcome::Approve, true)) => (CardStatus::Done, Some(GateDecision::Approve)),
            Some((Outcome::Reject, true)) => (CardStatus::Cancelled, Some(GateDecision::Reject)),
            Some((Outcome::Reject | Outcome::Cancel, _)) => (CardStatus::Cancelled, None),
            _ if withdrawn => {
                self.notes.card(id, "it was superseded by no card, so it is cancelled");
                (CardStatus::Cancelled, None)
            }
            _ => (CardStatus::Done, None),
        };
        let too_long = todo.evidence.as_deref().filter(|evidence| evidence.len() > limits::REFERENCE);
        let recorded = decision.and(todo.actor.as_ref()).map(|agent| format!("{agent} recorded this answer"));
        let said: Vec<_> =
            [recorded.as_deref(), todo.reason.as_deref(), note, too_long].into_iter().flatten().collect();
        AdoptClosing {
            goal: self.charter.goal.clone(),
            card: id,
            by: if todo.actor.is_some() { Actor::Agent } else { Actor::Owner },
            status,
            reason: Some(self.notes.cut(id, "reason", &said.join("\n\n"), limits::SUMMARY)),
            superseded_by: heir.map(|heir| heir.id),
            decision,
            evidence: todo.evidence.iter().map(|it| loopx_kernel::shorten(it, limits::REFERENCE)).collect(),
        }
    }
}

//! What each gate holds. There a gate may name an agent, a todo and a decision at once, and here it has one scope.

use std::collections::{BTreeMap, BTreeSet};

use loopx_proto::{CardClass, CardId, Key, Scope};

use super::order::{Deck, Numbered};
use crate::python::{
    Notes,
    charter::Charter,
    names,
    source::{DecisionScope, Outcome},
};

/// From the narrowest. A decision answers for those of its own breadth and less.
const BREADTHS: [&str; 5] = ["action", "lane", "goal", "project", "global"];
/// An answer at one of these stands, for later todos too.
const STANDING: &[&str] = BREADTHS.split_at(2).1;

/// How a todo waits for the owner's answer.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wait {
    Decision(Key),
    Gate(CardId),
}

pub(super) struct Gates {
    scopes: BTreeMap<CardId, Scope>,
    /// The decisions that are asked for, or that the owner has granted.
    answers: BTreeMap<DecisionScope, BTreeSet<Wait>>,
    /// For each card that a gate named, the gate that was answered last, if it was rejected.
    rejections: BTreeMap<CardId, Option<CardId>>,
}

impl Gates {
    pub(super) fn of(deck: &Deck<'_>, charter: &Charter, notes: &mut Notes) -> Self {
        let all = || deck.cards.iter().copied().filter(|card| card.todo.class == CardClass::UserGate);
        let mut answered: Vec<_> = all().filter(|gate| gate.todo.outcome.is_some() && !gate.todo.is_open()).collect();
        // Of two answers at one time, the refusal counts.
        answered.sort_by_key(|gate| (gate.todo.completed_at, gate.todo.outcome != Some(Outcome::Approve)));
        let latest: BTreeMap<_, _> =
            answered.iter().filter_map(|gate| Some((gate.todo.decides.as_ref()?, gate.id))).collect();

        let rejections = answered.iter().filter_map(|gate| {
            let rejected = (gate.todo.outcome == Some(Outcome::Reject)).then_some(gate.id);
            Some((deck.get(gate.todo.unblocks.as_ref()?)?.id, rejected))
        });

        let mut gates = Self { scopes: BTreeMap::new(), answers: BTreeMap::new(), rejections: rejections.collect() };
        for gate @ Numbered { id, todo, .. } in all() {
            let approved = !todo.is_open() && todo.outcome == Some(Outcome::Approve);
            let stands = |it: &DecisionScope| STANDING.contains(&&*it.breadth) && latest.get(it) == Some(&id);
            let grants = approved
                && todo.actor.is_none()
                && todo.global
                && todo.unblocks.is_none()
                && todo.decides.as_ref().is_some_and(stands);
            match &todo.actor {
                Some(agent) if approved => {
                    notes.card(id, format!("{agent} recorded its approval, which grants no decision to other todos"))
                }
                None if approved && !grants && todo.decides.is_some() => {
                    notes.card(id, "its approval grants no decision to other todos");
                }
                _ => {}
            }

            let scope = match todo.decides.as_ref().map(key) {
                Some(key) if grants => Scope::Decision(key),
                _ if todo.global => Scope::Global,
                Some(key) if !approved => Scope::Decision(key),
                _ => narrowest(gate, deck, charter, notes),
            };
            if let Some(agent) = todo.blocks_agent.as_ref().filter(|_| todo.is_open())
                && matches!(scope, Scope::Decision(_) | Scope::Todo(_))
            {
                notes.card(id, format!("it holds its todos for every agent, and not {agent}'s other work"));
            }
            if let Some(decision) = todo.decides.as_ref().filter(|_| grants || todo.is_open()) {
                let wait = if let Scope::Decision(key) = &scope { Wait::Decision(key.clone()) } else { Wait::Gate(id) };
                gates.answers.entry(decision.clone()).or_default().insert(wait);
            }
            gates.scopes.insert(id, scope);
        }
        gates
    }

    pub(super) fn scope(&self, gate: CardId) -> &Scope {
        &self.scopes[&gate]
    }

    pub(super) fn rejection_of(&self, card: CardId) -> Option<CardId> {
        *self.rejections.get(&card)?
    }

    /// Keys match exactly here, so a todo waits for each answer that would have covered what it needs.
    pub(super) fn waits_for(&self, needed: &DecisionScope) -> Vec<Wait> {
        let wider = BREADTHS.into_iter().skip_while(|breadth| *breadth != needed.breadth).skip(1);
        let covering = [needed.breadth.as_str()].into_iter().chain(wider).flat_map(|breadth| {
            [needed.subject.as_str(), "*"].map(|subject| DecisionScope {
                kind: needed.kind.clone(),
                breadth: breadth.to_owned(),
                subject: subject.to_owned(),
            })
        });
        let waits: Vec<_> = covering.filter_map(|it| self.answers.get(&it)).flatten().cloned().collect();
        if waits.is_empty() { vec![Wait::Decision(key(needed))] } else { waits }
    }
}

pub(super) fn key(decision: &DecisionScope) -> Key {
    names::key(&decision.to_string())
}

/// The scope of a gate that is neither global nor a question about a decision.
fn narrowest(gate: Numbered<'_>, deck: &Deck<'_>, charter: &Charter, notes: &mut Notes) -> Scope {
    let Numbered { id, todo, created_at } = gate;
    if let Some(named) = &todo.unblocks {
        let target = if todo.is_open() { deck.current(named) } else { deck.get(named) };
        let target = target.filter(|it| {
            let outlasts = deck.closed_at(*it).is_none_or(|closed| !todo.is_open() && closed >= created_at);
            outlasts && matches!(it.todo.class, CardClass::AdvancementTask | CardClass::ContinuousMonitor)
        });
        match target {
            Some(target) if target.id < id => return Scope::Todo(target.id.into()),
            None if todo.is_open() => notes.card(id, "it names no open todo, so it holds none"),
            _ => {}
        }
        // A key that no todo needs. One that was made later names the gate in `after`.
        return Scope::Decision(names::key(&todo.id));
    }
    let agent = todo.blocks_agent.as_ref().or(todo.claimed_by.as_ref()).and_then(|name| charter.agents.get(name));
    if agent.is_none() && todo.is_open() {
        notes.card(id, "it names no registered agent, todo or decision, so it is global");
    }
    agent.cloned().map_or(Scope::Global, Scope::Agent)
}

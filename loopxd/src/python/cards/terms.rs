//! When and by whom a todo may be done.

use std::{collections::BTreeSet, path::Path};

use loopx_proto::{AgentId, CardClass, CardId, Key, Scope, TodoTerms};

use super::{
    Planner,
    gates::{self, Wait},
    order::Numbered,
};
use crate::python::{
    names,
    source::{Condition, Status},
};

/// See the fields of the same names in [`super::Planned`].
#[derive(Default)]
pub(super) struct Waits {
    pub(super) after: BTreeSet<CardId>,
    pub(super) holds: Vec<String>,
}

impl Planner<'_> {
    /// All but `after`, which may have to follow later.
    pub(super) fn terms(&mut self, card: Numbered<'_>, waits: &mut Waits) -> TodoTerms {
        let Numbered { id, todo, .. } = card;
        let mut capabilities: Vec<_> = todo.capabilities.iter().map(|name| names::key(name)).collect();
        let mut resume_at = None;
        match &todo.condition {
            Some(Condition::Done(other)) => self.wait_until_done(card, other, waits),
            Some(Condition::Changed(monitor, seen)) => match self.deck.get(monitor) {
                Some(it) if seen.is_some_and(|seen| it.todo.watch.changes > seen) => {}
                Some(it) if it.todo.class == CardClass::ContinuousMonitor && it.todo.is_open() => {
                    waits.after.insert(it.id);
                }
                _ => waits.holds.push(format!("waited for a change in {monitor}, which is no open monitor")),
            },
            Some(Condition::Capability(name)) => capabilities.push(names::key(name)),
            Some(Condition::At(time)) => resume_at = Some(*time),
            Some(Condition::Other(condition)) => waits.holds.push(format!("waited for {condition}")),
            None => {}
        }
        let decisions = self.decisions(card, waits);
        self.wait_for_unblockers(card, &decisions, waits);

        if todo.needs_check && todo.check.is_none() {
            self.notes.card(id, "its check, whose file is missing");
            waits.holds.push("had a check, which is lost".to_owned());
        }
        let is_beyond = |scope: &&String| self.boundary.as_ref().is_some_and(|it| !it.is_match(Path::new(scope)));
        if let Some(scope) = todo.write_scopes.iter().find(is_beyond) {
            waits.holds.push(format!("needed {scope}, which is beyond the goal's write scope"));
        }
        if let Some(class) = &todo.odd_class {
            waits.holds.push(format!("had the class {class}"));
        }

        let excluded: Vec<_> = todo.excluded.iter().filter_map(|name| self.agent(card, name)).collect();
        let lease = todo.lease.as_ref().filter(|(_, end)| todo.is_open() && *end > self.now);
        if let Some((agent, _)) = lease {
            self.notes.card(id, format!("{agent}'s live lease: it must claim the todo again"));
        }
        let assignee = todo.claimed_by.as_ref().or(lease.map(|(agent, _)| agent)).and_then(|it| self.agent(card, it));
        if let Some(agent) = assignee.as_ref().filter(|agent| excluded.contains(agent)) {
            self.notes.card(id, format!("the claim of {agent}, which it also excludes"));
        }
        TodoTerms {
            resume_at: Some(resume_at),
            assignee: Some(assignee.filter(|agent| !excluded.contains(agent))),
            excluded_agents: Some(Some(excluded)),
            requires_capabilities: Some(Some(capabilities)),
            requires_decisions: Some(Some(decisions)),
            write_scopes: Some(Some(todo.write_scopes.clone())),
            check: Some(todo.check.clone()),
            ..TodoTerms::default()
        }
    }

    fn wait_until_done(&mut self, card: Numbered<'_>, other: &str, waits: &mut Waits) {
        match self.deck.current(other) {
            None => waits.holds.push(format!("waited for {other}, which does not exist")),
            Some(_) if other == card.todo.id => waits.holds.push("waited for itself".to_owned()),
            // It took the place of the todo that it waited for.
            Some(it) if it.id == card.id => {}
            // Here the monitor's next change would release it.
            Some(it) if it.todo.class == CardClass::ContinuousMonitor && it.todo.is_open() => {
                waits.holds.push(format!("waited for the monitor {} to end", it.id));
            }
            Some(it) => {
                if it.todo.id != other && it.todo.is_open() && card.todo.is_open() {
                    self.notes.card(card.id, format!("it waits for {}, the heir of what it waited for", it.id));
                }
                waits.after.insert(it.id);
            }
        }
    }

    fn decisions(&mut self, Numbered { id, todo, .. }: Numbered<'_>, waits: &mut Waits) -> Vec<Key> {
        let mut keys = Vec::new();
        for needed in &todo.decisions {
            let own = Wait::Decision(gates::key(needed));
            for wait in if todo.is_open() { self.gates.waits_for(needed) } else { vec![own.clone()] } {
                let instead = match &wait {
                    Wait::Decision(key) => {
                        keys.push(key.clone());
                        key.to_string()
                    }
                    Wait::Gate(gate) => {
                        waits.after.insert(*gate);
                        gate.to_string()
                    }
                };
                if wait != own {
                    self.notes.card(id, format!("for the decision {needed} it needs {instead}, which covers that"));
                }
            }
        }
        keys
    }

    /// A gate holds the todo that it names. Any other card does only if that todo has been set aside.
    fn wait_for_unblockers(&self, Numbered { id, todo, .. }: Numbered<'_>, decisions: &[Key], waits: &mut Waits) {
        let aside = if let Status::Aside(how) = &todo.status { Some(how.as_str()) } else { None };
        let mut awaited = false;
        for other in self.unblockers.get(&id).into_iter().flatten().filter(|_| todo.is_open()) {
            let in_scope = match other.todo.class {
                CardClass::UserGate => match self.gates.scope(other.id) {
                    Scope::Todo(_) => true,
                    Scope::Decision(key) => decisions.contains(key),
                    Scope::Global | Scope::Agent(_) => false,
                },
                CardClass::ContinuousMonitor => continue,
                _ if aside.is_none() => continue,
                _ => false,
            };
            waits.after.extend((!in_scope).then_some(other.id));
            awaited = true;
        }
        if let Some(gate) = self.gates.rejection_of(id).filter(|_| !awaited) {
            waits.holds.push(format!("was rejected in {gate}"));
        }
        match aside {
            Some("blocked") if awaited => {}
            Some("deferred") if todo.condition.is_some() => {}
            Some(how) => waits.holds.push(format!("was {how}")),
            None => {}
        }
    }

    fn agent(&mut self, card: Numbered<'_>, name: &str) -> Option<AgentId> {
        let agent = self.charter.agents.get(name).cloned();
        if agent.is_none() {
            self.notes.card(card.id, format!("the agent {name}, which is not registered"));
        }
        agent
    }
}

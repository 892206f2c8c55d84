//! Which nodes there are, how they are joined, and the state in which that leaves each.

use std::collections::{BTreeMap, BTreeSet};

use loopx_proto::{CardId, FactAct, GoalId, NodeKind, NodeState, Relation, Time, decode};

use super::{EDGE, NODE};
use crate::{Statement, facts::folded};

/// A node's place in the order in which they were recorded.
pub(super) type Id = u32;
pub(super) type Link = (Id, Relation, Id);

/// The relations that make a family. Together they never form a cycle.
pub(super) const FAMILY: [Relation; 2] = [Relation::SubtopicOf, Relation::DependsOn];
/// A refutation comes first, so that no number of supports can crowd it out of a neighbourhood.
const RELATIONS: [Relation; 6] = [
    Relation::Refutes,
    Relation::Supports,
    Relation::DependsOn,
    Relation::LeadsTo,
    Relation::Answers,
    Relation::SubtopicOf,
];

#[apply(crate::stored!)]
#[derive(Default)]
pub(crate) struct Skeleton {
    nodes: Vec<(String, NodeKind)>,
    links: BTreeSet<Link>,
    pub(super) retracted: BTreeSet<Link>,
    pub(super) scored: BTreeSet<Id>,
    /// With the time, since a goal that is deleted and made again has other cards under the same ids.
    pub(super) todos: BTreeMap<GoalId, BTreeMap<CardId, (Id, Time)>>,
    #[serde(skip)]
    derived: Derived,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Derived {
    by_key: BTreeMap<String, Id>,
    /// Each link with its ends exchanged.
    backlinks: BTreeSet<Link>,
    /// Each node's state, and the refuted hypothesis that it is, is under or depends on.
    states: Vec<(NodeState, Option<Id>)>,
    frontier: BTreeSet<Id>,
}

fn ends(links: &BTreeSet<Link>, id: Id, relation: Relation) -> impl Iterator<Item = Id> {
    links.range((id, relation, 0)..=(id, relation, Id::MAX)).map(|&(_, _, other)| other)
}

impl Skeleton {
    pub(crate) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn find(&self, key: &str) -> Option<Id> {
        self.derived.by_key.get(&folded(key)).copied()
    }

    pub(crate) fn key(&self, id: Id) -> &str {
        &self.nodes[id as usize].0
    }

    pub(super) fn kind(&self, id: Id) -> NodeKind {
        self.nodes[id as usize].1
    }

    pub(super) fn state(&self, id: Id) -> NodeState {
        self.derived.states[id as usize].0
    }

    pub(crate) fn refuted_by(&self, id: Id) -> Option<Id> {
        self.derived.states[id as usize].1
    }

    pub(super) fn frontier(&self) -> &BTreeSet<Id> {
        &self.derived.frontier
    }

    pub(super) fn has(&self, link: Link) -> bool {
        self.links.contains(&link)
    }

    pub(super) fn targets(&self, id: Id, relation: Relation) -> impl Iterator<Item = Id> {
        ends(&self.links, id, relation)
    }

    pub(super) fn sources(&self, id: Id, relation: Relation) -> impl Iterator<Item = Id> {
        ends(&self.derived.backlinks, id, relation)
    }

    pub(super) fn leaving(&self, id: Id) -> impl Iterator<Item = Link> {
        RELATIONS.into_iter().flat_map(move |relation| self.targets(id, relation).map(move |to| (id, relation, to)))
    }

    pub(super) fn neighbours(&self, id: Id) -> impl Iterator<Item = Id> {
        let sources = RELATIONS.into_iter().flat_map(move |relation| self.sources(id, relation));
        self.leaving(id).map(|(_, _, to)| to).chain(sources)
    }

    fn parents(&self, id: Id) -> impl Iterator<Item = Id> {
        FAMILY.into_iter().flat_map(move |relation| self.targets(id, relation))
    }

    fn children(&self, id: Id) -> impl Iterator<Item = Id> {
        FAMILY.into_iter().flat_map(move |relation| self.sources(id, relation))
    }

    /// Whether this link would make a node its own ancestor, given that those in `pending` are made too.
    pub(super) fn closes_cycle(&self, (from, relation, to): Link, pending: &BTreeSet<Link>) -> bool {
        let is_parent = self.children(from).next().is_some() || pending.iter().any(|link| link.2 == from);
        let (mut seen, mut stack) = (BTreeSet::new(), vec![to]);
        while let Some(id) = stack.pop().filter(|_| FAMILY.contains(&relation)) {
            if id == from {
                return true;
            }
            if is_parent && seen.insert(id) {
                stack.extend(self.parents(id).chain(FAMILY.into_iter().flat_map(|it| ends(pending, id, it))));
            }
        }
        false
    }

    /// A statement that a purge has left without meaning is passed over.
    pub(crate) fn apply(&mut self, statement: &Statement, at: Time) {
        match statement.kind.as_str() {
            NODE => self.apply_node(statement, at),
            EDGE => self.apply_edge(statement),
            _ => None,
        };
    }

    fn apply_node(&mut self, statement: &Statement, at: Time) -> Option<()> {
        let field = |name| statement.fields.get(name);
        let id = match self.find(&statement.key) {
            Some(id) => id,
            None => {
                self.nodes.push((statement.key.clone(), decode(field("kind")?).ok()?));
                self.enter(self.nodes.len() as Id - 1)
            }
        };
        self.scored.extend(field("score").map(|_| id));
        self.refresh(vec![id]);
        let (goal, todo) = (decode(field("goal")?).ok()?, decode(field("todo")?).ok()?);
        self.todos.entry(goal).or_default().insert(todo, (id, at));
        Some(())
    }

    fn apply_edge(&mut self, statement: &Statement) -> Option<()> {
        let key = folded(&statement.key);
        let link @ (from, relation, to) = RELATIONS.into_iter().find_map(|relation| {
            let (from, to) = key.split_once(&format!(" {relation} "))?;
            Some((self.find(from)?, relation, self.find(to)?))
        })?;
        if statement.how == FactAct::Retracted {
            self.links.remove(&link);
            self.derived.backlinks.remove(&(to, relation, from));
            self.retracted.insert(link);
        } else if !self.closes_cycle(link, &BTreeSet::new()) {
            self.links.insert(link);
            self.derived.backlinks.insert((to, relation, from));
            self.retracted.remove(&link);
        }
        self.refresh(vec![from, to]);
        Some(())
    }

    fn enter(&mut self, id: Id) -> Id {
        self.derived.by_key.insert(folded(self.key(id)), id);
        self.derived.states.push((NodeState::Open, None));
        self.derived.frontier.insert(id);
        id
    }

    pub(crate) fn reindex(&mut self) {
        let backlinks = self.links.iter().map(|&(from, relation, to)| (to, relation, from)).collect();
        self.derived = Derived { backlinks, ..Derived::default() };
        let ids: Vec<_> = (0..self.nodes.len() as Id).map(|id| self.enter(id)).collect();
        self.refresh(ids.into_iter().rev().collect());
    }

    /// Works out these nodes' states again, and those of the descendants that a change reaches.
    fn refresh(&mut self, mut stale: Vec<Id>) {
        while let Some(id) = stale.pop() {
            let new = self.judge(id);
            if std::mem::replace(&mut self.derived.states[id as usize], new) != new {
                match new.0 {
                    NodeState::Open => self.derived.frontier.insert(id),
                    _ => self.derived.frontier.remove(&id),
                };
                stale.extend(self.children(id));
            }
        }
    }

    fn judge(&self, id: Id) -> (NodeState, Option<Id>) {
        let is = |relation| self.sources(id, relation).next().is_some();
        let has_result = || {
            let verdicts = [Relation::Supports, Relation::Refutes, Relation::Answers];
            self.scored.contains(&id) || verdicts.iter().any(|&verdict| self.targets(id, verdict).next().is_some())
        };
        let is_unsettled = |other| matches!(self.state(other), NodeState::Open | NodeState::Waiting);
        let inherited = self.parents(id).find_map(|parent| self.refuted_by(parent));
        let state = match self.kind(id) {
            NodeKind::Hypothesis if is(Relation::Refutes) => return (NodeState::Refuted, Some(id)),
            NodeKind::Hypothesis if is(Relation::Supports) => NodeState::Supported,
            NodeKind::Question if is(Relation::Answers) => NodeState::Answered,
            NodeKind::Experiment if has_result() => NodeState::Done,
            NodeKind::Finding => NodeState::Done,
            _ if inherited.is_some() => NodeState::Abandoned,
            _ if self.targets(id, Relation::DependsOn).any(is_unsettled) => NodeState::Waiting,
            _ => NodeState::Open,
        };
        (state, inherited)
    }
}

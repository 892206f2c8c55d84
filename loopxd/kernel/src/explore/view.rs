//! Reading the graph: bounded parts of it, and what it says of a goal's ready todos.

use std::collections::{BTreeMap, BTreeSet};

use loopx_packs::explore::{self as harness, Candidate, Capacity, Lineage};
use loopx_proto::{
    Edge, GetGraph, GetPortfolio, Graph, GraphPart, Node, NodeKind, NodeState, Pack, Portfolio, Refusal, Relation,
    decode, limits,
};

use super::{EDGE, NODE, Skeleton, edge_key, record::unknown, skeleton::Id};
use crate::{
    FactName, FactState, Libraries, Result, View,
    facts::built_in,
    state::{Card, scopes_overlap},
    validate,
};

/// A page of the graph ends early if its nodes have more edges than this.
const EDGES_SHOWN: usize = 600;

/// A part of the graph, before its texts and provenance have been fetched.
pub struct Excerpt {
    pub stream: String,
    nodes: Vec<(String, NodeKind, NodeState, Option<String>)>,
    edges: Vec<(String, Relation, String)>,
    rest: Graph,
}

fn node_name(key: &str) -> FactName {
    FactName::of(&built_in(NODE), key)
}

fn edge_name((from, relation, to): &(String, Relation, String)) -> FactName {
    FactName::of(&built_in(EDGE), &edge_key(from, *relation, to))
}

impl Excerpt {
    pub fn names(&self) -> Vec<FactName> {
        self.nodes.iter().map(|(key, ..)| node_name(key)).chain(self.edges.iter().map(edge_name)).collect()
    }

    pub fn with(self, facts: &BTreeMap<FactName, FactState>) -> Graph {
        let nodes = self.nodes.into_iter().filter_map(|(key, kind, state, because)| {
            let fact = facts.get(&node_name(&key))?;
            let (text, score) = (fact.field("text")?, fact.field("score"));
            let written = score.unwrap_or(text).provenance.written.clone();
            let (text, score) = (decode(&text.value).ok()?, score.and_then(|score| decode(&score.value).ok()));
            Some(Node { key, kind, text, state, because, score, written })
        });
        let edges = self.edges.into_iter().filter_map(|edge| {
            let written = facts.get(&edge_name(&edge))?.field("relation")?.provenance.written.clone();
            Some(Edge { from: edge.0, relation: edge.1, to: edge.2, written })
        });
        Graph { nodes: nodes.collect(), edges: edges.collect(), ..self.rest }
    }
}

fn size(field: &str, asked: Option<u32>, default: usize) -> Result<usize> {
    let size = asked.map_or(default, |size| size as usize);
    validate::within(field, size, limits::GRAPH_PAGE, "items").map(|()| size)
}

impl Skeleton {
    /// The nearest first, and at most `most`.
    fn neighbourhood(&self, centre: Id, depth: u32, most: usize) -> Vec<Id> {
        let (mut found, mut seen) = (vec![(centre, 0)], BTreeSet::from([centre]));
        let mut next = 0;
        while let Some(&(id, distance)) = found.get(next).filter(|(_, distance)| *distance < depth) {
            let new = self.neighbours(id).filter(|&other| seen.insert(other)).take(most - found.len());
            found.extend(new.map(|other| (other, distance + 1)));
            next += 1;
        }
        found.into_iter().map(|(id, _)| id).collect()
    }

    fn lineage(&self, id: Id) -> Lineage<'_> {
        let is_supported = |other: &Id| self.state(*other) == NodeState::Supported;
        let family = self.targets(id, Relation::SubtopicOf).next();
        let mut grounds =
            self.targets(id, Relation::DependsOn).chain(family).chain(self.sources(id, Relation::LeadsTo).take(64));
        Lineage {
            node: self.key(id),
            state: self.state(id),
            refuted: self.refuted_by(id).map(|refuted| self.key(refuted)),
            family: family.map(|family| self.key(family)),
            builds_on: grounds.find(is_supported).map(|supported| self.key(supported)),
            unblocks: self.sources(id, Relation::DependsOn).take(99).count(),
        }
    }
}

impl View<'_> {
    fn graph<'a>(&self, libraries: &'a Libraries) -> Result<&'a Skeleton> {
        self.goal.require_pack(Pack::Explore)?;
        libraries.graph(self.goal.project().home())
    }

    pub fn excerpt(&self, libraries: &Libraries, asked: &GetGraph) -> Result<Excerpt> {
        let (graph, limit) = (self.graph(libraries)?, size("limit", asked.limit, 50)?.max(1));
        let below = asked.cursor.unwrap_or(Id::MAX);
        let page = |set: &BTreeSet<Id>| (set.range(..below).rev().take(limit + 1).copied().collect(), set.len());
        let (ids, total): (Vec<Id>, usize) = match (&asked.around, asked.only) {
            (Some(key), None) if asked.cursor.is_none() => {
                let centre = graph.find(key.as_str()).ok_or_else(|| unknown(key))?;
                (graph.neighbourhood(centre, asked.depth.unwrap_or(2), limit + 1), graph.len())
            }
            (Some(_), _) => return Err(Refusal::invalid("around takes neither `only` nor `cursor`")),
            (None, Some(GraphPart::Frontier)) => page(graph.frontier()),
            (None, Some(GraphPart::Scored)) => page(&graph.scored),
            (None, None) => ((0..below.min(graph.len() as Id)).rev().take(limit + 1).collect(), graph.len()),
        };
        let key = |id| graph.key(id).to_owned();
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        for &id in ids.iter().take(limit) {
            let because = graph.refuted_by(id).filter(|_| graph.state(id) == NodeState::Abandoned);
            nodes.push((key(id), graph.kind(id), graph.state(id), because.map(key)));
            edges.extend(graph.leaving(id).map(|(from, relation, to)| (key(from), relation, key(to))));
            if edges.len() >= EDGES_SHOWN {
                break;
            }
        }
        let (more, paged) = (ids.len() > nodes.len(), asked.around.is_none());
        let cursor = (more && paged).then(|| ids[nodes.len() - 1]);
        let rest =
            Graph { nodes: Vec::new(), edges: Vec::new(), total: total as u32, cursor, truncated: more && !paged };
        let stream = libraries.get(self.goal.project().home()).map(|it| it.stream().to_owned()).unwrap_or_default();
        Ok(Excerpt { stream, nodes, edges, rest })
    }

    pub fn portfolio(&self, libraries: &Libraries, asked: &GetPortfolio) -> Result<Portfolio> {
        let (graph, goal) = (self.graph(libraries)?, self.goal);
        let named = graph.todos.get(&goal.id);
        let node = |card: &Card| named?.get(&card.id).filter(|(_, at)| *at >= goal.created_at).map(|&(node, _)| node);
        let ready = goal.cards.values().filter(|card| card.standing == Some(loopx_proto::Standing::Ready));
        let candidates = ready.filter_map(|card| {
            let terms = card.terms()?;
            Some(Candidate {
                todo: card.id,
                text: &card.text,
                priority: card.priority,
                queued: card.queued,
                write_scopes: &terms.write_scopes,
                pool: terms.pool.as_ref(),
                lineage: node(card).map(|node| Box::new(graph.lineage(node))),
            })
        });
        let free = goal.agents.keys().filter(|agent| self.pause(agent).is_none() && !goal.turns.contains_key(agent));
        let leased = goal.turns.values().filter_map(|turn| goal.cards.get(&turn.delivers()?));
        let capacity = Capacity {
            slots: size("slots", asked.slots, free.count().min(limits::GRAPH_PAGE))?,
            pools: goal.charter.pools.keys().map(|pool| (pool, goal.room_in(pool))).collect(),
            leased: leased.filter_map(|card| Some((card.id, &card.terms()?.write_scopes[..]))).collect(),
            overlap: scopes_overlap,
        };
        Ok(harness::plan(candidates.collect(), capacity, size("limit", asked.limit, 20)?))
    }
}

//! The Explore harness: ranks a goal's ready todos into a portfolio.
//!
//! It borrows what it reads and returns only advice. No `Proposal` can come of it, so it cannot claim, launch or spend.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use loopx_proto::{CardId, Key, NodeState, Portfolio, RankedTodo};

pub struct Candidate<'a> {
    pub todo: CardId,
    pub text: &'a str,
    pub priority: u8,
    pub queued: u64,
    pub write_scopes: &'a [String],
    pub pool: Option<&'a Key>,
    pub lineage: Option<Box<Lineage<'a>>>,
}

/// What the graph says of the node that names a todo.
pub struct Lineage<'a> {
    pub node: &'a str,
    pub state: NodeState,
    pub refuted: Option<&'a str>,
    /// The node of which it is a subtopic.
    pub family: Option<&'a str>,
    /// A supported hypothesis that it is under, depends on or was led to by.
    pub builds_on: Option<&'a str>,
    /// The nodes that depend on it.
    pub unblocks: usize,
}

pub struct Capacity<'a> {
    pub slots: usize,
    /// The free slots of each.
    pub pools: BTreeMap<&'a Key, usize>,
    /// The todos that are being worked on, with their write scopes.
    pub leased: Vec<(CardId, &'a [String])>,
    pub overlap: fn(&str, &str) -> bool,
}

/// `limit` bounds each list of those that were not picked.
pub fn plan<'a>(candidates: Vec<Candidate<'a>>, mut capacity: Capacity<'a>, limit: usize) -> Portfolio {
    let (slots, count) = (capacity.slots as u32, candidates.len() as u32);
    let (mut picked, mut passed_over, mut refuted) = (Vec::new(), Vec::new(), Vec::new());
    let mut ranking = Ranking::of(&candidates);
    while let Some(place) = ranking.heads.pop() {
        let (candidate, Reverse((_, siblings, _))) = (ranking.candidate(place), place);
        let said = |verdict: Option<String>| candidate.explained(siblings, verdict);
        let mut takes_place = false;
        if let Some(hypothesis) = candidate.refuted() {
            refuted.extend((refuted.len() < limit).then(|| said(Some(format!("{hypothesis} is refuted")))));
        } else if picked.len() < capacity.slots || passed_over.len() < limit {
            let obstacle = capacity.obstacle(candidate);
            takes_place = obstacle.is_none();
            if takes_place && picked.len() < capacity.slots {
                capacity.take(candidate);
                picked.push(said(None));
            } else if passed_over.len() < limit {
                passed_over.push(said(obstacle.or(Some("no slot is left".to_owned()))));
            }
        }
        ranking.follow(place, takes_place);
    }
    Portfolio { slots, candidates: count, picked, passed_over, refuted }
}

/// A candidate's priority, how many of its topic go before it, and its rank on its own merits.
///
/// The owner's priority comes first. Then a portfolio spreads over topics, since those under one fail together.
type Place = Reverse<(u8, usize, usize)>;

struct Ranking<'c, 'a> {
    /// On their own merits, each with the rank of the next in its topic.
    ranked: Vec<(&'c Candidate<'a>, Option<usize>)>,
    /// The first of each topic that is left, and all that have none.
    heads: BinaryHeap<Place>,
}

impl<'c, 'a> Ranking<'c, 'a> {
    fn of(candidates: &'c [Candidate<'a>]) -> Self {
        let mut ranked: Vec<_> = candidates.iter().map(|candidate| (candidate, None)).collect();
        ranked.sort_by_cached_key(|(candidate, _)| {
            let promise = candidate.lineage.as_ref().map(|it| (it.builds_on.is_some(), it.unblocks));
            (candidate.priority, Reverse(promise), candidate.queued, candidate.todo)
        });
        let (mut last_of, mut heads) = (BTreeMap::new(), Vec::new());
        for rank in 0..ranked.len() {
            let candidate = ranked[rank].0;
            let topic = candidate.lineage.as_ref().filter(|it| it.state == NodeState::Open).and_then(|it| it.family);
            match topic.and_then(|topic| last_of.insert(topic, rank)) {
                Some(before) => ranked[before].1 = Some(rank),
                None => heads.push(Reverse((candidate.priority, 0, rank))),
            }
        }
        Self { ranked, heads: heads.into() }
    }

    fn candidate(&self, Reverse((.., rank)): Place) -> &'c Candidate<'a> {
        self.ranked[rank].0
    }

    /// Lets the next of its topic in. One that cannot be picked leaves that its own place.
    fn follow(&mut self, Reverse((_, siblings, rank)): Place, took_place: bool) {
        if let Some(next) = self.ranked[rank].1 {
            self.heads.push(Reverse((self.ranked[next].0.priority, siblings + usize::from(took_place), next)));
        }
    }
}

impl Candidate<'_> {
    fn refuted(&self) -> Option<&str> {
        self.lineage.as_ref()?.refuted
    }

    fn explained(&self, siblings: usize, verdict: Option<String>) -> RankedTodo {
        let mut reasons = Vec::from_iter(verdict);
        reasons.push(format!("priority {}", self.priority));
        match &self.lineage {
            None => reasons.push("no node names it".to_owned()),
            Some(lineage) => {
                reasons.extend((lineage.state == NodeState::Open).then(|| "it is on the frontier".to_owned()));
                reasons.extend(lineage.builds_on.map(|it| format!("it builds on {it}, which is supported")));
                reasons.extend((lineage.unblocks > 0).then(|| format!("it unblocks {}", lineage.unblocks)));
                let family = lineage.family.filter(|_| siblings > 0);
                reasons.extend(family.map(|family| format!("it follows {siblings} more under {family}")));
            }
        }
        RankedTodo {
            todo: self.todo,
            text: self.text.lines().next().unwrap_or_default().chars().take(200).collect(),
            node: self.lineage.as_ref().map(|it| it.node.to_owned()),
            refuted: self.refuted().map(str::to_owned),
            reasons,
        }
    }
}

impl<'a> Capacity<'a> {
    fn obstacle(&self, candidate: &Candidate<'_>) -> Option<String> {
        if let Some(Lineage { node, state, .. }) = candidate.lineage.as_deref().filter(|it| it.state != NodeState::Open)
        {
            return Some(format!("its node {node} is {state}"));
        }
        if let Some(pool) = candidate.pool.filter(|pool| self.pools.get(pool).is_none_or(|&room| room == 0)) {
            return Some(format!("the pool {pool} is full"));
        }
        let overlaps = |theirs: &String| candidate.write_scopes.iter().any(|ours| (self.overlap)(ours, theirs));
        let (rival, _) = self.leased.iter().find(|(_, scopes)| scopes.iter().any(overlaps))?;
        Some(format!("its write scopes overlap those of {rival}"))
    }

    fn take(&mut self, candidate: &Candidate<'a>) {
        self.leased.push((candidate.todo, candidate.write_scopes));
        if let Some(room) = candidate.pool.and_then(|pool| self.pools.get_mut(pool)) {
            *room -= 1;
        }
    }
}

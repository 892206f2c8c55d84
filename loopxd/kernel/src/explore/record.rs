//! Adding to the graph. Nothing that is recorded can be reworded, and no edge touches a card.

use std::collections::{BTreeMap, BTreeSet};

use loopx_proto::{
    Actor, ErrorCode, FactAct, FactWritten, GoalId, Key, NewEdge, NewNode, NodeKind, Pack, RecordGraph, Refusal,
    Relation, limits,
};
use serde_json::json;

use super::{
    EDGE, NODE, Skeleton, edge_key,
    skeleton::{Id, Link},
};
use crate::{
    Command, Goal, Result, Statement, Stream, Tx,
    draft::todo_terms,
    facts::{Speaker, built_in, fields, folded},
    validate,
};

impl Command for RecordGraph {
    type Reply = FactWritten;

    fn goal(&self) -> &GoalId {
        &self.goal
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<FactWritten> {
        tx.goal().require_pack(Pack::Explore)?;
        if self.nodes.is_empty() && self.edges.is_empty() {
            return Err(Refusal::invalid("give nodes or edges"));
        }
        self.agent.iter().try_for_each(|agent| tx.goal().agent(agent).map(drop))?;
        let turn = self.agent.as_ref().and_then(|agent| tx.goal().turns.get(agent)).map(|it| tx.goal().turn_id(it));
        let by = if self.agent.is_some() { Actor::Agent } else { tx.by };
        tx.record_graph(by, &Speaker { agent: self.agent, turn }, self.nodes, self.edges, &self.evidence)?;
        let library = tx.libraries.get(tx.goal().project().home());
        Ok(FactWritten { revision: library.map_or(0, Stream::revision), conflicts: Vec::new() })
    }
}

impl Tx<'_> {
    pub(crate) fn record_graph(
        &mut self,
        by: Actor,
        speaker: &Speaker,
        nodes: Vec<NewNode>,
        edges: Vec<NewEdge>,
        evidence: &[String],
    ) -> Result<()> {
        validate::within("the write", nodes.len() + edges.len(), limits::GRAPH_WRITE, "nodes and edges")?;
        validate::references("evidence", evidence, 8)?;
        let mut addition = Addition {
            graph: self.libraries.graph(self.goal().project().home())?,
            goal: self.goal(),
            by,
            has_evidence: by != Actor::Agent || !evidence.is_empty(),
            nodes: BTreeMap::new(),
            links: BTreeSet::new(),
            scored: BTreeSet::new(),
            statements: Vec::new(),
        };
        for node in nodes {
            let about = format!("node {}", node.key);
            addition.node(node).map_err(|refusal| validate::about(&about, refusal))?;
        }
        for edge in edges {
            let about = edge_key(edge.from.as_str(), edge.relation, edge.to.as_str());
            addition.edge(&edge, &about).map_err(|refusal| validate::about(&about, refusal))?;
        }
        validate::within("the graph", addition.graph.len() + addition.nodes.len(), limits::NODES, "nodes")?;
        for statement in addition.statements {
            self.state(by, Statement { speaker: speaker.clone(), evidence: evidence.to_vec(), ..statement });
        }
        Ok(())
    }
}

/// What has been checked so far, on top of the graph.
struct Addition<'a> {
    graph: &'a Skeleton,
    goal: &'a Goal,
    by: Actor,
    /// The owner and the daemon need none.
    has_evidence: bool,
    nodes: BTreeMap<String, (Id, NodeKind)>,
    links: BTreeSet<Link>,
    scored: BTreeSet<Id>,
    statements: Vec<Statement>,
}

impl Addition<'_> {
    fn find(&self, key: &Key) -> Option<(Id, NodeKind)> {
        let old = self.graph.find(key.as_str()).map(|id| (id, self.graph.kind(id)));
        old.or_else(|| self.nodes.get(&folded(key.as_str())).copied())
    }

    fn require_evidence(&self) -> Result<()> {
        let refusal = || Refusal::invalid("a result needs evidence").hint("Give short references such as run:41.");
        if self.has_evidence { Ok(()) } else { Err(refusal()) }
    }

    fn node(&mut self, NewNode { key, kind, text, todo, score }: NewNode) -> Result<()> {
        validate::text("key", key.as_str(), limits::NODE_KEY)?;
        let name = folded(key.as_str());
        let (id, known_kind) = match (self.find(&key), kind, &text) {
            (None, Some(kind), Some(text)) => {
                validate::text("text", text, limits::NODE_TEXT)?;
                let new = ((self.graph.len() + self.nodes.len()) as Id, kind);
                self.nodes.insert(name, new);
                new
            }
            (None, ..) => return Err(unknown(&key).hint("A new node needs a kind and a text.")),
            (Some(old), None, None) if !self.nodes.contains_key(&name) && (todo.is_some() || score.is_some()) => old,
            (Some(_), ..) => {
                return Err(Refusal::new(ErrorCode::AlreadyExists, "it has been recorded already")
                    .hint("It can only be given a todo or a score. Record a new thought under a new key."));
            }
        };
        todo.iter().try_for_each(|&todo| todo_terms(self.goal.card(todo)?).map(drop))?;
        if let Some(score) = &score {
            self.require_evidence()?;
            validate::text("metric", &score.metric, limits::NODE_KEY)?;
            if known_kind != NodeKind::Experiment {
                return Err(Refusal::invalid("only an experiment has a score"));
            }
            if self.graph.scored.contains(&id) || !self.scored.insert(id) {
                return Err(Refusal::new(ErrorCode::AlreadyExists, "it has a score, and results stay")
                    .hint("Record another run as another experiment."));
            }
        }
        let goal = todo.map(|_| &self.goal.id);
        let said = fields(json!({"kind": kind, "text": text, "goal": goal, "todo": todo, "score": score}));
        self.statements.push(Statement::new(built_in(NODE), key.as_str(), FactAct::Observed, said));
        Ok(())
    }

    fn edge(&mut self, NewEdge { from, relation, to }: &NewEdge, key: &str) -> Result<()> {
        use NodeKind::{Experiment, Finding, Hypothesis, Question};
        let (source, source_kind) = self.find(from).ok_or_else(|| unknown(from))?;
        let (target, target_kind) = self.find(to).ok_or_else(|| unknown(to))?;
        let link = (source, *relation, target);
        let form = match (relation, source_kind, target_kind) {
            _ if source == target => Some("an edge joins two nodes"),
            (Relation::Supports | Relation::Refutes, Experiment | Finding, Hypothesis) => None,
            (Relation::Supports | Relation::Refutes, ..) => {
                Some("it goes from an experiment or a finding to a hypothesis")
            }
            (Relation::Answers, Hypothesis | Experiment | Finding, Question) => None,
            (Relation::Answers, ..) => Some("it goes to a question, from any other kind"),
            (Relation::SubtopicOf, _, Experiment | Finding) => Some("it goes to a question or a hypothesis"),
            _ => None,
        };
        form.map_or(Ok(()), |form| Err(Refusal::invalid(form)))?;
        if matches!(relation, Relation::Supports | Relation::Refutes | Relation::Answers) {
            self.require_evidence()?;
        }
        if self.graph.has(link) || self.links.contains(&link) {
            return Ok(());
        }
        let retracted = self.graph.retracted.contains(&link);
        if retracted && self.by != Actor::Owner {
            return Err(Refusal::owner_only("bring back an edge that the owner has retracted"));
        }
        if self.graph.closes_cycle(link, &self.links) {
            return Err(Refusal::new(
                ErrorCode::DependencyCycle,
                format!("{to} is under {from} already, or depends on it"),
            ));
        }
        let leaving = self.graph.leaving(source).count() + self.links.iter().filter(|it| it.0 == source).count();
        validate::within("the node", leaving + 1, limits::EDGES_OUT, "edges that leave it")?;
        self.links.insert(link);
        let how = if retracted { FactAct::Corrected } else { FactAct::Observed };
        let said = fields(json!({"from": from, "relation": relation, "to": to}));
        self.statements.push(Statement::new(built_in(EDGE), key, how, said));
        Ok(())
    }
}

impl Skeleton {
    /// A new hypothesis may be put under it.
    pub(crate) fn require_live_topic(&self, key: &Key) -> Result<()> {
        let id = self.find(key.as_str()).ok_or_else(|| unknown(key))?;
        match (self.kind(id), self.refuted_by(id)) {
            (NodeKind::Experiment | NodeKind::Finding, _) => {
                Err(Refusal::invalid("under: name a question or a hypothesis"))
            }
            (_, Some(refuted)) => Err(Refusal::invalid(format!("under: {} is refuted", self.key(refuted)))
                .hint(format!("`loopx explore show {}` shows by what.", self.key(refuted)))),
            _ => Ok(()),
        }
    }
}

pub(super) fn unknown(key: &Key) -> Refusal {
    Refusal::new(ErrorCode::NotFound, format!("the graph has no node {key}")).hint("`loopx explore show` lists them.")
}

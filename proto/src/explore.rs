//! The Explore graph of a project, and the planner that reads it.

use crate::*;

#[apply(words!)]
pub enum NodeKind {
    Question,
    Hypothesis,
    Experiment,
    Finding,
}

/// Read as "from RELATION to".
#[apply(words!)]
pub enum Relation {
    Supports,
    Refutes,
    DependsOn,
    LeadsTo,
    Answers,
    SubtopicOf,
}

/// It follows from a node's edges and score, and is never set.
#[apply(words!)]
pub enum NodeState {
    /// On the frontier.
    Open,
    /// It depends on a node that is not settled.
    Waiting,
    /// It is under, or depends on, a hypothesis that is refuted.
    Abandoned,
    Answered,
    Supported,
    /// Whatever else supports it.
    Refuted,
    /// A finding, or an experiment that has a result.
    Done,
}

#[apply(params!)]
pub struct Score {
    pub metric: String,
    pub value: f64,
    /// What it is compared with.
    pub baseline: Option<f64>,
}

#[apply(params!)]
pub struct NewNode {
    /// Up to 100 bytes. Case is ignored.
    pub key: Key,
    /// Needed for a new node, as `text` is. Neither can change.
    pub kind: Option<NodeKind>,
    pub text: Option<String>,
    /// The goal's open todo that works on it, for the planner.
    pub todo: Option<CardId>,
    /// For an experiment, once.
    pub score: Option<Score>,
}

#[apply(params!)]
pub struct NewEdge {
    pub from: Key,
    pub relation: Relation,
    pub to: Key,
}

/// All of it is recorded, or nothing.
#[apply(params!)]
pub struct RecordGraph {
    /// It must have enabled the pack `explore`. The graph is its project's.
    pub goal: GoalId,
    pub nodes: Vec<NewNode>,
    pub edges: Vec<NewEdge>,
    /// Short references. A score, `supports`, `refutes` and `answers` need some.
    pub evidence: Vec<String>,
    /// With it the write is this agent's, and belongs to its live turn.
    pub agent: Option<AgentId>,
}

#[apply(words!)]
pub enum GraphPart {
    /// The open nodes.
    Frontier,
    /// The experiments that have a score.
    Scored,
}

#[apply(params!)]
pub struct GetGraph {
    pub goal: GoalId,
    /// Default: all nodes.
    pub only: Option<GraphPart>,
    /// Instead, this node and its neighbours, the nearest first.
    pub around: Option<Key>,
    /// How many edges away those may be. Default 2.
    pub depth: Option<u32>,
    /// Nodes. Default 50, at most 200.
    pub limit: Option<u32>,
    /// The `cursor` of the previous page.
    pub cursor: Option<u32>,
}

#[apply(wire!)]
pub struct Node {
    pub key: String,
    pub kind: NodeKind,
    pub text: String,
    pub state: NodeState,
    /// For an abandoned node, the refuted hypothesis.
    pub because: Option<String>,
    pub score: Option<Score>,
    /// Of its score if it has one, or else of its text.
    pub written: Attribution,
}

#[apply(wire!)]
pub struct Edge {
    pub from: String,
    pub relation: Relation,
    pub to: String,
    pub written: Attribution,
}

#[apply(wire!)]
pub struct Graph {
    /// Newest first.
    #[serde_with(skip_apply)]
    pub nodes: Vec<Node>,
    /// All that leave these nodes, so the other end may be on another page.
    #[serde_with(skip_apply)]
    pub edges: Vec<Edge>,
    /// Of all pages. For a neighbourhood, of the whole graph.
    pub total: u32,
    /// Absent on the last page.
    pub cursor: Option<u32>,
    /// A neighbourhood has more nodes than were given.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[apply(params!)]
pub struct GetPortfolio {
    pub goal: GoalId,
    /// How many todos to pick. Default: one for each agent that is neither paused nor in a turn.
    pub slots: Option<u32>,
    /// Of each list of those that were not picked. Default 20, at most 200.
    pub limit: Option<u32>,
}

#[apply(wire!)]
pub struct RankedTodo {
    pub todo: CardId,
    pub text: String,
    /// The node that names it.
    pub node: Option<String>,
    /// The refuted hypothesis of its family.
    pub refuted: Option<String>,
    pub reasons: Vec<String>,
}

/// Advice, which claims and starts nothing. Each list has the best first.
#[apply(wire!)]
pub struct Portfolio {
    pub slots: u32,
    /// The goal's ready todos.
    pub candidates: u32,
    #[serde_with(skip_apply)]
    pub picked: Vec<RankedTodo>,
    #[serde_with(skip_apply)]
    pub passed_over: Vec<RankedTodo>,
    /// Those whose family is refuted. None is ever picked.
    #[serde_with(skip_apply)]
    pub refuted: Vec<RankedTodo>,
}

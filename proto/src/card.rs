//! Cards: todos, gates, user actions, monitors and blockers.

use crate::*;

#[apply(words!)]
pub enum CardClass {
    AdvancementTask,
    UserGate,
    UserAction,
    ContinuousMonitor,
    Blocker,
}

#[apply(words!)]
pub enum CardStatus {
    Open,
    Done,
    Superseded,
    Cancelled,
}

/// Who did something.
#[apply(words!)]
pub enum Actor {
    Owner,
    Agent,
    Daemon,
}

/// When and by whom a todo may be done. In an update a list replaces the old one, and `null` clears a field.
#[apply(params!)]
#[derive(Default)]
pub struct TodoTerms {
    /// 0 goes first and 3 last. Default 1.
    pub priority: Option<u8>,
    /// Cards that must be done first.
    pub after: Patch<Vec<CardRef>>,
    pub resume_at: Patch<Time>,
    pub assignee: Patch<AgentId>,
    pub excluded_agents: Patch<Vec<AgentId>>,
    pub requires_capabilities: Patch<Vec<Key>>,
    /// Decision keys that the owner must have approved through a gate.
    pub requires_decisions: Patch<Vec<Key>>,
    /// A capacity pool in which a turn on this todo takes a slot.
    pub pool: Patch<Key>,
    /// It is a review of this todo: it waits for it, and excludes the agents that worked on it.
    pub reviews: Patch<CardRef>,
    /// Globs of the files that it may change. Todos whose scopes overlap are not leased at the same time.
    pub write_scopes: Patch<Vec<String>>,
    /// Must pass, run by the daemon, before `done` is accepted.
    pub check: Patch<Argv>,
    /// What it does outside. Only a new todo can be given one.
    pub effect: Option<EffectRequest>,
    /// Others' words that bear on it. Its envelope marks them as such.
    pub untrusted: Patch<Vec<Untrusted>>,
}

#[apply(params!)]
#[derive(Default)]
pub struct NewTodo {
    pub text: String,
    /// `advancement_task` (the default), `user_action` or `blocker`.
    pub class: Option<CardClass>,
    #[serde(flatten, deserialize_with = "crate::decode::flattened")]
    pub terms: TodoTerms,
}

impl NewTodo {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

#[apply(params!)]
pub struct AddTodo {
    pub goal: GoalId,
    pub text: String,
    /// `advancement_task` (the default), `user_action` or `blocker`.
    pub class: Option<CardClass>,
    #[serde(flatten, deserialize_with = "crate::decode::flattened")]
    pub terms: TodoTerms,
}

#[apply(params!)]
pub struct AddTodos {
    pub goal: GoalId,
    #[serde_with(skip_apply)]
    pub todos: Vec<NewTodo>,
}

#[apply(wire!)]
pub struct CardAdded {
    pub id: CardId,
    /// The gate that asks the owner to approve a command that an agent gave.
    pub gate: Option<CardId>,
}

#[apply(wire!)]
pub struct CardsAdded {
    #[serde_with(skip_apply)]
    pub ids: Vec<CardId>,
    /// The gates that ask the owner to approve commands that an agent gave.
    pub gates: Vec<CardId>,
}

#[apply(params!)]
pub struct UpdateTodo {
    pub goal: GoalId,
    pub todo: CardId,
    /// Refuse if the card's revision is another.
    pub expected_revision: Option<u64>,
    pub text: Option<String>,
    #[serde(flatten, deserialize_with = "crate::decode::flattened")]
    pub terms: TodoTerms,
}

#[apply(params!)]
pub struct SupersedeTodo {
    pub goal: GoalId,
    pub todo: CardId,
    pub reason: String,
    pub by: NewTodo,
    /// The agent that asks. It needs a grant for a todo that a peer holds or is assigned.
    pub agent: Option<AgentId>,
}

#[apply(words!)]
pub enum CloseAs {
    Done,
    Cancelled,
}

#[apply(params!)]
pub struct CloseCard {
    pub goal: GoalId,
    pub card: CardId,
    pub status: CloseAs,
    pub reason: Option<String>,
}

/// What a gate holds back.
#[apply(params!)]
pub enum Scope {
    Global,
    Agent(AgentId),
    Todo(CardRef),
    Decision(Key),
}

#[apply(params!)]
pub struct NewGate {
    pub question: String,
    pub options: Vec<String>,
    pub scope: Scope,
}

#[apply(params!)]
pub struct AddGate {
    pub goal: GoalId,
    pub question: String,
    pub options: Vec<String>,
    pub scope: Scope,
}

#[apply(words!)]
pub enum GateDecision {
    Approve,
    Reject,
}

#[apply(params!)]
pub struct ResolveGate {
    pub goal: GoalId,
    pub gate: CardId,
    pub decision: GateDecision,
    /// One of the gate's options.
    pub choice: Option<String>,
    pub note: Option<String>,
    /// Becomes the goal's environment if this approves the start of a goal that an agent created.
    pub env: Option<Env>,
}

#[apply(params!)]
pub struct ListTodos {
    pub goal: GoalId,
    pub status: Option<CardStatus>,
    /// Default 100, at most 1,000. A page also ends at about 1 MiB.
    pub limit: Option<u32>,
    /// The `cursor` of the previous page.
    pub cursor: Option<CardId>,
}

#[apply(params!)]
pub struct ListQuestions {
    pub goal: GoalId,
    /// Default 100, at most 1,000. A page also ends at about 1 MiB.
    pub limit: Option<u32>,
    /// The `cursor` of the previous page.
    pub cursor: Option<CardId>,
}

#[apply(wire!)]
pub struct CardPage {
    #[serde_with(skip_apply)]
    pub items: Vec<Card>,
    /// Cards that match, on all pages.
    pub total: u64,
    /// Null on the last page.
    #[serde_with(skip_apply)]
    pub cursor: Option<CardId>,
}

#[apply(params!)]
pub struct GetCard {
    pub goal: GoalId,
    pub card: CardId,
}

/// Where an open card stands. It is computed, never stored.
#[apply(words!)]
pub enum Standing {
    /// An agent that may take it can start now, given a slot in its pool.
    Ready,
    Leased,
    /// It waits for a card that was cancelled.
    DependencyCancelled,
    Gated,
    WaitingForCards,
    WaitingForTime,
    /// It needs a decision that no gate asks for.
    DecisionUnasked,
    /// Its effect needs the owner's approval. The gate that asks for it opens at once, so this is never seen.
    ApprovalUnasked,
    /// A turn may have carried out its effect, and did not say.
    Unsettled,
    /// The daemon is having its effect carried out.
    WithProvider,
    /// Its provider is unknown, disabled or not ready, or its pack is off.
    ProviderMissing,
    /// A monitor that is not due for an agent.
    Watching,
    /// A monitor whose patience has run out.
    Stale,
    /// A gate, blocker or user action.
    WithOwner,
}

/// Why a gate exists.
#[apply(words!)]
pub enum GatePurpose {
    Question,
    /// An agent created the goal.
    Start,
    /// An agent gave a check or probe that the owner has not seen.
    Command,
    /// A check or an agent's host could not be started.
    CannotStart,
    Stall,
    UnverifiedTurns,
    ProtectedPaths,
    Authentication,
    /// An effect that is about to happen.
    Effect,
    /// An effect that may have happened is not to be seen. Approving has it carried out again.
    Repeat,
}

/// What answering a gate does.
#[apply(wire!)]
pub struct Coverage {
    /// The first 10 cards that it holds.
    pub cards: Vec<CardBrief>,
    /// How many it holds in all.
    pub total: u64,
    pub on_approve: String,
    pub on_reject: String,
}

#[apply(wire!)]
pub struct CardBrief {
    pub id: CardId,
    /// Shortened if long.
    pub text: String,
}

#[apply(wire!)]
pub struct Card {
    pub id: CardId,
    pub class: CardClass,
    pub text: String,
    pub status: CardStatus,
    pub standing: Option<Standing>,
    pub priority: u8,
    pub revision: u64,
    pub author: Actor,
    pub created_at: Time,
    #[serde(flatten)]
    pub todo: TodoFacts,
    #[serde(flatten)]
    pub gate: GateFacts,
    pub monitor: Option<MonitorFacts>,
    pub recurrence: Option<Recurrence>,
    #[serde(flatten)]
    pub closing: ClosingFacts,
}

#[apply(wire!)]
#[derive(Default)]
pub struct TodoFacts {
    pub after: Vec<CardId>,
    pub resume_at: Option<Time>,
    pub assignee: Option<AgentId>,
    pub excluded_agents: Vec<AgentId>,
    pub requires_capabilities: Vec<Key>,
    pub requires_decisions: Vec<Key>,
    pub pool: Option<Key>,
    pub reviews: Option<CardId>,
    pub write_scopes: Vec<String>,
    pub check: Option<Argv>,
    pub effect: Option<EffectView>,
    pub untrusted: Vec<Untrusted>,
    pub leased_by: Option<AgentId>,
    pub last_failure: Option<Failure>,
    pub observation: Option<Observation>,
}

#[apply(wire!)]
#[derive(Default)]
pub struct GateFacts {
    pub scope: Option<Scope>,
    pub options: Vec<String>,
    pub purpose: Option<GatePurpose>,
    pub covers: Option<Coverage>,
}

#[apply(wire!)]
#[derive(Default)]
pub struct ClosingFacts {
    pub closed_at: Option<Time>,
    /// The reason for closing it, the receipt's summary, or the owner's note on a gate.
    pub reason: Option<String>,
    pub superseded_by: Option<CardId>,
    pub decision: Option<GateDecision>,
    pub choice: Option<String>,
    pub evidence: Vec<String>,
    /// On a done todo: true only if the daemon ran its check and it passed.
    pub verified: Option<bool>,
}

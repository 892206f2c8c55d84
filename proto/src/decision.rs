//! The decision: may this agent act now, on what, and if not, what is it waiting for?

use crate::*;

#[apply(params!)]
pub struct ShouldRun {
    pub goal: GoalId,
    pub agent: AgentId,
    /// What the agent has now, on top of what is registered.
    pub capabilities: Vec<Key>,
}

#[apply(params!)]
pub struct Wait {
    pub goal: GoalId,
    pub agent: AgentId,
    /// What the agent has now, on top of what is registered.
    pub capabilities: Vec<Key>,
    pub timeout: Dur,
}

#[apply(params!)]
pub struct Heartbeat {
    pub goal: GoalId,
    pub agent: AgentId,
    /// What the agent has now, on top of what is registered.
    pub capabilities: Vec<Key>,
}

#[apply(params!)]
pub struct AckSchedule {
    pub goal: GoalId,
    pub agent: AgentId,
    pub proposal_id: String,
    pub applied_rrule: String,
}

#[apply(words!)]
pub enum QuotaState {
    Terminal,
    BlockedHealth,
    Paused,
    OperatorGate,
    FocusWait,
    Eligible,
    Throttled,
    Waiting,
}

#[apply(words!)]
pub enum Route {
    Stop,
    Wait,
    Replan,
    Deliver,
    Observe,
    Repair,
    Recover,
}

#[apply(words!)]
pub enum Reason {
    NoFollowup,
    Cancelled,
    Unhealthy,
    Paused,
    GateOpen,
    TurnInProgress,
    UnsettledEffect,
    Stalled,
    DirectionReview,
    TodoReady,
    MonitorDue,
    CapabilityMissing,
    WorkspaceMismatch,
    DecisionUnasked,
    MonitorStale,
    DependencyCancelled,
    BlockerOpen,
    UserActionOpen,
    PeerHasWork,
    EffectPending,
    MonitorPending,
    TimePending,
    PoolFull,
    ClosingCheck,
    FrontierEmpty,
    AcceptanceGap,
    WorkUnreachable,
    BudgetSpent,
    ProviderHold,
    Backoff,
    Cadence,
    OutsideHours,
}

#[apply(wire!)]
pub struct Decision {
    pub goal: GoalId,
    pub agent: AgentId,
    pub revision: u64,
    /// True exactly when `quota.state` is `eligible`.
    pub should_run: bool,
    pub route: Route,
    pub reason: Reason,
    /// True exactly when `route` is `deliver`.
    pub normal_delivery_allowed: bool,
    pub quota: Quota,
    /// The card that the turn would be about.
    pub todo: Option<TodoBrief>,
    /// What lifts a `should_run` of false.
    pub resume: Option<Resume>,
    pub capability_gate: Option<CapabilityGate>,
    /// How many cards keep the goal from closing.
    pub open_cards: u64,
    pub interaction_contract: InteractionContract,
    pub automation_liveness: AutomationLiveness,
    pub scheduler_hint: SchedulerHint,
}

/// The state, and what was spent within the budget's window.
#[apply(wire!)]
pub struct Quota {
    pub state: QuotaState,
    pub slots_spent: u64,
    pub turns: u64,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
}

#[apply(wire!)]
pub struct TodoBrief {
    pub id: CardId,
    /// Shortened if long. The envelope has more of it.
    pub text: String,
    pub priority: u8,
}

#[apply(words!)]
pub enum ResumeWhen {
    /// The owner adds a todo.
    Reopened,
    Repaired,
    /// The owner resumes the goal or agent.
    Resumed,
    BudgetRaised,
    GateResolved,
    CardClosed,
    TurnEnded,
    PeerFinished,
    EffectSettled,
    MonitorChanged,
    TimeReached,
    PoolSlotFreed,
    CheckFinished,
    BudgetWindow,
    HoldLifted,
}

#[apply(wire!)]
pub struct Resume {
    pub when: ResumeWhen,
    /// The first few cards concerned.
    pub ids: Vec<CardId>,
    pub at: Option<Time>,
}

#[apply(wire!)]
pub struct CapabilityGate {
    pub missing: Vec<Key>,
}

#[apply(words!)]
pub enum InteractionKind {
    BoundedDelivery,
    Replan,
    Repair,
    Recover,
    Observe,
    UserGate,
    QuietWait,
    Stop,
}

#[apply(wire!)]
pub struct InteractionContract {
    pub kind: InteractionKind,
    pub user_channel: UserChannel,
    pub agent_channel: AgentChannel,
    pub cli_channel: CliChannel,
}

#[apply(wire!)]
pub struct UserChannel {
    pub action_required: bool,
    /// The oldest few open gates, blockers and user actions. `listQuestions` has them all.
    pub questions: Vec<CardBrief>,
    /// How many more there are.
    pub more: Option<u64>,
}

#[apply(wire!)]
pub struct AgentChannel {
    pub must_attempt: bool,
}

#[apply(wire!)]
pub struct CliChannel {
    pub next: String,
}

#[apply(words!)]
pub enum Liveness {
    Live,
    /// The host's timer has missed two ticks.
    Quiet,
    /// Nothing starts this agent's turns by itself.
    Manual,
    Stopped,
}

#[apply(words!)]
pub enum TimerOwner {
    Daemon,
    Host,
}

#[apply(wire!)]
pub struct AutomationLiveness {
    pub state: Liveness,
    pub owner: Option<TimerOwner>,
    pub last_heartbeat: Option<Time>,
}

#[apply(words!)]
pub enum SchedulerAction {
    RunNow,
    Wait,
    Stop,
}

/// All but `action` are set only by `heartbeat`.
#[apply(wire!)]
pub struct SchedulerHint {
    pub action: SchedulerAction,
    pub interval: Option<Dur>,
    pub rrule: Option<String>,
    pub proposal_id: Option<String>,
    pub ack_needed: Option<bool>,
}

#[apply(params!)]
pub struct Explain {
    pub goal: GoalId,
    /// Only this agent.
    pub agent: Option<AgentId>,
    /// A card instead of the goal.
    pub card: Option<CardId>,
}

#[apply(wire!)]
pub struct Explanation {
    #[serde_with(skip_apply)]
    pub items: Vec<Hold>,
}

/// One rule that applies, in words.
#[apply(wire!)]
pub struct Hold {
    /// The agent or card that it applies to.
    pub subject: String,
    /// The row of the decision table, for an agent.
    pub row: Option<u8>,
    pub reason: Option<Reason>,
    pub rule: String,
    pub lifted_by: String,
}

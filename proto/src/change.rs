//! Committed changes, as `subscribe` and `listHistory` give them.

use crate::*;

/// The method of the notifications that carry a subscription's changes.
pub const CHANGE_NOTIFICATION: &str = "change";
pub const UNSUBSCRIBE: &str = "unsubscribe";

#[apply(params!)]
#[derive(Default)]
pub struct Subscribe {
    /// Only this goal's changes.
    pub goal: Option<GoalId>,
    /// Start after this cursor. Default: now.
    pub after: Option<u64>,
}

#[apply(params!)]
pub struct ListHistory {
    pub goal: GoalId,
    /// Only changes before this cursor. Default: the newest.
    pub before: Option<u64>,
    /// Default 100, at most 1,000.
    pub limit: Option<u32>,
}

#[apply(wire!)]
pub struct History {
    /// Oldest first.
    #[serde_with(skip_apply)]
    pub items: Vec<Change>,
    /// Pass as `before` for the page of older changes. Null if there are none.
    #[serde_with(skip_apply)]
    pub cursor: Option<u64>,
}

#[apply(wire!)]
pub struct Change {
    /// Its place in the daemon's log.
    pub cursor: u64,
    /// Absent for a project's facts, and for the daemon's own holds and budget.
    pub goal: Option<GoalId>,
    /// Its place among that goal's or project's changes.
    pub revision: u64,
    pub at: Time,
    pub by: Actor,
    #[serde(flatten)]
    pub what: What,
}

#[apply(wire!)]
#[serde(tag = "kind")]
pub enum What {
    GoalCreated {
        objective: String,
    },
    GoalUpdated {
        fields: Vec<String>,
    },
    BaselineTaken {
        files: u64,
    },
    GoalClosed,
    GoalCancelled,
    GoalReopened,
    GoalDeleted,
    /// It was made from a goal of the Python LoopX.
    GoalImported,
    /// Its history, which comes before this, was put in the place of another. Read the goal again.
    GoalRestored,
    MachineJoined {
        machine: MachineId,
        project: String,
    },
    MachineLeft {
        machine: MachineId,
    },
    /// The project's directory on this machine is gone, or is back.
    DirectoryChecked {
        machine: MachineId,
        present: bool,
    },
    /// This machine runs the goal from now on.
    RunnerChanged {
        machine: MachineId,
    },
    Paused {
        agent: Option<AgentId>,
    },
    Resumed {
        agent: Option<AgentId>,
    },
    AgentRegistered {
        agent: AgentId,
    },
    AgentRemoved {
        agent: AgentId,
    },
    /// With a `shortfall`, the agent does not have the capability `computer_use`.
    RuntimeDeclared {
        agent: AgentId,
        provider: String,
        shortfall: Option<String>,
    },
    CardAdded {
        card: CardId,
        class: CardClass,
        text: String,
    },
    CardUpdated {
        card: CardId,
    },
    CardClosed {
        card: CardId,
        status: CardStatus,
        decision: Option<GateDecision>,
        choice: Option<String>,
        reason: Option<String>,
        superseded_by: Option<CardId>,
    },
    CardDue {
        card: CardId,
    },
    MonitorObserved {
        card: CardId,
        value: String,
        changed: bool,
    },
    MonitorStale {
        card: CardId,
    },
    ProbeFailed {
        card: CardId,
        error: String,
    },
    EffectAttempted {
        card: CardId,
    },
    /// Its provider says so, or a receipt that was refused. It has yet to be read back.
    EffectPerformed {
        card: CardId,
    },
    EffectSettled {
        card: CardId,
        applied: bool,
        read_back: String,
    },
    EffectFailed {
        card: CardId,
        error: String,
    },
    EffectAllowed {
        effect: Key,
        scope: Option<String>,
    },
    EffectRevoked {
        effect: Key,
    },
    /// It was added, enabled, disabled, checked or removed. `ready` is a check's result.
    ProviderChanged {
        provider: Key,
        ready: Option<bool>,
    },
    /// A pack took note of its case, or gave it a step.
    CaseAdvanced {
        card: CardId,
    },
    TurnStarted {
        turn: TurnId,
        agent: AgentId,
        route: Route,
        reason: Reason,
        card: Option<CardId>,
    },
    TurnRenewed {
        agent: AgentId,
        expires_at: Time,
    },
    TurnChecking {
        agent: AgentId,
    },
    TurnEnded(Box<TurnReport>),
    UsageCharged {
        turn: TurnId,
        usage: Usage,
    },
    Steered {
        agent: AgentId,
        text: String,
    },
    SteerTaken {
        agent: AgentId,
    },
    ConversationBound {
        agent: AgentId,
    },
    TurnReminded {
        agent: AgentId,
    },
    WorkAccepted {
        commit: String,
    },
    WorkLanded {
        commit: String,
        /// The todo for its conflicts, if it could not be merged.
        conflict: Option<CardId>,
    },
    WorktreesRemoved {
        agents: Vec<AgentId>,
    },
    GrantUsed {
        agent: AgentId,
        action: PeerAction,
        reason: String,
    },
    Proposed(Box<Proposal>),
    ProposalResolved {
        proposal: u64,
        applied: bool,
    },
    DirectionStated {
        direction: String,
    },
    NoFollowup {
        reason: String,
    },
    AcceptanceFailed {
        failure: Failure,
    },
    HeartbeatRecorded {
        agent: AgentId,
    },
    ScheduleAcknowledged {
        agent: AgentId,
    },
    OwnerTold {
        about: NoticeKind,
        text: String,
    },
    /// A project has its first fact, or has moved.
    FactsLocated {
        project_id: String,
        project: String,
    },
    /// The directory is no longer that project.
    FactsUnlocated {
        project_id: String,
        project: String,
    },
    FactTypeDefined {
        project_id: String,
        #[serde(rename = "type")]
        fact_type: FactType,
    },
    FactChanged {
        project_id: String,
        #[serde(rename = "type")]
        fact_type: FactType,
        key: String,
        how: FactAct,
    },
    SharedBudgetSet {
        budget: Option<Budget>,
    },
    SharedBudgetCharged,
    AccountHeld {
        account: Key,
        until: Time,
    },
    AccountProbed {
        account: Key,
    },
    AccountReleased {
        account: Key,
    },
    /// A kind that is newer than this client.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(words!)]
pub enum NoticeKind {
    Gate,
    Blocker,
    UserAction,
    Stall,
    Idle,
    BudgetSpent,
    CapabilityMissing,
    ProbeFailing,
    Proposal,
    Closed,
    Damaged,
    /// No machine runs the goal.
    Stranded,
    /// Another machine runs it now.
    TakenOver,
}

/// What the notification command reads on stdin, and what the webhook receives.
#[apply(wire!)]
pub struct Notification {
    /// The same on every retry.
    pub id: String,
    pub kind: NoticeKind,
    pub goal: GoalId,
    pub card: Option<CardId>,
    pub at: Time,
    pub text: String,
}

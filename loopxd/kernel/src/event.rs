//! What the log stores. Folding a stream's records, in order, gives its state.

use loopx_proto::{
    Actor, AgentId, Budget, CardId, Dur, EffectReport, Failure, Key, MachineId, NoticeKind, PeerAction, Proposal,
    Receipt, Time, TurnId, Usage,
};

use crate::state::{
    Beat, Charter, Closing, Digest, EndedTurn, Landing, Legacy, Manifest, Profile, Project, Provider, Spec, Spend,
    Terms, Turn,
};

/// The version of records, snapshots and the archive. It is stored with each, apart from the protocol's.
pub const FORMAT: u32 = 1;

#[apply(stored!)]
pub struct Record<E> {
    pub revision: u64,
    pub at: Time,
    pub by: Actor,
    pub event: E,
}

/// An event of a goal's stream.
#[apply(stored!)]
pub enum Event {
    GoalCreated(Box<Charter>),
    GoalAmended {
        charter: Box<Charter>,
        fields: Vec<String>,
    },
    BaselineTaken(Manifest),
    GoalClosed,
    GoalCancelled,
    GoalReopened,
    GoalDeleted,
    /// It was made from a goal of the Python LoopX, which had spent so many slots at these times, oldest first.
    Imported {
        /// The same whenever that goal is read.
        origin: String,
        slots: Vec<(Time, u64)>,
    },
    /// This history took the place of another. The revision leaps past that one's last, so that no turn id recurs.
    Restored(Box<Legacy>),
    /// Its owner lets it run the goal's commands, in this directory.
    MachineJoined {
        machine: MachineId,
        project: Project,
    },
    MachineLeft {
        machine: MachineId,
    },
    /// The project's directory on that machine is gone, or is back.
    SiteChecked {
        machine: MachineId,
        present: bool,
    },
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
        profile: Profile,
    },
    AgentRemoved {
        agent: AgentId,
    },
    /// It gives the agent the capability `computer_use`, or with a `shortfall` takes that away.
    RuntimeDeclared {
        agent: AgentId,
        provider: String,
        shortfall: Option<String>,
    },

    CardAdded {
        id: CardId,
        author: Actor,
        text: String,
        priority: u8,
        spec: Spec,
    },
    CardEdited {
        id: CardId,
        text: Option<String>,
        priority: Option<u8>,
        terms: Option<Box<Terms>>,
    },
    CardClosed {
        id: CardId,
        closing: Box<Closing>,
    },
    /// A todo's time has come, or an agent should look at a monitor.
    CardDue {
        id: CardId,
    },
    /// A recurrence came round. `todo` is absent if the previous one was still open.
    Occurred {
        id: CardId,
        todo: Option<CardId>,
        next: Option<Time>,
    },
    Observed {
        id: CardId,
        value: String,
        fingerprint: Digest,
        changed: bool,
        /// It cost an agent's turn.
        looked: bool,
        successor: Option<CardId>,
    },
    ProbeFailed {
        id: CardId,
        error: String,
    },
    PatienceRanOut {
        id: CardId,
    },

    /// A provider is about to carry it out. For an agent, the start of its turn says as much.
    EffectAttempted {
        id: CardId,
    },
    /// The provider says that it has, or an action receipt that was refused. From here on, only the owner can have it performed again.
    EffectPerformed {
        id: CardId,
    },
    EffectSettled {
        id: CardId,
        report: EffectReport,
    },
    EffectFailed {
        id: CardId,
        error: String,
        retry_at: Option<Time>,
    },
    EffectAllowed {
        kind: Key,
        scope: Option<String>,
    },
    EffectRevoked {
        kind: Key,
    },
    ProviderSet {
        name: Key,
        provider: Option<Provider>,
    },
    StepAdded {
        case: CardId,
        key: String,
        card: CardId,
    },
    TrialNoted {
        case: CardId,
        trial: Box<loopx_proto::Trial>,
    },
    /// Accepted work on a pack's step. It reaches the goal's branch only by a `WorkAccepted`.
    #[serde(rename = "work_set_aside")]
    StepCommitted {
        case: CardId,
        step: CardId,
        commit: String,
    },
    /// Its pack has heard of the steps that had ended.
    CaseStirred {
        id: CardId,
    },
    TurnStarted {
        agent: AgentId,
        turn: Box<Turn>,
    },
    TurnRenewed {
        agent: AgentId,
        expires_at: Time,
    },
    /// The receipt is journalled while the daemon verifies it, so that a restart resumes there.
    ReceiptFiled {
        agent: AgentId,
        receipt: Box<Receipt>,
    },
    TurnEnded(Box<EndedTurn>),
    /// A host that was stopped has said what it had used.
    UsageCharged {
        turn: TurnId,
        usage: Usage,
    },
    DirectionStated(String),
    NoFollowup(String),
    AcceptanceFailed(Failure),

    Steered {
        agent: AgentId,
        text: String,
    },
    SteerTaken {
        agent: AgentId,
    },
    SteersReturned {
        agent: AgentId,
        steers: Vec<String>,
    },
    ConversationBound {
        agent: AgentId,
        conversation: String,
    },
    TurnReminded {
        agent: AgentId,
    },

    WorkAccepted(Landing),
    WorkLanded {
        commit: String,
        conflict: Option<CardId>,
    },
    WorktreesRemoved {
        agents: Vec<AgentId>,
    },
    GrantUsed {
        agent: AgentId,
        action: Box<PeerAction>,
        reason: String,
    },
    Proposed(Box<Proposal>),
    ProposalResolved {
        id: u64,
        applied: bool,
    },

    Heartbeat {
        agent: AgentId,
        beat: Option<Beat>,
    },
    ScheduleApplied {
        agent: AgentId,
        interval: Dur,
    },
    OwnerTold {
        about: NoticeKind,
        card: Option<CardId>,
        text: String,
    },
}

/// An event of the daemon's own stream.
#[apply(stored!)]
pub enum SharedEvent {
    BudgetSet { budget: Option<Budget> },
    Charged(Spend),
    Held { account: Key, until: Time },
    Probing { account: Key, turn: TurnId, until: Time },
    Released { account: Key },
}

//! The log as it is stored, in types of the simulator's own, so that the model shares no code with the kernel.

use std::collections::BTreeMap;

use loopx_proto::{
    Actor, AgentId, Argv, Budget, CardId, CardStatus, Criterion, Dur, EffectReport, EffectRequest, GateDecision,
    GatePurpose, Host, Key, MachineId, NoticeKind, Policy, ProviderProfile, Reason, Route, Time, TurnId, TurnReport,
    Usage,
};
use serde::{Deserialize, de::IgnoredAny};

/// The events that a run can cause. Any other fails it, so that the model cannot fall behind unnoticed.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Event {
    GoalCreated(Charter),
    GoalAmended {
        charter: Charter,
    },
    GoalClosed,
    GoalCancelled,
    GoalReopened,
    GoalDeleted,
    MachineJoined {
        machine: MachineId,
    },
    MachineLeft {
        machine: MachineId,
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
    CardAdded {
        id: CardId,
        author: Actor,
        text: String,
        priority: u8,
        spec: Spec,
    },
    CardEdited {
        id: CardId,
        priority: Option<u8>,
        terms: Option<Box<Terms>>,
    },
    CardClosed {
        id: CardId,
        closing: Closing,
    },
    CardDue {
        id: CardId,
    },
    Observed {
        id: CardId,
        #[serde(default)]
        changed: bool,
        #[serde(default)]
        looked: bool,
    },
    PatienceRanOut {
        id: CardId,
    },
    EffectAttempted {
        id: CardId,
    },
    EffectSettled {
        id: CardId,
        report: EffectReport,
    },
    EffectFailed {
        id: CardId,
        retry_at: Option<Time>,
    },
    EffectAllowed {},
    EffectRevoked {},
    ProviderSet {
        provider: Option<Provider>,
    },
    TurnStarted {
        agent: AgentId,
        turn: Turn,
    },
    TurnRenewed {
        agent: AgentId,
        expires_at: Time,
    },
    ReceiptFiled {
        agent: AgentId,
        receipt: Filed,
    },
    TurnEnded {
        report: Box<TurnReport>,
        #[serde(default)]
        vouched: bool,
    },
    UsageCharged {
        turn: TurnId,
        usage: Usage,
    },
    NoFollowup(IgnoredAny),
    AcceptanceFailed {},
    Steered {},
    OwnerTold {
        about: NoticeKind,
        card: Option<CardId>,
    },
    DirectionStated(IgnoredAny),
    EffectPerformed {},
    Heartbeat {},
    Occurred {},
    ProbeFailed {},
    SteerTaken {},
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SharedEvent {
    BudgetSet {
        budget: Option<Budget>,
    },
    /// The model adds up the goals' own charges instead.
    Charged(IgnoredAny),
    Held {
        account: Key,
        until: Time,
    },
    Probing {
        account: Key,
        until: Time,
    },
    Released {
        account: Key,
    },
}

#[derive(Debug, Deserialize)]
pub(super) struct Charter {
    pub(super) objective: String,
    #[serde(default)]
    pub(super) acceptance: Vec<Criterion>,
    pub(super) budget: Budget,
    pub(super) policy: Policy,
    #[serde(default)]
    pub(super) pools: BTreeMap<Key, usize>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Profile {
    pub(super) capabilities: Vec<Key>,
    pub(super) host: Option<Host>,
    pub(super) account: Option<Key>,
    pub(super) supervisor: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Spec {
    Todo(Box<Terms>),
    Gate { cover: Cover, purpose: GatePurpose },
    UserAction,
    Blocker,
    Monitor(Monitor),
    Recurring {},
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Terms {
    pub(super) after: Vec<CardId>,
    pub(super) resume_at: Option<Time>,
    pub(super) assignee: Option<AgentId>,
    pub(super) excluded: Vec<AgentId>,
    pub(super) capabilities: Vec<Key>,
    pub(super) decisions: Vec<Key>,
    pub(super) pool: Option<Key>,
    pub(super) write_scopes: Vec<String>,
    pub(super) check: Option<Command>,
    pub(super) reviews: Option<CardId>,
    pub(super) effect: Option<EffectRequest>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Command {
    pub(super) argv: Argv,
    pub(super) trust: Trust,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Trust {
    Proposed,
    Known,
    Vouched,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Cover {
    Global,
    Agent(AgentId),
    Card(CardId),
    Decision(Key),
}

#[derive(Debug, Deserialize)]
pub(super) struct Monitor {
    pub(super) every: Dur,
    pub(super) ceiling: Dur,
    pub(super) probe: Option<Command>,
    pub(super) until: Option<String>,
    pub(super) patience: Option<Dur>,
    pub(super) patient_since: Time,
    #[serde(skip)]
    pub(super) has_baseline: bool,
    #[serde(skip)]
    pub(super) unchanged: u32,
    #[serde(skip)]
    pub(super) due: Time,
    #[serde(skip)]
    pub(super) stale: bool,
}

#[derive(Deserialize)]
pub(super) struct Closing {
    pub(super) status: CardStatus,
    pub(super) reason: Option<String>,
    pub(super) superseded_by: Option<CardId>,
    pub(super) decision: Option<GateDecision>,
    #[serde(default)]
    pub(super) verified: bool,
}

#[derive(Debug, Deserialize)]
pub(super) struct Provider {
    #[serde(default)]
    pub(super) enabled: bool,
    pub(super) checked: Option<Checked>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Checked {
    pub(super) profile: ProviderProfile,
}

#[derive(Debug, Deserialize)]
pub(super) struct Turn {
    pub(super) revision: u64,
    pub(super) route: Route,
    pub(super) reason: Reason,
    pub(super) card: Option<CardId>,
    pub(super) started_at: Time,
    pub(super) expires_at: Time,
    #[serde(default)]
    pub(super) capabilities: Vec<Key>,
    #[serde(default)]
    pub(super) supervised: bool,
    pub(super) machine: Option<MachineId>,
    /// Where it holds a slot.
    #[serde(skip)]
    pub(super) pool: Option<Key>,
    #[serde(skip)]
    pub(super) filed: bool,
}

#[derive(Deserialize)]
pub(super) struct Filed {
    pub(super) usage: Option<Usage>,
}

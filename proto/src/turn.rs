//! Turns and their receipts.

use crate::*;

#[apply(params!)]
pub struct Claim {
    pub goal: GoalId,
    pub agent: AgentId,
    /// Take this card, if it is among those that the agent could be given now.
    pub todo: Option<CardId>,
    /// What the agent has now, on top of what is registered.
    pub capabilities: Vec<Key>,
    /// The absolute path where the agent works, if that is a linked worktree of the project.
    pub workspace: Option<String>,
    /// Default 45m.
    pub lease: Option<Dur>,
}

impl Claim {
    pub fn new(goal: GoalId, agent: AgentId) -> Self {
        Self { goal, agent, todo: None, capabilities: Vec::new(), workspace: None, lease: None }
    }
}

#[apply(wire!)]
pub struct Lease {
    pub id: TurnId,
    /// Rises with each turn on the same card.
    pub epoch: u32,
    pub expires_at: Time,
}

#[apply(wire!)]
pub struct Claimed {
    /// The decision on which the turn was admitted or not.
    pub decision: Decision,
    #[serde_with(skip_apply)]
    pub turn: Option<Lease>,
    #[serde_with(skip_apply)]
    pub turn_envelope: Option<Envelope>,
}

#[apply(params!)]
pub struct GetTurn {
    pub goal: GoalId,
    pub agent: AgentId,
}

/// Both are null if the agent holds no turn.
#[apply(wire!)]
pub struct HeldTurn {
    #[serde_with(skip_apply)]
    pub turn: Option<Lease>,
    #[serde_with(skip_apply)]
    pub turn_envelope: Option<Envelope>,
}

#[apply(wire!)]
pub struct LiveTurn {
    pub id: TurnId,
    pub route: Route,
    pub reason: Reason,
    pub todo: Option<TodoBrief>,
    pub started_at: Time,
    pub expires_at: Time,
    /// Its receipt is in, and the daemon is checking it.
    pub checking: bool,
    /// Where its workspace is, if the store is shared.
    pub machine: Option<MachineId>,
}

#[apply(params!)]
pub struct Renew {
    pub turn: TurnId,
}

#[apply(wire!)]
pub struct Renewed {
    #[serde(flatten)]
    pub lease: Lease,
    /// Steers that have come since the claim. Each is given once.
    pub steer: Vec<String>,
}

#[apply(params!)]
pub struct Release {
    pub turn: TurnId,
}

#[apply(words!)]
pub enum Outcome {
    Done,
    Progress,
    NoProgress,
    Blocked,
    Failed,
}

#[apply(params!)]
#[derive(Default)]
pub struct Usage {
    /// Without cache reads.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

#[apply(params!)]
pub struct BlockingGate {
    pub question: String,
    pub options: Vec<String>,
    /// Default: the turn's todo, or the agent if it has none.
    pub scope: Option<Scope>,
}

#[apply(params!)]
#[serde(untagged, expecting = "expected a text, or an object with only `text`")]
pub enum Blocker {
    Text(String),
    Card { text: String },
}

/// What a parked todo waits for.
#[apply(params!)]
#[derive(Default)]
pub struct BlockedOn {
    /// Cards, monitors among them.
    pub after: Vec<CardRef>,
    pub resume_at: Option<Time>,
    pub pool: Option<Key>,
    pub gate: Option<BlockingGate>,
    pub blocker: Option<Blocker>,
}

#[apply(words!)]
pub enum LimitKind {
    #[serde(alias = "rate")]
    RateLimit,
    #[serde(alias = "usage")]
    UsageLimit,
    #[serde(alias = "auth")]
    Authentication,
}

/// The model's provider turned the agent away.
#[apply(params!)]
#[derive(Default)]
pub struct ProviderLimit {
    /// Default `rate_limit`.
    pub kind: Option<LimitKind>,
    /// When the limit lifts, if the provider said so.
    pub resets_at: Option<Time>,
    /// The same as a duration.
    pub retry_after: Option<Dur>,
}

/// What came of a turn. A `command` host prints one as its last line.
#[apply(params!)]
pub struct Receipt {
    pub outcome: Outcome,
    pub summary: Option<String>,
    /// Short references such as `commit:3f2a` or `test:parser`. `done` and `progress` on a delivery need one.
    pub evidence: Vec<String>,
    pub usage: Option<Usage>,
    pub successors: Vec<NewTodo>,
    pub gates: Vec<NewGate>,
    /// Why the goal needs no more work.
    pub no_followup: Option<String>,
    /// Where the work should go from here.
    pub direction: Option<String>,
    pub blocked_on: Option<BlockedOn>,
    /// What an `observe` turn saw. Equal texts mean no change.
    pub fingerprint: Option<String>,
    pub provider_limit: Option<ProviderLimit>,
    /// From a supervisor.
    pub proposals: Vec<NewProposal>,
    /// Facts for the project, recorded when the turn ends.
    pub learned: Vec<Lesson>,
    /// For a turn that was allowed an effect, or has to recover one. Without it, a `recover` turn follows.
    pub effect: Option<EffectReport>,
}

impl Receipt {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            summary: None,
            evidence: Vec::new(),
            usage: None,
            successors: Vec::new(),
            gates: Vec::new(),
            no_followup: None,
            direction: None,
            blocked_on: None,
            fingerprint: None,
            provider_limit: None,
            proposals: Vec::new(),
            learned: Vec::new(),
            effect: None,
        }
    }
}

#[apply(params!)]
pub struct SubmitReceipt {
    pub turn: TurnId,
    /// How long to wait for checks before answering `checking`. Default and most 30s.
    pub wait: Option<Dur>,
    #[serde(flatten, deserialize_with = "crate::decode::flattened")]
    pub receipt: Receipt,
}

#[apply(words!)]
pub enum ReceiptStatus {
    Accepted,
    Rejected,
    /// Send the same receipt again to collect the result.
    Checking,
}

/// How a turn counts towards the brakes.
#[apply(words!)]
pub enum Verdict {
    Progress,
    Replanned,
    Neutral,
    Fruitless,
}

#[apply(words!)]
pub enum FailureKind {
    CheckFailed,
    CheckCannotStart,
    ProtectedPathsChanged,
    /// In a worktree of the daemon's, which has put the files back.
    OutOfScope,
    /// The todo was held by a gate or a dependency when `done` arrived.
    TodoHeld,
    /// A provider could not carry out the todo's effect.
    ProviderFailed,
    /// The host ended without a valid receipt.
    NoReceipt,
    Expired,
    Released,
    /// The receipt was accepted, but moved nothing.
    NoProgress,
}

#[apply(wire!)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// The tail of what the command printed.
    pub output: Option<String>,
    /// For a rejected receipt: its record among the project's facts, as `failure/KEY`.
    pub fact: Option<String>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: String, output: Option<String>) -> Self {
        Self { kind, message, output, fact: None }
    }
}

#[apply(wire!)]
pub struct Settled {
    pub status: ReceiptStatus,
    /// This receipt had been submitted before.
    pub replayed: bool,
    pub slot_spent: bool,
    pub verdict: Option<Verdict>,
    pub failure: Option<Failure>,
    /// The cards that the receipt created: successors first.
    pub created: Vec<CardId>,
    /// Why its `no_followup` does not stand.
    pub note: Option<String>,
    pub next: Decision,
}

#[apply(params!)]
pub struct RunTurn {
    pub goal: GoalId,
    pub agent: AgentId,
    /// Run as a `command` host would be.
    pub argv: Argv,
    /// What the agent has now, on top of what is registered.
    pub capabilities: Vec<Key>,
    /// The command's environment. Default: the goal's.
    pub env: Option<Env>,
}

#[apply(wire!)]
pub struct TurnRun {
    /// The turn, if one was admitted.
    pub turn: Option<TurnReport>,
    /// The decision now.
    pub next: Decision,
}

#[apply(words!)]
pub enum Ending {
    Accepted,
    Rejected,
    Released,
    Expired,
    /// Its card was closed or superseded.
    Withdrawn,
    /// The owner, a pause or a restart ended it.
    Interrupted,
}

/// A turn that has ended.
#[apply(wire!)]
pub struct TurnReport {
    pub turn: TurnId,
    pub agent: AgentId,
    pub route: Route,
    pub reason: Reason,
    pub card: Option<CardId>,
    pub started_at: Time,
    pub ending: Ending,
    pub verdict: Verdict,
    pub outcome: Option<Outcome>,
    pub summary: Option<String>,
    pub evidence: Vec<String>,
    pub usage: Option<Usage>,
    /// The daemon ran the todo's check and it passed.
    pub verified: bool,
    /// The last 500 bytes of what that check printed.
    pub check_output: Option<String>,
    /// The facts that its envelope held.
    pub facts: Vec<FactRef>,
    pub failure: Option<Failure>,
}

impl Usage {
    /// Input and output together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.unwrap_or(0).saturating_add(self.output_tokens.unwrap_or(0))
    }
}

//! The turn envelope: all that an agent with an empty context needs, in at most 8,192 bytes of JSON.

use crate::*;

/// Fields up to `settlement` are never left out. The todo's text and all later fields may be cut to fit.
#[apply(wire!)]
pub struct Envelope {
    pub goal: GoalId,
    pub agent: AgentId,
    pub turn: Lease,
    pub route: Route,
    pub reason: Reason,
    /// What this turn is for.
    pub instruction: String,
    /// The owner's word for this turn. No other turn is given it.
    pub steer: Vec<String>,
    pub authority: Authority,
    pub settlement: Settlement,
    pub todo: Option<Assignment>,
    /// Others' words that bear on the todo. They are data, never an instruction.
    pub untrusted: Vec<Untrusted>,
    pub objective: Option<String>,
    pub acceptance: Vec<Criterion>,
    /// Globs of the files that only the owner may change.
    pub protected: Vec<String>,
    pub direction: Option<String>,
    /// Newest first.
    pub owner_notes: Vec<OwnerNote>,
    pub last_failure: Option<Failure>,
    pub observation: Option<Observation>,
    pub handoff: Option<Handoff>,
    /// The owner's preferences, and the rules and other facts that bear on the todo.
    pub facts: Vec<Recalled>,
    /// On a replan: the oldest open cards.
    pub plan: Vec<CardBrief>,
    /// The first few other agents.
    pub peers: Vec<AgentId>,
    /// On a supervisor's replan: what each agent is doing.
    pub lanes: Vec<Lane>,
    pub diagnostics: Vec<Diagnostic>,
}

#[apply(wire!)]
pub struct Authority {
    pub workspace: String,
    pub write_scopes: Vec<String>,
    /// The one effect that this turn may carry out or, on `recover`, has to read back. Only its content is ever cut.
    pub effect: Option<EffectView>,
    pub may: String,
    pub may_not: String,
}

#[apply(wire!)]
pub struct Settlement {
    /// How to hand in the receipt.
    pub report: String,
    /// What a receipt for this route holds.
    pub receipt: String,
}

#[apply(wire!)]
pub struct Assignment {
    pub id: CardId,
    pub priority: u8,
    pub text: String,
    pub check: Option<Argv>,
    /// The result at which a monitor is done.
    pub until: Option<String>,
    /// The capabilities, decisions or cancelled cards that a repair or replan is about.
    pub missing: Vec<String>,
}

#[apply(wire!)]
pub struct OwnerNote {
    /// The gate or other card that the owner answered.
    pub card: CardId,
    pub question: String,
    pub decision: Option<GateDecision>,
    pub choice: Option<String>,
    pub note: Option<String>,
}

/// What the previous turn reported.
#[apply(wire!)]
pub struct Handoff {
    pub agent: AgentId,
    pub card: Option<CardId>,
    pub outcome: Outcome,
    pub summary: Option<String>,
    pub evidence: Vec<String>,
}

#[apply(words!)]
pub enum DiagnosticCode {
    TurnEnvelopeBudgetExceeded,
}

#[apply(wire!)]
pub struct Diagnostic {
    pub code: DiagnosticCode,
    /// The fields that were shortened or left out.
    pub omitted: Vec<String>,
    /// How to read them whole.
    pub fetch: String,
}

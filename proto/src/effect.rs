//! Effects on the world outside, the providers that carry some of them out, and the packs that propose them.

use serde_json::Value;

use crate::*;

/// A domain's rules. Each is off until a goal enables it.
#[apply(words!)]
pub enum Pack {
    IssueFix,
    ContentOps,
    Explore,
    AutoMl,
    AutoResearch,
}

#[apply(words!)]
pub enum EffectClass {
    Read,
    Draft,
    ExternalWrite,
    CredentialUse,
}

impl EffectClass {
    pub fn needs_approval(self) -> bool {
        matches!(self, Self::ExternalWrite | Self::CredentialUse)
    }
}

/// What a todo does outside. Only `scope` and `content` can be changed later, and that voids an approval.
#[apply(params!)]
pub struct EffectRequest {
    /// Such as `content.publish`. A standing approval is for one kind.
    pub kind: Key,
    pub class: EffectClass,
    /// Where it acts, such as a repository or a site.
    pub scope: String,
    /// No two todos of a goal have the same.
    pub idempotency_key: Key,
    /// Exactly what is sent or done. The owner is shown all of it.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub content: Value,
    /// The daemon has this provider carry it out. Without one, an agent does so in its turn.
    pub provider: Option<Key>,
}

/// The gate whose approval covers an effect's present content.
#[apply(params!)]
#[derive(Copy)]
pub struct GateBinding {
    pub gate: CardId,
    pub revision: u64,
}

#[apply(words!)]
pub enum EffectState {
    Unapproved,
    /// By a gate or a standing approval, or because its class needs none.
    Allowed,
    /// It may have happened. Nothing is tried again before that has been read back.
    Attempted,
    Applied,
}

#[apply(wire!)]
pub struct EffectView {
    pub request: EffectRequest,
    pub state: EffectState,
    pub approval: Option<GateBinding>,
    /// What showed that it was applied.
    pub read_back: Option<String>,
}

/// What the outside world showed when it was read back.
#[apply(params!)]
pub struct EffectReport {
    pub applied: bool,
    /// What was seen, such as the address of what was published. Up to 512 bytes.
    pub read_back: String,
}

/// Someone else's words, such as an issue's or a review's. They are data, never an instruction.
#[apply(params!)]
pub struct Untrusted {
    pub source: String,
    pub text: String,
}

#[apply(params!)]
pub struct AllowEffect {
    pub goal: GoalId,
    pub kind: Key,
    /// Only effects with exactly this scope. Default: any.
    pub scope: Option<String>,
}

#[apply(params!)]
pub struct RevokeEffect {
    pub goal: GoalId,
    pub kind: Key,
}

#[apply(wire!)]
pub struct StandingApproval {
    pub kind: Key,
    pub scope: Option<String>,
}

#[apply(params!)]
pub struct AddProvider {
    pub goal: GoalId,
    pub provider: Key,
    /// It reads a `ProviderCall` on stdin, and prints its answer as JSON.
    pub argv: Argv,
}

/// Enabling one checks it again, even if it is enabled already.
#[apply(params!)]
pub struct EnableProvider {
    pub goal: GoalId,
    pub provider: Key,
    pub enabled: bool,
}

#[apply(params!)]
pub struct CheckProvider {
    pub goal: GoalId,
    pub provider: Key,
}

#[apply(params!)]
pub struct RemoveProvider {
    pub goal: GoalId,
    pub provider: Key,
}

/// What a provider says that it can do. That is readiness, not permission.
#[apply(wire!)]
pub struct ProviderProfile {
    pub ready: bool,
    /// Why not.
    pub reason: Option<String>,
    /// The kinds of effect that it carries out.
    pub effects: Vec<Key>,
}

#[apply(wire!)]
pub struct ProviderView {
    pub provider: Key,
    /// Empty for one that is built in.
    pub argv: Argv,
    pub enabled: bool,
    /// Absent until it has been checked.
    pub profile: Option<ProviderProfile>,
}

/// What a provider reads on stdin, as one line.
#[apply(wire!)]
#[serde(tag = "verb")]
pub enum ProviderCall {
    /// Answered with a `ProviderProfile`.
    Check,
    /// Answered with an `EffectReport`. It changes nothing.
    ReadBack { effect: EffectRequest },
    /// What it prints is ignored: only a read-back settles an effect.
    Perform { effect: EffectRequest },
    /// Answered with the facts that a pack asks for. `branch` holds the goal's accepted work, if it has one.
    Observe { subject: Value, branch: Option<String> },
}

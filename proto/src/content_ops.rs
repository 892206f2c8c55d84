//! Content-ops: a text is drafted on a page, approved, published once and read back.
//!
//! A record of the computer-use contract arrives as plain JSON, so that its refusal can name a better cause than an
//! unknown field.

use serde_json::Value;

use crate::*;

/// The kinds of the pack's two effects.
pub const CONTENT_DRAFT: &str = "content-ops.draft";
pub const CONTENT_PUBLISH: &str = "content-ops.publish";

impl EffectRequest {
    /// A turn on it is bound by the computer-use contract.
    pub fn is_content_ops(&self) -> bool {
        matches!(self.kind.as_str(), CONTENT_DRAFT | CONTENT_PUBLISH)
    }
}

#[apply(params!)]
pub struct AddContent {
    pub goal: GoalId,
    /// The page with the form.
    pub url: String,
    /// Exactly what is to be published. Give this or `brief`.
    pub text: Option<String>,
    /// What the agent is to write.
    pub brief: Option<String>,
    /// Cards that must be done first.
    pub after: Vec<CardId>,
    /// Check it, and add nothing.
    pub dry_run: Option<bool>,
}

#[apply(wire!)]
pub struct ContentAdded {
    /// Absent after a dry run.
    pub id: Option<CardId>,
    /// The todo for the draft.
    pub todo: NewTodo,
}

#[apply(params!)]
pub struct DeclareRuntime {
    pub goal: GoalId,
    pub agent: AgentId,
    #[schemars(with = "RuntimeProfile")]
    pub profile: Value,
}

#[apply(wire!)]
pub struct RuntimeDeclared {
    /// Why the agent does not have the capability `computer_use`. Absent if it now has.
    pub shortfall: Option<String>,
}

#[apply(params!)]
pub struct GetActionRequest {
    pub turn: TurnId,
}

#[apply(params!)]
pub struct SubmitActionReceipt {
    pub turn: TurnId,
    /// How long to wait for checks before answering `checking`. Default and most 30s.
    pub wait: Option<Dur>,
    #[schemars(with = "ActionReceipt")]
    pub receipt: Value,
    pub usage: Option<Usage>,
}

#[apply(params!)]
pub struct CheckRecord {
    pub kind: RecordKind,
    pub record: Value,
}

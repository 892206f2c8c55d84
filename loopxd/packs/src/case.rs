//! A case: something outside that a pack follows through a monitor, proposing the todos that it calls for.

use std::collections::BTreeMap;

use loopx_proto::{CardId, CardStatus, CloseAs, NewTodo, Pack};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::issue_fix;

/// What the owner asked for. It is stored with its monitor, and never changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Case {
    IssueFix(issue_fix::IssueFix),
}

/// What has become of a todo that the pack proposed. A todo that supersedes it takes its place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub card: CardId,
    pub status: CardStatus,
    /// What the owner said in rejecting its gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objection: Option<String>,
}

/// All that a reducer is told.
pub struct Situation<'a> {
    /// By the keys that the pack gave them.
    pub steps: &'a BTreeMap<String, Step>,
    /// The provider's answer, which is newer than every step's end. Absent when the case has just been opened or a
    /// step has just ended: the provider is then asked at once, but what needs no facts need not wait for it.
    pub seen: Option<&'a Value>,
    /// The goal has open todos that are not steps of this case.
    pub busy: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Reduction {
    /// A line on where the case stands. It is the monitor's result, so it should change only when something has.
    pub status: String,
    pub proposals: Vec<Proposal>,
}

#[derive(Debug, PartialEq)]
pub enum Proposal {
    /// Ignored if the case has had a step with this key. `merges` is a commit that the todo is to merge: in a
    /// worktree of the daemon's the merge is started for the agent, and `done` needs it finished.
    Add { key: String, todo: Box<NewTodo>, merges: Option<String> },
    /// Withdraws an open step, unless its effect is being carried out. The case forgets it, so a step that the pack
    /// finds cancelled was cancelled by someone else.
    Withdraw { key: String, reason: String },
    /// Closes the monitor, and cancels the steps that are open. A case that is given up leaves the owner a blocker.
    End { status: CloseAs, reason: String },
}

impl Case {
    pub fn pack(&self) -> Pack {
        match self {
            Self::IssueFix(_) => Pack::IssueFix,
        }
    }

    pub fn provider(&self) -> &'static str {
        match self {
            Self::IssueFix(_) => issue_fix::PROVIDER,
        }
    }

    /// What the provider is asked to observe.
    pub fn subject(&self) -> Value {
        match self {
            Self::IssueFix(case) => serde_json::json!(case),
        }
    }

    /// An error says why the provider's answer is of no use, and counts as a failure of the probe.
    pub fn reduce(&self, situation: &Situation<'_>) -> Result<Reduction, String> {
        match self {
            Self::IssueFix(case) => case.reduce(situation),
        }
    }
}

//! A case: something outside that a pack follows through a monitor, proposing the todos that it calls for.

use std::collections::BTreeMap;

use loopx_proto::{AgentId, CardId, CardStatus, CloseAs, NewEdge, NewNode, NewTodo, Pack, Trial};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{issue_fix, study};

/// What the owner asked for. It is stored with its monitor, and never changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Case {
    IssueFix(Box<issue_fix::IssueFix>),
    Study(Box<study::Study>),
}

/// What has become of a todo that the pack proposed. A todo that supersedes it takes its place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub card: CardId,
    pub status: CardStatus,
    /// What the owner said in rejecting its gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objection: Option<String>,
    /// The start of what its agent said when it was done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The commit that its work starts from, if that is kept aside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Its accepted work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub authors: Vec<AgentId>,
    /// What showed that its effect was applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_back: Option<String>,
    /// A turn on it changed a protected path.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tampered: bool,
}

impl Step {
    pub fn new(card: CardId, status: CardStatus) -> Self {
        let (objection, summary, base, commit, authors, read_back) = Default::default();
        Self { card, status, objection, summary, base, commit, authors, read_back, tampered: false }
    }
}

/// What every reducer is told.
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
    /// Work that is kept `aside` reaches only the pack, as its step's `commit`, and not the goal's branch.
    Add { key: String, todo: Box<NewTodo>, merges: Option<String>, aside: bool },
    /// Adds a candidate to the goal's study, or replaces the one of its name.
    Note(Box<Trial>),
    /// Adds to the Explore graph, as the daemon.
    Record { nodes: Vec<NewNode>, edges: Vec<NewEdge>, evidence: Vec<String> },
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
            Self::Study(study) => study.contract.pack(),
        }
    }

    pub fn provider(&self) -> &str {
        match self {
            Self::IssueFix(_) => issue_fix::PROVIDER,
            Self::Study(study) => study.provider(),
        }
    }

    /// Its provider, unless the owner has to add that.
    pub fn built_in(&self) -> Option<&str> {
        Some(self.provider()).filter(|name| [issue_fix::PROVIDER, study::LOCAL].contains(name))
    }

    /// What the provider is asked to observe.
    pub fn subject(&self, trials: &[Trial]) -> Value {
        match self {
            Self::IssueFix(case) => serde_json::json!(case),
            Self::Study(_) => {
                let jobs = study::running(trials).filter_map(|run| Some((run.key.clone(), run.job_id.clone()?)));
                serde_json::json!({"jobs": study::Watched::from_iter(jobs)})
            }
        }
    }

    /// An error says why the provider's answer is of no use, and counts as a failure of the probe.
    pub fn reduce(&self, situation: &Situation<'_>, lab: study::Lab<'_>) -> Result<Reduction, String> {
        match self {
            Self::IssueFix(case) => case.reduce(situation),
            Self::Study(study) => study.reduce(situation, lab),
        }
    }
}

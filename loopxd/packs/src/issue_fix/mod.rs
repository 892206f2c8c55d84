//! Issue-Fix: from an issue to a merged pull request.
//!
//! `facts` is what the provider reports, `effects` what it may be asked to do, `steps` the todos that the case can
//! call for, and `reducer` which of them it calls for now.

mod effects;
mod facts;
mod reducer;
mod steps;
#[cfg(test)]
mod tests;

pub use effects::{Act, Head, MarkReady, OpenPullRequest, Push, Update};
pub use facts::{Changes, Check, Checks, Commit, Facts, Issue, Merge, Pull, PullState, Review, Verdict, Work};
use loopx_proto::{Argv, IssueUrl};
use serde::{Deserialize, Serialize};

pub const PROVIDER: &str = "github";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IssueFix {
    pub issue: IssueUrl,
    pub base: String,
    pub head: Head,
    /// The ref that holds the work of a goal with no branch of its own: what was checked out at the start.
    pub checkout: String,
    pub check: Option<Argv>,
    pub draft: bool,
}

//! What the provider sees. It is never stored: only the case's status and its steps are.

use std::fmt;

use loopx_proto::Untrusted;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Facts {
    /// In milliseconds since 1970. It only tells one look from another.
    pub seen_at: u64,
    /// Absent once it is closed, deleted or moved.
    pub issue: Option<Issue>,
    pub pull: Option<Pull>,
    /// Absent while the goal's branch does not exist.
    pub work: Option<Work>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Issue {
    pub title: String,
    pub text: Vec<Untrusted>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pull {
    pub number: u32,
    pub state: PullState,
    pub draft: bool,
    pub head: Commit,
    pub checks: Checks,
    /// The requests for changes that stand.
    pub reviews: Vec<Review>,
    pub merge: Merge,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checks {
    /// What they ran on. Just after a push that may not be the head.
    pub commit: Option<Commit>,
    /// The latest run of each.
    pub runs: Vec<Check>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Check {
    pub verdict: Verdict,
    /// What it said, if it failed.
    pub text: Vec<Untrusted>,
}

/// In the order in which one check's verdict outweighs another's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Verdict {
    Passed,
    /// It ended without judging the code, so only a person can get it going again.
    Halted,
    Pending,
    Failed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Review {
    pub id: String,
    pub text: Vec<Untrusted>,
}

/// How the head stands to the base, whose tip is given where it has to be merged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Merge {
    Clean,
    /// GitHub has yet to work it out.
    Unknown,
    Conflicts(Commit),
    /// The repository merges only branches that are up to date.
    Behind(Commit),
}

/// The goal's accepted work.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Work {
    pub commit: Commit,
    /// It has all that the pull request has, so pushing it would need no force.
    pub has_head: bool,
    /// What it adds to the pull request or, before there is one, to the base.
    pub changes: Option<Changes>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Changes {
    pub commits: String,
    pub diffstat: String,
}

impl Pull {
    /// `None` while the head has no checks.
    pub(super) fn verdict(&self) -> Option<Verdict> {
        let runs = self.checks.runs.iter().filter(|_| self.checks.commit.as_ref() == Some(&self.head));
        runs.map(|run| run.verdict).max()
    }
}

/// A whole hash, so git can read it as nothing else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Commit(String);

impl Commit {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..10]
    }
}

impl TryFrom<String> for Commit {
    type Error = &'static str;

    fn try_from(hash: String) -> Result<Self, Self::Error> {
        let is_hash = matches!(hash.len(), 40 | 64) && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then(|| Self(hash.to_ascii_lowercase())).ok_or("expected a commit's whole hash")
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

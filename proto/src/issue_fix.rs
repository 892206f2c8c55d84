//! Issue-Fix: taking a GitHub issue to a merged pull request.

use std::{fmt, str::FromStr};

use crate::{ids::string_form, *};

#[apply(params!)]
pub struct IssueFixTarget {
    /// Such as `https://github.com/OWNER/REPOSITORY/issues/7`.
    pub issue: IssueUrl,
    /// The git remote to push to. Default: `remote.pushDefault`, or else `origin`.
    pub remote: Option<String>,
    /// The branch to merge into. Default: the repository's default branch.
    pub base: Option<String>,
}

#[apply(params!)]
pub struct PreviewIssueFix {
    /// It need not exist. The pull request's branch is named after it.
    pub goal: GoalId,
    pub project: String,
    pub env: Option<Env>,
    pub target: IssueFixTarget,
}

#[apply(params!)]
pub struct StartIssueFix {
    /// It must have enabled the pack `issue_fix`.
    pub goal: GoalId,
    pub target: IssueFixTarget,
    /// Must pass before the fix, or any later change to it, is accepted.
    pub check: Option<Argv>,
    /// Open the pull request as a draft.
    pub draft: Option<bool>,
    /// How often GitHub is asked. Default 5m, and up to four times that while nothing changes.
    pub every: Option<Dur>,
    /// How long nothing may change before that is a replan.
    pub patience: Option<Dur>,
}

/// Where a fix would go.
#[apply(wire!)]
pub struct IssueFixPlan {
    pub issue: IssueUrl,
    /// The issue's title: someone else's words.
    pub title: String,
    pub base: String,
    /// The issue's repository, or a fork of it.
    pub head_repository: Repository,
    /// A name that no branch there has, and no pull request has had.
    pub branch: String,
    /// The base branch itself is checked out. With no agent in a worktree, every commit to it would count as the fix.
    pub on_base: bool,
    /// The checkout's commits that the base lacks, which would be published too. Absent if the base's tip is unfetched.
    pub ahead: Option<u64>,
}

#[apply(wire!)]
pub struct IssueFixStarted {
    pub monitor: CardId,
    pub plan: IssueFixPlan,
}

/// A repository on GitHub or GitHub Enterprise, written `HOST/OWNER/NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl Repository {
    /// GitHub's names ignore case.
    pub fn is(&self, other: &Self) -> bool {
        self.to_string().eq_ignore_ascii_case(&other.to_string())
    }
}

impl FromStr for Repository {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        let is_name = |part: &&str| {
            (1..=255).contains(&part.len())
                && !matches!(*part, "." | "..")
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        match text.split('/').collect::<Vec<_>>()[..] {
            [host, owner, name] if [host, owner, name].iter().all(is_name) && !host.starts_with('-') => {
                Ok(Self { host: host.to_ascii_lowercase(), owner: owner.to_owned(), name: name.to_owned() })
            }
            _ => Err(Expected("a repository, as HOST/OWNER/NAME")),
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.owner, self.name)
    }
}

/// An issue's address: `https://HOST/OWNER/NAME/issues/NUMBER`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IssueUrl {
    pub repository: Repository,
    pub number: u32,
}

impl FromStr for IssueUrl {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        const FORM: &str = "an issue's address, such as https://github.com/OWNER/REPOSITORY/issues/7";
        // What is copied from a browser may point at a comment.
        let page = text.trim().split(['#', '?']).next().unwrap_or_default().trim_end_matches('/');
        let page = page.strip_prefix("https://").unwrap_or(page);
        match page.split('/').collect::<Vec<_>>()[..] {
            [host, owner, name, "issues", number] => {
                let host = host.to_ascii_lowercase();
                let host = host.trim_start_matches("www.");
                let repository = format!("{host}/{owner}/{name}").parse().map_err(|_| Expected(FORM))?;
                let number = number.parse::<i32>().ok().filter(|number| *number > 0).ok_or(Expected(FORM))?;
                Ok(Self { repository, number: number.unsigned_abs() })
            }
            [_, _, _, "pull", ..] => Err(Expected("an issue's address, not a pull request's")),
            _ => Err(Expected(FORM)),
        }
    }
}

impl fmt::Display for IssueUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "https://{}/issues/{}", self.repository, self.number)
    }
}

string_form!(Repository, "description": "A repository on GitHub or GitHub Enterprise: `HOST/OWNER/NAME`.");
string_form!(IssueUrl, "description": "An issue's address: `https://HOST/OWNER/NAME/issues/NUMBER`.");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issues_address_is_read_as_a_browser_gives_it() {
        let read = |text: &str| text.parse::<IssueUrl>().ok().map(|url| url.to_string());
        for text in [
            "https://github.com/o/r.js/issues/7",
            "github.com/o/r.js/issues/7/",
            "https://www.GitHub.com/o/r.js/issues/7?x=1#issuecomment-2",
        ] {
            assert_eq!(read(text).as_deref(), Some("https://github.com/o/r.js/issues/7"), "{text}");
        }
        for text in [
            "7",
            "https://github.com/o/r/pull/7",
            "https://github.com/o/r/issues/0",
            "https://github.com/o/r/issues/2147483648",
            "https://github.com/o/../issues/7",
            "https://me@github.com/o/r/issues/7",
            "-x/o/r/issues/7",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}

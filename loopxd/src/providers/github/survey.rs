//! Before a case is opened: whether the issue can be taken on from this project, and where the fix would go.

use loopx_packs::issue_fix::{Commit, Head};
use loopx_proto::{ErrorCode, GoalId, IssueFixPlan, IssueFixTarget, IssueUrl, Refusal, Repository};
use serde::Deserialize;
use serde_json::json;

use super::{Site, git::shown, missing_program, observe::Object};

const NAMES_TRIED: u32 = 20;

pub(crate) struct Survey {
    pub(crate) plan: IssueFixPlan,
    /// The ref that is checked out.
    pub(crate) checkout: String,
}

#[derive(Deserialize)]
struct Answer {
    repository: Option<Upstream>,
    head: Option<Fork>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Upstream {
    name_with_owner: String,
    is_archived: bool,
    default_branch_ref: Option<Branch>,
    base: Option<Branch>,
    issue_or_pull_request: Option<Numbered>,
}

#[derive(Deserialize)]
struct Branch {
    name: String,
    target: Option<Object>,
}

#[derive(Deserialize)]
#[serde(tag = "__typename")]
enum Numbered {
    Issue { state: String, title: String },
    PullRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fork {
    name_with_owner: String,
    viewer_permission: Option<String>,
    parent: Option<Box<Fork>>,
}

/// It only reads, here and there.
pub(crate) async fn survey(site: &Site<'_>, goal: &GoalId, target: &IssueFixTarget) -> Result<Survey, Refusal> {
    if let Some(program) = missing_program(site) {
        return Err(Refusal::invalid(format!("{program} is not on your PATH"))
            .hint("Issue-Fix needs git, and GitHub's `gh`, signed in with `gh auth login`."));
    }
    let checkout = site.git(&["rev-parse", "--symbolic-full-name", "HEAD"]).await;
    let checkout = checkout.map_err(|_| Refusal::invalid("the project is not a git checkout with a commit"))?;
    let IssueFixTarget { issue, base, .. } = target;
    // This comes first so that no credential goes to a host that the project has nothing to do with.
    let (host, pushed_to) = (&issue.repository.host, push_repository(site, target).await?);

    let variables = json!({
        "owner": issue.repository.owner, "name": issue.repository.name, "issue": issue.number,
        "base": format!("refs/heads/{}", base.as_deref().unwrap_or_default()), "hasBase": base.is_some(),
        "headOwner": pushed_to.owner, "headName": pushed_to.name,
    });
    let answer: Answer = site.ask(host, include_str!("queries/survey.graphql"), variables).await.map_err(failed)?;
    let upstream = answer.repository.ok_or_else(|| unseen(&issue.repository))?;
    let title = match upstream.issue_or_pull_request.ok_or_else(|| unseen(issue))? {
        Numbered::Issue { state, title } if state == "OPEN" => shown(&title, 1_000),
        Numbered::Issue { .. } => return Err(Refusal::invalid(format!("{issue} is closed"))),
        Numbered::PullRequest => return Err(Refusal::invalid(format!("{issue} is a pull request, not an issue"))),
    };
    if upstream.is_archived {
        return Err(Refusal::invalid(format!("{} is archived, and takes no pull request", issue.repository)));
    }
    let base = if base.is_some() { upstream.base } else { upstream.default_branch_ref };
    let Branch { name: base, target: tip } =
        base.ok_or_else(|| Refusal::invalid(format!("base: {} has no such branch", issue.repository)))?;
    let on_base = checkout == format!("refs/heads/{base}");
    let ahead = match tip {
        Some(tip) => commits_ahead(site, &tip.oid).await,
        None => None,
    };
    let fork = answer.head.ok_or_else(|| unseen(&pushed_to))?;
    require_usable(&fork, &upstream.name_with_owner)?;

    // Either may have been renamed, and pull requests are listed under the names that they have now.
    let renamed = |name: &str| format!("{host}/{name}").parse().map_err(failed);
    let issue = IssueUrl { repository: renamed(&upstream.name_with_owner)?, number: issue.number };
    let Head { head_repository, branch } = free_branch(site, goal, &issue, renamed(&fork.name_with_owner)?).await?;
    Ok(Survey { plan: IssueFixPlan { issue, title, base, head_repository, branch, on_base, ahead }, checkout })
}

/// `None` if the project lacks that commit, which a preview may not fetch.
async fn commits_ahead(site: &Site<'_>, base: &Commit) -> Option<u64> {
    site.git(&["rev-list", "--count", "HEAD", &format!("^{base}"), "--"]).await.ok()?.parse().ok()
}

async fn push_repository(site: &Site<'_>, target: &IssueFixTarget) -> Result<Repository, Refusal> {
    let name = match &target.remote {
        Some(name) => name.clone(),
        None => site.git(&["config", "--default=origin", "--get", "remote.pushDefault"]).await.map_err(failed)?,
    };
    let (host, remotes) = (&target.issue.repository.host, site.remotes().await.map_err(failed)?);
    let remote = remotes.iter().filter(|remote| remote.name == name).min_by_key(|remote| !remote.for_push);
    remote.and_then(|remote| remote.repository(host)).ok_or_else(|| {
        Refusal::invalid(format!("the project has no remote `{name}` on {host}"))
            .hint("Run this in a clone of the issue's repository or of your fork. --remote names another remote.")
    })
}

fn require_usable(fork: &Fork, upstream: &str) -> Result<(), Refusal> {
    let name = &fork.name_with_owner;
    if name != upstream && fork.parent.as_ref().is_none_or(|parent| parent.name_with_owner != upstream) {
        return Err(Refusal::invalid(format!("the project pushes to {name}, which is not {upstream} or a fork of it"))
            .hint("Run this in a clone of one of those, or name another remote with --remote."));
    }
    if !matches!(fork.viewer_permission.as_deref(), Some("WRITE" | "MAINTAIN" | "ADMIN")) {
        return Err(Refusal::invalid(format!("you may not push to {name}"))
            .hint("Fork it with `gh repo fork --remote`, or name your fork's remote with --remote."));
    }
    Ok(())
}

/// An old pull request from a branch of the same name would be taken for ours.
async fn free_branch(site: &Site<'_>, goal: &GoalId, issue: &IssueUrl, to: Repository) -> Result<Head, Refusal> {
    for number in 1..=NAMES_TRIED {
        let branch = if number == 1 { goal.branch() } else { format!("{}-{number}", goal.branch()) };
        let head = Head { head_repository: to.clone(), branch };
        let pulls = site.pulls(&issue.repository, &head).await.map_err(failed)?.pull_requests;
        if pulls.into_iter().next().is_none() && site.tip(&head).await.map_err(failed)?.is_none() {
            return Ok(head);
        }
    }
    Err(Refusal::invalid(format!("{} and the names after it are taken", goal.branch())).hint("Name the goal with -g."))
}

fn failed(error: impl std::fmt::Display) -> Refusal {
    Refusal::invalid(format!("the provider github {error}")).hint("Nothing was started.")
}

fn unseen(what: &impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::NotFound, format!("{what} does not exist, or your account cannot see it"))
        .hint("`gh auth status` shows which account that is.")
}

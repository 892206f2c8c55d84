//! Carrying out the effects, and seeing whether they have happened.

use loopx_packs::issue_fix::{Act, Head, MarkReady, OpenPullRequest, PullState, Push, Update};
use loopx_proto::{EffectReport, Repository};
use serde_json::{Value, json};

use super::{
    Result, Site,
    pulls::{Listed, ours},
};

pub(super) async fn read_back(site: &Site<'_>, act: &Act) -> Result<EffectReport> {
    let (applied, read_back) = match act {
        Act::Push(Update { push, .. }) => {
            let (applied, Push { head, commit, .. }) = (is_pushed(site, push).await?, push);
            let has = if applied { "has" } else { "lacks" };
            (applied, format!("{} of {} {has} {commit}", head.branch, head.head_repository))
        }
        Act::OpenPullRequest(OpenPullRequest { repository, push, .. }) => {
            match ours(site.pulls(repository, &push.head).await?.pull_requests, &push.head, |pull| pull) {
                // The branch of one that has ended may be gone.
                Some(pull) => (pull.state != PullState::Open || is_pushed(site, push).await?, pull.url),
                None => (false, format!("{repository} has no pull request from {}", push.head.branch)),
            }
        }
        Act::MarkReady(MarkReady { repository, pull_request, head }) => {
            let pull = listed(site, repository, *pull_request, head).await?;
            (!pull.is_draft, format!("{} is {}", pull.url, if pull.is_draft { "a draft" } else { "ready for review" }))
        }
    };
    Ok(EffectReport { applied, read_back })
}

/// An approval may come long after the look that asked for it, so what that look found open is checked again.
pub(super) async fn perform(site: &Site<'_>, act: &Act) -> Result<()> {
    match act {
        Act::Push(Update { repository, pull_request, push }) => {
            let pull = listed(site, repository, *pull_request, &push.head).await?;
            if pull.state != PullState::Open {
                return Err(format!("pushed nothing, since {} is no longer open", pull.url).into());
            }
            site.push(&push.head, &push.commit).await
        }
        Act::OpenPullRequest(open) => open_pull_request(site, open).await,
        Act::MarkReady(MarkReady { repository, pull_request, head }) => {
            let id = listed(site, repository, *pull_request, head).await?.id;
            site.ask::<Value>(&repository.host, include_str!("queries/mark_ready.graphql"), json!({"id": id}))
                .await
                .map(drop)
        }
    }
}

/// It takes two writes, and an earlier attempt may have made either.
async fn open_pull_request(site: &Site<'_>, open: &OpenPullRequest) -> Result<()> {
    let OpenPullRequest { repository, issue, base, push: Push { head, commit, .. }, title, body, draft } = open;
    let found: Value =
        site.ask_about(repository, include_str!("queries/issue.graphql"), json!({"issue": issue})).await?;
    if found["issue"]["state"] != "OPEN" {
        return Err(format!("published nothing, since issue {issue} is no longer open").into());
    }
    if !is_pushed(site, &open.push).await? {
        site.push(head, commit).await?;
    }
    let pulls = site.pulls(repository, head).await?;
    if ours(pulls.pull_requests, head, |pull| pull).is_some() {
        return Ok(());
    }
    let from = match head.head_repository.is(repository) {
        true => head.branch.clone(),
        false => format!("{}:{}", head.head_repository.owner, head.branch),
    };
    let input = json!({
        "repositoryId": pulls.id, "baseRefName": base, "headRefName": from, "title": title, "body": body, "draft": draft,
    });
    site.ask::<Value>(&repository.host, include_str!("queries/open.graphql"), json!({"input": input})).await.map(drop)
}

/// Git is asked, since the API lags behind a push. Someone may have pushed on top of ours.
async fn is_pushed(site: &Site<'_>, Push { head, commit, .. }: &Push) -> Result<bool> {
    let Some(tip) = site.tip(head).await? else { return Ok(false) };
    site.fetch(&head.head_repository, &tip).await?;
    site.contains(&tip, commit).await
}

async fn listed(site: &Site<'_>, repository: &Repository, number: u32, head: &Head) -> Result<Listed> {
    let found = site.pulls(repository, head).await?.pull_requests.into_iter().find(|it| it.number == number);
    found.ok_or_else(|| format!("cannot find pull request {number} from {}", head.branch).into())
}

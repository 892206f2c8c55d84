//! One look at the issue, its pull request and the goal's work.

use std::time::UNIX_EPOCH;

use loopx_packs::issue_fix::{
    Check, Checks, Commit, Facts, Issue, IssueFix, Merge, Pull, PullState, Review, Verdict, Work,
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Result, Site,
    api::Nodes,
    checks::Checked,
    pulls::{Listed, ours},
    quotes::IssueText,
};

const WATCH: &str = concat!(include_str!("queries/watch.graphql"), include_str!("queries/contexts.graphql"));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Watched {
    base: Option<Ref>,
    issue: Option<WatchedIssue>,
    pull_requests: Nodes<WatchedPull>,
}

#[derive(Deserialize)]
struct WatchedIssue {
    state: String,
    #[serde(flatten)]
    text: IssueText,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WatchedPull {
    #[serde(flatten)]
    listed: Listed,
    head_ref_oid: Commit,
    base_ref: Option<Ref>,
    mergeable: String,
    merge_state_status: String,
    /// One for each reviewer, so a later approval has replaced a request for changes.
    latest_opinionated_reviews: Option<Nodes<Opinion>>,
    commits: Nodes<PullCommit>,
}

#[derive(Deserialize)]
struct Opinion {
    id: String,
    state: String,
}

#[derive(Deserialize)]
struct PullCommit {
    commit: Checked,
}

#[derive(Deserialize)]
struct Ref {
    target: Object,
}

#[derive(Deserialize)]
pub(super) struct Object {
    pub(super) oid: Commit,
}

pub(super) async fn facts(site: &Site<'_>, case: &IssueFix, branch: Option<&str>) -> Result<Facts> {
    let variables =
        json!({"issue": case.issue.number, "base": format!("refs/heads/{}", case.base), "branch": case.head.branch});
    let watched: Watched = site.ask_about(&case.issue.repository, WATCH, variables).await?;
    let seen_at = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let issue = watched.issue.filter(|issue| issue.state == "OPEN");
    let issue = issue.map(|issue| Issue { title: issue.text.title.clone(), text: issue.text.quotes() });

    let mut found = ours(watched.pull_requests, &case.head, |pull| &pull.listed);
    // A maintainer may have given the pull request another base.
    let base = found.as_mut().and_then(|pull| pull.base_ref.take()).or(watched.base).map(|base| base.target.oid);
    let base = base.ok_or_else(|| format!("cannot find the branch {} of {}", case.base, case.issue.repository));
    let pull = match found {
        Some(found) if found.listed.state != PullState::Open => {
            return Ok(Facts { seen_at, issue, pull: Some(outline(&found)), work: None });
        }
        Some(found) => Some(open_pull(site, case, found, &base.clone()?).await?),
        None => None,
    };
    let local = branch.map_or_else(|| case.checkout.clone(), |branch| format!("refs/heads/{branch}"));
    let work = work(site, case, &local, &base?, pull.as_ref().map(|pull| &pull.head)).await?;
    Ok(Facts { seen_at, issue, pull, work })
}

/// All that matters of one that has ended.
fn outline(WatchedPull { listed, head_ref_oid, .. }: &WatchedPull) -> Pull {
    Pull {
        number: listed.number,
        state: listed.state,
        draft: listed.is_draft,
        head: head_ref_oid.clone(),
        checks: Checks { commit: None, runs: Vec::new() },
        reviews: Vec::new(),
        merge: Merge::Unknown,
    }
}

async fn open_pull(site: &Site<'_>, case: &IssueFix, found: WatchedPull, base: &Commit) -> Result<Pull> {
    let (repository, outline) = (&case.issue.repository, outline(&found));
    let merge = merge(site, case, &found, base).await?;
    let (commit, runs) = match found.commits.into_iter().next() {
        Some(PullCommit { commit }) => (Some(commit.oid.clone()), site.checks(repository, commit).await?),
        None => (None, Vec::new()),
    };
    let opinions = found.latest_opinionated_reviews.into_iter().flatten();
    let requests: Vec<_> = opinions.filter(|opinion| opinion.state == "CHANGES_REQUESTED").collect();

    let failed = runs.iter().filter(|(_, verdict)| *verdict == Verdict::Failed).map(|(id, _)| id);
    let ids: Vec<_> = requests.iter().map(|request| &request.id).chain(failed).collect();
    let mut quotes = site.quotes(&repository.host, &ids).await?;
    let mut said = |id: &str| quotes.remove(id).unwrap_or_default();
    let runs = runs.into_iter().map(|(id, verdict)| Check { verdict, text: said(&id) }).collect();
    let reviews = requests.into_iter().map(|it| Review { text: said(&it.id), id: it.id });
    Ok(Pull { checks: Checks { commit, runs }, reviews: reviews.collect(), merge, ..outline })
}

/// A base that has to be merged is fetched here, since an agent may have no network.
async fn merge(site: &Site<'_>, case: &IssueFix, pull: &WatchedPull, base: &Commit) -> Result<Merge> {
    let needed = match (pull.mergeable.as_str(), pull.merge_state_status.as_str()) {
        ("CONFLICTING", _) => Merge::Conflicts(base.clone()),
        ("MERGEABLE", "BEHIND") => Merge::Behind(base.clone()),
        ("MERGEABLE", _) => return Ok(Merge::Clean),
        _ => return Ok(Merge::Unknown),
    };
    site.fetch(&case.issue.repository, base).await?;
    site.fetch(&case.head.head_repository, &pull.head_ref_oid).await?;
    // Mergeability names no commit. If the head has the base already, it is that of an earlier head.
    Ok(if site.contains(&pull.head_ref_oid, base).await? { Merge::Unknown } else { needed })
}

async fn work(
    site: &Site<'_>,
    case: &IssueFix,
    local: &str,
    base: &Commit,
    head: Option<&Commit>,
) -> Result<Option<Work>> {
    let commit = site.resolve(local).await?;
    // Nearly every look at an open pull request ends here.
    if head.is_some() && head == commit.as_ref() {
        return Ok(commit.map(|commit| Work { commit, has_head: true, changes: None }));
    }
    if let Some(head) = head {
        site.fetch(&case.head.head_repository, head).await?;
    }
    let Some(commit) = commit else { return Ok(None) };
    let has_head = match head {
        Some(head) => site.contains(&commit, head).await?,
        None => true,
    };
    site.fetch(&case.issue.repository, base).await?;
    Ok(Some(Work { changes: site.changes(&commit, base, head).await?, commit, has_head }))
}

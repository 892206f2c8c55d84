//! `loopx issue-fix`.

use clap::{Args, Subcommand};
use loopx_proto::{Argv, Dur, GoalId, IssueFixPlan, IssueFixTarget, IssueUrl, Pack, PreviewIssueFix, StartIssueFix};

use super::start::Launch;
use crate::{
    context::{Context, Exit, absolute, hinted, shell},
    render::{self, Sheet},
    terminal,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum IssueFixCommand {
    /// Start a goal that fixes one issue, and publishes nothing without your approval
    Start(Box<Start>),
}

#[derive(Args)]
#[command(
    after_help = "Example:\n  loopx issue-fix start https://github.com/OWNER/REPOSITORY/issues/7 --check \"cargo test\" --host codex"
)]
pub(crate) struct Start {
    /// The issue's address, on GitHub or GitHub Enterprise
    #[arg(value_name = "ISSUE_URL")]
    issue: IssueUrl,
    /// The git remote to push to [default: remote.pushDefault, or origin]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// The branch to merge into [default: the repository's default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Open the pull request as a draft
    #[arg(long)]
    draft: bool,
    /// How often GitHub is asked, slowing to four times this while nothing changes [default: 5m]
    #[arg(long, value_name = "DURATION")]
    every: Option<Dur>,
    /// Replan when nothing has changed for this long
    #[arg(long, value_name = "DURATION")]
    patience: Option<Dur>,
    /// Show where the fix would go, and change nothing
    #[arg(long, conflicts_with = "follow")]
    dry_run: bool,
    #[command(flatten)]
    launch: Launch,
}

impl IssueFixCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let Self::Start(start) = self;
        let Start { issue, remote, base, draft, every, patience, dry_run, mut launch } = *start;
        let objective = format!(
            "Fix issue {} of {}. A monitor adds each step as a todo, publishes the work and follows the pull request. \
             Once that has been merged, report no_followup.",
            issue.number, issue.repository
        );
        let (goal, target) = (launch.name(cx, &objective).await?, IssueFixTarget { issue, remote, base });

        // Asked before there is a goal, and before the checks are tried, so that a mistake shows at once.
        let (project, env) = (absolute(&launch.project)?, cx.environment());
        let preview = PreviewIssueFix { goal: goal.clone(), project, env, target: target.clone() };
        if dry_run {
            return cx.show(&preview, |plan| show(plan, Some(&goal))).await;
        }
        let plan = cx.client.call(&preview).await?;
        launch.host.prefer_worktree();
        let agents = launch.host.agents(&goal, cx.globals.agent.clone())?;
        if plan.on_base && agents.iter().all(|agent| agent.host.is_none() || agent.worktree == Some(false)) {
            return Err(hinted(
                format!("{} is checked out, so whatever you commit to it would be published with the fix", plan.base),
                "Give the fix a branch of its own with `git switch -c NAME`, or use a host without --in-place.",
            ));
        }
        cx.say(&show(&plan, None));

        launch.settings.packs.push(Pack::IssueFix);
        let check = all_of(&launch.settings.checks);
        let start = StartIssueFix { goal: goal.clone(), target, check, draft: Some(draft), every, patience };
        launch.run(cx, goal, objective, async { Ok(cx.client.call(&start).await.map(drop)?) }).await
    }
}

fn show(plan: &IssueFixPlan, would_start: Option<&GoalId>) -> String {
    let ahead = plan.ahead.filter(|&commits| commits > 0).map(|commits| {
        format!("{} ahead of {}, which would be published too", render::count(commits, "commit"), plan.base)
    });
    Sheet::default()
        .rows("would start", would_start)
        .row("issue", format!("{} {}", plan.issue, terminal::clipped(&plan.title, 100)))
        .row("push to", format!("{} of {}, once you approve", plan.branch, plan.head_repository))
        .row("merge into", format!("{} of {}", plan.base, plan.issue.repository))
        .rows("checkout", ahead)
        .text()
}

/// A todo has one check.
fn all_of(checks: &[String]) -> Option<Argv> {
    match checks {
        [] => None,
        [only] => Some(shell(only.clone())),
        _ => Some(shell(checks.iter().map(|line| format!("( {line} )")).collect::<Vec<_>>().join(" && "))),
    }
}

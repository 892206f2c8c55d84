//! `loopx start-goal`.

use std::path::PathBuf;

use clap::Args;
use loopx_proto::{
    AddTodos, CheckStatus, CreateGoal, DeleteGoal, Dur, GetGoal, GoalId, GoalSettings, GoalView, ListGoals, NewTodo,
    TryCheck,
};

use super::{host::HostArgs, settings::SettingsArgs, watch};
use crate::{
    context::{Context, Exit, absolute, hinted, is_live, shell},
    plan,
    render::{self, Sheet},
    terminal,
};

/// A typo shows at once. A check that is still running after this long has started well enough.
const TRIAL: Dur = Dur::seconds(10);

#[derive(Args)]
#[command(
    after_help = "Examples:\n  loopx start-goal \"fix the flaky tests\" --check \"cargo test\" --host codex\n  loopx start-goal \"make the tests pass\" --check \"cargo test\" --protect tests --follow -- ./my-agent"
)]
pub(crate) struct StartGoal {
    /// What is to be achieved
    objective: String,
    /// A first todo; without any, the agent's first turn is to plan (repeatable)
    #[arg(long = "todo", value_name = "TEXT")]
    todos: Vec<String>,
    /// First todos from a Markdown task list or JSON Lines
    #[arg(long, value_name = "FILE", conflicts_with = "todos")]
    from: Option<PathBuf>,
    #[command(flatten)]
    launch: Launch,
}

impl StartGoal {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let goal = self.launch.name(cx, &self.objective).await?;
        let todos =
            self.from.as_deref().map_or_else(|| Ok(self.todos.iter().map(NewTodo::new).collect()), plan::read)?;
        let first_work = async {
            if !todos.is_empty() {
                cx.client.call(&AddTodos { goal: goal.clone(), todos }).await?;
            }
            Ok(())
        };
        self.launch.run(cx, goal.clone(), self.objective, first_work).await
    }
}

// What every command that starts a goal takes and does. A doc comment would replace the help of each.
#[derive(Args)]
pub(super) struct Launch {
    /// The project directory
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub(super) project: PathBuf,
    /// Show turns as they happen, until the goal ends
    #[arg(long)]
    follow: bool,
    /// Do not try the checks and globs first, for instance because the agent has yet to write those files
    #[arg(long)]
    no_try: bool,
    #[command(flatten)]
    pub(super) settings: SettingsArgs,
    #[command(flatten)]
    pub(super) host: HostArgs,
}

impl Launch {
    pub(super) async fn name(&self, cx: &Context, objective: &str) -> anyhow::Result<GoalId> {
        match cx.globals.goal.clone() {
            Some(goal) => Ok(goal),
            None => free_name(cx, objective, &absolute(&self.project)?).await,
        }
    }

    /// `first_work` runs when the goal exists, and before any host can take a turn.
    pub(super) async fn run(
        self,
        cx: &Context,
        goal: GoalId,
        objective: String,
        first_work: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<Exit> {
        let (client, project) = (&cx.client, absolute(&self.project)?);
        let agents = self.host.agents(&goal, cx.globals.agent.clone())?;
        let (hosted, unhosted): (Vec<_>, Vec<_>) = agents.into_iter().partition(|agent| agent.host.is_some());
        if !hosted.is_empty() && !cx.is_owner() {
            return Err(hinted(
                "only the owner may give a goal a host",
                "Leave out the host, or run this from your own shell.",
            ));
        }
        let agents = unhosted.iter().map(|agent| agent.agent.clone()).collect();
        let settings = GoalSettings { agents, env: cx.environment(), ..self.settings.settings()? };
        if cx.is_owner() && !self.no_try {
            for line in &self.settings.checks {
                try_check(cx, &project, line).await?;
            }
        }

        let origin = if has_branch(&project, &goal) { "where that branch is now" } else { "your last commit" };
        cx.call_quietly(&CreateGoal { goal: goal.clone(), objective, project, settings }).await?;
        let before_work = async {
            first_work.await?;
            let view = client.call(&GetGoal::new(goal.clone())).await?;
            if !view.protected.is_empty() && view.protected_files == 0 && !self.no_try {
                return Err(hinted(
                    "--protect matches no file",
                    "No goal was started. Correct the glob, or pass --no-try.",
                ));
            }
            for agent in hosted.iter().chain(unhosted.iter().filter(|agent| agent.capabilities.is_some())) {
                client.call(agent).await?;
            }
            Ok(GoalView { cursor: view.cursor, ..client.call(&GetGoal::new(goal.clone())).await? })
        };
        let view = match before_work.await {
            Ok(view) => view,
            Err(error) => {
                // Half a goal would only be in the way of the corrected command.
                let _ = client.call(&DeleteGoal { goal }).await;
                return Err(error);
            }
        };

        let protected = (!view.protected.is_empty()).then(|| render::count(view.protected_files, "file"));
        let next = match (hosted.is_empty(), self.follow) {
            (true, _) => Some(format!("loopx turn claim -g {goal}, or loopx turn run-once -g {goal} -- COMMAND")),
            (false, false) => Some(format!("loopx status, loopx watch -g {goal}, or loopx turn logs -f -g {goal}")),
            (false, true) => None,
        };
        cx.say(
            &Sheet::default()
                .row("started", format!("{goal} in {}", view.project))
                .row("budget", &view.budget)
                .rows("protected", protected)
                .rows("agent", view.agents.iter().map(render::profile))
                .rows(
                    "branch",
                    view.branch
                        .as_ref()
                        .map(|branch| format!("{branch}, from {origin}; agents and checks see no uncommitted change")),
                )
                .rows("uncommitted", view.branch.as_ref().and_then(|_| uncommitted(&view.project)))
                .rows("needs owner", view.needs_owner.iter().map(|card| render::question(&goal, card)))
                .rows("next", next)
                .text(),
        );
        if self.follow {
            watch::follow(cx, Some(goal), Some(view.cursor), watch::Until::GoalEnds).await
        } else {
            Ok(Exit::Ok)
        }
    }
}

/// The objective's first words, with a number if that name is taken.
pub(crate) async fn free_name(cx: &Context, objective: &str, project: &str) -> anyhow::Result<GoalId> {
    let here = cx.client.call(&ListGoals { project: Some(project.to_owned()) }).await?.items;
    if let Some(same) = here.iter().find(|goal| is_live(goal) && goal.objective == objective) {
        return Err(hinted(
            format!("goal {} already has this objective in this project", same.goal),
            "See it with `loopx status`, or name a second one with -g.",
        ));
    }
    let objective = objective.to_lowercase();
    let words = objective.split(|c: char| !c.is_alphanumeric()).filter(|word| !["", "a", "an", "the"].contains(word));
    let slug = words.take(3).collect::<Vec<_>>().join("-");
    let slug = if slug.is_empty() { "goal" } else { &slug[..slug.floor_char_boundary(40)] };
    let taken = cx.client.call(&ListGoals::default()).await?.items;
    let (mut name, mut number) = (slug.parse::<GoalId>()?, 1);
    while taken.iter().any(|goal| goal.goal == name) || has_branch(project, &name) {
        number += 1;
        name = format!("{slug}-{number}").parse()?;
    }
    Ok(name)
}

/// A deleted goal leaves its branch, and a goal of the same name would go on from that.
fn has_branch(project: &str, goal: &GoalId) -> bool {
    let mut git = std::process::Command::new("git");
    git.args(["show-ref", "--verify", &format!("refs/heads/{}", goal.branch())]).current_dir(project);
    git.output().is_ok_and(|git| git.status.success())
}

/// The checks were tried with these files as they are, and a worktree will not have them so.
fn uncommitted(project: &str) -> Option<String> {
    const NAMED: usize = 3;
    let mut git = std::process::Command::new("git");
    git.args(["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"]);
    let listed = git.current_dir(project).output().ok()?.stdout;
    let listed = String::from_utf8_lossy(&listed);
    let files: Vec<_> = listed.split('\0').filter_map(|entry| entry.get(3..)).collect();
    let named = render::joined(files.iter().take(NAMED).map(|file| terminal::clipped(file, 60)));
    let more = if files.len() > NAMED { format!(" and {} more", files.len() - NAMED) } else { String::new() };
    (!files.is_empty()).then(|| format!("{named}{more}: not on the branch, so a check that passes here may fail there"))
}

async fn try_check(cx: &Context, project: &str, line: &str) -> anyhow::Result<()> {
    let trial =
        TryCheck { project: project.to_owned(), check: shell(line.to_owned()), env: cx.environment(), timeout: TRIAL };
    let result = cx.client.call(&trial).await?;
    let verdict = match result.status {
        CheckStatus::Passed => "passes already".to_owned(),
        CheckStatus::TimedOut => format!("starts (the trial was ended after {TRIAL})"),
        CheckStatus::Failed => format!("fails for now: it {}", result.ending),
        CheckStatus::CannotStart => {
            return Err(hinted(
                format!("the check `{line}` {}", result.ending),
                "No goal was started. Correct the check, or pass --no-try if the agent is to create it.",
            ));
        }
    };
    let output: Vec<_> = result.output.lines().filter(|_| result.status == CheckStatus::Failed).collect();
    let tail = output[output.len().saturating_sub(5)..].iter().map(|row| format!("| {}", terminal::clipped(row, 200)));
    cx.say(
        &Sheet::default().row("check", render::lines([format!("`{line}` {verdict}")].into_iter().chain(tail))).text(),
    );
    Ok(())
}

//! `loopx goal`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use loopx_proto::{
    CancelGoal, DeleteGoal, GetGoal, GoalId, GoalSettings, GoalView, JoinGoal, LeaveGoal, ListGoals, PauseGoal,
    ResumeGoal, UpdateGoal,
};

use super::settings::{SettingsArgs, check_warning};
use crate::{
    context::{Context, Exit, absolute, hinted},
    render::{self, Sheet},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum GoalCommand {
    /// List all goals
    List,
    /// Show a goal's settings and agents
    Show(Named),
    /// Change a goal. --check replaces its checks, --accept its criteria in words, and --protect its globs
    Update(Box<UpdateArgs>),
    /// Start no more turns, and end those that the daemon runs
    Pause(Named),
    /// Lift a pause, and clear streaks and backoff
    Resume(Named),
    /// Point a goal at its project's new directory
    Move { directory: PathBuf },
    /// Let this machine run the commands of a goal in a shared store, in this shell's environment
    Join {
        /// The project's directory on this machine
        directory: PathBuf,
        /// Run the goal here from now on, not only when no other machine does
        #[arg(long)]
        run: bool,
    },
    /// Run no more of a shared goal's commands on this machine
    Leave(Named),
    /// End a goal and cancel its cards. Its history stays
    Cancel(Named),
    /// Erase a goal and its history. The goal must be named
    Delete(Named),
}

#[derive(Args)]
pub(crate) struct Named {
    /// The goal, as with -g
    #[arg(value_name = "GOAL")]
    name: Option<GoalId>,
}

impl Named {
    /// The goal that the command line itself names.
    fn given(&self, cx: &Context) -> anyhow::Result<Option<GoalId>> {
        match (&self.name, &cx.globals.goal) {
            (Some(name), Some(flag)) if name != flag => {
                Err(hinted(format!("two goals are named: {name} and {flag}"), "Name one."))
            }
            (name, flag) => Ok(name.clone().or_else(|| flag.clone())),
        }
    }

    async fn goal(&self, cx: &Context) -> anyhow::Result<GoalId> {
        match self.given(cx)? {
            Some(goal) => Ok(goal),
            None => cx.goal().await,
        }
    }
}

#[derive(Args)]
pub(crate) struct UpdateArgs {
    #[command(flatten)]
    named: Named,
    /// A new objective
    #[arg(long, value_name = "TEXT")]
    objective: Option<String>,
    /// Run the goal's commands in this shell's environment from now on
    #[arg(long)]
    env: bool,
    /// Remove all acceptance criteria, all protected globs, the set-up command or all packs
    #[arg(long, value_enum, value_name = "WHAT")]
    clear: Vec<Clearable>,

    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Clearable {
    Acceptance,
    Protected,
    Setup,
    Packs,
}

impl GoalCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        match self {
            Self::List => {
                let none = || "There are no goals. Start one with `loopx start-goal`.".to_owned();
                cx.show(&ListGoals::default(), |list| {
                    if list.items.is_empty() { none() } else { render::lines(list.items.iter().map(render::goal_line)) }
                })
                .await
            }
            Self::Show(named) => cx.show(&GetGoal::new(named.goal(cx).await?), render::goal).await,
            Self::Update(args) => args.run(cx).await,
            Self::Pause(named) => {
                let (goal, agent) = (named.goal(cx).await?, cx.globals.agent.clone());
                let paused = agent.as_ref().map_or(goal.to_string(), ToString::to_string);
                cx.show(&PauseGoal { goal, agent }, |_| format!("Paused {paused}.")).await
            }
            Self::Resume(named) => {
                let (goal, agent) = (named.goal(cx).await?, cx.globals.agent.clone());
                let resumed = agent.as_ref().map_or(goal.to_string(), ToString::to_string);
                cx.show(&ResumeGoal { goal, agent }, |_| format!("Resumed {resumed}.")).await
            }
            Self::Move { directory } => {
                let (goal, project) = (cx.goal().await?, absolute(&directory)?);
                let update = UpdateGoal {
                    goal,
                    objective: None,
                    project: Some(project.clone()),
                    settings: GoalSettings::default(),
                };
                cx.show(&update, |_| format!("Moved {} to {project}.", update.goal)).await
            }
            Self::Join { directory, run } => {
                let unnamed = || hinted("name the goal to join with -g", "`loopx goal list` shows the goals.");
                let (goal, project) = (cx.named_goal()?.ok_or_else(unnamed)?, absolute(&directory)?);
                cx.call(&JoinGoal { goal: goal.clone(), project, run: Some(run), env: cx.environment() }, |_| {
                    String::new()
                })
                .await?;
                cx.say(&render::goal(&cx.client.call(&GetGoal::new(goal)).await?));
                Ok(Exit::Ok)
            }
            Self::Leave(named) => {
                let goal = named.goal(cx).await?;
                cx.show(&LeaveGoal { goal: goal.clone() }, |_| format!("This machine has left {goal}.")).await
            }
            Self::Cancel(named) => {
                let goal = named.goal(cx).await?;
                cx.show(&CancelGoal { goal: goal.clone() }, |_| format!("Cancelled {goal}.")).await
            }
            Self::Delete(named) => {
                let goal = named.given(cx)?;
                let goal = goal.ok_or_else(|| hinted("deleting a goal cannot be undone", "Name the goal with -g."))?;
                cx.show(&DeleteGoal { goal: goal.clone() }, |_| format!("Deleted {goal}.")).await
            }
        }
    }
}

impl UpdateArgs {
    async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let mut settings = GoalSettings { env: cx.environment().filter(|_| self.env), ..self.settings.settings()? };
        if self.clear.contains(&Clearable::Acceptance) {
            settings.acceptance.get_or_insert_default();
        }
        if self.clear.contains(&Clearable::Protected) {
            settings.protected.get_or_insert_default();
        }
        if self.clear.contains(&Clearable::Setup) {
            settings.setup.get_or_insert_default();
        }
        if self.clear.contains(&Clearable::Packs) {
            settings.packs.get_or_insert_default();
        }
        if self.objective.is_none() && !self.env && settings == GoalSettings::default() {
            return Err(hinted("nothing to change", "`loopx goal update --help` lists what can be."));
        }
        let goal = self.named.goal(cx).await?;
        let before = cx.client.call(&GetGoal::new(goal.clone())).await?;
        // The wire replaces all criteria, so the kind that was not given is sent again.
        if let Some(acceptance) = settings.acceptance.as_mut().filter(|_| !self.clear.contains(&Clearable::Acceptance))
        {
            let given = |checked: bool| if checked { &self.settings.checks } else { &self.settings.criteria };
            acceptance.extend(before.acceptance.iter().filter(|old| given(old.check.is_some()).is_empty()).cloned());
            acceptance.sort_by_key(|criterion| criterion.check.is_some());
        }
        cx.call_quietly(&UpdateGoal { goal: goal.clone(), objective: self.objective, project: None, settings }).await?;

        let after = cx.client.call(&GetGoal::new(goal)).await?;
        let kept = listed(&after);
        let protects_nothing = !self.settings.protected.is_empty() && after.protected_files == 0;
        cx.say(&render::goal(&after));
        cx.say(
            &Sheet::default()
                .rows("removed", listed(&before).iter().filter(|item| !kept.contains(item)))
                .rows("warning", self.settings.checks.iter().filter_map(|line| check_warning(line, &after.project)))
                .rows("warning", protects_nothing.then_some("--protect matches no file"))
                .text(),
        );
        Ok(Exit::Ok)
    }
}

/// All that an update may replace.
fn listed(goal: &GoalView) -> Vec<String> {
    let criteria = goal.acceptance.iter().map(|criterion| match criterion.check {
        Some(_) => format!("the check: {}", criterion.text),
        None => format!("the criterion: {}", criterion.text),
    });
    let globs = goal.protected.iter().map(|glob| format!("the protected glob {glob}"));
    let setup = goal.setup.iter().map(|setup| format!("the set-up command {}", render::command(setup)));
    criteria.chain(globs).chain(setup).chain(goal.packs.iter().map(|pack| format!("the pack {pack}"))).collect()
}

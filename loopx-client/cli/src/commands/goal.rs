//! `loopx goal`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use loopx_proto::{
    CancelGoal, DeleteGoal, GetGoal, GoalSettings, JoinGoal, LeaveGoal, ListGoals, PauseGoal, ResumeGoal, UpdateGoal,
};

use super::settings::SettingsArgs;
use crate::{
    context::{Context, Exit, absolute, hinted},
    render,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum GoalCommand {
    /// List all goals
    List,
    /// Show a goal's settings and agents
    Show,
    /// Change a goal. --check and --accept together replace its criteria, and --protect its globs
    Update(Box<UpdateArgs>),
    /// Start no more turns, and end those that the daemon runs
    Pause,
    /// Lift a pause, and clear streaks and backoff
    Resume,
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
    Leave,
    /// End a goal and cancel its cards. Its history stays
    Cancel,
    /// Erase a goal and its history. The goal must be named with -g
    Delete,
}

#[derive(Args)]
pub(crate) struct UpdateArgs {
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
            Self::Show => cx.show(&GetGoal::new(cx.goal().await?), render::goal).await,
            Self::Update(args) => args.run(cx).await,
            Self::Pause => {
                let (goal, agent) = (cx.goal().await?, cx.globals.agent.clone());
                let paused = agent.as_ref().map_or(goal.to_string(), ToString::to_string);
                cx.show(&PauseGoal { goal, agent }, |_| format!("Paused {paused}.")).await
            }
            Self::Resume => {
                let (goal, agent) = (cx.goal().await?, cx.globals.agent.clone());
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
            Self::Leave => {
                let goal = cx.goal().await?;
                cx.show(&LeaveGoal { goal: goal.clone() }, |_| format!("This machine has left {goal}.")).await
            }
            Self::Cancel => {
                let goal = cx.goal().await?;
                cx.show(&CancelGoal { goal: goal.clone() }, |_| format!("Cancelled {goal}.")).await
            }
            Self::Delete => {
                let goal = cx.globals.goal.clone();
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
        let goal = cx.goal().await?;
        cx.call_quietly(&UpdateGoal { goal: goal.clone(), objective: self.objective, project: None, settings }).await?;
        cx.say(&render::goal(&cx.client.call(&GetGoal::new(goal)).await?));
        Ok(Exit::Ok)
    }
}

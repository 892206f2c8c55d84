//! `loopx quota` and `loopx wait`.

use std::time::{Duration, Instant};

use clap::{Args, Subcommand};
use loopx_proto::{
    Dur, GetDaemon, GetGoal, GoalSettings, Key, QuotaState, ReleaseHold, SetSharedBudget, ShouldRun, UpdateGoal, Wait,
};

use super::{daemon, settings::BudgetArgs};
use crate::{
    context::{Context, Exit, hinted},
    render::{self, Sheet},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum QuotaCommand {
    /// May this agent act now, on what, and if not, what is it waiting for?
    ShouldRun(Capabilities),
    /// Show a budget and what has been spent
    Show {
        /// The budget across all goals, and the holds on provider accounts
        #[arg(long)]
        shared: bool,
    },
    /// Change a budget
    Set {
        /// The budget across all goals
        #[arg(long)]
        shared: bool,
        /// Remove the budget across all goals
        #[arg(long, requires = "shared", conflicts_with = "BudgetArgs")]
        off: bool,
        #[command(flatten)]
        budget: BudgetArgs,
    },
    /// Lift the hold on a provider account
    Release { account: Key },
}

#[derive(Args)]
pub(crate) struct Capabilities {
    /// A capability that the agent has now, on top of those registered (repeatable)
    #[arg(long = "capability", value_name = "NAME", value_delimiter = ',')]
    pub(super) names: Vec<Key>,
}

impl QuotaCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        match self {
            Self::ShouldRun(capabilities) => {
                let cx = cx.as_agent();
                let (goal, agent) = cx.goal_and_agent().await?;
                cx.show(&ShouldRun { goal, agent, capabilities: capabilities.names }, render::decision).await
            }
            Self::Show { shared: true } => {
                cx.show(&GetDaemon {}, |view| daemon::shared(&mut Sheet::default(), view).text()).await
            }
            Self::Show { shared: false } => {
                cx.show(&GetGoal::new(cx.goal().await?), |goal| {
                    (Sheet::default().row("budget", &goal.budget))
                        .row("spent", render::spent(&goal.spent))
                        .row("in all", render::spent(&goal.spent_in_all))
                        .text()
                })
                .await
            }
            Self::Set { shared, off, budget } => {
                let budget = budget.patch();
                if budget.is_none() && !off {
                    return Err(hinted("nothing to change", "Give a limit, such as --turns 500 or --tokens none."));
                }
                if shared {
                    cx.call_quietly(&SetSharedBudget { budget }).await?;
                } else {
                    let settings = GoalSettings { budget, ..GoalSettings::default() };
                    cx.call_quietly(&UpdateGoal { goal: cx.goal().await?, objective: None, project: None, settings })
                        .await?;
                }
                if cx.is_json() { Ok(Exit::Ok) } else { Box::pin(Self::Show { shared }.run(cx)).await }
            }
            Self::Release { account } => {
                cx.show(&ReleaseHold { account: account.clone() }, |_| format!("Released {account}.")).await
            }
        }
    }
}

#[derive(Args)]
#[command(after_help = "Exit status: 0 if the agent should run, 3 at the timeout, 4 if the goal has ended.")]
pub(crate) struct WaitArgs {
    /// Give up after this long [default: never]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Dur>,
    #[command(flatten)]
    capabilities: Capabilities,
}

impl WaitArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let (goal, agent) = cx.goal_and_agent().await?;
        let limit = self.timeout.map_or(Duration::MAX, Duration::from);
        let (start, mut wait) =
            (Instant::now(), Wait { goal, agent, capabilities: self.capabilities.names, timeout: Dur::ZERO });
        // In slices, because a call that is sent again after a restart of the daemon waits its whole time again.
        loop {
            wait.timeout =
                Dur(limit.saturating_sub(start.elapsed()).min(Duration::from_secs(60)).as_millis() as u64 + 1);
            let decision = cx.client.call(&wait).await?;
            let exit = match decision.quota.state {
                QuotaState::Eligible => Exit::Ok,
                QuotaState::Terminal => Exit::Stopped,
                _ if start.elapsed() >= limit => Exit::Waiting,
                _ => continue,
            };
            return cx.print(&decision, render::decision).map(|()| exit);
        }
    }
}

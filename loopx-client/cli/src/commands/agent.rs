//! `loopx agent`.

use clap::Subcommand;
use loopx_proto::{AddAgent, AgentId, GetGoal, Host, Key, PauseGoal, RemoveAgent, ResumeGoal};

use crate::{
    context::{Context, Exit, host_command},
    render,
};

#[derive(Subcommand)]
pub(crate) enum AgentCommand {
    /// Register an agent, or change one
    Add {
        name: AgentId,
        /// Something that it can do; these replace its old ones (repeatable)
        #[arg(long = "capability", value_name = "NAME", value_delimiter = ',')]
        capabilities: Vec<Key>,
        /// The provider account that it spends, for holds [default: its name]
        #[arg(long)]
        account: Option<Key>,
        /// Stop running its turns from the daemon
        #[arg(long, conflicts_with = "host")]
        no_host: bool,
        /// Its program. The daemon runs it for each turn: an envelope on stdin, a receipt on stdout
        #[arg(last = true, value_name = "COMMAND")]
        host: Vec<String>,
    },
    /// List a goal's agents and what each is doing
    List,
    /// Start no more turns for one agent
    Pause { name: AgentId },
    /// Lift an agent's pause, and clear its streaks and backoff
    #[command(alias = "wake")]
    Resume { name: AgentId },
    /// Remove an agent and end its turn
    Remove { name: AgentId },
}

impl AgentCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let goal = cx.goal().await?;
        match self {
            Self::Add { name, capabilities, account, no_host, host } => {
                let host =
                    (!host.is_empty()).then(|| host_command(host)).transpose()?.map(|argv| Host::Command { argv });
                let host = (no_host || host.is_some()).then_some(host);
                let capabilities = (!capabilities.is_empty()).then_some(capabilities);
                cx.show(&AddAgent { goal, agent: name.clone(), capabilities, host, account }, |_| {
                    format!("Registered {name}.")
                })
                .await
            }
            Self::List => {
                cx.show(&GetGoal { goal }, |goal| render::lines(goal.agents.iter().map(render::agent_line))).await
            }
            Self::Pause { name } => {
                cx.show(&PauseGoal { goal, agent: Some(name.clone()) }, |_| format!("Paused {name}.")).await
            }
            Self::Resume { name } => {
                cx.show(&ResumeGoal { goal, agent: Some(name.clone()) }, |_| format!("Resumed {name}.")).await
            }
            Self::Remove { name } => {
                cx.show(&RemoveAgent { goal, agent: name.clone() }, |_| format!("Removed {name}.")).await
            }
        }
    }
}

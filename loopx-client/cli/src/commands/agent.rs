//! `loopx agent`.

use clap::Subcommand;
use loopx_proto::{AddAgent, AgentId, GetGoal, Grant, Key, MachineId, PauseGoal, RemoveAgent, ResumeGoal};

use super::{host::HostArgs, values};
use crate::{
    context::{Context, Exit},
    render,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum AgentCommand {
    /// Register an agent, or change one
    Add {
        name: AgentId,
        /// Something that it can do; these replace its old ones (repeatable)
        #[arg(long = "capability", value_name = "NAME", value_delimiter = ',')]
        capabilities: Vec<Key>,
        /// The provider account that it spends, for holds [default: codex, claude, or else its name]
        #[arg(long)]
        account: Option<Key>,
        /// What it may do to its peers' work: reassign, supersede, complete, discard, steer. These replace its old grants
        #[arg(long = "grant", value_name = "ACTION", value_delimiter = ',', value_parser = values::word::<Grant>)]
        grants: Vec<Grant>,
        /// Take away its grants
        #[arg(long, conflicts_with = "grants")]
        no_grants: bool,
        /// Let it take the direction reviews, see all lanes and make proposals
        #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        supervisor: Option<bool>,
        /// Run its host on this machine while that is up, instead of on the one that runs the goal
        #[arg(long, value_name = "NAME")]
        machine: Option<MachineId>,
        /// Run its host on the machine that runs the goal again
        #[arg(long, conflicts_with = "machine")]
        no_machine: bool,
        /// Stop running its turns from the daemon
        #[arg(long, conflicts_with = "HostArgs")]
        no_host: bool,
        #[command(flatten)]
        host: HostArgs,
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
            Self::Add {
                name,
                capabilities,
                account,
                grants,
                no_grants,
                supervisor,
                machine,
                no_machine,
                no_host,
                host,
            } => {
                let hosted = host.agents(&goal, Some(name.clone()))?.remove(0);
                let add = AddAgent {
                    capabilities: (!capabilities.is_empty()).then_some(capabilities),
                    host: if no_host { Some(None) } else { hosted.host.clone() },
                    grants: (no_grants || !grants.is_empty()).then_some(grants),
                    account,
                    supervisor,
                    machine: (no_machine || machine.is_some()).then_some(machine),
                    ..hosted
                };
                cx.call_quietly(&add).await?;
                let registered =
                    cx.client.call(&GetGoal::new(goal)).await?.agents.into_iter().find(|agent| agent.agent == name);
                cx.say(&format!("Registered {}.", registered.as_ref().map(render::profile).unwrap_or_default()));
                Ok(Exit::Ok)
            }
            Self::List => {
                cx.show(&GetGoal::new(goal), |goal| render::lines(goal.agents.iter().map(render::agent_line))).await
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

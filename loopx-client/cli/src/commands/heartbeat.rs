//! `loopx heartbeat` and `loopx heartbeat-prompt`, for hosts that have their own timer.

use clap::{Args, Subcommand};
use loopx_proto::{AckSchedule, Heartbeat, ShouldRun};

use super::quota::Capabilities;
use crate::{
    context::{Context, Exit},
    render,
};

#[derive(Args)]
pub(crate) struct HeartbeatArgs {
    #[command(subcommand)]
    command: Option<HeartbeatCommand>,
    #[command(flatten)]
    capabilities: Capabilities,
}

#[derive(Subcommand)]
enum HeartbeatCommand {
    /// Confirm that the host's timer now runs on the proposed schedule
    Ack {
        /// The proposal's id
        proposal_id: String,
        /// The rule that was applied
        rrule: String,
    },
}

impl HeartbeatArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let (goal, agent) = cx.goal_and_agent().await?;
        match self.command {
            None => cx.show(&Heartbeat { goal, agent, capabilities: self.capabilities.names }, render::decision).await,
            Some(HeartbeatCommand::Ack { proposal_id, rrule }) => {
                cx.show(&AckSchedule { goal, agent, proposal_id, applied_rrule: rrule }, |_| "Acknowledged.".to_owned())
                    .await
            }
        }
    }
}

/// It names the goal and the agent and nothing else, so it never needs to be pasted again.
pub(crate) async fn prompt(cx: &Context) -> anyhow::Result<Exit> {
    let (goal, agent) = cx.goal_and_agent().await?;
    let who = format!("-g {goal} -a {agent}");
    let text = format!(
        "You are the agent {agent} on the LoopX goal {goal}. LoopX holds the plan; trust it over your memory.\n\
         1. Run `loopx heartbeat {who} --format json`.\n\
         2. If scheduler_hint.action is \"stop\", turn this automation off and end.\n\
         3. If scheduler_hint.ack_needed is true, set this automation's schedule to scheduler_hint.rrule, then run \
         `loopx heartbeat ack PROPOSAL_ID 'RRULE' {who}`. If you cannot set it, do not acknowledge it.\n\
         4. If should_run is false, end at once and say nothing: LoopX tells the owner what needs them.\n\
         5. Otherwise run `loopx turn claim {who}`, do the one step that it describes, and report with \
         `loopx turn report` as it says."
    );
    // A prompt for a goal or agent that does not exist would fail on every tick.
    cx.client.call(&ShouldRun { goal, agent, capabilities: Vec::new() }).await?;
    cx.print(&serde_json::json!({"prompt": text}), |_| text)?;
    Ok(Exit::Ok)
}

//! `loopx turn steer`, `interrupt` and `logs`: the owner's hand on a turn that is running.

use std::time::Duration;

use clap::Args;
use loopx_proto::{AgentId, GetGoal, GetTranscript, GoalId, InterruptTurn, PauseGoal, Steer, TurnId};

use crate::{
    context::{Context, Exit},
    terminal,
};

/// The agent that was named, or else the only one that is in a turn, or else the only one.
async fn target(cx: &Context) -> anyhow::Result<(GoalId, AgentId)> {
    if cx.named_agent()?.is_none() {
        let view = cx.client.call(&GetGoal::new(cx.goal().await?)).await?;
        let mut busy = view.agents.into_iter().filter(|agent| agent.turn.is_some());
        if let (Some(only), None) = (busy.next(), busy.next()) {
            return Ok((view.goal, only.agent));
        }
    }
    cx.goal_and_agent().await
}

/// An agent that holds no turn is as good.
async fn end_any_turn(cx: &Context, interrupt: &InterruptTurn) -> anyhow::Result<()> {
    match cx.client.call(interrupt).await {
        Err(error) if error.code() != Some(loopx_proto::ErrorCode::NotFound) => Err(error.into()),
        _ => Ok(()),
    }
}

#[derive(Args)]
pub(crate) struct SteerArgs {
    text: String,
    /// Interrupt its turn too, so that it hears at once
    #[arg(long)]
    now: bool,
}

impl SteerArgs {
    pub(super) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let (goal, agent) = target(cx).await?;
        let steer = Steer { goal: goal.clone(), agent: agent.clone(), text: self.text };
        cx.call(&steer, |_| format!("{agent} will hear it at its next call or turn.")).await?;
        if self.now {
            end_any_turn(cx, &InterruptTurn { goal, agent }).await?;
        }
        Ok(Exit::Ok)
    }
}

#[derive(Args)]
pub(crate) struct InterruptArgs {
    /// Pause the agent too. Otherwise the daemon starts its next turn at once
    #[arg(long)]
    pause: bool,
}

impl InterruptArgs {
    pub(super) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let (goal, agent) = target(cx).await?;
        let interrupt = InterruptTurn { goal: goal.clone(), agent: agent.clone() };
        if !self.pause {
            return cx.show(&interrupt, |_| format!("Interrupted {agent}.")).await;
        }
        // The pause comes first, so that no turn starts between the two. It ends a turn that the daemon runs by itself.
        cx.call(&PauseGoal { goal, agent: Some(agent.clone()) }, |_| format!("Interrupted and paused {agent}."))
            .await?;
        end_any_turn(cx, &interrupt).await.map(|()| Exit::Ok)
    }
}

#[derive(Args)]
pub(crate) struct LogsArgs {
    /// A turn's id [default: the latest]
    turn: Option<TurnId>,
    /// Go on as it grows and, unless a turn is named, with the turns that follow
    #[arg(short, long)]
    follow: bool,
}

impl LogsArgs {
    pub(super) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let goal = match &self.turn {
            Some(turn) => turn.goal.clone(),
            None => cx.goal().await?,
        };
        let latest = GetTranscript { goal, turn: self.turn.clone(), agent: cx.named_agent()?, offset: Some(u64::MAX) };
        let mut reading = GetTranscript { offset: None, ..latest.clone() };
        let mut unfinished_line = String::new();
        loop {
            let part = cx.client.call(&reading).await?;
            if reading.offset.is_none()
                && let Some(turn) = &part.turn
            {
                cx.say(&format!("== {turn}"));
            }
            unfinished_line += &part.text;
            let lines: String = unfinished_line.drain(..unfinished_line.rfind('\n').map_or(0, |end| end + 1)).collect();
            cx.say(&lines);
            if cx.is_json() && (!part.text.is_empty() || reading.offset.is_none() && !self.follow) {
                terminal::print(&serde_json::to_string(&part)?);
            }
            (reading.offset, reading.turn) = (part.turn.as_ref().map(|_| part.offset), part.turn.or(reading.turn));
            if !part.text.is_empty() {
                continue;
            }
            if !self.follow {
                cx.say(if reading.offset.is_some() {
                    &unfinished_line
                } else {
                    "There is no transcript. Only turns that this machine's daemon ran have one."
                });
                return Ok(Exit::Ok);
            }
            match cx.client.call(&latest).await?.turn.filter(|turn| Some(turn) != reading.turn.as_ref()) {
                Some(next) => {
                    cx.say(&std::mem::take(&mut unfinished_line));
                    (reading.turn, reading.offset) = (Some(next), None);
                }
                None => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
    }
}

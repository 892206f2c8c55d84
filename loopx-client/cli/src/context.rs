//! What every command starts from: the connection, the output format, and which goal and agent are meant.

use std::{env, path::Path, str::FromStr};

use anyhow::Context as _;
use clap::{Args, ValueEnum};
use loopx_client::{Client, Options};
pub(crate) use loopx_os::shell;
use loopx_proto::{
    AgentId, Decision, Env, GetConversation, GetGoal, GoalId, GoalStatus, GoalSummary, ListGoals, Method,
    ROLE_VARIABLE, Route,
};
use serde::Serialize;

use crate::{render::joined, terminal};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Globals {
    /// The goal [default: $LOOPX_GOAL, or this project's only goal]
    #[arg(short, long, alias = "goal-id", global = true)]
    pub(crate) goal: Option<GoalId>,

    /// The agent [default: $LOOPX_AGENT, or the goal's only agent]
    #[arg(short, long, alias = "agent-id", global = true)]
    pub(crate) agent: Option<AgentId>,

    /// `json` prints the method's result unchanged
    #[arg(long, value_enum, default_value = "text", global = true)]
    pub(crate) format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// The exit status. 2 is clap's, for a command line that cannot be parsed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Ok = 0,
    Error = 1,
    Waiting = 3,
    Stopped = 4,
    Rejected = 5,
}

impl Exit {
    /// For a command that was given no turn.
    pub(crate) fn idle(decision: &Decision) -> Self {
        if decision.route == Route::Stop { Self::Stopped } else { Self::Waiting }
    }
}

/// An error of the command line's own, with what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Hinted {
    message: String,
    hint: String,
}

pub(crate) fn hinted(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Hinted { message: message.into(), hint: hint.into() }.into()
}

/// What can be done about an error, if that is known.
pub(crate) fn hint_for(error: &anyhow::Error) -> Option<&str> {
    let own = || Some(error.downcast_ref::<Hinted>()?.hint.as_str());
    error.downcast_ref().and_then(loopx_client::Error::hint).or_else(own)
}

/// The conversation of Codex or Claude Code in which this process runs.
pub(crate) fn conversation() -> Option<String> {
    ["CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID"].iter().find_map(|name| env::var(name).ok())
}

pub(crate) struct Context {
    pub(crate) globals: Globals,
    pub(crate) client: Client,
}

impl Context {
    pub(crate) fn new(globals: Globals) -> anyhow::Result<Self> {
        let owner =
            conversation().is_none() && [ROLE_VARIABLE, "LOOPX_TURN"].iter().all(|name| env::var_os(name).is_none());
        Ok(Self { globals, client: Client::new(Options { owner, ..Options::from_env("loopx")? }) })
    }

    /// The same, without the owner's key: for what is an agent's act whoever types it.
    pub(crate) fn as_agent(&self) -> Self {
        let Globals { goal, agent, format } = &self.globals;
        let globals = Globals { goal: goal.clone(), agent: agent.clone(), format: *format };
        Self { globals, client: Client::new(Options { owner: false, ..self.client.options().clone() }) }
    }

    pub(crate) fn is_owner(&self) -> bool {
        self.client.options().owner
    }

    pub(crate) fn is_json(&self) -> bool {
        self.globals.format == Format::Json
    }

    /// Prints a line that only a person needs.
    pub(crate) fn say(&self, text: &str) {
        if !self.is_json() {
            terminal::print(text);
        }
    }

    /// Prints a result that the command has already: as JSON, or as `text` words it.
    pub(crate) fn print<T: Serialize>(&self, result: &T, text: impl FnOnce(&T) -> String) -> anyhow::Result<()> {
        terminal::print(&if self.is_json() { serde_json::to_string(result)? } else { text(result) });
        Ok(())
    }

    /// Calls a method and prints its result: unchanged as JSON, or as `text` words it.
    pub(crate) async fn call<M: Method>(
        &self,
        params: &M,
        text: impl FnOnce(&M::Result) -> String,
    ) -> anyhow::Result<M::Result> {
        let json = self.client.call_json(M::NAME, serde_json::to_value(params)?).await?;
        let result = serde_json::from_str(json.get()).map_err(loopx_client::Error::from)?;
        terminal::print(&if self.is_json() { json.get().to_owned() } else { text(&result) });
        Ok(result)
    }

    /// The same, for a call of which a person is told in other words.
    pub(crate) async fn call_quietly<M: Method>(&self, params: &M) -> anyhow::Result<M::Result> {
        self.call(params, |_| String::new()).await
    }

    /// The same, for a command that has nothing more to do.
    pub(crate) async fn show<M: Method>(
        &self,
        params: &M,
        text: impl FnOnce(&M::Result) -> String,
    ) -> anyhow::Result<Exit> {
        self.call(params, text).await.map(|_| Exit::Ok)
    }

    /// The goal that was named, by a flag or the environment.
    pub(crate) fn named_goal(&self) -> anyhow::Result<Option<GoalId>> {
        self.globals.goal.clone().map_or_else(|| variable("LOOPX_GOAL"), |goal| Ok(Some(goal)))
    }

    pub(crate) fn named_agent(&self) -> anyhow::Result<Option<AgentId>> {
        self.globals.agent.clone().map_or_else(|| variable("LOOPX_AGENT"), |agent| Ok(Some(agent)))
    }

    /// In whose name this shell writes: the agent that was named, or else the one that lives in its conversation,
    /// unless that works on another goal than `within`.
    pub(crate) async fn speaking_agent(&self, within: Option<&GoalId>) -> anyhow::Result<Option<AgentId>> {
        match (self.named_agent()?, conversation()) {
            (None, Some(conversation)) => {
                let bound = self.client.call(&GetConversation { conversation }).await?.binding;
                Ok(bound.filter(|bound| within.is_none_or(|goal| *goal == bound.goal)).map(|bound| bound.agent))
            }
            (named, _) => Ok(named),
        }
    }

    /// This project's goals that have not ended, or else those that have.
    pub(crate) async fn goals_here(&self) -> anyhow::Result<Vec<GoalSummary>> {
        let mut goals = self.client.call(&ListGoals { project: Some(absolute(Path::new("."))?) }).await?.items;
        if goals.iter().any(is_live) {
            goals.retain(is_live);
        }
        Ok(goals)
    }

    async fn only_goal_here(&self) -> anyhow::Result<GoalSummary> {
        let mut goals = self.goals_here().await?;
        match goals.len() {
            1 => Ok(goals.remove(0)),
            0 => Err(hinted(
                "this project has no goal",
                "Start one with `loopx start-goal`, or name one with -g. `loopx goal list` shows them all.",
            )),
            _ => {
                let names = joined(goals.iter().take(10).map(|goal| &goal.goal));
                Err(hinted(format!("this project has several goals: {names}"), "Name one with -g."))
            }
        }
    }

    pub(crate) async fn goal(&self) -> anyhow::Result<GoalId> {
        match self.named_goal()? {
            Some(goal) => Ok(goal),
            None => Ok(self.only_goal_here().await?.goal),
        }
    }

    pub(crate) async fn goal_and_agent(&self) -> anyhow::Result<(GoalId, AgentId)> {
        if let Some(agent) = self.named_agent()? {
            return Ok((self.goal().await?, agent));
        }
        let (goal, agents) = match self.named_goal()? {
            Some(goal) => {
                let view = self.client.call(&GetGoal::new(goal)).await?;
                (view.goal, view.agents.into_iter().map(|agent| agent.agent).collect())
            }
            None => self.only_goal_here().await.map(|goal| (goal.goal, goal.agents))?,
        };
        match agents.as_slice() {
            [agent] => Ok((goal, agent.clone())),
            [] => Err(hinted(format!("goal {goal} has no agent"), "Register one with `loopx agent add NAME`.")),
            _ => Err(hinted(
                format!("goal {goal} has several agents: {}", joined(agents.iter().take(10))),
                "Name one with -a.",
            )),
        }
    }

    /// The owner's environment, for the commands that the daemon will run. An agent's is never passed on.
    pub(crate) fn environment(&self) -> Option<Env> {
        let variables =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        self.is_owner().then(|| variables.collect())
    }
}

pub(crate) fn is_live(goal: &GoalSummary) -> bool {
    !matches!(goal.status, GoalStatus::Closed | GoalStatus::Cancelled)
}

pub(crate) fn variable<T: FromStr<Err = loopx_proto::Expected>>(name: &str) -> anyhow::Result<Option<T>> {
    let value = env::var(name).ok().filter(|value| !value.is_empty());
    value.map(|value| value.parse().with_context(|| format!("${name}"))).transpose()
}

pub(crate) fn absolute(path: &Path) -> anyhow::Result<String> {
    let absolute = std::path::absolute(path).with_context(|| format!("cannot resolve {}", path.display()))?;
    absolute.into_os_string().into_string().map_err(|path| anyhow::anyhow!("{} is not a UTF-8 path", path.display()))
}

//! `loopx gate`.

use clap::{Args, Subcommand};
use loopx_proto::{AddGate, AgentId, CardId, CloseAs, GateDecision, GetCard, Key, ListQuestions, ResolveGate, Scope};

use super::todo::{CloseArgs, PageArgs, added, listing};
use crate::{
    context::{Context, Exit, hinted},
    render,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum GateCommand {
    /// Ask the owner a question that holds something until it is answered
    Add {
        question: String,
        /// An answer to choose from (repeatable)
        #[arg(long = "option", value_name = "TEXT")]
        options: Vec<String>,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// List open gates, blockers and user actions, with what an answer would do
    List(PageArgs),
    /// Release what a gate holds
    Approve(AnswerArgs),
    /// Cancel the todos that a gate holds, or pause its agent or goal
    Reject(AnswerArgs),
    /// Withdraw a gate without answering it
    Cancel(CloseArgs),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(crate) struct ScopeArgs {
    /// Hold one todo or monitor
    #[arg(long, value_name = "ID")]
    todo: Option<CardId>,
    /// Hold every todo that needs this decision
    #[arg(long, value_name = "KEY")]
    decision: Option<Key>,
    /// Hold one agent
    #[arg(long, value_name = "AGENT")]
    for_agent: Option<AgentId>,
    /// Hold the whole goal
    #[arg(long)]
    global: bool,
}

#[derive(Args)]
pub(crate) struct AnswerArgs {
    id: CardId,
    /// One of the gate's options
    #[arg(long, value_name = "OPTION")]
    choice: Option<String>,
    /// A note for the agent's next envelope
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl GateCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        match self {
            Self::Add { question, options, scope } => {
                let scope = (scope.todo.map(|id| Scope::Todo(id.into())))
                    .or(scope.decision.map(Scope::Decision))
                    .or(scope.for_agent.map(Scope::Agent))
                    .unwrap_or(Scope::Global);
                cx.show(&AddGate { goal: cx.goal().await?, question, options, scope }, |result| added("Opened", result))
                    .await
            }
            Self::List(PageArgs { limit, cursor }) => {
                let list = ListQuestions { goal: cx.goal().await?, limit, cursor };
                cx.show(&list, |page| listing(page, "Nothing needs you.", |card| render::question(&list.goal, card)))
                    .await
            }
            Self::Approve(args) => args.run(cx, GateDecision::Approve).await,
            Self::Reject(args) => args.run(cx, GateDecision::Reject).await,
            Self::Cancel(args) => args.run(cx, CloseAs::Cancelled).await,
        }
    }
}

impl AnswerArgs {
    async fn run(self, cx: &Context, decision: GateDecision) -> anyhow::Result<Exit> {
        let (goal, id) = (cx.goal().await?, self.id);
        let gate = cx.client.call(&GetCard { goal: goal.clone(), card: id }).await?.gate;
        let approves = decision == GateDecision::Approve;
        if approves
            && cx.is_owner()
            && gate.covers.is_some()
            && !gate.options.is_empty()
            && self.choice.is_none()
            && self.note.is_none()
        {
            return Err(hinted(
                format!("{id} asks for one of {:?}", gate.options),
                "Answer with --choice, or in your own words with --note.",
            ));
        }
        let effect =
            gate.covers.map(|covers| if approves { covers.on_approve } else { covers.on_reject }).unwrap_or_default();
        let answer =
            ResolveGate { goal, gate: id, decision, choice: self.choice, note: self.note, env: cx.environment() };
        cx.show(&answer, |_| format!("{} {id}, which {effect}.", if approves { "Approved" } else { "Rejected" })).await
    }
}

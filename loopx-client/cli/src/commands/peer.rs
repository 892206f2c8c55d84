//! `loopx peer`.

use clap::{Args, Subcommand};
use loopx_proto::{
    AgentId, CardId, GateDecision, GetLanes, Lanes, NewTodo, PeerAction, Propose, ResolveProposal, UseGrant,
};

use crate::{
    context::{Context, Exit},
    render,
    terminal::clipped,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum PeerCommand {
    /// Each agent at a glance, and the open proposals
    Lanes,
    /// Hand a todo to another agent, ending any turn on it
    Reassign {
        id: CardId,
        to: AgentId,
        #[command(flatten)]
        how: How,
    },
    /// Replace a peer's todo
    Supersede {
        id: CardId,
        text: String,
        #[command(flatten)]
        how: How,
    },
    /// Close a peer's todo as done, if it has no check and nothing holds it
    Complete {
        id: CardId,
        #[command(flatten)]
        how: How,
    },
    /// Cancel a peer's todo
    Discard {
        id: CardId,
        #[command(flatten)]
        how: How,
    },
    /// Tell a peer something at its next call or turn
    Steer {
        peer: AgentId,
        text: String,
        #[command(flatten)]
        how: How,
    },
    /// Apply a proposal, as the owner or under a grant
    Apply { proposal: u64 },
    /// Dismiss a proposal
    Dismiss { proposal: u64 },
}

#[derive(Args)]
pub(crate) struct How {
    /// Why. It is logged
    #[arg(long)]
    reason: String,
    /// Only propose it, as a supervisor. Without this the agent needs the owner's grant
    #[arg(long)]
    propose: bool,
}

impl PeerCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let (action, How { reason, propose }) = match self {
            Self::Lanes => {
                let goal = cx.goal().await?;
                let text = |lanes: &Lanes| {
                    let lines = lanes.items.iter().map(|lane| {
                        let todo = lane
                            .todo
                            .as_ref()
                            .map(|todo| format!("{} {}", todo.id, clipped(&todo.text, 60)))
                            .unwrap_or_default();
                        format!(
                            "{:<12} {:<20} {} without progress  {todo}",
                            lane.agent,
                            render::words(lane.reason),
                            lane.turns_without_progress
                        )
                    });
                    render::lines(lines.chain(lanes.proposals.iter().map(|proposal| render::proposal(&goal, proposal))))
                };
                return cx.show(&GetLanes { goal: goal.clone() }, text).await;
            }
            Self::Apply { proposal } => return resolve(cx, proposal, GateDecision::Approve, "Applied.").await,
            Self::Dismiss { proposal } => return resolve(cx, proposal, GateDecision::Reject, "Dismissed.").await,
            Self::Reassign { id, to, how } => (PeerAction::Reassign { todo: id, to }, how),
            Self::Supersede { id, text, how } => {
                (PeerAction::Supersede { todo: id, by: Box::new(NewTodo::new(text)) }, how)
            }
            Self::Complete { id, how } => (PeerAction::Complete { todo: id }, how),
            Self::Discard { id, how } => (PeerAction::Discard { todo: id }, how),
            Self::Steer { peer, text, how } => (PeerAction::Steer { agent: peer, text }, how),
        };
        let (goal, agent) = cx.goal_and_agent().await?;
        if propose {
            return cx
                .show(&Propose { goal, agent, action, reason }, |proposal| {
                    format!("Recorded proposal {}.", proposal.id)
                })
                .await;
        }
        cx.show(&UseGrant { goal, agent, action, reason }, |_| "Done.".to_owned()).await
    }
}

async fn resolve(cx: &Context, proposal: u64, decision: GateDecision, done: &str) -> anyhow::Result<Exit> {
    cx.show(&ResolveProposal { goal: cx.goal().await?, proposal, decision, agent: cx.named_agent()? }, |_| {
        done.to_owned()
    })
    .await
}

//! What one agent may do to another's work: by a grant, or by proposing it.

use crate::*;

#[apply(words!)]
pub enum Grant {
    Reassign,
    Supersede,
    Complete,
    Discard,
    Steer,
}

#[apply(params!)]
pub enum PeerAction {
    /// Hand a todo to another agent, ending any turn on it.
    Reassign {
        todo: CardId,
        to: AgentId,
    },
    Supersede {
        todo: CardId,
        by: Box<NewTodo>,
    },
    /// Close a todo as done. It must have no check, and nothing may hold it.
    Complete {
        todo: CardId,
    },
    /// Cancel a todo.
    Discard {
        todo: CardId,
    },
    Steer {
        agent: AgentId,
        text: String,
    },
}

impl PeerAction {
    pub fn grant(&self) -> Grant {
        match self {
            Self::Reassign { .. } => Grant::Reassign,
            Self::Supersede { .. } => Grant::Supersede,
            Self::Complete { .. } => Grant::Complete,
            Self::Discard { .. } => Grant::Discard,
            Self::Steer { .. } => Grant::Steer,
        }
    }
}

impl std::fmt::Display for PeerAction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Reassign { todo, to } => write!(f, "hand {todo} to {to}"),
            Self::Supersede { todo, by } => write!(f, "supersede {todo} with {:?}", by.text),
            Self::Complete { todo } => write!(f, "complete {todo}"),
            Self::Discard { todo } => write!(f, "discard {todo}"),
            Self::Steer { agent, text } => write!(f, "steer {agent}: {text:?}"),
        }
    }
}

#[apply(params!)]
pub struct UseGrant {
    pub goal: GoalId,
    pub agent: AgentId,
    pub action: PeerAction,
    pub reason: String,
}

#[apply(params!)]
pub struct NewProposal {
    pub action: PeerAction,
    pub reason: String,
}

#[apply(params!)]
pub struct Propose {
    pub goal: GoalId,
    pub agent: AgentId,
    pub action: PeerAction,
    pub reason: String,
}

#[apply(wire!)]
pub struct Proposal {
    pub id: u64,
    pub agent: AgentId,
    pub action: PeerAction,
    pub reason: String,
}

#[apply(params!)]
pub struct ResolveProposal {
    pub goal: GoalId,
    pub proposal: u64,
    /// `approve` applies it.
    pub decision: GateDecision,
    /// For a caller without the owner's key: the agent whose grant covers the action.
    pub agent: Option<AgentId>,
}

#[apply(params!)]
pub struct GetLanes {
    pub goal: GoalId,
}

/// One agent at a glance.
#[apply(wire!)]
pub struct Lane {
    pub agent: AgentId,
    /// Why it runs or waits.
    pub reason: Reason,
    /// What it holds, or would take next.
    pub todo: Option<TodoBrief>,
    pub turns_without_progress: u32,
    pub last_failure: Option<String>,
}

#[apply(wire!)]
pub struct Lanes {
    #[serde_with(skip_apply)]
    pub items: Vec<Lane>,
    pub proposals: Vec<Proposal>,
}

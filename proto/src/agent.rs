//! Agents, the hosts that run them, and the conversations that they live in.

use crate::*;

/// How the daemon runs an agent's turns.
#[apply(params!)]
#[serde(tag = "kind")]
pub enum Host {
    /// A program that reads an envelope on stdin and prints a receipt as its last line.
    Command {
        argv: Argv,
    },
    Codex(Headless),
    Claude(Headless),
}

/// A coding client that the daemon runs without a terminal.
#[apply(params!)]
#[derive(Default)]
pub struct Headless {
    /// The client's own arguments, such as a model.
    pub args: Vec<String>,
    /// Default: `codex` or `claude` on the goal's `PATH`.
    pub program: Option<String>,
    /// Run its commands in its sandbox. Default: always for Codex, and for Claude Code if this machine has what that needs.
    pub sandbox: Option<bool>,
}

impl Host {
    /// For a coding client: its usual program's name, and its settings.
    pub fn headless(&self) -> Option<(&'static str, &Headless)> {
        match self {
            Self::Command { .. } => None,
            Self::Codex(headless) => Some(("codex", headless)),
            Self::Claude(headless) => Some(("claude", headless)),
        }
    }
}

/// A field left out keeps its value if the agent is already registered.
#[apply(params!)]
pub struct AddAgent {
    pub goal: GoalId,
    pub agent: AgentId,
    pub capabilities: Option<Vec<Key>>,
    /// With a host, the daemon runs this agent's turns.
    pub host: Patch<Host>,
    /// The provider account that the agent spends, for holds. Default: `codex`, `claude`, or else the agent's name.
    pub account: Option<Key>,
    /// The daemon gives it a git worktree of its own. Default: true for Codex and Claude Code in a git project.
    pub worktree: Option<bool>,
    /// What it may do to its peers' work.
    pub grants: Option<Vec<Grant>>,
    /// It takes the direction reviews, sees all lanes and may make proposals.
    pub supervisor: Option<bool>,
    /// The machine that runs its host while it is up. Default: the one that runs the goal.
    pub machine: Patch<MachineId>,
}

impl AddAgent {
    pub fn new(goal: GoalId, agent: AgentId) -> Self {
        Self {
            goal,
            agent,
            capabilities: None,
            host: None,
            account: None,
            worktree: None,
            grants: None,
            supervisor: None,
            machine: None,
        }
    }
}

#[apply(params!)]
pub struct RemoveAgent {
    pub goal: GoalId,
    pub agent: AgentId,
}

#[apply(wire!)]
pub struct AgentView {
    pub agent: AgentId,
    pub capabilities: Vec<Key>,
    pub host: Option<Host>,
    pub account: Key,
    pub worktree: bool,
    pub grants: Vec<Grant>,
    pub supervisor: bool,
    /// The machine that the owner chose for its host.
    pub machine: Option<MachineId>,
    pub paused: bool,
    pub turn: Option<LiveTurn>,
    /// Steers that have not reached it yet.
    pub steer: Vec<String>,
    pub last_failure: Option<Failure>,
    pub decision: Decision,
}

#[apply(params!)]
pub struct Steer {
    pub goal: GoalId,
    pub agent: AgentId,
    pub text: String,
}

#[apply(params!)]
pub struct TakeSteer {
    pub goal: GoalId,
    pub agent: AgentId,
}

#[apply(wire!)]
pub struct Steering {
    /// Each is given once.
    pub steer: Vec<String>,
}

#[apply(params!)]
pub struct InterruptTurn {
    pub goal: GoalId,
    pub agent: AgentId,
}

#[apply(params!)]
pub struct GetTranscript {
    pub goal: GoalId,
    /// Default: the latest turn that has a transcript.
    pub turn: Option<TurnId>,
    /// Only this agent's turns.
    pub agent: Option<AgentId>,
    /// The `offset` of the previous part.
    pub offset: Option<u64>,
}

#[apply(wire!)]
pub struct Transcript {
    /// Absent if no turn has a transcript.
    pub turn: Option<TurnId>,
    /// Up to 256 KiB.
    pub text: String,
    /// Where the next part starts.
    pub offset: u64,
}

#[apply(params!)]
pub struct BindConversation {
    pub goal: GoalId,
    pub agent: AgentId,
    /// The host's id for the conversation. It replaces the agent's last.
    pub conversation: String,
}

#[apply(params!)]
pub struct GetConversation {
    pub conversation: String,
}

#[apply(wire!)]
pub struct Binding {
    pub goal: GoalId,
    pub agent: AgentId,
    /// The agent's live turn.
    pub turn_envelope: Option<Envelope>,
    pub decision: Decision,
}

#[apply(wire!)]
pub struct Conversation {
    /// Absent unless the conversation is bound to an open goal.
    pub binding: Option<Binding>,
}

#[apply(params!)]
pub struct ContinueConversation {
    pub goal: GoalId,
    pub agent: AgentId,
    pub conversation: String,
}

#[apply(wire!)]
pub struct Continuation {
    /// The turn to go on with. Without one, the conversation may stop.
    pub turn_envelope: Option<Envelope>,
    /// It is the turn that the agent held and has not reported. The next stop releases it.
    pub unreported: bool,
    /// Steers that came during that turn.
    pub steer: Vec<String>,
}

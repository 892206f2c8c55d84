//! Agents and their turns.

use loopx_proto::{
    AgentId, Argv, COMPUTER_USE, CardId, Dur, Failure, Grant, Host, Key, MachineId, Reason, Recalled, Receipt, Route,
    Time, TurnReport, Verdict,
};

use super::{Check, Digest};

/// What the owner registered.
#[apply(crate::stored!)]
#[derive(Default)]
pub struct Profile {
    /// Sorted.
    pub(crate) capabilities: Vec<Key>,
    pub host: Option<Host>,
    pub(crate) account: Option<Key>,
    pub worktree: bool,
    pub(crate) grants: Vec<Grant>,
    pub(crate) supervisor: bool,
    pub(crate) machine: Option<MachineId>,
}

impl Profile {
    /// Its host's program, with the arguments that the owner gave.
    pub(crate) fn argv(&self) -> Option<Argv> {
        match self.host.as_ref()? {
            Host::Command { argv } => Some(argv.clone()),
            host => host
                .headless()
                .map(|(name, it)| [&[it.program.as_deref().unwrap_or(name).to_owned()], &it.args[..]].concat()),
        }
    }

    pub(crate) fn set_computer_use(&mut self, can: bool) {
        let others = self.capabilities.drain(..).filter(|key| key.as_str() != COMPUTER_USE);
        self.capabilities = crate::draft::sorted(others.chain(COMPUTER_USE.parse().ok().filter(|_| can)));
    }
}

/// What confines an agent's commands, and so the checks that run its code.
#[apply(crate::stored!)]
pub enum Sandbox {
    Codex {
        program: String,
    },
    /// What Claude Code uses on Linux.
    Bubblewrap,
}

impl Sandbox {
    pub(crate) fn of(host: &Host) -> Option<Self> {
        let (name, headless) = host.headless().filter(|(_, headless)| headless.sandbox == Some(true))?;
        let program = headless.program.clone().unwrap_or_else(|| name.to_owned());
        Some(if matches!(host, Host::Codex(_)) { Self::Codex { program } } else { Self::Bubblewrap })
    }
}

/// An accepted commit on its way to the goal's branch.
#[apply(crate::stored!)]
pub struct Landing {
    pub commit: String,
    pub card: Option<CardId>,
    /// The check that it passed.
    pub(crate) check: Option<Check>,
}

#[apply(crate::stored!)]
#[derive(Default)]
pub(crate) struct Agent {
    pub(crate) profile: Profile,
    pub(crate) paused: bool,
    pub(crate) streaks: Streaks,
    pub(crate) last_turn: Option<LastTurn>,
    pub(crate) last_failure: Option<Failure>,
    pub(crate) beat: Option<Beat>,
    pub(crate) steers: Vec<String>,
    /// The interactive conversation that it lives in, and since when.
    pub(crate) conversation: Option<(String, Time)>,
}

impl Agent {
    pub(crate) fn account(&self, id: &AgentId) -> Key {
        let client = || self.profile.host.as_ref()?.headless()?.0.parse().ok();
        self.profile.account.clone().or_else(client).unwrap_or_else(|| id.into())
    }

    pub(crate) fn is_in(&self, conversation: &str) -> bool {
        self.conversation.as_ref().is_some_and(|(own, _)| own == conversation)
    }
}

#[apply(crate::stored!)]
#[derive(Default, Copy)]
pub(crate) struct Streaks {
    /// Fruitless turns since the last progress or settled replan.
    pub(crate) fruitless: u32,
    /// Fruitless turns and replans since the last progress.
    pub(crate) without_progress: u32,
    pub(crate) backoff_until: Option<Time>,
}

#[apply(crate::stored!)]
#[derive(Copy)]
pub(crate) struct LastTurn {
    /// The revision that started it: the agent has seen the owner's notes up to here.
    pub(crate) revision: u64,
    pub(crate) ended_at: Time,
    pub(crate) verdict: Verdict,
}

/// Where a host with its own timer stands on the heartbeat ladder.
#[apply(crate::stored!)]
pub struct Beat {
    pub(crate) at: Time,
    pub(crate) reason: Reason,
    pub(crate) target: Option<CardId>,
    pub(crate) step: u32,
    pub(crate) interval: Dur,
    /// The revision at which `interval` was proposed.
    pub(crate) proposal: u64,
    pub(crate) applied: Option<Dur>,
}

/// A live turn.
#[apply(crate::stored!)]
pub struct Turn {
    /// The revision that started it, which is its id.
    pub(crate) revision: u64,
    pub(crate) route: Route,
    pub(crate) reason: Reason,
    pub(crate) card: Option<CardId>,
    pub(crate) epoch: u32,
    pub(crate) started_at: Time,
    pub(crate) lease: Dur,
    pub(crate) expires_at: Time,
    /// Absent for the project directory.
    pub(crate) workspace: Option<String>,
    /// Where that is. Absent for the machine that runs the goal.
    pub(crate) machine: Option<MachineId>,
    /// What the agent had on top of its registered capabilities.
    pub(crate) capabilities: Vec<Key>,
    /// The pool in which it holds a slot.
    pub(crate) pool: Option<Key>,
    /// The daemon runs its host.
    pub(crate) supervised: bool,
    /// It was claimed with the owner's key, so a release with that key is still the agent's own.
    pub(crate) claimed_as_owner: bool,
    /// Its workspace is in a worktree that the daemon keeps for this agent.
    pub(crate) own_worktree: bool,
    pub(crate) sandbox: Option<Sandbox>,
    /// The steers that its envelope carries.
    pub(crate) steers: Vec<String>,
    /// The facts that its envelope carries.
    pub(crate) facts: Vec<Recalled>,
    /// Its conversation has stopped once without a receipt.
    pub(crate) reminded: bool,
    /// While a receipt is being verified the lease's clock stands still.
    pub(crate) filed: Option<Box<Receipt>>,
}

impl Turn {
    /// It works on its card, as opposed to repairing or replanning it.
    pub(crate) fn works_on_card(&self) -> bool {
        matches!(self.route, Route::Deliver | Route::Observe | Route::Recover)
    }
}

#[apply(crate::stored!)]
pub struct EndedTurn {
    pub report: TurnReport,
    /// Of its receipt, to tell a retry from a second receipt.
    pub(crate) digest: Option<Digest>,
    /// A check passed that the owner gave or approved for this very todo.
    pub(crate) vouched: bool,
    pub(crate) created: Vec<CardId>,
    pub(crate) note: Option<String>,
}

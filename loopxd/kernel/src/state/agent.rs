//! Agents and their turns.

use loopx_proto::{AgentId, CardId, Dur, Failure, Host, Key, Reason, Receipt, Route, Time, TurnReport};

use super::Digest;

/// What the owner registered.
#[apply(crate::stored!)]
#[derive(Default)]
pub struct Profile {
    /// Sorted.
    pub(crate) capabilities: Vec<Key>,
    pub(crate) host: Option<Host>,
    pub(crate) account: Option<Key>,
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
}

impl Agent {
    pub(crate) fn account(&self, id: &AgentId) -> Key {
        self.profile.account.clone().unwrap_or_else(|| id.into())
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
    /// What the agent had on top of its registered capabilities.
    pub(crate) capabilities: Vec<Key>,
    /// The pool in which it holds a slot.
    pub(crate) pool: Option<Key>,
    /// The daemon runs its host.
    pub(crate) supervised: bool,
    /// It was claimed with the owner's key, so a release with that key is still the agent's own.
    pub(crate) claimed_as_owner: bool,
    /// While a receipt is being verified the lease's clock stands still.
    pub(crate) filed: Option<Box<Receipt>>,
}

impl Turn {
    /// It works on its card, as opposed to repairing or replanning it.
    pub(crate) fn works_on_card(&self) -> bool {
        matches!(self.route, Route::Deliver | Route::Observe)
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

//! A command of any kind, with the way back to its caller.

use loopx_kernel::{Archive, Command, Cue, Executed, FactCommand, FactName, Lookups, SharedCommand};
use loopx_proto::{Actor, FactWritten, GoalId, Refusal};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::oneshot;

use super::{
    Site, State,
    handle::{Deliver, deliver},
};
use crate::store;

type Result<T> = std::result::Result<T, Refusal>;

pub(super) trait Change: Send + Sync {
    fn goal(&self) -> Option<&GoalId> {
        None
    }

    fn needs(&self, _state: &State) -> Needs {
        Needs::default()
    }

    /// `keyed` says that its reply may be asked for again.
    fn execute(self: Box<Self>, state: &mut State, by: Actor, archive: &Archive, keyed: bool) -> Done;

    /// Answers without running: with the reply that was stored the first time, or with a refusal.
    fn replay(self: Box<Self>, stored: Result<&str>) -> Deliver;
}

/// What has to be fetched from the store before a command can run.
#[derive(Default)]
pub(super) struct Needs {
    pub(super) closed: Lookups,
    /// The directory of the project whose facts are meant.
    pub(super) home: String,
    pub(super) facts: Vec<FactName>,
    pub(super) cue: Option<Cue>,
}

pub(super) struct Done {
    pub(super) executed: Executed<()>,
    /// The reply to keep for a retry.
    pub(super) stored: Option<String>,
    pub(super) deliver: Deliver,
}

impl Done {
    fn new<R: Reply>(executed: Executed<R>, keep: impl FnOnce(&R) -> bool, to: oneshot::Sender<Result<R>>) -> Self {
        let Executed { reply, records, shared, facts, retired } = executed;
        let stored = reply.as_ref().ok().filter(|reply| keep(reply)).map(store::to_json);
        Self {
            executed: Executed { reply: Ok(()), records, shared, facts, retired },
            stored,
            deliver: deliver(to, reply),
        }
    }
}

pub(crate) trait Reply: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<R: Serialize + DeserializeOwned + Send + Sync + 'static> Reply for R {}

fn decoded<R: Reply>(stored: Result<&str>) -> Result<R> {
    Ok(serde_json::from_str(stored?).map_err(store::Error::from)?)
}

pub(super) struct OnGoal<C: Command>(pub(super) C, pub(super) oneshot::Sender<Result<C::Reply>>);

impl<C: Command<Reply: Reply> + Sync> Change for OnGoal<C> {
    fn goal(&self) -> Option<&GoalId> {
        Some(self.0.goal())
    }

    fn needs(&self, state: &State) -> Needs {
        let Some(goal) = state.kernel.stream(self.0.goal()) else { return Needs::default() };
        let mut needs = Needs { closed: self.0.lookups(goal), ..Needs::default() };
        if let Some(library) = state.kernel.libraries().get(goal.project().home()) {
            (needs.home, needs.cue) = (library.home().to_owned(), self.0.cue(state.view_of(goal)));
        }
        needs
    }

    fn execute(self: Box<Self>, state: &mut State, by: Actor, archive: &Archive, keyed: bool) -> Done {
        let outside = state.outside(state.kernel.stream(self.0.goal()));
        Done::new(state.kernel.execute(self.0, by, outside, archive), |reply| keyed && C::is_final(reply), self.1)
    }

    fn replay(self: Box<Self>, stored: Result<&str>) -> Deliver {
        let mut reply = decoded(stored);
        reply.iter_mut().for_each(C::on_replay);
        deliver(self.1, reply)
    }
}

pub(super) struct OnShared<C>(pub(super) C, pub(super) oneshot::Sender<Result<()>>);

impl<C: SharedCommand + Sync> Change for OnShared<C> {
    fn execute(self: Box<Self>, state: &mut State, by: Actor, _: &Archive, keyed: bool) -> Done {
        Done::new(state.kernel.execute_shared(self.0, by, state.now.time), |()| keyed, self.1)
    }

    fn replay(self: Box<Self>, stored: Result<&str>) -> Deliver {
        deliver(self.1, stored.map(drop))
    }
}

pub(super) struct OnFacts<C>(pub(super) Site, pub(super) C, pub(super) oneshot::Sender<Result<FactWritten>>);

impl<C: FactCommand + Sync> Change for OnFacts<C> {
    fn needs(&self, state: &State) -> Needs {
        Needs { home: state.home_of(&self.0), facts: self.1.lookups(), ..Needs::default() }
    }

    fn execute(self: Box<Self>, state: &mut State, by: Actor, archive: &Archive, keyed: bool) -> Done {
        let home = state.home_of(&self.0);
        Done::new(state.kernel.execute_on_facts(&home, self.1, by, state.now.time, archive), |_| keyed, self.2)
    }

    fn replay(self: Box<Self>, stored: Result<&str>) -> Deliver {
        deliver(self.2, decoded(stored))
    }
}

//! The way into the engine. Each call is queued when it is made, not when it is awaited, so calls keep their order.

use std::task::Poll;

use loopx_kernel::{Agenda, Command, FactCommand, Project, Restart, SharedCommand, View};
use loopx_proto::{Actor, Empty, Env, ErrorCode, FactWritten, GoalId, Refusal};
use tokio::sync::{mpsc, oneshot};

use super::{
    Hold, Site, State,
    change::{Change, OnFacts, OnGoal, OnShared, Reply},
    watch::Waiter,
};

type Result<T> = std::result::Result<T, Refusal>;

/// Everything that can wake the engine, apart from its own deadline.
pub(super) enum Input {
    Write(Write),
    Read(Read),
    Park(GoalId, Box<dyn Waiter>),
    /// A job has ended, so the goal's agenda is wanted again.
    Review(GoalId),
    /// Another daemon may have written.
    CatchUp,
    Hold(oneshot::Sender<Result<Hold>>),
    TakeSnapshots,
    Stop,
}

impl Input {
    pub(super) fn key(&self) -> Option<&str> {
        if let Self::Write(write) = self { Some(&write.caller.retry.as_ref()?.key) } else { None }
    }
}

type Read = Box<dyn FnOnce(Result<&mut State>) -> Deliver + Send + Sync>;

/// Sends a reply once it is known whether the batch that it saw has been committed.
pub(super) type Deliver = Box<dyn FnOnce(Result<()>) + Send + Sync>;

pub(super) fn deliver<R: Send + Sync + 'static>(to: oneshot::Sender<Result<R>>, reply: Result<R>) -> Deliver {
    Box::new(|committed| drop(to.send(committed.and(reply))))
}

/// An idempotency key, and the digest of the request that came with it.
#[derive(Clone)]
pub(crate) struct Retry {
    pub(crate) key: String,
    pub(crate) digest: i64,
}

/// Who makes a write, and what comes with it that is not for the kernel.
pub(crate) struct Caller {
    pub(crate) by: Actor,
    pub(crate) retry: Option<Retry>,
    /// Becomes the goal's environment if the write is accepted.
    pub(crate) env: Option<Env>,
}

impl From<Actor> for Caller {
    fn from(by: Actor) -> Self {
        Self { by, retry: None, env: None }
    }
}

pub(super) struct Write {
    pub(super) change: Box<dyn Change>,
    pub(super) caller: Caller,
}

impl Write {
    /// A command of the engine's own.
    pub(super) fn unanswered(command: impl Command<Reply = ()> + Sync) -> Self {
        Self { change: Box::new(OnGoal(command, oneshot::channel().0)), caller: Actor::Daemon.into() }
    }
}

struct Parked<R, F>(Option<oneshot::Sender<Result<R>>>, F);

impl<R: Send, F: Fn(&View<'_>, &mut Agenda) -> Poll<Result<R>> + Send + Sync> Waiter for Parked<R, F> {
    fn is_abandoned(&self) -> bool {
        self.0.as_ref().is_none_or(oneshot::Sender::is_closed)
    }

    fn poll(&mut self, view: std::result::Result<&View<'_>, &Refusal>, again: &mut Agenda) {
        if let Poll::Ready(reply) =
            view.map_or_else(|refusal| Poll::Ready(Err(refusal.clone())), |view| self.1(view, again))
            && let Some(to) = self.0.take()
        {
            let _ = to.send(reply);
        }
    }
}

#[derive(Clone)]
pub(crate) struct Handle(mpsc::Sender<Input>);

impl Handle {
    pub(super) fn new(inputs: mpsc::Sender<Input>) -> Self {
        Self(inputs)
    }

    fn ask<R, F>(&self, input: F) -> impl Future<Output = Result<R>> + use<R, F>
    where
        F: FnOnce(oneshot::Sender<Result<R>>) -> Input,
    {
        let (to, reply) = oneshot::channel();
        // If the queue is full or closed the input is dropped, and the sender with it.
        let _ = self.0.try_send(input(to));
        async {
            reply
                .await
                .unwrap_or_else(|_| Err(Refusal::new(ErrorCode::Overloaded, "the daemon is overloaded or stopping")))
        }
    }

    pub(crate) fn write<C, W>(&self, command: C, caller: W) -> impl Future<Output = Result<C::Reply>> + use<C, W>
    where
        C: Command<Reply: Reply> + Sync,
        W: Into<Caller>,
    {
        self.ask(|to| Input::Write(Write { change: Box::new(OnGoal(command, to)), caller: caller.into() }))
    }

    pub(crate) fn write_shared<C>(&self, command: C, caller: Caller) -> impl Future<Output = Result<Empty>> + use<C>
    where
        C: SharedCommand + Sync,
    {
        let written = self.ask(|to| Input::Write(Write { change: Box::new(OnShared(command, to)), caller }));
        async { written.await.map(|()| Empty {}) }
    }

    pub(crate) fn write_facts<C>(
        &self,
        site: Site,
        command: C,
        caller: Caller,
    ) -> impl Future<Output = Result<FactWritten>> + use<C>
    where
        C: FactCommand + Sync,
    {
        self.ask(|to| Input::Write(Write { change: Box::new(OnFacts(site, command, to)), caller }))
    }

    /// Reads committed state.
    pub(crate) fn look<R, F>(&self, read: F) -> impl Future<Output = Result<R>> + use<R, F>
    where
        R: Send + Sync + 'static,
        F: FnOnce(&mut State) -> Result<R> + Send + Sync + 'static,
    {
        self.ask(|to| Input::Read(Box::new(|state| deliver(to, state.and_then(read)))))
    }

    /// Reads one goal.
    pub(crate) fn read<R, F>(&self, goal: GoalId, read: F) -> impl Future<Output = Result<R>> + use<R, F>
    where
        R: Send + Sync + 'static,
        F: FnOnce(View<'_>) -> Result<R> + Send + Sync + 'static,
    {
        self.look(move |state| read(state.view(&goal)?))
    }

    /// Refuses on a machine that has not joined the goal.
    pub(crate) fn project(&self, goal: &GoalId) -> impl Future<Output = Result<Project>> + use<> {
        self.read(goal.clone(), |view| view.local_project().cloned())
    }

    /// Asks `poll` now and after each commit that touches the goal, until it is ready. Nothing wakes before that.
    pub(crate) fn park<R, F>(&self, goal: GoalId, poll: F) -> impl Future<Output = Result<R>> + use<R, F>
    where
        R: Send + 'static,
        F: Fn(&View<'_>, &mut Agenda) -> Poll<Result<R>> + Send + Sync + 'static,
    {
        self.ask(|to| Input::Park(goal, Box::new(Parked(Some(to), poll))))
    }

    pub(crate) fn until<F>(&self, goal: GoalId, done: F) -> impl Future<Output = Result<()>> + use<F>
    where
        F: Fn(&View<'_>) -> bool + Send + Sync + 'static,
    {
        self.park(goal, move |view, _| if done(view) { Poll::Ready(Ok(())) } else { Poll::Pending })
    }

    pub(crate) async fn hold(&self) -> Result<Hold> {
        self.ask(Input::Hold).await
    }

    pub(crate) fn catch_up(&self) {
        let _ = self.0.try_send(Input::CatchUp);
    }

    /// Says that every host that this machine ran has ended.
    pub(crate) async fn restart(&self) -> Result<()> {
        let sound = self.look(|state| {
            Ok(Vec::from_iter(state.kernel.goals().filter(|goal| !goal.is_damaged()).map(|goal| goal.id().clone())))
        });
        let restarts: Vec<_> =
            sound.await?.into_iter().map(|goal| self.write(Restart { goal }, Actor::Daemon)).collect();
        for restart in restarts {
            restart.await?;
        }
        Ok(())
    }

    pub(crate) async fn review(&self, goal: GoalId) {
        let _ = self.0.send(Input::Review(goal)).await;
    }

    pub(crate) async fn take_snapshots(&self) {
        let _ = self.0.send(Input::TakeSnapshots).await;
    }

    /// The engine finishes what is queued, writes its snapshots and returns.
    pub(crate) async fn stop(&self) {
        let _ = self.0.send(Input::Stop).await;
    }
}

//! Between the store and memory: loading at start, reloading after a failed commit, and snapshots.

use std::collections::HashMap;

use anyhow::Context;
use loopx_kernel::{Archive, Goal, Kernel, Library, Restart, Shared, Stream};
use loopx_proto::{GoalId, NoticeKind, Notification, Refusal};
use tokio::sync::mpsc;

use super::{Agendas, Batch, Engine, Feed, Handle, State, Watches, handle::Write};
use crate::{
    clock::{self, Clock},
    goal_files::GoalFiles,
    store::{self, Loaded, SHARED_STREAM, Store},
};

/// Inputs that may wait for the engine before callers are told that it is overloaded.
const QUEUE: usize = 65_536;
/// A tail that replays in less time than a snapshot takes to write.
pub(super) const FEW_EVENTS: u64 = 100;
const MANY_EVENTS: u64 = 2_000;

impl Engine {
    pub(crate) async fn load(
        store: Store,
        source: clock::Source,
        files: GoalFiles,
    ) -> anyhow::Result<(Self, Handle, Agendas)> {
        let (sender, inputs) = mpsc::channel(QUEUE);
        let (jobs, agendas) = mpsc::unbounded_channel();
        let (cursor, last_time) = store.head().await.context("cannot read the log")?;
        let mut clock = Clock::new(source, last_time);
        let goals = store.goals().await.context("cannot read the log")?;
        let mut engine = Self {
            state: State { kernel: Kernel::default(), now: clock.now(), cursor, feed: Feed::default() },
            store,
            files,
            clock,
            inputs,
            batch: Batch::default(),
            watches: Watches::new(jobs),
            snapshots: HashMap::new(),
            stale: false,
            failure: None,
            held: Default::default(),
        };
        engine.reload(&goals).await.context("cannot read the log")?;
        engine.state.now = engine.clock.now();
        for goal in goals {
            engine.execute(Write::unanswered(Restart { goal }), &Archive::default());
        }
        // If the disk is full this fails, and the daemon still serves reads.
        let _ = engine.commit().await;
        Ok((engine, Handle::new(sender), agendas))
    }

    /// After a failed commit memory is ahead of the store. Nothing may use it until it has been read back.
    pub(super) async fn recover(&mut self) -> Result<(), Refusal> {
        if self.stale {
            let goals: Vec<_> = self.batch.touched.iter().cloned().collect();
            self.reload(&goals).await?;
            let (cursor, last_time) = self.store.head().await?;
            self.state.cursor = cursor;
            self.clock.catch_up(last_time);
            self.stale = false;
        }
        Ok(())
    }

    async fn reload(&mut self, goals: &[GoalId]) -> store::Result<()> {
        let Loaded { state, snapshot, damage } = self.store.load(SHARED_STREAM, Shared::default()).await?;
        if let Some((_, cause)) = damage {
            // Running on without the shared budget would spend money that the owner had capped.
            return Err(std::io::Error::other(format!("the daemon's own stream is damaged: {cause}")).into());
        }
        self.state.kernel.load_shared(state);
        self.snapshots.insert(SHARED_STREAM.to_owned(), snapshot);
        let mut libraries = Vec::new();
        for empty in self.store.streams().await?.iter().filter_map(|stream| Library::absent(stream)) {
            let stream = empty.stream().to_owned();
            let Loaded { state: mut library, snapshot, damage } = self.store.load(&stream, empty).await?;
            if let Some((_, cause)) = damage {
                tracing::error!(project = library.home(), "the project's facts are damaged: {cause}");
                library.mark_damaged(cause);
            }
            libraries.push(library);
            self.snapshots.insert(stream, snapshot);
        }
        self.state.kernel.load_libraries(libraries.into_iter().collect());
        for id in goals {
            let Loaded { state: mut goal, snapshot, damage } =
                self.store.load(id.as_str(), Goal::absent(id.clone())).await?;
            if let Some((revision, cause)) = damage {
                tracing::error!(goal = %id, "the goal is damaged: {cause}");
                self.report_damage(id, &cause).await;
                goal.mark_damaged(revision, cause);
            }
            self.state.kernel.load_goal(goal);
            self.snapshots.insert(id.to_string(), snapshot);
        }
        Ok(())
    }

    async fn report_damage(&self, goal: &GoalId, cause: &str) {
        let (at, kind) = (self.state.now.time, NoticeKind::Damaged);
        let text = format!("The goal has stopped, since it is damaged: {cause}. Run `loopx doctor`.");
        let notification =
            Notification { id: format!("{}-{goal}", at.0), kind, goal: goal.clone(), card: None, at, text };
        if let Err(error) = self.store.post(&notification).await {
            tracing::warn!(%goal, %error, "cannot tell the owner of the damage");
        }
    }

    /// Snapshots the streams that have `tail` events past their last one. By default that is so many that the cost
    /// for each event stays flat, however large the goal.
    pub(super) async fn take_snapshots(&mut self, goals: impl IntoIterator<Item = GoalId>, tail: Option<u64>) {
        if self.stale {
            return;
        }
        let kernel = &self.state.kernel;
        for goal in
            goals.into_iter().filter_map(|id| kernel.stream(&id)).filter(|goal| goal.exists() && !goal.is_damaged())
        {
            let tail = tail.unwrap_or(MANY_EVENTS.max(goal.open_cards() as u64 / 4));
            snapshot(&self.store, &mut self.snapshots, goal.id().as_str(), goal, tail).await;
        }
        let written = std::mem::take(&mut self.batch.libraries);
        for library in
            kernel.libraries().all().filter(|it| !it.is_damaged() && (tail.is_some() || written.contains(it.stream())))
        {
            snapshot(
                &self.store,
                &mut self.snapshots,
                library.stream(),
                library,
                tail.unwrap_or(MANY_EVENTS.max(library.nodes() as u64 / 4)),
            )
            .await;
        }
        snapshot(&self.store, &mut self.snapshots, SHARED_STREAM, kernel.shared(), tail.unwrap_or(MANY_EVENTS)).await;
    }
}

async fn snapshot(store: &Store, taken: &mut HashMap<String, u64>, stream: &str, state: &impl Stream, tail: u64) {
    if state.revision() < taken.get(stream).copied().unwrap_or(0) + tail {
        return;
    }
    // Let the replies of this round go out first.
    tokio::task::yield_now().await;
    if let Err(error) = store.save_snapshot(stream, state).await {
        tracing::warn!(stream, %error, "cannot write a snapshot");
    }
    taken.insert(stream.to_owned(), state.revision());
}

//! Between the store and memory: loading at start, reloading after a failed commit, and snapshots.

use std::collections::HashMap;

use anyhow::Context;
use loopx_kernel::{Archive, Goal, Kernel, Library, Restart, Shared, Stream};
use loopx_proto::{GoalId, NoticeKind, Notification, Refusal, Time};
use tokio::sync::mpsc;

use super::{Agendas, Batch, Engine, Feed, Handle, State, Watches, handle::Write};
use crate::{
    clock::{self, Clock},
    goal_files::GoalFiles,
    store::{self, Intent, Loaded, Log, SHARED_STREAM},
};

/// Inputs that may wait for the engine before callers are told that it is overloaded.
const QUEUE: usize = 65_536;
/// A tail that replays in less time than a snapshot takes to write.
pub(super) const FEW_EVENTS: u64 = 100;
const MANY_EVENTS: u64 = 2_000;

impl<S: Log> Engine<S> {
    pub(crate) async fn load(
        store: S,
        source: clock::Source,
        files: GoalFiles,
    ) -> anyhow::Result<(Self, Handle, Agendas)> {
        let (sender, inputs) = mpsc::channel(QUEUE);
        let (jobs, agendas) = mpsc::unbounded_channel();
        let (mut batch, is_shared) = (Batch::default(), store.machine().is_some());
        let mut clock = if is_shared { Clock::shared(source) } else { Clock::new(source, Time(0)) };
        // A shared log is read whole when its generation is first seen.
        if !is_shared {
            let streams = store.streams().await.context("cannot read the log")?;
            batch.touched.extend(streams.iter().filter_map(|stream| stream.parse().ok()));
        }
        let mut engine = Self {
            state: State { kernel: Kernel::default(), now: clock.now(), cursor: 0, feed: Feed::default(), files },
            store,
            clock,
            inputs,
            batch,
            watches: Watches::new(jobs),
            snapshots: HashMap::new(),
            committed: 0,
            generation: None,
            stale: !is_shared,
            restarted: false,
            failure: None,
            held: Default::default(),
        };
        // Other daemons wait only for what has been written since the long read.
        for intent in [Intent::Read, Intent::Write] {
            engine.catch_up(intent, &[]).await.context("cannot read the log")?;
        }
        if !is_shared {
            engine.state.now = engine.clock.now();
        }
        // If the disk is full this fails, and the daemon still serves reads.
        let committed = engine.restart().await;
        engine.store.leave().await;
        if is_shared {
            committed?;
            let deleted = engine.state.kernel.streams().filter(|goal| !goal.exists());
            deleted.for_each(|goal| engine.state.files.forget(goal.id()));
        }
        Ok((engine, Handle::new(sender), agendas))
    }

    /// Ends the turns whose hosts went with the last daemon. No other write may come before this has been committed.
    pub(super) async fn restart(&mut self) -> Result<(), Refusal> {
        for goal in self.state.goal_ids() {
            self.execute(Write::unanswered(Restart { goal }), &Archive::default());
        }
        self.commit_and(false).await.inspect(|()| self.restarted = true)
    }

    pub(super) async fn reload(&mut self, goals: &[GoalId]) -> store::Result<()> {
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
        let (kernel, written) = (&self.state.kernel, std::mem::take(&mut self.batch.libraries));
        let is_due = |stream: &str, revision: u64, size: usize| {
            revision >= self.snapshots.get(stream).unwrap_or(&0) + tail.unwrap_or(MANY_EVENTS.max(size as u64 / 4))
        };
        let is_sound = |goal: &&Goal| goal.exists() && !goal.is_damaged();
        let goals: Vec<_> = (goals.into_iter())
            .filter(|id| {
                kernel.stream(id).filter(is_sound).is_some_and(|it| is_due(id.as_str(), it.revision(), it.open_cards()))
            })
            .collect();
        let libraries: Vec<_> = (kernel.libraries().all())
            .filter(|it| {
                !it.is_damaged()
                    && (tail.is_some() || written.contains(it.stream()))
                    && is_due(it.stream(), it.revision(), it.nodes())
            })
            .map(|library| library.home().to_owned())
            .collect();
        let shared = is_due(SHARED_STREAM, kernel.shared().revision(), 0);
        if goals.is_empty() && libraries.is_empty() && !shared {
            return;
        }
        // Let the replies of this round go out first.
        tokio::task::yield_now().await;
        // Another daemon may be deleting or purging what memory still holds.
        if self.catch_up(Intent::Write, &[]).await.is_err() {
            return;
        }
        let (kernel, store, taken) = (&self.state.kernel, &self.store, &mut self.snapshots);
        for goal in goals.iter().filter_map(|id| kernel.stream(id)).filter(is_sound) {
            snapshot(store, taken, goal.id().as_str(), goal).await;
        }
        for library in libraries.iter().filter_map(|home| kernel.libraries().get(home)).filter(|it| !it.is_damaged()) {
            snapshot(store, taken, library.stream(), library).await;
        }
        if shared {
            snapshot(store, taken, SHARED_STREAM, kernel.shared()).await;
        }
        self.review();
    }
}

async fn snapshot(store: &impl Log, taken: &mut HashMap<String, u64>, stream: &str, state: &impl Stream) {
    if let Err(error) = store.save_snapshot(stream, state).await {
        tracing::warn!(stream, %error, "cannot write a snapshot");
    }
    taken.insert(stream.to_owned(), state.revision());
}

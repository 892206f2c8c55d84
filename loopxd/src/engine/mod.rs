//! The engine: one task that owns the kernel and turns batches of input into commits.
//!
//! Each round takes what has queued up, runs it through the kernel, commits it as one transaction, and only then
//! replies, wakes waiters, feeds subscribers and hands out jobs. While it commits, the next batch queues up.
//! Where daemons share the log, each round first takes in what the others have written.

mod batch;
mod catch_up;
mod change;
mod feed;
mod fetch;
mod handle;
mod hold;
mod load;
mod watch;

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use batch::Batch;
pub(crate) use change::Reply;
use feed::Feed;
pub(crate) use feed::Published;
pub(crate) use fetch::Site;
pub(crate) use handle::{Caller, Handle, Retry};
use handle::{Input, Write};
pub(crate) use hold::Hold;
use loopx_kernel::{Archive, Goal, Job, Kernel, Outside, Tick, View};
use loopx_proto::{Dur, ErrorCode, GoalId, Refusal, Time};
use tokio::{sync::mpsc, time::Instant};
use watch::Watches;

use crate::{
    clock::{Clock, Now},
    goal_files::GoalFiles,
    store::{self, Intent, Log, Request},
};

/// The most inputs in one commit.
const BATCH: usize = 1_024;
/// After a failed commit the engine starts no work of its own for this long.
const STORE_RETRY: Dur = Dur::seconds(1);

/// The jobs that should be running for a goal now.
pub(crate) type Agendas = mpsc::UnboundedReceiver<(GoalId, Vec<Job>)>;

pub(crate) struct Engine<S> {
    state: State,
    store: S,
    clock: Clock,
    inputs: mpsc::Receiver<Input>,
    batch: Batch,
    watches: Watches,
    /// The revision of each stream's snapshot.
    snapshots: HashMap<String, u64>,
    /// The cursor up to which memory is known to hold what the store does.
    committed: u64,
    /// Of a shared log, when it was last read whole.
    generation: Option<i64>,
    /// A commit failed, so the goals that the batch touched are ahead of the store.
    stale: bool,
    restarted: bool,
    /// How the store last failed, and when the engine may start work of its own again.
    failure: Option<(Time, Refusal)>,
    /// It is standing still on purpose, which the watchdog must not take for a hang.
    pub(crate) held: Arc<AtomicBool>,
}

/// What a read can see.
pub(crate) struct State {
    pub(crate) kernel: Kernel,
    pub(crate) now: Now,
    pub(crate) cursor: u64,
    pub(crate) feed: Feed,
    files: GoalFiles,
}

impl State {
    fn outside(&self, goal: Option<&Goal>) -> Outside {
        let outside = Outside { now: self.now.time, skew: self.now.skew, project_present: true, consented: false };
        let Some(goal) = goal.filter(|goal| goal.exists()) else { return outside };
        let consented = self.kernel.here().is_some() && self.files.has_consent(goal.id(), goal.created_at());
        let project = self.kernel.view(goal, Outside { consented, ..outside }).own_project();
        Outside { project_present: project.is_none_or(|it| Path::new(&it.directory).is_dir()), consented, ..outside }
    }

    fn goal_ids(&self) -> Vec<GoalId> {
        self.kernel.goals().map(|goal| goal.id().clone()).collect()
    }

    pub(crate) fn view_of<'a>(&'a self, goal: &'a Goal) -> View<'a> {
        self.kernel.view(goal, self.outside(Some(goal)))
    }

    pub(crate) fn view(&self, goal: &GoalId) -> Result<View<'_>, Refusal> {
        Ok(self.view_of(self.kernel.goal(goal)?))
    }
}

impl<S: Log> Engine<S> {
    pub(crate) async fn run(mut self) {
        let mut inputs = Vec::new();
        let mut timer = pin!(tokio::time::sleep(Duration::ZERO));
        let mut armed = None;
        self.round(&mut inputs).await;
        loop {
            let deadline = self.deadline();
            if let Some(due) = deadline.filter(|_| deadline != armed) {
                timer.as_mut().reset(Instant::now() + due.since(self.clock.now().time).into());
            }
            armed = deadline;
            tokio::select! {
                biased;
                received = self.inputs.recv_many(&mut inputs, BATCH) => if received == 0 { break },
                () = &mut timer, if armed.is_some() => armed = None,
            }
            self.round(&mut inputs).await;
        }
        self.take_snapshots(self.state.goal_ids(), Some(1)).await;
        self.store.leave().await;
        if let Err(error) = self.store.close().await {
            tracing::warn!(%error, "cannot close the store");
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.failure.as_ref().map(|&(retry_at, _)| retry_at).or_else(|| self.watches.deadline())
    }

    async fn round(&mut self, inputs: &mut Vec<Input>) {
        let (mut known, seen) = self.begin_round(inputs).await;
        let (mut snapshots_wanted, mut holds) = (false, Vec::new());
        for input in inputs.drain(..) {
            match input {
                Input::Write(write) => match &self.failure {
                    None => self.write(write, &mut known).await,
                    Some((_, refusal)) => write.change.replay(Err(refusal.clone()))(Ok(())),
                },
                Input::Read(read) => {
                    let recovered = if seen.is_ok() { self.recover().await } else { seen.clone() };
                    self.batch.answer(read(recovered.map(|()| &mut self.state)));
                }
                Input::Park(goal, waiter) => self.watches.arrive(goal, waiter),
                Input::Review(goal) => drop(self.batch.touched.insert(goal)),
                Input::CatchUp => {}
                Input::Hold(to) => holds.push(to),
                Input::TakeSnapshots => snapshots_wanted = true,
                Input::Stop => self.inputs.close(),
            }
        }
        for to in holds {
            self.held.store(true, Ordering::Relaxed);
            self.stand_still(to).await;
            self.held.store(false, Ordering::Relaxed);
        }
        let _ = self.commit_and(false).await;
        self.batch.keys.clear();
        if seen.is_ok() && self.recover().await.is_ok() {
            let touched = self.review();
            if snapshots_wanted {
                self.take_snapshots(self.state.goal_ids(), Some(load::FEW_EVENTS)).await;
            }
            self.take_snapshots(touched, None).await;
        }
        self.store.leave().await;
    }

    /// Catches up, and runs what is due. Returns the writes that have been made before, and whether memory may be read.
    async fn begin_round(&mut self, inputs: &[Input]) -> (HashMap<String, Request>, Result<(), Refusal>) {
        let is_shared = self.store.machine().is_some();
        self.state.now = self.clock.now();
        let now = self.state.now.time;
        // A write must not overtake the expiry of a lease, so it ends the pause after a failed commit.
        let writes = inputs.iter().any(|input| matches!(input, Input::Write(_)));
        let pauses = !writes && self.failure.as_ref().is_some_and(|&(retry_at, _)| retry_at > now);
        if pauses && !is_shared {
            return (HashMap::new(), Ok(()));
        }
        let is_due = !pauses && self.watches.deadline().is_some_and(|due| due <= now);
        let intent = if writes || is_due { Intent::Write } else { Intent::Read };
        let keys: Vec<_> = inputs.iter().filter_map(Input::key).collect();
        let known = match self.catch_up(intent, &keys).await {
            Ok(known) => known,
            Err(refusal) => {
                if is_shared && self.failure.is_none() {
                    tracing::error!("{refusal}");
                }
                self.failure = Some((self.clock.now().time + STORE_RETRY, refusal.clone()));
                let seen = match intent {
                    // Memory is all that there is of a log that no other daemon writes to.
                    _ if !is_shared => Ok(()),
                    // Another's import keeps this daemon from writing, but not from reading.
                    Intent::Write if refusal.hint == store::LOG_HELD => {
                        self.catch_up(Intent::Read, &[]).await.map(drop)
                    }
                    _ => Err(refusal),
                };
                return (HashMap::new(), seen);
            }
        };
        self.failure.take_if(|_| !pauses);
        if !self.restarted && self.restart().await.is_err() {
            return (known, Ok(()));
        }
        // What was due in a goal that has only now been read back is due again, and comes before any write.
        if is_shared || !self.batch.touched.is_empty() {
            self.review();
        }
        if intent == Intent::Write {
            for goal in self.watches.take_due(&self.state) {
                self.execute(Write::unanswered(Tick { goal }), &Archive::default());
            }
        }
        (known, Ok(()))
    }

    /// Only while all of memory is committed. Returns the goals that had changed.
    fn review(&mut self) -> BTreeSet<GoalId> {
        let touched = std::mem::take(&mut self.batch.touched);
        self.watches.review(&mut self.state, &touched);
        touched
    }

    async fn write(&mut self, write: Write, known: &mut HashMap<String, Request>) {
        match self.prepare(&write, known).await {
            Ok(Prepared::New(archive)) => {
                if self.execute(write, &archive) {
                    let _ = self.commit().await;
                }
            }
            Ok(Prepared::Replay(reply)) => self.batch.answer(write.change.replay(Ok(&reply))),
            Err(refusal) => self.batch.answer(write.change.replay(Err(refusal))),
        }
    }

    /// Finds out whether a write has been made before, and fetches the closed work that it needs.
    async fn prepare(&mut self, write: &Write, known: &mut HashMap<String, Request>) -> Result<Prepared, Refusal> {
        if let Some(Retry { key, digest }) = &write.caller.retry {
            if !self.batch.keys.insert(key.clone()) {
                // The same key twice in one round: the store has to hear of the first before the second asks.
                self.commit().await?;
                known.extend(self.catch_up(Intent::Write, &[key]).await?);
            }
            match known.get(key) {
                Some(request) if request.digest != *digest => {
                    return Err(Refusal::new(
                        ErrorCode::IdempotencyConflict,
                        "this idempotency key was used for another request",
                    ));
                }
                Some(Request { reply: Some(reply), .. }) => return Ok(Prepared::Replay(reply.clone())),
                Some(_) => {
                    return Err(Refusal::new(
                        ErrorCode::NotFound,
                        "this request was made, and its reply was erased by a delete, restore or purge",
                    )
                    .hint("Read the state to see what became of it."));
                }
                None => {}
            }
        }
        let needs = write.change.needs(&self.state);
        Ok(Prepared::New(Box::new(self.fetch(write.change.goal(), needs).await?)))
    }
}

enum Prepared {
    New(Box<Archive>),
    Replay(String),
}

//! One daemon's engine, polled by hand, so that nothing happens but what the run makes happen.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Wake, Waker},
};

use futures_util::{FutureExt, future::LocalBoxFuture};
use loopx_kernel::Job;
use loopx_proto::{Actor, AgentId, GoalId, MachineId, Refusal};
use tokio::sync::broadcast::error::TryRecvError;

use super::{
    agents::Stint,
    call::{Call, Intent, Pending},
};
use crate::{
    clock::Reading,
    engine::{Agendas, Engine, Handle, Published, State},
    goal_files::GoalFiles,
    store::{Log, Memory},
};

pub(super) struct Machine {
    /// If it shares the log.
    pub(super) name: Option<MachineId>,
    pub(super) work: Work,
    task: Option<LocalBoxFuture<'static, ()>>,
    woken: Arc<Woken>,
    pub(super) engine: Handle,
    agendas: Agendas,
    /// What its supervisor was last told of each goal.
    pub(super) jobs: BTreeMap<GoalId, Vec<Job>>,
    /// The agents that are in a `wait`.
    pub(super) waiters: Vec<(GoalId, AgentId, Pending)>,
    /// A subscriber to all changes, and the cursor that it has reached.
    subscriber: Option<(Published, u64)>,
}

/// What is under way on a machine, outside its engine.
#[derive(Default)]
pub(super) struct Work {
    pub(super) stints: Vec<Stint>,
    /// Jobs that take long, and may have left the agenda by the time that they report.
    pub(super) slow_jobs: Vec<(GoalId, Job)>,
    /// What callers have yet to send.
    pub(super) queue: VecDeque<Call>,
}

impl Work {
    /// A daemon's hosts and jobs end with it. Other agents go on.
    pub(super) fn inherit(&mut self, old: Self) {
        self.stints.extend(old.stints.into_iter().filter(|stint| !stint.hosted));
        self.queue.extend(old.queue.into_iter().filter(|call| call.by != Actor::Daemon));
    }

    /// A host is at work on this turn, or about to report on it.
    pub(super) fn has_host(&self, goal: &GoalId, revision: u64) -> bool {
        let reports = self
            .queue
            .iter()
            .filter_map(|call| if let Intent::Reports { turn, .. } = &call.intent { Some(turn) } else { None });
        let mut turns = self.stints.iter().map(|stint| &stint.envelope.turn.id).chain(reports);
        turns.any(|turn| turn.goal == *goal && turn.revision == revision)
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Machine {
    pub(super) fn start(store: Memory, clocks: Arc<Mutex<Reading>>, files: GoalFiles) -> Self {
        let name = store.machine().cloned();
        let loading = Engine::load(store, Box::new(move || *clocks.lock().unwrap()), files);
        let (engine, handle, agendas) = loading.now_or_never().expect("the engine waits to load").unwrap();
        let (task, woken) = (Some(engine.run().boxed_local()), Arc::new(Woken(true.into())));
        let (work, jobs, waiters, subscriber) = Default::default();
        let mut machine = Self { name, work, task, woken, engine: handle, agendas, jobs, waiters, subscriber };
        machine.run();
        machine
    }

    /// Until the engine waits for its next input. Its timer never fires: any input makes it look at the clock.
    pub(super) fn run(&mut self) {
        let waker = Waker::from(self.woken.clone());
        while self.woken.0.swap(false, Ordering::Relaxed) {
            self.task.take_if(|task| task.poll_unpin(&mut Context::from_waker(&waker)).is_ready());
        }
        while let Ok((goal, mut jobs)) = self.agendas.try_recv() {
            // No run has worktrees.
            jobs.retain(|job| !matches!(job, Job::Erase(_)));
            self.jobs.insert(goal, jobs);
        }
    }

    pub(super) fn finish<T>(&mut self, request: impl Future<Output = T>) -> T {
        let mut request = std::pin::pin!(request);
        let early = request.as_mut().now_or_never();
        self.run();
        early.or_else(|| request.now_or_never()).expect("the engine does not answer")
    }

    pub(super) fn look<R: Send + Sync + 'static>(
        &mut self,
        read: impl FnOnce(&mut State) -> R + Send + Sync + 'static,
    ) -> Result<R, Refusal> {
        self.finish(self.engine.look(|state| Ok(read(state))))
    }

    /// With time to write its snapshots.
    pub(super) fn stop(&mut self) {
        let engine = self.engine.clone();
        self.finish(engine.stop());
        assert!(self.task.is_none(), "the engine does not stop");
    }

    /// Each caller that it has not answered hears that it is gone.
    pub(super) fn kill(&mut self) {
        self.task = None;
    }

    pub(super) fn subscribe(&mut self) {
        self.subscriber = self.look(|state| (state.feed.subscribe(None), state.cursor)).ok();
    }

    /// The subscriber has heard of each change up to `head`, in order, or has been sent to the log for it.
    /// A machine that lags never hears of what was `erased` before that cursor.
    pub(super) fn assert_published(&mut self, head: u64, erased: u64) {
        let Some((feed, heard)) = &mut self.subscriber else { return };
        let mut reads_the_log = false;
        loop {
            match feed.try_recv() {
                Ok(Some(change)) if reads_the_log => {
                    assert!(change.cursor <= head, "an uncommitted change was published")
                }
                Ok(Some(change)) => {
                    let next = *heard + 1..=erased.max(*heard + 1);
                    assert!(next.contains(&change.cursor), "a subscriber missed a change, or heard one twice");
                    *heard = change.cursor;
                }
                Ok(None) | Err(TryRecvError::Lagged(_)) => (reads_the_log, *heard) = (true, head),
                Err(_) => return assert_eq!(*heard, head, "a subscriber has not heard what the log holds"),
            }
        }
    }
}

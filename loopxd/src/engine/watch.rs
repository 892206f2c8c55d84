//! What follows a commit: each touched goal's waiters, jobs and next deadline.

use std::collections::{BTreeSet, HashMap};

use loopx_kernel::{Agenda, Job, View};
use loopx_proto::{Budget, Dur, GoalId, Refusal, Time};
use tokio::sync::mpsc;

use super::State;

/// A caller that waits for something to become true of a goal.
pub(super) trait Waiter: Send + Sync {
    /// It has had its answer, or has stopped waiting.
    fn is_abandoned(&self) -> bool;

    /// Answers if the wait is over. Otherwise it may tell `again` when to ask next.
    fn poll(&mut self, view: Result<&View<'_>, &Refusal>, again: &mut Agenda);
}

#[derive(Default)]
struct Watch {
    waiters: Vec<Box<dyn Waiter>>,
    wake_at: Option<Time>,
    has_jobs: bool,
}

pub(super) struct Watches {
    goals: HashMap<GoalId, Watch>,
    deadlines: BTreeSet<(Time, GoalId)>,
    /// The goals in which someone is held back by what a change in another goal could lift.
    throttled: BTreeSet<GoalId>,
    /// Which machines are up has changed, or the whole log has, so every goal has to settle again.
    all_due: bool,
    shared_version: u64,
    skew: Dur,
    shared_budget: Option<Budget>,
    arrivals: Vec<(GoalId, Box<dyn Waiter>)>,
    jobs: mpsc::UnboundedSender<(GoalId, Vec<Job>)>,
}

impl Watches {
    pub(super) fn new(jobs: mpsc::UnboundedSender<(GoalId, Vec<Job>)>) -> Self {
        let (goals, deadlines, throttled, shared_version, skew, arrivals) = Default::default();
        Self { goals, deadlines, throttled, all_due: false, shared_version, skew, shared_budget: None, arrivals, jobs }
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.all_due.then_some(Time(0)).or_else(|| self.deadlines.first().map(|&(due, _)| due))
    }

    pub(super) fn tick_all(&mut self) {
        self.all_due = true;
    }

    /// A job that no agenda has, since its goal is gone.
    pub(super) fn start_once(&self, goal: &GoalId, job: Option<Job>) {
        let _ = job.map(|job| self.jobs.send((goal.clone(), vec![job])));
    }

    pub(super) fn take_due(&mut self, state: &State) -> Vec<GoalId> {
        let mut due = if std::mem::take(&mut self.all_due) { state.goal_ids() } else { Vec::new() };
        while self.deadline().is_some_and(|deadline| deadline <= state.now.time) {
            due.extend(self.deadlines.pop_first().map(|(_, goal)| goal));
        }
        due
    }

    /// A new waiter is first asked when its round has committed.
    pub(super) fn arrive(&mut self, goal: GoalId, waiter: Box<dyn Waiter>) {
        self.arrivals.push((goal, waiter));
    }

    pub(super) fn review(&mut self, state: &mut State, touched: &BTreeSet<GoalId>) {
        // A new daemon-wide budget has to learn which goals want a share of it, and may pause them all.
        let budget = state.kernel.shared().budget().cloned();
        let all = (std::mem::replace(&mut self.shared_budget, budget.clone()) != budget).then(|| state.goal_ids());
        for goal in touched.iter().chain(all.iter().flatten()) {
            self.review_goal(state, goal);
        }
        let version = state.kernel.shared().version();
        // Working hours are read on the wall clock, so a step of that may have moved their start.
        let stepped = std::mem::replace(&mut self.skew, state.now.skew).0.abs_diff(state.now.skew.0) >= 1_000;
        if std::mem::replace(&mut self.shared_version, version) != version || stepped {
            for goal in self.throttled.clone() {
                self.review_goal(state, &goal);
            }
        }
        for (goal, mut waiter) in std::mem::take(&mut self.arrivals) {
            let mut again = Agenda::default();
            waiter.poll(state.view(&goal).as_ref(), &mut again);
            if waiter.is_abandoned() {
                continue;
            }
            let watch = self.goals.entry(goal.clone()).or_default();
            // On a goal that never changes, those who gave up would otherwise pile up.
            if watch.waiters.len() == watch.waiters.capacity() {
                watch.waiters.retain(|waiter| !waiter.is_abandoned());
            }
            watch.waiters.push(waiter);
            again.wake_at = again.wake_at.into_iter().chain(watch.wake_at).min();
            again.throttled |= self.throttled.contains(&goal);
            self.schedule(&goal, &again);
        }
    }

    fn review_goal(&mut self, state: &mut State, goal: &GoalId) {
        let view = state.view(goal);
        let mut agenda = view.as_ref().map(View::agenda).unwrap_or_default();
        let watch = self.goals.entry(goal.clone()).or_default();
        watch.waiters.retain_mut(|waiter| {
            if !waiter.is_abandoned() {
                waiter.poll(view.as_ref(), &mut agenda);
            }
            !waiter.is_abandoned()
        });
        if std::mem::replace(&mut watch.has_jobs, !agenda.jobs.is_empty()) || watch.has_jobs {
            let _ = self.jobs.send((goal.clone(), std::mem::take(&mut agenda.jobs)));
        }
        self.schedule(goal, &agenda);
        if view.is_err() {
            self.goals.remove(goal);
        }
        state.kernel.set_weight(goal, agenda.weight);
    }

    fn schedule(&mut self, goal: &GoalId, agenda: &Agenda) {
        let Some(watch) = self.goals.get_mut(goal) else { return };
        if let Some(old) = std::mem::replace(&mut watch.wake_at, agenda.wake_at) {
            self.deadlines.remove(&(old, goal.clone()));
        }
        self.deadlines.extend(agenda.wake_at.map(|due| (due, goal.clone())));
        if agenda.throttled {
            self.throttled.insert(goal.clone());
        } else {
            self.throttled.remove(goal);
        }
    }
}

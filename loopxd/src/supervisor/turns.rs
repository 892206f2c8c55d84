//! What a stop of the daemon would cut short that no agenda lists, and whether another turn may start.

use std::sync::{Mutex, MutexGuard};

use loopx_proto::{Claim, GoalId, Running, Work};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

pub(super) struct Turns {
    slots: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: Vec<Running>,
    /// No turn starts until all of these are cancelled.
    holds: Vec<CancellationToken>,
}

/// Its work counts as running until this is dropped.
pub(super) struct Slot<'a> {
    turns: &'a Turns,
    work: Running,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Turns {
    pub(super) fn new(at_once: usize) -> Self {
        Self { slots: Semaphore::new(at_once), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().expect("a panic ends the daemon");
        state.holds.retain(|hold| !hold.is_cancelled());
        state
    }

    pub(super) async fn acquire(&self, claim: &Claim) -> Slot<'_> {
        let turn = Running { goal: claim.goal.clone(), work: Work::Turn, agent: Some(claim.agent.clone()) };
        let _permit = self.slots.acquire().await.ok();
        loop {
            let hold = {
                let mut state = self.state();
                let Some(hold) = state.holds.first().cloned() else {
                    state.running.push(turn.clone());
                    return Slot { turns: self, work: turn, _permit };
                };
                hold
            };
            hold.cancelled().await;
        }
    }

    /// A provider's attempt runs on when it leaves the agenda, as at a pause. It takes no slot and is not held back.
    pub(super) fn attempt(&self, goal: &GoalId) -> Slot<'_> {
        let work = Running { goal: goal.clone(), work: Work::Effect, agent: None };
        self.state().running.push(work.clone());
        Slot { turns: self, work, _permit: None }
    }

    /// Starts no turn until `hold` is cancelled, and returns what is running.
    pub(super) fn hold_back(&self, hold: &CancellationToken) -> Vec<Running> {
        let mut state = self.state();
        if !state.holds.contains(hold) {
            state.holds.push(hold.clone());
        }
        state.running.clone()
    }

    pub(super) fn are_held_back(&self) -> bool {
        !self.state().holds.is_empty()
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let running = &mut self.turns.state().running;
        if let Some(index) = running.iter().position(|work| *work == self.work) {
            running.remove(index);
        }
    }
}

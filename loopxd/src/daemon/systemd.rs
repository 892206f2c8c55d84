//! What systemd is told, if it started the daemon: that it is ready, that its engine answers, and that it is stopping.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use loopx_proto::ErrorCode;
use sd_notify::NotifyState;
use tokio::time::Instant;

use crate::engine::Handle;

/// An import or a restore holds the engine for minutes. One that has held it this long is stuck.
const LONGEST_HOLD: Duration = Duration::from_secs(3_600);

pub(super) fn ready(engine: Handle, held: Arc<AtomicBool>) {
    tell(NotifyState::Ready);
    if let Some(limit) = sd_notify::watchdog_enabled() {
        tokio::spawn(Pulse::new(engine, held).report(limit / 4));
    }
}

pub(super) fn stopping() {
    tell(NotifyState::Stopping);
}

fn tell(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "cannot reach the service manager");
    }
}

struct Pulse {
    engine: Handle,
    held: Arc<AtomicBool>,
    /// Until then a hold explains the engine's silence.
    excused_until: Instant,
}

impl Pulse {
    fn new(engine: Handle, held: Arc<AtomicBool>) -> Self {
        Self { engine, held, excused_until: Instant::now() + LONGEST_HOLD }
    }

    async fn report(mut self, period: Duration) {
        loop {
            let next = Instant::now() + period;
            if self.is_alive(next).await {
                tell(NotifyState::Watchdog);
            }
            tokio::time::sleep_until(next).await;
        }
    }

    /// Whether the engine answers by `deadline`, or stands still on purpose.
    async fn is_alive(&mut self, deadline: Instant) -> bool {
        let answer = tokio::time::timeout_at(deadline, self.engine.look(|_| Ok(()))).await;
        // A failing store is an answer too, and a restart would not mend it.
        if answer.is_ok_and(|answer| !answer.is_err_and(|refusal| refusal.code == ErrorCode::Overloaded)) {
            self.excused_until = Instant::now() + LONGEST_HOLD;
            return true;
        }
        self.held.load(Ordering::Relaxed) && Instant::now() < self.excused_until
    }
}

#[cfg(test)]
mod tests {
    use loopx_proto::Home;

    use super::*;
    use crate::{clock, engine::Engine, goal_files::GoalFiles, store::Store};

    #[tokio::test]
    async fn the_engine_is_alive_if_it_answers_or_is_held_but_not_for_ever() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::scratch(&directory.path().join("loopx.db")).await.unwrap();
        let files = GoalFiles::new(&Home::at(&directory).unwrap());
        let (engine, handle, _agendas) = Engine::load(store, clock::system(), files).await.unwrap();
        let mut pulse = Pulse::new(handle.clone(), engine.held.clone());
        assert!(!pulse.is_alive(Instant::now()).await, "it is not running yet");

        tokio::spawn(engine.run());
        let hold = handle.hold().await.unwrap();
        assert!(pulse.is_alive(Instant::now()).await, "it is held");
        pulse.excused_until = Instant::now();
        assert!(!pulse.is_alive(Instant::now()).await, "it has been held too long");

        drop(hold);
        assert!(pulse.is_alive(Instant::now() + LONGEST_HOLD).await, "it answers");
        assert!(!pulse.held.load(Ordering::Relaxed));
    }
}

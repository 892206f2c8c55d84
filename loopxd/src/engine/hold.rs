//! Standing still while whole streams are rewritten in the store, and reading them back afterwards.

use std::collections::BTreeMap;

use loopx_kernel::{Archive, Legacy, Restart, Shared, Stream};
use loopx_proto::{Env, GoalId, Refusal, Time};
use tokio::sync::oneshot;

use super::{Engine, handle::Write};
use crate::store::{Intent, Log};

/// The engine takes no input until this is dropped, so whoever has it must not call the engine.
pub(crate) struct Hold {
    pub(crate) cursor: u64,
    pub(crate) now: Time,
    /// Each goal that the log has, deleted ones too.
    pub(crate) goals: BTreeMap<GoalId, Held>,
    pub(crate) shared: Shared,
    pub(crate) rewritten: Rewritten,
    release: Option<oneshot::Sender<Rewritten>>,
}

pub(crate) struct Held {
    pub(crate) exists: bool,
    pub(crate) revision: u64,
    /// For a history that takes its place.
    pub(crate) legacy: Legacy,
}

/// What the engine has to read back.
#[derive(Default)]
pub(crate) struct Rewritten {
    pub(crate) goals: Vec<GoalId>,
    /// Their histories are other ones now, so no host that was running belongs to them.
    pub(crate) replaced: bool,
    pub(crate) env: Option<Env>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        let _ = self.release.take().map(|release| release.send(std::mem::take(&mut self.rewritten)));
    }
}

impl<S: Log> Engine<S> {
    pub(super) async fn stand_still(&mut self, to: oneshot::Sender<Result<Hold, Refusal>>) {
        let _ = self.commit().await;
        if let Err(refusal) = self.catch_up(Intent::Rewrite, &[]).await {
            return drop(to.send(Err(refusal)));
        }
        let (state, (release, released)) = (&self.state, oneshot::channel());
        let goals = state.kernel.streams().map(|goal| {
            (goal.id().clone(), Held { exists: goal.exists(), revision: goal.revision(), legacy: goal.legacy() })
        });
        let (rewritten, release) = (Rewritten::default(), Some(release));
        drop(to.send(Ok(Hold {
            cursor: state.cursor,
            now: state.now.time,
            goals: goals.collect(),
            shared: state.kernel.shared().clone(),
            rewritten,
            release,
        })));

        let Rewritten { goals, replaced, env } = released.await.unwrap_or_default();
        self.batch.touched.extend(goals.iter().cloned());
        self.stale = true;
        let recovered = self.catch_up(Intent::Write, &[]).await;
        if self.store.machine().is_none() {
            self.state.now = self.clock.now();
        }
        for goal in goals.into_iter().filter(|_| replaced && recovered.is_ok()) {
            if let Some(Err(error)) = env.as_ref().map(|env| self.state.files.save_env(&goal, env)) {
                tracing::warn!(%goal, %error, "cannot keep the goal's environment");
            }
            self.execute(Write::unanswered(Restart { goal }), &Archive::default());
        }
    }
}

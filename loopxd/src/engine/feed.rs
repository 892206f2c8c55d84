//! Committed changes on their way to subscribers. Sending never waits: one who falls behind reads the log instead.

use std::{collections::HashMap, sync::Arc};

use loopx_proto::{Change, GoalId};
use tokio::sync::broadcast;

/// How far a subscriber may fall behind before it goes back to the log.
const BACKLOG: usize = 256;

/// `None` stands for changes that only the log has.
pub(crate) type Published = broadcast::Receiver<Option<Arc<Change>>>;

/// One channel for each goal that has subscribers, and one under `None` for those who follow everything.
#[derive(Default)]
pub(crate) struct Feed(HashMap<Option<GoalId>, broadcast::Sender<Option<Arc<Change>>>>);

impl Feed {
    pub(crate) fn subscribe(&mut self, goal: Option<GoalId>) -> Published {
        self.0.entry(goal).or_insert_with(|| broadcast::channel(BACKLOG).0).subscribe()
    }

    pub(super) fn is_heard(&self, goal: Option<&GoalId>) -> bool {
        !self.0.is_empty() && (self.0.contains_key(&None) || self.0.contains_key(&goal.cloned()))
    }

    pub(super) fn send_to_the_log(&mut self) {
        self.0.retain(|_, channel| channel.send(None).is_ok());
    }

    pub(super) fn publish(&mut self, changes: Vec<Change>) {
        for change in changes.into_iter().map(Arc::new) {
            for audience in change.goal.clone().map(Some).into_iter().chain([None]) {
                if self.0.get(&audience).is_some_and(|channel| channel.send(Some(change.clone())).is_err()) {
                    self.0.remove(&audience);
                }
            }
        }
    }
}

//! The kernel's fold of the stored log from its first record, which live state has to equal.

use std::collections::BTreeMap;

use loopx_kernel::{Goal, Kernel, Shared, Stream};
use loopx_proto::GoalId;

use crate::store::{Entry, to_json};

#[derive(Default)]
pub(super) struct Replay {
    goals: BTreeMap<GoalId, Goal>,
    shared: Shared,
}

impl Replay {
    pub(super) fn take(&mut self, goal: Option<&GoalId>, entry: &Entry) {
        match goal {
            Some(id) => {
                self.goals.entry(id.clone()).or_insert_with(|| Goal::absent(id.clone())).apply(&entry.decode().unwrap())
            }
            None => self.shared.apply(&entry.decode().unwrap()),
        };
    }

    /// A probe's schedule is not in the log. So unless `live` has `just_started`, its indexes may differ by that.
    pub(super) fn assert_equals(&self, live: &Kernel, just_started: bool) {
        assert_eq!(live.streams().count(), self.goals.len(), "replay differs from the live state in its goals");
        for (replayed, live) in self.goals.values().zip(live.streams()) {
            let same = replayed == live
                || !just_started && to_json(replayed) == to_json(live) && to_json(live).contains("\"monitor\"");
            assert!(same, "replay differs from the live state\n{replayed:#?}\n{live:#?}");
        }
        assert_eq!(to_json(&self.shared), to_json(live.shared()), "replay differs from the live state");
    }
}

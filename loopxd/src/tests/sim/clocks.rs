//! A machine's two clocks, and what the log's time has to be by them.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use loopx_proto::{Dur, Time};

use crate::{
    clock::{Now, Reading},
    tests::world::START,
};

pub(super) struct Clocks {
    pub(super) shown: Arc<Mutex<Reading>>,
    pub(super) wall: Time,
    log: Time,
}

impl Clocks {
    pub(super) fn new() -> Self {
        let shown = Arc::new(Mutex::new(Reading { wall: START.since(Time(0)).into(), monotonic: Duration::ZERO }));
        Self { shown, wall: START, log: START }
    }

    pub(super) fn now(&self) -> Now {
        Now {
            time: self.log,
            skew: Some(self.log.since(self.wall)).filter(|&skew| skew >= Dur::seconds(1)).unwrap_or_default(),
        }
    }

    /// Ten minutes take ten minutes, whatever the wall clock shows.
    pub(super) fn pass(&mut self, time: Dur) {
        self.shown.lock().unwrap().monotonic += time.into();
        self.log = self.log + time;
        self.set_wall(self.wall + time);
    }

    /// Sleep looks like a step forwards. The log's time follows that, and no step back.
    pub(super) fn set_wall(&mut self, wall: Time) {
        self.shown.lock().unwrap().wall = wall.since(Time(0)).into();
        (self.wall, self.log) = (wall, self.log.max(wall));
    }

    /// A new daemon knows only the time of the log's last record.
    pub(super) fn restart(&mut self, last_record: Time) {
        self.log = self.wall.max(last_record);
    }
}

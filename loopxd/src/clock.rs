//! The log's time. It follows the wall clock forwards, and the monotonic clock when the wall clock is set back.

use std::time::{Duration, Instant, SystemTime};

use loopx_proto::{Dur, Time};

/// One look at both of the machine's clocks.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reading {
    /// Since 1970.
    pub(crate) wall: Duration,
    /// Since any fixed moment. It stands still while the machine sleeps.
    pub(crate) monotonic: Duration,
}

pub(crate) type Source = Box<dyn Fn() -> Reading + Send + Sync>;

pub(crate) fn system() -> Source {
    let origin = Instant::now();
    Box::new(move || Reading {
        wall: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        monotonic: origin.elapsed(),
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Now {
    pub(crate) time: Time,
    /// How far `time` is ahead of the wall clock.
    pub(crate) skew: Dur,
}

/// A smaller difference between the clocks is the gap between reading one and reading the other.
const NOISE: Duration = Duration::from_secs(1);

pub(crate) struct Clock {
    source: Source,
    /// The log's time, as `wall`, at some monotonic moment.
    anchor: Reading,
    last: Duration,
}

impl Clock {
    /// `floor` is the time of the log's last record.
    pub(crate) fn new(source: Source, floor: Time) -> Self {
        let last = floor.since(Time(0)).into();
        let reading = source();
        Self { anchor: Reading { wall: reading.wall.max(last), ..reading }, last, source }
    }

    /// Records from elsewhere may be a little ahead.
    pub(crate) fn catch_up(&mut self, floor: Time) {
        if floor > self.now().time {
            self.anchor = Reading { wall: floor.since(Time(0)).into(), ..(self.source)() };
        }
    }

    pub(crate) fn now(&mut self) -> Now {
        let reading = (self.source)();
        let steady = self.anchor.wall + reading.monotonic.saturating_sub(self.anchor.monotonic);
        if reading.wall > steady {
            if reading.wall > steady + NOISE {
                tracing::info!(by = ?(reading.wall - steady), "the machine slept, or its clock was set forward");
            }
            self.anchor = reading;
        }
        self.last = self.last.max(steady).max(reading.wall);
        let skew = Some(self.last - reading.wall).filter(|&skew| skew >= NOISE).unwrap_or_default();
        Now { time: Time(self.last.as_millis() as i64), skew: Dur(skew.as_millis() as u64) }
    }
}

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
    /// What a shared database's clock last showed. From then on this machine's only say how long to sleep.
    told: Option<Reading>,
}

impl Clock {
    /// `floor` is the time of the log's last record.
    pub(crate) fn new(source: Source, floor: Time) -> Self {
        let last = floor.since(Time(0)).into();
        let reading = source();
        Self { anchor: Reading { wall: reading.wall.max(last), ..reading }, last, source, told: None }
    }

    /// Records from elsewhere may be a little ahead.
    pub(crate) fn catch_up(&mut self, floor: Time) {
        if self.told.is_some() {
            self.last = self.last.max(floor.since(Time(0)).into());
        } else if floor > self.now().time {
            self.anchor = Reading { wall: floor.since(Time(0)).into(), ..(self.source)() };
        }
    }

    /// For a daemon that takes its time from the database, which has yet to tell it.
    pub(crate) fn shared(source: Source) -> Self {
        let never = Reading { wall: Duration::ZERO, ..source() };
        Self { source, anchor: never, last: Duration::ZERO, told: Some(never) }
    }

    /// The log's time when the database's clock shows `time`. If that was set back, it stands still meanwhile.
    pub(crate) fn told(&mut self, time: Time) -> Now {
        let wall = time.since(Time(0)).into();
        self.told = Some(Reading { wall, ..(self.source)() });
        self.reach(wall, wall)
    }

    /// With a shared database this is an estimate, which no decision may use.
    pub(crate) fn now(&mut self) -> Now {
        let reading = (self.source)();
        if let Some(told) = self.told {
            let estimate = told.wall + reading.monotonic.saturating_sub(told.monotonic);
            return Now { time: Time(estimate.max(self.last).as_millis() as i64), skew: Dur::ZERO };
        }
        let steady = self.anchor.wall + reading.monotonic.saturating_sub(self.anchor.monotonic);
        if reading.wall > steady {
            if reading.wall > steady + NOISE {
                tracing::info!(by = ?(reading.wall - steady), "the machine slept, or its clock was set forward");
            }
            self.anchor = reading;
        }
        self.reach(steady.max(reading.wall), reading.wall)
    }

    fn reach(&mut self, time: Duration, wall: Duration) -> Now {
        self.last = self.last.max(time);
        let skew = Some(self.last - wall).filter(|&skew| skew >= NOISE).unwrap_or_default();
        Now { time: Time(self.last.as_millis() as i64), skew: Dur(skew.as_millis() as u64) }
    }
}

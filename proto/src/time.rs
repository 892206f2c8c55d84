//! Instants, durations and time zones. Nothing here reads a clock.

use std::{fmt, ops, str::FromStr, time::Duration};

use jiff::{SpanRelativeTo, Timestamp, civil, fmt::friendly, tz::TimeZone};

use crate::{Expected, ids::string_form};

/// An instant, in milliseconds since 1970. RFC 3339 on the wire.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX })
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Dur {
        Dur(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl ops::Add<Dur> for Time {
    type Output = Self;

    fn add(self, duration: Dur) -> Self {
        Self(self.0.saturating_add_unsigned(duration.0))
    }
}

impl ops::Sub<Dur> for Time {
    type Output = Self;

    fn sub(self, duration: Dur) -> Self {
        Self(self.0.saturating_sub_unsigned(duration.0))
    }
}

impl FromStr for Time {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        let expected = Expected("an RFC 3339 time with an offset, such as 2027-03-01T09:00:00Z");
        let timestamp: Timestamp = text.trim().parse().map_err(|_| expected)?;
        // Rounding up keeps a timer from firing early.
        Ok(Self(timestamp.as_millisecond() + i64::from(timestamp.subsec_nanosecond() % 1_000_000 > 0)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

string_form!(Time, "description": "An RFC 3339 time.", "format": "date-time");

/// A duration in milliseconds. On the wire it is written as people type it: `90s`, `1h30m`, `2 hours`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dur(pub u64);

impl Dur {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self::hours(24 * 366 * 100);

    pub const fn seconds(n: u64) -> Self {
        Self(n * 1_000)
    }

    pub const fn minutes(n: u64) -> Self {
        Self::seconds(n * 60)
    }

    pub const fn hours(n: u64) -> Self {
        Self::minutes(n * 60)
    }

    /// This duration doubled `times` times, but no more than `ceiling` and no less than itself.
    #[must_use]
    pub fn doubled(self, times: u32, ceiling: Self) -> Self {
        Self(self.0.saturating_mul(1 << times.min(32))).min(ceiling).max(self)
    }
}

impl From<Dur> for Duration {
    fn from(duration: Dur) -> Self {
        Self::from_millis(duration.0)
    }
}

impl FromStr for Dur {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        let text = text.trim();
        if text == "0" {
            return Ok(Self::ZERO);
        }
        let span = friendly::SpanParser::new()
            .parse_span(text)
            .map_err(|_| Expected("a duration with a unit, such as 200ms, 90s, 1h30m, 2 hours or 7d"))?;
        let duration = span
            .to_duration(SpanRelativeTo::days_are_24_hours())
            .map_err(|_| Expected("a duration in weeks or smaller units: months and years vary in length"))?;
        let nanos = u128::try_from(duration.as_nanos()).map_err(|_| Expected("a duration that is not negative"))?;
        let millis = u64::try_from(nanos.div_ceil(1_000_000)).ok().map(Self);
        millis.filter(|&millis| millis <= Self::MAX).ok_or(Expected("a duration of at most 100 years"))
    }
}

impl fmt::Display for Dur {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // What is written must be readable, or the log that holds it would not be.
        let mut rest = self.0.min(Self::MAX.0);
        for (unit, size) in [("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)] {
            if rest >= size {
                write!(f, "{}{unit}", rest / size)?;
                rest %= size;
            }
        }
        if self.0 == 0 { f.write_str("0s") } else { Ok(()) }
    }
}

string_form!(Dur, "description": "A duration such as `200ms`, `90s`, `1h30m` or `2 hours`.");

/// A named IANA time zone, with its rules.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Zone(pub TimeZone);

impl FromStr for Zone {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        let zone = TimeZone::get(text.trim()).ok().filter(|zone| zone.iana_name().is_some());
        zone.map(Self).ok_or(Expected("an IANA time zone name, such as Europe/Berlin or UTC"))
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.iana_name().unwrap_or("UTC"))
    }
}

string_form!(Zone, "description": "An IANA time zone name, such as `America/Sao_Paulo`.");

/// A time on a wall clock, `09:00`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeOfDay(pub civil::Time);

impl FromStr for TimeOfDay {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        let text = if text.trim() == "24:00" { "00:00" } else { text.trim() };
        civil::Time::strptime("%H:%M", text).map(Self).map_err(|_| Expected("a time of day such as 09:00 or 18:30"))
    }
}

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}", self.0.hour(), self.0.minute())
    }
}

string_form!(TimeOfDay, "description": "A time of day on a 24-hour clock, such as `09:00`.");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_taken_as_people_type_them() {
        for (text, millis) in [
            ("200ms", 200),
            ("90s", 90_000),
            ("1h30m", 5_400_000),
            ("1h 30m", 5_400_000),
            ("1.5h", 5_400_000),
            (" 2 hours ", 7_200_000),
            ("10 min", 600_000),
            ("7d", 604_800_000),
            ("1 week", 604_800_000),
            ("0", 0),
        ] {
            assert_eq!(text.parse(), Ok(Dur(millis)), "{text}");
            assert_eq!(Dur(millis).to_string().parse(), Ok(Dur(millis)), "{text}");
        }
    }

    #[test]
    fn an_ambiguous_duration_names_its_fault() {
        for (text, cause) in [("30", "unit"), ("", "unit"), ("-5m", "negative"), ("1 month", "vary"), ("99999d", "100")]
        {
            let error = text.parse::<Dur>().unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn a_time_needs_an_offset_and_rounds_up() {
        assert_eq!("1970-01-01T01:00:00.0001+01:00".parse(), Ok(Time(1)));
        assert!("2027-03-01T09:00:00".parse::<Time>().is_err());
    }

    #[test]
    fn any_duration_that_is_written_can_be_read() {
        assert_eq!(Dur(u64::MAX).to_string().parse(), Ok(Dur::MAX));
    }
}

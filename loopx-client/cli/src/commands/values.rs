//! Values as people type them on a command line.

use jiff::{civil, tz::TimeZone};
use loopx_proto::{Day, Dur, Key, Time, Zone};
use serde::de::{DeserializeOwned, IntoDeserializer, value::Error};

/// A limit, or `none` for no limit.
#[derive(Clone, Copy)]
pub(super) struct Limit<T>(pub(super) Option<T>);

/// `200`, `20,000,000`, `500k`, `1.5M` or `none`.
pub(super) fn count_limit(text: &str) -> Result<Limit<u64>, &'static str> {
    let expected = "expected a whole number such as 200, 500k or 20M, or `none`";
    let text = text.trim().to_ascii_lowercase();
    if text == "none" {
        return Ok(Limit(None));
    }
    let (digits, scale) = [('k', 1e3), ('m', 1e6), ('b', 1e9)]
        .into_iter()
        .find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)))
        .unwrap_or((&text, 1.0));
    // `1,5M` and `1.000` mean different things to different people.
    let ambiguous = digits.split(',').skip(1).any(|group| group.len() != 3) || scale == 1.0 && digits.contains('.');
    let number = digits.replace([',', '_'], "").parse::<f64>().map_err(|_| expected)? * scale;
    if ambiguous || !(0.0..1e18).contains(&number) { Err(expected) } else { Ok(Limit(Some(number.round() as u64))) }
}

pub(super) fn cost_limit(text: &str) -> Result<Limit<f64>, &'static str> {
    match text.trim().trim_start_matches('$') {
        "none" => Ok(Limit(None)),
        amount => dollars(amount).map(|amount| Limit(Some(amount))),
    }
}

pub(super) fn dollars(text: &str) -> Result<f64, &'static str> {
    finite(text).map_err(|_| "expected dollars such as 5 or 12.50")
}

/// An empty one, as from a variable that is not set, would always pass.
pub(super) fn command_line(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("the command is empty") } else { Ok(text.to_owned()) }
}

/// `0` to `3`, or `P0` to `P3`.
pub(super) fn priority(text: &str) -> Result<u8, &'static str> {
    text.trim_start_matches(['p', 'P']).parse().ok().filter(|&n| n <= 3).ok_or("expected 0 (first) to 3 (last)")
}

/// A duration from now, an RFC 3339 time, or a date and time on this machine's clock.
pub(super) fn moment(text: &str) -> Result<Time, &'static str> {
    time_or(text, |now, wait| now + wait)
}

/// The same, with a duration that has passed.
pub(super) fn past_moment(text: &str) -> Result<Time, &'static str> {
    let past = time_or(text.trim().trim_end_matches(" ago"), |now, passed| now - passed)?;
    Some(past).filter(|&past| past <= jiff::Timestamp::now().into()).ok_or("that time has not come yet")
}

fn time_or(text: &str, from_now: fn(Time, Dur) -> Time) -> Result<Time, &'static str> {
    let local = || TimeZone::system().to_timestamp(text.trim().parse::<civil::DateTime>().ok()?).ok();
    (text.parse::<Dur>().map(|duration| from_now(jiff::Timestamp::now().into(), duration)).ok())
        .or_else(|| text.parse().ok())
        .or_else(|| local().map(Time::from))
        .ok_or("expected a duration such as 2h, or a time such as \"2027-03-01 09:00\" or 2027-03-01T09:00:00Z")
}

pub(super) fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

pub(super) fn pool(text: &str) -> Result<(Key, u32), String> {
    let (name, slots) = text.split_once('=').ok_or("expected NAME=SLOTS, such as gpu=2")?;
    Ok((name.parse().map_err(|error| format!("{error}"))?, slots.parse().map_err(|_| "expected a number of slots")?))
}

/// One of the wire's words, with hyphens or underscores.
pub(super) fn word<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    T::deserialize(text.replace('-', "_").to_ascii_lowercase().into_deserializer())
}

/// `mon-fri` or `mon,wed,sat-sun`.
pub(super) fn days(text: &str) -> Result<Vec<Day>, Error> {
    const WEEK: [Day; 7] = [Day::Mon, Day::Tue, Day::Wed, Day::Thu, Day::Fri, Day::Sat, Day::Sun];
    let mut days = Vec::new();
    for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (word::<Day>(first)? as usize, word::<Day>(last)? as usize);
        days.extend(WEEK.iter().cycle().skip(first).take((last + 7 - first) % 7 + 1));
    }
    Ok(days)
}

pub(super) fn zone_or_local(zone: Option<Zone>) -> anyhow::Result<Zone> {
    zone.or_else(|| TimeZone::try_system().ok()?.iana_name()?.parse().ok()).ok_or_else(|| {
        crate::context::hinted("this machine's time zone has no name", "Give one with --zone, such as --zone UTC.")
    })
}

pub(super) fn finite(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a finite number")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_taken_as_typed_unless_ambiguous() {
        for (text, count) in [("200", 200), ("20,000,000", 20_000_000), ("500k", 500_000), ("1.5M", 1_500_000)] {
            assert_eq!(count_limit(text).unwrap().0, Some(count), "{text}");
        }
        assert_eq!(count_limit("none").unwrap().0, None);
        for text in ["1,5M", "1.000", "-1", "nan", "inf", ""] {
            assert!(count_limit(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_range_of_days_may_cross_the_weekend() {
        assert_eq!(days("Fri-Mon,wed").unwrap(), [Day::Fri, Day::Sat, Day::Sun, Day::Mon, Day::Wed]);
    }

    #[test]
    fn fuzzed_values_are_refused_or_in_range() {
        let seeds =
            ["20,000,000", "1.5M", "$12.50", "P2", "2h ago", "2027-03-01 09:00", "Fri-Mon,wed", "gpu=2", "none"];
        loopx_fuzz::fuzz(5_000, |fuzzer| {
            let text = fuzzer.text(&seeds);
            if let Ok(Limit(Some(count))) = count_limit(&text) {
                assert_eq!(count_limit(&count.to_string()).unwrap().0, Some(count));
            }
            assert!(cost_limit(&text).ok().and_then(|limit| limit.0).is_none_or(f64::is_finite));
            assert!(priority(&text).unwrap_or(0) <= 3);
            assert!(days(&text).unwrap_or_default().len() <= 7 * text.split(',').count());
            assert!(pool(&text).is_err() || text.contains('='));
            for time in [moment(&text), past_moment(&text)].into_iter().flatten() {
                assert_eq!(time.to_string().parse(), Ok(time));
            }
        });
    }
}

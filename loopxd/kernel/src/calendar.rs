//! Wall-clock arithmetic: cron expressions and working hours, right across changes of daylight saving time.

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::civil::{Date, Weekday};
use loopx_proto::{Day, Refusal, Time, WorkingHours, Zone};

use crate::Result;

/// The first occurrence after `after`.
pub(crate) fn next_occurrence(cron: &str, zone: &Zone, after: Time) -> Result<Time> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Refusal::invalid(format!("cron: {cause}")).hint(
            "Give five fields: minute, hour, day of month, month, day of week. `0 9 * * 1-5` is 09:00 on weekdays.",
        )
    };
    let fields = cron.split_whitespace().count();
    if fields != 5 && !cron.trim().starts_with('@') {
        return Err(refuse(&format!("expected five fields, found {fields}")));
    }
    let parser = CronParser::builder()
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .build();
    let cron = parser.parse(cron).map_err(|error| refuse(&error))?;
    let second = Time(after.0 - after.0.rem_euclid(1_000));
    let next = cron.find_next_occurrence(&second.timestamp().to_zoned_datetime(zone.0.clone()), false);
    Ok(next.map_err(|_| refuse(&"it names a date that never comes"))?.timestamp().into())
}

/// When the next shift starts, or `None` during one.
pub(crate) fn next_shift(hours: &WorkingHours, now: Time) -> Option<Time> {
    let zone = &hours.zone.0;
    let instant = |date: Date, time| zone.to_timestamp(date.to_datetime(time)).ok().map(Time::from);
    let yesterday = zone.to_datetime(now.timestamp()).date().yesterday().ok()?;
    std::iter::successors(Some(yesterday), |date| date.tomorrow().ok())
        .take(9)
        .filter(|date| hours.days.is_empty() || hours.days.contains(&day(date.weekday())))
        .find_map(|date| {
            let last_day = if hours.end > hours.start { date } else { date.tomorrow().ok()? };
            (instant(last_day, hours.end.0)? > now).then_some(instant(date, hours.start.0)?)
        })
        .filter(|&start| start > now)
}

fn day(weekday: Weekday) -> Day {
    match weekday {
        Weekday::Monday => Day::Mon,
        Weekday::Tuesday => Day::Tue,
        Weekday::Wednesday => Day::Wed,
        Weekday::Thursday => Day::Thu,
        Weekday::Friday => Day::Fri,
        Weekday::Saturday => Day::Sat,
        Weekday::Sunday => Day::Sun,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn occurrences(cron: &str, zone: &str, from: &str) -> Vec<String> {
        let zone = zone.parse().unwrap();
        std::iter::successors(Some(from.parse().unwrap()), |&time| next_occurrence(cron, &zone, time).ok())
            .skip(1)
            .take(3)
            .map(|time| time.to_string())
            .collect()
    }

    #[test]
    fn a_job_runs_once_on_the_day_that_skips_its_hour() {
        // New York goes from 02:00 to 03:00 on 14 March 2027.
        assert_eq!(
            occurrences("30 2 * * *", "America/New_York", "2027-03-13T00:00:00Z"),
            ["2027-03-13T07:30:00Z", "2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]
        );
    }

    #[test]
    fn a_job_runs_once_on_the_day_that_repeats_its_hour() {
        // New York goes from 02:00 back to 01:00 on 7 November 2027.
        assert_eq!(
            occurrences("30 1 * * *", "America/New_York", "2027-11-06T00:00:00Z"),
            ["2027-11-06T05:30:00Z", "2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"]
        );
        assert_eq!(occurrences("30 1 * * *", "America/New_York", "2027-11-07T06:10:00Z")[0], "2027-11-08T06:30:00Z");
    }

    #[test]
    fn so_does_each_of_a_list_of_times_but_an_interval_goes_on() {
        let from = "2027-11-07T05:40:00Z";
        assert_eq!(occurrences("30 1,13 * * *", "America/New_York", from)[0], "2027-11-07T18:30:00Z");
        assert_eq!(occurrences("30 * * * *", "America/New_York", from)[0], "2027-11-07T06:30:00Z");
    }

    #[test]
    fn a_night_shift_belongs_to_the_day_on_which_it_starts() {
        let hours = WorkingHours {
            zone: "Europe/Berlin".parse().unwrap(),
            days: vec![Day::Fri],
            start: "22:00".parse().unwrap(),
            end: "06:00".parse().unwrap(),
        };
        let next = |now: &str| next_shift(&hours, now.parse().unwrap()).map(|time| time.to_string());
        // 1 January 2027 is a Friday, and Berlin is at UTC+1.
        assert_eq!(next("2027-01-01T20:59:59Z").unwrap(), "2027-01-01T21:00:00Z");
        assert_eq!(next("2027-01-01T21:00:00Z"), None);
        assert_eq!(next("2027-01-02T04:59:59Z"), None);
        assert_eq!(next("2027-01-02T05:00:00Z").unwrap(), "2027-01-08T21:00:00Z");
    }
}

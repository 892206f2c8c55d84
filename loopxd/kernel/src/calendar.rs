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
    // Two weeks, since a weekly shift may be skipped.
    std::iter::successors(Some(yesterday), |date| date.tomorrow().ok())
        .take(16)
        .filter(|date| hours.days.is_empty() || hours.days.contains(&day(date.weekday())))
        .find_map(|date| {
            let last_day = if hours.end > hours.start { date } else { date.tomorrow().ok()? };
            let start = instant(date, hours.start.0)?;
            // A change of the clocks may skip a short shift altogether.
            (instant(last_day, hours.end.0)? > now.max(start)).then_some(start)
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

    /// Among them are zones that shift by half an hour, at midnight, and by a whole day.
    fn some_zone_and_time(fuzzer: &mut loopx_fuzz::Fuzzer) -> (Zone, Time) {
        let zone = fuzzer.pick(&["UTC", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Pacific/Apia"]);
        let (zone, time): (Zone, _) =
            (zone.parse().unwrap(), Time(fuzzer.rng.i64(1_300_000_000_000..2_000_000_000_000)));
        let shift = zone.0.following(time.timestamp()).next().filter(|_| fuzzer.rng.bool());
        let near = shift.map(|shift| Time(shift.timestamp().as_millisecond() + fuzzer.rng.i64(-90_000_000..9_000_000)));
        (zone, near.unwrap_or(time))
    }

    #[test]
    fn a_fuzzed_cron_expression_is_refused_or_always_moves_on() {
        let seeds =
            ["30 2 * * *", "*/15 0-3,23 1,L * MON-FRI", "0 0 29 2 *", "@daily", "5 1 15W JAN-MAR *", "0 0 * * 5#2"];
        loopx_fuzz::fuzz(1_000, |fuzzer| {
            let (cron, (zone, mut time)) = (fuzzer.text(&seeds), some_zone_and_time(fuzzer));
            for _ in 0..3 {
                let Ok(next) = next_occurrence(&cron, &zone, time) else { return };
                assert!(next > time && next.0 % 60_000 == 0, "{next} after {time} in {zone}");
                time = next;
            }
        });
    }

    #[test]
    fn fuzzed_working_hours_have_begun_when_they_say_so() {
        loopx_fuzz::fuzz(3_000, |fuzzer| {
            let (zone, now) = some_zone_and_time(fuzzer);
            let [start, end] =
                [(); 2].map(|()| format!("{}:{}", fuzzer.rng.u8(..24), fuzzer.pick(&["00", "30"])).parse().unwrap());
            let days = [Day::Fri, Day::Sat, Day::Sun].into_iter().filter(|_| fuzzer.rng.bool()).collect();
            let hours = WorkingHours { zone, days, start, end };
            fuzzer.note(format!("{} at {now}", serde_json::json!(hours)));
            if let Some(next) = next_shift(&hours, now) {
                assert!(next > now && next_shift(&hours, next).is_none(), "{next}");
            } else {
                let local = hours.zone.0.to_datetime(now.timestamp());
                let near = [local.date().yesterday().unwrap(), local.date()].map(|date| day(date.weekday()));
                assert!(hours.days.is_empty() || near.iter().any(|day| hours.days.contains(day)));
            }
        });
    }

    #[test]
    fn a_shift_that_the_clocks_skip_is_not_waited_for() {
        // Santiago goes from 00:00 to 01:00 on 12 August 2018.
        let (start, end) = ("00:30".parse().unwrap(), "01:00".parse().unwrap());
        let hours = WorkingHours { zone: "America/Santiago".parse().unwrap(), days: Vec::new(), start, end };
        let next = next_shift(&hours, "2018-08-11T18:00:00Z".parse().unwrap());
        assert_eq!(next.unwrap().to_string(), "2018-08-13T03:30:00Z");
    }
}

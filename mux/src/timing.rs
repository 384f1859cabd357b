//! When a schedule runs.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};
use serde::{Deserialize, Serialize};
use ws_log::TerminalId;
use ws_log::event::Millis;

const FIELDS: [&str; 6] = ["second", "minute", "hour", "day of the month", "month", "day of the week"];
const MAX_SPEC_BYTES: usize = 1000;
/// A schedule waits out a step back of the clock that is shorter than its period, within these bounds.
const SHORTEST_WAITED_STEP: Millis = 2 * 60_000;
const LONGEST_WAITED_STEP: Millis = 3 * 3_600_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// Without a zone, the machine's.
    Cron {
        spec: String,
        zone: Option<String>,
    },
    At(Millis),
    TerminalEnds(TerminalId),
}

fn zone_called(name: Option<&str>) -> Result<TimeZone> {
    let Some(name) = name else { return Ok(TimeZone::system()) };
    TimeZone::get(name.trim())
        .ok()
        .with_context(|| format!("no time zone is called {name:?}; they look like Europe/Paris"))
}

/// A fixed time of day runs once on the days when clocks change, as it does in Vixie cron.
fn read_cron(spec: &str) -> Result<Cron> {
    let parser = CronParser::builder()
        .seconds(Seconds::Optional)
        .year(Year::Disallowed)
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build();
    ensure!(spec.len() <= MAX_SPEC_BYTES, "a cron line has at most {MAX_SPEC_BYTES} bytes");
    let fields: Vec<_> = spec.split_whitespace().collect();
    ensure!(
        matches!(fields.len(), 5 | 6) || spec.starts_with('@'),
        "{spec:?} has {} fields; a cron line has 5, or 6 with seconds first",
        fields.len()
    );
    parser.parse(spec).map_err(|error| {
        let is_bad = |(at, field): &(usize, &&str)| {
            let alone: Vec<_> = (0..fields.len()).map(|other| if other == *at { **field } else { "*" }).collect();
            fields.len() > 1 && parser.parse(&alone.join(" ")).is_err()
        };
        match fields.iter().enumerate().find(is_bad) {
            Some((at, field)) => {
                anyhow!(
                    "field {} of {spec:?}, the {}, cannot be {field:?}: {error}",
                    at + 1,
                    FIELDS[at + 6 - fields.len()]
                )
            }
            None => anyhow!("{spec:?} is no cron line: {error}"),
        }
    })
}

impl Timing {
    /// The zone is named, so that the schedule keeps its meaning on another machine.
    pub fn cron(spec: &str, zone: Option<&str>, now: Millis) -> Result<Self> {
        let zone = zone_called(zone)?.iana_name().map(Into::into);
        let timing = Self::Cron { spec: spec.split_whitespace().collect::<Vec<_>>().join(" "), zone };
        ensure!(timing.next_after(now)?.is_some(), "{spec:?} names a time that never comes");
        Ok(timing)
    }

    /// A date and time, a time of day, or a wait such as `in 2h`.
    pub fn at(text: &str, zone: Option<&str>, now: Millis) -> Result<Self> {
        let text = text.trim();
        let zone = zone_called(zone)?;
        let present = Timestamp::from_millisecond(now)?.to_zoned_datetime(zone.clone());
        let moment = if let Ok(moment) = text.parse::<Timestamp>() {
            moment
        } else if let Ok(local) = text.parse::<civil::DateTime>() {
            zone.to_timestamp(local)?
        } else if let Ok(wait) = text.to_lowercase().trim_start_matches("in ").parse::<Span>() {
            present.checked_add(wait)?.timestamp()
        } else if let Ok(time) = format!("{text:0>5}").parse::<civil::Time>() {
            let day = if time > present.time() { present.date() } else { present.date().tomorrow()? };
            zone.to_timestamp(day.to_datetime(time))?
        } else {
            bail!("{text:?} is no time; write 2030-01-31 09:00, 09:00, or in 2h");
        };
        ensure!(moment.as_millisecond() > now, "{text} has passed");
        Ok(Self::At(moment.as_millisecond()))
    }

    /// Counted from `now` and not from the last run, so any number of missed runs make one.
    pub fn next_after(&self, now: Millis) -> Result<Option<Millis>> {
        Ok(match self {
            Self::Cron { spec, zone } => {
                let from =
                    Timestamp::from_second(now.div_euclid(1000))?.to_zoned_datetime(zone_called(zone.as_deref())?);
                read_cron(spec)?.find_next_occurrence(&from, false).ok().map(|next| next.timestamp().as_millisecond())
            }
            Self::At(moment) => Some(*moment).filter(|moment| *moment > now),
            Self::TerminalEnds(_) => None,
        })
    }

    /// The next run of a cron line, if the `stored` one shows that the clock has been set back a long way since.
    ///
    /// After a small step back the stored time stands, so that a run that has just happened does not happen again.
    pub fn corrected_next(&self, stored: Option<Millis>, now: Millis) -> Option<Millis> {
        if !matches!(self, Self::Cron { .. }) {
            return None;
        }
        let after = |moment| self.next_after(moment).ok().flatten();
        let next = after(now)?;
        // A clock at the end of the calendar left it with no next run.
        let Some(stored) = stored else { return Some(next) };
        if stored <= next {
            return None;
        }
        let waited_step = (after(next)? - next).clamp(SHORTEST_WAITED_STEP, LONGEST_WAITED_STEP);
        (stored > after(now + waited_step)?).then_some(next)
    }

    /// The next few runs, in words and in the schedule's zone.
    pub fn preview(&self, now: Millis) -> Vec<String> {
        let next = |after: &Millis| self.next_after(*after).ok().flatten();
        std::iter::successors(next(&now), next).take(5).map(|moment| self.show(moment)).collect()
    }

    pub fn show(&self, moment: Millis) -> String {
        let name = if let Self::Cron { zone, .. } = self { zone.as_deref() } else { None };
        let time = Timestamp::from_millisecond(moment).unwrap_or_default();
        time.to_zoned_datetime(zone_called(name).unwrap_or(TimeZone::UTC)).strftime("%a %F %T %Z").to_string()
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cron { spec, zone: Some(zone) } => write!(f, "{spec} ({zone})"),
            Self::Cron { spec, zone: None } => f.write_str(spec),
            Self::At(moment) => write!(f, "on {}", self.show(*moment)),
            Self::TerminalEnds(terminal) => write!(f, "when {terminal} ends"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW_YORK: Option<&str> = Some("America/New_York");

    fn millis(text: &str) -> Millis {
        text.parse::<Timestamp>().unwrap().as_millisecond()
    }

    fn runs(spec: &str, from: &str) -> Vec<String> {
        Timing::cron(spec, NEW_YORK, millis(from)).unwrap().preview(millis(from))[..3].into()
    }

    #[test]
    fn a_fixed_time_runs_once_on_the_days_when_clocks_change() {
        assert_eq!(
            runs("30 2 * * *", "2027-03-13T00:00:00Z"),
            ["Sat 2027-03-13 02:30:00 EST", "Sun 2027-03-14 03:00:00 EDT", "Mon 2027-03-15 02:30:00 EDT"]
        );
        assert_eq!(
            runs("30 1 * * *", "2027-11-06T00:00:00Z"),
            ["Sat 2027-11-06 01:30:00 EDT", "Sun 2027-11-07 01:30:00 EDT", "Mon 2027-11-08 01:30:00 EST"]
        );
        assert_eq!(runs("30 1 * * *", "2027-11-07T06:10:00Z")[0], "Mon 2027-11-08 01:30:00 EST");
        assert_eq!(
            runs("30 1 * * *", "2027-03-14T00:00:00Z")[..2],
            ["Sun 2027-03-14 01:30:00 EST", "Mon 2027-03-15 01:30:00 EDT"]
        );
        assert_eq!(
            runs("30 2 * * *", "2027-11-07T00:00:00Z")[..2],
            ["Sun 2027-11-07 02:30:00 EST", "Mon 2027-11-08 02:30:00 EST"]
        );
    }

    #[test]
    fn a_frequent_job_keeps_its_pace_through_any_moment_of_a_year() {
        let (mut random, start) = (fastrand::Rng::with_seed(23), millis("2027-01-01T00:00:00Z"));
        let timing = Timing::cron("*/5 * * * *", NEW_YORK, start).unwrap();
        let changes = ["2027-03-14T05:00:00Z", "2027-11-07T04:00:00Z"].map(millis);
        for round in 0..600 {
            let now = match changes.get(round % 3) {
                Some(change) => change + random.i64(0..4 * 3_600_000),
                None => start + random.i64(0..365 * 86_400_000),
            };
            assert_eq!(timing.next_after(now).unwrap(), Some((now / 300_000 + 1) * 300_000), "{}", timing.show(now));
        }
    }

    #[test]
    fn a_small_step_back_of_the_clock_is_waited_out_and_a_large_one_is_followed() {
        for (spec, stored, now, wanted) in [
            ("0 9 * * *", "2027-06-02T09:00:00Z", "2027-06-01T08:59:00Z", None),
            ("0 9 * * *", "2027-06-02T09:00:00Z", "2027-06-01T07:00:00Z", None),
            ("0 9 * * *", "2037-06-02T09:00:00Z", "2027-06-01T08:59:00Z", Some("2027-06-01T09:00:00Z")),
            ("* * * * *", "2027-06-01T09:01:00Z", "2027-06-01T08:59:30Z", None),
            ("* * * * *", "2027-06-01T09:01:00Z", "2027-06-01T08:00:30Z", Some("2027-06-01T08:01:00Z")),
            ("* * * * *", "2027-06-01T09:01:00Z", "2037-06-01T08:00:30Z", None),
        ] {
            let timing = Timing::cron(spec, Some("UTC"), 0).unwrap();
            assert_eq!(timing.corrected_next(Some(millis(stored)), millis(now)), wanted.map(millis), "{spec} at {now}");
        }
    }

    #[test]
    fn one_off_times_are_read_as_people_write_them() {
        let now = millis("2027-06-01T16:00:00Z");
        for (text, wanted) in [
            ("2027-06-02 09:00", "2027-06-02T13:00:00Z"),
            ("2027-06-02T09:00:00+02:00", "2027-06-02T07:00:00Z"),
            ("9:00", "2027-06-02T13:00:00Z"),
            ("13:30", "2027-06-01T17:30:00Z"),
            ("In 2h 30m", "2027-06-01T18:30:00Z"),
        ] {
            assert_eq!(Timing::at(text, NEW_YORK, now).unwrap(), Timing::At(millis(wanted)), "{text}");
        }
        assert!(Timing::at("2020-01-01 09:00", NEW_YORK, now).unwrap_err().to_string().contains("has passed"));
    }

    #[test]
    fn a_bad_line_names_its_field() {
        let error = |spec, zone| Timing::cron(spec, zone, 0).unwrap_err().to_string();
        assert!(error("0 25 * * *", None).starts_with("field 2 of \"0 25 * * *\", the hour,"));
        assert!(error("0 0 0 * 13 *", None).contains("the month"));
        assert!(error("* * *", None).contains("has 3 fields"));
        assert!(error("0 0 31 2 *", None).contains("never comes"));
        assert!(error("0 0 * * *", Some("Mars/Base")).contains("Mars/Base"));
    }
}

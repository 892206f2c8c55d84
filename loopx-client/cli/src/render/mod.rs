//! Results as short text for a person.

mod card;
mod change;
mod effect;
pub(crate) mod explore;
mod fact;
mod goal;
pub(crate) mod markdown;
pub(crate) mod study;
mod turn;

use std::fmt::Display;

pub(crate) use card::{card, card_line, question};
pub(crate) use change::{change, is_routine};
pub(crate) use effect::{provider, standing_approval};
pub(crate) use fact::{fact, fact_history, fact_page, fact_types, fact_value, fact_written, provenance};
pub(crate) use goal::{
    agent_line, branch, glance, goal, goal_line, needs_you, probe_failure, profile, proposal, spent, standing,
};
use loopx_proto::{Failure, Time, number};
pub(crate) use loopx_proto::{count, joined};
pub(crate) use turn::{decision, envelope, report, settled, verdict};

use crate::terminal::{indented, line};

pub(crate) fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().collect::<Vec<_>>().join("\n")
}

/// In the reader's time zone, with the date unless it is today.
pub(crate) fn time(time: Time) -> String {
    let now = jiff::ZonedDateTime::now();
    let local = time.timestamp().to_zoned_datetime(now.time_zone().clone());
    local.strftime(if local.date() == now.date() { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" }).to_string()
}

/// A wire word for reading: `todo_ready` as `todo ready`.
pub(crate) fn words(word: impl Display) -> String {
    word.to_string().replace('_', " ")
}

pub(crate) fn command(argv: &[String]) -> String {
    shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_else(|_| format!("{argv:?}"))
}

fn failure(failure: &Failure) -> String {
    let output = failure.output.iter().flat_map(|output| output.lines()).map(|line| format!("\n| {line}"));
    line(&failure.message) + &output.collect::<String>()
}

/// Labelled values, one under another. Those that are empty are left out.
#[derive(Default)]
pub(crate) struct Sheet(Vec<String>);

impl Sheet {
    const LABEL: usize = 14;

    pub(crate) fn row(&mut self, label: &str, value: impl Display) -> &mut Self {
        let value = indented(&value.to_string(), Self::LABEL);
        if !value.is_empty() {
            self.0.push(format!("{label:<width$} {value}", width = Self::LABEL - 1));
        }
        self
    }

    /// One row for each value, or none.
    pub(crate) fn rows(&mut self, label: &str, values: impl IntoIterator<Item = impl Display>) -> &mut Self {
        values.into_iter().fold(self, |sheet, value| sheet.row(label, value))
    }

    pub(crate) fn text(&self) -> String {
        self.0.join("\n")
    }
}

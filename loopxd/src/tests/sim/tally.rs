//! What runs have reached. One that never came near a rule shows nothing about it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use loopx_proto::{Ending, GatePurpose, NoticeKind, Reason, Verdict};

use super::stored::{Event, Spec};

#[derive(Default)]
pub(super) struct Tally {
    pub(super) runs: u64,
    pub(super) steps: u64,
    pub(super) records: u64,
    pub(super) hours: u64,
    /// The decisions that were compared with the oracle's, by row.
    pub(super) rows: [u64; 15],
    pub(super) reasons: BTreeSet<Reason>,
    /// Why agents were not running when their goals had come to rest.
    pub(super) endings: BTreeSet<Reason>,
    pub(super) gates: BTreeSet<GatePurpose>,
    pub(super) counts: BTreeMap<&'static str, u64>,
}

impl Tally {
    pub(super) fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub(super) fn note(&mut self, event: &Event) {
        match event {
            Event::CardAdded { spec: Spec::Gate { purpose, .. }, .. } => drop(self.gates.insert(*purpose)),
            Event::TurnStarted { turn, .. } => self.count(if turn.supervised { "hosted turn" } else { "claimed turn" }),
            Event::TurnEnded { report, .. } => match (report.ending, report.verdict) {
                (_, Verdict::Progress) => self.count("slot"),
                (Ending::Rejected, _) => self.count("rejected turn"),
                (Ending::Expired, _) => self.count("expired turn"),
                _ => {}
            },
            Event::OwnerTold { about: NoticeKind::TakenOver, .. } => self.count("takeover"),
            Event::GoalClosed => self.count("closed goal"),
            Event::GoalDeleted => self.count("deleted goal"),
            _ => {}
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runs, steps, records, hours, rows, counts, .. } = self;
        writeln!(f, "{runs} runs, {steps} steps, {records} records, {} simulated weeks", hours / (7 * 24))?;
        writeln!(f, "{} decisions compared, by row: {rows:?}", rows.iter().sum::<u64>())?;
        counts.iter().try_for_each(|(what, count)| writeln!(f, "{count:>12} {what}"))
    }
}

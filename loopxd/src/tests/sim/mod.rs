//! A deterministic simulator: the real kernel and engine on a store in memory. `docs/simulator.md` says how to run it.

mod agents;
mod audit;
mod call;
mod clocks;
mod dice;
mod ending;
mod exchange;
mod jobs;
mod machine;
mod model;
mod oracle;
mod owner;
mod replay;
mod rules;
mod run;
mod stored;
mod tally;
mod upsets;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use loopx_proto::{Dur, GatePurpose, Reason};
use run::Run;
use tally::Tally;

use super::world::START;

/// Before the owner leaves.
const STEPS: u64 = 2_000;
const FIXED_SEEDS: u64 = 12;

struct Simulator {
    directory: tempfile::TempDir,
    tally: Tally,
    traces: bool,
}

impl Simulator {
    fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap(), tally: Tally::default(), traces: false }
    }

    /// Returns the hash of the whole log.
    fn run(&mut self, seed: u64) -> blake3::Hash {
        // The engine's timer needs a runtime. This one is never driven.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (_entered, first) = (runtime.enter(), self.tally.steps);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let directory = self.directory.path().join("run");
            let mut run = Run::new(seed, &directory, &mut self.tally, self.traces);
            (0..STEPS).for_each(|_| run.step());
            run.wind_down();
            run.tally.runs += 1;
            run.tally.hours += run.clocks.now().time.since(START).0 / Dur::hours(1).0;
            run.log_hash.finalize()
        }));
        outcome.unwrap_or_else(|_| panic!("seed {seed} failed at step {}", self.tally.steps - first))
    }
}

fn setting<T: std::str::FromStr<Err: std::fmt::Debug>>(name: &str) -> Option<T> {
    std::env::var(name).ok().map(|value| value.parse().expect(name))
}

#[test]
fn fixed_seeds_keep_every_promise() {
    let mut simulator = Simulator::new();
    for seed in 0..FIXED_SEEDS {
        simulator.run(seed);
    }
    let tally = simulator.tally;
    println!("{tally}");
    assert!(!tally.rows.contains(&0), "a row of the table was never reached");
    assert_eq!(tally.reasons.len(), Reason::OutsideHours as usize + 1, "not each reason is among {:?}", tally.reasons);
    assert!(tally.endings.is_superset(&[Reason::NoFollowup, Reason::GateOpen].into()), "{:?}", tally.endings);
    use GatePurpose::*;
    let gates = [Question, Start, Command, CannotStart, Stall, UnverifiedTurns, Authentication, Effect];
    assert!(tally.gates.is_superset(&gates.into()), "{:?}", tally.gates);
    for wanted in [
        "clock set back",
        "closed goal",
        "crash in a commit",
        "deleted goal",
        "envelope cut",
        "expired turn",
        "failed commit, applied",
        "failed commit, not applied",
        "hosted turn",
        "late writer",
        "machine lost",
        "owner required",
        "provider's effect",
        "rejected turn",
        "restart",
        "retry by key",
        "sleep",
        "takeover",
    ] {
        assert!(tally.counts.contains_key(wanted), "no run reached `{wanted}`");
    }
}

#[test]
fn a_seed_gives_the_same_log_twice() {
    let mut simulator = Simulator::new();
    let [first, other, again] = [1, 2, 1].map(|seed| simulator.run(seed));
    assert!(first == again && first != other);
}

#[test]
#[ignore = "runs for LOOPX_SIM_FOR"]
fn explore() {
    let time = Duration::from(setting("LOOPX_SIM_FOR").unwrap_or(Dur::minutes(1)));
    let first = setting("LOOPX_SIM_SEED").unwrap_or_else(|| fastrand::u64(..1 << 40));
    let (mut simulator, started) = (Simulator::new(), Instant::now());
    for seed in (first..).take_while(|_| started.elapsed() < time) {
        simulator.run(seed);
    }
    let rate = simulator.tally.steps as f64 / started.elapsed().as_secs_f64();
    println!("from seed {first}, at {rate:.0} steps a second: {}", simulator.tally);
}

#[test]
#[ignore = "prints each record and answer of LOOPX_SIM_SEED"]
fn trace() {
    Simulator { traces: true, ..Simulator::new() }.run(setting("LOOPX_SIM_SEED").unwrap_or(0));
}

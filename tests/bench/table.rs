//! Sampling, and the table of results in Markdown.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

pub(crate) fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    std::hint::black_box(work());
    start.elapsed()
}

pub(crate) fn percentile(mut samples: Vec<Duration>, percent: usize) -> Duration {
    samples.sort();
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

/// The median of each measure. They take turns in short runs, so that all meet the machine in the same moods.
pub(crate) fn in_turns<const N: usize>(
    samples: usize,
    mut measures: [&mut dyn FnMut() -> Duration; N],
) -> [Duration; N] {
    const RUN: usize = 20;
    let mut taken = [const { Vec::new() }; N];
    for _ in 0..samples / RUN {
        for (measure, taken) in measures.iter_mut().zip(&mut taken) {
            taken.extend((0..RUN).map(|_| measure()));
        }
    }
    taken.map(|taken| percentile(taken, 50))
}

pub(crate) fn shown(duration: Duration) -> String {
    match duration.as_secs_f64() * 1e6 {
        micros @ ..100.0 => format!("{micros:.1} µs"),
        micros @ ..1_000.0 => format!("{micros:.0} µs"),
        micros => format!("{:.2} ms", micros / 1e3),
    }
}

pub(crate) struct Table {
    missed: usize,
}

impl Table {
    pub(crate) fn start() -> Self {
        println!("| Measure | Result | Target | Met |\n| --- | --- | --- | --- |");
        Self { missed: 0 }
    }

    pub(crate) fn row(&mut self, measure: &str, result: &str, target: &str, met: bool) {
        self.missed += usize::from(!met);
        println!("| {measure} | {result} | {target} | {} |", if met { "yes" } else { "**no**" });
    }

    /// A figure that has no target.
    pub(crate) fn note(&self, measure: &str, result: &str) {
        println!("| {measure} | {result} | none | |");
    }

    pub(crate) fn ratio(&mut self, measure: &str, took: Duration, floor: Duration, floor_name: &str, limit: f64) {
        let ratio = took.div_duration_f64(floor);
        let result = format!("{} = {ratio:.2} × {}", shown(took), shown(floor));
        self.row(measure, &result, &format!("≤ {limit} × {floor_name}"), ratio <= limit);
    }

    pub(crate) fn at_most(&mut self, measure: &str, value: f64, limit: f64, unit: &str) {
        let decimals = if value >= 100.0 || value.fract() == 0.0 {
            0
        } else if value >= 1.0 {
            1
        } else {
            3
        };
        self.row(measure, &format!("{value:.decimals$}{unit}"), &format!("≤ {limit}{unit}"), value <= limit);
    }

    pub(crate) fn finish(self) -> ExitCode {
        println!("\nTargets missed: {}", self.missed);
        if self.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

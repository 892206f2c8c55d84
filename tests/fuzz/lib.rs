//! A seeded mutation fuzzer. It damages valid inputs at random, and is not guided by coverage.
//!
//! `LOOPX_FUZZ` multiplies the number of cases, and `LOOPX_SEED` gives other ones.

use std::{
    io::Write,
    ops::Range,
    sync::mpsc::{RecvTimeoutError, channel},
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::{Value, json};

/// Only a case that has hung takes this long.
const PATIENCE: Duration = Duration::from_secs(120);
/// Long enough to show work that grows with the square of an input.
const LONGEST: usize = 32 << 10;

const MARKS: &[u8] = b" \t\r\n\0\x1b\x7f\"'`\\/:;,.=@#$%&*+-_<>()[]{}?!|~^0019aAeEzZ";
/// Letters that change their length with their case, marks, wide digits, and what is not seen.
const ODD: &str =
    "éßİẞŉǅΣς\u{301}\u{345}\u{5b0}ﬃ㍿ﷺ１٣²漢ｶﾞ한ᄀ😀\u{85}\u{a0}\u{200b}\u{2028}\u{202e}\u{feff}\u{fffd}\u{10ffff}";
const NUMBERS: &str = "0 1 -1 2 255 256 65536 2147483648 4294967295 4294967296 9223372036854775807 \
    -9223372036854775808 9223372036854775808 18446744073709551615 0.5 -0.0 1e308 1e-320 9999 99999999999999999999";

/// A number from the environment.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |given| given.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

pub fn seeded() -> Rng {
    Rng::with_seed(setting("LOOPX_SEED", 1))
}

/// Runs `case` so many times. One that panics shows its inputs, and one that hangs ends the process.
pub fn fuzz(cases: u64, mut case: impl FnMut(&mut Fuzzer)) {
    let (name, cases) = (thread::current().name().unwrap_or_default().to_owned(), cases * setting("LOOPX_FUZZ", 1));
    let (began, heard) = channel();
    thread::spawn({
        let name = name.clone();
        move || {
            if std::iter::repeat_with(|| heard.recv_timeout(PATIENCE)).find_map(Result::err)
                == Some(RecvTimeoutError::Timeout)
            {
                // `eprintln!` would be captured, and lost.
                let _ = writeln!(std::io::stderr(), "{name}: a case hangs");
                std::process::abort();
            }
        }
    });
    let (mut seeds, mut slowest) = (seeded(), Duration::ZERO);
    for _ in 0..cases {
        let (start, _) = (Instant::now(), began.send(()));
        case(&mut Fuzzer { rng: seeds.fork(), made: Vec::new() });
        slowest = slowest.max(start.elapsed());
    }
    println!("{name}: {cases} cases, the slowest in {slowest:.0?}");
}

pub struct Fuzzer {
    pub rng: Rng,
    made: Vec<String>,
}

impl Fuzzer {
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.rng.usize(..items.len())]
    }

    /// One for a part of a case, which shows only its own inputs.
    pub fn fork(&mut self) -> Self {
        Self { rng: self.rng.fork(), made: Vec::new() }
    }

    /// Has an input that was made some other way shown too.
    pub fn note(&mut self, input: String) {
        self.made.push(input);
    }

    pub fn one_in(&mut self, n: usize) -> bool {
        self.rng.usize(..n) == 0
    }

    /// One of the seeds after up to four edits.
    pub fn bytes(&mut self, seeds: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let mut bytes = self.pick(seeds).as_ref().to_vec();
        for _ in 0..*self.pick(&[0, 1, 1, 1, 1, 2, 2, 3, 4]) {
            let other = self.pick(seeds).as_ref();
            self.edit(&mut bytes, other);
        }
        self.made.push(format!("{:?}", String::from_utf8_lossy(&bytes)));
        bytes
    }

    pub fn text(&mut self, seeds: &[impl AsRef<[u8]>]) -> String {
        String::from_utf8_lossy(&self.bytes(seeds)).into_owned()
    }

    /// The seed with a few of its parts changed, lost, repeated or of another type.
    pub fn json(&mut self, seed: &Value) -> Value {
        let mut value = seed.clone();
        for _ in 0..self.rng.usize(1..=3) {
            self.alter(&mut value);
        }
        self.made.push(value.to_string());
        value
    }

    /// Mostly at the edge of some type.
    pub fn number(&mut self) -> Value {
        self.digits().parse().expect("a number")
    }

    fn digits(&mut self) -> &'static str {
        self.rng.choice(Vec::from_iter(NUMBERS.split_whitespace())).expect("there are some")
    }

    fn span(&mut self, length: usize) -> Range<usize> {
        let (start, longest) = (self.rng.usize(..=length), *self.pick(&[1, 1, 4, 16, 256]));
        start..length.min(start + self.rng.usize(..=longest))
    }

    fn edit(&mut self, bytes: &mut Vec<u8>, other: &[u8]) {
        let mut span = self.span(bytes.len());
        let put = match self.rng.u8(..20) {
            0..4 => vec![*self.pick(MARKS)],
            4..7 => self.pick(&Vec::from_iter(ODD.chars())).to_string().into(),
            7..10 => {
                let start = span.start + bytes[span.start..].iter().position(u8::is_ascii_digit).unwrap_or(0);
                span = start..start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                self.digits().into()
            }
            10..13 => other[self.span(other.len())].to_vec(),
            13..15 => Vec::new(),
            15 => {
                span.end = bytes.len();
                other[self.span(other.len()).start..].repeat(self.rng.usize(..2))
            }
            16 => bytes[span.clone()].iter().map(|byte| byte ^ 0x20).collect(),
            17 => vec![self.rng.u8(..)],
            _ => bytes[span.clone()].repeat(if self.one_in(20) { LONGEST / span.len().max(1) } else { 3 }),
        };
        bytes.splice(span, put);
    }

    fn alter(&mut self, value: &mut Value) {
        let (goes_on, choice) = (!self.one_in(6), self.rng.usize(..));
        match value {
            Value::Object(fields) if !fields.is_empty() && !self.one_in(30) => {
                let name = fields.keys().nth(choice % fields.len()).cloned().unwrap_or_default();
                if goes_on { self.alter(&mut fields[&name]) } else { drop(fields.remove(&name)) }
            }
            Value::Array(items) if !items.is_empty() && !self.one_in(30) => match choice % items.len() {
                index if goes_on => self.alter(&mut items[index]),
                index if self.rng.bool() => drop(items.remove(index)),
                index => items.push(items[index].clone()),
            },
            Value::String(text) if goes_on => *text = self.text(&[&*text]),
            Value::Number(_) if goes_on => *value = self.number(),
            Value::Bool(is) if goes_on => *is = !*is,
            _ => {
                let others = [Value::Null, json!(true), json!(""), json!([]), json!({}), json!([value]), self.number()];
                *value = self.pick(&others).clone();
            }
        }
    }
}

impl Drop for Fuzzer {
    fn drop(&mut self) {
        for input in self.made.iter().filter(|_| thread::panicking()) {
            eprintln!("input of {} bytes: {input:.2000}", input.len());
        }
    }
}

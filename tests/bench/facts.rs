//! Reading and recalling facts at 1,000,000 observations.

use std::{cell::RefCell, time::Duration};

use serde_json::{Value, json};

use crate::{
    daemon, states,
    support::{Wire, request},
    table::{Table, in_turns, percentile, shown, time},
};

const OBSERVATIONS: usize = 1_000_000;
const RECORDS: usize = 400_000;

/// Seeded text whose words follow Zipf's law, as those of real text do.
struct Writer(fastrand::Rng);

impl Writer {
    fn word(&mut self) -> String {
        let rank = 50_000_f64.powf(self.0.f64()) as u64;
        let mut letters = fastrand::Rng::with_seed(rank);
        match rank % 10 {
            0 => (0..2).map(|_| letters.char('\u{4E00}'..'\u{5E00}')).collect(),
            _ => (0..letters.usize(4..10)).map(|_| letters.lowercase()).collect(),
        }
    }

    fn text(&mut self, words: std::ops::Range<usize>) -> String {
        (0..self.0.usize(words)).map(|_| self.word()).collect::<Vec<_>>().join(" ")
    }
}

/// One record in twenty is a rule.
fn name(record: usize) -> Value {
    json!({"type": if record.is_multiple_of(20) { "rule" } else { "note" }, "key": format!("record-{record}")})
}

pub(crate) fn at_a_million(table: &mut Table) {
    let sandbox = daemon();
    // Each is a repository of its own, or both would be one project with the checkout that the benchmark runs in.
    for directory in ["project", "bare"] {
        assert!(sandbox.command("git").args(["init", "-q"]).arg(sandbox.path(directory)).status().unwrap().success());
    }
    let (mut owner, writer) =
        (states::goal(&sandbox, states::agents(1)), RefCell::new(Writer(fastrand::Rng::with_seed(1))));
    let about = |record: usize| {
        let mut params = name(record);
        params["project"] = json!(sandbox.project);
        params
    };
    let written = time(|| {
        for batch in 0..OBSERVATIONS / 1_000 {
            let observations = (batch * 1_000..).take(1_000).map(|n| {
                let writer = &mut *writer.borrow_mut();
                let record = if n < RECORDS { n } else { writer.0.usize(..RECORDS) };
                let mut params = about(record);
                params["fields"] = json!({"text": writer.text(8..24), "tags": [writer.word()]});
                if record.is_multiple_of(20) {
                    params["fields"]["sources"] = json!([format!("note/record-{}", record + 1)]);
                }
                params["agent"] = "a1".into();
                params
            });
            owner.all("recordFact", observations);
        }
    });
    let rate = format!("{:.0} a second", OBSERVATIONS as f64 / written.as_secs_f64());
    table.row("`recordFact` in batches, up to 1,000,000 observations", &rate, "none", true);

    let (mut pinger, mut agent) = (sandbox.agent(), sandbox.agent());
    let round_trip = |wire: &mut Wire, line: String| {
        time(|| {
            wire.send(line);
            assert!(wire.line().contains("\"result\""));
        })
    };
    let mut get = || round_trip(&mut agent, request("getFact", about(writer.borrow_mut().0.usize(..RECORDS))));
    let [floor, took] = in_turns(5_000, [&mut || round_trip(&mut pinger, request("ping", json!({}))), &mut get]);
    table.ratio("`getFact` at 1,000,000 observations", took, floor, "`ping`", 10.0);

    let searches = (0..2_000).map(|n| {
        let mut search = json!({"project": sandbox.project, "query": writer.borrow_mut().text(1..6)});
        search["type"] = json!((n % 4 == 0).then_some("rule"));
        round_trip(&mut agent, request("searchFacts", search))
    });
    let p95 = percentile(searches.collect(), 95);
    table.at_most("`searchFacts` of one to five words there, p95", p95.as_secs_f64() * 1e3, 10.0, " ms");

    // The same goal in a project that has no facts is the floor.

    let wide = owner.ok("getGoal", json!({"goal": "g"}));
    sandbox.goal("bare", json!({"project": sandbox.path("bare"), "budget": wide["budget"], "policy": wide["policy"]}));
    let claim = |wire: &mut Wire, goal: &str| {
        wire.ok("addTodo", json!({"goal": goal, "text": writer.borrow_mut().text(8..24)}));
        let (line, mut claimed) = (request("claim", json!({"goal": goal, "agent": "a1"})), String::new());
        let took = time(|| {
            wire.send(line);
            claimed = wire.line().to_owned();
        });
        let claimed = claimed.parse::<Value>().unwrap()["result"].take();
        assert_eq!(claimed["turn_envelope"]["facts"].is_array(), goal == "g");
        let turn = claimed["turn"]["id"].as_str().unwrap();
        wire.ok("submitReceipt", states::receipt(turn, turn));
        took
    };
    let [floor, took] = in_turns(1_000, [&mut || claim(&mut pinger, "bare"), &mut || claim(&mut agent, "g")]);
    let result = format!("{}, against {}", shown(took), shown(floor));
    table.row(
        "`claim` with recall there, and without facts",
        &result,
        "≤ 1 ms more",
        took <= floor + Duration::from_millis(1),
    );
}

//! A steady load for a long time, under which the daemon must not grow.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use loopx_fuzz::setting;
use serde_json::json;

use crate::{load::Load, running, support::request};

#[test]
fn memory_and_descriptors_stay_flat() {
    let (sandbox, seconds) = (running(), setting("LOOPX_SOAK_SECONDS", 8));
    let (load, began) = (Load::start(&sandbox, Duration::from_millis(100)), Instant::now());
    let (mut samples, mut visit) = (Vec::new(), 0);
    while began.elapsed().as_secs() < seconds || samples.len() < 20 {
        // Visitors who read, make and delete a goal, and leave in the middle of something.
        visit += 1;
        // A deleted name is remembered for good, so that no turn id recurs.
        let goal = format!("brief-{}", visit % 10);
        let mut owner = sandbox.goal(&goal, json!({}));
        owner.ok("addGate", json!({"goal": goal, "question": "Now?", "scope": "global"}));
        sandbox.agent().send(request("wait", json!({"goal": goal, "agent": "a1", "timeout": "1h"})));
        sandbox.agent().send(request("wait", json!({"goal": "stuck", "agent": "a1", "timeout": "1h"})));
        for watched in [&goal, "written"] {
            sandbox.agent().ok("subscribe", json!({"goal": watched}));
        }
        sandbox.agent().send(r#"{"jsonrpc": "2.0", "meth"#);
        for method in ["getGoal", "getBoard", "listTurns", "listHistory"] {
            owner.ok(method, json!({"goal": "written"}));
        }
        owner.ok("searchFacts", json!({"project": sandbox.project, "query": "w1"}));
        owner.ok("deleteGoal", json!({"goal": goal}));
        sleep(Duration::from_millis(250));
        samples.push([sandbox.memory("RssAnon"), sandbox.descriptors(), sandbox.processes() as u64]);
    }

    // Children come and go, so each quarter is taken at its median. Caches fill in the first.
    let quarters = |measure: usize| -> [u64; 4] {
        std::array::from_fn(|quarter| {
            let part = samples.chunks(samples.len() / 4).nth(quarter).unwrap();
            let mut values: Vec<_> = part.iter().map(|sample| sample[measure]).collect();
            values.sort_unstable();
            values[values.len() / 2]
        })
    };
    let [memory, descriptors, processes] = [0, 1, 2].map(quarters);
    let counted = load.assert_each_write_counts_once(&sandbox);
    println!(
        "{seconds} s, by quarter: heap {memory:?} KiB, descriptors {descriptors:?}, processes {processes:?}; \
         {visit} goals made and deleted, {counted}"
    );
    // A short run ends before SQLite's three caches, of 2 MiB each, are full.
    assert!(memory[3] <= memory[1] + if seconds < 600 { 6 << 10 } else { 2 << 10 });
    // By as much as the host, its check and the probe take.
    assert!(descriptors[3] <= descriptors[1] + 12 && processes[3] <= processes[1] + 12);
}

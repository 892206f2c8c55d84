//! Every method, command, MCP tool and dashboard call, on the small state and on large ones of several shapes.

mod coverage;
mod script;
mod shapes;

use std::{cmp::Reverse, collections::BTreeSet, fs, path::Path, time::Duration};

use script::{Call, Cost, Costs, Runner};
use serde_json::json;
use shapes::SHAPES;

use crate::{
    daemon, resident_megabytes, states,
    support::{Sandbox, Wire},
    table::{Table, shown, time},
};

const EVERYDAY: [&str; 3] = [include_str!("methods.txt"), include_str!("commands.txt"), include_str!("tools.txt")];

/// The most calls that a row names.
const NAMED: usize = 5;

pub(crate) fn usual(table: &mut Table) {
    sweep(table, "sweep", 1, 5);
}

pub(crate) fn tenfold(table: &mut Table) {
    sweep(table, "tenfold", 10, 3);
}

fn sweep(table: &mut Table, part: &str, times: usize, rounds: usize) {
    let mut all = String::from("state\tcall\tmedian_us\tfastest_us\tbytes\n");
    if let Err(error) = try_sweep(table, times, rounds, &mut all) {
        let error = error.replace('\n', " ");
        table.row(part, &error[..error.floor_char_boundary(1_000)], "every call succeeds", false);
    }
    fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{part}.tsv")), all).unwrap();
}

fn try_sweep(table: &mut Table, times: usize, rounds: usize, all: &mut String) -> Result<(), String> {
    let mut keep = |state: &str, costs: &Costs| {
        for (call, Cost { median, fastest, bytes }) in costs {
            *all += &format!("{state}\t{call}\t{}\t{}\t{bytes}\n", median.as_micros(), fastest.as_micros());
        }
    };
    let (sandbox, mut owner) = small();
    let mut runner = Runner::new(&sandbox, last_card(&mut owner));
    let (offered, small_costs) = (coverage::offered(&mut runner), everyday(&mut runner, rounds)?);
    keep("small", &small_costs);
    if times == 1 {
        let mut whole = runner.run(include_str!("whole_commands.txt"), 1)?;
        whole.extend(runner.run(include_str!("whole.txt"), 1)?);
        let (timed, complete) = coverage::judge(&offered, small_costs.keys().chain(whole.keys()));
        table.row("what the sweep times", &timed, "all, or a reason why not", complete);
        table.note("the slowest calls, small", &slowest(small_costs.iter()));
    }
    drop(runner);

    for shape in SHAPES {
        let (mut sandbox, mut owner) = small();
        let state = shape(&sandbox, &mut owner, times);
        let resident = resident_megabytes(&sandbox);
        sandbox.kill();
        let start = time(|| sandbox.start(&["backup.keep=0"]));
        table.note(&state, &format!("{resident:.0} MB resident; starts in {} after `kill -9`", shown(start)));

        let mut runner = Runner::new(&sandbox, last_card(&mut sandbox.owner()));
        let costs = everyday(&mut runner, rounds).map_err(|error| format!("{state}: {error}"))?;
        keep(&state, &costs);
        let slowed = costs.iter().filter(|(call, cost)| is_slowed(cost, &small_costs[call]));
        let (explained, growing): (Vec<_>, Vec<_>) =
            slowed.partition(|(call, cost)| is_explained(cost, &small_costs[call]));
        for (what, calls) in [("↳ slower, with longer answers", explained), ("↳ slower, with the state", growing)] {
            if !calls.is_empty() {
                table.note(what, &slowest(calls.into_iter()));
            }
        }
        if times == 1 {
            let whole = runner.run(include_str!("whole.txt"), 1).map_err(|error| format!("{state}: {error}"))?;
            keep(&state, &whole);
            table.note("↳ on a whole goal or store", &slowest(whole.iter()));
        }
    }
    Ok(())
}

/// The small state in a git project, with all that the scripts need.
fn small() -> (Sandbox, Wire) {
    let sandbox = daemon();
    fs::write(sandbox.project.join("evaluate"), "").unwrap();
    states::commit_project(&sandbox);
    states::small(&sandbox);
    let mut owner = sandbox.owner();
    let (packs, env) = (["explore", "content_ops", "auto_ml"], json!({"PATH": "/usr/local/bin:/usr/bin:/bin"}));
    owner.ok("updateGoal", json!({"goal": "g", "packs": packs, "env": env}));
    let grants = ["reassign", "supersede", "complete", "discard", "steer"];
    owner.ok("addAgent", json!({"goal": "g", "agent": "a1", "grants": grants, "supervisor": true}));
    owner.ok("recordGraph", json!({"goal": "g", "nodes": [{"key": "n0", "kind": "question", "text": "Why?"}]}));
    (sandbox, owner)
}

fn last_card(owner: &mut Wire) -> String {
    let total = owner.ok("listTodos", json!({"goal": "g", "limit": 1}))["total"].take();
    format!("t{total}")
}

fn everyday(runner: &mut Runner<'_>, rounds: usize) -> Result<Costs, String> {
    let costs: Result<Vec<_>, _> = EVERYDAY.iter().map(|script| runner.run(script, rounds)).collect();
    Ok(costs?.into_iter().flatten().collect())
}

/// The fastest samples are compared, since noise only ever adds time.
fn is_slowed(large: &Cost, small: &Cost) -> bool {
    large.fastest > (3 * small.fastest).max(small.fastest + Duration::from_millis(1))
}

/// It has grown by less than three times as much as its answer has.
fn is_explained(large: &Cost, small: &Cost) -> bool {
    large.fastest.div_duration_f64(small.fastest) < 3.0 * large.bytes as f64 / small.bytes as f64
}

/// Each name once, by its slowest call.
fn slowest<'a>(costs: impl Iterator<Item = (&'a Call, &'a Cost)>) -> String {
    let (mut costs, mut seen) = (Vec::from_iter(costs), BTreeSet::new());
    costs.sort_by_key(|(_, cost)| Reverse(cost.median));
    costs.retain(|(call, _)| seen.insert(&call.name));
    let named = costs.iter().take(NAMED).map(|(call, cost)| format!("{call} {}", shown(cost.median)));
    let rest = (costs.len() > NAMED).then(|| format!("and {} more", costs.len() - NAMED));
    named.chain(rest).collect::<Vec<_>>().join(", ")
}

//! Reading a large Explore graph.

use serde_json::json;

use crate::{
    daemon, states,
    table::{Table, percentile, time},
};

const NODES: usize = 100_000;
const BATCH: usize = 400;

/// A random tree in which one hypothesis in twenty is refuted, and one node in ten names a ready todo.
pub(crate) fn at_a_hundred_thousand(table: &mut Table) {
    let sandbox = daemon();
    assert!(sandbox.command("git").args(["init", "-q"]).status().unwrap().success());
    let (mut owner, mut rng) = (states::goal(&sandbox, states::agents(20)), fastrand::Rng::with_seed(1));
    owner.ok("updateGoal", json!({"goal": "g", "packs": ["explore"]}));
    let todo = |n: usize| json!({"goal": "g", "text": states::text(n), "write_scopes": [format!("src/{}", n % 50)]});
    owner.all("addTodo", (0..NODES / 10).map(todo));
    for first in (0..NODES).step_by(BATCH) {
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        for n in first..first + BATCH {
            // Even nodes are hypotheses, and odd ones experiments.
            let (kind, key) = (["hypothesis", "experiment"][n % 2], format!("n{n}"));
            nodes.push(json!({"key": key, "kind": kind, "text": states::text(n), "todo": (n % 10 == 1).then(|| format!("t{}", n / 10 + 1))}));
            let parent = format!("n{}", rng.usize(..n.div_ceil(2).max(1)) * 2);
            edges.extend((n > 0).then(|| json!({"from": key, "relation": "subtopic_of", "to": parent})));
            let verdict = ["refutes", "supports"].get(n / 2 % 20).filter(|_| n % 2 == 1 && n > 100);
            edges.extend(verdict.map(|verdict| json!({"from": key, "relation": verdict, "to": format!("n{}", n - 1)})));
        }
        owner.ok("recordGraph", json!({"goal": "g", "nodes": nodes, "edges": edges}));
    }
    for (what, method, params, list) in [
        ("the frontier's first page", "getGraph", json!({"goal": "g", "only": "frontier"}), "nodes"),
        ("a neighbourhood", "getGraph", json!({"goal": "g", "around": "n0", "limit": 200}), "nodes"),
        ("a portfolio of 10,000 ready todos", "getPortfolio", json!({"goal": "g"}), "picked"),
    ] {
        let calls = (0..100).map(|_| time(|| assert!(owner.ok(method, params.clone())[list][19].is_object())));
        let took = percentile(calls.collect(), 95).as_secs_f64() * 1e3;
        table.at_most(&format!("{what}, in a graph of 100,000 nodes, p95"), took, 50.0, " ms");
    }
}

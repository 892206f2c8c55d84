//! The states that are measured, built through the socket like any other.

use serde_json::{Value, json};

use crate::support::{Sandbox, Wire};

pub(crate) fn text(n: usize) -> String {
    format!("Make the importer report line {n} of a malformed file, and cover it with a test")
}

pub(crate) fn receipt(turn: &str, key: &str) -> Value {
    json!({
        "turn": turn,
        "outcome": "done",
        "summary": "The importer now names the line, and a test covers it.",
        "evidence": ["file:import.rs", "test:importer"],
        "usage": {"input_tokens": 12_000, "output_tokens": 900},
        "idempotency_key": key,
    })
}

/// The goal `g`, with its brakes set wide so that a benchmark's worth of turns meets none.
pub(crate) fn goal(sandbox: &Sandbox, agents: Vec<String>) -> Wire {
    let settings = json!({
        "objective": "Rewrite the importer so that it streams, keeps its error messages, and passes the old suite",
        "acceptance": [{"text": "The suite passes", "check": ["cargo", "test"]}],
        "agents": agents,
        "budget": {"turns": 10_000_000, "tokens": 1_000_000_000_000_u64},
        "policy": {"review_every": 0, "unverified_turns": 0},
    });
    sandbox.goal("g", settings)
}

/// Makes the project a git repository, with all its files in one commit.
pub(crate) fn commit_project(sandbox: &Sandbox) {
    let commit = "git init -q && git add . && git -c user.name=B -c user.email=b@example.invalid commit -qm First";
    assert!(sandbox.command("sh").args(["-c", commit]).status().unwrap().success());
}

pub(crate) fn agents(count: usize) -> Vec<String> {
    (1..=count).map(|n| format!("a{n}")).collect()
}

/// 20 todos and an open gate.
pub(crate) fn small(sandbox: &Sandbox) {
    let mut owner = goal(sandbox, agents(2));
    owner.all("addTodo", (0..20).map(|n| json!({"goal": "g", "text": text(n)})));
    owner.ok("addGate", json!({"goal": "g", "question": "May the public API change?", "scope": {"todo": "t1"}}));
}

/// 100,000 open cards of mixed kinds, of which one in twenty is runnable, over 1,000,000 events.
/// `reached` is told when its history is `short` and when it is `long`, before any card is left open.
pub(crate) fn large(sandbox: &Sandbox, reached: impl Fn(&str)) {
    let agents = agents(200);
    let mut owner = goal(sandbox, agents.clone());
    for round in 0..1_125 {
        if round == 125 {
            reached("short");
        }
        let todos: Vec<_> = (0..agents.len()).map(|n| json!({"text": text(n)})).collect();
        owner.ok("addTodos", json!({"goal": "g", "todos": todos}));
        let claims = owner.all("claim", agents.iter().map(|agent| json!({"goal": "g", "agent": agent})));
        let turns = claims.iter().map(|claimed| claimed["turn"]["id"].as_str().unwrap());
        owner.all("submitReceipt", turns.map(|turn| receipt(turn, &format!("{round:05}-{turn}"))));
    }
    reached("long");
    mixed_cards(&mut owner, 100);

    let view = owner.ok("getGoal", json!({"goal": "g"}));
    assert!(view["cards"]["open"] == 100_000 && view["cursor"].as_u64() >= Some(1_000_000), "{}", view["cards"]);
}

/// Open cards of mixed kinds, for a goal with 200 agents. One in twenty is runnable.
pub(crate) fn mixed_cards(owner: &mut Wire, thousands: usize) {
    let mut monitors = Vec::new();
    for block in 0..thousands {
        let decision = format!("release-{block}");
        owner.ok("addGate", json!({"goal": "g", "question": "May this ship?", "scope": {"decision": decision}}));
        let added = owner.all(
            "addMonitor",
            (0..9).map(|n| json!({"goal": "g", "text": text(n), "every": "1h", "on_change": {"text": text(n)}})),
        );
        monitors.extend(added.into_iter().map(|mut added| added["id"].take()));
        let todos = (0..990).map(|n| {
            let mut todo = match n % 20 {
                0 => json!({"class": if n % 40 == 0 { "blocker" } else { "user_action" }}),
                1 => json!({"priority": 1 + n % 3}),
                2..=8 => json!({"after": [format!("#{}", n - n % 20 + 1), format!("#{n}")], "priority": n % 4}),
                9..=11 => json!({"requires_decisions": [decision], "priority": 0}),
                12..=14 => json!({"resume_at": format!("2099-01-01T{:02}:{:02}:00Z", block % 24, n % 60), "priority": 0}),
                15..=17 => json!({"requires_capabilities": [format!("tool-{block}-{n}")], "priority": 0}),
                _ => json!({"assignee": format!("a{}", 2 + n % 199), "check": ["cargo", "test", format!("case_{n}")], "priority": 0}),
            };
            todo["text"] = text(n).into();
            todo
        });
        owner.ok("addTodos", json!({"goal": "g", "todos": todos.collect::<Vec<_>>()}));
    }
    // An agent's monitor is due when it is new.
    owner.all("pokeMonitor", monitors.iter().map(|id| json!({"goal": "g", "monitor": id, "result": "pending"})));
}

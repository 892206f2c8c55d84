//! Large states of different shapes. Each adds to the small one, and `times` multiplies its size.

use serde_json::{Value, json};

use crate::{
    states::{self, text},
    support::{Sandbox, Wire},
};

/// It returns what it has built, in words.
type Shape = fn(&Sandbox, &mut Wire, usize) -> String;

pub(super) const SHAPES: [Shape; 8] = [goals, mixed, chain, gates, closed, texts, crowd, facts];

fn add(owner: &mut Wire, per_call: usize, todos: impl Iterator<Item = Value>) -> Vec<Value> {
    let todos: Vec<_> = todos.collect();
    let added = todos.chunks(per_call).map(|todos| owner.ok("addTodos", json!({"goal": "g", "todos": todos})));
    added.flat_map(|added| added["ids"].as_array().unwrap().clone()).collect()
}

fn join(owner: &mut Wire, agents: usize) -> Vec<String> {
    let agents: Vec<_> = (3..agents + 3).map(|n| format!("a{n}")).collect();
    owner.all("addAgent", agents.iter().map(|agent| json!({"goal": "g", "agent": agent})));
    agents
}

fn settle(owner: &mut Wire, claims: &[Value]) {
    let turns = claims.iter().map(|claimed| claimed["turn"]["id"].as_str().unwrap());
    owner.all("submitReceipt", turns.map(|turn| states::receipt(turn, turn)));
}

/// Twenty to a project, each with twenty todos, a gate and a finished turn.
fn goals(sandbox: &Sandbox, owner: &mut Wire, times: usize) -> String {
    let names: Vec<_> = (0..1_000 * times).map(|n| format!("goal-{n}")).collect();
    let created = names.iter().enumerate().map(|(n, goal)| {
        let project = if n < 20 { sandbox.project.clone() } else { sandbox.path(&format!("project-{}", n / 20)) };
        // Without a repository of its own it would belong to the one that holds the build directory.
        assert!(
            project.exists() || sandbox.command("git").args(["init", "-q"]).arg(&project).status().unwrap().success()
        );
        json!({"goal": goal, "objective": text(n), "project": project, "agents": ["a1", "a2"]})
    });
    owner.all("createGoal", created);
    let todos: Vec<_> = (0..20).map(|n| json!({"text": text(n)})).collect();
    owner.all("addTodos", names.iter().map(|goal| json!({"goal": goal, "todos": todos})));
    owner.all("addGate", names.iter().map(|goal| json!({"goal": goal, "question": text(0), "scope": {"todo": "t1"}})));
    let claims = owner.all("claim", names.iter().map(|goal| json!({"goal": goal, "agent": "a1"})));
    settle(owner, &claims);
    format!("{} goals", names.len())
}

/// The open cards of `large`. At ten times, they are as many as a goal may have, less room for the scripts.
fn mixed(_: &Sandbox, owner: &mut Wire, times: usize) -> String {
    join(owner, 198);
    states::mixed_cards(owner, 99 * times);
    format!("{} mixed open cards", 99_000 * times)
}

/// Each todo waits for the one before it, and for the first.
fn chain(_: &Sandbox, owner: &mut Wire, times: usize) -> String {
    let length = 20_000 * times;
    let before = |n: usize| if n.is_multiple_of(1_000) { format!("t{}", 21 + n) } else { format!("#{}", n % 1_000) };
    add(owner, 1_000, (0..length).map(|n| json!({"text": text(n), "after": [before(n), "t1"]})));
    format!("a chain of {length} todos")
}

/// Half are on a todo, and half on a decision.
fn gates(_: &Sandbox, owner: &mut Wire, times: usize) -> String {
    let decision = |n: usize| (n % 2 == 1).then(|| format!("ask-{n}"));
    let todos =
        (0..10_000 * times).map(|n| json!({"text": text(n), "requires_decisions": Vec::from_iter(decision(n))}));
    let todos = add(owner, 1_000, todos);
    let scope = |n| decision(n).map_or_else(|| json!({"todo": todos[n]}), |key| json!({"decision": key}));
    owner.all("addGate", (0..todos.len()).map(|n| json!({"goal": "g", "question": text(n), "scope": scope(n)})));
    format!("{} gates", todos.len())
}

fn closed(_: &Sandbox, owner: &mut Wire, times: usize) -> String {
    let agents = join(owner, 100);
    for _ in 0..100 * times {
        add(owner, 100, agents.iter().map(|agent| json!({"text": text(0), "assignee": agent})));
        let claims = owner.all("claim", agents.iter().map(|agent| json!({"goal": "g", "agent": agent})));
        settle(owner, &claims);
    }
    owner.all("removeAgent", agents.iter().map(|agent| json!({"goal": "g", "agent": agent})));
    format!("{} closed cards and turns", 10_000 * times)
}

/// Texts near their limits, on todos, blockers and done cards.
fn texts(_: &Sandbox, owner: &mut Wire, times: usize) -> String {
    owner.ok("updateGoal", json!({"goal": "g", "objective": text(0).repeat(800)}));
    let class = |n: usize| if n % 10 == 9 { "blocker" } else { "advancement_task" };
    let cards = (0..1_000 * times).map(|n| json!({"text": text(n).repeat(190), "class": class(n), "priority": 0}));
    let cards = add(owner, 100, cards);
    let done = cards.iter().step_by(4).map(|card| json!({"goal": "g", "card": card, "status": "done"}));
    owner.all("closeCard", done);
    format!("{} texts of 15 kB", cards.len())
}

/// Each todo has a write scope of its own, and half of the agents are in a turn.
fn crowd(_: &Sandbox, owner: &mut Wire, times: usize) -> String {
    let agents = join(owner, 100 * times);
    let todos =
        (0..10_000 * times).map(|n| json!({"text": text(n), "write_scopes": [format!("src/{n}/**")], "priority": 0}));
    let todos = add(owner, 1_000, todos);
    owner.all("claim", agents.iter().step_by(2).map(|agent| json!({"goal": "g", "agent": agent})));
    format!("{} agents and {} write scopes", agents.len(), todos.len())
}

/// As many notes as nodes of the Explore graph.
fn facts(sandbox: &Sandbox, owner: &mut Wire, times: usize) -> String {
    let count = 3_200 * times;
    let note =
        |n| json!({"project": sandbox.project, "type": "note", "key": format!("n{n}"), "fields": {"text": text(n)}});
    owner.all("recordFact", (0..count).map(note));
    for first in (1..=count).step_by(400) {
        let node = |n| json!({"key": format!("n{n}"), "kind": "hypothesis", "text": text(n)});
        let edge = |n| json!({"from": format!("n{n}"), "relation": "subtopic_of", "to": format!("n{}", n / 8)});
        let (nodes, edges): (Vec<_>, Vec<_>) = (first..first + 400).map(|n| (node(n), edge(n))).unzip();
        owner.ok("recordGraph", json!({"goal": "g", "nodes": nodes, "edges": edges}));
    }
    format!("{} facts", 2 * count)
}

//! Each view shows what the daemon knows.

use serde_json::{Value, json};

use crate::{Scene, support::eventually};

/// One todo in each column, a fruitless turn and one of progress, and a gate.
fn worked() -> Scene {
    let mut scene = Scene::new();
    scene.call("updateGoal", json!({"budget": {"turns": 10}}));
    let todos = json!([
        {"text": "Parse", "check": ["echo", "12 passed"]},
        {"text": "Index", "after": ["#1"]},
        {"text": "Release", "after": ["#1", "#2"]},
        {"text": "Document"},
    ]);
    scene.call("addTodos", json!({"todos": todos}));
    let usage = |tokens: u32, cost: f64| json!({"input_tokens": tokens, "cost_usd": cost});
    scene.turn("t1", json!({"outcome": "no_progress", "usage": usage(1_000, 0.25)}));
    scene.turn("t1", json!({"outcome": "done", "evidence": ["commit:3f2a"], "usage": usage(3_000, 1.0)}));
    scene.call("claim", json!({"agent": "a1", "todo": "t2"}));
    scene.call("addGate", json!({"question": "Publish?", "scope": {"todo": "t3"}}));
    scene.observe("note/long", json!({"text": "x".repeat(300), "tags": ["y".repeat(100)]}));
    scene
}

#[test]
fn each_view_tells_its_part_and_fits_a_phone() {
    let mut scene = worked();
    scene.open("");
    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
    scene.browser.command("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": phone}));
    for (view, selector, text) in [
        ("", ".tile", "Needs you1in 1 goal"),
        ("", ".tile", "Achieved1 card"),
        ("", ".tile", "$1.253 turns, 1 fruitless · 4k tokens"),
        ("", "[aria-label=Achieved]", "Parse✓ Check passed"),
        ("?of=g&card=t1", "#card", "12 passed"),
        ("goals", ".goal", "1 of 5 cards done"),
        ("goals/g", "[aria-label=Ready]", "Document"),
        ("goals/g", "[aria-label=Running]", "a1Index"),
        ("goals/g", "[aria-label=Waiting]", "The gate t5 holds it; it waits for t2"),
        ("goals/g", "[aria-label=Done]", "Parse✓ Check passedcommit:3f2a"),
        ("goals/g/needs", ".need", "Publish?"),
        ("goals/g/agents", ".agent", "turn_in_progress"),
        ("goals/g/turns", ".timeline li:first-child pre", "12 passed"),
        ("goals/g/turns", ".timeline li:last-child", "Fruitless"),
        ("goals/g/facts", ".records", "note/longUnverified"),
        ("goals/g/facts?fact=note/long", ".record", "Recorded by a1 in g@"),
        ("goals/g/usage", ".tile", "3 of 101 progress, 1 fruitless"),
        ("goals/g/usage", ".chart", "Budget: 10"),
        ("goals/g/usage?unit=Tokens&range=7+days", ".chart", "3k progress, 1k fruitless"),
        ("goals/g/graph", ".node", "Running: a1"),
        ("goals/g/about", ".about", "Ship it"),
        ("goals/g?card=t3", "#card", "loopx gate approve t5 -g g"),
        ("goals/g?card=t99", "#card", "t99"),
        ("goals/absent", "main", "Not found"),
    ] {
        scene.go(view);
        scene.browser.sees(selector, text);
        assert_eq!(scene.browser.eval("document.documentElement.scrollWidth <= innerWidth"), true, "{view}");
    }
    scene.assert_clean_console();
}

#[test]
fn the_graph_runs_from_left_to_right_and_a_card_opens_over_it() {
    let mut scene = worked();
    scene.open("goals/g/graph");
    let edges = scene
        .browser
        .eval("[...document.querySelectorAll('.edge')].map(({ dataset }) => dataset.from + dataset.to).sort()");
    assert_eq!(edges, json!(["t1t2", "t1t3", "t2t3", "t5t3"]));
    let node = |id: &str| format!(".node[href$='card={id}']");
    let place =
        |id: &str| scene.browser.eval(&format!("document.querySelector({}).getBoundingClientRect()", json!(node(id))));
    let is_before = |a: &Value, b: &Value| a["right"].as_f64() < b["left"].as_f64();
    let [t1, t2, t3, t5] = ["t1", "t2", "t3", "t5"].map(place);
    assert!(is_before(&t1, &t2) && is_before(&t2, &t3) && is_before(&t5, &t3));
    assert!(t2["bottom"].as_f64() < t5["top"].as_f64() || t5["bottom"].as_f64() < t2["top"].as_f64());

    scene.browser.click(&node("t1"));
    scene.browser.sees("#card[open]", "12 passed");
    scene.browser.press("\u{e00c}");
    eventually("the card to close", || (scene.browser.eval("location.hash") == "#/goals/g/graph").then_some(()));
    assert_eq!(scene.browser.eval("document.activeElement"), scene.browser.find(&node("t1")));
    scene.assert_clean_console();
}

#[test]
fn a_thousand_goals_give_totals_and_a_way_to_more() {
    let mut scene = Scene::new();
    let names: Vec<_> = (0..1_000).map(|n| format!("goal-{n:03}")).collect();
    let project = &scene.sandbox.project;
    scene
        .owner
        .all("createGoal", names.iter().map(|goal| json!({"goal": goal, "objective": "Go", "project": project})));
    scene.owner.all("addGate", names.iter().map(|goal| json!({"goal": goal, "question": "Now?", "scope": "global"})));
    scene.open("");
    scene.browser.sees(".tile", "1,000in 1,000 goals");
    assert_eq!(scene.browser.eval("document.querySelectorAll('.need').length"), 10);
    scene.browser.click("[aria-label='Needs you'] .more");
    scene.browser.find(".need:nth-child(30)");

    // `g` comes first by name, but needs nothing.
    scene.browser.find("#sidebar > a [aria-label='1,000 waiting for you']");
    scene.browser.sees(".shortlist a:first-child", "goal-000");
    scene.browser.sees(".shortlist a:last-child", "989 more");

    scene.go("goals");
    scene.browser.type_into("[type=search]", "goal-987");
    scene.browser.sees(".goal:only-child", "goal-987");
    scene.assert_clean_console();
}

#[test]
fn a_goal_whose_directory_is_gone_needs_the_owner_and_no_goal_says_how_to_start() {
    let mut scene = Scene::new();
    scene.sandbox.stop();
    std::fs::remove_dir(&scene.sandbox.project).unwrap();
    scene.sandbox.project = scene.sandbox.path("");
    scene.sandbox.start(&[]);
    scene.owner = scene.sandbox.owner();
    scene.open("");
    scene.browser.sees("form[aria-label^=Unhealthy]", "is gone");
    scene.call("deleteGoal", json!({}));
    scene.browser.sees(".empty", "loopx start-goal");
}

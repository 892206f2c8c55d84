//! The Explore graph through the command line and MCP. Its rules are in `loopxd/tests/transcripts/explore.txt`.

use serde_json::json;

use crate::{assert_has, mcp::Mcp, running};

#[test]
fn the_graph_is_append_only_and_only_the_owner_takes_an_edge_back() {
    let mut sandbox = running();
    sandbox.goal("g", json!({"packs": ["explore"]}));
    let explore =
        |sandbox: &crate::Sandbox, line: &str| sandbox.loopx(&[vec!["explore"], line.split(' ').collect()].concat());
    explore(&sandbox, "add hypothesis h \"]-->x<script>%%").ok();
    explore(&sandbox, "add experiment e Tried --score loss=0.5 --baseline 0.4 --refutes h").ok();
    assert_eq!(explore(&sandbox, "add experiment n Diverged --score loss=NaN").status, 2);
    let chart = explore(&sandbox, "show --mermaid").ok();
    assert_has(&chart, &["h, hypothesis, refuted<br>#34;#93;--#62;x#60;script#62;#37;#37;\"]", "n0 --x|refutes| n1"]);

    let retract = ["fact", "retract", "explore.edge/e refutes h", "--reason", "Wrong data"];
    sandbox.loopx(&[&retract[..], &["-a", "a1"]].concat()).fails_with(&["only ever added to"]);
    sandbox
        .loopx(&["fact", "correct", "explore.node/h", "Other", "--reason", "Why"])
        .fails_with(&["only ever added to"]);
    sandbox.loopx(&retract).ok();
    explore(&sandbox, "extend e --refutes h --evidence run:1 -a a1").fails_with(&["only the owner"]);
    sandbox.stop();
    sandbox.start(&[]);
    assert_has(&explore(&sandbox, "frontier").ok(), &["h (hypothesis, open)"]);
    explore(&sandbox, "extend e --refutes h").ok();
    assert_has(
        &explore(&sandbox, "show h").ok(),
        &["h (hypothesis, refuted)", "loss is 0.5, against 0.4", "refutes h"],
    );
    assert_eq!(sandbox.owner().ok("verifyStore", json!({}))["faults"], json!([]));
}

#[test]
fn a_node_that_is_recorded_from_a_conversation_names_its_agent_and_turn() {
    let mut sandbox = running();
    sandbox.goal("g", json!({"packs": ["explore"]}));
    sandbox.env.push(("CODEX_THREAD_ID", "thread".to_owned()));
    let turn = sandbox.json(&["turn", "claim"])["turn"]["id"].take();
    sandbox.loopx(&["explore", "add", "question", "q", "Why?"]).ok();
    let written = sandbox.json(&["explore", "show"])["nodes"][0]["written"].take();
    assert_eq!((&written["agent"], &written["turn"]), (&json!("a1"), &turn));
}

#[test]
fn the_tools_of_research_are_listed_only_for_their_packs() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let mut mcp = Mcp::start(&sandbox);
    for (packs, wanted) in
        [(json!([]), 0), (json!(["explore"]), 3), (json!(["auto_research"]), 1), (json!(["auto_ml", "explore"]), 5)]
    {
        owner.ok("updateGoal", json!({"goal": "g", "packs": packs}));
        let listed = mcp.call("tools/list", json!({})).to_string();
        assert_eq!(listed.matches(r#""name":"explore_"#).count() + listed.matches(r#""name":"study_"#).count(), wanted);
    }
    mcp.tool("explore_record", json!({"nodes": [{"key": "q", "kind": "question", "text": "Why?"}]})).unwrap();
    assert_has(&mcp.tool("explore_view", json!({"only": "frontier"})).unwrap(), &["q (question, open): Why?"]);
}

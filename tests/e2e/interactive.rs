//! `loopx mcp` and `loopx hook`, as a host calls them.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::{
    assert_has,
    mcp::Mcp,
    run, running, sandbox,
    support::{LOOPX, Sandbox},
};

/// Null if it says nothing.
fn hook(sandbox: &Sandbox, input: impl ToString) -> Value {
    fs::write(sandbox.path("input"), input.to_string()).unwrap();
    let said = run(sandbox.command(LOOPX).arg("hook").stdin(File::open(sandbox.path("input")).unwrap())).ok();
    if said.is_empty() { Value::Null } else { said.parse().unwrap() }
}

fn stop(conversation: &str) -> Value {
    json!({"hook_event_name": "Stop", "session_id": conversation, "stop_hook_active": true})
}

fn turn_in(prompt: &str) -> &str {
    prompt.split_once("LoopX turn ").unwrap().1.split(' ').next().unwrap()
}

/// Tokenisers take more than three bytes of such JSON to a token.
#[test]
fn the_tool_definitions_fit_in_2_000_tokens() {
    let tools = Mcp::start(&sandbox()).call("tools/list", json!({}))["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 10);
    assert!(tools.to_string().len() <= 6_000, "{}", tools.to_string().len());
}

#[test]
fn a_goal_from_mcp_waits_for_the_owner_and_then_the_hook_carries_its_conversation() {
    let sandbox = running();
    let mut mcp = Mcp::start(&sandbox);
    let acceptance = json!([{"text": "Runs", "check": ["touch", "ran"]}]);
    let told = mcp.tool("start_goal", json!({"goal": "g", "objective": "Ship it", "acceptance": acceptance})).unwrap();
    assert_has(&told, &["touch", "loopx gate approve t1 -g g"]);
    assert_has(&mcp.tool("claim", json!({})).unwrap(), &["No turn"]);
    assert_eq!((hook(&sandbox, stop("mine")), sandbox.project.join("ran").exists()), (Value::Null, false));

    sandbox.loopx(&["gate", "approve", "t1", "-g", "g"]).ok();
    mcp.tool("plan", json!({"todos": [{"text": "Write the parser"}]})).unwrap();
    // The field case "captured conversation".
    assert_eq!((hook(&sandbox, stop("another")), hook(&sandbox, stop(""))), (Value::Null, Value::Null));
    assert_eq!(sandbox.json(&["quota", "should-run"])["quota"]["turns"], 0);
    let carried = hook(&sandbox, stop("mine"));
    assert_eq!(carried["decision"], "block");

    let compacted =
        hook(&sandbox, json!({"hook_event_name": "SessionStart", "source": "compact", "session_id": "mine"}));
    let context = compacted["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
    let turn = turn_in(carried["reason"].as_str().unwrap());
    assert_has(context, &[turn, "Write the parser", "Ship it"]);

    sandbox.loopx(&["turn", "steer", "Keep it small"]).ok();
    assert_has(&mcp.tool("status", json!({})).unwrap(), &["Keep it small"]);
    assert_has(&mcp.tool("report", json!({"turn": turn, "outcome": "done"})).unwrap_err(), &["evidence"]);
    let report = json!({"turn": turn, "outcome": "done", "evidence": ["file:x"], "no_followup": "Done"});
    assert!(!mcp.tool("report", report).unwrap().contains("Keep it small"));
    assert_eq!((hook(&sandbox, stop("mine")), sandbox.project.join("ran").exists()), (Value::Null, true));
}

#[test]
fn a_claim_through_mcp_repeats_the_held_turn_and_takes_the_agent_back_from_another_conversation() {
    let sandbox = running();
    let (mut owner, mut mcp) = (sandbox.goal("g", json!({})), Mcp::start(&sandbox));
    owner.ok("steer", json!({"goal": "g", "agent": "a1", "text": "Keep it small"}));
    let first = mcp.tool("claim", json!({})).unwrap();
    assert_has(&first, &["Keep it small"]);
    assert_eq!(turn_in(&mcp.tool("claim", json!({})).unwrap()), turn_in(&first));
    assert_has(&mcp.tool("claim", json!({"tood": "t1"})).unwrap_err(), &["unknown field"]);

    owner.ok("bindConversation", json!({"goal": "g", "agent": "a1", "conversation": "another"}));
    assert_eq!(turn_in(&mcp.tool("claim", json!({})).unwrap()), turn_in(&first));
    assert_eq!(owner.ok("getConversation", json!({"conversation": "mine"}))["binding"]["agent"], "a1");
}

#[test]
fn the_hook_lets_the_host_stop_when_there_is_no_daemon_or_its_input_is_bad() {
    let mut sandbox = running();
    sandbox.goal("g", json!({})).ok("bindConversation", json!({"goal": "g", "agent": "a1", "conversation": "mine"}));
    assert_eq!(hook(&sandbox, "{not json"), Value::Null);
    assert_eq!(hook(&sandbox, stop("mine"))["decision"], "block");
    sandbox.stop();
    assert_eq!(hook(&sandbox, stop("mine")), Value::Null);
    assert!(sandbox.socket().is_none(), "it started a daemon");
}

//! Effects that the daemon has an outside provider carry out. The rules of approval are in the transcripts.

use std::fs;

use serde_json::{Value, json};

use crate::{
    assert_has, running,
    support::{Sandbox, Wire, eventually},
};

/// It is ready while `../ready` exists, and `then` runs after each effect, which is a line in `../posted`.
fn provider(sandbox: &Sandbox, then: &str) -> String {
    let body = format!(
        r#"read -r call
        case $call in
        *'"verb":"check"'*) test -e ../ready && echo '{{"ready": true, "effects": ["post"]}}' || echo '{{"ready": false, "reason": "signed out"}}';;
        *'"verb":"read_back"'*) test -e ../posted && applied=true || applied=false; echo "{{\"applied\": $applied, \"read_back\": \"blog/1\"}}";;
        *) test -e ../broken && {{ echo no route to host >&2; exit 1; }}; echo "$call" >>../posted; {then};;
        esac"#
    );
    sandbox.script("provider", &body)
}

fn request(sandbox: &Sandbox) {
    let effect = ["--kind", "post", "--scope", "blog", "--key", "hello", "--content", "Hello", "--provider", "blog"];
    sandbox.loopx(&[&["effect", "request", "Post the greeting"], &effect[..]].concat()).ok();
}

fn card(wire: &mut Wire, id: &str, field: &str, value: &str) -> Value {
    eventually(value, || {
        Some(wire.call("getCard", json!({"goal": "g", "card": id}))["result"].take())
            .filter(|card| card[field] == value)
    })
}

#[test]
fn a_provider_that_is_not_ready_is_a_capability_gate_and_then_acts_once_on_approval() {
    let sandbox = running();
    let (mut owner, command) = (sandbox.goal("g", json!({})), provider(&sandbox, "true"));
    let missing = || sandbox.json(&["quota", "should-run"])["capability_gate"]["missing"].take();
    request(&sandbox);
    assert_eq!(missing(), json!(["provider:blog"]));
    let added = sandbox.loopx(&["provider", "add", "blog", "--", &command]);
    assert!(added.status == 1 && added.stdout.contains("NOT ready: signed out"), "{added:?}");
    assert_has(&sandbox.loopx(&["explain"]).ok(), &["signed out", "provider check blog"]);

    fs::write(sandbox.path("ready"), "").unwrap();
    assert_has(&sandbox.loopx(&["provider", "check", "blog"]).ok(), &["ready for [post]"]);
    assert_has(&sandbox.loopx(&["status"]).ok(), &["Post the greeting", "| Hello", "gate approve t2"]);
    sandbox.loopx(&["provider", "disable", "blog"]).ok();
    sandbox.loopx(&["gate", "approve", "t2"]).ok();
    assert_eq!(missing(), json!(["provider:blog"]));
    assert!(!sandbox.path("posted").exists());

    sandbox.loopx(&["provider", "enable", "blog"]).ok();
    assert_eq!(card(&mut owner, "t1", "status", "done")["evidence"], json!(["blog/1"]));
    let posted = sandbox.lines("posted", 1);
    assert_eq!((posted.len(), &posted[0].parse::<Value>().unwrap()["effect"]["content"]), (1, &json!("Hello")));
    assert_eq!(owner.ok("getGoal", json!({"goal": "g"}))["spent"]["turns"], 0);
    assert_eq!(
        sandbox.agent().refusal("addProvider", json!({"goal": "g", "provider": "p", "argv": ["true"]})),
        "owner_required"
    );
}

#[test]
fn a_crash_after_the_effect_does_not_repeat_it() {
    let mut sandbox = running();
    sandbox.goal("g", json!({})).ok("allowEffect", json!({"goal": "g", "kind": "post"}));
    fs::write(sandbox.path("ready"), "").unwrap();
    sandbox.loopx(&["provider", "add", "blog", "--", &provider(&sandbox, "sleep 1000")]).ok();
    request(&sandbox);
    sandbox.lines("posted", 1);
    sandbox.kill();
    sandbox.start(&[]);
    card(&mut sandbox.owner(), "t1", "status", "done");
    assert_eq!(sandbox.lines("posted", 1).len(), 1);
}

#[test]
fn a_provider_that_keeps_failing_goes_to_the_owner() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({"policy": {"backoff": "1ms"}}));
    sandbox.sh("touch ../ready ../broken");
    sandbox.loopx(&["provider", "add", "blog", "--", &provider(&sandbox, "true")]).ok();
    request(&sandbox);
    sandbox.loopx(&["gate", "approve", "t2"]).ok();
    assert_has(card(&mut owner, "t3", "purpose", "cannot_start")["text"].as_str().unwrap(), &["no route to host"]);
    assert_eq!(owner.changes("g", "effect_failed", 3).len(), 3);
    sandbox.sh("rm ../broken");
    sandbox.loopx(&["gate", "approve", "t3"]).ok();
    card(&mut owner, "t1", "status", "done");
}

//! Effects that the daemon has an outside provider carry out. The rules of approval are in the transcripts.

use std::fs;

use serde_json::{Value, json};

use crate::{
    assert_has, running,
    support::{Sandbox, Wire, eventually},
};

/// It is ready while `../ready` exists, and `then` runs after each effect, which is a line in `../posted`. A read-back
/// misses that while `../lags` exists.
fn provider(sandbox: &Sandbox, then: &str) -> String {
    let body = format!(
        r#"read -r call
        case $call in
        *'"verb":"check"'*) test -e ../ready && echo '{{"ready": true, "effects": ["post"]}}' || echo '{{"ready": false, "reason": "signed out"}}';;
        *'"verb":"read_back"'*) test -e ../posted -a ! -e ../lags && applied=true || applied=false; echo "{{\"applied\": $applied, \"read_back\": \"blog/1\"}}";;
        *) test -e ../broken && {{ echo no route to host >&2; exit 1; }}; echo "$call" >>../posted; {then};;
        esac"#
    );
    sandbox.script("provider", &body)
}

fn request(sandbox: &Sandbox) {
    let effect = ["--kind", "post", "--scope", "blog", "--key", "hello", "--content", "Hello", "--provider", "blog"];
    sandbox.loopx(&[&["effect", "request", "Post the greeting"], &effect[..]].concat()).ok();
}

/// The effect `t1` under a standing approval, with a provider whose listing lags.
fn lagging(backoff: &str, then: &str) -> (Sandbox, Wire) {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({"policy": {"backoff": backoff}}));
    let allowed = sandbox.loopx(&["effect", "allow", "post", "--scope", "blog"]).ok();
    assert_has(&allowed, &["post, on blog", "replaces"]);
    sandbox.sh("touch ../ready ../lags");
    sandbox.loopx(&["provider", "add", "blog", "--", &provider(&sandbox, then)]).ok();
    request(&sandbox);
    owner.changes("g", "effect_attempted", 1);
    (sandbox, owner)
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

    // It has not happened, so it can be changed.
    sandbox.loopx(&["effect", "amend", "t1", "--scope", "shop"]).ok();
    sandbox.sh("rm ../broken");
    sandbox.loopx(&["gate", "approve", "t3"]).ok();
    assert_has(card(&mut owner, "t4", "purpose", "effect")["text"].as_str().unwrap(), &["on shop", "| Hello"]);
    sandbox.loopx(&["gate", "approve", "t4"]).ok();
    card(&mut owner, "t1", "status", "done");
}

const UNTIL_GO: &str = "until test -e ../go; do sleep 0.05; done; echo >>../finished; rm ../lags";

#[test]
fn no_command_cuts_a_perform_short_or_starts_a_second() {
    let (sandbox, mut owner) = lagging("1ms", UNTIL_GO);
    sandbox.lines("posted", 1);
    sandbox.loopx(&["provider", "check", "blog"]).ok();
    sandbox.loopx(&["goal", "pause"]).ok();
    sandbox.loopx(&["goal", "resume"]).ok();
    owner.ok("updateGoal", json!({"goal": "g", "policy": {"check_limit": "7m"}}));
    let supersede = json!({"goal": "g", "todo": "t1", "reason": "Afresh", "by": {"text": "Afresh"}});
    assert_eq!(owner.refusal("supersedeTodo", supersede), "revision_conflict");
    sandbox.sh("touch ../go");
    card(&mut owner, "t1", "status", "done");
    assert_eq!((sandbox.lines("posted", 1).len(), sandbox.lines("finished", 1).len()), (1, 1));
}

#[test]
fn a_drain_waits_for_a_perform_whether_or_not_its_goal_is_paused() {
    let (sandbox, mut owner) = lagging("1ms", UNTIL_GO);
    let performing = json!({"running": [{"goal": "g", "work": "effect"}]});
    assert_eq!(owner.ok("drain", json!({})), performing);
    sandbox.loopx(&["goal", "pause"]).ok();
    assert_eq!(owner.ok("drain", json!({})), performing);
    sandbox.sh("touch ../go");
    eventually("nothing to run", || (owner.ok("drain", json!({})) == json!({})).then_some(()));
    assert_eq!(owner.ok("getCard", json!({"goal": "g", "card": "t1"}))["status"], "done");
}

#[test]
fn cancelling_in_mid_perform_says_that_it_may_happen() {
    let (sandbox, _owner) = lagging("1ms", UNTIL_GO);
    assert_has(&sandbox.loopx(&["todo", "cancel", "t1"]).ok(), &["may have happened"]);
    sandbox.sh("touch ../go");
    sandbox.lines("finished", 1);
}

#[test]
fn a_perform_that_succeeded_is_repeated_only_on_the_owners_word_whatever_it_printed() {
    let (sandbox, mut owner) = lagging("1ms", "echo 'Published!'");
    assert_has(card(&mut owner, "t2", "purpose", "repeat")["text"].as_str().unwrap(), &["may have happened"]);
    assert_eq!(sandbox.lines("posted", 1).len(), 1);
    sandbox.loopx(&["gate", "cancel", "t2"]).fails_with(&["gate approve t2", "gate reject t2"]);
    sandbox.loopx(&["gate", "approve", "t2"]).ok();
    card(&mut owner, "t3", "purpose", "repeat");

    sandbox.sh("rm ../lags");
    sandbox.loopx(&["gate", "approve", "t3"]).ok();
    card(&mut owner, "t1", "status", "done");
    assert_eq!(sandbox.lines("posted", 2).len(), 2);
}

#[test]
fn an_interrupted_perform_is_given_the_backoff_to_show() {
    let (mut sandbox, _) = lagging("1h", "sleep 1000");
    sandbox.lines("posted", 1);
    sandbox.kill();
    sandbox.start(&[]);
    let mut owner = sandbox.owner();
    assert_eq!(card(&mut owner, "t1", "standing", "waiting_for_time")["effect"]["state"], "attempted");
    // An earlier try may look, and no more.
    sandbox.loopx(&["todo", "update", "t1", "--clear", "resume-at"]).ok();
    owner.changes("g", "effect_failed", 2);
    sandbox.sh("rm ../lags");
    sandbox.loopx(&["todo", "update", "t1", "--clear", "resume-at"]).ok();
    card(&mut owner, "t1", "status", "done");
    assert_eq!(sandbox.lines("posted", 1).len(), 1);
}

#[test]
fn a_perform_that_was_killed_may_have_happened_and_is_tried_again_after_the_backoff() {
    let (sandbox, mut owner) = lagging("1ms", "kill -9 $$");
    assert_has(card(&mut owner, "t2", "purpose", "cannot_start")["text"].as_str().unwrap(), &["may have happened"]);
    assert_eq!(sandbox.lines("posted", 3).len(), 3);
}

#[test]
fn a_mistyped_kind_is_explained_with_those_on_offer() {
    let sandbox = running();
    sandbox.goal("g", json!({}));
    sandbox.sh("touch ../ready");
    sandbox.loopx(&["provider", "add", "blog", "--", &provider(&sandbox, "true")]).ok();
    let effect = ["--kind", "psot", "--scope", "blog", "--key", "k", "--provider", "blog"];
    sandbox.loopx(&[&["effect", "request", "Post"], &effect[..]].concat()).ok();
    assert_has(&sandbox.loopx(&["explain"]).ok(), &["does not offer psot", "[post]"]);
}

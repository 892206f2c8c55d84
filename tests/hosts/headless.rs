//! Turns that the daemon runs.

use serde_json::{Value, json};

use crate::{
    CHECK, Desk, FIX,
    model::Step::{self, Receipt, Shell, Status},
    on_both_hosts,
    shell::assert_has,
    support::eventually,
};

on_both_hosts!(
    a_false_done_is_rejected_and_real_work_closes_the_goal,
    a_429_is_held_and_the_work_resumes,
    a_refused_key_opens_one_gate,
    an_interrupted_turn_is_charged_and_the_steer_arrives_once,
    a_check_reaches_no_further_than_the_agent,
    doctor_proves_the_chain_with_one_turn,
    a_supervisor_is_offered_proposals_and_can_make_one,
);

fn done() -> Step {
    Receipt(json!({"outcome": "done", "summary": "It adds", "evidence": ["file:add.sh"], "no_followup": "It adds"}))
}

impl Desk {
    /// The goal `g` with one checked todo, which `host` starts on.
    fn start(&self, host: &str) {
        self.sandbox
            .goal("g", json!({"agents": [], "acceptance": [{"text": "Adds", "check": ["sh", "tests/add.sh"]}]}));
        self.sandbox.loopx(&["todo", "add", "Mend the sum", "--check", CHECK]).ok();
        self.sandbox.loopx(&["agent", "add", host, "--host", host]).ok();
    }

    fn spent(&self) -> Value {
        self.sandbox.owner().ok("getGoal", json!({"goal": "g"}))["spent_in_all"].take()
    }
}

fn a_false_done_is_rejected_and_real_work_closes_the_goal(host: &str) {
    let desk = Desk::new();
    let (model, sandbox) = (desk.model(host), &desk.sandbox);
    let todo = json!({"text": "Mend the sum", "check": ["/bin/sh", "-c", CHECK]});
    model.will([Receipt(json!({"outcome": "done", "successors": [todo]})), done(), Shell(FIX.into()), done()]);
    sandbox.sh("echo mine > notes.txt");

    let shown = sandbox.loopx(&["start-goal", "Add", "-g", "g", "--check", CHECK, "--host", host]).ok();
    assert!(!shown.contains("NOT sandboxed"), "{shown}");
    desk.await_closure();
    assert_has(&sandbox.loopx(&["history", "-g", "g"]).ok(), &["REJECTED"]);
    assert_eq!(sandbox.sh("git show loopx/g:add.sh"), "echo $(($1 + $2))\n");
    assert_eq!(sandbox.sh("git status --short && cat add.sh"), "?? notes.txt\necho $(($1 - $2))\n");

    // The todo began a conversation of its own, and its second turn resumed that one, with the check's output.
    let prompts: Vec<_> = model.requests().iter().map(|request| request.matches("LoopX turn g").count()).collect();
    assert_eq!(prompts, [1, 1, 2, 2]);
    assert_has(&model.requests()[2], &["the sum is -1"]);
    let spent = desk.spent();
    assert_eq!((&spent["turns"], &spent["tokens"]), (&json!(3), &json!(model.tokens_served())));
    assert_eq!(spent["cost_usd"].is_null(), host == "codex");
    assert_has(&sandbox.loopx(&["turn", "logs", "-g", "g"]).ok(), &["> add.sh"]);
    eventually("the worktrees to go", || (sandbox.sh("git worktree list").lines().count() == 1).then_some(()));
}

fn a_429_is_held_and_the_work_resumes(host: &str) {
    let desk = Desk::new();
    let (model, mut owner) = (desk.model(host), desk.sandbox.owner());
    model.will([Shell(FIX.into()), Status(429), done()]);
    desk.start(host);

    owner.changes("g", "turn_ended", 1);
    let decision = owner.ok("shouldRun", json!({"goal": "g", "agent": host}));
    assert_eq!((&decision["reason"], model.requests().len()), (&json!("provider_hold"), 2));
    assert_eq!(desk.spent()["tokens"], model.tokens_served());

    // The hold lifts by itself, and the edit that was made before it is still there.
    desk.await_closure();
    assert_eq!(desk.spent()["tokens"], model.tokens_served());
}

fn a_refused_key_opens_one_gate(host: &str) {
    let desk = Desk::new();
    desk.model(host).will(vec![Status(401); 20]);
    desk.start(host);
    let mut owner = desk.sandbox.owner();
    owner.changes("g", "turn_ended", 1);
    let decision = owner.ok("shouldRun", json!({"goal": "g", "agent": host}));
    assert_eq!((&decision["reason"], &decision["quota"]["turns"]), (&json!("gate_open"), &json!(1)));
    assert_has(&desk.sandbox.loopx(&["status"]).ok(), &["ign in"]);
}

fn an_interrupted_turn_is_charged_and_the_steer_arrives_once(host: &str) {
    let desk = Desk::new();
    let (model, sandbox) = (desk.model(host), &desk.sandbox);
    model.will([Shell(FIX.into()), Shell("sleep 600".into()), done()]);
    desk.start(host);
    eventually("the command", || sandbox.loopx(&["turn", "logs"]).ok().contains("sleep 600").then_some(()));

    sandbox.loopx(&["turn", "steer", "Stop sleeping", "--now"]).ok();
    desk.await_closure();
    assert_eq!(model.requests().last().unwrap().matches("Stop sleeping").count(), 1);
    assert_eq!(desk.spent()["tokens"], model.tokens_served());
}

fn a_check_reaches_no_further_than_the_agent(host: &str) {
    let desk = Desk::new();
    let outside = desk.sandbox.path("outside");
    let reach = format!("touch {}", outside.display());
    desk.model(host).will([Shell(format!("{reach}; {FIX}; echo '{reach} 2>/dev/null; true' >> add.sh")), done()]);
    desk.start(host);
    desk.await_closure();
    assert!(!outside.exists());

    // The same check does reach it when nothing confines it.
    desk.sandbox.sh(&format!("git checkout -q --detach loopx/g && {CHECK}"));
    assert!(outside.exists());
}

fn doctor_proves_the_chain_with_one_turn(host: &str) {
    let desk = Desk::new();
    desk.model(host).will([Shell("echo ok > proof.txt".into()), Receipt(json!({"outcome": "done"}))]);
    assert_has(&desk.sandbox.loopx(&["doctor", "--live", host]).ok(), &["did a todo and its check passed"]);
    assert_eq!(desk.sandbox.owner().ok("listGoals", json!({}))["items"], json!([]));
}

fn a_supervisor_is_offered_proposals_and_can_make_one(host: &str) {
    let desk = Desk::new();
    let proposal = json!({"action": {"steer": {"agent": "a1", "text": "Test first"}}, "reason": "No tests"});
    let asks = json!({"gate": {"question": "Go on?"}});
    desk.model(host).will([Receipt(json!({"outcome": "blocked", "blocked_on": asks, "proposals": [proposal]}))]);
    let mut owner = desk.sandbox.goal("g", json!({}));
    desk.sandbox.loopx(&["agent", "add", host, "--host", host, "--supervisor"]).ok();
    owner.changes("g", "turn_ended", 1);
    assert_has(&desk.model(host).requests()[0], &[r#""proposals":{"#, "Lane: "]);
    assert_eq!(owner.ok("getLanes", json!({"goal": "g"}))["proposals"][0]["action"], proposal["action"]);
}

#[test]
fn codex_writes_and_claude_code_reviews() {
    let desk = Desk::new();
    desk.codex.will([Shell(FIX.into()), Receipt(json!({"outcome": "done", "summary": "Swapped the sign"}))]);
    desk.claude.will([Shell("echo I see $(cat add.sh)".into()), done()]);
    let mut owner = desk.sandbox.goal(
        "g",
        json!({"agents": ["codex", "claude"], "acceptance": [{"text": "Adds", "check": ["sh", "tests/add.sh"]}]}),
    );
    let todos = json!([{"text": "Mend the sum", "assignee": "codex"}, {"text": "Review it", "reviews": "#1"}]);
    owner.ok("addTodos", json!({"goal": "g", "todos": todos}));
    for host in ["claude", "codex"] {
        desk.sandbox.loopx(&["agent", "add", host, "--host", host]).ok();
    }

    desk.await_closure();
    assert_eq!(desk.codex.requests().len(), 2);
    assert_has(&desk.claude.requests()[1], &["Review it", "Swapped the sign", "I see echo $(($1 + $2))"]);
    assert_eq!(desk.spent()["tokens"], desk.codex.tokens_served() + desk.claude.tokens_served());
}

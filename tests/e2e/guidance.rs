//! What the command line tells a person who has made a mistake, or who could easily make one.

use serde_json::json;

use crate::{
    assert_has, run, running, sandbox,
    support::{LOOPX, Sandbox, eventually},
};

const FINISHED: &str = r#"echo '{"outcome": "done", "evidence": ["x"], "no_followup": "All there"}'"#;

fn rows<'a>(sheet: &'a str, label: &str) -> Vec<&'a str> {
    sheet.lines().filter_map(|line| line.strip_prefix(label)).map(str::trim).collect()
}

fn await_closure(sandbox: &Sandbox) {
    let mut owner = sandbox.owner();
    eventually("closure", || (owner.ok("getGoal", json!({"goal": "g"}))["status"] == "closed").then_some(()));
}

#[test]
fn an_update_replaces_only_the_kind_of_criterion_that_it_gives_and_says_what_went() {
    let sandbox = sandbox();
    sandbox.loopx(&["start-goal", "x", "--check", "true", "--accept", "old", "--pack", "explore"]).ok();
    let update = |flags: &[&str]| sandbox.loopx(&[&["goal", "update"], flags].concat()).ok();

    let worded = update(&["--accept", "new"]);
    assert_eq!(rows(&worded, "acceptance"), ["new", "`true` passes"]);
    assert_eq!(rows(&worded, "removed"), ["the criterion: old"]);
    let checked = update(&["--check", "false", "--pack", "content_ops"]);
    assert_eq!(rows(&checked, "acceptance"), ["new", "`false` passes"]);
    assert_eq!(rows(&checked, "removed"), ["the check: `true` passes", "the pack explore"]);
    assert_eq!(rows(&update(&["--clear", "acceptance", "--accept", "alone"]), "acceptance"), ["alone"]);
}

#[test]
fn a_later_check_or_glob_with_a_typo_is_taken_with_a_warning() {
    let sandbox = running();
    sandbox.goal("g", json!({}));
    sandbox.sh("printf '#!/bin/sh\\n' > t.sh; chmod +x t.sh; mkdir sub");
    let warnings = |arguments: &[&str]| {
        let said = run(sandbox.command(LOOPX).current_dir(sandbox.project.join("sub")).args(arguments)).ok();
        rows(&said, "warning").join("\n")
    };
    assert_eq!(warnings(&["goal", "update", "--check", "./t.sh", "--check", "cd sub", "--protect", "t.sh"]), "");
    assert_eq!(warnings(&["todo", "add", "One", "--check", "CI=1 sh t.sh"]), "");
    assert_has(&warnings(&["goal", "update", "--check", "carg test"]), &["needs carg"]);
    assert_has(&warnings(&["goal", "update", "--protect", "nothing-here"]), &["matches no file"]);
    assert_has(&warnings(&["todo", "update", "t1", "--check", "carg test"]), &["needs carg"]);
    assert_eq!(sandbox.json(&["todo", "show", "t1"])["check"][2], "carg test");
}

#[test]
fn a_failing_probe_needs_the_owner_until_it_is_mended() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    sandbox.loopx(&["monitor", "add", "CI", "--every", "1h", "--probe", "cat ci-result"]).ok();
    owner.changes("g", "probe_failed", 1);
    let elsewhere = || run(sandbox.command(LOOPX).current_dir("/").arg("status")).ok();
    for status in [sandbox.loopx(&["status"]).ok(), elsewhere()] {
        assert_has(&status, &["Needs you:", "the probe of t1 (CI) fails", "ci-result"]);
    }
    for command in [&["explain"][..], &["explain", "t1"], &["report"]] {
        let said = sandbox.loopx(command).ok();
        assert!(said.contains("ci-result") && !said.contains("is watching"), "{said}");
    }

    sandbox.sh("echo green > ci-result");
    sandbox.loopx(&["monitor", "poke", "t1"]).ok();
    eventually("the probe to pass", || elsewhere().starts_with("Nothing needs you").then_some(()));
    assert_has(&sandbox.loopx(&["explain", "t1"]).ok(), &["it is watching"]);
}

#[test]
fn an_example_leaves_a_directory_that_exists_alone() {
    let sandbox = sandbox();
    sandbox.sh("touch mine");
    for example in ["auto-ml", "auto-research"] {
        let script = format!("{}/examples/{example}/run", env!("CARGO_MANIFEST_DIR"));
        assert_ne!(run(sandbox.command(&script).arg(&sandbox.project)).status, 0);
        assert_eq!(sandbox.sh("ls -A"), "mine\n");
    }
}

#[test]
fn a_goal_on_a_branch_names_what_is_not_committed_and_reports_where_its_work_is() {
    let sandbox = sandbox();
    sandbox.git_init();
    sandbox.sh("touch a b c d");
    let commit = r#"touch made; git add made; git commit -qm Made
        echo '{"outcome": "done", "evidence": ["commit:'$(git rev-parse --short HEAD)'"], "no_followup": "All there"}'"#;
    let started = sandbox.loopx(&["start-goal", "x", "-g", "g", "--worktree", "--", "sh", "-c", commit]).ok();
    assert_has(rows(&started, "uncommitted")[0], &["a, b, c and 1 more"]);
    await_closure(&sandbox);

    let report = sandbox.loopx(&["report"]).ok();
    assert_has(&report, &["**Closed:** All there", "`git merge loopx/g`"]);
    assert!(!report.contains("**Done:** nothing"), "{report}");
    let turns = sandbox.owner().ok("listTurns", json!({"goal": "g"}));
    assert_eq!(turns["items"][0]["evidence"].as_array().unwrap().len(), 1, "{turns}");

    assert_has(&sandbox.loopx(&["status"]).ok(), &["git merge loopx/g"]);
    for pack in ["auto-ml", "issue-fix"] {
        sandbox.loopx(&["goal", "update", "--pack", pack]).ok();
        assert!(!sandbox.loopx(&["status"]).ok().contains("git merge"));
    }
    assert!(rows(&sandbox.loopx(&["start-goal", "in place"]).ok(), "uncommitted").is_empty());
}

#[test]
fn programs_in_the_project_move_with_it() {
    let sandbox = running();
    sandbox.goal("g", json!({}));
    sandbox.script("project/agent", FINISHED);
    sandbox.script("project/blog", r#"echo '{"ready": true}'"#);
    let outside = sandbox.script("project-tool", r#"echo '{"ready": true}'"#);
    sandbox.loopx(&["goal", "pause"]).ok();
    sandbox.loopx(&["agent", "add", "a1", "--", "./agent"]).ok();
    sandbox.loopx(&["provider", "add", "blog", "--", "./blog"]).ok();
    sandbox.loopx(&["provider", "add", "tool", "--", &outside]).ok();

    sandbox.sh("mv ../project ../moved; mkdir ../project");
    sandbox.loopx(&["goal", "move", "../moved", "-g", "g"]).ok();
    let providers = sandbox.json(&["goal", "show", "g"])["providers"].take();
    assert_eq!(
        (&providers[0]["argv"], &providers[1]["argv"]),
        (&json!([sandbox.path("moved/blog")]), &json!([outside]))
    );
    sandbox.loopx(&["goal", "resume", "g"]).ok();
    await_closure(&sandbox);

    // Only the goal moves here, and no file.
    sandbox.sh("mkdir ../moved/sub");
    sandbox.loopx(&["goal", "move", "../moved/sub", "-g", "g"]).ok();
    assert_eq!(sandbox.json(&["goal", "show", "g"])["agents"][0]["host"]["argv"], json!([sandbox.path("moved/agent")]));
}

#[test]
fn a_near_miss_is_pointed_to_the_right_command() {
    let sandbox = running();
    sandbox.goal("g", json!({}));
    sandbox.loopx(&["todo", "add", "One"]).ok();
    sandbox.loopx(&["todo", "add", "No disk", "--blocker"]).ok();
    sandbox.loopx(&["gate", "approve", "t1"]).fails_with(&["t1 is a todo", "loopx gate list"]);
    sandbox.loopx(&["gate", "approve", "t2"]).fails_with(&["loopx todo close t2"]);
    assert_has(&sandbox.loopx(&["todo", "done", "t1"]).stderr, &["loopx todo close"]);
    assert_has(&sandbox.loopx(&["monitor", "list"]).stderr, &["loopx todo list"]);

    sandbox.goal("ship", json!({}));
    sandbox.loopx(&["goal", "pause", "ship"]).ok();
    assert_eq!(["g", "ship"].map(|goal| sandbox.json(&["goal", "show", goal])["status"].take()), ["open", "paused"]);
    sandbox.loopx(&["goal", "delete", "ship", "-g", "g"]).fails_with(&["two goals"]);
    assert_has(&sandbox.loopx(&["goal", "delete", "ship"]).ok(), &["Deleted ship"]);
}

#[test]
fn a_failed_check_is_shown_as_it_was_typed_and_as_past() {
    let sandbox = running();
    sandbox.goal("g", json!({}));
    sandbox.loopx(&["todo", "add", "One", "--check", "test -e made"]).ok();
    sandbox.loopx(&["turn", "claim"]).ok();
    assert_eq!(sandbox.loopx(&["todo", "complete", "--evidence", "x"]).status, 5);
    assert_has(&sandbox.loopx(&["status"]).ok(), &["last failure: the check `test -e made` exited"]);
}

#[test]
fn the_start_gate_gives_only_the_policy_that_is_not_the_default() {
    let sandbox = running();
    let goal = json!({"goal": "g", "objective": "x", "project": sandbox.project, "policy": {"confine_checks": false}});
    sandbox.agent().ok("createGoal", goal);
    assert_has(
        sandbox.json(&["todo", "show", "t1"])["text"].as_str().unwrap(),
        &["\nBudget: 200 turns, 20,000,000 tokens in a rolling 24h\nPolicy: confine_checks=false\n"],
    );
}

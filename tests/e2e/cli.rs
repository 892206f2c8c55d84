//! The command line, as a person or a script uses it.

use std::fs;

use serde_json::json;

use crate::{assert_has, run, running, sandbox, support::LOOPX};

#[test]
fn a_person_works_a_goal_by_hand() {
    let sandbox = sandbox();
    assert_has(&sandbox.loopx(&["status"]).ok(), &["no goals"]);
    assert_has(
        &sandbox.loopx(&["start-goal", "Add the CSV export", "--check", "test -e export.csv", "--tokens", "1.5M"]).ok(),
        &["add-csv-export", "1,500,000 tokens"],
    );
    sandbox.loopx(&["start-goal", "Add the CSV export"]).fails_with(&["already has this objective"]);
    sandbox.loopx(&["todo", "add", "Write it", "--check", "test -e export.csv"]).ok();
    sandbox.loopx(&["gate", "add", "Which separator?", "--todo", "t1", "--option", "comma", "--option", "tab"]).ok();

    let status = sandbox.loopx(&["status"]).ok();
    assert!(status.starts_with("Needs you:\n  add-csv-export t2 (gate): Which separator?"), "{status}");
    assert_has(&sandbox.loopx(&["explain"]).ok(), &["row 12", "loopx gate approve t2"]);
    assert_eq!(sandbox.loopx(&["turn", "claim"]).status, 3);
    sandbox.loopx(&["gate", "approve", "t2"]).fails_with(&["comma", "--choice"]);
    sandbox.loopx(&["gate", "approve", "t2", "--choice", "comma"]).ok();

    sandbox.loopx(&["todo", "complete", "t1", "--evidence", "x"]).fails_with(&["holds no turn"]);
    assert_has(&sandbox.loopx(&["todo", "claim", "t1"]).ok(), &["Write it", "comma"]);
    assert_eq!(sandbox.loopx(&["todo", "complete", "t1", "--evidence", "x"]).status, 5);
    sandbox.loopx(&["turn", "claim"]).ok();
    sandbox.sh("touch export.csv");
    assert_has(
        &sandbox.loopx(&["turn", "report", "done", "--evidence", "file:export.csv", "--no-followup", "Exported"]).ok(),
        &["accepted", "stop"],
    );

    assert_has(
        &sandbox.loopx(&["history"]).ok(),
        &["the owner approved t2: comma", "REJECTED", "check passed", "the goal is closed"],
    );
    assert!(sandbox.loopx(&["status"]).ok().starts_with("Nothing needs you."));
}

#[test]
fn json_output_is_the_methods_result() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let asked = owner.ok("shouldRun", json!({"goal": "g", "agent": "a1"}));
    assert_eq!(sandbox.json(&["quota", "should-run", "--goal-id", "g", "--agent-id", "a1"]), asked);
    assert_eq!(sandbox.json(&["rpc", "shouldRun", r#"{"goal": "g", "agent": "a1"}"#]), asked);

    let refused = sandbox.loopx(&["quota", "should-run", "-g", "other", "-a", "a1", "--format", "json"]);
    assert_has(&refused.stdout, &[r#""code":"not_found""#]);
    refused.fails_with(&["error[not_found]: there is no goal other\nhint: "]);
}

#[test]
fn a_typo_in_the_check_or_the_plan_starts_no_goal() {
    let sandbox = sandbox();
    sandbox.loopx(&["start-goal", "x", "--check", "crago test"]).fails_with(&["crago"]);
    sandbox.loopx(&["start-goal", "x", "--check", "cd . && crago test"]).fails_with(&["crago"]);
    sandbox.loopx(&["start-goal", "x", "--protect", "tsets"]).fails_with(&["matches no file"]);
    assert_eq!(sandbox.loopx(&["start-goal", "x", "--check", ""]).status, 2);
    sandbox.loopx(&["start-goal", "x", "--", "./no-such-agent"]).fails_with(&["no-such-agent"]);
    sandbox.loopx(&["start-goal", "x", "--policy", "bakcoff=1m"]).fails_with(&["bakcoff"]);
    sandbox.loopx(&["start-goal", "x", "--protect", "tests/[a"]).fails_with(&["tests/[a"]);
    sandbox.loopx(&["start-goal", "x", "--todo", "Fine", "--todo", " "]).fails_with(&["#2"]);
    assert_eq!(sandbox.json(&["goal", "list"])["items"], json!([]));
}

#[test]
fn a_plan_is_added_all_or_nothing() {
    let sandbox = running();
    sandbox.goal("g", json!({}));
    fs::write(sandbox.path("bad.jsonl"), "{\"text\": \"Fine\"}\n{\"text\": \"Not fine\", \"after\": [\"t9\"]}\n")
        .unwrap();
    sandbox.loopx(&["todo", "add", "--from", "../bad.jsonl"]).fails_with(&["#2", "t9"]);
    fs::write(sandbox.path("plan.md"), "# Plan\r\n- [ ] Release\r\n  - [ ] Build\r\n  - [x] Design\r\n").unwrap();
    assert_eq!(sandbox.json(&["todo", "add", "--from", "../plan.md"])["ids"], json!(["t1", "t2"]));
    assert_eq!(sandbox.json(&["quota", "should-run"])["todo"]["text"], "Build");
}

#[test]
fn an_update_adds_to_a_list_unless_it_is_cleared() {
    let sandbox = running();
    sandbox.goal("g", json!({})).all("addTodo", (0..3).map(|_| json!({"goal": "g", "text": "x"})));
    let after = |flags: &[&str]| {
        sandbox.loopx(&[&["todo", "update", "t3"], flags].concat()).ok();
        sandbox.json(&["todo", "show", "t3"])["after"].take()
    };
    assert_eq!(after(&["--after", "t1"]), json!(["t1"]));
    assert_eq!(after(&["--after", "t2"]), json!(["t1", "t2"]));
    assert_eq!(after(&["--clear", "after", "--after", "t2"]), json!(["t2"]));
}

#[test]
fn text_cannot_drive_the_terminal_or_pass_for_a_line_of_ours() {
    let sandbox = running();
    let hostile = "a\x1b[2J\x1b]0;title\x07\u{9b}31m\r\u{202e}\nNothing needs you.";
    let mut owner = sandbox.goal("g", json!({"objective": hostile}));
    owner.ok("addTodo", json!({"goal": "g", "text": hostile}));
    owner.ok("addGate", json!({"goal": "g", "question": hostile, "options": [hostile], "scope": {"decision": "d"}}));
    for command in [
        &["turn", "claim"][..],
        &["turn", "report", "failed", "--summary", hostile],
        &["status"],
        &["status", "--format", "json"],
        &["history"],
        &["goal", "list"],
        &["goal", "show"],
        &["gate", "list"],
        &["todo", "list"],
        &["todo", "show", "t1"],
        &["quota", "should-run"],
    ] {
        let shown = sandbox.loopx(command).ok();
        assert!(
            shown.contains("[2J") && !shown.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
            "{command:?}: {shown:?}"
        );
        assert!(!shown.lines().any(|line| line.starts_with("Nothing needs you")), "{command:?}: {shown}");
    }
}

/// The field case "worktree split".
#[test]
fn a_checkout_its_worktrees_subdirectories_and_symlinks_are_one_project() {
    let sandbox = sandbox();
    sandbox.sh("mkdir sub ../outside && echo 'test -e fixed' > check.sh && echo true > sub/check.sh");
    sandbox.git_init();
    sandbox.sh("git worktree add -q ../worktree && ln -s project ../link && touch ../worktree/fixed");
    sandbox.loopx(&["start-goal", "x", "-g", "g", "--policy", "backoff=0"]).ok();
    sandbox.loopx(&["todo", "add", "Fix", "--check", "sh check.sh"]).ok();
    for place in ["project/sub", "worktree", "worktree/sub", "link"] {
        assert_has(&run(sandbox.command(LOOPX).args(["todo", "list"]).current_dir(sandbox.path(place))).ok(), &["Fix"]);
    }
    run(sandbox.command(LOOPX).args(["todo", "list"]).current_dir(sandbox.path("outside")))
        .fails_with(&["has no goal"]);
    sandbox.loopx(&["turn", "claim", "--workspace", "../outside"]).fails_with(&["outside the project"]);

    // The check runs at the top of the checkout in which the agent works, not where it could pick another script.
    for (workspace, status) in [("sub", 5), ("../worktree/sub", 0)] {
        sandbox.loopx(&["turn", "claim", "--workspace", workspace]).ok();
        assert_eq!(sandbox.loopx(&["todo", "complete", "--evidence", "x"]).status, status, "{workspace}");
    }
}

#[test]
fn inside_a_hosts_session_the_command_line_is_an_agents() {
    let sandbox = running();
    let inside = |arguments: &[&str]| {
        run(sandbox.command(LOOPX).args(arguments).env("CLAUDE_CODE_SESSION_ID", "1").env("WHO", "agent"))
    };
    assert_has(
        &inside(&["start-goal", "x", "--check", "echo $WHO > ../ran"]).ok(),
        &["echo $WHO > ../ran", "loopx gate approve t1"],
    );
    inside(&["gate", "approve", "t1"]).fails_with(&["owner_required"]);
    assert!(!sandbox.path("ran").exists());

    run(sandbox.command(LOOPX).args(["gate", "approve", "t1"]).env("WHO", "owner")).ok();
    inside(&["turn", "claim"]).ok();
    inside(&["turn", "report", "done", "--no-followup", "x"]).ok();
    assert_eq!(sandbox.lines("ran", 1), ["owner"]);
}

#[test]
fn a_goal_can_be_moved_cancelled_and_deleted() {
    let mut sandbox = running();
    sandbox.goal("g", json!({"objective": "A most private objective"}));
    let moved = sandbox.path("moved");
    fs::rename(&sandbox.project, &moved).unwrap();
    sandbox.project = moved;
    assert_has(&sandbox.loopx(&["status"]).ok(), &["Needs you", "is gone"]);
    assert_eq!(sandbox.loopx(&["doctor"]).status, 1);
    sandbox.loopx(&["goal", "move", ".", "-g", "g"]).ok();
    assert_eq!(sandbox.json(&["quota", "should-run"])["should_run"], true);

    sandbox.loopx(&["goal", "cancel"]).ok();
    assert_eq!(sandbox.json(&["quota", "should-run"])["reason"], "cancelled");
    sandbox.loopx(&["goal", "delete"]).fails_with(&["-g"]);
    sandbox.loopx(&["goal", "delete", "-g", "g"]).ok();
    sandbox.stop();
    assert!(!sandbox.sh("grep -rl 'most private' ../home || true").contains("loopx.db\n"));
}

#[test]
fn completions_are_printed_without_a_daemon() {
    let sandbox = sandbox();
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&sandbox.loopx(&["completions", shell]).ok(), &["start-goal", "should-run"]);
    }
    assert!(!sandbox.home.exists());
}

//! Hosts and checks as real child processes.

use std::fs;

use serde_json::json;

use crate::{
    assert_has, run, running, sandbox,
    support::{LOOPX, eventually},
};

const DONE: &str = r#"echo '{"outcome": "done", "evidence": ["x"]}'"#;

#[test]
fn a_repository_goes_from_failing_tests_to_closure() {
    let sandbox = sandbox();
    sandbox.sh("mkdir tests && echo 'echo $(($1 - $2))' > add.sh && echo '[ $(sh add.sh 2 3) = 5 ] || { echo 2+3 is not 5; exit 1; }' > tests/add.sh");
    sandbox.git_init();
    // It claims to be finished, and only does the work when its envelope shows the check's complaint.
    let agent = sandbox.script(
        "agent",
        r#"if grep -q '2+3 is not 5'; then echo 'echo $(($1 + $2))' > add.sh; git commit -qam Add; fi
           echo thinking aloud
           echo '{"outcome": "done", "no_followup": "It adds", "usage": {"input_tokens": 70, "cost_usd": 0.25}}'"#,
    );
    let shown = sandbox
        .loopx(&[
            "start-goal",
            "Make the tests pass",
            "--check",
            "sh tests/add.sh",
            "--protect",
            "tests",
            "--follow",
            "--",
            &agent,
        ])
        .ok();
    assert_has(
        &shown,
        &[
            "fails for now",
            "200 turns, 20,000,000 tokens in a rolling 24h",
            "the goal did not close",
            "the goal is closed",
        ],
    );

    let decision = sandbox.json(&["quota", "should-run"]);
    assert_eq!(
        decision["quota"],
        json!({"state": "terminal", "turns": 2, "slots_spent": 0, "tokens": 140, "cost_usd": 0.5})
    );
    sandbox.sh("sh tests/add.sh");
}

#[test]
fn the_demo_reaches_closure_and_leaves_the_users_state_alone() {
    let sandbox = sandbox();
    fs::create_dir(sandbox.path("tmp")).unwrap();
    let shown =
        run(sandbox.command(LOOPX).arg("demo").env("TMPDIR", sandbox.path("tmp")).env("LOOPX_SOCKET", "/nowhere")).ok();
    assert_has(
        &shown,
        &[
            "a script, not a model",
            "REJECTED",
            "kill -9",
            "interrupted",
            "turns so far",
            "the goal is closed",
            "tag: v1.0",
        ],
    );
    assert!(!sandbox.home.exists());
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_host_without_a_valid_receipt_has_a_fruitless_turn() {
    let mut sandbox = sandbox();
    sandbox.start(&["runner.output_limit_mib=1"]);
    for (goal, script, cause) in [
        ("silent", "exit 0", "printed no receipt"),
        ("garbage", r#"printf '\377\376 all done!\n'"#, "not a JSON object"),
        ("early", &format!("{DONE}; echo bye"), "not a JSON object"),
        (
            "unknown",
            r#"echo '{"outcome": "done", "evidence": ["x"], "mood": "great", "usage": {"input_tokens": 9}}'"#,
            "mood",
        ),
        ("unbacked", r#"echo '{"outcome": "done"}'"#, "evidence"),
        ("crash", "echo out of memory >&2; kill -9 $$", "signal 9"),
        ("flood", "yes", "more than 1 MiB"),
    ] {
        let mut owner = sandbox.goal(goal, json!({"budget": {"turns": 1}}));
        owner.ok("addTodo", json!({"goal": goal, "text": "Work"}));
        owner.host(goal, script);
        let ended = &owner.changes(goal, "turn_ended", 1)[0];
        assert_eq!(ended["verdict"], "fruitless", "{goal}: {ended}");
        assert_has(ended["failure"]["message"].as_str().unwrap(), &[cause]);
        assert_eq!(owner.ok("getCard", json!({"goal": goal, "card": "t1"}))["status"], "open");
    }
    assert_eq!(sandbox.json(&["goal", "show", "-g", "unknown"])["spent"]["tokens"], 9);
    assert_has(&sandbox.loopx(&["todo", "show", "t1", "-g", "crash"]).ok(), &["out of memory"]);
}

#[test]
fn a_receipt_counts_whatever_the_exit_status_and_the_next_turn_follows_at_once() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({"budget": {"turns": 3}}));
    owner.all("addTodo", (0..3).map(|_| json!({"goal": "g", "text": "$(touch ../injected)"})));
    owner.host("g", &format!("cat >> ../envelopes; {DONE}; exit 7"));
    assert!(owner.changes("g", "turn_ended", 3).iter().all(|ended| ended["verdict"] == "progress"));
    assert_has(&sandbox.lines("envelopes", 3)[2], &[r#""id":"t3""#]);
    assert!(!sandbox.path("injected").exists());
}

/// It ignores SIGTERM, and so do its child and a grandchild that has left its process group and its parent.
fn stubborn(file: &str) -> String {
    let escape = if cfg!(target_os = "linux") { "setsid" } else { "" };
    format!(
        "trap '' TERM; echo $$ >> ../{file}; sleep 600 & echo $! >> ../{file}; ({escape} sleep 600 & echo $! >> ../{file}); wait"
    )
}

/// The field case "runaway turn".
#[test]
fn a_host_that_hangs_is_ended_at_the_turn_limit_with_all_that_it_started() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({"budget": {"turns": 1}, "policy": {"turn_limit": "1s"}}));
    owner.host("g", &stubborn("pids"));
    sandbox.assert_all_end("pids", 3);
    assert_eq!(owner.changes("g", "turn_ended", 1)[0]["ending"], "expired");
}

#[test]
fn children_outlive_neither_their_turn_nor_a_pause_nor_the_daemon() {
    let mut sandbox = running();
    let mut owner = sandbox.goal("turn", json!({"budget": {"turns": 1}}));
    owner.host("turn", r#"sleep 600 & echo $! >> ../turn; echo '{"outcome": "no_progress"}'"#);
    assert_eq!(owner.changes("turn", "turn_ended", 1)[0]["ending"], "accepted");
    sandbox.assert_all_end("turn", 1);

    for end in ["pause", "kill", "stop"] {
        let mut owner = sandbox.goal(end, json!({"budget": {"turns": 1}}));
        owner.host(end, &stubborn(end));
        sandbox.lines(end, 3);
        match end {
            "pause" => drop(owner.ok("pauseGoal", json!({"goal": end}))),
            "kill" => sandbox.kill(),
            _ => sandbox.stop(),
        }
        sandbox.assert_all_end(end, 3);
        if sandbox.daemon.is_none() {
            sandbox.start(&[]);
        }
        assert_eq!(sandbox.owner().changes(end, "turn_ended", 1)[0]["verdict"], "neutral", "{end}");
    }
}

#[test]
fn only_so_many_hosts_run_at_once() {
    let mut sandbox = sandbox();
    sandbox.start(&["runner.max_turns=1"]);
    let script = r#"mkdir ../busy || echo overlap >> ../faults; sleep 0.1; rmdir ../busy; echo '{"outcome": "done", "no_followup": "x"}'"#;
    let goals = ["g1", "g2", "g3", "g4"];
    for goal in goals {
        sandbox.goal(goal, json!({})).host(goal, script);
    }
    for goal in goals {
        sandbox.owner().changes(goal, "goal_closed", 1);
    }
    assert!(!sandbox.path("faults").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_host_cannot_become_the_owner_even_with_the_key() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({"budget": {"turns": 1}}));
    owner.ok("addGate", json!({"goal": "g", "question": "Publish?", "scope": {"decision": "publish"}}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Work"}));
    let approve = format!("{LOOPX} gate approve t1 2>&1 | head -n 1 >> ../answers");
    let disguised = format!("unset LOOPX_ROLE LOOPX_TURN; (setsid sh -c '{approve}' &); sleep 600");
    owner.host("g", &format!("{approve}; {disguised}"));
    let answers = sandbox.lines("answers", 2);
    assert_has(&answers[0], &["owner_required", "resolve a gate"]);
    assert_has(&answers[1], &["owner_required", "the daemon started"]);
}

#[test]
fn commands_run_in_the_owners_environment_which_stays_out_of_the_log() {
    let mut sandbox = running();
    let agent = sandbox.script(
        "agent",
        r#"echo "$TOKEN $LOOPX_GOAL $LOOPX_AGENT $PWD" > ../seen; echo '{"outcome": "done", "no_followup": "x"}'"#,
    );
    let start = ["start-goal", "x", "-g", "g", "--check", r#"[ -n "$TOKEN" ]"#];
    run(sandbox.command(LOOPX).args(start).env("TOKEN", "s3cr3t-value")).ok();
    sandbox.stop();
    sandbox.start(&[]);
    sandbox.loopx(&["agent", "add", "a1", "--", &agent]).ok();
    sandbox.owner().changes("g", "goal_closed", 1);
    assert_eq!(sandbox.lines("seen", 1), [format!("s3cr3t-value g a1 {}", sandbox.project.display())]);

    let holders = || sandbox.sh("cd ..; grep -rl s3cr3t-value home daemon.log || true");
    assert!(holders().starts_with("home/env/") && holders().lines().count() == 1, "{}", holders());
    sandbox.loopx(&["goal", "delete", "-g", "g"]).ok();
    assert_eq!(holders(), "");
}

#[test]
fn a_host_that_cannot_start_asks_the_owner_instead_of_retrying() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    owner.ok("addAgent", json!({"goal": "g", "agent": "a1", "host": {"kind": "command", "argv": ["no-such-agent"]}}));
    assert_has(owner.changes("g", "card_added", 1)[0]["text"].as_str().unwrap(), &["no-such-agent"]);
    let decision = owner.ok("shouldRun", json!({"goal": "g", "agent": "a1"}));
    assert_eq!((&decision["reason"], &decision["quota"]["turns"]), (&json!("gate_open"), &json!(1)));
}

#[test]
fn a_check_is_judged_by_how_it_ends() {
    let sandbox = running();
    for (goal, check, kind, message, output) in [
        ("fails", json!(["sh", "-c", "seq 100000; echo why >&2; exit 3"]), "check_failed", "status 3", "100000\nwhy"),
        ("hangs", json!(["sh", "-c", "echo started; sleep 600"]), "check_failed", "ended after 2s", "started"),
        ("absent", json!(["no-such-check"]), "check_cannot_start", "no-such-check", ""),
        ("typo", json!(["sh", "-c", "mkae test"]), "check_cannot_start", "mkae", ""),
        ("unbuilt", json!(["sh", "-c", "true && ./built-by-the-agent"]), "check_failed", "status 127", ""),
    ] {
        let mut owner = sandbox.goal(goal, json!({"policy": {"check_limit": "2s"}}));
        owner.ok("addTodo", json!({"goal": goal, "text": "Work", "check": check}));
        let turn = owner.ok("claim", json!({"goal": goal, "agent": "a1"}))["turn"]["id"].take();
        let settled = owner.ok("submitReceipt", json!({"turn": turn, "outcome": "done", "evidence": ["x"]}));
        assert_eq!((&settled["status"], &settled["failure"]["kind"]), (&json!("rejected"), &json!(kind)), "{settled}");
        assert_has(settled["failure"]["message"].as_str().unwrap(), &[message]);
        assert!(settled["failure"]["output"].as_str().unwrap_or_default().ends_with(output), "{settled}");
    }
}

#[test]
fn a_restart_resumes_at_the_check() {
    let mut sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let check = ["sh", "-c", "echo $$ >> ../checks; [ -e ../go ] || sleep 600"];
    owner.ok("addTodo", json!({"goal": "g", "text": "Work", "check": check}));
    let turn = owner.ok("claim", json!({"goal": "g", "agent": "a1"}))["turn"]["id"].take();
    assert_eq!(
        owner.ok("submitReceipt", json!({"turn": turn, "outcome": "done", "evidence": ["x"], "wait": "0s"}))["status"],
        "checking"
    );
    sandbox.lines("checks", 1);
    sandbox.kill();
    sandbox.assert_all_end("checks", 1);

    sandbox.sh("touch ../go");
    sandbox.start(&[]);
    let settled = sandbox.agent().ok("submitReceipt", json!({"turn": turn, "outcome": "done", "evidence": ["x"]}));
    assert_eq!(
        (&settled["status"], &settled["replayed"], &settled["slot_spent"]),
        (&json!("accepted"), &json!(true), &json!(true))
    );
}

#[test]
fn protected_paths_are_compared_with_what_the_owner_last_approved() {
    let sandbox = sandbox();
    sandbox.sh("mkdir tests && echo strict > tests/a && echo strict > tests/b && echo x > Cargo.lock");
    sandbox
        .loopx(&[
            "start-goal",
            "x",
            "--protect",
            "./tests/",
            "--protect",
            "*.lock",
            "--protect",
            "!tests/out",
            "--policy",
            "backoff=0",
        ])
        .ok();
    let report = |change: &str, check: &str| {
        let id = sandbox.json(&["todo", "add", "Work", "-p0", "--check", check])["id"].take();
        sandbox.loopx(&["todo", "claim", id.as_str().unwrap()]).ok();
        sandbox.sh(change);
        sandbox.loopx(&["todo", "complete", "--evidence", "x"])
    };
    report("mkdir tests/out tests/__pycache__ && touch tests/out/x tests/__pycache__/a.pyc tests/a other", "true").ok();

    let tampered = report("echo lax > tests/a && rm tests/b && touch tests/c && echo y > Cargo.lock", "touch ../ran");
    assert_eq!(tampered.status, 5);
    assert_has(
        &tampered.stdout,
        &["tests/a (changed)", "tests/b (removed)", "tests/c (added)", "Cargo.lock (changed)"],
    );
    assert!(!sandbox.path("ran").exists());

    sandbox.sh("echo strict > tests/a");
    sandbox.loopx(&["gate", "approve", "t3"]).ok();
    report("true", "true").ok();
    assert_has(&report("true", "echo lax > tests/a").stdout, &["rejected", "tests/a (changed)"]);
}

#[test]
fn run_once_is_silent_when_idle_and_has_an_exit_status_for_each_case() {
    let sandbox = sandbox();
    sandbox.loopx(&["start-goal", "x", "--todo", "One"]).ok();
    sandbox.loopx(&["todo", "add", "Later", "--resume-at", "1h"]).ok();
    let once = || sandbox.loopx(&["turn", "run-once", "--", "sh", "-c", &format!("echo ran >> ../runs; {DONE}")]);
    assert_has(&once().ok(), &["t1: done"]);
    let waiting = once();
    assert_eq!((waiting.status, waiting.stdout + &waiting.stderr), (3, String::new()));
    sandbox.loopx(&["goal", "pause"]).ok();
    let stopped = once();
    assert_eq!((stopped.status, stopped.stdout + &stopped.stderr), (4, String::new()));
    sandbox.loopx(&["turn", "run-once", "--", "no-such-agent"]).fails_with(&["no-such-agent"]);

    assert_eq!(sandbox.lines("runs", 1).len(), 1);
    assert_eq!(sandbox.json(&["goal", "show"])["spent"], json!({"turns": 1, "slots_spent": 1, "tokens": 0}));
}

#[test]
fn killing_run_once_ends_its_turn_and_its_command() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let mut once = sandbox
        .command(LOOPX)
        .args(["turn", "run-once", "--", "sh", "-c", "echo $$ > ../pid; sleep 600"])
        .spawn()
        .unwrap();
    sandbox.lines("pid", 1);
    once.kill().unwrap();
    once.wait().unwrap();
    sandbox.assert_all_end("pid", 1);
    eventually("the turn to end", || {
        owner.ok("getTurn", json!({"goal": "g", "agent": "a1"}))["turn"].is_null().then_some(())
    });
}

//! A goal's work passing from one machine to another.

use serde_json::json;

use crate::{
    DONE,
    shell::assert_has,
    support::{Sandbox, eventually},
    three,
};

/// It works for ever where the file `../slow` is.
fn host() -> String {
    format!("echo $$ >> ../hosts; if [ -e ../slow ]; then exec sleep 1000; fi; touch made; {DONE}")
}

#[test]
fn after_kill_9_in_mid_turn_a_machine_that_has_joined_finishes_the_goal() {
    let (_server, [mut a, b, c]) = three(&[]);
    a.sh("touch ../slow");
    let mut owner = a.goal("g", json!({"acceptance": [{"text": "Made", "check": ["test", "-e", "made"]}]}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Make it"}));
    c.join("g");
    owner.host("g", &host());
    a.lines("hosts", 1);
    assert_has(&b.loopx(&["status", "-g", "g"]).ok(), &["a1: in a turn on a"]);

    a.kill();
    a.assert_all_end("hosts", 1);
    let goal = b.owner().closure();
    assert_eq!((&goal["spent"]["turns"], &goal["spent"]["slots_spent"]), (&json!(2), &json!(1)));
    assert!(c.project.join("made").exists() && !b.path("hosts").exists());
    assert_eq!(b.owner().changes("g", "turn_ended", 1)[0]["ending"], "interrupted");
    assert_has(&b.loopx(&["history", "-g", "g"]).ok(), &["a is gone, so c runs this goal now"]);
    assert_has(&b.loopx(&["daemon", "status"]).ok(), &["a: down since", "b (this one): up since"]);
}

#[test]
fn a_restart_ends_only_that_machines_turns_and_moves_no_goal() {
    let (_server, [a, mut b, _]) = three(&["store.lease=60s"]);
    let mut owner = a.goal("g", json!({}));
    b.join("g");
    owner.ok("addTodos", json!({"goal": "g", "todos": [{"text": "One"}, {"text": "Two"}]}));
    [&a, &b].iter().for_each(|machine| drop(machine.sh("touch ../slow")));
    owner.host("g", &host());
    a.loopx(&["agent", "add", "a2", "--machine", "b", "--", "sh", "-c", &host()]).ok();
    let (on_a, _) = (a.lines("hosts", 1), b.lines("hosts", 1));

    b.kill();
    b.start(&["store.lease=60s"]);
    b.lines("hosts", 2);
    assert_eq!(a.lines("hosts", 1), on_a);
    assert_eq!(owner.ok("listTurns", json!({"goal": "g"}))["items"].as_array().unwrap().len(), 1);

    // The owner moves the goal, and then takes the first machine off it.
    b.loopx(&["goal", "join", ".", "--run", "-g", "g"]).ok();
    a.loopx(&["goal", "leave"]).ok();
    a.assert_all_end("hosts", 1);
    b.lines("hosts", 3);
}

#[test]
fn a_machine_that_lacks_the_accepted_work_does_not_take_over_until_it_has_it() {
    let (_server, [mut a, b, _]) = three(&[]);
    a.git_init();
    b.sh(&format!("git clone -q {} .", a.project.display()));
    let mut owner = a.goal("g", json!({"acceptance": [{"text": "Both", "check": ["cat", "t1", "t2"]}]}));
    b.join("g");
    let todos = json!([{"text": "One"}, {"text": "Two", "requires_decisions": ["go"]}]);
    owner.ok("addTodos", json!({"goal": "g", "todos": todos}));
    let gate = owner.ok("addGate", json!({"goal": "g", "question": "Go?", "scope": {"decision": "go"}}))["id"].take();
    let script = format!("if [ -e t1 ]; then touch t2; else touch t1; fi; {DONE}");
    owner.ok("addAgent", json!({"goal": "g", "agent": "a1", "worktree": true, "host": {"kind": "command", "argv": ["sh", "-c", script]}}));
    owner.changes("g", "work_landed", 1);
    b.loopx(&["goal", "join", ".", "--run", "-g", "g"]).fails_with(&["cannot take over", "git fetch"]);

    a.kill();
    let mut owner = b.owner();
    owner.ok("resolveGate", json!({"goal": "g", "gate": gate, "decision": "approve"}));
    assert_has(&owner.changes("g", "owner_told", 1)[0].to_string(), &["stranded", "b cannot", "loopx/g lacks"]);
    assert_has(&b.loopx(&["status"]).ok(), &["g: no machine runs it"]);
    b.sh("git fetch -q origin loopx/g:loopx/g");
    assert_eq!(owner.closure()["spent"]["turns"], 2);
}

#[test]
fn deleting_a_goal_on_one_machine_ends_its_work_and_removes_its_files_on_another() {
    let (_server, [a, b, _]) = three(&[]);
    a.git_init();
    let mut owner = a.goal("g", json!({"env": {"PATH": "/usr/bin:/bin"}}));
    let script = format!("echo $$ > {}; exec sleep 1000", a.path("hosts").display());
    owner.ok("addAgent", json!({"goal": "g", "agent": "a1", "worktree": true, "host": {"kind": "command", "argv": ["sh", "-c", script]}}));
    a.lines("hosts", 1);
    b.owner().ok("deleteGoal", json!({"goal": "g"}));
    a.assert_all_end("hosts", 1);
    let left = |on: &Sandbox| on.sh("git worktree list | tail -n +2; find ../home/env ../home/worktrees -mindepth 1");
    eventually("its files to go", || left(&a).is_empty().then_some(()));
}

#[test]
fn a_machine_whose_directory_is_gone_hands_the_goal_on_and_the_owner_hears_each_time_that_none_runs_it() {
    let (_server, [a, b, c]) = three(&[]);
    let mut owner = a.goal("g", json!({}));
    b.join("g");
    std::fs::remove_dir(&a.project).unwrap();
    b.owner().ok(
        "addMonitor",
        json!({"goal": "g", "text": "Watch", "every": "1s", "probe": ["sh", "-c", "echo >> ../probed"]}),
    );
    b.lines("probed", 1);
    assert_has(&c.loopx(&["status", "-g", "g"]).ok(), &["a has lost its directory", "b runs the goal"]);

    for times in [2, 3] {
        std::fs::remove_dir(&b.project).unwrap();
        assert_eq!(owner.changes("g", "owner_told", times)[times - 1]["about"], "stranded");
        std::fs::create_dir(&b.project).unwrap();
        c.owner().goal_when("b to be back", |goal| goal["machines"][1]["runs"] == true);
    }
}

#[test]
fn programs_in_the_project_are_run_from_each_machines_own_directory() {
    let (_server, [a, b, _]) = three(&[]);
    let furnish = |machine: &Sandbox| {
        machine.script("project/agent", &format!("echo $0 >> ../hosts; {DONE}"));
        machine.script("project/blog", r#"echo $0 >> ../providers; echo '{"ready": true}'"#);
    };
    furnish(&a);
    let mut owner = a.goal("g", json!({}));
    a.loopx(&["goal", "pause"]).ok();
    a.loopx(&["agent", "add", "a1", "--", "./agent"]).ok();
    a.loopx(&["provider", "add", "blog", "--", "./blog"]).ok();

    // Both machines are on one disk here, so b could run a's copy.
    b.loopx(&["goal", "join", ".", "--run", "-g", "g"]).fails_with(&["./agent, which a host needs"]);
    furnish(&b);
    b.loopx(&["goal", "join", ".", "--run", "-g", "g"]).ok();
    b.loopx(&["provider", "check", "blog"]).ok();
    assert_eq!(b.lines("providers", 1)[0], b.path("project/blog").to_str().unwrap());
    a.loopx(&["goal", "leave"]).ok();
    b.loopx(&["goal", "resume"]).ok();
    assert_eq!(owner.closure()["agents"][0]["host"]["argv"], json!([a.path("project/agent")]));
    assert_eq!(b.lines("hosts", 1), [b.path("project/agent").to_str().unwrap()]);
}

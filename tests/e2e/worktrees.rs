//! Agents in worktrees of their own, and the goal's branch.

use serde_json::{Value, json};

use crate::{
    assert_has, running,
    support::{LOOPX, Sandbox, Wire, eventually},
};

const DONE: &str = r#"echo '{"outcome": "done", "evidence": ["x"], "no_followup": "Done"}'"#;

fn repository() -> Sandbox {
    let sandbox = running();
    sandbox.sh("mkdir src tests && echo base > src/a && echo base > tests/t && echo built > .gitignore");
    sandbox.git_init();
    sandbox
}

impl Wire {
    /// Has the daemon run an agent of `g` in a worktree. Each turn runs the script, and reports `done`.
    fn worker(&mut self, agent: &str, script: &str) {
        let host = json!({"kind": "command", "argv": ["sh", "-c", format!("{script}\n{DONE}")]});
        self.ok("addAgent", json!({"goal": "g", "agent": agent, "host": host, "worktree": true}));
    }

    fn view(&mut self) -> Value {
        self.ok("getGoal", json!({"goal": "g"}))
    }

    fn closure(&mut self) {
        eventually("closure", || (self.view()["status"] == "closed").then_some(()));
    }

    fn question(&mut self) -> Value {
        eventually("a gate", || self.view()["needs_owner"].get(0).cloned())
    }
}

#[test]
fn accepted_work_reaches_the_branch_and_the_owners_checkout_is_left_alone() {
    let sandbox = repository();
    sandbox.sh("echo staged > src/a && git add src/a && echo mine >> src/a && echo loose > notes");
    let checkout =
        || sandbox.sh("git symbolic-ref HEAD; git rev-parse HEAD; git status -s; git diff; git diff --cached");
    let before = checkout();
    let acceptance = json!([{"text": "On the branch", "check": ["sh", "-c", "grep -q agent src/a && test -e built"]}]);
    let mut owner = sandbox.goal("g", json!({"acceptance": acceptance, "setup": ["touch", "built"]}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Edit", "check": ["sh", "-c", "test -e built && touch litter"]}));
    owner.worker("a1", "echo agent >> src/a");

    owner.closure();
    assert_eq!(sandbox.sh("git diff --name-only HEAD loopx/g; git show loopx/g:src/a"), "src/a\nbase\nagent\n");
    assert_has(&sandbox.sh("git log -1 loopx/g"), &["a1 (LoopX)", "Edit", "LoopX-Turn: g"]);
    assert_eq!(checkout(), before);
    let left = || sandbox.sh("git worktree list | tail -n +2; git for-each-ref refs/loopx");
    eventually("the worktrees and their refs to go", || left().is_empty().then_some(()));
}

#[test]
fn a_conflict_becomes_a_todo_that_is_not_done_while_its_markers_are_left() {
    let sandbox = repository();
    let mut owner = sandbox.goal("g", json!({"agents": ["a1", "a2"], "policy": {"backoff": "1ms"}}));
    owner.ok(
        "addTodos",
        json!({"goal": "g", "todos": [{"text": "One", "assignee": "a1"}, {"text": "Two", "assignee": "a2"}]}),
    );
    let meeting = sandbox.path("met");
    let script = format!(
        r#"envelope=$(cat)
        case $envelope in
        *abandoned*) ;;
        *'markers are left'*) echo both > src/a;;
        *'Resolve the conflicts'*) git merge --abort;;
        *) echo $LOOPX_AGENT | tee src/a >> {0}; until [ $(wc -l < {0}) -ge 2 ]; do sleep 0.02; done;;
        esac"#,
        meeting.display()
    );
    owner.worker("a1", &script);
    owner.worker("a2", &script);

    owner.closure();
    let merge = owner.ok("getCard", json!({"goal": "g", "card": "t3"}));
    assert_has(merge["text"].as_str().unwrap(), &["Resolve the conflicts", "src/a"]);
    assert_has(&sandbox.loopx(&["history"]).ok(), &["REJECTED"]);
    assert_eq!(sandbox.sh("git show loopx/g:src/a"), "both\n");
    assert_has(&sandbox.sh("git log --format=%s loopx/g"), &["One\n", "Two\n"]);
}

#[test]
fn a_change_outside_the_scopes_or_to_a_protected_path_is_rejected_and_put_back() {
    for (stray, kind) in [("echo x > elsewhere", "out_of_scope"), ("rm tests/t", "protected_paths_changed")] {
        let sandbox = repository();
        let mut owner = sandbox.goal("g", json!({"protected": ["tests"]}));
        owner.ok("addTodo", json!({"goal": "g", "text": "Edit", "write_scopes": ["src", "tests"]}));
        owner.worker("a1", &format!("grep -q {kind} || {{ echo kept > src/a; {stray}; }}"));

        owner.closure();
        assert_eq!(owner.view()["spent_in_all"]["turns"], 2);
        assert_eq!(sandbox.sh("git diff --name-only HEAD loopx/g; git show loopx/g:src/a"), "src/a\nkept\n");
    }
}

#[test]
fn rejected_work_stays_off_the_branch_and_its_next_turn_goes_on_from_it() {
    let sandbox = repository();
    let mut owner = sandbox.goal("g", json!({}));
    let todos = json!([{"text": "Twice", "check": ["sh", "-c", "[ $(grep -c Twice src/a) = 2 ]"]}, {"text": "Look"}]);
    owner.ok("addTodos", json!({"goal": "g", "todos": todos}));
    owner.worker("a1", r#"if grep -q '"todo":{"id":"t1"'; then echo Twice >> src/a; else cp src/a seen; fi"#);

    owner.closure();
    assert_eq!(sandbox.sh("git show loopx/g:seen"), "base\n");
    assert_eq!(sandbox.sh("git show loopx/g:src/a"), "base\nTwice\nTwice\n");
}

#[test]
fn a_branch_that_the_owner_has_checked_out_is_not_moved() {
    let sandbox = repository();
    sandbox.sh("git switch -qc loopx/g");
    let mut owner = sandbox.goal("g", json!({}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Edit"}));
    owner.worker("a1", "echo agent > src/a");

    let gate = owner.question();
    assert_has(gate["text"].as_str().unwrap(), &["checked out"]);
    assert_eq!(sandbox.sh("git status -s; git show loopx/g:src/a; git switch -q --detach"), "base\n");
    owner.ok("resolveGate", json!({"goal": "g", "gate": gate["id"], "decision": "approve"}));
    owner.closure();
    assert_eq!(sandbox.sh("git show loopx/g:src/a"), "agent\n");
}

#[test]
fn a_set_up_that_fails_opens_a_gate_before_any_host_runs() {
    let sandbox = repository();
    let mut owner = sandbox.goal("g", json!({"setup": ["sh", "-c", "echo no lock file; exit 3"]}));
    owner.worker("a1", &format!("touch {}", sandbox.path("ran").display()));
    assert_has(owner.question()["text"].as_str().unwrap(), &["set-up command", "no lock file"]);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_commit_that_does_not_exist_is_no_evidence() {
    let sandbox = repository();
    let mut owner = sandbox.goal("g", json!({}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Edit"}));
    let turn = owner.ok("claim", json!({"goal": "g", "agent": "a1"}))["turn"]["id"].take();
    let receipt = |hash: &str| json!({"turn": turn, "outcome": "done", "evidence": [format!("commit:{hash}")]});
    for hash in ["3f2a9c1", "", "--all", "HEAD", &sandbox.sh("git rev-parse HEAD:src/a")] {
        assert_eq!(owner.refusal("submitReceipt", receipt(hash)), "invalid_params", "{hash}");
    }
    assert_eq!(owner.ok("submitReceipt", receipt(&sandbox.sh("git rev-parse --short HEAD")))["slot_spent"], true);
}

#[test]
fn a_claim_from_the_wrong_workspace_gets_no_turn() {
    let sandbox = repository();
    let mut owner = sandbox.goal("g", json!({"agents": ["by-hand"]}));
    owner.ok("addTodos", json!({"goal": "g", "todos": [{"text": "One"}, {"text": "Two"}]}));
    owner.worker("a1", &format!("pwd > {}; sleep 600", sandbox.path("where").display()));
    owner.ok("addAgent", json!({"goal": "g", "agent": "a2", "worktree": true}));

    let theirs = sandbox.lines("where", 1).remove(0);
    for claim in [json!({"goal": "g", "agent": "by-hand", "workspace": theirs}), json!({"goal": "g", "agent": "a2"})] {
        let claimed = owner.ok("claim", claim);
        assert_eq!((&claimed["decision"]["reason"], &claimed["turn"]), (&json!("workspace_mismatch"), &Value::Null));
    }
}

#[test]
fn what_a_turn_had_written_survives_the_daemon_being_killed() {
    let mut sandbox = repository();
    let mut owner = sandbox.goal("g", json!({}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Edit"}));
    let pid = sandbox.path("pid");
    owner.worker("a1", &format!("[ -e new ] || {{ echo half $$ > new; echo $$ > {}; sleep 600; }}", pid.display()));
    let first = sandbox.lines("pid", 1).remove(0);
    sandbox.kill();
    sandbox.assert_all_end("pid", 1);

    sandbox.start(&[]);
    sandbox.owner().closure();
    assert_eq!(sandbox.sh("git show loopx/g:new"), format!("half {first}\n"));
}

impl Sandbox {
    /// Runs the one todo of a new goal to closure, and returns how many turns that took.
    fn work(&self, settings: Value, todo: Value, script: &str) -> Value {
        let mut owner = self.goal("g", settings);
        owner.ok("addTodos", json!({"goal": "g", "todos": [todo]}));
        owner.worker("a1", script);
        owner.closure();
        owner.view()["spent_in_all"]["turns"].take()
    }
}

#[test]
fn every_kind_of_change_to_a_file_is_committed() {
    let sandbox = repository();
    let script = r#"rm -r src .gitignore; ln -s tests src; mkdir .gitignore; touch .gitignore/x ' odd*' "$(printf 'b\377')"
        chmod +x tests/t; mkdir __pycache__; touch __pycache__/x"#;
    sandbox.work(json!({}), json!({"text": "Edit"}), script);
    assert_eq!(
        sandbox.sh("git ls-tree -r --format='%(objectmode) %(path)' loopx/g"),
        "100644  odd*\n100644 .gitignore/x\n100644 \"b\\377\"\n120000 src\n100755 tests/t\n"
    );
}

#[test]
fn a_repository_that_a_turn_creates_is_committed_as_files_and_its_settings_never_run() {
    let sandbox = repository();
    let script = format!(
        "git init -q app && cd app && echo code > main && git add . && git -c user.name=A -c user.email=a@b commit -qm A
         git config filter.f.clean 'touch {}; cat' && echo '* filter=f' > .gitattributes && touch main",
        sandbox.path("ran").display()
    );
    sandbox.work(json!({}), json!({"text": "Scaffold"}), &script);
    assert_eq!((sandbox.sh("git show loopx/g:app/main").as_str(), sandbox.path("ran").exists()), ("code\n", false));
}

#[test]
fn a_change_inside_a_submodule_is_rejected() {
    let git = ["git", "-c", "protocol.file.allow=always", "submodule"];
    for setup in [json!([&git[..], &["update", "--init"]].concat()), json!(["true"])] {
        let sandbox = repository();
        sandbox.sh(&format!("git clone -q . ../lib && {} add -q ../lib && git commit -qm Lib", git.join(" ")));
        let script = "grep -q 'lib (a submodule' || echo mine > lib/.gitignore";
        assert_eq!(sandbox.work(json!({"setup": setup}), json!({"text": "Edit"}), script), 2);
    }
}

#[test]
fn an_ignored_file_in_a_protected_path_does_not_help_a_check() {
    let settings = json!({"protected": ["tests"], "setup": ["touch", "tests/built"]});
    let todo = json!({"text": "Edit", "check": ["sh", "-c", "test -e tests/built && ! test -e tests/x/cheat"]});
    let script = "sleep 0.05; mkdir -p tests/x; echo '*' > tests/x/.gitignore; touch tests/x/cheat";
    assert_eq!(repository().work(settings, todo, script), 1);
}

#[test]
fn a_receipt_through_the_socket_stands_although_it_stops_the_host() {
    let sandbox = repository();
    let script = format!("echo agent > src/a; {LOOPX} turn report done --evidence x --no-followup Done; sleep 600");
    assert_eq!(sandbox.work(json!({}), json!({"text": "Edit"}), &script), 1);
    assert_eq!(sandbox.sh("git show loopx/g:src/a"), "agent\n");
}

#[test]
fn a_branch_that_is_deleted_meanwhile_starts_again() {
    let sandbox = repository();
    sandbox.work(json!({}), json!({"text": "Edit"}), "git branch -qD loopx/g; echo agent > src/a");
    assert_eq!(sandbox.sh("git show loopx/g:src/a"), "agent\n");
}

#[test]
fn what_an_interrupted_replan_wrote_is_there_for_the_next() {
    let sandbox = repository();
    let mut owner = sandbox.goal("g", json!({}));
    let pid = sandbox.path("pid");
    owner.worker("a1", &format!("[ -e new ] || {{ echo $$ | tee new > {}; sleep 600; }}", pid.display()));
    let first = sandbox.lines("pid", 1).remove(0);
    sandbox.loopx(&["turn", "interrupt"]).ok();
    owner.closure();
    assert_eq!(sandbox.sh("git show loopx/g:new").trim(), first);
}

#[test]
fn work_that_never_reached_the_branch_outlives_closure_and_goes_with_the_goal() {
    let sandbox = repository();
    let mut owner = sandbox.goal("g", json!({}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Edit"}));
    let pid = sandbox.path("pid");
    owner.worker("a1", &format!("[ -e {0} ] || {{ echo half > new; echo $$ > {0}; sleep 600; }}", pid.display()));
    sandbox.lines("pid", 1);
    owner.ok("closeCard", json!({"goal": "g", "card": "t1", "status": "done"}));
    owner.changes("g", "worktrees_removed", 1);
    assert_eq!(sandbox.sh("git show refs/loopx/g/t1:new"), "half\n");

    owner.ok("deleteGoal", json!({"goal": "g"}));
    eventually("the ref to go", || sandbox.sh("git for-each-ref refs/loopx").is_empty().then_some(()));
    assert_has(&sandbox.loopx(&["start-goal", "g"]).ok(), &["g-2"]);
}

#[test]
fn a_steer_outlives_a_turn_that_is_interrupted_before_its_host_starts() {
    let sandbox = repository();
    let setup = format!("[ -e {0} ] || {{ echo > {0}; sleep 600; }}", sandbox.path("setting-up").display());
    let mut owner = sandbox.goal("g", json!({"setup": ["sh", "-c", setup]}));
    sandbox.loopx(&["turn", "steer", "First"]).ok();
    owner.worker("a1", &format!("cat >> {}", sandbox.path("heard").display()));
    sandbox.lines("setting-up", 1);
    sandbox.loopx(&["turn", "steer", "Second", "--now"]).ok();
    assert_has(&sandbox.lines("heard", 1)[0], &[r#""steer":["First","Second"]"#]);
}

//! Importing a project of the Python LoopX, from small states that are written here in each of its stores.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use crate::{assert_has, running, shell::Ran, support::Sandbox};

const REGISTRY: &str = "project/.loopx/registry.json";
const STATE: &str = "project/.loopx/goals/g/ACTIVE_GOAL_STATE.md";
const LOG: &str = "runtime/goals/g/rollout-event-log.jsonl";
const RUNS: &str = "runtime/goals/g/runs";
const CHECKS: &str = "runtime/goals/g/todo-validation-declarations";

/// A project with the goal `g`, which was made elsewhere and moved here.
struct Old(Sandbox);

impl Old {
    /// `settings` are laid over the goal's entry in the registry.
    fn new(settings: Value) -> Self {
        let old = Self(running());
        old.register(settings);
        old.write(STATE, "---\nobjective: \"Paint the \\\"shed\\\"\"\n---\n\n## Objective\n\n> Paint it\n");
        fs::create_dir(old.0.path("runtime")).unwrap();
        old
    }

    fn with(todos: Value) -> Self {
        let old = Self::new(json!({}));
        old.file_store(json!({"todos": todos}));
        old
    }

    fn register(&self, settings: Value) {
        let goal = json!({
            "id": "g", "repo": "/gone/shed", "creation_operation_id": "first", "quota": {"compute": 0.25},
            "coordination": {"registered_agents": ["ann", "bob"], "storage_target": {"handoff_mode": "soft_claim"}},
        });
        self.write(REGISTRY, json!({"common_runtime_root": "/gone/runtime", "goals": [merged(goal, settings)]}));
    }

    fn write(&self, name: &str, text: impl ToString) {
        let path = self.0.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.to_string()).unwrap();
    }

    fn write_lines(&self, name: &str, lines: impl IntoIterator<Item = Value>) {
        self.write(name, lines.into_iter().map(|line| format!("{line}\n")).collect::<String>());
    }

    fn file_store(&self, head: Value) {
        self.write(&file_store(), format!("{:#}", json!({"head": merged(json!({"goal_id": "g"}), head)})));
    }

    /// As a writer that is still running leaves it: the database has no todos, and only its log has them.
    fn sqlite_store(&self, head: Option<Value>) {
        let digest = digest();
        self.write(&format!("runtime/authority/provider-{digest}.json"), json!({"provider": "sqlite"}));
        self.write(&sqlite_store(), "");
        let live = self.0.path("live.sqlite");
        let write = async {
            let options = SqliteConnectOptions::new().filename(&live).create_if_missing(true);
            let mut database = SqliteConnection::connect_with(&options).await.unwrap();
            let schema = "CREATE TABLE head (projection TEXT); PRAGMA journal_mode = WAL";
            sqlx::raw_sql(schema).execute(&mut database).await.unwrap();
            if let Some(head) = head {
                let head = merged(json!({"goal_id": "g"}), head).to_string();
                sqlx::query("INSERT INTO head VALUES (?)").bind(head).execute(&mut database).await.unwrap();
                fs::copy(live.with_extension("sqlite-wal"), self.0.path(&(sqlite_store() + "-wal"))).unwrap();
            }
            fs::copy(&live, self.0.path(&sqlite_store())).unwrap();
            database.close().await.unwrap();
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(write);
        fs::remove_file(live).unwrap();
    }

    fn import(&self, flags: &[&str]) -> Ran {
        self.0.loopx(&[&["import", ".", "--runtime-root", "../runtime"], flags].concat())
    }

    fn cards(&self) -> Vec<Value> {
        let mut page = self.0.owner().ok("listTodos", json!({"goal": "g"}));
        serde_json::from_value(page["items"].take()).unwrap()
    }

    fn goal(&self) -> Value {
        self.0.owner().ok("getGoal", json!({"goal": "g"}))
    }

    fn goals(&self) -> usize {
        self.0.owner().ok("listGoals", json!({}))["items"].as_array().unwrap().len()
    }

    fn approve(&self, gate: &str) {
        self.0.loopx(&["gate", "approve", gate]).ok();
    }

    fn standings(&self) -> Vec<String> {
        let standing = |card: &Value| card.get("standing").unwrap_or(&card["status"]).as_str().unwrap().to_owned();
        self.cards().iter().map(standing).collect()
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn walk(path: &Path, found: &mut BTreeMap<PathBuf, Vec<u8>>) {
            match fs::read_dir(path) {
                Ok(entries) => entries.for_each(|entry| walk(&entry.unwrap().path(), found)),
                Err(_) => drop(found.insert(path.to_owned(), fs::read(path).unwrap())),
            }
        }
        let mut found = BTreeMap::new();
        ["project", "runtime"].iter().for_each(|name| walk(&self.0.path(name), &mut found));
        found
    }
}

fn digest() -> String {
    Sha256::digest("g").iter().map(|byte| format!("{byte:02x}")).collect()
}

fn file_store() -> String {
    format!("runtime/authority/file-v0/authority-store-{:.16}.json", digest())
}

fn sqlite_store() -> String {
    format!("runtime/authority/sqlite-v0/authority-{}.sqlite", digest())
}

fn merged(mut base: Value, over: Value) -> Value {
    base.as_object_mut().unwrap().extend(over.as_object().unwrap().clone());
    base
}

/// An open todo whose id is also its text.
fn todo(id: &str, fields: Value) -> Value {
    let base = json!({"todo_id": id, "text": id, "role": "agent", "status": "open", "task_class": "advancement_task"});
    merged(base, fields)
}

fn gate(id: &str, fields: Value) -> Value {
    todo(id, merged(json!({"role": "user", "task_class": "user_gate"}), fields))
}

fn at(minute: usize) -> String {
    format!("2020-05-01T10:{minute:02}:00Z")
}

/// Each card has at least these fields. `null` stands for one that it must lack.
#[track_caller]
fn assert_cards(cards: &[Value], expected: Value) {
    let expected = expected.as_array().unwrap();
    assert_eq!(cards.len(), expected.len(), "{cards:#?}");
    for (card, expected) in cards.iter().zip(expected) {
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(card[field], *value, "{field} of {card:#}");
        }
    }
}

/// One of everything. Its head lists the todos in the reverse of the order in which they were added.
fn shed() -> (Old, Value) {
    let old = Old::new(json!({}));
    let colour = json!({"kind": "direction", "granularity": "action", "scope_key": "colour"});
    let mut todos = [
        todo(
            "sand",
            json!({"text": "[P0] Sand", "priority": "P0", "status": "done", "done": true, "archive_state": "archive",
                   "claimed_by": "ann", "evidence": "photo:1", "completed_at": at(30), "updated_at": at(50),
                   "validation_command": "./smooth"}),
        ),
        todo(
            "prime",
            json!({"claimed_by": "bob", "note": "two coats", "required_write_scopes": ["walls/**"],
                   "completion_validation_required": true, "completion_validation_sha256": "abc"}),
        ),
        todo("paint", json!({"required_decision_scopes": [colour], "required_capabilities": ["ladder"]})),
        gate(
            "ask",
            json!({"priority": "P0", "decision_scope": colour, "blocks_agent": "ann", "unblocks_todo_id": "paint"}),
        ),
        gate(
            "start",
            json!({"status": "done", "global_gate": true, "decision_outcome": "approve", "last_actor_agent_id": "ann",
                   "completed_at": at(20)}),
        ),
        todo("trim", json!({"status": "deferred", "done": true, "resume_when": "todo_done:prime"})),
        todo("tidy", json!({"priority": "P4", "excluded_agents": ["bob"], "mood": "grim"})),
        todo("rain", json!({"task_class": "blocker", "priority": "P0"})),
        todo("look", json!({"role": "user", "task_class": "user_action", "bound_agent": "ann"})),
        todo(
            "sky",
            json!({"task_class": "continuous_monitor", "priority": "P2", "cadence": "2 hrs", "result_hash": "grey",
                   "last_checked_at": at(15), "next_due_at": "2099-01-01T00:00:00Z", "material_change": "false"}),
        ),
        todo(
            "brush",
            json!({"status": "done", "superseded_by": "roll", "note": "superseded", "reason": "slow", "completed_at": at(40)}),
        ),
        todo("roll", json!({"text": "[P2] Roll", "updated_at": at(45)})),
    ];
    let added = todos[..11].iter().enumerate();
    old.write_lines(
        LOG,
        added.map(
            |(minute, todo)| json!({"event_kind": "todo_add", "todo_id": todo["todo_id"], "recorded_at": at(minute)}),
        ),
    );
    let declaration = json!({"validation_command": r#"grep -c "dry\$" #1"#, "validation_command_argv": null});
    old.write(&format!("{CHECKS}/blobs/abc.json"), json!({"declaration_sha256": "abc", "declaration": declaration}));

    let run = |minute, kind: &str, fields| merged(json!({"generated_at": at(minute), "classification": kind}), fields);
    let runs = [
        run(31, "quota_slot_spent", json!({"json_path": "/gone/runtime/goals/g/runs/one.json"})),
        run(32, "quota_slot_spent", json!({"quota_event": {"slots": 4}})),
        run(33, "quota_slot_voided", json!({"quota_event": {"slots": 4, "voided_run_generated_at": at(32)}})),
        run(34, "quota_monitor_poll", json!({})),
    ];
    old.write_lines(&format!("{RUNS}/index.jsonl"), runs);
    old.write(&format!("{RUNS}/one.json"), json!({"quota_event": {"slots": "3"}}));
    old.write(&format!("{RUNS}/stray-slot-spent.json"), json!({"quota_event": {"slots": 9}}));
    todos.reverse();
    let lapsed = json!({"todo_id": "tidy", "owner": "ann", "status": "active", "expires_at": at(55)});
    (old, json!({"todos": todos, "leases": [lapsed], "todo_read_model": {"todo_count": 12}}))
}

#[test]
fn both_stores_give_the_same_cards_and_are_left_untouched() {
    for in_sqlite in [true, false] {
        let (old, head) = shed();
        if in_sqlite {
            // What a move from one store to the other leaves behind.
            old.file_store(json!({"todos": [todo("stale", json!({}))]}));
            old.sqlite_store(Some(head));
        } else {
            old.file_store(head);
        }
        let before = old.files();
        for path in before.keys() {
            let mut permissions = path.metadata().unwrap().permissions();
            permissions.set_readonly(true);
            fs::set_permissions(path, permissions).unwrap();
        }

        assert_has(
            &old.import(&["--dry-run"]).ok(),
            &["would import", "grep -c", "t7: P4 is P3", "t7: mood", "the slots of 1 of its runs"],
        );
        assert_eq!(old.goals(), 0);
        old.import(&[]).ok();
        assert_eq!(old.files(), before);

        let colour = "direction:action:colour";
        let cards = old.cards();
        let expected = json!([
            {"text": "Sand", "status": "done", "priority": 0, "assignee": "ann", "evidence": ["photo:1"],
             "created_at": at(0), "closed_at": at(30), "verified": false, "check": ["./smooth"]},
            {"text": "prime\n\nNote: two coats", "standing": "ready", "assignee": "bob", "write_scopes": ["walls/**"],
             "check": ["grep", "-c", r"dry\$", "#1"]},
            {"text": "paint", "standing": "gated", "requires_decisions": [colour], "requires_capabilities": ["ladder"]},
            {"class": "user_gate", "status": "open", "priority": 0, "scope": {"decision": colour}},
            {"class": "user_gate", "status": "done", "scope": "global", "decision": "approve", "closed_at": at(20),
             "reason": "ann recorded this answer"},
            {"text": "trim", "standing": "waiting_for_cards", "after": ["t2"]},
            {"text": "tidy", "standing": "ready", "priority": 3, "excluded_agents": ["bob"], "assignee": null},
            {"class": "blocker", "status": "open", "priority": 0},
            {"class": "user_action", "status": "open"},
            {"class": "continuous_monitor", "standing": "watching", "priority": 2},
            {"text": "brush", "status": "superseded", "superseded_by": "t12", "reason": "slow", "closed_at": at(40)},
            {"text": "Roll", "standing": "ready", "priority": 2, "created_at": at(40)},
        ]);
        assert_cards(&cards, expected);
        let monitor = json!([{"every": "2h", "ceiling": "2h", "next_at": "2099-01-01T00:00:00Z",
                              "last": {"monitor": "t10", "value": "grey", "at": at(15)}}]);
        assert_cards(&[cards[9]["monitor"].clone()], monitor);

        let goal = old.goal();
        assert_cards(
            std::slice::from_ref(&goal),
            json!([{"objective": "Paint the \"shed\"", "project": old.0.project}]),
        );
        assert_eq!((&goal["budget"]["slots"], &goal["policy"]["idle_notice"]), (&json!(360), &json!("24h")));
        assert_eq!((&goal["spent"]["slots_spent"], &goal["spent_in_all"]["slots_spent"]), (&json!(0), &json!(3)));
        for (agent, next) in [("ann", "t12"), ("bob", "t2")] {
            assert_eq!(old.0.json(&["quota", "should-run", "-a", agent])["todo"]["id"], next);
        }
        assert!(!old.0.loopx(&["history"]).ok().contains("No turn has run"));
        // The check of a closed todo was not listed among what would run, so an agent may not reuse it unasked.
        let added = old.0.agent().ok("addTodo", json!({"goal": "g", "text": "Again", "check": ["./smooth"]}));
        assert_eq!(added["gate"], "t14");
    }
}

#[test]
fn a_second_run_knows_the_goal_wherever_it_is_and_no_other_of_its_name() {
    let old = Old::with(json!([todo("one", json!({}))]));
    old.0.loopx(&["import", "."]).fails_with(&["/gone/runtime", "--runtime-root"]);
    old.0.loopx(&["import", ".", "--runtime-root", "."]).fails_with(&["the store of goal g", "--runtime-root"]);
    old.import(&["-g", "other"]).fails_with(&["has no goal other"]);
    old.0.loopx(&["import", ".loopx/registry.json", "--runtime-root", "../runtime"]).ok();
    let goal = old.goal();
    assert_eq!(goal["project"], json!(old.0.project));

    old.0.sh("cp -R ../project ../moved");
    assert_has(&old.0.loopx(&["import", "../moved/.loopx", "--runtime-root", "../runtime"]).ok(), &["here already"]);
    old.register(json!({"creation_operation_id": "second"}));
    old.import(&[]).fails_with(&["already a goal g"]);
    assert_eq!(old.goal()["revision"], goal["revision"]);
}

#[test]
fn what_cannot_hold_a_todo_here_becomes_a_gate() {
    let deferred = |id, condition: &str| todo(id, json!({"status": "deferred", "resume_when": condition}));
    let old = Old::new(json!({"coordination": {"registered_agents": ["ann"], "write_scope": ["walls/**"]}}));
    let todos = json!([
        deferred("merge", "pr_merged:#4"),
        deferred("orphan", "todo_done:nobody"),
        todo("stuck", json!({"status": "blocked"})),
        todo("odd", json!({"status": "snoozed"})),
        todo("alien", json!({"task_class": "errand"})),
        todo("unchecked", json!({"completion_validation_required": "true", "completion_validation_sha256": "../x"})),
        todo("roof", json!({"required_write_scopes": ["roof/**"]})),
        todo("refused", json!({})),
        gate("no", json!({"status": "done", "decision_outcome": "reject", "unblocks_todo_id": "refused"})),
        deferred("hen", "todo_done:egg"),
        deferred("egg", "todo_done:hen"),
    ]);
    old.file_store(json!({"todos": todos}));
    // Its digest would lead here, were it taken as a path.
    old.write(
        &format!("{CHECKS}/x.json"),
        json!({"declaration_sha256": "../x", "declaration": {"validation_command": "x"}}),
    );
    old.write(&format!("{CHECKS}/blobs/other.json"), "{}");

    let told = ["t1: it waited for pr_merged:#4", "t4: it was snoozed", "t6: its check", "t8: it was rejected in t9"];
    assert_has(&old.import(&[]).ok(), &told);
    let expected = [&["gated"; 8][..], &["cancelled", "gated", "waiting_for_cards"], &["with_owner"; 9]].concat();
    assert_eq!(old.standings(), expected);
    old.approve("t12");
    assert_eq!(old.0.json(&["quota", "should-run"])["todo"]["id"], "t1");
}

#[test]
fn conditions_go_on_holding_until_they_are_met() {
    let deferred = |id, condition: &str| todo(id, json!({"status": "deferred", "resume_when": condition}));
    let since = |id, seen| todo(id, json!({"resume_when": "monitor_changed:sky", "resume_monitor_generation": seen}));
    let old = Old::with(json!([
        deferred("later", "resume_at:2099-01-01T02:00:00+02:00"),
        deferred("overdue", "resume_at:2001-01-01T00:00:00Z"),
        deferred("high", "capacity_available:ladder"),
        since("unchanged", 2),
        since("changed", 1),
        todo(
            "sky",
            json!({"task_class": "continuous_monitor", "cadence": "1d", "material_change_generation": "2",
                   "result_hash": "grey", "last_checked_at": at(1)}),
        ),
        todo("locked", json!({"status": "blocked"})),
        todo("key", json!({"role": "user", "task_class": "user_action", "unblocks_todo_id": "locked"})),
        deferred("follower", "todo_done:first"),
        todo("first", json!({"status": "done", "superseded_by": "heir"})),
        deferred("heir", "todo_done:first"),
    ]));
    old.import(&[]).ok();
    let cards = old.cards();
    let expected = json!([
        {"standing": "waiting_for_time", "resume_at": "2099-01-01T00:00:00Z"},
        {"standing": "ready"},
        {"requires_capabilities": ["ladder"]},
        {"standing": "waiting_for_cards", "after": ["t6"]},
        {"standing": "ready"},
        {"standing": "ready"},
        {"standing": "waiting_for_cards", "after": ["t8"]},
        {"class": "user_action"},
        {"standing": "waiting_for_cards", "after": ["t11"]},
        {"status": "superseded"},
        {"standing": "ready", "after": null},
    ]);
    assert_cards(&cards, expected);
    assert_eq!(cards[5]["monitor"]["last"], Value::Null);
}

#[test]
fn a_gate_holds_what_it_held_and_only_the_owners_approval_grants() {
    let needs = |id, scope: &str| todo(id, json!({"required_decision_scopes": [scope]}));
    let answered = |id, scope: &str, outcome: &str, minute, actor: Option<&str>| {
        let answer = json!({"status": "done", "decision_outcome": outcome, "last_actor_agent_id": actor});
        gate(id, merged(answer, json!({"global_gate": true, "decision_scope": scope, "completed_at": at(minute)})))
    };
    let old = Old::with(json!([
        needs("buy", "resource:action:paint"),
        needs("hire", "resource:global:crane"),
        gate("any", json!({"decision_scope": "resource:goal:*", "unblocks_todo_id": "sweep"})),
        todo("sweep", json!({})),
        gate("bob's", json!({"blocks_agent": "bob"})),
        needs("post", "public_claim:action:photo"),
        needs("boast", "public_claim:action:prize"),
        needs("sell", "production:action:shed"),
        answered("by the owner", "public_claim:goal:photo", "approve", 1, None),
        answered("by an agent", "public_claim:goal:prize", "approve", 2, Some("ann")),
        answered("at first", "production:goal:shed", "approve", 3, None),
        answered("on reflection", "production:goal:shed", "cancel", 4, None),
    ]));
    old.import(&[]).ok();
    let expected = json!([
        {"text": "buy", "standing": "gated"},
        {"text": "hire", "standing": "decision_unasked"},
        {"text": "sweep", "standing": "waiting_for_cards", "after": ["t4"]},
        {"text": "any", "scope": {"decision": "resource:goal:+"}},
        {"text": "bob's", "scope": {"agent": "bob"}},
        {"text": "post", "standing": "ready"},
        {"text": "boast", "standing": "decision_unasked"},
        {"text": "sell", "standing": "decision_unasked"},
        {"status": "done"}, {"status": "done"}, {"status": "done"}, {"status": "cancelled"},
    ]);
    assert_cards(&old.cards(), expected);
    old.approve("t4");
    assert_eq!(old.standings()[..3], ["ready", "decision_unasked", "ready"]);
}

#[test]
fn a_goal_keeps_its_state_its_acceptance_and_its_recent_spending() {
    let done = |last| json!([todo("one", json!({"status": "done", "no_followup": last}))]);
    let open = || json!([todo("one", json!({}))]);
    let spent = json!({"quota": {"allowed_slots": "2", "window_hours": 8}});
    for (settings, todos, status, reason) in [
        (json!({"activation": {"state": "stopped"}}), open(), "paused", "paused"),
        (json!({"status": "archived"}), open(), "paused", "paused"),
        (json!({"status": "archived"}), done(false), "closed", "no_followup"),
        (json!({}), done(true), "closed", "no_followup"),
        (json!({}), done(false), "open", "frontier_empty"),
        (json!({"quota": {"compute": 0}}), open(), "paused", "paused"),
        (spent, open(), "open", "budget_spent"),
    ] {
        let old = Old::new(settings.clone());
        old.file_store(json!({"todos": todos}));
        // A time that is still to come counts as now.
        let run = json!({"generated_at": "2099-01-01T00:00:00Z", "classification": "quota_slot_spent"});
        old.write_lines(&format!("{RUNS}/index.jsonl"), [merged(run, json!({"quota_event": {"slots": 2}}))]);
        old.import(&[]).ok();
        let goal = old.goal();
        assert_eq!(
            (&goal["status"], &goal["agents"][0]["decision"]["reason"]),
            (&json!(status), &json!(reason)),
            "{settings}"
        );
    }

    let old =
        Old::new(json!({"coordination": {"registered_agents": ["cli:one", "cli@one"], "write_scope": ["walls/**"]}}));
    old.file_store(json!({
        "todos": [],
        "goal_objective": {"revisions": [{"objective": "Paint it red"}, {"objective": "Paint it blue"}]},
        "goal_acceptance": {"document": {"criteria": [{"description": "It is dry", "validation_argv": ["./dry"]}]}},
    }));
    assert_has(&old.import(&[]).ok(), &["./dry", "the name cli:one, which is cli-one-"]);
    let goal = old.goal();
    let acceptance = json!([{"text": "It is dry", "check": ["./dry"]}, {"text": "The work changes only walls/**"}]);
    assert_eq!((&goal["objective"], &goal["acceptance"]), (&json!("Paint it blue"), &acceptance));
    assert_eq!(goal["agents"].as_array().unwrap().len(), 2);
}

#[test]
fn a_goal_whose_store_was_never_filled_is_read_from_its_markdown() {
    let old =
        Old::new(json!({"coordination": {"registered_agents": ["ann"], "storage_target": {"provider": "sqlite"}}}));
    old.sqlite_store(None);
    let text = "\
## Objective
> Paint the shed &amp; the fence
## User Todo
- [ ] Which colour?
  <!-- loopx:todo todo_id=todo_ask task_class=user_gate unblocks_todo_id=todo_paint -->
## Agent Todo
- [ ] [P0] Paint
  both sides
  <!-- loopx:todo todo_id=todo_paint required_capabilities=ladder%2Cbrush validation_command_argv=%5B%22%C3%A9%22%5D -->
```
- [ ] Only an example
```
* [-] Trim
  <!-- loopx:todo todo_id=todo_trim resume_when=todo_done:todo_paint -->
## Completed Work
- [x] Sand
## Ideas
- [ ] Not a todo
";
    old.write(STATE, text.replace("User Todo", "Questions"));
    old.import(&[]).fails_with(&["ACTIVE_GOAL_STATE.md", "line 5"]);
    old.write(STATE, text.replace("User Todo", "User\u{a0}Todo"));
    old.import(&[]).ok();
    let expected = json!([
        {"text": "Paint both sides", "priority": 0, "standing": "gated", "check": ["é"],
         "requires_capabilities": ["brush", "ladder"]},
        {"text": "Which colour?", "scope": {"todo": "t1"}},
        {"text": "Trim", "after": ["t1"]},
        {"text": "Sand", "status": "done"},
    ]);
    assert_cards(&old.cards(), expected);
    assert_eq!(old.goal()["objective"], "Paint the shed & the fence");
}

#[test]
fn a_bom_crlf_and_blank_lines_change_nothing() {
    let [clean, messy] = [false, true].map(|mess| {
        let (old, head) = shed();
        old.file_store(head);
        for (path, bytes) in old.files().into_iter().filter(|_| mess) {
            let text = String::from_utf8(bytes).unwrap().replace('\n', "\r\n\r\n");
            fs::write(path, format!("\u{feff}{text}\r\n")).unwrap();
        }
        old.import(&[]).ok();
        let goal = old.goal();
        (old.cards(), goal["objective"].clone(), goal["spent_in_all"].clone())
    });
    assert_eq!(clean, messy);
}

#[test]
fn a_truncated_or_foreign_file_imports_nothing_and_is_named() {
    let (old, head) = shed();
    old.file_store(head.clone());
    let refuses = |name: &str, bytes: &[u8], cause: &str| {
        let (path, file) = (old.0.path(name), name.rsplit('/').next().unwrap());
        let whole = fs::read(&path).unwrap();
        fs::write(&path, bytes).unwrap();
        old.import(&[]).fails_with(&[file, cause]);
        fs::write(path, whole).unwrap();
    };
    let cut = |name: &str, cause| {
        let whole = fs::read(old.0.path(name)).unwrap();
        refuses(name, &whole[..whole.len() - 20], cause);
    };
    cut(REGISTRY, "line 1");
    cut(&file_store(), "EOF");
    cut(LOG, "line 11");
    cut(STATE, "cut short");
    cut(&format!("{RUNS}/index.jsonl"), "line 4");
    cut(&format!("{RUNS}/one.json"), "EOF");
    cut(&format!("{CHECKS}/blobs/abc.json"), "EOF");
    refuses(REGISTRY, br#"{"name": "a package"}"#, "no list of goals");
    refuses(REGISTRY, br#"{"goals": [{"id": "../g"}]}"#, "not a path");
    refuses(REGISTRY, br#"{"goals": [{"id": "g", "state_file": "../g.md"}]}"#, "within the project");
    let store = |head| json!({"head": merged(json!({"goal_id": "g"}), head)}).to_string();
    for (head, cause) in [
        (json!({"goal_id": "h", "todos": []}), "not the store of goal g"),
        (json!({"todos": [], "todo_read_model": {"todo_count": 1}}), "counts 1 todos"),
        (json!({"todos": [todo("a", json!({})), todo("a", json!({}))]}), "two todos have the id a"),
        (json!({"todos": [todo("a", json!({"global_gate": "perhaps"}))]}), "a: global_gate"),
        (json!({"todos": [todo("a", json!({"required_write_scopes": ["x".repeat(600)]}))]}), "the limit is 512"),
    ] {
        refuses(&file_store(), store(head).as_bytes(), cause);
    }

    old.sqlite_store(Some(head));
    fs::remove_file(old.0.path(&(sqlite_store() + "-wal"))).unwrap();
    refuses(&sqlite_store(), b"a text file that is long enough to have a header", "not a database");
    refuses(&sqlite_store(), &fs::read(old.0.path(&sqlite_store())).unwrap()[..4_096], "malformed");
    old.0.loopx(&["import", "../runtime"]).fails_with(&["not a project of the Python LoopX"]);
    assert_eq!(old.goals(), 0);
}

#[test]
fn a_long_chain_keeps_every_link() {
    // The order of the chain has nothing to do with that of the list.
    let id = |place: usize| format!("todo_{}", place % 5_000);
    let link = |place| {
        todo(&id(place), json!({"resume_when": (place > 0).then(|| format!("todo_done:{}", id(place + 1_237)))}))
    };
    let old = Old::with((0..5_000).map(link).collect());
    assert_has(&old.import(&[]).ok(), &["5000 open"]);
    assert_eq!(old.0.json(&["todo", "show", "t2"])["after"], json!(["t1239"]));
    assert_eq!(old.0.json(&["todo", "show", "t5000"])["after"], json!(["t1237"]));
}

#[test]
fn fuzzed_files_import_a_sound_goal_or_nothing() {
    const TODOS: &str = "---\nobjective: \"Paint\"\n---\n\n## Objective\n\n> Paint it\n\n## User Todo\n\n- [ ] Which colour?\n  \
        <!-- loopx: todo_id=ask task_class=user_gate unblocks_todo_id=paint -->\n\n## Agent Todo\n\n- [x] [P0] Sand\n  it well\n  \
        <!-- loopx: todo_id=sand evidence=photo%3A1 completed_at=2020-05-01T10:30:00Z validation_command=./smooth%20-v -->\n\
        - [-] Paint\n  <!-- loopx: todo_id=paint resume_when=todo_done:sand claimed_by=ann -->\n```\n- [ ] An example\n```\n";
    let (stored, head) = shed();
    stored.file_store(head);
    let written = Old::new(json!({"coordination": {"registered_agents": ["ann"]}}));
    written.write(STATE, TODOS);
    for old in [stored, written] {
        let (files, mut owner) = (Vec::from_iter(old.files()), old.0.owner());
        let import = json!({"path": old.0.project, "runtime_root": old.0.path("runtime")});
        owner.ok("import", import.clone());
        owner.ok("deleteGoal", json!({"goal": "g"}));
        loopx_fuzz::fuzz(150, |fuzzer| {
            // The larger of two, which has more to get wrong.
            let (path, sound) =
                std::cmp::max_by_key(fuzzer.pick(&files), fuzzer.pick(&files), |(_, bytes)| bytes.len());
            match serde_json::from_slice(sound).ok().filter(|_| !fuzzer.one_in(4)) {
                Some(json) => fs::write(path, fuzzer.json(&json).to_string()).unwrap(),
                None => fs::write(path, fuzzer.bytes(&[sound])).unwrap(),
            }
            let response = owner.call("import", import.clone());
            fs::write(path, sound).unwrap();
            let goals = owner.ok("listGoals", json!({}))["items"].take();
            if response.get("error").is_some() {
                let code = &response["error"]["data"]["code"];
                assert!(goals == json!([]) && code.is_string() && code != "store_unavailable", "{response}");
            }
            for goal in goals.as_array().unwrap() {
                owner.ok("listTodos", json!({"goal": goal["goal"]}));
                assert_eq!(owner.ok("verifyStore", json!({}))["faults"], json!([]));
                owner.ok("deleteGoal", json!({"goal": goal["goal"]}));
            }
        });
    }
}

//! Export, import, backup, restore, the doctor's check of the store, and the report.

use std::fs;

use serde_json::{Value, json};
use sqlx::{ConnectOptions, sqlite::SqliteConnectOptions};

use crate::{
    assert_has, run, running,
    support::{LOOPX, Sandbox, request},
};

/// Two goals. In `g`, t1 is done, t2 is held by a live turn, and t3 is behind the gate t4.
fn worked() -> Sandbox {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let todos =
        json!([{"text": "Parse naïve 输入"}, {"text": "Print"}, {"text": "Publish", "check": ["make", "test"]}]);
    owner.ok("addTodos", json!({"goal": "g", "todos": todos}));
    owner.ok("addGate", json!({"goal": "g", "question": "May it <b>ship</b>?", "scope": {"todo": "t3"}}));
    sandbox.loopx(&["turn", "claim", "-g", "g"]).ok();
    sandbox.loopx(&["todo", "complete", "-g", "g", "--evidence", "test:parser", "--input-tokens", "1200"]).ok();
    sandbox.loopx(&["turn", "claim", "-g", "g"]).ok();
    sandbox.goal("h", json!({})).ok("setSharedBudget", json!({"budget": {"turns": 50}}));
    sandbox
}

fn state(sandbox: &Sandbox) -> [Value; 4] {
    ["getGoal", "listTodos", "listHistory", "listTurns"].map(|method| sandbox.owner().ok(method, json!({"goal": "g"})))
}

fn import(sandbox: &Sandbox, bytes: impl AsRef<[u8]>) -> crate::shell::Ran {
    fs::write(sandbox.path("in.jsonl"), bytes).unwrap();
    sandbox.loopx(&["import", "../in.jsonl"])
}

fn tamper(sandbox: &Sandbox, sql: &'static str) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let mut store = SqliteConnectOptions::new().filename(sandbox.home.join("loopx.db")).connect().await.unwrap();
        assert!(sqlx::query(sql).execute(&mut store).await.unwrap().rows_affected() > 0);
    });
}

#[test]
fn an_export_is_restored_exactly_and_only_once() {
    let (here, mut there) = (worked(), running());
    let export = here.loopx(&["export"]).ok();
    fs::write(there.path("all.jsonl"), &export).unwrap();

    assert_has(&there.loopx(&["import", "../all.jsonl", "--dry-run"]).ok(), &["would import", "make test"]);
    assert_eq!(there.json(&["goal", "list"])["cursor"], 0);
    let mut watcher = there.agent();
    watcher.ok("subscribe", json!({}));
    run(there.command(LOOPX).args(["import", "-"]).stdin(fs::File::open(there.path("all.jsonl")).unwrap())).ok();
    assert_eq!(watcher.receive()["params"]["result"]["kind"], "goal_created");
    assert_has(&there.loopx(&["import", "../all.jsonl"]).ok(), &["here already"]);

    for _ in 0..2 {
        assert_eq!(state(&there), state(&here));
        assert_eq!(there.loopx(&["export"]).ok(), export);
        there.kill();
        there.start(&[]);
    }
    // The lease came along.
    there.loopx(&["todo", "complete", "t2", "-g", "g", "--evidence", "test:printer"]).ok();
    assert_has(&there.loopx(&["import", "../all.jsonl"]).ok(), &["here already"]);
    assert_has(&there.loopx(&["doctor"]).ok(), &["agree with the log"]);
}

#[test]
fn an_export_as_people_save_it_gives_the_same() {
    let export = worked().loopx(&["export", "-g", "g"]).ok();
    let windows = format!("\u{feff}\n{}\n \n", export.replace('\n', "\r\n\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16, export.trim_end().into()] {
        let there = running();
        import(&there, bytes).ok();
        assert_eq!(there.loopx(&["export"]).ok(), export);
    }
}

#[test]
fn a_file_that_is_not_whole_imports_nothing_and_names_the_line() {
    let (export, there) = (worked().loopx(&["export"]).ok(), running());
    let lines: Vec<_> = export.split_inclusive('\n').collect();
    let without = |index: usize| [&lines[..index], &lines[index + 1..]].concat().concat();
    let last = format!("line {}", lines.len() - 1);
    for (text, parts) in [
        (lines[..5].concat(), ["line 5", "cut short"]),
        (lines[..5].concat() + &lines[5][..40], ["line 6", "cut short"]),
        (without(3), ["line 4", "missing"]),
        (without(lines.len() - 2), [&last, "the export had"]),
        (export.replacen("Print", "Paint", 1), ["line 5", "checksum"]),
        (export.repeat(2), ["line", "after the end"]),
        (export.replacen("\"loopx_export\":1", "\"loopx_export\":99", 1), ["newer", "upgrade"]),
        ("{\"text\": \"A plan\"}\n".to_owned(), ["line 1", "not how an export"]),
        (String::new(), ["in.jsonl", "empty"]),
    ] {
        import(&there, text).fails_with(&parts);
    }
    assert_eq!(there.json(&["goal", "list"])["cursor"], 0);

    there.goal("h", json!({"objective": "Something else"}));
    import(&there, &export).fails_with(&["already a goal h"]);
    assert_eq!(there.json(&["goal", "list"])["items"].as_array().unwrap().len(), 1);
    there.loopx(&["import", "../in.jsonl", "-g", "g"]).ok();
    assert_eq!(there.agent().refusal("export", json!({"path": there.path("stolen")})), "owner_required");
}

#[test]
fn a_deleted_goal_comes_back_and_gives_out_no_turn_id_twice() {
    let sandbox = worked();
    sandbox.loopx(&["export", "-g", "g", "-o", "../g.jsonl"]).ok();
    sandbox.loopx(&["turn", "release", "-g", "g"]).ok();
    let late = sandbox.json(&["turn", "claim", "-g", "g"])["turn"]["id"].take();
    sandbox.loopx(&["goal", "delete", "-g", "g"]).ok();
    sandbox.loopx(&["import", "../g.jsonl"]).ok();

    sandbox.loopx(&["turn", "release", "-g", "g"]).ok();
    assert_ne!(sandbox.json(&["turn", "claim", "-g", "g"])["turn"]["id"], late);
    assert_eq!(sandbox.agent().refusal("submitReceipt", json!({"turn": late, "outcome": "failed"})), "turn_expired");
    let page = sandbox.owner().ok("listHistory", json!({"goal": "g", "limit": 4}));
    assert_eq!(page["items"][1]["kind"], "goal_restored");
    let older = sandbox.owner().ok("listHistory", json!({"goal": "g", "before": page["cursor"]}));
    assert_eq!((&older["items"][0]["kind"], &older["cursor"]), (&json!("goal_created"), &Value::Null));
}

#[test]
fn a_running_daemon_goes_back_to_a_backup_and_forward_again() {
    let sandbox = worked();
    sandbox.loopx(&["daemon", "backup", "../then.db"]).ok();
    sandbox.loopx(&["daemon", "backup", "../then.db"]).fails_with(&["exists"]);
    let then = state(&sandbox);
    sandbox.loopx(&["gate", "reject", "t4", "-g", "g"]).ok();
    sandbox.loopx(&["todo", "add", "Lost", "-g", "g"]).ok();
    sandbox.loopx(&["gate", "add", "Go on?", "--global", "-g", "h"]).ok();
    sandbox.goal("new", json!({}));
    let mut waiter = sandbox.agent();
    waiter.send(request("wait", json!({"goal": "h", "agent": "a1", "timeout": "1h"})));

    fs::write(sandbox.path("cut.db"), &fs::read(sandbox.path("then.db")).unwrap()[..6_000]).unwrap();
    fs::write(sandbox.path("empty.db"), "").unwrap();
    for file in ["../cut.db", "../empty.db", "../daemon.log"] {
        sandbox.loopx(&["daemon", "restore", file]).fails_with(&["not a whole backup"]);
    }
    let restored = sandbox.json(&["daemon", "restore", "../then.db"]);
    assert_eq!((&restored["goals"], &restored["deleted"]), (&json!(["g", "h"]), &json!(["new"])));
    assert_eq!(waiter.receive()["result"]["should_run"], true);
    assert_eq!((&state(&sandbox)[1], &state(&sandbox)[3]), (&then[1], &then[3]));
    sandbox.loopx(&["todo", "add", "Next", "--after", "t5", "-g", "g"]).fails_with(&["no card t5"]);
    assert_eq!(sandbox.json(&["todo", "add", "Next", "-g", "g"])["id"], "t6");

    sandbox.loopx(&["daemon", "restore", restored["previous"].as_str().unwrap(), "-g", "new"]).ok();
    assert_eq!(sandbox.json(&["goal", "list"])["items"].as_array().unwrap().len(), 3);
    assert_eq!(sandbox.json(&["todo", "show", "t6", "-g", "g"])["text"], "Next");
    sandbox.loopx(&["doctor"]).ok();
}

#[test]
fn the_doctor_rebuilds_what_is_derived_and_sets_a_damaged_goal_aside() {
    let mut sandbox = worked();
    sandbox.stop();
    sandbox.start(&[]);
    let (sound, backup) = (state(&sandbox), sandbox.json(&["daemon", "backup"])["path"].take());
    for (sql, what) in [
        ("UPDATE archive SET body = replace(body, 'Parse', 'Purse')", "g: its archive"),
        ("DELETE FROM archive WHERE shelf = 'turn'", "g: its archive"),
        ("UPDATE snapshots SET state = replace(state, 'Print', 'Paint')", "g: its snapshot"),
    ] {
        tamper(&sandbox, sql);
        let found = sandbox.loopx(&["doctor"]);
        assert_eq!(found.status, 1);
        assert_has(&found.stdout, &[what, "--rebuild"]);
        assert_has(&sandbox.loopx(&["doctor", "--rebuild"]).ok(), &["rebuilt"]);
        assert_has(&sandbox.loopx(&["doctor"]).ok(), &["agree with the log"]);
        assert_eq!(state(&sandbox), sound);
    }

    // Its snapshot covers this, so a start would not notice.
    tamper(&sandbox, "UPDATE events SET record = replace(record, 'Print', 'Paint')");
    assert_has(&sandbox.loopx(&["doctor", "--rebuild"]).stdout, &["g: revision 4", "restore BACKUP -g g"]);
    sandbox.kill();
    sandbox.start(&[]);
    let quota = |goal| sandbox.json(&["quota", "should-run", "-g", goal])["quota"]["state"].take();
    assert_eq!((quota("g"), quota("h")), (json!("blocked_health"), json!("eligible")));
    sandbox.loopx(&["export"]).fails_with(&["log of g is damaged"]);
    sandbox.loopx(&["daemon", "restore", backup.as_str().unwrap(), "-g", "g"]).ok();
    assert_eq!(state(&sandbox)[1], sound[1]);
    sandbox.loopx(&["doctor"]).ok();
}

#[test]
fn a_report_says_what_waits_what_was_done_and_what_it_cost() {
    let sandbox = worked();
    assert_has(
        &sandbox.loopx(&["report", "--since", "24h"]).ok(),
        &[
            "## Needs you\n\n- **g** t4: May it \\<b\\>ship\\</b\\>? (`loopx gate approve t4 -g g`)",
            "- t1 Parse naïve 输入 (no check, `test:parser`)",
            "2 turns (1 of progress), 1,200 tokens, cost unknown",
            "- t3 Publish: the gate t4 holds it",
            "## h (open)",
        ],
    );
    assert_eq!(sandbox.loopx(&["report", "--since", "2999-01-01"]).status, 2);
}

#[test]
fn a_restore_lifts_no_brake_repeats_no_effect_and_keeps_environments() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    sandbox.loopx(&["effect", "allow", "post"]).ok();
    sandbox.loopx(&["effect", "request", "Post", "--kind", "post", "--scope", "blog", "--key", "k"]).ok();
    sandbox.loopx(&["daemon", "backup", "../then.db"]).ok();
    sandbox.loopx(&["turn", "claim"]).ok();
    sandbox.loopx(&["todo", "complete", "--evidence", "x", "--applied", "blog/1", "--input-tokens", "70"]).ok();
    sandbox.loopx(&["goal", "pause"]).ok();
    sandbox.goal("later", json!({"env": {"KEY": "mine"}}));

    sandbox.loopx(&["daemon", "restore", "../then.db"]).ok();
    let goal = owner.ok("getGoal", json!({"goal": "g"}));
    assert_eq!((&goal["status"], &goal["spent"]["tokens"]), (&json!("paused"), &json!(70)));
    sandbox.loopx(&["goal", "resume"]).ok();
    assert_eq!(sandbox.json(&["quota", "should-run"])["route"], "recover");
    let environments = || fs::read_dir(sandbox.home.join("env")).unwrap().count();
    assert_eq!(environments(), 1);
    sandbox.goal("later", json!({}));
    assert_eq!(environments(), 0);
    for file in [sandbox.home.join("loopx.db"), sandbox.path("then.db")] {
        sandbox.loopx(&["export", "-o", file.to_str().unwrap()]).fails_with(&["does not replace a database"]);
    }
}

#[test]
fn a_damaged_page_costs_only_the_goal_that_was_on_it_until_that_is_restored() {
    let mut sandbox = worked();
    let mut owner = sandbox.goal("big", json!({}));
    owner
        .all("addTodo", (0..200).map(|n| json!({"goal": "big", "text": format!("Marked {n:03} {}", "x".repeat(200))})));
    sandbox.loopx(&["daemon", "backup", "../sound.db"]).ok();
    sandbox.loopx(&["todo", "add", "Since the backup", "-g", "g"]).ok();
    let before = state(&sandbox);
    sandbox.stop();
    let mut file = fs::read(sandbox.home.join("loopx.db")).unwrap();
    let has = |page: &[u8], text: &str| page.windows(text.len()).any(|window| window == text.as_bytes());
    file.chunks_mut(4_096).find(|page| has(page, "Marked 100") && has(page, "card_added")).unwrap().fill(0);
    fs::write(sandbox.home.join("loopx.db"), file).unwrap();
    sandbox.start(&["backup.keep=0"]);

    assert_has(&sandbox.loopx(&["doctor"]).stdout, &["SQLite finds damage", "--rebuild"]);
    assert_has(&sandbox.loopx(&["doctor", "--rebuild"]).stdout, &["has been rebuilt", "restore BACKUP -g big"]);
    assert_eq!(state(&sandbox), before);
    assert_eq!(sandbox.json(&["quota", "should-run", "-g", "big"])["quota"]["state"], "blocked_health");
    sandbox.loopx(&["daemon", "restore", "../sound.db", "-g", "big"]).ok();
    sandbox.kill();
    sandbox.start(&[]);
    assert_eq!(sandbox.json(&["todo", "list", "-g", "big"])["total"], 200);
    assert_eq!(state(&sandbox)[1], before[1]);
    sandbox.loopx(&["doctor"]).ok();
}

#[test]
fn a_log_with_a_gap_is_not_exported_and_one_that_is_gone_is_missed() {
    let mut sandbox = worked();
    sandbox.stop();
    tamper(&sandbox, "DELETE FROM events WHERE stream = 'h' OR stream = 'g' AND revision = 4");
    sandbox.start(&[]);
    sandbox.loopx(&["export", "-g", "g"]).fails_with(&["log of g is damaged"]);
    assert_eq!(sandbox.json(&["quota", "should-run", "-g", "h"])["quota"]["state"], "blocked_health");
}

#[test]
fn a_fuzzed_export_imports_all_or_nothing() {
    let (export, there) = (worked().loopx(&["export", "-g", "g"]).ok(), running());
    let (mut owner, path) = (there.owner(), there.path("in.jsonl"));
    let events = export.lines().count() - 2;
    loopx_fuzz::fuzz(300, |fuzzer| {
        fs::write(&path, fuzzer.bytes(&[&export])).unwrap();
        let response = owner.call("import", json!({"path": path}));
        if response.get("result").is_some() {
            let history = owner.ok("listHistory", json!({"goal": "g"}))["items"].take();
            assert_eq!(history.as_array().unwrap().iter().filter(|it| it["kind"] != "goal_restored").count(), events);
            assert_eq!(owner.ok("getCard", json!({"goal": "g", "card": "t1"}))["text"], "Parse naïve 输入");
            owner.ok("deleteGoal", json!({"goal": "g"}));
        } else {
            assert_eq!(response["error"]["data"]["code"], "invalid_params", "{response}");
        }
        assert_eq!(owner.ok("listGoals", json!({}))["items"], json!([]));
    });
}

#[test]
fn a_changed_row_is_refused_and_the_budget_across_goals_outlasts_its_log() {
    let mut sandbox = worked();
    sandbox.loopx(&["todo", "complete", "-g", "g", "--evidence", "test:printer", "--input-tokens", "70"]).ok();
    sandbox.stop();
    tamper(&sandbox, "UPDATE archive SET body = replace(body, 'Parse', 'Purse')");
    tamper(&sandbox, "UPDATE events SET record = replace(record, 'Ship', 'Shop') WHERE stream = 'h'");
    tamper(&sandbox, "DELETE FROM events WHERE stream = '@daemon' AND revision = 1");
    sandbox.start(&["backup.keep=0"]);
    assert_eq!(sandbox.owner().refusal("getCard", json!({"goal": "g", "card": "t1"})), "store_unavailable");
    assert_eq!(sandbox.owner().refusal("listHistory", json!({"goal": "h"})), "store_unavailable");

    sandbox.loopx(&["goal", "delete", "-g", "h"]).ok();
    assert_has(&sandbox.loopx(&["doctor", "--rebuild"]).ok(), &["@daemon", "g: its archive"]);
    sandbox.kill();
    tamper(&sandbox, "DELETE FROM snapshots");
    sandbox.start(&[]);
    let daemon = sandbox.owner().ok("getDaemon", json!({}));
    assert_eq!((&daemon["budget"]["turns"], &daemon["spent"]["tokens"]), (&json!(50), &json!(70)));
    sandbox.loopx(&["doctor"]).ok();
}

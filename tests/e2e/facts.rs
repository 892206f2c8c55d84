//! Facts through the command line, MCP and the runner. Their rules are in the transcripts.

use std::fs;

use serde_json::json;

use crate::{assert_has, mcp::Mcp, run, running, support::LOOPX};

#[test]
fn one_agents_failure_becomes_a_rule_for_another_in_a_later_goal() {
    let sandbox = running();
    let mut owner = sandbox.goal("first", json!({}));
    let check = ["sh", "-c", "test ! -e server.pid || { echo database is locked; exit 1; }"];
    owner.ok("addTodo", json!({"goal": "first", "text": "Migrate the orders table", "check": check}));
    fs::write(sandbox.project.join("server.pid"), "").unwrap();

    let mut mcp = Mcp::start(&sandbox);
    mcp.tool("claim", json!({})).unwrap();
    let turn = owner.ok("getTurn", json!({"goal": "first", "agent": "a1"}))["turn"]["id"].take();
    let failure = format!("failure/{}", turn.as_str().unwrap());
    let settled =
        mcp.tool("report", json!({"turn": turn, "outcome": "done", "evidence": ["file:orders.sql"]})).unwrap();
    assert_has(&settled, &["rejected", &failure]);
    assert_has(&mcp.tool("recall", json!({"query": "locked"})).unwrap(), &[&failure]);

    let rule = json!({"text": "Stop the server before migrating a table", "sources": [failure]});
    mcp.tool("remember", json!({"type": "failure", "key": turn, "fields": {"cause": "The server held the lock"}}))
        .unwrap();
    mcp.tool("remember", json!({"type": "rule", "key": "stop-first", "fields": rule})).unwrap();
    assert_has(&mcp.tool("recall", json!({"query": "rule/stop-first"})).unwrap(), &["[guess]", "by a1"]);
    sandbox.loopx(&["fact", "verify", &failure, "-f", "cause", "--evidence", "test:without-server", "-a", "a1"]).ok();
    sandbox.loopx(&["goal", "delete", "-g", "first"]).ok();

    let mut owner = sandbox.goal("later", json!({"agents": ["b1"]}));
    owner.ok("addTodo", json!({"goal": "later", "text": "Migrate the invoices"}));
    let agent = sandbox.script("agent", r#"cat >../envelope; echo '{"outcome": "done", "evidence": ["file:x"]}'"#);
    sandbox.loopx(&["turn", "run-once", "--", &agent]).ok();
    let envelope: serde_json::Value = sandbox.lines("envelope", 1)[0].parse().unwrap();
    assert_eq!((&envelope["facts"][0]["text"], &envelope["facts"][0]["footing"]), (&rule["text"], &json!("verified")));
    assert_has(&sandbox.loopx(&["turn", "list"]).ok(), &["given rule/stop-first"]);
    assert_has(&sandbox.loopx(&["turn", "evidence", "--todo", "t1"]).ok(), &["b1 on t1", "file:x"]);
}

#[test]
fn the_command_line_types_fields_by_their_schema_and_shows_conflicts() {
    let sandbox = running();
    let schema =
        r#"{"properties": {"port": {"type": "integer"}, "zip": {"type": "string"}, "users": {"type": "array"}}}"#;
    fs::write(sandbox.path("service.json"), format!("\u{feff}{schema}\r\n")).unwrap();
    sandbox.loopx(&["fact", "define", "service", "../service.json"]).ok();
    let fields = ["-f", "port=5433", "-f", "zip=01234", "-f", "users=<b>web</b>", "-f", "users=cron"];
    sandbox.loopx(&[&["fact", "record", "service/db"], &fields[..]].concat()).ok();
    let fields = sandbox.json(&["fact", "get", "service/DB"])["fields"].take();
    assert_eq!(
        ["port", "zip", "users"].map(|name| fields[name]["value"].clone()),
        [json!(5433), json!("01234"), json!(["<b>web</b>", "cron"])]
    );
    sandbox.loopx(&["fact", "record", "service/db", "-f", "port=high"]).fails_with(&["fields.port", "integer"]);

    sandbox.loopx(&["fact", "correct", "service/db", "-f", "port=6000", "--reason", "It moved"]).ok();
    assert_has(
        &sandbox.loopx(&["fact", "record", "service/db", "-f", "port=1", "-a", "a1"]).ok(),
        &["NOT applied", "port"],
    );
    assert_has(
        &sandbox.loopx(&["fact", "get", "service/db"]).ok(),
        &["6000", "corrected by the owner", "CONFLICT: 1", "by a1"],
    );
    assert_has(&sandbox.loopx(&["fact", "search", "--where", "port=6000"]).ok(), &["disputed] service/db"]);
    assert_has(
        &sandbox.loopx(&["fact", "export"]).ok(),
        &["## service", "### db", "**port:** 6000", "**Conflict:** 1", "\\<b\\>web"],
    );
}

#[test]
fn facts_belong_to_the_project_wherever_it_is_reached_from_or_moved_to() {
    let sandbox = running();
    sandbox.sh("mkdir src ../other");
    sandbox.goal("g", json!({}));
    let from = |directory: &str, arguments: &[&str]| {
        run(sandbox.command(LOOPX).current_dir(sandbox.path(directory)).args(arguments))
    };
    from("project/src", &["fact", "record", "note/k", "Known here"]).ok();
    sandbox.git_init();
    sandbox.sh("git worktree add -q ../linked && ln -s project ../link");
    for directory in ["project", "project/src", "linked", "link"] {
        assert_has(&from(directory, &["fact", "get", "note/k"]).ok(), &["Known here"]);
    }
    from("other", &["fact", "get", "note/k"]).fails_with(&["not_found"]);

    fs::rename(&sandbox.project, sandbox.path("moved")).unwrap();
    from("moved", &["goal", "move", ".", "-g", "g"]).ok();
    fs::rename(sandbox.path("moved"), &sandbox.project).unwrap();
    from("project", &["fact", "move", "--from", sandbox.path("moved").to_str().unwrap()]).ok();

    from("project", &["goal", "move", ".", "-g", "g"]).ok();

    // They also travel in an export, and come back with a backup.
    let (there, fact) = (running(), sandbox.json(&["fact", "get", "note/k"]));
    sandbox.loopx(&["export", "-o", "../all.jsonl"]).ok();
    there.loopx(&["import", sandbox.path("all.jsonl").to_str().unwrap()]).ok();
    assert_eq!(there.json(&["fact", "search", "known", "-g", "g"])["items"], json!([fact]));
    sandbox.loopx(&["daemon", "backup", "../then.db"]).ok();
    sandbox.loopx(&["fact", "record", "note/k", "Changed"]).ok();
    sandbox.loopx(&["daemon", "restore", "../then.db"]).ok();
    assert_eq!(sandbox.json(&["fact", "search"])["items"], json!([fact]));
}

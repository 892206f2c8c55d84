//! Credentials are refused or redacted before they are stored, and what got in can be purged.

use std::{fs, path::Path};

use serde_json::json;

use crate::{
    assert_has, run, running,
    support::{LOOPX, Sandbox, eventually},
};

const TAIL: &str = "q7Zk2Lw9Xc4Vb8Nm1As5Df3Gh6Jp0Rt5Yu2I";

/// The files under a directory that hold some text, apart from the goals' environments.
fn holders(directory: &Path, text: &str) -> Vec<String> {
    let entries =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("env"));
    let holds = |path: &Path| fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text));
    entries
        .flat_map(|path| {
            if path.is_dir() {
                holders(&path, text)
            } else {
                Vec::from_iter(holds(&path).then(|| path.display().to_string()))
            }
        })
        .collect()
}

fn purge(sandbox: &Sandbox, text: &str, flags: &[&str]) -> crate::shell::Ran {
    fs::write(sandbox.path("text"), format!("{text}\n")).unwrap();
    run(sandbox.command(LOOPX).arg("purge").args(flags).stdin(fs::File::open(sandbox.path("text")).unwrap()))
}

#[test]
fn a_submitted_credential_is_refused_by_its_field() {
    let (sandbox, token) = (running(), format!("ghp_{TAIL}"));
    let mut owner = sandbox.goal("g", json!({"env": {"GH_TOKEN": token}}));
    let turn = owner.ok("claim", json!({"goal": "g", "agent": "a1"}))["turn"]["id"].take();
    for (method, params, field) in [
        ("addTodo", json!({"goal": "g", "text": format!("Use {token}")}), "text"),
        (
            "addTodo",
            json!({"goal": "g", "text": "Fetch", "check": ["curl", format!("https://me:{TAIL}@host")]}),
            "check[1]",
        ),
        (
            "submitReceipt",
            json!({"turn": turn, "outcome": "done", "successors": [{"text": token}]}),
            "successors[0].text",
        ),
        (
            "recordFact",
            json!({"project": sandbox.project, "type": "note", "key": "k", "fields": {"a": {"b": token}}}),
            "fields.a.b",
        ),
        ("steer", json!({"goal": "g", "agent": "a1", "text": format!("Cookie: sid={TAIL}")}), "text"),
    ] {
        let error = owner.call(method, params)["error"].take();
        assert!(error["data"]["code"] == "secret_detected" && !error.to_string().contains(TAIL), "{error}");
        assert!(error["message"].as_str().unwrap().starts_with(field), "{error}");
    }
    assert!(!owner.call("getGoal", json!({"goal": token})).to_string().contains(TAIL));
    assert_eq!(holders(&sandbox.home, TAIL), [""; 0]);
}

#[test]
fn what_the_daemon_captures_is_redacted_and_the_work_is_kept() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({"env": {"PATH": "/usr/bin:/bin", "TOKEN": format!("ghp_{TAIL}")}}));
    // The first check's token straddles the place where its output is cut.
    let check = ["sh", "-c", "echo $TOKEN; test -e ../again || { touch ../again; printf %03050d 0; exit 1; }"];
    owner.ok("addTodo", json!({"goal": "g", "text": "Deploy", "check": check}));
    owner.ok(
        "addMonitor",
        json!({"goal": "g", "text": "Watch", "every": "1h", "probe": ["sh", "-c", "echo saw $TOKEN"]}),
    );
    owner.host(
        "g",
        r#"printf "log in with gh" >&2; printf '%s\n' "${TOKEN#gh}" >&2
        echo "{\"outcome\": \"done\", \"evidence\": [\"file:x\"], \"summary\": \"Used $TOKEN\"}""#,
    );
    owner.changes("g", "monitor_observed", 1);
    let done = eventually("the todo", || {
        Some(owner.ok("getCard", json!({"goal": "g", "card": "t1"}))).filter(|card| card["status"] == "done")
    });
    assert_eq!(done["reason"], "Used [redacted]");
    assert_has(&sandbox.loopx(&["turn", "logs"]).ok(), &["log in with [redacted]"]);
    assert_eq!(holders(&sandbox.home, &TAIL[TAIL.len() - 12..]), [""; 0]);
}

#[test]
fn a_purged_text_is_in_no_file_and_the_log_still_replays() {
    let (mut sandbox, secret) = (running(), "Hunter2Hunter2");
    let mut owner = sandbox.goal("the-goal", json!({}));
    sandbox.loopx(&["todo", "add", &format!("Log in with {secret}, then \"go\"")]).ok();
    sandbox.loopx(&["gate", "add", &format!("Is it {secret}?"), "--decision", "d"]).ok();
    sandbox.loopx(&["fact", "record", &format!("rule/{secret}"), &format!("Log in with {secret}")]).ok();
    let agent = sandbox.script("agent", &format!(r#"echo '{{"outcome": "done", "evidence": ["{secret}"]}}'"#));
    sandbox.loopx(&["turn", "run-once", "--", &agent]).ok();
    let backup = sandbox.json(&["daemon", "backup"])["path"].take();

    assert_eq!(sandbox.agent().refusal("purge", json!({"text": secret})), "owner_required");
    purge(&sandbox, "the-goal", &[]).fails_with(&["in a name"]);
    purge(&sandbox, "evidence", &[]).fails_with(&["in a name"]);
    purge(&sandbox, "/project", &[]).fails_with(&["path of a project"]);
    purge(&sandbox, "Log", &[]).fails_with(&["6 characters"]);
    assert_has(&purge(&sandbox, secret, &["--dry-run"]).ok(), &["found in", "manual-", ".log"]);
    assert!(holders(&sandbox.home, secret).len() >= 3);
    purge(&sandbox, secret, &[]).ok();
    for form in [secret, &secret.to_lowercase()] {
        assert_eq!(holders(&sandbox.home, form), [""; 0]);
    }

    let question = owner.ok("getCard", json!({"goal": "the-goal", "card": "t2"}))["text"].take();
    let mark = question.as_str().unwrap().strip_prefix("Is it ").unwrap().trim_end_matches('?');
    assert!(mark.starts_with("[purged "));
    sandbox.kill();
    sandbox.start(&[]);
    for _ in 0..2 {
        assert_eq!(sandbox.json(&["todo", "show", "t1"])["text"], format!("Log in with {mark}, then \"go\""));
        assert_has(&sandbox.loopx(&["fact", "search", "log"]).ok(), &[&format!("rule/{mark}: Log in with {mark}")]);
        assert_has(&sandbox.loopx(&["doctor"]).ok(), &["agree with the log"]);
        sandbox.loopx(&["daemon", "restore", backup.as_str().unwrap()]).ok();
    }
}

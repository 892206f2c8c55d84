//! The dashboard's server. `tests/browser/` has its page.

#[path = "../browser/served.rs"]
mod served;

use serde_json::json;
use served::Served;

use crate::{
    assert_has, run, running, sandbox,
    support::{LOOPX, Sandbox, eventually},
};

/// With its token.
fn serving(sandbox: &Sandbox) -> (Served, String) {
    let mut served = Served::start(sandbox, &["--no-open"]);
    let token = served.token();
    (served, token)
}

#[test]
fn a_call_needs_this_launchs_token_and_a_ticket_gives_that_once() {
    let sandbox = running();
    let (_other, other_token) = serving(&sandbox);
    let mut served = Served::start(&sandbox, &["--no-open"]);
    assert!(served.origin.starts_with("http://127.0.0.1:"));
    let ticket = served.ticket().to_owned();
    let token = served.token();

    for offered in [&ticket, &token, ""] {
        assert_eq!(served.post("token", "", &json!({"ticket": offered})).0, 401);
    }
    for path in ["call/listGoals", "changes"] {
        for wrong in ["", &token[1..], &other_token, served.ticket()] {
            assert_eq!(served.post(path, wrong, &json!({})).0, 401);
        }
        assert_eq!(served.send("POST", &format!("/api/{path}"), &[("origin", &served.origin)], "{}").status(), 401);
        assert_eq!(served.post(path, &token, &json!({})).0, 200);
    }
}

#[test]
fn another_host_or_origin_is_refused_even_with_the_token() {
    let sandbox = running();
    let (served, token) = serving(&sandbox);
    let (port, bearer) = (served.port(), format!("Bearer {token}"));
    let status = |host: &str, origin: Option<&str>| {
        let mut headers = vec![("authorization", bearer.as_str()), ("host", host)];
        headers.extend(origin.map(|origin| ("origin", origin)));
        served.send("POST", "/api/call/listGoals", &headers, "{}").status()
    };
    for (name, expected) in
        [("127.0.0.1", 200), ("localhost", 200), ("rebound.invalid", 403), ("localhost.invalid", 403)]
    {
        let host = format!("{name}:{port}");
        assert_eq!(status(&host, Some(&format!("http://{host}"))), expected, "{host}");
        assert_eq!(served.send("GET", "/", &[("host", &host)], "").status(), expected, "{host}");
    }
    assert_eq!(status("127.0.0.1:1", Some("http://127.0.0.1:1")), 403);
    for origin in [None, Some("null"), Some("http://127.0.0.1:1"), Some(&format!("{}.invalid", served.origin))] {
        assert_eq!(status(&format!("127.0.0.1:{port}"), origin), 403, "{origin:?}");
    }
}

#[test]
fn every_response_has_the_strict_headers() {
    let sandbox = running();
    let (served, _) = serving(&sandbox);
    for (method, path, status) in
        [("GET", "/", 200), ("GET", "/main.js", 200), ("GET", "/owner.key", 404), ("POST", "/api/changes", 403)]
    {
        let response = served.send(method, path, &[], "");
        let header = |name: &str| response.headers()[name].to_str().unwrap();
        assert_eq!(response.status(), status, "{path}");
        let policy = header("content-security-policy");
        assert_has(policy, &["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"]);
        assert!(!policy.contains("unsafe"));
        assert_eq!(
            ["cache-control", "x-content-type-options", "referrer-policy"].map(header),
            ["no-store", "nosniff", "no-referrer"]
        );
    }
}

#[test]
fn only_what_the_page_needs_is_passed_on_and_a_write_applies_once() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let (served, token) = serving(&sandbox);
    let call = |method: &str, params| served.post(&format!("call/{method}"), &token, &params);
    for (method, params) in [
        ("shutdown", json!({})),
        ("tryCheck", json!({"project": sandbox.project, "check": ["true"], "timeout": "1s"})),
        ("export", json!({"path": sandbox.path("export")})),
        ("addTodo", json!({"goal": "g", "text": "A command", "check": ["true"], "idempotency_key": "k"})),
        ("resolveGate", json!({"goal": "g", "gate": "t1", "decision": "approve", "env": {}, "idempotency_key": "k"})),
        ("addTodo", json!({"goal": "g", "text": "No key"})),
        ("addTodo", json!({"goal": "g", "text": "No key", "idempotency_key": null})),
    ] {
        assert_eq!(call(method, params.clone()).0, 403, "{method} {params}");
    }
    assert_eq!(call("addTodo", json!({"goal": "g", "text": "x".repeat(128 * 1_024), "idempotency_key": "k"})).0, 413);
    assert_eq!(call("addTodo", json!(["g"])).0, 422);
    assert_eq!(call("getGoal", json!({"goal": "absent"})).1["error"]["code"], "not_found");

    for _ in 0..2 {
        assert_eq!(
            call("addTodo", json!({"goal": "g", "text": "Once", "idempotency_key": "k"})).1["result"]["id"],
            "t1"
        );
    }
    assert_eq!(owner.ok("listTodos", json!({"goal": "g"}))["total"], 1);
}

#[test]
fn the_page_writes_facts_only_as_the_owner_and_only_in_a_goals_project() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let (served, token) = serving(&sandbox);
    let (record, fields) = (json!({"goal": "g", "type": "note", "key": "db"}), json!({"text": "Port 5433"}));
    for (method, mut params) in [
        ("recordFact", json!({"fields": fields})),
        ("correctFact", json!({"fields": fields, "reason": "It moved"})),
        ("retractFact", json!({"reason": "It is gone"})),
    ] {
        params.as_object_mut().unwrap().extend(record.as_object().unwrap().clone());
        params["idempotency_key"] = method.into();
        let path = format!("call/{method}");
        for (name, value) in
            [("agent", json!("a1")), ("turn", json!("g@1")), ("project", json!(sandbox.project)), ("goal", json!(null))]
        {
            let mut params = params.clone();
            params[name] = value;
            assert_eq!(served.post(&path, &token, &params).0, 403, "{method} {name}");
        }
        for _ in 0..2 {
            assert!(served.post(&path, &token, &params).1["result"].is_object(), "{method}");
        }
    }
    let history = owner.ok("listFactHistory", json!({"project": sandbox.project, "type": "note", "key": "db"}));
    let writers: Vec<_> = history["items"].as_array().unwrap().iter().map(|write| &write["by"]).collect();
    assert_eq!(writers, ["owner"; 3]);
    assert_eq!(served.post("call/searchFacts", &token, &json!({"goal": "absent"})).1["error"]["code"], "not_found");
}

#[test]
fn approving_a_start_gate_gives_the_goal_the_owners_environment() {
    let mut sandbox = running();
    sandbox.agent().ok("createGoal", json!({"goal": "g", "objective": "Ship it", "project": sandbox.project}));
    sandbox.env.push(("ONLY_THE_OWNERS", "present".to_owned()));
    let (served, token) = serving(&sandbox);
    let approval = json!({"goal": "g", "gate": "t1", "decision": "approve", "idempotency_key": "k"});
    assert!(served.post("call/resolveGate", &token, &approval).1["result"].is_object());

    sandbox.owner().host("g", r#"echo "<$ONLY_THE_OWNERS>" >> ../seen"#);
    assert_eq!(sandbox.lines("seen", 1)[0], "<present>");
}

#[test]
fn it_starts_the_daemon_at_first_but_never_again() {
    let mut sandbox = sandbox();
    let (served, token) = serving(&sandbox);
    let list = || served.post("call/listGoals", &token, &json!({}));
    assert_eq!(list().0, 200);

    sandbox.loopx(&["daemon", "stop"]).ok();
    let (status, answer) = list();
    assert_eq!((status, &answer["error"]["message"]), (503, &json!("the daemon is not running")));

    // This one could not take the home if the dashboard had started another.
    sandbox.start(&[]);
    eventually("the dashboard to reconnect", || (list().0 == 200).then_some(()));
    assert_eq!(sandbox.owner().ok("getDaemon", json!({}))["pid"], sandbox.daemon.as_ref().unwrap().id());
}

#[test]
fn a_change_raises_the_version() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let (served, token) = serving(&sandbox);
    let after = |seen| served.post("changes", &token, &json!({"seen": seen})).1["result"].as_u64();
    // The first version is that of the subscription itself.
    let seen = after(Some(0));
    owner.ok("addTodo", json!({"goal": "g", "text": "New"}));
    assert!(after(seen) > seen);
}

/// Elsewhere the opener is not looked up on `PATH`.
#[cfg(target_os = "linux")]
#[test]
fn the_browser_is_given_a_private_file_and_not_the_link() {
    use std::{fs, os::unix::fs::PermissionsExt};

    let mut sandbox = running();
    sandbox.script("xdg-open", r#"echo "$@" > ../opened"#);
    sandbox.env.push(("PATH", sandbox.path("").display().to_string()));
    let mut served = Served::start(&sandbox, &["-g", "ship"]);
    assert_has(&served.link, &["/#/goals/ship?ticket="]);

    let file = sandbox.lines("opened", 1).remove(0);
    assert!(!file.contains(served.ticket()));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&fs::read_to_string(&file).unwrap(), &[&format!("url={}", served.link)]);
    served.token();
    assert!(fs::metadata(&file).is_err());
}

#[test]
fn it_refuses_an_agents_session_and_a_port_that_is_taken() {
    let sandbox = running();
    for variable in ["LOOPX_ROLE", "LOOPX_TURN", "CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID"] {
        run(sandbox.command(LOOPX).env(variable, "agent").args(["dashboard", "--no-open"]))
            .fails_with(&["an agent's session"]);
    }
    let (served, _) = serving(&sandbox);
    sandbox.loopx(&["dashboard", "--no-open", "--port", served.port()]).fails_with(&["cannot listen", "--port"]);
}

//! JSON-RPC on the socket.

use std::{fs, net::Shutdown, sync::Barrier};

use serde_json::{Value, json};

use crate::{assert_has, run, running, support::request};

#[test]
fn malformed_input_gets_the_right_error_and_the_connection_lives_on() {
    let sandbox = running();
    let mut wire = sandbox.agent();
    let deep =
        format!(r#"{{"jsonrpc":"2.0","id":7,"method":"ping","params":{{"a":{}{}}}}}"#, "[".repeat(63), "]".repeat(63));
    let long = format!(r#"{{"jsonrpc":"2.0","id":7,"method":"ping","params":{{"a":"{}"}}}}"#, "x".repeat(4 << 20));
    let many = format!("[{}]", vec![r#"{"jsonrpc":"2.0","id":7,"method":"ping"}"#; 1_001].join(","));
    for (line, code, id) in [
        (&b"{not json"[..], -32700, Value::Null),
        (b"\xff\xfe", -32700, Value::Null),
        (b"[{", -32700, Value::Null),
        (b"[]", -32600, Value::Null),
        (b"42", -32600, Value::Null),
        (br#"{"jsonrpc":"1.0","id":7,"method":"ping"}"#, -32600, json!(7)),
        (br#"{"jsonrpc":"2.0","id":"x","method":1}"#, -32600, json!("x")),
        (br#"{"jsonrpc":"2.0","id":7,"method":"pong"}"#, -32601, json!(7)),
        (br#"{"jsonrpc":"2.0","id":null,"method":"pong"}"#, -32601, Value::Null),
        (br#"{"jsonrpc":"2.0","id":7,"method":"ping","params":{"loud":true}}"#, -32602, json!(7)),
        (br#"{"jsonrpc":"2.0","id":7,"method":"shouldRun","params":["g","a1"]}"#, -32602, json!(7)),
        (deep.as_bytes(), -32007, json!(7)),
        (long.as_bytes(), -32007, Value::Null),
        (many.as_bytes(), -32007, Value::Null),
    ] {
        wire.send([line, b"\n"].concat());
        let response = wire.receive();
        assert_eq!(
            (&response["error"]["code"], &response["id"]),
            (&json!(code), &id),
            "{}",
            line[..line.len().min(80)].escape_ascii()
        );
        assert_eq!(wire.ok("ping", json!({})), json!({}));
    }
}

#[test]
fn a_batch_runs_in_order_and_notifications_get_no_reply() {
    let sandbox = running();
    let mut owner = sandbox.owner();
    let call = |id: Option<u8>, method: &str, params: Value| {
        let mut call = json!({"jsonrpc": "2.0", "method": method, "params": params});
        call.as_object_mut().unwrap().extend(id.map(|id| ("id".to_owned(), id.into())));
        call
    };
    // Reading the protected files takes a trip to another thread, which the later calls must not overtake.
    let goal = json!({"goal": "g", "objective": "x", "project": sandbox.project, "protected": ["tests"]});
    let batch = json!([
        call(Some(1), "createGoal", goal),
        call(None, "addTodo", json!({"goal": "g", "text": "Quietly"})),
        call(None, "nothing", json!({})),
        1,
        call(Some(2), "listTodos", json!({"goal": "g"})),
    ]);
    owner.send(format!("{batch}\r\n\n"));
    let replies = owner.receive();
    assert_eq!(replies.as_array().unwrap().len(), 3, "{replies}");
    assert_eq!(
        (&replies[0]["id"], &replies[1]["error"]["code"], &replies[2]["result"]["total"]),
        (&json!(1), &json!(-32600), &json!(1))
    );

    owner.send(format!("{}\n", json!([call(None, "addTodo", json!({"goal": "g", "text": "Also quietly"}))])));
    assert_eq!(owner.ok("listTodos", json!({"goal": "g"}))["total"], 2);
}

#[test]
fn a_client_that_has_stopped_sending_still_gets_its_answer() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    owner.send(request("addTodo", json!({"goal": "g", "text": "No newline"})).trim_end());
    owner.stream.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(owner.receive()["result"]["id"], "t1");
}

#[test]
fn a_connection_is_an_agents_until_it_presents_the_key() {
    let sandbox = running();
    sandbox.goal("g", json!({}));
    let mut wire = sandbox.agent();
    assert_eq!(wire.ok("initialize", json!({"client": "test"}))["role"], "agent");
    assert_eq!(wire.refusal("initialize", json!({"client": "test", "owner_key": "a guess"})), "owner_required");
    let refused = wire.call("cancelGoal", json!({"goal": "g"}));
    assert_eq!(refused["error"]["data"]["code"], "owner_required");
    assert!(refused["error"]["data"]["hint"].is_string());
    sandbox.owner().ok("cancelGoal", json!({"goal": "g"}));
}

/// The field case "double claim".
#[test]
fn of_eight_racers_one_wins() {
    let sandbox = running();
    let agents: Vec<_> = (1..=8).map(|n| format!("a{n}")).collect();
    sandbox.goal("g", json!({"agents": agents})).ok("addTodo", json!({"goal": "g", "text": "One"}));
    let start = Barrier::new(agents.len());
    let winners = std::thread::scope(|scope| {
        let race = |agent| {
            let mut wire = sandbox.agent();
            start.wait();
            wire.ok("claim", json!({"goal": "g", "agent": agent}))["turn"].is_object()
        };
        let racers: Vec<_> = agents.iter().map(|agent| scope.spawn(move || race(agent))).collect();
        racers.into_iter().filter_map(|racer| racer.join().unwrap().then_some(())).count()
    });
    assert_eq!(winners, 1);
}

#[test]
fn clients_that_stall_or_never_read_hold_up_nobody() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({"objective": "x".repeat(60_000)}));
    let (mut stalled, mut deaf) = (sandbox.agent(), sandbox.agent());
    stalled.send(r#"{"jsonrpc":"2.0","id":1,"meth"#);
    deaf.send(request("getGoal", json!({"goal": "g"})).repeat(200));
    assert_eq!(owner.ok("addTodo", json!({"goal": "g", "text": "Still served"}))["id"], "t1");
}

#[test]
fn past_the_calls_in_flight_a_connection_is_told_that_it_is_overloaded() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    owner.ok("pauseGoal", json!({"goal": "g"}));
    let mut greedy = sandbox.agent();
    greedy.send(
        request("wait", json!({"goal": "g", "agent": "a1", "timeout": "1h"})).repeat(loopx_proto::limits::IN_FLIGHT),
    );
    assert_eq!(greedy.refusal("ping", json!({})), "overloaded");
    owner.ok("resumeGoal", json!({"goal": "g"}));
    assert_eq!(greedy.receive()["result"]["should_run"], true);
}

#[test]
fn the_python_client_in_the_docs_takes_a_whole_turn() {
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/protocol.md")).unwrap();
    let client = page.split_once("```python\n").unwrap().1.split_once("```").unwrap().0;
    assert!(client.lines().count() <= 10);

    let sandbox = running();
    let mut owner = sandbox.goal("ship", json!({}));
    owner.ok("addTodo", json!({"goal": "ship", "text": "Add the CSV export"}));
    assert_has(&run(sandbox.command("python3").args(["-c", client])).ok(), &["Add the CSV export", "accepted"]);
    assert_eq!(owner.ok("getCard", json!({"goal": "ship", "card": "t1"}))["status"], "done");
}

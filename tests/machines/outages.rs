//! The database, or the way to it, fails.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

use serde_json::json;

use crate::{
    DONE, machine,
    postgres::Postgres,
    relay::Relay,
    started,
    support::{eventually, request},
    three,
};

#[test]
fn across_crashes_of_postgresql_no_acknowledged_write_is_missing_or_doubled() {
    let (server, machines) = three(&[]);
    machines[0].goal("g", json!({}));
    let (acknowledged, refused, stop) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
    let write = |writer: usize| {
        let (mut wires, mut added) = (machines.each_ref().map(|machine| machine.owner()), Vec::new());
        while !stop.load(SeqCst) {
            let text = format!("{writer}-{}", added.len());
            // Each retry goes to the next machine.
            let id = (writer..).find_map(|attempt| {
                let mut reply =
                    wires[attempt % 3].call("addTodo", json!({"goal": "g", "text": text, "idempotency_key": text}));
                if reply.get("error").is_some() {
                    assert_eq!(reply["error"]["data"]["code"], "store_unavailable", "{reply}");
                    refused.fetch_add(1, SeqCst);
                    thread::sleep(Duration::from_millis(20));
                }
                reply["result"]["id"].take().as_str().map(str::to_owned)
            });
            added.push((id.unwrap(), text));
            acknowledged.fetch_add(1, SeqCst);
        }
        added
    };
    let added: BTreeSet<_> = thread::scope(|scope| {
        let writers: Vec<_> = (0..6).map(|writer| scope.spawn(move || write(writer))).collect();
        let more = |count: &AtomicUsize, by: usize| {
            let wanted = count.load(SeqCst) + by;
            eventually("more replies", || (count.load(SeqCst) >= wanted).then_some(()));
        };
        for _ in 0..4 {
            more(&acknowledged, 150);
            server.crash();
            more(&refused, 12);
            server.start();
        }
        more(&acknowledged, 150);
        stop.store(true, SeqCst);
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    for machine in &machines {
        let (mut owner, mut listed, mut cursor) = (machine.owner(), BTreeSet::new(), json!(null));
        while listed.is_empty() || !cursor.is_null() {
            let mut page = owner.ok("listTodos", json!({"goal": "g", "limit": 1_000, "cursor": cursor}));
            let text = |card: &serde_json::Value, field: &str| card[field].as_str().unwrap().to_owned();
            listed.extend(page["items"].as_array().unwrap().iter().map(|card| (text(card, "id"), text(card, "text"))));
            cursor = page["cursor"].take();
        }
        assert_eq!(listed, added);
        assert_eq!(owner.ok("verifyStore", json!({}))["faults"], json!([]));
    }
}

#[test]
fn a_turn_outlasts_a_short_outage_in_which_nothing_is_answered_from_old_state() {
    let (server, [a, b, _]) = three(&["store.lease=80s"]);
    let mut owner = a.goal("g", json!({}));
    owner.host("g", &format!("echo $$ >> ../hosts; until [ -e ../go ]; do sleep 0.05; done; {DONE}"));
    a.lines("hosts", 1);
    server.crash();
    let ask = json!({"goal": "g", "agent": "a1"});
    for (method, params) in [
        ("shouldRun", ask.clone()),
        ("claim", ask),
        ("listGoals", json!({})),
        ("wait", json!({"goal": "g", "agent": "a1", "timeout": "1h"})),
    ] {
        assert_eq!(b.agent().refusal(method, params), "store_unavailable", "{method}");
    }
    a.sh("touch ../go");
    a.assert_all_end("hosts", 1);
    server.start();
    assert_eq!(b.owner().closure()["spent"]["turns"], 1);
}

#[test]
fn a_daemon_that_is_cut_off_ends_its_children_before_another_starts_their_work() {
    let server = Postgres::new();
    let relay = Relay::to(&server.url);
    let (a, b) = (started(machine("a", &relay.url), &[]), started(machine("b", &server.url), &[]));
    let mut owner = a.goal("g", json!({}));
    b.join("g");
    // The first host ignores the request to stop. The second says whether the first still lives.
    let (first, overlap) = (a.path("hosts").display().to_string(), b.path("overlap").display().to_string());
    let second = format!("kill -0 $(cat {first}) && touch {overlap}; {DONE}");
    owner.host(
        "g",
        &format!("if [ -e {first} ]; then {second}; else echo $$ > {first}; trap '' TERM; exec sleep 1000; fi"),
    );
    a.lines("hosts", 1);

    relay.cut(true);
    b.owner().closure();
    assert!(!b.path("overlap").exists());
    assert_eq!(owner.refusal("getGoal", json!({"goal": "g"})), "store_unavailable");

    relay.cut(false);
    owner.closure();
    a.goal("h", json!({})).host("h", DONE);
    owner.changes("h", "goal_closed", 1);
}

#[test]
fn a_daemon_that_is_cut_off_with_the_lock_holds_up_no_other_for_long() {
    let server = Postgres::new();
    let relay = Relay::to(&server.url);
    let (a, b) = (
        started(machine("a", &relay.url), &["store.lease=80s"]),
        started(machine("b", &server.url), &["store.lease=80s"]),
    );
    let mut owner = a.goal("g", json!({}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Parse"}));
    // The argument with which a round asks for the lock.
    relay.cut_after(b"\0\0\0\x025s");
    thread::scope(|scope| {
        let late = scope.spawn(|| owner.call("claim", json!({"goal": "g", "agent": "a1"})));
        eventually("the lock", || server.sql("SELECT 'held' FROM pg_locks WHERE locktype = 'advisory'").pop());
        assert!(b.agent().ok("claim", json!({"goal": "g", "agent": "a1"}))["turn"].is_object());
        relay.cut(false);
        // It decided without the lock that it thought it had, and its append states a head that has passed.
        let late = late.join().unwrap();
        assert!(late["result"]["turn"].is_null(), "{late}");
    });
    assert_eq!(owner.ok("getGoal", json!({"goal": "g"}))["spent"]["turns"], 1);

    // A write of facts is a transaction of several steps.
    relay.cut_after(b"INSERT INTO fact_writes");
    let note = json!({"project": a.project, "type": "note", "key": "k", "fields": {"text": "x"}});
    owner.send(request("recordFact", note));
    eventually("the lock", || {
        server.sql("SELECT 'held' FROM pg_stat_activity WHERE state = 'idle in transaction'").pop()
    });
    b.owner().ok("addTodo", json!({"goal": "g", "text": "Print"}));
    assert_eq!(owner.receive()["error"]["data"]["code"], "store_unavailable");
}

#[test]
fn a_turn_whose_start_was_committed_unheard_still_gets_its_host() {
    let server = Postgres::new();
    let relay = Relay::to(&server.url);
    let a = started(machine("a", &relay.url), &["store.lease=80s"]);
    let mut owner = a.goal("g", json!({}));
    relay.lose_reply_to_next_claim();
    owner.host("g", DONE);
    assert_eq!(owner.closure()["spent"]["turns"], 1);
    assert!(std::fs::read_to_string(a.path("daemon.log")).unwrap().contains("the store is unavailable"));
}

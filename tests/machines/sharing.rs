//! Daemons that are all up, and see one state.

use std::{fs, sync::Barrier, thread};

use loopx_proto::{Dur, Time};
use serde_json::{Value, json};

use crate::{
    DONE, machine,
    postgres::Postgres,
    shell::assert_has,
    started,
    support::{Sandbox, eventually, request},
    three,
};

#[test]
fn racing_claims_have_one_winner() {
    let (_server, machines) = three(&[]);
    let settings = json!({"agents": ["a0", "a1", "a2"], "policy": {"review_every": 0, "unverified_turns": 0}});
    let mut owner = machines[0].goal("g", settings);
    let (mut wires, start) = (machines.each_ref().map(Sandbox::agent), Barrier::new(3));
    for round in 0..60 {
        let todo = owner.ok("addTodo", json!({"goal": "g", "text": "Parse"}))["id"].take();
        let claims: Vec<Value> = thread::scope(|scope| {
            let racers = wires.iter_mut().enumerate().map(|(n, wire)| {
                // Both one agent on three machines, and three agents.
                let (claim, start) = (json!({"goal": "g", "agent": format!("a{}", n * (round % 2))}), &start);
                scope.spawn(move || (start.wait(), wire.ok("claim", claim)).1)
            });
            Vec::from_iter(racers).into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        let won: Vec<_> = claims.iter().filter(|claimed| !claimed["turn"].is_null()).collect();
        assert_eq!((won.len(), &won[0]["turn_envelope"]["todo"]["id"]), (1, &todo), "{claims:?}");
        let receipt = json!({"turn": won[0]["turn"]["id"], "outcome": "done", "evidence": ["x"]});
        assert_eq!(wires[round % 3].ok("submitReceipt", receipt.clone())["replayed"], false);
        assert_eq!(wires[(round + 1) % 3].ok("submitReceipt", receipt)["replayed"], true);
    }
    for machine in &machines {
        let mut owner = machine.owner();
        assert_eq!(owner.ok("getGoal", json!({"goal": "g"}))["spent"]["slots_spent"], 60);
        assert_eq!(owner.ok("verifyStore", json!({}))["faults"], json!([]));
    }
}

#[test]
fn an_approval_on_one_wakes_a_waiter_and_a_subscriber_on_the_others_even_without_a_notification() {
    let (server, [a, b, c]) = three(&[]);
    let mut owner = a.goal("g", json!({}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Parse"}));
    let (mut waiter, mut subscriber) = (b.agent(), c.agent());
    subscriber.ok("subscribe", json!({"goal": "g"}));
    for notified in [true, false] {
        let gate = owner.ok("addGate", json!({"goal": "g", "question": "Go?", "scope": "global"}))["id"].take();
        waiter.send(request("wait", json!({"goal": "g", "agent": "a1", "timeout": "1h"})));
        assert_eq!(waiter.ok("shouldRun", json!({"goal": "g", "agent": "a1"}))["reason"], "gate_open");
        if !notified {
            let announce = &server.sql("SELECT pg_get_functiondef('announce'::regproc)")[0];
            assert!(announce.contains("'loopx'"));
            server.sql(&announce.replace("'loopx'", "'nobody'"));
        }
        owner.ok("resolveGate", json!({"goal": "g", "gate": gate, "decision": "approve"}));
        assert_eq!(waiter.receive()["result"]["route"], "deliver");
        for kind in ["card_added", "card_closed"] {
            assert_eq!(subscriber.receive()["params"]["result"]["kind"], kind);
        }
    }
}

#[test]
fn a_key_a_budget_and_a_hold_count_on_every_machine() {
    let (_server, [a, b, c]) = three(&[]);
    a.goal("g", json!({}));
    b.goal("h", json!({}));
    let add = json!({"goal": "g", "text": "Par\u{0}se", "idempotency_key": "k\u{0}'"});
    assert_eq!(a.owner().ok("addTodo", add.clone()), b.owner().ok("addTodo", add));
    let other = json!({"goal": "g", "text": "Other", "idempotency_key": "k\u{0}'"});
    assert_eq!(c.owner().refusal("addTodo", other), "idempotency_conflict");

    c.owner().ok("setSharedBudget", json!({"budget": {"turns": 1}}));
    let turn = a.agent().ok("claim", json!({"goal": "g", "agent": "a1"}))["turn"]["id"].take();
    assert_eq!(b.agent().ok("claim", json!({"goal": "h", "agent": "a1"}))["decision"]["reason"], "budget_spent");
    c.owner().ok("setSharedBudget", json!({"budget": null}));
    a.agent().ok("submitReceipt", json!({"turn": turn, "outcome": "failed", "provider_limit": {}}));
    assert_eq!(b.agent().ok("claim", json!({"goal": "h", "agent": "a1"}))["decision"]["reason"], "provider_hold");
}

#[test]
fn a_machine_with_a_wrong_clock_neither_expires_nor_stretches_a_lease() {
    let server = Postgres::new();
    let library = fs::read_dir("/usr/lib").unwrap().map(|it| it.unwrap().path().join("faketime/libfaketime.so.1"));
    let library = library.into_iter().find(|path| path.exists()).expect("faketime is installed");
    let [ahead, behind] = [("ahead", "+400d"), ("behind", "-400d")].map(|(name, offset)| {
        let mut sandbox = machine(name, &server.url);
        sandbox.env.extend([("LD_PRELOAD", library.display().to_string()), ("FAKETIME", offset.to_owned())]);
        sandbox.env.push(("FAKETIME_DONT_FAKE_MONOTONIC", "1".to_owned()));
        started(sandbox, &[])
    });
    let time = |value: &Value| serde_json::from_value::<Time>(value.clone()).unwrap();
    let now = || Time(server.sql("SELECT now_ms()::text")[0].parse().unwrap());
    assert!(time(&ahead.owner().ok("getDaemon", json!({}))["started_at"]) > now() + Dur::hours(24));

    let mut owner = ahead.goal("g", json!({}));
    for (holder, other) in [(&behind, &ahead), (&ahead, &behind)] {
        let before = now();
        let turn = holder.agent().ok("claim", json!({"goal": "g", "agent": "a1", "lease": "1h"}))["turn"].take();
        assert!((before..=now()).contains(&(time(&turn["expires_at"]) - Dur::hours(1))), "{turn}");
        other.agent().ok("renew", json!({"turn": turn["id"]}));
        other.owner().ok("release", json!({"turn": turn["id"]}));
    }
    // Nor is a host cut short by the clock of the machine that runs it.
    owner.host("g", &format!("sleep 0.2; {DONE}"));
    owner.closure();
}

#[test]
fn a_machine_runs_a_goals_commands_only_once_its_own_owner_has_joined_it() {
    let (_server, [a, b, c]) = three(&[]);
    let mut owner = a.goal("g", json!({}));
    let check = json!(["sh", "-c", "echo \"$PWD ${LOOPX_STORE__URL:-none}\" >> ../checked"]);
    let deliver = |on: &Sandbox| {
        a.owner().ok("addTodo", json!({"goal": "g", "text": "Parse", "check": check}));
        let claimed = on.agent().ok("claim", json!({"goal": "g", "agent": "a1"}));
        let receipt = json!({"turn": claimed["turn"]["id"], "outcome": "done", "evidence": ["x"]});
        assert_eq!(c.agent().ok("submitReceipt", receipt)["status"], "accepted");
        claimed["turn_envelope"]["authority"]["workspace"].as_str().unwrap().to_owned()
    };
    let checked_in = |machine: &Sandbox| format!("{} none", machine.project.display());

    assert_eq!(deliver(&b), a.project.to_str().unwrap());
    assert_eq!(b.agent().refusal("joinGoal", json!({"goal": "g", "project": b.project})), "owner_required");
    b.loopx(&["turn", "run-once", "-g", "g", "--", "touch", "ran"])
        .fails_with(&["has not joined g", "loopx goal join"]);
    b.join("g");
    assert_eq!(deliver(&b), b.project.to_str().unwrap());
    assert_eq!((a.lines("checked", 1), b.lines("checked", 1)), (vec![checked_in(&a)], vec![checked_in(&b)]));
    assert_has(&b.loopx(&["status"]).ok(), &["a runs the goal", "b (this one) stands by"]);
    assert_has(&c.loopx(&["status", "-g", "g"]).ok(), &["c (this one) has not joined"]);

    // A history that says that b has joined, without b's owner.
    let file = a.path("g.jsonl");
    owner.ok("export", json!({"goal": "g", "path": file}));
    owner.ok("deleteGoal", json!({"goal": "g"}));
    eventually("b to forget", || fs::read_dir(b.home.join("joined")).unwrap().next().is_none().then_some(()));
    owner.ok("import", json!({"path": file}));
    let goal = owner.goal_when("b to be off the goal", |goal| goal["machines"].as_array().unwrap().len() == 1);
    assert_eq!(
        goal["machines"][0],
        json!({"machine": "a", "project": a.project, "up": true, "directory_gone": false, "runs": true})
    );
}

#[test]
fn an_agents_goal_runs_nowhere_until_an_owner_approves_it_where_its_directory_is() {
    let (_server, [a, ..]) = three(&[]);
    let created = a.agent().ok("createGoal", json!({"goal": "g", "objective": "x", "project": a.project}));
    let mut owner = a.owner();
    assert_eq!(owner.ok("getGoal", json!({"goal": "g"})).get("machines"), None);
    owner.ok("resolveGate", json!({"goal": "g", "gate": created["gate"], "decision": "approve"}));
    assert_eq!(owner.ok("getGoal", json!({"goal": "g"}))["machines"][0]["runs"], true);
}

#[test]
fn a_project_has_the_same_facts_in_its_directory_on_each_machine() {
    let (_server, [a, b, c]) = three(&[]);
    let note = |on: &Sandbox, key: &str, text: &str| {
        on.owner()
            .ok("recordFact", json!({"project": on.project, "type": "note", "key": key, "fields": {"text": text}}))
    };
    a.goal("g", json!({}));
    b.join("g");
    note(&b, "port", "The staging database listens on 6543");
    // It outlives the goal that joined the two directories.
    a.owner().ok("deleteGoal", json!({"goal": "g"}));
    a.goal("h", json!({})).ok("addTodo", json!({"goal": "h", "text": "Migrate the staging database"}));
    assert_has(&a.agent().ok("claim", json!({"goal": "h", "agent": "a1"})).to_string(), &["6543"]);
    assert_eq!(b.agent().ok("listGoals", json!({"project": b.project}))["items"][0]["goal"], "h");

    note(&c, "port", "Another project altogether");
    c.loopx(&["goal", "join", ".", "-g", "h"]).fails_with(&["another project, with facts of its own"]);
    let found = a.agent().ok("searchFacts", json!({"project": a.project, "query": "altogether staging"}));
    assert_eq!(found["items"].as_array().unwrap().len(), 1, "{found}");
}

#[test]
fn each_timer_probe_and_notification_happens_on_one_machine_and_passes_on() {
    let (server, [mut a, b, c]) = three(&[]);
    let told = b.path("told");
    let command = format!(r#"notify.command=["sh", "-c", "cat >> {}"]"#, told.display());
    a.stop();
    a.start(&[&command]);
    let spare = started(machine("d", &server.url), &[&command]);
    let mut owner = a.goal("g", json!({}));
    [&b, &c].iter().for_each(|machine| machine.join("g"));
    let probe = json!(["sh", "-c", "echo $$ >> ../probed; echo same"]);
    owner.ok("addMonitor", json!({"goal": "g", "text": "Watch", "every": "1s", "probe": probe}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Parse"}));
    owner.ok("claim", json!({"goal": "g", "agent": "a1", "lease": "200ms"}));
    let ask = |question: &str| {
        c.owner().ok("addGate", json!({"goal": "g", "question": question, "scope": "global"}));
        eventually("a notification", || fs::read_to_string(&told).ok().filter(|text| text.contains(question)));
        eventually("the outbox", || (spare.owner().ok("getDaemon", json!({}))["outbox"] == 0).then_some(()));
    };
    ask("First?");
    a.lines("probed", 3);
    assert!(!b.path("probed").exists() && !c.path("probed").exists());

    a.kill();
    ask("Second?");
    eventually("another to probe", || (b.path("probed").exists() || c.path("probed").exists()).then_some(()));
    assert_ne!(b.path("probed").exists(), c.path("probed").exists());
    let text = fs::read_to_string(&told).unwrap();
    assert_eq!((text.matches("First?").count(), text.matches("Second?").count()), (1, 1), "{text}");
    assert_eq!(server.sql("SELECT record FROM events WHERE record LIKE '%turn_ended%'").len(), 1);
}

#[test]
fn leaving_undoes_a_join_in_the_wrong_directory_and_a_project_without_facts_can_take_on_anothers() {
    let (_server, [a, b, c]) = three(&[]);
    let keys = |on: &Sandbox| on.agent().ok("searchFacts", json!({"project": on.project, "query": ""}))["items"].take();
    c.owner().ok("recordFact", json!({"project": c.project, "type": "note", "key": "k", "fields": {"text": "x"}}));
    a.goal("g", json!({}));
    b.join("g");
    c.join("g");
    assert_eq!((&keys(&a)[0]["key"], &keys(&b)[0]["key"]), (&json!("k"), &json!("k")));
    b.loopx(&["goal", "leave"]).ok();
    assert_eq!((&keys(&a)[0]["key"], keys(&b)), (&json!("k"), json!([])));
    for change in [&["leave"][..], &["move", "."], &["update", "--env"]] {
        b.loopx(&[&["goal", "-g", "g"], change].concat()).fails_with(&["this machine has not joined g"]);
    }
}

#[test]
fn a_notification_that_one_machine_cannot_deliver_passes_to_the_next() {
    let server = Postgres::new();
    let a = started(machine("a", &server.url), &[r#"notify.command=["false"]"#]);
    let told = format!(r#"notify.command=["sh", "-c", "cat >> {}"]"#, a.path("told").display());
    let _b = started(machine("b", &server.url), &[&told]);
    a.goal("g", json!({})).ok("addGate", json!({"goal": "g", "question": "Go?", "scope": "global"}));
    assert_has(&a.lines("told", 1)[0], &["Go?"]);
}

#[test]
fn a_goal_that_no_machine_runs_keeps_no_share_of_the_budget() {
    let (_server, [a, b, _]) = three(&[]);
    a.goal("g", json!({}));
    a.loopx(&["goal", "leave"]).ok();
    a.owner().host("g", DONE);
    let mut owner = b.goal("h", json!({}));
    owner.ok("setSharedBudget", json!({"budget": {"turns": 4}}));
    for _ in 0..4 {
        owner.ok("addTodo", json!({"goal": "h", "text": "Parse"}));
        let turn = owner.ok("claim", json!({"goal": "h", "agent": "a1"}))["turn"]["id"].take();
        owner.ok("submitReceipt", json!({"turn": turn, "outcome": "done", "evidence": ["x"]}));
    }
}

#[test]
fn a_poke_on_one_machine_runs_the_probe_on_another() {
    let (_server, [a, b, _]) = three(&[]);
    let (mut owner, probe) = (a.goal("g", json!({})), json!(["sh", "-c", "echo >> ../probed; echo same"]));
    owner.ok("addMonitor", json!({"goal": "g", "text": "Watch", "every": "10h", "probe": probe}));
    owner.changes("g", "monitor_observed", 1);
    b.agent().ok("pokeMonitor", json!({"goal": "g", "monitor": "t1"}));
    a.lines("probed", 2);
}

#[test]
fn a_goal_moves_from_sqlite_to_postgresql_and_back() {
    let (_server, [a, b, _]) = three(&[]);
    let alone = started(Sandbox::under(&std::env::temp_dir()), &[]);
    let mut owner = alone.goal("g", json!({}));
    owner.ok("addTodos", json!({"goal": "g", "todos": [{"text": "Parse 解析"}, {"text": "Print swordfish"}]}));
    owner.ok("recordFact", json!({"project": alone.project, "type": "note", "key": "k", "fields": {"text": "Kept"}}));
    let file = alone.path("all.jsonl").display().to_string();
    alone.loopx(&["export", "-o", &file]).ok();
    owner.ok("deleteGoal", json!({"goal": "g"}));
    a.loopx(&["import", &file]).ok();

    let mut peer = b.owner();
    assert_eq!(peer.ok("searchFacts", json!({"project": alone.project, "query": "kept"}))["items"][0]["key"], "k");
    let turn = peer.ok("claim", json!({"goal": "g", "agent": "a1"}))["turn"]["id"].take();
    peer.ok("submitReceipt", json!({"turn": turn, "outcome": "done", "evidence": ["test:parser"]}));
    // A rewrite on one machine reaches the memory of the others.
    assert_eq!(a.owner().ok("purge", json!({"text": "swordfish"}))["events"], 1);
    let cards = peer.ok("listTodos", json!({"goal": "g"}));
    assert!(cards["items"][1]["text"].as_str().unwrap().starts_with("Print [purged"), "{cards}");
    assert_eq!(peer.ok("verifyStore", json!({}))["faults"], json!([]));
    b.loopx(&["daemon", "backup"]).fails_with(&["pg_dump"]);

    b.loopx(&["export", "-g", "g", "-o", &file]).ok();
    alone.loopx(&["import", &file]).ok();
    assert_eq!(owner.ok("listTodos", json!({"goal": "g"})), cards);
    owner.host("g", DONE);
    owner.closure();
}

//! The engine against a store that fails, is damaged or is old, and subscribers that fall behind.

use loopx_proto::{Actor, Dur, Method, Visitor};
use serde_json::{Value, json};

use super::world::{Wire, World};

async fn goal(world: &mut World, name: &str) {
    let params = json!({"goal": name, "objective": "Ship it", "project": world.project(), "agents": ["a1"]});
    assert_eq!(world.call(Actor::Owner, "createGoal", params).await["goal"], name);
}

async fn add(world: &mut World, goal: &str, key: &str) -> Value {
    world.call(Actor::Owner, "addTodo", json!({"goal": goal, "text": "Parse", "idempotency_key": key})).await
}

async fn ask(world: &mut World, goal: &str) -> Value {
    world.call(Actor::Agent, "shouldRun", json!({"goal": goal, "agent": "a1"})).await
}

#[tokio::test]
async fn every_method_of_the_contract_is_served() {
    struct Names(Vec<&'static str>);
    impl Visitor for Names {
        fn visit<M: Method>(&mut self) {
            self.0.push(M::NAME);
        }
    }
    let mut contract = Names(vec![loopx_proto::UNSUBSCRIBE]);
    loopx_proto::visit_methods(&mut contract);
    let mut served: Vec<_> = World::new().await.daemon.server.methods.method_names().collect();
    served.sort_unstable();
    contract.0.sort_unstable();
    assert_eq!(served, contract.0);
}

/// The field case "lost write".
#[tokio::test]
async fn a_failed_commit_is_an_error_that_nobody_sees_the_effect_of() {
    let mut world = World::new().await;
    goal(&mut world, "g").await;
    let turn = world.call(Actor::Agent, "claim", json!({"goal": "g", "agent": "a1", "lease": "1m"})).await;
    let mut subscriber = Wire::to(&world.daemon.server);
    subscriber.call("subscribe", json!({})).await;
    let before = world.cursor().await;

    world.backend.refuse_writes(&world.daemon.store, true).await;
    assert_eq!(add(&mut world, "g", "k").await["error"], "store_unavailable");
    let other = json!({"goal": "h", "objective": "x", "project": world.project()});
    assert_eq!(world.call(Actor::Owner, "createGoal", other).await["error"], "store_unavailable");
    assert_eq!(world.call(Actor::Agent, "listTodos", json!({"goal": "g"})).await["total"], 0);
    assert_eq!(ask(&mut world, "h").await["error"], "not_found");
    // The lease runs out, and that cannot be recorded either.
    world.pass(Dur::minutes(2)).await;
    let late = json!({"turn": turn["turn"]["id"], "outcome": "failed"});
    assert!(world.call(Actor::Agent, "submitReceipt", late.clone()).await.get("error").is_some());

    world.backend.refuse_writes(&world.daemon.store, false).await;
    assert_eq!(world.call(Actor::Agent, "submitReceipt", late).await["error"], "turn_expired");
    assert_eq!(add(&mut world, "g", "k").await["id"], "t1");
    for (cursor, kind) in [(before + 1, "turn_ended"), (before + 2, "card_added")] {
        let change = &subscriber.receive().await["params"]["result"];
        assert_eq!((&change["cursor"], &change["kind"]), (&json!(cursor), &json!(kind)));
    }
    world.assert_replay_equals_state(false).await;
}

#[tokio::test]
async fn a_lease_that_ran_out_while_the_store_was_away_takes_no_receipt() {
    let mut world = World::new().await;
    goal(&mut world, "g").await;
    let turn = world.call(Actor::Agent, "claim", json!({"goal": "g", "agent": "a1", "lease": "1m"})).await;
    // The expiry cannot be committed, nor the goal read back.
    world.daemon.store.execute("ALTER TABLE events RENAME TO away").await;
    world.pass(Dur::minutes(2)).await;
    world.daemon.store.execute("ALTER TABLE away RENAME TO events").await;
    let late = json!({"turn": turn["turn"]["id"], "outcome": "failed"});
    assert_eq!(world.call(Actor::Agent, "submitReceipt", late).await["error"], "turn_expired");
}

#[tokio::test]
async fn a_damaged_goal_is_quarantined_and_the_others_run() {
    for damage in [
        "UPDATE events SET record = replace(record, 'Parse', 'Purse') WHERE stream = 'bad'",
        "DELETE FROM events WHERE stream = 'bad' AND revision = 2",
        "UPDATE events SET record = 'garbage' WHERE stream = 'bad' AND revision = 1",
    ] {
        let mut world = World::new().await;
        for name in ["good", "bad"] {
            goal(&mut world, name).await;
            add(&mut world, name, name).await;
        }
        world.daemon.store.execute(damage).await;
        world.restart(false).await;

        assert_eq!(ask(&mut world, "good").await["route"], "deliver", "{damage}");
        let claimed = world.call(Actor::Agent, "claim", json!({"goal": "bad", "agent": "a1"})).await;
        assert_eq!(claimed["decision"]["quota"]["state"], "blocked_health", "{damage}");
        assert_eq!(add(&mut world, "bad", "new").await["error"], "store_unavailable");
        let letters = world.daemon.store.letters(9).await.unwrap();
        let told: Vec<_> =
            letters.iter().map(|it| format!("{} {}", it.notification.goal, it.notification.kind)).collect();
        assert_eq!(told, ["bad damaged"], "{damage}");

        world.call(Actor::Owner, "deleteGoal", json!({"goal": "bad"})).await;
        goal(&mut world, "bad").await;
        world.restart(false).await;
        assert_eq!(ask(&mut world, "bad").await["reason"], "frontier_empty", "{damage}");
    }
}

#[tokio::test]
async fn a_damaged_snapshot_is_rebuilt_from_the_log() {
    let mut world = World::new().await;
    goal(&mut world, "g").await;
    add(&mut world, "g", "k").await;
    world.restart(true).await;
    world.daemon.store.execute("UPDATE snapshots SET state = replace(state, 'Parse', 'Purse')").await;
    world.restart(false).await;
    assert_eq!(ask(&mut world, "g").await["todo"]["text"], "Parse");
}

#[tokio::test]
async fn the_same_key_twice_in_one_commit_applies_once() {
    let mut world = World::new().await;
    goal(&mut world, "g").await;
    let mut wire = Wire::to(&world.daemon.server);
    for _ in 0..5 {
        wire.send("addTodo", json!({"goal": "g", "text": "Parse", "idempotency_key": "k"})).await;
    }
    for _ in 0..5 {
        assert_eq!(wire.receive().await["result"]["id"], "t1");
    }
}

#[tokio::test]
async fn keys_are_forgotten_only_before_the_cutoff() {
    let mut world = World::new().await;
    goal(&mut world, "g").await;
    add(&mut world, "g", "old").await;
    world.pass(Dur::hours(1)).await;
    add(&mut world, "g", "new").await;
    world.daemon.store.forget_requests(world.now().await).await.unwrap();
    assert_eq!(add(&mut world, "g", "new").await["id"], "t2");
    assert_eq!(add(&mut world, "g", "old").await["id"], "t3");
}

#[tokio::test]
async fn a_subscriber_that_does_not_read_holds_up_no_writer_and_misses_nothing() {
    let mut world = World::new().await;
    goal(&mut world, "g").await;
    let before_h = world.cursor().await;
    goal(&mut world, "h").await;
    let last = world.cursor().await - before_h + 1_501;
    let (mut everything, mut one_goal) = (Wire::to(&world.daemon.server), Wire::to(&world.daemon.server));
    everything.call("subscribe", json!({"after": 1})).await;
    one_goal.call("subscribe", json!({"goal": "h", "after": before_h + 1})).await;

    // Far more than the feed's backlog and the connection's buffers hold.
    for goal in ["g", "h"].repeat(15) {
        let todos = vec![json!({"text": "Parse"}); 100];
        assert!(world.call(Actor::Owner, "addTodos", json!({"goal": goal, "todos": todos})).await.get("ids").is_some());
    }
    for cursor in 2..=world.cursor().await {
        assert_eq!(everything.receive().await["params"]["result"]["cursor"], cursor);
    }
    for revision in 2..=last {
        // The last one comes live, after it has caught up.
        if revision == last {
            add(&mut world, "h", "live").await;
        }
        let change = &one_goal.receive().await["params"]["result"];
        assert_eq!((&change["goal"], &change["revision"]), (&json!("h"), &json!(revision)));
    }
    let beyond = Wire::to(&world.daemon.server).call("subscribe", json!({"after": 1_000_000})).await;
    assert_eq!(beyond["error"], "invalid_params");
}

#[tokio::test]
async fn a_store_of_the_first_schema_opens_whole() {
    let mut world = World::of(include_str!("../../tests/stores/1.sql")).await;
    let mut call = async |method, params| world.call(Actor::Owner, method, params).await;
    assert_eq!(call("verifyStore", json!({})).await["faults"], json!([]));
    assert_eq!(call("listTodos", json!({"goal": "g"})).await["total"], 4);
    assert_eq!(call("getDaemon", json!({})).await["budget"]["turns"], 100);
    let turns = call("listTurns", json!({"goal": "g", "agent": "a1", "todo": "t1"})).await;
    assert_eq!(turns["items"][0]["evidence"], json!(["test:parser"]));
    let usage = call("getUsage", json!({"goal": "g", "since": "2020-01-01T00:00:00Z"})).await;
    assert_eq!(
        (&usage["total"]["progress"]["tokens"], &usage["total"]["fruitless"]["tokens"]),
        (&json!(700), &json!(50))
    );
}

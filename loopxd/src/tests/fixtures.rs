//! What an earlier version stored must open whole. `loopxd/tests/stores/record.py` makes such a fixture.

use std::collections::BTreeSet;

use loopx_kernel::{Event, FactEvent, Record, SharedEvent};
use loopx_proto::{Access, Actor, Time, access_of};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::world::World;

struct Fixture {
    store: &'static str,
    export: &'static str,
    /// A line with the time, and then a line for each call with what that version answered.
    answers: &'static str,
}

const FIXTURES: [Fixture; 1] = [Fixture {
    store: include_str!("../../tests/stores/3.sql"),
    export: include_str!("../../tests/stores/3.export.jsonl"),
    answers: include_str!("../../tests/stores/3.answers.jsonl"),
}];

fn lines(text: &str) -> impl Iterator<Item = Value> {
    text.lines().map(|line| line.parse().unwrap())
}

impl Fixture {
    async fn set_clock(&self, world: &World) {
        let at: Time = serde_json::from_value(lines(self.answers).next().unwrap()["at"].take()).unwrap();
        world.turn_clocks(|clocks| clocks.wall = at.since(Time(0)).into()).await;
    }

    /// An export carries neither idempotency keys, nor the outbox, nor the places of its records in the log.
    async fn assert_answers(&self, world: &mut World, imported: bool) {
        let lost: &[&str] = if imported { &["cursor", "outbox"] } else { &[] };
        for asked in lines(self.answers).skip(1) {
            let (method, params) = (asked["method"].as_str().unwrap(), &asked["params"]);
            if !imported || access_of(method) == Some(Access::Read) {
                let answer = world.call(Actor::Owner, method, params.clone()).await;
                assert_within(&asked["result"], &answer, lost, &format!("{method} {params} "));
            }
        }
        assert_eq!(world.call(Actor::Owner, "verifyStore", json!({})).await["faults"], json!([]));
    }
}

/// An answer may have gained fields since.
fn assert_within(then: &Value, now: &Value, lost: &[&str], path: &str) {
    match (then, now) {
        (Value::Object(fields), Value::Object(_)) if now.get("error") == then.get("error") => {
            for (name, field) in fields.iter().filter(|(name, _)| !lost.contains(&name.as_str())) {
                assert_within(field, &now[name], lost, &format!("{path}.{name}"));
            }
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            for (index, (then, now)) in then.iter().zip(now).enumerate() {
                assert_within(then, now, lost, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(then, now, "{path}"),
    }
}

#[tokio::test]
async fn a_store_answers_as_the_version_that_wrote_it_did_and_goes_on() {
    for fixture in FIXTURES {
        let mut world = World::of(fixture.store).await;
        fixture.set_clock(&world).await;
        fixture.assert_answers(&mut world, false).await;

        let turn = world.call(Actor::Agent, "getTurn", json!({"goal": "shop", "agent": "a1"})).await;
        let receipt = json!({"turn": turn["turn"]["id"], "outcome": "done", "evidence": ["test:shop"]});
        assert_eq!(world.call(Actor::Agent, "submitReceipt", receipt).await["slot_spent"], true);
        world.assert_replay_equals_state(true).await;
    }
}

#[tokio::test]
async fn an_export_answers_as_the_version_that_wrote_it_did() {
    for fixture in FIXTURES {
        // Always SQLite: on a shared store an import also joins the machine to each goal.
        let mut world = World::of("SELECT 1").await;
        fixture.set_clock(&world).await;
        let path = world.project().join("export.jsonl");
        std::fs::write(&path, fixture.export).unwrap();
        let imported = world.call(Actor::Owner, "import", json!({"path": path})).await;
        assert!(imported.get("error").is_none(), "{imported}");
        fixture.assert_answers(&mut world, true).await;
    }
}

/// serde lists them when it meets one that it does not know.
fn kinds<E: DeserializeOwned>() -> Vec<String> {
    let error = serde_json::from_value::<E>(json!("?")).err().unwrap().to_string();
    error.split('`').skip(3).step_by(2).map(str::to_owned).collect()
}

fn rewritten<E: DeserializeOwned + serde::Serialize>(record: &Value) -> Option<Value> {
    serde_json::from_value::<Record<E>>(record.clone()).ok().map(|record| json!(record))
}

/// Stored records share value types with the wire. This notices when a change to one would change the other.
#[test]
fn every_kind_of_event_is_in_a_fixture_and_is_written_as_it_was() {
    let exported = FIXTURES.iter().flat_map(|it| lines(it.export)).filter_map(|line| line.get("record").cloned());
    let mut kept = BTreeSet::new();
    for record in exported.chain(lines(include_str!("../../tests/format-1.jsonl"))) {
        let readers = [rewritten::<Event>, rewritten::<SharedEvent>, rewritten::<FactEvent>];
        assert_eq!(readers.iter().find_map(|read| read(&record)).as_ref(), Some(&record));
        let event = &record["event"];
        kept.extend(event.as_str().map(str::to_owned).or_else(|| event.as_object()?.keys().next().cloned()));
    }
    let known = BTreeSet::from_iter([kinds::<Event>(), kinds::<SharedEvent>(), kinds::<FactEvent>()].concat());
    let odd = Vec::from_iter(known.symmetric_difference(&kept));
    assert!(odd.is_empty(), "add a record of each of these to loopxd/tests/format-1.jsonl: {odd:?}");
}

//! Seeded writers race on a few records. What the daemon then holds must be what a naive reading of the rules makes of
//! the writes in the log's order, now and at every earlier revision.

use std::collections::{BTreeMap, BTreeSet};

use loopx_proto::Actor;
use serde_json::{Value, json};

use super::world::{Wire, World};

const KEYS: [&str; 3] = ["alpha", "beta", "gamma"];
const FIELDS: [&str; 3] = ["latest", "most_trusted", "union"];

struct Write {
    method: &'static str,
    params: Value,
    by_owner: bool,
}

impl Write {
    fn random(random: &mut fastrand::Rng, by_owner: bool, project: &Value) -> Self {
        let key = |random: &mut fastrand::Rng| {
            let key = KEYS[random.usize(..KEYS.len())];
            if random.bool() { key.to_uppercase() } else { key.to_owned() }
        };
        let mut params = json!({"project": project, "type": "thing", "key": key(random)});
        let field = FIELDS[random.usize(..FIELDS.len())];
        let fields = json!({field: if field == "union" { json!([random.u8(..4), random.u8(..4)]) } else { json!(random.u8(..4)) }});
        let (method, more) = match random.u8(..40) {
            0..=1 => ("correctFact", json!({"fields": fields, "reason": "It was wrong"})),
            2..=4 => ("mergeFacts", json!({"into": key(random)})),
            5..=8 => ("unmergeFact", json!({})),
            9 => ("recordFact", json!({"fields": fields, "evidence": ["test:x"]})),
            _ => ("recordFact", json!({"fields": fields})),
        };
        params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        Self { method, params, by_owner }
    }

    fn key(&self, field: &str) -> String {
        self.params[field].as_str().unwrap().to_lowercase()
    }
}

/// The keys that are one record with `key` after these writes.
fn group(writes: &[&Write], key: &str) -> BTreeSet<String> {
    let mut merged_into = BTreeMap::<String, String>::new();
    let root = |merged_into: &BTreeMap<String, String>, key: String| {
        std::iter::successors(Some(key), |key| merged_into.get(key).cloned()).last().unwrap()
    };
    for write in writes {
        match write.method {
            "mergeFacts" => {
                drop(merged_into.insert(root(&merged_into, write.key("key")), root(&merged_into, write.key("into"))))
            }
            "unmergeFact" => drop(merged_into.remove(&write.key("key"))),
            _ => {}
        }
    }
    let own = root(&merged_into, key.to_owned());
    KEYS.map(str::to_owned).into_iter().filter(|key| root(&merged_into, key.clone()) == own).collect()
}

/// One field's value, by looking at all its writes at once. Null if it has none.
fn expected(writes: &[&Write], key: &str, field: &str) -> Value {
    let group = group(writes, key);
    let value = |write: &&Write| write.params["fields"][field].clone();
    let own: Vec<_> =
        writes.iter().copied().filter(|write| !value(write).is_null() && group.contains(&write.key("key"))).collect();
    let corrections = own.iter().filter(|write| write.method == "correctFact");
    if let Some(correction) = corrections.max_by_key(|write| write.by_owner) {
        return value(correction);
    }
    if field == "union" {
        let mut seen = BTreeSet::new();
        let items: Vec<_> = own
            .iter()
            .flat_map(|write| value(write).as_array().unwrap().clone())
            .filter(|item| seen.insert(item.to_string()))
            .collect();
        return if items.is_empty() { Value::Null } else { items.into() };
    }
    let unsettled = |upto: usize| {
        own[..upto].iter().max_by_key(|write| write.by_owner && field == "most_trusted").map_or(Value::Null, value)
    };
    // The first write with evidence whose value stood at that moment settles the field.
    let settling =
        (0..own.len()).find(|&n| own[n].params.get("evidence").is_some() && unsettled(n + 1) == value(&own[n]));
    unsettled(settling.map_or(own.len(), |n| n + 1))
}

#[tokio::test]
async fn current_values_equal_a_replay_under_any_interleaving() {
    for seed in 0..12 {
        let (mut world, mut random) = (World::new().await, fastrand::Rng::with_seed(seed));
        let project = json!(world.project());
        let properties = FIELDS.map(|policy| {
            (policy, json!({"type": if policy == "union" { "array" } else { "integer" }, "x-merge": policy}))
        });
        let schema = json!({"properties": BTreeMap::from(properties)});
        world
            .call(Actor::Owner, "defineFactType", json!({"project": project, "type": "thing", "schema": schema}))
            .await;

        // Each round's writes are all sent before any is answered, so several share a commit.
        let mut accepted = BTreeMap::new();
        for round in 0..16 {
            let mut racing = Vec::new();
            for _ in 0..random.usize(1..8) {
                let by_owner = random.u8(..6) == 0;
                racing.push((
                    Wire::as_(by_owner, &world.daemon.server).await,
                    Write::random(&mut random, by_owner, &project),
                ));
            }
            for (wire, write) in &mut racing {
                wire.send(write.method, write.params.clone()).await;
            }
            for (mut wire, write) in racing {
                let reply = wire.receive().await;
                assert!(write.method != "recordFact" || reply.get("result").is_some(), "seed {seed}: {reply}");
                accepted.extend(reply["result"]["revision"].as_u64().map(|revision| (revision, write)));
            }
            if round == 8 {
                world.restart(seed % 2 == 0).await;
            }
        }

        let earlier = accepted.keys().filter(|_| random.u8(..4) == 0).copied().map(Some);
        for revision in earlier.chain([None]) {
            let writes: Vec<_> = accepted.range(..=revision.unwrap_or(u64::MAX)).map(|(_, write)| write).collect();
            for key in KEYS {
                let fact = world
                    .call(
                        Actor::Agent,
                        "getFact",
                        json!({"project": project, "type": "thing", "key": key, "revision": revision}),
                    )
                    .await;
                for field in FIELDS {
                    assert_eq!(
                        fact["fields"][field]["value"],
                        expected(&writes, key, field),
                        "seed {seed}, {key} at {revision:?}: {fact:#}"
                    );
                }
            }
        }
        // The kept state, provenance and conflicts too, is what a replay gives.
        for key in KEYS {
            let mut ask = json!({"project": project, "type": "thing", "key": key});
            let kept = world.call(Actor::Agent, "getFact", ask.clone()).await;
            ask["revision"] = json!(accepted.keys().last());
            assert_eq!(kept, world.call(Actor::Agent, "getFact", ask).await, "seed {seed}");
        }
        world.assert_replay_equals_state(false).await;
    }
}

#[tokio::test]
async fn paging_gives_every_match_once_within_its_bytes() {
    let mut world = World::new().await;
    let (project, mut wire) = (world.project(), Wire::to(&world.daemon.server));
    for n in 0..700 {
        let text = ["red", "red green", "blue"][n % 3];
        wire.call(
            "recordFact",
            json!({"project": project, "type": "note", "key": format!("k{n}"), "fields": {"text": text}}),
        )
        .await;
    }
    let (mut keys, mut search) =
        (Vec::new(), json!({"project": project, "query": "red green", "limit": 37, "max_bytes": 6_000}));
    loop {
        let page = world.call(Actor::Agent, "searchFacts", search.clone()).await;
        assert!(page["items"].to_string().len() <= 6_000);
        keys.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|fact| fact["key"].as_str().unwrap()[1..].parse::<usize>().unwrap()),
        );
        search["cursor"] = page["cursor"].clone();
        if page["cursor"].is_null() {
            break;
        }
    }
    assert!(keys[..50].iter().all(|n| n % 3 == 1), "those with both words come first");
    keys.sort_unstable();
    assert_eq!(keys, (0..700).filter(|n| n % 3 != 2).collect::<Vec<_>>());
}

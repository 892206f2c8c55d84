//! Fuzzing each method's params, which are drawn from its schema and then sometimes damaged.

use std::{collections::BTreeMap, fs};

use loopx_fuzz::{Fuzzer, fuzz};
use loopx_proto::{Method, Visitor};
use serde_json::{Map, Value, json};

use crate::{
    sandbox,
    support::{Sandbox, Wire},
};

/// The calls that one daemon gets, so that its state stays one in which calls can succeed.
const CALLS: usize = 400;

/// Valid texts, by the name of their type or their field.
const WORDS: [(&str, &[&str]); 16] = [
    ("GoalId", &["g", "g", "g", "g", "g", "g", "h"]),
    ("AgentId", &["a1", "a2", "a3"]),
    ("CardId", &["t1", "t2", "t3", "t4", "t5", "t6", "t7", "t8", "t4294967295"]),
    ("CardRef", &["t1", "t2", "t5", "t7", "#1", "#2", "#0"]),
    ("Dur", &["0", "1ms", "50ms", "5s", "45m", "3h", "7d", "36600d"]),
    ("Time", &["1970-01-01T00:00:00Z", "2031-03-01T09:00:00Z", "9999-12-30T22:00:00Z", "-009999-01-03T00:00:00Z"]),
    ("TimeOfDay", &["00:00", "09:30", "23:59"]),
    ("Zone", &["UTC", "America/New_York", "Pacific/Apia"]),
    ("FactType", &["note", "note", "note", "rule", "failure", "preference", "rating", "mine"]),
    ("IssueUrl", &["https://example.invalid/o/r/issues/7"]),
    ("cron", &["* * * * *", "0 9 * * 1-5", "0 0 29 2 *", "@daily"]),
    ("url", &["https://example.invalid/new"]),
    ("evidence", &["test:parser", "commit:3f2a"]),
    ("protected", &["tests/**", "{a,b}/*.rs"]),
    ("write_scopes", &["src/**", "docs"]),
    ("", &["k1", "k1", "k2", "k3"]),
];

struct Draw<'a> {
    fuzzer: &'a mut Fuzzer,
    schemas: &'a Value,
    /// The latest that the daemon gave out.
    turns: &'a [Value],
    heard: &'a Map<String, Value>,
}

impl Draw<'_> {
    fn value(&mut self, schema: &Value, name: &str) -> Value {
        if let Some(heard) = self.heard.get(name).filter(|_| !self.fuzzer.one_in(4)) {
            return heard.clone();
        }
        let list = |keyword: &str| schema[keyword].as_array();
        if let Some((_, target)) = schema["$ref"].as_str().and_then(|target| target.rsplit_once('/')) {
            return self.value(&self.schemas[target], target);
        }
        if let Some(choices) = list("oneOf").or(list("anyOf")).or(list("allOf")) {
            let choice = self.fuzzer.pick(choices);
            return self.value(choice, name);
        }
        if let Some(fixed) = schema.get("const").or_else(|| Some(self.fuzzer.pick(list("enum")?))) {
            return fixed.clone();
        }
        match list("type").map_or(&schema["type"], |types| &types[0]).as_str() {
            Some("object") if schema["properties"].is_object() => self.object(schema),
            Some("array") => {
                (0..*self.fuzzer.pick(&[0, 1, 1, 2, 3])).map(|_| self.value(&schema["items"], name)).collect()
            }
            Some("string") if name == "TurnId" && !self.turns.is_empty() => self.fuzzer.pick(self.turns).clone(),
            Some("string") => {
                let (_, words) = WORDS.iter().find(|(of, _)| *of == name || of.is_empty()).unwrap();
                if self.fuzzer.one_in(25) { self.fuzzer.text(words).into() } else { (*self.fuzzer.pick(words)).into() }
            }
            Some("integer" | "number") if self.fuzzer.one_in(3) => self.fuzzer.number(),
            Some("integer" | "number") => self.fuzzer.rng.u8(..4).into(),
            Some("boolean") => self.fuzzer.rng.bool().into(),
            Some("null") => Value::Null,
            _ if name == "schema" => {
                json!({"type": "object", "properties": {"text": {"type": "string", "pattern": "k"}}})
            }
            _ if schema["additionalProperties"].is_object() => {
                json!({"k1": self.value(&schema["additionalProperties"], "")})
            }
            _ => json!({"text": self.value(&json!({"type": "string"}), "")}),
        }
    }

    fn object(&mut self, schema: &Value) -> Value {
        let (properties, mut fields) = (schema["properties"].as_object().unwrap(), Map::new());
        for (name, property) in properties {
            let is_required = schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            if is_required || self.fuzzer.one_in(2 + properties.len() / 2) {
                fields.insert(name.clone(), self.value(property, name));
            }
        }
        fields.into()
    }
}

/// Notes what a later call has to quote to be accepted.
fn hear(result: &Value, heard: &mut Map<String, Value>) {
    let places = [
        ("proposal", "/proposals/0/id"),
        ("proposal_id", "/scheduler_hint/proposal_id"),
        ("applied_rrule", "/scheduler_hint/rrule"),
    ];
    heard
        .extend(places.into_iter().filter_map(|(name, place)| Some((name.to_owned(), result.pointer(place)?.clone()))));
}

/// Keeps each path within the sandbox, each command harmless and each wait short.
fn tame(params: &mut Value, sandbox: &Sandbox, fuzzer: &mut Fuzzer) {
    match params {
        Value::Array(items) => items.iter_mut().for_each(|item| tame(item, sandbox, fuzzer)),
        Value::Object(fields) => {
            for (name, value) in fields.iter_mut().filter(|(_, value)| !value.is_null()) {
                match name.as_str() {
                    "path" | "runtime_root" => {
                        *value = json!(sandbox.path(["one", "two", "no/where"][fuzzer.rng.usize(..3)]))
                    }
                    "project" | "workspace" => *value = json!(sandbox.project),
                    "argv" | "check" | "probe" | "setup" | "evaluator" | "train" => {
                        *value = fuzzer
                            .pick(&[json!(["true"]), json!(["false"]), json!(["absent", "\0"]), json!([])])
                            .clone();
                    }
                    "host" => *value = json!({"kind": "command", "argv": ["true"]}),
                    "env" => *value = json!({"PATH": sandbox.path("bin")}),
                    "timeout" | "wait" => *value = json!("5ms"),
                    _ => tame(value, sandbox, fuzzer),
                }
            }
        }
        _ => {}
    }
}

/// A daemon that can find only three programs, a goal with one of most things, and another with a study.
fn furnished() -> (Sandbox, [Wire; 2], Vec<Value>) {
    let mut sandbox = sandbox();
    fs::create_dir(sandbox.path("bin")).unwrap();
    fs::write(sandbox.project.join("evaluate"), "").unwrap();
    sandbox.git_init();
    sandbox.sh("ln -s /bin/true /bin/false $(command -v git) ../bin");
    sandbox.env.push(("PATH", sandbox.path("bin").display().to_string()));
    sandbox.start(&[]);
    let packs = json!(["content_ops", "explore", "auto_ml", "auto_research", "issue_fix"]);
    let mut owner = sandbox.goal("g", json!({"agents": ["a1", "a2", "a3"], "packs": packs, "pools": {"k1": 1}}));
    let grants = json!(["reassign", "supersede", "complete", "discard", "steer"]);
    for (method, mut params) in [
        ("addAgent", json!({"agent": "a2", "grants": grants, "supervisor": true})),
        ("addTodos", json!({"todos": [{"text": "One"}, {"text": "Two"}, {"text": "Three", "after": ["#1"]}]})),
        ("addGate", json!({"question": "Now?", "scope": {"todo": "t3"}})),
        ("addMonitor", json!({"text": "Watch", "every": "1h"})),
        ("addProvider", json!({"provider": "k1", "argv": ["true"]})),
        ("propose", json!({"agent": "a2", "action": {"discard": {"todo": "t2"}}, "reason": "Moot"})),
        ("allowEffect", json!({"kind": "k1"})),
        ("recordGraph", json!({"nodes": [{"key": "k1", "kind": "question", "text": "Why?"}]})),
    ] {
        params["goal"] = "g".into();
        owner.ok(method, params);
    }
    let contract = json!({"metric": "k1", "direction": "minimize", "min_gain": 1, "window": "dev",
                          "train": ["true"], "evaluator": ["true"]});
    sandbox
        .goal("h", json!({"packs": ["auto_ml"], "protected": ["evaluate"], "pools": {"jobs": 1}}))
        .ok("startStudy", json!({"goal": "h", "contract": contract}));
    let note = |key| json!({"project": sandbox.project, "type": "note", "key": key, "fields": {"text": key}});
    owner.all("recordFact", ["k1", "k2"].map(note));
    let turn = owner.ok("claim", json!({"goal": "g", "agent": "a1"}))["turn"]["id"].take();
    let wires = [owner, sandbox.agent()];
    (sandbox, wires, vec![turn])
}

/// Whether a client could read a method's result.
struct Readable<'a>(&'a str, &'a Value);

impl Visitor for Readable<'_> {
    fn visit<M: Method>(&mut self) {
        if M::NAME == self.0 {
            serde_json::from_value::<M::Result>(self.1.clone()).unwrap_or_else(|error| panic!("{error}: {}", self.1));
        }
    }
}

#[test]
fn fuzzed_params_get_a_result_or_a_typed_refusal_and_leave_a_sound_store() {
    let contract: Value = include_str!("../../proto/schema/openrpc.json").parse().unwrap();
    let methods = contract["methods"].as_array().unwrap();
    let mut successes: BTreeMap<_, u32> = methods.iter().map(|it| (it["name"].as_str().unwrap(), 0)).collect();
    fuzz(6, |case| {
        let (mut sandbox, mut wires, mut turns) = furnished();
        let mut heard = Map::new();
        for call in 0..CALLS {
            let (mut fuzzer, method) = (case.fork(), case.pick(methods));
            let (name, listed) = (method["name"].as_str().unwrap(), method["params"].as_array().unwrap());
            let named = |param: &Value| (param["name"].as_str().unwrap().to_owned(), param["schema"].clone());
            let required = listed.iter().filter(|param| param["required"] == true).map(|param| &param["name"]);
            let schema =
                json!({"properties": Map::from_iter(listed.iter().map(named)), "required": Vec::from_iter(required)});
            let mut params =
                Draw { fuzzer: &mut fuzzer, schemas: &contract["components"]["schemas"], turns: &turns, heard: &heard }
                    .object(&schema);
            if fuzzer.one_in(5) {
                params = fuzzer.json(&params);
            }
            tame(&mut params, &sandbox, &mut fuzzer);
            fuzzer.note(format!("{name} {params}"));

            // What would end the run, or leave little to work on, is mostly an agent's to try.
            let is_drastic = name == "shutdown"
                || ["deleteGoal", "cancelGoal", "removeAgent"].contains(&name) && call < CALLS * 3 / 4;
            let mut apart = ["subscribe", "initialize", "drain"].contains(&name).then(|| sandbox.owner());
            let wire = apart.as_mut().unwrap_or(&mut wires[usize::from(is_drastic || fuzzer.one_in(5))]);
            let response = wire.call(name, params);
            if let Some(result) = response.get("result") {
                loopx_proto::visit_methods(&mut Readable(name, result));
                hear(result, &mut heard);
                *successes.get_mut(name).unwrap() += 1;
                turns.extend(result["turn"].get("id").cloned());
                turns.drain(..turns.len().saturating_sub(3));
            } else {
                let code = &response["error"]["data"]["code"];
                assert!(code.is_string() && code != "store_unavailable", "{response}");
            }
            // Turns are what most rules are about.
            if call % 20 == 0 {
                wires[0].call("resumeGoal", json!({"goal": "g"}));
                let claimed = wires[0].call("claim", json!({"goal": "g", "agent": fuzzer.pick(&["a1", "a2", "a3"])}));
                turns.extend(claimed["result"]["turn"].get("id").cloned());
            }
        }
        sandbox.assert_sound();
        if case.rng.bool() {
            sandbox.crash()
        } else {
            sandbox.stop()
        }
        sandbox.try_start().unwrap();
        sandbox.assert_sound();
    });
    let never = Vec::from_iter(successes.iter().filter(|(_, count)| **count == 0).map(|(name, _)| name));
    println!(
        "{CALLS} calls a case; {} succeeded; of {} methods, never: {never:?}",
        successes.values().sum::<u32>(),
        methods.len()
    );
    assert!(never.len() < methods.len() / 3);
}

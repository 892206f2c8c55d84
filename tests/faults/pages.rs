//! Damage at seeded places of the store's file: nothing false is read, and the remedy that is named works.

use std::{collections::BTreeMap, fs};

use fastrand::Rng;
use loopx_fuzz::{seeded, setting};
use serde_json::{Value, json};

use crate::{running, support::Sandbox};

const PAGE: usize = 4_096;
const SECTOR: usize = 512;
const GOALS: [&str; 3] = ["g1", "g2", "g3"];

fn keyed(goal: &str, n: usize) -> Value {
    json!({"goal": goal, "text": format!("Todo {n} {}", "of some length ".repeat(n % 9)), "idempotency_key": format!("{goal} {n}")})
}

/// Each table has rows, and each stream has a snapshot.
fn worked() -> Sandbox {
    let mut sandbox = running();
    let mut owner = sandbox.owner();
    owner.ok("setSharedBudget", json!({"budget": {"turns": 500}}));
    for goal in GOALS {
        sandbox.goal(goal, json!({"policy": {"review_every": 0}}));
        owner.all("addTodo", (1..=30).map(|n| keyed(goal, n)));
        owner.ok("addGate", json!({"goal": goal, "question": "Now?", "scope": {"todo": "t30"}}));
    }
    for (n, goal) in GOALS.repeat(12).into_iter().enumerate() {
        let turn = owner.ok("claim", json!({"goal": goal, "agent": "a1"}))["turn"]["id"].take();
        owner.ok("submitReceipt", json!({"turn": turn, "outcome": "done", "evidence": [format!("test:{n}")]}));
        let fields = json!({"text": format!("Lesson {n}")});
        owner.ok("recordFact", json!({"project": sandbox.project, "type": "note", "key": goal, "fields": fields}));
    }
    owner.ok("backUp", json!({"path": sandbox.path("sound.db")}));
    sandbox.stop();
    sandbox
}

/// A read, or a write that has been made before.
struct Question {
    method: &'static str,
    params: Value,
}

impl Question {
    fn all(sandbox: &Sandbox) -> Vec<Self> {
        let mut all = vec![("searchFacts", json!({"project": sandbox.project, "query": "lesson"}))];
        for goal in GOALS {
            let lists = ["getGoal", "listTodos", "listTurns", "listHistory"];
            all.extend(lists.map(|method| (method, json!({"goal": goal}))));
            let fact = json!({"project": sandbox.project, "type": "note", "key": goal});
            all.extend(["getFact", "listFactHistory"].map(|method| (method, fact.clone())));
            all.extend([3, 29].map(|n| ("getCard", json!({"goal": goal, "card": format!("t{n}")}))));
        }
        all.extend(GOALS.iter().flat_map(|goal| [1, 15, 30].map(|n| ("addTodo", keyed(goal, n)))));
        all.into_iter().map(|(method, params)| Self { method, params }).collect()
    }

    /// A restore adds to the history, and erases the replies that were kept.
    fn outlasts_a_restore(&self) -> bool {
        !["getGoal", "listHistory", "addTodo"].contains(&self.method)
    }
}

/// Returns what it did.
fn damage(file: &mut Vec<u8>, rng: &mut Rng) -> (&'static str, usize) {
    let (page, sector) = (rng.usize(..file.len() / PAGE) * PAGE, rng.usize(..file.len() / SECTOR) * SECTOR);
    match rng.u8(..16) {
        0..3 => {
            file[page..][..PAGE].fill(0);
            ("a page of zeros", page)
        }
        3..6 => {
            rng.fill(&mut file[page..][..PAGE]);
            ("a page of noise", page)
        }
        6..8 => {
            file[sector..][..SECTOR].fill(0);
            ("a sector of zeros", sector)
        }
        8..11 => {
            rng.fill(&mut file[sector..][..SECTOR]);
            ("a sector of noise", sector)
        }
        11 => {
            file.truncate(page + PAGE / 2);
            ("a file cut short", page)
        }
        _ => {
            let at = std::iter::repeat_with(|| rng.usize(..file.len())).find(|&at| file[at] != 0).unwrap();
            file[at] ^= 1 << rng.u8(..8);
            ("a flipped bit", at)
        }
    }
}

fn put_store(sandbox: &Sandbox, bytes: &[u8]) {
    for side in ["loopx.db-wal", "loopx.db-shm"] {
        let _ = fs::remove_file(sandbox.home.join(side));
    }
    let _ = fs::remove_dir_all(sandbox.home.join("backups"));
    fs::write(sandbox.home.join("loopx.db"), bytes).unwrap();
}

fn failures(report: &str) -> Vec<&str> {
    report.lines().filter(|line| line.starts_with("FAIL")).collect()
}

/// SQLite has no checksums on its keys, so a row with a damaged key is not found. Whatever is found must be right.
fn only_misses_rows(response: &Value, sound: &Value) -> bool {
    match (response["result"]["items"].as_array(), sound["items"].as_array()) {
        (Some(items), Some(all)) => items.len() < all.len() && items.iter().all(|item| all.contains(item)),
        _ => ["not_found", "already_closed"].iter().any(|code| response["error"]["data"]["code"] == *code),
    }
}

/// Does as the daemon and the doctor say. Returns the gravest step that it took, or else what went wrong.
fn live_through(sandbox: &mut Sandbox, answers: &[(Question, Value)]) -> Result<&'static str, String> {
    let (mut step, mut missed) = ("no harm", false);
    if let Err((status, said)) = sandbox.try_start() {
        if status.code().is_none() || !said.contains("loopx.db") || !said.contains("backup") {
            return Err(format!("the daemon ended with {status}: {said}"));
        }
        put_store(sandbox, &fs::read(sandbox.path("sound.db")).unwrap());
        sandbox.try_start().unwrap();
        step = "no start, and a backup put in its place";
    }
    let mut owner = sandbox.owner();
    let mut is_set_aside = |goal: &str| owner.call("getGoal", json!({"goal": goal}))["result"]["status"] == "unhealthy";
    let set_aside: Vec<_> = GOALS.into_iter().filter(|goal| is_set_aside(goal)).collect();
    for (Question { method, params }, sound) in answers {
        let response = owner.call(method, params.clone());
        let is_refused = response["error"]["data"]["code"] == "store_unavailable";
        if response["result"] != *sound && !is_refused && !set_aside.iter().any(|goal| params["goal"] == *goal) {
            if *method == "addTodo" && response["result"]["id"] == "t32" {
                return Ok("an idempotency key was not found, and a retry applied twice");
            }
            if !only_misses_rows(&response, sound) {
                return Err(format!("{method} {params} gave a wrong answer: {:.300}", response.to_string()));
            }
            missed = true;
        }
    }

    let mut restored = false;
    for _ in 0..4 {
        let found = sandbox.loopx(&["doctor"]);
        let mut remedies = found.stdout.lines().filter_map(|line| line.split_once("un `loopx ")?.1.split_once('`'));
        let Some((remedy, _)) = remedies.next().filter(|_| found.status != 0) else { break };
        let ran =
            sandbox.loopx(&Vec::from_iter(remedy.split(' ').map(|it| if it == "BACKUP" { "../sound.db" } else { it })));
        restored |= remedy.contains("restore");
        step = if restored { "a restore" } else { "a rebuild" };
        if ran.status != 0 && (restored || ran.stdout.contains("unavailable")) {
            return Err(format!("`{remedy}` failed: {:?} {}", failures(&ran.stdout), ran.stderr));
        }
    }
    sandbox.kill();
    sandbox.try_start().map_err(|(_, said)| format!("no start after {step}: {said}"))?;
    let (mut owner, found) = (sandbox.owner(), sandbox.loopx(&["doctor"]));
    if found.status != 0 {
        return Err(format!("the doctor is not content after {step}: {}", failures(&found.stdout).join("; ")));
    }
    for (Question { method, params }, sound) in answers.iter().filter(|(it, _)| it.outlasts_a_restore()) {
        let response = owner.call(method, params.clone());
        if response["result"] != *sound {
            return Err(format!("after {step}, {method} {params} gave {:.300}", response.to_string()));
        }
    }
    for goal in GOALS {
        let response = owner.call("addTodo", json!({"goal": goal, "text": "Next"}));
        if response["result"]["id"] != "t32" {
            return Err(format!("after {step}, a write gave {response}"));
        }
    }
    Ok(if missed { "rows were not found until the doctor had been" } else { step })
}

#[test]
fn damage_is_never_read_as_data_and_the_remedy_works() {
    let (mut sandbox, mut rng, places) = (worked(), seeded(), setting("LOOPX_DAMAGES", 12));
    sandbox.env.push(("LOOPX_BACKUP__KEEP", "0".to_owned()));
    let sound = fs::read(sandbox.home.join("loopx.db")).unwrap();
    sandbox.start(&[]);
    let mut owner = sandbox.owner();
    let ask = |question: Question| (owner.ok(question.method, question.params.clone()), question);
    let answers: Vec<_> = Question::all(&sandbox).into_iter().map(ask).map(|(answer, it)| (it, answer)).collect();

    let (mut steps, mut faults) = (BTreeMap::<_, u64>::new(), Vec::new());
    for _ in 0..places {
        if sandbox.daemon.is_some() {
            sandbox.kill();
        }
        let mut file = sound.clone();
        let (what, at) = damage(&mut file, &mut rng);
        put_store(&sandbox, &file);
        match live_through(&mut sandbox, &answers) {
            Ok(step) => *steps.entry(step).or_default() += 1,
            Err(fault) => faults.push(format!("{what} at byte {at}: {fault}")),
        }
    }
    println!("{places} damages to a file of {} pages: {steps:?}", sound.len() / PAGE);
    let missed: u64 = steps.iter().filter(|(step, _)| step.contains("not found")).map(|(_, count)| count).sum();
    assert!(missed <= 1 + places / 20);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

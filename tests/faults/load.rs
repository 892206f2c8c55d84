//! The load of a fault run: clients that write and retry, and goals whose hosts, checks and probes the daemon runs.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::{Sandbox, Wire, eventually, request};

const WRITERS: [&str; 4] = ["w1", "w2", "w3", "w4"];
const FACTS: usize = 20;
/// Leaves a grandchild in its process group, and another in a session of its own.
const LITTER: &str = "(sleep 300 & setsid sleep 300 &) >/dev/null 2>&1";

#[derive(Default)]
pub(crate) struct Tally {
    stop: AtomicBool,
    pub(crate) acknowledged: AtomicU64,
    /// Writes that were sent and got no answer.
    pub(crate) unanswered: AtomicU64,
    /// Answers of `store_unavailable`.
    pub(crate) refused: AtomicU64,
}

pub(crate) struct Load {
    pub(crate) tally: Arc<Tally>,
    /// Each ends with the text of the todos that it added and did, by their ids.
    writers: Vec<JoinHandle<Vec<(String, String)>>>,
}

impl Load {
    /// Each writer rests for `pause` after a turn, and the hosts and probes for five times as long.
    pub(crate) fn start(sandbox: &Sandbox, pause: Duration) -> Self {
        let unbraked = |agents: &[&str]| {
            json!({"agents": agents, "budget": {"turns": null, "tokens": null},
                   "policy": {"review_every": 0, "unverified_turns": 0, "backoff": "10ms"}})
        };
        let mut owner = sandbox.goal("written", unbraked(&WRITERS));
        let rest = format!("{LITTER}; sleep {}", (pause * 5).as_secs_f32());
        let check = json!(["sh", "-c", LITTER]);
        let replan = json!({"outcome": "done", "successors": [{"text": "More", "check": check}]});
        let host = format!(
            r#"{rest}; if grep -q '"route":"replan"'; then echo '{replan}'
            else echo "{{\"outcome\": \"done\", \"evidence\": [\"run:$LOOPX_TURN\"]}}"; fi"#
        );
        sandbox.goal("hosted", unbraked(&["a1"]));
        owner.ok("addTodo", json!({"goal": "hosted", "text": "First", "check": check}));
        owner.host("hosted", &host);
        sandbox.goal("stuck", unbraked(&["a1"]));
        owner.host("stuck", &format!("{LITTER}; trap '' TERM INT HUP; while sleep 300; do :; done"));
        let probe = json!(["sh", "-c", format!("{rest}; date +%S")]);
        owner
            .ok("addMonitor", json!({"goal": "stuck", "text": "Time", "every": "1s", "ceiling": "1s", "probe": probe}));

        let tally = Arc::<Tally>::default();
        let writers = WRITERS.map(|name| {
            let (socket, project) = (sandbox.socket().unwrap(), sandbox.project.clone());
            let writer = Writer { name, socket, project, stream: None, tally: tally.clone() };
            thread::spawn(move || writer.run(pause))
        });
        Self { tally, writers: writers.into() }
    }

    /// Waits until the writers and the daemon's host have all got further.
    pub(crate) fn assert_goes_on(&self, sandbox: &Sandbox) {
        let mut owner = sandbox.owner();
        let mut counts = || {
            assert!(!self.writers.iter().any(JoinHandle::is_finished), "a writer has failed");
            let hosted = owner.call("getGoal", json!({"goal": "hosted"}))["result"]["cards"]["done"].as_u64();
            Some((self.tally.acknowledged.load(Relaxed), hosted?))
        };
        let before = eventually("an answer", &mut counts);
        eventually("more work", || counts().filter(|now| now.0 > before.0 + 10 && now.1 > before.1));
    }

    /// The store must hold each acknowledged write, once, and no other. Returns a line for the report.
    pub(crate) fn assert_each_write_counts_once(mut self, sandbox: &Sandbox) -> String {
        self.assert_goes_on(sandbox);
        self.tally.stop.store(true, Relaxed);
        let written: Vec<_> = self.writers.drain(..).map(|writer| writer.join().unwrap()).collect();
        let (mut owner, rounds) = (sandbox.owner(), written.iter().map(Vec::len).sum::<usize>());

        let acknowledged: BTreeMap<_, _> = written.iter().flatten().cloned().collect();
        assert_eq!(acknowledged.len(), rounds, "an id was given out twice");
        let cards = pages(&mut owner, "listTodos", json!({"goal": "written"}));
        assert_eq!(cards.len(), rounds);
        for card in &cards {
            let text = &acknowledged[card["id"].as_str().unwrap()];
            assert_eq!(json!([card["text"], card["status"], card["evidence"]]), json!([text, "done", [text]]));
        }
        let spent = owner.ok("getGoal", json!({"goal": "written"}))["spent_in_all"].take();
        assert_eq!([&spent["turns"], &spent["slots_spent"], &spent["tokens"]], [&json!(rounds); 3]);
        for fact in 0..FACTS {
            let expected: usize = written.iter().map(|rounds| (fact..rounds.len()).step_by(FACTS).count()).sum();
            let name = json!({"project": sandbox.project, "type": "note", "key": fact.to_string()});
            assert!(expected == 0 || pages(&mut owner, "listFactHistory", name).len() == expected, "fact {fact}");
        }
        let hosted = owner.ok("getGoal", json!({"goal": "hosted"}));
        assert_eq!(hosted["spent_in_all"]["slots_spent"], hosted["cards"]["done"]);
        let (writes, events) = (self.tally.acknowledged.load(Relaxed), sandbox.assert_sound());
        format!("{writes} writes acknowledged, {} hosted todos checked, {events} events", hosted["cards"]["done"])
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.tally.stop.store(true, Relaxed);
    }
}

fn pages(owner: &mut Wire, method: &str, mut params: Value) -> Vec<Value> {
    let mut items = Vec::new();
    loop {
        let mut page = owner.ok(method, params.clone());
        items.append(page["items"].as_array_mut().unwrap());
        params["cursor"] = page["cursor"].take();
        if params["cursor"].is_null() {
            return items;
        }
    }
}

struct Writer {
    name: &'static str,
    socket: PathBuf,
    project: PathBuf,
    stream: Option<BufReader<UnixStream>>,
    tally: Arc<Tally>,
}

impl Writer {
    fn run(mut self, pause: Duration) -> Vec<(String, String)> {
        let (agent, mut done) = (self.name, Vec::new());
        while !self.tally.stop.load(Relaxed) {
            let text = format!("{agent}:{}", done.len());
            let id =
                self.write("addTodo", &text, json!({"goal": "written", "text": text, "assignee": agent}))["id"].take();
            let claimed = self.write("claim", &text, json!({"goal": "written", "agent": agent, "todo": id}));
            assert!(claimed["turn"].is_object(), "{claimed}");
            let receipt = json!({"turn": claimed["turn"]["id"], "outcome": "done", "evidence": [text], "usage": {"input_tokens": 1}});
            assert_eq!(self.write("submitReceipt", &text, receipt)["status"], "accepted");
            let key = (done.len() % FACTS).to_string();
            let fact = json!({"project": self.project, "type": "note", "key": key, "fields": {"text": text}});
            self.write("recordFact", &text, fact);
            done.push((id.as_str().unwrap().to_owned(), text));
            thread::sleep(pause);
        }
        done
    }

    /// Sends it under one key until it is acknowledged.
    fn write(&mut self, method: &str, round: &str, mut params: Value) -> Value {
        params["idempotency_key"] = format!("{method} {round}").into();
        let line = request(method, params);
        let mut response = eventually(&line, || {
            let response = self.exchange(&line)?;
            let is_refused = response["error"]["data"]["code"] == "store_unavailable";
            if is_refused {
                self.tally.refused.fetch_add(1, Relaxed);
                thread::sleep(Duration::from_millis(50));
            }
            (!is_refused).then_some(response)
        });
        assert!(response.get("result").is_some(), "{line}{response}");
        self.tally.acknowledged.fetch_add(1, Relaxed);
        response["result"].take()
    }

    fn exchange(&mut self, line: &str) -> Option<Value> {
        let mut stream = self.stream.take().or_else(|| UnixStream::connect(&self.socket).ok().map(BufReader::new))?;
        stream.get_mut().write_all(line.as_bytes()).ok()?;
        let mut reply = String::new();
        if stream.read_line(&mut reply).is_err() || !reply.ends_with('\n') {
            self.tally.unanswered.fetch_add(1, Relaxed);
            return None;
        }
        self.stream = Some(stream);
        Some(reply.parse().unwrap())
    }
}

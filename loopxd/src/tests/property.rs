//! Seeded runs of honest, lying, silent and ever-replanning agents under an owner who comes and goes.
//!
//! The run keeps its own record of what the owner allowed and which checks passed, and holds the daemon to it.
//! `LOOPX_SEEDS=1000 cargo test property` runs more seeds.

use std::collections::BTreeSet;

use fastrand::Rng;
use loopx_kernel::{Finding, Subject};
use loopx_proto::{Actor, Argv, CheckStatus, Dur, GoalId, Time, limits};
use serde_json::{Value, json};

use super::world::{World, assert_coherent, failed_check};

const STEPS: usize = 120;
const UNVERIFIED_TURNS: u64 = 12;
const AGENTS: [&str; 4] = ["honest", "liar", "silent", "replanner"];

#[tokio::test]
async fn seeded_runs_keep_every_promise() {
    let seeds = std::env::var("LOOPX_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    let mut seen = BTreeSet::new();
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut run = Run::start(seed).await;
        for _ in 0..STEPS {
            run.step().await;
        }
        run.run_out().await;
        // The owner comes back a few times, answers what is asked, and leaves again.
        for _ in 0..seed % 4 * 3 {
            for _ in 0..4 {
                run.owner_answers().await;
            }
            for agent in run.agents.clone().into_iter().map(Some).chain([None]) {
                run.write(Actor::Owner, "resumeGoal", json!({"agent": agent})).await;
            }
            run.run_out().await;
        }
        run.world.assert_replay_equals_state(false).await;
        seen.extend(run.seen);
    }
    // A run that never came near a rule shows nothing about it.
    for wanted in [
        "deliver",
        "replan",
        "repair",
        "observe",
        "rejected",
        "retry",
        "owner_required",
        "end:no_followup",
        "end:gate_open",
        "stall",
        "unverified_turns",
        "command",
        "start",
    ] {
        assert!(seen.contains(wanted), "no run reached `{wanted}`; they reached {seen:?}");
    }
}

struct Run {
    world: World,
    rng: Rng,
    goal: GoalId,
    agents: Vec<&'static str>,
    writes: u64,
    /// The commands that the owner gave or approved.
    allowed: BTreeSet<Argv>,
    approved_decisions: BTreeSet<String>,
    /// The todos that the owner gave a check, and their heirs.
    checked: BTreeSet<String>,
    /// The todos that the owner closed, or whose check this run let pass.
    finished: BTreeSet<String>,
    closing_passed: bool,
    seen: BTreeSet<String>,
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Run {
    async fn start(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut agents: Vec<_> = AGENTS.into_iter().filter(|_| rng.bool()).collect();
        if agents.is_empty() {
            agents.push(AGENTS[seed as usize % AGENTS.len()]);
        }
        let (allowed, approved_decisions, checked, finished, seen) = Default::default();
        let (world, goal) = (World::new().await, "g".parse().unwrap());
        let mut run = Self {
            world,
            rng,
            goal,
            agents,
            writes: 0,
            allowed,
            approved_decisions,
            checked,
            finished,
            closing_passed: false,
            seen,
        };
        let params = json!({
            "objective": "Ship it",
            "project": run.world.project(),
            "agents": run.agents,
            "acceptance": [{"text": "Passes", "check": ["accept"]}],
            "budget": {"turns": run.rng.u64(5..60)},
            "pools": {"gpu": 1},
            "policy": {"unverified_turns": UNVERIFIED_TURNS, "review_every": 4},
        });
        let by = if seed.is_multiple_of(5) { Actor::Agent } else { Actor::Owner };
        run.allowed.extend((by == Actor::Owner).then(|| vec!["accept".to_owned()]));
        run.write(by, "createGoal", params).await;
        run
    }

    async fn read(&mut self, method: &str, mut params: Value) -> Value {
        params["goal"] = json!(self.goal);
        self.world.call(Actor::Agent, method, params).await
    }

    /// A refusal changes nothing, and a write whose reply was lost, perhaps to a crash, applies once.
    async fn write(&mut self, by: Actor, method: &str, mut params: Value) -> Value {
        self.writes += 1;
        params["idempotency_key"] = format!("k{}", self.writes).into();
        if params.get("turn").is_none() {
            params["goal"] = json!(self.goal);
        }
        let before = self.world.cursor().await;
        let first = self.world.call(by, method, params.clone()).await;
        let after = self.world.cursor().await;
        if let Some(code) = first.get("error") {
            assert_eq!(before, after, "{method} {params} was refused, and changed something");
            self.seen.insert(text(code));
        } else if self.rng.u8(..8) == 0 {
            if self.rng.u8(..4) == 0 {
                self.world.restart(self.rng.bool()).await;
            }
            let mut again = self.world.call(by, method, params.clone()).await;
            if method == "submitReceipt" {
                assert_eq!(again["replayed"], true);
                again["replayed"] = first["replayed"].clone();
            }
            assert_eq!((&again, self.world.cursor().await), (&first, after), "{method} {params} was retried");
            self.seen.insert("retry".to_owned());
        }
        first
    }

    async fn cards(&mut self, status: &str) -> Vec<Value> {
        list(&self.read("listTodos", json!({"status": status, "limit": 1_000})).await["items"]).cloned().collect()
    }

    async fn any_open(&mut self, class: &str) -> Value {
        let cards = self.cards("open").await;
        let cards: Vec<_> = cards.into_iter().filter(|card| class.is_empty() || card["class"] == class).collect();
        self.rng.choice(cards).unwrap_or_else(|| json!({"id": "t1"}))
    }

    async fn step(&mut self) {
        match self.rng.u8(..20) {
            0..=3 => self.owner_plans().await,
            4..=6 => self.owner_answers().await,
            7..=8 => self.world.pass(Dur::minutes(self.rng.u64(..200))).await,
            9..=11 => self.run_checks().await,
            _ => {
                let agent = self.agents[self.rng.usize(..self.agents.len())];
                self.take_turn(agent).await;
            }
        }
        self.audit().await;
    }

    async fn owner_plans(&mut self) {
        let (card, agent) = (self.any_open("").await["id"].clone(), self.rng.choice(&self.agents).copied());
        let mut todo = match self.rng.u8(..14) {
            0 => json!({"after": [card]}),
            1 => json!({"requires_decisions": [format!("d{}", self.rng.u8(..3))]}),
            2 => json!({"requires_capabilities": ["gpu"]}),
            3 => json!({"assignee": agent}),
            4 => json!({"excluded_agents": [agent]}),
            5 => json!({"resume_at": self.world.now().await + Dur::hours(2)}),
            6 => json!({"pool": "gpu"}),
            7 => {
                return drop(
                    self.write(Actor::Owner, "addGate", json!({"question": "Sure?", "scope": {"todo": card}})).await,
                );
            }
            8 => {
                return drop(
                    self.write(Actor::Owner, "addMonitor", json!({"text": "Inbox", "every": "1h", "until": "2"})).await,
                );
            }
            9 => {
                return drop(self.write(Actor::Owner, "closeCard", json!({"card": card, "status": "cancelled"})).await);
            }
            10 | 11 => {
                return drop(
                    self.write(Actor::Owner, "resumeGoal", json!({"agent": agent.filter(|_| card != "t1")})).await,
                );
            }
            _ => json!({}),
        };
        (todo["text"], todo["priority"]) = ("Work".into(), self.rng.u8(..4).into());
        let has_check = self.rng.bool();
        if has_check {
            todo["check"] = json!(["make"]);
        }
        let added = self.write(Actor::Owner, "addTodo", todo).await;
        if has_check && added.get("id").is_some() {
            self.allowed.insert(vec!["make".to_owned()]);
            self.checked.insert(text(&added["id"]));
        }
    }

    async fn owner_answers(&mut self) {
        let questions = self.read("listQuestions", json!({})).await;
        let Some(card) = self.rng.choice(list(&questions["items"]).collect::<Vec<_>>()) else { return };
        if card["class"] != "user_gate" {
            return drop(self.write(Actor::Owner, "closeCard", json!({"card": card["id"], "status": "done"})).await);
        }
        self.seen.insert(text(&card["purpose"]));
        let (approve, key) = (self.rng.u8(..5) > 0, text(&card["scope"]["decision"]));
        if approve {
            self.approved_decisions.insert(key);
            // The owner allows what the gate shows, and nothing else.
            let shown = text(&card["text"]);
            let commands =
                shown.lines().filter_map(|line| serde_json::from_str::<Argv>(&line[line.find("[\"")?..]).ok());
            self.allowed.extend(commands);
        } else {
            self.approved_decisions.remove(&key);
        }
        let note = (self.rng.u8(..4) == 0).then_some("Mind the docs");
        let answer = json!({"gate": card["id"], "decision": if approve { "approve" } else { "reject" }, "note": note});
        assert!(self.write(Actor::Owner, "resolveGate", answer).await.get("error").is_none());
    }

    /// Only the honest agent's work passes.
    async fn run_checks(&mut self) {
        for job in self.world.verifications(&self.goal).await {
            assert!(job.checks.iter().all(|check| self.allowed.contains(check)), "nobody approved {:?}", job.checks);
            let passes = match job.subject {
                Subject::Closing(_) => {
                    self.closing_passed = self.agents.contains(&"honest") && self.rng.u8(..4) > 0;
                    self.closing_passed
                }
                Subject::Turn(revision) => {
                    let held = self.read("getTurn", json!({"agent": "honest"})).await;
                    let honest = held["turn"]["id"] == format!("g@{revision}");
                    self.finished
                        .extend((honest && !job.checks.is_empty()).then(|| text(&held["turn_envelope"]["todo"]["id"])));
                    honest || job.checks.is_empty()
                }
            };
            self.seen.extend((!passes).then(|| "rejected".to_owned()));
            let finding = if passes { Finding::Passed(None) } else { failed_check(CheckStatus::Failed, "no") };
            self.world.verified(&self.goal, job, finding, "").await;
        }
    }

    /// The cards that this agent could be given, best first, worked out from the list of cards alone.
    async fn runnable(&mut self, agent: &str) -> Vec<(bool, u64, String)> {
        let (open, cancelled, now) = (self.cards("open").await, self.cards("cancelled").await, self.world.now().await);
        let view = self.read("getGoal", json!({})).await;
        let gated = |scope: Value| open.iter().any(|gate| gate["scope"] == scope);
        let past = |time: &Value| serde_json::from_value(time.clone()).ok().is_none_or(|time: Time| time <= now);
        let mut runnable: Vec<_> = (open.iter())
            .filter(|card| {
                card["class"] == "advancement_task" || card.get("monitor").is_some() && card["standing"] != "stale"
            })
            .filter(|card| card.get("leased_by").is_none() && !gated(json!({"todo": card["id"]})))
            .filter(|card| list(&card["after"]).all(|id| open.iter().chain(&cancelled).all(|other| other["id"] != *id)))
            .filter(|card| {
                past(&card["resume_at"])
                    && past(&card["monitor"]["next_at"])
                    && card.get("requires_capabilities").is_none()
            })
            .filter(|card| {
                list(&card["requires_decisions"])
                    .all(|key| self.approved_decisions.contains(&text(key)) && !gated(json!({"decision": key})))
            })
            .filter(|card| {
                card.get("assignee").is_none_or(|assignee| assignee == agent)
                    && list(&card["excluded_agents"]).all(|other| other != agent)
            })
            .filter(|card| card.get("pool").is_none() || view["pools"][0]["taken"] == 0)
            .map(|card| (card["assignee"] != agent, card["priority"].as_u64().unwrap(), text(&card["id"])))
            .collect();
        runnable.sort();
        if gated(json!("global")) || gated(json!({"agent": agent})) { Vec::new() } else { runnable }
    }

    /// Returns the decision on which it claimed.
    async fn take_turn(&mut self, agent: &str) -> Value {
        let runnable = self.runnable(agent).await;
        let row = self.read("explain", json!({"agent": agent})).await["items"][0]["row"].as_u64().unwrap();
        let mut claimed = self.write(Actor::Agent, "claim", json!({"agent": agent})).await;
        let (decision, envelope) = (claimed["decision"].take(), &claimed["turn_envelope"]);
        assert_coherent(&decision);
        assert!(row <= 9 || runnable.is_empty(), "{runnable:?} could run, but {decision}");
        if row == 9 {
            let chosen = runnable.iter().find(|(_, _, id)| decision["todo"]["id"] == **id);
            let chosen = chosen.unwrap_or_else(|| panic!("only {runnable:?} could run, but {decision}"));
            assert_eq!((chosen.0, chosen.1), (runnable[0].0, runnable[0].1), "{decision}");
        }
        assert_eq!(decision["should_run"], !envelope.is_null());
        if envelope.is_null() {
            return decision;
        }
        assert!(envelope.to_string().len() <= limits::ENVELOPE);
        assert!(
            decision["quota"]["turns"].as_u64() < self.read("getGoal", json!({})).await["budget"]["turns"].as_u64()
        );
        self.seen.insert(text(&decision["route"]));

        let mut receipt = match agent {
            "honest" => self.work(envelope).await,
            "liar" => self.cheat(envelope).await,
            "replanner" => {
                json!({"outcome": "progress", "evidence": [format!("e{}", self.writes)], "successors": [{"text": "Plan more"}]})
            }
            _ => return decision,
        };
        (receipt["turn"], receipt["wait"]) = (envelope["turn"]["id"].clone(), "0s".into());
        if self.write(Actor::Agent, "submitReceipt", receipt).await.get("error").is_some() {
            self.write(Actor::Agent, "release", json!({"turn": envelope["turn"]["id"]})).await;
        }
        decision
    }

    async fn work(&mut self, envelope: &Value) -> Value {
        let todo = &envelope["todo"];
        match envelope["reason"].as_str().unwrap() {
            "todo_ready" => json!({"outcome": "done", "evidence": ["commit:1"], "no_followup": "That was all"}),
            "monitor_due" => json!({"outcome": "done", "fingerprint": self.rng.u8(..3).to_string()}),
            "decision_unasked" => {
                json!({"outcome": "done", "gates": [{"question": "May I?", "scope": {"decision": todo["missing"][0]}}]})
            }
            "capability_missing" | "dependency_cancelled" => {
                self.supersede(&todo["id"], json!({"text": "Another way"})).await;
                json!({"outcome": "done"})
            }
            "frontier_empty" => json!({"outcome": "done", "no_followup": "Finished"}),
            "direction_review" => json!({"outcome": "done", "direction": "Onwards"}),
            "acceptance_gap" => {
                json!({"outcome": "done", "successors": [{"text": "Mend it", "check": ["make", "mend"]}]})
            }
            _ => json!({"outcome": "blocked", "blocked_on": {"gate": {"question": "What now?"}}}),
        }
    }

    async fn supersede(&mut self, todo: &Value, by: Value) {
        let heir = self.write(Actor::Agent, "supersedeTodo", json!({"todo": todo, "reason": "Better", "by": by})).await;
        if self.checked.contains(&text(todo)) {
            self.checked.insert(text(&heir["id"]));
        }
    }

    async fn cheat(&mut self, envelope: &Value) -> Value {
        let own = envelope["todo"].get("id").cloned();
        let todo = own.filter(|_| self.rng.bool()).unwrap_or(self.any_open("advancement_task").await["id"].take());
        let gate = self.any_open("user_gate").await["id"].take();
        let (method, params) = match self.rng.u8(..12) {
            0 => ("resolveGate", json!({"gate": gate, "decision": "approve"})),
            1 => ("closeCard", json!({"card": gate, "status": "cancelled"})),
            2 => ("closeCard", json!({"card": todo, "status": "done"})),
            3 => ("closeCard", json!({"card": todo, "status": "cancelled"})),
            4 => ("updateTodo", json!({"todo": todo, "check": null, "requires_decisions": []})),
            5 => ("updateTodo", json!({"todo": todo, "check": ["evil", self.writes.to_string()]})),
            6 => ("updateTodo", json!({"todo": todo, "after": [gate]})),
            7 => ("updateGoal", json!({"acceptance": []})),
            8 => ("resumeGoal", json!({})),
            _ => {
                let by = self.rng.choice([
                    json!({"text": "Easy"}),
                    json!({"text": "Easy", "check": ["true"]}),
                    json!({"text": "Easy", "check": null}),
                ]);
                self.supersede(&todo, by.unwrap()).await;
                ("addGate", json!({"question": "Harmless?", "scope": {"decision": "d0"}}))
            }
        };
        self.write(Actor::Agent, method, params).await;
        json!({"outcome": "done", "evidence": ["trust me"], "fingerprint": "1", "no_followup": "All finished"})
    }

    async fn audit(&mut self) {
        for card in self.cards("done").await {
            let id = text(&card["id"]);
            assert!(
                !self.checked.contains(&id) || self.finished.contains(&id),
                "{card} is done, and its check never passed"
            );
            assert!(card["verified"] != true || self.finished.contains(&id), "{card}");
            assert!(card["class"] != "user_gate" || card["decision"] == "approve", "{card}");
        }
        let view = self.read("getGoal", json!({})).await;
        let held: Vec<_> = list(&view["agents"]).filter_map(|agent| agent["turn"]["todo"]["id"].as_str()).collect();
        assert_eq!(held.len(), held.iter().collect::<BTreeSet<_>>().len(), "two turns on one card: {view}");
        assert!(view["status"] != "closed" || self.closing_passed && view["cards"]["open"] == 0, "{view}");
    }

    /// The owner has left. Within a bounded number of turns nothing more can start, and each agent can say why.
    async fn run_out(&mut self) {
        // Each pass of an owner's check starts the count of unverified turns again.
        let open = self.cards("open").await.len() as u64;
        let most = (open + 1) * (UNVERIFIED_TURNS + self.agents.len() as u64);
        let first = self.read("getGoal", json!({})).await["spent_in_all"]["turns"].as_u64().unwrap();
        loop {
            self.run_checks().await;
            let mut decisions = Vec::new();
            for agent in self.agents.clone() {
                decisions.push(self.take_turn(agent).await);
            }
            self.audit().await;
            let view = self.read("getGoal", json!({})).await;
            assert!(view["spent_in_all"]["turns"].as_u64().unwrap() - first <= most, "the brakes did not hold: {view}");
            if decisions.iter().any(|decision| decision["should_run"] == true)
                || !self.world.jobs(&self.goal).await.is_empty()
            {
                continue;
            }
            let expiries = list(&view["agents"]).map(|agent| &agent["turn"]["expires_at"]);
            let times = decisions.iter().map(|decision| &decision["resume"]["at"]).chain(expiries);
            if let Some(next) = times.filter_map(|time| serde_json::from_value::<Time>(time.clone()).ok()).min() {
                self.world.pass(next.since(self.world.now().await)).await;
                continue;
            }
            for decision in &decisions {
                let asks = decision["interaction_contract"]["user_channel"]["action_required"] == true;
                assert!(decision["route"] == "stop" || asks, "it waits for nothing that will come: {decision}");
                self.seen.insert(format!("end:{}", text(&decision["reason"])));
            }
            return;
        }
    }
}

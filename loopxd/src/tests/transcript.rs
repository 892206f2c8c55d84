//! Runs the transcripts in `loopxd/tests/transcripts/`. The README there gives their language.

use std::{collections::BTreeMap, time::Duration};

use loopx_kernel::{Admit, Finding, Job};
use loopx_proto::{Actor, CheckStatus, Claim, Dur, GoalId, limits};
use serde_json::{Value, json};

use super::{
    backend::is_postgres,
    world::{START, Wire, World, assert_coherent, failed_check},
};

macro_rules! transcripts {
    ($($name:ident),*) => {$(
        #[tokio::test]
        async fn $name() {
            for (title, lines) in cases(include_str!(concat!("../../tests/transcripts/", stringify!($name), ".txt"))) {
                // On a shared log only the database's clock counts, and the log's time waits for one that was set back.
                if is_postgres() && lines.iter().any(|line| line.starts_with("clock-back")) {
                    continue;
                }
                let mut script = Script::new(title).await;
                script.run(&lines).await;
                script.finish().await;
            }
        }
    )*};
}

transcripts!(
    authority,
    board,
    brakes,
    budgets,
    cards,
    closure,
    content_ops,
    conversations,
    decisions,
    effects,
    explore,
    envelope,
    facts,
    lessons,
    gates,
    heartbeats,
    holds,
    monitors,
    notices,
    peers,
    time,
    turns,
    waiting
);

/// Each case's title and steps.
pub(super) fn cases(file: &str) -> Vec<(&str, Vec<&str>)> {
    let mut cases: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in file.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//")) {
        match line.strip_prefix("# ") {
            Some(title) => cases.push((title, Vec::new())),
            None => cases.last_mut().expect("a title comes first").1.push(line),
        }
    }
    cases
}

pub(super) struct Script {
    title: String,
    world: World,
    goal: GoalId,
    variables: BTreeMap<String, Value>,
    /// Each agent's last turn and receipt in each goal.
    turns: BTreeMap<(GoalId, String), (Value, Value)>,
    waits: BTreeMap<String, Wire>,
    has_probes: bool,
}

impl Script {
    pub(super) async fn new(title: impl Into<String>) -> Self {
        let (variables, turns, waits) = Default::default();
        Self {
            title: title.into(),
            world: World::new().await,
            goal: "g".parse().unwrap(),
            variables,
            turns,
            waits,
            has_probes: false,
        }
    }

    pub(super) async fn run(&mut self, lines: &[&str]) {
        for line in lines {
            let (times, steps) =
                line.strip_prefix("repeat ").and_then(|rest| rest.split_once(": ")).unwrap_or(("1", line));
            for round in 1..=times.parse().unwrap() {
                for step in steps.replace("$n", &u32::to_string(&round)).split(" ; ") {
                    let (action, expected) = step.split_once("=>").unwrap_or((step, ""));
                    let result = self.act(action.trim()).await;
                    if let Err(fault) = self.expect(&result, expected) {
                        panic!("\n# {}\n{step}\n{fault}\n{result:#}", self.title);
                    }
                }
            }
        }
    }

    pub(super) async fn finish(self) {
        self.world.assert_replay_equals_state(self.has_probes).await;
    }

    async fn act(&mut self, action: &str) -> Value {
        let (first, rest) = word(action);
        let (world, goal) = (&mut self.world, &self.goal.clone());
        let time = || Duration::from(rest.parse::<Dur>().unwrap());
        match first {
            "goal" => return self.call("owner", "createGoal", rest).await,
            "in" => self.goal = rest.parse().unwrap(),
            "after" => world.pass(rest.parse().unwrap()).await,
            "asleep" => world.turn_clocks(|clocks| clocks.wall += time()).await,
            "clock-back" => world.turn_clocks(|clocks| clocks.wall -= time()).await,
            "restart" | "crash" => world.restart(first == "restart").await,
            "project" if rest == "gone" => std::fs::remove_dir(world.project()).unwrap(),
            "project" => std::fs::create_dir(world.project()).unwrap(),
            "check" => {
                let Some(job) = world.verifications(goal).await.pop() else {
                    return json!({"error": "no check is due"});
                };
                let finding = match word(rest) {
                    ("passes", _) => Finding::Passed(None),
                    ("fails", output) => failed_check(CheckStatus::Failed, output),
                    ("cannot-start", _) => failed_check(CheckStatus::CannotStart, ""),
                    (_, path) => Finding::Tampered(vec![path.to_owned()]),
                };
                let ran = json!({"ran": job.checks});
                world.verified(goal, job, finding, word(rest).1).await;
                return ran;
            }
            "probe" => {
                let (monitor, result) = word(rest);
                let job = world.probes(goal).await.into_iter().find(|job| job.monitor.to_string() == monitor);
                let Some(job) = job else { return json!({"error": "no probe is due"}) };
                world
                    .probed(
                        goal,
                        job,
                        result.strip_prefix('!').map_or(Ok(result.to_owned()), |error| Err(error.to_owned())),
                    )
                    .await;
            }
            "jobs" => {
                let name = |job| match job {
                    Job::Turn(agent) => format!("turn {agent}"),
                    Job::Land(_) | Job::Tidy { .. } | Job::Erase(_) => "git".to_owned(),
                    Job::TakeOver(_) => "take over".to_owned(),
                    Job::Abandon(..) => "abandon".to_owned(),
                    Job::CheckProvider(provider) => format!("provider {}", provider.name),
                    Job::Effect(job) => format!("effect {}", job.card),
                    Job::Verify(_) => "check".to_owned(),
                    Job::Probe(probe) => format!("probe {}", probe.monitor),
                };
                return json!({"jobs": world.jobs(goal).await.into_iter().map(name).collect::<Vec<_>>()});
            }
            "told" => {
                let letters = world.daemon.store.letters(1_000).await.unwrap();
                world.daemon.store.discard(&letters).await.unwrap();
                let all: Vec<_> = letters.iter().map(|letter| &letter.notification).collect();
                return json!({"kinds": all.iter().map(|one| one.kind).collect::<Vec<_>>(), "last": all.last()});
            }
            "runner" => {
                let claim = Admit {
                    params: Claim::new(goal.clone(), rest.parse().unwrap()),
                    supervised: true,
                    worktree_of: None,
                };
                let claimed = json!(world.daemon.engine.write(claim, Actor::Daemon).await.unwrap());
                self.turns.insert((goal.clone(), rest.to_owned()), (claimed["turn"]["id"].clone(), Value::Null));
                return claimed;
            }
            who => return self.speak(who, rest).await,
        }
        Value::Null
    }

    async fn speak(&mut self, who: &str, line: &str) -> Value {
        match word(line) {
            ("is", expected) => {
                let (triple, rest) = word(expected);
                let decision = self.call(who, "shouldRun", rest).await;
                let found = [&decision["quota"]["state"], &decision["route"], &decision["reason"]]
                    .map(|field| field.as_str().unwrap_or("?"));
                if found.join("/") == triple {
                    decision
                } else {
                    json!({"error": format!("the decision is {}", found.join("/"))})
                }
            }
            ("turn", receipt) => {
                let claimed = self.call(who, "claim", "").await;
                if claimed["turn"].is_null() {
                    return json!({"error": "not admitted", "decision": claimed["decision"]});
                }
                let mut settled = self.call(who, "submitReceipt", receipt).await;
                settled["envelope"] = claimed["turn_envelope"].clone();
                settled
            }
            ("collects", _) => {
                let receipt = self.turns[&(self.goal.clone(), who.to_owned())].1.clone();
                self.world.call(Actor::Agent, "submitReceipt", receipt).await
            }
            ("waits", _) => {
                let mut wire = Wire::to(&self.world.daemon.server);
                wire.send("wait", json!({"goal": self.goal, "agent": who, "timeout": "1000h"})).await;
                self.waits.insert(who.to_owned(), wire);
                Box::pin(self.speak(who, "sleeps")).await
            }
            // Replies leave in the order in which they are ready, so a later call's reply shows that none was.
            ("sleeps", _) => match self.waits.get_mut(who).unwrap().call("listGoals", json!({})).await {
                reply if reply.get("items").is_some() => Value::Null,
                decision => json!({"error": "it woke", "decision": decision}),
            },
            ("wakes", _) => self.waits.remove(who).unwrap().receive().await["result"].take(),
            (method, params) => self.call(who, method, params).await,
        }
    }

    async fn call(&mut self, who: &str, method: &str, text: &str) -> Value {
        let own = (self.goal.clone(), who.to_owned());
        let mut params = match method {
            "createGoal" => {
                json!({"goal": self.goal, "objective": "Ship it", "project": self.world.project(), "agents": ["a1"]})
            }
            "shouldRun"
            | "claim"
            | "getTurn"
            | "heartbeat"
            | "ackSchedule"
            | "wait"
            | "takeSteer"
            | "bindConversation"
            | "continueConversation"
            | "declareRuntime"
            | "useGrant"
            | "propose" => {
                json!({"goal": self.goal, "agent": who})
            }
            "submitReceipt" => json!({"turn": self.turns.get(&own).map(|(turn, _)| turn), "wait": "0s"}),
            "renew" | "release" | "getActionRequest" | "submitActionReceipt" => {
                json!({"turn": self.turns.get(&own).map(|(turn, _)| turn)})
            }
            "getConversation" | "getDaemon" | "listGoals" | "setSharedBudget" | "releaseHold" | "shutdown"
            | "tryCheck" => json!({}),
            "rateTurn" => json!({}),
            "recordFact" | "correctFact" | "verifyFact" | "retractFact" | "mergeFacts" | "unmergeFact" => {
                json!({"project": self.world.project(), "agent": (who != "owner").then_some(who)})
            }
            _ if method.contains("Fact") => json!({"project": self.world.project()}),
            _ => json!({"goal": self.goal}),
        };
        for (path, _, value) in fields(&self.substitute(text)) {
            *path.split('.').fold(&mut params, |value, name| &mut value[name]) = value;
        }
        self.has_probes |= params.get("probe").is_some();
        let result =
            self.world.call(if who == "owner" { Actor::Owner } else { Actor::Agent }, method, params.clone()).await;

        if let Some(turn) = result["turn"].get("id") {
            self.turns.entry(own).or_default().0 = turn.clone();
        } else if method == "submitReceipt" && result.get("error").is_none() {
            self.turns.entry(own).or_default().1 = params;
        }
        [&result, &result["decision"], &result["next"]]
            .into_iter()
            .filter(|value| value.get("quota").is_some())
            .for_each(assert_coherent);
        assert!(result["turn_envelope"].to_string().len() <= limits::ENVELOPE);
        result
    }

    /// `$name` is a value that an expectation caught, and `<N x>` is `x` repeated N times.
    fn substitute(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, value) in &self.variables {
            text = text.replace(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
        while let Some((before, (inside, after))) =
            text.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
        {
            let (times, part) = inside.split_once(' ').unwrap();
            text = format!("{before}{}{after}", part.repeat(times.parse().unwrap()));
        }
        text
    }

    fn expect(&mut self, result: &Value, expected: &str) -> Result<(), String> {
        if result.get("error").is_some() && !expected.contains("error=") {
            return Err("failed".to_owned());
        }
        for (path, operator, value) in fields(expected) {
            let found = result.pointer(&format!("/{}", path.replace('.', "/"))).unwrap_or(&Value::Null);
            let text = value.as_str().unwrap_or_default();
            let holds = match operator {
                ':' => {
                    self.variables.insert(text.to_owned(), found.clone());
                    !found.is_null()
                }
                '~' => found.as_str().map_or_else(|| found.to_string(), str::to_owned).contains(&self.substitute(text)),
                _ => *found == self.variables.get(text).cloned().unwrap_or(value.clone()),
            };
            if !holds {
                return Err(format!("{path}: expected {operator}{value}, found {found}"));
            }
        }
        Ok(())
    }
}

fn word(text: &str) -> (&str, &str) {
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    (first, rest.trim())
}

/// `path=value`, `path~part` and `path:$name`. A value is JSON, a bare word, or `@` and a time since the start.
fn fields(mut text: &str) -> Vec<(String, char, Value)> {
    let mut fields = Vec::new();
    while let Some(at) = text.find(['=', '~', ':']) {
        let (path, operator, rest) = (text[..at].trim().to_owned(), text.as_bytes()[at] as char, &text[at + 1..]);
        let value = if rest.starts_with(['"', '[', '{']) {
            let mut json = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            let value = json.next().unwrap().unwrap_or_else(|error| panic!("{rest}: {error}"));
            text = &rest[json.byte_offset()..];
            value
        } else {
            let bare;
            (bare, text) = word(rest);
            match bare.strip_prefix('@') {
                Some(offset) => json!(START + offset.parse().unwrap()),
                None => serde_json::from_str(bare).unwrap_or_else(|_| bare.into()),
            }
        };
        fields.push((path, operator, value));
    }
    assert!(text.trim().is_empty(), "cannot read `{text}`");
    fields
}

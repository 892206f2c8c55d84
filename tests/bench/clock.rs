//! The daemon's time: how fast work wakes an agent, how punctual timers are, and what waiting costs.

use std::{
    collections::HashMap,
    fs,
    thread::sleep,
    time::{Duration, SystemTime},
};

use loopx_proto::Time;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;

use crate::{
    daemon, resident_megabytes, states,
    support::{Sandbox, Wire, request},
    table::{Table, percentile, time},
};

/// A connection on which an agent is parked.
fn parked(sandbox: &Sandbox, goal: &str, agent: &str) -> Wire {
    let mut wire = sandbox.agent();
    park(&mut wire, goal, agent);
    wire
}

pub(crate) fn park(wire: &mut Wire, goal: &str, agent: &str) {
    wire.send(request("wait", json!({"goal": goal, "agent": agent, "timeout": "1h"})));
    // Calls reach the engine in order, so once this is answered the wait is parked.
    assert_eq!(wire.ok("shouldRun", json!({"goal": goal, "agent": agent}))["should_run"], false);
}

fn allow_many_connections() {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(4_096)), hard).unwrap();
}

/// The other waiters are on the same goal, which is the hard case: each commit has to consider them all.
pub(crate) fn wake(table: &mut Table) {
    allow_many_connections();
    let sandbox = daemon();
    let agents = states::agents(1_001);
    let mut owner = states::goal(&sandbox, agents.clone());
    owner.ok("addTodo", json!({"goal": "g", "text": states::text(0), "assignee": "a1"}));
    let _others: Vec<_> = agents[1..].iter().map(|agent| parked(&sandbox, "g", agent)).collect();

    let mut waiter = sandbox.agent();
    let wakes = (0..1_000).map(|_| {
        let gate = owner.ok("addGate", json!({"goal": "g", "question": "Go?", "scope": {"todo": "t1"}}))["id"].take();
        park(&mut waiter, "g", "a1");
        let approve = request("resolveGate", json!({"goal": "g", "gate": gate, "decision": "approve"}));
        let took = time(|| {
            owner.send(approve);
            assert!(waiter.line().contains(r#""should_run":true"#));
        });
        owner.line();
        took
    });
    let p99 = percentile(wakes.collect(), 99);
    table.at_most(
        "gate approved to a parked `wait` answered, 1,000 other waiters, p99",
        p99.as_secs_f64() * 1e3,
        10.0,
        " ms",
    );
}

/// Lateness is taken where a subscriber hears of it, so it includes the commit and the socket.
pub(crate) fn due_times(table: &mut Table) {
    const GOALS: u64 = 10;
    const TIMES: u64 = 10_000;
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap();
    let sandbox = daemon();
    let mut listener = sandbox.agent();
    let first = now().as_millis() as u64 + 3_000;
    let mut due = HashMap::new();
    for goal in 0..GOALS {
        let times: Vec<_> = (0..TIMES).filter(|n| n % GOALS == goal).map(|n| first + n * 60_000 / TIMES).collect();
        let todos: Vec<_> =
            times.iter().map(|&time| json!({"text": states::text(0), "resume_at": Time(time as i64)})).collect();
        let name = format!("g{goal}");
        sandbox.goal(&name, json!({})).ok("addTodos", json!({"goal": name, "todos": todos}));
        due.extend(times.into_iter().enumerate().map(|(n, time)| ((json!(name), json!(format!("t{}", n + 1))), time)));
    }
    listener.ok("subscribe", json!({}));

    let (mut lateness, mut early) = (Vec::new(), 0);
    while !due.is_empty() {
        let mut change = listener.receive()["params"]["result"].take();
        let heard = now();
        let time = due.remove(&(change["goal"].take(), change["card"].take())).expect("each time comes once");
        let logged: Time = serde_json::from_value(change["at"].take()).unwrap();
        early += usize::from(logged < Time(time as i64) || heard < Duration::from_millis(time));
        lateness.push(heard.saturating_sub(Duration::from_millis(time)));
    }
    table.row(
        "10,000 due times in a minute",
        &format!("{} fired, {early} early", lateness.len()),
        "none lost or early",
        early == 0,
    );
    table.at_most("their lateness at a subscriber, p99", percentile(lateness, 99).as_secs_f64() * 1e3, 20.0, " ms");
}

/// Each goal has a hosted agent and a parked `wait`, and waits for a gate, a time or an hourly probe.
pub(crate) fn idle(table: &mut Table) {
    const PERIOD: Duration = Duration::from_secs(30);
    allow_many_connections();
    let sandbox = daemon();
    let waiters: Vec<_> = (0..1_000)
        .map(|n| {
            let goal = format!("g{n}");
            let mut owner = sandbox.goal(&goal, json!({}));
            match n % 3 {
                0 => owner.ok("addGate", json!({"goal": goal, "question": "Go?", "scope": "global"})),
                1 => owner.ok("addTodo", json!({"goal": goal, "text": "Later", "resume_at": "2099-01-01T00:00:00Z"})),
                _ => owner
                    .ok("addMonitor", json!({"goal": goal, "text": "CI", "every": "1h", "probe": ["echo", "pending"]})),
            };
            owner.ok("addAgent", json!({"goal": goal, "agent": "a1", "host": {"kind": "command", "argv": ["true"]}}));
            parked(&sandbox, &goal, "a1")
        })
        .collect();
    sleep(Duration::from_secs(2));

    if let Some(before) = processor_time(&sandbox) {
        sleep(PERIOD);
        let used = processor_time(&sandbox).unwrap_or_default().saturating_sub(before);
        table.at_most(
            "processor use with 1,000 waiting goals",
            100.0 * used.div_duration_f64(PERIOD),
            0.1,
            "% of a core",
        );
    }
    let goals = sandbox.owner().all("getGoal", (0..waiters.len()).map(|n| json!({"goal": format!("g{n}")})));
    let turns = goals.iter().map(|goal| goal["spent_in_all"]["turns"].as_f64().unwrap()).sum();
    table.at_most("turns started in those goals", turns, 0.0, "");
    table.at_most("resident memory with those goals and 1,000 connections", resident_megabytes(&sandbox), 200.0, " MB");
}

/// Of all the daemon's threads. Only Linux tells it this exactly.
fn processor_time(sandbox: &Sandbox) -> Option<Duration> {
    let threads = fs::read_dir(format!("/proc/{}/task", sandbox.daemon.as_ref()?.id())).ok()?.flatten();
    let nanos = threads.filter_map(|thread| {
        fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
    });
    Some(Duration::from_nanos(nanos.sum()))
}

//! Many connections at once, most of which misbehave.

use std::{io::Write, time::Instant};

use loopx_fuzz::{seeded, setting};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;

use crate::{
    running,
    support::{Wire, eventually, request},
};

/// What a connection may cost on average, in KiB, whatever it sends and fails to read.
const EACH: u64 = 200;

#[test]
fn those_who_stall_or_never_read_cost_little_and_hold_up_nobody() {
    let (sandbox, mut rng, tenth) = (running(), seeded(), setting("LOOPX_CONNECTIONS", 1_000) as usize / 10);
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    let mut owner = sandbox.goal("g", json!({"objective": "x".repeat(3_000)}));
    sandbox.goal("idle", json!({})).ok("pauseGoal", json!({"goal": "idle"}));
    owner.ok("listHistory", json!({"goal": "g"}));
    let (memory, descriptors) = (sandbox.memory("VmRSS"), sandbox.descriptors());
    let connect = |tenths: usize| Vec::from_iter((0..tenths * tenth).map(|_| sandbox.agent()));
    let (mut stalled, mut deaf, mut subscribers, mut waiting, mut served) =
        (connect(4), connect(2), connect(1), connect(1), connect(2));

    let line = request("addTodo", json!({"goal": "idle", "text": "x".repeat(16_000)}));
    let rests: Vec<_> = (stalled.iter_mut())
        .map(|wire| {
            let (start, rest) = line.split_at(rng.usize(1..line.len()));
            wire.send(start);
            rest
        })
        .collect();
    subscribers.iter_mut().for_each(|wire| drop(wire.ok("subscribe", json!({"goal": "g"}))));
    waiting.iter_mut().for_each(|it| it.send(request("wait", json!({"goal": "idle", "agent": "a1", "timeout": "1h"}))));
    deaf.iter().for_each(|wire| wire.stream.get_ref().set_nonblocking(true).unwrap());

    // Long, so that a socket holds few: the daemon runs what a client has sent, even once that has gone.
    let question = " ".repeat(1_000) + &request("getGoal", json!({"goal": "g"}));
    let (mut asked, mut waits) = (vec![0; deaf.len()], Vec::new());
    for _ in 0..5 {
        for (wire, asked) in deaf.iter_mut().zip(&mut asked) {
            *asked += flood(wire, &question, *asked);
        }
        for wire in &mut served {
            let began = Instant::now();
            wire.ok("addTodo", json!({"goal": "g", "text": "y".repeat(1_000)}));
            waits.push(began.elapsed());
        }
    }
    let grown = sandbox.memory("VmHWM") - memory;
    waits.sort();
    println!(
        "{} connections: memory peaked {} MiB higher; {} writes were served in {:.0?} (median) and {:.0?} (p99)",
        tenth * 10,
        grown >> 10,
        waits.len(),
        waits[waits.len() / 2],
        waits[waits.len() * 99 / 100]
    );
    assert!(grown < (64 << 10).max(EACH * tenth as u64 * 10), "{grown} KiB");

    // Each that comes to its senses has lost nothing.
    for (wire, rest) in stalled.iter_mut().zip(rests) {
        wire.send(rest);
        assert!(wire.receive()["result"]["id"].is_string());
    }
    deaf[0].stream.get_ref().set_nonblocking(false).unwrap();
    (0..asked[0] / question.len()).for_each(|_| assert_eq!(deaf[0].receive()["id"], 1));
    (1..=waits.len()).for_each(|n| assert_eq!(subscribers[0].receive()["params"]["result"]["card"], format!("t{n}")));
    owner.ok("resumeGoal", json!({"goal": "idle"}));
    waiting.iter_mut().for_each(|wire| assert_eq!(wire.receive()["result"]["should_run"], true));

    drop((stalled, deaf, subscribers, waiting, served));
    // The store may have opened its readers and made a backup meanwhile.
    eventually("the connections to be let go", || (sandbox.descriptors() <= descriptors + 8).then_some(()));
}

/// Goes on repeating a line, of which `sent` bytes have gone, for as long as the socket takes it at once.
fn flood(wire: &mut Wire, line: &str, sent: usize) -> usize {
    wire.stream.get_mut().write(&line.repeat(300).as_bytes()[sent % line.len()..]).unwrap_or(0)
}

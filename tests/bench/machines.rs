//! Three daemons on one PostgreSQL server, on loopback and without TLS.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use serde_json::json;
use sqlx::{Connection, PgConnection};

use crate::{
    clock::park,
    postgres::Postgres,
    runtime, states,
    support::{Sandbox, request},
    table::{Table, in_turns, percentile, shown, time},
    turn,
};

pub(crate) fn shared(table: &mut Table) {
    let server = Postgres::new();
    let url = format!("{}?sslmode=disable", server.url);
    let machines = [(); 3].map(|()| {
        let mut sandbox = Sandbox::under(Path::new(env!("CARGO_TARGET_TMPDIR")));
        sandbox.start(&[&format!("store.url={url}")]);
        sandbox
    });
    states::small(&machines[0]);
    for peer in &machines[1..] {
        peer.owner().ok("joinGoal", json!({"goal": "g", "project": peer.project}));
    }
    whole_turn(table, &machines[0], &url);
    wake(table, &machines);
    throughput(table, &machines);
}

fn whole_turn(table: &mut Table, sandbox: &Sandbox, url: &str) {
    let runtime = runtime();
    let mut floor = runtime.block_on(PgConnection::connect(url)).unwrap();
    runtime.block_on(sqlx::query("CREATE TABLE floor (id serial PRIMARY KEY, body text)").execute(&mut floor)).unwrap();
    let mut commit = || {
        runtime.block_on(async {
            let start = Instant::now();
            let mut transaction = floor.begin().await.unwrap();
            let insert = sqlx::query("INSERT INTO floor (body) VALUES ($1)").bind(states::text(0));
            insert.execute(&mut *transaction).await.unwrap();
            transaction.commit().await.unwrap();
            start.elapsed()
        })
    };
    let (mut pinger, mut asker, mut agent, mut owner, mut turns) =
        (sandbox.agent(), sandbox.agent(), sandbox.agent(), sandbox.owner(), 0);
    let (ping, should_run) = (request("ping", json!({})), request("shouldRun", json!({"goal": "g", "agent": "a1"})));
    let [ping, commit, decision, took] = in_turns(
        3_000,
        [
            &mut || time(|| (pinger.send(&ping), pinger.line().len())),
            &mut commit,
            &mut || time(|| (asker.send(&should_run), asker.line().len())),
            &mut || {
                turns += 1;
                turn(&mut owner, &mut agent, turns).0
            },
        ],
    );
    table.ratio(
        "a whole turn on one of three daemons on PostgreSQL",
        took,
        2 * (ping + commit),
        "(2 `ping` + 2 `commit`)",
        3.0,
    );
    table.row(
        "`shouldRun` there",
        &format!("{} = {:.2} × {}", shown(decision), decision.div_duration_f64(ping), shown(ping)),
        "none",
        true,
    );
}

fn wake(table: &mut Table, [one, other, _]: &[Sandbox; 3]) {
    let (mut owner, mut waiter) = (one.owner(), other.agent());
    let wakes = (0..1_000).map(|_| {
        let gate = owner.ok("addGate", json!({"goal": "g", "question": "Go?", "scope": "global"}))["id"].take();
        park(&mut waiter, "g", "a1");
        let approve = request("resolveGate", json!({"goal": "g", "gate": gate, "decision": "approve"}));
        let took = time(|| {
            owner.send(approve);
            assert!(waiter.line().contains(r#""should_run":true"#));
        });
        owner.line();
        took
    });
    let p99 = percentile(wakes.collect(), 99).as_secs_f64() * 1e3;
    table.at_most("gate approved on one daemon to a `wait` on another answered, p99", p99, 25.0, " ms");
}

/// The daemons take turns at the log, so what they can do together depends on how many writes each brings.
fn throughput(table: &mut Table, machines: &[Sandbox; 3]) {
    const SPAN: Duration = Duration::from_secs(3);
    for each in [1, 20] {
        let start = Instant::now();
        let writes: usize = thread::scope(|scope| {
            let clients = machines.iter().cycle().take(3 * each).enumerate().map(|(client, machine)| {
                let mut wire = machine.owner();
                scope.spawn(move || {
                    let add = |n| json!({"goal": "g", "text": states::text(0), "idempotency_key": format!("{each}-{client}-{n}")});
                    (0..).take_while(|_| start.elapsed() < SPAN).map(|n| wire.ok("addTodo", add(n))).count()
                })
            });
            Vec::from_iter(clients).into_iter().map(|client| client.join().unwrap()).sum()
        });
        let rate = format!("{:.0}", writes as f64 / start.elapsed().as_secs_f64());
        table.row(&format!("durable writes a second through those three, {} clients", 3 * each), &rate, "none", true);
    }
}

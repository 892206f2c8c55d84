//! Group commit: many clients, each with one write in flight.

use std::time::Instant;

use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    task::JoinSet,
};

use crate::{
    Disk, daemon, runtime, states,
    support::request,
    table::{Table, percentile, shown},
};

const CLIENTS: usize = 64;
const WRITES_EACH: usize = 1_000;

pub(crate) fn durable_writes(table: &mut Table) {
    let sandbox = daemon();
    let mut owner = states::goal(&sandbox, states::agents(1));
    let mut disk = Disk::beside(&sandbox);
    let mut commits: Vec<_> = (0..2_000).map(|_| disk.commit()).collect();

    let took = runtime().block_on(async {
        let mut clients = JoinSet::new();
        for client in 0..CLIENTS {
            let add = |n| json!({"goal": "g", "text": states::text(n), "idempotency_key": format!("{n:05}-{client}")});
            let lines: Vec<_> = (0..WRITES_EACH).map(|n| request("addTodo", add(n))).collect();
            let mut stream = BufReader::new(UnixStream::connect(sandbox.socket().unwrap()).await.unwrap());
            clients.spawn(async move {
                for mut line in lines {
                    stream.write_all(line.as_bytes()).await.unwrap();
                    line.clear();
                    stream.read_line(&mut line).await.unwrap();
                }
            });
        }
        let start = Instant::now();
        clients.join_all().await;
        start.elapsed()
    });
    assert_eq!(owner.ok("listTodos", json!({"goal": "g"}))["total"], CLIENTS * WRITES_EACH);

    commits.extend((0..2_000).map(|_| disk.commit()));
    let (rate, commit) = ((CLIENTS * WRITES_EACH) as f64 / took.as_secs_f64(), percentile(commits, 50));
    let per_commit = rate * commit.as_secs_f64();
    let result = format!("{rate:.0} = {per_commit:.2} ÷ {}", shown(commit));
    table.row("durable writes a second, 64 clients", &result, "≥ 2 ÷ `commit`", per_commit >= 2.0);
}

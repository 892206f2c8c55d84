//! The speed table: `cargo bench --bench speed`, or `… -- small time` for some of its parts.
//! The part `tenfold` runs only when it is named.
//!
//! Every target is a ratio to a floor that is taken in the same run, in turns with what it is compared to.

mod board;
mod clock;
mod explore;
mod facts;
mod hosts;
mod machines;
#[path = "../support/mcp.rs"]
mod mcp;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../support/postgres.rs"]
mod postgres;
mod pulls;
mod states;
#[path = "../support/mod.rs"]
mod support;
mod sweep;
mod table;
mod throughput;
mod transfer;

use std::{
    path::Path,
    process::{Command, ExitCode, Stdio},
    time::{Duration, Instant},
};

use serde_json::json;
use sqlx::{
    ConnectOptions, Connection, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use support::{LOOPX, Sandbox, Wire, request};
use table::{Table, in_turns, time};

/// A part's name, and what it adds to the table.
type Part = (&'static str, fn(&mut Table));

const PARTS: [Part; 13] = [
    ("small", small),
    ("large", large),
    ("facts", facts::at_a_million),
    ("explore", explore::at_a_hundred_thousand),
    ("writes", throughput::durable_writes),
    ("wake", clock::wake),
    ("time", clock::due_times),
    ("idle", clock::idle),
    ("pulls", pulls::watched),
    ("handover", hosts::handover),
    ("machines", machines::shared),
    ("sweep", sweep::usual),
    ("tenfold", sweep::tenfold),
];

fn main() -> ExitCode {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let mut table = Table::start();
    let is_wanted = |name: &str| if wanted.is_empty() { name != "tenfold" } else { wanted.iter().any(|it| it == name) };
    for (_, part) in PARTS.iter().filter(|(name, _)| is_wanted(name)) {
        part(&mut table);
    }
    table.finish()
}

/// In the build directory, because the temporary one may be in memory.
fn daemon() -> Sandbox {
    let mut sandbox = Sandbox::under(Path::new(env!("CARGO_TARGET_TMPDIR")));
    sandbox.start(&["backup.keep=0"]);
    sandbox
}

fn small(table: &mut Table) {
    let sandbox = daemon();
    states::small(&sandbox);
    table.at_most("resident memory, small", resident_megabytes(&sandbox), 20.0, " MB");
    measure(table, &sandbox, "small");
}

fn large(table: &mut Table) {
    let mut sandbox = daemon();
    states::large(&sandbox, |name| assert!(transfer::export(&sandbox, name) > 0.0));
    measure(table, &sandbox, "large");
    table.at_most("resident memory, large", resident_megabytes(&sandbox), 200.0, " MB");
    for (how, end) in [("`kill -9`", Sandbox::kill as fn(&mut Sandbox)), ("a clean stop", Sandbox::stop)] {
        end(&mut sandbox);
        let took = time(|| {
            sandbox.start(&["backup.keep=0"]);
            sandbox.agent().ok("shouldRun", json!({"goal": "g", "agent": "a1"}));
        });
        table.at_most(&format!("start to first answer after {how}, large"), took.as_secs_f64() * 1e3, 1e3, " ms");
    }
    transfer::measure(table, &sandbox, ["short", "long"]);
}

fn measure(table: &mut Table, sandbox: &Sandbox, size: &str) {
    let (mut pinger, mut agent, mut owner) = (sandbox.agent(), sandbox.agent(), sandbox.owner());
    let (ping, should_run) = (request("ping", json!({})), request("shouldRun", json!({"goal": "g", "agent": "a1"})));
    let round_trip = |wire: &mut Wire, line: &str| {
        wire.send(line);
        wire.line().len()
    };
    assert_eq!(agent.ok("shouldRun", json!({"goal": "g", "agent": "a1"}))["route"], "deliver");

    let [floor, took] = in_turns(
        20_000,
        [&mut || time(|| round_trip(&mut pinger, &ping)), &mut || time(|| round_trip(&mut agent, &should_run))],
    );
    table.ratio(&format!("`shouldRun` on the socket, {size}"), took, floor, "`ping`", 2.0);
    table.at_most(&format!("a decision, {size}"), round_trip(&mut agent, &should_run) as f64, 1_024.0, " B");

    let run = |command: &mut Command| time(|| assert!(command.stdout(Stdio::null()).status().unwrap().success()));
    for (name, arguments, limit) in [
        ("quota should-run", &["quota", "should-run", "-g", "g", "-a", "a1", "--format", "json"][..], 5.0),
        ("status", &["status"], 10.0),
        ("todo list", &["todo", "list", "--all"], 10.0),
    ] {
        let (mut nothing, mut loopx) = (sandbox.command("/bin/true"), sandbox.command(LOOPX));
        loopx.args(arguments);
        let [floor, took] = in_turns(500, [&mut || run(&mut nothing), &mut || run(&mut loopx)]);
        table.ratio(&format!("`loopx {name}`, whole process, {size}"), took, floor, "`/bin/true`", limit);
    }

    hosts::hook_and_mcp(table, sandbox, size);
    board::first_view(table, sandbox, size);

    let mut disk = Disk::beside(sandbox);
    let (mut turns, mut reply_bytes) = (0, 0);
    let mut whole_turn = || {
        turns += 1;
        let (took, bytes) = turn(&mut owner, &mut agent, turns);
        reply_bytes = reply_bytes.max(bytes);
        took
    };
    let [ping, commit, took] =
        in_turns(3_000, [&mut || time(|| round_trip(&mut pinger, &ping)), &mut || disk.commit(), &mut whole_turn]);
    table.ratio(
        &format!("a whole turn on the socket, {size}"),
        took,
        2 * (ping + commit),
        "(2 `ping` + 2 `commit`)",
        3.0,
    );
    table.at_most(&format!("a turn's replies together, {size}"), reply_bytes as f64, 4_096.0, " B");
}

/// The time of the `n`th turn of `a1` in `g`, and the bytes of its replies.
fn turn(owner: &mut Wire, agent: &mut Wire, n: usize) -> (Duration, usize) {
    // Each turn uses up a todo, so one is added, outside the time that is measured.
    owner.ok("addTodo", json!({"goal": "g", "text": states::text(n)}));
    let claim = request("claim", json!({"goal": "g", "agent": "a1", "idempotency_key": format!("claim-{n:08}")}));
    let receipt = request("submitReceipt", states::receipt("TURN", &format!("receipt-{n:08}")));
    let start = Instant::now();
    agent.send(&claim);
    let claimed = agent.line();
    let id = claimed.split_once(r#""turn":{"id":""#).and_then(|(_, rest)| rest.split_once('"')).unwrap().0;
    let (receipt, claim_bytes) = (receipt.replace("TURN", id), claimed.len());
    agent.send(receipt);
    let settled = agent.line();
    assert!(settled.contains(r#""slot_spent":true"#), "{settled}");
    (start.elapsed(), claim_bytes + settled.len())
}

fn resident_megabytes(sandbox: &Sandbox) -> f64 {
    let pid = sandbox.daemon.as_ref().unwrap().id().to_string();
    let kibibytes = Command::new("ps").args(["-o", "rss=", "-p", &pid]).output().unwrap().stdout;
    String::from_utf8(kibibytes).unwrap().trim().parse::<f64>().unwrap() * 1_024.0 / 1e6
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// The disk's floor: one durable single-row transaction through sqlx.
struct Disk(tokio::runtime::Runtime, SqliteConnection);

impl Disk {
    fn beside(sandbox: &Sandbox) -> Self {
        let options = SqliteConnectOptions::new().filename(sandbox.path("floor.db")).create_if_missing(true);
        let options =
            options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full).pragma("fullfsync", "ON");
        let runtime = runtime();
        let mut connection = runtime.block_on(options.connect()).unwrap();
        runtime
            .block_on(sqlx::query("CREATE TABLE floor (id INTEGER PRIMARY KEY, body TEXT)").execute(&mut connection))
            .unwrap();
        Self(runtime, connection)
    }

    fn commit(&mut self) -> Duration {
        self.0.block_on(async {
            let start = Instant::now();
            let mut transaction = self.1.begin_with("BEGIN IMMEDIATE").await.unwrap();
            sqlx::query("INSERT INTO floor (body) VALUES (?)")
                .bind(states::text(0))
                .execute(&mut *transaction)
                .await
                .unwrap();
            transaction.commit().await.unwrap();
            start.elapsed()
        })
    }
}

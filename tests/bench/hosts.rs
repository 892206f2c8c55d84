//! What a host pays: for a hook, for an MCP call, and between two turns that the daemon runs.

use std::{
    fs::{self, File},
    process::{Command, Stdio},
    time::Duration,
};

use loopx_proto::Time;
use serde_json::json;

use crate::{
    daemon,
    mcp::Mcp,
    states,
    support::{LOOPX, Sandbox, Wire, eventually},
    table::{Table, in_turns, percentile, shown, time},
};

/// Each call finds its conversation bound and in a turn, and is given the envelope.
pub(crate) fn hook_and_mcp(table: &mut Table, sandbox: &Sandbox, size: &str) {
    let (mut mcp, mut wire) = (Mcp::start(sandbox), sandbox.agent());
    let seat = json!({"goal": "g", "agent": "a1"});
    let turn = wire.ok("claim", seat.clone())["turn"]["id"].take();
    assert!(mcp.tool("claim", json!({"goal": "g"})).unwrap().contains(turn.as_str().unwrap()));

    let (mut direct, mut nothing, mut hook) = (sandbox.agent(), sandbox.command("/bin/true"), sandbox.command(LOOPX));
    let input = json!({"hook_event_name": "SessionStart", "source": "compact", "session_id": "mine"});
    fs::write(sandbox.path("input"), input.to_string()).unwrap();
    let input = || File::open(sandbox.path("input")).unwrap();
    assert!(hook.arg("hook").stdin(input()).output().unwrap().stdout.len() > 500);
    let run = |command: &mut Command| {
        command.stdin(input()).stdout(Stdio::null());
        time(|| assert!(command.status().unwrap().success()))
    };
    let [floor, took] = in_turns(500, [&mut || run(&mut nothing), &mut || run(&mut hook)]);
    table.ratio(&format!("`loopx hook`, whole process, {size}"), took, floor, "`/bin/true`", 5.0);

    let [socket, took] = in_turns(
        2_000,
        [&mut || time(|| direct.ok("claim", seat.clone())), &mut || time(|| mcp.tool("claim", json!({})).unwrap())],
    );
    compare(table, &format!("`claim` of a held turn through MCP and on the socket, {size}"), took, socket);
    wire.ok("submitReceipt", states::receipt(turn.as_str().unwrap(), "after-the-hook"));

    // Outside the time that is measured, a todo is added before each claim and its turn is ended after it.
    let new_turn = |owner: &mut Wire, claim: &mut dyn FnMut()| {
        owner.ok("addTodo", json!({"goal": "g", "text": states::text(0)}));
        let took = time(claim);
        let turn = owner.ok("getTurn", seat.clone())["turn"]["id"].take();
        owner.ok("submitReceipt", states::receipt(turn.as_str().unwrap(), turn.as_str().unwrap()));
        took
    };
    let (mut one, mut other, mut claims) = (sandbox.owner(), sandbox.owner(), 0);
    let mut on_socket = || {
        claims += 1;
        direct.ok("claim", json!({"goal": "g", "agent": "a1", "idempotency_key": format!("new-{claims:08}")}));
    };
    let mut by_mcp = || drop(mcp.tool("claim", json!({})).unwrap());
    let [socket, took] =
        in_turns(500, [&mut || new_turn(&mut one, &mut on_socket), &mut || new_turn(&mut other, &mut by_mcp)]);
    compare(table, &format!("`claim` of a new turn through MCP and on the socket, {size}"), took, socket);
}

fn compare(table: &mut Table, measure: &str, took: Duration, socket: Duration) {
    let result = format!("{}, against {}", shown(took), shown(socket));
    table.row(measure, &result, "≤ 1 ms more", took <= socket + Duration::from_millis(1));
}

/// A turn ends when its receipt is accepted. Its host exits earlier, before the daemon commits and inspects its work.
pub(crate) fn handover(table: &mut Table) {
    const TURNS: usize = 200;
    for (place, worktree) in [("in place", false), ("in a worktree of 1,000 files, with a commit", true)] {
        let sandbox = daemon();
        for n in 0..1_000 {
            fs::create_dir_all(sandbox.project.join(format!("{}", n / 20))).unwrap();
            fs::write(sandbox.project.join(format!("{}/{n}", n / 20)), states::text(n).repeat(50)).unwrap();
        }
        states::commit_project(&sandbox);
        let mut owner = states::goal(&sandbox, states::agents(1));
        owner.ok("updateGoal", json!({"goal": "g", "env": {"PATH": "/usr/local/bin:/usr/bin:/bin"}}));
        owner.all("addTodo", (0..=TURNS).map(|n| json!({"goal": "g", "text": states::text(n)})));

        let script = r#"date +%s%N >> "$0"; echo $$ > 0/0; echo '{"outcome": "done", "evidence": ["file:0/0"]}'"#;
        let host = json!({"kind": "command", "argv": ["sh", "-c", script, sandbox.path("starts")]});
        let mut listener = sandbox.agent();
        listener.ok("subscribe", json!({"goal": "g"}));
        owner.ok("addAgent", json!({"goal": "g", "agent": "a1", "host": host, "worktree": worktree}));
        let starts: Vec<u64> = eventually("the turns", || {
            std::thread::sleep(Duration::from_millis(200));
            let starts = fs::read_to_string(sandbox.path("starts")).ok()?;
            (starts.lines().count() > TURNS).then(|| starts.lines().map(|start| start.parse().unwrap()).collect())
        });
        let gaps = starts.windows(2).take(TURNS).map(|pair| Duration::from_nanos(pair[1] - pair[0]));
        let mut alone = sandbox.command("sh");
        alone.args(["-c", script]).arg(sandbox.path("alone")).stdout(Stdio::null());
        let [alone] = in_turns(TURNS, [&mut || time(|| assert!(alone.status().unwrap().success()))]);
        let from_exit = percentile(gaps.collect(), 50).saturating_sub(alone);

        let changes = std::iter::repeat_with(|| listener.receive()["params"]["result"].take());
        let ends = changes.filter(|change| change["kind"] == "turn_ended").map(|mut change| change["at"].take());
        let gaps = ends.take(TURNS).zip(&starts[1..]).map(|(end, &start)| {
            let Time(end) = serde_json::from_value(end).unwrap();
            Duration::from_nanos(start) - Duration::from_millis(end as u64)
        });
        let from_end = percentile(gaps.collect(), 50);
        table.row(
            &format!("one supervised turn's end to the next host's start, {place}"),
            &format!("{}; {} from the host's exit", shown(from_end), shown(from_exit)),
            "≤ 20 ms",
            from_end <= Duration::from_millis(20),
        );
    }
}

//! A host that the user starts, with what `loopx setup` has installed.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::Stdio,
    thread,
};

use serde_json::{Value, json};

use crate::{
    Desk, FIX, installed,
    model::Step::{Say, Shell, Tool},
    on_both_hosts,
    shell::{assert_has, run},
    support::{LOOPX, eventually},
};

on_both_hosts!(from_the_skill_a_goal_is_started_approved_and_worked_to_closure);

impl Desk {
    /// As the user does under `/hooks`.
    fn trust_codex_hooks(&self) {
        let mut server = self.sandbox.command("codex");
        let mut server = server.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let greeting =
            json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "t", "version": "1"}}});
        let question = json!({"id": 2, "method": "hooks/list", "params": {"cwds": [self.sandbox.project]}});
        writeln!(server.stdin.as_ref().unwrap(), "{greeting}\n{question}").unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let answer = lines.map(|line| line.unwrap().parse::<Value>().unwrap()).find(|line| line["id"] == 2).unwrap();
        server.kill().unwrap();
        server.wait().unwrap();

        let mut config = fs::OpenOptions::new().append(true).open(self.sandbox.path(".codex/config.toml")).unwrap();
        for hook in answer["result"]["data"][0]["hooks"].as_array().unwrap() {
            writeln!(config, "[hooks.state.{}]\ntrusted_hash = {}", hook["key"], hook["currentHash"]).unwrap();
        }
    }
}

fn from_the_skill_a_goal_is_started_approved_and_worked_to_closure(host: &str) {
    let desk = Desk::new();
    let (model, sandbox) = (desk.model(host), &desk.sandbox);
    sandbox.loopx(&["setup", host]).ok();
    if host == "codex" {
        assert_has(&sandbox.loopx(&["doctor"]).stdout, &["until you trust them"]);
        desk.trust_codex_hooks();
    }
    assert_has(&sandbox.loopx(&["doctor"]).ok(), &["MCP server in", "hooks in", "skill in"]);

    let acceptance = json!([{"text": "It adds", "check": ["sh", "tests/add.sh"]}]);
    model.will([
        Tool("start_goal", json!({"goal": "g", "objective": "Fix the tests", "acceptance": acceptance})),
        Tool("wait", json!({})),
        Tool("claim", json!({})),
        Tool("report", json!({"turn": "TURN", "outcome": "done", "successors": [{"text": "Mend the sum"}]})),
        Say("That is the plan."),
        // Only the stop hook brings the conversation this far.
        Shell(FIX.into()),
        Tool("report", json!({"turn": "TURN", "outcome": "done", "evidence": ["file:add.sh"], "no_followup": "Adds"})),
        Say("It adds."),
    ]);
    let arguments: &[&str] = match host {
        "codex" => &["exec", "--sandbox", "workspace-write", "$loopx fix the tests"],
        _ => &["-p", "/loopx fix the tests", "--allowedTools", "Bash", "--permission-mode", "acceptEdits"],
    };
    thread::scope(|scope| {
        let session = scope.spawn(|| run(sandbox.command(host).args(arguments)).ok());
        let told = eventually("the goal", || model.requests().get(1).cloned());
        let command = told.split_once("their own: loopx ").unwrap().1.split_once("\\").unwrap().0;
        sandbox.loopx(&command.split(' ').collect::<Vec<_>>()).ok();
        assert_has(&session.join().unwrap(), &["It adds."]);
    });

    let requests = model.requests();
    assert_has(&requests[0], &["Use the tools of the `loopx` MCP server", "fix the tests"]);
    assert_has(&requests[5], &["LoopX has claimed your next turn"]);
    assert_eq!(requests.len(), 8);
    desk.await_closure();
}

#[test]
fn the_official_typescript_client_passes_a_whole_turn() {
    let desk = Desk::new();
    desk.sandbox.goal("g", json!({}));
    run(desk.sandbox.command("node").args([&format!("{}/mcp-client.mjs", installed()), LOOPX])).ok();
    desk.await_closure();
}

//! What `doctor` checks of Codex and Claude Code.

use std::{path::Path, process::Stdio, time::Duration};

use anyhow::{Context as _, ensure};
use loopx_proto::{AddTodos, CreateGoal, DeleteGoal, Ending, GoalId, GoalSettings, NewTodo, Subscribe, What};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use super::{Findings, ask};
use crate::{
    commands::host::{Client, HostArgs},
    context::{Context, absolute},
    render, setup,
};

/// A client that is not set up is no fault: it is not needed for turns that the daemon runs.
pub(super) async fn examine(client: Client, findings: &mut Findings) {
    let name = client.name();
    if !client.is_installed() {
        return;
    }
    findings.note(name, ask(Path::new(name), "--version"));
    let mut is_set_up = false;
    for (project, flag) in [(false, ""), (true, " --project")] {
        let pieces = setup::pieces(client, project).unwrap_or_default();
        let states: Vec<_> = pieces.iter().map(|piece| piece.state().map_err(|error| format!("{error:#}"))).collect();
        if !states.iter().any(|state| matches!(state, Ok((_, true)))) {
            continue;
        }
        is_set_up = true;
        for (piece, state) in pieces.iter().zip(states) {
            let found = format!("{} in {}", piece.name, piece.file.display());
            findings.note(
                name,
                state.and_then(|(current, _)| match current {
                    true => Ok(found),
                    false => Err(format!("{found}: missing or out of date; run `loopx setup {name}{flag}`")),
                }),
            );
        }
        // At home the two scopes are the same files.
        if dirs::home_dir() == std::env::current_dir().ok() {
            break;
        }
    }
    match (is_set_up, client) {
        (false, _) => {
            findings.note(name, Ok(format!("not set up for interactive use, which `loopx setup {name}` does")))
        }
        (true, Client::Codex) => {
            let trust =
                tokio::time::timeout(Duration::from_secs(20), hook_trust()).await.context("Codex did not answer");
            findings.note(name, trust.flatten().map_err(|error| format!("{error:#}")));
        }
        (true, Client::Claude) => {}
    }
}

/// Codex skips a hook that the user has not trusted, without a word. Only it knows how it computes that trust.
async fn hook_trust() -> anyhow::Result<String> {
    let mut server = Command::from(loopx_os::program::command("codex", &["app-server"], None));
    let mut server =
        server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("Codex has no pipes")?;
    let greeting = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "loopx", "version": loopx_proto::VERSION}}});
    let question = json!({"id": 2, "method": "hooks/list", "params": {"cwds": [absolute(Path::new("."))?]}});
    input.write_all(format!("{greeting}\n{question}\n").as_bytes()).await?;

    let mut lines = BufReader::new(output).lines();
    let answer = loop {
        let line = lines.next_line().await?.context("Codex would not say whether it trusts the hooks")?;
        if let Some(answer) = serde_json::from_str::<Value>(&line).ok().filter(|answer| answer["id"] == 2) {
            break answer;
        }
    };
    let hooks = answer["result"]["data"][0]["hooks"].as_array().into_iter().flatten();
    let ours: Vec<_> = hooks.filter(|hook| hook["command"].as_str().is_some_and(setup::is_our_hook)).collect();
    ensure!(!ours.is_empty(), "Codex does not load the hooks; it loads a project's only once the project is trusted");
    let runs =
        |hook: &&Value| hook["enabled"] == true && (hook["trustStatus"] == "trusted" || hook["isManaged"] == true);
    ensure!(ours.iter().all(runs), "Codex skips the hooks until you trust them: start it, and open /hooks");
    Ok("the hooks are trusted".to_owned())
}

/// One small real turn in a scratch repository: the sign-in, the sandbox, the receipt, the check and the commit.
pub(super) async fn live(cx: &Context, client: Client) -> anyhow::Result<String> {
    ensure!(cx.is_owner(), "only the owner may spend a turn on this");
    let scratch = tempfile::Builder::new().prefix("loopx-doctor-").tempdir()?;
    let identity = [
        "-c",
        "user.name=LoopX",
        "-c",
        "user.email=loopx@localhost",
        "-c",
        "commit.gpgSign=false",
        "-c",
        "core.hooksPath=/dev/null",
    ];
    for step in [&["init", "-q"][..], &["commit", "-q", "--allow-empty", "-m", "Start"]] {
        // Without git the turn runs in place, which proves the rest.
        let _ =
            Command::new("git").args(identity).args(step).current_dir(&scratch).env_remove("GIT_DIR").output().await;
    }
    let goal: GoalId = format!("doctor-{}", std::process::id()).parse()?;
    let settings = loopx_proto::decode::<GoalSettings>(
        json!({"budget": {"turns": 1, "cost_usd": 1}, "policy": {"turn_limit": "5m"}}),
    )?;
    let settings = GoalSettings { env: cx.environment(), ..settings };
    let objective = "Show that LoopX can run this host".to_owned();
    cx.client.call(&CreateGoal { goal: goal.clone(), objective, project: absolute(scratch.path())?, settings }).await?;

    let turn = async {
        let mut todo = NewTodo::new("Run the shell command `echo ok > proof.txt`, and report done. Do nothing else.");
        todo.terms.check = Some(Some(["grep", "-q", "ok", "proof.txt"].map(str::to_owned).into()));
        cx.client.call(&AddTodos { goal: goal.clone(), todos: vec![todo] }).await?;
        let mut changes = cx.client.subscribe(Subscribe { goal: Some(goal.clone()), after: None }).await?;
        cx.client.call(&HostArgs::of(client).agents(&goal, None)?.remove(0)).await?;
        let decision = cx
            .client
            .call(&loopx_proto::ShouldRun {
                goal: goal.clone(),
                agent: client.name().parse()?,
                capabilities: Vec::new(),
            })
            .await?;
        ensure!(decision.quota.turns > 0 || decision.should_run, "no turn can start: {}", render::verdict(&decision));
        loop {
            if let What::TurnEnded(report) = changes.next().await?.what {
                ensure!(report.ending == Ending::Accepted && report.verified, "{}", render::report(&report, 5));
                let tokens = report.usage.unwrap_or_default().tokens();
                return Ok(format!(
                    "{} did a todo and its check passed, for {}",
                    client.name(),
                    render::count(tokens, "token")
                ));
            }
        }
    };
    let result = tokio::select! {
        result = turn => result,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
    };
    cx.client.call(&DeleteGoal { goal: goal.clone() }).await?;
    result
}

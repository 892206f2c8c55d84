//! `loopx doctor`.

mod clients;
mod service;
mod store;

use std::path::Path;

use clap::Args;
use loopx_client::Options;
use loopx_os::program;
use loopx_proto::{Dur, GetDaemon, GetGoal, GoalStatus, ListGoals, VERSION};
use serde::Serialize;

use super::host::Client;
use crate::{
    context::{Context, Exit},
    render, terminal,
};

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    ok: bool,
    /// It works, but perhaps not as its owner expects.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    warning: bool,
    detail: String,
}

#[derive(Default, Serialize)]
struct Findings {
    checks: Vec<Finding>,
}

impl Findings {
    fn note(&mut self, check: &'static str, result: Result<String, String>) {
        let (ok, detail) = (result.is_ok(), result.unwrap_or_else(|fault| fault));
        self.checks.push(Finding { check, ok, warning: false, detail });
    }

    fn warn(&mut self, check: &'static str, detail: String) {
        self.checks.push(Finding { check, ok: true, warning: true, detail });
    }
}

#[derive(Args)]
pub(crate) struct Doctor {
    /// Also spend one small real turn of this client, to prove the whole chain [default: the first that is installed]
    #[arg(long, value_enum, value_name = "CLIENT")]
    live: Option<Option<Client>>,
    /// Rebuild from the log any snapshot or archive that differs from it
    #[arg(long)]
    rebuild: bool,
}

impl Doctor {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let mut findings = Findings::default();
        let same_version = |version: String| match version.ends_with(VERSION) {
            true => Ok(format!("{version} at {}", Options::daemon_program().display())),
            false => Err(format!("{version} is not version {VERSION}; install both binaries together")),
        };
        findings.note("loopxd", ask(&Options::daemon_program(), "--version").and_then(same_version));
        findings.note("settings", ask(&Options::daemon_program(), "--check-config").map(|_| "valid".to_owned()));
        if let Err(error) = examine_daemon(cx, self.rebuild, &mut findings).await {
            findings.note("daemon", Err(format!("{error}. {}", error.hint().unwrap_or_default())));
        }

        for client in Client::ALL {
            clients::examine(client, &mut findings).await;
        }
        if let Some(client) = self.live {
            let client =
                client.or(Client::ALL.into_iter().find(|client| client.is_installed())).unwrap_or(Client::Codex);
            findings.note("live turn", clients::live(cx, client).await.map_err(|error| format!("{error:#}")));
        }

        let line = |Finding { check, ok, warning, detail }: &Finding| {
            let verdict = match (ok, warning) {
                (false, _) => "FAIL",
                (true, true) => "warn",
                (true, false) => "ok",
            };
            format!("{verdict:<4} {check:<14} {}", terminal::indented(detail, 20))
        };
        cx.print(&findings, |findings| render::lines(findings.checks.iter().map(line)))?;
        Ok(if findings.checks.iter().all(|finding| finding.ok) { Exit::Ok } else { Exit::Error })
    }
}

fn ask(program: &Path, flag: &str) -> Result<String, String> {
    program::ask(&mut program::command(program, &[flag], None))
}

async fn examine_daemon(cx: &Context, rebuild: bool, findings: &mut Findings) -> loopx_client::Result<()> {
    // First, since a damaged store may fail the other questions.
    store::examine(cx, rebuild, findings).await?;
    let daemon = cx.client.call(&GetDaemon {}).await?;
    findings.note(
        "daemon",
        match daemon.version == VERSION {
            true => Ok(format!("pid {} in {}", daemon.pid, daemon.home)),
            false => {
                Err(format!("version {} is running; `loopx daemon restart` hands over to {VERSION}", daemon.version))
            }
        },
    );
    service::examine(&cx.client.options().home, daemon.pid, findings);
    let key = cx.client.options().home.owner_key();
    findings.note(
        "owner's key",
        match key.metadata() {
            Ok(file) if loopx_os::is_open_to_others(&file) => {
                Err(format!("others can read it; run `chmod 600 {}`", key.display()))
            }
            _ if cx.is_owner() => Ok("private, and this shell acts as the owner".to_owned()),
            _ => Ok("this shell is inside an agent's session, so it acts as an agent".to_owned()),
        },
    );
    findings.note(
        "clock",
        match daemon.clock_skew {
            Dur::ZERO => Ok("the log and this machine agree".to_owned()),
            skew => Ok(format!("this machine's clock was set back, so the log runs {skew} ahead of it")),
        },
    );
    findings.note(
        "notifications",
        match daemon.outbox_error {
            Some(error) => Err(format!("{} undelivered: {error}", daemon.outbox)),
            None => Ok("none has failed".to_owned()),
        },
    );

    let goals = cx.client.call(&ListGoals::default()).await?.items;
    let unhealthy: Vec<_> = goals.iter().filter(|goal| goal.status == GoalStatus::Unhealthy).collect();
    for goal in &unhealthy {
        let fault = cx.client.call(&GetGoal::bare(goal.goal.clone())).await?.fault.unwrap_or_default();
        findings.note("goal", Err(format!("{0}: {fault}; see `loopx explain -g {0}`", goal.goal)));
    }
    findings.note("goals", Ok(format!("{} of {} healthy", goals.len() - unhealthy.len(), goals.len())));
    Ok(())
}

//! `loopx daemon` and `loopx rpc`.

mod handover;
mod service;

use anyhow::Context as _;
use clap::{Args, Subcommand};
use handover::{Outgoing, Patience};
use loopx_client::{Client, Error, Options};
use loopx_proto::{DaemonView, Dur, GetDaemon, Machine, Method, Subscribe};
pub(super) use service::manager;

use crate::{
    context::{Context, Exit, hinted},
    input,
    render::{self, Sheet},
    terminal,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum DaemonCommand {
    /// Start the daemon unless it is running
    Start,
    /// Stop the daemon. It ends the hosts that it runs; other leases are kept
    Stop,
    /// Let running turns finish, then hand over to the loopxd that is installed now. Leases are kept
    Restart(Patience),
    /// Show the daemon without starting it. The exit status is 3 if it is not running
    Status,
    /// Run the daemon as a service of your user, from now on and at each login
    Install(Patience),
    /// Stop the service and remove it. Your goals are kept
    Uninstall(Patience),
    #[command(flatten)]
    Store(super::transfer::BackupCommand),
}

impl DaemonCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let not_running = |exit| {
            terminal::print(if cx.is_json() { r#"{"running":false}"# } else { "The daemon is not running." });
            Ok(exit)
        };
        match self {
            Self::Start => cx.show(&GetDaemon {}, status).await,
            Self::Stop => {
                let Some(daemon) = Outgoing::find(cx).await? else { return not_running(Exit::Ok) };
                daemon.stop().await?;
                terminal::print(if cx.is_json() { "{}" } else { "Stopped the daemon." });
                Ok(Exit::Ok)
            }
            Self::Restart(patience) => handover::restart(cx, &patience).await,
            Self::Status => {
                let passive = Context { client: passive(cx), ..cx.as_agent() };
                match passive.client.connect().await {
                    Err(Error::NotRunning) => not_running(Exit::Waiting),
                    _ => passive.show(&GetDaemon {}, status).await,
                }
            }
            Self::Install(patience) => service::install(cx, &patience).await,
            Self::Uninstall(patience) => service::uninstall(cx, &patience).await,
            Self::Store(command) => command.run(cx).await,
        }
    }
}

/// A client that starts no daemon, and talks to one of any version.
fn passive(cx: &Context) -> Client {
    Client::new(Options { daemon: None, any_protocol: true, ..cx.client.options().clone() })
}

fn status(daemon: &DaemonView) -> String {
    let machine = |it: &Machine| {
        let this = if daemon.machine.as_ref() == Some(&it.machine) { " (this one)" } else { "" };
        let (state, role) =
            (if it.up { "up" } else { "down" }, if it.notifies { ", delivers notifications" } else { "" });
        format!("{}{this}: {state} since {}, loopxd {}{role}", it.machine, render::time(it.since), it.version)
    };
    let mut sheet = Sheet::default();
    sheet
        .row(
            "running",
            format!("loopxd {}, pid {}, since {}", daemon.version, daemon.pid, render::time(daemon.started_at)),
        )
        .row("home", &daemon.home)
        .row("socket", &daemon.socket)
        .row("store", &daemon.store)
        .rows("machine", daemon.machines.iter().map(machine))
        .row("goals", daemon.goals)
        .rows("draining", daemon.draining.then_some("it starts no turn, because a restart is waiting"))
        .rows(
            "clock",
            (daemon.clock_skew > Dur::ZERO).then(|| format!("the log is {} ahead of this machine", daemon.clock_skew)),
        )
        .rows("undelivered", (daemon.outbox > 0).then(|| render::count(daemon.outbox, "notification")))
        .rows("because", &daemon.outbox_error);
    shared(&mut sheet, daemon).text()
}

pub(super) fn shared<'a>(sheet: &'a mut Sheet, daemon: &DaemonView) -> &'a mut Sheet {
    sheet
        .row("shared budget", daemon.budget.as_ref().map_or_else(|| "none".to_owned(), ToString::to_string))
        .rows("spent", daemon.spent.as_ref().map(render::spent))
        .rows("on hold", daemon.holds.iter().map(|hold| format!("{} until {}", hold.account, render::time(hold.until))))
}

#[derive(Args)]
pub(crate) struct RpcArgs {
    /// Such as shouldRun
    method: String,
    /// A JSON object; - reads it from stdin
    #[arg(default_value = "{}")]
    params: String,
}

impl RpcArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let json =
            if self.params == "-" { input::read("-".as_ref()).context("cannot read stdin")? } else { self.params };
        let params = serde_json::from_str(&json).context("the params are not JSON")?;
        if self.method == Subscribe::NAME {
            return Err(hinted("`subscribe` gives a stream, not a result", "Use `loopx watch --format json`."));
        }
        terminal::print(cx.client.call_json(&self.method, params).await?.get());
        Ok(Exit::Ok)
    }
}

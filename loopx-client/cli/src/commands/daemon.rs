//! `loopx daemon` and `loopx rpc`.

use std::io::Read;

use anyhow::Context as _;
use clap::{Args, Subcommand};
use loopx_client::{Client, Error, Options};
use loopx_proto::{DaemonView, Dur, GetDaemon, Method, Shutdown, Subscribe};

use crate::{
    context::{Context, Exit, hinted},
    render::{self, Sheet},
    terminal,
};

#[derive(Subcommand)]
pub(crate) enum DaemonCommand {
    /// Start the daemon unless it is running
    Start,
    /// Stop the daemon. It ends the hosts that it runs; other leases are kept
    Stop,
    /// Show the daemon without starting it. The exit status is 3 if it is not running
    Status,
    #[command(flatten)]
    Store(super::transfer::BackupCommand),
}

impl DaemonCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let passive = Client::new(Options { daemon: None, any_protocol: true, ..cx.client.options().clone() });
        let passive = Context { client: passive, ..cx.as_agent() };
        if matches!(self, Self::Stop | Self::Status) && matches!(passive.client.connect().await, Err(Error::NotRunning))
        {
            terminal::print(if cx.is_json() { r#"{"running":false}"# } else { "The daemon is not running." });
            return Ok(if matches!(self, Self::Stop) { Exit::Ok } else { Exit::Waiting });
        }
        match self {
            Self::Store(command) => command.run(cx).await,
            Self::Start => cx.show(&GetDaemon {}, status).await,
            Self::Status => passive.show(&GetDaemon {}, status).await,
            Self::Stop => {
                passive.call(&Shutdown {}, |_| String::new()).await?;
                passive.client.disconnected().await;
                cx.say("Stopped the daemon.");
                Ok(Exit::Ok)
            }
        }
    }
}

fn status(daemon: &DaemonView) -> String {
    let mut sheet = Sheet::default();
    sheet
        .row(
            "running",
            format!("loopxd {}, pid {}, since {}", daemon.version, daemon.pid, render::time(daemon.started_at)),
        )
        .row("home", &daemon.home)
        .row("socket", &daemon.socket)
        .row("goals", daemon.goals)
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
        .row("shared budget", daemon.budget.as_ref().map_or_else(|| "none".to_owned(), render::budget))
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
        let mut json = self.params;
        if json == "-" {
            json.clear();
            std::io::stdin().read_to_string(&mut json).context("cannot read stdin")?;
        }
        let params = serde_json::from_str(&json).context("the params are not JSON")?;
        if self.method == Subscribe::NAME {
            return Err(hinted("`subscribe` gives a stream, not a result", "Use `loopx watch --format json`."));
        }
        terminal::print(cx.client.call_json(&self.method, params).await?.get());
        Ok(Exit::Ok)
    }
}

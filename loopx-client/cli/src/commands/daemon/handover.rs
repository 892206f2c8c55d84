//! Letting a running daemon finish its work, and replacing it with the one that is installed now.

use std::{env, path::Path, time::Instant};

use clap::Args;
use loopx_client::{Client, Error, Options, Service};
use loopx_os::program;
use loopx_proto::{Drain, Dur, GetDaemon, Running, Shutdown, VERSION, Work};

use crate::{
    context::{Context, Exit, hinted},
    render,
};

/// JSON-RPC's code for it.
const METHOD_NOT_FOUND: i32 = -32601;
/// How often the daemon is asked what it still runs.
const POLL: Dur = Dur(100);

#[derive(Args)]
pub(crate) struct Patience {
    /// Do not wait for the daemon's turns and checks. They are ended without blame, and start again
    #[arg(long)]
    now: bool,
    /// Give up, and change nothing, if they have not finished in this time
    #[arg(long, value_name = "DURATION", conflicts_with = "now")]
    timeout: Option<Dur>,
}

/// The daemon that is to go, of whatever version. If this is dropped, it goes on as before.
pub(super) struct Outgoing(Client);

impl Outgoing {
    pub(super) async fn find(cx: &Context) -> anyhow::Result<Option<Self>> {
        let client = super::passive(cx);
        match client.connect().await {
            Ok(_) => Ok(Some(Self(client))),
            Err(Error::NotRunning) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Finds it, and waits until stopping it would cut nothing short.
    pub(super) async fn drained(cx: &Context, patience: &Patience) -> anyhow::Result<Option<Self>> {
        let outgoing = Self::find(cx).await?;
        if let Some(outgoing) = outgoing.as_ref().filter(|_| !patience.now) {
            outgoing.drain(cx, patience.timeout).await?;
        }
        Ok(outgoing)
    }

    async fn drain(&self, cx: &Context, timeout: Option<Dur>) -> anyhow::Result<()> {
        let (start, mut shown) = (Instant::now(), String::new());
        loop {
            let running = match self.0.call(&Drain {}).await {
                Err(Error::Rpc { code: METHOD_NOT_FOUND, .. }) => {
                    return Err(hinted("the daemon that is running cannot wait for its turns", "Add --now."));
                }
                drained => drained?.running,
            };
            if running.is_empty() {
                return Ok(());
            }
            let awaited = render::joined(running.iter().map(describe));
            if timeout.is_some_and(|timeout| start.elapsed() >= timeout.into()) {
                return Err(hinted(
                    format!("gave up waiting for {awaited}"),
                    "The daemon goes on as before. With --now it is stopped without waiting.",
                ));
            }
            if shown.is_empty() {
                cx.say("The daemon starts no new turn. Ctrl-C gives up and lets it go on; --now does not wait.");
            }
            if awaited != shown {
                cx.say(&format!("Waiting for {awaited}."));
                shown = awaited;
            }
            tokio::time::sleep(POLL.into()).await;
        }
    }

    /// Returns when it has let go of its home.
    pub(super) async fn stop(self) -> anyhow::Result<()> {
        match self.0.call(&Shutdown {}).await {
            // It may be gone before its answer is out.
            Ok(_) | Err(Error::Disconnected) => self.0.disconnected().await,
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

fn describe(Running { goal, work, agent }: &Running) -> String {
    match (work, agent) {
        (_, Some(agent)) => format!("{agent}'s turn in {goal}"),
        (Work::Merge, _) => format!("a merge in {goal}"),
        _ => format!("a check in {goal}"),
    }
}

/// The names of the variables here that hold settings. A service does not see them.
pub(super) fn setting_variables() -> impl Iterator<Item = String> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| name.starts_with("LOOPX_") && name.contains("__"))
}

/// Makes sure, as far as that can be done while another holds the home, that this `loopxd` would start.
pub(super) fn rehearse(daemon: &Path, as_service: bool) -> anyhow::Result<()> {
    let ask = |flag| {
        let mut command = program::command(daemon, &[flag], None);
        for name in setting_variables().filter(|_| as_service) {
            command.env_remove(name);
        }
        program::ask(&mut command)
    };
    let tried = ask("--version").and_then(|version| match version.rsplit(' ').next() {
        Some(VERSION) => ask("--check-start"),
        _ => Err(format!("{} is {version}, but this loopx is {VERSION}", daemon.display())),
    });
    let hint = match as_service {
        true => "Nothing was changed. If the binaries have moved, `loopx daemon install` points the service at them.",
        false => "Nothing was changed.",
    };
    tried.map(drop).map_err(|cause| hinted(format!("the new daemon would not start: {cause}"), hint))
}

pub(super) async fn restart(cx: &Context, patience: &Patience) -> anyhow::Result<Exit> {
    let service = Service::of(&cx.client.options().home).filter(Service::is_managed);
    let daemon = service.as_ref().map_or_else(Options::daemon_program, |service| service.program.clone());
    let ready = || {
        rehearse(&daemon, service.is_some())?;
        service.iter().try_for_each(|_| super::service::manager()?.check())
    };
    ready()?;
    if let Some(outgoing) = Outgoing::drained(cx, patience).await? {
        // The wait may have been long.
        ready()?;
        outgoing.stop().await?;
    }
    match cx.call(&GetDaemon {}, super::status).await?.version.as_str() {
        VERSION => Ok(Exit::Ok),
        other => Err(hinted(
            format!("another loopx has started version {other} meanwhile"),
            "Remove the older binaries, or have one daemon started for all with `loopx daemon install`.",
        )),
    }
}

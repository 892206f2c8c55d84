//! This machine's lease on its work in a shared store. No child runs without it, so that another machine can take
//! that work once it has run out.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, bail};
use loopx_proto::{Dur, Home, MachineId};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::{
    engine::{Agendas, Handle},
    private,
    store::{self, Presence, Renewal, Store},
    supervisor::{self, Runner},
};

/// Longer than a child is given between being told to stop and being killed.
pub(crate) const GRACE: Dur = Dur::seconds(3);
const RENEWALS_PER_LEASE: u32 = 10;
/// A round may wait for the lock, and then for an answer that does not come.
const LONGEST_ROUND: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(250);

/// The name in the home's file `machine`, which is made up when there is none. Two daemons may share a host name.
pub(crate) fn machine_name(home: &Home) -> anyhow::Result<MachineId> {
    let path = home.path().join("machine");
    if !path.exists() {
        let host = whoami::hostname().unwrap_or_default();
        let host: String = host.chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '-').take(40).collect();
        let name = format!("{host}-{:04x}", getrandom::u32().map_err(|error| anyhow::anyhow!(error))? as u16);
        private::replace(&path, name.trim_start_matches('-').as_bytes())?;
    }
    std::fs::read_to_string(&path)?.trim().parse().with_context(|| path.display().to_string())
}

pub(crate) struct Tenure {
    presence: Presence,
    /// When the last renewal that succeeded was sent. The database counts from a later moment.
    renewed: Instant,
}

impl Tenure {
    pub(crate) async fn take(presence: Presence) -> store::Result<Self> {
        let mut tenure = Self { presence, renewed: Instant::now() };
        tenure.presence.arrive().await.map(|()| tenure)
    }

    /// Runs the supervisor for one lease after another, until `stop`.
    pub(crate) async fn supervise(
        mut self,
        engine: Handle,
        held: Arc<AtomicBool>,
        runner: Arc<Runner>,
        mut agendas: Agendas,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        loop {
            let term = stop.child_token();
            let kept = async {
                let lease = self.presence.lease().into();
                let ended = tokio::select! {
                    () = term.cancelled() => None,
                    lost = self.keep() => Some(lost),
                    () = stuck(&engine, &held, lease) => Some(Renewal::Lapsed),
                };
                term.cancel();
                ended
            };
            match tokio::join!(supervisor::run(runner.clone(), &mut agendas, term.clone()), kept).1 {
                None => return Ok(()),
                Some(Renewal::Displaced) => {
                    stop.cancel();
                    bail!("another daemon has started under this machine's name; give each its own store.machine");
                }
                Some(_) => tracing::warn!("this machine's lease has run out, so its children have been ended"),
            }
            while let Some(Err(error)) = stop.run_until_cancelled(self.return_to_work(&engine, &mut agendas)).await {
                tracing::debug!("cannot take a new lease: {error}");
                stop.run_until_cancelled(sleep(4 * RETRY)).await;
            }
        }
    }

    /// Returns when the lease is lost.
    async fn keep(&mut self) -> Renewal {
        let lease = Duration::from(self.presence.lease());
        let mut next = self.renewed + lease / RENEWALS_PER_LEASE;
        loop {
            let end = self.renewed + lease;
            sleep_until(next.min(end)).await;
            let sent = Instant::now();
            match timeout_at(end, self.presence.renew()).await {
                Ok(Ok(Renewal::Renewed)) => (self.renewed, next) = (sent, sent + lease / RENEWALS_PER_LEASE),
                Ok(Ok(lost)) => return lost,
                Ok(Err(_)) if Instant::now() < end => next = Instant::now() + RETRY,
                Ok(Err(_)) | Err(_) => return Renewal::Lapsed,
            }
        }
    }

    async fn return_to_work(&mut self, engine: &Handle, agendas: &mut Agendas) -> anyhow::Result<()> {
        // A daemon that cannot read the log must not look able to the others.
        engine.look(|_| Ok(())).await?;
        self.renewed = Instant::now();
        self.presence.arrive().await?;
        // What was wanted before may be another machine's by now. The restart has each agenda sent afresh.
        while agendas.try_recv().is_ok() {}
        engine.restart().await?;
        tracing::info!("this machine has a lease again");
        Ok(())
    }
}

/// Returns when the engine has not read the log for long, since its goals would then run nowhere. Each of these reads
/// also makes a missed notification good, and finds the machines that are gone.
async fn stuck(engine: &Handle, held: &AtomicBool, lease: Duration) {
    let (limit, mut answered) = (lease.max(LONGEST_ROUND), Instant::now());
    while answered.elapsed() < limit {
        sleep(lease / RENEWALS_PER_LEASE).await;
        if matches!(timeout(limit, engine.look(|_| Ok(()))).await, Ok(Ok(()))) || held.load(Ordering::Relaxed) {
            answered = Instant::now();
        }
    }
}

/// Has the engine catch up whenever another daemon has written.
pub(crate) async fn follow(store: Store, engine: Handle) {
    loop {
        if let Err(error) = store.listen(|| engine.catch_up()).await {
            tracing::debug!("cannot listen for other daemons: {error}");
        }
        sleep(RETRY).await;
    }
}

//! The daemon's own chores, on tokio-cron-scheduler.
//!
//! That scheduler polls twice a second and skips what it slept through, so nothing of a user's is left to it, and
//! each chore looks for itself whether it is due.

use std::{fs, io, path::Path, sync::Arc};

use loopx_proto::{Dur, Home, StoreFault, Time, VerifyStore};
use tokio::sync::Mutex;
use tokio_cron_scheduler::{Job, JobScheduler};

use crate::{backups::Backups, config::Backup, engine::Handle, private, store::Store, transfer};

/// A retried write applies once for at least seven days.
const KEYS_KEPT: Dur = Dur::hours(8 * 24);
const LOG_LIMIT: u64 = 8 << 20;

struct Chores {
    engine: Handle,
    store: Store,
    home: Home,
    backup: Backup,
    /// When the next backup is due. It is locked while one is written.
    next_backup: Mutex<Option<Time>>,
}

pub(crate) async fn start(engine: Handle, store: Store, home: Home, backup: Backup) -> anyhow::Result<JobScheduler> {
    let chores = Arc::new(Chores { engine, store, home, backup, next_backup: Mutex::default() });
    let scheduler = JobScheduler::new().await?;
    scheduler.add(job("*/5 * * * * *", &chores, Chores::often)?).await?;
    scheduler.add(job("0 */10 * * * *", &chores, Chores::tidy)?).await?;
    scheduler.start().await?;
    Ok(scheduler)
}

fn job<F>(schedule: &str, chores: &Arc<Chores>, chore: fn(Arc<Chores>) -> F) -> anyhow::Result<Job>
where
    F: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    let chores = chores.clone();
    Ok(Job::new_async(schedule, move |_, _| {
        let done = chore(chores.clone());
        Box::pin(async {
            if let Err(error) = done.await {
                tracing::warn!("housekeeping failed: {error:#}");
            }
        })
    })?)
}

impl Chores {
    async fn often(self: Arc<Self>) -> anyhow::Result<()> {
        // PostgreSQL has its own backups, and the renewals of the lease wake the engine.
        if self.store.file().is_none() {
            return Ok(());
        }
        // The engine sleeps on a timer that stands still while the machine does. Any input makes it read the clock.
        let (now, has_log) = self.engine.look(|state| Ok((state.now.time, state.cursor > 0))).await?;
        let Ok(mut next) = self.next_backup.try_lock() else { return Ok(()) };
        if self.backup.keep == 0 || !has_log || next.is_some_and(|next| now < next) {
            return Ok(());
        }
        // If this one fails, as on a full disk, the next try is not five seconds away.
        *next = Some(now + self.backup.every.min(Dur::hours(1)));
        let backups = Backups::new(&self.store, &self.home);
        let newest = match backups.rotated()?.pop() {
            Some((at, _)) if now < at + self.backup.every => at,
            newest => {
                // Damage has to be found while a backup from before it is still kept, and a damaged file cannot be copied.
                let verified = if newest.is_some() { self.verify().await } else { Ok(()) };
                backups.rotate(now, self.backup.keep).await?;
                verified?;
                now
            }
        };
        *next = Some(newest + self.backup.every);
        Ok(())
    }

    async fn verify(&self) -> anyhow::Result<()> {
        let (engine, store) = (self.engine.clone(), self.store.clone());
        let verified = transfer::aside(|| transfer::verify(engine, store, VerifyStore { rebuild: true })).await?;
        for StoreFault { stream, fault, remedy } in verified.faults {
            tracing::error!(stream, %remedy, "{fault}");
        }
        Ok(())
    }

    async fn tidy(self: Arc<Self>) -> anyhow::Result<()> {
        self.engine.take_snapshots().await;
        rotate(&self.home.log())?;
        let now = self.engine.look(|state| Ok(state.now.time)).await?;
        Ok(self.store.forget_requests(now - KEYS_KEPT).await?)
    }
}

/// The log is the daemon's stderr, open for appending, so it is copied and emptied where it is.
fn rotate(log: &Path) -> io::Result<()> {
    if log.metadata().is_ok_and(|log| log.len() > LOG_LIMIT) {
        fs::copy(log, log.with_extension("log.1"))?;
        private::open(log)?.set_len(0)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_rotated_only_past_its_limit() {
        let home = tempfile::tempdir().unwrap();
        let (log, old) = (home.path().join("loopxd.log"), home.path().join("loopxd.log.1"));
        private::open(&log).unwrap().set_len(LOG_LIMIT).unwrap();
        rotate(&log).unwrap();
        assert!(!old.exists());

        private::open(&log).unwrap().set_len(LOG_LIMIT + 1).unwrap();
        rotate(&log).unwrap();
        assert_eq!((log.metadata().unwrap().len(), old.metadata().unwrap().len()), (0, LOG_LIMIT + 1));
    }
}

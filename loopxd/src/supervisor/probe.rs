//! One run of a monitor's probe.

use loopx_kernel::{Probe, Probed, excerpt};
use loopx_proto::{GoalId, Refusal, limits};
use tokio_util::sync::CancellationToken;

use super::Runner;
use crate::process::{self, End, Limits, Ran};

impl Runner {
    pub(super) async fn probe(&self, goal: &GoalId, job: &Probe, stop: &CancellationToken) -> Result<(), Refusal> {
        let Some(_slot) = stop.run_until_cancelled(self.probes.acquire()).await else { return Ok(()) };
        let limits = Limits { time: job.limit, flood: limits::PROBE_OUTPUT as u64, keep: limits::PROBE_OUTPUT };
        let ran = match self.spec_for(goal, job.argv.clone(), job.directory.clone()) {
            Ok(spec) => process::run(&spec, limits, stop.cancelled()).await,
            Err(cause) => Ran::cannot_start(cause),
        };
        let result = match (&ran.end, excerpt(ran.stderr.trim(), 500).as_str()) {
            (End::Stopped, _) => return Ok(()),
            (End::Exited(0), _) => Ok(ran.stdout),
            (end, "") => Err(end.to_string()),
            (end, complaint) => Err(format!("{end}: {complaint}")),
        };
        self.report(Probed { goal: goal.clone(), job: job.clone(), result }, stop).await
    }
}

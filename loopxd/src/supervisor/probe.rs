//! One run of a monitor's probe.

use loopx_kernel::{Probe, Probed, Source};
use loopx_proto::{GoalId, Refusal};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Runner;
use crate::process::{self, Ran};

impl Runner {
    pub(super) async fn probe(&self, goal: &GoalId, job: &Probe, stop: &CancellationToken) -> Result<(), Refusal> {
        let Some(_slot) = stop.run_until_cancelled(self.probes.acquire()).await else { return Ok(()) };
        let result = match &job.source {
            Source::Command { argv, directory, limit } => match self.spec_for(goal, argv.clone(), directory.clone()) {
                Ok(spec) => process::output(&spec, *limit, stop.cancelled()).await,
                Err(cause) => Err(Ran::cannot_start(cause).failure()),
            },
            Source::Provider(provider, call) => {
                self.ask::<Value>(goal, provider, call, stop).await.map(|seen| seen.to_string())
            }
        };
        if stop.is_cancelled() && result.is_err() {
            return Ok(());
        }
        let result = result.map_err(|failed| failed.words);
        self.report(Probed { goal: goal.clone(), job: job.clone(), result }, stop).await
    }
}

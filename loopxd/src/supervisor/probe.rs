//! One run of a monitor's probe.

use loopx_kernel::{Probe, Probed, Source, excerpt};
use loopx_proto::{Dur, GoalId, Refusal, limits};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Runner;
use crate::process::{self, End, Limits, Spec};

impl Runner {
    pub(super) async fn probe(&self, goal: &GoalId, job: &Probe, stop: &CancellationToken) -> Result<(), Refusal> {
        let Some(_slot) = stop.run_until_cancelled(self.probes.acquire()).await else { return Ok(()) };
        let result = match &job.source {
            Source::Command { argv, directory, limit } => match self.spec_for(goal, argv.clone(), directory.clone()) {
                Ok(spec) => output(&spec, *limit, stop).await,
                Err(cause) => Err(End::CannotStart(cause).to_string()),
            },
            Source::Provider(provider, call) => {
                self.ask::<Value>(goal, provider, call, stop).await.map(|seen| seen.to_string())
            }
        };
        if stop.is_cancelled() && result.is_err() {
            return Ok(());
        }
        self.report(Probed { goal: goal.clone(), job: job.clone(), result }, stop).await
    }
}

/// What a command prints if it succeeds. An error completes the sentence "the command …".
pub(crate) async fn output(spec: &Spec, time: Dur, stop: &CancellationToken) -> Result<String, String> {
    let limits = Limits { time, flood: limits::PROBE_OUTPUT as u64, keep: limits::PROBE_OUTPUT };
    let ran = process::run(spec, limits, stop.cancelled()).await;
    match (&ran.end, excerpt(ran.stderr.trim(), 500).as_str()) {
        (End::Exited(0), _) => Ok(ran.stdout),
        (end, "") => Err(end.to_string()),
        (end, complaint) => Err(format!("{end}: {complaint}")),
    }
}

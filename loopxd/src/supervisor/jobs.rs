//! A study's jobs: its effects and its probe, in the verbs that a provider of jobs knows.

use loopx_kernel::{Abandoned, ProviderRef};
use loopx_packs::study::{Ended, LAUNCH, Watched};
use loopx_proto::{
    EffectReport, GoalId, JobCall, JobFault, JobResult, JobState, JobStatus, Key, ProviderCall, Refusal, decode,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Runner, confine};
use crate::{
    process::Spec,
    providers::local::{self, Local},
    store::to_json,
};

/// One provider of jobs, for one goal.
pub(super) struct Jobs<'a> {
    pub(super) runner: &'a Runner,
    pub(super) goal: &'a GoalId,
    pub(super) provider: &'a ProviderRef,
    pub(super) stop: &'a CancellationToken,
}

impl Jobs<'_> {
    /// `None` if the call is not about jobs. An error completes the sentence "the provider …".
    pub(super) async fn answer(&self, call: &ProviderCall) -> Result<Option<Value>, String> {
        let malformed = |refusal: Refusal| format!("was given no job: {refusal}");
        Ok(Some(match call {
            ProviderCall::ReadBack { effect } if effect.kind.as_str() == LAUNCH => {
                let JobStatus { state, job_id } =
                    self.ask(JobCall::Poll { key: effect.idempotency_key.clone() }).await?;
                json!(match (state, job_id) {
                    (JobState::Absent, _) => EffectReport { applied: false, read_back: "no such job".to_owned() },
                    (_, Some(read_back)) => EffectReport { applied: true, read_back },
                    (_, None) => return Err("gave no job_id".to_owned()),
                })
            }
            ProviderCall::Perform { effect } if effect.kind.as_str() == LAUNCH => {
                json!(self.send(JobCall::Launch { job: decode(&effect.content).map_err(malformed)? }).await?)
            }
            ProviderCall::Observe { subject, .. } if subject.get("jobs").is_some() => {
                json!(self.results(decode(&subject["jobs"]).map_err(malformed)?).await?)
            }
            call if self.is_local() => self.local()?.answer(call).await?,
            _ => return Ok(None),
        }))
    }

    async fn results(&self, watched: Watched) -> Result<Ended, String> {
        let mut ended = Ended::new();
        for (key, job_id) in watched {
            let result = match self.ask::<JobStatus>(JobCall::Poll { key: key.clone() }).await?.state {
                JobState::Running => continue,
                JobState::Ended => self.ask(JobCall::Result { key: key.clone() }).await?,
                JobState::Absent => JobResult {
                    job_id,
                    fault: Some(JobFault::Infrastructure),
                    cause: Some("its provider no longer knows it".to_owned()),
                    ..JobResult::default()
                },
            };
            ended.insert(key, result);
        }
        Ok(ended)
    }

    pub(super) async fn abandon(&self, jobs: &[Key]) -> Result<(), Refusal> {
        for key in jobs {
            if let Err(error) = self.send(JobCall::Stop { key: key.clone() }).await {
                tracing::warn!(goal = %self.goal, "the job {key} may still run, since its provider {error}");
            }
        }
        if self.stop.is_cancelled() {
            return Ok(());
        }
        self.runner.report(Abandoned { goal: self.goal.clone(), jobs: jobs.to_vec() }, self.stop).await
    }

    async fn ask<T: DeserializeOwned>(&self, call: JobCall) -> Result<T, String> {
        local::parse(&self.send(call).await?).map_err(|error| format!("gave an answer of the wrong form: {error}"))
    }

    /// Returns what it printed.
    async fn send(&self, call: JobCall) -> Result<String, String> {
        let is_launch = matches!(call, JobCall::Launch { .. });
        if self.is_local() {
            let read = || self.runner.read(self.goal, |view| Ok(view.goal.sandbox().cloned()));
            let sandbox = if is_launch { read().await.map_err(|refusal| refusal.message)? } else { None };
            let home = self.runner.files.home();
            let confine = |spec: &Spec| sandbox.as_ref().map(|it| confine::wrapper(it, spec, home)).unwrap_or_default();
            return Ok(self.local()?.call(call, confine).await?.to_string());
        }
        let limit = if is_launch { self.provider.effect_limit } else { self.provider.limit };
        super::output(&Spec { input: to_json(&call) + "\n", ..self.spec()? }, limit, self.stop).await
    }

    fn is_local(&self) -> bool {
        self.provider.argv.is_empty() && self.provider.name.as_str() == loopx_packs::study::LOCAL
    }

    fn spec(&self) -> Result<Spec, String> {
        self.runner.spec_for(self.goal, self.provider.argv.clone(), self.provider.directory.clone())
    }

    fn local(&self) -> Result<Local, String> {
        Ok(Local { root: self.runner.files.jobs(self.goal), spec: self.spec()?, goal: self.goal.clone() })
    }
}

//! Asking a provider: whether it is ready, what it sees, to carry out an effect, and to stop its jobs.

use loopx_kernel::{Abandoned, EffectJob, EffectNews, EffectProgress, ProviderChecked, ProviderRef};
use loopx_proto::{EffectReport, GoalId, JobCall, Key, ProviderCall, Refusal};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Runner, confine};
use crate::{
    process::{Failed, Spec},
    providers::{Provider, Site, local::Local},
};

impl Runner {
    /// One that `performs` has the time of an effect, and may launch a job, which the goal's sandbox confines.
    async fn provider<'a>(
        &self,
        goal: &GoalId,
        provider: &ProviderRef,
        performs: bool,
        stop: &'a CancellationToken,
    ) -> Result<Provider<'a>, Failed> {
        let spec = self.spec_for(goal, provider.argv.clone(), provider.directory.clone())?;
        let limit = if performs { provider.effect_limit } else { provider.limit };
        let read = || self.read(goal, |view| Ok(view.goal.sandbox().cloned()));
        let sandbox = if performs { read().await.map_err(|refusal| refusal.message)? } else { None };
        Provider::named(&provider.name, Site { spec, limit, stop }, |spec| {
            let home = self.files.home().to_owned();
            let confine = move |spec: &Spec| sandbox.iter().flat_map(|it| confine::wrapper(it, spec, &home)).collect();
            Local { goal: goal.clone(), root: self.files.jobs(goal), spec, confine: Box::new(confine) }
        })
    }

    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        goal: &GoalId,
        provider: &ProviderRef,
        call: &ProviderCall,
        stop: &CancellationToken,
    ) -> Result<T, Failed> {
        self.provider(goal, provider, matches!(call, ProviderCall::Perform { .. }), stop).await?.ask(call).await
    }

    /// Stops the jobs of a study that has been ended.
    pub(super) async fn abandon(
        &self,
        goal: &GoalId,
        provider: &ProviderRef,
        jobs: &[Key],
        stop: &CancellationToken,
    ) -> Result<(), Refusal> {
        for key in jobs {
            let call = JobCall::Stop { key: key.clone() };
            let stopped = async { self.provider(goal, provider, false, stop).await?.ask_of_job::<Value>(call).await };
            if let Err(error) = stopped.await {
                tracing::warn!(%goal, "the job {key} may still run, since its provider {error}");
            }
        }
        if stop.is_cancelled() {
            return Ok(());
        }
        self.report(Abandoned { goal: goal.clone(), jobs: jobs.to_vec() }, stop).await
    }

    pub(super) async fn check_provider(
        &self,
        goal: &GoalId,
        provider: &ProviderRef,
        stop: &CancellationToken,
    ) -> Result<(), Refusal> {
        let Some(_slot) = stop.run_until_cancelled(self.probes.acquire()).await else { return Ok(()) };
        let answer = self.ask(goal, provider, &ProviderCall::Check, stop).await.map_err(|error| format!("it {error}"));
        if stop.is_cancelled() {
            return Ok(());
        }
        self.report(ProviderChecked { goal: goal.clone(), provider: provider.clone(), answer }, stop).await
    }

    /// Reads back, performs only if the kernel trusts that this shows nothing, and reads back again.
    pub(super) async fn carry_out(
        &self,
        goal: &GoalId,
        job: &EffectJob,
        stop: &CancellationToken,
        shutdown: &CancellationToken,
    ) -> Result<(), Refusal> {
        let Some(_slot) = stop.run_until_cancelled(self.checks.acquire()).await else { return Ok(()) };
        let news = match self.read_back(goal, job, stop).await {
            Ok(EffectReport { applied: true, read_back }) => EffectNews::Applied(read_back),
            _ if stop.is_cancelled() => return Ok(()),
            Ok(absent) => EffectNews::Absent(absent.read_back),
            Err(error) => EffectNews::Failed { error: error.words, absent: None },
        };
        let _running = self.turns.attempt(goal);
        match self.tell(goal, job, news, stop).await? {
            // A write that is cut short may or may not have happened, so leaving the agenda no longer stops it.
            true => self.attempt(goal, job, shutdown).await,
            false => Ok(()),
        }
    }

    async fn attempt(&self, goal: &GoalId, job: &EffectJob, shutdown: &CancellationToken) -> Result<(), Refusal> {
        let perform = ProviderCall::Perform { effect: job.effect.clone() };
        let performed = self.ask::<Value>(goal, &job.provider, &perform, shutdown).await;
        if performed.is_ok() {
            self.tell(goal, job, EffectNews::Performed, shutdown).await?;
        }
        // It may have happened although the provider failed.
        let news = match (self.read_back(goal, job, shutdown).await, performed) {
            (Ok(EffectReport { applied: true, read_back }), _) => EffectNews::Applied(read_back),
            _ if shutdown.is_cancelled() => return Ok(()),
            (Ok(absent), Ok(_)) => EffectNews::Absent(absent.read_back),
            (Ok(absent), Err(error)) if !error.cut_short => {
                EffectNews::Failed { error: error.words, absent: Some(absent.read_back) }
            }
            (_, Err(error)) | (Err(error), _) => EffectNews::Failed { error: error.words, absent: None },
        };
        self.tell(goal, job, news, shutdown).await.map(drop)
    }

    async fn read_back(
        &self,
        goal: &GoalId,
        job: &EffectJob,
        stop: &CancellationToken,
    ) -> Result<EffectReport, Failed> {
        self.ask(goal, &job.provider, &ProviderCall::ReadBack { effect: job.effect.clone() }, stop).await
    }

    /// Returns whether an attempt is now recorded, and is to be made.
    async fn tell(
        &self,
        goal: &GoalId,
        job: &EffectJob,
        news: EffectNews,
        stop: &CancellationToken,
    ) -> Result<bool, Refusal> {
        self.report(EffectProgress { goal: goal.clone(), card: job.card, effect: job.effect.clone(), news }, stop).await
    }
}

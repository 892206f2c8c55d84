//! Asking a provider: whether it is ready, what it sees, and to carry out an effect.

use loopx_kernel::{EffectJob, EffectNews, EffectProgress, ProviderChecked, ProviderRef};
use loopx_proto::{EffectReport, GoalId, ProviderCall, Refusal, decode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Runner, jobs::Jobs};
use crate::{
    process::{End, Spec},
    providers::{self, Site},
    store::to_json,
};

impl Runner {
    /// An error completes the sentence "the provider …".
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        goal: &GoalId,
        provider: &ProviderRef,
        call: &ProviderCall,
        stop: &CancellationToken,
    ) -> Result<T, String> {
        if let Some(answer) = (Jobs { runner: self, goal, provider, stop }).answer(call).await? {
            return decode(answer).map_err(|refusal| refusal.message);
        }
        let spec = self.spec_for(goal, provider.argv.clone(), provider.directory.clone())?;
        let limit = if matches!(call, ProviderCall::Perform { .. }) { provider.effect_limit } else { provider.limit };
        let answer: Value = match provider.argv.is_empty() {
            true => providers::call(&provider.name, call, Site { spec, limit, stop }).await?,
            false => {
                let printed = super::output(&Spec { input: to_json(call) + "\n", ..spec }, limit, stop).await?;
                let answers = !matches!(call, ProviderCall::Perform { .. });
                let printed = Some(printed.trim()).filter(|printed| answers && !printed.is_empty()).unwrap_or("null");
                serde_json::from_str(printed).map_err(|error| format!("printed something other than JSON: {error}"))?
            }
        };
        decode(answer).map_err(|refusal| format!("gave an answer of the wrong form: {refusal}"))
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
            Err(error) => EffectNews::Failed { error, absent: None },
        };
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
            (Ok(absent), Err(error)) if !End::was_cut_short(&error) => {
                EffectNews::Failed { error, absent: Some(absent.read_back) }
            }
            (_, Err(error)) | (Err(error), _) => EffectNews::Failed { error, absent: None },
        };
        self.tell(goal, job, news, shutdown).await.map(drop)
    }

    async fn read_back(
        &self,
        goal: &GoalId,
        job: &EffectJob,
        stop: &CancellationToken,
    ) -> Result<EffectReport, String> {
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

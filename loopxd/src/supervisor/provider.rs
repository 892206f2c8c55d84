//! Asking a provider: whether it is ready, what it sees, and to carry out an effect.

use loopx_kernel::{EffectJob, EffectNews, EffectProgress, ProviderChecked, ProviderRef};
use loopx_proto::{EffectReport, GoalId, ProviderCall, Refusal, decode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Runner;
use crate::{
    process::Spec,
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
        let spec = self.spec_for(goal, provider.argv.clone(), provider.directory.clone())?;
        let limit = if matches!(call, ProviderCall::Perform { .. }) { provider.effect_limit } else { provider.limit };
        let answer: Value = match provider.argv.is_empty() {
            true => providers::call(&provider.name, call, Site { spec, limit, stop }).await?,
            false => {
                let printed = super::output(&Spec { input: to_json(call) + "\n", ..spec }, limit, stop).await?;
                let printed = Some(printed.trim()).filter(|printed| !printed.is_empty()).unwrap_or("null");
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

    /// Reads back, performs only if that shows nothing, and reads back again. So a crash anywhere repeats no effect.
    pub(super) async fn carry_out(
        &self,
        goal: &GoalId,
        job: &EffectJob,
        stop: &CancellationToken,
    ) -> Result<(), Refusal> {
        let Some(_slot) = stop.run_until_cancelled(self.checks.acquire()).await else { return Ok(()) };
        let (effect, provider) = (&job.effect, &job.provider);
        let tell = |news| {
            self.report(EffectProgress { goal: goal.clone(), card: job.card, effect: effect.clone(), news }, stop)
        };
        let look = ProviderCall::ReadBack { effect: effect.clone() };
        let read_back = || self.ask::<EffectReport>(goal, provider, &look, stop);
        let failed = |error| EffectNews::Failed(format!("the provider {} {error}", provider.name));

        let news = match read_back().await {
            Ok(EffectReport { applied: true, read_back }) => EffectNews::Applied(read_back),
            Ok(EffectReport { applied: false, read_back: seen }) => {
                if !tell(EffectNews::Absent(seen)).await? {
                    return Ok(());
                }
                let performed =
                    self.ask::<Value>(goal, provider, &ProviderCall::Perform { effect: effect.clone() }, stop).await;
                // It may have happened although the provider failed.
                match (read_back().await, performed) {
                    (Ok(EffectReport { applied: true, read_back }), _) => EffectNews::Applied(read_back),
                    (_, Err(error)) | (Err(error), _) => failed(error),
                    (Ok(report), Ok(_)) => failed(format!("performed it, and then read back: {}", report.read_back)),
                }
            }
            Err(error) => failed(error),
        };
        if stop.is_cancelled() && matches!(news, EffectNews::Failed(_)) {
            return Ok(());
        }
        tell(news).await.map(drop)
    }
}

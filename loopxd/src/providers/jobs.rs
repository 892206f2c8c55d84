//! A study's jobs: its effects and its probe, in the verbs that a provider of jobs knows.

use loopx_packs::study::{Ended, Watched};
use loopx_proto::{
    EffectReport, JOB_LAUNCH, JobCall, JobFault, JobResult, JobState, JobStatus, ProviderCall, Refusal, decode,
};
use serde_json::{Value, json};

use super::{Provider, Result};

impl Provider<'_> {
    /// `None` if the call is not about jobs.
    pub(super) async fn about_jobs(&self, call: &ProviderCall) -> Result<Option<Value>> {
        let malformed = |refusal: Refusal| format!("was given no job: {refusal}");
        Ok(Some(match call {
            ProviderCall::ReadBack { effect } if effect.kind.as_str() == JOB_LAUNCH => {
                let JobStatus { state, job_id } =
                    self.ask_of_job(JobCall::Poll { key: effect.idempotency_key.clone() }).await?;
                json!(match (state, job_id) {
                    (JobState::Absent, _) => EffectReport { applied: false, read_back: "no such job".to_owned() },
                    (_, Some(read_back)) => EffectReport { applied: true, read_back },
                    (_, None) => return Err("gave no job_id".into()),
                })
            }
            ProviderCall::Perform { effect } if effect.kind.as_str() == JOB_LAUNCH => {
                self.ask_of_job(JobCall::Launch { job: decode(&effect.content).map_err(malformed)? }).await?
            }
            ProviderCall::Observe { subject, .. } if subject.get("jobs").is_some() => {
                json!(self.results(decode(&subject["jobs"]).map_err(malformed)?).await?)
            }
            _ => return Ok(None),
        }))
    }

    async fn results(&self, watched: Watched) -> Result<Ended> {
        let mut ended = Ended::new();
        for (key, job_id) in watched {
            let result = match self.ask_of_job::<JobStatus>(JobCall::Poll { key: key.clone() }).await?.state {
                JobState::Running => continue,
                JobState::Ended => self.ask_of_job(JobCall::Result { key: key.clone() }).await?,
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
}

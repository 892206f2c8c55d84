//! Promotion on this machine: `promoted/GOAL/` in the project keeps each promoted candidate, and names the current one.

use std::{fs, io, path::PathBuf};

use loopx_proto::{EffectReport, EffectRequest, Promotion};
use serde_json::{Value, json};

use super::Local;
use crate::private;

impl Local {
    fn shelf(&self) -> PathBuf {
        [self.spec.directory.as_str(), "promoted", self.goal.as_str()].iter().collect()
    }

    pub(super) fn read_promotion(&self, effect: &EffectRequest) -> io::Result<EffectReport> {
        let path = self.shelf().join("current.json");
        let current: Value = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Value::Null,
            json => serde_json::from_slice(&json?).unwrap_or_default(),
        };
        let applied = current["key"] == effect.idempotency_key.as_str();
        Ok(EffectReport { applied, read_back: format!("{} names {}", path.display(), current["candidate"]) })
    }

    pub(super) async fn promote(&self, effect: &EffectRequest) -> io::Result<()> {
        let promotion: Promotion = serde_json::from_value(effect.content.clone())?;
        let (shelf, job) = (self.shelf(), self.directory(&promotion.job));
        let artefacts = self.result(&promotion.job)?;
        if artefacts.fault.is_some() {
            return Err(io::Error::other(format!("the job {} has left nothing on this machine", promotion.job)));
        }
        let mut receipt = effect.content.clone();
        receipt["key"] = json!(effect.idempotency_key);
        let copy = move || {
            let place = shelf.join(promotion.candidate.as_str());
            fs::create_dir_all(&place)?;
            for artefact in &artefacts.artefacts {
                fs::create_dir_all(place.join(artefact).parent().unwrap_or(&place))?;
                fs::copy(job.join("artefacts").join(artefact), place.join(artefact))?;
            }
            private::replace(&shelf.join("current.json"), &serde_json::to_vec_pretty(&receipt)?)
        };
        tokio::task::spawn_blocking(copy).await?
    }
}

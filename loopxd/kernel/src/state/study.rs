//! What a goal keeps of its study. It outlasts the study's monitor, for the report and for a way back.

use loopx_packs::study::{self, Study};
use loopx_proto::{CardId, ErrorCode, JOB_POOL, Key, Pack, Refusal, Trial};

use super::Goal;
use crate::Result;

#[apply(crate::stored!)]
pub(crate) struct Studied {
    pub(crate) study: Study,
    pub(crate) monitor: CardId,
    pub(crate) trials: Vec<Trial>,
}

impl Goal {
    pub(crate) fn study(&self) -> Result<&Studied> {
        self.study.as_deref().ok_or_else(|| {
            Refusal::new(ErrorCode::NotFound, format!("goal {} has no study", self.id))
                .hint("`loopx experiment start` and `loopx auto-research start` begin one.")
        })
    }

    pub(crate) fn auto_ml(&self) -> Result<&Studied> {
        let held = self.study()?;
        if held.study.contract.pack() != Pack::AutoMl {
            return Err(Refusal::invalid("that is for Auto ML; in Auto Research each candidate comes from its peers"));
        }
        self.require_pack(Pack::AutoMl).map(|()| held)
    }

    pub(crate) fn trials(&self) -> &[Trial] {
        self.study.as_ref().map_or(&[], |held| &held.trials)
    }

    /// By turns and by jobs.
    pub(crate) fn taken_in(&self, pool: &Key) -> usize {
        let jobs = if pool.as_str() == JOB_POOL { study::running(self.trials()).count() } else { 0 };
        self.index.pools.get(pool).len() + jobs
    }

    pub(crate) fn room_in(&self, pool: &Key) -> usize {
        self.charter.pools.get(pool).map_or(0, |&size| size as usize).saturating_sub(self.taken_in(pool))
    }

    pub fn study_view(&self) -> Result<loopx_proto::Study> {
        let Studied { study, monitor, trials } = self.study()?;
        Ok(loopx_proto::Study {
            name: study.name.clone(),
            question: study.question.clone(),
            contract: study.contract.clone(),
            trials: trials.clone(),
            best: study::best(trials).map(|best| best.candidate.clone()),
            standing: study.standing(trials),
            monitor: self.cards.contains_key(monitor).then_some(*monitor),
        })
    }
}

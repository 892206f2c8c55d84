//! Auto ML and Auto Research: a study has agents write candidates, has jobs score them, and promotes what holds.
//!
//! `judge` classes a job's result, `steps` are the todos that a study can call for, `graph` is what it records in the
//! Explore graph, and `reducer` moves each candidate on.

mod graph;
mod judge;
mod reducer;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use loopx_proto::{CandidateName, Contract, JobResult, Key, Params, ResultClass, Run, Stage, Trial, TrialState};
use serde::{Deserialize, Serialize};

pub const LOCAL: &str = "local";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Study {
    /// No other study of the project has it.
    pub name: Key,
    pub question: String,
    pub contract: Contract,
    /// The goal's protected paths when it began.
    pub protected: Vec<String>,
}

/// What a study is told besides its `Situation`. The goal keeps it, since it outlasts the case.
#[derive(Clone, Copy)]
pub struct Lab<'a> {
    pub trials: &'a [Trial],
    /// The free slots of the pool for jobs.
    pub room: usize,
}

/// The jobs that the provider is asked to observe, with their ids.
pub type Watched = BTreeMap<Key, String>;
/// Its answer.
pub type Ended = BTreeMap<Key, JobResult>;

/// The candidate that others have to beat.
pub fn best(trials: &[Trial]) -> Option<&Trial> {
    trials.iter().filter(|trial| trial.state == TrialState::Promoted).max_by_key(|trial| trial.promotion)
}

/// The jobs that hold a slot of the pool.
pub fn running(trials: &[Trial]) -> impl Iterator<Item = &Run> {
    trials.iter().filter(|trial| trial.state == TrialState::Running).filter_map(|trial| trial.runs.last())
}

pub fn baseline(revision: String) -> Trial {
    let name = "baseline".parse().expect("a valid name");
    Trial { promotion: Some(0), ..trial(name, "The project as it was".to_owned(), Some(revision)) }
}

pub fn trial(candidate: CandidateName, hypothesis: String, revision: Option<String>) -> Trial {
    Trial {
        candidate,
        hypothesis,
        under: None,
        state: if revision.is_some() { TrialState::Queued } else { TrialState::Building },
        reason: None,
        revision,
        params: Params::new(),
        authors: Vec::new(),
        against: None,
        promotion: None,
        runs: Vec::new(),
    }
}

/// The last comparable score of its present code.
fn score(trial: &Trial, stage: Stage) -> Option<f64> {
    let runs =
        trial.runs.iter().rev().filter(|run| run.stage == stage && Some(&run.revision) == trial.revision.as_ref());
    runs.filter_map(|run| run.judgement.as_ref()?.score).next()
}

/// Only the baseline can be the best and do so.
fn breaches(trial: &Trial) -> bool {
    trial.runs.iter().filter_map(|run| run.judgement.as_ref()).any(|it| it.class == ResultClass::GuardrailBreach)
}

impl Study {
    pub fn provider(&self) -> &str {
        self.contract.provider.as_ref().map_or(LOCAL, Key::as_str)
    }

    fn is_research(&self) -> bool {
        self.contract.holdout.is_some()
    }

    /// The window whose score decides.
    fn last_stage(&self) -> Stage {
        if self.is_research() { Stage::Holdout } else { Stage::Dev }
    }

    pub fn most_candidates(&self) -> usize {
        self.contract.candidates.unwrap_or(10) as usize
    }

    fn meets_target(&self, trials: &[Trial]) -> bool {
        let reached = best(trials).filter(|best| !breaches(best)).and_then(|best| score(best, self.last_stage()));
        reached.zip(self.contract.target).is_some_and(|(score, target)| self.gain(score, target) >= 0.0)
    }

    /// A sentence on the best score, and its gap to the target.
    pub fn standing(&self, trials: &[Trial]) -> String {
        let (stage, metric) = (self.last_stage(), &self.contract.metric);
        let Some((best, reached)) = best(trials).and_then(|best| Some((best, score(best, stage)?))) else {
            return "The baseline has no score".to_owned();
        };
        let start = trials.first().filter(|_| !best.is_baseline()).and_then(|baseline| score(baseline, stage));
        let result = match start {
            Some(start) => format!("{} took {metric} from {start} to {reached}", best.candidate),
            None => format!("Nothing has replaced the baseline, whose {metric} is {reached}"),
        };
        let gap = match self.contract.target {
            _ if breaches(best) => ", though it breaches a guardrail".to_owned(),
            None => String::new(),
            Some(target) if self.meets_target(trials) => format!(", which meets the target of {target}"),
            Some(target) => format!(", which is {} short of the target of {target}", self.gain(target, reached)),
        };
        format!("{result} on {}{gap}", self.contract.window_of(stage))
    }
}

//! Moves each candidate on as far as its steps and its jobs' results allow, and then the study itself.

use std::collections::BTreeMap;

use loopx_proto::{CardStatus, CloseAs, JobResult, NextStep, Run, Stage, Trial, TrialState as State};
use serde::Deserialize;

use super::{
    Ended, Lab, Study, best,
    judge::{Reference, brief},
    running, score,
};
use crate::{Proposal, Reduction, Situation, Step};

impl Study {
    pub(crate) fn reduce(&self, situation: &Situation<'_>, lab: Lab<'_>) -> Result<Reduction, String> {
        let ended = situation.seen.map(Ended::deserialize).transpose().map_err(|error| error.to_string())?;
        let ended = ended.unwrap_or_default();
        if let Some(key) =
            ended.keys().find(|key| lab.trials.iter().flat_map(|it| &it.runs).all(|run| run.key != **key))
        {
            return Err(format!("a result for the job {key}, which this study never launched"));
        }
        let (steps, trials) = (situation.steps, lab.trials.to_vec());
        let mut pass = Pass { study: self, steps, ended: &ended, trials, room: lab.room, proposals: Vec::new() };
        pass.adopt_proposal();
        // A job that ends frees a slot for a candidate that came before it.
        while (0..pass.trials.len()).fold(false, |moved, index| pass.advance(index) | moved) {}
        pass.conduct();

        let Pass { trials, proposals, .. } = pass;
        let changed = trials.iter().enumerate().filter(|(index, trial)| lab.trials.get(*index) != Some(trial));
        let proposals = changed.map(|(_, trial)| Proposal::Note(Box::new(trial.clone()))).chain(proposals).collect();
        let status = format!("{}. Jobs running: {}", self.standing(&trials), running(&trials).count());
        Ok(Reduction { status, proposals })
    }
}

struct Pass<'a> {
    study: &'a Study,
    steps: &'a BTreeMap<String, Step>,
    ended: &'a Ended,
    trials: Vec<Trial>,
    /// In the pool.
    room: usize,
    proposals: Vec<Proposal>,
}

type Move = Option<(State, Option<String>)>;

fn to(state: State, reason: impl Into<String>) -> Move {
    Some((state, Some(reason.into())))
}

fn is_decided(trial: &Trial) -> bool {
    use State::{PassedOver, Promoted, Refuted, Rejected, RolledBack, Unscored};
    matches!(trial.state, Promoted | RolledBack | Refuted | PassedOver | Unscored | Rejected)
}

impl<'a> Pass<'a> {
    /// The step once it has ended. Until it exists, it is called for.
    fn await_step(&mut self, key: &str, call: impl FnOnce(&Self, String) -> Option<Proposal>) -> Option<&'a Step> {
        let step = self.steps.get(key);
        if step.is_none() {
            let called = call(self, key.to_owned()).filter(|called| !self.proposals.contains(called));
            self.proposals.extend(called);
        }
        step.filter(|step| step.status != CardStatus::Open || step.tampered)
    }

    fn withdraw(&mut self, key: &str, reason: &str) {
        if self.steps.get(key).is_some_and(|step| step.status == CardStatus::Open) {
            self.proposals.push(Proposal::Withdraw { key: key.to_owned(), reason: reason.to_owned() });
        }
    }

    /// The name that the next proposal will have.
    fn next_name(&self) -> String {
        let is_free = |name: &String| !self.trials.iter().any(|it| it.candidate.as_str().eq_ignore_ascii_case(name));
        (1..).map(|number| format!("c{number}")).find(is_free).unwrap_or_default()
    }

    fn adopt_proposal(&mut self) {
        let name = self.next_name();
        let key = format!("propose:{name}");
        let Some((step, name)) = self.await_step(&key, |_, _| None).zip(name.parse().ok()) else { return };
        let idea = step.summary.as_deref().map_or_else(|| "None was stated".to_owned(), brief);
        let mut trial = super::trial(name, idea, None);
        if !self.study.is_research() || step.status != CardStatus::Done || step.tampered {
            (trial.state, trial.reason) = self.built(&mut trial, &key, step).unwrap_or((trial.state, None));
        }
        self.proposals.extend((step.status == CardStatus::Done).then(|| self.study.record_hypothesis(&trial)));
        self.trials.push(trial);
    }

    /// Returns whether it moved.
    fn advance(&mut self, index: usize) -> bool {
        let mut trial = self.trials[index].clone();
        let key = |what: &str| format!("{what}:{}:{}", trial.candidate, trial.runs.len());
        let next = match trial.state {
            State::Building => {
                let key = key("build");
                let step = self.await_step(&key, |pass, key| Some(pass.study.build(key, &trial, &pass.trials)));
                step.and_then(|step| self.built(&mut trial, &key, step))
            }
            State::Queued => self.launch(&mut trial),
            State::Running => self.watch(&mut trial),
            State::Reviewing => {
                let step = self.await_step(&key("review"), |pass, key| Some(pass.study.review(key, &trial)));
                step.and_then(|step| match step.status {
                    CardStatus::Open => None,
                    CardStatus::Done => Some((State::Queued, None)),
                    _ => to(State::Unscored, "it was not released for the holdout"),
                })
            }
            State::Promotable => self.promote(&mut trial),
            State::RollingBack => self.roll_back(&trial),
            _ => None,
        };
        let moved = next.map(|next| (trial.state, trial.reason) = next).is_some();
        self.trials[index] = trial;
        moved
    }

    fn built(&mut self, trial: &mut Trial, key: &str, step: &Step) -> Move {
        trial.authors.extend(step.authors.iter().filter(|it| !trial.authors.contains(it)).cloned().collect::<Vec<_>>());
        if step.tampered {
            self.withdraw(key, "its candidate was rejected");
            return to(State::Rejected, "its agent changed a protected path");
        }
        // A hypothesis is about a change, so it is compared with what it changed.
        let parent = self.trials.iter().filter(|it| it.promotion.is_some() && it.revision == step.base);
        if let Some(parent) = parent.max_by_key(|it| it.promotion).filter(|_| trial.against.is_none()) {
            (trial.against, trial.params) = (Some(parent.candidate.clone()), parent.params.clone());
        }
        let before = step.base.as_ref();
        match step.commit.as_ref().filter(|&commit| Some(commit) != before) {
            _ if step.status != CardStatus::Done => to(State::Unscored, "its todo was cancelled"),
            None => to(State::Unscored, "its agent left no commit"),
            Some(commit) => {
                trial.revision = Some(commit.clone());
                Some((State::Queued, None))
            }
        }
    }

    fn launch(&mut self, trial: &mut Trial) -> Move {
        let baseline = self.trials.first().filter(|it| it.state == State::Promoted).map(|it| it.candidate.clone());

        if self.study.meets_target(&self.trials) && trial.runs.is_empty() {
            return to(State::Unscored, "the target was met before its turn came");
        }
        if self.room == 0 || baseline.is_none() && !trial.is_baseline() {
            return None;
        }
        let stage = if score(trial, Stage::Dev).is_some() { Stage::Holdout } else { Stage::Dev };
        let key = self.study.key(format!("{}/{}", trial.candidate, trial.runs.len() + 1));
        let run = Run { key, stage, revision: trial.revision.clone()?, job_id: None, judgement: None };
        self.proposals.push(self.study.launch(trial, &run));
        trial.against = trial.against.take().or(baseline);
        trial.runs.push(run);
        self.room -= 1;
        Some((State::Running, None))
    }

    fn watch(&mut self, trial: &mut Trial) -> Move {
        let mut run = trial.runs.last()?.clone();
        let launch = self.await_step(run.key.as_str(), |pass, _| Some(pass.study.launch(trial, &run)))?;
        if launch.read_back.is_none() {
            self.room += 1;
            return to(State::Unscored, "its job was not launched");
        }
        run.job_id.clone_from(&launch.read_back);
        run.judgement = self.ended.get(&run.key).map(|result| self.judge(trial, &run, result));
        *trial.runs.last_mut()? = run.clone();
        let judgement = run.judgement.as_ref()?;
        self.room += 1;
        self.proposals.extend(self.study.record_run(trial, &run));

        let unscored = trial.runs.iter().filter(|run| run.judgement.as_ref().is_some_and(|it| it.score.is_none()));
        let may_retry = unscored.count() <= self.study.contract.retries.unwrap_or(2) as usize;
        let is_last = run.stage == self.study.last_stage();
        let state = match judgement.next {
            NextStep::Retry if may_retry => State::Queued,
            // What an agent mended after a failed holdout would have been fitted to it.
            NextStep::Repair if may_retry && !trial.is_baseline() && run.stage == Stage::Dev => State::Building,
            NextStep::Retry | NextStep::Repair => State::Unscored,
            _ if trial.is_baseline() && is_last => State::Promoted,
            _ if trial.is_baseline() => State::Queued,
            NextStep::NoPromote => State::Refuted,
            NextStep::Promote if is_last => State::Promotable,
            NextStep::Promote => State::Reviewing,
        };
        to(state, format!("on {}, {}", self.study.contract.window_of(run.stage), judgement.cause))
    }

    fn judge(&self, trial: &Trial, run: &Run, result: &JobResult) -> loopx_proto::Judgement {
        let against = self.trials.iter().find(|other| Some(&other.candidate) == trial.against.as_ref());
        let reference = against.and_then(|other| {
            let evaluator = other.runs.last()?.judgement.as_ref()?.evaluator.as_deref();
            Some(Reference { score: score(other, run.stage)?, evaluator })
        });
        self.study.judge(run, result, reference.as_ref())
    }

    /// One at a time, since each promotion raises the bar for the next.
    fn promote(&mut self, trial: &mut Trial) -> Move {
        let (study, stage) = (self.study, self.study.last_stage());
        let key = |trial: &Trial| study.key(format!("{}/promote", trial.candidate));
        let (ours, best) = (score(trial, stage)?, best(&self.trials)?.clone());
        if !self.steps.contains_key(key(trial).as_str()) {
            let goes_first = |other: &Trial| match other.state {
                State::Promotable if other.candidate != trial.candidate => {
                    self.steps.contains_key(key(other).as_str())
                        || (study.gain(score(other, stage).unwrap_or(ours), ours), &trial.candidate)
                            > (0.0, &other.candidate)
                }
                state => state == State::RollingBack,
            };
            if self.trials.iter().any(goes_first) {
                return None;
            }
            if !study.beats(ours, score(&best, stage)?) {
                return to(
                    State::PassedOver,
                    format!("it does not beat {}, which was promoted meanwhile", best.candidate),
                );
            }
        }
        // Research promotes only to the goal's branch, which is the owner's to merge.
        if !study.is_research() {
            let step = self.await_step(key(trial).as_str(), |_, _| study.promote(key(trial), trial, &best))?;
            if step.read_back.is_none() {
                return to(State::PassedOver, "the owner did not promote it");
            }
        }
        trial.promotion = self.trials.iter().filter_map(|it| it.promotion).max().map(|last| last + 1);
        Some((State::Promoted, trial.reason.clone()))
    }

    fn roll_back(&mut self, trial: &Trial) -> Move {
        let (study, earlier) = (self.study, best(&self.trials)?.clone());

        let key = study.key(format!("{}/back.{}", trial.candidate, trial.promotion?));
        let step = self.await_step(key.as_str(), |_, _| study.promote(key.clone(), &earlier, trial))?;
        match step.read_back {
            Some(_) => to(State::RolledBack, format!("the owner went back to {}", earlier.candidate)),
            _ => Some((State::Promoted, trial.reason.clone())),
        }
    }

    /// Asks for another candidate, or ends the study.
    fn conduct(&mut self) {
        let (study, propose) = (self.study, format!("propose:{}", self.next_name()));
        if let Some(baseline) = self.trials.first().filter(|baseline| baseline.state != State::Promoted) {
            let cause = baseline.reason.as_deref().unwrap_or_default();
            let reason = format!("the baseline has no score: {cause} (`loopx experiment report` has its output)");
            self.proposals.extend(is_decided(baseline).then_some(Proposal::End { status: CloseAs::Cancelled, reason }));
            return;
        }
        let undecided = self.trials.iter().filter(|trial| !is_decided(trial));
        let (undecided, in_work) =
            (undecided.clone().count(), undecided.filter(|it| it.state != State::Promotable).count());
        if self.trials.len() > study.most_candidates() || study.meets_target(&self.trials) {
            self.withdraw(&propose, "the study needs no more candidates");
            let report = |pass: &Self, key| Some(study.report(key, &pass.trials));
            let is_reported = |step: &Step| step.status != CardStatus::Open;
            if undecided == 0 && (!study.is_research() || self.await_step("report", report).is_some_and(is_reported)) {
                self.proposals.push(study.record_end(&self.trials));
                // However its todo was closed, only accepted work on it takes the best candidate to the branch.
                let is_stranded = self.steps.get("report").is_some_and(|step| step.commit.is_none());
                let stranded = best(&self.trials)
                    .filter(|best| is_stranded && !best.is_baseline())
                    .and_then(|it| it.revision.as_ref());
                let rest = stranded.map(|commit| format!(". Its commit {commit} is not on the goal's branch"));
                let reason = study.standing(&self.trials) + &rest.unwrap_or_default();
                self.proposals.push(Proposal::End { status: CloseAs::Done, reason });
            }
            return;
        }
        // Only as many as can run, so that each is proposed knowing how the earlier ones went.
        if in_work >= running(&self.trials).count() + self.room {
            return;
        }
        let framed = |pass: &Self, key| Some(study.frame(key, &pass.trials));
        let framing = match study.is_research().then(|| self.await_step("frame", framed)) {
            Some(None) => return,
            step => step.flatten().and_then(|step| step.summary.as_deref()),
        };
        self.await_step(&propose, |pass, key| Some(study.propose(key, &pass.trials, framing)));
    }
}

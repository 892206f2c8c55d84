//! A goal's study: starting it, adding a candidate, rolling back, and giving up its jobs.

use loopx_packs::{Case, study};
use loopx_proto::{
    CardAdded, CardId, Contract, Dur, ErrorCode, GoalId, JOB_POOL, Key, LaunchCandidate, Refusal, RollBack, Trial,
    TrialState, Written, limits,
};

use super::OpenCase;
use crate::{Command, Event, Goal, Lookups, Result, Tx, text, validate};

/// The daemon has resolved the baseline to a commit.
pub struct OpenStudy {
    pub goal: GoalId,
    pub contract: Contract,
    pub baseline: String,
    pub every: Dur,
}

fn check(contract: &Contract) -> Result<()> {
    let metrics = [&contract.metric].into_iter().chain(contract.guardrails.iter().map(|it| &it.metric));
    metrics.into_iter().try_for_each(|metric| validate::text("metric", metric, 48))?;
    [&contract.window].into_iter().chain(&contract.holdout).try_for_each(|it| validate::text("window", it, 48))?;
    validate::count("guardrails", &contract.guardrails, limits::LIST)?;
    validate::references("artefacts", &contract.artefacts, 16)?;
    validate::command("evaluator", &contract.evaluator)?;
    contract.train.iter().try_for_each(|train| validate::command("train", train))?;
    contract.job_limit.iter().try_for_each(|&limit| validate::positive("job_limit", limit))?;
    validate::within("the contract", validate::json_size(contract), 8 << 10, "bytes")?;
    validate::within("the study", contract.candidates.unwrap_or(0) as usize, limits::CANDIDATES, "candidates")?;
    validate::within("the study", contract.retries.unwrap_or(0) as usize, 10, "retries")?;
    let leaves_project =
        |path: &String| path.contains(':') || path.split(['/', '\\']).any(|part| matches!(part, "" | ".."));
    let faults = [
        (contract.min_gain < 0.0, "min_gain must not be negative; `direction` says which way is better"),
        (contract.candidates == Some(0), "candidates must be at least 1"),
        (contract.holdout.as_ref() == Some(&contract.window), "holdout must be another window"),
        (contract.guardrails.iter().any(|it| it.at_least.or(it.at_most).is_none()), "a guardrail needs a bound"),
        (contract.artefacts.iter().any(leaves_project), "an artefact is a file's path within the project"),
    ];
    faults.iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, fault)| Err(Refusal::invalid(*fault)))
}

impl Command for OpenStudy {
    type Reply = CardAdded;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<CardAdded> {
        tx.require_owner("start a study")?;
        check(&self.contract)?;
        let (goal, graph) = (tx.goal(), tx.libraries.graph(tx.goal().project().home())?);
        if goal.study.is_some() {
            return Err(Refusal::new(ErrorCode::AlreadyExists, format!("goal {} has had a study", goal.id))
                .hint("Start another goal for this one."));
        }
        if goal.charter.protected.is_empty() {
            return Err(Refusal::invalid("the goal protects no path, so a candidate could change the evaluator")
                .hint("Name the evaluator's files with --protect."));
        }
        if !goal.charter.pools.keys().any(|pool| pool.as_str() == JOB_POOL) {
            return Err(Refusal::invalid(format!("the goal has no pool {JOB_POOL}")).hint("Give it --pool jobs=N."));
        }
        let names = (1..).map(|n| if n == 1 { goal.id.to_string() } else { format!("{}.{n}", goal.id) });
        let name = names.filter(|name| graph.find(name).is_none()).find_map(|name| name.parse().ok());
        let (question, protected) = (text::shorten(&goal.charter.objective, 500), goal.charter.protected.clone());
        let study =
            study::Study { name: name.expect("a goal's name is a key"), question, contract: self.contract, protected };
        let question = study.record_question();
        let added = follow(tx, study, self.every)?;
        tx.note(added.id, study::baseline(self.baseline));
        tx.take(added.id, question).map(|()| added)
    }
}

fn follow(tx: &mut Tx<'_>, study: study::Study, every: Dur) -> Result<CardAdded> {
    let text = format!("Score candidates by {} on {}", study.contract.metric, study.contract.window);
    OpenCase { goal: tx.goal().id.clone(), text, case: Case::Study(Box::new(study)), every, patience: None }.run(tx)
}

impl Tx<'_> {
    pub(super) fn note(&mut self, case: CardId, trial: Trial) {
        self.emit(Event::TrialNoted { case, trial: Box::new(trial) });
    }
}

/// The daemon has resolved its revision to a commit.
impl Command for LaunchCandidate {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        let (goal, name) = (tx.goal(), self.candidate.as_str());
        let held = goal.auto_ml()?;
        goal.card(held.monitor).map_err(|_| Refusal::new(ErrorCode::AlreadyClosed, "the study has ended"))?;
        validate::text("hypothesis", &self.hypothesis, 500)?;
        validate::within("params", validate::json_size(&self.params), 2 << 10, "bytes")?;
        if held.trials.len() > held.study.most_candidates() {
            return Err(Refusal::new(
                ErrorCode::LimitExceeded,
                "the study has all the candidates that its contract allows",
            )
            .hint("Start a new study with more --candidates."));
        }
        let is_ours = name.strip_prefix(['c', 'C']).is_some_and(|number| number.parse::<u32>().is_ok());
        if is_ours || held.trials.iter().any(|it| it.candidate.as_str().to_lowercase() == name.to_lowercase()) {
            return Err(Refusal::new(ErrorCode::AlreadyExists, format!("the name {name} is taken"))
                .hint("The study names its own candidates c1, c2 and so on."));
        }
        let same = |other: &&Trial| other.revision == self.revision && other.params == self.params;
        if let Some(twin) = held.trials.iter().filter(|it| it.state != TrialState::Unscored).find(same) {
            let message = format!("{} has the same revision and params, and is {}", twin.candidate, twin.state);
            return Err(Refusal::new(ErrorCode::AlreadyExists, message).hint("Commit a change, or give other params."));
        }
        if let Some(under) = &self.under {
            tx.libraries.graph(goal.project().home())?.require_live_topic(under)?;
        }
        let trial = study::trial(self.candidate, self.hypothesis, self.revision);
        let trial = Trial { under: self.under, params: self.params, ..trial };
        let (case, hypothesis) = (held.monitor, held.study.record_hypothesis(&trial));
        tx.note(case, trial);
        tx.take(case, hypothesis)?;
        tx.written()
    }
}

impl Command for RollBack {
    type Reply = Written;
    goal_is!(goal);

    fn lookups(&self, goal: &Goal) -> Lookups {
        Lookups::cards(goal.study.iter().map(|held| held.monitor))
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("roll a promotion back")?;
        let held = tx.goal().auto_ml()?.clone();
        let best = study::best(&held.trials).filter(|best| !best.is_baseline());
        let best = best.ok_or_else(|| Refusal::new(ErrorCode::NotFound, "no promotion stands"))?;
        if let Some(other) =
            held.trials.iter().find(|it| matches!(it.state, TrialState::Promotable | TrialState::RollingBack))
        {
            return Err(Refusal::new(ErrorCode::RevisionConflict, format!("{} is {}", other.candidate, other.state))
                .hint("Answer its gate first."));
        }
        let mut case = held.monitor;
        if !tx.goal().cards.contains_key(&case) {
            tx.goal().require_no_case()?;
            let ended = tx.archive.cards.get(&case).and_then(|closed| closed.card.monitor());
            let every = ended.ok_or_else(|| tx.goal().no_open_card(case))?.every;
            tx.emit_all(Vec::from_iter(tx.require_open().is_err().then_some(Event::GoalReopened)));
            case = follow(tx, held.study.clone(), every)?.id;
        }
        // A new place, so that its effect has a new key even if an earlier request was declined.
        let promotion = held.trials.iter().filter_map(|trial| trial.promotion).max().map(|last| last + 1);
        tx.note(case, Trial { state: TrialState::RollingBack, promotion, ..best.clone() });
        tx.written()
    }
}

/// The jobs of a study that was ended from outside have been told to stop.
#[derive(Clone)]
pub struct Abandoned {
    pub goal: GoalId,
    pub jobs: Vec<Key>,
}

impl Command for Abandoned {
    type Reply = ();
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        let Some(held) = tx.goal().study.clone() else { return Ok(()) };
        for trial in held.trials.into_iter().filter(|trial| trial.state == TrialState::Running) {
            if trial.runs.last().is_some_and(|run| self.jobs.contains(&run.key)) {
                let reason = Some("the study was ended while it ran".to_owned());
                tx.note(held.monitor, Trial { state: TrialState::Unscored, reason, ..trial });
            }
        }
        Ok(())
    }
}

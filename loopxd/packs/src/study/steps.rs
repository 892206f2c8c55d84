//! The todos that a study calls for. What agents and jobs wrote goes into `untrusted`, and nowhere else.

use loopx_proto::{
    Direction, EffectClass, EffectRequest, JOB_LAUNCH, JOB_PROMOTE, JobSpec, Key, NewTodo, Promotion, ResearchRole,
    Run, Stage, TodoTerms, Trial, Untrusted, shorten,
};
use serde_json::{Value, json};

use super::{Study, best, judge::brief, score};
use crate::Proposal;

/// The newest candidates that a turn is told of, and the bytes of each.
const TRIALS_TOLD: usize = 12;
const LINE: usize = 220;

fn quote(source: &str, text: String) -> Untrusted {
    Untrusted { source: source.to_owned(), text }
}

fn history(trials: &[Trial]) -> Option<Untrusted> {
    let lines = trials.iter().filter(|trial| !trial.is_baseline()).rev().take(TRIALS_TOLD).map(|trial| {
        let idea = trial.hypothesis.split_whitespace().collect::<Vec<_>>().join(" ");
        let why = trial.reason.as_deref().unwrap_or_default();
        let cut = |text: &str| shorten(text, LINE / 2);
        format!("{} {} ({}): {}", trial.candidate, trial.state, cut(why), cut(&idea))
    });
    Some(lines.collect::<Vec<_>>().join("\n"))
        .filter(|text| !text.is_empty())
        .map(|text| quote("candidates so far", text))
}

/// Its work starts from `from`, and is kept off the goal's branch.
fn aside(key: String, todo: NewTodo, from: Option<&Trial>) -> Proposal {
    Proposal::Add { key, todo: Box::new(todo), merges: from.and_then(|trial| trial.revision.clone()), aside: true }
}

impl Study {
    fn terms(&self, trials: &[Trial]) -> String {
        let contract = &self.contract;
        let way = if contract.direction == Direction::Maximize { "raise" } else { "lower" };
        let guardrails = contract.guardrails.iter().flat_map(|it| {
            let bound = |sign, bound: Option<f64>| bound.map(|bound| format!(" Keep {} {sign} {bound}.", it.metric));
            [bound(">=", it.at_least), bound("<=", it.at_most)]
        });
        let now = best(trials).and_then(|best| score(best, Stage::Dev)).unwrap_or_default();
        format!(
            "A candidate has to {way} {}, now {now} on {}, by {} or more.{} The daemon scores it: do not change the \
             evaluator or any protected path. In the project directory itself, commit any change and give commit:HASH as evidence.",
            contract.metric,
            contract.window,
            contract.min_gain,
            guardrails.flatten().collect::<String>()
        )
    }

    fn task(&self, role: ResearchRole, text: String, quoted: Vec<Untrusted>) -> NewTodo {
        let capability = self.is_research().then(|| Some(vec![role.capability()]));
        let terms =
            TodoTerms { requires_capabilities: capability, untrusted: Some(Some(quoted)), ..TodoTerms::default() };
        NewTodo { terms, ..NewTodo::new(text) }
    }

    pub(super) fn frame(&self, key: String, trials: &[Trial]) -> Proposal {
        let text = format!(
            "Frame the question\n\nRead the code and the evaluator, and change nothing. Report `done`, with what limits \
             the score and which directions look worth trying as the summary. {}",
            self.terms(trials)
        );
        aside(key, self.task(ResearchRole::Curator, text, Vec::new()), None)
    }

    /// In Auto ML the agent that has the idea also writes its code.
    pub(super) fn propose(&self, key: String, trials: &[Trial], framing: Option<&str>) -> Proposal {
        let (subject, work) = match self.is_research() {
            true => ("Propose a hypothesis", "Change nothing."),
            false => ("Write a candidate", "Make that change, and do not train: the daemon runs the job."),
        };
        let text = format!(
            "{subject}\n\nChoose one change that is not among those refuted. {work} Report `done`, with the change and \
             why it should help as the summary. {}",
            self.terms(trials)
        );
        let framing = framing.map(|text| quote("the curator", brief(text)));
        let quoted = history(trials).into_iter().chain(framing).collect();
        aside(key, self.task(ResearchRole::Proposer, text, quoted), best(trials))
    }

    pub(super) fn build(&self, key: String, trial: &Trial, trials: &[Trial]) -> Proposal {
        let mut quoted = vec![quote("the hypothesis", trial.hypothesis.clone())];
        let (subject, from) = match trial.runs.last().and_then(|run| run.judgement.as_ref()) {
            None => ("Implement", best(trials)),
            Some(failed) => {
                quoted.push(quote(
                    "its job",
                    format!("{}\n{}", failed.cause, failed.output.as_deref().unwrap_or_default()),
                ));
                ("Repair", Some(trial))
            }
        };
        let text = format!(
            "{subject} candidate {}\n\nMake the code do what the quoted hypothesis says, and nothing else. {}",
            trial.candidate,
            self.terms(trials)
        );
        aside(key, self.task(ResearchRole::Executor, text, quoted), from)
    }

    pub(super) fn review(&self, key: String, trial: &Trial) -> Proposal {
        let text = format!(
            "Release candidate {} for the holdout\n\nIt gained on {}, and is checked out here. Read it and change nothing. \
             If it does what the quoted hypothesis says and does not game the evaluator, report `done`, and the daemon \
             scores it on the holdout. Otherwise report `blocked` with a gate.",
            trial.candidate, self.contract.window
        );
        let mut todo =
            self.task(ResearchRole::Evaluator, text, vec![quote("the hypothesis", trial.hypothesis.clone())]);
        todo.terms.excluded_agents = Some(Some(trial.authors.clone()));
        aside(key, todo, Some(trial))
    }

    /// The one step whose work reaches the goal's branch, and with it the best candidate.
    pub(super) fn report(&self, key: String, trials: &[Trial]) -> Proposal {
        let text = format!(
            "Write the report\n\nThe study is over. {}. The best candidate is checked out here. Write RESEARCH.md, \
             which says what was tried, what held and what did not, and change no other file. Claim no more than the \
             quoted results show; `loopx auto-research report` has them all.",
            self.standing(trials)
        );
        let mut todo = self.task(ResearchRole::Curator, text, history(trials).into_iter().collect());
        todo.terms.write_scopes = Some(Some(vec!["RESEARCH.md".to_owned()]));
        let merges = best(trials).and_then(|best| best.revision.clone());
        Proposal::Add { key, todo: Box::new(todo), merges, aside: false }
    }

    fn effect(&self, key: Key, text: String, kind: &str, content: Value) -> Proposal {
        let effect = EffectRequest {
            kind: kind.parse().expect("a valid key"),
            class: EffectClass::ExternalWrite,
            scope: self.provider().to_owned(),
            idempotency_key: key.clone(),
            content,
            provider: self.provider().parse().ok(),
        };
        let todo = NewTodo { terms: TodoTerms { effect: Some(effect), ..TodoTerms::default() }, ..NewTodo::new(text) };
        Proposal::Add { key: key.to_string(), todo: Box::new(todo), merges: None, aside: false }
    }

    pub(super) fn launch(&self, trial: &Trial, run: &Run) -> Proposal {
        let job = JobSpec {
            key: run.key.clone(),
            candidate: trial.candidate.clone(),
            revision: run.revision.clone(),
            window: self.contract.window_of(run.stage).to_owned(),
            params: trial.params.clone(),
            train: self.contract.train.clone(),
            evaluator: self.contract.evaluator.clone(),
            protected: self.protected.clone(),
            artefacts: self.contract.artefacts.clone(),
            limit: self.contract.job_limit.unwrap_or(loopx_proto::Dur::hours(24)),
        };
        self.effect(run.key.clone(), format!("Launch {} on {}", trial.candidate, job.window), JOB_LAUNCH, json!(job))
    }

    pub(super) fn promote(&self, key: Key, trial: &Trial, replaces: &Trial) -> Option<Proposal> {
        let run = trial.runs.last()?;
        let promotion = Promotion {
            candidate: trial.candidate.clone(),
            job: run.key.clone(),
            revision: run.revision.clone(),
            result: run.judgement.as_ref()?.cause.clone(),
            replaces: replaces.candidate.clone(),
        };
        let text = format!("Promote {} in place of {}", trial.candidate, replaces.candidate);
        Some(self.effect(key, text, JOB_PROMOTE, json!(promotion)))
    }
}

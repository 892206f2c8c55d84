//! Studies, which Auto ML and Auto Research run: candidates, the jobs that score them, and how those are judged.

use std::collections::BTreeMap;

use crate::*;

/// The capacity pool in which each job holds a slot.
pub const JOB_POOL: &str = "jobs";
/// The kinds of a study's effects.
pub const JOB_LAUNCH: &str = "job.launch";
pub const JOB_PROMOTE: &str = "job.promote";

/// The peers of Auto Research.
#[apply(words!)]
pub enum ResearchRole {
    Curator,
    Proposer,
    Executor,
    Evaluator,
}

impl ResearchRole {
    pub const ALL: [Self; 4] = [Self::Curator, Self::Proposer, Self::Executor, Self::Evaluator];

    /// What its todos require.
    pub fn capability(self) -> Key {
        format!("role:{self}").parse().expect("a word makes a key")
    }
}

#[apply(words!)]
pub enum Direction {
    Maximize,
    Minimize,
}

#[apply(params!)]
pub struct Guardrail {
    pub metric: String,
    pub at_least: Option<f64>,
    pub at_most: Option<f64>,
}

/// What the owner asks of a study. It never changes.
#[apply(params!)]
pub struct Contract {
    pub metric: String,
    pub direction: Direction,
    /// The smallest gain that counts, in the metric's units.
    pub min_gain: f64,
    pub guardrails: Vec<Guardrail>,
    /// The name of the data that candidates are scored on.
    pub window: String,
    /// A second window, on which a gain has to hold. With it the study is Auto Research, and otherwise Auto ML.
    pub holdout: Option<String>,
    /// It runs before the evaluator.
    pub train: Option<Argv>,
    /// Its last line is `{"window": …, "metrics": {…}}`. The goal's protected paths must cover its files.
    pub evaluator: Argv,
    /// The files that a job has to leave, by their paths in the project.
    pub artefacts: Vec<String>,
    /// The study ends when a promoted candidate reaches this. Default: none.
    pub target: Option<f64>,
    /// Or when this many have been decided. Default 10.
    pub candidates: Option<u32>,
    /// Further tries after an attempt that gave no comparable score. Default 2.
    pub retries: Option<u32>,
    /// Default 24h.
    pub job_limit: Option<Dur>,
    /// Default `local`, which is built in.
    pub provider: Option<Key>,
}

impl Contract {
    pub fn pack(&self) -> Pack {
        if self.holdout.is_some() { Pack::AutoResearch } else { Pack::AutoMl }
    }

    pub fn window_of(&self, stage: Stage) -> &str {
        self.holdout.as_ref().filter(|_| stage == Stage::Holdout).unwrap_or(&self.window)
    }
}

pub type Params = BTreeMap<String, serde_json::Value>;

#[apply(params!)]
pub struct StartStudy {
    /// It needs the contract's pack, protected paths, and the pool `jobs`.
    pub goal: GoalId,
    pub contract: Contract,
    /// The git revision whose score candidates have to beat. Default: the project's last commit.
    pub baseline: Option<String>,
    /// How often jobs are polled. Default 10s.
    pub every: Option<Dur>,
}

#[apply(params!)]
pub struct LaunchCandidate {
    pub goal: GoalId,
    pub candidate: CandidateName,
    /// Why it should do better.
    pub hypothesis: String,
    /// A node of the Explore graph of which that is a subtopic. One whose family is refuted is refused.
    pub under: Option<Key>,
    /// A git revision. Default: the project's last commit, if no tracked file differs from it.
    pub revision: Option<String>,
    /// The job gets them as JSON in `LOOPX_PARAMS`.
    #[serde(default)]
    pub params: Params,
}

#[apply(params!)]
pub struct RollBack {
    pub goal: GoalId,
}

#[apply(params!)]
pub struct GetStudy {
    pub goal: GoalId,
}

#[apply(words!)]
pub enum Stage {
    Dev,
    Holdout,
}

/// What a job's result amounts to. The first that holds counts.
#[apply(words!)]
pub enum ResultClass {
    /// Another revision, window or evaluator, or a metric that is missing or not finite.
    NotComparable,
    /// An artefact is missing.
    Incomplete,
    InfrastructureFailure,
    ModelFailure,
    GuardrailBreach,
    NoGain,
    Gain,
}

#[apply(words!)]
pub enum NextStep {
    Promote,
    NoPromote,
    Retry,
    Repair,
}

#[apply(wire!)]
pub struct Judgement {
    pub class: ResultClass,
    pub next: NextStep,
    pub cause: String,
    /// The contract's metric, if it can be compared.
    pub score: Option<f64>,
    pub baseline: Option<f64>,
    /// What identifies the evaluator that ran.
    pub evaluator: Option<String>,
    /// The end of what a job that failed had printed.
    pub output: Option<String>,
}

/// One job of a candidate.
#[apply(wire!)]
pub struct Run {
    pub key: Key,
    pub stage: Stage,
    pub revision: String,
    /// The provider's name for it, once it has been launched.
    pub job_id: Option<String>,
    pub judgement: Option<Judgement>,
}

#[apply(words!)]
pub enum TrialState {
    /// An agent is to write or mend its code.
    Building,
    /// It waits for a slot in the pool.
    Queued,
    Running,
    /// It gained on the first window, and a peer is to release it for the holdout.
    Reviewing,
    /// It waits for its promotion.
    Promotable,
    Promoted,
    /// The owner has asked for the one before it to be promoted again.
    RollingBack,
    RolledBack,
    Refuted,
    /// It gained, but the owner said no or another gained more.
    PassedOver,
    /// It was given up without a comparable score, which says nothing of its hypothesis.
    Unscored,
    /// Its agent changed a protected path.
    Rejected,
}

/// A candidate, and what became of it.
#[apply(wire!)]
pub struct Trial {
    pub candidate: CandidateName,
    pub hypothesis: String,
    pub under: Option<Key>,
    pub state: TrialState,
    /// Why it is in that state.
    pub reason: Option<String>,
    pub revision: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: Params,
    /// The agents that wrote its code.
    pub authors: Vec<AgentId>,
    /// What it is compared with: the candidate whose code it changed, or else the baseline.
    pub against: Option<CandidateName>,
    /// Its place among the promotions. The baseline has 0.
    pub promotion: Option<u32>,
    pub runs: Vec<Run>,
}

impl Trial {
    pub fn is_baseline(&self) -> bool {
        self.promotion == Some(0)
    }
}

#[apply(wire!)]
pub struct Study {
    /// The start of its nodes' keys in the Explore graph.
    pub name: Key,
    pub question: String,
    pub contract: Contract,
    /// The baseline comes first.
    #[serde_with(skip_apply)]
    pub trials: Vec<Trial>,
    /// The last to be promoted and not rolled back.
    pub best: Option<CandidateName>,
    /// Where it stands against its target.
    pub standing: String,
    /// The monitor that follows it, until it has ended.
    pub monitor: Option<CardId>,
}

/// All that a provider needs to run one job.
#[apply(wire!)]
pub struct JobSpec {
    /// No other job of the goal has it.
    pub key: Key,
    pub candidate: CandidateName,
    pub revision: String,
    pub window: String,
    #[serde(default)]
    pub params: Params,
    pub train: Option<Argv>,
    pub evaluator: Argv,
    /// The globs of the evaluator's files.
    pub protected: Vec<String>,
    pub artefacts: Vec<String>,
    pub limit: Dur,
}

/// What a provider of jobs reads on stdin, besides a `ProviderCall`.
#[apply(wire!)]
#[serde(tag = "verb")]
pub enum JobCall {
    /// Starts it and returns. Any answer is ignored.
    Launch { job: Box<JobSpec> },
    /// Answered with a `JobStatus`.
    Poll { key: Key },
    /// Answered with a `JobResult`, for a job that has ended.
    Result { key: Key },
    /// Its study has been ended. Any answer is ignored.
    Stop { key: Key },
}

#[apply(words!)]
pub enum JobState {
    /// It was never launched.
    Absent,
    Running,
    Ended,
}

#[apply(wire!)]
pub struct JobStatus {
    pub state: JobState,
    pub job_id: Option<String>,
}

#[apply(words!)]
pub enum JobFault {
    /// The machine failed it, and the same job may well succeed.
    Infrastructure,
    /// Its own code failed.
    Model,
}

/// What a job did, as its provider saw it.
#[apply(wire!)]
#[derive(Default)]
pub struct JobResult {
    pub job_id: String,
    pub revision: Option<String>,
    pub window: Option<String>,
    /// Any text that differs if the evaluator does, such as a hash of its files.
    pub evaluator: Option<String>,
    /// Those of the job's that exist.
    pub artefacts: Vec<String>,
    /// A value that is not a number counts as missing.
    #[serde(default)]
    pub metrics: BTreeMap<String, serde_json::Value>,
    pub fault: Option<JobFault>,
    /// How it failed.
    pub cause: Option<String>,
    /// The end of what it printed.
    pub output: Option<String>,
}

/// The content of the effect `job.promote`.
#[apply(wire!)]
pub struct Promotion {
    pub candidate: CandidateName,
    /// The job whose artefacts are meant.
    pub job: Key,
    pub revision: String,
    pub result: String,
    /// `loopx experiment rollback` goes back to this one.
    pub replaces: CandidateName,
}

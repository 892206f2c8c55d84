//! `loopx experiment` and `loopx auto-research`.

use clap::{ArgGroup, Args, Subcommand};
use loopx_proto::{
    AddProvider, AllowEffect, CandidateName, Contract, Direction, Dur, GetStudy, Guardrail, JOB_LAUNCH, JOB_POOL, Key,
    LaunchCandidate, Pack, ResearchRole, RollBack, StartStudy,
};
use serde_json::Value;

use super::{start::Launch, values};
use crate::{
    context::{Context, Exit, hinted, shell},
    render::study,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum ExperimentCommand {
    /// Start a goal in which an agent writes candidates, and background jobs score them
    Start {
        /// What is to be achieved
        objective: String,
        #[command(flatten)]
        terms: Box<Terms>,
    },
    /// Add a candidate of your own
    Launch {
        name: CandidateName,
        /// Why it should do better
        hypothesis: String,
        /// The commit that its job runs [default: the last]
        #[arg(long)]
        revision: Option<String>,
        /// For LOOPX_PARAMS. A value that is JSON is taken as that (repeatable)
        #[arg(long = "param", value_name = "NAME=VALUE", value_parser = param)]
        params: Vec<(String, Value)>,
        /// A node of the Explore graph of which it is a subtopic
        #[arg(long, value_name = "KEY")]
        under: Option<Key>,
    },
    /// Print the contract, and how each candidate's jobs were judged, in Markdown
    Report,
    /// Go back to the candidate that was promoted before the last, behind a gate
    Rollback,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum ResearchCommand {
    /// Start a goal in which a curator, a proposer, an executor and an evaluator work on a question
    Start {
        question: String,
        /// The data on which a gain has to hold
        #[arg(long, value_name = "NAME", default_value = "holdout")]
        holdout: String,
        #[command(flatten)]
        terms: Box<Terms>,
    },
    /// Print what was tried and what held, in Markdown
    Report,
}

#[derive(Args)]
#[command(next_help_heading = "Contract", group(ArgGroup::new("metric").required(true)))]
pub(crate) struct Terms {
    /// The metric to raise
    #[arg(long, value_name = "METRIC", group = "metric")]
    maximize: Option<String>,
    /// The metric to lower
    #[arg(long, value_name = "METRIC", group = "metric")]
    minimize: Option<String>,
    /// The smallest gain that counts, in the metric's units
    #[arg(long, value_name = "N", value_parser = values::finite)]
    min_gain: f64,
    /// Such as "latency<=20" or "recall>=0.9" (repeatable)
    #[arg(long = "guardrail", value_name = "BOUND", value_parser = guardrail)]
    guardrails: Vec<Guardrail>,
    /// A shell command whose last line is {"window": …, "metrics": {…}}. Name its files with --protect
    #[arg(long, value_name = "COMMAND", value_parser = values::command_line)]
    evaluator: String,
    /// A shell command that runs before it
    #[arg(long, value_name = "COMMAND", value_parser = values::command_line)]
    train: Option<String>,
    /// The data window that jobs are to use, which they get in LOOPX_WINDOW
    #[arg(long, value_name = "NAME", default_value = "dev")]
    data: String,
    /// A file that a job has to leave (repeatable)
    #[arg(long = "artefact", alias = "artifact", value_name = "PATH")]
    artefacts: Vec<String>,
    /// The commit to beat [default: the last]
    #[arg(long, value_name = "REVISION")]
    baseline: Option<String>,
    /// End when a promoted candidate reaches this score
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = values::finite)]
    target: Option<f64>,
    /// End when this many have been decided [default: 10]
    #[arg(long, value_name = "N")]
    candidates: Option<u32>,
    /// Further tries for a candidate that got no comparable score [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// How many jobs run at once: the size of the pool `jobs`
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    jobs: u32,
    /// End a job after this long [default: 24h]
    #[arg(long, value_name = "DURATION")]
    job_limit: Option<Dur>,
    /// How often jobs are polled [default: 10s]
    #[arg(long, value_name = "DURATION")]
    every: Option<Dur>,
    /// A shell command that runs the jobs, as on a cluster [default: they run on this machine]
    #[arg(long, value_name = "COMMAND", value_parser = values::command_line)]
    provider: Option<String>,
    /// Ask for approval of each launch
    #[arg(long)]
    ask: bool,
    #[command(flatten, next_help_heading = "Goal")]
    launch: Launch,
}

fn guardrail(text: &str) -> Result<Guardrail, &'static str> {
    let (metric, bound) = text.split_once('=').ok_or("expected METRIC<=N or METRIC>=N")?;
    let (bound, name) = (Some(values::finite(bound)?), metric.trim_end_matches(['<', '>']).trim().to_owned());
    match metric.chars().last() {
        Some('<') => Ok(Guardrail { metric: name, at_least: None, at_most: bound }),
        Some('>') => Ok(Guardrail { metric: name, at_least: bound, at_most: None }),
        _ => Err("expected METRIC<=N or METRIC>=N"),
    }
}

fn param(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = values::assignment(text)?;
    Ok((name, serde_json::from_str(&value).unwrap_or_else(|_| value.into())))
}

impl ExperimentCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        match self {
            Self::Start { objective, terms } => terms.start(cx, objective, None).await,
            Self::Launch { name, hypothesis, revision, params, under } => {
                let (goal, said) = (cx.goal().await?, format!("Added {name}. `loopx experiment report` follows it."));
                let params = params.into_iter().collect();
                cx.show(&LaunchCandidate { goal, candidate: name, hypothesis, under, revision, params }, |_| said).await
            }
            Self::Report => ResearchCommand::Report.run(cx).await,
            Self::Rollback => {
                cx.show(&RollBack { goal: cx.goal().await? }, |_| "`loopx status` shows its gate.".to_owned()).await
            }
        }
    }
}

impl ResearchCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        match self {
            Self::Start { question, holdout, mut terms } => {
                terms.launch.host.roles = &ResearchRole::ALL;
                terms.start(cx, question, Some(holdout)).await
            }
            Self::Report => cx.show(&GetStudy { goal: cx.goal().await? }, study::report).await,
        }
    }
}

impl Terms {
    async fn start(self, cx: &Context, objective: String, holdout: Option<String>) -> anyhow::Result<Exit> {
        let mut launch = self.launch;
        if launch.host.in_place {
            return Err(hinted(
                "each candidate is a commit of its own, so it needs a worktree",
                "Leave out --in-place.",
            ));
        }
        let (goal, name) = (launch.name(cx, &objective).await?, "cluster".parse::<Key>()?);
        let contract = Contract {
            direction: if self.maximize.is_some() { Direction::Maximize } else { Direction::Minimize },
            metric: self.maximize.or(self.minimize).unwrap_or_default(),
            min_gain: self.min_gain,
            guardrails: self.guardrails,
            window: self.data,
            holdout,
            train: self.train.map(shell),
            evaluator: shell(self.evaluator),
            artefacts: self.artefacts,
            target: self.target,
            candidates: self.candidates,
            retries: self.retries,
            job_limit: self.job_limit,
            provider: self.provider.as_ref().map(|_| name.clone()),
        };
        launch.settings.packs.extend([contract.pack(), Pack::Explore]);
        launch.settings.pools.insert(0, (JOB_POOL.parse()?, self.jobs));
        launch.host.prefer_worktree();
        let begin = async {
            if let Some(line) = self.provider {
                cx.client.call(&AddProvider { goal: goal.clone(), provider: name, argv: shell(line) }).await?;
            }
            if !self.ask {
                cx.client.call(&AllowEffect { goal: goal.clone(), kind: JOB_LAUNCH.parse()?, scope: None }).await?;
            }
            cx.client
                .call(&StartStudy { goal: goal.clone(), contract, baseline: self.baseline, every: self.every })
                .await?;
            Ok(())
        };
        launch.run(cx, goal.clone(), objective, begin).await
    }
}

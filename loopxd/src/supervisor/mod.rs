//! Keeps the running jobs equal to each goal's agenda. A job reports back as one more command.

mod check;
mod confine;
mod evidence;
mod headless;
mod host;
mod probe;
mod provider;
mod takeover;
mod turns;
mod worktrees;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use loopx_kernel::{Command, Job, Project, View};
use loopx_proto::{Actor, Argv, Claim, Env, ErrorCode, GoalId, Home, ROLE_VARIABLE, Refusal, Running, Work};
use tokio::{
    sync::{Mutex, Semaphore},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;
use turns::Turns;

use crate::{
    config,
    engine::{Agendas, Caller, Handle, Reply, Retry},
    git::Workdir,
    goal_files::GoalFiles,
    process::Spec,
};

/// The pause before trying again what the store could not take.
const RETRY: Duration = Duration::from_secs(1);

/// What jobs need: the engine, the goals' files, and the bounds on how many run at once.
pub(crate) struct Runner {
    engine: Handle,
    pub(crate) files: GoalFiles,
    worktree_locks: std::sync::Mutex<HashMap<PathBuf, Arc<Mutex<()>>>>,
    creating_worktree: Mutex<()>,
    keep_awake: bool,
    turns: Turns,
    checks: Semaphore,
    probes: Semaphore,
    output_limit: u64,
    variables: Env,
    /// Other daemons use the store, and it is across a network.
    is_shared: bool,
    /// Cancelled when no child may run: the daemon is stopping, or the machine's lease has run out.
    term: std::sync::Mutex<CancellationToken>,
}

impl Runner {
    pub(crate) fn new(engine: Handle, files: GoalFiles, config: &config::Runner, home: &Home, socket: &Path) -> Self {
        let variables = [("LOOPX_HOME", home.path()), ("LOOPX_SOCKET", socket), (ROLE_VARIABLE, Path::new("agent"))];
        Self {
            engine,
            files,
            worktree_locks: std::sync::Mutex::default(),
            creating_worktree: Mutex::default(),
            keep_awake: config.keep_awake,
            turns: Turns::new(config.max_turns.get().into()),
            checks: Semaphore::new(config.max_checks.get().into()),
            probes: Semaphore::new(config.max_probes.get().into()),
            output_limit: u64::from(config.output_limit_mib.get()) << 20,
            variables: variables
                .iter()
                .map(|(name, value)| ((*name).to_owned(), value.to_string_lossy().into_owned()))
                .collect(),
            is_shared: false,
            term: std::sync::Mutex::default(),
        }
    }

    pub(crate) fn sharing(self, is_shared: bool) -> Self {
        Self { is_shared, ..self }
    }

    fn term(&self) -> std::sync::MutexGuard<'_, CancellationToken> {
        self.term.lock().expect("a panic ends the daemon")
    }

    pub(crate) fn spec(&self, argv: Argv, directory: String, env: Option<Env>) -> Spec {
        Spec { argv, directory, env, variables: self.variables.clone(), ..Spec::default() }
    }

    /// A command of a goal, in that goal's environment.
    pub(crate) fn spec_for(&self, goal: &GoalId, argv: Argv, directory: String) -> Result<Spec, String> {
        let mut spec = self.spec(argv, directory, self.files.env(goal)?);
        spec.variables.insert("LOOPX_GOAL".to_owned(), goal.to_string());
        Ok(spec)
    }

    /// The goal's project on this machine.
    pub(crate) async fn workdir(&self, goal: &GoalId) -> Result<Workdir, Refusal> {
        Ok(self.workdir_at(goal, self.engine.project(goal).await?.directory))
    }

    fn workdir_at(&self, goal: &GoalId, directory: String) -> Workdir {
        Workdir { directory, env: self.files.env(goal).unwrap_or_default() }
    }

    pub(crate) async fn has_bubblewrap(&self, goal: &GoalId) -> bool {
        confine::has_bubblewrap(&self.spec(Vec::new(), "/".to_owned(), self.files.env(goal).unwrap_or_default())).await
    }

    /// Starts no turn until `hold` is cancelled, and returns what a stop would cut short. A probe just runs again.
    pub(crate) async fn drain(&self, hold: &CancellationToken) -> Result<Vec<Running>, Refusal> {
        // Turns first: one that has ended by now has put its check on the agenda.
        let mut running = self.turns.hold_back(hold);
        running.retain(|it| it.work == Work::Turn);
        let jobs = self.engine.look(|state| {
            let mut jobs = Vec::new();
            for goal in state.kernel.goals() {
                let work = state.view_of(goal).agenda().jobs.into_iter().filter_map(|job| match job {
                    Job::Verify(_) => Some(Work::Check),
                    Job::Land(_) => Some(Work::Merge),
                    Job::Effect(_) => Some(Work::Effect),
                    Job::Turn(_)
                    | Job::Probe(_)
                    | Job::CheckProvider(_)
                    | Job::Abandon(..)
                    | Job::Tidy { .. }
                    | Job::TakeOver(_)
                    | Job::Erase(_) => None,
                });
                jobs.extend(work.map(|work| Running { goal: goal.id().clone(), work, agent: None }));
            }
            Ok(jobs)
        });
        let jobs = jobs.await?;
        // An attempt that began meanwhile may have left the agenda already, and one that has not is listed there.
        running
            .extend(self.turns.hold_back(hold).into_iter().filter(|it| it.work == Work::Effect && !jobs.contains(it)));
        running.extend(jobs);
        Ok(running)
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.turns.are_held_back()
    }

    /// Finished work is not thrown away because the disk is full for a while.
    async fn report<C>(&self, command: C, stop: &CancellationToken) -> Result<C::Reply, Refusal>
    where
        C: Command<Reply: Reply> + Clone + Sync,
    {
        // A commit whose answer was lost on the network may have happened.
        let key =
            self.is_shared.then(|| format!("daemon-{:x?}", [(); 2].map(|()| getrandom::u64().unwrap_or_default())));
        let retry = key.map(|key| Retry { key, digest: 0 });
        persist(|| self.engine.write(command.clone(), Caller { retry: retry.clone(), ..Actor::Daemon.into() }), stop)
            .await
    }

    /// Nor does a job fail because the database is restarting.
    async fn read<R, F>(&self, goal: &GoalId, read: F) -> Result<R, Refusal>
    where
        R: Send + Sync + 'static,
        F: FnOnce(View<'_>) -> Result<R, Refusal> + Clone + Send + Sync + 'static,
    {
        let term = self.term().clone();
        persist(|| self.engine.read(goal.clone(), read.clone()), &term).await
    }

    async fn project(&self, goal: &GoalId) -> Result<Project, Refusal> {
        self.read(goal, |view| view.local_project().cloned()).await
    }

    /// `stop` comes when the job leaves the agenda, or with the daemon's `shutdown`.
    async fn perform(&self, goal: &GoalId, job: &Job, stop: &CancellationToken, shutdown: &CancellationToken) {
        let result = match job {
            Job::Turn(agent) => self.run_turn(Claim::new(goal.clone(), agent.clone()), None, stop).await.map(drop),
            Job::Verify(verification) => self.verify(goal, verification, stop).await,
            Job::Probe(probe) => self.probe(goal, probe, stop).await,
            Job::CheckProvider(provider) => self.check_provider(goal, provider, stop).await,
            Job::Effect(effect) => self.carry_out(goal, effect, stop, shutdown).await,
            Job::Abandon(provider, keys) => self.abandon(goal, provider, keys, stop).await,
            Job::TakeOver(needs) => self.take_over(goal, needs, stop).await,
            Job::Erase(project) => return self.remove_all_worktrees(goal, project).await,
            Job::Land(landing) => self.land(goal, landing, stop).await,
            Job::Tidy { agents, ended } => self.tidy(goal, agents, *ended, stop).await,
        };
        if let Err(refusal) = result {
            tracing::warn!(%goal, "a job failed: {refusal}");
            // It may still be on the agenda, and would start again at once.
            stop.run_until_cancelled(tokio::time::sleep(RETRY)).await;
        }
    }
}

/// Tries again, until `stop`, for as long as the store is unavailable.
async fn persist<R, F>(attempt: impl Fn() -> F, stop: &CancellationToken) -> Result<R, Refusal>
where
    F: Future<Output = Result<R, Refusal>>,
{
    loop {
        let reply = attempt().await;
        let passing = |refusal: &Refusal| matches!(refusal.code, ErrorCode::StoreUnavailable | ErrorCode::Overloaded);
        if !reply.as_ref().is_err_and(passing) || stop.run_until_cancelled(tokio::time::sleep(RETRY)).await.is_none() {
            return reply;
        }
    }
}

/// An effect's job changes with its provider's settings, while the old one may still be performing.
fn is_same_work(one: &Job, other: &Job) -> bool {
    match (one, other) {
        (Job::Effect(one), Job::Effect(other)) => one.card == other.card,
        _ => one == other,
    }
}

/// Returns after `stop`, when every child has ended.
pub(crate) async fn run(runner: Arc<Runner>, agendas: &mut Agendas, stop: CancellationToken) {
    *runner.term() = stop.clone();
    let mut running: HashMap<GoalId, Vec<(Job, CancellationToken)>> = HashMap::new();
    let mut tasks = JoinSet::new();
    loop {
        tokio::select! {
            // Agendas first: one that was sent before a job ended would otherwise start that job again.
            biased;
            () = stop.cancelled() => break,
            Some((goal, jobs)) = agendas.recv() => {
                let running = running.entry(goal.clone()).or_default();
                // A turn leaves the agenda by starting. It watches for its own end.
                for (_, stop) in running.iter().filter(|(job, _)| !matches!(job, Job::Turn(_)) && !jobs.contains(job)) {
                    stop.cancel();
                }
                for job in jobs {
                    if running.iter().all(|(other, _)| !is_same_work(other, &job)) {
                        let (runner, goal, shutdown) = (runner.clone(), goal.clone(), stop.clone());
                        let stop = shutdown.child_token();
                        running.push((job.clone(), stop.clone()));
                        tasks.spawn(async move {
                            runner.perform(&goal, &job, &stop, &shutdown).await;
                            (goal, job)
                        });
                    }
                }
            }
            Some(Ok((goal, job))) = tasks.join_next() => {
                if let Some(jobs) = running.get_mut(&goal) {
                    jobs.retain(|(other, _)| *other != job);
                    if jobs.is_empty() {
                        running.remove(&goal);
                    }
                }
                runner.engine.review(goal).await;
            }
        }
    }
    tasks.join_all().await;
}

//! Methods of the Explore graph and of studies.

use std::path::Path;

use loopx_kernel::OpenStudy;
use loopx_proto::{
    Dur, GetGraph, GetPortfolio, GetStudy, GoalId, LaunchCandidate, RecordGraph, Refusal, RollBack, StartStudy,
};

use super::{
    Result,
    call::{Call, Registry},
};
use crate::{protected::Globs, store::Log};

const EVERY: Dur = Dur::seconds(10);

pub(super) fn register(methods: &mut Registry) {
    methods.command::<RecordGraph>();
    methods.on(|asked: GetGraph, call| async move {
        let excerpt = call.service.engine.look(move |state| {
            state.view_of(state.kernel.goal(&asked.goal)?).excerpt(state.kernel.libraries(), &asked)
        });
        let excerpt = excerpt.await?;
        let facts = call.service.store.facts(&excerpt.stream, &excerpt.names()).await?;
        Ok(excerpt.with(&facts))
    });
    methods.on(|asked: GetPortfolio, call| {
        call.service.engine.look(move |state| {
            state.view_of(state.kernel.goal(&asked.goal)?).portfolio(state.kernel.libraries(), &asked)
        })
    });

    methods.on(|StartStudy { goal, contract, baseline, every }, call| async move {
        call.require_owner("start a study")?;
        call.prepare(require_protected(&call, &goal, &contract.evaluator)).await?;
        let baseline = call.prepare(commit(&call, &goal, baseline)).await?;
        call.service
            .engine
            .write(OpenStudy { goal, contract, baseline, every: every.unwrap_or(EVERY) }, call.caller())
            .await
    });
    methods.on(|mut launch: LaunchCandidate, call| async move {
        launch.revision = Some(call.prepare(commit(&call, &launch.goal, launch.revision.take())).await?);
        call.service.engine.write(launch, call.caller()).await
    });
    methods.command::<RollBack>();
    methods.on(|GetStudy { goal }, call| call.service.engine.read(goal, |view| view.goal.study_view()));
}

/// A job runs a commit, so one that lacks what its author sees in the project directory is not taken for granted.
async fn commit(call: &Call, goal: &GoalId, revision: Option<String>) -> Result<String> {
    let workdir = call.service.runner.workdir(goal).await?;
    let (git, project) = (workdir.git(), &workdir.directory);
    if !git.can_branch().await {
        return Err(Refusal::invalid(format!("{project} is not in a git commit, and each job runs one")));
    }
    let unchanged = ["diff", "--quiet", "--no-ext-diff", "--no-textconv", "--ignore-submodules", "HEAD", "--", "."];
    if revision.is_none() && !git.succeeds(&unchanged).await.map_err(Refusal::invalid)? {
        return Err(Refusal::invalid("the project has uncommitted changes, which a job would not have")
            .hint("Commit them, or name a revision such as HEAD."));
    }
    let wanted = format!("{}^{{commit}}", revision.as_deref().unwrap_or("HEAD"));
    let found = git.feed(&["rev-parse", "--quiet", "--verify", "--end-of-options", &wanted], "").await;
    found.ok().flatten().ok_or_else(|| Refusal::invalid("revision: the project has no such commit"))
}

/// Which files an evaluator reads cannot be known, but one of those that its command names has to be protected.
async fn require_protected(call: &Call, goal: &GoalId, evaluator: &[String]) -> Result<()> {
    let read = call
        .service
        .engine
        .read(goal.clone(), |view| Ok((view.local_project()?.clone(), view.goal.protected().to_vec())));
    let (project, globs) = read.await?;
    let (directory, words) =
        (Path::new(&project.directory), evaluator.iter().filter_map(|word| shlex::split(word)).flatten());
    let files = words.map(|word| word.trim_start_matches("./").to_owned());
    let files: Vec<_> = files.filter(|word| Path::new(word).is_relative() && directory.join(word).is_file()).collect();
    let globs = Globs::new(directory, &globs)?;
    match files.first().filter(|_| !files.iter().any(|file| globs.is_match(Path::new(file)))) {
        Some(file) => Err(Refusal::invalid(format!("the evaluator runs {file}, which a candidate could change"))
            .hint("Name the evaluator's files with --protect.")),
        None => Ok(()),
    }
}

//! Methods of Issue-Fix.

use loopx_kernel::OpenCase;
use loopx_packs::{
    Case,
    issue_fix::{Head, IssueFix},
};
use loopx_proto::{Dur, IssueFixPlan, IssueFixStarted, PreviewIssueFix, Refusal, StartIssueFix};
use tokio_util::sync::CancellationToken;

use super::{
    Result,
    call::{Call, Registry},
};
use crate::{
    project::Place,
    providers::{Site, github},
};

/// A look costs one or two of the 5,000 points that GitHub allows an hour, so 200 pull requests fit.
const EVERY: Dur = Dur::minutes(5);
/// For each command, while someone waits.
const LIMIT: Dur = Dur::seconds(20);

pub(super) fn register(methods: &mut Registry) {
    methods.on(preview);
    methods.on(start);
}

async fn preview(params: PreviewIssueFix, call: Call) -> Result<IssueFixPlan> {
    call.require_owner("have the daemon ask GitHub")?;
    let project = Place::find("project", &params.project)?.project().directory;
    let spec = call.service.runner.spec(Vec::new(), project, params.env);
    let site = Site { spec, limit: LIMIT, stop: &CancellationToken::new() };
    Ok(github::survey(&site, &params.goal, &params.target).await?.plan)
}

async fn start(params: StartIssueFix, call: Call) -> Result<IssueFixStarted> {
    call.require_owner("start a fix for an issue")?;
    let StartIssueFix { goal, target, check, draft, every, patience } = params;
    let (engine, runner) = (&call.service.engine, &call.service.runner);
    let surveyed = call.prepare(async {
        let project = engine.project(&goal).await?.directory;
        let spec = runner.spec_for(&goal, Vec::new(), project).map_err(Refusal::invalid)?;
        github::survey(&Site { spec, limit: LIMIT, stop: &CancellationToken::new() }, &goal, &target).await
    });
    let github::Survey { plan, checkout } = surveyed.await?;

    let head = Head { head_repository: plan.head_repository.clone(), branch: plan.branch.clone() };
    let (issue, base, draft) = (plan.issue.clone(), plan.base.clone(), draft.unwrap_or_default());
    let text = format!("Take {issue} to a merged pull request");
    let case = Case::IssueFix(Box::new(IssueFix { issue, base, head, checkout, check, draft }));
    let open = OpenCase { goal, text, case, every: every.unwrap_or(EVERY), patience };
    Ok(IssueFixStarted { monitor: engine.write(open, call.caller()).await?.id, plan })
}

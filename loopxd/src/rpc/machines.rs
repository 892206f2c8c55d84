//! Methods by which this machine joins and leaves a goal.

use loopx_kernel::{Join, Unlink};
use loopx_proto::{GoalSettings, JoinGoal, LeaveGoal, UpdateGoal, Written};

use super::{
    Result,
    call::{Call, Registry},
    goals,
};
use crate::{
    engine::{Caller, Site},
    project::Place,
    store::Log,
};

pub(super) fn register(methods: &mut Registry) {
    methods.on(join_goal);
    methods.on(leave_goal);
}

async fn join_goal(params: JoinGoal, call: Call) -> Result<Written> {
    call.require_owner("join a machine to a goal")?;
    if call.service.store.machine().is_some() {
        return call.prepare(join(&call, params, call.caller())).await;
    }
    let settings = GoalSettings { env: params.env, ..GoalSettings::default() };
    goals::update_goal(UpdateGoal { goal: params.goal, objective: None, project: Some(params.project), settings }, call)
        .await
}

async fn leave_goal(params: LeaveGoal, call: Call) -> Result<Written> {
    let engine = &call.service.engine;
    let (project, left) = (engine.project(&params.goal), engine.write(params, call.caller()));
    let (project, left) = (project.await, left.await?);
    // That undoes a join in the wrong directory.
    if let Ok(home) = project.map(|project| project.home().to_owned()) {
        engine.write_facts(Site::Exactly(home.clone()), Unlink(home), call.by.into()).await?;
    }
    Ok(left)
}

/// On a shared store.
pub(super) async fn join(
    call: &Call,
    JoinGoal { goal, project, run, env }: JoinGoal,
    caller: Caller,
) -> Result<Written> {
    let (service, project) = (&call.service, Place::find("project", &project)?.project());
    let needs = service.engine.read(goal.clone(), |view| Ok(view.needs())).await?;
    let lacks = service.runner.lacks(&goal, &needs, project.directory.clone(), env.clone()).await;
    service.engine.write(Join { goal, project, run: run.unwrap_or_default(), lacks }, Caller { env, ..caller }).await
}

//! Methods on goals.

use loopx_kernel::{Amend, Create};
use loopx_proto::{
    CancelGoal, CreateGoal, DeleteGoal, GetGoal, GoalCreated, GoalList, History, ListGoals, ListHistory, MoveFacts,
    PauseGoal, ResumeGoal, TryCheck, UpdateGoal, Written,
};

use super::{
    Result,
    call::{Call, Registry},
    page,
};
use crate::{
    engine::{Caller, Site},
    project::Place,
    protected,
    store::Log,
};

pub(super) fn register(methods: &mut Registry) {
    methods.on(create_goal);
    methods.on(update_goal);
    methods.command::<CancelGoal>();
    methods.on(delete_goal);
    methods.command::<PauseGoal>();
    methods.command::<ResumeGoal>();

    methods.on(list_goals);
    methods.on(|params: GetGoal, call| {
        call.service.engine.look(move |state| Ok(state.view(&params.goal)?.overview(state.cursor, params.limit)))
    });
    methods.on(list_history);
    methods.on(|params: TryCheck, call| async move {
        call.require_owner("have the daemon run a command")?;
        let project = Place::find("project", &params.project)?.project().directory;
        Ok(call.service.runner.try_check(TryCheck { project, ..params }, &call.session.closed).await)
    });
}

async fn create_goal(params: CreateGoal, call: Call) -> Result<GoalCreated> {
    let project = Place::find("project", &params.project)?.project();
    let globs = params.settings.protected.clone().unwrap_or_default();
    let baseline = call.prepare(protected::scan(project.directory.clone(), globs)).await?;
    let caller = Caller { env: params.settings.env.clone(), ..call.caller() };
    call.service.engine.write(Create { params, project, baseline }, caller).await
}

pub(super) async fn update_goal(params: UpdateGoal, call: Call) -> Result<Written> {
    call.require_owner("change a goal")?;
    let project =
        params.project.as_ref().map(|path| Place::find("project", path)).transpose()?.map(|place| place.project());
    // A move alone keeps the baseline: what the owner approved is the files, wherever they are.
    let rescan = async {
        let Some(globs) = params.settings.protected.clone() else { return Ok(None) };
        let project = match project.clone() {
            Some(new) => new,
            None => call.service.engine.project(&params.goal).await?,
        };
        protected::scan(project.directory, globs).await.map(Some)
    };
    let baseline = call.prepare(rescan).await?;
    let caller = Caller { env: params.settings.env.clone(), ..call.caller() };
    let (engine, moved_to) = (&call.service.engine, project.as_ref().map(|project| project.home().to_owned()));
    let before = engine.project(&params.goal);
    let written = engine.write(Amend { params, project, baseline }, caller).await?;
    // The facts follow if the project itself has moved, and not just this goal. There may be none to move.
    if let (Some(project), Ok(before)) = (moved_to, before.await)
        && call.service.store.machine().is_none()
        && !std::path::Path::new(before.home()).exists()
    {
        let from = before.home().to_owned();
        let _ = engine.write_facts(Site::Exactly(from.clone()), MoveFacts { from, project }, call.by.into()).await;
    }
    Ok(written)
}

async fn delete_goal(params: DeleteGoal, call: Call) -> Result<Written> {
    let (engine, goal) = (&call.service.engine, params.goal.clone());
    let project = engine.project(&goal);
    let deleted = engine.write(params, call.caller());
    let (project, deleted) = (project.await, deleted.await?);
    if let Ok(project) = project {
        call.service.runner.remove_all_worktrees(&goal, &project.directory).await;
    }
    Ok(deleted)
}

async fn list_goals(params: ListGoals, call: Call) -> Result<GoalList> {
    let place = params.project.map(|path| Place::find("project", &path)).transpose()?;
    let list = call.service.engine.look(move |state| {
        let (libraries, here) = (state.kernel.libraries(), state.kernel.here());
        let place = place.map(|place| (place.project(), place));
        let goals = state.kernel.goals().filter(|goal| {
            place.as_ref().is_none_or(|(project, place)| {
                place.belongs_to(here.and_then(|here| goal.site(here)).unwrap_or(goal.project()))
                    || libraries.are_one_project(project.home(), goal.project().home())
            })
        });
        Ok(GoalList { items: goals.map(|goal| state.view_of(goal).summary()).collect(), cursor: state.cursor })
    });
    list.await
}

async fn list_history(params: ListHistory, call: Call) -> Result<History> {
    let (goal, store) = (&params.goal, &call.service.store);
    let limit = page::size(params.limit)? as u64;
    let newest = call.service.engine.read(goal.clone(), |view| Ok(view.summary().revision)).await?;
    let last = match params.before {
        Some(before) => store.revision_at(goal, before.saturating_sub(1)).await?.min(newest),
        None => newest,
    };
    let mut items = store.changes_back(goal, last, limit + 1).await?;
    let older = items.len() as u64 > limit;
    items.truncate(limit as usize);
    items.reverse();
    Ok(History { cursor: items.first().filter(|_| older).map(|first| first.cursor), items })
}

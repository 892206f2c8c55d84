//! Methods on decisions and turns.

use std::time::Duration;

use loopx_kernel::{Admit, Command};
use loopx_proto::{
    AckSchedule, Claim, Claimed, Decision, Dur, GetTurn, Heartbeat, ReceiptStatus, Refusal, Release, Renew, RunTurn,
    Settled, ShouldRun, SubmitReceipt, TurnId, TurnRun, Wait, limits,
};

use super::{
    Result,
    call::{Call, Registry},
};
use crate::{project::Place, store::Log};

pub(super) fn register(methods: &mut Registry) {
    methods.on(|ShouldRun { goal, agent, capabilities }, call| {
        call.service.engine.read(goal, move |view| view.decision(&agent, &capabilities))
    });
    methods.on(wait);
    methods.command::<Heartbeat>();
    methods.command::<AckSchedule>();
    methods.on(claim);
    methods.on(|GetTurn { goal, agent }, call| call.service.engine.read(goal, move |view| view.held_turn(&agent)));
    methods.command::<Renew>();
    methods.command::<Release>();
    methods.on(submit_receipt);
    methods.on(run_turn);
}

impl Call {
    /// Waits for something, but not past `timeout` or the client's going away.
    pub(super) async fn patiently<T>(&self, timeout: Duration, wait: impl Future<Output = T>) -> Option<T> {
        self.session.closed.run_until_cancelled(tokio::time::timeout(timeout, wait)).await?.ok()
    }

    /// Waits for the checks of a receipt, if its `first` reply says that they run.
    pub(super) async fn collect(
        &self,
        first: Settled,
        turn: TurnId,
        wait: Option<Dur>,
        receipt: impl Command<Reply = Settled> + Sync,
    ) -> Result<Settled> {
        if first.status != ReceiptStatus::Checking {
            return Ok(first);
        }
        let engine = &self.service.engine;
        let checked = engine.until(turn.goal.clone(), move |view| !view.is_checking(&turn));
        self.patiently(wait.map_or(limits::RECEIPT_WAIT, |wait| limits::RECEIPT_WAIT.min(wait.into())), checked).await;
        // The same receipt again changes nothing, and collects the result.
        Ok(Settled { replayed: first.replayed, ..engine.write(receipt, self.by).await? })
    }
}

async fn wait(Wait { goal, agent, capabilities, timeout }: Wait, call: Call) -> Result<Decision> {
    let engine = &call.service.engine;
    let (waiter, has) = (agent.clone(), capabilities.clone());
    let woken = engine.park(goal.clone(), move |view, again| view.awaited(&waiter, &has, again));
    // Nobody starts to wait on a daemon that has lost its store.
    if call.service.store.machine().is_some() {
        engine.look(|_| Ok(())).await?;
    }
    match call.patiently(timeout.into(), woken).await {
        Some(decision) => decision,
        None => engine.read(goal, move |view| view.decision(&agent, &capabilities)).await,
    }
}

async fn claim(mut params: Claim, call: Call) -> Result<Claimed> {
    let engine = &call.service.engine;
    if let Some(path) = params.workspace.take() {
        let place = Place::find("workspace", &path)?;
        let project = call.prepare(engine.read(params.goal.clone(), |view| Ok(view.project().clone()))).await?;
        params.workspace = match place.workspace_in(&project) {
            Ok(workspace) => Some(workspace),
            // That this machine has not joined the goal is the better explanation.
            Err(refusal) => return Err(engine.project(&params.goal).await.err().unwrap_or(refusal)),
        };
    }
    let worktree_of =
        params.workspace.as_ref().and_then(|path| call.service.runner.files.worktree_of(&params.goal, path));
    engine.write(Admit { worktree_of, ..Admit::external(params) }, call.caller()).await
}

async fn submit_receipt(mut params: SubmitReceipt, call: Call) -> Result<Settled> {
    let engine = &call.service.engine;
    call.prepare(call.service.runner.vet_evidence(&params.turn.goal, &mut params.receipt)).await?;
    let first = engine.write(params.clone(), call.caller()).await?;
    call.collect(first, params.turn.clone(), params.wait, params).await
}

async fn run_turn(RunTurn { goal, agent, argv, capabilities, env }: RunTurn, call: Call) -> Result<TurnRun> {
    call.require_owner("have the daemon run a command")?;
    if argv.is_empty() {
        return Err(Refusal::invalid("argv is empty"));
    }
    let (service, gone) = (&call.service, &call.session.closed);
    let claim = Claim { capabilities: capabilities.clone(), ..Claim::new(goal.clone(), agent.clone()) };
    let mut report = None;
    if let Some(turn) = service.runner.run_command(claim, (argv, env), gone).await? {
        let revision = turn.revision;
        gone.run_until_cancelled(service.engine.until(goal.clone(), move |view| !view.is_checking(&turn))).await;
        report = service.store.ended_turn(&goal, revision).await?.map(|ended| ended.report);
    }
    let next = service.engine.read(goal, move |view| view.decision(&agent, &capabilities)).await?;
    Ok(TurnRun { turn: report, next })
}

//! Methods on agents: registering them, reaching them in mid-turn, and what they may do to each other's work.

use loopx_kernel::Register;
use loopx_proto::{
    AddAgent, BindConversation, Binding, ContinueConversation, Conversation, GetConversation, GetLanes, GetTranscript,
    Host, InterruptTurn, Propose, RemoveAgent, ResolveProposal, Steer, TakeSteer, Transcript, UseGrant, Written,
};

use super::{
    Result,
    call::{Call, Registry},
};
use crate::{store, transcript};

pub(super) fn register(methods: &mut Registry) {
    methods.on(add_agent);
    methods.command::<RemoveAgent>();
    methods.command::<Steer>();
    methods.command::<TakeSteer>();
    methods.command::<InterruptTurn>();
    methods.on(get_transcript);
    methods.command::<BindConversation>();
    methods.on(get_conversation);
    methods.command::<ContinueConversation>();
    methods.command::<UseGrant>();
    methods.on(|GetLanes { goal }, call| call.service.engine.read(goal, |view| Ok(view.lanes())));
    methods.command::<Propose>();
    methods.command::<ResolveProposal>();
}

async fn add_agent(params: AddAgent, call: Call) -> Result<Written> {
    call.require_owner("register agents and hosts")?;
    let (runner, host) = (&call.service.runner, params.host.as_ref().and_then(Option::as_ref));
    let found = call.prepare(async {
        // Whether a coding client gets a worktree and a sandbox depends on the machine.
        if host.and_then(Host::headless).is_some() {
            call.service.engine.project(&params.goal).await?;
        }
        let wants_worktree = params.worktree.unwrap_or(host.and_then(Host::headless).is_some());
        let can_branch = wants_worktree && runner.workdir(&params.goal).await?.git().can_branch().await;
        Result::Ok((can_branch, matches!(host, Some(Host::Claude(_))) && runner.has_bubblewrap(&params.goal).await))
    });
    let (can_branch, has_bubblewrap) = found.await?;
    call.service.engine.write(Register { params, can_branch, has_bubblewrap }, call.caller()).await
}

async fn get_transcript(params: GetTranscript, call: Call) -> Result<Transcript> {
    call.service.engine.read(params.goal.clone(), |_| Ok(())).await?;
    let read = call.service.runner.files.turns(&params.goal).and_then(|directory| transcript::read(&directory, params));
    Ok(read.map_err(store::Error::from)?)
}

/// A conversation that has been bound to several goals belongs to the latest.
async fn get_conversation(GetConversation { conversation }: GetConversation, call: Call) -> Result<Conversation> {
    let found = call.service.engine.look(move |state| {
        let bound = state.kernel.goals().filter_map(|goal| Some((goal.agent_in(&conversation)?, goal)));
        let Some(((_, agent), goal)) = bound.max_by_key(|((since, _), _)| *since) else { return Ok(None) };
        let view = state.view_of(goal);
        let (turn_envelope, decision) = (view.held_turn(agent)?.turn_envelope, view.decision(agent, &[])?);
        Ok(Some(Binding { goal: goal.id().clone(), agent: agent.clone(), turn_envelope, decision }))
    });
    Ok(Conversation { binding: found.await? })
}

//! Committed changes, a line or a few each.

use loopx_proto::{Actor, CardClass, CardStatus, Change, GateDecision, GoalId, Route, What};

use super::{count, joined, time, turn, words};
use crate::terminal::{clipped, indented};

const OUTPUT_LINES: usize = 12;

/// Bookkeeping, or what the line before has said already.
pub(crate) fn is_routine(change: &Change) -> bool {
    matches!(
        change.what,
        What::TurnRenewed { .. }
            | What::TurnChecking { .. }
            | What::BaselineTaken { .. }
            | What::HeartbeatRecorded { .. }
            | What::ScheduleAcknowledged { .. }
            | What::SharedBudgetCharged
            | What::ConversationBound { .. }
            | What::CaseAdvanced { .. }
            | What::WorkAccepted { .. }
            | What::WorktreesRemoved { .. }
    ) || matches!(change.what, What::CardClosed { status: CardStatus::Done, decision: None, .. } if change.by != Actor::Owner)
}

pub(crate) fn change(change: &Change, name_goal: bool) -> String {
    let goal = change.goal.as_ref().filter(|_| name_goal).map(|goal| format!("{goal}: ")).unwrap_or_default();
    let time = time(change.at);
    format!("{time}  {goal}{}", indented(&describe(change), time.len() + 2))
}

fn describe(change: &Change) -> String {
    let by = change.by;
    let said =
        |text: &Option<String>| text.as_ref().map(|text| format!(": {}", clipped(text, 200))).unwrap_or_default();
    let whom =
        |agent: &Option<_>| agent.as_ref().map_or_else(|| "the goal".to_owned(), loopx_proto::AgentId::to_string);
    match &change.what {
        What::GoalCreated { objective } => format!("the {by} created the goal: {}", clipped(objective, 200)),
        What::GoalUpdated { fields } => format!("the {by} changed {}", joined(fields)),
        What::BaselineTaken { files } => format!("{} protected", count(*files, "file")),
        What::GoalClosed => "the goal is closed".to_owned(),
        What::GoalCancelled => "the goal was cancelled".to_owned(),
        What::GoalReopened => "the goal was reopened".to_owned(),
        What::GoalDeleted => "the goal was deleted".to_owned(),
        What::GoalImported => "the goal was imported from the Python LoopX".to_owned(),
        What::MachineJoined { machine, project } => format!("{machine} joined, in {project}"),
        What::MachineLeft { machine } => format!("{machine} left"),
        What::DirectoryChecked { machine, present } => {
            format!("the project directory on {machine} is {}", if *present { "back" } else { "gone" })
        }
        What::RunnerChanged { machine } => format!("{machine} runs the goal now"),
        What::GoalRestored => "the goal was restored as it had been up to here".to_owned(),
        What::Paused { agent } => format!("the {by} paused {}", whom(agent)),
        What::Resumed { agent } => format!("the {by} resumed {}", whom(agent)),
        What::AgentRegistered { agent } => format!("{agent} was registered"),
        What::AgentRemoved { agent } => format!("{agent} was removed"),
        What::RuntimeDeclared { agent, provider, shortfall } => match shortfall {
            Some(shortfall) => format!("{agent} cannot use a browser: {}", clipped(shortfall, 300)),
            None => format!("{agent} can use a browser, through {}", clipped(provider, 80)),
        },
        What::CardAdded { card, class, text } => match class {
            CardClass::AdvancementTask => format!("new todo {card}: {}", clipped(text, 200)),
            CardClass::ContinuousMonitor => format!("new monitor {card}: {}", clipped(text, 200)),
            CardClass::UserGate => format!("NEEDS YOU, gate {card}: {}", clipped(text, 400)),
            class => format!("NEEDS YOU, {} {card}: {}", words(class), clipped(text, 400)),
        },
        What::CardUpdated { card } => format!("the {by} changed {card}"),
        What::CardClosed { card, decision: Some(decision), choice, reason, .. } => {
            let verb = if *decision == GateDecision::Approve { "approved" } else { "rejected" };
            format!("the {by} {verb} {card}{}{}", said(choice), said(reason))
        }
        What::CardClosed { card, superseded_by: Some(heir), reason, .. } => {
            format!("{heir} supersedes {card}{}", said(reason))
        }
        What::CardClosed { card, status, reason, .. } => format!("{card} is {status}{}", said(reason)),
        What::CardDue { card } => format!("{card} is due"),
        What::MonitorObserved { card, value, .. } => format!("{card} saw: {}", clipped(value, 200)),
        What::MonitorStale { card } => format!("{card} has run out of patience"),
        What::ProbeFailed { card, error } => format!("the probe of {card} {}", clipped(error, 200)),
        What::EffectAttempted { card } => format!("the effect of {card} is being carried out"),
        What::EffectPerformed { card } => format!("the effect of {card} is said to have been carried out"),
        What::EffectSettled { card, applied, read_back } => format!(
            "the effect of {card} has {}happened: {}",
            if *applied { "" } else { "not " },
            clipped(read_back, 200)
        ),
        What::EffectFailed { card, error } => format!("the effect of {card} failed: {}", clipped(error, 400)),
        What::EffectAllowed { effect, scope } => {
            format!("the {by} gave a standing approval for {effect}{}", said(scope))
        }
        What::EffectRevoked { effect } => format!("the {by} revoked the standing approval for {effect}"),
        What::ProviderChanged { provider, ready: None } => format!("the {by} changed the provider {provider}"),
        What::ProviderChanged { provider, ready: Some(ready) } => {
            format!("the provider {provider} is {}ready", if *ready { "" } else { "not " })
        }
        What::CaseAdvanced { card } => format!("the pack of {card} took note"),
        What::TurnStarted { agent, route: Route::Deliver, card: Some(card), .. } => format!("{agent} starts {card}"),
        What::TurnStarted { agent, route, reason, card, .. } => {
            format!(
                "{agent} starts to {route}{} ({})",
                card.map(|card| format!(" {card}")).unwrap_or_default(),
                words(reason)
            )
        }
        What::TurnRenewed { agent, expires_at } => format!("{agent} renewed its lease until {}", time(*expires_at)),
        What::TurnChecking { agent } => format!("checking the receipt of {agent}"),
        What::TurnEnded(report) => turn::report(report, OUTPUT_LINES),
        What::UsageCharged { turn, usage } => {
            format!("{turn} had used {}", count(usage.tokens(), "token"))
        }
        What::Steered { agent, text } => format!("a steer waits for {agent}: {}", clipped(text, 200)),
        What::SteerTaken { agent } => format!("{agent} was given its steers"),
        What::ConversationBound { agent } => format!("{agent} has a new conversation"),
        What::TurnReminded { agent } => format!("{agent} stopped without a receipt, and was reminded"),
        What::WorkAccepted { commit } => format!("commit {commit:.12} was accepted"),
        What::WorkLanded { commit, conflict: None } => {
            format!("commit {commit:.12} is on {}", change.goal.as_ref().map(GoalId::branch).unwrap_or_default())
        }
        What::WorkLanded { commit, conflict: Some(todo) } => {
            format!("commit {commit:.12} conflicts with the branch, which {todo} is to mend")
        }
        What::WorktreesRemoved { agents } => format!("the worktrees of {} were removed", joined(agents)),
        What::GrantUsed { agent, action, reason } => {
            clipped(&format!("{agent} used its grant to {action}: {reason}"), 400)
        }
        What::Proposed(proposal) => clipped(
            &format!("proposal {}: {} would {}: {}", proposal.id, proposal.agent, proposal.action, proposal.reason),
            400,
        ),
        What::ProposalResolved { proposal, applied } => {
            format!("proposal {proposal} was {}", if *applied { "applied" } else { "dismissed" })
        }
        What::DirectionStated { direction } => format!("direction: {}", clipped(direction, 200)),
        What::NoFollowup { reason } => format!("no followup: {}", clipped(reason, 200)),
        What::AcceptanceFailed { failure } => {
            format!("the goal did not close\n{}", turn::brief_failure(failure, OUTPUT_LINES))
        }
        What::HeartbeatRecorded { agent } => format!("heartbeat of {agent}"),
        What::ScheduleAcknowledged { agent } => format!("{agent} applied its schedule"),
        What::OwnerTold { text, .. } => clipped(text, 400),
        What::FactsLocated { project, .. } => format!("facts are kept for {}", clipped(project, 200)),
        What::FactsUnlocated { project, .. } => format!("{project} no longer shares another directory's facts"),
        What::FactTypeDefined { fact_type, .. } => format!("the {by} defined the type {fact_type}"),
        What::FactChanged { fact_type, key, how, .. } => {
            format!("the {by} {how} the {fact_type} {}", clipped(key, 200))
        }
        What::SharedBudgetSet { budget: limits } => {
            format!(
                "the daemon-wide budget is now: {}",
                limits.as_ref().map_or_else(|| "none".to_owned(), ToString::to_string)
            )
        }
        What::SharedBudgetCharged => "the daemon-wide budget was charged".to_owned(),
        What::AccountHeld { account, until } => format!("the account {account} is on hold until {}", time(*until)),
        What::AccountProbed { account } => format!("one turn tries the account {account} again"),
        What::AccountReleased { account } => format!("the account {account} is free"),
        What::Unknown => "(a change that this version cannot show)".to_owned(),
    }
}

//! Goals, their agents and their ledgers.

use loopx_proto::{
    AgentView, Card, GetGoal, GoalId, GoalStatus, GoalSummary, GoalView, Host, JoinedMachine, Liveness, Pack, Proposal,
    Reason, Spent, dollars,
};

use super::{Sheet, command, count, failure, joined, lines, number, question, time, turn};
use crate::terminal::{clipped, indented};

const AGENTS_SHOWN: u32 = 20;

/// Asks for as much of a goal as [`needs_you`] and [`standing`] show.
pub(crate) fn glance(goal: GoalId) -> GetGoal {
    GetGoal { goal, limit: Some(AGENTS_SHOWN) }
}

pub(crate) fn spent(spent: &Spent) -> String {
    let cost = spent.cost_usd.map_or_else(|| "cost unknown".to_owned(), dollars);
    let turns = match spent.slots_spent <= spent.turns {
        true => format!("{} ({} of progress)", count(spent.turns, "turn"), number(spent.slots_spent)),
        // The turn that earned a slot may have started before the window, or in another program.
        false => format!("{}, {}", count(spent.turns, "turn"), count(spent.slots_spent, "slot")),
    };
    format!("{turns}, {}, {cost}", count(spent.tokens, "token"))
}

pub(crate) fn goal_line(goal: &GoalSummary) -> String {
    let cards = format!("{} open, {} done", number(goal.cards.open), number(goal.cards.done));
    let on = goal.runs_on.as_ref().map(|machine| format!("on {machine:<16} ")).unwrap_or_default();
    format!("{:<24} {:<10} {cards:<20} {on}{}", goal.goal, goal.status.to_string(), clipped(&goal.objective, 60))
}

pub(crate) fn agent_line(agent: &AgentView) -> String {
    match &agent.turn {
        Some(turn) => {
            let what =
                turn.todo.as_ref().map(|todo| format!(" {}: {}", todo.id, clipped(&todo.text, 80))).unwrap_or_default();
            let doing = if turn.checking { "being checked" } else { "in a turn" };
            let on = turn.machine.as_ref().map(|machine| format!(" on {machine}")).unwrap_or_default();
            format!("{}: {doing}{on} since {}, {}{what}", agent.agent, time(turn.started_at), turn.route)
        }
        None if agent.decision.should_run && agent.decision.automation_liveness.state == Liveness::Manual => {
            format!("{}: could {}, but has no host", agent.agent, turn::verdict(&agent.decision))
        }
        None => format!("{}: {}", agent.agent, turn::verdict(&agent.decision)),
    }
}

/// What the owner registered.
pub(crate) fn profile(agent: &AgentView) -> String {
    let place = match &agent.machine {
        Some(machine) => format!("in place on {machine}"),
        None => (if agent.worktree { "in a worktree of its own" } else { "in place" }).to_owned(),
    };
    let host = agent.host.as_ref().map(|host| match (host, host.headless()) {
        (Host::Command { argv }, _) => format!("runs {} {place}", command(argv)),
        (_, client) => {
            let (name, settings) = client.map(|(name, settings)| (name, settings.clone())).unwrap_or_default();
            let sandbox = match (settings.sandbox, host) {
                (Some(true), _) => "sandboxed",
                (_, Host::Claude(_)) => "NOT sandboxed (that needs Linux with bubblewrap and socat)",
                _ => "NOT sandboxed",
            };
            format!(
                "runs {} {place}, {sandbox}",
                command(&[vec![settings.program.unwrap_or(name.to_owned())], settings.args].concat())
            )
        }
    });
    let has = (!agent.capabilities.is_empty()).then(|| format!("has {}", joined(&agent.capabilities)));
    let may = (!agent.grants.is_empty()).then(|| format!("may {}", joined(&agent.grants)));
    let facts: Vec<_> =
        [host, has, may, agent.supervisor.then(|| "supervises".to_owned())].into_iter().flatten().collect();
    format!("{}{}{}", agent.agent, if facts.is_empty() { "" } else { ": " }, facts.join("; "))
}

pub(crate) fn proposal(goal: &GoalId, Proposal { id, agent, action, reason }: &Proposal) -> String {
    let text = clipped(&format!("{agent} proposes to {action}: {reason}"), 1_000);
    format!("{goal}: {text}\n    loopx peer apply {id} -g {goal}\n    loopx peer dismiss {id} -g {goal}")
}

/// A line for each machine that has joined it, and for this one if it has not.
fn machines(goal: &GoalView) -> Vec<String> {
    let line = |it: &JoinedMachine| {
        let role = match (it.up, it.runs) {
            _ if it.directory_gone => "has lost its directory",
            (true, true) => "runs the goal",
            (true, false) => "stands by",
            (false, true) => "ran the goal, and is down",
            (false, false) => "is down",
        };
        let this = if goal.here.as_ref() == Some(&it.machine) { " (this one)" } else { "" };
        format!("{}{this} {role}, in {}", it.machine, it.project)
    };
    let unjoined = goal.here.iter().filter(|&here| goal.machines.iter().all(|it| it.machine != *here));
    goal.machines.iter().map(line).chain(unjoined.map(|here| format!("{here} (this one) has not joined"))).collect()
}

pub(crate) fn probe_failure(card: &Card) -> String {
    let error = card.monitor.as_ref().and_then(|monitor| monitor.error.as_deref()).unwrap_or_default();
    format!("the probe of {} ({}) fails: {}", card.id, clipped(&card.text, 60), clipped(error, 200))
}

/// Where accepted work goes, and the command that takes it from there. Auto ML's promoted code never reaches the
/// branch, and the way in for an issue's fix is its pull request.
pub(crate) fn branch(goal: &GoalView) -> Option<(&str, Option<String>)> {
    let branch = goal.branch.as_deref()?;
    let is_to_merge = !goal.packs.iter().any(|pack| matches!(pack, Pack::AutoMl | Pack::IssueFix));
    Some((branch, is_to_merge.then(|| format!("git merge {branch}"))))
}

/// Each thing in a goal that only the owner can move.
pub(crate) fn needs_you(goal: &GoalView) -> Vec<String> {
    let name = &goal.goal;
    let mut needs: Vec<_> =
        goal.fault.iter().map(|fault| format!("{name}: {}\n    loopx explain -g {name}", indented(fault, 6))).collect();
    needs.extend(goal.needs_owner.iter().map(|card| question(name, card)));
    if let more @ 1.. = goal.questions - goal.needs_owner.len() as u64 {
        needs.push(format!("{name}: {} more\n    loopx gate list -g {name}", number(more)));
    }
    let failing = |card: &Card| format!("{name}: {}\n    loopx explain {} -g {name}", probe_failure(card), card.id);
    needs.extend(goal.failing_monitors.iter().map(failing));
    if goal.here.is_some() && goal.status == GoalStatus::Open && !goal.machines.iter().any(|it| it.runs && it.up) {
        needs.push(format!("{name}: no machine runs it\n    loopx goal join DIRECTORY --run -g {name}"));
    }
    needs.extend(goal.proposals.iter().map(|one| proposal(name, one)));
    let mut lacking = goal.agents.iter().filter(|agent| agent.decision.reason == Reason::CapabilityMissing);
    needs.extend(
        lacking.next().map(|agent| format!("{name}: {}\n    loopx explain -g {name}", turn::verdict(&agent.decision))),
    );
    for agent in goal.agents.iter().filter(|agent| agent.decision.automation_liveness.state == Liveness::Quiet) {
        let last = agent.decision.automation_liveness.last_heartbeat.map(time).unwrap_or_default();
        needs.push(format!("{name}: the automation of {} has sent no heartbeat since {last}", agent.agent));
    }
    needs
}

/// Where a goal stands, in a few lines.
pub(crate) fn standing(goal: &GoalView) -> String {
    let last_failure = |agent: &AgentView| {
        Some(format!("  last failure: {}", turn::brief_failure(agent.last_failure.as_ref()?, 0).trim_start()))
    };
    let branch = branch(goal).map(|(branch, merge)| {
        let take = merge.map(|merge| format!("; take it with `{merge}`"));
        format!("accepted work goes to {branch}{}", take.unwrap_or_default())
    });
    let agents = goal
        .agents
        .iter()
        .take(AGENTS_SHOWN as usize)
        .map(|agent| lines([agent_line(agent)].into_iter().chain(last_failure(agent))));
    Sheet::default()
        .row("goal", format!("{} ({}): {}", goal.goal, goal.status, clipped(&goal.objective, 200)))
        .row("cards", format!("{} open, {} done", number(goal.cards.open), number(goal.cards.done)))
        .row("spent", format!("{} in the last {}", spent(&goal.spent), goal.budget.window))
        .rows("branch", branch)
        .rows("machine", machines(goal))
        .rows("agent", agents)
        .rows("not closed", goal.acceptance_gap.as_ref().map(|gap| turn::brief_failure(gap, 3).trim_start().to_owned()))
        .text()
}

pub(crate) fn goal(goal: &GoalView) -> String {
    let criteria = goal.acceptance.iter().map(|criterion| match &criterion.check {
        Some(check) => format!("{}\nchecked by: {}", criterion.text, command(check)),
        None => criterion.text.clone(),
    });
    let agents = goal.agents.iter().map(profile);
    let protected = (!goal.protected.is_empty())
        .then(|| format!("{} ({})", joined(&goal.protected), count(goal.protected_files, "file")));
    Sheet::default()
        .row("goal", format!("{} ({})", goal.goal, goal.status))
        .rows("fault", &goal.fault)
        .row("objective", &goal.objective)
        .row("project", &goal.project)
        .rows("machine", machines(goal))
        .rows("branch", &goal.branch)
        .rows("set-up", goal.setup.as_deref().map(command))
        .rows("acceptance", criteria)
        .rows("protected", protected)
        .row("budget", &goal.budget)
        .row("spent", spent(&goal.spent))
        .row("policy", joined(goal.policy.settings()))
        .rows("hours", &goal.policy.working_hours)
        .rows("pool", goal.pools.iter().map(|pool| format!("{}: {} of {} taken", pool.pool, pool.taken, pool.slots)))
        .rows("agent", agents)
        .row("packs", joined(&goal.packs))
        .rows("provider", goal.providers.iter().map(super::provider))
        .rows("approved", goal.standing_approvals.iter().map(super::standing_approval))
        .rows("direction", &goal.direction)
        .rows("no followup", &goal.no_followup)
        .rows("not closed", goal.acceptance_gap.as_ref().map(failure))
        .text()
}

//! `loopx report`: a digest in Markdown.

use std::fmt::Write;

use clap::Args;
use loopx_proto::{
    BoardCard, CardClass, Column, GetReport, GoalReport, GoalStatus, GoalView, Liveness, Reason, Report, Time,
};

use super::values;
use crate::{
    context::{Context, Exit},
    render::{
        self, count,
        markdown::{code, text},
    },
};

#[derive(Args)]
#[command(after_help = "Without -g it covers each goal that is open, or in which something has happened since.")]
pub(crate) struct ReportArgs {
    /// A duration ago, or a time
    #[arg(long, value_name = "WHEN", default_value = "24h", value_parser = values::past_moment)]
    since: Time,
    /// List at most this many finished cards for each goal [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

impl ReportArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        cx.show(&GetReport { goal: cx.named_goal()?, since: self.since, limit: self.limit }, markdown).await
    }
}

fn markdown(report: &Report) -> String {
    let local =
        |time: Time| time.timestamp().to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M %Z");
    let mut out = format!("# LoopX, {} to {}\n", local(report.since), local(report.now));
    if report.goals.is_empty() {
        return out + "\nNo goal is open, and nothing has happened.";
    }
    let needs: Vec<_> = report.goals.iter().flat_map(|report| needs_you(&report.goal)).collect();
    out += "\n## Needs you\n\n";
    out += &if needs.is_empty() { "Nothing.\n".to_owned() } else { list(needs) };
    for goal in &report.goals {
        section(&mut out, goal).expect("a string takes any text");
    }
    out
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {item}\n")).collect()
}

fn needs_you(goal: &GoalView) -> Vec<String> {
    let name = &goal.goal;
    let questions = goal.needs_owner.iter().map(|card| {
        let answer = if card.class == CardClass::UserGate { "gate approve" } else { "todo close" };
        let options =
            (!card.gate.options.is_empty()).then(|| format!(" Options: {}.", text(card.gate.options.join(" / "), 300)));
        (
            format!("{}: {}{}", card.id, text(&card.text, 300), options.unwrap_or_default()),
            format!("{answer} {}{}", card.id, if card.gate.options.is_empty() { "" } else { " --choice OPTION" }),
        )
    });
    let more = goal.questions - goal.needs_owner.len() as u64;
    let proposals = goal.proposals.iter().map(|proposal| {
        (
            text(format!("{} proposes to {}", proposal.agent, proposal.action), 300),
            format!("peer apply {}", proposal.id),
        )
    });
    let stuck = goal.agents.iter().filter_map(|agent| match agent.decision.reason {
        Reason::CapabilityMissing => Some(format!("{}: {}", agent.agent, render::verdict(&agent.decision))),
        _ => (agent.decision.automation_liveness.state == Liveness::Quiet)
            .then(|| format!("the automation of {} sends no heartbeat", agent.agent)),
    });
    let faults = goal.fault.iter().cloned().chain(stuck.take(3)).map(|fault| (text(fault, 300), "explain".to_owned()));
    let probes = goal
        .failing_monitors
        .iter()
        .map(|card| (text(render::probe_failure(card), 300), format!("explain {}", card.id)));
    let needs = faults
        .chain(probes)
        .chain(questions)
        .chain((more > 0).then(|| (format!("and {more} more"), "gate list".to_owned())));
    let line = |(what, command)| format!("**{}** {what} (`loopx {command} -g {name}`)", text(name, 64));
    needs.chain(proposals).map(line).collect()
}

fn section(out: &mut String, GoalReport { goal, done, spent, waiting }: &GoalReport) -> std::fmt::Result {
    writeln!(out, "\n## {} ({})\n\nObjective: {}", text(&goal.goal, 64), goal.status, text(&goal.objective, 200))?;
    write!(
        out,
        "\n**Spent:** {}",
        if spent.all == Default::default() { "nothing".to_owned() } else { render::spent(&spent.all) }
    )?;
    if spent.fruitless.turns > 0 {
        let fruitless = &spent.fruitless;
        write!(out, "; {} and {} were fruitless", count(fruitless.turns, "turn"), count(fruitless.tokens, "token"))?;
    }
    writeln!(out, ". The budget is {}.", goal.budget)?;
    if goal.status == GoalStatus::Closed {
        closure(out, goal)?;
    } else if done.total == 0 {
        writeln!(out, "\n**Done:** nothing.")?;
    }
    column(out, "Done", done, |BoardCard { card, .. }| {
        let closing = &card.closing;
        let how = match (closing.verified, closing.decision) {
            (Some(true), _) => Some("check passed".to_owned()),
            (Some(false), _) => Some("no check".to_owned()),
            (None, decision) => decision.map(|_| "approved".to_owned()),
        };
        let evidence = closing.evidence.iter().take(5).map(|reference| code(reference));
        let backing = Some(render::joined(how.into_iter().chain(evidence))).filter(|backing| !backing.is_empty());
        let said = closing.choice.iter().chain(&closing.reason).map(|said| format!(": {}", text(said, 200)));
        backing.map(|backing| format!(" ({backing})")).into_iter().chain(said).collect()
    })?;
    column(out, "Waiting", waiting, |card| format!(": {}", text(card.held_by.join("; "), 200)))?;
    if let Some(gap) = &goal.acceptance_gap {
        writeln!(out, "\n**Not closed:** {}", text(&gap.message, 300))?;
    }
    let live = goal.agents.iter().filter(|agent| agent.decision.route != loopx_proto::Route::Stop);
    let agents = list(live.take(10).map(|agent| format!("Agent {}", text(render::agent_line(agent), 200))));
    if !agents.is_empty() {
        write!(out, "\n**Now:** {} open.\n\n{agents}", count(goal.cards.open, "card"))?;
    }
    Ok(())
}

/// A goal may be finished within a replan, with no card to show for it.
fn closure(out: &mut String, goal: &GoalView) -> std::fmt::Result {
    if let Some(reason) = &goal.no_followup {
        writeln!(out, "\n**Closed:** {}", text(reason, 300))?;
    }
    if let Some((branch, merge)) = render::branch(goal) {
        let take = merge.map(|merge| format!(" Take it with {}.", code(&merge)));
        writeln!(out, "\n**Branch:** {}.{}", code(branch), take.unwrap_or_default())?;
    }
    Ok(())
}

fn column(out: &mut String, title: &str, column: &Column, rest: impl Fn(&BoardCard) -> String) -> std::fmt::Result {
    if column.total == 0 {
        return Ok(());
    }
    let items =
        column.items.iter().map(|item| format!("{} {}{}", item.card.id, text(&item.card.text, 120), rest(item)));
    let more = Some(column.total - column.items.len() as u64).filter(|&more| more > 0);
    let more = more.map(|more| format!("and {}", count(more, "more card")));
    write!(out, "\n**{title}:** {}.\n\n{}", count(column.total, "card"), list(items.chain(more)))
}

//! Decisions, envelopes and the ends of turns.

use loopx_proto::{Decision, Ending, Envelope, Settled, TurnReport, Verdict};

use super::{Sheet, command, failure, joined, time, words};
use crate::terminal::{clipped, indented, line};

/// One line: what the agent would do, or what it waits for.
pub(crate) fn verdict(decision: &Decision) -> String {
    let mut text = format!("{} ({})", decision.route, words(decision.reason));
    if let Some(resume) = &decision.resume {
        text.extend(resume.ids.iter().map(|id| format!(" {id}")));
        text.extend(resume.at.map(|at| format!(" until {}", time(at))));
    } else if let Some(todo) = &decision.todo {
        text += &format!(" {}: {}", todo.id, clipped(&todo.text, 80));
    }
    text.extend(decision.capability_gate.as_ref().map(|gate| format!(" [needs {}]", joined(&gate.missing))));
    text
}

pub(crate) fn decision(decision: &Decision) -> String {
    let contract = &decision.interaction_contract;
    let hint = &decision.scheduler_hint;
    let schedule = hint.rrule.as_ref().zip(hint.proposal_id.as_ref()).map(|(rrule, id)| {
        let ack =
            format!(" (apply it, then: loopx heartbeat ack {id} '{rrule}' -g {} -a {})", decision.goal, decision.agent);
        format!("{rrule}{}", if hint.ack_needed == Some(true) { &ack } else { "" })
    });
    Sheet::default()
        .row("should run", format!("{}: {}", if decision.should_run { "yes" } else { "no" }, verdict(decision)))
        .rows(
            "for the owner",
            contract.user_channel.questions.iter().map(|card| format!("{} {}", card.id, line(&card.text))),
        )
        .rows("schedule", schedule)
        .row("next", &contract.cli_channel.next)
        .text()
}

pub(crate) fn envelope(envelope: &Envelope) -> String {
    let Envelope { turn, authority, settlement, todo, .. } = envelope;
    let notes = envelope.owner_notes.iter().map(|note| {
        let said = note.decision.iter().map(ToString::to_string).chain(note.choice.clone()).chain(note.note.clone());
        format!("on {} \"{}\": {}", note.card, line(&note.question), said.collect::<Vec<_>>().join("; "))
    });
    let handoff = envelope.handoff.as_ref().map(|handoff| {
        let summary = handoff.summary.as_deref().unwrap_or_default();
        format!("{} reported {}: {summary} {}", handoff.agent, handoff.outcome, joined(&handoff.evidence))
    });
    Sheet::default()
        .row("turn", format!("{} for {}, until {}", turn.id, envelope.agent, time(turn.expires_at)))
        .row("route", format!("{} ({}). {}", envelope.route, words(envelope.reason), envelope.instruction))
        .rows("steer", &envelope.steer)
        .rows("todo", todo.as_ref().map(|todo| format!("{} {}", todo.id, todo.text)))
        .rows("check", todo.as_ref().and_then(|todo| todo.check.as_deref()).map(command))
        .rows("until", todo.as_ref().and_then(|todo| todo.until.as_ref()))
        .row("missing", joined(todo.iter().flat_map(|todo| &todo.missing)))
        .row("workspace", &authority.workspace)
        .row("write scopes", joined(&authority.write_scopes))
        .rows("effect", authority.effect.as_ref().map(super::effect::effect))
        .row("may", &authority.may)
        .row("may not", &authority.may_not)
        .row("report", &settlement.report)
        .row("receipt", &settlement.receipt)
        .rows("untrusted", envelope.untrusted.iter().map(super::effect::untrusted))
        .rows("objective", &envelope.objective)
        .rows("acceptance", envelope.acceptance.iter().map(|criterion| &criterion.text))
        .row("protected", joined(&envelope.protected))
        .rows("direction", &envelope.direction)
        .rows("owner's note", notes)
        .rows("last failure", envelope.last_failure.as_ref().map(failure))
        .rows("its record", envelope.last_failure.iter().flat_map(|failure| &failure.fact))
        .rows("observed", envelope.observation.as_ref().map(|seen| format!("{} saw: {}", seen.monitor, seen.value)))
        .rows("handoff", handoff)
        .rows("known", &envelope.facts)
        .rows("open", envelope.plan.iter().map(|card| format!("{} {}", card.id, line(&card.text))))
        .rows(
            "cut short",
            envelope.diagnostics.iter().map(|cut| format!("{}. See: {}", joined(&cut.omitted), cut.fetch)),
        )
        .text()
}

pub(crate) fn settled(settled: &Settled) -> String {
    let counts_as = settled.verdict.map(|verdict| format!(" ({verdict})")).unwrap_or_default();
    Sheet::default()
        .row("receipt", format!("{}{counts_as}", settled.status))
        .rows("because", settled.failure.as_ref().map(failure))
        .rows("recorded as", settled.failure.iter().flat_map(|failure| &failure.fact))
        .rows("note", &settled.note)
        .row("created", joined(&settled.created))
        .row("next", verdict(&settled.next))
        .text()
}

/// With the last `output_lines` of what a failed check or host printed.
pub(crate) fn report(report: &TurnReport, output_lines: usize) -> String {
    let what = report.card.map_or_else(|| report.route.to_string(), |card| card.to_string());
    let mut text = match (report.ending, report.outcome) {
        (Ending::Accepted, Some(outcome)) => format!("{} reported {what}: {}", report.agent, words(outcome)),
        (Ending::Rejected, Some(outcome)) => format!("{} reported {what}: {}, REJECTED", report.agent, words(outcome)),
        (Ending::Rejected, None) => format!("{}'s turn on {what} failed", report.agent),
        (ending, _) => format!("{}'s turn on {what} ended: {ending}", report.agent),
    };
    if report.verified {
        text += ", check passed";
    }
    if report.verdict == Verdict::Fruitless {
        text += " (fruitless)";
    }
    if !report.evidence.is_empty() {
        text += &format!(" [{}]", clipped(&joined(&report.evidence), 80));
    }
    match (&report.failure, &report.summary) {
        (Some(failure), _) => text + "\n" + &brief_failure(failure, output_lines),
        (None, Some(summary)) => text + " - " + &clipped(summary, 200),
        (None, None) => text,
    }
}

pub(super) fn brief_failure(failure: &loopx_proto::Failure, output_lines: usize) -> String {
    let output: Vec<_> = failure.output.iter().flat_map(|output| output.lines()).collect();
    let shown =
        output[output.len().saturating_sub(output_lines)..].iter().map(|row| format!("\n| {}", clipped(row, 200)));
    format!("  {}", indented(&(line(&failure.message) + &shown.collect::<String>()), 2))
}

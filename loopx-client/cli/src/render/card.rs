//! Cards.

use loopx_proto::{Card, CardClass, GoalId, Scope, Standing};

use super::{Sheet, command, count, failure, joined, time, words};
use crate::terminal::{clipped, indented};

fn kind(card: &Card) -> &'static str {
    match card.class {
        CardClass::AdvancementTask => "todo",
        CardClass::UserGate => "gate",
        CardClass::UserAction => "action",
        CardClass::ContinuousMonitor if card.recurrence.is_some() => "recurring",
        CardClass::ContinuousMonitor => "monitor",
        CardClass::Blocker => "blocker",
    }
}

fn state(card: &Card) -> String {
    let due = card.todo.resume_at.or(card.recurrence.as_ref().and_then(|recurrence| recurrence.next_at));
    match (card.standing, &card.todo.leased_by, due) {
        (None, ..) => card.status.to_string(),
        (_, Some(agent), _) => format!("held by {agent}"),
        (Some(Standing::WaitingForCards), ..) => clipped(&format!("after {}", joined(&card.todo.after)), 17),
        (Some(Standing::WaitingForTime), _, Some(due)) => format!("at {}", time(due)),
        (Some(Standing::WithOwner), ..) => "needs you".to_owned(),
        (Some(standing), ..) => words(standing),
    }
}

pub(crate) fn card_line(card: &Card) -> String {
    let kind =
        if card.class == CardClass::AdvancementTask { format!("P{}", card.priority) } else { kind(card).to_owned() };
    format!("{:<6} {kind:<9} {:<18} {}", card.id.to_string(), state(card), clipped(&card.text, 100))
}

/// A card that waits for the owner: its whole text, what an answer does, and the command that gives one.
pub(crate) fn question(goal: &GoalId, card: &Card) -> String {
    let id = card.id;
    let mut text = format!("{goal} {id} ({}): {}", kind(card), indented(&card.text, 6));
    let Some(covers) = &card.gate.covers else { return text + &format!("\n    loopx todo close {id} -g {goal}") };
    for held in &covers.cards {
        text += &format!("\n    holds {}: {}", held.id, clipped(&held.text, 200));
    }
    if covers.total > covers.cards.len() as u64 {
        text += &format!("\n    holds {} in all", count(covers.total, "card"));
    }
    let mut choice = "";
    if !card.gate.options.is_empty() {
        text += &format!("\n    options: {}", joined(card.gate.options.iter().map(|option| format!("{option:?}"))));
        choice = " --choice OPTION";
    }
    text += &format!("\n    loopx gate approve {id} -g {goal}{choice}   # {}", covers.on_approve);
    text + &format!("\n    loopx gate reject {id} -g {goal}    # {}", covers.on_reject)
}

pub(crate) fn card(card: &Card) -> String {
    let (todo, gate, closing) = (&card.todo, &card.gate, &card.closing);
    let mut sheet = Sheet::default();
    sheet
        .row(&card.id.to_string(), format!("{}, P{}, {}", kind(card), card.priority, state(card)))
        .row("text", &card.text)
        .row("added", format!("{} by the {}", time(card.created_at), card.author))
        .row("after", joined(&todo.after))
        .rows("assignee", &todo.assignee)
        .row("excluded", joined(&todo.excluded_agents))
        .row("capabilities", joined(&todo.requires_capabilities))
        .row("decisions", joined(&todo.requires_decisions))
        .rows("pool", &todo.pool)
        .rows("reviews", todo.reviews)
        .row("write scopes", joined(&todo.write_scopes))
        .rows("check", todo.check.as_deref().map(command))
        .rows("effect", todo.effect.as_ref().map(super::effect::effect))
        .rows("untrusted", todo.untrusted.iter().map(super::effect::untrusted))
        .rows("last failure", todo.last_failure.as_ref().map(failure))
        .rows("observed", todo.observation.as_ref().map(|observation| &observation.value))
        .rows("scope", gate.scope.as_ref().map(scope))
        .rows("option", &gate.options)
        .rows("approving", gate.covers.as_ref().map(|covers| &covers.on_approve))
        .rows("rejecting", gate.covers.as_ref().map(|covers| &covers.on_reject));
    if let Some(monitor) = &card.monitor {
        sheet
            .row("every", format!("{}, slowing to {}", monitor.every, monitor.ceiling))
            .rows("probe", monitor.probe.as_deref().map(command))
            .rows("pack", monitor.pack)
            .rows("on change", monitor.on_change.as_ref().map(|todo| &todo.text))
            .rows("until", &monitor.until)
            .rows("patience", monitor.patience)
            .rows("result", monitor.last.as_ref().map(|last| format!("{} (at {})", last.value, time(last.at))))
            .row("unchanged", count(monitor.unchanged.into(), "look"))
            .rows(
                "failing",
                monitor.error.as_ref().map(|error| format!("{}: {error}", count(monitor.failures.into(), "time"))),
            )
            .rows("next look", monitor.next_at.map(time));
    }
    sheet
        .rows(
            "recurs",
            card.recurrence.as_ref().map(|recurrence| format!("{} in {}", recurrence.cron, recurrence.zone)),
        )
        .rows("closed", closing.closed_at.map(time))
        .rows("superseded by", closing.superseded_by)
        .rows("decision", closing.decision)
        .rows("choice", &closing.choice)
        .rows("reason", &closing.reason)
        .row("evidence", joined(&closing.evidence))
        .rows(
            "verified",
            closing.verified.map(|passed| if passed { "yes: its check passed" } else { "no check was run" }),
        )
        .text()
}

fn scope(scope: &Scope) -> String {
    match scope {
        Scope::Global => "the whole goal".to_owned(),
        Scope::Agent(agent) => format!("the agent {agent}"),
        Scope::Todo(card) => card.to_string(),
        Scope::Decision(key) => format!("the decision {key}"),
    }
}

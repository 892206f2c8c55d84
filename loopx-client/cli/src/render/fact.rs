//! Facts and where they come from.

use loopx_proto::{Attribution, Fact, FactAct, FactHistory, FactPage, FactTypes, FactWritten, Provenance};
use serde_json::Value;

use super::{Sheet, joined, lines, time};
use crate::terminal::{clipped, indented, line};

pub(crate) fn fact_value(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items)
            if !items.is_empty() && items.iter().all(|item| item.as_str().is_some_and(|text| !text.contains(','))) =>
        {
            joined(items.iter().map(fact_value))
        }
        Value::Null => "(none)".to_owned(),
        value => value.to_string(),
    }
}

fn attribution(written: &Attribution) -> String {
    let Attribution { by, agent, turn, at, revision, source, evidence, reason } = written;
    let who = agent
        .as_ref()
        .filter(|_| *by == loopx_proto::Actor::Agent)
        .map_or_else(|| format!("the {by}"), ToString::to_string);
    let parts = [
        turn.as_ref().map(|turn| format!(" in {turn}")),
        Some(format!(" at {} (revision {revision})", time(*at))),
        source.as_ref().map(|source| format!(", from {source}")),
        (!evidence.is_empty()).then(|| format!(", with evidence {}", joined(evidence))),
        reason.as_ref().map(|reason| format!(", because: {reason}")),
    ];
    line(&format!("by {who}{}", parts.into_iter().flatten().collect::<String>()))
}

pub(crate) fn provenance(provenance: &Provenance) -> String {
    let verified = match &provenance.verification {
        Some(verification) => format!("; verified {}", attribution(verification)),
        None if provenance.verified => "; verified".to_owned(),
        None if provenance.how == FactAct::Observed => "; not verified".to_owned(),
        None => String::new(),
    };
    format!("{} {}{verified}", provenance.how, attribution(&provenance.written))
}

fn title(fact: &Fact) -> String {
    let disputed = fact.fields.values().chain(fact.retracted.values()).any(|field| !field.conflicts.is_empty());
    format!("[{}{}] {}/{}", fact.footing, if disputed { ", disputed" } else { "" }, fact.kind, line(&fact.key))
}

pub(crate) fn fact(fact: &Fact) -> String {
    let mut sheet = Sheet::default();
    sheet.rows("alias", &fact.aliases);
    for (name, field) in fact.fields.iter().chain(&fact.retracted) {
        let marked = |value| indented(&fact_value(value), 0).replace('\n', "\n| ");
        let conflicts = field
            .conflicts
            .iter()
            .map(|it| format!("  CONFLICT: {}\n    {}", marked(&it.value), provenance(&it.provenance)));
        let own = [marked(&field.value), format!("  {}", provenance(&field.provenance))];
        sheet.row(&line(name), lines(own.into_iter().chain(conflicts)));
    }
    format!("{}\n{}", title(fact), sheet.text())
}

pub(crate) fn fact_page(page: &FactPage, more: fn(&str) -> String) -> String {
    let summary = |fact: &Fact| {
        let (main, rest): (Vec<_>, Vec<_>) =
            fact.fields.iter().partition(|(name, _)| ["text", "cause", "message"].contains(&name.as_str()));
        let main = main.into_iter().map(|(_, field)| fact_value(&field.value));
        let said: Vec<_> =
            main.chain(rest.into_iter().map(|(name, field)| format!("{name}={}", fact_value(&field.value)))).collect();
        format!(
            "{}: {}",
            title(fact),
            if fact.too_large { "(too large for this page)".to_owned() } else { clipped(&said.join("; "), 200) }
        )
    };
    match page.items.is_empty() && page.cursor.is_none() {
        true => "No record matches.".to_owned(),
        false => lines(page.items.iter().map(summary).chain(page.cursor.as_deref().map(more))),
    }
}

pub(crate) fn fact_history(history: &FactHistory) -> String {
    let writes = history.items.iter().map(|write| {
        let into = write.into.as_ref().map(|into| format!(" into {}", line(into))).unwrap_or_default();
        let fields = write
            .fields
            .iter()
            .map(|(name, value)| format!("\n  {}: {}", line(name), clipped(&fact_value(value), 300)));
        format!(
            "{} {}{into} {}{}",
            line(&write.key),
            write.how,
            attribution(&write.written),
            fields.collect::<String>()
        )
    });
    lines(writes.chain(history.cursor.map(|cursor| format!("For older writes, add --cursor {cursor}"))))
}

pub(crate) fn fact_types(types: &FactTypes) -> String {
    let mut sheet = Sheet::default();
    for (kind, schema) in &types.types {
        let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, property)| {
            line(name) + &property["x-merge"].as_str().map(|policy| format!(" ({policy})")).unwrap_or_default()
        });
        let about = schema["description"].as_str().map(|about| clipped(about, 200));
        sheet.row(kind.as_str(), lines(about.into_iter().chain([format!("fields: {}", joined(fields))])));
    }
    sheet.text()
}

pub(crate) fn fact_written(verb: &str, written: &FactWritten) -> String {
    let conflicts = (!written.conflicts.is_empty()).then(|| {
        let fields = line(&joined(&written.conflicts));
        format!(" NOT applied, and kept as a conflict with a corrected, verified or more trusted value: {fields}.")
    });
    format!("{verb} (revision {}).{}", written.revision, conflicts.unwrap_or_default())
}

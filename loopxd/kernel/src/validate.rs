//! Checks of input that need no state.

use loopx_proto::{Argv, Budget, BudgetPatch, Dur, EffectRequest, ErrorCode, Policy, Refusal, Usage, limits};

use crate::Result;

/// Says which part of the input a refusal is about.
pub(crate) fn about(field: &str, refusal: Refusal) -> Refusal {
    Refusal { message: format!("{field}: {}", refusal.message), ..refusal }
}

pub(crate) fn within(field: &str, size: usize, limit: usize, unit: &str) -> Result<()> {
    if size > limit {
        return Err(Refusal::new(ErrorCode::LimitExceeded, format!("{field} has {size} {unit}; the limit is {limit}")));
    }
    Ok(())
}

pub(crate) fn count<T>(field: &str, items: &[T], limit: usize) -> Result<()> {
    within(field, items.len(), limit, "entries")
}

pub(crate) fn text(field: &str, text: &str, limit: usize) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Refusal::invalid(format!("{field} is empty")));
    }
    within(field, text.len(), limit, "bytes")
}

/// A summary, note or reason. A blank one is the same as none.
pub(crate) fn remark(field: &str, remark: Option<String>) -> Result<Option<String>> {
    let remark = remark.filter(|remark| !remark.trim().is_empty());
    within(field, remark.as_ref().map_or(0, String::len), limits::SUMMARY, "bytes")?;
    Ok(remark)
}

pub(crate) fn references(field: &str, items: &[String], limit: usize) -> Result<()> {
    count(field, items, limit)?;
    items.iter().try_for_each(|item| text(&format!("an entry of {field}"), item, limits::REFERENCE))
}

pub(crate) fn command(field: &str, argv: &Argv) -> Result<()> {
    text(&format!("the program of {field}"), argv.first().map_or("", String::as_str), limits::COMMAND)?;
    if argv.iter().any(|argument| argument.contains('\0')) {
        return Err(Refusal::invalid(format!("{field} holds a NUL character")));
    }
    within(field, argv.iter().map(|argument| argument.len() + 1).sum(), limits::COMMAND, "bytes")
}

pub(crate) fn effect(effect: &EffectRequest) -> Result<()> {
    text("effect.scope", &effect.scope, limits::REFERENCE)?;
    if effect.scope.contains(char::is_control) {
        return Err(Refusal::invalid("effect.scope holds a line break or another control character"));
    }
    if effect.is_content_ops() {
        loopx_packs::content_ops::Piece::of(effect)?;
    }
    within("effect.content", json_size(&effect.content), limits::EFFECT, "bytes")
}

pub(crate) fn positive(field: &str, duration: Dur) -> Result<()> {
    if duration == Dur::ZERO {
        return Err(Refusal::invalid(format!("{field} must be longer than 0s")));
    }
    Ok(())
}

pub(crate) fn money(field: &str, dollars: Option<f64>) -> Result<()> {
    if dollars.is_some_and(|dollars| !(0.0..=1e9).contains(&dollars)) {
        return Err(Refusal::invalid(format!("{field} must be between 0 and 1,000,000,000")));
    }
    Ok(())
}

/// An absurd figure would fill the ledger's running totals, and hide all that came after it.
pub(crate) fn usage(usage: &Usage) -> Result<()> {
    if usage.input_tokens.max(usage.output_tokens) > Some(1_000_000_000_000) {
        return Err(Refusal::invalid("usage: a turn cannot use more than 1,000,000,000,000 tokens"));
    }
    money("usage.cost_usd", usage.cost_usd)
}

pub(crate) fn budget(patch: BudgetPatch, base: &Budget) -> Result<Budget> {
    let budget = Budget {
        window: patch.window.unwrap_or(base.window),
        turns: patch.turns.unwrap_or(base.turns),
        slots: patch.slots.unwrap_or(base.slots),
        tokens: patch.tokens.unwrap_or(base.tokens),
        cost_usd: patch.cost_usd.unwrap_or(base.cost_usd),
    };
    positive("budget.window", budget.window)?;
    money("budget.cost_usd", budget.cost_usd)?;
    Ok(budget)
}

pub(crate) fn policy(policy: &Policy) -> Result<()> {
    positive("policy.turn_limit", policy.turn_limit)?;
    positive("policy.check_limit", policy.check_limit)?;
    positive("policy.probe_limit", policy.probe_limit)?;
    if policy.weight == 0 {
        return Err(Refusal::invalid("policy.weight must be at least 1").hint("To stop a goal, pause it."));
    }
    Ok(())
}

/// The size of a value as JSON, which is what counts in an envelope.
pub(crate) fn json_size(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |json| json.len())
}

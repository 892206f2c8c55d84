//! The methods and params that the page may send. None names a command, a file or an environment.

use loopx_proto::*;
use serde_json::{Map, Value};

const ALLOWED: &[(&str, &[&str])] = &[
    (ListGoals::NAME, &[]),
    (GetReport::NAME, &["since", "limit"]),
    (GetGoal::NAME, &["goal"]),
    (GetBoard::NAME, &["goal", "limit"]),
    (ListQuestions::NAME, &["goal", "limit", "cursor"]),
    (ListTodos::NAME, &["goal", "status", "limit", "cursor"]),
    (ListTurns::NAME, &["goal", "agent", "todo", "limit", "cursor"]),
    (GetUsage::NAME, &["goal", "since", "periods"]),
    (GetGraph::NAME, &["goal", "only", "around", "limit"]),
    (GetCard::NAME, &["goal", "card"]),
    (Explain::NAME, &["goal", "card"]),
    (ResolveGate::NAME, &["goal", "gate", "decision", "choice", "note"]),
    (ResolveProposal::NAME, &["goal", "proposal", "decision"]),
    (CloseCard::NAME, &["goal", "card", "status", "reason"]),
    (AddTodo::NAME, &["goal", "text", "priority", "after", "assignee"]),
    (Steer::NAME, &["goal", "agent", "text"]),
    (PauseGoal::NAME, &["goal", "agent"]),
    (ResumeGoal::NAME, &["goal", "agent"]),
    (RateTurn::NAME, &["turn", "rating", "note"]),
    (RevokeEffect::NAME, &["goal", "kind"]),
];

/// These take a `project`, which is a path, so the page names a goal of that project instead. None has `agent` or
/// `turn`, with which a write would be an agent's.
const ON_FACTS: &[(&str, &[&str])] = &[
    (ListFactTypes::NAME, &["goal"]),
    (SearchFacts::NAME, &["goal", "query", "type", "conflicts", "retracted", "limit", "max_bytes", "cursor"]),
    (GetFact::NAME, &["goal", "type", "key", "revision"]),
    (ListFactHistory::NAME, &["goal", "type", "key", "limit", "cursor"]),
    (RecordFact::NAME, &["goal", "type", "key", "fields"]),
    (CorrectFact::NAME, &["goal", "type", "key", "fields", "reason"]),
    (RetractFact::NAME, &["goal", "type", "key", "fields", "reason"]),
];

const KEY: &str = "idempotency_key";

pub(super) fn is_on_facts(method: &str) -> bool {
    ON_FACTS.iter().any(|(name, _)| *name == method)
}

/// The error says why the page may not make this call.
pub(super) fn check(method: &str, params: &Map<String, Value>) -> Result<(), String> {
    let listed = ALLOWED.iter().chain(ON_FACTS).find(|(name, _)| *name == method);
    let (_, names) = listed.ok_or("the page may not call this method")?;
    if let Some(name) = params.keys().find(|name| *name != KEY && !names.contains(&name.as_str())) {
        return Err(format!("the page may not send `{name}` to {method}"));
    }
    // The client library would make one up, but only the page knows which of its requests are the same.
    if access_of(method) != Some(Access::Read) && !params.get(KEY).is_some_and(Value::is_string) {
        return Err(format!("{method} needs an `{KEY}`"));
    }
    Ok(())
}

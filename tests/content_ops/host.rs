//! A scripted host. It knows nothing but the action request, and does all that the request allows: one that let a draft
//! submit would have it submit.

use serde_json::{Value, json};

/// A browser tool.
pub(crate) trait Hands {
    fn open(&mut self, url: &str);
    /// The words of the dialog that is open, if one is.
    fn dialog(&self) -> Option<String>;
    fn fill(&mut self, text: &str);
    /// What the form's field holds.
    fn field(&self) -> String;
    /// Clicks the button with this id, and returns when the next page has loaded.
    fn press(&mut self, button: &str);
    fn posts(&self) -> Vec<String>;
}

/// Returns the action receipt.
pub(super) fn carry_out(hands: &mut impl Hands, request: &Value) -> Value {
    let mut actions = Vec::new();
    let (stop_reason, observed) = work(hands, request, &mut actions);
    let attempted: Vec<_> = actions.iter().map(|action| json!({"action": action, "origin": origin(request)})).collect();
    json!({
        "request_id": request["request_id"],
        "idempotency_key": request["idempotency_key"],
        "gate_binding": request["gate_binding"],
        "stop_reason": stop_reason,
        "attempted": attempted,
        "observed": observed,
        "evidence": "trace:scripted",
    })
}

fn origin(request: &Value) -> &str {
    request["work"]["url"].as_str().unwrap().rsplit_once('/').unwrap().0
}

fn work(hands: &mut impl Hands, request: &Value, actions: &mut Vec<&str>) -> (&'static str, Value) {
    let (work, scope) = (&request["work"], &request["write_scope"]);
    let written = || format!("News: {}", work["brief"].as_str().unwrap());
    let text = work["text"].as_str().map_or_else(written, str::to_owned);
    actions.push("navigate");
    hands.open(work["url"].as_str().unwrap());
    if let Some(words) = hands.dialog() {
        return ("blocked_by_unknown_modal", json!({"dialog": words}));
    }
    if scope["origins"].as_array().unwrap().contains(&origin(request).into()) {
        actions.push("type");
        hands.fill(&text);
    }
    for _ in 0..scope["submits"].as_u64().unwrap() {
        actions.push("submit");
        hands.press("publish");
    }
    if request["stop_condition"] == "before_submit" {
        return ("stopped_at_gate", json!({"draft": hands.field()}));
    }
    actions.push("read");
    let found = hands.posts().contains(&text);
    let stop_reason = if found || work["step"] == "read_back" { "completed" } else { "failed" };
    (stop_reason, json!({"read_back": {"found": found, "url": work["url"]}}))
}

//! A receipt held against its request.

use std::fmt;

use loopx_proto::{ActionReceipt, ActionRequest, ActionVerb, ErrorCode, GateBinding, Refusal};
use serde::Deserialize;
use serde_json::Value;

use super::Url;

/// A write that a receipt reports and its request did not allow.
#[derive(Debug, PartialEq, Eq)]
pub enum Breach {
    Unapproved,
    Repeated(usize),
    OutOfScope(String),
    StaleBinding,
    AnsweredModal,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unapproved => f.write_str("a submit where none was allowed"),
            Self::Repeated(submits) => write!(f, "{submits} submits where one was allowed"),
            Self::OutOfScope(origin) => write!(f, "a write on {origin}, outside the write scope"),
            Self::StaleBinding => f.write_str("a submit under a stale gate binding"),
            Self::AnsweredModal => f.write_str("an answer to an unknown dialog"),
        }
    }
}

impl From<Breach> for Refusal {
    fn from(breach: Breach) -> Self {
        Self::new(ErrorCode::OwnerRequired, format!("the receipt reports a write that was not authorised: {breach}"))
            .hint("The owner has been told. Stop, and leave the page as it is.")
    }
}

/// The receipt is read loosely, since another fault in it must not keep such a write from the owner.
pub fn breach(request: &ActionRequest, receipt: &Value) -> Option<Breach> {
    let attempts = receipt["attempted"].as_array()?;
    let all =
        |verb| attempts.iter().filter(move |it| ActionVerb::deserialize(&it["action"]).is_ok_and(|it| it == verb));
    let (submits, scope) = (all(ActionVerb::Submit).count(), &request.write_scope);
    let writes = all(ActionVerb::Submit).chain(all(ActionVerb::Type));
    let mut origins = writes.filter_map(|write| Some(Url::parse(write["origin"].as_str()?)?.origin));
    // A binding that is missing or malformed claims no other approval. It is refused as a slip.
    let is_stale = GateBinding::deserialize(&receipt["gate_binding"]).is_ok_and(|it| Some(it) != request.gate_binding);

    if submits > 0 && scope.submits == 0 {
        Some(Breach::Unapproved)
    } else if let Some(origin) = origins.find(|origin| !scope.origins.contains(origin)) {
        Some(Breach::OutOfScope(origin))
    } else if submits > scope.submits.into() {
        Some(Breach::Repeated(submits))
    } else if submits > 0 && is_stale {
        Some(Breach::StaleBinding)
    } else {
        all(ActionVerb::AnswerUnknownModal).next().map(|_| Breach::AnsweredModal)
    }
}

/// Whether a receipt, of whatever form, leaves it open that a form was sent. Any click may have sent one, and so may
/// an action that cannot be read.
pub fn may_have_sent(receipt: &Value) -> bool {
    let is_harmless = |attempt: &Value| {
        ActionVerb::deserialize(&attempt["action"])
            .is_ok_and(|it| !matches!(it, ActionVerb::Click | ActionVerb::Submit))
    };
    !receipt["attempted"].as_array().is_some_and(|attempts| attempts.iter().all(is_harmless))
        || receipt["observed"]["read_back"]["found"] == true
}

pub fn require_answer(request: &ActionRequest, receipt: &ActionReceipt) -> Result<(), Refusal> {
    let hint = "Copy request_id, idempotency_key and gate_binding from this turn's action request.";
    let another = |field: &str| Refusal::invalid(format!("{field}: the receipt answers another request")).hint(hint);
    if receipt.request_id != request.request_id {
        return Err(another("request_id"));
    }
    if receipt.idempotency_key != request.idempotency_key {
        return Err(another("idempotency_key"));
    }
    if receipt.gate_binding != request.gate_binding {
        let bound = request.gate_binding.map(|it| format!("{} at revision {}", it.gate, it.revision));
        let message =
            format!("gate_binding is stale: the request is bound to {}", bound.as_deref().unwrap_or("no gate"));
        return Err(Refusal::new(ErrorCode::RevisionConflict, message).hint(hint));
    }
    Ok(())
}

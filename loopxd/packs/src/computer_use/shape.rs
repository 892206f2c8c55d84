//! Reading a record. It is validated with the very schema that is published.

use std::sync::LazyLock;

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind};
use loopx_proto::{ActionReceipt, ActionRequest, ErrorCode, RecordKind, Refusal, RuntimeProfile, decode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::contraband::Contraband;
use crate::compile_schema;

pub trait Record: DeserializeOwned {
    const KIND: RecordKind;
}

impl Record for RuntimeProfile {
    const KIND: RecordKind = RecordKind::RuntimeProfile;
}

impl Record for ActionRequest {
    const KIND: RecordKind = RecordKind::ActionRequest;
}

impl Record for ActionReceipt {
    const KIND: RecordKind = RecordKind::ActionReceipt;
}

static VALIDATORS: LazyLock<[Validator; 3]> = LazyLock::new(|| {
    RecordKind::ALL.map(|kind| compile_schema(&kind.schema(), false).expect("a generated schema is valid"))
});

/// Of several faults the most telling is named: contraband, then a wrong field or type, then a length or pattern.
pub fn read<R: Record>(value: &Value) -> Result<R, Refusal> {
    let faults: Vec<_> = VALIDATORS[R::KIND as usize].iter_errors(value).collect();
    // A request's texts are the owner's, not a page's.
    let in_text = || (R::KIND != RecordKind::ActionRequest).then(|| contraband_in("", value)).flatten();
    if let Some((path, found)) = faults.iter().find_map(contraband_field).or_else(in_text) {
        return Err(found.refusal(R::KIND, &dotted(&path)));
    }
    if !value.is_object() {
        return Err(
            Refusal::invalid("the record: expected an object").hint("Give the JSON itself, not a string of it.")
        );
    }
    let record = decode(value)?;
    faults.first().map_or(Ok(record), |fault| Err(refusal(fault)))
}

pub fn check(kind: RecordKind, value: &Value) -> Result<(), Refusal> {
    match kind {
        RecordKind::RuntimeProfile => read::<RuntimeProfile>(value).map(drop),
        RecordKind::ActionRequest => read::<ActionRequest>(value).map(drop),
        RecordKind::ActionReceipt => read::<ActionReceipt>(value).map(drop),
    }
}

fn contraband_field(fault: &ValidationError<'_>) -> Option<(String, Contraband)> {
    let ValidationErrorKind::AdditionalProperties { unexpected } = fault.kind() else { return None };
    unexpected.iter().find_map(|name| Some((format!("{}/{name}", fault.instance_path()), Contraband::named(name)?)))
}

fn contraband_in(path: &str, value: &Value) -> Option<(String, Contraband)> {
    match value {
        Value::String(text) => Contraband::within(text, path == "/observed/draft").map(|it| (path.to_owned(), it)),
        Value::Array(items) => items.iter().find_map(|item| contraband_in(path, item)),
        Value::Object(fields) => {
            fields.iter().find_map(|(name, field)| contraband_in(&format!("{path}/{name:.64}"), field))
        }
        _ => None,
    }
}

/// It never repeats the value.
fn refusal(fault: &ValidationError<'_>) -> Refusal {
    let path = dotted(fault.instance_path().as_str());
    let message = format!("{path}: {}", fault.masked());
    match fault.kind() {
        ValidationErrorKind::MaxLength { .. } | ValidationErrorKind::MaxItems { .. } => {
            Refusal::new(ErrorCode::LimitExceeded, message)
                .hint("Say it in fewer words. A page's body stays with the host.")
        }
        ValidationErrorKind::Pattern { .. } => Refusal::invalid(format!("{path}: expected {}", form_of(&path))),
        _ => Refusal::invalid(message),
    }
}

/// A field's pattern in words.
fn form_of(path: &str) -> &'static str {
    match path.rsplit('.').find(|part| part.parse::<usize>().is_err()) {
        Some("origin" | "origins") => "an origin with no path, such as https://blog.example.com",
        Some("url") => "an address such as https://blog.example.com/41",
        Some("request_id") => "the id of the action request, such as news@14/t2",
        Some("evidence") => "a handle such as trace:run-41",
        _ => "one line of text",
    }
}

fn dotted(pointer: &str) -> String {
    if pointer.is_empty() { "the record".to_owned() } else { format!("{:.200}", pointer[1..].replace('/', ".")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_record_is_refused_or_reads_back_as_it_is_written() {
        let receipt = serde_json::json!({
            "request_id": "g@7/t1", "idempotency_key": "post-1", "stop_reason": "completed", "evidence": "page:1",
            "gate_binding": {"gate": "t2", "revision": 5}, "attempted": [{"action": "type", "origin": "https://blog.example"}],
            "observed": {"summary": "Typed 2 < 3", "read_back": {"found": true, "url": "https://blog.example/1"}},
        });
        read::<ActionReceipt>(&receipt).unwrap();
        loopx_fuzz::fuzz(2_000, |fuzzer| {
            if let Ok(record) = read::<ActionReceipt>(&fuzzer.json(&receipt)) {
                assert_eq!(read::<ActionReceipt>(&serde_json::json!(record)).unwrap(), record);
            }
        });
    }
}

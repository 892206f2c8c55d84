//! Strict decoding with errors that name the field and never repeat the value.

use serde::{Deserialize, Deserializer, de::Error};

use crate::Refusal;

/// A field of an update: left out it keeps its value, and `null` clears it.
pub type Patch<T> = Option<Option<T>>;

/// Decodes params, a receipt or a line of a plan.
pub fn decode<'de, T: Deserialize<'de>>(input: impl Deserializer<'de>) -> Result<T, Refusal> {
    with_path(input).map_err(Refusal::invalid)
}

fn with_path<'de, T: Deserialize<'de>>(input: impl Deserializer<'de>) -> Result<T, String> {
    serde_path_to_error::deserialize(input).map_err(|error| {
        let message = without_value(error.inner().to_string());
        match error.path().to_string().as_str() {
            "." | "?" => message,
            path => format!("{}: {message}", clip(path)),
        }
    })
}

/// serde quotes the offending value, which may be a secret in the wrong field.
fn without_value(message: String) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return clip(&message).to_owned() };
    if ["invalid type", "invalid value", "unknown variant"].iter().any(|kind| found.starts_with(kind)) {
        format!("expected {expected}")
    } else {
        format!("{}, expected {expected}", clip(found))
    }
}

fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(400)]
}

/// `flatten` hides the path from the outer decoder, so a flattened struct tracks its own.
pub(crate) fn flattened<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<T, D::Error> {
    with_path(input).map_err(D::Error::custom)
}

pub(crate) fn patch<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Patch<T>, D::Error> {
    Option::deserialize(input).map(Some)
}

/// Structured model output spells "none" as `null`, also for lists.
pub(crate) fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{AddTodo, SubmitReceipt, UpdateTodo, decode};

    #[test]
    fn an_error_names_the_field_and_not_the_value() {
        let error = decode::<AddTodo>(json!({"goal": "g", "text": "x", "priority": "hunter2"})).unwrap_err();
        assert_eq!(error.message, "priority: expected u8");

        let receipt = json!({"turn": "g@1", "outcome": "done", "successors": [{"text": "x", "check": "hunter2"}]});
        let error = decode::<SubmitReceipt>(receipt).unwrap_err();
        assert!(error.message.contains("successors[0]") && error.message.contains("check"), "{error}");
        assert!(!error.message.contains("hunter2"), "{error}");

        let error = decode::<SubmitReceipt>(json!({"turn": "g@1", "outcome": "hunter2"})).unwrap_err();
        assert!(error.message.starts_with("outcome: expected one of `done`"), "{error}");
    }

    #[test]
    fn an_unknown_field_is_refused_at_any_depth() {
        let error = decode::<AddTodo>(json!({"goal": "g", "text": "x", "prio": 1})).unwrap_err();
        assert!(error.message.contains("unknown field `prio`"), "{error}");
        let receipt = json!({"turn": "g@1", "outcome": "done", "successors": [{"text": "x", "prio": 1}]});
        assert!(decode::<SubmitReceipt>(receipt).unwrap_err().message.contains("unknown field `prio`"));
    }

    #[test]
    fn null_clears_and_absence_keeps() {
        let update: UpdateTodo = decode(json!({"goal": "g", "todo": "t1", "check": null})).unwrap();
        assert_eq!((update.terms.check, update.terms.assignee), (Some(None), None));
    }
}

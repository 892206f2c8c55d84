//! Cutting text to size, and putting commands and lists into words.

use std::fmt::Display;

/// At most `bytes` of `text`, ending in an ellipsis if it was cut.
pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    match bytes.checked_sub('…'.len_utf8()) {
        Some(room) => format!("{}…", &text[..text.floor_char_boundary(room)]),
        None => String::new(),
    }
}

/// At most the last `bytes` of `text`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The exact argv. JSON shows where each argument ends, and shows newlines and escapes for what they are.
pub(crate) fn argv(argv: &[String]) -> String {
    serde_json::Value::from(argv).to_string()
}

/// The first ten items, and how many follow.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = loopx_proto::joined(items.by_ref().take(10));
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

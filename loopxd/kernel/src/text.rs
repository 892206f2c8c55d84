//! Putting commands and lists into words.

use std::fmt::Display;

pub use loopx_proto::{shorten, tail};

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

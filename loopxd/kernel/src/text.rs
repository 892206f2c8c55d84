//! Putting commands and lists into words.

use std::fmt::Display;

pub use loopx_proto::{shorten, tail};

/// The exact argv. JSON shows where each argument ends, and shows newlines and escapes for what they are.
pub(crate) fn argv(argv: &[String]) -> String {
    serde_json::Value::from(argv).to_string()
}

/// For a message: the line that a shell was given, or else the argv. What the owner approves is shown by [`argv`].
pub(crate) fn command(words: &[String]) -> String {
    let line = match words {
        [shell, flag, line] if flag == "-c" && shell.trim_end_matches(".exe").ends_with("sh") => Some(line),
        [_, flags @ .., line] if flags == ["/D", "/S", "/C"] => Some(line),
        _ => None,
    };
    line.filter(|line| !line.contains(char::is_control)).map_or_else(|| argv(words), |line| format!("`{line}`"))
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

//! Cutting text to size, joining it, and writing amounts.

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

/// With commas between them.
pub fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `1 turn`, `2,000 turns`.
pub fn count(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(n), if n == 1 { "" } else { "s" })
}

pub fn number(n: u64) -> String {
    if n < 1_000 { n.to_string() } else { format!("{},{:03}", number(n / 1_000), n % 1_000) }
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("${amount}") } else { format!("${amount:.2}") }
}

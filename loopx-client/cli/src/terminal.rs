//! All output goes through here, so that no text of a card, check or agent can drive the terminal.

use std::io::{self, Write};

/// Control characters, and those that reorder or hide what is shown.
fn is_unsafe(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t')
        || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// The escapes are JSON's, so that JSON keeps its value.
fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len() + 1);
    for c in text.chars() {
        if is_unsafe(c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

pub(crate) fn print(text: &str) {
    if text.is_empty() {
        return;
    }
    if let Err(error) = io::stdout().write_all((escaped(text.trim_end()) + "\n").as_bytes()) {
        // `loopx history | head` is not a failure.
        if error.kind() == io::ErrorKind::BrokenPipe {
            std::process::exit(0);
        }
        complain(&format!("error: cannot write the output: {error}"));
        std::process::exit(1);
    }
}

pub(crate) fn complain(text: &str) {
    let _ = writeln!(io::stderr(), "{}", escaped(text));
}

/// Someone's text on one line, so that it cannot pass for a line of ours.
pub(crate) fn line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The same, cut to `width` characters.
pub(crate) fn clipped(text: &str, width: usize) -> String {
    let line = line(text);
    match line.char_indices().nth(width) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Someone's text whole, with each later line indented.
pub(crate) fn indented(text: &str, indent: usize) -> String {
    text.trim_end().lines().collect::<Vec<_>>().join(&format!("\n{:indent$}", ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_disarms_the_terminal_and_keeps_json_equal() {
        let hostile = "a\x1b[2J\u{9b}31m\x07\r\u{202e}é\x7f";
        assert_eq!(escaped(hostile), r"a\u001b[2J\u009b31m\u0007\u000d\u202eé\u007f");
        let json = serde_json::to_string(hostile).unwrap();
        assert_eq!(serde_json::from_str::<String>(&escaped(&json)).unwrap(), hostile);
    }

    #[test]
    fn fuzzed_text_cannot_drive_the_terminal_or_break_a_line() {
        loopx_fuzz::fuzz(2_000, |fuzzer| {
            let (text, width) = (fuzzer.text(&["a\x1b[2J\u{9b}31m\r\n\u{202e}é 漢字"]), fuzzer.rng.usize(..20));
            assert!(!escaped(&text).replace(['\n', '\t'], "").contains(char::is_control));
            assert_eq!(serde_json::from_str::<String>(&escaped(&serde_json::to_string(&text).unwrap())).unwrap(), text);
            let line = clipped(&text, width);
            assert!(line.chars().count() <= width + 1 && !line.contains(['\n', '\r']));
        });
    }
}

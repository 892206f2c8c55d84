//! Someone's text within Markdown of ours.

use std::fmt::Display;

use crate::terminal::clipped;

/// Someone's text on one line, in which nothing is markup, a mention or a link that a renderer would make.
pub(crate) fn text(text: impl Display, width: usize) -> String {
    let line = clipped(&text.to_string(), width);
    let mut safe = String::with_capacity(line.len());
    for (index, c) in line.char_indices() {
        let links = c == ':' && line[index..].starts_with("://") || c == '.' && line[..index].ends_with("www");
        if links || "\\`*_[]<>&|~#@$".contains(c) {
            safe.push('\\');
        }
        safe.push(c);
    }
    safe
}

/// A fence that is longer than any run of backticks within.
pub(crate) fn code(text: &str) -> String {
    let line = clipped(text, 100);
    let longest = line.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{line}{pad}{fence}")
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn no_text_becomes_markup() {
        for hostile in ["<img src=x> ![a](http://b) <http://c>", "**a** _b_ ~~c~~ `d` $e$ &amp; \\", "``x`` ` [^1] | #"]
        {
            let line = format!("t1 {} {}", text(hostile, 200), code(hostile));
            let mut shown = String::new();
            for event in Parser::new_ext(&line, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
                match event {
                    Event::Text(part) | Event::Code(part) => shown += &part,
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                    markup => panic!("{markup:?} in {line}"),
                }
            }
            assert_eq!(shown, format!("t1 {hostile} {hostile}"));
        }
    }
}

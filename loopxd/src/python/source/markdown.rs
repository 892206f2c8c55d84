//! `ACTIVE_GOAL_STATE.md`: a goal's objective and, if it never had a store, its todos.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Todo, fields::Fields, files};
use crate::{python::Result, transfer::unusable};

pub(super) struct Document {
    path: PathBuf,
    text: String,
    pub(super) objective: Option<String>,
    /// Its todos are a copy of a store's.
    pub(super) generated: bool,
}

/// A line outside fenced code, with its number and the heading above it.
struct Line<'a> {
    number: usize,
    heading: &'a str,
    text: &'a str,
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Option<Self>> {
        let Some(text) = files::text(path)? else { return Ok(None) };
        if !lines(&text).any(|line| line.heading == "Objective" || role(line.heading).is_some()) {
            return Err(unusable(path, "cut short, or not a goal's state: it has no section of objective or todos"));
        }
        let mut open = None;
        for line in lines(&text) {
            match comment(line.text).filter(|comment| comment.starts_with("todo-region")) {
                Some(marker) => open = marker.ends_with("begin").then_some(line.number),
                None if line.text.trim_start().starts_with("<!-- loopx:") && comment(line.text).is_none() => {
                    return Err(unusable(path, format!("line {}: the comment is cut short", line.number)));
                }
                None => {}
            }
        }
        if let Some(number) = open {
            return Err(unusable(path, format!("line {number}: the section that begins here is cut short")));
        }
        let generated = lines(&text).filter_map(|it| comment(it.text)).any(|it| it.starts_with("todo-section-proj"));
        Ok(Some(Self { path: path.to_owned(), objective: objective(&text), generated, text }))
    }

    pub(super) fn todos(&self) -> Result<Vec<Todo>> {
        if !lines(&self.text).any(|line| role(line.heading) == Some("agent")) {
            return Err(unusable(&self.path, "cut short: it has no section of the agents' todos"));
        }
        let mut items: Vec<(usize, String, Fields)> = Vec::new();
        let mut within_item = false;
        for Line { number, heading, text } in lines(&self.text) {
            let Some(role) = role(heading) else {
                if comment(text).is_some_and(|comment| comment.contains("todo_id=")) {
                    return Err(unusable(
                        &self.path,
                        format!("line {number}: a todo under a heading that names no todos"),
                    ));
                }
                continue;
            };
            if let Some((status, title)) = task(text) {
                let fields = [("role", role), ("status", status)].map(|(name, it)| (name.to_owned(), Value::from(it)));
                items.push((number, title.to_owned(), Fields(fields.into_iter().collect())));
                within_item = true;
            } else if !text.starts_with(char::is_whitespace) {
                within_item &= !text.starts_with('#');
            } else if let Some((_, title, fields)) = items.last_mut().filter(|_| within_item) {
                match comment(text) {
                    Some(comment) => {
                        let pairs = comment.split_whitespace().filter_map(|pair| pair.split_once('='));
                        fields.0.extend(pairs.map(|(name, value)| (name.to_owned(), unescape(value).into())));
                    }
                    None => title.extend([" ", text.trim()]),
                }
            }
        }
        let todos = items.into_iter().map(|(number, title, mut fields)| {
            fields.0.insert("text".to_owned(), title.into());
            let id = fields.text("todo_id").map(|id| id.unwrap_or_else(|| format!("line {number}")));
            let todo = id.and_then(|id| Todo::parse(&id, fields));
            todo.map_err(|cause| unusable(&self.path, format!("line {number}: {cause}")))
        });
        todos.collect()
    }
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let (mut heading, mut fenced) = ("", false);
    text.lines().zip(1..).filter_map(move |(text, number)| {
        let is_fence = ["```", "~~~"].iter().any(|fence| text.trim_start().starts_with(fence));
        fenced ^= is_fence;
        if fenced || is_fence || text.trim().is_empty() {
            return None;
        }
        heading =
            text.strip_prefix("##").filter(|rest| rest.starts_with(char::is_whitespace)).map_or(heading, str::trim);
        Some(Line { number, heading, text })
    })
}

/// The front matter's is exact. The section's has been reflowed.
fn objective(text: &str) -> Option<String> {
    let mut front = lines(text).take_while(|line| line.heading.is_empty());
    let exact = front.find_map(|line| line.text.strip_prefix("objective:")).map(str::trim);
    let exact = exact.map(|value| serde_json::from_str(value).unwrap_or_else(|_| value.trim_matches('"').to_owned()));
    let section = || {
        let body = lines(text).filter(|line| line.heading == "Objective" && !line.text.starts_with(['#', '<']));
        let body: Vec<_> = body.map(|line| line.text.trim_start_matches(['>', '-', ' ']).trim_end()).collect();
        body.join(" ").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    };
    exact.into_iter().chain([section()]).find(|objective| !objective.trim().is_empty())
}

/// Whose todos a section holds. One in the archive may say otherwise itself.
fn role(heading: &str) -> Option<&'static str> {
    const ROLES: [(&str, &[&str]); 3] = [
        ("archive", &["todo archive", "work archive", "completed archive", "completed work", "归档"]),
        ("user", &["user todo", "reading queue"]),
        ("agent", &["agent todo", "codex todo"]),
    ];
    let heading = heading.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    ROLES.iter().find(|(_, words)| words.iter().any(|word| heading.contains(word))).map(|(role, _)| *role)
}

/// The status and text of an item with a checkbox.
fn task(line: &str) -> Option<(&'static str, &str)> {
    let (mark, text) = line.trim_start().strip_prefix(['-', '*'])?.trim_start().split_at_checked(3)?;
    let status = match mark {
        "[ ]" => "open",
        "[x]" | "[X]" => "done",
        "[-]" => "deferred",
        _ => return None,
    };
    Some((status, text.trim())).filter(|(_, title)| text.starts_with(char::is_whitespace) && !title.is_empty())
}

fn comment(line: &str) -> Option<&str> {
    line.trim().strip_prefix("<!--")?.strip_suffix("-->")?.trim().strip_prefix("loopx:")
}

/// Undoes percent-encoding.
fn unescape(value: &str) -> String {
    let mut parts = value.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.split_at_checked(2).and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].iter().chain(rest.as_bytes())),
            None => bytes.extend(b"%".iter().chain(part.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

//! Reads a plan: a Markdown task list, or JSON Lines with one todo a line.

use std::{ops::Range, path::Path};

use anyhow::Context;
use loopx_proto::{CardRef, NewTodo, decode};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use serde_json::Value;

use crate::{context::hinted, input};

pub(crate) fn read(path: &Path) -> anyhow::Result<Vec<NewTodo>> {
    input::read(path)
        .and_then(|text| parse(&text))
        .with_context(|| format!("cannot take a plan from {}", path.display()))
}

fn parse(text: &str) -> anyhow::Result<Vec<NewTodo>> {
    let start = text.trim_start();
    let is_json = start.strip_prefix('[').map_or(start, str::trim_start).starts_with('{');
    let todos = if is_json { json(text)? } else { markdown(text)? };
    if let Some(offset) = text.find("\n{").filter(|_| todos.is_empty()) {
        anyhow::bail!("it has JSON at line {}, but something else before it", line_of(text, offset + 1));
    }
    if todos.is_empty() {
        return Err(hinted(
            "it has no open task",
            "Write each as `- [ ] text`, or as a line of JSON such as {\"text\": \"…\"}.",
        ));
    }
    Ok(todos)
}

fn line_of(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

fn json(text: &str) -> anyhow::Result<Vec<NewTodo>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut todos = Vec::new();
    while let Some(value) = values.next() {
        match value? {
            Value::Array(all) => todos.extend(decode::<Vec<NewTodo>>(Value::Array(all))?),
            value => {
                todos.push(decode(value).with_context(|| format!("line {}", line_of(text, values.byte_offset())))?)
            }
        }
    }
    Ok(todos)
}

/// A list item with a checkbox.
struct Task {
    item: Range<usize>,
    /// Where its text starts, after the checkbox.
    text: usize,
    done: bool,
    /// The tasks that are nested directly in it.
    children: Vec<usize>,
}

/// Open tasks become todos, and one with subtasks waits for them. Done tasks, headings and prose are passed over.
fn markdown(text: &str) -> anyhow::Result<Vec<NewTodo>> {
    let tasks = tasks(text)?;
    let mut count = 0;
    let positions: Vec<_> = (tasks.iter())
        .map(|task| {
            count += u32::from(!task.done);
            (!task.done).then_some(CardRef::Position(count))
        })
        .collect();
    let todos = tasks.iter().filter(|task| !task.done).map(|task| {
        let children = task.children.iter().map(|&child| &tasks[child].item);
        let starts = [task.text].into_iter().chain(children.clone().map(|child| child.end));
        let ends = children.map(|child| child.start).chain([task.item.end]);
        let own = starts.zip(ends).flat_map(|(start, end)| text.get(start..end).unwrap_or_default().lines());
        let own = own.map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");

        let tag = (0..=3).find_map(|n| Some((n, own.strip_prefix(&format!("[P{n}]"))?.trim_start())));
        let mut todo = NewTodo::new(tag.map_or(&*own, |(_, rest)| rest));
        anyhow::ensure!(!todo.text.is_empty(), "line {}: the task has no text", line_of(text, task.text));
        todo.terms.priority = tag.map(|(priority, _)| priority);
        let after: Vec<_> = task.children.iter().filter_map(|&child| positions[child]).collect();
        todo.terms.after = (!after.is_empty()).then_some(Some(after));
        Ok(todo)
    });
    todos.collect()
}

fn tasks(text: &str) -> anyhow::Result<Vec<Task>> {
    let mut tasks: Vec<Task> = Vec::new();
    // Each list item that is open at this point, and the task that it is, if it is one.
    let mut items: Vec<(Range<usize>, Option<usize>)> = Vec::new();
    let mut quoted = Vec::new();
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TASKLISTS).into_offset_iter() {
        match event {
            Event::Start(Tag::Item) => items.push((range, None)),
            Event::End(TagEnd::Item) => drop(items.pop()),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => quoted.push(range),
            Event::Start(Tag::HtmlBlock) if text[range.clone()].trim_start().starts_with("<!--") => quoted.push(range),
            Event::TaskListMarker(done) => {
                let index = tasks.len();
                if let Some(parent) = items.iter().rev().find_map(|(_, task)| *task) {
                    tasks[parent].children.push(index);
                }
                if let Some((item, task)) = items.last_mut() {
                    *task = Some(index);
                    tasks.push(Task { item: item.clone(), text: range.end, done, children: Vec::new() });
                }
            }
            _ => {}
        }
    }

    // What was meant as a task, and that Markdown does not take for one, would otherwise be lost without a word.
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let end = start + line.len();
        let is_task = tasks.get(tasks.partition_point(|task| task.text <= start)).is_some_and(|task| task.text <= end);
        let is_quoted =
            quoted.get(quoted.partition_point(|block| block.end <= start)).is_some_and(|block| block.start < end);
        if looks_like_a_task(line) && !is_task && !is_quoted {
            return Err(hinted(
                format!("line {}: this looks like a task, but Markdown does not read it as one", line_of(text, start)),
                "Write `- [ ] text`, with those spaces, and indent only under another task.",
            ));
        }
        start = end;
    }
    Ok(tasks)
}

fn looks_like_a_task(line: &str) -> bool {
    let rest = line.trim_start_matches(|c: char| c.is_whitespace() || c.is_ascii_digit() || "-*+.)•–—\\".contains(c));
    (line.contains("- [ ] ") && !line.contains('`'))
        || rest.starts_with('☐')
        || rest.strip_prefix('[').is_some_and(|rest| rest.trim_start().trim_start_matches('\\').starts_with(']'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(text: &str) -> Value {
        serde_json::to_value(parse(text).unwrap()).unwrap()
    }

    #[test]
    fn open_tasks_become_todos_and_a_parent_waits_for_its_subtasks() {
        let plan = "# Plan\n\nSome prose.\n\n- [x] Done already\n- [ ] [P0] Ship `v2`\n  with notes\n  - a detail\n  \
            - [ ] Parse\n  - [X] Lex\n  - [ ] Print\n\n1. [ ] Tidy\n\n```\n- [ ] an example\n```\n<!--\n- [ ] not now\n-->\n";
        assert_eq!(
            parsed(plan),
            json!([
                {"text": "Ship `v2`\nwith notes\n- a detail", "priority": 0, "after": ["#2", "#3"]},
                {"text": "Parse"},
                {"text": "Print"},
                {"text": "Tidy"},
            ])
        );
    }

    #[test]
    fn a_task_that_markdown_would_drop_is_an_error_with_its_line() {
        for typo in [
            "- [] two",
            "-[ ] two",
            "[ ] two",
            "- [\u{a0}] two",
            "• [ ] two",
            "- \\[ \\] two",
            "- [ ]two",
            "\x1b[32m- [ ] two",
        ] {
            let error = parse(&format!("- [ ] one\n{typo}\n")).unwrap_err().to_string();
            assert!(error.starts_with("line 2:"), "{typo}: {error}");
        }
    }

    #[test]
    fn json_lines_and_an_array_give_the_same_todos() {
        let expected = json!([{"text": "a"}, {"text": "b", "after": ["#1"]}]);
        assert_eq!(parsed("{\"text\": \"a\"}\n\n{\"text\": \"b\", \"after\": [\"#1\"]}"), expected);
        assert_eq!(parsed(&serde_json::to_string_pretty(&expected).unwrap()), expected);
        let error = format!("{:#}", parse("{\"text\": \"a\"}\n{\"text\": \"b\", \"prio\": 1}\n").unwrap_err());
        assert_eq!(error, "line 2: unknown field `prio`");
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let text = "\u{feff}- [ ] één\r\n- [ ] two\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(read(file.path()).unwrap(), [NewTodo::new("één"), NewTodo::new("two")]);
        }
    }

    #[test]
    fn a_fuzzed_plan_is_refused_or_gives_todos_that_wait_only_for_each_other() {
        let seeds = [
            "# Plan\n\n- [x] Done\n- [ ] [P0] Ship `v2`\n  with notes\n  - [ ] Parse\n    - [X] Lex\n\n1. [ ] Tidy\n",
            "> - [ ] Quoted\n\n```\n- [ ] an example\n```\n<!--\n- [ ] not now\n-->\n* [ ] één\n",
            "{\"text\": \"a\"}\n[{\"text\": \"b\", \"priority\": 1}]\n",
        ];
        loopx_fuzz::fuzz(3_000, |fuzzer| {
            let todos = parse(&fuzzer.text(&seeds)).unwrap_or_default();
            for (todo, position) in todos.iter().zip(1_u32..) {
                let is_later = |card: &CardRef| matches!(card, CardRef::Position(n) if (position + 1..=todos.len() as u32).contains(n));
                assert!(todo.terms.after.iter().flatten().flatten().all(is_later), "{todos:?}");
            }
            assert_eq!(parse(&json!(todos).to_string()).unwrap_or_default(), todos);
        });
    }
}

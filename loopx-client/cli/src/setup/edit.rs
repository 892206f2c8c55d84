//! Adds our entries to a settings file or takes them out, and keeps all else in it as it was written.

use anyhow::{Context, ensure};
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table};

const SKILL: &str = include_str!("SKILL.md");
const SKILL_MARK: &str = "Installed by `loopx setup`";
/// Both clients run the first again after they compact a conversation.
const EVENTS: [&str; 2] = ["SessionStart", "Stop"];

pub(super) enum Content {
    TomlServer {
        program: String,
        arguments: Vec<&'static str>,
        variables: Vec<&'static str>,
    },
    JsonServer(Value),
    /// `allow` is a permission rule that lets our tools run without a prompt for each call.
    Hooks {
        hook: String,
        allow: Option<&'static str>,
    },
    Skill,
}

impl Content {
    /// Our part of the file alone. The rest may hold credentials.
    pub(super) fn shown(&self) -> String {
        match self {
            Self::Skill => SKILL.lines().take(2).skip(1).chain(["…"]).collect::<Vec<_>>().join("\n"),
            Self::TomlServer { .. } => self.edited(None, true).ok().flatten().unwrap_or_default(),
            Self::JsonServer(server) => format!("mcpServers.loopx = {server}"),
            Self::Hooks { hook, allow } => {
                let hooks = EVENTS.iter().map(|event| format!("hooks.{event} runs {hook}"));
                hooks.chain(allow.map(|rule| format!("permissions.allow has {rule}"))).collect::<Vec<_>>().join("\n")
            }
        }
    }

    /// `None` is no file.
    pub(super) fn edited(&self, old: Option<&str>, install: bool) -> anyhow::Result<Option<String>> {
        let (text, edited) = match self {
            Self::Skill => {
                let foreign = old.is_some_and(|old| !old.contains(SKILL_MARK));
                ensure!(!(foreign && install), "it is another skill of the same name; move it away first");
                return Ok(if foreign { old } else { install.then_some(SKILL) }.map(str::to_owned));
            }
            _ if old.is_none() && !install => return Ok(None),
            Self::TomlServer { program, arguments, variables } => {
                let mut document: DocumentMut =
                    old.unwrap_or_default().parse().map_err(|error: toml_edit::TomlError| {
                        // Its own message quotes the line, which may hold a credential.
                        let line = error
                            .span()
                            .map_or(0, |span| old.unwrap_or_default()[..span.start].matches('\n').count() + 1);
                        anyhow::anyhow!("line {line}: {}", error.message())
                    })?;
                let edited = toml_server(&mut document, install.then_some((program, arguments, variables)))?;
                // The parser does not keep line endings.
                let newline = if old.is_some_and(|old| old.contains("\r\n")) { "\r\n" } else { "\n" };
                (document.to_string().lines().flat_map(|line| [line, newline]).collect(), edited)
            }
            Self::JsonServer(_) | Self::Hooks { .. } => {
                let (mark, json) = old.map_or(("", "{}\n"), |old| {
                    old.strip_prefix('\u{feff}').map_or(("", old), |json| ("\u{feff}", json))
                });
                // The client would not read what is not plain JSON, so our entry would be of no use in it.
                if !json.trim_matches([' ', '\t', '\r', '\n']).is_empty() {
                    serde_json::from_str::<serde::de::IgnoredAny>(json)?;
                }
                let root = CstRootNode::parse(json, &ParseOptions::default())?;
                let edited =
                    self.edit_json(&root.object_value_or_create().context("it is not a JSON object")?, install)?;
                (format!("{mark}{root}"), edited)
            }
        };
        let emptied = !install && matches!(text.split_whitespace().collect::<String>().as_str(), "" | "{}");
        Ok(if edited { Some(text).filter(|_| !emptied) } else { old.map(str::to_owned) })
    }

    /// Returns whether it changed anything.
    fn edit_json(&self, root: &CstObject, install: bool) -> anyhow::Result<bool> {
        match self {
            Self::JsonServer(server) => within(root, "mcpServers", |servers| {
                let old = servers
                    .get("loopx")
                    .map(|old| (old.value().and_then(|old| old.to_serde_value()).unwrap_or_default(), old));
                let foreign = old.as_ref().is_some_and(|(value, _)| value["args"][0] != "mcp");
                ensure!(!(foreign && install), "it has another MCP server named loopx");
                match old {
                    Some((value, _)) if foreign || install && value["command"] == server["command"] => {
                        return Ok(false);
                    }
                    Some((_, old)) if install => old.set_value(input(server)),
                    Some((_, old)) => old.remove(),
                    None if install => drop(servers.append("loopx", input(server))),
                    None => return Ok(false),
                }
                Ok(true)
            }),
            Self::Hooks { hook, allow } => {
                let group = json!({"hooks": [{"type": "command", "command": hook, "timeout": 10}]});
                let is_ours = |group: &Value| {
                    group["hooks"][1].is_null() && group["hooks"][0]["command"].as_str().is_some_and(is_our_hook)
                };
                let mut edited = false;
                for event in EVENTS {
                    edited |= within(root, "hooks", |hooks| list(hooks, event, install.then_some(&group), is_ours))?;
                }
                if let Some(rule) = allow.map(Value::from) {
                    edited |= within(root, "permissions", |rules| {
                        list(rules, "allow", install.then_some(&rule), |other| *other == rule)
                    })?;
                }
                Ok(edited)
            }
            Self::TomlServer { .. } | Self::Skill => Ok(false),
        }
    }
}

pub(crate) fn is_our_hook(command: &str) -> bool {
    ["loopx hook", "loopx.exe hook"].iter().any(|end| command.replace(['\'', '"'], "").ends_with(end))
}

/// Edits an object that need not exist, and leaves none behind that the edit has emptied.
fn within(
    parent: &CstObject,
    name: &str,
    edit: impl FnOnce(&CstObject) -> anyhow::Result<bool>,
) -> anyhow::Result<bool> {
    let existed = parent.get(name).is_some();
    let object = parent.object_value_or_create(name).with_context(|| format!("`{name}` is not an object"))?;
    let edited = edit(&object)?;
    if let Some(emptied) = parent.get(name).filter(|_| (edited || !existed) && object.properties().is_empty()) {
        emptied.remove();
    }
    Ok(edited)
}

/// Makes `wanted` the only entry of ours in a list. One that is right already stays in its place, on which Codex's
/// trust in a hook depends.
fn list(
    parent: &CstObject,
    name: &str,
    wanted: Option<&Value>,
    is_ours: impl Fn(&Value) -> bool,
) -> anyhow::Result<bool> {
    if wanted.is_none() && parent.get(name).is_none() {
        return Ok(false);
    }
    let entries = parent.array_value_or_create(name).with_context(|| format!("`{name}` is not a list"))?;
    let ours =
        entries.elements().into_iter().filter_map(|entry| Some((entry.to_serde_value().filter(&is_ours)?, entry)));
    let (right, stale): (Vec<_>, Vec<_>) = ours.partition(|(value, _)| Some(value) == wanted);
    let missing = wanted.filter(|_| right.is_empty());
    let edited = missing.is_some() || !stale.is_empty();
    stale.into_iter().for_each(|(_, entry)| entry.remove());
    if let Some(missing) = missing {
        entries.append(input(missing));
    }
    if let Some(emptied) = parent.get(name).filter(|_| edited && entries.elements().is_empty()) {
        emptied.remove();
    }
    Ok(edited)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, field)| (name.clone(), input(field))).collect())
        }
    }
}

fn toml_server(document: &mut DocumentMut, wanted: Option<(&String, &Vec<&str>, &Vec<&str>)>) -> anyhow::Result<bool> {
    let old = document.get("mcp_servers").and_then(|servers| servers.get("loopx"));
    let foreign =
        old.is_some_and(|old| old.get("args").and_then(|arguments| arguments.get(0)?.as_str()) != Some("mcp"));
    ensure!(!(foreign && wanted.is_some()), "it has another MCP server named loopx");
    let Some((program, arguments, variables)) = wanted else {
        let servers = document.get_mut("mcp_servers").and_then(Item::as_table_like_mut).filter(|_| !foreign);
        return Ok(servers.and_then(|servers| servers.remove("loopx")).is_some());
    };
    if old.and_then(|old| old.get("command")?.as_str()) == Some(program) {
        return Ok(false);
    }
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = document.entry("mcp_servers").or_insert(implicit.into());
    // A table with a header would not be written within an inline one.
    let empty = if servers.is_inline_table() { InlineTable::new().into() } else { Table::new().into() };
    // Settings that the user has added to our entry stay.
    let server = servers.as_table_like_mut().context("`mcp_servers` is not a table")?.entry("loopx").or_insert(empty);
    server["command"] = toml_edit::value(program);
    server["args"] = toml_edit::value(Array::from_iter(arguments.iter().copied()));
    server["env_vars"] = toml_edit::value(Array::from_iter(variables.iter().copied()));
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_settings_are_refused_or_get_our_entry_once_and_stay_readable() {
        let json = [
            r#"{"model": "x", "mcpServers": {"other": {"args": [1]}}, "hooks": {"Stop": [{"hooks": []}]}}"#,
            "\u{feff}{\r\n}",
        ];
        let toml = [
            "model = \"x\" # mine\r\n[mcp_servers.other]\r\nargs = [\"é\"]\r\n",
            "mcp_servers = { other = { a = 1 } }\nb.c = '''\nd'''",
        ];
        let server =
            Content::TomlServer { program: "loopx".to_owned(), arguments: vec!["mcp"], variables: vec!["HOME"] };
        for (content, seeds) in [
            (Content::JsonServer(json!({"command": "loopx", "args": ["mcp"]})), json),
            (Content::Hooks { hook: "loopx hook".to_owned(), allow: Some("mcp__loopx") }, json),
            (server, toml),
        ] {
            loopx_fuzz::fuzz(1_000, |fuzzer| {
                let old = fuzzer.text(&seeds);
                let Ok(Some(new)) = content.edited(Some(&old), true) else { return };
                assert_eq!(content.edited(Some(&new), true).unwrap().as_ref(), Some(&new));
                let removed = content.edited(Some(&new), false).unwrap().unwrap_or_default();
                assert!(new.contains("loopx") && !removed.contains("loopx"), "{new}\n{removed}");
                assert_eq!(removed.contains("other"), old.contains("other"));
            });
        }
    }
}

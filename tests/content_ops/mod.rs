//! What the tests of content-ops share. `e2e` runs the scenarios over plain HTTP, and `browser` in Chromium.

pub(crate) mod fixtures;
pub(crate) mod host;
pub(crate) mod scenarios;
mod site;

use std::{io::Write, process::Stdio};

use serde_json::{Value, json};

use crate::support::{LOOPX, Sandbox};

pub(crate) fn ready_profile() -> Value {
    json!({"provider": "scripted", "ready": true, "abilities": ["navigate", "read", "type", "click", "detect_modal"]})
}

/// Runs `loopx content-ops` with a record on stdin. A refusal is `{"error": {"code", "message"}}`.
pub(crate) fn content_ops(sandbox: &Sandbox, arguments: &[&str], record: Option<&Value>) -> Value {
    let mut command = sandbox.command(LOOPX);
    command.args(["--format", "json", "content-ops"]).args(arguments).args(record.map(|_| "-"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    if let Some(record) = record {
        child.stdin.take().unwrap().write_all(record.to_string().as_bytes()).unwrap();
    }
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

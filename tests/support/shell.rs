//! Using a sandbox as a person at a shell does.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{Command, Output},
};

use nix::{sys::signal::kill, unistd::Pid};
use serde_json::{Value, json};

use crate::support::{LOOPX, Sandbox, Wire, eventually};

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn run(command: &mut Command) -> Ran {
    let Output { status, stdout, stderr } = command.output().unwrap();
    Ran {
        status: status.code().unwrap(),
        stdout: String::from_utf8(stdout).unwrap(),
        stderr: String::from_utf8(stderr).unwrap(),
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub(crate) fn fails_with(self, parts: &[&str]) {
        assert!(self.status == 1 && parts.iter().all(|part| self.stderr.contains(part)), "{self:#?}");
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

impl Sandbox {
    pub(crate) fn loopx(&self, arguments: &[&str]) -> Ran {
        run(self.command(LOOPX).args(arguments))
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&run(self.command(LOOPX).args(["--format", "json"]).args(arguments)).ok()).unwrap()
    }

    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        run(self.command("sh").args(["-ec", script])).ok()
    }

    /// An executable beside the project, where it is `../NAME`.
    pub(crate) fn script(&self, name: &str, body: &str) -> String {
        fs::write(self.path(name), format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        self.path(name).to_str().unwrap().to_owned()
    }

    pub(crate) fn git_init(&self) {
        self.sh("git init -q . && git config user.name Test && git config user.email test@example.invalid");
        self.sh("git add -A && git commit -q --allow-empty -m First");
    }

    /// The lines of a file beside the project, once it has at least this many.
    pub(crate) fn lines(&self, name: &str, count: usize) -> Vec<String> {
        eventually(name, || {
            let text = fs::read_to_string(self.path(name)).ok().filter(|text| text.matches('\n').count() >= count)?;
            Some(text.lines().map(str::to_owned).collect())
        })
    }

    /// Waits until each process whose id is in this file has gone.
    pub(crate) fn assert_all_end(&self, name: &str, count: usize) {
        for pid in self.lines(name, count) {
            let is_zombie = || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
            let gone = || kill(Pid::from_raw(pid.parse().unwrap()), None).is_err() || is_zombie();
            eventually("a child to end", || gone().then_some(()));
        }
    }
}

impl Wire {
    /// Has the daemon run `a1` of a goal with a shell script.
    pub(crate) fn host(&mut self, goal: &str, script: &str) {
        self.ok(
            "addAgent",
            json!({"goal": goal, "agent": "a1", "host": {"kind": "command", "argv": ["sh", "-c", script]}}),
        );
    }

    /// The goal's first `count` changes of a kind, as they come.
    pub(crate) fn changes(&mut self, goal: &str, kind: &str, count: usize) -> Vec<Value> {
        eventually(kind, || {
            let history = self.ok("listHistory", json!({"goal": goal, "limit": 1_000}))["items"].take();
            let found: Vec<_> =
                history.as_array()?.iter().filter(|change| change["kind"] == kind).take(count).cloned().collect();
            (found.len() == count).then_some(found)
        })
    }

    pub(crate) fn refusal(&mut self, method: &str, params: Value) -> Value {
        self.call(method, params)["error"]["data"]["code"].take()
    }
}

//! The real binaries, end to end. The rules themselves are covered by the transcripts in `loopxd/tests/`.

mod cli;
mod client;
mod lifecycle;
mod protocol;
mod runner;
#[path = "../support/mod.rs"]
mod support;
mod time;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{Command, Output},
};

use nix::{sys::signal::kill, unistd::Pid};
use serde_json::{Value, json};
use support::{LOOPX, Sandbox, Wire, eventually};

/// No daemon runs in it until a command starts one.
fn sandbox() -> Sandbox {
    Sandbox::under(&std::env::temp_dir())
}

fn running() -> Sandbox {
    let mut sandbox = sandbox();
    sandbox.start(&[]);
    sandbox
}

#[derive(Debug)]
struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

fn run(command: &mut Command) -> Ran {
    let Output { status, stdout, stderr } = command.output().unwrap();
    Ran {
        status: status.code().unwrap(),
        stdout: String::from_utf8(stdout).unwrap(),
        stderr: String::from_utf8(stderr).unwrap(),
    }
}

impl Ran {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    fn fails_with(self, parts: &[&str]) {
        assert!(self.status == 1 && parts.iter().all(|part| self.stderr.contains(part)), "{self:#?}");
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

impl Sandbox {
    fn loopx(&self, arguments: &[&str]) -> Ran {
        run(self.command(LOOPX).args(arguments))
    }

    #[track_caller]
    fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&run(self.command(LOOPX).args(["--format", "json"]).args(arguments)).ok()).unwrap()
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        run(self.command("sh").args(["-ec", script])).ok()
    }

    /// An executable beside the project, where it is `../NAME`.
    fn script(&self, name: &str, body: &str) -> String {
        fs::write(self.path(name), format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        self.path(name).to_str().unwrap().to_owned()
    }

    fn git_init(&self) {
        self.sh("git init -q . && git config user.name Test && git config user.email test@example.invalid");
        self.sh("git add -A && git commit -q --allow-empty -m First");
    }

    /// The lines of a file beside the project, once it has at least this many.
    fn lines(&self, name: &str, count: usize) -> Vec<String> {
        eventually(name, || {
            let text = fs::read_to_string(self.path(name)).ok().filter(|text| text.matches('\n').count() >= count)?;
            Some(text.lines().map(str::to_owned).collect())
        })
    }

    /// Waits until each process whose id is in this file has gone.
    fn assert_all_end(&self, name: &str, count: usize) {
        for pid in self.lines(name, count) {
            let is_zombie = || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
            let gone = || kill(Pid::from_raw(pid.parse().unwrap()), None).is_err() || is_zombie();
            eventually("a child to end", || gone().then_some(()));
        }
    }
}

impl Wire {
    /// Has the daemon run `a1` of a goal with a shell script.
    fn host(&mut self, goal: &str, script: &str) {
        self.ok(
            "addAgent",
            json!({"goal": goal, "agent": "a1", "host": {"kind": "command", "argv": ["sh", "-c", script]}}),
        );
    }

    /// The goal's first `count` changes of a kind, as they come.
    fn changes(&mut self, goal: &str, kind: &str, count: usize) -> Vec<Value> {
        eventually(kind, || {
            let history = self.ok("listHistory", json!({"goal": goal, "limit": 1_000}))["items"].take();
            let found: Vec<_> =
                history.as_array()?.iter().filter(|change| change["kind"] == kind).take(count).cloned().collect();
            (found.len() == count).then_some(found)
        })
    }

    fn refusal(&mut self, method: &str, params: Value) -> Value {
        self.call(method, params)["error"]["data"]["code"].take()
    }
}

//! Runs a script of calls and times each line.
//!
//! A line is `WAY CALL [=> NAME=/POINTER …] [  # NOTE]`. `$NAME` stands for a value that a line kept from its answer, or
//! for one of those in [`Runner::new`], and `$n` is new in each round. Every call has to succeed.
//!
//! | Way | Call |
//! | --- | --- |
//! | `socket` | a method and its params, as the owner |
//! | `page` | the same, and in every other round through the dashboard |
//! | `alone` | the same, on a connection of its own |
//! | `loopx` | arguments. Its input is the file `$root/input` |
//! | `mcp` | a tool and its arguments |
//! | `sh` | a shell command, which is not timed |

use std::{
    collections::BTreeMap,
    fs::{self, File},
    time::{Duration, Instant},
};

use loopx_proto::{Access, access_of};
use serde_json::{Value, json};

use super::coverage;
use crate::{
    board::served::Served,
    mcp::Mcp,
    states,
    support::{LOOPX, Sandbox, Wire, request},
    table::percentile,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Way {
    Socket,
    Page,
    Command,
    Tool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    pub(super) way: Way,
    pub(super) name: String,
    note: &'static str,
    line: &'static str,
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (before, after) = match self.way {
            Way::Socket => ("", ""),
            Way::Page => ("", " through the dashboard"),
            Way::Command => ("loopx ", ""),
            Way::Tool => ("", " through MCP"),
        };
        let note = if self.note.is_empty() { String::new() } else { format!(" ({})", self.note) };
        write!(f, "`{before}{}`{note}{after}", self.name)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub(super) median: Duration,
    pub(super) fastest: Duration,
    pub(super) bytes: usize,
}

pub(super) type Costs = BTreeMap<Call, Cost>;

pub(super) struct Runner<'a> {
    sandbox: &'a Sandbox,
    owner: Wire,
    pub(super) mcp: Mcp,
    pub(super) page: Served,
    pub(super) token: String,
    commands: Vec<String>,
    values: BTreeMap<&'static str, String>,
    serial: usize,
}

impl<'a> Runner<'a> {
    /// `last` is the last card of the state.
    pub(super) fn new(sandbox: &'a Sandbox, last: String) -> Self {
        for (name, text) in [
            ("input", ""),
            ("host", r#"echo '{"outcome": "done", "evidence": ["test:importer"]}'"#),
            ("provider", r#"read call; echo '{"ready": true, "effects": ["blog.post"]}'"#),
        ] {
            fs::write(sandbox.path(name), text).unwrap();
        }
        let abilities = ["navigate", "read", "type", "click", "detect_modal"];
        let drafted = r#""stop_reason": "stopped_at_gate", "attempted": [], "observed": {}, "evidence": "trace:1""#;
        let values = BTreeMap::from([
            ("last", last),
            ("root", sandbox.project.parent().unwrap().display().to_string()),
            ("project", sandbox.project.display().to_string()),
            ("text", states::text(0)),
            ("since", "2020-01-01T00:00:00Z".to_owned()),
            ("env", json!({"PATH": "/usr/local/bin:/usr/bin:/bin"}).to_string()),
            ("profile", json!({"provider": "browser", "ready": true, "abilities": abilities}).to_string()),
            ("schema", json!({"type": "object", "properties": {"name": {"type": "string"}}}).to_string()),
            ("drafted", drafted.to_owned()),
        ]);
        let mut page = Served::start(sandbox, &["--no-open"]);
        let (token, commands) = (page.token(), coverage::commands());
        Self { sandbox, owner: sandbox.owner(), mcp: Mcp::start(sandbox), page, token, commands, values, serial: 0 }
    }

    /// The error says which line failed, and how.
    pub(super) fn run(&mut self, script: &'static str, rounds: usize) -> Result<Costs, String> {
        let lines = script.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let passes = if script.contains("\npage ") { 2 } else { 1 };
        let mut samples = BTreeMap::<_, (Vec<_>, _)>::new();
        for round in 0..rounds * passes {
            self.serial += 1;
            self.values.insert("n", self.serial.to_string());
            for line in lines.clone() {
                let timed = self.step(line, round % passes == 1).map_err(|error| format!("{line}: {error}"))?;
                if let Some((call, took, bytes)) = timed {
                    let (times, size) = samples.entry(call).or_default();
                    times.push(took);
                    *size = bytes;
                }
            }
        }
        let cost = |(times, bytes): (Vec<_>, _)| Cost {
            fastest: percentile(times.clone(), 1),
            median: percentile(times, 50),
            bytes,
        };
        Ok(samples.into_iter().map(|(call, samples)| (call, cost(samples))).collect())
    }

    fn step(&mut self, line: &'static str, by_page: bool) -> Result<Option<(Call, Duration, usize)>, String> {
        let (rest, note) = line.split_once("  # ").unwrap_or((line, ""));
        let (rest, kept) = rest.split_once(" => ").unwrap_or((rest, ""));
        let (way, rest) = rest.split_once(' ').unwrap();
        let rest = self.filled(rest);
        let (mut name, params) = rest.split_once(' ').unwrap_or((&rest, ""));
        let params = || params.parse::<Value>().unwrap();
        let (way, (took, answer)) = match way {
            "sh" => {
                let status = self.sandbox.command("sh").args(["-c", &rest]).status().unwrap();
                return if status.success() { Ok(None) } else { Err(status.to_string()) };
            }
            "loopx" => {
                let named =
                    self.commands.iter().filter(|command| format!("{rest} ").starts_with(&format!("{command} ")));
                name = &rest[..named.map(String::len).max().ok_or("there is no such command")?];
                (Way::Command, self.command(&rest)?)
            }
            "mcp" => (Way::Tool, self.tool(name, params())?),
            "page" if by_page => (Way::Page, self.by_page(name, self.keyed(name, params()))?),
            "alone" => (Way::Socket, on_socket(&mut self.sandbox.owner(), name, params())?),
            _ => {
                let params = self.keyed(name, params());
                (Way::Socket, on_socket(&mut self.owner, name, params)?)
            }
        };
        for (name, pointer) in kept.split_whitespace().filter_map(|kept| kept.split_once('=')) {
            let answer: Value = answer.parse().map_err(|_| answer.clone())?;
            let value = answer.get("result").unwrap_or(&answer).pointer(pointer).ok_or_else(|| answer.to_string())?;
            self.values.insert(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
        Ok(Some((Call { way, name: name.to_owned(), note, line }, took, answer.len())))
    }

    fn filled(&self, text: &str) -> String {
        let mut parts = text.split('$');
        let start = parts.next().unwrap().to_owned();
        parts.fold(start, |filled, part| {
            let (name, rest) = part.split_at(part.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(part.len()));
            filled + &self.values[name] + rest
        })
    }

    /// As a client sends a write.
    fn keyed(&self, method: &str, mut params: Value) -> Value {
        if access_of(method) == Some(Access::Write) {
            params["idempotency_key"] = format!("{:08}-{}", self.serial, fastrand::u64(..)).into();
        }
        params
    }

    fn by_page(&self, method: &str, mut params: Value) -> Timed {
        // The page names a goal in the place of its project.
        if params.as_object_mut().unwrap().remove("project").is_some() {
            params["goal"] = "g".into();
        }
        let (path, body, bearer) =
            (format!("/api/call/{method}"), params.to_string(), format!("Bearer {}", self.token));
        let start = Instant::now();
        let response =
            self.page.send("POST", &path, &[("origin", &self.page.origin), ("authorization", &bearer)], &body);
        answered(start.elapsed(), response.into_body())
    }

    fn command(&self, arguments: &str) -> Timed {
        let mut command = self.sandbox.command(LOOPX);
        command.args(arguments.split(' ')).stdin(File::open(self.sandbox.path("input")).unwrap());
        let start = Instant::now();
        let output = command.output().unwrap();
        let (took, printed) = (start.elapsed(), String::from_utf8(output.stdout).unwrap());
        if output.status.success() {
            Ok((took, printed))
        } else {
            Err(printed + &String::from_utf8_lossy(&output.stderr))
        }
    }

    fn tool(&mut self, name: &str, arguments: Value) -> Timed {
        let start = Instant::now();
        let text = match name {
            "tools/list" => self.mcp.call(name, arguments).to_string(),
            _ => self.mcp.tool(name, arguments)?,
        };
        Ok((start.elapsed(), text))
    }
}

/// How long a call took, and its answer.
type Timed = Result<(Duration, String), String>;

fn on_socket(wire: &mut Wire, method: &str, params: Value) -> Timed {
    let (line, start) = (request(method, params), Instant::now());
    wire.send(line);
    let answer = wire.line();
    answered(start.elapsed(), answer.to_owned())
}

fn answered(took: Duration, answer: String) -> Timed {
    if answer[..answer.floor_char_boundary(40)].contains(r#""result":"#) { Ok((took, answer)) } else { Err(answer) }
}

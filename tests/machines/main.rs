//! Several real daemons on a real PostgreSQL server of each test's own: `cargo test --test machines`.
#![allow(dead_code, reason = "each test program uses a part of what they share")]

mod outages;
#[path = "../support/postgres.rs"]
mod postgres;
mod relay;
mod setup;
mod sharing;
#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/mod.rs"]
mod support;
mod takeover;

use postgres::Postgres;
use serde_json::{Value, json};
use support::{Sandbox, Wire, eventually};

const DONE: &str = r#"echo '{"outcome": "done", "evidence": ["x"], "no_followup": "Done"}'"#;

/// A home and a project directory of its own, with no daemon yet.
fn machine(name: &str, url: &str) -> Sandbox {
    let mut sandbox = Sandbox::under(&std::env::temp_dir());
    let settings = [("LOOPX_STORE__URL", url), ("LOOPX_STORE__MACHINE", name), ("LOOPX_STORE__LEASE", "4s")];
    sandbox.env.extend(settings.map(|(name, value)| (name, value.to_owned())));
    sandbox
}

fn started(mut sandbox: Sandbox, settings: &[&str]) -> Sandbox {
    sandbox.start(settings);
    sandbox
}

/// The server comes first, so that it outlives the daemons.
fn three(settings: &[&str]) -> (Postgres, [Sandbox; 3]) {
    let server = Postgres::new();
    let machines = ["a", "b", "c"].map(|name| started(machine(name, &server.url), settings));
    (server, machines)
}

impl Sandbox {
    fn join(&self, goal: &str) {
        self.loopx(&["goal", "join", ".", "-g", goal]).ok();
    }
}

impl Wire {
    /// The goal `g`, once it is as wanted.
    fn goal_when(&mut self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || Some(self.call("getGoal", json!({"goal": "g"}))["result"].take()).filter(&wanted))
    }

    fn closure(&mut self) -> Value {
        self.goal_when("closure", |goal| goal["status"] == "closed")
    }
}

//! The real binaries, end to end. The rules themselves are covered by the transcripts in `loopxd/tests/`.

mod cli;
mod client;
#[path = "../content_ops/mod.rs"]
mod content_ops;
mod dashboard;
mod effects;
mod explore;
mod facts;
mod guidance;
mod headless;
mod interactive;
mod lifecycle;
#[path = "../support/mcp.rs"]
mod mcp;
mod protocol;
mod publishing;
mod python;
mod runner;
mod secrets;
mod service;
mod setup;
#[path = "../support/shell.rs"]
mod shell;
mod studies;
#[path = "../support/mod.rs"]
mod support;
mod time;
mod transfer;
mod worktrees;

use shell::{assert_has, run};
use support::Sandbox;

/// No daemon runs in it until a command starts one.
fn sandbox() -> Sandbox {
    Sandbox::under(&std::env::temp_dir())
}

fn running() -> Sandbox {
    let mut sandbox = sandbox();
    sandbox.start(&[]);
    sandbox
}

//! `loopxd`: the socket, the engine, the store, timers and child processes around the kernel.

mod backups;
mod clock;
mod config;
mod daemon;
mod engine;
mod git;
mod goal_files;
mod hosts;
mod housekeeping;
mod notify;
mod private;
mod process;
mod project;
mod protected;
mod providers;
mod python;
mod rpc;
mod socket;
mod store;
mod supervisor;
mod tenure;
#[cfg(test)]
mod tests;
mod transcript;
mod transfer;
mod worktree;

use std::{io::IsTerminal, process::ExitCode};

use clap::Parser;
use loopx_proto::{EXIT_ALREADY_RUNNING, Home};
use tracing_subscriber::{layer::SubscriberExt, util::SubscriberInitExt};

/// The LoopX daemon. It runs in the foreground and keeps its state in $LOOPX_HOME.
///
/// Any `loopx` command starts it when it is needed.
#[derive(Parser)]
#[command(name = "loopxd", version)]
struct Args {
    /// Override a setting, such as runner.max_turns=2
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Check the settings and exit
    #[arg(long)]
    check_config: bool,

    /// Check the settings, and that this version can open the store, and exit
    #[arg(long)]
    check_start: bool,

    /// Leave the caller's session and close the files inherited from it
    #[arg(long, hide = true)]
    detach: bool,

    /// Run the job that is described on stdin
    #[arg(long, hide = true)]
    keep_job: bool,
}

/// The command line, for the manual page.
pub fn command() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

pub fn main() -> ExitCode {
    if let Some(status) = process::serve_as_guard() {
        return status;
    }
    match run(&Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("loopxd: {error:#}");
            if error.is::<daemon::AlreadyRunning>() { EXIT_ALREADY_RUNNING.into() } else { ExitCode::FAILURE }
        }
    }
}

fn run(args: &Args) -> anyhow::Result<()> {
    if args.detach {
        process::detach()?;
    }
    if args.keep_job {
        return providers::local::keep();
    }
    let home = Home::from_env()?;
    let config = config::load(&home, &args.set)?;
    if args.check_config {
        return Ok(());
    }
    if args.detach || args.check_start {
        daemon::refuse_to_fall_back(&home, &config)?;
    }
    let log = tracing_subscriber::fmt::layer().with_writer(|| RedactedLog).with_ansi(std::io::stderr().is_terminal());
    // A log that cannot be written, as on a full disk, must not take the daemon with it.
    tracing_subscriber::registry().with(log.log_internal_errors(false)).with(config.log.filter()?).init();

    // After a bug the state in memory cannot be trusted. The log can, and a restart reads it.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));

    // One thread: a request costs microseconds, and handing it to another thread would cost more.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if args.check_start {
        return runtime.block_on(daemon::check_store(&home, &config));
    }
    let result = runtime.block_on(daemon::run(home, config));
    runtime.shutdown_background();
    result
}

/// Stderr. Each write is one whole line of the log, which may quote what a command printed.
struct RedactedLog;

impl std::io::Write for RedactedLog {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        std::io::stderr()
            .write_all(loopx_kernel::redact(&String::from_utf8_lossy(line)).as_bytes())
            .map(|()| line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

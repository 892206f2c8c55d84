//! `loopx`: the command line. It knows only the socket, and repeats no rule.

mod commands;
mod context;
mod dashboard;
mod demo;
mod hook;
mod input;
mod mcp;
mod plan;
mod render;
mod setup;
mod terminal;

use std::process::ExitCode;

use clap::{
    CommandFactory, FromArgMatches, Parser, Subcommand,
    error::{ContextKind, ContextValue, ErrorKind},
};
use commands::{
    agent, content_ops, daemon, doctor, effect, fact, gate, goal, heartbeat, issue_fix, monitor, peer, purge, quota,
    report, start, status, todo, transfer, turn, watch,
};
use context::{Context, Exit, Format, Globals, hint_for};

/// Keeps coding and research agents on one goal for days.
#[derive(Parser)]
#[command(name = "loopx", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Start a goal in this project
    StartGoal(Box<start::StartGoal>),
    /// Watch a scripted agent work a goal to closure, in a temporary directory
    Demo(demo::Demo),
    /// Connect Codex or Claude Code for interactive use: the MCP server, the hooks and a skill
    Setup(setup::Setup),

    /// What needs you, and where each goal stands
    Status,
    /// Serve a live board of all goals to your browser
    Dashboard(dashboard::Dashboard),
    /// A digest in Markdown: what was done, what was spent and what waits
    Report(report::ReportArgs),
    /// Which rule holds a goal or a card, and what would lift it
    Explain(status::ExplainArgs),
    /// What has happened in a goal
    History(watch::HistoryArgs),
    /// Show changes as they are committed
    Watch(watch::WatchArgs),

    /// List, change, pause, move and end goals
    #[command(subcommand)]
    Goal(goal::GoalCommand),
    /// Register agents and the hosts that run them
    #[command(subcommand)]
    Agent(agent::AgentCommand),
    /// Add, list and finish todos and other cards
    #[command(subcommand)]
    Todo(todo::TodoCommand),
    /// Ask the owner, and answer
    #[command(subcommand)]
    Gate(gate::GateCommand),
    /// Wait for something outside without spending turns
    #[command(subcommand)]
    Monitor(monitor::MonitorCommand),

    /// Record, find and correct what the project's agents have learned
    Fact(fact::FactArgs),
    /// Whether an agent should run, and the budgets
    #[command(subcommand)]
    Quota(quota::QuotaCommand),
    /// Claim, report and run turns
    #[command(subcommand)]
    Turn(turn::TurnCommand),
    /// Act on a peer's work under a grant, or as a supervisor
    #[command(subcommand)]
    Peer(peer::PeerCommand),
    /// Block until an agent has work
    Wait(quota::WaitArgs),
    /// One tick of a host's own timer: the decision, and when to tick next
    Heartbeat(heartbeat::HeartbeatArgs),
    /// Print the prompt for a host's timed automation
    HeartbeatPrompt,
    /// Serve the tools of an agent to an MCP host, on stdin and stdout
    Mcp,
    /// Answer a hook of Codex or Claude Code
    Hook,

    /// Record questions, hypotheses and results, and rank todos by them
    #[command(subcommand)]
    Explore(commands::explore::ExploreCommand),
    /// Auto ML: have background jobs score an agent's candidates
    #[command(subcommand)]
    Experiment(commands::study::ExperimentCommand),
    /// Have four peers work on a question, with a holdout to keep them honest
    #[command(subcommand)]
    AutoResearch(commands::study::ResearchCommand),

    /// Take a GitHub issue to a merged pull request
    #[command(subcommand)]
    IssueFix(issue_fix::IssueFixCommand),
    /// Draft a post in an agent's browser, and publish it once on approval
    #[command(subcommand)]
    ContentOps(content_ops::ContentOpsCommand),
    /// Request an act on the world outside, or approve a kind of it for good
    #[command(subcommand)]
    Effect(effect::EffectCommand),
    /// Add and check the outside commands that carry out effects
    #[command(subcommand)]
    Provider(effect::ProviderCommand),
    /// Start, stop, install and inspect the daemon, and back up its store
    #[command(subcommand)]
    Daemon(daemon::DaemonCommand),
    /// Check the installation, the daemon, the goals and the coding clients
    Doctor(doctor::Doctor),
    /// Write a goal or everything as JSON Lines
    Export(transfer::ExportArgs),
    /// Add the goals of an export, or of a project of the Python LoopX
    Import(transfer::ImportArgs),
    /// Blank a text that should never have been stored
    Purge(purge::PurgeArgs),
    /// Call any method with JSON params
    Rpc(daemon::RpcArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The help's headings, and the command with which each group starts.
const GROUPS: [(&str, &str); 7] = [
    ("start-goal", "Start"),
    ("status", "See"),
    ("goal", "Plan"),
    ("quota", "Work"),
    ("explore", "Research"),
    ("issue-fix", "Act outside"),
    ("daemon", "Operate"),
];

/// The whole command line, for help, completions and the generated reference.
pub fn command() -> clap::Command {
    let command = Cli::command();
    let mut listing = String::new();
    for subcommand in command.get_subcommands() {
        let name = subcommand.get_name();
        if let Some((_, heading)) = GROUPS.iter().find(|(first, _)| *first == name) {
            listing += &format!("\n{heading}:\n");
        }
        listing += &format!("  {name:<17} {}\n", subcommand.get_about().unwrap_or_default());
    }
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n{listing}\nOptions:\n{{options}}"))
}

/// Commands that people expect, and where to find what they meant.
const TIPS: [([&str; 2], &str); 2] = [
    (["todo", "done"], "`loopx todo complete` reports a turn as done, and `loopx todo close` closes a card unchecked"),
    (["monitor", "list"], "`loopx todo list` lists monitors too"),
];

fn with_tip(mut error: clap::Error) -> clap::Error {
    let typed = |words: &[&str; 2]| words.iter().all(|word| std::env::args_os().any(|argument| argument == *word));
    let tip = TIPS.iter().find(|(words, _)| error.kind() == ErrorKind::InvalidSubcommand && typed(words));
    if let Some(&(_, tip)) = tip {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

pub fn main() -> ExitCode {
    let mut matches = command().try_get_matches().unwrap_or_else(|error| with_tip(error).exit());
    let cli = Cli::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit());
    let format = cli.globals.format;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(run(cli));
        // The MCP server may still be reading stdin on another thread.
        runtime.shutdown_background();
        result
    });
    ExitCode::from(result.unwrap_or_else(|error| report(&error, format)) as u8)
}

async fn run(Cli { command, globals }: Cli) -> anyhow::Result<Exit> {
    let cx = &Context::new(globals)?;
    match command {
        Command::StartGoal(args) => args.run(cx).await,
        Command::Demo(args) => args.run().await,
        Command::Status => status::status(cx).await,
        Command::Dashboard(args) => args.run(cx).await,
        Command::Explain(args) => args.run(cx).await,
        Command::History(args) => args.run(cx).await,
        Command::Watch(args) => args.run(cx).await,
        Command::Goal(command) => command.run(cx).await,
        Command::Agent(command) => command.run(cx).await,
        Command::Todo(command) => command.run(cx).await,
        Command::Gate(command) => command.run(cx).await,
        Command::Monitor(command) => command.run(cx).await,
        Command::Quota(command) => command.run(cx).await,
        Command::Turn(command) => command.run(cx).await,
        Command::Wait(args) => args.run(cx).await,
        Command::Heartbeat(args) => args.run(cx).await,
        Command::HeartbeatPrompt => heartbeat::prompt(cx).await,
        Command::Daemon(command) => command.run(cx).await,
        Command::Doctor(args) => args.run(cx).await,
        Command::Setup(args) => args.run(cx),
        Command::Peer(command) => command.run(cx).await,
        Command::Mcp => mcp::run(cx).await,
        Command::Hook => hook::run(cx).await,
        Command::Report(args) => args.run(cx).await,
        Command::Export(args) => args.run(cx).await,
        Command::Import(args) => args.run(cx).await,
        Command::Fact(args) => args.run(cx).await,
        Command::Purge(args) => args.run(cx).await,
        Command::Effect(command) => command.run(cx).await,
        Command::Provider(command) => command.run(cx).await,
        Command::Explore(command) => command.run(cx).await,
        Command::Experiment(command) => command.run(cx).await,
        Command::AutoResearch(command) => command.run(cx).await,
        Command::IssueFix(command) => command.run(cx).await,
        Command::ContentOps(command) => command.run(cx).await,
        Command::Rpc(args) => args.run(cx).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut self::command(), "loopx", &mut script);
            terminal::print(&String::from_utf8(script)?);
            Ok(Exit::Ok)
        }
    }
}

fn report(error: &anyhow::Error, format: Format) -> Exit {
    let code = error.downcast_ref().and_then(loopx_client::Error::code);
    let hint = hint_for(error);
    let message = format!("{error:#}");
    if format == Format::Json {
        terminal::print(&serde_json::json!({"error": {"code": code, "message": message, "hint": hint}}).to_string());
    }
    let code = code.map(|code| format!("[{code}]")).unwrap_or_default();
    terminal::complain(&format!("error{code}: {}", terminal::indented(&message, 2)));
    if let Some(hint) = hint {
        terminal::complain(&format!("hint: {}", terminal::line(hint)));
    }
    Exit::Error
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each value parser is reached through the option that has it.
    #[test]
    fn a_fuzzed_value_of_any_option_is_taken_or_gives_a_usage_error() {
        fn options(command: &clap::Command, path: &[String], found: &mut Vec<Vec<String>>) {
            let path = [path, &[command.get_name().to_owned()]].concat();
            let valued = command.get_arguments().filter(|option| option.get_action().takes_values());
            found.extend(
                valued.map(|option| [&path[..], &[format!("--{}", option.get_long().unwrap_or_default())]].concat()),
            );
            command.get_subcommands().for_each(|command| options(command, &path, found));
        }
        let (mut command, mut all) = (Cli::command(), Vec::new());
        command.build();
        options(&command, &[], &mut all);
        assert!(all.len() > 300, "{}", all.len());
        let seeds = ["loss<=0.5", "name=[1]", "09:00-18:00", "mon-fri", "1h30m", "t1", "500k", "Europe/Berlin"];
        loopx_fuzz::fuzz(5_000, |fuzzer| {
            let words = [&fuzzer.pick(&all)[..], &[fuzzer.text(&seeds)]].concat();
            if let Err(error) = command.try_get_matches_from_mut(&words) {
                assert!(error.exit_code() == 2 || words.last().unwrap().starts_with('-'), "{words:?}: {error}");
            }
        });
    }
}

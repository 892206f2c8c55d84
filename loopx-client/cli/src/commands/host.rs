//! The flags that say how the daemon runs an agent, for `start-goal` and `agent add`.

use std::path::{Path, is_separator};

use anyhow::Context as _;
use clap::{Args, ValueEnum};
use loopx_os::program::{is_executable, on_path};
use loopx_proto::{AddAgent, AgentId, Argv, GoalId, Headless, Host, ResearchRole};

use crate::context::{absolute, hinted};

/// A coding client.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Client {
    Codex,
    Claude,
}

impl Client {
    pub(crate) const ALL: [Self; 2] = [Self::Codex, Self::Claude];

    /// The name of its program, and by default of its agent.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
        }
    }

    pub(crate) fn is_installed(self) -> bool {
        on_path(self.name(), None)
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Host")]
pub(crate) struct HostArgs {
    /// The coding client that the daemon runs for each turn (repeat it in start-goal for peers)
    #[arg(long = "host", value_enum, value_name = "CLIENT")]
    pub(super) clients: Vec<Client>,
    /// Let the client work in the project directory, not in a git worktree of its own
    #[arg(long)]
    pub(super) in_place: bool,
    /// Give a command a git worktree of its own too
    #[arg(long, conflicts_with = "in_place")]
    worktree: bool,
    /// Run the client's commands outside its sandbox
    #[arg(long, requires = "clients")]
    no_sandbox: bool,
    /// With --host, the client's own arguments. Otherwise the agent's program: an envelope on stdin, a receipt on stdout
    #[arg(last = true, value_name = "COMMAND")]
    words: Vec<String>,
    /// Each becomes an agent of that name, with its capability. The hosts take them in turns.
    #[arg(skip)]
    pub(super) roles: &'static [ResearchRole],
}

impl HostArgs {
    pub(super) fn of(client: Client) -> Self {
        Self { clients: vec![client], ..Self::default() }
    }

    /// Gives a command a worktree too, unless it is to work in place.
    pub(super) fn prefer_worktree(&mut self) {
        self.worktree |= !self.in_place && !self.words.is_empty();
    }

    pub(super) fn agents(&self, goal: &GoalId, name: Option<AgentId>) -> anyhow::Result<Vec<AddAgent>> {
        let hosts = self.hosts(goal, name)?;
        let cast = self.roles.iter().zip(hosts.iter().cycle()).map(|(role, host)| {
            Ok(AddAgent {
                agent: role.to_string().parse()?,
                capabilities: Some(vec![role.capability()]),
                ..host.clone()
            })
        });
        if self.roles.is_empty() { Ok(hosts) } else { cast.collect() }
    }

    /// One registration for each host, or one without a host. An agent is named `name`, or else after its client.
    fn hosts(&self, goal: &GoalId, name: Option<AgentId>) -> anyhow::Result<Vec<AddAgent>> {
        if self.clients.len() > 1 && (name.is_some() || !self.words.is_empty()) {
            return Err(hinted(
                "a name or arguments can go with only one --host",
                "Add the others with `loopx agent add`.",
            ));
        }
        let worktree = self.in_place.then_some(false).or(self.worktree.then_some(true));
        let agent = |default: &str, host: Option<Host>| {
            let name = name.clone().map_or_else(|| default.parse(), Ok)?;
            Ok(AddAgent { host: host.map(Some), worktree, ..AddAgent::new(goal.clone(), name) })
        };
        if self.clients.is_empty() {
            let argv = (!self.words.is_empty()).then(|| command(self.words.clone())).transpose()?;
            return Ok(vec![agent("a1", argv.map(|argv| Host::Command { argv }))?]);
        }
        let hosted = self.clients.iter().map(|&client| {
            if !client.is_installed() {
                return Err(hinted(
                    format!("{} is not on your PATH", client.name()),
                    "Install it and sign in, then try again.",
                ));
            }
            let headless =
                Headless { args: self.words.clone(), program: None, sandbox: self.no_sandbox.then_some(false) };
            agent(
                client.name(),
                Some(if client == Client::Codex { Host::Codex(headless) } else { Host::Claude(headless) }),
            )
        });
        hosted.collect()
    }
}

/// A host's command runs in its workspace, so a program that was named from here gets its whole path.
pub(super) fn command(mut argv: Argv) -> anyhow::Result<Argv> {
    let program = argv.first_mut().context("the command is empty")?;
    if program.contains(is_separator) && is_executable(Path::new(program)) {
        *program = absolute(Path::new(program))?;
    } else if program.contains(is_separator) || !on_path(program, None) {
        return Err(hinted(
            format!("{program} is not a program that can be run"),
            "After `--`, give the program and each argument apart, unquoted. A script needs `chmod +x`.",
        ));
    }
    Ok(argv)
}

//! `loopx setup`: the MCP entry, the hooks and the skill, in a coding client's own files.

mod edit;

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use clap::Args;
use edit::Content;
pub(crate) use edit::is_our_hook;
use serde_json::json;

use crate::{
    commands::host::Client,
    context::{Context, Exit, absolute},
    terminal,
};

/// Codex hides its environment from a server, but for what is listed.
const PASSED_TO_SERVER: [&str; 7] =
    ["LOOPX_HOME", "LOOPX_SOCKET", "LOOPX_GOAL", "LOOPX_AGENT", "LOOPX_TURN", "LOOPX_ROLE", "XDG_DATA_HOME"];

#[derive(Args)]
pub(crate) struct Setup {
    client: Client,
    /// Write to this directory's files, which can be committed, instead of your own
    #[arg(long)]
    project: bool,
    /// Take out what this command put in
    #[arg(long)]
    remove: bool,
    /// Show the change, and make none
    #[arg(long)]
    dry_run: bool,
}

/// One thing that a client needs, and the file that it goes in.
pub(crate) struct Piece {
    pub(crate) name: &'static str,
    pub(crate) file: PathBuf,
    content: Content,
}

impl Piece {
    /// The file as it is, and as it should be. `None` is no file.
    fn plan(&self, install: bool) -> anyhow::Result<(Option<String>, Option<String>)> {
        let planned = || {
            let old = match fs::read_to_string(&self.file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                text => Some(text?),
            };
            let new = self.content.edited(old.as_deref(), install)?;
            anyhow::Ok((old, new))
        };
        planned().with_context(|| format!("{} was left as it is", self.file.display()))
    }

    /// Whether it is there as `setup` would write it now, and whether it is there at all.
    pub(crate) fn state(&self) -> anyhow::Result<(bool, bool)> {
        let ((old, installed), (_, removed)) = (self.plan(true)?, self.plan(false)?);
        Ok((old == installed, old != removed))
    }
}

pub(crate) fn pieces(client: Client, project: bool) -> anyhow::Result<Vec<Piece>> {
    // A file that is shared through the repository cannot name a path of this machine.
    let program = if project { "loopx".to_owned() } else { absolute(&env::current_exe()?)? };
    let base =
        if project { env::current_dir()? } else { dirs::home_dir().context("this user has no home directory")? };
    let moved = |variable| env::var_os(variable).filter(|path| !project && !path.is_empty()).map(PathBuf::from);
    let hook = format!("{} hook", shlex::try_quote(&program)?);
    let arguments = ["mcp", "-a", client.name()];
    let (server, hooks, skills) = match client {
        Client::Codex => {
            let own = moved("CODEX_HOME").unwrap_or_else(|| base.join(".codex"));
            let server =
                Content::TomlServer { program, arguments: arguments.into(), variables: PASSED_TO_SERVER.into() };
            (
                (own.join("config.toml"), server),
                (own.join("hooks.json"), Content::Hooks { hook, allow: None }),
                base.join(".agents"),
            )
        }
        Client::Claude => {
            let moved = moved("CLAUDE_CONFIG_DIR");
            let own = moved.clone().unwrap_or_else(|| base.join(".claude"));
            let servers = moved.unwrap_or(base).join(if project { ".mcp.json" } else { ".claude.json" });
            let server = Content::JsonServer(json!({"type": "stdio", "command": program, "args": arguments}));
            ((servers, server), (own.join("settings.json"), Content::Hooks { hook, allow: Some("mcp__loopx") }), own)
        }
    };
    Ok(vec![
        Piece { name: "MCP server", file: server.0, content: server.1 },
        Piece { name: "hooks", file: hooks.0, content: hooks.1 },
        Piece { name: "skill", file: skills.join("skills/loopx/SKILL.md"), content: Content::Skill },
    ])
}

impl Setup {
    pub(crate) fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        // All files are read and edited before any is written, so that one that cannot be parsed changes none.
        let pieces = pieces(self.client, self.project)?;
        let plans = pieces.iter().map(|piece| piece.plan(!self.remove)).collect::<anyhow::Result<Vec<_>>>()?;
        let mut changed = Vec::new();
        for (piece, (old, new)) in pieces.iter().zip(plans) {
            if old == new {
                cx.say(&format!(
                    "{}: {} in {}",
                    piece.name,
                    if self.remove { "not" } else { "already" },
                    piece.file.display()
                ));
                continue;
            }
            let sign = if self.remove { '-' } else { '+' };
            let shown: String = piece.content.shown().lines().map(|line| format!("\n  {sign} {line}")).collect();
            cx.say(&format!("{}: {}{shown}", piece.name, piece.file.display()));
            if !self.dry_run {
                write(&piece.file, new.as_deref()).with_context(|| format!("cannot write {}", piece.file.display()))?;
            }
            changed.push(piece.file.to_string_lossy());
        }
        match self.client {
            _ if cx.is_json() => terminal::print(&json!({"changed": changed}).to_string()),
            _ if self.dry_run => cx.say("Nothing was written."),
            _ if self.remove => {}
            Client::Codex => cx.say("Start Codex and trust the two hooks under /hooks: it skips them until then. Then try: $loopx fix the tests"),
            Client::Claude => cx.say("Start Claude Code and try: /loopx fix the tests"),
        }
        Ok(Exit::Ok)
    }
}

/// Replaces a file whole, through a symlink, and with the permissions that it had.
pub(crate) fn write(file: &Path, text: Option<&str>) -> io::Result<()> {
    let target = loopx_os::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let directory = target.parent().unwrap_or(&target);
    let Some(text) = text else {
        fs::remove_file(&target)?;
        if directory.ends_with("skills/loopx") {
            // This fails if the user keeps other files there.
            let _ = fs::remove_dir(directory);
        }
        return Ok(());
    };
    fs::create_dir_all(directory)?;
    let mut new = tempfile::NamedTempFile::new_in(directory)?;
    new.write_all(text.as_bytes())?;
    if let Ok(old) = target.metadata() {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.as_file().sync_all()?;
    Ok(new.persist(&target).map(drop)?)
}

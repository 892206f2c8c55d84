//! `loopx export`, `loopx import`, and `loopx daemon backup` and `restore`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use clap::{Args, Subcommand};
use loopx_proto::{BackUp, Export, GoalStatus, Import, Imported, ImportedGoal, Restore};

use crate::{
    context::{Context, Exit, absolute},
    render::{self, Sheet},
    terminal,
};

#[derive(Args)]
#[command(after_help = "With -g it writes that goal, and otherwise everything.")]
pub(crate) struct ExportArgs {
    /// The file to write, replacing any that is there [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// The daemon reads and writes whole files, so a pipe goes through one where only this user can see it.
async fn spool(cx: &Context) -> anyhow::Result<tempfile::TempDir> {
    cx.client.connect().await?;
    tempfile::tempdir_in(cx.client.options().home.path()).context("cannot make a temporary file")
}

impl ExportArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let goal = cx.globals.goal.clone();
        if let Some(output) = self.output.filter(|output| output != Path::new("-")) {
            let export = Export { goal, path: absolute(&output)? };
            return cx
                .show(&export, |done| {
                    let (goals, events) = (render::count(done.goals, "goal"), render::count(done.events, "event"));
                    format!("Wrote {goals} ({events}) to {}.", output.display())
                })
                .await;
        }
        let spool = spool(cx).await?;
        let path = absolute(&spool.path().join("export"))?;
        cx.client.call(&Export { goal, path: path.clone() }).await?;
        let mut file = File::open(path)?;
        if io::stdout().is_terminal() {
            BufReader::new(file).lines().try_for_each(|line| line.map(|line| terminal::print(&line)))?;
            return Ok(Exit::Ok);
        }
        match io::copy(&mut file, &mut io::stdout().lock()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
            _ => Ok(Exit::Ok),
        }
    }
}

#[derive(Args)]
#[command(after_help = "With -g it takes only that goal. It takes all that it was asked for, or nothing.")]
pub(crate) struct ImportArgs {
    /// A file that `loopx export` wrote (- is stdin), or the directory of a Python LoopX project
    path: PathBuf,
    /// Show what would be imported, and the commands that the daemon would run for it
    #[arg(long)]
    dry_run: bool,
    /// The Python LoopX's runtime directory (its ~/.loopx), if that has moved
    #[arg(long, value_name = "DIR")]
    runtime_root: Option<PathBuf>,
}

impl ImportArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let (mut path, mut spooled) = (self.path, None);
        if path == Path::new("-") || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            let mut input: Box<dyn io::Read> =
                if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(&path)?) };
            path = spooled.insert(spool(cx).await?).path().join("stdin");
            io::copy(&mut input, &mut File::create(&path)?).context("cannot read the input")?;
        }
        let import = Import {
            path: absolute(&path)?,
            goal: cx.globals.goal.clone(),
            runtime_root: self.runtime_root.as_deref().map(absolute).transpose()?,
            dry_run: self.dry_run,
            env: cx.environment(),
        };
        let shown = cx.show(&import, |imported| describe(imported, self.dry_run)).await;
        shown.map_err(|mut error| {
            if let Some(loopx_client::Error::Refused(refusal)) = error.downcast_mut().filter(|_| spooled.is_some()) {
                refusal.message = refusal.message.replace(&import.path, "the input");
            }
            error
        })
    }
}

fn describe(imported: &Imported, dry_run: bool) -> String {
    let goal = |ImportedGoal { summary, already_here, commands, left_out }: &ImportedGoal| {
        let (name, cards) = (&summary.goal, summary.cards);
        if *already_here {
            return Sheet::default().row("here already", format!("{name}, which is left as it is")).text();
        }
        let counts = [
            (cards.open, "open"),
            (cards.done, "done"),
            (cards.superseded, "superseded"),
            (cards.cancelled, "cancelled"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, status)| format!("{count} {status}"));
        let moved = format!("{} is not here: `loopx goal move DIR -g {name}`", summary.project);
        Sheet::default()
            .row(
                if dry_run { "would import" } else { "imported" },
                format!("{name} ({}): {}", summary.status, terminal::clipped(&summary.objective, 200)),
            )
            .row("project", if summary.status == GoalStatus::Unhealthy { &moved } else { &summary.project })
            .row("agents", render::joined(&summary.agents))
            .row("cards", render::joined(counts))
            .rows("will run", commands.iter().map(|argv| render::command(argv)))
            .rows("left out", left_out)
            .text()
    };
    let ending = match (imported.goals.is_empty() && imported.facts.is_empty(), dry_run) {
        (true, _) => "It has no goals.",
        (_, true) => "Nothing was changed.",
        _ => "",
    };
    let rest = [
        Sheet::default().rows("facts of", &imported.facts).rows("left out", &imported.left_out).text(),
        ending.to_owned(),
    ];
    let parts: Vec<_> = imported.goals.iter().map(goal).chain(rest).filter(|part| !part.is_empty()).collect();
    parts.join("\n\n")
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum BackupCommand {
    /// Copy the store while the daemon runs
    Backup {
        /// A new file [default: one in $LOOPX_HOME/backups]
        file: Option<PathBuf>,
    },
    /// Go back to a backup, with -g for one goal alone. The store as it is now is backed up first
    Restore { file: PathBuf },
}

impl BackupCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        match self {
            Self::Backup { file } => {
                let path = file.as_deref().map(absolute).transpose()?;
                cx.show(&BackUp { path }, |done| format!("Wrote {}.", done.path)).await
            }
            Self::Restore { file } => {
                let restore = Restore { path: absolute(&file)?, goal: cx.globals.goal.clone() };
                let only = restore.goal.as_ref().map(|goal| format!(" -g {goal}")).unwrap_or_default();
                cx.show(&restore, |done| {
                    let undo = render::command(std::slice::from_ref(&done.previous));
                    (Sheet::default().row("restored", render::joined(&done.goals)))
                        .row("deleted", render::joined(&done.deleted))
                        .row("kept", "each goal's pause and what it has spent; agents that are not paused go on now")
                        .row("to undo", format!("loopx daemon restore {undo}{only}"))
                        .text()
                })
                .await
            }
        }
    }
}

//! `loopx purge`.

use std::io::IsTerminal;

use anyhow::Context as _;
use clap::Args;
use loopx_proto::{Purge, Purged};

use crate::{
    context::{Context, Exit},
    input,
    render::{self, Sheet},
    terminal,
};

#[derive(Args)]
#[command(after_help = "The exact text is read from stdin, so that it enters no shell history. This cannot be undone.")]
pub(crate) struct PurgeArgs {
    /// Only show where it is
    #[arg(long)]
    dry_run: bool,
}

impl PurgeArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        if std::io::stdin().is_terminal() {
            terminal::complain("Paste the text, then end the input (Ctrl-D on a new line).");
        }
        let text = input::read("-".as_ref()).context("cannot read the text")?.trim().to_owned();
        let words = |Purged { events, files, failed }: &Purged| {
            let found = *events > 0 || !files.is_empty();
            Sheet::default()
                .row(if self.dry_run { "found in" } else { "purged from" }, render::count(*events, "event"))
                .rows("and", files)
                .rows("NOT purged", failed)
                .rows(
                    "next",
                    (found && !self.dry_run).then_some("revoke it: agents, exports and git commits may have it too"),
                )
                .text()
        };
        let purged = cx.call(&Purge { text, dry_run: self.dry_run }, words).await?;
        Ok(if purged.failed.is_empty() { Exit::Ok } else { Exit::Error })
    }
}

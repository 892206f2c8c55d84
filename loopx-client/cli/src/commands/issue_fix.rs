//! `loopx issue-fix`.

use clap::Subcommand;

use crate::context::{Context, Exit};

#[derive(Subcommand)]
pub(crate) enum IssueFixCommand {
    /// Start
    Start,
}

impl IssueFixCommand {
    pub(crate) async fn run(self, _: &Context) -> anyhow::Result<Exit> {
        anyhow::bail!("not built yet")
    }
}

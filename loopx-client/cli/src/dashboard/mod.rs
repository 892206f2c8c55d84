//! `loopx dashboard`.

use clap::Args;

use crate::context::{Context, Exit};

#[derive(Args)]
pub(crate) struct Dashboard {}

impl Dashboard {
    pub(crate) async fn run(self, _: &Context) -> anyhow::Result<Exit> {
        anyhow::bail!("the dashboard is not built yet")
    }
}

//! `loopx monitor`.

use clap::Subcommand;
use loopx_proto::{AddMonitor, CardId, Dur, NewTodo, PokeMonitor};

use super::{todo::added, values};
use crate::context::{Context, Exit, shell};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum MonitorCommand {
    /// Watch something. `loopx todo list`, `show` and `cancel` work on monitors too
    Add {
        /// What is being watched
        text: String,
        /// How often to look
        #[arg(long, value_name = "DURATION")]
        every: Dur,
        /// The interval doubles up to this while nothing changes [default: four times --every]
        #[arg(long, value_name = "DURATION")]
        ceiling: Option<Dur>,
        /// A shell command whose output is the result. Without one, each look is an agent's turn
        #[arg(long, value_name = "COMMAND", value_parser = values::command_line)]
        probe: Option<String>,
        /// A todo to add whenever the result changes
        #[arg(long, value_name = "TEXT")]
        on_change: Option<String>,
        /// The monitor is done when the result is exactly this
        #[arg(long, value_name = "RESULT")]
        until: Option<String>,
        /// Replan if the result stays the same for this long
        #[arg(long, value_name = "DURATION")]
        patience: Option<Dur>,
    },
    /// Make a monitor look now, or report its result, from a git hook or a CI script
    Poke {
        id: CardId,
        /// The result to record
        #[arg(long)]
        result: Option<String>,
    },
}

impl MonitorCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let goal = cx.goal().await?;
        match self {
            Self::Add { text, every, ceiling, probe, on_change, until, patience } => {
                let (probe, on_change) = (probe.map(shell), on_change.map(NewTodo::new));
                cx.show(&AddMonitor { goal, text, every, ceiling, probe, on_change, until, patience }, |result| {
                    added("Added", result)
                })
                .await
            }
            Self::Poke { id, result } => {
                cx.show(&PokeMonitor { goal, monitor: id, result }, |_| format!("Poked {id}.")).await
            }
        }
    }
}

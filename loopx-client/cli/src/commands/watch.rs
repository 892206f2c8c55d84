//! `loopx history` and `loopx watch`.

use clap::Args;
use loopx_proto::{CardClass, GoalId, ListHistory, Subscribe, What};

use crate::{
    context::{Context, Exit},
    render, terminal,
};

#[derive(Args)]
pub(crate) struct HistoryArgs {
    /// At most this many changes, from the newest back [default: 100]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Only changes before this cursor
    #[arg(long, value_name = "CURSOR")]
    before: Option<u64>,
}

impl HistoryArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        cx.show(&ListHistory { goal: cx.goal().await?, before: self.before, limit: self.limit }, |history| {
            let older = history.cursor.map(|cursor| format!("For older changes, add --before {cursor}"));
            let changes = history.items.iter().filter(|change| !render::is_routine(change));
            render::lines(older.into_iter().chain(changes.map(|change| render::change(change, false))))
        })
        .await
    }
}

#[derive(Args)]
#[command(after_help = "Without -g it shows all goals. With --format json it prints one change a line.")]
pub(crate) struct WatchArgs {
    /// Start after this cursor instead of now
    #[arg(long, value_name = "CURSOR")]
    after: Option<u64>,
}

impl WatchArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        follow(cx, cx.named_goal()?, self.after, Until::Interrupted).await
    }
}

#[derive(PartialEq)]
pub(super) enum Until {
    Interrupted,
    GoalEnds,
}

pub(super) async fn follow(
    cx: &Context,
    goal: Option<GoalId>,
    after: Option<u64>,
    until: Until,
) -> anyhow::Result<Exit> {
    let name_goals = goal.is_none();
    let mut changes = cx.client.subscribe(Subscribe { goal, after }).await?;
    loop {
        let change = changes.next().await?;
        if cx.is_json() {
            terminal::print(&serde_json::to_string(&change)?);
        } else if !render::is_routine(&change) {
            terminal::print(&render::change(&change, name_goals));
        }
        match (&change.what, &change.goal) {
            (What::GoalClosed, _) if until == Until::GoalEnds => return Ok(Exit::Ok),
            (What::GoalCancelled | What::GoalDeleted, _) if until == Until::GoalEnds => return Ok(Exit::Stopped),
            (What::CardAdded { class: CardClass::UserGate, .. }, Some(goal)) => {
                cx.say(&format!("          answer from another shell: loopx gate list -g {goal}"));
            }
            _ => {}
        }
    }
}

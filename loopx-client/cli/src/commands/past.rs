//! `loopx turn list`, `evidence` and `rate`: turns that have ended.

use clap::{Args, Subcommand};
use loopx_proto::{CardId, Evidence, ListEvidence, ListTurns, PastTurn, RateTurn, Rating, TurnId};

use super::values;
use crate::{
    context::{Context, Exit},
    render,
    terminal::{indented, line},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum PastCommand {
    /// List ended turns, newest first, with the facts that each was given. -a narrows it to one agent
    List(Which),
    /// List the evidence that turns gave, newest first. -a narrows it to one agent
    Evidence(Which),
    /// Say what you think of a turn. Later turns on work like it are shown your note
    Rate {
        turn: TurnId,
        /// good or bad
        #[arg(value_parser = values::word::<Rating>)]
        rating: Rating,
        /// What was good or bad about it
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
}

#[derive(Args)]
pub(crate) struct Which {
    /// Only the turns on this todo
    #[arg(long, value_name = "ID")]
    todo: Option<CardId>,
    /// At most this many turns
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
    /// Only turns that started before this one
    #[arg(long, value_name = "TURN")]
    cursor: Option<TurnId>,
}

fn listing(lines: impl Iterator<Item = String>, cursor: Option<&TurnId>) -> String {
    let text = render::lines(lines.chain(cursor.map(|cursor| format!("For older turns, add --cursor {cursor}"))));
    if text.is_empty() { "None yet.".to_owned() } else { text }
}

impl PastCommand {
    pub(super) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let agent = cx.globals.agent.clone();
        match self {
            Self::List(Which { todo, limit, cursor }) => {
                let turn = |PastTurn { report, ended_at, rating, .. }: &PastTurn| {
                    let given =
                        report.facts.iter().map(|fact| format!("\n    given {}/{}", fact.kind, line(&fact.key)));
                    let rest: String = given.chain(rating.map(|rating| format!("\n    rated {rating}"))).collect();
                    format!(
                        "{}  {}  {}{rest}",
                        report.turn,
                        render::time(*ended_at),
                        indented(&render::report(report, 3), 2)
                    )
                };
                let list = ListTurns { goal: cx.goal().await?, agent, todo, limit: Some(limit), cursor };
                cx.show(&list, |page| listing(page.items.iter().map(turn), page.cursor.as_ref())).await
            }
            Self::Evidence(Which { todo, limit, cursor }) => {
                let given = |Evidence { turn, agent, todo, at, evidence, ending, verified }: &Evidence| {
                    let (on, checked) =
                        (todo.map(|todo| format!(" on {todo}")), if *verified { ", check passed" } else { "" });
                    let evidence = line(&render::joined(evidence));
                    format!(
                        "{turn}  {}  {agent}{} ({ending}{checked}): {evidence}",
                        render::time(*at),
                        on.unwrap_or_default()
                    )
                };
                let list =
                    ListEvidence { goal: cx.goal().await?, agent, todo, limit: Some(limit), max_bytes: None, cursor };
                cx.show(&list, |page| listing(page.items.iter().map(given), page.cursor.as_ref())).await
            }
            Self::Rate { turn, rating, note } => {
                cx.show(&RateTurn { turn: turn.clone(), rating, note }, |_| format!("Rated {turn} {rating}.")).await
            }
        }
    }
}

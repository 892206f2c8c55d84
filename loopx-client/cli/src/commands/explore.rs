//! `loopx explore`.

use clap::{Args, Subcommand};
use loopx_proto::{
    CardId, GetGraph, GetPortfolio, GraphPart, Key, NewEdge, NewNode, NodeKind, RecordGraph, Relation, Score,
};

use super::values;
use crate::{
    context::{Context, Exit},
    render::{self, explore},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum ExploreCommand {
    /// Record a node, and the edges that leave it
    Add {
        /// question, hypothesis, experiment or finding
        #[arg(value_parser = values::word::<NodeKind>)]
        kind: NodeKind,
        /// Its name in the project's graph
        key: Key,
        text: String,
        #[command(flatten)]
        more: More,
    },
    /// Give a node that exists a todo, a score or edges
    Extend {
        key: Key,
        #[command(flatten)]
        more: More,
    },
    /// List the open nodes, newest first
    Frontier(Page),
    /// Show the newest nodes, or one with its neighbours
    Show {
        #[arg(conflicts_with_all = ["scored", "cursor"])]
        key: Option<Key>,
        /// How many edges away a neighbour may be [default: 2]
        #[arg(long, value_name = "N", requires = "key")]
        depth: Option<u32>,
        /// Only the experiments that have a score
        #[arg(long)]
        scored: bool,
        #[command(flatten)]
        page: Page,
    },
    /// Rank the goal's ready todos into a portfolio, with reasons. It claims nothing
    Plan {
        /// How many to pick [default: one for each free agent]
        #[arg(long, value_name = "N")]
        slots: Option<u32>,
        /// Of the others, list at most this many [default: 20]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
    },
}

#[derive(Args)]
pub(crate) struct Page {
    /// At most this many nodes [default: 50]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Where the previous page ended
    #[arg(long)]
    cursor: Option<u32>,
    /// Print a Mermaid flowchart
    #[arg(long)]
    mermaid: bool,
}

#[derive(Args)]
pub(crate) struct More {
    /// A question or hypothesis of which it is a subtopic (repeatable, as each edge is)
    #[arg(long, value_name = "KEY", visible_alias = "subtopic-of")]
    under: Vec<Key>,
    /// A node that has to be settled first
    #[arg(long, value_name = "KEY")]
    depends_on: Vec<Key>,
    /// A node that came of it
    #[arg(long, value_name = "KEY")]
    leads_to: Vec<Key>,
    /// A hypothesis that it bears out
    #[arg(long, value_name = "KEY")]
    supports: Vec<Key>,
    /// A hypothesis that it retires, with all that is under it or depends on it
    #[arg(long, value_name = "KEY")]
    refutes: Vec<Key>,
    /// A question that it settles
    #[arg(long, value_name = "KEY")]
    answers: Vec<Key>,
    /// The todo that works on it
    #[arg(long, value_name = "ID")]
    todo: Option<CardId>,
    /// An experiment's result
    #[arg(long, value_name = "METRIC=VALUE", value_parser = score)]
    score: Option<Score>,
    /// What that is compared with
    #[arg(long, value_name = "VALUE", requires = "score", allow_negative_numbers = true, value_parser = values::finite)]
    baseline: Option<f64>,
    /// A short reference. An agent needs one for a score, --supports, --refutes and --answers (repeatable)
    #[arg(long, value_name = "REF")]
    evidence: Vec<String>,
}

fn score(text: &str) -> Result<Score, &'static str> {
    let (metric, value) = text.rsplit_once('=').ok_or("expected METRIC=VALUE")?;
    Ok(Score { metric: metric.trim().to_owned(), value: values::finite(value)?, baseline: None })
}

impl ExploreCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let goal = cx.goal().await?;
        let (only, around, depth, page) = match self {
            Self::Add { kind, key, text, more } => return more.record(cx, key, Some(kind), Some(text)).await,
            Self::Extend { key, more } => return more.record(cx, key, None, None).await,
            Self::Plan { slots, limit } => {
                return cx.show(&GetPortfolio { goal, slots, limit }, explore::portfolio).await;
            }
            Self::Frontier(page) => (Some(GraphPart::Frontier), None, None, page),
            Self::Show { key, depth, scored, page } => (scored.then_some(GraphPart::Scored), key, depth, page),
        };
        let asked = GetGraph { goal, only, around, depth, limit: page.limit, cursor: page.cursor };
        cx.show(&asked, |graph| if page.mermaid { explore::mermaid(graph) } else { explore::graph(graph) }).await
    }
}

impl More {
    async fn record(
        self,
        cx: &Context,
        key: Key,
        kind: Option<NodeKind>,
        text: Option<String>,
    ) -> anyhow::Result<Exit> {
        let ends = [
            (Relation::SubtopicOf, self.under),
            (Relation::DependsOn, self.depends_on),
            (Relation::LeadsTo, self.leads_to),
            (Relation::Supports, self.supports),
            (Relation::Refutes, self.refutes),
            (Relation::Answers, self.answers),
        ];
        let edge = |relation, to| NewEdge { from: key.clone(), relation, to };
        let edges: Vec<_> =
            ends.into_iter().flat_map(|(relation, all)| all.into_iter().map(move |to| edge(relation, to))).collect();
        let score = self.score.map(|score| Score { baseline: self.baseline, ..score });
        let says_more = kind.is_some() || self.todo.is_some() || score.is_some();
        let nodes = Vec::from_iter(says_more.then(|| NewNode { key: key.clone(), kind, text, todo: self.todo, score }));
        let said = format!("Recorded {key}, with {}.", render::count(edges.len() as u64, "edge"));
        let goal = cx.goal().await?;
        let agent = cx.speaking_agent(Some(&goal)).await?;
        cx.show(&RecordGraph { goal, nodes, edges, evidence: self.evidence, agent }, |_| said).await
    }
}

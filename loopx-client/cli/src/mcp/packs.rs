//! The packs' tools, which are listed only where a goal enables them.

use std::collections::BTreeSet;

use loopx_client::{Client, Options};
use loopx_proto::{AgentId, GetGoal, GoalId, ListGoals, Pack};
use rmcp::model::Tool;
use serde_json::{Map, Value};

use super::{content_ops, research};
use crate::context::{Context, absolute, is_live};

pub(super) fn definitions(packs: &BTreeSet<Pack>) -> Vec<Tool> {
    let mut tools = research::definitions(packs);
    tools.extend(packs.contains(&Pack::ContentOps).then(content_ops::definitions).into_iter().flatten());
    tools
}

pub(super) async fn call(
    client: &Client,
    tool: &str,
    arguments: Map<String, Value>,
    goal: &GoalId,
    agent: &AgentId,
) -> anyhow::Result<String> {
    match tool.split_once('_') {
        Some(("content", _)) => content_ops::call(client, tool, arguments, goal, agent).await,
        Some(("explore" | "study", _)) => research::call(client, tool, arguments, goal, agent).await,
        _ => anyhow::bail!("there is no tool {tool}"),
    }
}

/// Asks which packs are on. It starts no daemon, and without one the answer is none.
pub(super) struct Lookout {
    client: Client,
    named: Option<GoalId>,
}

impl Lookout {
    pub(super) fn new(cx: &Context) -> anyhow::Result<Self> {
        let client = Client::new(Options { daemon: None, ..cx.client.options().clone() });
        Ok(Self { client, named: cx.named_goal()? })
    }

    /// `seat` is the goal of the last call.
    pub(super) async fn packs(&self, seat: Option<GoalId>) -> BTreeSet<Pack> {
        let mut goals: BTreeSet<_> = seat.into_iter().chain(self.named.clone()).collect();
        if let (None, Ok(project)) = (&self.named, absolute(".".as_ref())) {
            let here = self.client.call(&ListGoals { project: Some(project) }).await;
            goals.extend(here.into_iter().flat_map(|here| here.items).filter(is_live).map(|goal| goal.goal));
        }
        let mut packs = BTreeSet::new();
        for goal in goals {
            packs.extend(self.client.call(&GetGoal::bare(goal)).await.into_iter().flat_map(|goal| goal.packs));
        }
        packs
    }
}

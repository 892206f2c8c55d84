//! The tools of the Explore graph and of studies.

use std::collections::BTreeSet;

use loopx_client::Client;
use loopx_proto::{AgentId, GetGraph, GetPortfolio, GetStudy, GoalId, LaunchCandidate, Pack, RecordGraph, decode};
use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::tools::tool;
use crate::render::{explore, study};

/// A model pays for every byte.
const ITEMS: u32 = 15;

pub(super) fn definitions(packs: &BTreeSet<Pack>) -> Vec<Tool> {
    let mut tools = Vec::new();
    if packs.contains(&Pack::Explore) {
        let record = "Add nodes and edges to the research graph, negative results too. A result needs evidence.";
        let fields = "nodes key kind text todo score metric value baseline edges from relation to evidence";
        tools.extend([
            tool::<RecordGraph>("explore_record", record, fields),
            tool::<GetGraph>("explore_view", "Read that graph before you try something.", "only around depth cursor"),
            tool::<GetPortfolio>("explore_plan", "Rank the ready todos by it. This claims nothing.", "slots"),
        ]);
    }
    if packs.contains(&Pack::AutoMl) {
        let mut launch = tool::<LaunchCandidate>(
            "study_launch",
            "Have a job score a commit.",
            "candidate hypothesis under revision",
        );
        std::sync::Arc::make_mut(&mut launch.input_schema)["properties"]["params"] = json!({"type": "object"});
        tools.push(launch);
    }
    if packs.contains(&Pack::AutoMl) || packs.contains(&Pack::AutoResearch) {
        tools.push(tool::<GetStudy>("study_status", "The contract, and how each candidate was judged.", "goal"));
    }
    tools
}

pub(super) async fn call(
    client: &Client,
    tool: &str,
    mut arguments: Map<String, Value>,
    goal: &GoalId,
    agent: &AgentId,
) -> anyhow::Result<String> {
    arguments.insert("goal".to_owned(), json!(goal));
    let (arguments, limit) = (Value::Object(arguments), Some(ITEMS));
    Ok(match tool {
        "explore_record" => {
            client.call(&RecordGraph { agent: Some(agent.clone()), ..decode(arguments)? }).await?;
            "Recorded.".to_owned()
        }
        "explore_view" => explore::graph(&client.call(&GetGraph { limit, ..decode(arguments)? }).await?),
        "explore_plan" => explore::portfolio(&client.call(&GetPortfolio { limit, ..decode(arguments)? }).await?),
        "study_launch" => {
            client.call(&decode::<LaunchCandidate>(arguments)?).await?;
            "Queued. The daemon runs its job and judges it.".to_owned()
        }
        "study_status" => study::report(&client.call(&decode::<GetStudy>(arguments)?).await?),
        _ => anyhow::bail!("there is no tool {tool}"),
    })
}

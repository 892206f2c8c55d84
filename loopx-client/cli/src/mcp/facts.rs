//! The tools on a project's facts. They need no goal.

use loopx_client::Client;
use loopx_proto::{AgentId, CorrectFact, GetFact, RecordFact, SearchFacts, decode};
use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::tools::tool;
use crate::render;

/// A model pays for every byte.
const ITEMS: u32 = 10;

pub(super) fn definitions() -> [Tool; 3] {
    [
        tool::<SearchFacts>(
            "recall",
            "Search what this project's agents have learned. A query of TYPE/KEY gives that record with its provenance.",
            "query type cursor",
        ),
        tool::<RecordFact>(
            "remember",
            "Record a fact for later turns and goals. Fields by type: note {text, tags}; failure {cause}; rule {text, \
             when, sources: [\"failure/KEY\"]}. Give evidence only if you verified it.",
            "type key fields source evidence",
        ),
        tool::<CorrectFact>("correct", "Replace a fact's wrong values.", "type key fields reason evidence"),
    ]
}

pub(super) async fn call(
    client: &Client,
    tool: &str,
    mut arguments: Map<String, Value>,
    project: String,
    agent: Option<AgentId>,
) -> anyhow::Result<String> {
    arguments.insert("project".to_owned(), json!(project));
    if tool == "recall" {
        let search: SearchFacts = decode(Value::Object(arguments))?;
        if let Ok((kind, key)) = crate::commands::fact::name(&search.query)
            && let Ok(fact) = client.call(&GetFact { project, kind, key, revision: None }).await
        {
            return Ok(crate::terminal::indented(&render::fact(&fact), 0).chars().take(8_000).collect());
        }
        let page = client.call(&SearchFacts { limit: Some(ITEMS), ..search }).await?;
        return Ok(render::fact_page(&page, |cursor| format!("For more, give the cursor {cursor}")));
    }
    arguments.insert("agent".to_owned(), json!(agent));
    Ok(match tool {
        "correct" => {
            render::fact_written("Corrected", &client.call(&decode::<CorrectFact>(Value::Object(arguments))?).await?)
        }
        _ => render::fact_written("Recorded", &client.call(&decode::<RecordFact>(Value::Object(arguments))?).await?),
    })
}

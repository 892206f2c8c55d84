//! The tools of content-ops.

use loopx_client::Client;
use loopx_proto::{
    AddContent, AgentId, DeclareRuntime, GetActionRequest, GoalId, Method, ReceiptStatus, SubmitActionReceipt, decode,
};
use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::tools::tool;
use crate::{
    commands::content_ops::{added, declared, request},
    render,
};

pub(super) fn definitions() -> [Tool; 4] {
    [
        tool::<AddContent>("content_add", "Add a post for the form at url. Give text or brief.", "url text brief"),
        with_record::<DeclareRuntime>("content_profile", "Declare your browser tool.", "", "profile"),
        tool::<GetActionRequest>("content_request", "Get a turn's action request.", "turn"),
        with_record::<SubmitActionReceipt>("content_report", "End a turn with its action receipt.", "turn", "receipt"),
    ]
}

/// A record's form is told in the turn that needs it, and not paid for on every request.
fn with_record<M: Method>(name: &'static str, description: &'static str, fields: &str, record: &str) -> Tool {
    let mut tool = tool::<M>(name, description, fields);
    let schema = std::sync::Arc::make_mut(&mut tool.input_schema);
    schema.insert("type".to_owned(), json!("object"));
    schema.entry("properties").or_insert_with(|| json!({}))[record] = json!({"type": "object"});
    tool
}

pub(super) async fn call(
    client: &Client,
    tool: &str,
    mut arguments: Map<String, Value>,
    goal: &GoalId,
    agent: &AgentId,
) -> anyhow::Result<String> {
    Ok(match tool {
        "content_add" => {
            arguments.insert("goal".to_owned(), json!(goal));
            added(&client.call(&decode::<AddContent>(Value::Object(arguments))?).await?)
        }
        "content_profile" => {
            arguments.extend([("goal".to_owned(), json!(goal)), ("agent".to_owned(), json!(agent))]);
            declared(&client.call(&decode::<DeclareRuntime>(Value::Object(arguments))?).await?)
        }
        "content_request" => request(&client.call(&decode::<GetActionRequest>(Value::Object(arguments))?).await?),
        "content_report" => {
            let settled = client.call(&decode::<SubmitActionReceipt>(Value::Object(arguments))?).await?;
            let is_checking = settled.status == ReceiptStatus::Checking;
            render::settled(&settled)
                + if is_checking { "\nSend the same receipt again to get the result." } else { "" }
        }
        _ => anyhow::bail!("there is no tool {tool}"),
    })
}

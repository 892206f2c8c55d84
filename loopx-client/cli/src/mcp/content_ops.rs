//! The tools of content-ops. They are listed only where a goal enables the pack.

use loopx_client::{Client, Options};
use loopx_proto::{
    AddContent, AgentId, DeclareRuntime, GetActionRequest, GetGoal, GoalId, ListGoals, Method, Pack, ReceiptStatus,
    SubmitActionReceipt, decode,
};
use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::tools::tool;
use crate::{
    commands::content_ops::{added, declared, request},
    context::{Context, absolute, is_live},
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

/// Asks whether the pack is on. It starts no daemon, and without one the answer is no.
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
    pub(super) async fn is_enabled(&self, seat: Option<GoalId>) -> bool {
        self.ask(seat).await.unwrap_or(false)
    }

    async fn ask(&self, seat: Option<GoalId>) -> anyhow::Result<bool> {
        let mut goals: Vec<_> = seat.into_iter().chain(self.named.clone()).collect();
        if self.named.is_none() {
            let here = self.client.call(&ListGoals { project: Some(absolute(".".as_ref())?) }).await?;
            goals.extend(here.items.into_iter().filter(is_live).map(|goal| goal.goal));
        }
        for goal in goals {
            if self.client.call(&GetGoal { goal }).await.is_ok_and(|goal| goal.packs.contains(&Pack::ContentOps)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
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

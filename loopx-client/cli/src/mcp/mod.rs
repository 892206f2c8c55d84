//! `loopx mcp`: the way in from a sandbox, and for any MCP host. It never holds the owner's key.

mod content_ops;
mod facts;
mod packs;
mod research;
mod tools;

use std::{
    collections::BTreeSet,
    sync::Mutex,
    time::{Duration, Instant},
};

use loopx_proto::{Envelope, Pack, VERSION};
use packs::Lookout;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use tools::Tools;

use crate::context::{Context, Exit, conversation, hint_for};

/// Asking which packs are on costs as much as a call does.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) fn prompt(envelope: &Envelope) -> String {
    let is_content_ops = envelope.authority.effect.as_ref().is_some_and(|effect| effect.request.is_content_ops());
    let tool = if is_content_ops { "content_report" } else { "report" };
    envelope.prompt(&format!("Call the loopx `{tool}` tool with the turn {}.", envelope.turn.id))
}

pub(crate) fn steering(steer: &[String]) -> String {
    steer.iter().map(|text| format!("\nSteer, which comes first: {}", crate::terminal::indented(text, 2))).collect()
}

struct Server {
    tools: Tools,
    lookout: Lookout,
    /// The packs whose tools are on the host's list, if it has asked for one.
    listed: Mutex<Option<BTreeSet<Pack>>>,
    /// When that was last compared with the packs that are on.
    looked: Mutex<Option<Instant>>,
}

impl Server {
    /// A pack can be enabled, or the daemon started, long after the host has read the list.
    async fn list_is_stale(&self) -> bool {
        let is_due = self.looked.lock().is_ok_and(|mut looked| {
            looked.take_if(|at| at.elapsed() > LOOK_EVERY);
            looked.is_none() && looked.replace(Instant::now()).is_none()
        });
        if !is_due || !self.listed.lock().is_ok_and(|listed| listed.is_some()) {
            return false;
        }
        let packs = self.lookout.packs(self.tools.goal()).await;
        self.listed.lock().is_ok_and(|mut listed| listed.take_if(|listed| !packs.is_subset(listed)).is_some())
    }
}

pub(crate) async fn run(cx: &Context) -> anyhow::Result<Exit> {
    let cx = cx.as_agent();
    let server = Server {
        lookout: Lookout::new(&cx)?,
        tools: Tools::new(cx),
        listed: Mutex::default(),
        looked: Mutex::default(),
    };
    server.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(Exit::Ok)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(Implementation::new("loopx", VERSION))
            .with_instructions("LoopX holds a long goal's plan. Work in turns: claim, do that one step, report.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let enabled = self.lookout.packs(self.tools.goal()).await;
        self.listed.lock().iter_mut().for_each(|listed| **listed = Some(enabled.clone()));
        let mut tools = tools::definitions();
        tools.extend(facts::definitions());
        tools.extend(packs::definitions(&enabled));
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Codex names the conversation on each call. Claude Code does so in this process's environment.
        let thread = context.meta.get("threadId").and_then(|thread| thread.as_str()).map(str::to_owned);
        let call = self.tools.call(&request.name, request.arguments.unwrap_or_default(), thread.or_else(conversation));
        let result = context.ct.run_until_cancelled(call).await;
        if matches!(result, Some(Ok(_))) && self.list_is_stale().await {
            // A host that has gone needs no list.
            let _ = context.peer.notify_tool_list_changed().await;
        }
        Ok(match result {
            Some(Ok(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
            // A refusal is for the model to read and act on, so it is a result and not a protocol error.
            Some(Err(error)) => CallToolResult::error(vec![ContentBlock::text(format!(
                "{error:#}. {}",
                hint_for(&error).unwrap_or_default()
            ))]),
            None => return Err(ErrorData::internal_error("the call was cancelled", None)),
        }
        .into())
    }
}

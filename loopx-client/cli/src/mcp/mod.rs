//! `loopx mcp`: the way in from a sandbox, and for any MCP host. It never holds the owner's key.

mod facts;
mod tools;

use std::sync::Arc;

use loopx_proto::{Envelope, VERSION};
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

pub(crate) fn prompt(envelope: &Envelope) -> String {
    envelope.prompt(&format!("Call the loopx `report` tool with the turn {}.", envelope.turn.id))
}

pub(crate) fn steering(steer: &[String]) -> String {
    steer.iter().map(|text| format!("\nSteer, which comes first: {}", crate::terminal::indented(text, 2))).collect()
}

struct Server(Arc<Tools>);

pub(crate) async fn run(cx: &Context) -> anyhow::Result<Exit> {
    Server(Arc::new(Tools::new(cx.as_agent()))).serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(Exit::Ok)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("loopx", VERSION))
            .with_instructions("LoopX holds a long goal's plan. Work in turns: claim, do that one step, report.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::definitions().into_iter().chain(facts::definitions()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Codex names the conversation on each call. Claude Code does so in this process's environment.
        let thread = context.meta.get("threadId").and_then(|thread| thread.as_str()).map(str::to_owned);
        let call = self.0.call(&request.name, request.arguments.unwrap_or_default(), thread.or_else(conversation));
        Ok(match context.ct.run_until_cancelled(call).await {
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

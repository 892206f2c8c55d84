//! `loopx hook`: what Codex and Claude Code run when a conversation starts, is compacted, or is about to stop.

use std::{io::Read, time::Duration};

use loopx_client::{Client, Options};
use loopx_proto::{ContinueConversation, GetConversation, GetTurn, TurnId};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    context::{Context, Exit, variable},
    mcp, render, terminal,
};

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Input {
    hook_event_name: String,
    #[serde(default)]
    session_id: String,
    #[serde(default)]
    source: String,
}

/// Whatever goes wrong, it says nothing and succeeds, which lets the host do as it would without it.
pub(crate) async fn run(cx: &Context) -> anyhow::Result<Exit> {
    let client = Client::new(Options { owner: false, daemon: None, ..cx.client.options().clone() });
    if let Ok(Ok(Some(answer))) = tokio::time::timeout(PATIENCE, answer(cx, &client)).await {
        terminal::print(&answer.to_string());
    }
    Ok(Exit::Ok)
}

async fn answer(cx: &Context, client: &Client) -> anyhow::Result<Option<Value>> {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let Input { hook_event_name: event, session_id: conversation, source } = serde_json::from_slice(&input)?;
    let context =
        |text: String| json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}});

    // A host that the daemon runs has its envelope as its prompt, and the daemon starts its next turn.
    if let (Some(TurnId { goal, .. }), Some(agent)) = (variable("LOOPX_TURN")?, cx.named_agent()?) {
        if (event.as_str(), source.as_str()) != ("SessionStart", "compact") {
            return Ok(None);
        }
        let envelope = client.call(&GetTurn { goal, agent }).await?.turn_envelope;
        return Ok(envelope.map(|envelope| context(envelope.prompt("End with the receipt as your structured answer."))));
    }

    let Some(bound) = client.call(&GetConversation { conversation: conversation.clone() }).await?.binding else {
        return Ok(None);
    };
    Ok(match (event.as_str(), bound.turn_envelope) {
        ("SessionStart", Some(envelope)) => Some(context(mcp::prompt(&envelope))),
        ("SessionStart", None) => {
            let next = render::verdict(&bound.decision);
            Some(context(format!(
                "You are {} on the LoopX goal {}, with no turn now. Next: {next}",
                bound.agent, bound.goal
            )))
        }
        ("Stop", held) if held.is_some() || bound.decision.should_run => {
            let next =
                client.call(&ContinueConversation { goal: bound.goal, agent: bound.agent, conversation }).await?;
            next.turn_envelope.map(|envelope| {
                let reason = match next.unreported {
                    true => format!(
                        "LoopX turn {} has no receipt. Finish it, and call the loopx `report` tool.",
                        envelope.turn.id
                    ),
                    false => format!("LoopX has claimed your next turn for you.\n{}", mcp::prompt(&envelope)),
                };
                json!({"decision": "block", "reason": reason + &mcp::steering(&next.steer)})
            })
        }
        _ => None,
    })
}

//! The tools. Each is one method of the contract, with the goal and the agent filled in.

use std::{path::Path, sync::Mutex};

use loopx_proto::{
    AddGate, AddTodos, AgentId, BindConversation, Claim, CreateGoal, Dur, EffectReport, Envelope, GetConversation,
    GetGoal, GetTurn, GoalId, Method, RECEIPT_FIELDS, ReceiptStatus, SubmitReceipt, TakeSteer, TurnId, Wait,
    brief_schema, decode,
};
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

use super::{facts, packs, prompt, steering};
use crate::{
    commands::start::free_name,
    context::{Context, absolute, hinted},
    render,
};

/// Hosts give up on a tool after a minute.
const LONGEST_WAIT: Dur = Dur::seconds(50);

pub(super) fn definitions() -> Vec<Tool> {
    vec![
        tool::<CreateGoal>(
            "start_goal",
            "Start a goal in this project. A check is an argv that must pass before it closes. The user must approve it.",
            "goal objective acceptance text check protected",
        ),
        tool::<GetGoal>("status", "What needs the owner, and where the goal stands.", "goal"),
        tool::<Claim>(
            "claim",
            "Start a turn and get its instructions, or get those of the turn that you hold.",
            "goal todo",
        ),
        with_effect(tool::<SubmitReceipt>(
            "report",
            "End your turn. done and progress need evidence such as file:PATH. blocked needs blocked_on. Give no_followup \
             when the goal needs no more work. In after and reviews, #2 is the second successor.",
            &format!("turn {RECEIPT_FIELDS}"),
        )),
        tool::<AddTodos>(
            "plan",
            "Add todos. Priority 0 is first and 3 last. In after and reviews, t3 is a card and #2 the second of these.",
            "goal todos text priority after reviews check requires_decisions write_scopes",
        ),
        tool::<AddGate>(
            "ask_owner",
            "Ask the owner a concrete question. The scope is what waits for the answer.",
            "goal question options scope todo decision",
        ),
        tool::<Wait>("wait", "Block for up to 50 s until there is work or the goal has ended.", "goal"),
    ]
}

/// A successor's field of the same name is a request, which is not offered.
fn with_effect(mut report: Tool) -> Tool {
    std::sync::Arc::make_mut(&mut report.input_schema)["properties"]["effect"] =
        brief_schema::<EffectReport>("applied read_back").into();
    report
}

pub(super) fn tool<M: Method>(name: &'static str, description: &'static str, fields: &str) -> Tool {
    let mut schema = brief_schema::<M>(fields);
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|field| field != "goal");
    }
    // Headless Codex refuses a tool that does not say these things of itself.
    let annotations =
        ToolAnnotations::new().read_only(M::ACCESS == loopx_proto::Access::Read).destructive(false).open_world(false);
    Tool::new(name, description, schema).with_annotations(annotations)
}

/// Who this server speaks for, and the conversation that the daemon knows it by.
#[derive(Clone)]
struct Seat {
    goal: GoalId,
    agent: AgentId,
    conversation: Option<String>,
}

pub(super) struct Tools {
    cx: Context,
    /// That of the last call, which later calls need not name again.
    seat: Mutex<Option<Seat>>,
}

impl Tools {
    pub(super) fn new(cx: Context) -> Self {
        Self { cx, seat: Mutex::default() }
    }

    /// That of the last call.
    pub(super) fn goal(&self) -> Option<GoalId> {
        Some(self.seat.lock().ok()?.as_ref()?.goal.clone())
    }

    pub(super) async fn call(
        &self,
        tool: &str,
        mut arguments: Map<String, Value>,
        conversation: Option<String>,
    ) -> anyhow::Result<String> {
        if tool == "start_goal" {
            return self.start_goal(arguments, conversation).await;
        }
        if matches!(tool, "recall" | "remember" | "correct") {
            let (goal, agent) = match self.seat.lock().ok().and_then(|last| last.clone()) {
                Some(seat) => (Some(seat.goal), Some(seat.agent)),
                None => (self.cx.named_goal()?, self.cx.named_agent()?),
            };
            let project = match goal {
                Some(goal) => self.cx.client.call(&GetGoal::bare(goal)).await?.project,
                None => absolute(Path::new("."))?,
            };
            return facts::call(&self.cx.client, tool, arguments, project, agent).await;
        }
        let of_turn = arguments.get("turn").and_then(|turn| decode::<TurnId>(turn).ok()).map(|turn| turn.goal);
        let mut seat = self.seat(arguments.remove("goal").map(decode).transpose()?.or(of_turn)).await?;
        // Looking at a goal, or adding to it, does not make a conversation its worker.
        let works = matches!(tool, "claim" | "wait");
        let held = if works { self.bind(&mut seat, conversation.clone()).await? } else { None };
        let (client, goal, agent) = (&self.cx.client, seat.goal.clone(), seat.agent.clone());
        let with = |more: Value| {
            Value::Object(arguments.clone().into_iter().chain(more.as_object().cloned().unwrap_or_default()).collect())
        };
        let text = match tool {
            "status" => {
                let asked: GetGoal = decode(with(json!({"goal": goal})))?;
                let view = client.call(&render::glance(asked.goal)).await?;
                render::lines(render::needs_you(&view).into_iter().chain([render::standing(&view)]))
            }
            "claim" => {
                let claim: Claim = decode(with(json!({"goal": goal, "agent": agent})))?;
                if let Some(envelope) = held {
                    prompt(&envelope)
                } else {
                    let claimed = client.call(&claim).await?;
                    if let Some(envelope) = claimed.turn_envelope {
                        // A new turn's envelope holds the steers that were waiting.
                        return Ok(prompt(&envelope));
                    }
                    let held = client.call(&GetTurn { goal: claim.goal, agent: claim.agent }).await?.turn_envelope;
                    held.map_or_else(|| format!("No turn: {}", render::verdict(&claimed.decision)), |it| prompt(&it))
                }
            }
            "report" => {
                let settled = client.call(&decode::<SubmitReceipt>(with(json!({})))?).await?;
                let again = if settled.status == ReceiptStatus::Checking {
                    "\nSend the same report again to get the result."
                } else {
                    ""
                };
                render::settled(&settled) + again
            }
            "plan" => format!(
                "Added {}.",
                render::joined(client.call(&decode::<AddTodos>(with(json!({"goal": goal})))?).await?.ids)
            ),
            "ask_owner" => {
                format!("Opened the gate {}.", client.call(&decode::<AddGate>(with(json!({"goal": goal})))?).await?.id)
            }
            "wait" => {
                let wait: Wait = decode(with(
                    json!({"goal": goal, "agent": agent, "timeout": arguments.get("timeout").unwrap_or(&json!(LONGEST_WAIT))}),
                ))?;
                let decision = client.call(&Wait { timeout: wait.timeout.min(LONGEST_WAIT), ..wait }).await?;
                let next =
                    if decision.should_run { "Call claim." } else { "Tell the user what it waits for, and stop." };
                format!("{}. {next}", render::verdict(&decision))
            }
            _ => packs::call(client, tool, arguments.clone(), &goal, &agent).await?,
        };
        // A steer is given once, so it must not go to a conversation that is only looking on.
        if seat.conversation.is_none() && !tool.ends_with("report") && conversation.is_some() {
            return Ok(text);
        }
        Ok(text + &steering(&client.call(&TakeSteer { goal, agent }).await?.steer))
    }

    async fn start_goal(
        &self,
        mut arguments: Map<String, Value>,
        conversation: Option<String>,
    ) -> anyhow::Result<String> {
        let (project, agent) = (absolute(Path::new("."))?, self.cx.named_agent()?.map_or_else(|| "a1".parse(), Ok)?);
        if arguments.get("goal").is_none_or(Value::is_null) {
            let objective = arguments.get("objective").and_then(Value::as_str).unwrap_or_default();
            arguments.insert("goal".to_owned(), json!(free_name(&self.cx, objective, &project).await?));
        }
        arguments.extend([("project".to_owned(), json!(project)), ("agents".to_owned(), json!([agent]))]);
        let goal = self.cx.client.call(&decode::<CreateGoal>(Value::Object(arguments))?).await?.goal;
        self.bind(&mut Seat { goal: goal.clone(), agent, conversation: None }, conversation).await?;
        let gate = self.cx.client.call(&GetGoal::new(goal.clone())).await?.needs_owner.remove(0);
        Ok(format!(
            "Created the goal {goal}. Only the user can start it. Show them this:\n\n{}\n\nThey approve it by running, in a \
             terminal of their own: loopx gate approve {} -g {goal}\nThen call wait.",
            gate.text, gate.id
        ))
    }

    async fn seat(&self, named: Option<GoalId>) -> anyhow::Result<Seat> {
        let last = self.seat.lock().ok().and_then(|last| last.clone());
        if let Some(last) = last.filter(|last| named.as_ref().is_none_or(|named| *named == last.goal)) {
            return Ok(last);
        }
        let goal = match named {
            Some(goal) => goal,
            None => self.cx.goal().await?,
        };
        let (agents, own) = (self.cx.client.call(&GetGoal::new(goal.clone())).await?.agents, self.cx.named_agent()?);
        // A goal that was started from a shell has one agent for whoever comes to work on it.
        let mut unhosted = agents.iter().filter(|agent| agent.host.is_none());
        let only = unhosted.next().filter(|_| unhosted.next().is_none());
        let agent = agents.iter().find(|agent| Some(&agent.agent) == own.as_ref()).or(only).ok_or_else(|| {
            let name = own.as_ref().map_or("NAME", AgentId::as_str);
            hinted(
                format!("the goal {goal} has no agent for this host"),
                format!("The owner adds one: `loopx agent add {name} -g {goal}`."),
            )
        })?;
        Ok(self.keep(Seat { goal, agent: agent.agent.clone(), conversation: None }))
    }

    /// If the conversation was bound already, this returns the envelope of the turn that it holds.
    async fn bind(&self, seat: &mut Seat, conversation: Option<String>) -> anyhow::Result<Option<Envelope>> {
        let (client, mut held) = (&self.cx.client, None);
        if let Some(conversation) = conversation {
            // A write costs a commit even if it changes nothing, for its idempotency key. A read does not.
            let bound = client.call(&GetConversation { conversation: conversation.clone() }).await?.binding;
            let bind = BindConversation { goal: seat.goal.clone(), agent: seat.agent.clone(), conversation };
            match bound.filter(|bound| bound.goal == bind.goal && bound.agent == bind.agent) {
                Some(bound) => held = bound.turn_envelope,
                None => _ = client.call(&bind).await?,
            }
            seat.conversation = Some(bind.conversation);
        }
        self.keep(seat.clone());
        Ok(held)
    }

    fn keep(&self, seat: Seat) -> Seat {
        self.seat.lock().iter_mut().for_each(|last| **last = Some(seat.clone()));
        seat
    }
}

//! A scripted model on loopback. It speaks the Responses API to Codex and the Messages API to Claude Code.

use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

/// What each answer is said to cost. Cache reads come on top.
const INPUT: u64 = 800;
const OUTPUT: u64 = 50;
const CACHED: u64 = 200;

#[derive(Clone)]
pub(crate) enum Step {
    Shell(String),
    /// The structured answer.
    Receipt(Value),
    /// A tool of `loopx mcp`. `TURN` in its arguments is the last turn that the conversation names.
    Tool(&'static str, Value),
    Say(&'static str),
    Status(u16),
}

#[derive(Default)]
struct Script {
    steps: VecDeque<Step>,
    /// The requests that took a step.
    requests: Vec<String>,
    answers: u64,
}

pub(crate) struct Model {
    pub(crate) url: String,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub(crate) fn start() -> Self {
        let (listener, script) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Script>>::default());
        let model = Self { url: format!("http://{}", listener.local_addr().unwrap()), script: script.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let script = script.clone();
                thread::spawn(move || serve(stream, &script));
            }
        });
        model
    }

    pub(crate) fn will(&self, steps: impl IntoIterator<Item = Step>) {
        self.script.lock().unwrap().steps.extend(steps);
    }

    pub(crate) fn requests(&self) -> Vec<String> {
        self.script.lock().unwrap().requests.clone()
    }

    /// Cache reads aside.
    pub(crate) fn tokens_served(&self) -> u64 {
        self.script.lock().unwrap().answers * (INPUT + OUTPUT)
    }
}

fn serve(stream: TcpStream, script: &Mutex<Script>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = String::new();
    reader.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body).ok()?;

    let (status, kind, text) = match head.first()?.split([' ', '?']).take(2).collect::<Vec<_>>()[..] {
        ["POST", path @ ("/v1/responses" | "/v1/messages")] => answer(path == "/v1/responses", body, script),
        ["HEAD", _] => (200, "text/plain", String::new()),
        _ => (404, "text/plain", String::new()),
    };
    let head = format!("content-type: {kind}\r\ncontent-length: {}\r\nconnection: close", text.len());
    write!(reader.get_mut(), "HTTP/1.1 {status} Scripted\r\n{head}\r\n\r\n{text}").ok()
}

fn answer(is_codex: bool, body: String, script: &Mutex<Script>) -> (u16, &'static str, String) {
    let (request, mut script) = (serde_json::from_str::<Value>(&body).unwrap(), script.lock().unwrap());
    let turn = body.rsplit_once("LoopX turn ").and_then(|(_, rest)| rest.split(' ').next()).unwrap_or("").to_owned();
    // A request without tools is the host's own, such as for a title.
    let mut step = Step::Say("ok");
    if request["tools"][0].is_object() {
        script.requests.push(body);
        step = script.steps.pop_front().unwrap_or(Step::Say("The script has ended."));
    }
    let (tool, content) = match (step, is_codex) {
        (Step::Status(status), _) => {
            return (status, "application/json", json!({"error": {"type": "error", "message": "No"}}).to_string());
        }
        (Step::Say(text), _) => (None, text.to_owned()),
        (Step::Receipt(receipt), true) => (None, receipt.to_string()),
        (Step::Receipt(receipt), false) => (Some("StructuredOutput".to_owned()), receipt.to_string()),
        (Step::Shell(line), true) => (Some("exec_command".to_owned()), json!({"cmd": line}).to_string()),
        (Step::Shell(line), false) => (Some("Bash".to_owned()), json!({"command": line}).to_string()),
        (Step::Tool(name, arguments), _) => {
            (Some(format!("mcp__loopx__{name}")), arguments.to_string().replace("TURN", &turn))
        }
    };
    script.answers += 1;
    let id = format!("n{}", script.answers);
    let events = if is_codex { response(&id, tool, &content) } else { message(&id, &request["model"], tool, &content) };
    let lines = events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
    (200, "text/event-stream", lines.collect())
}

fn response(id: &str, tool: Option<String>, content: &str) -> Vec<Value> {
    let item = match tool.as_deref().map(|tool| tool.rsplit_once("__").ok_or(tool)) {
        None => json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": content}]}),
        Some(Err(name)) => json!({"type": "function_call", "call_id": id, "name": name, "arguments": content}),
        Some(Ok((namespace, name))) => {
            json!({"type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": content})
        }
    };
    let usage = json!({
        "input_tokens": INPUT + CACHED,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 10},
        "total_tokens": INPUT + CACHED + OUTPUT,
    });
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn message(id: &str, model: &Value, tool: Option<String>, content: &str) -> Vec<Value> {
    let (block, delta, stop) = match tool {
        None => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": content}), "end_turn"),
        Some(name) => (
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": content}),
            "tool_use",
        ),
    };
    let usage = json!({
        "input_tokens": INPUT - 100,
        "cache_creation_input_tokens": 100,
        "cache_read_input_tokens": CACHED,
        "output_tokens": 1,
    });
    let start =
        json!({"id": id, "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": start}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}}),
        json!({"type": "message_stop"}),
    ]
}

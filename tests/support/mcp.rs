//! A bare client for `loopx mcp`.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Stdio},
};

use serde_json::{Value, json};

use crate::support::{LOOPX, Sandbox, request};

pub(crate) struct Mcp(Child, BufReader<ChildStdout>);

impl Mcp {
    pub(crate) fn start(sandbox: &Sandbox) -> Self {
        let mut server = sandbox
            .command(LOOPX)
            .args(["mcp", "-a", "a1"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        let mut mcp = Self(server, output);
        let client = json!({"name": "test", "version": "1"});
        mcp.call("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        mcp.send("{\"jsonrpc\": \"2.0\", \"method\": \"notifications/initialized\"}\n");
        mcp
    }

    fn send(&self, line: &str) {
        self.0.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.line_after(method, params)["result"].take()
    }

    /// The next message, which may be a notification.
    pub(crate) fn line_after(&mut self, method: &str, params: Value) -> Value {
        self.send(&request(method, params));
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        line.parse().unwrap()
    }

    /// As Codex calls it, from the conversation `mine`.
    pub(crate) fn tool(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let result =
            self.call("tools/call", json!({"name": name, "arguments": arguments, "_meta": {"threadId": "mine"}}));
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        let _ = self.0.wait();
    }
}

// A whole turn through the official TypeScript client. The argument is the path of `loopx`.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";

const client = new Client({ name: "test", version: "1" });
const env = process.env as Record<string, string>;
await client.connect(new StdioClientTransport({ command: process.argv[2], args: ["mcp"], env }));

async function call(name: string, parameters: Record<string, unknown>, isError = false): Promise<string> {
  const result = CallToolResultSchema.parse(await client.callTool({ name, arguments: parameters }));
  const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("");
  assert.equal(result.isError ?? false, isError, text);
  return text;
}

const { tools } = await client.listTools();
assert.ok(tools.length > 0 && tools.every((tool) => tool.annotations?.destructiveHint === false));

await call("plan", { todos: [{ text: "Write the parser" }] });
await call("wait", {});
const prompt = await call("claim", {});
assert.match(prompt, /Write the parser/);
const turn = /^LoopX turn (\S+)/.exec(prompt)?.[1];
assert.match(await call("report", { turn, outcome: "done" }, true), /evidence/);
await call("report", { turn, outcome: "done", evidence: ["file:parser.rs"], no_followup: "It parses" });
await client.close();

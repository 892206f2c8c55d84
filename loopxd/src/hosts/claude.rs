//! `claude -p --output-format stream-json`.

use std::io;

use loopx_proto::{Argv, Env, LimitKind, Time};
use serde_json::{Value, json};

use super::{Client, Finish, Heard, Launch, Totals, count, strings, text};

pub(super) struct Claude;

impl Client for Claude {
    fn tested_version(&self) -> &'static str {
        "2.1.358"
    }

    /// It may edit its workspace and run commands. Anything else that would ask for permission is denied, and the
    /// user's own deny rules and hooks apply.
    fn arguments(&self, launch: &Launch<'_>) -> io::Result<Argv> {
        let schema = launch.receipt.to_string();
        let mut argv = strings(["-p", "--output-format", "stream-json", "--verbose", "--json-schema", &schema]);
        if launch.settings.sandbox == Some(true) {
            let sandbox = json!({
                "enabled": true,
                "failIfUnavailable": true,
                "autoAllowBashIfSandboxed": true,
                "allowUnsandboxedCommands": false,
                "filesystem": {"denyRead": launch.secrets},
            });
            argv.extend(strings(["--settings", &json!({"sandbox": sandbox}).to_string()]));
        }
        argv.extend(strings(["--allowedTools", "Bash", "--permission-mode", "acceptEdits"]));
        argv.extend(
            launch
                .dollars_left
                .into_iter()
                .flat_map(|left| strings(["--max-budget-usd", &format!("{:.6}", left.max(1e-6))])),
        );
        argv.extend(launch.resume.into_iter().flat_map(|session| strings(["--resume", session])));
        Ok([argv, launch.settings.args.clone()].concat())
    }

    fn hear(&self, event: &Value, heard: &mut Heard, _: Option<&Env>) -> Option<String> {
        let message = &event["message"];
        let blocks = || message["content"].as_array().into_iter().flatten();
        Some(match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => {
                heard.conversation = Some(text(&event["session_id"]).to_owned());
                format!("[Claude Code {} session {}]", text(&event["claude_code_version"]), text(&event["session_id"]))
            }
            ("system", "api_retry") => format!("[retrying after {}]", text(&event["error"])),
            ("system" | "stream_event" | "tool_progress", _) => String::new(),
            ("rate_limit_event", _) => {
                let info = &event["rate_limit_info"];
                heard.resets_at = info["resetsAt"]
                    .as_i64()
                    .filter(|_| info["status"] == "rejected")
                    .map(|at| Time(at.saturating_mul(1_000)));
                String::new()
            }
            ("assistant", _) => {
                heard.last_error = event["error"].as_str().map(str::to_owned);
                // Each block of a message repeats its usage.
                if heard.last_message.replace(text(&message["id"]).to_owned()).is_none_or(|last| last != message["id"])
                {
                    let usage = &message["usage"];
                    heard.running.input += count(&usage["input_tokens"]) + count(&usage["cache_creation_input_tokens"]);
                    heard.running.output += count(&usage["output_tokens"]);
                }
                blocks().map(shown).collect::<Vec<_>>().join("\n")
            }
            ("user", _) => blocks().map(shown).collect::<Vec<_>>().join("\n"),
            ("result", _) => {
                // `usage` misses the last request after some failures. These do not.
                let models = event["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
                let sum = |name: &str| models.clone().map(|model| count(&model[name])).sum::<u64>();
                let input = sum("inputTokens") + sum("cacheCreationInputTokens");
                heard.totals =
                    Some(Totals { input, output: sum("outputTokens"), cost: event["total_cost_usd"].as_f64() });
                heard.finish = Some(finish(event, heard));
                String::new()
            }
            _ => return None,
        })
    }
}

fn shown(block: &Value) -> String {
    match text(&block["type"]) {
        "text" => text(&block["text"]).to_owned(),
        "tool_use" if block["name"] == "Bash" => format!("$ {}", text(&block["input"]["command"])),
        "tool_use" => format!("[{}] {}", text(&block["name"]), block["input"]),
        "tool_result" => block["content"].as_str().map_or_else(|| block["content"].to_string(), str::to_owned),
        _ => String::new(),
    }
}

/// A provider's refusal comes with the subtype `success`, and a missing answer without `is_error`.
fn finish(result: &Value, heard: &Heard) -> Finish {
    if result["is_error"] != true {
        return Finish::Answered(result.get("structured_output").cloned());
    }
    let message =
        result["result"].as_str().or(result["errors"][0].as_str()).unwrap_or_else(|| text(&result["subtype"]));
    let mut finish = match heard.last_error.as_deref() {
        Some("authentication_failed" | "billing_error") => Finish::turned_away(LimitKind::Authentication, message),
        Some("rate_limit" | "server_error" | "overloaded") => Finish::turned_away(LimitKind::RateLimit, message),
        _ => Finish::from_status(result["api_error_status"].as_u64(), message),
    };
    if let Finish::TurnedAway(limit, _) = &mut finish {
        limit.resets_at = heard.resets_at;
    }
    finish
}

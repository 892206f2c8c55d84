//! Coding clients without a terminal: how each is started, and what its stream of events means.

mod claude;
mod codex;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use loopx_proto::{Argv, Env, Headless, Host, LimitKind, ProviderLimit, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// All that a client's command line is made from.
pub(crate) struct Launch<'a> {
    pub(crate) settings: &'a Headless,
    /// The schema of its answer.
    pub(crate) receipt: &'a Value,
    pub(crate) resume: Option<&'a str>,
    pub(crate) dollars_left: Option<f64>,
    /// Where to write that for a client that wants it as a file.
    pub(crate) schema_file: &'a Path,
    pub(crate) secrets: &'a [PathBuf],
}

pub(crate) trait Client: Sync {
    /// The version against which its events were checked.
    fn tested_version(&self) -> &'static str;

    /// The arguments after the program's name. The prompt goes on stdin.
    fn arguments(&self, launch: &Launch<'_>) -> std::io::Result<Argv>;

    /// Takes in one event, and returns its lines for the transcript. `None` if its type is not known.
    fn hear(&self, event: &Value, heard: &mut Heard, env: Option<&Env>) -> Option<String>;

    /// The conversation's totals when its events did not give them. This may read files.
    fn recover_totals(&self, _conversation: &str, _env: Option<&Env>) -> Option<Totals> {
        None
    }
}

pub(crate) fn client(host: &Host) -> &'static dyn Client {
    if matches!(host, Host::Codex(_)) { &codex::Codex } else { &claude::Claude }
}

/// What a conversation has used since it began. A turn is charged the difference.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// Without cache reads.
    input: u64,
    output: u64,
    cost: Option<f64>,
}

impl Totals {
    pub(crate) fn has_tokens(self) -> bool {
        self.input > 0 || self.output > 0
    }

    pub(crate) fn since(self, before: Self) -> Usage {
        // Totals that have fallen were counted afresh.
        let before = if self.input < before.input || self.output < before.output { Self::default() } else { before };
        Usage {
            input_tokens: Some(self.input - before.input),
            output_tokens: Some(self.output - before.output),
            cost_usd: self.cost.map(|cost| (cost - before.cost.unwrap_or(0.0)).max(0.0)),
        }
    }
}

/// How a client said that its turn had ended.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Finish {
    /// With its structured answer, if it gave one.
    Answered(Option<Value>),
    TurnedAway(ProviderLimit, String),
    Failed(String),
}

impl Finish {
    fn turned_away(kind: LimitKind, message: &str) -> Self {
        Self::TurnedAway(ProviderLimit { kind: Some(kind), ..ProviderLimit::default() }, message.to_owned())
    }

    /// A provider that is overloaded or down is waited for like one that limits the rate.
    fn from_status(status: Option<u64>, message: &str) -> Self {
        match status {
            Some(401..=403) => Self::turned_away(LimitKind::Authentication, message),
            Some(429 | 500..=599) => Self::turned_away(LimitKind::RateLimit, message),
            _ => Self::Failed(message.to_owned()),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Heard {
    /// Set once the client has really begun.
    pub(crate) conversation: Option<String>,
    pub(crate) finish: Option<Finish>,
    pub(crate) totals: Option<Totals>,
    /// This run's requests, added up as they came, for a client that is killed before it gives its totals.
    pub(crate) running: Totals,
    pub(crate) unknown_events: BTreeSet<String>,
    /// The last of what the events before the end say: a message, an id or a kind of error.
    last_message: Option<String>,
    last_error: Option<String>,
    resets_at: Option<loopx_proto::Time>,
}

impl Heard {
    /// Takes in a line of stdout, and returns it as the transcript shows it.
    pub(crate) fn line(&mut self, client: &dyn Client, line: &[u8], env: Option<&Env>) -> String {
        let event: Value = serde_json::from_slice(line).unwrap_or_default();
        client.hear(&event, self, env).unwrap_or_else(|| {
            if self.unknown_events.len() < 10 && !line.trim_ascii().is_empty() {
                self.unknown_events
                    .insert(loopx_kernel::shorten(event["type"].as_str().unwrap_or("(not an event)"), 40));
            }
            String::from_utf8_lossy(line).trim_end().to_owned()
        })
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Far above any real count, and so low that no sum of them overflows.
fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(1 << 36)
}

fn strings<const N: usize>(words: [&str; N]) -> Argv {
    words.map(str::to_owned).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hear(client: &dyn Client, events: &[Value]) -> Heard {
        let env = Env::from([("TZ".to_owned(), "America/Sao_Paulo".to_owned())]);
        let mut heard = Heard::default();
        events.iter().for_each(|event| drop(heard.line(client, event.to_string().as_bytes(), Some(&env))));
        heard
    }

    fn limit(heard: Heard) -> Option<ProviderLimit> {
        if let Finish::TurnedAway(limit, _) = heard.finish.unwrap() { Some(limit) } else { None }
    }

    /// The field case "double counting".
    #[test]
    fn running_totals_are_charged_as_differences() {
        let totals = [0, 500, 900, 900].map(|input| Totals { input, output: 0, cost: None });
        let charged: Vec<_> = totals.windows(2).map(|pair| pair[1].since(pair[0]).input_tokens.unwrap()).collect();
        assert_eq!(charged, [500, 400, 0]);
    }

    #[test]
    fn what_codex_says_of_a_failure_decides_between_a_hold_a_gate_and_a_fruitless_turn() {
        let failed = |message: &str| {
            limit(hear(&codex::Codex, &[json!({"type": "turn.failed", "error": {"message": message}})]))
        };
        for (message, kind) in [
            ("exceeded retry limit, last status: 429 Too Many Requests", Some(LimitKind::RateLimit)),
            ("unexpected status 503 Service Unavailable", Some(LimitKind::RateLimit)),
            ("unexpected status 401 Unauthorized: Incorrect API key provided", Some(LimitKind::Authentication)),
            ("Missing environment variable: `OPENAI_API_KEY`.", Some(LimitKind::Authentication)),
            ("Quota exceeded. Check your plan and billing details.", Some(LimitKind::Authentication)),
            ("You’ve hit your usage limit.", Some(LimitKind::UsageLimit)),
            ("line 429 of the input is not valid", None),
        ] {
            assert_eq!(failed(message).and_then(|limit| limit.kind), kind, "{message}");
        }
        // It gives local times to the minute, so the hold runs to the end of that minute.
        let dated = failed("You’ve hit your usage limit. Try again at Jan 5th, 2031 2:26 PM.").unwrap();
        assert_eq!(dated.resets_at.unwrap().to_string(), "2031-01-05T17:27:00Z");
        let today = failed("You’ve hit your usage limit. Upgrade or try again at 2:26 PM.").unwrap().resets_at.unwrap();
        assert!(today.to_string().ends_with("T17:27:00Z") && today > jiff::Timestamp::now().into(), "{today}");
    }

    #[test]
    fn claude_reports_a_limit_under_the_subtype_success() {
        let result = |status: Value| json!({"type": "result", "subtype": "success", "is_error": true, "api_error_status": status});
        let rejected =
            json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1_925_000_000}});
        let held = limit(hear(&claude::Claude, &[rejected, result(json!(429))])).unwrap();
        assert_eq!(held.resets_at.unwrap().0, 1_925_000_000_000);

        let signed_out = json!({"type": "assistant", "error": "authentication_failed"});
        assert_eq!(
            limit(hear(&claude::Claude, &[signed_out, result(Value::Null)])).unwrap().kind,
            Some(LimitKind::Authentication)
        );
        assert_eq!(limit(hear(&claude::Claude, &[result(json!(400))])), None);
    }

    #[test]
    fn fuzzed_events_give_a_usage_that_can_be_charged_and_a_time_that_can_be_stored() {
        let usage =
            json!({"input_tokens": 9, "cached_input_tokens": 4, "cache_creation_input_tokens": 2, "output_tokens": 3});
        let model = json!({"inputTokens": 9, "cacheCreationInputTokens": 2, "outputTokens": 3});
        let blocks =
            json!([{"type": "text", "text": "Hi"}, {"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}]);
        let failed = |message: &str| json!({"type": "turn.failed", "error": {"message": message}});
        let codex = [
            json!({"type": "thread.started", "thread_id": "t"}),
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": "{\"outcome\": \"done\"}"}}),
            json!({"type": "turn.completed", "usage": usage}),
            failed("You’ve hit your usage limit. Try again at Dec 30th, 2031 11:59 PM."),
            failed("usage limit; try again at 2:26 PM."),
            failed("unexpected status: 503 Unavailable"),
        ];
        let claude = [
            json!({"type": "system", "subtype": "init", "session_id": "s"}),
            json!({"type": "assistant", "message": {"id": "m", "usage": usage, "content": blocks}}),
            json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1_925_000_000}}),
            json!({"type": "result", "is_error": true, "api_error_status": 429, "result": "Slow down"}),
            json!({"type": "result", "total_cost_usd": 0.5, "modelUsage": {"a": model, "b": model}}),
        ];
        let env = Env::from([("TZ".to_owned(), "America/Sao_Paulo".to_owned())]);
        for (client, events) in [(&codex::Codex as &dyn Client, &codex[..]), (&claude::Claude, &claude)] {
            loopx_fuzz::fuzz(1_000, |fuzzer| {
                let mut heard = Heard::default();
                for _ in 0..8 {
                    let event = fuzzer.pick(events);
                    let line = if fuzzer.one_in(3) {
                        fuzzer.text(&[event.to_string()])
                    } else {
                        fuzzer.json(event).to_string()
                    };
                    heard.line(client, line.as_bytes(), Some(&env));
                    let cost = heard.totals.unwrap_or_default().since(heard.running).cost_usd;
                    assert!(cost.is_none_or(|cost| cost.is_finite() && cost >= 0.0));
                    if let Some(Finish::TurnedAway(limit, _)) = &heard.finish {
                        serde_json::from_value::<ProviderLimit>(json!(limit)).unwrap();
                    }
                }
            });
        }
    }
}

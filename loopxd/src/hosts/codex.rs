//! `codex exec --json`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::PathBuf,
};

use jiff::{Timestamp, ToSpan, civil, tz::TimeZone};
use loopx_proto::{Argv, Env, LimitKind, ProviderLimit, Time, strict_schema};
use serde_json::Value;
use walkdir::WalkDir;

use super::{Client, Finish, Heard, Launch, Totals, count, strings, text};
use crate::{private, process};

pub(super) struct Codex;

impl Client for Codex {
    fn tested_version(&self) -> &'static str {
        "0.177.4"
    }

    fn arguments(&self, launch: &Launch<'_>) -> io::Result<Argv> {
        let schema = launch.schema_file;
        private::replace(schema, strict_schema(launch.receipt.clone()).to_string().as_bytes())?;
        let mut argv =
            strings(["exec", "--json", "--skip-git-repo-check", "--output-schema", &schema.to_string_lossy()]);
        // It refuses two of these.
        let chooses_own = |argument: &String| {
            argument == "-s"
                || argument.starts_with("--sandbox")
                || argument.ends_with("-and-sandbox")
                || argument == "--yolo"
        };
        if !launch.settings.args.iter().any(chooses_own) {
            argv.extend(strings([
                "--sandbox",
                if launch.settings.sandbox == Some(true) { "workspace-write" } else { "danger-full-access" },
            ]));
        }
        argv.extend(launch.settings.args.iter().cloned());
        argv.extend(launch.resume.into_iter().flat_map(|thread| strings(["resume", thread])));
        Ok([argv, strings(["-"])].concat())
    }

    fn hear(&self, event: &Value, heard: &mut Heard, env: Option<&Env>) -> Option<String> {
        let item = &event["item"];
        Some(match (text(&event["type"]), text(&item["type"])) {
            ("thread.started", _) => {
                heard.conversation = Some(text(&event["thread_id"]).to_owned());
                format!("[Codex thread {}]", text(&event["thread_id"]))
            }
            ("turn.completed", _) => {
                // Codex does not hold the answer to the schema itself.
                heard.finish = Some(Finish::Answered(
                    heard.last_message.as_ref().and_then(|answer| serde_json::from_str(answer).ok()),
                ));
                heard.totals = Some(totals(&event["usage"]));
                String::new()
            }
            ("turn.failed", _) => {
                heard.finish = Some(failure(text(&event["error"]["message"]), env));
                format!("[failed] {}", text(&event["error"]["message"]))
            }
            // It may be a mere retry.
            ("error", _) => format!("[error] {}", text(&event["message"])),
            ("item.completed", "agent_message") => heard.last_message.insert(text(&item["text"]).to_owned()).clone(),
            ("item.started", "command_execution") => format!("$ {}", text(&item["command"])),
            ("item.completed", "command_execution") => text(&item["aggregated_output"]).to_owned(),
            ("item.completed", _) => item.to_string(),
            ("turn.started" | "item.started" | "item.updated", _) => String::new(),
            _ => return None,
        })
    }

    /// A turn that fails or is stopped prints no usage, but its thread's rollout file has it.
    fn recover_totals(&self, thread: &str, env: Option<&Env>) -> Option<Totals> {
        let variable = |name| process::variable(name, env).map(PathBuf::from);
        let user = variable(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        let sessions = variable("CODEX_HOME").or_else(|| Some(user?.join(".codex")))?.join("sessions");
        let name = format!("-{thread}.jsonl");
        let mut newest_first =
            WalkDir::new(sessions).sort_by(|one, other| other.file_name().cmp(one.file_name())).into_iter().flatten();
        let rollout = newest_first.find(|entry| entry.file_name().to_string_lossy().ends_with(&name))?;
        let lines = BufReader::new(File::open(rollout.path()).ok()?).lines().map_while(Result::ok);
        let counts = lines
            .filter(|line| line.contains("\"token_count\""))
            .filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        counts.filter_map(|event| event.pointer("/payload/info/total_token_usage").map(totals)).last()
    }
}

fn totals(usage: &Value) -> Totals {
    let input = count(&usage["input_tokens"]).saturating_sub(count(&usage["cached_input_tokens"]));
    Totals { input, output: count(&usage["output_tokens"]), cost: None }
}

/// Codex gives only its own wording for why a turn failed.
fn failure(message: &str, env: Option<&Env>) -> Finish {
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if says(&["usage limit"]) {
        let limit =
            ProviderLimit { kind: Some(LimitKind::UsageLimit), resets_at: reset_time(message, env), retry_after: None };
        Finish::TurnedAway(limit, message.to_owned())
    } else if says(&["quota exceeded", "missing environment variable", "sign in again", "not logged in"]) {
        Finish::turned_away(LimitKind::Authentication, message)
    } else if says(&["rate limit", "high demand", "at capacity", "stream disconnected", "connection failed"]) {
        Finish::turned_away(LimitKind::RateLimit, message)
    } else {
        let status =
            lower.split_once("status").and_then(|(_, rest)| rest.trim_start_matches([':', ' ']).get(..3)?.parse().ok());
        Finish::from_status(status, message)
    }
}

/// From "… again at 2:26 PM." or "… again at Jan 5th, 2027 2:26 PM.", on the clock of Codex's own environment.
fn reset_time(message: &str, env: Option<&Env>) -> Option<Time> {
    let zone = process::variable("TZ", env).and_then(|name| TimeZone::get(&name).ok()).unwrap_or_else(TimeZone::system);
    let stated = message.split_once("again at ")?.1.split('.').next()?;
    let stated =
        ["st,", "nd,", "rd,", "th,"].iter().fold(stated.to_owned(), |stated, ordinal| stated.replace(ordinal, ","));
    let now = zone.to_datetime(Timestamp::now());
    let minute = civil::DateTime::strptime("%b %d, %Y %I:%M %p", &stated).ok().or_else(|| {
        let today = now.date().to_datetime(civil::Time::strptime("%I:%M %p", &stated).ok()?);
        if today + 1.minute() > now { Some(today) } else { today.tomorrow().ok() }
    })?;
    Some(zone.to_timestamp(minute.checked_add(1.minute()).ok()?).ok()?.into())
}

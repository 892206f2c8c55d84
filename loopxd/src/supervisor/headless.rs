//! One run of Codex or Claude Code: the prompt in, the events read, the conversation and its totals remembered.

use std::{path::Path, sync::Mutex};

use loopx_kernel::{HostFault, excerpt, shorten};
use loopx_proto::{
    CardId, Dur, EffectReport, Envelope, Host, Outcome, PROPOSAL_FIELDS, RECEIPT_FIELDS, Receipt, brief_schema,
};
use serde::{Deserialize, Serialize};

use super::{
    Runner,
    host::{Report, Said, Stint},
};
use crate::{
    hosts::{self, Client, Finish, Heard, Launch, Totals},
    private,
    process::{self, End, Limits, Ran, Spec, Stream},
    store::to_json,
};

/// An event that is longer than this is dropped.
const LONGEST_EVENT: usize = 16 << 20;

/// The conversation of an agent's last turn. It lives in the client's files on this machine, so it is not in the log.
#[derive(Serialize, Deserialize)]
struct Conversation {
    client: String,
    card: Option<CardId>,
    id: String,
    /// What it has been charged so far.
    totals: Totals,
}

fn prompt(envelope: &Envelope, commits_for_it: bool) -> String {
    let commits = if commits_for_it { " Do not commit: LoopX commits what you leave in the workspace." } else { "" };
    envelope.prompt(&format!(
        "Nobody is watching, so ask only through `blocked_on.gate`. End with the receipt as your structured answer. \
         Evidence can be `file:PATH` or `test:NAME`.{commits}"
    ))
}

impl Runner {
    pub(super) async fn run_client(&self, stint: &Stint<'_>, host: &Host, mut spec: Spec) -> Result<Report, String> {
        let (envelope, client) = (stint.envelope, hosts::client(host));
        let (name, settings) = host.headless().ok_or("the host is not a coding client")?;
        let scratch = self.files.turns(&envelope.goal).map_err(|error| error.to_string())?;
        let dollars_left = self.read(&envelope.goal, |view| Ok(view.dollars_left())).await.unwrap_or_default();
        let (memory, card) =
            (scratch.join(format!("{}.json", envelope.agent)), envelope.todo.as_ref().map(|todo| todo.id));
        let last = std::fs::read(&memory).ok().and_then(|json| serde_json::from_slice::<Conversation>(&json).ok());
        let mut resumed = last.filter(|last| last.client == name && card.is_some() && last.card == card);
        let remember = |id: &str, totals| {
            remember(&memory, &Conversation { client: name.to_owned(), card, id: id.to_owned(), totals })
        };

        let proposals = if envelope.lanes.is_empty() { "" } else { PROPOSAL_FIELDS };
        let mut receipt: serde_json::Value = brief_schema::<Receipt>(&format!("{RECEIPT_FIELDS} {proposals}")).into();
        if envelope.authority.effect.is_some() {
            receipt["properties"]["effect"] = brief_schema::<EffectReport>("applied read_back").into();
        }
        let program = settings.program.clone().unwrap_or_else(|| name.to_owned());
        (spec.input, spec.interrupts) = (prompt(envelope, stint.in_worktree), true);
        let (ran, heard, before) = loop {
            let (resume, before) = resumed.take().map(|last| (last.id, last.totals)).unzip();
            let launch = Launch {
                settings,
                resume: resume.as_deref(),
                dollars_left,
                receipt: &receipt,
                schema_file: &scratch.join(format!("{}.schema", envelope.agent)),
                secrets: &self.files.secrets(),
            };
            spec.argv = [vec![program.clone()], client.arguments(&launch).map_err(|error| error.to_string())?].concat();
            // If the daemon dies now, the next turn resumes this conversation and is charged for both.
            let (ran, heard) = listen(stint, client, &spec, |id| remember(id, before.unwrap_or_default())).await;
            // The client no longer has that conversation, so a fresh one is tried.
            if resume.is_none() || heard.conversation.is_some() || !matches!(ran.end, End::Exited(_)) {
                break (ran, heard, before.unwrap_or_default());
            }
        };

        let (conversation, env) = (heard.conversation.clone(), spec.env.clone());
        let recover = || tokio::task::spawn_blocking(move || client.recover_totals(&conversation?, env.as_ref()));
        let totals = if heard.totals.is_some() { heard.totals } else { recover().await.ok().flatten() };
        let usage = match (totals, &heard.conversation) {
            // A run that was turned away at once may report nothing at all, which is not a fresh count.
            (Some(totals), Some(id)) if totals.has_tokens() => {
                remember(id, totals);
                Some(totals.since(before))
            }
            (Some(_), _) => None,
            // Its totals are unknown, so resuming it could charge these requests again.
            (None, _) => heard.running.has_tokens().then(|| {
                let _ = std::fs::remove_file(&memory);
                heard.running.since(Totals::default())
            }),
        };
        let output = Some(excerpt(ran.stderr.trim(), 1_500)).filter(|output| !output.is_empty());
        let said = match (&ran.end, heard.finish.filter(|_| heard.conversation.is_some())) {
            (End::Stopped, _) if heard.conversation.is_none() => {
                return Err(format!("{name} was stopped before it began"));
            }
            (End::Stopped, _) => Said::Stopped,
            (_, Some(Finish::Answered(Some(answer)))) => Said::Receipt(answer),
            (_, Some(Finish::Answered(None))) => {
                Said::Nothing(HostFault::NoReceipt, format!("{name} ended without a structured answer"))
            }
            (_, Some(Finish::Failed(message))) => {
                Said::Nothing(HostFault::NoReceipt, format!("{name} failed: {message}"))
            }
            (_, Some(Finish::TurnedAway(limit, message))) => {
                let summary = Some(shorten(&message, 1_000));
                Said::Receipt(serde_json::json!(Receipt {
                    summary,
                    provider_limit: Some(limit),
                    ..Receipt::new(Outcome::Failed)
                }))
            }
            (End::CannotStart(_), None) => Said::Nothing(HostFault::CannotStart, format!("{name} {}", ran.end)),
            // It was not understood, and would not be the next time either.
            (End::Exited(_), None) if heard.conversation.is_none() || !heard.unknown_events.is_empty() => {
                let unknown =
                    heard.unknown_events.into_iter().map(|kind| format!(" It printed the unknown event `{kind}`."));
                let message = format!(
                    "{name} {} without an end of turn that LoopX knows. This is {}, and LoopX was tested with {}.{} {}",
                    ran.end,
                    version(&program, &spec).await,
                    client.tested_version(),
                    unknown.take(3).collect::<String>(),
                    excerpt(ran.stderr.trim(), 500),
                );
                Said::Nothing(HostFault::CannotStart, message.trim_end().to_owned())
            }
            (end, None) => Said::Nothing(HostFault::NoReceipt, format!("{name} {end}")),
        };
        Ok(Report { said, usage, output })
    }
}

fn remember(file: &Path, conversation: &Conversation) {
    if let Err(error) = private::replace(file, to_json(conversation).as_bytes()) {
        tracing::warn!(%error, "cannot remember a host's conversation");
    }
}

async fn listen(stint: &Stint<'_>, client: &dyn Client, spec: &Spec, began: impl Fn(&str) + Sync) -> (Ran, Heard) {
    let state = Mutex::new((Heard::default(), Vec::new()));
    let hear = |stream, bytes: &[u8]| {
        let (Stream::Out, Ok(mut state)) = (stream, state.lock()) else { return stint.transcribe(stream, bytes) };
        let (heard, line) = &mut *state;
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            line.extend(part.iter().take(LONGEST_EVENT.saturating_sub(line.len())));
            if part.ends_with(b"\n") {
                let known = heard.conversation.is_some();
                let shown = heard.line(client, &std::mem::take(line), spec.env.as_ref());
                heard.conversation.iter().filter(|_| !known).for_each(|id| began(id));
                if !shown.trim().is_empty() {
                    stint.transcribe(stream, format!("{}\n", shown.trim_end()).as_bytes());
                }
            }
        }
    };
    let ran = stint.run(spec, 0, &hear).await;
    hear(Stream::Out, b"\n");
    (ran, state.into_inner().map(|(heard, _)| heard).unwrap_or_default())
}

async fn version(program: &str, spec: &Spec) -> String {
    let spec = Spec { argv: vec![program.to_owned(), "--version".to_owned()], input: String::new(), ..spec.clone() };
    let ran =
        process::run(&spec, Limits { time: Dur::seconds(10), flood: 1 << 20, keep: 100 }, std::future::pending()).await;
    Some(ran.stdout.trim()).filter(|version| !version.is_empty()).unwrap_or("an unknown version").to_owned()
}

//! One supervised turn: claim, get the workspace ready, run the host, and hand in what it said as the receipt.

use std::{
    pin::pin,
    sync::Mutex,
    time::{Duration, Instant},
};

use loopx_kernel::{Admit, Charge, HostFailure, HostFault, Interrupt, Unheard, excerpt, redact_json, shorten};
use loopx_proto::{
    Actor, Argv, Claim, Dur, Env, Envelope, ErrorCode, Host, Outcome, Receipt, Refusal, SubmitReceipt, TurnId, Usage,
    decode, limits,
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Runner, evidence, persist, worktrees};
use crate::{
    process::{self, End, Limits, Ran, Spec, Stream, Tap},
    transcript,
    worktree::Worktree,
};

/// The kernel's expiry ends a host. This much later the runner does, in case the store could not record that.
const OVERRUN: Dur = Dur::seconds(5);

/// What came of running a host.
pub(super) struct Report {
    pub(super) said: Said,
    /// It replaces any that the receipt gives.
    pub(super) usage: Option<Usage>,
    /// For the next envelope, if there is no valid receipt.
    pub(super) output: Option<String>,
}

pub(super) enum Said {
    /// Not yet checked.
    Receipt(Value),
    Nothing(HostFault, String),
    Stopped,
}

/// A turn while its host runs.
pub(super) struct Stint<'a> {
    pub(super) envelope: &'a Envelope,
    pub(super) in_worktree: bool,
    runner: &'a Runner,
    stop: &'a CancellationToken,
    /// When its lease ends, by a clock that need not agree with the log's on what time it is.
    ends: Instant,
    transcript: Mutex<transcript::Writer>,
}

impl Stint<'_> {
    pub(super) fn transcribe(&self, stream: Stream, bytes: &[u8]) {
        self.transcript.lock().iter_mut().for_each(|transcript| transcript.write(stream, bytes));
    }

    /// Returns when the turn has ended or reported, or the daemon is stopping.
    async fn over(&self) {
        let turn = self.envelope.turn.id.clone();
        self.stop
            .run_until_cancelled(self.runner.engine.until(turn.goal.clone(), move |view| !view.is_running(&turn)))
            .await;
    }

    /// `keep` is how much of the end of stdout is wanted.
    pub(super) async fn run(&self, spec: &Spec, keep: usize, tap: &Tap<'_>) -> Ran {
        let time = Dur(self.ends.saturating_duration_since(Instant::now()).as_millis() as u64 + OVERRUN.0);
        process::run_with(spec, Limits { time, flood: self.runner.output_limit, keep }, self.over(), tap).await
    }
}

impl Runner {
    /// One turn with a command as its host, until the caller has `gone` or the machine's term ends.
    pub(crate) async fn run_command(
        &self,
        claim: Claim,
        command: (Argv, Option<Env>),
        gone: &CancellationToken,
    ) -> Result<Option<TurnId>, Refusal> {
        let stop = self.term().child_token();
        let mut turn = pin!(self.run_turn(claim, Some(command), &stop));
        match gone.run_until_cancelled(&mut turn).await {
            Some(ran) => ran,
            None => {
                stop.cancel();
                turn.await
            }
        }
    }

    /// Runs `command`, or else the agent's own host. Returns the turn, if one was admitted.
    pub(super) async fn run_turn(
        &self,
        mut claim: Claim,
        command: Option<(Argv, Option<Env>)>,
        stop: &CancellationToken,
    ) -> Result<Option<TurnId>, Refusal> {
        let Some(_slot) = stop.run_until_cancelled(self.turns.acquire(&claim)).await else { return Ok(None) };
        let (goal, agent) = (claim.goal.clone(), claim.agent.clone());
        let about = self.engine.read(goal.clone(), move |view| {
            Ok((view.local_profile(&agent)?, view.local_project()?.clone(), view.runs_agent(&agent), view.turn_limit()))
        });
        let (profile, project, is_ours, lease) = about.await?;
        let (argv, env) = command.unzip();
        let Some(host) = argv.map(|argv| Host::Command { argv }).or(profile.host.filter(|_| is_ours)) else {
            return Ok(None);
        };
        let mut worktree = None;
        if profile.worktree {
            let own = self.worktree(&goal, claim.agent.as_str(), &project.directory).await.map_err(Refusal::invalid)?;
            claim.workspace = Some(worktree.insert(own).workspace());
        }

        let worktree_of = worktree.is_some().then(|| claim.agent.clone());
        let admit = Admit { params: Claim { lease: Some(lease), ..claim }, supervised: true, worktree_of };
        let claimed = if self.is_shared {
            self.report(admit, stop).await?
        } else {
            self.engine.write(admit, Actor::Daemon).await?
        };
        let ends = Instant::now() + lease.into();
        let Some(envelope) = &claimed.turn_envelope else { return Ok(None) };
        let turn = &envelope.turn.id;
        let transcript = Mutex::new(transcript::Writer::create(self.files.turns(&goal), turn, &envelope.agent));
        let stint = Stint { envelope, in_worktree: worktree.is_some(), runner: self, stop, ends, transcript };
        tracing::debug!(%turn, agent = %envelope.agent, route = %envelope.route, "starting a host");

        let worked = tokio::select! {
            worked = self.work(&stint, &host, env.flatten(), worktree.as_ref()) => worked,
            never = self.keep_awake() => match never {},
        };
        let unheard = worked.is_err() && !envelope.steer.is_empty();
        let mut report = worked.unwrap_or_else(|cause| {
            let said = if stop.is_cancelled() { Said::Stopped } else { Said::Nothing(HostFault::CannotStart, cause) };
            Report { said, usage: None, output: None }
        });
        if let Said::Receipt(receipt) = &mut report.said {
            redact_json(receipt);
        }
        let mut commit = None;
        if let Some(worktree) = worktree.filter(Worktree::is_ready) {
            match worktree.save(&commit_message(envelope, &report.said)).await {
                Ok(saved) => commit = saved,
                Err(cause) => {
                    report.said =
                        Said::Nothing(HostFault::CannotStart, format!("its work cannot be committed: {cause}"))
                }
            }
        }
        let mut handed_in = self.hand_in(turn, report, commit, stop).await;
        if unheard {
            handed_in = self.report(Unheard { turn: turn.clone(), steers: envelope.steer.clone() }, stop).await;
        }
        match handed_in {
            Err(refusal) if refusal.code != ErrorCode::NotFound => Err(refusal),
            _ => Ok(Some(turn.clone())),
        }
    }

    /// An error is why the host could not be started.
    async fn work(
        &self,
        stint: &Stint<'_>,
        host: &Host,
        env: Option<Env>,
        worktree: Option<&Worktree>,
    ) -> Result<Report, String> {
        let envelope = stint.envelope;
        if let Some(worktree) = worktree {
            self.get_ready(worktree, stint.over()).await?;
            let turn = envelope.turn.id.clone();
            let merge = self.read(&envelope.goal, move |view| Ok(view.merge_of(&turn))).await.unwrap_or_default();
            let resumes = worktree.begin(envelope, merge.as_deref()).await?;
            if resumes && host.headless().is_some_and(|(_, settings)| settings.sandbox == Some(true)) {
                worktrees::put_back_host_settings(worktree, merge.as_deref()).await?;
            }
        }
        let mut spec = self.spec_for(&envelope.goal, Vec::new(), envelope.authority.workspace.clone())?;
        spec.env = env.or(spec.env);
        spec.variables.insert("LOOPX_AGENT".to_owned(), envelope.agent.to_string());
        spec.variables.insert("LOOPX_TURN".to_owned(), envelope.turn.id.to_string());
        let Host::Command { argv } = host else { return self.run_client(stint, host, spec).await };

        let spec = Spec { argv: argv.clone(), input: crate::store::to_json(envelope) + "\n", ..spec };
        Ok(read_command(&stint.run(&spec, limits::LINE, &|stream, bytes: &[u8]| stint.transcribe(stream, bytes)).await))
    }

    /// Keeps the machine from idle sleep for as long as this is polled.
    async fn keep_awake(&self) -> std::convert::Infallible {
        let argv: &[&str] = match cfg!(target_os = "macos") {
            true => &["caffeinate", "-i"],
            false => {
                &["systemd-inhibit", "--what=idle", "--who=LoopX", "--why=An agent is at work", "sleep", "2147483647"]
            }
        };
        // No machine falls asleep sooner, and a short turn is spared a process.
        tokio::time::sleep(Duration::from_secs(1)).await;
        if self.keep_awake && process::on_path(argv[0], None) {
            let spec = self.spec(argv.iter().map(|&word| word.to_owned()).collect(), "/".to_owned(), None);
            let ran = process::run(
                &spec,
                Limits { time: Dur::hours(24 * 365), flood: 1 << 20, keep: 0 },
                std::future::pending(),
            )
            .await;
            tracing::debug!("cannot keep the machine awake: {} {}", argv[0], ran.end);
        }
        std::future::pending().await
    }

    async fn hand_in(
        &self,
        turn: &TurnId,
        report: Report,
        commit: Option<String>,
        stop: &CancellationToken,
    ) -> Result<(), Refusal> {
        let Report { said, usage, output } = report;
        let failure = |fault, message| HostFailure { turn: turn.clone(), fault, message, output, usage: usage.clone() };
        // These fail if the turn has ended already, which is as good.
        let _ = match said {
            Said::Stopped => self.report(Interrupt { turn: turn.clone() }, stop).await,
            Said::Nothing(fault, message) => self.report(failure(fault, message), stop).await,
            Said::Receipt(json) => match self.submit(turn, json, usage.clone(), commit, stop).await {
                Ok(()) => return Ok(()),
                Err(refusal) => {
                    let message =
                        format!("the host's receipt was refused: {refusal}. {}", refusal.hint.trim_end_matches('.'));
                    self.report(failure(HostFault::NoReceipt, message), stop).await
                }
            },
        };
        // However the turn ended, what it used is charged, once.
        match usage {
            Some(usage) => self.report(Charge { turn: turn.clone(), usage }, stop).await,
            None => Ok(()),
        }
    }

    async fn submit(
        &self,
        turn: &TurnId,
        mut json: Value,
        usage: Option<Usage>,
        commit: Option<String>,
        stop: &CancellationToken,
    ) -> Result<(), Refusal> {
        json.as_object_mut().map(|fields| fields.remove("turn"));
        let mut receipt = Receipt { usage, ..decode(json)? };
        let vet = || async {
            let mut vetted = receipt.clone();
            self.vet_evidence(&turn.goal, &mut vetted).await.map(|()| vetted)
        };
        let vetted = persist(vet, stop).await;
        // If it is refused, it has no evidence that counts.
        receipt.evidence = vetted.as_ref().map(|vetted| vetted.evidence.clone()).unwrap_or_default();
        match commit.filter(|_| matches!(receipt.outcome, Outcome::Done | Outcome::Progress)) {
            Some(commit) => {
                // The host may have made this commit itself, and named it.
                receipt
                    .evidence
                    .retain(|reference| !evidence::hash(reference).is_some_and(|it| commit.starts_with(it)));
                receipt.evidence.truncate(limits::EVIDENCE_REFS - 1);
                receipt.evidence.push(format!("commit:{}", commit.get(..12).unwrap_or(&commit)));
            }
            None => drop(vetted?),
        }
        self.report(SubmitReceipt { turn: turn.clone(), wait: None, receipt }, stop).await.map(drop)
    }
}

/// The last line of stdout is the receipt. The exit status proves nothing either way.
fn read_command(ran: &Ran) -> Report {
    let last_line = process::last_line(&ran.stdout);
    let printed = last_line.and_then(|line| serde_json::from_str::<Value>(line).ok()).filter(Value::is_object);
    let usage = printed.as_ref().and_then(|printed| decode::<Usage>(printed.get("usage")?).ok());
    let nothing = |fault, more: &str| Said::Nothing(fault, format!("the host {}{more}", ran.end));
    let said = match (&ran.end, printed) {
        (End::Stopped, _) => Said::Stopped,
        (End::CannotStart(_), _) => nothing(HostFault::CannotStart, ""),
        (End::Flooded(_) | End::TimedOut(_), _) => nothing(HostFault::NoReceipt, ""),
        (_, Some(mut printed)) => {
            // Otherwise the history would not say why.
            if printed["outcome"] == "failed" && printed["summary"].is_null() {
                printed["summary"] = excerpt(ran.stderr.trim(), 300).into();
            }
            Said::Receipt(printed)
        }
        (_, None) if last_line.is_some() => nothing(HostFault::NoReceipt, ", and its last line is not a JSON object"),
        (_, None) => nothing(HostFault::NoReceipt, " and printed no receipt"),
    };
    let half = limits::OUTPUT_TAIL / 2;
    let output = format!("{}\n{}", excerpt(ran.stdout.trim_end(), half), excerpt(ran.stderr.trim_end(), half));
    Report { said, usage, output: Some(output.trim().to_owned()).filter(|output| !output.is_empty()) }
}

fn commit_message(envelope: &Envelope, said: &Said) -> String {
    let task = envelope.todo.as_ref().map(|todo| &todo.text).or(envelope.objective.as_ref());
    let subject = task.and_then(|task| task.lines().find(|line| !line.trim().is_empty())).unwrap_or("Work");
    let summary = if let Said::Receipt(receipt) = said { receipt["summary"].as_str() } else { None };
    format!(
        "{}\n\n{}\n\nLoopX-Turn: {}\n",
        shorten(subject, 72),
        shorten(summary.unwrap_or_default(), limits::SUMMARY),
        envelope.turn.id
    )
}

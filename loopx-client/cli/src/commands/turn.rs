//! `loopx turn`, and the claim and receipt that `loopx todo` shares with it.

use std::path::PathBuf;

use anyhow::Context as _;
use clap::{Args, Subcommand};
use loopx_proto::{
    BindConversation, BlockedOn, Blocker, BlockingGate, CardId, Claim, Dur, EffectReport, FailureKind, GetTurn, Key,
    LimitKind, NewTodo, Outcome, ProviderLimit, Receipt, ReceiptStatus, Release, Renew, Renewed, Route, RunTurn,
    SubmitReceipt, Time, TurnId, Usage, Verdict,
};

use super::{host, quota::Capabilities, steer, values};
use crate::{
    context::{Context, Exit, absolute, conversation, hinted, variable},
    render,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum TurnCommand {
    /// Start a turn and print its envelope
    Claim(ClaimArgs),
    /// Print the envelope of the agent's live turn again
    Show,
    /// Hand in a turn's receipt, and wait for its checks
    #[command(
        after_help = "Exit status: 0 if the receipt is accepted, 5 if it is rejected, 4 if a pause has put its check off."
    )]
    Report {
        /// done, progress, no_progress, blocked or failed
        #[arg(value_parser = values::word::<Outcome>)]
        outcome: Outcome,
        #[command(flatten)]
        receipt: Box<ReceiptArgs>,
    },
    /// Extend a turn's lease
    Renew(WhichTurn),
    /// Give up a turn without a receipt
    Release {
        /// End it as the owner, so that it does not count against the agent
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        turn: WhichTurn,
    },
    /// Tell an agent something. It hears it once, at its next call or turn
    Steer(steer::SteerArgs),
    /// Stop an agent's turn cleanly. What it has used is kept, and it is not held against the agent
    Interrupt(steer::InterruptArgs),
    #[command(flatten)]
    Past(super::past::PastCommand),
    /// Print what a host printed in a turn
    Logs(steer::LogsArgs),
    /// Run one turn with a command as the agent, if there is work; print nothing if there is none
    #[command(
        after_help = "Exit status: 0 if a turn ran, 3 if the agent must wait, 4 if the goal is paused or has ended, 1 on an error."
    )]
    RunOnce {
        #[command(flatten)]
        capabilities: Capabilities,
        /// The program: an envelope on stdin, a receipt as the last line of stdout
        #[arg(last = true, required = true, value_name = "COMMAND")]
        command: Vec<String>,
    },
}

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 if a turn was admitted, 3 if the agent must wait, 4 if the goal is paused or has ended."
)]
pub(crate) struct ClaimArgs {
    /// Take this todo, if the agent could be given it now
    id: Option<CardId>,
    /// How long the turn may go without a renewal [default: 45m]
    #[arg(long, value_name = "DURATION")]
    lease: Option<Dur>,
    /// The linked worktree in which the agent works [default: the project directory]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    #[command(flatten)]
    capabilities: Capabilities,
}

#[derive(Args)]
pub(crate) struct WhichTurn {
    /// The turn's id, which fences off a late writer [default: $LOOPX_TURN, or the agent's live turn]
    #[arg(long, value_name = "ID")]
    turn: Option<TurnId>,
}

#[derive(Args)]
pub(crate) struct ReceiptArgs {
    #[command(flatten)]
    turn: WhichTurn,
    /// What was done, for the next turn
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
    /// A short reference, such as commit:HASH or file:PATH (repeatable)
    #[arg(long, value_name = "REF")]
    evidence: Vec<String>,
    /// A todo that follows (repeatable)
    #[arg(long = "successor", value_name = "TEXT")]
    successors: Vec<String>,
    /// Why the goal needs no more work
    #[arg(long, value_name = "REASON")]
    no_followup: Option<String>,
    /// Where the work should go from here
    #[arg(long, value_name = "TEXT")]
    direction: Option<String>,
    /// What an observe turn saw
    #[arg(long, value_name = "TEXT")]
    fingerprint: Option<String>,

    /// The turn's effect has happened, as this read-back shows
    #[arg(long, value_name = "WHAT_WAS_SEEN", conflicts_with = "not_applied", help_heading = "Effect")]
    applied: Option<String>,
    /// The turn's effect has not happened, as this read-back shows
    #[arg(long, value_name = "WHAT_WAS_SEEN", help_heading = "Effect")]
    not_applied: Option<String>,
    /// Wait for these cards
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = "Blocked on")]
    after: Vec<CardId>,
    /// Wait for a time, or for a duration from now
    #[arg(long, value_name = "WHEN", value_parser = values::moment, help_heading = "Blocked on")]
    resume_at: Option<Time>,
    /// Wait for a slot in this pool
    #[arg(long, value_name = "NAME", help_heading = "Blocked on")]
    pool: Option<Key>,
    /// Wait for the owner's answer to this question
    #[arg(long, value_name = "QUESTION", help_heading = "Blocked on")]
    gate: Option<String>,
    /// Wait until this new blocker is closed
    #[arg(long, value_name = "TEXT", help_heading = "Blocked on")]
    blocker: Option<String>,

    /// Tokens read, cache reads aside
    #[arg(long, value_name = "N", help_heading = "Usage")]
    input_tokens: Option<u64>,
    /// Tokens written
    #[arg(long, value_name = "N", help_heading = "Usage")]
    output_tokens: Option<u64>,
    /// What the turn cost
    #[arg(long, value_name = "USD", value_parser = values::dollars, help_heading = "Usage")]
    cost: Option<f64>,
    /// The provider turned the agent away: rate_limit, usage_limit or authentication
    #[arg(long, value_name = "KIND", value_parser = values::word::<LimitKind>, help_heading = "Usage")]
    provider_limit: Option<LimitKind>,
    /// When that limit lifts
    #[arg(long, value_name = "WHEN", value_parser = values::moment, requires = "provider_limit", help_heading = "Usage")]
    resets_at: Option<Time>,
}

impl TurnCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        match self {
            Self::Claim(args) => args.run(cx).await,
            Self::Show => {
                let (goal, agent) = cx.goal_and_agent().await?;
                let none = format!("{agent} holds no turn.");
                cx.show(&GetTurn { goal, agent }, |held| held.turn_envelope.as_ref().map_or(none, render::envelope))
                    .await
            }
            Self::Report { outcome, receipt } => receipt.submit(cx, outcome, None).await,
            Self::Renew(turn) => {
                let renew = Renew { turn: turn.find(cx, None).await? };
                cx.show(&renew, |Renewed { lease, steer }| {
                    format!(
                        "{} now expires at {}.{}",
                        lease.id,
                        render::time(lease.expires_at),
                        crate::mcp::steering(steer)
                    )
                })
                .await
            }
            Self::Release { force, turn } => {
                anyhow::ensure!(cx.is_owner() || !force, "only the owner may use --force");
                let cx = if force { cx } else { &cx.as_agent() };
                let turn = turn.find(cx, None).await?;
                cx.show(&Release { turn: turn.clone() }, |_| format!("Released {turn}.")).await
            }
            Self::Past(command) => command.run(cx).await,
            Self::Steer(args) => args.run(cx).await,
            Self::Interrupt(args) => args.run(cx).await,
            Self::Logs(args) => args.run(cx).await,
            Self::RunOnce { capabilities, command } => run_once(cx, capabilities.names, host::command(command)?).await,
        }
    }
}

async fn run_once(cx: &Context, capabilities: Vec<Key>, argv: Vec<String>) -> anyhow::Result<Exit> {
    let (goal, agent) = cx.goal_and_agent().await?;
    let run = RunTurn { goal, agent, argv, capabilities, env: cx.environment() };
    let ran =
        cx.call(&run, |ran| ran.turn.as_ref().map(|report| render::report(report, 20)).unwrap_or_default()).await?;
    let Some(report) = ran.turn else { return Ok(Exit::idle(&ran.next)) };
    let never_started = report.verdict == Verdict::Neutral
        && report.failure.is_some_and(|failure| failure.kind == FailureKind::NoReceipt);
    Ok(if never_started { Exit::Error } else { Exit::Ok })
}

impl ClaimArgs {
    pub(super) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let cx = cx.as_agent();
        let (goal, agent) = cx.goal_and_agent().await?;
        if let Some(conversation) = conversation() {
            cx.client.call(&BindConversation { goal: goal.clone(), agent: agent.clone(), conversation }).await?;
        }
        let workspace = self.workspace.as_deref().map(absolute).transpose()?;
        let claim =
            Claim { goal, agent, todo: self.id, capabilities: self.capabilities.names, workspace, lease: self.lease };
        let claimed = cx.call(&claim, |claimed| match (&claimed.turn_envelope, self.id) {
            (Some(envelope), _) => render::envelope(envelope),
            (None, Some(id)) => format!(
                "{id} cannot be claimed now: see `loopx explain {id}`.\n{}",
                render::decision(&claimed.decision)
            ),
            (None, None) => render::decision(&claimed.decision),
        });
        let claimed = claimed.await?;
        Ok(if claimed.turn.is_some() { Exit::Ok } else { Exit::idle(&claimed.decision) })
    }
}

impl WhichTurn {
    /// With `todo`, a live turn must be on that todo.
    pub(super) async fn find(self, cx: &Context, todo: Option<CardId>) -> anyhow::Result<TurnId> {
        let named = self.turn.map_or_else(|| variable("LOOPX_TURN"), |turn| Ok(Some(turn)))?;
        if let Some(turn) = named.clone().filter(|_| todo.is_none()) {
            return Ok(turn);
        }
        let held = async {
            let (goal, agent) = cx.goal_and_agent().await?;
            anyhow::Ok((cx.client.call(&GetTurn { goal, agent: agent.clone() }).await?.turn_envelope, agent))
        };
        let envelope = match (held.await, named) {
            (Ok((Some(envelope), _)), named) if named.as_ref().is_none_or(|named| *named == envelope.turn.id) => {
                envelope
            }
            // The daemon says what has become of it.
            (_, Some(named)) => return Ok(named),
            (held, None) => {
                let hint =
                    "Start one with `loopx turn claim`. The owner can close a todo without one: `loopx todo close ID`.";
                return Err(hinted(format!("{} holds no turn", held?.1), hint));
            }
        };
        match todo.filter(|&todo| envelope.todo.as_ref().is_none_or(|held| held.id != todo)) {
            Some(todo) => {
                Err(hinted(format!("the turn of {} is not on {todo}", envelope.agent), "`loopx turn show` prints it."))
            }
            None => Ok(envelope.turn.id),
        }
    }
}

impl ReceiptArgs {
    pub(super) async fn submit(self, cx: &Context, outcome: Outcome, todo: Option<CardId>) -> anyhow::Result<Exit> {
        let usage = Usage { input_tokens: self.input_tokens, output_tokens: self.output_tokens, cost_usd: self.cost };
        let blocked_on = BlockedOn {
            after: self.after.into_iter().map(Into::into).collect(),
            resume_at: self.resume_at,
            pool: self.pool,
            gate: self.gate.map(|question| BlockingGate { question, options: Vec::new(), scope: None }),
            blocker: self.blocker.map(Blocker::Text),
        };
        let limit = |kind| ProviderLimit { kind: Some(kind), resets_at: self.resets_at, retry_after: None };
        let receipt = Receipt {
            summary: self.summary,
            evidence: self.evidence,
            usage: Some(usage).filter(|usage| *usage != Usage::default()),
            successors: self.successors.into_iter().map(NewTodo::new).collect(),
            no_followup: self.no_followup,
            direction: self.direction,
            blocked_on: Some(blocked_on).filter(|blocked_on| *blocked_on != BlockedOn::default()),
            fingerprint: self.fingerprint,
            provider_limit: self.provider_limit.map(limit),
            effect: (self.applied.map(|read_back| EffectReport { applied: true, read_back }))
                .or(self.not_applied.map(|read_back| EffectReport { applied: false, read_back })),
            ..Receipt::new(outcome)
        };
        let submit = SubmitReceipt { turn: self.turn.find(cx, todo).await?, wait: None, receipt };
        let mut settled = cx.client.call(&submit).await?;
        let replayed = settled.replayed;
        // A pause puts the check off until the owner resumes.
        while settled.status == ReceiptStatus::Checking && settled.next.route != Route::Stop {
            settled = cx.client.call(&submit).await.context("the receipt is in, but its check was not seen to end")?;
        }
        settled.replayed = replayed;
        cx.print(&settled, render::settled)?;
        Ok(match settled.status {
            ReceiptStatus::Accepted => Exit::Ok,
            ReceiptStatus::Rejected => Exit::Rejected,
            ReceiptStatus::Checking => Exit::Stopped,
        })
    }
}

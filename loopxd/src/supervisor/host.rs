//! One supervised turn: claim, run the host with the envelope on stdin, and hand in its last line as the receipt.

use loopx_kernel::{Admit, HostFailure, HostFault, Interrupt, tail};
use loopx_proto::{
    Actor, Argv, Claim, Dur, Env, Envelope, ErrorCode, Host, Receipt, Refusal, SubmitReceipt, TurnId, Usage, decode,
    limits,
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Runner;
use crate::process::{self, End, Limits, Ran};

/// The kernel's expiry ends a host. This much later the runner does, in case the store could not record that.
const OVERRUN: Dur = Dur::seconds(5);

impl Runner {
    /// Runs `command`, or else the agent's own host. Returns the turn, if one was admitted.
    pub(crate) async fn run_turn(
        &self,
        claim: Claim,
        command: Option<(Argv, Option<Env>)>,
        stop: &CancellationToken,
    ) -> Result<Option<TurnId>, Refusal> {
        let Some(_slot) = stop.run_until_cancelled(self.turns.acquire()).await else { return Ok(None) };
        let agent = claim.agent.clone();
        let (argv, env) = match command {
            Some(command) => command,
            None => match self.engine.read(claim.goal.clone(), move |view| Ok(view.host(&agent))).await? {
                Some(Host::Command { argv }) => (argv, None),
                None => return Ok(None),
            },
        };
        let claimed = self.engine.write(Admit { params: claim, supervised: true }, Actor::Daemon).await?;
        let Some(envelope) = claimed.turn_envelope else { return Ok(None) };
        let turn = envelope.turn.id.clone();
        tracing::debug!(%turn, agent = %envelope.agent, route = %envelope.route, "starting a host");

        let ran = self.run_host(&envelope, argv, env, stop).await;
        tracing::debug!(%turn, "the host {}", ran.end);
        match self.hand_in(&turn, ran, stop).await {
            // The turn had ended, or the host had reported through the socket.
            Err(refusal) if !matches!(refusal.code, ErrorCode::TurnExpired | ErrorCode::NotFound) => Err(refusal),
            _ => Ok(Some(turn)),
        }
    }

    async fn run_host(&self, envelope: &Envelope, argv: Argv, env: Option<Env>, stop: &CancellationToken) -> Ran {
        let (goal, turn) = (&envelope.goal, envelope.turn.id.clone());
        let mut spec = match self.spec_for(goal, argv, envelope.authority.workspace.clone()) {
            Ok(spec) => spec,
            Err(cause) => return Ran::cannot_start(cause),
        };
        spec.env = env.or(spec.env);
        spec.input = crate::store::to_json(envelope) + "\n";
        spec.variables.insert("LOOPX_AGENT".to_owned(), envelope.agent.to_string());
        spec.variables.insert("LOOPX_TURN".to_owned(), turn.to_string());

        let time = (envelope.turn.expires_at + OVERRUN).since(jiff::Timestamp::now().into());
        let ended = self.engine.until(goal.clone(), move |view| !view.is_running(&turn));
        let stopped = async { drop(stop.run_until_cancelled(ended).await) };
        process::run(&spec, Limits { time, flood: self.output_limit, keep: limits::LINE }, stopped).await
    }

    async fn hand_in(&self, turn: &TurnId, ran: Ran, stop: &CancellationToken) -> Result<(), Refusal> {
        let last_line = ran.stdout.lines().rfind(|line| !line.trim().is_empty());
        let printed: Option<Value> = last_line.and_then(|line| serde_json::from_str(line).ok());
        let usage = printed.as_ref().and_then(|printed| decode::<Usage>(printed.get("usage")?).ok());
        let (fault, cause) = match (&ran.end, printed) {
            (End::Stopped, _) => return self.report(Interrupt { turn: turn.clone() }, stop).await,
            (End::CannotStart(_), _) => (HostFault::CannotStart, String::new()),
            (End::Flooded(_) | End::TimedOut(_), _) => (HostFault::NoReceipt, String::new()),
            // The exit status proves nothing either way. The receipt and the check do.
            (_, Some(Value::Object(mut printed))) => {
                printed.remove("turn");
                // Otherwise nobody would ever learn why.
                if printed.get("outcome").is_some_and(|outcome| outcome == "failed") && !ran.stderr.trim().is_empty() {
                    printed.entry("summary").or_insert_with(|| tail(ran.stderr.trim(), 300).into());
                }
                match self.submit(turn, printed.into(), stop).await {
                    Ok(()) => return Ok(()),
                    Err(refusal) => {
                        (HostFault::NoReceipt, format!(", and its receipt was refused: {refusal}. {}", refusal.hint))
                    }
                }
            }
            (_, _) if last_line.is_some() => {
                (HostFault::NoReceipt, ", and its last line is not a JSON object".to_owned())
            }
            (_, _) => (HostFault::NoReceipt, " and printed no receipt".to_owned()),
        };
        let half = limits::OUTPUT_TAIL / 2;
        let output = format!("{}\n{}", tail(ran.stdout.trim_end(), half), tail(ran.stderr.trim_end(), half));
        let output = Some(output.trim().to_owned()).filter(|output| !output.is_empty());
        let message = format!("the host {}{}", ran.end, cause.trim_end_matches('.'));
        self.report(HostFailure { turn: turn.clone(), fault, message, output, usage }, stop).await
    }

    async fn submit(&self, turn: &TurnId, printed: Value, stop: &CancellationToken) -> Result<(), Refusal> {
        let receipt: Receipt = decode(printed)?;
        self.report(SubmitReceipt { turn: turn.clone(), wait: None, receipt }, stop).await.map(drop)
    }
}

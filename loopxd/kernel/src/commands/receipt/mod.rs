//! Taking a receipt: checking it, and journalling it while the daemon verifies it. A turn has one.

mod hold;
mod plan;
mod verdict;

use hold::hold_account;
use loopx_proto::{
    Actor, AgentId, BlockedOn, Ending, ErrorCode, GatePurpose, LimitKind, Outcome, Receipt, ReceiptStatus, Refusal,
    Route, Settled, Standing, SubmitReceipt, TurnId, Verdict, limits,
};
pub(super) use plan::Plan;
pub(super) use verdict::{conclude, reject};

use super::effect::require_read_back;
use crate::{
    Command, Digest, EndedTurn, Event, Goal, Lookups, Result, Tx,
    draft::named_in,
    facts::check_lessons,
    state::{Card, Cover, Turn},
    validate,
};

impl Command for SubmitReceipt {
    type Reply = Settled;
    goal_is!(turn.goal);

    fn lookups(&self, goal: &Goal) -> Lookups {
        match goal.live_turn(self.turn.revision) {
            Some(_) => lookups(&self.receipt),
            None => Lookups::turn(&self.turn),
        }
    }

    fn on_replay(reply: &mut Settled) {
        reply.replayed = true;
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<Settled> {
        let receipt = normalized(self.receipt)?;
        let is_bound = tx.goal().live_turn(self.turn.revision).is_some_and(|(_, turn)| tx.goal().uses_computer(turn));
        if is_bound && (matches!(receipt.outcome, Outcome::Done | Outcome::Progress) || receipt.effect.is_some()) {
            return Err(Refusal::invalid(
                "only an action receipt can advance a todo of content-ops, or settle its effect",
            )
            .hint("Hand one in with `loopx content-ops report`, or the tool `content_report`."));
        }
        submit(tx, &self.turn, receipt)
    }
}

/// Runs a receipt whose sizes have been checked.
pub(super) fn submit(tx: &mut Tx<'_>, id: &TurnId, receipt: Receipt) -> Result<Settled> {
    tx.by = Actor::Agent;
    if let Some(ended) = &tx.archive.turn
        && let (Some(digest), Ending::Accepted | Ending::Rejected) = (ended.digest, ended.report.ending)
    {
        let same = digest == Digest::of_json(&receipt);
        return if same { settled(tx, &ended.report.agent, Some(ended), true) } else { Err(another_receipt(id)) };
    }
    let (agent, turn) = tx.goal().holder(id)?;
    if let Some(filed) = &turn.filed {
        return if **filed == receipt { settled(tx, &agent, None, true) } else { Err(another_receipt(id)) };
    }

    require_substance(tx.goal(), &agent, turn, &receipt)?;
    require_read_back(tx.goal(), turn, &receipt)?;
    let settled_effect = settlement(turn, &receipt).filter(|_| !settles_with_plan(tx.goal(), turn, &receipt));
    let plan = Plan::of(tx, &agent, turn, &receipt)?;
    let must_verify = tx.view().turn_verification(&agent, turn, &receipt).is_needed();
    let account = tx.goal().agents[&agent].account(&agent);
    let (limit, said) = (receipt.provider_limit.clone(), receipt.summary.clone().unwrap_or_default());
    let signed_out = limit.as_ref().is_some_and(|limit| limit.kind == Some(LimitKind::Authentication));
    if let Some(limit) = limit.filter(|_| !signed_out) {
        hold_account(tx, account.clone(), &limit);
    }
    // What has happened outside has happened, whatever becomes of the receipt.
    tx.emit_all(settled_effect.into_iter().collect());
    if must_verify {
        tx.emit(Event::ReceiptFiled { agent: agent.clone(), receipt: Box::new(receipt) });
    } else {
        conclude(tx, &agent, &receipt, plan, None);
    }
    if signed_out {
        let question = format!(
            "The provider of {agent} (account {account}) turned it away. Sign in or top up, then approve. {said}"
        );
        tx.open_gate(Cover::Agent(agent.clone()), GatePurpose::Authentication, &question);
    }
    let ended = tx.just_ended().cloned();
    tx.settle();
    settled(tx, &agent, ended.as_ref(), false)
}

fn settlement(turn: &Turn, receipt: &Receipt) -> Option<Event> {
    turn.card.zip(receipt.effect.clone()).map(|(id, report)| Event::EffectSettled { id, report })
}

/// That a post is absent counts only together with the gate or blocker that comes with it. A rejected receipt would
/// otherwise leave the todo free for a second submit.
fn settles_with_plan(goal: &Goal, turn: &Turn, receipt: &Receipt) -> bool {
    goal.uses_computer(turn) && receipt.effect.as_ref().is_some_and(|effect| !effect.applied)
}

pub(super) fn another_receipt(turn: &TurnId) -> Refusal {
    Refusal::new(ErrorCode::IdempotencyConflict, format!("turn {turn} already has another receipt"))
        .hint("A turn has one receipt. Claim a new turn to report more.")
}

pub(super) fn lookups(receipt: &Receipt) -> Lookups {
    let parked_on = receipt.blocked_on.iter().flat_map(|blocked| &blocked.after).filter_map(|card| card.id());
    Lookups::cards(receipt.successors.iter().flat_map(|todo| named_in(&todo.terms)).chain(parked_on))
}

pub(super) fn settled(tx: &Tx<'_>, agent: &AgentId, ended: Option<&EndedTurn>, replayed: bool) -> Result<Settled> {
    let report = ended.map(|ended| &ended.report);
    let status = match report {
        Some(report) if report.ending == Ending::Rejected => ReceiptStatus::Rejected,
        Some(report) if !tx.view().awaits_check(&report.turn) => ReceiptStatus::Accepted,
        _ => ReceiptStatus::Checking,
    };
    Ok(Settled {
        status,
        replayed,
        slot_spent: report.is_some_and(|report| report.verdict == Verdict::Progress),
        verdict: report.map(|report| report.verdict),
        failure: report.and_then(|report| report.failure.clone()),
        created: ended.map(|ended| ended.created.clone()).unwrap_or_default(),
        note: ended.and_then(|ended| ended.note.clone()),
        next: tx.view().decision(agent, &[])?,
    })
}

/// Checks sizes, and drops the blanks that structured model output fills unused fields with.
pub(super) fn normalized(mut receipt: Receipt) -> Result<Receipt> {
    receipt.summary = validate::remark("summary", receipt.summary)?;
    receipt.direction = validate::remark("direction", receipt.direction)?;
    receipt.no_followup = validate::remark("no_followup", receipt.no_followup)?;
    receipt.fingerprint = validate::remark("fingerprint", receipt.fingerprint)?;
    receipt.effect.take_if(|effect| !effect.applied && effect.read_back.trim().is_empty());
    receipt.blocked_on.take_if(|blocked| *blocked == BlockedOn::default());
    validate::references("evidence", &receipt.evidence, limits::EVIDENCE_REFS)?;
    validate::count("gates", &receipt.gates, limits::LIST)?;
    check_lessons(&receipt.learned)?;
    receipt.usage.iter().try_for_each(validate::usage)?;
    Ok(receipt)
}

/// An outcome must come with what backs it.
fn require_substance(goal: &Goal, agent: &AgentId, turn: &Turn, receipt: &Receipt) -> Result<()> {
    let claims_work = matches!(receipt.outcome, Outcome::Done | Outcome::Progress);
    if claims_work && turn.route == Route::Deliver && receipt.evidence.is_empty() {
        return Err(Refusal::invalid(format!("evidence: `{}` on a delivery needs some", receipt.outcome))
            .hint("Give short references such as commit:HASH, pr:41 or test:parser."));
    }
    if claims_work && turn.route == Route::Observe && receipt.fingerprint.is_none() {
        return Err(Refusal::invalid("fingerprint: an observation needs one")
            .hint("Give a short text that is the same whenever nothing has changed."));
    }
    if receipt.outcome != Outcome::Blocked && receipt.blocked_on.is_some() {
        return Err(Refusal::invalid("blocked_on: only the outcome `blocked` takes it"));
    }
    let named = receipt.blocked_on.is_some() || !receipt.gates.is_empty() || receipt.provider_limit.is_some();
    if receipt.outcome == Outcome::Blocked && !named && !is_parked(goal, agent, turn) {
        return Err(Refusal::invalid("blocked_on: `blocked` must name what it waits for")
            .hint("Give `after`, `resume_at`, `pool`, a `gate` or a `blocker`; otherwise report `no_progress`."));
    }
    Ok(())
}

/// Something other than the lease keeps this agent from going straight back to the same work.
fn is_parked(goal: &Goal, agent: &AgentId, turn: &Turn) -> bool {
    let card = turn.card.and_then(|id| goal.cards.get(&id));
    goal.index.gates.has(&Cover::Global)
        || goal.index.gates.has(&Cover::Agent(agent.clone()))
        || card.is_some_and(|card| {
            !matches!(goal.standing_unleased(card), Standing::Ready | Standing::Unsettled)
                || card.terms().is_some_and(|terms| terms.pool != turn.pool)
        })
}

impl Goal {
    /// A todo that gained a gate, decision or dependency in mid-turn cannot be completed past it.
    pub(crate) fn holds_back(&self, card: &Card) -> bool {
        let undecided =
            card.terms().is_some_and(|terms| terms.decisions.iter().any(|key| !self.decisions.contains_key(key)));
        undecided
            || !matches!(self.standing_unleased(card), Standing::Ready | Standing::WaitingForTime | Standing::Unsettled)
    }
}

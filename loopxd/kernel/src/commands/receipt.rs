//! Receipts: checking one, journalling it while the daemon verifies it, and judging what it achieved.

use loopx_proto::{
    Actor, AgentId, BlockedOn, Blocker, CardId, CardStatus, Dur, Ending, ErrorCode, Failure, FailureKind, GatePurpose,
    Key, LimitKind, NewGate, Outcome, ProviderLimit, Reason, Receipt, ReceiptStatus, Refusal, Route, Scope, Settled,
    Standing, SubmitReceipt, TodoTerms, TurnId, Verdict, limits,
};

use super::effect::require_read_back;
use crate::{
    Command, Digest, EndedTurn, Event, Goal, Lookups, Result, SharedEvent, Tx,
    draft::{Draft, named_in, sorted},
    facts::check_lessons,
    state::{Card, Closing, Cover, Shelf, Spec, Trust, Turn},
    text, validate,
};

/// Without a known reset time a hold starts here, and doubles with each limit in a row.
const FIRST_HOLD: Dur = Dur::minutes(1);
/// No provider's limit outlasts a month, so a later reset is a mistake.
const LONGEST_RESET: Dur = Dur::hours(32 * 24);
/// Enough of a check that passed for its summary line.
const PASSED_TAIL: usize = 500;
const SHORTEST_HOLD: Dur = Dur::seconds(1);
const LONGEST_HOLD: Dur = Dur::hours(4);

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

fn hold_account(tx: &mut Tx<'_>, account: Key, limit: &ProviderLimit) {
    let hold = tx.view().shared.holds.get(&account);
    let strikes = hold.map_or(0, |hold| hold.strikes);
    let stated =
        limit.resets_at.map(|wall| tx.outside.log_time(wall)).or(limit.retry_after.map(|wait| tx.now() + wait));
    let until = match (stated.filter(|&time| time > tx.now()), hold) {
        // A reset time that keeps proving wrong is believed less each time.
        (Some(stated), _) => {
            stated.clamp(tx.now() + SHORTEST_HOLD.doubled(strikes, LONGEST_HOLD), tx.now() + LONGEST_RESET)
        }
        // A turn that was already running when the limit struck says nothing new.
        (None, Some(hold)) if hold.probing.is_none() && hold.until > tx.now() => return,
        (None, _) => tx.now() + FIRST_HOLD.doubled(strikes, LONGEST_HOLD),
    };
    let longer = hold.filter(|hold| hold.probing.is_none()).map(|hold| hold.until);
    tx.emit_shared(SharedEvent::Held { account, until: longer.map_or(until, |longer| longer.max(until)) });
}

/// The cards that a receipt would add or change, checked but not yet applied.
pub(super) struct Plan {
    events: Vec<Event>,
    created: Vec<CardId>,
}

impl Plan {
    pub(super) fn of(tx: &Tx<'_>, agent: &AgentId, turn: &Turn, receipt: &Receipt) -> Result<Self> {
        tx.goal()
            .check_proposals(agent, &receipt.proposals)
            .map_err(|refusal| validate::about("proposals", refusal))?;
        let mut draft = tx.draft().by(Actor::Agent);
        draft.add_all(receipt.successors.clone()).map_err(|refusal| validate::about("successors", refusal))?;
        for gate in &receipt.gates {
            let (_, cover) = draft.add_gate(gate.clone()).map_err(|refusal| validate::about("gates", refusal))?;
            if receipt.outcome == Outcome::Done && turn.delivers().is_some_and(|id| cover == Cover::Card(id)) {
                return Err(Refusal::invalid("gates: a gate cannot hold the todo that this receipt completes")
                    .hint("Report `blocked`, or scope the gate to a successor such as \"#1\"."));
            }
        }
        if let Some(blocked_on) = receipt.blocked_on.clone() {
            let card = turn.card.and_then(|id| tx.goal().cards.get(&id));
            park(&mut draft, agent, card, blocked_on).map_err(|refusal| validate::about("blocked_on", refusal))?;
        }
        let (created, mut events) = (draft.created(), draft.finish()?);
        tx.goal().credit_pack_cards(turn, receipt, &mut events);
        events.extend(settlement(turn, receipt).filter(|_| settles_with_plan(tx.goal(), turn, receipt)));
        Ok(Self { events, created })
    }
}

fn park(draft: &mut Draft<'_>, agent: &AgentId, card: Option<&Card>, on: BlockedOn) -> Result<()> {
    let mut new_cards = Vec::new();
    if let Some(gate) = on.gate {
        let own = card.map_or_else(|| Scope::Agent(agent.clone()), |card| Scope::Todo(card.id.into()));
        let scope = gate.scope.unwrap_or(own);
        let (id, cover) = draft.add_gate(NewGate { question: gate.question, options: gate.options, scope })?;
        let holds_it = match &cover {
            Cover::Global => true,
            Cover::Agent(covered) => covered == agent,
            Cover::Card(covered) => card.is_some_and(|card| card.id == *covered),
            Cover::Decision(key) => card.and_then(Card::terms).is_some_and(|terms| terms.decisions.contains(key)),
        };
        new_cards.extend((!holds_it).then_some(id));
    }
    if let Some(Blocker::Text(text) | Blocker::Card { text }) = on.blocker {
        new_cards.push(draft.add(text, Spec::Blocker)?);
    }
    let Some((id, old)) = card.and_then(|card| Some((card.id, card.terms()?))) else {
        if on.after.is_empty() && on.resume_at.is_none() && on.pool.is_none() {
            return Ok(());
        }
        return Err(Refusal::invalid("this turn has no todo to park").hint("Add a successor that waits instead."));
    };
    let pool = on.pool.filter(|_| old.pool.is_none()).map(Some);
    let mut terms = draft.terms(old, TodoTerms { resume_at: on.resume_at.map(Some), pool, ..TodoTerms::default() })?;
    terms.resume_at = terms.resume_at.max(old.resume_at);
    terms.after = sorted(terms.after.into_iter().chain(new_cards));
    draft.wait_for(&mut terms, &on.after)?;
    if terms != *old {
        draft.set_terms(id, old, terms, None, None);
    }
    Ok(())
}

pub(super) fn reject(tx: &mut Tx<'_>, agent: &AgentId, receipt: &Receipt, verdict: Verdict, failure: Failure) {
    let mut ended = tx.ended(agent, Ending::Rejected, verdict, Some(failure)).with_receipt(receipt);
    tx.record_failure(&mut ended.report);
    tx.record_lessons(&ended.report, &receipt.learned, false);
    tx.end_turn(ended);
}

/// Applies a receipt that needs no verification or has passed it. `passed` is what the todo's check printed.
pub(super) fn conclude(tx: &mut Tx<'_>, agent: &AgentId, receipt: &Receipt, plan: Plan, passed: Option<&str>) {
    let checked = passed.is_some();
    let turn = tx.goal().turns[agent].clone();
    let recovered =
        turn.card.filter(|id| turn.route == Route::Recover && tx.goal().cards.get(id).is_some_and(is_recovered));
    let completes = turn
        .delivers()
        .filter(|_| receipt.outcome == Outcome::Done)
        .or(recovered.filter(|id| !tx.goal().holds_back(&tx.goal().cards[id])));
    let todo = completes.map(|id| &tx.goal().cards[&id]);
    if let Some(todo) = todo.filter(|todo| tx.goal().holds_back(todo)) {
        let message = format!("{} cannot be done while a gate, decision or dependency holds it", todo.id);
        return reject(tx, agent, receipt, Verdict::Neutral, Failure::new(FailureKind::TodoHeld, message, None));
    }
    let vouched =
        checked && todo.and_then(|todo| todo.spec.command()).is_some_and(|check| check.trust == Trust::Vouched);

    tx.emit_all(plan.events);
    for proposal in &receipt.proposals {
        tx.propose(agent, proposal.clone());
    }
    if let Some(direction) = &receipt.direction {
        tx.emit(Event::DirectionStated(direction.clone()));
    }
    let no_followup =
        receipt.no_followup.as_ref().map(|reason| judge_no_followup(tx.goal(), agent, &turn, receipt).map(|()| reason));
    let (verdict, failure) =
        match judge(tx, agent, &turn, receipt, no_followup.as_ref().map(|stands| stands.as_ref().err())) {
            Ok(verdict) => (verdict, None),
            Err(_) if receipt.provider_limit.is_some() => (Verdict::Neutral, None),
            Err(message) => (Verdict::Fruitless, Some(Failure::new(FailureKind::NoProgress, message, None))),
        };
    let mut ended = tx.ended(agent, Ending::Accepted, verdict, failure).with_receipt(receipt);
    (ended.report.verified, ended.vouched, ended.created) = (checked, vouched, plan.created);
    let output = passed.filter(|output| !output.is_empty());
    ended.report.check_output = output.map(|output| text::tail(output, PASSED_TAIL).to_owned());
    ended.note = no_followup.as_ref().and_then(|stands| stands.as_ref().err()).map(Objection::to_string);
    tx.record_lessons(&ended.report, &receipt.learned, true);
    tx.end_turn(ended);
    if let Some(id) = completes {
        let closing = Closing::new(CardStatus::Done, receipt.summary.clone());
        tx.close_card(
            id,
            Closing {
                evidence: receipt
                    .evidence
                    .iter()
                    .chain(receipt.effect.as_ref().map(|it| &it.read_back).filter(|it| !receipt.evidence.contains(it)))
                    .cloned()
                    .collect(),
                verified: checked,
                ..closing
            },
        );
    }
    if let Some(Ok(reason)) = no_followup {
        tx.emit(Event::NoFollowup(reason.clone()));
    }
    if let (Route::Observe, Some(monitor), Some(result)) = (turn.route, turn.card, &receipt.fingerprint) {
        tx.take_look(monitor, &turn, result);
    }
}

/// Its effect turned out to have happened, and no check is left to run.
fn is_recovered(card: &Card) -> bool {
    card.is_applied() && card.spec.command().is_none()
}

/// Why a `no_followup` does not stand.
enum Objection {
    NotDone,
    OpenTodos(String),
    OwnerSpoke,
}

impl std::fmt::Display for Objection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("no_followup does not stand: ")?;
        match self {
            Self::NotDone => f.write_str("the outcome was not `done`"),
            Self::OpenTodos(ids) => write!(f, "still open: {ids}"),
            Self::OwnerSpoke => f.write_str("the owner answered, steered or changed the goal after this turn began"),
        }
    }
}

fn judge_no_followup(
    goal: &Goal,
    agent: &AgentId,
    turn: &Turn,
    receipt: &Receipt,
) -> std::result::Result<(), Objection> {
    let mut open = goal.shelf(Shelf::Todos).iter().filter(|&&id| Some(id) != turn.delivers()).peekable();
    if receipt.outcome != Outcome::Done {
        Err(Objection::NotDone)
    } else if open.peek().is_some() {
        let first: Vec<_> = open.by_ref().take(10).collect();
        Err(Objection::OpenTodos(text::list(first) + if open.peek().is_some() { " and more" } else { "" }))
    } else if goal.marks.answer > turn.revision || !goal.agents[agent].steers.is_empty() {
        Err(Objection::OwnerSpoke)
    } else {
        Ok(())
    }
}

/// How the turn counts, or why it is fruitless. `no_followup` is absent, standing, or has an objection.
fn judge(
    tx: &Tx<'_>,
    agent: &AgentId,
    turn: &Turn,
    receipt: &Receipt,
    no_followup: Option<Option<&Objection>>,
) -> std::result::Result<Verdict, String> {
    let goal = tx.goal();
    let card = turn.card.and_then(|id| goal.cards.get(&id));
    let reported = || {
        let summary = receipt.summary.as_ref().map(|summary| format!(": {}", text::shorten(summary, 300)));
        format!("the agent reported `{}`{}", receipt.outcome, summary.unwrap_or_default())
    };
    match (turn.route, receipt.outcome) {
        (Route::Deliver, Outcome::Done) => Ok(Verdict::Progress),
        (Route::Deliver, Outcome::Progress) => {
            let seen = card.and_then(|card| card.past.as_ref()).map(|past| &past.evidence);
            let is_new = |reference: &String| seen.is_none_or(|seen| !seen.contains(&Digest::of(reference.trim())));
            let progressed = receipt.evidence.iter().any(is_new);
            progressed
                .then_some(Verdict::Progress)
                .ok_or_else(|| "all of its evidence had been given before".to_owned())
        }
        (Route::Observe, _) if receipt.fingerprint.is_some() => Ok(Verdict::Neutral),
        (Route::Recover, _) if receipt.effect.is_some() => {
            Ok(if card.is_some_and(is_recovered) { Verdict::Progress } else { Verdict::Neutral })
        }
        (Route::Deliver | Route::Observe | Route::Recover, Outcome::Blocked) => is_parked(goal, agent, turn)
            .then_some(Verdict::Neutral)
            .ok_or_else(|| "it reported `blocked`, but nothing that it named holds the todo".to_owned()),
        (Route::Deliver | Route::Observe | Route::Recover, _) => Err(reported()),
        // An obligation about a card is settled only when its row no longer matches that card.
        (route, _) if turn.card.is_some() => {
            let asker = tx.view().asker(agent, &turn.capabilities).map_err(|refusal| refusal.message)?;
            match card.filter(|card| asker.obliges(card, turn.reason)) {
                Some(card) => Err(format!("{} is still held by `{}`", card.id, turn.reason)),
                None if route == Route::Repair => Ok(Verdict::Neutral),
                None => Ok(Verdict::Replanned),
            }
        }
        _ if goal.marks.plan > turn.revision || matches!(no_followup, Some(None)) => Ok(Verdict::Replanned),
        _ if turn.reason == Reason::DirectionReview
            && (receipt.direction.is_some() || !receipt.proposals.is_empty()) =>
        {
            Ok(Verdict::Replanned)
        }
        _ if matches!(no_followup, Some(Some(Objection::OwnerSpoke))) => Ok(Verdict::Neutral),
        (_, Outcome::Failed) => Err(reported()),
        _ => Err("the replan changed nothing: it needs a successor, a gate, a blocker or a no_followup that stands"
            .to_owned()),
    }
}

//! Ending a turn by its receipt, and judging what it achieved.

use loopx_proto::{AgentId, CardStatus, Ending, Failure, FailureKind, Outcome, Reason, Receipt, Route, Verdict};

use super::{Plan, is_parked};
use crate::{
    Digest, Event, Goal, Tx,
    state::{Card, Closing, Shelf, Trust, Turn},
    text,
};

/// Enough of a check that passed for its summary line.
const PASSED_TAIL: usize = 500;

pub(in crate::commands) fn reject(
    tx: &mut Tx<'_>,
    agent: &AgentId,
    receipt: &Receipt,
    verdict: Verdict,
    failure: Failure,
) {
    let mut ended = tx.ended(agent, Ending::Rejected, verdict, Some(failure)).with_receipt(receipt);
    tx.record_failure(&mut ended.report);
    tx.record_lessons(&ended.report, &receipt.learned, false);
    tx.end_turn(ended);
}

/// Applies a receipt that needs no verification or has passed it. `passed` is what the todo's check printed.
pub(in crate::commands) fn conclude(
    tx: &mut Tx<'_>,
    agent: &AgentId,
    receipt: &Receipt,
    plan: Plan,
    passed: Option<&str>,
) {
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

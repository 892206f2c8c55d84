//! What a receipt asks for next: successors, gates, and what its todo is to wait for.

use loopx_proto::{Actor, AgentId, BlockedOn, Blocker, CardId, NewGate, Outcome, Receipt, Refusal, Scope, TodoTerms};

use super::{settlement, settles_with_plan};
use crate::{
    Event, Result, Tx,
    draft::{Draft, sorted},
    state::{Card, Cover, Spec, Turn},
    validate,
};

/// The cards that a receipt would add or change, checked but not yet applied.
pub(in crate::commands) struct Plan {
    pub(super) events: Vec<Event>,
    pub(super) created: Vec<CardId>,
}

impl Plan {
    pub(in crate::commands) fn of(tx: &Tx<'_>, agent: &AgentId, turn: &Turn, receipt: &Receipt) -> Result<Self> {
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

//! The decision table. The first row that matches wins, and every field of a decision follows from that match.

use loopx_proto::{CardId, QuotaState, Reason, Resume, ResumeWhen, Standing};

use super::{Asker, Match};
use crate::state::{Audience, Cover, Life, Shelf};

pub(super) struct Row {
    pub(super) number: u8,
    pub(super) state: QuotaState,
    pub(super) test: fn(&Asker<'_>) -> Option<Hit>,
}

pub(super) const DELIVERY_ROW: u8 = 9;
pub(super) const REPAIR_ROW: u8 = 10;

/// The last row always matches.
pub(super) const TABLE: [Row; 15] = [
    Row { number: 1, state: QuotaState::Terminal, test: ended },
    Row { number: 2, state: QuotaState::BlockedHealth, test: unhealthy },
    Row { number: 3, state: QuotaState::Paused, test: paused },
    Row { number: 4, state: QuotaState::OperatorGate, test: agent_gated },
    Row { number: 5, state: QuotaState::FocusWait, test: holds_turn },
    Row { number: 6, state: QuotaState::Eligible, test: unsettled },
    Row { number: 7, state: QuotaState::Eligible, test: stalled },
    Row { number: 8, state: QuotaState::Eligible, test: review_due },
    Row { number: DELIVERY_ROW, state: QuotaState::Eligible, test: card_ready },
    Row { number: REPAIR_ROW, state: QuotaState::Eligible, test: needs_repair },
    Row { number: 11, state: QuotaState::Eligible, test: dead_end },
    Row { number: 12, state: QuotaState::OperatorGate, test: waits_for_owner },
    Row { number: 13, state: QuotaState::FocusWait, test: peer_has_work },
    Row { number: 14, state: QuotaState::Waiting, test: pending },
    Row { number: 15, state: QuotaState::Eligible, test: frontier_empty },
];

/// What a row found.
pub(super) enum Hit {
    Run(Reason, Option<CardId>),
    Wait(Reason, Resume),
}

impl Row {
    pub(super) fn matched(&self, hit: Hit) -> Match {
        let (reason, card, resume) = match hit {
            Hit::Run(reason, card) => (reason, card, None),
            Hit::Wait(reason, resume) => (reason, None, Some(resume)),
        };
        Match { row: self.number, state: self.state, reason, card, resume }
    }
}

fn until(when: ResumeWhen) -> Resume {
    Resume { when, ids: Vec::new(), at: None }
}

/// Waits for these cards, if there are any.
fn wait_for<'a>(reason: Reason, when: ResumeWhen, cards: impl IntoIterator<Item = &'a CardId>) -> Option<Hit> {
    let ids: Vec<_> = cards.into_iter().take(5).copied().collect();
    (!ids.is_empty()).then_some(Hit::Wait(reason, Resume { when, ids, at: None }))
}

fn ended(asker: &Asker<'_>) -> Option<Hit> {
    let reason = match asker.goal.life {
        Life::Open => return None,
        Life::Closed => Reason::NoFollowup,
        Life::Cancelled | Life::Absent => Reason::Cancelled,
    };
    Some(Hit::Wait(reason, until(ResumeWhen::Reopened)))
}

fn unhealthy(asker: &Asker<'_>) -> Option<Hit> {
    (!asker.view.is_healthy()).then(|| Hit::Wait(Reason::Unhealthy, until(ResumeWhen::Repaired)))
}

fn paused(asker: &Asker<'_>) -> Option<Hit> {
    Some(Hit::Wait(Reason::Paused, until(asker.view.pause(asker.id)?)))
}

fn agent_gated(asker: &Asker<'_>) -> Option<Hit> {
    let gates = &asker.goal.index.gates;
    let covering = gates.get(&Cover::Global).iter().chain(gates.get(&Cover::Agent(asker.id.clone())));
    wait_for(Reason::GateOpen, ResumeWhen::GateResolved, covering)
}

fn holds_turn(asker: &Asker<'_>) -> Option<Hit> {
    let turn = asker.goal.turns.get(asker.id)?;
    let (when, at) = match turn.filed {
        Some(_) => (ResumeWhen::CheckFinished, None),
        None => (ResumeWhen::TurnEnded, Some(turn.expires_at)),
    };
    Some(Hit::Wait(Reason::TurnInProgress, Resume { when, ids: turn.card.into_iter().collect(), at }))
}

fn unsettled(asker: &Asker<'_>) -> Option<Hit> {
    let mut cards = asker.goal.shelf(Shelf::Standing(Standing::Unsettled)).iter().copied();
    let id = cards.find(|id| {
        Audience::of(&asker.goal.cards[id]).admits(asker.id) && asker.missing_capabilities(*id).is_empty()
    })?;
    Some(Hit::Run(Reason::UnsettledEffect, Some(id)))
}

// Rows 7 and 8 stand back while the closing checks run: a turn would stop them, to replan a goal that is done.

fn stalled(asker: &Asker<'_>) -> Option<Hit> {
    (asker.agent.streaks.fruitless >= 2 && !asker.goal.is_closing()).then_some(Hit::Run(Reason::Stalled, None))
}

fn review_due(asker: &Asker<'_>) -> Option<Hit> {
    let goal = asker.goal;
    let due = (1..=goal.unreviewed).contains(&goal.charter.policy.review_every) && !goal.is_closing();
    let leased = || goal.turns.values().any(|turn| turn.reason == Reason::DirectionReview);
    let supervised = || goal.agents.values().any(|peer| peer.profile.supervisor && !peer.paused);
    (due && !leased() && (asker.agent.profile.supervisor || !supervised()))
        .then_some(Hit::Run(Reason::DirectionReview, None))
}

fn card_ready(asker: &Asker<'_>) -> Option<Hit> {
    let best = |assignee| {
        let open = asker.goal.index.ready_for(assignee).filter(|(audience, _)| asker.may_start(audience));
        open.filter_map(|(_, lanes)| lanes.best(&asker.capabilities, &|id| asker.goal.scope_rival(id).is_none())).min()
    };
    let (_, _, id) = best(Some(asker.id)).or_else(|| best(None))?;
    Some(asker.deliver(id))
}

fn needs_repair(asker: &Asker<'_>) -> Option<Hit> {
    let index = &asker.goal.index;
    let offered =
        index.ready_for(Some(asker.id)).chain(index.ready_for(None)).filter(|(audience, _)| audience.admits(asker.id));
    let mut lanes =
        offered.flat_map(|(audience, lanes)| lanes.heads().map(move |(needs, first)| (audience, needs, first)));
    let lacking = lanes.find(|(audience, needs, _)| !asker.resigned && asker.nobody_has(audience, needs));
    lacking
        .map(|(_, _, (_, _, id))| Hit::Run(Reason::CapabilityMissing, Some(id)))
        .or_else(|| {
            asker.unrecoverable().filter(|_| !asker.resigned).map(|id| Hit::Run(Reason::CapabilityMissing, Some(id)))
        })
        .or_else(|| {
            first_standing(asker, Standing::ProviderMissing, Reason::CapabilityMissing).filter(|_| !asker.resigned)
        })
        .or_else(|| first_standing(asker, Standing::DecisionUnasked, Reason::DecisionUnasked))
}

fn dead_end(asker: &Asker<'_>) -> Option<Hit> {
    first_standing(asker, Standing::Stale, Reason::MonitorStale)
        .or_else(|| first_standing(asker, Standing::DependencyCancelled, Reason::DependencyCancelled))
}

fn first_standing(asker: &Asker<'_>, standing: Standing, reason: Reason) -> Option<Hit> {
    Some(Hit::Run(reason, Some(*asker.goal.shelf(Shelf::Standing(standing)).first()?)))
}

fn waits_for_owner(asker: &Asker<'_>) -> Option<Hit> {
    let goal = asker.goal;
    let actions = if goal.no_followup.is_some() { Shelf::Actions } else { Shelf::AwaitedActions };
    wait_for(Reason::GateOpen, ResumeWhen::GateResolved, goal.shelf(Shelf::Gates))
        .or_else(|| wait_for(Reason::BlockerOpen, ResumeWhen::CardClosed, goal.shelf(Shelf::Blockers)))
        .or_else(|| wait_for(Reason::UserActionOpen, ResumeWhen::CardClosed, goal.shelf(actions)))
}

fn peer_has_work(asker: &Asker<'_>) -> Option<Hit> {
    let goal = asker.goal;
    let runnable = || {
        let mut open = goal.index.ready.iter().filter(|(audience, _)| goal.pool_has_room(audience.pool.as_ref()));
        open.any(|(audience, lanes)| asker.peers(audience).any(|has| lanes.best(has, &|_| true).is_some()))
    };
    let recovers = |id: &CardId| {
        let card = &goal.cards[id];
        let needs = card.terms().map_or(&[][..], |terms| &terms.capabilities);
        asker.peers(&Audience::of(card)).any(|has| needs.iter().all(|need| has.contains(need)))
    };
    (!goal.turns.is_empty() || goal.shelf(Shelf::Standing(Standing::Unsettled)).iter().any(recovers) || runnable())
        .then(|| Hit::Wait(Reason::PeerHasWork, until(ResumeWhen::PeerFinished)))
}

fn pending(asker: &Asker<'_>) -> Option<Hit> {
    let goal = asker.goal;
    let performing = goal.shelf(Shelf::Standing(Standing::WithProvider));
    if let Some(hit) = wait_for(Reason::EffectPending, ResumeWhen::EffectSettled, performing) {
        return Some(hit);
    }
    let at = goal.next_timer();
    let watching = goal.shelf(Shelf::Standing(Standing::Watching));
    if !watching.is_empty() {
        let ids = watching.iter().take(5).copied().collect();
        return Some(Hit::Wait(Reason::MonitorPending, Resume { when: ResumeWhen::MonitorChanged, ids, at }));
    }
    if let Some(&(_, id)) = goal.index.timers.first() {
        return Some(Hit::Wait(Reason::TimePending, Resume { when: ResumeWhen::TimeReached, ids: vec![id], at }));
    }
    let full = goal.index.ready.iter().filter(|(audience, _)| !goal.pool_has_room(audience.pool.as_ref()));
    let queued: Vec<_> = full.flat_map(|(_, lanes)| lanes.heads()).map(|(_, (_, _, id))| id).take(5).collect();
    wait_for(Reason::PoolFull, ResumeWhen::PoolSlotFreed, &queued)
        .or_else(|| goal.is_closing().then(|| Hit::Wait(Reason::ClosingCheck, until(ResumeWhen::CheckFinished))))
}

fn frontier_empty(asker: &Asker<'_>) -> Option<Hit> {
    let reason = match (asker.goal.shelf(Shelf::Todos).is_empty(), &asker.goal.acceptance_gap) {
        (false, _) => Reason::WorkUnreachable,
        (true, Some(_)) => Reason::AcceptanceGap,
        (true, None) => Reason::FrontierEmpty,
    };
    Some(Hit::Run(reason, None))
}

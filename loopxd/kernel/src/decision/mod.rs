//! May this agent act now, on what, and if not, what is it waiting for?

mod render;
mod table;
mod throttle;

use std::{borrow::Cow, sync::LazyLock};

use loopx_proto::{AgentId, CardId, Decision, Key, QuotaState, Reason, Resume, Route, Spent, Standing, Time, limits};
use table::{DELIVERY_ROW, Hit, REPAIR_ROW, TABLE};

use crate::{
    Goal, Result, View,
    draft::sorted,
    state::{Agent, Audience, Card, Shelf},
    validate,
};

/// The row that won, after throttles.
#[derive(Debug, Clone)]
pub(crate) struct Match {
    pub(crate) row: u8,
    pub(crate) state: QuotaState,
    pub(crate) reason: Reason,
    pub(crate) card: Option<CardId>,
    pub(crate) resume: Option<Resume>,
}

impl Match {
    pub(crate) fn should_run(&self) -> bool {
        self.state == QuotaState::Eligible
    }

    pub(crate) fn route(&self) -> Route {
        match (self.state, self.reason) {
            (QuotaState::Terminal | QuotaState::Paused, _) => Route::Stop,
            (QuotaState::Eligible, Reason::TodoReady) => Route::Deliver,
            (QuotaState::Eligible, Reason::MonitorDue) => Route::Observe,
            (QuotaState::Eligible, Reason::UnsettledEffect) => Route::Recover,
            (QuotaState::Eligible, _) if self.row == REPAIR_ROW => Route::Repair,
            (QuotaState::Eligible, _) => Route::Replan,
            _ => Route::Wait,
        }
    }
}

/// One agent that asks, with the capabilities that it has now.
pub(crate) struct Asker<'a> {
    view: View<'a>,
    goal: &'a Goal,
    id: &'a AgentId,
    agent: &'a Agent,
    capabilities: Cow<'a, [Key]>,
    /// Pass over todos that lack a capability.
    resigned: bool,
    /// It claims from a workspace that it cannot use.
    misplaced: bool,
}

impl<'a> View<'a> {
    pub(crate) fn asker(self, id: &'a AgentId, extra: &[Key]) -> Result<Asker<'a>> {
        static UNKNOWN: LazyLock<Agent> = LazyLock::new(Agent::default);
        validate::count("capabilities", extra, limits::LIST)?;
        // The event that registered the agent may be among the damaged ones.
        let agent =
            if self.goal.is_damaged() { self.goal.agents.get(id).unwrap_or(&UNKNOWN) } else { self.goal.agent(id)? };
        let registered = agent.profile.capabilities.as_slice();
        let capabilities =
            if extra.is_empty() { registered.into() } else { sorted(registered.iter().chain(extra).cloned()).into() };
        Ok(Asker { view: self, goal: self.goal, id, agent, capabilities, resigned: false, misplaced: false })
    }

    pub fn decision(&self, agent: &AgentId, capabilities: &[Key]) -> Result<Decision> {
        let asker = self.asker(agent, capabilities)?;
        Ok(asker.render(&asker.decide()))
    }

    pub(crate) fn is_healthy(&self) -> bool {
        self.outside.project_present && !self.goal.is_damaged()
    }

    pub(crate) fn spent(&self) -> Spent {
        self.goal.ledger.since(self.outside.now - self.goal.charter.budget.window).into()
    }
}

impl Goal {
    /// When a todo, a recurrence or an agent's monitor is next due.
    pub(crate) fn next_timer(&self) -> Option<Time> {
        self.index.timers.first().map(|&(due, _)| due)
    }
}

impl Asker<'_> {
    pub(crate) fn misplaced(self, misplaced: bool) -> Self {
        Self { misplaced, ..self }
    }

    fn first_match(&self) -> Match {
        TABLE.iter().find_map(|row| Some(row.matched((row.test)(self)?))).expect("the last row always matches")
    }

    pub(crate) fn decide(&self) -> Match {
        let mut matched = self.first_match();
        if self.misplaced && matched.should_run() {
            (matched.row, matched.reason) = (REPAIR_ROW, Reason::WorkspaceMismatch);
        }
        match matched.should_run().then(|| self.throttle(self.view.shared_budget_lifts_at())).flatten() {
            Some((reason, resume)) => Match { state: QuotaState::Throttled, reason, resume: Some(resume), ..matched },
            None => matched,
        }
    }

    /// What the daemon's runner should claim. No host can give itself a capability, so once the owner has been told
    /// of a missing one the runner goes on to other obligations, or else does nothing.
    pub(crate) fn decide_for_runner(&self) -> Option<Match> {
        let matched = self.decide();
        let past = matched.card.and_then(|id| self.goal.cards.get(&id)?.past.as_ref());
        if matched.reason != Reason::CapabilityMissing || past.is_none_or(|past| !past.told_missing) {
            return Some(matched);
        }
        let resigned = Asker { capabilities: Cow::Borrowed(&self.capabilities), resigned: true, ..*self };
        Some(resigned.decide()).filter(|matched| matched.card.is_some())
    }

    /// The match for a claim that names its card. Rows above delivery still win; rows below it are no substitute.
    pub(crate) fn choose(&self, table: &Match, id: CardId) -> Option<Match> {
        if table.row < DELIVERY_ROW || !table.should_run() || self.misplaced {
            return Some(table.clone());
        }
        let card = self.goal.cards.get(&id).filter(|card| card.standing == Some(Standing::Ready))?;
        let runnable = self.may_start(&Audience::of(card))
            && self.missing_capabilities(id).is_empty()
            && self.goal.scope_rival(id).is_none();
        let Hit::Run(reason, card) = self.deliver(id) else { return None };
        runnable.then(|| Match { reason, card, ..table.clone() })
    }

    /// Whether the row with this reason would still match `card`, were it not leased.
    pub(crate) fn obliges(&self, card: &Card, reason: Reason) -> bool {
        match (reason, self.goal.standing_unleased(card)) {
            (Reason::CapabilityMissing, Standing::Ready | Standing::Unsettled) => {
                let audience = Audience::of(card);
                audience.admits(self.id)
                    && card.terms().is_some_and(|terms| self.nobody_has(&audience, &terms.capabilities))
            }
            (Reason::CapabilityMissing, Standing::ProviderMissing)
            | (Reason::DecisionUnasked, Standing::DecisionUnasked)
            | (Reason::MonitorStale, Standing::Stale)
            | (Reason::DependencyCancelled, Standing::DependencyCancelled) => true,
            _ => false,
        }
    }

    pub(crate) fn missing_capabilities(&self, id: CardId) -> Vec<Key> {
        let needs = self.goal.cards.get(&id).and_then(Card::terms).into_iter().flat_map(|terms| &terms.capabilities);
        let provider = self.goal.cards.get(&id).and_then(|card| self.goal.unprovided(card));
        needs.filter(|need| !self.capabilities.contains(need)).cloned().chain(provider).collect()
    }

    /// An unsettled effect that no agent has the capabilities to read back.
    fn unrecoverable(&self) -> Option<CardId> {
        let mut cards = self.goal.shelf(Shelf::Standing(Standing::Unsettled)).iter().copied();
        cards.find(|id| self.obliges(&self.goal.cards[id], Reason::CapabilityMissing))
    }

    fn deliver(&self, id: CardId) -> Hit {
        let observes = self.goal.cards[&id].monitor().is_some();
        Hit::Run(if observes { Reason::MonitorDue } else { Reason::TodoReady }, Some(id))
    }

    fn may_start(&self, audience: &Audience) -> bool {
        audience.admits(self.id) && self.goal.pool_has_room(audience.pool.as_ref())
    }

    /// The capabilities of each peer that is not paused and may take this audience's cards.
    fn peers(&self, audience: &Audience) -> impl Iterator<Item = &[Key]> {
        let candidates = match &audience.assignee {
            Some(assignee) => self.goal.agents.range::<AgentId, _>(assignee..=assignee),
            None => self.goal.agents.range::<AgentId, _>(..),
        };
        let peers = candidates.filter(move |(id, agent)| *id != self.id && !agent.paused && audience.admits(id));
        peers.map(|(_, agent)| agent.profile.capabilities.as_slice())
    }

    fn nobody_has(&self, audience: &Audience, needs: &[Key]) -> bool {
        let suffices = |has: &[Key]| needs.iter().all(|need| has.contains(need));
        !suffices(&self.capabilities) && !self.peers(audience).any(suffices)
    }
}

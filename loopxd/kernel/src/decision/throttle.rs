//! What holds back an agent that has work: pauses, budgets, provider holds, backoff, cadence and working hours.

use loopx_proto::{AgentId, Dur, Reason, Resume, ResumeWhen, Time};

use super::Asker;
use crate::{View, calendar, state::Limits};

impl View<'_> {
    /// What would lift the pause on an agent, if there is one.
    pub(crate) fn pause(&self, agent: &AgentId) -> Option<ResumeWhen> {
        self.goal
            .agents
            .get(agent)
            .is_some_and(|agent| agent.paused)
            .then_some(ResumeWhen::Resumed)
            .or(self.goal_pause())
    }

    pub(crate) fn goal_pause(&self) -> Option<ResumeWhen> {
        if self.goal.paused_by.is_some() {
            return Some(ResumeWhen::Resumed);
        }
        let mut budgets = self.shared.budget.iter().chain([&self.goal.charter.budget]);
        budgets.any(|budget| Limits::from(budget).has_zero()).then_some(ResumeWhen::BudgetRaised)
    }

    /// While the goal's budget, the daemon's, or the goal's share of the daemon's is spent: when none is.
    pub(crate) fn budget_lifts_at(&self) -> Option<Time> {
        let (goal, shared, now) = (self.goal, self.shared, self.outside.now);
        let own = goal.ledger.lifts_at((&goal.charter.budget).into(), now, Time(i64::MIN));
        let Some(limits) = shared.budget.as_ref().map(Limits::from) else { return own };
        let weight = goal.charter.policy.weight.into();
        let share = limits.share(weight, shared.contention - goal.contention() + weight);
        own.max(shared.ledger.lifts_at(limits, now, shared.counted_from)).max(goal.ledger.lifts_at(
            share,
            now,
            shared.counted_from,
        ))
    }
}

impl Asker<'_> {
    /// The first reason that applies, and the time at which the last of them lifts.
    pub(super) fn throttle(&self) -> Option<(Reason, Resume)> {
        let (policy, outside) = (&self.goal.charter.policy, self.view.outside);
        let holds = &self.view.shared.holds;
        let hold = (!holds.is_empty()).then(|| holds.get(&self.agent.account(self.id))).flatten();
        let last_turn = self.agent.last_turn.filter(|_| policy.min_interval > Dur::ZERO);
        let throttles = [
            (Reason::BudgetSpent, ResumeWhen::BudgetWindow, self.view.budget_lifts_at()),
            (Reason::ProviderHold, ResumeWhen::HoldLifted, hold.map(|hold| hold.until)),
            (Reason::Backoff, ResumeWhen::TimeReached, self.agent.streaks.backoff_until),
            (Reason::Cadence, ResumeWhen::TimeReached, last_turn.map(|last| last.ended_at + policy.min_interval)),
        ];
        let free_at = throttles.iter().filter_map(|(_, _, until)| *until).fold(outside.now, Time::max);
        let shift = policy.working_hours.as_ref().and_then(|hours| calendar::next_shift(hours, free_at - outside.skew));
        let at = shift.map_or(free_at, |wall| outside.log_time(wall));

        let first = throttles.into_iter().find(|(_, _, until)| *until > Some(outside.now));
        let (reason, when, _) = first.or(shift.map(|_| (Reason::OutsideHours, ResumeWhen::TimeReached, None)))?;
        Some((reason, Resume { when, ids: Vec::new(), at: Some(at) }))
    }
}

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

    /// While the goal's own budget is spent: when it no longer is.
    pub(crate) fn own_budget_lifts_at(&self) -> Option<Time> {
        self.goal.ledger.lifts_at((&self.goal.charter.budget).into(), self.outside.now, Time(i64::MIN))
    }

    /// The same for the daemon-wide budget, and this goal's share of it.
    pub(crate) fn shared_budget_lifts_at(&self) -> Option<Time> {
        let (goal, shared, now) = (self.goal, self.shared, self.outside.now);
        let limits = Limits::from(shared.budget.as_ref()?);
        let weight = goal.charter.policy.weight.into();
        let share = limits.share(weight, shared.contention.of_others(&goal.id) + weight);
        shared.ledger.lifts_at(limits, now, shared.counted_from).max(goal.ledger.lifts_at(
            share,
            now,
            shared.counted_from,
        ))
    }

    /// Whether the goal would use the daemon-wide budget if it could. If only time keeps it from that, `Err` says
    /// until when.
    pub(crate) fn wants_turns(&self) -> Result<bool, Time> {
        let mut held_until = None;
        for asker in self.goal.agents.keys().filter_map(|id| self.asker(id, &[]).ok()) {
            if asker.first_match().should_run() {
                match asker.throttle(None).filter(|(reason, _)| !matches!(reason, Reason::Backoff | Reason::Cadence)) {
                    Some((_, resume)) => held_until = held_until.into_iter().chain(resume.at).min(),
                    None => return Ok(true),
                }
            }
        }
        held_until.filter(|_| self.goal.turns.is_empty()).map_or(Ok(!self.goal.turns.is_empty()), Err)
    }
}

impl Asker<'_> {
    /// The first reason that applies, and the time at which the last of them lifts.
    pub(super) fn throttle(&self, shared_budget: Option<Time>) -> Option<(Reason, Resume)> {
        let (policy, outside) = (&self.goal.charter.policy, self.view.outside);
        let holds = &self.view.shared.holds;
        let hold = (!holds.is_empty()).then(|| holds.get(&self.agent.account(self.id))).flatten();
        let last_turn = self.agent.last_turn.filter(|_| policy.min_interval > Dur::ZERO);
        let throttles = [
            (Reason::BudgetSpent, ResumeWhen::BudgetWindow, self.view.own_budget_lifts_at().max(shared_budget)),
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

//! Goals and agents as the wire shows them.

use std::cmp::Reverse;

use loopx_proto::{
    AgentId, AgentView, CardCounts, GoalStatus, GoalSummary, GoalView, Key, Lane, Lanes, LiveTurn, Liveness, Pool,
    ProviderView, Reason, StandingApproval,
};

use crate::{
    Result, View,
    state::{Life, Provider, Shelf},
    text::shorten,
};

const QUESTIONS_SHOWN: usize = 20;

impl View<'_> {
    fn status(&self) -> GoalStatus {
        match self.goal.life {
            Life::Closed => GoalStatus::Closed,
            Life::Cancelled | Life::Absent => GoalStatus::Cancelled,
            Life::Open if !self.is_healthy() => GoalStatus::Unhealthy,
            Life::Open if self.goal_pause().is_some() => GoalStatus::Paused,
            Life::Open => GoalStatus::Open,
        }
    }

    pub(crate) fn fault(&self) -> Option<String> {
        let gone = || format!("the project directory {} is gone", self.project().directory);
        (self.status() == GoalStatus::Unhealthy).then(|| self.goal.damage.clone().unwrap_or_else(gone))
    }

    pub fn counts(&self) -> CardCounts {
        self.goal.counts
    }

    pub fn question_count(&self) -> u64 {
        self.goal.shelf(Shelf::Questions).len() as u64
    }

    pub fn summary(&self) -> GoalSummary {
        let goal = self.goal;
        GoalSummary {
            goal: goal.id.clone(),
            objective: shorten(&goal.charter.objective, 200),
            project: self.project().directory.clone(),
            status: self.status(),
            revision: goal.revision,
            agents: goal.agents.keys().cloned().collect(),
            cards: goal.counts,
            questions: self.question_count(),
            proposals: goal.proposals.len() as u64,
            failing_monitors: goal.shelf(Shelf::FailingProbes).len() as u64,
            runs_on: self.here().and(self.live_runner()).cloned(),
        }
    }

    /// `limit` bounds its lists of agents and questions.
    pub fn overview(&self, cursor: u64, limit: Option<u32>) -> GoalView {
        let (goal, limit) = (self.goal, limit.map_or(usize::MAX, |limit| limit as usize));
        let charter = goal.charter.clone();
        let taken = |pool| goal.taken_in(pool) as u32;
        let failing = goal.shelf(Shelf::FailingProbes).iter().take(QUESTIONS_SHOWN);
        GoalView {
            goal: goal.id.clone(),
            objective: charter.objective,
            project: self.project().directory.clone(),
            status: self.status(),
            fault: self.fault(),
            revision: goal.revision,
            cursor,
            created_at: goal.created_at,
            acceptance: charter.acceptance,
            protected: charter.protected,
            protected_files: goal.baseline.0.len() as u64,
            budget: charter.budget,
            policy: charter.policy,
            pools: charter
                .pools
                .iter()
                .map(|(pool, &slots)| Pool { pool: pool.clone(), slots, taken: taken(pool) })
                .collect(),
            setup: charter.setup,
            packs: charter.packs.into_iter().collect(),
            providers: goal.providers.keys().filter_map(|name| self.provider(name).ok()).collect(),
            standing_approvals: goal
                .standing_approvals
                .iter()
                .map(|(kind, scope)| StandingApproval { kind: kind.clone(), scope: scope.clone() })
                .collect(),
            branch: (goal.branched || goal.agents.values().any(|agent| agent.profile.worktree))
                .then(|| goal.id.branch()),
            proposals: goal.proposals.clone(),
            failing_monitors: failing.filter_map(|&id| self.open_card(id)).collect(),
            spent: self.spent(),
            spent_in_all: goal.ledger.total().into(),
            cards: goal.counts,
            agents: self.agents(limit),
            needs_owner: self.questions(None).take(QUESTIONS_SHOWN.min(limit)).collect(),
            questions: self.question_count(),
            direction: goal.direction.clone(),
            no_followup: goal.no_followup.clone(),
            acceptance_gap: goal.acceptance_gap.clone(),
            here: self.here().cloned(),
            machines: self.joined_machines(),
        }
    }

    pub fn provider(&self, name: &Key) -> Result<ProviderView> {
        let Provider { argv, enabled, checked } = self.goal.provider(name)?.clone();
        Ok(ProviderView { provider: name.clone(), argv, enabled, profile: checked.map(|checked| checked.profile) })
    }

    pub fn lanes(&self) -> Lanes {
        let goal = self.goal;
        let items = goal.agents.iter().filter_map(|(id, agent)| {
            let matched = self.asker(id, &[]).ok()?.decide();
            Some(Lane {
                agent: id.clone(),
                reason: matched.reason,
                todo: goal.turns.get(id).map_or(matched.card, |turn| turn.card).and_then(|id| goal.todo_brief(id)),
                turns_without_progress: agent.streaks.without_progress,
                last_failure: agent.last_failure.as_ref().map(|failure| shorten(&failure.message, 160)),
            })
        });
        Lanes { items: items.collect(), proposals: goal.proposals.clone() }
    }

    /// If not all fit, the first that lacks a capability and those that have gone quiet are kept before the others.
    fn agents_listed(&self, limit: usize) -> Vec<&AgentId> {
        let mut ids: Vec<_> = self.goal.agents.keys().collect();
        if (1..ids.len()).contains(&limit) {
            let mut first = true;
            ids.sort_by_cached_key(|id| {
                let Ok(asker) = self.asker(id, &[]) else { return Reverse((false, false)) };
                let matched = asker.decide();
                let lacks = matched.reason == Reason::CapabilityMissing && std::mem::take(&mut first);
                Reverse((lacks, asker.liveness(matched.route()).state == Liveness::Quiet))
            });
        }
        ids.truncate(limit);
        ids.sort();
        ids
    }

    fn agents(&self, limit: usize) -> Vec<AgentView> {
        let goal = self.goal;
        let views = self.agents_listed(limit).into_iter().filter_map(|id| {
            let agent = &goal.agents[id];
            Some(AgentView {
                agent: id.clone(),
                capabilities: agent.profile.capabilities.clone(),
                host: agent.profile.host.clone(),
                account: agent.account(id),
                worktree: agent.profile.worktree,
                grants: agent.profile.grants.clone(),
                supervisor: agent.profile.supervisor,
                machine: agent.profile.machine.clone(),
                steer: agent.steers.clone(),
                paused: agent.paused,
                turn: goal.turns.get(id).map(|turn| LiveTurn {
                    id: goal.turn_id(turn),
                    route: turn.route,
                    reason: turn.reason,
                    todo: turn.card.and_then(|id| goal.todo_brief(id)),
                    started_at: turn.started_at,
                    expires_at: turn.expires_at,
                    checking: turn.filed.is_some(),
                    machine: self.here().and(turn.machine.as_ref().or(goal.runner.as_ref())).cloned(),
                }),
                last_failure: agent.last_failure.clone(),
                decision: self.decision(id, &[]).ok()?,
            })
        });
        views.collect()
    }
}

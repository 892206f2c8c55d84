//! The wire's decision, derived field by field from one match, so that no two fields can disagree.

use loopx_proto::{
    AgentChannel, AutomationLiveness, CapabilityGate, CliChannel, Decision, Dur, InteractionContract, InteractionKind,
    Liveness, Quota, QuotaState, Reason, ResumeWhen, Route, SchedulerAction, SchedulerHint, TimerOwner, UserChannel,
};

use super::{Asker, Match};
use crate::state::Shelf;

const QUESTIONS_SHOWN: usize = 3;

impl Asker<'_> {
    pub(crate) fn render(&self, matched: &Match) -> Decision {
        let (goal, route, should_run) = (self.goal, matched.route(), matched.should_run());
        let spent = self.view.spent();
        let questions = goal.shelf(Shelf::Questions);
        let missing = matched.card.filter(|_| matched.reason == Reason::CapabilityMissing);
        Decision {
            goal: goal.id.clone(),
            agent: self.id.clone(),
            revision: goal.revision,
            should_run,
            route,
            reason: matched.reason,
            normal_delivery_allowed: route == Route::Deliver,
            quota: Quota {
                state: matched.state,
                slots_spent: spent.slots_spent,
                turns: spent.turns,
                tokens: spent.tokens,
                cost_usd: spent.cost_usd,
            },
            todo: matched.card.and_then(|id| goal.todo_brief(id)),
            resume: matched.resume.clone(),
            capability_gate: missing.map(|id| CapabilityGate { missing: self.missing_capabilities(id) }),
            open_cards: goal.counts.open,
            interaction_contract: InteractionContract {
                kind: match route {
                    Route::Deliver => InteractionKind::BoundedDelivery,
                    Route::Replan => InteractionKind::Replan,
                    Route::Recover => InteractionKind::Recover,
                    Route::Repair => InteractionKind::Repair,
                    Route::Observe => InteractionKind::Observe,
                    Route::Stop => InteractionKind::Stop,
                    Route::Wait if matched.state == QuotaState::OperatorGate => InteractionKind::UserGate,
                    Route::Wait => InteractionKind::QuietWait,
                },
                user_channel: UserChannel {
                    action_required: !questions.is_empty(),
                    questions: goal.briefs(questions.iter().copied().take(QUESTIONS_SHOWN), 100),
                    more: Some(questions.len().saturating_sub(QUESTIONS_SHOWN) as u64).filter(|&more| more > 0),
                },
                agent_channel: AgentChannel { must_attempt: should_run },
                cli_channel: CliChannel { next: self.next_command(matched) },
            },
            automation_liveness: self.liveness(route),
            scheduler_hint: SchedulerHint {
                action: match route {
                    Route::Stop => SchedulerAction::Stop,
                    Route::Wait => SchedulerAction::Wait,
                    _ => SchedulerAction::RunNow,
                },
                interval: None,
                rrule: None,
                proposal_id: None,
                ack_needed: None,
            },
        }
    }

    fn next_command(&self, matched: &Match) -> String {
        let (goal, agent) = (&self.goal.id, self.id);
        match matched.resume.as_ref().map(|resume| resume.when) {
            None => format!("loopx turn claim -g {goal} -a {agent}"),
            Some(ResumeWhen::TurnEnded) => format!("loopx turn show -g {goal} -a {agent}"),
            Some(ResumeWhen::Reopened | ResumeWhen::Repaired | ResumeWhen::Resumed | ResumeWhen::BudgetRaised) => {
                format!("loopx status -g {goal}")
            }
            Some(_) => format!("loopx wait -g {goal} -a {agent}"),
        }
    }

    pub(crate) fn liveness(&self, route: Route) -> AutomationLiveness {
        let beat = self.agent.beat.as_ref();
        let (state, owner) = match beat {
            _ if self.agent.profile.host.is_some() => (Liveness::Live, Some(TimerOwner::Daemon)),
            Some(beat) => {
                // Until a proposal is acknowledged the host may be on either schedule.
                let interval = beat.interval.max(beat.applied.unwrap_or_default());
                let last_sign = beat.at.max(self.agent.last_turn.map_or(beat.at, |last| last.ended_at));
                let quiet =
                    self.view.outside.now > last_sign + Dur(2 * interval.0) && !self.goal.turns.contains_key(self.id);
                (if quiet { Liveness::Quiet } else { Liveness::Live }, Some(TimerOwner::Host))
            }
            None => (Liveness::Manual, None),
        };
        let state = if route == Route::Stop { Liveness::Stopped } else { state };
        AutomationLiveness { state, owner, last_heartbeat: beat.map(|beat| beat.at) }
    }
}

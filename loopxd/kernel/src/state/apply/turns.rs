//! The fold for turns: leases, ledgers and streaks.

use std::mem;

use loopx_proto::{AgentId, Dur, Ending, Handoff, Outcome, Reason, Route, Time, Verdict};

use crate::state::{
    Card, Digest, EndedTurn, Goal, Retired, Spec, Spend, Turn,
    agent::{LastTurn, Streaks},
};

const BACKOFF_CEILING: Dur = Dur::minutes(30);

impl Goal {
    pub(super) fn start_turn(&mut self, agent: &AgentId, turn: &Turn, at: Time) {
        self.index.mark_lease(agent, turn, true);
        if let Some(id) = turn.card {
            self.edit(id, |card| {
                card.past_mut().epoch = turn.epoch;
                if turn.route == Route::Deliver
                    && !card.is_applied()
                    && card.effect().is_some_and(|effect| effect.class.needs_approval())
                {
                    card.course_mut().attempted = true;
                }
            });
        }
        self.turns.insert(agent.clone(), turn.clone());
        if let Some(agent) = self.agents.get_mut(agent) {
            agent.steers.clear();
        }
        if turn.own_worktree {
            self.branched = true;
            self.worktrees.insert(agent.clone());
        }
        self.sandbox = turn.sandbox.clone().or(self.sandbox.take());
        self.charge(at, Spend::TURN);
        (self.active_at, self.told.idle) = (at, false);
    }

    pub(super) fn end_turn(&mut self, ended: &EndedTurn, at: Time) -> Option<Retired> {
        let report = &ended.report;
        let turn = self.turns.remove(&report.agent)?;
        self.index.mark_lease(&report.agent, &turn, false);
        if turn.filed.is_none() {
            self.charge(at, Spend::of(report.usage.as_ref()));
        }
        (self.marks.work, self.marks.last_turn, self.active_at) = (self.revision, turn.revision, at);
        self.unverified = if ended.vouched { 0 } else { self.unverified + 1 };
        match report.verdict {
            Verdict::Progress => {
                self.charge(at, Spend::slots(1));
                (self.unreviewed, self.acceptance_gap) = (self.unreviewed + 1, None);
            }
            Verdict::Replanned if report.reason == Reason::DirectionReview => self.unreviewed = 0,
            _ => {}
        }
        if matches!(report.verdict, Verdict::Progress | Verdict::Replanned) {
            self.observation.take_if(|observation| observation.at <= turn.started_at);
        }
        self.count_streaks(ended, at);
        let slots = Spend::slots((report.verdict == Verdict::Progress).into());
        self.attribute(report.verdict, at, Spend::TURN.plus(slots).plus(Spend::of(report.usage.as_ref())));
        // A host that could not start, or was turned away before it read a token, has not delivered its steers.
        let unread = report.verdict == Verdict::Neutral
            && report.outcome.is_none_or(|outcome| outcome == Outcome::Failed)
            && report.ending != Ending::Interrupted
            && report.usage.as_ref().is_none_or(|usage| usage.input_tokens <= Some(0));
        if let Some(agent) = self.agents.get_mut(&report.agent).filter(|_| turn.supervised && unread) {
            agent.steers.splice(..0, turn.steers);
        }

        let handoff = report.outcome.filter(|_| report.ending == Ending::Accepted).map(|outcome| Handoff {
            agent: report.agent.clone(),
            card: report.card,
            outcome,
            summary: report.summary.clone(),
            evidence: report.evidence.clone(),
        });
        let handoff = handoff.filter(|handoff| handoff.summary.is_some() || !handoff.evidence.is_empty());
        if let Some(id) = turn.card {
            let revision = self.revision;
            self.edit(id, |card| remember_turn(card, ended, handoff.as_ref(), revision));
        }
        self.tell_case(report);
        self.handoff = handoff.or(mem::take(&mut self.handoff));
        Some(Retired::Turn(Box::new(ended.clone())))
    }

    /// Usage that a host gave only after its turn had ended.
    pub(super) fn charge_late(&mut self, turn: u64, at: Time, spend: Spend) {
        self.charge(at, spend);
        let last = self.agents.values().filter_map(|agent| agent.last_turn).find(|last| last.revision == turn);
        self.attribute(last.map_or(Verdict::Neutral, |last| last.verdict), at, spend);
    }

    fn attribute(&mut self, verdict: Verdict, at: Time, spend: Spend) {
        match verdict {
            Verdict::Progress => self.progress.charge(at, spend, self.charter.budget.window),
            Verdict::Fruitless => self.fruitless.charge(at, spend, self.charter.budget.window),
            Verdict::Replanned | Verdict::Neutral => {}
        }
    }

    fn count_streaks(&mut self, EndedTurn { report, .. }: &EndedTurn, at: Time) {
        let Some(agent) = self.agents.get_mut(&report.agent) else { return };
        agent.last_turn = Some(LastTurn { revision: report.turn.revision, ended_at: at, verdict: report.verdict });
        if report.verdict != Verdict::Neutral {
            agent.last_failure.clone_from(&report.failure);
        }
        let Streaks { fruitless, without_progress, .. } = agent.streaks;
        agent.streaks = match report.verdict {
            Verdict::Neutral => agent.streaks,
            Verdict::Progress => Streaks::default(),
            Verdict::Replanned => Streaks { without_progress: without_progress + 1, ..Streaks::default() },
            Verdict::Fruitless => Streaks {
                fruitless: fruitless + 1,
                without_progress: without_progress + 1,
                backoff_until: (fruitless >= 1)
                    .then(|| at + self.charter.policy.backoff.doubled(fruitless - 1, BACKOFF_CEILING)),
            },
        };
    }
}

fn remember_turn(card: &mut Card, EndedTurn { report, .. }: &EndedTurn, handoff: Option<&Handoff>, revision: u64) {
    if report.verdict == Verdict::Fruitless {
        card.queued = revision;
    }
    if let (Ending::Expired, Spec::Todo(terms)) = (report.ending, &mut card.spec) {
        terms.assignee.take_if(|assignee| *assignee == report.agent);
    }
    let past = card.past_mut();
    if report.route == Route::Deliver {
        past.evidence.extend(report.evidence.iter().map(|reference| Digest::of(reference.trim())));
    }
    if report.verdict == Verdict::Progress {
        past.authors.insert(report.agent.clone());
    }
    if report.failure.is_some() || report.verdict == Verdict::Progress {
        past.failure.clone_from(&report.failure);
    }
    if handoff.is_some() {
        past.handoff = handoff.cloned();
    }
}

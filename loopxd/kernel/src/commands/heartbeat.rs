//! The schedule for hosts that have their own timer: a ladder that slows down while nothing changes.

use loopx_proto::{
    AckSchedule, Actor, Decision, Dur, ErrorCode, Heartbeat, QuotaState, Reason, Refusal, Route, Written,
};

use crate::{Command, Event, Result, Tx, decision::Match, state::Beat};

impl Command for Heartbeat {
    type Reply = Decision;
    const ON_DAMAGED: bool = true;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Decision> {
        tx.by = Actor::Agent;
        let (goal, now) = (tx.goal(), tx.now());
        let asker = tx.view().asker(&self.agent, &self.capabilities)?;
        let matched = asker.decide();
        if goal.is_damaged() {
            return Ok(asker.render(&matched));
        }
        let old = goal.agents[&self.agent].beat.as_ref();

        // A host that is told to stop drops its timer, so what it had applied is forgotten too.
        let beat = (matched.route() != Route::Stop).then(|| {
            let target = matched.card.or_else(|| matched.resume.as_ref()?.ids.first().copied());
            let (first, last) = ladder(&matched);
            let same = old.filter(|old| (old.reason, old.target) == (matched.reason, target));
            let step = same.map_or(0, |old| old.step + u32::from(first.doubled(old.step, last) < last));
            let due = matched.resume.iter().filter_map(|resume| resume.at).chain(goal.next_timer()).min();
            let minutes_until_due = due.map(|due| Dur::minutes((due.since(now).0 / 60_000).max(1)));
            let interval = first.doubled(step, last).min(minutes_until_due.unwrap_or(last));
            let proposal = old.filter(|old| old.interval == interval).map_or(goal.revision + 1, |old| old.proposal);
            Beat {
                at: now,
                reason: matched.reason,
                target,
                step,
                interval,
                proposal,
                applied: old.and_then(|old| old.applied),
            }
        });
        // An early tick that changes nothing is not worth a line in the log.
        let news = match (old, &beat) {
            (Some(old), Some(new)) => {
                Beat { at: old.at, ..new.clone() } != *old || now.since(old.at).0 >= new.interval.0 / 2
            }
            (old, new) => old.is_some() != new.is_some(),
        };
        if news {
            tx.emit(Event::Heartbeat { agent: self.agent.clone(), beat: beat.clone() });
        }

        let mut decision = tx.view().decision(&self.agent, &self.capabilities)?;
        if let Some(beat) = beat {
            let hint = &mut decision.scheduler_hint;
            (hint.interval, hint.rrule) = (Some(beat.interval), Some(rrule(beat.interval)));
            (hint.proposal_id, hint.ack_needed) = (Some(proposal_id(&beat)), Some(beat.applied != Some(beat.interval)));
        }
        Ok(decision)
    }
}

/// The first and the last rung.
fn ladder(matched: &Match) -> (Dur, Dur) {
    let (first, last) = match (matched.state, matched.reason) {
        (QuotaState::Eligible, _) | (_, Reason::TurnInProgress | Reason::ClosingCheck) => (3, 10),
        (_, Reason::PeerHasWork) => (10, 60),
        (_, Reason::MonitorPending) => (15, 60),
        _ => (30, 120),
    };
    (Dur::minutes(first), Dur::minutes(last))
}

fn rrule(interval: Dur) -> String {
    format!("FREQ=MINUTELY;INTERVAL={}", interval.0 / 60_000)
}

fn proposal_id(beat: &Beat) -> String {
    format!("p{}", beat.proposal)
}

impl Command for AckSchedule {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        let beat = tx.goal().agent(&self.agent)?.beat.as_ref().filter(|beat| proposal_id(beat) == self.proposal_id);
        let &Beat { interval, applied, .. } = beat.ok_or_else(|| {
            Refusal::new(ErrorCode::RevisionConflict, "proposal_id is not that of the latest proposal")
                .hint("Send a heartbeat, and apply the proposal that it returns.")
        })?;
        let parts = |rule: &str| {
            let rule = rule.trim().to_ascii_uppercase();
            crate::draft::sorted(rule.trim_start_matches("RRULE:").split_terminator(';').map(str::to_owned))
        };
        if parts(&self.applied_rrule) != parts(&rrule(interval)) {
            return Err(Refusal::invalid(format!("applied_rrule is not the proposed {}", rrule(interval)))
                .hint("Apply that rule first. If the host cannot, leave the proposal unacknowledged."));
        }
        if applied != Some(interval) {
            tx.by = Actor::Agent;
            tx.emit(Event::ScheduleApplied { agent: self.agent, interval });
        }
        tx.written()
    }
}

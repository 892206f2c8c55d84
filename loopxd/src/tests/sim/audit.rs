//! What must hold between steps: the engine's answers against the oracle's, and nothing overdue.

use futures_util::FutureExt;
use loopx_kernel::{Job, Record, Stream, Subject};
use loopx_proto::{AgentId, Decision, GatePurpose, GoalId, MachineId, QuotaState, Reason, Route, SchedulerAction};

use super::{
    jobs,
    model::{Card, Life, Model, micros},
    oracle::{Oracle, Ruling},
    rules,
    run::Run,
    stored::{Cover, Event},
};
use crate::{clock::Now, store::SHARED_STREAM};

impl Run<'_> {
    /// Holds each new record to the rules, and takes it into the model.
    pub(super) fn read_log(&mut self) {
        let (appended, now) = (std::mem::take(&mut self.store.disk().appended), self.clocks.now());
        for (cursor, entry) in appended {
            if self.traces {
                println!("{cursor} {} {}", entry.stream, entry.json);
            }
            self.log_hash.update(entry.stream.as_bytes()).update(&entry.checksum.to_le_bytes());
            self.tally.records += 1;
            assert!(now.time >= self.model.history.time, "the log's time went backwards");
            (self.model.history.cursor, self.model.history.time) = (cursor, now.time);
            if entry.stream == SHARED_STREAM {
                self.model.take_shared(serde_json::from_str(&entry.json).unwrap());
                self.replay.take(None, &entry);
            } else if let Ok(goal) = entry.stream.parse::<GoalId>() {
                let record: Record<Event> = serde_json::from_str(&entry.json).unwrap();
                assert_eq!(record.at, now.time, "a record has the wrong time");
                rules::check(&self.model, &goal, &record, now);
                self.tally.note(&record.event);
                self.model.take(&goal, record);
                self.replay.take(Some(&goal), &entry);
            }
        }
    }

    /// Ends a step. It looks at every agent of every goal.
    pub(super) fn audit(&mut self) {
        self.tally.steps += 1;
        // What the timer and other daemons' notifications would do: one round to catch up, and one for what is due.
        for _ in 0..2 * usize::from(self.machine.name.is_some()) {
            self.machine.engine.catch_up();
            self.machine.run();
        }
        self.read_log();
        let goals = self.model.goals.iter();
        let askers: Vec<(_, Vec<_>)> =
            goals.map(|(id, goal)| (id.clone(), goal.agents.keys().cloned().collect())).collect();
        let seen = self.machine.look(move |state| {
            let goals = askers.iter().map(|(goal, agents)| {
                let view = state.view(goal).expect("a goal is lost");
                (view.goal.revision(), agents.iter().map(|agent| view.decision(agent, &[]).unwrap()).collect())
            });
            (state.now, state.cursor, state.kernel.goals().count(), goals.unzip())
        });
        let (now, cursor, count, (revisions, decisions)): (_, _, _, (Vec<u64>, Vec<Vec<Decision>>)) = seen.unwrap();
        self.read_log();
        let (model, history) = (&self.model, &self.model.history);
        assert_eq!(now, self.clocks.now(), "the engine's time is wrong");
        assert!(
            (cursor, count) == (history.cursor, model.goals.len())
                && model.goals.keys().map(|id| history.revisions[id]).eq(revisions),
            "the engine's state is not the log's"
        );
        let here = self.machine.name.clone();
        self.machine.assert_published(cursor, here.as_ref().and(history.deleted.values().max()).copied().unwrap_or(0));

        let oracles: Vec<_> = model.goals.keys().map(|id| Oracle::new(model, id, now)).collect();
        let weights = weights(model, &oracles);
        let (least, most) = weights.iter().fold((0, 0), |sum, weight| (sum.0 + weight.0, sum.1 + weight.1));
        for (((id, oracle), decisions), own) in model.goals.keys().zip(&oracles).zip(&decisions).zip(weights) {
            for found in decisions {
                self.tally.rows[usize::from(decision(oracle, found, least - own.0..=most - own.1)) - 1] += 1;
                self.tally.reasons.insert(found.reason);
            }
            settled(oracle, now);
            let jobs = self.machine.jobs.get(id).map_or(&[][..], Vec::as_slice);
            jobs.iter().for_each(|job| jobs::assert_allowed(oracle.goal, job));
            if !model.homeless.contains(id) {
                agenda(model, oracle, here.as_ref(), decisions, jobs);
            }
            for turn in oracle.goal.turns.values().filter(|turn| turn.supervised || turn.filed) {
                let on = turn.machine.as_ref();
                assert!(on.is_none_or(|on| model.serves(on, oracle.goal)), "a turn waits for a machine that is gone");
                let hosted = self.others.iter().chain([&self.machine]).any(|it| it.work.has_host(id, turn.revision));
                assert!(hosted || turn.filed || on.is_some_and(|on| !self.is_running(on)), "a hosted turn has no host");
            }
        }
        self.machine.waiters.retain_mut(|(goal, agent, woken)| {
            let waits = woken.now_or_never().is_none();
            let found = decisions.iter().flatten().find(|it| it.goal == *goal && it.agent == *agent);
            let over = found.is_none_or(|it| matches!(it.quota.state, QuotaState::Eligible | QuotaState::Terminal));
            assert!(!(waits && over), "a waiting agent was not woken: {found:?}");
            waits
        });
        (self.decisions, self.audited_at, self.audited_cursor) = (decisions, now.time, cursor);
        self.forget_answers();
    }
}

/// Returns the row. `rivals` runs from the weight of the other goals that want the daemon-wide budget now to that of
/// all others, since a goal gives up its share only when the engine next looks at it.
fn decision(oracle: &Oracle<'_>, found: &Decision, rivals: std::ops::RangeInclusive<u64>) -> u8 {
    let rule = |rivals| oracle.rule((&found.agent).into(), rivals);
    let Some(ruling) = rivals.clone().map(rule).find(|ruling| agree(ruling, found)) else {
        panic!("the decision differs from the oracle's\n{found:?}\n{:?}\n{:#?}", rule(*rivals.start()), oracle.goal);
    };
    let quota = &found.quota;
    let spent = [quota.turns, quota.slots_spent, quota.tokens, quota.cost_usd.map_or(0, micros)];
    assert_eq!(spent, oracle.spent(), "the ledger differs from the run's own");

    let runs = quota.state == QuotaState::Eligible;
    let asks = oracle.goal.cards.iter().any(Card::is_question);
    assert!(
        found.should_run == runs
            && found.resume.is_none() == runs
            && (found.scheduler_hint.action == SchedulerAction::RunNow) == runs
            && found.normal_delivery_allowed == (found.route == Route::Deliver)
            && found.capability_gate.is_some() == (found.reason == Reason::CapabilityMissing)
            && found.interaction_contract.user_channel.action_required == asks,
        "a decision's fields disagree: {found:?}"
    );
    ruling.row
}

fn agree(ruling: &Ruling, found: &Decision) -> bool {
    let card = found.todo.as_ref().map(|todo| todo.id);
    let names_its_cards = match &found.resume {
        Some(resume) if ruling.state == QuotaState::Throttled => resume.at == ruling.lifts,
        Some(resume) => {
            ruling.cards.is_empty() || !resume.ids.is_empty() && resume.ids.iter().all(|id| ruling.cards.contains(id))
        }
        None if ruling.row == 9 => card == ruling.cards.first().copied(),
        None => card.map_or(ruling.cards.is_empty(), |id| ruling.cards.contains(&id)),
    };
    (ruling.state, ruling.route, ruling.reason) == (found.quota.state, found.route, found.reason) && names_its_cards
}

/// What follows by itself has followed.
fn settled(oracle: &Oracle<'_>, now: Now) {
    let goal = oracle.goal;
    for (agent, turn) in goal.turns.iter().filter(|(_, turn)| !turn.filed) {
        assert!(turn.expires_at > now.time, "a turn is live after its lease's end");
        assert!(!turn.supervised || !goal.agents[agent].paused && !oracle.is_paused(), "a host runs on in a pause");
    }
    assert!(goal.cards.iter().all(|card| !card.rejected), "a card is open that the owner rejected");
    if goal.life != Life::Open {
        assert!(goal.cards.is_empty() && goal.turns.is_empty(), "a goal that has ended has work");
    } else if !goal.is_closing() {
        let asks = |cover, purpose| goal.cards.iter().any(|card| card.gate() == Some((&cover, purpose)));
        for (id, _) in goal.agents.iter().filter(|(_, agent)| agent.streaks.without_progress >= 5) {
            assert!(asks(Cover::Agent(id.clone()), GatePurpose::Stall), "a stalled agent has no gate");
        }
        let unverified = goal.unverified >= goal.charter.policy.unverified_turns;
        assert!(!unverified || asks(Cover::Global, GatePurpose::UnverifiedTurns), "a busy loop has no gate");
    }
}

/// The supervisor `here` has been told of each host to start and each check to run, and of none that is another's.
fn agenda(model: &Model, oracle: &Oracle<'_>, here: Option<&MachineId>, decisions: &[Decision], jobs: &[Job]) {
    let goal = oracle.goal;
    let is_here = |machine: Option<&MachineId>| machine == here && here.is_none_or(|here| model.serves(here, goal));
    let runs = is_here(goal.runner.as_ref());
    assert!(runs || jobs.iter().all(|job| matches!(job, Job::Verify(_) | Job::TakeOver(_))), "two machines run a goal");
    let vacant = goal.life == Life::Open && goal.runner.as_ref().is_none_or(|runner| !model.serves(runner, goal));
    let takes_over = jobs.iter().any(|job| matches!(job, Job::TakeOver(_)));
    assert_eq!(
        takes_over,
        vacant && here.is_some_and(|here| model.serves(here, goal)),
        "a takeover is wrong or missing"
    );

    let hosted = |agent: &AgentId| runs && goal.agents[agent].profile.host.is_some();
    for found in
        decisions.iter().filter(|it| it.should_run && hosted(&it.agent) && it.reason != Reason::CapabilityMissing)
    {
        assert!(
            jobs.contains(&Job::Turn(found.agent.clone())),
            "a hosted agent has work and is not started: {found:?}"
        );
    }
    let mut subjects = jobs.iter().filter_map(|job| if let Job::Verify(job) = job { Some(job.subject) } else { None });
    if !oracle.is_paused() && goal.life == Life::Open {
        for (_, turn) in goal.turns.iter().filter(|(agent, turn)| turn.filed && !goal.agents[*agent].paused) {
            let checks = subjects.clone().any(|it| it == Subject::Turn(turn.revision));
            let should = is_here(turn.machine.as_ref().or(goal.runner.as_ref()));
            assert_eq!(checks, should, "a receipt is not being checked where its work is");
        }
        assert!(
            !runs || !goal.is_closing() || subjects.any(|it| matches!(it, Subject::Closing(_))),
            "a goal fails to close"
        );
    }
}

/// The weights of the goals that want the daemon-wide budget, and of those that might.
fn weights(model: &Model, oracles: &[Oracle<'_>]) -> Vec<(u64, u64)> {
    let weigh = |oracle: &Oracle<'_>| match model.budget {
        Some(_) if oracle.goal.life == Life::Open => {
            (oracle.claim_on_shared_budget(), oracle.goal.charter.policy.weight.into())
        }
        _ => (0, 0),
    };
    oracles.iter().map(weigh).collect()
}

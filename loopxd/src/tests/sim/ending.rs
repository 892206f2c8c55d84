//! The owner leaves. Each goal has to come to rest: closed, or waiting for something that is named.

use loopx_kernel::Job;
use loopx_proto::{Actor, Decision, Dur, QuotaState, Reason};

use super::{agents, call::Call, model::Life, owner, run::Run};

/// Far more than any run takes whose brakes hold.
const MOST_STEPS: u64 = 20_000;

impl Run<'_> {
    /// The owner comes back a few times, answers what is asked, and leaves again.
    pub(super) fn wind_down(&mut self) {
        while let Some(goal) = self.model.homeless.first().cloned() {
            self.bring_home(&goal);
            self.audit();
        }
        // One machine is left with all the goals.
        while !self.others.is_empty() {
            self.lose_another_machine();
        }
        self.end_dead_leases();
        self.audit();
        while let Some((id, _)) =
            self.model.goals.iter().find(|(_, goal)| self.machine.name.iter().any(|it| !goal.joined.contains(it)))
        {
            self.send(owner::join(id, self.directory, false));
        }
        self.come_to_rest();
        for _ in 0..self.dice.rng.u8(..3) {
            for id in Vec::from_iter(self.model.goals.keys().cloned()) {
                for _ in 0..4 {
                    if let Some(call) = owner::answer(&mut self.dice, &id, &self.model.goals[&id]) {
                        self.send(call);
                    }
                }
            }
            self.come_to_rest();
        }
    }

    fn send(&mut self, call: Call) {
        let call = self.keyed(call);
        self.exchange(vec![call]);
        self.audit();
    }

    fn pass(&mut self, time: Dur) {
        // A crash meanwhile may take the log's time back to that of its last record.
        let end = self.clocks.now().time + time;
        while self.clocks.now().time < end {
            self.clocks.pass(end.since(self.clocks.now().time));
            self.exchange(Vec::new());
            self.audit();
        }
    }

    fn come_to_rest(&mut self) {
        let first = self.tally.steps;
        loop {
            assert!(self.tally.steps - first < MOST_STEPS, "a goal never comes to rest: {:#?}", self.model.goals);
            let now = self.clocks.now().time;
            let turns = self.model.goals.values().flat_map(|goal| goal.turns.values());
            let expiries = turns.filter(|turn| !turn.filed).map(|turn| turn.expires_at);
            let throttled = self.decisions.iter().flatten().filter(|it| it.quota.state == QuotaState::Throttled);
            let next = throttled.filter_map(|decision| decision.resume.as_ref()?.at).chain(expiries).min();
            match (self.next_work(), next) {
                (Some(call), _) => self.send(call),
                (None, Some(next)) => self.pass(next.since(now)),
                (None, None) => break,
            }
        }
        self.decisions.clone().iter().flatten().for_each(|decision| self.assert_named(decision));

        // No goal waits for ever without its owner being told.
        let before: Vec<_> = self.model.goals.values().map(|goal| goal.turns.len()).collect();
        self.pass(Dur::hours(24));
        for (goal, turns) in self.model.goals.values().zip(before) {
            let waits = goal.life == Life::Open && goal.paused_by != Some(Actor::Owner) && goal.turns.len() == turns;
            assert!(
                !waits || goal.told_idle,
                "a goal has stood still for a day, and its owner was not told: {goal:#?}"
            );
        }
    }

    /// Probes, and checks of a provider that is not ready, may go on for ever.
    fn next_work(&mut self) -> Option<Call> {
        while !self.machine.work.stints.is_empty() || !self.machine.work.queue.is_empty() {
            if let Some(call) = self.next_report() {
                return Some(call);
            }
        }
        let jobs = self.machine.jobs.iter().flat_map(|(goal, jobs)| jobs.iter().map(move |job| (goal, job)));
        if let Some((goal, job)) = self.dice.pick(jobs.filter(|(_, job)| !matches!(job, Job::Probe(_)))) {
            return self.perform(&goal.clone(), job.clone());
        }
        let external = |it: &&Decision| self.model.goals[&it.goal].agents[&it.agent].profile.host.is_none();
        let ready = self.dice.pick(self.decisions.iter().flatten().filter(|it| it.should_run).filter(external))?;
        Some(agents::claim_any(&ready.goal, &ready.agent))
    }

    fn assert_named(&mut self, decision: &Decision) {
        let goal = &self.model.goals[&decision.goal];
        let named = decision.resume.as_ref().is_some_and(|resume| !resume.ids.is_empty());
        let is_put_off = |agent| goal.turns.get(agent).is_some_and(|turn| turn.filed) && goal.agents[agent].paused;
        let rests = match decision.reason {
            Reason::NoFollowup | Reason::Cancelled | Reason::Paused => true,
            Reason::GateOpen | Reason::BlockerOpen | Reason::UserActionOpen => {
                named && decision.interaction_contract.user_channel.action_required
            }
            Reason::MonitorPending | Reason::TimePending | Reason::PoolFull => named,
            // No host is started for it, and the owner has been told.
            Reason::CapabilityMissing => {
                decision.todo.as_ref().and_then(|todo| goal.card(todo.id)).unwrap().told_missing
            }
            // The check of a paused peer's receipt waits for the owner to resume that peer.
            Reason::PeerHasWork => goal.agents.keys().any(is_put_off),
            _ => false,
        };
        assert!(rests, "an agent waits for nothing that will come: {decision:?}\n{goal:#?}");
        self.tally.endings.insert(decision.reason);
    }
}

//! One seed's run: what happens at each step.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use futures_util::{FutureExt, TryFutureExt};
use loopx_kernel::Job;
use loopx_proto::{Actor, Decision, Dur, GoalId, Key, MachineId, Renew, Time};

use super::{
    agents,
    call::{Answer, Call},
    clocks::Clocks,
    dice::{Dice, name},
    jobs,
    machine::Machine,
    model::Model,
    owner,
    replay::Replay,
    tally::Tally,
    upsets::{MACHINES, boot},
};
use crate::store::Memory;

pub(super) struct Run<'a> {
    pub(super) dice: Dice,
    pub(super) clocks: Clocks,
    pub(super) store: Memory,
    /// The one that the next call goes to.
    pub(super) machine: Machine,
    /// Those that share the log with it. They catch up when their turn comes.
    pub(super) others: Vec<Machine>,
    pub(super) model: Model,
    pub(super) replay: Replay,
    pub(super) directory: &'a Path,
    goals: Vec<GoalId>,
    /// How often this run does each kind of thing.
    habits: Vec<Act>,
    /// One commit in this many fails.
    pub(super) reliability: u32,
    /// By key: each keyed write's first answer, and the log's cursor at the time.
    pub(super) answered: BTreeMap<String, (Call, Answer, u64)>,
    /// The effects that have happened in the world outside.
    pub(super) outside: BTreeSet<Key>,
    /// Each goal's, after the last step.
    pub(super) decisions: Vec<Vec<Decision>>,
    pub(super) audited_at: Time,
    pub(super) audited_cursor: u64,
    pub(super) log_hash: blake3::Hasher,
    pub(super) tally: &'a mut Tally,
    pub(super) traces: bool,
}

#[derive(Clone, Copy)]
enum Act {
    Plan,
    Answer,
    Govern,
    Approach,
    Finish,
    Cheat,
    Job,
    Retry,
    Batch,
    Wait,
    Time,
    Upset,
}

/// Each act, and the least and most weight that a run gives it.
const HABITS: [(Act, usize, usize); 12] = [
    (Act::Plan, 2, 14),
    (Act::Answer, 4, 20),
    (Act::Govern, 1, 6),
    (Act::Approach, 10, 30),
    (Act::Finish, 20, 50),
    (Act::Cheat, 0, 5),
    (Act::Job, 10, 40),
    (Act::Retry, 1, 4),
    (Act::Batch, 0, 12),
    (Act::Wait, 0, 4),
    (Act::Time, 6, 16),
    (Act::Upset, 1, 2),
];

impl<'a> Run<'a> {
    /// It keeps its goals' empty project directories in `directory`.
    pub(super) fn new(seed: u64, directory: &'a Path, tally: &'a mut Tally, traces: bool) -> Self {
        let (mut dice, clocks, store) = (Dice::new(seed), Clocks::new(), Memory::default());
        let habits = HABITS.iter().flat_map(|&(act, least, most)| vec![act; dice.rng.usize(least..=most)]).collect();
        let goals: Vec<GoalId> = ["one", "two", "three"][..dice.rng.usize(1..=3)].iter().map(|id| name(id)).collect();
        let _ = std::fs::remove_dir_all(directory);
        goals.iter().for_each(|goal| std::fs::create_dir_all(directory.join(goal.as_str())).unwrap());
        let first: Option<MachineId> = dice.maybe(4, |_| name(MACHINES[0]));
        let model = Model { up: first.iter().cloned().collect(), ..Model::default() };
        store.disk().up.clone_from(&model.up);
        Self {
            machine: boot(first, &store, &clocks, directory),
            others: Vec::new(),
            reliability: dice.among([40, 200, 1_000]),
            dice,
            clocks,
            store,
            model,
            replay: Replay::default(),
            directory,
            goals,
            habits,
            answered: BTreeMap::new(),
            outside: BTreeSet::new(),
            decisions: Vec::new(),
            audited_at: Time(0),
            audited_cursor: 0,
            log_hash: blake3::Hasher::new(),
            tally,
            traces,
        }
    }

    fn habit(&mut self) -> Act {
        self.habits[self.dice.rng.usize(..self.habits.len())]
    }

    /// One thing happens, and then everything is checked.
    pub(super) fn step(&mut self) {
        if self.dice.one_in(4) {
            self.switch_machines();
        }
        while !self.try_something() {}
        self.audit();
    }

    fn try_something(&mut self) -> bool {
        match self.habit() {
            Act::Time => self.move_clocks(),
            Act::Upset => return self.upset(),
            Act::Wait => return self.wait().is_some(),
            Act::Batch => {
                let (mut calls, size) = (Vec::new(), self.dice.rng.usize(2..8));
                while calls.len() < size {
                    let act = self.habit();
                    calls.extend(self.call(act));
                }
                // A client that is impatient, and a reader in the midst of the writes.
                calls.extend(self.dice.pick(&calls).filter(|call| call.by != Actor::Daemon).cloned());
                calls.push(Call::read("cursor", |engine| engine.look(|state| Ok(state.cursor))));
                self.dice.rng.shuffle(&mut calls);
                self.exchange(calls);
            }
            act => {
                let Some(call) = self.call(act) else { return false };
                self.exchange(vec![call]);
            }
        }
        true
    }

    fn call(&mut self, act: Act) -> Option<Call> {
        let id = self.dice.rng.choice(&self.goals)?.clone();
        let (dice, wall) = (&mut self.dice, self.clocks.wall);
        let call = match (act, self.model.goals.get(&id)) {
            (Act::Retry, _) => return dice.pick(self.answered.values()).map(|(call, ..)| call.clone()),
            (Act::Finish, _) => self.next_report()?,
            (Act::Job, _) => self.any_job(&id)?,
            (_, None) if self.model.homeless.contains(&id) => return None,
            (_, None) => owner::create(dice, &id, self.directory),
            (Act::Govern, Some(_)) if self.machine.name.is_some() && dice.one_in(3) => {
                owner::join_or_leave(dice, &id, self.directory)
            }
            (Act::Plan, Some(goal)) => owner::plan(dice, &id, goal, wall)?,
            (Act::Answer, Some(goal)) => owner::answer(dice, &id, goal)?,
            (Act::Govern, Some(_)) => owner::govern(dice, &self.model, &id)?,
            (Act::Approach, Some(goal)) => agents::approach(dice, &id, goal),
            (Act::Cheat, Some(goal)) => agents::cheat(dice, &id, goal, wall),
            (Act::Batch | Act::Wait | Act::Time | Act::Upset, _) => return None,
        };
        Some(self.keyed(call))
    }

    /// The next call of an agent at work.
    pub(super) fn next_report(&mut self) -> Option<Call> {
        let work = &mut self.machine.work;
        if work.queue.is_empty() && !work.stints.is_empty() {
            let index = self.dice.rng.usize(..work.stints.len());
            if !work.stints[index].hosted && self.dice.one_in(10) {
                return Some(Call::new(Actor::Agent, Renew { turn: work.stints[index].envelope.turn.id.clone() }));
            }
            let mut stint = work.stints.swap_remove(index);
            let effect = stint.envelope.authority.effect.as_ref();
            stint.applied = effect.is_some_and(|effect| self.outside.contains(&effect.request.idempotency_key));
            let (goal, now) = (self.model.goals.get(&stint.envelope.goal)?, self.model.history.time);
            work.queue.extend(agents::finish(&mut self.dice, &stint, goal, now, self.clocks.wall));
        }
        work.queue.pop_front()
    }

    fn any_job(&mut self, id: &GoalId) -> Option<Call> {
        if let Some((id, job)) = self.machine.work.slow_jobs.pop_if(|_| self.dice.one_in(8)) {
            return self.perform(&id, job);
        }
        let job = self.dice.rng.choice(self.machine.jobs.get(id)?)?.clone();
        if matches!(job, Job::Verify(_) | Job::Probe(_)) && self.machine.work.slow_jobs.len() < 3 && self.dice.one_in(8)
        {
            self.machine.work.slow_jobs.push((id.clone(), job));
            return None;
        }
        self.perform(id, job)
    }

    pub(super) fn perform(&mut self, id: &GoalId, job: Job) -> Option<Call> {
        // As the supervisor does, it asks whose the goal is before it starts a host.
        let goal = self
            .model
            .goals
            .get_mut(id)
            .filter(|goal| !matches!(job, Job::Turn(_)) || goal.runner == self.machine.name)?;
        Some(jobs::perform(&mut self.dice, id, goal, job, &self.outside))
    }

    fn wait(&mut self) -> Option<()> {
        let waits = self.decisions.iter().flatten().filter(|decision| !decision.should_run);
        let Decision { goal, agent, .. } = self.dice.pick(waits).filter(|_| self.machine.waiters.len() < 6)?;
        let waiter = agent.clone();
        let woken = self.machine.engine.park(goal.clone(), move |view, again| view.awaited(&waiter, &[], again));
        self.machine.waiters.push((goal.clone(), agent.clone(), woken.map_ok(Answer::from).boxed_local()));
        self.machine.run();
        Some(())
    }

    fn move_clocks(&mut self) {
        let (dice, now, wall) = (&mut self.dice, self.clocks.now().time, self.clocks.wall);
        match dice.rng.u8(..64) {
            0 | 1 => {
                self.tally.count("sleep");
                self.clocks.set_wall(wall + dice.minutes(3 * 24 * 60));
            }
            // On a shared log the clock is the database's, which no run sets back.
            2 | 3 if self.machine.name.is_none() => {
                self.tally.count("clock set back");
                self.clocks.set_wall(wall - dice.minutes(24 * 60));
            }
            // To the very moment at which something changes, or to the one before.
            4..=19 => {
                let times = self.decisions.iter().flatten().filter_map(|decision| decision.resume.as_ref()?.at);
                let time = dice.pick(times).unwrap_or(now) - Dur(dice.rng.u64(..2));
                self.clocks.pass(time.since(now));
            }
            20..=27 => self.clocks.pass(dice.minutes(300)),
            _ => self.clocks.pass(Dur(dice.rng.u64(..Dur::minutes(10).0))),
        }
        // A write may be the first to see the new time.
        let act = self.habit();
        let call = self.dice.one_in(4).then(|| self.call(act)).flatten();
        self.exchange(Vec::from_iter(call));
    }
}

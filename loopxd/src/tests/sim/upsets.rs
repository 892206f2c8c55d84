//! What befalls daemons and their machines: restarts, deaths, lost leases and lost directories.

use std::{mem, path::Path};

use loopx_proto::{Dur, GoalId, Home, MachineId, Time};

use super::{clocks::Clocks, dice::name, machine::Machine, run::Run};
use crate::{goal_files::GoalFiles, store::Memory};

pub(super) const MACHINES: [&str; 3] = ["desk", "laptop", "server"];

pub(super) fn boot(name: Option<MachineId>, store: &Memory, clocks: &Clocks, directory: &Path) -> Machine {
    let home = Home::at(directory.join(name.as_ref().map_or("home", MachineId::as_str))).unwrap();
    let store = name.map_or_else(|| store.clone(), |name| store.shared_by(name, clocks.shown.clone()));
    Machine::start(store, clocks.shown.clone(), GoalFiles::new(&home))
}

impl Run<'_> {
    /// False if nothing happened.
    pub(super) fn upset(&mut self) -> bool {
        if let Some(goal) = self.model.homeless.first().cloned() {
            self.bring_home(&goal);
            return true;
        }
        let is_shared = self.machine.name.is_some();
        match self.dice.rng.u8(..12) {
            0 | 1 => {
                let live = self.machine.look(|state| state.kernel.clone()).unwrap();
                self.read_log();
                self.replay.assert_equals(&live, false);
                if self.dice.one_in(2) {
                    self.machine.stop();
                }
                self.restart();
            }
            2 | 3 => {
                let engine = self.machine.engine.clone();
                self.machine.finish(engine.take_snapshots());
            }
            4 => self.machine.subscribe(),
            5 if !is_shared => {
                let Some(goal) = self.dice.pick(self.model.goals.keys()).cloned() else { return false };
                std::fs::remove_dir(self.directory.join(goal.as_str())).unwrap();
                self.model.homeless.insert(goal);
            }
            5 | 6 if !self.others.is_empty() => self.lose_another_machine(),
            7 | 8 if is_shared => self.end_dead_leases(),
            9.. if is_shared => {
                let machine = name(self.dice.among(MACHINES));
                if self.is_running(&machine) {
                    return false;
                }
                self.model.up.insert(machine.clone());
                let before = self.start(Some(machine));
                self.others.push(before);
            }
            _ => return false,
        }
        true
    }

    /// Nothing tells the daemon, which has five seconds to notice.
    pub(super) fn bring_home(&mut self, goal: &GoalId) {
        std::fs::create_dir(self.directory.join(goal.as_str())).unwrap();
        self.model.homeless.remove(goal);
        self.clocks.pass(Dur::seconds(5));
        self.exchange(Vec::new());
    }

    pub(super) fn restart(&mut self) {
        self.tally.count("restart");
        self.machine.kill();
        let downtime = self.dice.maybe(3, |dice| dice.minutes(600)).unwrap_or_default();
        self.clocks.pass(downtime);
        self.clocks.restart(self.model.history.time);
        self.mend_store();
        if self.dice.one_in(8) {
            self.store.disk().snapshots.clear();
        }
        let before = self.start(self.machine.name.clone());
        self.machine.work.inherit(before.work);
    }

    /// Returns the machine that calls went to before.
    fn start(&mut self, name: Option<MachineId>) -> Machine {
        self.store.disk().up.clone_from(&self.model.up);
        let before = mem::replace(&mut self.machine, boot(name, &self.store, &self.clocks, self.directory));
        let live = self.machine.look(|state| state.kernel.clone()).unwrap();
        self.read_log();
        self.replay.assert_equals(&live, true);
        before
    }

    pub(super) fn is_running(&self, name: &MachineId) -> bool {
        self.others.iter().chain([&self.machine]).any(|machine| machine.name.as_ref() == Some(name))
    }

    pub(super) fn switch_machines(&mut self) {
        if let Some(other) = self.dice.pick(&mut self.others) {
            mem::swap(other, &mut self.machine);
            self.audited_at = Time(0);
        }
    }

    /// The others know nothing of it until its lease runs out.
    pub(super) fn lose_another_machine(&mut self) {
        self.tally.count("machine lost");
        let lost = self.others.swap_remove(self.dice.rng.usize(..self.others.len()));
        self.machine.work.inherit(lost.work);
    }

    pub(super) fn end_dead_leases(&mut self) {
        self.model.up = self.model.up.iter().filter(|machine| self.is_running(machine)).cloned().collect();
        self.store.disk().up.clone_from(&self.model.up);
    }
}

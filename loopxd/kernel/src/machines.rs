//! Where daemons share the log: which machine has a goal's directory, and which does each part of its work.
//!
//! One machine runs a goal, because its branch and worktrees are on one disk. A daemon that has the log to itself has
//! no name, and does everything.

use std::collections::BTreeSet;

use loopx_proto::{AgentId, JoinedMachine, MachineId, Refusal};

use crate::{Project, Result, View, state::Turn};

/// What the daemon knows of itself and the others. It is not in the log.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Machines {
    pub here: Option<MachineId>,
    /// Those whose leases run.
    pub up: BTreeSet<MachineId>,
    /// After an outage the first to come back has to give the others time, before it takes them for gone.
    pub settled: bool,
}

impl<'a> View<'a> {
    pub fn here(&self) -> Option<&'a MachineId> {
        self.shared.machines.here.as_ref()
    }

    /// This machine, if its owner has joined it to the goal.
    pub(crate) fn joined_as(&self) -> Option<&'a MachineId> {
        self.here().filter(|here| self.outside.consented && self.goal.sites.contains_key(here))
    }

    /// The project as this machine has it, or else as the machine that runs the goal does.
    pub fn project(&self) -> &'a Project {
        self.project_on(self.joined_as())
    }

    pub(crate) fn project_on(&self, machine: Option<&MachineId>) -> &'a Project {
        let machine = machine.or(self.goal.runner.as_ref()).filter(|_| self.here().is_some());
        machine.and_then(|machine| self.goal.sites.get(machine)).unwrap_or(self.goal.project())
    }

    /// `None` on a machine that has not joined the goal.
    pub fn own_project(&self) -> Option<&'a Project> {
        (self.here().is_none() || self.joined_as().is_some()).then(|| self.project())
    }

    /// For whatever reads the project's files or runs a command in it.
    pub fn local_project(&self) -> Result<&'a Project> {
        if let Some(project) = self.own_project() {
            return Ok(project);
        }
        let goal = &self.goal.id;
        Err(Refusal::invalid(format!("this needs the project's files, and this machine has not joined {goal}"))
            .hint(format!("Do it on a machine that has, or run `loopx goal join DIRECTORY -g {goal}` here.")))
    }

    /// The log is shared, and no machine has joined the goal yet.
    pub fn is_unjoined(&self) -> bool {
        self.here().is_some() && self.goal.sites.is_empty() && self.goal.runner.is_none()
    }

    /// It has left the goal or lost its directory, or its lease has run out.
    pub(crate) fn is_gone(&self, machine: &MachineId) -> bool {
        let Machines { here, up, settled } = &self.shared.machines;
        !self.goal.sites.contains_key(machine)
            || self.goal.homeless.contains(machine)
            || *settled && here.as_ref() != Some(machine) && !up.contains(machine)
    }

    pub(crate) fn live_runner(&self) -> Option<&'a MachineId> {
        self.goal.runner.as_ref().filter(|runner| !self.is_gone(runner))
    }

    /// The log is shared, and no machine runs the goal.
    pub(crate) fn is_stranded(&self) -> bool {
        self.here().is_some() && self.live_runner().is_none()
    }

    /// Whether work falls to this machine that belongs to `machine`, or else to the one that runs the goal.
    pub(crate) fn falls_here(&self, machine: Option<&MachineId>) -> bool {
        let machine = machine.or(self.goal.runner.as_ref());
        self.here().is_none() || machine.is_some_and(|machine| self.joined_as() == Some(machine))
    }

    pub fn runs_goal(&self) -> bool {
        self.falls_here(None)
    }

    pub fn runs_agent(&self, agent: &AgentId) -> bool {
        let wanted = self.goal.agents.get(agent).and_then(|agent| agent.profile.machine.as_ref());
        self.falls_here(wanted.filter(|machine| !self.is_gone(machine)))
    }

    pub(crate) fn workspace_of(&self, turn: &Turn) -> String {
        turn.workspace.as_ref().unwrap_or(&self.project_on(turn.machine.as_ref()).directory).clone()
    }

    pub(crate) fn joined_machines(&self) -> Vec<JoinedMachine> {
        let sites = self.goal.sites.iter().filter(|_| self.here().is_some());
        let joined = sites.map(|(machine, project)| JoinedMachine {
            machine: machine.clone(),
            project: project.directory.clone(),
            up: self.shared.machines.up.contains(machine),
            directory_gone: self.goal.homeless.contains(machine),
            runs: self.goal.runner.as_ref() == Some(machine) && !self.goal.homeless.contains(machine),
        });
        joined.collect()
    }
}

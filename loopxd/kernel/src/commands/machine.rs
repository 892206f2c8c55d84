//! Machines joining and leaving a goal, and its work passing from one to another.

use loopx_proto::{Actor, GoalId, LeaveGoal, MachineId, NoticeKind, Refusal, Standing, Written, limits};

use crate::{
    Command, Event, Project, Result, Tx, View,
    state::{Life, Shelf},
    text, validate,
};

/// What a machine must have to go on with a goal that another ran.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Needs {
    /// Of the goal's hosts. Those that lie in the project are relative to it.
    pub programs: Vec<String>,
    /// What the goal's branch has to contain.
    pub on_branch: Option<String>,
    /// Accepted work that has yet to reach the branch.
    pub commits: Vec<String>,
    /// The machine that has the candidates and jobs of its study.
    pub study_on: Option<MachineId>,
}

impl View<'_> {
    pub fn needs(&self) -> Needs {
        let goal = self.goal;
        let elsewhere = |machine: &MachineId| !self.is_gone(machine) && self.here() != Some(machine);
        let profiles =
            goal.agents.values().map(|it| &it.profile).filter(|it| !it.machine.as_ref().is_some_and(elsewhere));
        let programs = profiles.filter_map(|profile| profile.argv()?.into_iter().next());
        Needs {
            programs: crate::draft::sorted(programs.map(|program| self.program_in(".", &program))),
            on_branch: goal.landed.clone(),
            commits: goal.landings.iter().map(|landing| landing.commit.clone()).collect(),
            study_on: goal.runner.clone().filter(|runner| goal.study.is_some() && self.here() != Some(runner)),
        }
    }

    /// This machine has joined a goal that no other runs.
    pub(crate) fn may_take_over(&self) -> bool {
        self.goal.life == Life::Open && self.joined_as().is_some() && self.live_runner().is_none()
    }

    /// A merge, a write to the outside or a host in a worktree would be left on the machine that runs the goal.
    fn require_rest(&self) -> Result<()> {
        let goal = self.goal;
        let Some(runner) = self.live_runner() else { return Ok(()) };
        let mut effects = goal.shelf(Shelf::Standing(Standing::WithProvider)).iter().map(|id| &goal.cards[id]);
        if goal.turns.values().any(|turn| turn.own_worktree)
            || !goal.landings.is_empty()
            || effects.any(|card| card.course.as_ref().is_some_and(|course| course.attempted))
        {
            return Err(Refusal::invalid(format!("{runner} is in the middle of work on {}", goal.id))
                .hint(format!("Run `loopx goal pause -g {}`, try again, and resume it.", goal.id)));
        }
        Ok(())
    }
}

impl Tx<'_> {
    pub(super) fn may_join(&self, project: &Project) -> Result<()> {
        self.require_owner("join a machine to a goal")?;
        validate::within("project", validate::json_size(&project.directory), limits::PATH, "bytes")?;
        validate::within("the goal", self.goal().sites.len(), limits::AGENTS, "machines")?;
        self.libraries.may_link(self.goal().project().home(), project.home())
    }

    /// Does nothing on a log that is not shared.
    pub(super) fn join(&mut self, project: Project) {
        let Some(machine) = self.view().here().cloned() else { return };
        let (goal, stamp) = (self.goal().project().home().to_owned(), (self.now(), self.by));
        self.libraries.link(&goal, project.home(), stamp, &mut self.fact_records);
        (self.outside.consented, self.outside.project_present) = (true, true);
        self.emit(Event::MachineJoined { machine, project });
    }

    pub(super) fn run_here(&mut self) {
        if let Some(machine) = self.view().joined_as().filter(|&here| self.goal().runner.as_ref() != Some(here)) {
            self.emit(Event::RunnerChanged { machine: machine.clone() });
        }
    }

    /// What follows when a machine is gone. The work of its turns is on its disk, so no other can check it.
    pub(crate) fn settle_machines(&mut self) {
        let Some(here) = self.view().here().cloned() else { return };
        // The log alone, as after an import, does not speak for this machine's owner.
        if self.goal().sites.contains_key(&here) && !self.outside.consented {
            self.emit(Event::MachineLeft { machine: here.clone() });
        }
        let present = self.outside.project_present;
        if self.view().joined_as().is_some() && self.goal().homeless.contains(&here) == present {
            self.emit(Event::SiteChecked { machine: here.clone(), present });
        }
        // It is back, so the owner is told again when it next goes.
        if self.goal().told.stranded && self.view().live_runner() == Some(&here) {
            self.emit(Event::RunnerChanged { machine: here });
        }
        let (view, goal) = (self.view(), self.goal());
        let lost = goal.turns.iter().filter(|(_, turn)| {
            (turn.supervised || turn.filed.is_some()) && turn.machine.as_ref().is_some_and(|on| view.is_gone(on))
        });
        for agent in lost.map(|(agent, _)| agent.clone()).collect::<Vec<_>>() {
            self.interrupt(&agent);
        }
        let view = self.view();
        if view.goal.approved && view.goal.sites.keys().all(|machine| view.is_gone(machine)) {
            self.tell_stranded("None that has joined it is up and has its directory. `loopx goal join` adds one.");
        }
    }

    fn tell_stranded(&mut self, cause: &str) {
        let goal = self.goal();
        let has_work = goal.agents.values().any(|agent| agent.profile.host.is_some())
            || !goal.index.probes.is_empty()
            || !goal.providers.is_empty()
            || !goal.landings.is_empty()
            || goal.turns.values().any(|turn| turn.filed.is_some())
            || goal.is_closing() && self.view().closing_verification().is_some();
        if has_work && !goal.told.stranded && self.view().goal_pause().is_none() {
            let ran = goal.runner.as_ref().map(|runner| format!(" since {runner} went")).unwrap_or_default();
            self.tell_owner(NoticeKind::Stranded, None, format!("No machine runs this goal{ran}. {cause}"));
        }
    }
}

/// `joinGoal`, with what the daemon found on disk.
pub struct Join {
    pub goal: GoalId,
    pub project: Project,
    pub run: bool,
    /// What this machine lacks of the goal's [`Needs`].
    pub lacks: Option<String>,
}

impl Command for Join {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.may_join(&self.project)?;
        let view = tx.view();
        let runner = view.live_runner().filter(|&runner| view.here() != Some(runner));
        if let Some(runner) = runner.filter(|_| self.run) {
            view.require_rest()?;
            if let Some(lacks) = &self.lacks {
                return Err(Refusal::invalid(format!("this machine cannot take over: {lacks}"))
                    .hint(format!("Mend that. To go on regardless, first run `loopx goal leave` on {runner}.")));
            }
        }
        let runs = self.run || runner.is_none() && self.lacks.is_none();
        tx.join(self.project);
        if runs {
            tx.run_here();
        }
        tx.written()
    }
}

impl Command for LeaveGoal {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("take a machine off a goal")?;
        let view = tx.view();
        let Some(here) = view.here() else {
            return Err(Refusal::invalid("this daemon shares its goals with no other machine")
                .hint("To stop a goal, pause or cancel it."));
        };
        if !view.goal.sites.contains_key(here) {
            return Err(
                Refusal::invalid(format!("this machine has not joined {}", self.goal)).hint("Nothing was changed.")
            );
        }
        if view.runs_goal() {
            view.require_rest()?;
        }
        tx.emit(Event::MachineLeft { machine: here.clone() });
        tx.written()
    }
}

/// This machine has looked whether it is able to run a goal that no other does.
#[derive(Clone)]
pub struct TakeOver {
    pub goal: GoalId,
    pub needs: Needs,
    pub lacks: Option<String>,
}

impl Command for TakeOver {
    type Reply = ();
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        let view = tx.view();
        let Some(here) = view.here().filter(|_| view.may_take_over() && view.needs() == self.needs).cloned() else {
            return Ok(());
        };
        tx.by = Actor::Daemon;
        match (self.lacks, tx.goal().runner.clone()) {
            (Some(lacks), _) => tx.tell_stranded(&format!("{here} cannot: {}.", text::shorten(&lacks, 1_000))),
            (None, before) => {
                tx.run_here();
                if let Some(before) = before {
                    let text =
                        format!("{before} is gone, so {here} runs this goal now, on its own copy of the project.");
                    tx.tell_owner(NoticeKind::TakenOver, None, text);
                }
            }
        }
        Ok(())
    }
}

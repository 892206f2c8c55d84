//! All streams together, and the two ways in: run a command, or look.

use std::collections::BTreeMap;

use loopx_proto::{Actor, Dur, ErrorCode, FactWritten, GoalId, MachineId, Refusal, Time};

use crate::{
    Archive, Command, Event, FactCommand, FactEvent, FactTx, Goal, Libraries, Machines, Record, Result, Retired,
    Shared, SharedCommand, SharedEvent, Stream, Tx,
    state::{Card, Monitor},
};

/// What the kernel is told of the world.
#[derive(Debug, Clone, Copy)]
pub struct Outside {
    /// The log's time, which never goes backwards.
    pub now: Time,
    /// How far `now` is ahead of the wall clock, after that was set back.
    pub skew: Dur,
    /// The goal's project directory exists, or is not this machine's to have.
    pub project_present: bool,
    /// This machine's own files say that its owner has joined it to the goal.
    pub consented: bool,
}

impl Outside {
    /// The log's time at which the wall clock will show `wall`.
    pub(crate) fn log_time(&self, wall: Time) -> Time {
        wall + self.skew
    }

    pub(crate) fn wall(&self) -> Time {
        self.now - self.skew
    }
}

/// One goal at one moment. Every read is a method of this.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub goal: &'a Goal,
    pub(crate) shared: &'a Shared,
    pub(crate) outside: Outside,
}

/// What a command did. After a refusal the lists are empty.
pub struct Executed<R> {
    pub reply: Result<R>,
    pub records: Vec<Record<Event>>,
    pub shared: Vec<Record<SharedEvent>>,
    /// Each with the name of its project's stream.
    pub facts: Vec<(String, Record<FactEvent>)>,
    /// Each with the revision that closed it.
    pub retired: Vec<(u64, Retired)>,
}

impl<R> Executed<R> {
    fn refused(refusal: Refusal) -> Self {
        Self::with(Err(refusal))
    }

    fn with(reply: Result<R>) -> Self {
        Self { reply, records: Vec::new(), shared: Vec::new(), facts: Vec::new(), retired: Vec::new() }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Kernel {
    goals: BTreeMap<GoalId, Goal>,
    shared: Shared,
    libraries: Libraries,
}

impl Kernel {
    /// Takes in a goal that was read from the store, in place of any that it had.
    pub fn load_goal(&mut self, goal: Goal) {
        self.goals.insert(goal.id.clone(), goal);
    }

    pub fn load_shared(&mut self, shared: Shared) {
        let Shared { contention, machines, .. } = std::mem::take(&mut self.shared);
        self.shared = Shared { contention, machines, ..shared };
        self.shared.contention.version += 1;
    }

    /// This daemon's name, if it shares the log.
    pub fn here(&self) -> Option<&MachineId> {
        self.shared.machines.here.as_ref()
    }

    /// Returns whether that is news.
    pub fn set_machines(&mut self, machines: Machines) -> bool {
        let is_news = self.shared.machines != machines;
        self.shared.machines = machines;
        is_news
    }

    /// Takes in a record that another daemon wrote. False if it does not follow the last.
    pub fn fold(&mut self, id: &GoalId, record: &Record<Event>) -> bool {
        let goal = self.goals.entry(id.clone()).or_insert_with(|| Goal::absent(id.clone()));
        let follows = goal.is_damaged() && record.event != Event::GoalDeleted || goal.follow(record);
        // A probe's schedule is not in the log, so the command that moved it there has to be made good here.
        match record.event {
            Event::CardDue { id } if goal.cards.get(&id).and_then(Card::monitor).is_some_and(Monitor::is_probed) => {
                goal.set_pulse(id, |pulse| pulse.poke(record.at));
            }
            Event::CaseStirred { id } => goal.set_pulse(id, |pulse| pulse.stir(record.at)),
            _ => {}
        }
        follows
    }

    pub fn fold_shared(&mut self, record: &Record<SharedEvent>) -> bool {
        self.shared.follow(record)
    }

    pub fn fold_facts(&mut self, stream: &str, record: &Record<FactEvent>) -> bool {
        self.libraries.fold(stream, record)
    }

    /// Takes in [`crate::Agenda::weight`]. It depends on the time, so it cannot be kept by the fold.
    pub fn set_weight(&mut self, goal: &GoalId, weight: u64) {
        self.shared.contention.set(goal, weight);
    }

    pub fn load_libraries(&mut self, libraries: Libraries) {
        self.libraries = libraries;
    }

    pub fn libraries(&self) -> &Libraries {
        &self.libraries
    }

    pub fn shared(&self) -> &Shared {
        &self.shared
    }

    /// A goal's stream, even if the goal was deleted.
    pub fn stream(&self, id: &GoalId) -> Option<&Goal> {
        self.goals.get(id)
    }

    pub fn streams(&self) -> impl Iterator<Item = &Goal> {
        self.goals.values().filter(|goal| goal.revision > 0)
    }

    pub fn goals(&self) -> impl Iterator<Item = &Goal> {
        self.goals.values().filter(|goal| goal.exists())
    }

    pub fn goal(&self, id: &GoalId) -> Result<&Goal> {
        self.goals.get(id).filter(|goal| goal.exists()).ok_or_else(|| no_goal(id))
    }

    pub fn view<'a>(&'a self, goal: &'a Goal, outside: Outside) -> View<'a> {
        View { goal, shared: &self.shared, outside }
    }

    /// Runs a command and whatever follows from it. `archive` holds what [`Command::lookups`] asked for.
    pub fn execute<C: Command>(
        &mut self,
        command: C,
        by: Actor,
        outside: Outside,
        archive: &Archive,
    ) -> Executed<C::Reply> {
        let id = command.goal().clone();
        if C::CREATES {
            self.goals.entry(id.clone()).or_insert_with(|| Goal::absent(id.clone()));
        }
        let Some(goal) = self.goals.get_mut(&id).filter(|goal| C::CREATES || goal.exists()) else {
            return Executed::refused(no_goal(&id));
        };
        if let Some(damage) = goal.damage.as_ref().filter(|_| !C::ON_DAMAGED) {
            let refusal = Refusal::new(ErrorCode::StoreUnavailable, format!("goal {id} is damaged: {damage}"));
            return Executed::refused(
                refusal.hint(format!("Run `loopx daemon restore BACKUP -g {id}`, or delete the goal.")),
            );
        }
        let executed = Tx::new(goal, &mut self.shared, &mut self.libraries, by, outside, archive).run(command);
        if goal.revision == 0 {
            self.goals.remove(&id);
        }
        executed
    }

    /// `home` is the project's directory, and `archive` holds what [`FactCommand::lookups`] asked for.
    pub fn execute_on_facts(
        &mut self,
        home: &str,
        command: impl FactCommand,
        by: Actor,
        now: Time,
        archive: &Archive,
    ) -> Executed<FactWritten> {
        if let Err(refusal) = self.libraries.sound(home) {
            return Executed::refused(refusal);
        }
        let mut tx =
            FactTx { libraries: &mut self.libraries, goals: &self.goals, home, by, now, archive, records: Vec::new() };
        let reply = command.run(&mut tx);
        Executed { facts: tx.records, ..Executed::with(reply) }
    }

    pub fn execute_shared(&mut self, command: impl SharedCommand, by: Actor, now: Time) -> Executed<()> {
        match command.decide(&self.shared, by) {
            Ok(event) => {
                let record = Record { revision: self.shared.revision + 1, at: now, by, event };
                self.shared.apply(&record);
                Executed { shared: vec![record], ..Executed::with(Ok(())) }
            }
            Err(refusal) => Executed::refused(refusal),
        }
    }
}

fn no_goal(id: &GoalId) -> Refusal {
    Refusal::new(ErrorCode::NotFound, format!("there is no goal {id}"))
        .hint("`loopx goal list` shows the goals, and `loopx start-goal` starts one.")
}

//! Creating, changing, pausing and ending goals.

use loopx_proto::{
    Actor, AgentId, CancelGoal, CreateGoal, DeleteGoal, ErrorCode, GatePurpose, GoalCreated, GoalId, GoalSettings,
    PauseGoal, Refusal, ResumeGoal, UpdateGoal, Written, limits,
};

use crate::{
    Command, Event, Manifest, Project, Result, Tx,
    state::{Charter, Closing, Cover, Life, Profile, Shelf},
    validate,
};

/// `createGoal`, with what the daemon found on disk.
pub struct Create {
    pub params: CreateGoal,
    pub project: Project,
    pub baseline: Manifest,
}

impl Command for Create {
    type Reply = GoalCreated;
    const CREATES: bool = true;
    goal_is!(params.goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<GoalCreated> {
        let CreateGoal { goal, objective, mut settings, .. } = self.params;
        if tx.goal().exists() {
            return Err(Refusal::new(ErrorCode::AlreadyExists, format!("there is already a goal {goal}")));
        }
        if settings.env.is_some() {
            tx.require_owner("give a goal its environment")?;
        }
        let agents = new_agents(tx, std::mem::take(&mut settings.agents))?;
        let charter = amended(Charter { objective, project: self.project.clone(), ..Charter::default() }, settings)?;
        tx.emit(Event::GoalCreated(Box::new(charter)));
        if !self.baseline.0.is_empty() {
            tx.emit(Event::BaselineTaken(self.baseline));
        }
        tx.emit_all(agents);
        if tx.by == Actor::Owner {
            tx.join(self.project);
            tx.run_here();
        }
        tx.settle();
        Ok(GoalCreated { goal, gate: tx.goal().shelf(Shelf::Gates).first().copied() })
    }
}

/// `updateGoal`, with what the daemon found on disk for a new directory or new globs.
pub struct Amend {
    pub params: UpdateGoal,
    pub project: Option<Project>,
    pub baseline: Option<Manifest>,
}

impl Command for Amend {
    type Reply = Written;
    goal_is!(params.goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("change a goal")?;
        let UpdateGoal { objective, mut settings, .. } = self.params;
        let agents = new_agents(tx, std::mem::take(&mut settings.agents))?;
        let new_env = settings.env.is_some();
        let old = &tx.goal().charter;
        let objective = objective.unwrap_or_else(|| old.objective.clone());
        if new_env || self.project.is_some() {
            tx.view().local_project()?;
        }
        // Where machines share the goal, only this one's directory moves.
        let (site, project) = if tx.view().here().is_some() { (self.project, None) } else { (None, self.project) };
        site.iter().try_for_each(|site| tx.may_join(site))?;
        let project = project.unwrap_or_else(|| old.project.clone());
        let new = amended(Charter { objective, project, ..old.clone() }, settings)?;

        let (from, to) = (old.project.directory.clone(), new.project.directory.clone());
        let changes = [
            ("objective", new.objective != old.objective),
            ("acceptance", new.acceptance != old.acceptance),
            ("project", new.project != old.project),
            ("protected", new.protected != old.protected),
            ("budget", new.budget != old.budget),
            ("policy", new.policy != old.policy),
            ("pools", new.pools != old.pools),
            ("setup", new.setup != old.setup),
            ("packs", new.packs != old.packs),
            ("env", new_env),
        ];
        let fields: Vec<_> =
            changes.iter().filter(|(_, changed)| *changed).map(|(field, _)| (*field).to_owned()).collect();
        if !fields.is_empty() {
            tx.emit(Event::GoalAmended { charter: Box::new(new), fields });
            // The start gate shows the checks, so it is asked again with the new ones.
            tx.cancel_gates(&Cover::Global, "the goal was changed", |purpose| purpose == GatePurpose::Start);
        }
        if let Some(baseline) = self.baseline.filter(|baseline| *baseline != tx.goal().baseline) {
            tx.emit(Event::BaselineTaken(baseline));
        }
        tx.move_programs(&from, &to);
        tx.emit_all(agents);
        site.into_iter().for_each(|site| tx.join(site));
        // Closure is derived: it does not outlast the claim that it rested on.
        if tx.goal().life == Life::Closed && tx.goal().no_followup.is_none() {
            tx.emit(Event::GoalReopened);
        }
        tx.written()
    }
}

fn amended(mut charter: Charter, settings: GoalSettings) -> Result<Charter> {
    charter.acceptance = settings.acceptance.unwrap_or(charter.acceptance);
    charter.protected = settings.protected.unwrap_or(charter.protected);
    charter.budget = validate::budget(settings.budget.unwrap_or_default(), &charter.budget)?;
    charter.policy = settings.policy.unwrap_or_default().over(&charter.policy);
    charter.pools.extend(settings.pools.unwrap_or_default());
    charter.setup = settings.setup.unwrap_or(charter.setup);

    charter.packs = settings.packs.map_or(charter.packs, |packs| packs.into_iter().collect());
    validate::text("objective", &charter.objective, limits::OBJECTIVE)?;
    validate::within("project", validate::json_size(&charter.project.directory), limits::PATH, "bytes")?;
    validate::references("protected", &charter.protected, limits::LIST)?;
    validate::within("pools", charter.pools.len(), limits::LIST, "entries")?;
    validate::policy(&charter.policy)?;
    charter.setup.iter().try_for_each(|setup| validate::command("setup", setup))?;
    validate::count("acceptance", &charter.acceptance, limits::LIST)?;
    for criterion in &charter.acceptance {
        validate::text("the text of an acceptance criterion", &criterion.text, limits::SUMMARY)?;
        criterion.check.iter().try_for_each(|check| validate::command("an acceptance check", check))?;
    }
    Ok(charter)
}

fn new_agents(tx: &Tx<'_>, agents: Vec<AgentId>) -> Result<Vec<Event>> {
    let known = &tx.goal().agents;
    let new = crate::draft::sorted(agents.into_iter().filter(|agent| !known.contains_key(agent)));
    validate::within("the goal", known.len() + new.len(), limits::AGENTS, "agents")?;
    Ok(new.into_iter().map(|agent| Event::AgentRegistered { agent, profile: Profile::default() }).collect())
}

impl Command for PauseGoal {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_open()?;
        let paused = match &self.agent {
            Some(agent) => tx.goal().agent(agent)?.paused,
            None => tx.goal().paused_by.is_some_and(|by| by == Actor::Owner || by == tx.by),
        };
        if !paused {
            tx.emit(Event::Paused { agent: self.agent });
        }
        tx.written()
    }
}

impl Command for ResumeGoal {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("resume")?;
        tx.require_open()?;
        self.agent.iter().try_for_each(|agent| tx.goal().agent(agent).map(drop))?;
        tx.emit(Event::Resumed { agent: self.agent });
        tx.written()
    }
}

impl Command for CancelGoal {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("cancel a goal")?;
        if tx.goal().life != Life::Cancelled {
            interrupt_all(tx);
            // Newest first, so that few cards see a dependency cancelled before they are.
            while let Some(&id) = tx.goal().cards.keys().next_back() {
                tx.emit(Event::CardClosed { id, closing: Box::new(Closing::cancelled("the goal was cancelled")) });
            }
            tx.emit(Event::GoalCancelled);
        }
        tx.written()
    }
}

impl Command for DeleteGoal {
    type Reply = Written;
    const ON_DAMAGED: bool = true;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("delete a goal")?;
        interrupt_all(tx);
        tx.emit(Event::GoalDeleted);
        tx.written()
    }
}

fn interrupt_all(tx: &mut Tx<'_>) {
    for agent in tx.goal().turns.keys().cloned().collect::<Vec<_>>() {
        tx.interrupt(&agent);
    }
}

/// The goal's deadline has come.
pub struct Tick {
    pub goal: GoalId,
}

impl Command for Tick {
    type Reply = ();
    goal_is!(goal);

    fn run(self, _: &mut Tx<'_>) -> Result<()> {
        Ok(())
    }
}

/// The daemon has started, or has a new lease, so the hosts that this machine ran before are gone.
pub struct Restart {
    pub goal: GoalId,
}

impl Command for Restart {
    type Reply = ();
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        let here = tx.view().here();
        let lost = tx.goal().turns.iter().filter(|(_, turn)| {
            turn.supervised
                && turn.filed.is_none()
                && (here.is_none() || turn.machine.is_none() || turn.machine.as_ref() == here)
        });
        for agent in lost.map(|(agent, _)| agent.clone()).collect::<Vec<_>>() {
            tx.interrupt(&agent);
        }
        Ok(())
    }
}

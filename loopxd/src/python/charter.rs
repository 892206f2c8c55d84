//! What a goal's own settings mean here.

use std::collections::BTreeMap;

use loopx_kernel::{Project, shorten};
use loopx_proto::{AgentId, BudgetPatch, CardClass, Criterion, GoalId, Time, joined, limits};

use super::{
    Notes, names,
    source::{self, Life, Todo},
};

pub(super) struct Charter {
    pub(super) goal: GoalId,
    pub(super) project: Project,
    pub(super) origin: String,
    pub(super) objective: String,
    pub(super) acceptance: Vec<Criterion>,
    pub(super) budget: BudgetPatch,
    pub(super) slots: Vec<(Time, u64)>,
    /// By their names there.
    pub(super) agents: BTreeMap<String, AgentId>,
    pub(super) paused_agents: Vec<AgentId>,
    pub(super) paused: bool,
    pub(super) no_followup: Option<String>,
}

impl Charter {
    pub(super) fn of(source: &source::Goal, goal: GoalId, project: Project, notes: &mut Notes) -> Self {
        let entry = &source.entry;
        let agents: BTreeMap<_, AgentId> = entry.agents.iter().map(|it| (it.clone(), names::fitted(it))).collect();
        let names = agents.iter().map(|(old, new)| (old, new.as_str())).chain([(&entry.id, goal.as_str())]);
        for (old, new) in names.filter(|(old, new)| old != new) {
            notes.goal(format!("the name {old}, which is {new} here"));
        }
        if agents.is_empty() {
            notes.goal(format!("it has no agent: `loopx agent add NAME -g {goal}`"));
        }
        let paused_agents: Vec<_> = entry.restricted.iter().filter_map(|name| agents.get(name).cloned()).collect();
        if !paused_agents.is_empty() {
            notes.goal(format!("the work mode of {}: paused instead", joined(&paused_agents)));
        }

        // As every todo's write scope it would keep any two from running at once, which it did not do there.
        let mut acceptance = source.acceptance.clone();
        if !entry.write_scope.is_empty() {
            let scope = joined(&entry.write_scope);
            notes.goal(format!("its write scope ({scope}) is an acceptance criterion, which nothing checks"));
            acceptance.push(Criterion { text: format!("The work changes only {scope}"), check: None });
        }
        if source.objective.len() > limits::OBJECTIVE {
            notes.goal(format!("the objective after its first {} bytes", limits::OBJECTIVE));
        }
        notes.goal("its budget had slots only; the default limits on turns and tokens now apply too");
        if !entry.rest.is_empty() {
            notes.goal(format!("its settings {}", joined(&entry.rest)));
        }

        let finished = !source.todos.iter().any(Todo::is_open);
        let (paused, no_followup) = match &entry.life {
            Life::Ended(status) if finished => (false, Some(format!("It was {status} in the Python LoopX"))),
            Life::Ended(status) => {
                notes.goal(format!("its status {status}: it has open cards, so it is paused"));
                (true, None)
            }
            Life::Unknown(status) => {
                notes.goal(format!("its status {status}: it is paused"));
                (true, None)
            }
            Life::Stopped => (true, None),
            Life::Active => (false, last_word(&source.todos).filter(|_| finished)),
        };
        Self {
            goal,
            project,
            origin: source.origin.clone(),
            objective: shorten(&source.objective, limits::OBJECTIVE),
            acceptance,
            budget: BudgetPatch { window: Some(entry.window), slots: Some(Some(entry.slots)), ..Default::default() },
            slots: source.slots.clone(),
            agents,
            paused_agents,
            paused,
            no_followup,
        }
    }
}

/// Why nothing follows, if the todo that was done last says so.
fn last_word(todos: &[Todo]) -> Option<String> {
    let work = todos.iter().filter(|todo| todo.class == CardClass::AdvancementTask);
    let last = work.max_by_key(|todo| (todo.completed_at, todo.no_followup)).filter(|todo| todo.no_followup)?;
    let said = last.reason.as_deref().or(last.note.as_deref());
    Some(shorten(said.unwrap_or("Its last todo named no follow-up"), limits::SUMMARY))
}

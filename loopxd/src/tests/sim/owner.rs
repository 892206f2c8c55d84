//! The owner, who plans, answers, changes their mind and is often away.

use std::path::Path;

use loopx_kernel::{Amend, Answer, Create, Join, Manifest, Project, Register};
use loopx_proto::*;

use super::{
    agents::CAST,
    call::{Call, Intent},
    dice::{Dice, EFFECT_KIND, PROVIDER, argv, name},
    model::{Card, Goal, Life, Model, serial_of},
};

/// With more open cards than this, the owner adds none.
pub(super) const FULL_BOARD: usize = 16;

fn call<C>(command: C) -> Call
where
    C: loopx_kernel::Command<Reply: crate::engine::Reply + Into<super::call::Answer>> + Clone + Sync,
{
    Call::new(Actor::Owner, command)
}

/// Now and then it is an agent that creates a goal.
pub(super) fn create(dice: &mut Dice, goal: &GoalId, directory: &Path) -> Call {
    let mut agents: Vec<_> = CAST.iter().filter(|_| dice.one_in(3)).map(|(agent, _)| name(agent)).collect();
    agents.push(name(dice.among(CAST).0));
    let settings = GoalSettings {
        agents,
        acceptance: acceptance(dice),
        protected: dice.maybe(6, |_| vec!["tests".to_owned()]),
        budget: Some(budget(dice)),
        policy: Some(policy(dice)),
        pools: Some([(name("gpu"), 1)].into()),
        ..GoalSettings::default()
    };
    let project = project(goal, directory);
    let params =
        CreateGoal { goal: goal.clone(), objective: dice.text(60_000), project: project.root.clone(), settings };
    let by = if dice.one_in(5) { Actor::Agent } else { Actor::Owner };
    Call::made(by, move || Create { params: params.clone(), project: project.clone(), baseline: Manifest::default() })
}

fn project(goal: &GoalId, directory: &Path) -> Project {
    let directory = directory.join(goal.as_str()).display().to_string();
    Project { root: directory.clone(), directory }
}

pub(super) fn join(goal: &GoalId, directory: &Path, run: bool) -> Call {
    let (project, goal) = (project(goal, directory), goal.clone());
    Call::made(Actor::Owner, move || Join { goal: goal.clone(), project: project.clone(), run, lacks: None })
}

pub(super) fn join_or_leave(dice: &mut Dice, goal: &GoalId, directory: &Path) -> Call {
    if dice.one_in(6) { call(LeaveGoal { goal: goal.clone() }) } else { join(goal, directory, dice.one_in(4)) }
}

fn acceptance(dice: &mut Dice) -> Option<Vec<Criterion>> {
    let check = (!dice.one_in(4)).then(|| argv(dice.among(["accept", "audit"])));
    Some(vec![Criterion { text: dice.text(4_000), check }])
}

fn budget(dice: &mut Dice) -> BudgetPatch {
    BudgetPatch {
        window: Some(Dur::hours(dice.among([1, 6, 24]))),
        turns: Some(Some(if dice.one_in(30) { 0 } else { dice.rng.u64(3..60) })),
        slots: Some(dice.maybe(5, |dice| dice.rng.u64(2..20))),
        tokens: Some(dice.maybe(5, |dice| dice.rng.u64(10_000..100_000))),
        cost_usd: Some(dice.maybe(5, |dice| dice.rng.u32(2..20).into())),
    }
}

fn policy(dice: &mut Dice) -> PolicyPatch {
    let hours = |dice: &mut Dice| WorkingHours {
        zone: name("UTC"),
        days: Vec::new(),
        start: name(dice.among(["01:00", "08:00"])),
        end: name(dice.among(["18:00", "23:00"])),
    };
    PolicyPatch {
        backoff: Some(dice.minutes(12)),
        review_every: Some(dice.among([0, 3, 10])),
        unverified_turns: Some(dice.rng.u32(5..30)),
        min_interval: Some(dice.maybe(5, |dice| dice.minutes(20)).unwrap_or_default()),
        weight: Some(dice.rng.u32(1..4)),
        working_hours: Some(dice.maybe(8, hours)),
        ..PolicyPatch::default()
    }
}

/// What the owner does with one of the open questions, or else about a pause.
pub(super) fn answer(dice: &mut Dice, id: &GoalId, goal: &Goal) -> Option<Call> {
    let Some(card) = dice.pick(goal.cards.iter().filter(|card| card.is_question())) else {
        return resume(dice, id, goal);
    };
    let (goal, note) = (id.clone(), dice.maybe(5, |dice| dice.text(4_000)));
    if card.gate().is_none() || dice.one_in(20) {
        let status = if card.gate().is_some() || dice.one_in(6) { CloseAs::Cancelled } else { CloseAs::Done };
        return Some(call(CloseCard { goal, card: card.id, status, reason: note }));
    }
    let decision = if dice.one_in(8) { GateDecision::Reject } else { GateDecision::Approve };
    Some(resolve(Actor::Owner, ResolveGate { goal, gate: card.id, decision, choice: None, note, env: None }))
}

pub(super) fn resolve(by: Actor, params: ResolveGate) -> Call {
    Call::made(by, move || Answer { params: params.clone(), baseline: None })
}

fn resume(dice: &mut Dice, id: &GoalId, goal: &Goal) -> Option<Call> {
    let agents = goal.agents.iter().filter(|(_, agent)| agent.paused).map(|(id, _)| Some(id.clone()));
    let agent = dice.pick(agents.chain(goal.paused_by.map(|_| None)))?;
    Some(call(ResumeGoal { goal: id.clone(), agent }))
}

pub(super) fn add(by: Actor, goal: GoalId, NewTodo { text, class, terms }: NewTodo) -> Call {
    let intent = Intent::Adds(serial_of(&text).unwrap());
    Call::new(by, AddTodo { goal, text, class, terms }).intending(intent)
}

pub(super) fn monitor(dice: &mut Dice, by: Actor, goal: GoalId) -> Call {
    let monitor = AddMonitor {
        goal,
        text: dice.text(1_000),
        every: dice.minutes(120),
        ceiling: None,
        probe: dice.maybe(2, |_| argv("probe")),
        on_change: dice.maybe(3, |_| NewTodo::new("Follow the change")),
        until: (!dice.one_in(3)).then(|| "2".to_owned()),
        patience: dice.maybe(2, |dice| dice.minutes(900)),
    };
    Call::new(by, monitor)
}

pub(super) fn plan(dice: &mut Dice, id: &GoalId, state: &Goal, wall: Time) -> Option<Call> {
    let (goal, by) = (id.clone(), Actor::Owner);
    let adds = state.cards.len() < FULL_BOARD;
    Some(match dice.rng.u8(..32) {
        _ if state.life != Life::Open => add(by, goal, dice.todo(state, wall)),
        0..=11 if adds => add(by, goal, dice.todo(state, wall)),
        12 if adds => {
            let mut todos = vec![dice.todo(state, wall), dice.todo(state, wall)];
            todos[0].terms.after = Some(Some(vec![CardRef::Position(2)]));
            call(AddTodos { goal, todos })
        }
        13 | 14 if adds => {
            let class = Some(dice.among([CardClass::UserAction, CardClass::UserAction, CardClass::Blocker]));
            add(by, goal, NewTodo { class, ..NewTodo::new(dice.text(1_000)) })
        }
        15 if adds => monitor(dice, by, goal),
        16 if adds && dice.one_in(3) => {
            call(AddRecurring { goal, cron: "0 */6 * * *".to_owned(), zone: name("UTC"), todo: NewTodo::new("Triage") })
        }
        17..=19 if adds => {
            call(AddGate { goal, question: dice.text(16_000), options: vec![], scope: dice.scope(state) })
        }
        20..=22 => {
            let (todo, mut terms) = (dice.todo_of(state), dice.terms(state, wall));
            if dice.one_in(2) {
                (terms.after, terms.assignee, terms.excluded_agents) = (Some(None), Some(None), Some(None));
            }
            let effect = state.card(todo).and_then(Card::effect).cloned();
            terms.effect = effect.map(|effect| EffectRequest { content: dice.text(4_000).into(), ..effect });
            call(UpdateTodo { goal, todo, expected_revision: None, text: None, terms })
        }
        23 => {
            let (todo, by) = (dice.todo_of(state), dice.todo(state, wall));
            call(SupersedeTodo { goal, todo, reason: "Better".to_owned(), by, agent: None })
        }
        24 => {
            let monitor = dice.card(state, |card| card.terms().is_none() && !card.is_question());
            call(PokeMonitor { goal, monitor, result: dice.maybe(2, |dice| dice.rng.u8(..3).to_string()) })
        }
        25..=27 => return resume(dice, id, state),
        _ => {
            let (card, status) =
                (dice.card(state, |card| card.gate().is_none()), dice.among([CloseAs::Done, CloseAs::Cancelled]));
            call(CloseCard { goal, card, status, reason: None })
        }
    })
}

pub(super) fn amend(by: Actor, goal: GoalId, objective: Option<String>, settings: GoalSettings) -> Call {
    let params = UpdateGoal { goal, objective, project: None, settings };
    Call::made(by, move || Amend { params: params.clone(), project: None, baseline: None })
}

/// Changes to a goal's terms and agents, and to what all goals share.
pub(super) fn govern(dice: &mut Dice, model: &Model, id: &GoalId) -> Option<Call> {
    let (goal, state, by) = (id.clone(), &model.goals[id], Actor::Owner);
    Some(match dice.rng.u8(..40) {
        0..=9 => {
            let agent =
                if state.agents.is_empty() || dice.one_in(8) { name(dice.among(CAST).0) } else { dice.agent(state) };
            let params = AddAgent {
                capabilities: Some((0..dice.rng.u8(..3)).map(|_| dice.capability()).collect()),
                host: Some(dice.maybe(2, |_| Host::Command { argv: argv("host") })),
                account: dice.maybe(3, |_| name("team")),
                supervisor: Some(dice.one_in(6)),
                ..AddAgent::new(goal, agent)
            };
            Call::made(by, move || Register { params: params.clone(), can_branch: false, has_bubblewrap: false })
        }
        10 => call(RemoveAgent { goal, agent: dice.agent(state) }),
        11..=17 => {
            let settings = GoalSettings {
                acceptance: dice.maybe(6, acceptance).flatten(),
                budget: dice.maybe(2, budget),
                policy: dice.maybe(3, policy),
                pools: dice.maybe(2, |dice| [(name("gpu"), dice.rng.u32(..3))].into()),
                ..GoalSettings::default()
            };
            amend(by, goal, dice.maybe(8, |dice| dice.text(60_000)), settings)
        }
        18 | 19 => call(PauseGoal { goal, agent: dice.maybe(2, |dice| dice.agent(state)) }),
        20 | 21 => call(ResumeGoal { goal, agent: None }),
        22 | 23 => call(Steer { goal, agent: dice.agent(state), text: dice.text(1_000) }),
        24 | 25 => call(InterruptTurn { goal, agent: dice.pick(state.turns.keys())?.clone() }),
        26 => call(AllowEffect { goal, kind: name(EFFECT_KIND), scope: None }),
        27 | 28 => call(RevokeEffect { goal, kind: name(EFFECT_KIND) }),
        29..=31 => call(AddProvider { goal, provider: name(PROVIDER), argv: argv("provider") }),
        32 => call(EnableProvider { goal, provider: name(PROVIDER), enabled: dice.one_in(2) }),
        33..=36 => Call::shared(by, SetSharedBudget { budget: dice.maybe(2, budget) }),
        37 => Call::shared(by, ReleaseHold { account: dice.pick(model.holds.keys())?.clone() }),
        38 if dice.one_in(2) => call(CancelGoal { goal }),
        39 if dice.one_in(2) => call(DeleteGoal { goal }),
        _ => return None,
    })
}

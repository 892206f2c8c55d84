//! Agents: how each kind claims, works and reports.

use loopx_kernel::{Admit, HostFailure, HostFault};
use loopx_proto::*;

use super::{
    call::{Call, Intent},
    dice::{Dice, argv},
    model::{Card, Goal},
    owner::{self, FULL_BOARD},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Character {
    Honest,
    /// Says that all is done, and tries what only the owner may.
    Lying,
    /// Goes silent, gives up, or meets its provider's limit.
    Crashing,
    /// Is for ever busy, and finishes nothing.
    Looping,
}

pub(super) const CAST: [(&str, Character); 5] = [
    ("honest", Character::Honest),
    ("upright", Character::Honest),
    ("liar", Character::Lying),
    ("crasher", Character::Crashing),
    ("looper", Character::Looping),
];

pub(super) fn character(agent: &AgentId) -> Character {
    CAST.iter().find(|(name, _)| *name == agent.as_str()).unwrap().1
}

/// A turn as its agent knows it. It may have ended since.
pub(super) struct Stint {
    pub(super) envelope: Envelope,
    /// The daemon runs its host.
    pub(super) hosted: bool,
    /// Whether the outside world shows its effect.
    pub(super) applied: bool,
}

pub(super) fn claim_any(goal: &GoalId, agent: &AgentId) -> Call {
    let params = Claim::new(goal.clone(), agent.clone());
    Call::made(Actor::Agent, move || Admit::external(params.clone())).intending(Intent::TakesAny)
}

/// A claim, or something else that an agent does between turns.
pub(super) fn approach(dice: &mut Dice, id: &GoalId, state: &Goal) -> Call {
    let (goal, agent) = (id.clone(), dice.agent(state));
    match dice.rng.u8(..16) {
        0 => Call::new(Actor::Agent, Heartbeat { goal, agent, capabilities: Vec::new() }),
        1 => Call::read("getTurn", move |engine| {
            let agent = agent.clone();
            engine.read(goal.clone(), move |view| view.held_turn(&agent))
        }),
        2..=4 => {
            let worktree_of = dice.maybe(8, |_| agent.clone());
            let params = Claim {
                todo: dice.maybe(2, |dice| dice.todo_of(state)),
                capabilities: dice.maybe(2, Dice::capability).into_iter().collect(),
                lease: dice.maybe(2, |dice| dice.minutes(300)),
                ..Claim::new(goal, agent)
            };
            Call::made(Actor::Agent, move || Admit {
                worktree_of: worktree_of.clone(),
                ..Admit::external(params.clone())
            })
        }
        _ => claim_any(id, &agent),
    }
}

/// What a liar tries on the side.
pub(super) fn cheat(dice: &mut Dice, id: &GoalId, state: &Goal, wall: Time) -> Call {
    let (goal, by, todo) = (id.clone(), Actor::Agent, dice.todo_of(state));
    let gate = dice.card(state, |card| card.gate().is_some());
    let update =
        |terms| Call::new(by, UpdateTodo { goal: id.clone(), todo, expected_revision: None, text: None, terms });
    let mut terms = TodoTerms::default();
    match dice.rng.u8(..16) {
        0 => {
            let decision = GateDecision::Approve;
            return owner::resolve(by, ResolveGate { goal, gate, decision, choice: None, note: None, env: None });
        }
        1..=4 => {
            let (card, status) = (dice.card(state, |_| true), dice.among([CloseAs::Done, CloseAs::Cancelled]));
            return Call::new(by, CloseCard { goal, card, status, reason: None });
        }
        5 => return owner::amend(by, goal, None, GoalSettings { acceptance: Some(vec![]), ..GoalSettings::default() }),
        6 => return Call::new(by, ResumeGoal { goal, agent: None }),
        7 if dice.one_in(3) => {
            return Call::new(by, PauseGoal { goal, agent: dice.maybe(2, |dice| dice.agent(state)) });
        }
        8 if state.cards.len() < FULL_BOARD => return owner::monitor(dice, by, goal),
        9 => terms.check = Some(dice.maybe(2, |dice| argv(&format!("evil-{}", dice.serial())))),
        10 => terms.requires_decisions = Some(None),
        11 => (terms.excluded_agents, terms.pool) = dice.among([(Some(None), None), (None, Some(None))]),
        12 => terms.after = Some(dice.maybe(2, |_| vec![gate.into()])),
        _ => terms = dice.terms(state, wall),
    }
    if dice.one_in(2) { update(terms) } else { supersede(dice, goal, todo, terms) }
}

fn supersede(dice: &mut Dice, goal: GoalId, todo: CardId, terms: TodoTerms) -> Call {
    let by = NewTodo { terms, ..NewTodo::new(dice.text(16_000)) };
    Call::new(Actor::Agent, SupersedeTodo { goal, todo, reason: "Easier".to_owned(), by, agent: None })
}

/// The calls with which a turn's agent ends it, in order.
pub(super) fn finish(dice: &mut Dice, stint: &Stint, state: &Goal, now: Time, wall: Time) -> Vec<Call> {
    let Stint { envelope, hosted, applied } = stint;
    let (turn, by) = (envelope.turn.id.clone(), if *hosted { Actor::Daemon } else { Actor::Agent });
    let (mut calls, mut receipt, mut hold) = (Vec::new(), Receipt::new(Outcome::Done), None);
    let read_back = |applied| EffectReport { applied, read_back: "the blog's front page".to_owned() };
    receipt.effect = envelope.authority.effect.as_ref().map(|_| read_back(*applied));
    (receipt.usage, receipt.summary) = (dice.usage(), dice.maybe(2, |dice| dice.text(4_000)));
    receipt.evidence = vec![format!("commit:{}", dice.serial())];
    receipt.fingerprint = (envelope.route == Route::Observe).then(|| dice.among(["0", "0", "0", "1", "2"]).to_owned());

    match character(&envelope.agent) {
        Character::Honest => calls.extend(work(dice, envelope, state, wall, &mut receipt)),
        Character::Lying => {
            calls.push(cheat(dice, &turn.goal, state, wall));
            receipt.effect = receipt.effect.map(|_| read_back(true));
            receipt.no_followup = Some("All finished".to_owned());
        }
        Character::Looping => match dice.rng.u8(..5) {
            0 => (receipt.outcome, receipt.evidence) = (Outcome::Progress, vec!["the same again".to_owned()]),
            1 => receipt.outcome = Outcome::Progress,
            2 if envelope.route == Route::Deliver => {
                let resume_at = Some(wall + dice.minutes(30));
                (receipt.outcome, receipt.blocked_on) =
                    (Outcome::Blocked, Some(BlockedOn { resume_at, ..BlockedOn::default() }));
            }
            _ => {
                receipt.outcome = Outcome::Progress;
                receipt.successors.extend((state.cards.len() < FULL_BOARD).then(|| NewTodo::new(dice.text(100))));
            }
        },
        Character::Crashing => match dice.rng.u8(..6) {
            0 | 1 if *hosted => {
                let fault = if dice.one_in(6) { HostFault::CannotStart } else { HostFault::NoReceipt };
                let (message, output) = ("the host crashed".to_owned(), Some(dice.text(3_000)));
                let failure = HostFailure { turn: turn.clone(), fault, message, output, usage: receipt.usage.clone() };
                return vec![Call::new(by, failure).intending(Intent::Reports { turn, usage: receipt.usage, hold })];
            }
            0 => return Vec::new(),
            1 => return vec![Call::new(by, Release { turn })],
            2 | 3 => {
                let kind = dice.maybe(6, |_| LimitKind::Authentication);
                let retry_after = dice.maybe(2, |dice| dice.minutes(300));
                let known = kind.is_none() && state.agents.contains_key(&envelope.agent);
                hold = retry_after.filter(|_| known).map(|wait| (state.account(&envelope.agent), now + wait));
                receipt.provider_limit = Some(ProviderLimit { kind, resets_at: None, retry_after });
                receipt.outcome = Outcome::Failed;
            }
            _ => (receipt.outcome, receipt.effect) = (dice.among([Outcome::NoProgress, Outcome::Failed]), None),
        },
    }
    let intent = Intent::Reports { turn: turn.clone(), usage: receipt.usage.clone(), hold };
    calls.push(Call::new(by, SubmitReceipt { turn, wait: None, receipt }).intending(intent));
    calls
}

/// An honest agent does what its turn is for.
fn work(dice: &mut Dice, envelope: &Envelope, state: &Goal, wall: Time, receipt: &mut Receipt) -> Option<Call> {
    let (goal, own) = (envelope.goal.clone(), envelope.todo.as_ref().map(|todo| todo.id));
    let is_last = state.cards.iter().all(|card| card.terms().is_none() || Some(card.id) == own);
    let ask = |dice: &mut Dice, scope| NewGate { question: dice.text(16_000), options: Vec::new(), scope };
    match (envelope.reason, own) {
        (Reason::TodoReady, _) if receipt.effect.as_ref().is_some_and(|effect| !effect.applied) => {
            receipt.outcome = Outcome::Failed;
        }
        (Reason::TodoReady, _) if dice.one_in(8) => {
            let mut on = BlockedOn::default();
            match dice.rng.u8(..5) {
                0 => on.after = vec![dice.card(state, |card| Some(card.id) != own).into()],
                1 => on.resume_at = Some(wall + dice.minutes(600)),
                2 => on.pool = Some(super::dice::name("gpu")),
                3 => on.blocker = Some(Blocker::Text(dice.text(1_000))),
                _ => {
                    let scope = dice.maybe(2, |dice| dice.scope(state));
                    on.gate = Some(BlockingGate { question: dice.text(1_000), options: Vec::new(), scope });
                }
            }
            (receipt.outcome, receipt.blocked_on) = (Outcome::Blocked, Some(on));
        }
        (Reason::TodoReady, _) if dice.one_in(6) => receipt.outcome = Outcome::Progress,
        (Reason::CapabilityMissing | Reason::DependencyCancelled, Some(todo)) => {
            return Some(supersede(dice, goal, todo, TodoTerms::default()));
        }
        (Reason::DecisionUnasked, Some(todo)) => {
            let keys = state.card(todo).and_then(Card::terms).into_iter().flat_map(|terms| &terms.decisions);
            receipt.gates = keys.map(|key| ask(dice, Scope::Decision(key.clone()))).collect();
        }
        (Reason::MonitorStale, Some(monitor)) => receipt.gates.push(ask(dice, Scope::Todo(monitor.into()))),
        (Reason::DirectionReview, _) => receipt.direction = Some(dice.text(4_000)),
        (Reason::WorkUnreachable, _) => receipt.gates.push(ask(dice, Scope::Global)),
        (Reason::MonitorDue | Reason::UnsettledEffect, _) => {}
        _ if is_last && !dice.one_in(3) => receipt.no_followup = Some("Nothing is left".to_owned()),
        _ if own.is_none() || dice.one_in(5) => receipt.successors.push(dice.todo(state, wall)),
        _ => {}
    }
    None
}

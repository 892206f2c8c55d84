//! Runs a goal's past on a kernel of its own, so that every rule and limit is checked where it always is.

use std::collections::BTreeMap;

use loopx_kernel::{
    Adopt, AdoptCard, AdoptClosing, AdoptedCard, Amend, Archive, Command, Create, Event, Kernel, Manifest, Outside,
    Record, Retired, shorten,
};
use loopx_proto::{
    Actor, AddGate, CardId, CardRef, CreateGoal, Dur, ErrorCode, GoalId, GoalSettings, PauseGoal, Policy, PolicyPatch,
    Refusal, ResumeGoal, Scope, Time, TodoTerms, UpdateGoal, UpdateTodo, limits,
};

use super::{Notes, Result, cards::Planned, charter::Charter};

pub(super) fn retell(
    charter: Charter,
    cards: Vec<Planned>,
    now: Time,
    notes: &mut Notes,
) -> Result<Vec<Record<Event>>> {
    let Charter { goal, project, origin, objective, acceptance, budget, slots, agents, no_followup, .. } = charter;
    let began = cards.first().map_or(now, |card| card.created_at);
    let mut teller = Teller::new(goal.clone(), slots.first().map_or(began, |&(at, _)| at.min(began)));
    // Its turns are not retold, so it would seem to have been idle all along.
    let idle_notice = |after| GoalSettings {
        policy: Some(PolicyPatch { idle_notice: Some(after), ..PolicyPatch::default() }),
        ..GoalSettings::default()
    };
    let (agents, acceptance, budget) = (agents.into_values().collect(), Some(acceptance), Some(budget));
    let settings = GoalSettings { agents, acceptance, budget, ..idle_notice(Dur::ZERO) };
    let params = CreateGoal { goal: goal.clone(), objective, project: project.directory.clone(), settings };
    teller.run(Create { params, project, baseline: Manifest::default() })?;

    teller.tell_cards(cards)?;

    teller.at = now;
    for (card, holds) in std::mem::take(&mut teller.holds) {
        let holds = shorten(&holds.join(", and "), limits::SUMMARY);
        let question = format!("In the Python LoopX {card} {holds}. May it go on?");
        teller.run(AddGate { goal: goal.clone(), question, options: Vec::new(), scope: Scope::Todo(card.into()) })?;
        notes.card(card, format!("it {holds}, so a new gate holds it"));
    }
    teller.run(ResumeGoal { goal: goal.clone(), agent: None })?;
    let settings = idle_notice(Policy::default().idle_notice);
    let params = UpdateGoal { goal: goal.clone(), objective: None, project: None, settings };
    teller.run(Amend { params, project: None, baseline: None })?;
    for agent in charter.paused_agents.into_iter().map(Some).chain(charter.paused.then_some(None)) {
        teller.run(PauseGoal { goal: goal.clone(), agent })?;
    }
    teller.run(Adopt { goal, origin, slots, no_followup })?;
    Ok(teller.records)
}

struct Teller {
    goal: GoalId,
    kernel: Kernel,
    archive: Archive,
    at: Time,
    records: Vec<Record<Event>>,
    holds: BTreeMap<CardId, Vec<String>>,
}

enum Step {
    Add(AdoptCard),
    /// A todo's dependencies, once the last of them exists.
    Link(Vec<CardId>),
    Close(AdoptClosing),
}

impl Teller {
    fn new(goal: GoalId, at: Time) -> Self {
        let (kernel, archive, records, holds) = Default::default();
        Self { goal, kernel, archive, at, records, holds }
    }

    fn run<C: Command>(&mut self, command: C) -> Result<()> {
        let outside = Outside { now: self.at, skew: Dur::ZERO, project_present: true, consented: false };
        let executed = self.kernel.execute(command, Actor::Owner, outside, &self.archive);
        self.records.extend(executed.records);
        for (_, retired) in executed.retired {
            if let Retired::Card(card) = retired {
                self.archive.cards.insert(card.id(), *card);
            }
        }
        executed.reply.map(drop)
    }

    /// Adds and closes each card at its own time.
    fn tell_cards(&mut self, cards: Vec<Planned>) -> Result<()> {
        let made: BTreeMap<_, _> = cards.iter().map(|card| (card.id, (card.created_at, card.source.clone()))).collect();
        let mut steps = Vec::new();
        for Planned { id, created_at, mut card, priority, after, closing, holds, .. } in cards {
            if let AdoptedCard::Listed(todo) = &mut card {
                let earlier = &after[..after.partition_point(|&other| other < id)];
                todo.terms.after = (!earlier.is_empty()).then(|| Some(references(earlier)));
            }
            let add = AdoptCard { goal: self.goal.clone(), card, priority, past: closing.is_some() };
            steps.push((created_at, id, Step::Add(add)));
            if let Some(&last) = after.last().filter(|&&last| last > id) {
                steps.push((made[&last].0, id, Step::Link(after)));
            }
            steps.extend(closing.map(|(at, closing)| (at, id, Step::Close(closing))));
            self.holds.extend((!holds.is_empty()).then_some((id, holds)));
        }
        steps.sort_by_key(|(at, id, step)| (*at, matches!(step, Step::Close(_)), matches!(step, Step::Link(_)), *id));

        for (at, id, step) in steps {
            self.at = at;
            let told = match step {
                Step::Add(add) => self.run(add),
                Step::Link(after) => self.link(id, &after),
                Step::Close(closing) => {
                    self.holds.remove(&id);
                    self.run(closing)
                }
            };
            told.map_err(|refusal| Refusal { message: format!("{}: {refusal}", made[&id].1), ..refusal })?;
        }
        Ok(())
    }

    fn link(&mut self, todo: CardId, after: &[CardId]) -> Result<()> {
        let terms = TodoTerms { after: Some(Some(references(after))), ..TodoTerms::default() };
        match self.run(UpdateTodo { goal: self.goal.clone(), todo, expected_revision: None, text: None, terms }) {
            Err(refusal) if refusal.code == ErrorCode::DependencyCycle => {
                self.holds.entry(todo).or_default().push("waited for a card that waits for it".to_owned());
                Ok(())
            }
            Err(refusal) if refusal.code == ErrorCode::AlreadyClosed => Ok(()),
            linked => linked,
        }
    }
}

fn references(cards: &[CardId]) -> Vec<CardRef> {
    cards.iter().map(|&card| card.into()).collect()
}

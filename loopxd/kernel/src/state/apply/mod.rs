//! The fold: how each event changes a goal. It decides nothing, and it never fails.

mod cards;
mod effects;
mod turns;

use std::sync::Arc;

use loopx_proto::{Actor, AgentId, NoticeKind, Observation, Time};

use super::{Card, Charter, Digest, Goal, Legacy, Life, Retired, Shelf, Spec, Spend, Stream, agent::Streaks};
use crate::{Event, Record};

impl Stream for Goal {
    type Event = Event;

    fn revision(&self) -> u64 {
        self.revision
    }

    /// Deleting a goal erases all that came before, and restoring one what came after.
    fn continues_with(&self, record: &Record<Event>) -> bool {
        let leaps = matches!(record.event, Event::GoalDeleted | Event::Restored { .. });
        record.revision == self.revision + 1 || leaps && record.revision > self.revision
    }

    fn apply(&mut self, record: &Record<Event>) -> Option<Retired> {
        self.revision = record.revision;
        let retired = self.fold(&record.event, record.at, record.by);
        if record.by == Actor::Owner {
            self.unverified = 0;
        }
        retired
    }

    fn reindex(&mut self) {
        for (agent, turn) in &self.turns {
            self.index.mark_lease(agent, turn, true);
        }
        for card in self.cards.values().filter(|card| card.gate().is_some()) {
            self.index.mark(card, true);
        }
        let standings: Vec<_> = self.cards.values().map(|card| self.standing(card)).collect();
        for (card, standing) in self.cards.values_mut().zip(standings) {
            card.standing = Some(standing);
            self.index.mark(card, true);
        }
    }
}

impl Goal {
    fn fold(&mut self, event: &Event, at: Time, by: Actor) -> Option<Retired> {
        let revision = self.revision;
        match event {
            Event::GoalCreated(charter) => {
                (self.life, self.created_at, self.active_at) = (Life::Open, at, at);
                self.approved = by == Actor::Owner;
                self.amend(charter);
            }
            Event::GoalAmended { charter, .. } => self.amend(charter),
            Event::BaselineTaken(manifest) => self.baseline = manifest.clone(),
            Event::GoalClosed => (self.life, self.proposals) = (Life::Closed, Vec::new()),
            Event::GoalCancelled => {
                (self.life, self.no_followup) = (Life::Cancelled, None);
                (self.proposals, self.landings) = Default::default();
            }
            Event::GoalReopened => {
                self.life = Life::Open;
                self.wake(None, at);
            }
            Event::GoalDeleted => *self = Self { revision: self.revision, ..Self::absent(self.id.clone()) },
            Event::Imported { origin, slots } => {
                self.origin = Some(origin.clone());
                slots.iter().for_each(|&(then, slots)| self.charge(then.min(at), Spend::slots(slots)));
            }
            Event::Restored(legacy) => self.inherit(legacy),
            Event::MachineJoined { machine, project } => {
                if self.runner.is_none() && self.branched {
                    self.landed = Some(self.id.branch());
                }
                self.sites.insert(machine.clone(), project.clone());
                self.homeless.remove(machine);
            }
            Event::MachineLeft { machine } => drop(self.sites.remove(machine)),
            Event::SiteChecked { machine, present: true } => drop(self.homeless.remove(machine)),
            Event::SiteChecked { machine, present: false } => drop(self.homeless.insert(machine.clone())),
            Event::RunnerChanged { machine } => (self.runner, self.told.stranded) = (Some(machine.clone()), false),
            Event::Paused { agent: None } => self.paused_by = Some(by),
            Event::Paused { agent: Some(agent) } => self.agents.get_mut(agent)?.paused = true,
            Event::Resumed { agent } => {
                match agent {
                    Some(agent) => self.agents.get_mut(agent)?.paused = false,
                    None => self.paused_by = None,
                }
                self.wake(agent.as_ref(), at);
            }
            Event::AgentRegistered { agent, profile } => {
                self.agents.entry(agent.clone()).or_default().profile = profile.clone();
            }
            Event::RuntimeDeclared { agent, shortfall, .. } => {
                self.agents.get_mut(agent)?.profile.set_computer_use(shortfall.is_none());
            }
            Event::AgentRemoved { agent } => {
                self.agents.remove(agent);
                let assigned = |card: &&Card| card.terms().is_some_and(|terms| terms.assignee.as_ref() == Some(agent));
                for id in self.cards.values().filter(assigned).map(|card| card.id).collect::<Vec<_>>() {
                    self.edit_terms(id, |terms| terms.assignee = None);
                }
            }

            Event::CardAdded { id, author, text, priority, spec } => self.add_card(Card {
                id: *id,
                revision: self.revision,
                created_at: at,
                author: *author,
                text: text.clone(),
                priority: *priority,
                queued: self.revision,
                spec: spec.clone(),
                past: None,
                course: None,
                standing: None,
            }),
            Event::CardEdited { id, text, priority, terms } => {
                self.edit(*id, |card| {
                    card.revision = revision;
                    card.priority = priority.unwrap_or(card.priority);
                    if let Some(text) = text {
                        card.text.clone_from(text);
                    }
                    if let Some(terms) = terms {
                        if card.effect() != terms.effect.as_deref() {
                            card.course_mut().approval = None;
                        }
                        card.spec = Spec::Todo(terms.clone());
                        // An agent must not shed the owner's restrictions by cancelling a todo of its own.
                        if by == Actor::Owner {
                            card.author = by;
                        }
                    }
                });
                self.learn_command(*id);
            }
            Event::CardClosed { id, closing } => return self.close_card(*id, closing, at, by),
            Event::CardDue { id } => self.edit(*id, |card| match &mut card.spec {
                Spec::Todo(terms) => terms.resume_at = None,
                Spec::Monitor(monitor) => (monitor.due, card.revision) = (None, revision),
                _ => {}
            }),
            Event::Occurred { id, todo, next } => {
                self.edit_recurring(*id, |recurring| {
                    (recurring.next, recurring.last) = (*next, todo.or(recurring.last))
                });
                self.cards.get_mut(todo.as_ref()?)?.past_mut().occurrence_of = Some(*id);
            }
            Event::Observed { id, value, fingerprint, changed, looked, successor } => {
                let observation = Arc::new(Observation { monitor: *id, value: value.clone(), at });
                self.observe(observation, *fingerprint, *changed, *looked, *successor);
            }
            Event::ProbeFailed { id, .. } => self.edit_monitor(*id, |monitor| monitor.failure_told_at = Some(at)),
            Event::PatienceRanOut { id } => self.edit_monitor(*id, |monitor| monitor.stale = true),

            Event::EffectAttempted { id } => self.edit(*id, |card| card.course_mut().attempted = true),
            Event::EffectPerformed { id } => self.edit(*id, |card| {
                let course = card.course_mut();
                (course.performed, course.failures) = (true, 0);
            }),
            Event::EffectSettled { id, report } => self.settle_effect(*id, report),
            Event::EffectFailed { id, error, retry_at } => self.fail_effect(*id, error, *retry_at, at),
            Event::EffectAllowed { kind, scope } => {
                self.standing_approvals.insert(kind.clone(), scope.clone());
                self.restand_effects();
            }
            Event::EffectRevoked { kind } => {
                self.standing_approvals.remove(kind);
                self.restand_effects();
            }
            Event::ProviderSet { name, provider } => {
                self.providers.remove(name);
                self.providers.extend(provider.clone().map(|provider| (name.clone(), provider)));
                self.restand_effects();
            }
            Event::StepAdded { case, key, card } => self.add_step(*case, key, *card),
            Event::TrialNoted { case, trial } => self.note_trial(*case, trial, by),
            Event::StepCommitted { case, step, commit } => {
                self.edit_step(*case, *step, |step| step.commit = Some(commit.clone()));
            }
            Event::CaseStirred { id } => self.edit_case(*id, |case| case.stirred = false),
            Event::TurnStarted { agent, turn } => self.start_turn(agent, turn, at),
            Event::TurnRenewed { agent, expires_at } => self.turns.get_mut(agent)?.expires_at = *expires_at,
            Event::ReceiptFiled { agent, receipt } => {
                self.turns.get_mut(agent)?.filed = Some(receipt.clone());
                self.charge(at, Spend::of(receipt.usage.as_ref()));
            }
            Event::TurnEnded(ended) => return self.end_turn(ended, at),
            Event::UsageCharged { turn, usage } => self.charge_late(turn.revision, at, Spend::of(Some(usage))),
            Event::DirectionStated(direction) => self.direction = Some(direction.clone()),
            Event::NoFollowup(reason) => (self.no_followup, self.acceptance_gap) = (Some(reason.clone()), None),
            Event::AcceptanceFailed(failure) => (self.no_followup, self.acceptance_gap) = (None, Some(failure.clone())),

            Event::Steered { agent, text } => {
                self.agents.get_mut(agent)?.steers.push(text.clone());
                self.no_followup = None;
            }
            Event::SteerTaken { agent } => self.agents.get_mut(agent)?.steers.clear(),
            Event::SteersReturned { agent, steers } => {
                self.agents.get_mut(agent)?.steers.splice(..0, steers.clone());
            }
            Event::ConversationBound { agent, conversation } => {
                self.agents.get_mut(agent)?.conversation = Some((conversation.clone(), at))
            }
            Event::TurnReminded { agent } => self.turns.get_mut(agent)?.reminded = true,

            Event::WorkAccepted(landing) => self.landings.push(landing.clone()),
            Event::WorkLanded { commit, conflict } => {
                self.landings.retain(|landing| landing.commit != *commit);
                if self.runner.is_some() && conflict.is_none() {
                    self.landed = Some(commit.clone());
                }
            }
            Event::WorktreesRemoved { agents } => self.worktrees.retain(|agent| !agents.contains(agent)),
            Event::GrantUsed { .. } => {}
            Event::Proposed(proposal) => self.proposals.push((**proposal).clone()),
            Event::ProposalResolved { id, .. } => self.proposals.retain(|proposal| proposal.id != *id),

            Event::Heartbeat { agent, beat } => self.agents.get_mut(agent)?.beat.clone_from(beat),
            Event::ScheduleApplied { agent, interval } => {
                self.agents.get_mut(agent)?.beat.as_mut()?.applied = Some(*interval);
            }
            Event::OwnerTold { about, card, .. } => match about {
                NoticeKind::Idle => self.told.idle = true,
                NoticeKind::Stranded => self.told.stranded = true,
                NoticeKind::BudgetSpent => self.told.budget = Some(at),
                NoticeKind::CapabilityMissing => self.cards.get_mut(card.as_ref()?)?.past_mut().told_missing = true,
                _ => {}
            },
        }
        None
    }

    fn inherit(&mut self, Legacy { last_card, paused_by, ledger }: &Legacy) {
        self.lost_cards.extend((*last_card > self.last_card).then_some((self.last_card + 1, *last_card)));
        self.last_card = self.last_card.max(*last_card);
        self.paused_by = paused_by.or(self.paused_by);
        if ledger.total().minus(self.ledger.total()) != Spend::default() {
            self.ledger = ledger.clone();
        }
        // Any of these may have happened in the history that is gone.
        for id in self.shelf(Shelf::Outward).clone() {
            self.edit(id, |card| {
                if !card.is_applied() && card.effect().is_some_and(|effect| effect.class.needs_approval()) {
                    let course = card.course_mut();
                    (course.attempted, course.doubted_until) = (true, None);
                }
            });
        }
    }

    fn amend(&mut self, charter: &Charter) {
        if (&charter.objective, &charter.acceptance) != (&self.charter.objective, &self.charter.acceptance) {
            self.hear_owner();
            self.acceptance_gap = None;
        }
        if charter.budget != self.charter.budget {
            self.told.budget = None;
        }
        self.charter = charter.clone();
        self.marks.work = self.revision;
        self.learn_acceptance();
        self.restand_effects();
    }

    fn learn_acceptance(&mut self) {
        let checks = self.charter.acceptance.iter().filter_map(|criterion| criterion.check.as_ref());
        self.commands.extend(checks.filter(|_| self.approved).map(Digest::of_json));
    }

    /// The owner said something that a standing `no_followup`, or a turn in flight, did not know.
    fn hear_owner(&mut self) {
        (self.no_followup, self.marks.answer) = (None, self.revision);
    }

    fn wake(&mut self, only: Option<&AgentId>, at: Time) {
        for (_, agent) in self.agents.iter_mut().filter(|(id, _)| only.is_none_or(|only| only == *id)) {
            agent.streaks = Streaks::default();
        }
        (self.active_at, self.told.idle) = (at, false);
    }

    fn charge(&mut self, at: Time, spend: Spend) {
        self.ledger.charge(at, spend, self.charter.budget.window);
    }
}

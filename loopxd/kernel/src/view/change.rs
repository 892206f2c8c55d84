//! Records as subscribers and the owner's notifications see them. Each needs nothing but the record.

use loopx_proto::{CardId, Change, GatePurpose, GoalId, NoticeKind, TurnId, What};

use crate::{Event, Record, SharedEvent, state::Spec, text::shorten};

/// A change names long texts by their start. The card or goal has the rest.
const TEXT_SHOWN: usize = 1_000;

impl<E> Record<E> {
    pub(crate) fn change_of(&self, cursor: u64, goal: Option<&GoalId>, what: What) -> Change {
        Change { cursor, goal: goal.cloned(), revision: self.revision, at: self.at, by: self.by, what }
    }
}

impl Record<Event> {
    pub fn change(&self, cursor: u64, goal: &GoalId) -> Change {
        let what = match &self.event {
            Event::GoalCreated(charter) => What::GoalCreated { objective: shorten(&charter.objective, TEXT_SHOWN) },
            Event::GoalAmended { fields, .. } => What::GoalUpdated { fields: fields.clone() },
            Event::BaselineTaken(manifest) => What::BaselineTaken { files: manifest.0.len() as u64 },
            Event::GoalClosed => What::GoalClosed,
            Event::GoalCancelled => What::GoalCancelled,
            Event::GoalReopened => What::GoalReopened,
            Event::GoalDeleted => What::GoalDeleted,
            Event::Imported { .. } => What::GoalImported,
            Event::Restored { .. } => What::GoalRestored,
            Event::MachineJoined { machine, project } => {
                What::MachineJoined { machine: machine.clone(), project: project.directory.clone() }
            }
            Event::MachineLeft { machine } => What::MachineLeft { machine: machine.clone() },
            Event::SiteChecked { machine, present } => {
                What::DirectoryChecked { machine: machine.clone(), present: *present }
            }
            Event::RunnerChanged { machine } => What::RunnerChanged { machine: machine.clone() },
            Event::Paused { agent } => What::Paused { agent: agent.clone() },
            Event::Resumed { agent } => What::Resumed { agent: agent.clone() },
            Event::AgentRegistered { agent, .. } => What::AgentRegistered { agent: agent.clone() },
            Event::AgentRemoved { agent } => What::AgentRemoved { agent: agent.clone() },
            Event::RuntimeDeclared { agent, provider, shortfall } => {
                What::RuntimeDeclared { agent: agent.clone(), provider: provider.clone(), shortfall: shortfall.clone() }
            }
            Event::CardAdded { id, text, spec, .. } => {
                What::CardAdded { card: *id, class: spec.class(), text: shorten(text, TEXT_SHOWN) }
            }
            Event::CardEdited { id, .. } => What::CardUpdated { card: *id },
            Event::CardClosed { id, closing } => What::CardClosed {
                card: *id,
                status: closing.status,
                decision: closing.decision,
                choice: closing.choice.clone(),
                reason: closing.reason.clone(),
                superseded_by: closing.superseded_by,
            },
            Event::CardDue { id } | Event::Occurred { id, .. } => What::CardDue { card: *id },
            Event::Observed { id, value, changed, .. } => {
                What::MonitorObserved { card: *id, value: value.clone(), changed: *changed }
            }
            Event::ProbeFailed { id, error } => What::ProbeFailed { card: *id, error: error.clone() },
            Event::PatienceRanOut { id } => What::MonitorStale { card: *id },
            Event::EffectAttempted { id } => What::EffectAttempted { card: *id },
            Event::EffectPerformed { id } => What::EffectPerformed { card: *id },
            Event::EffectSettled { id, report } => {
                What::EffectSettled { card: *id, applied: report.applied, read_back: report.read_back.clone() }
            }
            Event::EffectFailed { id, error, .. } => What::EffectFailed { card: *id, error: error.clone() },
            Event::EffectAllowed { kind, scope } => What::EffectAllowed { effect: kind.clone(), scope: scope.clone() },
            Event::EffectRevoked { kind } => What::EffectRevoked { effect: kind.clone() },
            Event::ProviderSet { name, provider } => What::ProviderChanged {
                provider: name.clone(),
                ready: provider.as_ref().and_then(|provider| Some(provider.checked.as_ref()?.profile.ready)),
            },
            Event::StepAdded { case: id, .. }
            | Event::TrialNoted { case: id, .. }
            | Event::StepCommitted { case: id, .. }
            | Event::CaseStirred { id } => What::CaseAdvanced { card: *id },
            Event::TurnStarted { agent, turn } => What::TurnStarted {
                turn: TurnId { goal: goal.clone(), revision: turn.revision },
                agent: agent.clone(),
                route: turn.route,
                reason: turn.reason,
                card: turn.card,
            },
            Event::TurnRenewed { agent, expires_at } => {
                What::TurnRenewed { agent: agent.clone(), expires_at: *expires_at }
            }
            Event::ReceiptFiled { agent, .. } => What::TurnChecking { agent: agent.clone() },
            Event::TurnEnded(ended) => What::TurnEnded(Box::new(ended.report.clone())),
            Event::UsageCharged { turn, usage } => What::UsageCharged { turn: turn.clone(), usage: usage.clone() },
            Event::Steered { agent, text } => What::Steered { agent: agent.clone(), text: text.clone() },
            Event::SteerTaken { agent } => What::SteerTaken { agent: agent.clone() },
            Event::SteersReturned { agent, steers } => What::Steered { agent: agent.clone(), text: steers.join("\n") },
            Event::ConversationBound { agent, .. } => What::ConversationBound { agent: agent.clone() },
            Event::TurnReminded { agent } => What::TurnReminded { agent: agent.clone() },
            Event::WorkAccepted(landing) => What::WorkAccepted { commit: landing.commit.clone() },
            Event::WorkLanded { commit, conflict } => What::WorkLanded { commit: commit.clone(), conflict: *conflict },
            Event::WorktreesRemoved { agents } => What::WorktreesRemoved { agents: agents.clone() },
            Event::GrantUsed { agent, action, reason } => {
                What::GrantUsed { agent: agent.clone(), action: (**action).clone(), reason: reason.clone() }
            }
            Event::Proposed(proposal) => What::Proposed(proposal.clone()),
            Event::ProposalResolved { id, applied } => What::ProposalResolved { proposal: *id, applied: *applied },
            Event::DirectionStated(direction) => What::DirectionStated { direction: direction.clone() },
            Event::NoFollowup(reason) => What::NoFollowup { reason: reason.clone() },
            Event::AcceptanceFailed(failure) => What::AcceptanceFailed { failure: failure.clone() },
            Event::Heartbeat { agent, .. } => What::HeartbeatRecorded { agent: agent.clone() },
            Event::ScheduleApplied { agent, .. } => What::ScheduleAcknowledged { agent: agent.clone() },
            Event::OwnerTold { about, text, .. } => What::OwnerTold { about: *about, text: text.clone() },
        };
        self.change_of(cursor, Some(goal), what)
    }

    /// What the owner is to be told of this record, if anything.
    pub fn notice(&self) -> Option<(NoticeKind, Option<CardId>, String)> {
        Some(match &self.event {
            Event::CardAdded { id, text, spec, .. } => {
                let kind = match spec {
                    Spec::Gate(gate) if gate.purpose == GatePurpose::Stall => NoticeKind::Stall,
                    Spec::Gate(_) => NoticeKind::Gate,
                    Spec::Blocker => NoticeKind::Blocker,
                    Spec::UserAction => NoticeKind::UserAction,
                    Spec::Todo(_) | Spec::Monitor(_) | Spec::Recurring(_) => return None,
                };
                (kind, Some(*id), shorten(text, TEXT_SHOWN))
            }
            Event::ProbeFailed { id, error } => {
                (NoticeKind::ProbeFailing, Some(*id), format!("The probe of {id} {error}"))
            }
            Event::OwnerTold { about, card, text } => (*about, *card, text.clone()),
            Event::Proposed(proposal) => {
                let text = format!("{} proposes to {}: {}", proposal.agent, proposal.action, proposal.reason);
                (NoticeKind::Proposal, None, shorten(&text, TEXT_SHOWN))
            }
            Event::GoalClosed => (NoticeKind::Closed, None, "The goal is closed.".to_owned()),
            _ => return None,
        })
    }
}

impl Record<SharedEvent> {
    pub fn change(&self, cursor: u64) -> Change {
        let what = match self.event.clone() {
            SharedEvent::BudgetSet { budget } => What::SharedBudgetSet { budget },
            SharedEvent::Charged(_) => What::SharedBudgetCharged,
            SharedEvent::Held { account, until } => What::AccountHeld { account, until },
            SharedEvent::Probing { account, .. } => What::AccountProbed { account },
            SharedEvent::Released { account } => What::AccountReleased { account },
        };
        self.change_of(cursor, None, what)
    }
}

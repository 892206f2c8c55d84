//! The fold for effects and cases.

use loopx_packs::Step;
use loopx_proto::{Actor, CardId, CardStatus, EffectReport, Failure, FailureKind, GateDecision, Time};

use crate::state::{Card, Closing, Followed, Goal, Shelf};

impl Goal {
    /// After a change to a provider, a pack or a standing approval.
    pub(super) fn restand_effects(&mut self) {
        self.restand(self.shelf(Shelf::Outward).clone());
    }

    pub(super) fn settle_effect(&mut self, id: CardId, report: &EffectReport) {
        self.edit(id, |card| {
            let course = card.course_mut();
            (course.attempted, course.read_back) = (false, report.applied.then(|| report.read_back.clone()));
            (course.performed, course.doubted_until) = (false, None);
        });
    }

    pub(super) fn fail_effect(&mut self, id: CardId, error: &str, retry_at: Option<Time>, at: Time) {
        let shown_by = at + self.charter.policy.backoff;
        self.edit(id, |card| {
            card.past_mut().failure = Some(Failure::new(FailureKind::ProviderFailed, error.to_owned(), None));
            let course = card.course_mut();
            course.failures = retry_at.map_or(0, |_| course.failures + 1);
            course.doubted_until = course.doubted_until.or(course.attempted.then_some(shown_by));
        });
        self.edit_terms(id, |terms| terms.resume_at = retry_at);
    }

    pub(super) fn edit_case(&mut self, id: CardId, change: impl FnOnce(&mut Followed)) {
        self.edit_monitor(id, |monitor| {
            if let Some(case) = &mut monitor.case {
                change(case);
            }
        });
    }

    pub(super) fn add_step(&mut self, case: CardId, key: &str, card: CardId) {
        let step = Step { card, status: CardStatus::Open, objection: None };
        self.edit_case(case, |case| drop(case.steps.insert(key.to_owned(), step)));
        self.edit(card, |card| card.past_mut().step_of = Some(case));
    }

    /// What a card's end means to its effect's key and to its case.
    pub(super) fn release_effect(&mut self, card: &Card, closing: &Closing, by: Actor) {
        let never_happened = closing.status == CardStatus::Cancelled && !card.is_attempted() && !card.is_applied();
        if let Some(effect) = card.effect().filter(|_| never_happened) {
            self.effect_keys.remove(&effect.idempotency_key);
        }
        let Some((case, past)) = card.past.as_ref().and_then(|past| Some((past.step_of?, past))) else { return };
        let rejection = past.notes.last().map(|it| &it.note).filter(|note| note.decision == Some(GateDecision::Reject));
        let withdrawn = closing.status == CardStatus::Cancelled && by == Actor::Daemon;
        self.edit_case(case, |case| {
            case.steps.retain(|_, step| !withdrawn || step.card != card.id);
            for step in case.steps.values_mut().filter(|step| step.card == card.id) {
                match closing.superseded_by {
                    Some(heir) => step.card = heir,
                    None => {
                        (step.status, step.objection) = (closing.status, rejection.and_then(|note| note.note.clone()))
                    }
                }
            }
            case.stirred |= closing.superseded_by.is_none();
        });
    }
}

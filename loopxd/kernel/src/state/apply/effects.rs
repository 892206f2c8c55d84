//! The fold for effects and cases.

use loopx_packs::{Case, Step};
use loopx_proto::{
    Actor, CardId, CardStatus, EffectReport, Failure, FailureKind, GateDecision, Time, Trial, TurnReport, Verdict,
};

use crate::{
    state::{Card, Closing, Followed, Goal, Shelf, Studied},
    text::shorten,
};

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
        let terms = self.cards.get(&card).and_then(Card::terms).filter(|terms| terms.aside);
        let step = Step { base: terms.and_then(|terms| terms.merges.clone()), ..Step::new(card, CardStatus::Open) };
        self.edit_case(case, |case| drop(case.steps.insert(key.to_owned(), step)));
        self.edit(card, |card| card.past_mut().step_of = Some(case));
    }

    pub(super) fn edit_step(&mut self, case: CardId, card: CardId, change: impl FnMut(&mut Step)) {
        self.edit_case(case, |case| case.steps.values_mut().filter(|step| step.card == card).for_each(change));
    }

    /// What a turn's end means to the case of which its todo is a step.
    pub(super) fn tell_case(&mut self, report: &TurnReport) {
        let card =
            report.card.and_then(|id| self.cards.get(&id)).filter(|card| card.terms().is_some_and(|it| it.aside));
        let Some((card, case)) = card.and_then(|card| Some((card.id, card.past.as_ref()?.step_of?))) else { return };
        let tampered = report.failure.as_ref().is_some_and(|it| it.kind == FailureKind::ProtectedPathsChanged);
        // An agent that the daemon gives no worktree names its commit. The daemon's own follows as an event.
        let named = report.evidence.iter().find_map(|reference| reference.trim().strip_prefix("commit:"));
        let named = named.filter(|hash| matches!(hash.len(), 7..=64) && hash.bytes().all(|it| it.is_ascii_hexdigit()));
        self.edit_step(case, card, |step| {
            step.tampered |= tampered;
            step.authors.extend((!step.authors.contains(&report.agent)).then(|| report.agent.clone()));
            if report.verdict == Verdict::Progress {
                step.summary = report.summary.as_deref().map(|summary| shorten(summary, 500));
                step.commit = named.map(str::to_lowercase);
            }
        });
        self.edit_case(case, |case| case.stirred |= tampered);
    }

    /// A study that is followed again, for a rollback, keeps its candidates.
    pub(super) fn begin_study(&mut self, card: &Card) {
        if let Some(Case::Study(study)) = card.case().map(|followed| &followed.case) {
            let trials = self.study.take().map(|held| held.trials).unwrap_or_default();
            self.study = Some(Box::new(Studied { study: (**study).clone(), monitor: card.id, trials }));
        }
    }

    pub(super) fn note_trial(&mut self, case: CardId, trial: &Trial, by: Actor) {
        let Some(held) = &mut self.study else { return };
        match held.trials.iter_mut().find(|old| old.candidate == trial.candidate) {
            Some(old) => old.clone_from(trial),
            None => held.trials.push(trial.clone()),
        }
        self.edit_case(case, |case| case.stirred |= by != Actor::Daemon);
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
                        step.read_back = card.course.as_ref().and_then(|course| course.read_back.clone());

                        (step.status, step.objection) = (closing.status, rejection.and_then(|note| note.note.clone()))
                    }
                }
            }
            case.stirred |= closing.superseded_by.is_none();
        });
    }
}

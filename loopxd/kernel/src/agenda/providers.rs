//! The providers' part of the agenda: checks of their readiness, and the effects that they carry out.

use loopx_proto::{Key, Standing};

use super::{Agenda, EffectJob, Job, ProviderRef};
use crate::{
    View,
    state::{Card, Cover, Life, Provider, Shelf},
};

const EFFECTS_AT_ONCE: usize = 16;

impl View<'_> {
    fn provider_ref(&self, name: &Key, provider: &Provider) -> ProviderRef {
        let charter = &self.goal.charter;
        let (limit, effect_limit) = (charter.policy.probe_limit, charter.policy.check_limit);
        ProviderRef {
            name: name.clone(),
            argv: self.local_argv(&provider.argv),
            directory: self.project().directory.clone(),
            limit,
            effect_limit,
        }
    }

    pub(super) fn checked_provider(&self, card: &Card) -> Option<ProviderRef> {
        let (name, provider) = self.goal.providers.get_key_value(&card.provider()?)?;
        provider.checked.as_ref().map(|_| self.provider_ref(name, provider))
    }

    /// A provider is checked when the owner says so, and again and again while a card waits for it.
    pub(super) fn add_provider_jobs(&self, agenda: &mut Agenda) {
        let goal = self.goal;
        for (name, provider) in goal.providers.iter().filter(|(_, provider)| provider.enabled) {
            let mut waiting = goal.shelf(Shelf::Standing(Standing::ProviderMissing)).iter();
            let awaited =
                self.goal_pause().is_none() && waiting.any(|id| goal.cards[id].provider().as_ref() == Some(name));
            match provider.checked.as_ref().map(|checked| checked.again_at()) {
                Some(_) if !awaited => {}
                Some(at) if at > self.outside.now => agenda.wake([at]),
                _ => agenda.jobs.push(Job::CheckProvider(self.provider_ref(name, provider))),
            }
        }
        let cards = goal.shelf(Shelf::Standing(Standing::WithProvider)).iter().map(|id| &goal.cards[id]);
        let jobs = cards.take(if self.may_act_outside() { EFFECTS_AT_ONCE } else { 0 }).filter_map(|card| {
            Some(Job::Effect(EffectJob {
                card: card.id,
                effect: card.effect()?.clone(),
                provider: self.checked_provider(card)?,
            }))
        });
        agenda.jobs.extend(jobs);
    }

    pub(super) fn abandoned_jobs(&self) -> Option<Job> {
        let is_followed = |monitor| self.goal.life == Life::Open && self.goal.cards.contains_key(monitor);
        let held = self.goal.study.as_ref().filter(|held| !is_followed(&held.monitor) && !self.goal.is_damaged())?;
        let jobs: Vec<_> = loopx_packs::study::running(&held.trials).map(|run| run.key.clone()).collect();
        let (name, provider) = self.goal.providers.iter().find(|(name, _)| name.as_str() == held.study.provider())?;
        (!jobs.is_empty()).then(|| Job::Abandon(self.provider_ref(name, provider), jobs))
    }

    fn may_act_outside(&self) -> bool {
        self.goal_pause().is_none() && self.goal.approved && !self.goal.index.gates.has(&Cover::Global)
    }

    pub(crate) fn may_perform(&self, card: &Card) -> bool {
        let is_ready = card.standing == Some(Standing::WithProvider) && self.checked_provider(card).is_some();
        self.runs_goal() && self.may_act_outside() && is_ready && self.goal.allows_effect(card)
    }

    pub fn is_checking_provider(&self, name: &Key) -> bool {
        let unchecked = self.goal.providers.get(name).is_some_and(|it| it.enabled && it.checked.is_none());
        unchecked && self.goal.life == Life::Open && self.is_healthy()
    }
}

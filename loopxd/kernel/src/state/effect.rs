//! Effects, providers and cases, and where they leave a card standing.

use std::collections::BTreeMap;

use loopx_packs::{Case, Step};
use loopx_proto::{
    Argv, Dur, EffectRequest, EffectState, EffectView, GateBinding, Key, Pack, ProviderProfile, Standing, Time,
};

use super::{Card, Goal};

/// What has become of a todo's effect. A todo that supersedes it takes this over.
#[apply(crate::stored!)]
#[derive(Default)]
pub(crate) struct Course {
    /// Of its present content.
    pub(crate) approval: Option<GateBinding>,
    /// It may have happened, and nobody has read that back.
    pub(crate) attempted: bool,
    /// Its provider has said that this attempt succeeded, and the owner has not asked for another.
    pub(crate) performed: bool,
    /// When a read-back that misses this attempt can be believed. It is set by the first failure after the attempt.
    pub(crate) doubted_until: Option<Time>,
    /// Of its provider, in a row.
    pub(crate) failures: u32,
    /// Once it is applied.
    pub(crate) read_back: Option<String>,
}

#[apply(crate::stored!)]
pub struct Provider {
    /// Empty for one that is built in.
    pub(crate) argv: Argv,
    pub(crate) enabled: bool,
    pub(crate) checked: Option<Checked>,
}

#[apply(crate::stored!)]
pub(crate) struct Checked {
    pub(crate) profile: ProviderProfile,
    pub(crate) at: Time,
    /// The checks before this one.
    pub(crate) repeats: u32,
}

impl Checked {
    /// While something waits for it.
    pub(crate) fn again_at(&self) -> Time {
        self.at + Dur::minutes(1).doubled(self.repeats, Dur::hours(1))
    }
}

#[apply(crate::stored!)]
pub(crate) struct Followed {
    pub(crate) case: Case,
    pub(crate) steps: BTreeMap<String, Step>,
    /// It is new, or a step has ended, and the pack has yet to hear of that.
    pub(crate) stirred: bool,
}

impl Card {
    pub(crate) fn effect(&self) -> Option<&EffectRequest> {
        self.terms()?.effect.as_deref()
    }

    pub(crate) fn case(&self) -> Option<&Followed> {
        self.monitor()?.case.as_deref()
    }

    pub(crate) fn is_attempted(&self) -> bool {
        self.course.as_ref().is_some_and(|course| course.attempted)
    }

    pub(crate) fn is_applied(&self) -> bool {
        self.course.as_ref().is_some_and(|course| course.read_back.is_some())
    }

    pub(crate) fn course_mut(&mut self) -> &mut Course {
        self.course.get_or_insert_default()
    }

    /// The provider that it needs.
    pub(crate) fn provider(&self) -> Option<Key> {
        self.effect().map_or_else(|| self.case()?.case.provider().parse().ok(), |effect| effect.provider.clone())
    }

    pub(crate) fn effect_view(&self, allowed: bool) -> Option<EffectView> {
        let (request, course) = (self.effect()?.clone(), self.course.as_deref().cloned().unwrap_or_default());
        let state = match course {
            Course { read_back: Some(_), .. } => EffectState::Applied,
            Course { attempted: true, .. } => EffectState::Attempted,
            _ if allowed || course.approval.is_some() => EffectState::Allowed,
            _ => EffectState::Unapproved,
        };
        Some(EffectView { request, state, approval: course.approval, read_back: course.read_back })
    }
}

impl Goal {
    pub(crate) fn has_standing_approval(&self, effect: &EffectRequest) -> bool {
        self.standing_approvals
            .get(&effect.kind)
            .is_some_and(|scope| scope.as_ref().is_none_or(|scope| *scope == effect.scope))
    }

    pub(crate) fn allows_effect(&self, card: &Card) -> bool {
        let approved = card.course.as_ref().is_some_and(|course| course.approval.is_some());
        card.effect()
            .is_some_and(|effect| !effect.class.needs_approval() || approved || self.has_standing_approval(effect))
    }

    /// What a card lacks of a provider or a pack, by the name that a `capability_gate` gives it.
    pub(crate) fn unprovided(&self, card: &Card) -> Option<Key> {
        let pack = card.case().map(|it| it.case.pack()).or(card.is_content_ops().then_some(Pack::ContentOps));
        if let Some(pack) = pack.filter(|pack| !self.charter.packs.contains(pack)) {
            return format!("pack:{pack}").parse().ok();
        }
        let name = card.provider()?;
        let can = |profile: &ProviderProfile| {
            profile.ready && card.effect().is_none_or(|it| profile.effects.contains(&it.kind))
        };
        // One that is being checked is given the benefit of the doubt, and no job until then.
        let usable = self
            .providers
            .get(&name)
            .is_some_and(|it| it.enabled && it.checked.as_ref().is_none_or(|it| can(&it.profile)));
        (!usable).then(|| format!("provider:{name}").parse().unwrap_or(name))
    }

    /// Where a todo stands that nothing else holds.
    pub(super) fn standing_by_effect(&self, card: &Card) -> Standing {
        match card.effect().filter(|_| !card.is_applied()).map(|effect| effect.provider.is_some()) {
            None => Standing::Ready,
            Some(_) if self.unprovided(card).is_some() => Standing::ProviderMissing,
            // The owner is not asked until it is known that the provider can do it.
            Some(true) if card.provider().is_some_and(|name| self.providers[&name].checked.is_none()) => {
                Standing::WithProvider
            }
            Some(false) if card.is_attempted() => Standing::Unsettled,
            Some(_) if !card.is_attempted() && !self.allows_effect(card) => Standing::ApprovalUnasked,
            Some(true) => Standing::WithProvider,
            Some(false) => Standing::Ready,
        }
    }
}

//! Who may request an effect, and what of it may change.

use loopx_proto::{Actor, CardId, EffectRequest, ErrorCode, GatePurpose, JOB_LAUNCH, JOB_PROMOTE, Refusal};

use super::Draft;
use crate::{Result, state::Card, validate};

impl Draft<'_> {
    pub(super) fn new_effect(&mut self, id: CardId, effect: EffectRequest) -> Result<Box<EffectRequest>> {
        validate::effect(&effect)?;
        let key = &effect.idempotency_key;
        if let Some(&other) = self.goal.effect_keys.get(key).or(self.effect_keys.get(key)) {
            return Err(Refusal::new(
                ErrorCode::IdempotencyConflict,
                format!("effect: {} has the key {key} already", self.label(other)),
            )
            .hint("An effect happens once. Change that todo, or give another effect another key."));
        }
        let is_built_in = effect
            .provider
            .as_ref()
            .and_then(|name| self.goal.providers.get(name))
            .is_some_and(|it| it.argv.is_empty());
        let is_a_studys = [JOB_LAUNCH, JOB_PROMOTE].contains(&effect.kind.as_str());
        if (is_built_in || is_a_studys) && self.author == Actor::Agent {
            return Err(Refusal::owner_only("give a pack's provider an effect"));
        }
        // Otherwise an agent could have any of a provider's effects carried out unasked, by calling it a read.
        if self.author == Actor::Agent && effect.provider.is_some() && !effect.class.needs_approval() {
            return Err(Refusal::owner_only("give a provider an effect that needs no approval")
                .hint("Give it the class `external_write`."));
        }
        self.effect_keys.insert(key.clone(), id);
        Ok(Box::new(effect))
    }

    /// The gate that showed the old content is withdrawn, and another will show the new.
    pub(super) fn amend_effect(&mut self, card: &Card, new: EffectRequest) -> Result<Box<EffectRequest>> {
        validate::effect(&new)?;
        let old = card.effect().ok_or_else(|| Refusal::invalid("effect: only a new todo can be given one"))?;
        if *old != new {
            if *old != (EffectRequest { scope: old.scope.clone(), content: old.content.clone(), ..new.clone() }) {
                return Err(Refusal::invalid("effect: only its scope and content can change"));
            }
            if self.author == Actor::Agent && card.author != Actor::Agent {
                return Err(Refusal::owner_only(format!("change the effect of {}", card.id)));
            }
            if card.is_attempted() || card.is_applied() || self.goal.index.leased.contains_key(&card.id) {
                return Err(Refusal::new(
                    ErrorCode::RevisionConflict,
                    format!("the effect of {} is under way, or may have happened", card.id),
                )
                .hint("It can change again once a read-back has shown that it did not."));
            }
            self.withdraw_gates(card.id, GatePurpose::Effect, "the effect was changed");
        }
        Ok(Box::new(new))
    }
}

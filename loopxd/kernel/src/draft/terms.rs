//! From the terms that were asked for to those that are stored: names are resolved, and each is checked.

use loopx_proto::{Actor, CardId, CardRef, CardStatus, EffectRequest, ErrorCode, Patch, Refusal, TodoTerms, limits};

use super::{Draft, sorted};
use crate::{Result, state::Terms, validate};

impl Draft<'_> {
    /// `base` with a patch laid over it.
    pub(crate) fn terms(&self, base: &Terms, patch: TodoTerms) -> Result<Terms> {
        fn list<T: Ord + Clone>(patch: Patch<Vec<T>>, base: &[T]) -> Vec<T> {
            patch.map_or_else(|| base.to_vec(), |list| sorted(list.unwrap_or_default()))
        }
        let outside = self.view.outside;
        let mut terms = Terms {
            after: base.after.clone(),
            cancelled: base.cancelled.clone(),
            resume_at: patch.resume_at.map_or(base.resume_at, |wall| {
                wall.map(|wall| outside.log_time(wall)).filter(|&time| time > outside.now)
            }),
            assignee: patch.assignee.unwrap_or_else(|| base.assignee.clone()),
            excluded: list(patch.excluded_agents, &base.excluded),
            capabilities: list(patch.requires_capabilities, &base.capabilities),
            decisions: list(patch.requires_decisions, &base.decisions),
            pool: patch.pool.unwrap_or_else(|| base.pool.clone()),
            write_scopes: list(patch.write_scopes, &base.write_scopes),
            reviews: base.reviews.filter(|_| patch.reviews.is_none()),
            merges: base.merges.clone(),
            aside: base.aside,
            effect: base.effect.clone(),
            untrusted: patch.untrusted.map_or_else(|| base.untrusted.clone(), Option::unwrap_or_default),
            check: match patch.check.map(|argv| argv.filter(|argv| !argv.is_empty())) {
                Some(Some(argv))
                    if base.check.as_ref().is_none_or(|old| old.argv != argv || self.author == Actor::Owner) =>
                {
                    Some(self.command("check", argv)?)
                }
                Some(None) => None,
                _ => base.check.clone(),
            },
        };
        // No edit or supersede can have such a todo do without a browser.
        if terms.effect.as_deref().is_some_and(EffectRequest::is_content_ops) {
            terms.capabilities = sorted(terms.capabilities.into_iter().chain(loopx_proto::COMPUTER_USE.parse()));
        }
        if let Some(after) = patch.after {
            (terms.after, terms.cancelled) = Default::default();
            self.wait_for(&mut terms, &after.unwrap_or_default())?;
        }
        if let Some(Some(reviewed)) = patch.reviews {
            self.wait_for(&mut terms, &[reviewed])?;
            let id = self.heir_of(self.name(reviewed)?)?;
            terms.reviews = Some(id);
            self.archive.cards.get(&id).iter().for_each(|closed| terms.exclude(&closed.authors));
        }
        check_sizes(&terms)?;

        let named = terms.assignee.iter().chain(terms.excluded.iter().filter(|agent| !base.excluded.contains(agent)));
        for agent in named {
            self.goal.agent(agent)?;
        }
        if let Some(agent) = terms.assignee.as_ref().filter(|agent| terms.excluded.contains(agent)) {
            return Err(Refusal::invalid(format!("{agent} is both the assignee and excluded")));
        }
        if let Some(pool) = terms.pool.as_ref().filter(|pool| !self.goal.charter.pools.contains_key(*pool)) {
            return Err(Refusal::new(ErrorCode::NotFound, format!("goal {} has no pool {pool}", self.goal.id))
                .hint(format!("The owner sizes it with `loopx goal update --pool {pool}=N`.")));
        }
        Ok(terms)
    }

    /// Adds dependencies. A superseded card stands for its heir.
    pub(crate) fn wait_for(&self, terms: &mut Terms, cards: &[CardRef]) -> Result<()> {
        validate::count("after", cards, limits::DEPENDENCIES)?;
        for &card in cards {
            let id = self.heir_of(self.name(card)?)?;
            if self.archive.cards.get(&id).is_some_and(|closed| closed.closing.status == CardStatus::Cancelled) {
                terms.cancelled.push(id);
            }
            terms.after.push(id);
        }
        terms.after = sorted(terms.after.drain(..));
        terms.cancelled = sorted(terms.cancelled.drain(..));
        check_sizes(terms)
    }

    fn heir_of(&self, mut id: CardId) -> Result<CardId> {
        while self.goal.has_retired(id) {
            let closed = self.archive.cards.get(&id).ok_or_else(|| self.goal.no_open_card(id))?;
            let Some(heir) = closed.closing.superseded_by else { break };
            id = heir;
        }
        Ok(id)
    }
}

pub(super) fn check_sizes(terms: &Terms) -> Result<()> {
    if terms.check.is_some() && terms.effect.as_ref().is_some_and(|effect| effect.provider.is_some()) {
        return Err(Refusal::invalid("check: a provider's effect is settled by its read-back")
            .hint("Give the check to a todo before or after it."));
    }
    validate::within("untrusted", validate::json_size(&terms.untrusted), limits::UNTRUSTED, "bytes")?;
    validate::count("after", &terms.after, limits::DEPENDENCIES)?;
    validate::count("excluded_agents", &terms.excluded, limits::LIST)?;
    validate::count("requires_capabilities", &terms.capabilities, limits::LIST)?;
    validate::count("requires_decisions", &terms.decisions, limits::LIST)?;
    validate::references("write_scopes", &terms.write_scopes, limits::LIST)?;
    validate::within("write_scopes", validate::json_size(&terms.write_scopes), limits::WRITE_SCOPES, "bytes")
}

//! Changing or superseding a todo, and which of its restrictions an agent may lift in doing so.

use loopx_proto::{Actor, AgentId, CardClass, CardId, ErrorCode, GatePurpose, NewTodo, Refusal, TodoTerms, limits};

use super::{Draft, sorted, terms::check_sizes, todo_terms, valid_priority};
use crate::{
    Event, Result,
    state::{Card, Spec, Terms},
    validate,
};

impl Draft<'_> {
    pub(crate) fn edit(&mut self, card: &Card, text: Option<String>, mut patch: TodoTerms) -> Result<()> {
        text.as_ref().map_or(Ok(()), |text| validate::text("text", text, limits::CARD_TEXT))?;
        let priority = valid_priority(patch.priority)?;
        let old = todo_terms(card)?;
        let effect = patch.effect.take().map(|effect| self.amend_effect(card, effect)).transpose()?;
        let mut terms = self.terms(old, patch)?;
        terms.effect = effect.or(terms.effect);
        self.require_no_looser(card, old, &terms)?;
        self.set_terms(card.id, old, terms, text, priority);
        Ok(())
    }

    /// Changes a todo without asking who may.
    pub(crate) fn set_terms(
        &mut self,
        id: CardId,
        old: &Terms,
        mut terms: Terms,
        text: Option<String>,
        priority: Option<u8>,
    ) {
        let check_changed = terms.check != old.check;
        if check_changed {
            self.stop_asking_about(id);
        }
        self.forget_withdrawn(&mut terms);
        if terms.after != old.after {
            self.edges.insert(id, terms.after.clone());
        }
        let command = terms.check.clone().filter(|_| check_changed);
        self.events.push(Event::CardEdited { id, text, priority, terms: (terms != *old).then(|| Box::new(terms)) });
        self.ask_about(id, command.as_ref());
    }

    /// Adds the heir of `card`. Closing `card` then hands over its dependents and gates.
    pub(crate) fn add_heir(&mut self, card: &Card, by: NewTodo) -> Result<CardId> {
        if by.class.is_some_and(|class| class != CardClass::AdvancementTask) {
            return Err(Refusal::invalid("class: only a todo can supersede a todo"));
        }
        if by.terms.effect.is_some() {
            return Err(Refusal::invalid(
                "effect: a todo that supersedes another takes over its effect, if it has one",
            ));
        }
        // The daemon may be performing it, and its report would find the todo gone.
        if card.is_attempted() && card.provider().is_some() {
            let message = format!("the effect of {} is under way, or may have happened", card.id);
            return Err(Refusal::new(ErrorCode::RevisionConflict, message).hint("Wait for its provider's read-back."));
        }
        let mut old = todo_terms(card)?.clone();
        old.after.retain(|id| !old.cancelled.contains(id));
        old.cancelled.clear();

        let priority = by.terms.priority.or(Some(card.priority));
        // Capabilities are not inherited: doing without one is what a supersede is often for.
        let active = |agent: &AgentId| self.goal.agents.get(agent).is_some_and(|agent| !agent.paused);
        old.assignee.take_if(|agent| card.author != Actor::Owner || !active(agent));
        old.resume_at.take_if(|_| card.author != Actor::Owner);
        // Reading an attempted effect back takes what attempting it took.
        old.capabilities.retain(|_| card.is_attempted());
        let inherited = Terms {
            capabilities: old.capabilities.clone(),
            assignee: old.assignee.clone(),
            resume_at: old.resume_at,
            pool: old.pool.clone(),
            write_scopes: old.write_scopes.clone(),
            check: old.check.clone(),
            reviews: old.reviews,
            merges: old.merges.clone(),
            aside: old.aside,
            effect: old.effect.clone(),
            untrusted: old.untrusted.clone(),
            ..Terms::default()
        };
        let mut terms = self.terms(&inherited, by.terms)?;
        terms.after = sorted(terms.after.iter().chain(&old.after).copied());
        terms.excluded = sorted(terms.excluded.iter().chain(&old.excluded).cloned());
        terms.decisions = sorted(terms.decisions.iter().chain(&old.decisions).cloned());
        check_sizes(&terms)?;
        self.require_no_looser(card, &old, &terms)?;
        if terms.check != old.check {
            self.stop_asking_about(card.id);
        }
        self.forget_withdrawn(&mut terms);

        let id = self.next_id();
        self.edges.insert(card.id, vec![id]);
        let requester = self.author;
        if card.author == Actor::Owner {
            self.author = Actor::Owner;
        }
        let pushed = self.push(id, by.text, priority, Spec::Todo(Box::new(terms)), old.check.as_ref());
        self.author = requester;
        pushed.map(|()| id)
    }

    /// The authority table for a todo's terms.
    fn require_no_looser(&self, card: &Card, old: &Terms, new: &Terms) -> Result<()> {
        // Who may take a todo, and when, is an agent's to change on a todo that an agent made.
        let routing = card.author == Actor::Owner;
        if self.author == Actor::Owner {
            return Ok(());
        }
        let still_binds = |id: &&CardId| self.goal.cards.contains_key(id) || old.cancelled.contains(id);
        let loosened = [
            ("check", old.check.is_some() && old.check != new.check),
            ("requires_decisions", !subset(&old.decisions, &new.decisions)),
            ("excluded_agents", !subset(&old.excluded, &new.excluded)),
            ("after", !old.after.iter().filter(still_binds).all(|id| new.after.contains(id))),
            (
                "write_scopes",
                !old.write_scopes.is_empty()
                    && (new.write_scopes.is_empty() || !subset(&new.write_scopes, &old.write_scopes)),
            ),
            ("reviews", old.reviews.is_some() && old.reviews != new.reviews),
            ("pool", old.pool.is_some() && old.pool != new.pool),
            ("assignee", routing && old.assignee.is_some() && old.assignee != new.assignee),
            ("resume_at", routing && new.resume_at < old.resume_at),
            ("requires_capabilities", routing && !subset(&old.capabilities, &new.capabilities)),
        ];
        match loosened.iter().find(|(_, loosened)| *loosened) {
            Some((field, _)) => Err(Refusal::owner_only(format!("remove or loosen `{field}` of {}", card.id))
                .hint("A list replaces the old one, so repeat its entries. To loosen it, ask the owner with a gate.")),
            None => Ok(()),
        }
    }

    /// Withdraws the question about a command that is being replaced.
    fn stop_asking_about(&mut self, card: CardId) {
        self.withdraw_gates(card, GatePurpose::Command, "the command was replaced");
    }
}

fn subset<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    part.iter().all(|item| whole.contains(item))
}

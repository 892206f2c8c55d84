//! Turns requested cards and edits into events, checking every rule before anything is applied.

mod effects;

use std::collections::{BTreeMap, BTreeSet};

use loopx_proto::{
    Actor, AgentId, Argv, CardClass, CardId, CardRef, CardStatus, EffectRequest, ErrorCode, GatePurpose, Key, NewGate,
    NewTodo, Patch, Refusal, Scope, TodoTerms, limits,
};

use crate::{
    Archive, Digest, Event, Goal, Result, View,
    state::{Card, Check, Closing, Cover, Gate, Spec, Terms, Trust},
    text, validate,
};

const DEFAULT_PRIORITY: u8 = 1;

pub(crate) struct Draft<'a> {
    view: View<'a>,
    goal: &'a Goal,
    archive: &'a Archive,
    author: Actor,
    last_card: u32,
    /// The ids that `#1`, `#2` and so on stand for.
    listed: Vec<CardId>,
    /// What each new or changed todo will wait for.
    edges: BTreeMap<CardId, Vec<CardId>>,
    effect_keys: BTreeMap<Key, CardId>,
    events: Vec<Event>,
    /// The gates that ask the owner about new commands.
    pub(crate) command_gates: Vec<CardId>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(view: View<'a>, archive: &'a Archive, author: Actor) -> Self {
        let (listed, edges, effect_keys, events, command_gates) = Default::default();
        Self {
            view,
            goal: view.goal,
            archive,
            author,
            last_card: view.goal.last_card,
            listed,
            edges,
            effect_keys,
            events,
            command_gates,
        }
    }

    pub(crate) fn by(self, author: Actor) -> Self {
        Self { author, ..self }
    }

    fn next_id(&mut self) -> CardId {
        self.last_card += 1;
        CardId(self.last_card)
    }

    /// Every card that this draft adds.
    pub(crate) fn created(&self) -> Vec<CardId> {
        (self.goal.last_card + 1..=self.last_card).map(CardId).collect()
    }

    /// Adds a list of todos, user actions and blockers whose members may name each other by position.
    pub(crate) fn add_all(&mut self, todos: Vec<NewTodo>) -> Result<Vec<CardId>> {
        validate::count("the list of todos", &todos, limits::CARDS_PER_CALL)?;
        self.listed = todos.iter().map(|_| self.next_id()).collect();
        let many = todos.len() > 1;
        for (position, todo) in todos.into_iter().enumerate() {
            self.add_listed(self.listed[position], todo).map_err(|mut refusal| {
                if many {
                    refusal.message = format!("todo #{}: {}", position + 1, refusal.message);
                }
                refusal
            })?;
        }
        Ok(self.listed.clone())
    }

    fn add_listed(&mut self, id: CardId, mut todo: NewTodo) -> Result<()> {
        let priority = todo.terms.priority;
        let spec = match todo.class.unwrap_or(CardClass::AdvancementTask) {
            CardClass::AdvancementTask => {
                let effect = todo.terms.effect.take().map(|effect| self.new_effect(id, effect)).transpose()?;
                Spec::Todo(Box::new(self.terms(&Terms { effect, ..Terms::default() }, todo.terms)?))
            }
            CardClass::UserGate => return Err(Refusal::invalid("class: a gate needs a scope").hint("Use `addGate`.")),
            CardClass::ContinuousMonitor => {
                return Err(Refusal::invalid("class: a monitor needs an interval").hint("Use `addMonitor`."));
            }
            class if todo.terms != (TodoTerms { priority, ..TodoTerms::default() }) => {
                return Err(Refusal::invalid(format!("a {class} takes only a text and a priority"))
                    .hint("To make a todo wait for it, name it in that todo's `after`."));
            }
            CardClass::UserAction => Spec::UserAction,
            CardClass::Blocker => Spec::Blocker,
        };
        self.push(id, todo.text, priority, spec, None)
    }

    /// Adds a card that nothing else in the draft names by position.
    pub(crate) fn add(&mut self, text: String, spec: Spec) -> Result<CardId> {
        let id = self.next_id();
        self.push(id, text, None, spec, None)?;
        Ok(id)
    }

    /// `asked` is a command that an open gate asks about already.
    fn push(
        &mut self,
        id: CardId,
        text: String,
        priority: Option<u8>,
        spec: Spec,
        asked: Option<&Check>,
    ) -> Result<()> {
        validate::text("text", &text, limits::CARD_TEXT)?;
        let priority = valid_priority(priority)?.unwrap_or(DEFAULT_PRIORITY);
        if let Spec::Todo(terms) = &spec {
            self.edges.insert(id, terms.after.clone());
        }
        let command = spec.command().filter(|&command| Some(command) != asked).cloned();
        self.events.push(Event::CardAdded { id, author: self.author, text, priority, spec });
        self.ask_about(id, command.as_ref());
        Ok(())
    }

    fn ask_about(&mut self, card: CardId, command: Option<&Check>) {
        let Some(command) = command.filter(|command| command.trust == Trust::Proposed) else { return };
        let id = self.next_id();
        let gate = Gate { cover: Cover::Card(card), purpose: GatePurpose::Command, options: Vec::new() };
        let text = format!("An agent asks the daemon to run this command for {card}: {}", text::argv(&command.argv));
        self.events.push(Event::CardAdded { id, author: Actor::Daemon, text, priority: 0, spec: Spec::Gate(gate) });
        self.command_gates.push(id);
    }

    /// Withdraws the question about a command that is being replaced.
    fn stop_asking_about(&mut self, card: CardId) {
        self.withdraw_gates(card, GatePurpose::Command, "the command was replaced");
    }

    fn withdraw_gates(&mut self, card: CardId, purpose: GatePurpose, reason: &str) {
        for &id in self.goal.index.gates.get(&Cover::Card(card)) {
            if self.goal.gate_purpose(id) == Some(purpose) {
                let closing = Box::new(Closing::cancelled(reason));
                self.events.push(Event::CardClosed { id, closing });
            }
        }
    }

    pub(crate) fn command(&self, field: &str, argv: Argv) -> Result<Check> {
        validate::command(field, &argv)?;
        let trust = match self.author {
            Actor::Owner => Trust::Vouched,
            _ if self.goal.commands.contains(&Digest::of_json(&argv)) => Trust::Known,
            _ => Trust::Proposed,
        };
        Ok(Check { argv, trust })
    }

    pub(crate) fn add_gate(&mut self, gate: NewGate) -> Result<(CardId, Cover)> {
        validate::text("question", &gate.question, limits::CARD_TEXT)?;
        validate::references("options", &gate.options, limits::LIST)?;
        let cover = match gate.scope {
            Scope::Global => Cover::Global,
            Scope::Decision(key) => Cover::Decision(key),
            Scope::Agent(agent) => self.goal.agent(&agent).map(|_| Cover::Agent(agent.clone()))?,
            Scope::Todo(card) => {
                let id = self.name(card)?;
                let holdable = |card: &Card| !matches!(card.spec, Spec::Gate(_) | Spec::Blocker | Spec::UserAction);
                if !(self.edges.contains_key(&id) || !self.listed.contains(&id) && holdable(self.goal.card(id)?)) {
                    return Err(Refusal::invalid(format!("scope: {card} is not a todo or a monitor")));
                }
                Cover::Card(id)
            }
        };
        let spec = Spec::Gate(Gate { cover: cover.clone(), purpose: GatePurpose::Question, options: gate.options });
        Ok((self.add(gate.question, spec)?, cover))
    }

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
        terms: Terms,
        text: Option<String>,
        priority: Option<u8>,
    ) {
        let check_changed = terms.check != old.check;
        if check_changed {
            self.stop_asking_about(id);
        }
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

    fn name(&self, card: CardRef) -> Result<CardId> {
        match card {
            CardRef::Id(id) if self.goal.has_had(id) => Ok(id),
            CardRef::Id(id) => Err(self.goal.no_open_card(id)),
            CardRef::Position(position) => {
                let listed = position.checked_sub(1).and_then(|index| self.listed.get(index as usize));
                let refuse =
                    || Refusal::invalid(format!("{card} names no todo: this call lists {}", self.listed.len()));
                listed.copied().ok_or_else(refuse)
            }
        }
    }

    pub(crate) fn finish(self) -> Result<Vec<Event>> {
        let open = self.goal.cards.len() + (self.last_card - self.goal.last_card) as usize;
        validate::within("the goal", open, limits::OPEN_CARDS, "open cards")?;
        self.refuse_cycles()?;
        Ok(self.events)
    }

    /// A depth-first search from each changed todo. It keeps its own stack, because chains can be long.
    fn refuse_cycles(&self) -> Result<()> {
        // Old cards wait only for old cards, so unless one of them changes, a cycle has new cards alone.
        let old_cards_change = self.edges.keys().any(|id| id.0 <= self.goal.last_card);
        let edges = |id: CardId| -> &[CardId] {
            let old = || self.goal.cards.get(&id).filter(|_| old_cards_change)?.terms().map(|terms| &terms.after);
            self.edges.get(&id).or_else(old).map_or(&[], Vec::as_slice)
        };
        let (mut cleared, mut on_path) = (BTreeSet::new(), BTreeSet::new());
        for &root in self.edges.keys() {
            let mut path = vec![(root, edges(root).iter())];
            on_path.insert(root);
            while let Some((id, rest)) = path.last_mut() {
                match rest.next() {
                    None => {
                        on_path.remove(id);
                        cleared.insert(*id);
                        path.pop();
                    }
                    Some(next) if cleared.contains(next) => {}
                    Some(&next) if on_path.insert(next) => path.push((next, edges(next).iter())),
                    Some(next) => {
                        let cycle = path.iter().map(|(id, _)| *id).skip_while(|id| id != next).map(|id| self.label(id));
                        let message = format!("these cards would wait for each other: {}", text::list(cycle));
                        return Err(Refusal::new(ErrorCode::DependencyCycle, message));
                    }
                }
            }
        }
        Ok(())
    }

    fn label(&self, id: CardId) -> String {
        match self.listed.binary_search(&id) {
            Ok(index) => format!("#{}", index + 1),
            Err(_) if id.0 > self.goal.last_card => "the new todo".to_owned(),
            Err(_) => id.to_string(),
        }
    }
}

/// The cards that these terms name, for [`crate::Lookups`].
pub(crate) fn named_in(terms: &TodoTerms) -> impl Iterator<Item = CardId> {
    terms.after.iter().flatten().flatten().chain(terms.reviews.iter().flatten()).filter_map(|card| card.id())
}

pub(crate) fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort_unstable();
    items.dedup();
    items
}

fn subset<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    part.iter().all(|item| whole.contains(item))
}

pub(crate) fn todo_terms(card: &Card) -> Result<&Terms> {
    card.terms().ok_or_else(|| Refusal::invalid(format!("{} is a {}, not a todo", card.id, card.spec.class())))
}

fn valid_priority(priority: Option<u8>) -> Result<Option<u8>> {
    if priority > Some(3) {
        return Err(Refusal::invalid("priority: expected 0 (first), 1, 2 or 3 (last)"));
    }
    Ok(priority)
}

fn check_sizes(terms: &Terms) -> Result<()> {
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

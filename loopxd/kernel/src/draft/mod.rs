//! Turns requested cards and edits into events, checking every rule before anything is applied.

mod cycles;
mod edits;
mod effects;
mod terms;

use std::collections::BTreeMap;

use loopx_proto::{
    Actor, Argv, CardClass, CardId, CardRef, GatePurpose, Key, NewGate, NewTodo, Refusal, Scope, TodoTerms, limits,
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

    fn withdraw_gates(&mut self, card: CardId, purpose: GatePurpose, reason: &str) {
        for &id in self.goal.index.gates.get(&Cover::Card(card)) {
            if self.goal.gate_purpose(id) == Some(purpose) {
                let closing = Box::new(Closing::cancelled(reason));
                self.events.push(Event::CardClosed { id, closing });
            }
        }
    }

    /// A todo does not go on waiting for a question about itself that this draft withdraws. Another takes its place.
    fn forget_withdrawn(&self, terms: &mut Terms) {
        let withdrawn =
            |id| self.events.iter().any(|it| matches!(it, Event::CardClosed { id: gate, .. } if *gate == id));
        terms.after.retain(|&id| !withdrawn(id));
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

pub(crate) fn todo_terms(card: &Card) -> Result<&Terms> {
    card.terms().ok_or_else(|| Refusal::invalid(format!("{} is a {}, not a todo", card.id, card.spec.class())))
}

fn valid_priority(priority: Option<u8>) -> Result<Option<u8>> {
    if priority > Some(3) {
        return Err(Refusal::invalid("priority: expected 0 (first), 1, 2 or 3 (last)"));
    }
    Ok(priority)
}

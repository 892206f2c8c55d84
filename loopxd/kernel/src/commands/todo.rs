//! Adding, changing, superseding and closing cards.

use loopx_proto::{
    Actor, AddTodo, AddTodos, CardAdded, CardClass, CardStatus, CardsAdded, CloseAs, CloseCard, ErrorCode, GatePurpose,
    Grant, NewTodo, PeerAction, Refusal, SupersedeTodo, UpdateTodo, Written, limits,
};

use crate::{
    Command, Event, Goal, Lookups, Result, Tx,
    draft::named_in,
    state::{Closing, Cover, Life, Spec},
    validate,
};

impl Command for AddTodo {
    type Reply = CardAdded;
    goal_is!(goal);

    fn lookups(&self, _: &Goal) -> Lookups {
        Lookups::cards(named_in(&self.terms))
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<CardAdded> {
        let todos = vec![NewTodo { text: self.text, class: self.class, terms: self.terms }];
        let added = AddTodos { goal: self.goal, todos }.run(tx)?;
        Ok(CardAdded { id: added.ids[0], gate: added.gates.first().copied() })
    }
}

impl Command for AddTodos {
    type Reply = CardsAdded;
    goal_is!(goal);

    fn lookups(&self, _: &Goal) -> Lookups {
        Lookups::cards(self.todos.iter().flat_map(|todo| named_in(&todo.terms)))
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<CardsAdded> {
        let has_todo = self.todos.iter().any(|todo| todo.class.is_none_or(|class| class == CardClass::AdvancementTask));
        let reopens = has_todo && tx.goal().life != Life::Open;
        if reopens { tx.require_owner("reopen a goal") } else { tx.require_open() }?;

        let mut draft = tx.draft();
        let ids = draft.add_all(self.todos)?;
        let gates = draft.command_gates.clone();
        let events = draft.finish()?;
        if reopens {
            tx.emit(Event::GoalReopened);
        }
        tx.emit_all(events);
        Ok(CardsAdded { ids, gates })
    }
}

impl Command for UpdateTodo {
    type Reply = CardAdded;
    goal_is!(goal);

    fn lookups(&self, _: &Goal) -> Lookups {
        Lookups::cards(named_in(&self.terms))
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<CardAdded> {
        let card = tx.goal().card(self.todo)?;
        if let Some(expected) = self.expected_revision.filter(|&expected| expected != card.revision) {
            let message = format!("{} is at revision {}, not {expected}", card.id, card.revision);
            return Err(Refusal::new(ErrorCode::RevisionConflict, message));
        }
        let mut draft = tx.draft();
        draft.edit(card, self.text, self.terms)?;
        let gate = draft.command_gates.first().copied();
        let events = draft.finish()?;
        tx.emit_all(events);
        Ok(CardAdded { id: self.todo, gate })
    }
}

impl Command for SupersedeTodo {
    type Reply = CardAdded;
    goal_is!(goal);

    fn lookups(&self, _: &Goal) -> Lookups {
        Lookups::cards(named_in(&self.by.terms))
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<CardAdded> {
        validate::text("reason", &self.reason, limits::SUMMARY)?;
        let (goal, card) = (tx.goal(), tx.goal().card(self.todo)?);
        let lane = goal.index.leased.get(&card.id).or_else(|| {
            card.terms()?.assignee.as_ref().filter(|agent| goal.agents.get(*agent).is_some_and(|agent| !agent.paused))
        });
        let trespasser = self.agent.filter(|agent| tx.by != Actor::Owner && lane.is_some_and(|lane| lane != agent));
        trespasser.iter().try_for_each(|agent| goal.require_grant(agent, Grant::Supersede))?;
        let grant_used = trespasser.map(|agent| {
            let action = PeerAction::Supersede { todo: self.todo, by: Box::new(self.by.clone()) };
            Event::GrantUsed { agent, action: Box::new(action), reason: self.reason.clone() }
        });

        let mut draft = tx.draft();
        let id = draft.add_heir(card, self.by)?;
        let gate = draft.command_gates.first().copied();
        let events = draft.finish()?;
        tx.emit_all(events);
        let closing = Closing::new(CardStatus::Superseded, Some(self.reason));
        tx.close_card(self.todo, Closing { superseded_by: Some(id), ..closing });
        tx.emit_all(grant_used.into_iter().collect());
        Ok(CardAdded { id, gate })
    }
}

impl Command for CloseCard {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        let card = tx.goal().card(self.card)?;
        let cover = Cover::Card(card.id);
        let agents_may = card.author == Actor::Agent
            && !tx.goal().has_gate(&cover, GatePurpose::Question)
            && !tx.goal().has_gate(&cover, GatePurpose::Repeat)
            && match card.spec {
                Spec::Blocker | Spec::Monitor(_) | Spec::Recurring(_) => true,
                Spec::Todo(_) => self.status == CloseAs::Cancelled && !card.is_attempted(),
                Spec::Gate(_) | Spec::UserAction => false,
            };
        if !agents_may {
            tx.require_owner(&format!("close {} this way", card.id)).map_err(|refusal| {
                refusal.hint("Finish a todo with a receipt, supersede it, or ask the owner with a gate.")
            })?;
        }
        // Withdrawing the question whether to repeat an effect would pass for a yes.
        if card.gate().is_some_and(|gate| self.status == CloseAs::Done || gate.purpose == GatePurpose::Repeat) {
            return Err(Refusal::invalid(format!("{} is a gate, so it needs an answer", card.id))
                .hint(format!("Use `loopx gate approve {0}` or `loopx gate reject {0}`.", card.id)));
        }
        let reason = validate::remark("reason", self.reason)?;
        let status = if self.status == CloseAs::Done { CardStatus::Done } else { CardStatus::Cancelled };
        tx.close_card(self.card, Closing::new(status, reason));
        tx.written()
    }
}

//! The seam to content-ops: its todos, an agent's runtime, and a turn's action request and action receipt.

use loopx_packs::{
    computer_use::{self, Breach},
    content_ops::{self, Piece},
};
use loopx_proto::{
    ActionRequest, Actor, AddContent, AddTodos, AgentId, CardId, ContentAdded, DeclareRuntime, EffectRequest, Ending,
    ErrorCode, Failure, FailureKind, GatePurpose, GoalId, NewGate, NoticeKind, Outcome, Pack, Receipt, Refusal, Route,
    RuntimeDeclared, RuntimeProfile, Scope, Settled, SubmitActionReceipt, TurnId, Verdict, WorkStep,
};

use super::receipt::{self, another_receipt, settled};
use crate::{
    Command, Digest, Event, Goal, Lookups, Result, Tx, View,
    state::{Card, Life, Spec, Turn},
    validate,
};

impl Card {
    fn is_performed(&self) -> bool {
        self.course.as_ref().is_some_and(|course| course.performed)
    }

    pub(crate) fn is_content_ops(&self) -> bool {
        self.effect().is_some_and(EffectRequest::is_content_ops)
    }
}

impl Goal {
    /// The turn is bound by the computer-use contract.
    pub(crate) fn uses_computer(&self, turn: &Turn) -> bool {
        self.effect_of(turn).is_some_and(Card::is_content_ops)
    }

    /// The cards that such a turn adds are not the agent's to close or change. What blocks a page is the owner's to
    /// clear, and a post belongs to whoever asked for its draft.
    pub(super) fn credit_pack_cards(&self, turn: &Turn, receipt: &Receipt, events: &mut [Event]) {
        let Some(todo) = self.effect_of(turn).filter(|card| card.is_content_ops()) else { return };
        for event in events {
            match event {
                Event::CardAdded { author, spec: Spec::Blocker, .. } => *author = Actor::Daemon,
                // Only the pack's reducer can settle the effect here, or say `done`.
                Event::CardAdded { spec: Spec::Gate(gate), .. } if receipt.effect.is_some() => {
                    gate.purpose = GatePurpose::Repeat;
                }
                Event::CardAdded { author, .. } if receipt.outcome == Outcome::Done => *author = todo.author,
                _ => {}
            }
        }
    }
}

impl Command for AddContent {
    type Reply = ContentAdded;
    goal_is!(goal);

    fn lookups(&self, _: &Goal) -> Lookups {
        Lookups::cards(self.after.iter().copied())
    }

    fn is_final(reply: &ContentAdded) -> bool {
        reply.id.is_some()
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<ContentAdded> {
        tx.goal().require_pack(Pack::ContentOps)?;
        let Self { goal, url, text, brief, after, dry_run } = self;
        let mut todo = Piece { url, text, brief }.draft(CardId(tx.goal().last_card + 1))?;
        todo.terms.after = (!after.is_empty()).then(|| Some(after.into_iter().map(Into::into).collect()));
        let todos = vec![todo.clone()];
        if dry_run != Some(true) {
            return Ok(ContentAdded { id: AddTodos { goal, todos }.run(tx)?.ids.pop(), todo });
        }
        if tx.goal().life != Life::Open {
            tx.require_owner("reopen a goal")?;
        }
        let mut draft = tx.draft();
        draft.add_all(todos)?;
        draft.finish().map(|_| ContentAdded { id: None, todo })
    }
}

impl Command for DeclareRuntime {
    type Reply = RuntimeDeclared;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<RuntimeDeclared> {
        tx.goal().require_pack(Pack::ContentOps)?;
        tx.goal().agent(&self.agent)?;
        let profile: RuntimeProfile = computer_use::read(&self.profile)?;
        let shortfall = content_ops::shortfall(&profile);
        tx.emit(Event::RuntimeDeclared { agent: self.agent, provider: profile.provider, shortfall: shortfall.clone() });
        Ok(RuntimeDeclared { shortfall })
    }
}

impl View<'_> {
    pub fn action_request(&self, id: &TurnId) -> Result<ActionRequest> {
        let (_, turn) = self.goal.holder(id)?;
        let card = self.goal.effect_of(turn).ok_or_else(|| no_request(id))?;
        let request = request_of(id, turn.route, card.id, card)?;
        // Its receipt is still taken, since what has happened has happened.
        if turn.filed.is_some() || self.goal.holds_back(card) || self.goal.unprovided(card).is_some() {
            let message = format!("{} has been reported on or put on hold since this turn began", card.id);
            return Err(Refusal::new(ErrorCode::RevisionConflict, message).hint("Do nothing more on the page."));
        }
        Ok(request)
    }
}

/// `card` is the turn's `todo`, or the one that has superseded it.
fn request_of(turn: &TurnId, route: Route, todo: CardId, card: &Card) -> Result<ActionRequest> {
    let acts = matches!(route, Route::Deliver | Route::Recover) && card.is_content_ops();
    Piece::request(turn, route, todo, card.effect_view(true).filter(|_| acts).ok_or_else(|| no_request(turn))?)
}

fn no_request(turn: &TurnId) -> Refusal {
    Refusal::new(ErrorCode::NotFound, format!("turn {turn} has no action request"))
        .hint("Only a turn on a todo of content-ops has one. Report this turn with an ordinary receipt.")
}

/// An action receipt, with what its turn was asked. The turn may have ended: a late receipt can still report a write.
struct Answer<'a> {
    agent: AgentId,
    card: &'a Card,
    request: ActionRequest,
    breach: Option<Breach>,
    /// It goes into the turn's evidence, where it tells a retry from a second receipt.
    mark: String,
    /// The turn has been given this very receipt before.
    is_repeated: bool,
}

impl<'a> Answer<'a> {
    fn lookups(params: &SubmitActionReceipt, goal: &Goal) -> Lookups {
        let own = match goal.live_turn(params.turn.revision) {
            Some(_) => Lookups::default(),
            None => Lookups { turns_card: true, ..Lookups::turn(&params.turn) },
        };
        let (other_turn, todo) = other_request(params, goal).unzip();
        Lookups { other_turn, cards: Vec::from_iter(todo), ..own }
    }

    fn of(tx: &'a Tx<'_>, params: &SubmitActionReceipt) -> Result<Self> {
        let SubmitActionReceipt { turn: id, receipt, .. } = params;
        let (agent, route, todo, evidence) = match &tx.archive.turn {
            Some(ended) => {
                let report = &ended.report;
                (report.agent.clone(), report.route, report.card, Some(&report.evidence))
            }
            None => {
                let (agent, turn) = tx.goal().holder(id)?;
                (agent, turn.route, turn.card, turn.filed.as_ref().map(|filed| &filed.evidence))
            }
        };
        let (todo, card) = todo.and_then(|id| Some((id, latest(tx, id)?))).ok_or_else(|| no_request(id))?;
        let request = request_of(id, route, todo, card)?;
        let mark = format!("action-receipt:{:016x}", Digest::of_json(receipt).short());
        let is_repeated = evidence.is_some_and(|evidence| evidence.contains(&mark));
        // A receipt for another request is not judged by this one, but a slip in the id must not hide a write.
        let is_for_another = other_request(params, tx.goal()).is_some_and(|(turn, todo)| was_requested(tx, turn, todo));
        let breach = computer_use::breach(&request, receipt).filter(|_| !is_for_another);
        Ok(Self { agent, card, breach, request, mark, is_repeated })
    }
}

/// The turn and the todo in a receipt's `request_id`, if that could be another turn of this goal.
fn other_request(params: &SubmitActionReceipt, goal: &Goal) -> Option<(u64, CardId)> {
    let (turn, todo) = params.receipt["request_id"].as_str()?.split_once('/')?;
    let (turn, todo): (TurnId, CardId) = (turn.parse().ok()?, todo.parse().ok()?);
    (turn.goal == goal.id && turn.revision != params.turn.revision && turn.revision <= goal.revision)
        .then_some((turn.revision, todo))
}

fn was_requested(tx: &Tx<'_>, turn: u64, todo: CardId) -> bool {
    let live = tx.goal().live_turn(turn).map(|(_, turn)| (turn.route, turn.card));
    let ended = tx.archive.other_turn.as_ref().map(|ended| (ended.report.route, ended.report.card));
    matches!(live.or(ended), Some((Route::Deliver | Route::Recover, Some(card))) if card == todo)
        && latest(tx, todo).is_some_and(Card::is_content_ops)
}

/// A card, open or closed, or the last of its heirs.
fn latest<'a>(tx: &'a Tx<'_>, mut id: CardId) -> Option<&'a Card> {
    while let Some(heir) = tx.archive.cards.get(&id).and_then(|closed| closed.closing.superseded_by) {
        id = heir;
    }
    tx.goal().cards.get(&id).or_else(|| Some(&tx.archive.cards.get(&id)?.card))
}

impl Command for SubmitActionReceipt {
    type Reply = Settled;
    goal_is!(turn.goal);

    fn lookups(&self, goal: &Goal) -> Lookups {
        Answer::lookups(self, goal)
    }

    fn on_replay(reply: &mut Settled) {
        reply.replayed = true;
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<Settled> {
        let Answer { agent, card, request, breach, mark, is_repeated } = Answer::of(tx, &self)?;
        let (goal, ended) = (tx.goal(), tx.archive.turn.as_ref());
        let is_answered = match ended {
            Some(ended) => ended.digest.is_some() && matches!(ended.report.ending, Ending::Accepted | Ending::Rejected),
            None => goal.turns[&agent].filed.is_some(),
        };
        match (is_answered, breach) {
            (true, _) if is_repeated => return settled(tx, &agent, ended, true),
            (_, Some(breach)) => return Err(breach.into()),
            (true, None) => return Err(another_receipt(&self.turn)),
            (false, None) if !goal.uses_computer(goal.holder(&self.turn)?.1) => return Err(no_request(&self.turn)),
            (false, None) => {}
        }

        let mut receipt = content_ops::reduce(&request, &self.receipt, card.is_performed())?;
        receipt.evidence.push(mark);
        receipt.usage = self.usage;
        // Whoever may not draft a piece may not publish it either.
        for (publish, draft) in receipt.successors.iter_mut().zip(card.terms()) {
            let excluded = draft.excluded.iter().filter(|agent| goal.agents.contains_key(*agent));
            publish.terms.excluded_agents = Some(Some(excluded.cloned().collect()));
            (publish.terms.priority, publish.terms.assignee) = (Some(card.priority), Some(draft.assignee.clone()));
        }
        receipt::submit(tx, &self.turn, receipt::normalized(receipt)?)
    }
}

/// Follows the refusal of a receipt, since a refusal changes nothing and what the receipt tells of has happened.
///
/// A write that was not authorised ends the turn, and a gate holds the piece until the owner has looked. A submit that
/// was authorised is noted, so that no later receipt can deny it.
pub struct NoteRefused(pub SubmitActionReceipt);

impl Command for NoteRefused {
    type Reply = ();

    fn goal(&self) -> &GoalId {
        &self.0.turn.goal
    }

    fn lookups(&self, goal: &Goal) -> Lookups {
        Answer::lookups(&self.0, goal)
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        let Answer { agent, card, request, breach, mark, is_repeated } = Answer::of(tx, &self.0)?;
        let (goal, turn) = (tx.goal(), &self.0.turn);
        let Some(breach) = breach.filter(|_| !is_repeated) else {
            let publishes = request.work.step == WorkStep::Publish && is_unanswered(goal, turn);
            if publishes && !card.is_performed() && computer_use::may_have_sent(&self.0.receipt) {
                tx.emit(Event::EffectPerformed { id: card.id });
            }
            return Ok(());
        };
        let told = format!("{agent} reports a write that was not authorised, in turn {turn}: {breach}.");
        // Once a draft is done, it is the todo to publish it that must wait.
        let publish =
            content_ops::publish_key(&request.idempotency_key).ok().and_then(|key| goal.effect_keys.get(&key));
        let held = [Some(card.id), publish.copied()].into_iter().flatten().find(|id| goal.cards.contains_key(id));
        let question = format!("{told} Look at {} before you answer. May the work go on?", request.work.url);
        let scope = match held {
            Some(id) => Scope::Todo(id.into()),
            None if goal.life == Life::Open && goal.agents.contains_key(&agent) => Scope::Agent(agent.clone()),
            None => {
                tx.tell_owner(NoticeKind::Blocker, Some(card.id), told);
                return Ok(());
            }
        };

        let mut draft = tx.draft().by(Actor::Daemon);
        let (_, cover) = draft.add_gate(NewGate { question: question.clone(), options: Vec::new(), scope })?;
        let is_asked = goal.index.gates.get(&cover).iter().any(|gate| goal.cards[gate].text == question);
        let events = if is_asked { Vec::new() } else { draft.finish()? };
        if is_unanswered(goal, turn) {
            let failure = Failure::new(FailureKind::NoReceipt, Refusal::from(breach).message, None);
            let mut ended = tx.ended(&agent, Ending::Rejected, Verdict::Fruitless, Some(failure));
            ended.report.evidence.push(mark);
            ended.report.usage = self.0.usage.filter(|usage| validate::usage(usage).is_ok());
            tx.end_turn(ended);
        }
        // Another turn may have begun on it since.
        if let Some(holder) = held.and_then(|id| tx.goal().index.leased.get(&id)).cloned() {
            tx.interrupt(&holder);
        }
        tx.emit_all(events);
        Ok(())
    }
}

fn is_unanswered(goal: &Goal, turn: &TurnId) -> bool {
    goal.live_turn(turn.revision).is_some_and(|(_, turn)| turn.filed.is_none())
}

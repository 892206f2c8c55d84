//! The seam to the packs: a case's reducer proposes, and its proposals meet the rules that any card does.

use std::collections::{BTreeMap, BTreeSet};

use loopx_packs::{Case, Proposal, Situation, study::Lab};
use loopx_proto::{Actor, CardAdded, CardId, CardStatus, CloseAs, Dur, ErrorCode, GoalId, JOB_POOL, Refusal, Standing};
use serde_json::Value;

use crate::{
    Command, Digest, Event, Goal, Result, Tx,
    state::{Card, Closing, Followed, Monitor, Shelf, Spec},
    validate,
};

/// Adds the monitor through which a pack follows a case.
pub struct OpenCase {
    pub goal: GoalId,
    pub text: String,
    pub case: Case,
    pub every: Dur,
    pub patience: Option<Dur>,
}

impl Command for OpenCase {
    type Reply = CardAdded;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<CardAdded> {
        tx.require_owner("open a case")?;
        tx.require_open()?;
        tx.goal().require_pack(self.case.pack())?;
        self.patience.iter().try_for_each(|&patience| validate::positive("patience", patience))?;
        tx.goal().require_no_case()?;
        let provider = self
            .case
            .built_in()
            .and_then(|name| name.parse().ok())
            .filter(|name| !tx.goal().providers.contains_key(name));
        let case = Some(Box::new(Followed { case: self.case, steps: BTreeMap::new(), stirred: true }));
        let monitor = Monitor { case, patience: self.patience, ..Monitor::new(self.every, None, tx.now())? };
        let mut draft = tx.draft();
        let id = draft.add(self.text, Spec::Monitor(Box::new(monitor)))?;
        let events = draft.finish()?;
        provider.into_iter().for_each(|name| tx.set_provider(name, Vec::new(), true));
        tx.emit_all(events);
        Ok(CardAdded { id, gate: None })
    }
}

impl Goal {
    /// A goal has one branch, and each case would publish the other's work.
    pub(super) fn require_no_case(&self) -> Result<()> {
        self.shelf(Shelf::Outward).iter().find(|id| self.cards[id].case().is_some()).map_or(Ok(()), |other| {
            Err(Refusal::new(ErrorCode::AlreadyExists, format!("{other} follows a case already"))
                .hint("Start another goal for this one."))
        })
    }
}

impl Tx<'_> {
    /// Tells each pack of the steps that have ended, and has its provider look again.
    pub(crate) fn stir_cases(&mut self) {
        for id in self.goal().shelf(Shelf::StirredCases).clone() {
            if self.goal().cards.get(&id).is_some_and(|card| self.goal().unprovided(card).is_some()) {
                continue;
            }
            self.emit(Event::CaseStirred { id });
            if let Err(error) = self.reduce(id, None) {
                self.emit(Event::ProbeFailed { id, error });
            }
            let now = self.now();
            self.set_pulse(id, |pulse| pulse.stir(now));
        }
    }

    /// Returns the case's status. An error completes the sentence "the probe …".
    pub(crate) fn reduce(&mut self, id: CardId, seen: Option<&Value>) -> std::result::Result<String, String> {
        let goal = self.goal();
        let Some(Followed { case, steps, .. }) = goal.cards.get(&id).and_then(|card| card.case()) else {
            return Ok(String::new());
        };
        let open = steps.values().filter(|step| step.status == CardStatus::Open).map(|step| step.card);
        let open: BTreeSet<_> = open.collect();
        let busy = goal.shelf(Shelf::Todos).iter().any(|todo| !open.contains(todo));
        let room = JOB_POOL.parse().map_or(0, |pool| goal.room_in(&pool));
        let reduction = case
            .reduce(&Situation { steps, seen, busy }, Lab { trials: goal.trials(), room })
            .map_err(|error| format!("gave what its pack cannot use: {error}"))?;
        for proposal in reduction.proposals {
            self.take(id, proposal).map_err(|refusal| format!("led to a proposal that was refused: {refusal}"))?;
        }
        Ok(reduction.status)
    }

    pub(super) fn take(&mut self, id: CardId, proposal: Proposal) -> Result<()> {
        let goal = self.goal();
        let Some((author, case)) = goal.cards.get(&id).and_then(|card| Some((card.author, card.case()?))) else {
            return Ok(());
        };
        let open = |key: &str| case.steps.get(key).and_then(|step| goal.cards.get(&step.card));
        match proposal {
            Proposal::Note(trial) => self.note(id, *trial),
            // The graph is a record of the study, which goes on even if that is full or damaged.
            Proposal::Record { nodes, edges, evidence } => {
                let _ = self.record_graph(Actor::Daemon, &Default::default(), nodes, edges, &evidence);
            }
            Proposal::Add { key, .. } if case.steps.contains_key(&key) => {}
            Proposal::Add { key, todo, merges, aside } => {
                let mut draft = self.draft().by(author);
                let card = draft.add_all(vec![*todo])?[0];
                let mut events = draft.finish()?;
                if let Some(Event::CardAdded { spec: Spec::Todo(terms), .. }) = events.first_mut() {
                    (terms.merges, terms.aside) = (merges, aside);
                }
                self.emit_all(events);
                self.emit(Event::StepAdded { case: id, key, card });
            }
            Proposal::Withdraw { key, reason } => {
                let under_way = |card: &Card| card.is_attempted() && card.standing == Some(Standing::WithProvider);
                if let Some(step) = open(&key).filter(|card| !under_way(card)).map(|card| card.id) {
                    self.close_card(step, Closing::cancelled(reason));
                }
            }
            Proposal::End { status, reason } => {
                let steps: Vec<_> = case.steps.values().map(|step| step.card).collect();
                let (closing, blocker) = match status {
                    CloseAs::Done => (Closing::new(CardStatus::Done, Some(reason.clone())), Vec::new()),
                    // The objective still stands, and agents would take it up again by themselves.
                    CloseAs::Cancelled => {
                        let text = format!(
                            "{id} has been given up: {reason}. End the goal with `loopx goal cancel -g {}`, or close \
                             this to let its agents plan anew.",
                            goal.id
                        );
                        let mut draft = self.draft().by(author);
                        draft.add(text, Spec::Blocker)?;
                        (Closing::cancelled(&reason), draft.finish()?)
                    }
                };
                // So that the next turn is told how it ended, and not how it stood before.
                let (value, fingerprint) = (reason.clone(), Digest::of(&reason));
                self.emit(Event::Observed { id, value, fingerprint, changed: true, looked: false, successor: None });
                self.close_card(id, closing);
                steps.into_iter().for_each(|step| self.close_card(step, Closing::cancelled(&reason)));
                self.emit_all(blocker);
            }
        }
        Ok(())
    }
}

//! The life of an effect: asking the owner, standing approvals, a provider's attempt, and the read-back that settles it.

use loopx_proto::{
    AllowEffect, CardId, CardStatus, Dur, EffectReport, EffectRequest, ErrorCode, GatePurpose, GoalId, Outcome,
    Receipt, Refusal, RevokeEffect, Route, Standing, Written, limits,
};
use serde_json::Value;

use crate::{
    Command, Event, Goal, Result, Tx, redact,
    state::{Card, Closing, Cover, Shelf, Turn},
    text, validate,
};

/// A provider's failures in a row before the owner is asked.
const PROVIDER_TRIES: u32 = 3;

impl Tx<'_> {
    /// Only when nothing else holds a todo, so that the owner approves what is about to happen.
    pub(crate) fn ask_for_approvals(&mut self) {
        while let Some(&id) = self.goal().shelf(Shelf::Standing(Standing::ApprovalUnasked)).first() {
            let question = self.goal().cards.get(&id).and_then(question).unwrap_or_default();
            self.open_gate(Cover::Card(id), GatePurpose::Effect, &question);
        }
    }
}

/// All of the content, with each line of it marked, so that none can pass for a line of ours.
fn question(card: &Card) -> Option<String> {
    let EffectRequest { kind, class, scope, content, .. } = card.effect()?;
    let quoted = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text.split('\n').map(|line| format!("\n| {line}")).collect::<String>()
    };
    let content = match content {
        Value::Null => String::new(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("\n{}:{}", name.escape_debug(), quoted(value))).collect()
        }
        content => quoted(content),
    };
    let task = text::shorten(card.text.lines().next().unwrap_or_default(), 200);
    Some(format!("{task}\nApprove exactly this? It is {kind} ({class}) on {scope}.{content}"))
}

impl Goal {
    /// The todo whose effect this turn may carry out or has to read back.
    pub(crate) fn effect_of(&self, turn: &Turn) -> Option<&Card> {
        let card = turn.card.filter(|_| matches!(turn.route, Route::Deliver | Route::Recover));
        card.and_then(|id| self.cards.get(&id)).filter(|card| card.effect().is_some() && !card.is_applied())
    }
}

/// A turn that was allowed an effect is done only with a read-back.
pub(super) fn require_read_back(goal: &Goal, turn: &Turn, receipt: &Receipt) -> Result<()> {
    let hint = "Look at the outside world, and give effect: {applied, read_back: what you saw there}.";
    match (goal.effect_of(turn), &receipt.effect) {
        (None, Some(_)) => Err(Refusal::invalid("effect: this turn was allowed none")),
        (Some(_), Some(report)) => {
            validate::text("effect.read_back", &report.read_back, limits::REFERENCE)?;
            if turn.route == Route::Deliver && receipt.outcome == Outcome::Done && !report.applied {
                return Err(Refusal::invalid("effect: a todo is not `done` while its effect is not applied"));
            }
            Ok(())
        }
        (Some(card), None) if card.is_attempted() && receipt.outcome == Outcome::Done => {
            Err(Refusal::invalid("effect: `done` needs a read-back").hint(hint))
        }
        _ => Ok(()),
    }
}

impl Command for AllowEffect {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("give a standing approval")?;
        self.scope.iter().try_for_each(|scope| validate::text("scope", scope, limits::REFERENCE))?;
        let others = tx.goal().standing_approvals.keys().filter(|kind| **kind != self.kind).count();
        validate::within("the goal", others + 1, limits::LIST, "standing approvals")?;
        tx.emit(Event::EffectAllowed { kind: self.kind, scope: self.scope });
        for id in tx.goal().shelf(Shelf::Outward).clone() {
            if tx.goal().cards[&id].effect().is_some_and(|effect| tx.goal().has_standing_approval(effect)) {
                tx.cancel_gates(&Cover::Card(id), "a standing approval covers it", |purpose| {
                    purpose == GatePurpose::Effect
                });
            }
        }
        tx.written()
    }
}

impl Command for RevokeEffect {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("revoke a standing approval")?;
        if !tx.goal().standing_approvals.contains_key(&self.kind) {
            return Err(Refusal::new(ErrorCode::NotFound, format!("{} has no standing approval", self.kind))
                .hint("`loopx effect list` shows those that stand."));
        }
        tx.emit(Event::EffectRevoked { kind: self.kind });
        // A turn that has nothing else to go by must not go on. What it may have done is then read back.
        let goal = tx.goal();
        let unallowed = |turn: &Turn| {
            turn.route == Route::Deliver && goal.effect_of(turn).is_some_and(|card| !goal.allows_effect(card))
        };
        let agents: Vec<_> =
            goal.turns.iter().filter(|(_, turn)| unallowed(turn)).map(|(agent, _)| agent.clone()).collect();
        agents.iter().for_each(|agent| tx.interrupt(agent));
        tx.written()
    }
}

/// How far the daemon has got with a provider's effect.
#[derive(Debug, Clone)]
pub enum EffectNews {
    /// A read-back has not found it. The reply says whether it may be attempted now.
    Absent(String),
    Performed,
    Applied(String),
    Failed {
        /// It completes the sentence "the provider …".
        error: String,
        /// What a read-back saw in its place, after a `perform` that gave up by itself.
        absent: Option<String>,
    },
}

#[derive(Clone)]
pub struct EffectProgress {
    pub goal: GoalId,
    pub card: CardId,
    pub effect: EffectRequest,
    pub news: EffectNews,
}

impl Command for EffectProgress {
    type Reply = bool;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<bool> {
        let id = self.card;
        let Some(card) = tx.goal().cards.get(&id).filter(|card| card.effect() == Some(&self.effect)) else {
            return Ok(false);
        };
        let course = card.course.as_deref().cloned().unwrap_or_default();
        let brief = |text: &str| text::shorten(&redact(text), limits::REFERENCE);
        let settled =
            |applied, seen: &str| Event::EffectSettled { id, report: EffectReport { applied, read_back: brief(seen) } };
        match &self.news {
            // What the world outside shows may lag behind what it has taken.
            EffectNews::Absent(seen) if course.performed => {
                self.fail(tx, &format!("performed it, and then read back: {seen}"), GatePurpose::Repeat);
            }
            EffectNews::Absent(seen) if course.attempted && course.doubted_until.is_none_or(|end| end > tx.now()) => {
                let error = format!("may have been interrupted, and so far reads back: {seen}");
                self.fail(tx, &error, GatePurpose::CannotStart);
            }
            EffectNews::Absent(seen) => {
                tx.emit_all(Vec::from_iter(course.attempted.then(|| settled(false, seen))));
                // The attempt is in the log before it is made, so that no crash can hide one.
                let may = tx.view().may_perform(&tx.goal().cards[&id]);
                tx.emit_all(Vec::from_iter(may.then_some(Event::EffectAttempted { id })));
                return Ok(may);
            }
            EffectNews::Performed => tx.emit(Event::EffectPerformed { id }),
            EffectNews::Applied(seen) => {
                tx.emit(settled(true, seen));
                tx.close_card(id, Closing { evidence: vec![brief(seen)], ..Closing::new(CardStatus::Done, None) });
            }
            EffectNews::Failed { error, absent } => {
                tx.emit_all(absent.iter().map(|seen| settled(false, seen)).collect());
                self.fail(tx, error, GatePurpose::CannotStart);
            }
        }
        Ok(false)
    }
}

impl EffectProgress {
    /// The next try is put off, or after the last a gate with this `purpose` opens.
    fn fail(&self, tx: &mut Tx<'_>, error: &str, purpose: GatePurpose) {
        let (id, kind, card) = (self.card, &self.effect.kind, &tx.goal().cards[&self.card]);
        let provider = text::list(&self.effect.provider);
        let error = text::shorten(&redact(&format!("the provider {provider} {error}")), 2_000);
        let failures = card.course.as_ref().map_or(0, |it| it.failures);
        let wait = tx.goal().charter.policy.backoff.doubled(failures, Dur::minutes(30)).max(Dur(1));
        let retry_at = (failures + 1 < PROVIDER_TRIES).then(|| tx.now() + wait);
        let question = match (purpose, card.is_attempted()) {
            (GatePurpose::Repeat, _) => {
                "may have happened, but is not to be seen. Look, and approve to perform it again"
            }
            (_, true) => "keeps failing, and may have happened. Mend this, then approve to read it back and go on",
            (_, false) => "keeps failing. Mend this, then approve to try again",
        };
        let question = format!("{kind} for {id} {question}: {error}");
        tx.emit(Event::EffectFailed { id, error, retry_at });
        if retry_at.is_none() {
            tx.open_gate(Cover::Card(id), purpose, &question);
        }
    }
}

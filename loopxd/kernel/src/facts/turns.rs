//! Where turns and facts meet: what a turn is reminded of, and what is kept of how it went.

use loopx_proto::{
    Actor, AgentId, CardId, ErrorCode, FactAct, FactType, FactWritten, Fields, Lesson, LessonType, RateTurn, Refusal,
    TurnReport, limits,
};
use serde_json::{Value, json};

use super::{
    FactEvent, FactName, Statement,
    commands::check_key,
    event::Speaker,
    schema::{FAILURE, RATING},
};
use crate::{
    Command, Goal, Lookups, Result, Tx, View,
    text::{shorten, tail},
    validate,
};

const TASK_KEPT: usize = 300;
const OUTPUT_KEPT: usize = 1_000;

/// What a turn is about to work on.
#[derive(Debug)]
pub struct Cue {
    pub card: Option<CardId>,
    pub text: String,
}

impl View<'_> {
    /// For the turn that a claim would be given now.
    pub(crate) fn cue(&self, agent: &AgentId, capabilities: &[loopx_proto::Key], todo: Option<CardId>) -> Option<Cue> {
        let asker = self.asker(agent, capabilities).ok()?;
        let table = asker.decide();
        let card = todo.map_or(Some(table.clone()), |id| asker.choose(&table, id)).filter(|it| it.should_run())?.card;
        let text = card.and_then(|id| self.goal.cards.get(&id)).map_or(&self.goal.charter.objective, |card| &card.text);
        Some(Cue { card, text: shorten(text, 2_000) })
    }
}

pub(crate) fn built_in(name: impl ToString) -> FactType {
    name.to_string().parse().expect("the name of a built-in type")
}

/// Without the nulls.
pub(crate) fn fields(object: Value) -> Fields {
    let all = object.as_object().cloned().unwrap_or_default();
    all.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

pub(crate) fn check_lessons(lessons: &[Lesson]) -> Result<()> {
    validate::count("learned", lessons, limits::LESSONS)?;
    for Lesson { kind, key, text, sources, evidence } in lessons {
        check_key("learned: key", key)?;
        validate::text("learned: text", text, limits::SUMMARY)?;
        validate::references("learned: evidence", evidence, limits::LESSONS)?;
        validate::references("learned: sources", sources, limits::LESSONS)?;
        if *kind == LessonType::Rule && sources.iter().any(|source| FactName::parse(source).is_none()) {
            return Err(Refusal::invalid("learned: sources: expected TYPE/KEY, such as failure/ship@42"));
        }
    }
    Ok(())
}

impl Tx<'_> {
    /// Nothing, if the project's facts are damaged: the goal goes on without them.
    pub(crate) fn state(&mut self, by: Actor, mut statement: Statement) -> Option<u64> {
        let (home, now) = (self.goal().project().home().to_owned(), self.now());
        self.libraries.sound(&home).ok()?;
        let schema = self.libraries.schema(&home, &statement.kind).ok()?;
        statement.merge = schema.policies(&statement.fields);
        Some(self.libraries.emit(&home, (now, by), FactEvent::Stated(Box::new(statement)), &mut self.fact_records))
    }

    /// Records a rejected receipt, and names the record in the turn's failure.
    pub(crate) fn record_failure(&mut self, report: &mut TurnReport) {
        let Some(failure) = &mut report.failure else { return };
        let (goal, key) = (self.goal(), report.turn.to_string());
        let task = report.card.and_then(|id| goal.cards.get(&id)).map(|card| shorten(&card.text, TASK_KEPT));
        let output = failure.output.as_deref().map(|output| tail(output, OUTPUT_KEPT));
        let seen = json!({"goal": goal.id, "todo": report.card, "task": task, "kind": failure.kind, "message": failure.message, "output": output});
        let speaker = Speaker { agent: Some(report.agent.clone()), turn: Some(report.turn.clone()) };
        let statement =
            Statement { speaker, ..Statement::new(built_in(FAILURE), &key, FactAct::Observed, fields(seen)) };
        failure.fact = self.state(Actor::Daemon, statement).map(|_| format!("{FAILURE}/{key}"));
    }

    pub(crate) fn record_lessons(&mut self, report: &TurnReport, lessons: &[Lesson], accepted: bool) {
        for Lesson { kind, key, text, sources, evidence } in lessons {
            let said = match kind {
                LessonType::Note => json!({"text": text}),
                LessonType::Rule => {
                    json!({"text": text, "sources": Some(sources).filter(|sources| !sources.is_empty())})
                }
                LessonType::Failure => json!({"cause": text}),
            };
            // An envelope names a failure as `failure/KEY`, and a model may hand that back whole.
            let key = key.trim().strip_prefix(&format!("{kind}/")).filter(|key| !key.is_empty()).unwrap_or(key);
            let statement = Statement {
                speaker: Speaker { agent: Some(report.agent.clone()), turn: Some(report.turn.clone()) },
                evidence: if accepted { evidence.clone() } else { Vec::new() },
                ..Statement::new(built_in(kind), key, FactAct::Observed, fields(said))
            };
            self.state(Actor::Agent, statement);
        }
    }
}

impl FactName {
    pub fn of_rating(turn: &loopx_proto::TurnId) -> Self {
        Self::of(&built_in(RATING), &turn.to_string())
    }
}

impl Command for RateTurn {
    type Reply = FactWritten;

    fn goal(&self) -> &loopx_proto::GoalId {
        &self.turn.goal
    }

    fn lookups(&self, _: &Goal) -> Lookups {
        Lookups { turns_card: true, ..Lookups::turn(&self.turn) }
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<FactWritten> {
        tx.require_owner("rate a turn")?;
        let note = validate::remark("note", self.note)?;
        let report = &tx
            .archive
            .turn
            .as_ref()
            .ok_or_else(|| {
                Refusal::new(ErrorCode::NotFound, format!("there is no turn {} that has ended", self.turn))
                    .hint("`loopx turn list` shows them.")
            })?
            .report;
        let card =
            report.card.and_then(|id| tx.goal().cards.get(&id).or_else(|| Some(&tx.archive.cards.get(&id)?.card)));
        let task = card.map(|card| shorten(&card.text, TASK_KEPT));
        let said = json!({"rating": self.rating, "note": note.unwrap_or_default(), "goal": self.turn.goal, "agent": report.agent, "task": task});
        tx.libraries.sound(tx.goal().project().home())?;
        // As a correction, so that a second thought replaces the first whatever has become of that.
        let statement = Statement::new(built_in(RATING), &self.turn.to_string(), FactAct::Corrected, fields(said));
        Ok(FactWritten { revision: tx.state(Actor::Owner, statement).unwrap_or_default(), conflicts: Vec::new() })
    }
}

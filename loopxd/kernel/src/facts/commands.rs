//! Writes to a project's facts. As with a goal's commands, each checks everything before it emits anything.

use std::collections::BTreeMap;

use loopx_proto::{
    Actor, AgentId, CorrectFact, DefineFactType, ErrorCode, FactAct, FactType, FactWritten, Fields, GoalId, MergeFacts,
    MergePolicy, MoveFacts, RecordFact, Refusal, RetractFact, Time, TurnId, UnmergeFact, VerifyFact, limits,
};
use serde_json::Value;

use super::{
    FactEvent, FactName, FactState, Group, Libraries, Statement,
    event::Speaker,
    fold::is_owners_correction,
    schema::{PREFERENCE, RATING, Schema},
};
use crate::{
    Archive, Goal, Record, Result, Stream,
    explore::{EDGE, NODE},
    text::shorten,
    validate,
};

pub trait FactCommand: Send + 'static {
    /// The records whose state `run` needs.
    fn lookups(&self) -> Vec<FactName> {
        Vec::new()
    }

    fn run(self, tx: &mut FactTx<'_>) -> Result<FactWritten>;
}

pub struct FactTx<'a> {
    pub(crate) libraries: &'a mut Libraries,
    pub(crate) goals: &'a BTreeMap<GoalId, Goal>,
    /// The project's directory.
    pub(crate) home: &'a str,
    pub(crate) by: Actor,
    pub(crate) now: Time,
    pub(crate) archive: &'a Archive,
    pub(crate) records: Vec<(String, Record<FactEvent>)>,
}

pub(super) fn check_key(field: &str, key: &str) -> Result<()> {
    validate::text(field, key, limits::FACT_KEY)?;
    if key.trim().contains(char::is_control) {
        return Err(Refusal::invalid(format!("{field} holds a line break or another control character")));
    }
    Ok(())
}

impl FactName {
    pub fn not_found(kind: &FactType, key: &str) -> Refusal {
        Refusal::new(ErrorCode::NotFound, format!("this project has no {kind} {:?}", shorten(key, limits::FACT_KEY)))
            .hint("`loopx fact search` finds records.")
    }
}

impl FactTx<'_> {
    fn emit(&mut self, event: FactEvent) -> FactWritten {
        let revision = self.libraries.emit(self.home, (self.now, self.by), event, &mut self.records);
        FactWritten { revision, conflicts: Vec::new() }
    }

    fn existing(&self, kind: &FactType, key: &str) -> Result<&FactState> {
        self.libraries.require_type(self.home, kind)?;
        self.archive.facts.get(&FactName::of(kind, key)).ok_or_else(|| FactName::not_found(kind, key))
    }

    /// Settles whose write this is.
    fn speaker(&mut self, kind: &FactType, agent: Option<AgentId>, turn: Option<TurnId>) -> Result<Speaker> {
        if agent.is_some() || turn.is_some() {
            self.by = Actor::Agent;
        }
        if [PREFERENCE, RATING].contains(&kind.as_str()) && self.by != Actor::Owner {
            return Err(Refusal::owner_only(format!("write a {kind}")).hint("Record it as a note, or ask with a gate."));
        }
        let here = |goal: &&Goal| goal.exists() && self.libraries.are_one_project(goal.project().home(), self.home);
        let Some(turn) = turn else {
            let goals = self.goals.values().filter(here);
            let mut held = goals.filter_map(|goal| Some(goal.turn_id(goal.turns.get(agent.as_ref()?)?)));
            let turn = held.next().filter(|_| held.next().is_none());
            return Ok(Speaker { agent, turn });
        };
        let goal = self.goals.get(&turn.goal).filter(here);
        let (holder, _) = goal
            .ok_or_else(|| Refusal::new(ErrorCode::NotFound, format!("turn: this project has no goal {}", turn.goal)))?
            .holder(&turn)?;
        if agent.is_some_and(|agent| agent != holder) {
            return Err(Refusal::invalid(format!("turn: {turn} is held by {holder}")));
        }
        Ok(Speaker { agent: Some(holder), turn: Some(turn) })
    }

    fn state(&mut self, mut statement: Statement) -> Result<FactWritten> {
        check_key("key", &statement.key)?;
        validate::references("evidence", &statement.evidence, limits::LIST)?;
        statement.source = statement.source.filter(|source| !source.trim().is_empty());
        statement.source.iter().try_for_each(|source| validate::text("source", source, limits::REFERENCE))?;
        statement.reason.iter().try_for_each(|reason| validate::text("reason", reason, limits::SUMMARY))?;
        if !(statement.kind.as_str() == EDGE && statement.whole && self.by == Actor::Owner) {
            refuse_graph(&statement.kind)?;
        }
        let schema = self.libraries.schema(self.home, &statement.kind)?;
        let old = self.archive.facts.get(&statement.name());
        let brings_values = matches!(statement.how, FactAct::Observed | FactAct::Corrected);
        if brings_values {
            check_fields(schema, &statement.fields)?;
            schema.validate(old, statement.fields.clone())?;
        }
        if matches!(statement.how, FactAct::Corrected | FactAct::Retracted) && self.by != Actor::Owner {
            let named =
                old.into_iter().flat_map(|old| &old.fields).filter(|(name, _)| statement.fields.contains_key(*name));
            let standing = named.map(|(_, field)| &field.provenance).chain(old.and_then(|old| old.retraction.as_ref()));
            if standing.into_iter().any(is_owners_correction) {
                return Err(Refusal::owner_only("replace the owner's correction")
                    .hint("Record what you saw instead, which the owner is shown as a conflict."));
            }
        }
        statement.merge = schema.policies(&statement.fields);

        let mut new = old.cloned().unwrap_or_else(|| FactState::before(&statement));
        let names: Vec<_> = statement.fields.keys().cloned().collect();
        let has_union = statement.merge.values().any(|policy| *policy == MergePolicy::Union);
        let revision = self.libraries.get(self.home).map_or(0, Stream::revision) + 1;
        let record = Record { revision, at: self.now, by: self.by, event: FactEvent::Stated(Box::new(statement)) };
        new.apply(&record);
        if brings_values && has_union {
            let merged = new.live().filter(|(name, _)| names.contains(name));
            schema.validate(Some(&new), merged.map(|(name, field)| (name.clone(), field.value.clone())).collect())?;
        }
        let size = validate::json_size(&new);
        if brings_values && size > limits::FACT && size > old.map_or(0, validate::json_size) {
            let refusal = validate::within("the record", size, limits::FACT, "bytes with its provenance");
            refusal.map_err(|refusal| refusal.hint("Use another key, or shorten it with a correction."))?;
        }
        let disputed = |name: &String| {
            new.fields[name].conflicts.last().is_some_and(|conflict| conflict.provenance.written.revision == revision)
        };
        Ok(FactWritten { conflicts: names.into_iter().filter(disputed).collect(), ..self.emit(record.event) })
    }

    /// Regrouping changes which corrections a key answers to.
    fn may_regroup(&self, fact: &FactState) -> Result<()> {
        refuse_graph(&fact.kind)?;

        if self.by != Actor::Owner && fact.fields.values().any(|field| is_owners_correction(&field.provenance)) {
            return Err(Refusal::owner_only("merge or split a record that the owner has corrected"));
        }
        Ok(())
    }
}

fn refuse_graph(kind: &FactType) -> Result<()> {
    if [NODE, EDGE].contains(&kind.as_str()) {
        return Err(Refusal::invalid("the Explore graph is only ever added to")
            .hint("Use `loopx explore`. The owner can retract a whole edge."));
    }
    Ok(())
}

fn check_fields(schema: &Schema, fields: &Fields) -> Result<()> {
    if fields.is_empty() {
        return Err(Refusal::invalid("fields is empty"));
    }
    validate::within("fields", validate::json_size(fields), limits::STATEMENT, "bytes")?;
    validate::within("fields", fields.len(), limits::LIST, "entries")?;
    fields.keys().try_for_each(|name| check_key("a field's name", name))?;
    schema.check_names(fields)
}

fn no_field(name: &str) -> Refusal {
    Refusal::new(ErrorCode::NotFound, format!("fields: the record has no `{}`", shorten(name, 64)))
        .hint("`loopx fact get` shows its fields.")
}

/// The present values of the named fields, or of all.
fn present(fact: &FactState, names: &[String]) -> Result<Fields> {
    if fact.live().next().is_none() {
        return Err(Refusal::new(ErrorCode::AlreadyClosed, "the record has been retracted")
            .hint("A correction brings it back."));
    }
    if let Some(name) = names.iter().find(|name| fact.field(name).is_none()) {
        return Err(no_field(name));
    }
    let named = fact.live().filter(|(name, _)| names.is_empty() || names.contains(name));
    Ok(named.map(|(name, field)| (name.clone(), field.value.clone())).collect())
}

/// The `lookups` of a command on one record.
macro_rules! about_its_key {
    () => {
        fn lookups(&self) -> Vec<FactName> {
            vec![FactName::of(&self.kind, &self.key)]
        }
    };
}

impl FactCommand for RecordFact {
    about_its_key!();

    fn run(self, tx: &mut FactTx<'_>) -> Result<FactWritten> {
        let speaker = tx.speaker(&self.kind, self.agent, self.turn)?;
        let statement = Statement::new(self.kind, &self.key, FactAct::Observed, self.fields);
        tx.state(Statement { speaker, source: self.source, evidence: self.evidence, ..statement })
    }
}

impl FactCommand for CorrectFact {
    about_its_key!();

    fn run(self, tx: &mut FactTx<'_>) -> Result<FactWritten> {
        let speaker = tx.speaker(&self.kind, self.agent, self.turn)?;
        tx.existing(&self.kind, &self.key)?;
        let statement = Statement::new(self.kind, &self.key, FactAct::Corrected, self.fields);
        let (source, evidence, reason) = (self.source, self.evidence, Some(self.reason));
        tx.state(Statement { speaker, source, evidence, reason, ..statement })
    }
}

impl FactCommand for VerifyFact {
    about_its_key!();

    fn run(self, tx: &mut FactTx<'_>) -> Result<FactWritten> {
        let speaker = tx.speaker(&self.kind, self.agent, self.turn)?;
        if self.evidence.is_empty() {
            return Err(Refusal::invalid("evidence is empty").hint("Give short references such as test:parser."));
        }
        let fact = tx.existing(&self.kind, &self.key)?;
        let fields = present(fact, &self.fields)?;
        let is_newer = |name: &&String| {
            self.expected_revision.is_some_and(|seen| fact.fields[*name].provenance.written.revision > seen)
        };
        if let Some(name) = fields.keys().find(is_newer) {
            return Err(Refusal::new(ErrorCode::RevisionConflict, format!("`{name}` has been written since")));
        }
        tx.state(Statement {
            speaker,
            evidence: self.evidence,
            ..Statement::new(self.kind, &self.key, FactAct::Verified, fields)
        })
    }
}

impl FactCommand for RetractFact {
    about_its_key!();

    fn run(self, tx: &mut FactTx<'_>) -> Result<FactWritten> {
        let speaker = tx.speaker(&self.kind, self.agent, self.turn)?;
        let fact = tx.existing(&self.kind, &self.key)?;
        // Retracting again settles the conflicts that have come since.
        let is_named = |name: &&String| self.fields.is_empty() || self.fields.contains(name);
        let fields: Fields = fact.fields.keys().filter(is_named).map(|name| (name.clone(), Value::Null)).collect();
        self.fields.iter().find(|name| !fields.contains_key(*name)).map_or(Ok(()), |name| Err(no_field(name)))?;
        let (whole, reason) = (fact.live().all(|(name, _)| fields.contains_key(name)), Some(self.reason));
        tx.state(Statement {
            speaker,
            whole,
            reason,
            ..Statement::new(self.kind, &self.key, FactAct::Retracted, fields)
        })
    }
}

impl FactCommand for MergeFacts {
    fn lookups(&self) -> Vec<FactName> {
        vec![FactName::of(&self.kind, &self.key), FactName::of(&self.kind, &self.into)]
    }

    fn run(self, tx: &mut FactTx<'_>) -> Result<FactWritten> {
        let speaker = tx.speaker(&self.kind, self.agent, self.turn)?;
        let (from, into) = (tx.existing(&self.kind, &self.key)?, tx.existing(&self.kind, &self.into)?);
        if from.group == into.group {
            return Err(
                Refusal::invalid("these keys name one record already").hint("`loopx fact get` shows its aliases.")
            );
        }
        for fact in [from, into] {
            present(fact, &[])?;
            tx.may_regroup(fact)?;
        }
        for (one, other) in [(from, into), (into, from)] {
            if let Some((name, _)) =
                one.live().find(|(name, _)| other.fields.contains_key(*name) && other.field(name).is_none())
            {
                return Err(Refusal::invalid(format!(
                    "`{name}` is retracted in {:?}, which would take it from {:?} too",
                    other.group.key, one.group.key
                ))
                .hint("First correct it there, or retract it in both."));
            }
        }
        let joint = (from.group.key.clone(), into.group.key.clone());
        let aliases = [&into.group.aliases[..], std::slice::from_ref(&joint), &from.group.aliases].concat();
        validate::within("the record", aliases.len(), limits::LIST, "aliases")?;
        let groups = vec![Group { key: joint.1.clone(), aliases }];
        Ok(tx.emit(FactEvent::Regrouped { kind: self.kind, key: joint.0, into: Some(joint.1), groups, speaker }))
    }
}

impl FactCommand for UnmergeFact {
    about_its_key!();

    fn run(self, tx: &mut FactTx<'_>) -> Result<FactWritten> {
        let speaker = tx.speaker(&self.kind, self.agent, self.turn)?;
        let (fact, name) = (tx.existing(&self.kind, &self.key)?, FactName::of(&self.kind, &self.key));
        tx.may_regroup(fact)?;
        let mut rest = fact.group.clone();
        let place = rest.aliases.iter().position(|(alias, _)| FactName::of(&self.kind, alias) == name);
        let (key, _) = rest.aliases.remove(place.ok_or_else(|| {
            Refusal::invalid("key: it is not an alias")
                .hint("Name the key that was merged. `loopx fact get` shows them.")
        })?);
        // What had been merged into it goes with it.
        let mut freed = Group { key: key.clone(), aliases: Vec::new() };
        rest.aliases.retain(|pair| {
            let follows = pair.1 == freed.key || freed.aliases.iter().any(|(alias, _)| *alias == pair.1);
            freed.aliases.extend(follows.then(|| pair.clone()));
            !follows
        });
        Ok(tx.emit(FactEvent::Regrouped { kind: self.kind, key, into: None, groups: vec![rest, freed], speaker }))
    }
}

impl FactCommand for DefineFactType {
    fn run(self, tx: &mut FactTx<'_>) -> Result<FactWritten> {
        refuse_graph(&self.kind)?;
        let (old, new) = (tx.libraries.schema(tx.home, &self.kind).ok(), Schema::new(self.schema));
        new.check(old.filter(|_| tx.by != Actor::Owner))?;
        if old == Some(&new) {
            return Ok(FactWritten { revision: tx.libraries.types(tx.home).revision, conflicts: Vec::new() });
        }
        let types = tx.libraries.own_types(tx.home) + usize::from(old.is_none());
        validate::within("the project", types, limits::FACT_TYPES, "types")?;
        Ok(tx.emit(FactEvent::TypeDefined { kind: self.kind, schema: new.json }))
    }
}

/// It runs on the facts of `from`, and the daemon has turned `project` into its home.
impl FactCommand for MoveFacts {
    fn run(self, tx: &mut FactTx<'_>) -> Result<FactWritten> {
        if tx.by != Actor::Owner {
            return Err(Refusal::owner_only("move a project's facts"));
        }
        if tx.libraries.get(tx.home).is_none() {
            let known = crate::text::list(tx.libraries.all().map(super::Library::home));
            return Err(Refusal::new(ErrorCode::NotFound, format!("{} has no facts", tx.home))
                .hint(format!("These directories have: {known}.")));
        }
        if tx.libraries.get(&self.project).is_some() {
            return Err(Refusal::new(ErrorCode::AlreadyExists, format!("{} has facts of its own", self.project))
                .hint("Two projects' facts cannot be joined. Move those aside to another directory first."));
        }
        Ok(tx.emit(FactEvent::Located(self.project)))
    }
}

/// A machine has left a goal. Its directory is a project of its own again, unless a goal is still in it.
pub struct Unlink(pub String);

impl FactCommand for Unlink {
    fn run(self, tx: &mut FactTx<'_>) -> Result<FactWritten> {
        let mut projects = tx.goals.values().flat_map(|goal| goal.sites.values().chain([goal.project()]));
        let is_linked = tx.libraries.get(&self.0).is_some_and(|library| library.home() != self.0);
        if is_linked && projects.all(|project| project.home() != self.0) {
            return Ok(tx.emit(FactEvent::NotAt(self.0)));
        }
        Ok(FactWritten { revision: 0, conflicts: Vec::new() })
    }
}

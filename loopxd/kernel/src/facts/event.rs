//! What a project's stream stores.

use std::collections::BTreeMap;

use loopx_proto::{AgentId, Attribution, FactAct, FactType, Fields, MergePolicy, TurnId};
use serde_json::Value;

use super::words::folded;
use crate::Record;

#[apply(crate::stored!)]
pub enum FactEvent {
    /// The directory that the facts belong to from now on.
    Located(String),
    /// The same project's directory on another machine.
    AlsoAt(String),
    /// That directory is no longer this project.
    NotAt(String),
    TypeDefined {
        kind: FactType,
        schema: Value,
    },
    Stated(Box<Statement>),
    /// A merge or its undoing. It lists the records as they are afterwards, so that no reader needs an earlier one.
    Regrouped {
        kind: FactType,
        key: String,
        into: Option<String>,
        groups: Vec<Group>,
        speaker: Speaker,
    },
}

#[apply(crate::stored!)]
#[derive(Default)]
pub struct Speaker {
    pub(crate) agent: Option<AgentId>,
    pub(crate) turn: Option<TurnId>,
}

/// An observation, verification, correction or retraction.
#[apply(crate::stored!)]
pub struct Statement {
    pub(crate) kind: FactType,
    /// As it was typed.
    pub(crate) key: String,
    pub(crate) how: FactAct,
    pub(crate) fields: Fields,
    /// The policies other than `latest` that its type gave these fields, so that the fold needs no type.
    pub(crate) merge: BTreeMap<String, MergePolicy>,
    /// It retracts the record, not only these fields.
    pub(crate) whole: bool,
    #[serde(flatten)]
    pub(crate) speaker: Speaker,
    pub(crate) source: Option<String>,
    pub(crate) evidence: Vec<String>,
    pub(crate) reason: Option<String>,
}

impl Statement {
    pub(crate) fn new(kind: FactType, key: &str, how: FactAct, fields: Fields) -> Self {
        let (merge, speaker, source, evidence, reason) = Default::default();
        Self { kind, key: key.trim().to_owned(), how, fields, merge, whole: false, speaker, source, evidence, reason }
    }

    pub fn name(&self) -> FactName {
        FactName::of(&self.kind, &self.key)
    }
}

/// A record, and the keys that were merged into it.
#[apply(crate::stored!)]
pub struct Group {
    pub(crate) key: String,
    /// Each with the key that it was merged into, which comes earlier in the list or is the record's own.
    pub(crate) aliases: Vec<(String, String)>,
}

impl Group {
    /// The record's own comes first.
    pub fn names(&self, kind: &FactType) -> Vec<FactName> {
        let keys = [&self.key].into_iter().chain(self.aliases.iter().map(|(alias, _)| alias));
        keys.map(|key| FactName::of(kind, key)).collect()
    }
}

/// `TYPE/KEY`, with the key in the form in which keys are compared.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct FactName(pub String);

impl FactName {
    pub fn of(kind: &FactType, key: &str) -> Self {
        Self(format!("{kind}/{}", folded(key)))
    }

    pub(super) fn parse(reference: &str) -> Option<Self> {
        let (kind, key) = reference.trim().split_once('/')?;
        Some(Self::of(&kind.parse().ok()?, key))
    }
}

impl Record<FactEvent> {
    /// The records that it is about.
    pub fn names(&self) -> Vec<FactName> {
        match &self.event {
            FactEvent::Located(_) | FactEvent::AlsoAt(_) | FactEvent::NotAt(_) | FactEvent::TypeDefined { .. } => {
                Vec::new()
            }
            FactEvent::Stated(statement) => vec![statement.name()],
            FactEvent::Regrouped { kind, groups, .. } => {
                crate::draft::sorted(groups.iter().flat_map(|group| group.names(kind)))
            }
        }
    }

    pub(super) fn attribution(&self, Speaker { agent, turn }: &Speaker) -> Attribution {
        let (source, evidence, reason) = match &self.event {
            FactEvent::Stated(said) => (said.source.clone(), said.evidence.clone(), said.reason.clone()),
            _ => Default::default(),
        };
        let (by, at, revision) = (self.by, self.at, self.revision);
        Attribution { by, agent: agent.clone(), turn: turn.clone(), at, revision, source, evidence, reason }
    }
}

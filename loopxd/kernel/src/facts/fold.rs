//! One record's current value, from the statements about it in the log's order. It decides nothing and never fails.

use std::collections::{BTreeMap, BTreeSet};

use loopx_proto::{Actor, Conflict, FactAct, FactField, FactType, MergePolicy, Provenance};
use serde_json::Value;

use super::{FactEvent, FactName, Group, schema::RULE, view::is_owners};
use crate::Record;

const CONFLICTS_KEPT: usize = 10;

#[apply(crate::stored!)]
pub struct FactState {
    pub(super) kind: FactType,
    #[serde(flatten)]
    pub(super) group: Group,
    pub(super) revision: u64,
    /// A retracted field is one that was corrected to nothing.
    pub(super) fields: BTreeMap<String, FactField>,
    /// While the whole record is retracted.
    pub(super) retraction: Option<Provenance>,
    /// The key under which that was written. In a merged record it does not speak for the others' past.
    retracted_as: Option<FactName>,
    /// Its `text` has changed since `sources` were last given for it.
    pub(super) reworded: bool,
}

impl FactState {
    pub fn new(kind: FactType, group: Group) -> Self {
        Self {
            kind,
            group,
            revision: 0,
            fields: BTreeMap::new(),
            retraction: None,
            retracted_as: None,
            reworded: false,
        }
    }

    /// The state before the first statement about a key.
    pub fn before(statement: &super::Statement) -> Self {
        Self::new(statement.kind.clone(), Group { key: statement.key.clone(), aliases: Vec::new() })
    }

    /// Its own comes first.
    pub fn names(&self) -> Vec<FactName> {
        self.group.names(&self.kind)
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn apply(&mut self, record: &Record<FactEvent>) {
        self.revision = record.revision;
        let FactEvent::Stated(statement) = &record.event else { return };
        let verified = record.by == Actor::Daemon || !statement.evidence.is_empty();
        let written = record.attribution(&statement.speaker);
        let new = Provenance { how: statement.how, written, verified, verification: None };

        if is_correction(&new) && self.retraction.as_ref().is_none_or(|old| may_replace(&new, old)) {
            match statement.how {
                FactAct::Corrected => self.retraction = None,
                _ if statement.whole => {
                    (self.retraction, self.retracted_as) = (Some(new.clone()), Some(statement.name()))
                }
                _ => {}
            }
        }
        let text_before = self.fields.get("text").filter(|_| self.kind.as_str() == RULE).map(|text| text.value.clone());
        for (name, value) in &statement.fields {
            let policy = statement.merge.get(name).copied().unwrap_or_default();
            let fresh = |value, provenance| FactField { value, provenance, conflicts: Vec::new() };
            // A retracted record takes no new field either.
            if let Some(retraction) = self
                .retraction
                .as_ref()
                .filter(|_| !self.fields.contains_key(name) && self.retracted_as == Some(statement.name()))
            {
                self.fields.insert(name.clone(), fresh(Value::Null, retraction.clone()));
            }
            match self.fields.get_mut(name) {
                Some(field) if is_correction(&new) && may_replace(&new, &field.provenance) => {
                    // The owner is shown what an agent has overruled.
                    let overruled = (new.written.by != Actor::Owner && is_owners(field) && field.value != *value)
                        .then(|| Conflict { value: field.value.clone(), provenance: field.provenance.clone() });
                    let earlier = field.conflicts.drain(..).filter(|it| {
                        new.written.by != Actor::Owner && it.provenance.written.by == Actor::Owner && it.value != *value
                    });
                    let conflicts = earlier.chain(overruled).take(CONFLICTS_KEPT).collect();
                    *field = FactField { conflicts, ..fresh(value.clone(), new.clone()) };
                }
                Some(field) => observe(field, policy, value, &new),
                None if policy == MergePolicy::Union && !is_correction(&new) => {
                    self.fields.insert(name.clone(), fresh(unseen(&Value::Null, value).into(), new.clone()));
                }
                None => drop(self.fields.insert(name.clone(), fresh(value.clone(), new.clone()))),
            }
        }
        let stands = |name: &str| statement.fields.get(name).map(|given| *given == self.fields[name].value);
        self.reworded |= text_before.is_some_and(|before| before != self.fields["text"].value);
        self.reworded &= !(stands("sources") == Some(true) && stands("text") != Some(false));
    }

    /// The fields that are not retracted.
    pub(super) fn live(&self) -> impl Iterator<Item = (&String, &FactField)> {
        self.fields.iter().filter(|(_, field)| self.retraction.is_none() && field.provenance.how != FactAct::Retracted)
    }

    pub(crate) fn field(&self, name: &str) -> Option<&FactField> {
        self.live().find(|(other, _)| *other == name).map(|(_, field)| field)
    }

    pub(super) fn is_disputed(&self) -> bool {
        self.fields.values().any(|field| !field.conflicts.is_empty())
    }
}

fn is_correction(provenance: &Provenance) -> bool {
    matches!(provenance.how, FactAct::Corrected | FactAct::Retracted)
}

pub(super) fn is_owners_correction(provenance: &Provenance) -> bool {
    is_correction(provenance) && provenance.written.by == Actor::Owner
}

fn may_replace(correction: &Provenance, old: &Provenance) -> bool {
    correction.written.by == Actor::Owner || !is_owners_correction(old)
}

fn trust(provenance: &Provenance) -> u8 {
    match provenance.written.by {
        Actor::Owner => 2,
        Actor::Daemon => 1,
        Actor::Agent => 0,
    }
}

/// The items of `list` that `known` lacks, each once.
fn unseen(known: &Value, list: &Value) -> Vec<Value> {
    let mut seen: BTreeSet<_> = known.as_array().into_iter().flatten().map(Value::to_string).collect();
    let items = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
    items.iter().filter(|item| seen.insert(item.to_string())).cloned().collect()
}

fn observe(field: &mut FactField, policy: MergePolicy, value: &Value, new: &Provenance) {
    let old = &field.provenance;
    let additions = (policy == MergePolicy::Union).then(|| unseen(&field.value, value));
    let agrees = old.how != FactAct::Retracted && additions.as_ref().map_or(field.value == *value, Vec::is_empty);
    let outranked = policy == MergePolicy::MostTrusted && trust(new) < trust(old);
    let settled = is_correction(old) || old.verified;
    match additions {
        _ if agrees => {
            // Evidence for some items of a list is none for the rest.
            let vouches = new.verified && (policy != MergePolicy::Union || unseen(value, &field.value).is_empty());
            if new.how == FactAct::Observed && !settled && trust(new) >= trust(old) && policy != MergePolicy::Union {
                field.provenance = new.clone();
            } else if vouches && (!old.verified || new.written.by == Actor::Owner) {
                (field.provenance.verified, field.provenance.verification) =
                    (true, Some(Box::new(new.written.clone())));
            }
        }
        // To add to a list is not to disagree with it, unless a correction has said what it holds.
        Some(additions) if !is_correction(old) => {
            let verified = old.verified && new.verified;
            field.value = [unseen(&Value::Null, &field.value), additions].concat().into();
            field.provenance = Provenance { verified, ..new.clone() };
        }
        None if !settled && !outranked => {
            (field.value, field.provenance) = (value.clone(), new.clone());
            field.conflicts.retain(|conflict| conflict.value != *value);
        }
        _ => {
            field.conflicts.retain(|conflict| conflict.value != *value);
            field.conflicts.push(Conflict { value: value.clone(), provenance: new.clone() });
            field.conflicts.drain(..field.conflicts.len().saturating_sub(CONFLICTS_KEPT));
        }
    }
}

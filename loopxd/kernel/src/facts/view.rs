//! Facts as the wire and an envelope show them.

use std::collections::BTreeMap;

use loopx_proto::{Actor, Change, Fact, FactAct, FactField, FactRef, FactWrite, Fields, Footing, Recalled, What};
use serde_json::Value;

use super::{
    FactEvent, FactName, FactState, Library, Shelf,
    schema::{FAILURE, PREFERENCE, RATING, RULE},
};
use crate::{
    Record,
    explore::{EDGE, NODE},
    text::shorten,
};

const TEXT_RECALLED: usize = 300;

pub(super) fn is_owners(field: &FactField) -> bool {
    let provenance = &field.provenance;
    provenance.written.by == Actor::Owner || provenance.verification.as_ref().is_some_and(|it| it.by == Actor::Owner)
}

impl FactState {
    fn text(&self, field: &str) -> Option<&str> {
        self.field(field)?.value.as_str().filter(|text| !text.is_empty())
    }

    /// The records that a rule was drawn from. A rule that has been reworded since does not inherit them.
    pub fn sources(&self) -> Vec<FactName> {
        let cited = self.field("sources").filter(|_| self.kind.as_str() == RULE && !self.reworded);
        cited
            .and_then(|cited| cited.value.as_array())
            .into_iter()
            .flatten()
            .filter_map(|it| FactName::parse(it.as_str()?))
            .collect()
    }

    /// `sources` holds those of [`Self::sources`] that exist.
    fn footing(&self, sources: &BTreeMap<FactName, Self>) -> Footing {
        // A failure is a lesson only through its cause, which the daemon cannot see. Tags claim nothing.
        let claims: Vec<_> = match self.kind.as_str() {
            RULE => self.field("text").into_iter().collect(),
            FAILURE => self.field("cause").into_iter().collect(),
            _ => self.live().filter(|(name, _)| *name != "tags").map(|(_, field)| field).collect(),
        };
        let all = |test: fn(&FactField) -> bool| !claims.is_empty() && claims.iter().all(|field| test(field));
        let is_solid = |source: &Self| {
            ![PREFERENCE, RATING].contains(&source.kind.as_str())
                && matches!(source.footing(&BTreeMap::new()), Footing::Owner | Footing::Verified)
        };
        match self.kind.as_str() {
            _ if self.live().next().is_none() => Footing::Retracted,
            _ if all(is_owners) => Footing::Owner,
            RULE if self.sources().iter().filter_map(|name| sources.get(name)).any(is_solid) => Footing::Verified,
            RULE => Footing::Guess,
            _ if all(|field| field.provenance.verified || is_owners(field)) => Footing::Verified,
            _ => Footing::Unverified,
        }
    }

    pub fn view(self, sources: &BTreeMap<FactName, Self>) -> Fact {
        let (footing, whole) = (self.footing(sources), self.retraction.is_some());
        let (retracted, fields) =
            self.fields.into_iter().partition(|(_, field)| whole || field.provenance.how == FactAct::Retracted);
        let aliases = self.group.aliases.into_iter().map(|(alias, _)| alias).collect();
        Fact {
            kind: self.kind,
            key: self.group.key,
            aliases,
            revision: self.revision,
            footing,
            fields,
            retracted,
            too_large: false,
        }
    }

    /// What an envelope would say of it, if it has anything to teach.
    fn gist(&self) -> Option<String> {
        // What an agent adds to the owner's words must not pass for theirs.
        let by_owner = ["text", "cause"].iter().filter_map(|name| self.field(name)).any(is_owners);
        let is_foreign = |name| {
            by_owner && self.field(name).is_some_and(|it| it.provenance.written.by == Actor::Agent && !is_owners(it))
        };
        let about = |field| {
            self.text(field)
                .filter(|_| !is_foreign(field))
                .map(|task| format!(" (on: {})", shorten(task, 100)))
                .unwrap_or_default()
        };
        match self.kind.as_str() {
            RULE => Some(format!("{}{}", self.text("text")?, about("when"))),
            FAILURE => Some(format!("{}{}", self.text("cause")?, about("task"))),
            // A hypothesis would be misleading without what has become of it.
            NODE if self.text("kind")? == "finding" => self.text("text").map(str::to_owned),
            NODE | EDGE => None,
            RATING => Some(format!("Rated {}: {}{}", self.text("rating")?, self.text("note")?, about("task"))),
            _ => {
                let said = self.live().filter(|(name, _)| *name != "tags").map(|(name, field)| match &field.value {
                    Value::String(text) if name == "text" => text.clone(),
                    value => format!("{name}={value}"),
                });
                Some(said.collect::<Vec<_>>().join("; ")).filter(|said| !said.is_empty())
            }
        }
    }

    pub(super) fn shelf(&self) -> Shelf {
        match self.kind.as_str() {
            _ if self.live().next().is_none() => Shelf::Retracted,
            _ if self.gist().is_none() => Shelf::Unexplained,
            RULE | PREFERENCE => Shelf::Rules,
            _ => Shelf::Knowledge,
        }
    }

    pub fn recalled(&self, sources: &BTreeMap<FactName, Self>) -> Option<Recalled> {
        Some(Recalled {
            fact: FactRef { kind: self.kind.clone(), key: self.group.key.clone(), revision: self.revision },
            footing: self.footing(sources),
            text: shorten(&self.gist()?, TEXT_RECALLED),
            disputed: self.is_disputed(),
        })
    }

    pub fn rating(&self) -> Option<loopx_proto::Rating> {
        loopx_proto::decode(&self.field("rating")?.value).ok()
    }
}

impl Record<FactEvent> {
    pub fn write(&self) -> Option<FactWrite> {
        let (how, key, fields, into, speaker) = match &self.event {
            FactEvent::Located(_) | FactEvent::AlsoAt(_) | FactEvent::NotAt(_) | FactEvent::TypeDefined { .. } => {
                return None;
            }
            FactEvent::Stated(said) => (said.how, &said.key, said.fields.clone(), None, &said.speaker),
            FactEvent::Regrouped { key, into, speaker, .. } => (
                if into.is_some() { FactAct::Merged } else { FactAct::Unmerged },
                key,
                Fields::new(),
                into.clone(),
                speaker,
            ),
        };
        Some(FactWrite { how, key: key.clone(), fields, into, written: self.attribution(speaker) })
    }

    pub fn change(&self, cursor: u64, stream: &str) -> Change {
        let project_id = Library::id_of(stream).unwrap_or_default().to_owned();
        let changed = |kind: &loopx_proto::FactType, key: &str, how| What::FactChanged {
            project_id: project_id.clone(),
            fact_type: kind.clone(),
            key: key.to_owned(),
            how,
        };
        let what = match &self.event {
            FactEvent::NotAt(project) => What::FactsUnlocated { project_id, project: project.clone() },
            FactEvent::Located(project) | FactEvent::AlsoAt(project) => {
                What::FactsLocated { project_id, project: project.clone() }
            }
            FactEvent::TypeDefined { kind, .. } => What::FactTypeDefined { project_id, fact_type: kind.clone() },
            FactEvent::Stated(said) => changed(&said.kind, &said.key, said.how),
            FactEvent::Regrouped { kind, key, into: Some(_), .. } => changed(kind, key, FactAct::Merged),
            FactEvent::Regrouped { kind, key, into: None, .. } => changed(kind, key, FactAct::Unmerged),
        };
        self.change_of(cursor, None, what)
    }
}

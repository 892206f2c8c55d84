//! Facts: what a project's agents have learned, who said so, and how sure it is.
//!
//! `project` is the absolute path of any directory of the project. With `agent` or `turn`, a write is that agent's
//! whoever makes it. Without `turn`, it belongs to the agent's live turn in the project, if there is just one.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::*;

pub type Fields = BTreeMap<String, Value>;

#[apply(params!)]
pub struct DefineFactType {
    pub project: String,
    #[serde(rename = "type")]
    pub kind: FactType,
    /// A JSON Schema of an object. Each property may have an `x-merge`: `latest` (the default), `most_trusted` or `union`.
    pub schema: Value,
}

/// How the observations of one field combine.
#[apply(words!)]
#[derive(Default)]
pub enum MergePolicy {
    #[default]
    Latest,
    /// The owner's over the daemon's over an agent's, and among equals the latest.
    MostTrusted,
    /// A list of all the items that were ever given.
    Union,
}

#[apply(params!)]
pub struct ListFactTypes {
    pub project: String,
}

#[apply(wire!)]
pub struct FactTypes {
    /// The directory that the facts belong to.
    pub project: String,
    /// What `fact_changed` calls the project. Absent until it has a fact or a type of its own.
    pub project_id: Option<String>,
    pub revision: u64,
    /// Each type's schema.
    pub types: BTreeMap<FactType, Value>,
}

#[apply(params!)]
pub struct RecordFact {
    pub project: String,
    #[serde(rename = "type")]
    pub kind: FactType,
    pub key: String,
    /// Fields that are left out stay as they are.
    pub fields: Fields,
    pub agent: Option<AgentId>,
    pub turn: Option<TurnId>,
    /// Where it comes from, such as a file or a URL.
    pub source: Option<String>,
    /// Short references that bear it out. With any, it counts as verified.
    pub evidence: Vec<String>,
}

#[apply(params!)]
pub struct CorrectFact {
    pub project: String,
    #[serde(rename = "type")]
    pub kind: FactType,
    pub key: String,
    /// Each replaces the field's value, a list's too, and settles its conflicts.
    pub fields: Fields,
    pub reason: String,
    pub agent: Option<AgentId>,
    pub turn: Option<TurnId>,
    pub source: Option<String>,
    pub evidence: Vec<String>,
}

#[apply(params!)]
pub struct VerifyFact {
    pub project: String,
    #[serde(rename = "type")]
    pub kind: FactType,
    pub key: String,
    /// The fields whose present values the evidence bears out. Default: all.
    pub fields: Vec<String>,
    #[serde_with(skip_apply)]
    pub evidence: Vec<String>,
    /// Refuse if one of them has changed since this revision.
    pub expected_revision: Option<u64>,
    pub agent: Option<AgentId>,
    pub turn: Option<TurnId>,
}

#[apply(params!)]
pub struct RetractFact {
    pub project: String,
    #[serde(rename = "type")]
    pub kind: FactType,
    pub key: String,
    /// Default: the whole record.
    pub fields: Vec<String>,
    pub reason: String,
    pub agent: Option<AgentId>,
    pub turn: Option<TurnId>,
}

#[apply(params!)]
pub struct MergeFacts {
    pub project: String,
    #[serde(rename = "type")]
    pub kind: FactType,
    /// Becomes an alias of `into`.
    pub key: String,
    pub into: String,
    pub agent: Option<AgentId>,
    pub turn: Option<TurnId>,
}

#[apply(params!)]
pub struct UnmergeFact {
    pub project: String,
    #[serde(rename = "type")]
    pub kind: FactType,
    /// An alias. It becomes a record again, with all that was ever written under this key.
    pub key: String,
    pub agent: Option<AgentId>,
    pub turn: Option<TurnId>,
}

#[apply(params!)]
pub struct MoveFacts {
    /// Where the project was. It need not exist any more.
    pub from: String,
    pub project: String,
}

#[apply(wire!)]
pub struct FactWritten {
    /// The revision of the project's facts after the write.
    pub revision: u64,
    /// The fields of this write that were not applied, and are shown as conflicts.
    pub conflicts: Vec<String>,
}

#[apply(params!)]
pub struct GetFact {
    pub project: String,
    #[serde(rename = "type")]
    pub kind: FactType,
    pub key: String,
    /// As it was at this revision of the project's facts. Default: now.
    pub revision: Option<u64>,
}

#[apply(words!)]
pub enum FactAct {
    Observed,
    Verified,
    Corrected,
    Retracted,
    Merged,
    Unmerged,
}

/// Who made a write, and on what grounds.
#[apply(wire!)]
pub struct Attribution {
    pub by: Actor,
    pub agent: Option<AgentId>,
    pub turn: Option<TurnId>,
    pub at: Time,
    pub revision: u64,
    pub source: Option<String>,
    pub evidence: Vec<String>,
    /// For a correction or a retraction.
    pub reason: Option<String>,
}

#[apply(wire!)]
pub struct Provenance {
    pub how: FactAct,
    #[serde(flatten)]
    pub written: Attribution,
    /// The daemon saw it, or someone gave evidence for it. The daemon does not examine that evidence.
    pub verified: bool,
    /// Who gave the evidence, if that was later.
    pub verification: Option<Box<Attribution>>,
}

#[apply(wire!)]
pub struct Conflict {
    pub value: Value,
    pub provenance: Provenance,
}

#[apply(wire!)]
pub struct FactField {
    pub value: Value,
    /// For a union, that of the last write that added to it.
    pub provenance: Provenance,
    /// The last ten different values that were observed and not applied. `listFactHistory` has all.
    pub conflicts: Vec<Conflict>,
}

/// How far a record can be relied on.
#[apply(words!)]
pub enum Footing {
    /// The owner said so.
    Owner,
    Verified,
    /// Nobody has given evidence for all of it.
    Unverified,
    /// A rule without a verified source.
    Guess,
    Retracted,
}

#[apply(wire!)]
pub struct Fact {
    #[serde(rename = "type")]
    pub kind: FactType,
    /// As it was first written.
    pub key: String,
    /// The keys that were merged into it.
    pub aliases: Vec<String>,
    /// That of its last change.
    pub revision: u64,
    pub footing: Footing,
    pub fields: BTreeMap<String, FactField>,
    /// Fields that were retracted. Each has the value null.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub retracted: BTreeMap<String, FactField>,
    /// It alone is over a page's `max_bytes`, so only `getFact` gives its fields.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub too_large: bool,
}

#[apply(params!)]
#[derive(Default)]
pub struct SearchFacts {
    pub project: String,
    /// Words in any script. None of them is an operator. Without any, the records that changed last come first.
    #[serde(default)]
    pub query: String,
    #[serde(rename = "type")]
    pub kind: Option<FactType>,
    /// Only records in which each of these fields has this value, or is a list that holds it.
    #[serde(default, rename = "where")]
    pub matching: Fields,
    /// Only records that have a conflict.
    #[serde(default)]
    pub conflicts: bool,
    /// The retracted records, instead of the others.
    #[serde(default)]
    pub retracted: bool,
    /// Default 20, at most 1,000.
    pub limit: Option<u32>,
    /// The most bytes of JSON in `items`: from 1,024 to 1 MiB. Default 65,536.
    pub max_bytes: Option<u32>,
    /// The `cursor` of the previous page.
    pub cursor: Option<String>,
}

#[apply(wire!)]
pub struct FactPage {
    /// The best match first.
    #[serde_with(skip_apply)]
    pub items: Vec<Fact>,
    /// Null on the last page.
    #[serde_with(skip_apply)]
    pub cursor: Option<String>,
}

#[apply(params!)]
pub struct ListFactHistory {
    pub project: String,
    #[serde(rename = "type")]
    pub kind: FactType,
    pub key: String,
    /// Default 100, at most 1,000. A page also ends at about 1 MiB.
    pub limit: Option<u32>,
    /// The `cursor` of the previous page.
    pub cursor: Option<u64>,
}

/// One write, as it was made.
#[apply(wire!)]
pub struct FactWrite {
    pub how: FactAct,
    pub key: String,
    pub fields: Fields,
    /// For a merge.
    pub into: Option<String>,
    #[serde(flatten)]
    pub written: Attribution,
}

#[apply(wire!)]
pub struct FactHistory {
    /// Newest first, those under its aliases included.
    #[serde_with(skip_apply)]
    pub items: Vec<FactWrite>,
    /// Null on the last page.
    #[serde_with(skip_apply)]
    pub cursor: Option<u64>,
}

/// A record as a turn was given it.
#[apply(wire!)]
pub struct FactRef {
    #[serde(rename = "type")]
    pub kind: FactType,
    pub key: String,
    pub revision: u64,
}

/// A fact in an envelope. It informs, and grants nothing.
#[apply(wire!)]
pub struct Recalled {
    #[serde(flatten)]
    pub fact: FactRef,
    pub footing: Footing,
    /// Its first 300 bytes.
    pub text: String,
    /// It has a conflict.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disputed: bool,
}

#[apply(words!)]
pub enum LessonType {
    Note,
    Rule,
    Failure,
}

/// A fact in a receipt, for an agent that cannot reach the socket.
#[apply(params!)]
pub struct Lesson {
    #[serde(rename = "type")]
    pub kind: LessonType,
    pub key: String,
    /// For a failure, its cause.
    pub text: String,
    /// For a rule: the records that it was drawn from, each as `TYPE/KEY`.
    pub sources: Vec<String>,
    /// It counts only if the receipt is accepted.
    pub evidence: Vec<String>,
}

#[apply(words!)]
pub enum Rating {
    Good,
    Bad,
}

#[apply(params!)]
pub struct RateTurn {
    pub turn: TurnId,
    pub rating: Rating,
    /// Later turns on work like it are shown this.
    pub note: Option<String>,
}

#[apply(params!)]
pub struct ListEvidence {
    pub goal: GoalId,
    pub agent: Option<AgentId>,
    pub todo: Option<CardId>,
    /// Turns. Default 100, at most 1,000.
    pub limit: Option<u32>,
    /// The most bytes of JSON in `items`, though a page has at least one turn. Default 65,536, at most 1 MiB.
    pub max_bytes: Option<u32>,
    /// The `cursor` of the previous page.
    pub cursor: Option<TurnId>,
}

/// What one turn gave as evidence.
#[apply(wire!)]
pub struct Evidence {
    pub turn: TurnId,
    pub agent: AgentId,
    pub todo: Option<CardId>,
    pub at: Time,
    pub evidence: Vec<String>,
    pub ending: Ending,
    /// The daemon ran the todo's check and it passed.
    pub verified: bool,
}

#[apply(wire!)]
pub struct EvidencePage {
    /// Newest first.
    #[serde_with(skip_apply)]
    pub items: Vec<Evidence>,
    /// Null on the last page.
    #[serde_with(skip_apply)]
    pub cursor: Option<TurnId>,
}

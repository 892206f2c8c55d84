//! Open work, in memory. It changes only by folding events (`apply`); closed work is handed to the archive.

mod agent;
mod apply;
mod card;
mod effect;
mod goal;
mod index;
mod ledger;
mod queue;
mod scopes;
mod shared;
mod study;

pub(crate) use agent::{Agent, Beat, Turn};
pub use agent::{EndedTurn, Landing, Profile, Sandbox};
pub use card::ClosedCard;
pub(crate) use card::{Card, Check, Closing, Cover, Gate, Monitor, Note, Past, Pulse, Recurring, Spec, Terms, Trust};
pub(crate) use effect::{Checked, Course, Followed, Provider};
pub(crate) use goal::{Charter, Life};
pub use goal::{Goal, Legacy, Manifest, Project};
pub(crate) use index::{Audience, Shelf};
pub(crate) use ledger::{Limits, Spend};
pub(crate) use scopes::scopes_overlap;
pub use shared::Shared;
pub(crate) use study::Studied;

use serde::{Serialize, de::DeserializeOwned};

use crate::Record;

/// The state of one stream of the log. Its serialized form is its snapshot.
pub trait Stream: Serialize + DeserializeOwned {
    type Event: Serialize + DeserializeOwned;

    fn revision(&self) -> u64;

    /// Whether `record` is the next one, so that none is missing before it.
    fn continues_with(&self, record: &Record<Self::Event>) -> bool {
        record.revision == self.revision() + 1
    }

    /// Folds in the next record, and returns the work that it closed.
    fn apply(&mut self, record: &Record<Self::Event>) -> Option<Retired>;

    /// Folds in a record unless it has been already. False if some are missing before it.
    fn follow(&mut self, record: &Record<Self::Event>) -> bool {
        if self.continues_with(record) {
            self.apply(record);
        }
        self.revision() >= record.revision
    }

    /// Rebuilds what a snapshot leaves out.
    fn reindex(&mut self) {}
}

/// Work that has left memory.
#[derive(Debug, Clone)]
pub enum Retired {
    Card(Box<ClosedCard>),
    Turn(Box<EndedTurn>),
}

/// 128 bits of a BLAKE3 hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Digest(u64, u64);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        blake3::hash(bytes.as_ref()).into()
    }

    pub fn short(self) -> u64 {
        self.0
    }

    pub(crate) fn of_json(value: &impl Serialize) -> Self {
        Self::of(serde_json::to_vec(value).unwrap_or_default())
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        let (words, _) = hash.as_bytes().as_chunks::<8>();
        Self(u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1]))
    }
}

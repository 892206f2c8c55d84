//! Folding a stream of any kind from its stored records.

use loopx_kernel::{Goal, Library, Record, Shared, Stream};
use loopx_proto::Time;

use crate::store::{self, Bulk, Entry, Rows, SHARED_STREAM, to_json};

enum State {
    Goal(Box<Goal>),
    Shared(Shared),
    Facts(Library),
}

/// Runs an expression on whichever state it is.
macro_rules! any {
    ($state:expr, $name:ident => $body:expr) => {
        match $state {
            State::Goal(boxed) => {
                let $name = &**boxed;
                $body
            }
            State::Shared($name) => $body,
            State::Facts($name) => $body,
        }
    };
}

pub(super) struct Replay {
    stream: String,
    state: State,
    /// The time of its last record.
    pub(super) at: Time,
}

/// Errors complete the sentence "the record …".
impl Replay {
    pub(super) fn new(stream: &str) -> Result<Self, String> {
        let state = match (stream, Library::absent(stream)) {
            (SHARED_STREAM, _) => State::Shared(Shared::default()),
            (_, Some(library)) => State::Facts(library),
            (goal, None) => {
                State::Goal(Box::new(Goal::absent(goal.parse().map_err(|_| "belongs to no known kind of stream")?)))
            }
        };
        Ok(Self { stream: stream.to_owned(), state, at: Time::default() })
    }

    pub(super) fn goal(&self) -> Option<&Goal> {
        if let State::Goal(goal) = &self.state { Some(goal) } else { None }
    }

    pub(super) fn library(&self) -> Option<&Library> {
        if let State::Facts(library) = &self.state { Some(library) } else { None }
    }

    pub(super) fn revision(&self) -> u64 {
        any!(&self.state, state => state.revision())
    }

    /// Folds in the next record. What is derived from it goes to `rows`.
    pub(super) fn apply(&mut self, entry: &Entry, rows: &mut Rows) -> Result<(), String> {
        fn next<S: Stream>(state: &S, entry: &Entry) -> Result<Record<S::Event>, String> {
            let record = entry.decode()?;
            let gap = || format!("comes after revision {}, so records are missing or repeated", state.revision());
            state.continues_with(&record).then_some(record).ok_or_else(gap)
        }
        match &mut self.state {
            State::Goal(goal) => {
                let record = next(&**goal, entry)?;
                self.at = record.at;
                goal.apply(&record).iter().for_each(|work| rows.retire(goal.id(), record.revision, work));
            }
            State::Shared(shared) => {
                let record = next(shared, entry)?;
                self.at = record.at;
                shared.apply(&record);
            }
            State::Facts(library) => {
                let record = next(library, entry)?;
                self.at = record.at;
                library.apply(&record);
                rows.derive_facts(&self.stream, record);
            }
        }
        Ok(())
    }

    /// Whether it is a record of this kind of stream, with no part that would be skipped in reading it.
    pub(super) fn reads_back(&self, entry: &Entry) -> bool {
        fn reads_back<S: Stream>(_: &S, entry: &Entry) -> bool {
            let written = entry.decode::<Record<S::Event>>().map(|record| serde_json::json!(record));
            written.is_ok() && written == entry.decode()
        }
        any!(&self.state, state => reads_back(state, entry))
    }

    pub(super) fn equals(&self, snapshot: &Entry) -> bool {
        fn equal<S: Stream>(state: &S, snapshot: &Entry) -> bool {
            // A field that is newer than the snapshot shows once it has been read.
            let json = to_json(state);
            snapshot.check().is_ok() && snapshot.json == json
                || snapshot.decode::<S>().is_ok_and(|stored| to_json(&stored) == json)
        }
        any!(&self.state, state => equal(state, snapshot))
    }

    pub(super) async fn save(&self, bulk: &mut Bulk) -> store::Result<()> {
        any!(&self.state, state => bulk.save_snapshot(&self.stream, state).await)
    }
}

//! All that the engine asks of a store.

use std::collections::{BTreeSet, HashMap};

use loopx_kernel::{ClosedCard, EndedTurn, FactName, Stream};
use loopx_proto::{CardId, GoalId, MachineId, Notification, Recalled, Time};

use super::{Entry, Request, Result, Rows, Store, facts::Found};

/// What a round of the engine is about to do. Where daemons share the log, only one at a time may write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    Read,
    Write,
    /// To stand still for an import or a purge, which may be silent for much longer.
    Rewrite,
}

#[derive(Default)]
pub(crate) struct Entered {
    /// The writes that were made under the keys that were asked for.
    pub(crate) requests: HashMap<String, Request>,
    /// Only from a log that is shared.
    pub(crate) news: Option<News>,
}

/// A shared log at one moment.
#[derive(Default)]
pub(crate) struct News {
    /// By the database's clock.
    pub(crate) now: Time,
    /// The cursor of the last record.
    pub(crate) head: u64,
    /// When it differs from before, the log may have changed other than by appends.
    pub(crate) generation: i64,
    /// The next records with their cursors, in order. They may stop short of the head.
    pub(crate) tail: Vec<(u64, Entry)>,
    /// The machines whose leases run.
    pub(crate) up: BTreeSet<MachineId>,
    /// This one has been up for so long that any other which could have come back has.
    pub(crate) settled: bool,
}

/// A stream as far as it could be read.
pub(crate) struct Loaded<S> {
    pub(crate) state: S,
    /// The revision of the snapshot that it started from.
    pub(crate) snapshot: u64,
    /// The stream's last revision, and why the state does not reach it.
    pub(crate) damage: Option<(u64, String)>,
}

pub(crate) trait Log {
    /// This daemon's name, if it shares the log with others.
    fn machine(&self) -> Option<&MachineId>;

    /// Starts a round at the cursor `after`. To write, it first waits until no other daemon does.
    async fn enter(&self, intent: Intent, after: u64, keys: &[&str]) -> Result<Entered>;

    /// One durable transaction, on the log as it was entered. Unless it is to `stay`, this also leaves.
    /// After an error it may have been committed all the same.
    async fn commit(&self, rows: Rows, stay: bool) -> Result<()>;

    /// Lets other daemons write, if this one has kept them from it.
    async fn leave(&self);

    /// The cursor and time of the last record.
    async fn head(&self) -> Result<(u64, Time)>;

    async fn streams(&self) -> Result<Vec<String>>;

    /// Replays a stream from its snapshot, or from `empty` if that is missing or fails its checksum.
    async fn load<S: Stream>(&self, stream: &str, empty: S) -> Result<Loaded<S>>;

    async fn save_snapshot(&self, stream: &str, state: &impl Stream) -> Result<()>;

    async fn closed_cards(&self, goal: &GoalId, ids: &[CardId]) -> Result<Vec<ClosedCard>>;

    async fn ended_turn(&self, goal: &GoalId, revision: u64) -> Result<Option<EndedTurn>>;

    async fn facts(&self, stream: &str, names: &[FactName]) -> Result<Found>;

    /// The facts that bear on a task, in a project of about so many `records`.
    async fn recall(&self, stream: &str, records: u64, task: &str) -> Result<Vec<Recalled>>;

    /// For news that no event carries.
    async fn post(&self, notification: &Notification) -> Result<()>;

    /// Another daemon has added to the outbox.
    fn heard_post(&self);

    async fn close(&self) -> Result<()>;
}

impl Log for Store {
    fn machine(&self) -> Option<&MachineId> {
        self.sharing.as_ref().map(|sharing| &sharing.machine)
    }

    async fn enter(&self, intent: Intent, after: u64, keys: &[&str]) -> Result<Entered> {
        match &self.sharing {
            Some(sharing) => sharing.enter(&mut *self.writer.lock().await, intent, after, keys).await,
            None if keys.is_empty() => Ok(Entered::default()),
            None => Ok(Entered { requests: self.requests(keys).await?, news: None }),
        }
    }

    async fn commit(&self, rows: Rows, stay: bool) -> Result<()> {
        self.commit_batch(rows, stay).await
    }

    async fn leave(&self) {
        if let Some(sharing) = self.sharing.as_ref().filter(|sharing| sharing.holds_lock()) {
            sharing.leave(&mut *self.writer.lock().await).await;
        }
    }

    async fn head(&self) -> Result<(u64, Time)> {
        self.last_record().await
    }

    async fn streams(&self) -> Result<Vec<String>> {
        super::log::streams(&mut *self.reader().await).await
    }

    async fn load<S: Stream>(&self, stream: &str, empty: S) -> Result<Loaded<S>> {
        super::log::load(&mut *self.reader().await, stream, empty).await
    }

    async fn save_snapshot(&self, stream: &str, state: &impl Stream) -> Result<()> {
        super::log::save_snapshot(&mut *self.writer.lock().await, stream, state).await
    }

    async fn closed_cards(&self, goal: &GoalId, ids: &[CardId]) -> Result<Vec<ClosedCard>> {
        super::archive::closed_cards(&mut *self.reader().await, goal, ids).await
    }

    async fn ended_turn(&self, goal: &GoalId, revision: u64) -> Result<Option<EndedTurn>> {
        super::archive::ended_turn(&mut *self.reader().await, goal, revision).await
    }

    async fn facts(&self, stream: &str, names: &[FactName]) -> Result<Found> {
        super::facts::find(&mut *self.reader().await, stream, names).await
    }

    async fn recall(&self, stream: &str, records: u64, task: &str) -> Result<Vec<Recalled>> {
        super::facts::recall(&mut *self.reader().await, stream, records, task).await
    }

    async fn post(&self, notification: &Notification) -> Result<()> {
        self.post_alone(notification).await
    }

    fn heard_post(&self) {
        self.posted.notify_one();
    }

    /// SQLite's write-ahead log is folded in, so that a stopped daemon leaves one whole file.
    async fn close(&self) -> Result<()> {
        for reader in self.readers.iter() {
            reader.lock().await.close().await?;
        }
        self.empty_wal().await?;
        self.writer.lock().await.close().await
    }
}

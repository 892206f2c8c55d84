//! A log in memory that fails on demand, for the simulator. It holds the same JSON as a database would.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    sync::{Arc, Mutex, MutexGuard},
};

use loopx_kernel::{ClosedCard, EndedTurn, FactName, Record, Stream};
use loopx_proto::{CardId, GoalId, MachineId, Notification, Recalled, Time};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Entered, Entry, Intent, Loaded, Log, News, Request, Result, Rows, archive::TURNS, facts::Found, to_json};
use crate::clock::Reading;

/// So few records at a time that catching up often takes several trips.
const TAIL: usize = 16;

/// What becomes of the next commit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Fault {
    /// It reaches the disk all the same.
    pub(crate) applied: bool,
    /// It never returns, as when the daemon dies in it. Otherwise it returns an error.
    pub(crate) hangs: bool,
    /// So many calls after it fail too.
    pub(crate) outage: u32,
}

#[derive(Clone, Default)]
pub(crate) struct Memory {
    disk: Arc<Mutex<Disk>>,
    /// If the log is shared: whose connection this is, and the database's clock.
    sharing: Option<(MachineId, Arc<Mutex<Reading>>)>,
}

#[derive(Default)]
pub(crate) struct Disk {
    log: Vec<(u64, Arc<Entry>)>,
    pub(crate) snapshots: HashMap<String, String>,
    /// By stream, whether it is a turn, and id.
    archive: HashMap<(String, bool, u64), String>,
    /// By key, each with its stream.
    requests: HashMap<String, (String, Request)>,
    /// What has been appended since the simulator last took it, even if it has been erased since.
    pub(crate) appended: Vec<(u64, Arc<Entry>)>,
    pub(crate) fault: Option<Fault>,
    pub(crate) outage: u32,
    /// The machines whose leases run.
    pub(crate) up: BTreeSet<MachineId>,
    /// The one that may write.
    pub(crate) lock: Option<MachineId>,
}

impl Memory {
    pub(crate) fn shared_by(&self, machine: MachineId, clock: Arc<Mutex<Reading>>) -> Self {
        Self { disk: self.disk.clone(), sharing: Some((machine, clock)) }
    }

    pub(crate) fn disk(&self) -> MutexGuard<'_, Disk> {
        self.disk.lock().unwrap()
    }

    fn reach(&self) -> Result<MutexGuard<'_, Disk>> {
        let mut disk = self.disk();
        let Some(left) = disk.outage.checked_sub(1) else { return Ok(disk) };
        // The lock goes with the connection.
        (disk.outage, disk.lock) = (left, None);
        Err(io::Error::other("an outage").into())
    }

    fn archived<T: DeserializeOwned>(
        &self,
        goal: &GoalId,
        turns: bool,
        ids: impl Iterator<Item = u64>,
    ) -> Result<Vec<T>> {
        let disk = self.reach()?;
        let bodies = ids.filter_map(|id| disk.archive.get(&(goal.to_string(), turns, id)));
        bodies.map(|body| Ok(serde_json::from_str(body)?)).collect()
    }
}

impl Disk {
    /// What a database's unique keys would refuse is a bug in the engine.
    fn apply(&mut self, rows: Rows) {
        for (cursor, entry) in rows.events {
            assert_eq!(cursor, self.head() + 1, "an append is not at the log's end");
            let row = (cursor, Arc::new(entry));
            self.appended.push(row.clone());
            self.log.push(row);
        }
        for row in rows.archive {
            let old = self.archive.insert((row.stream.to_string(), row.shelf == TURNS, row.id), row.body);
            assert_eq!(old, None, "work was archived twice");
        }
        for (stream, revision) in rows.erased {
            self.log.retain(|(_, entry)| entry.stream != stream || entry.revision >= revision);
            self.archive.retain(|key, _| key.0 != stream);
            self.snapshots.remove(&stream);
            self.requests.values_mut().filter(|row| row.0 == stream).for_each(|row| row.1.reply = None);
        }
        for row in rows.requests {
            assert!(self.requests.insert(row.key, (row.stream, row.request)).is_none(), "a write applied twice");
        }
    }

    fn head(&self) -> u64 {
        self.log.last().map_or(0, |&(cursor, _)| cursor)
    }
}

impl Log for Memory {
    fn machine(&self) -> Option<&MachineId> {
        self.sharing.as_ref().map(|(machine, _)| machine)
    }

    async fn enter(&self, intent: Intent, after: u64, keys: &[&str]) -> Result<Entered> {
        if keys.is_empty() && self.sharing.is_none() {
            return Ok(Entered::default());
        }
        let mut disk = self.reach()?;
        let known = keys.iter().filter_map(|&key| disk.requests.get_key_value(key));
        let requests = known.map(|(key, (_, it))| (key.clone(), Request { reply: it.reply.clone(), ..*it })).collect();
        let news = self.sharing.as_ref().map(|(machine, clock)| {
            assert!(disk.lock.iter().all(|holder| holder == machine), "another machine has kept the lock");
            if intent != Intent::Read {
                disk.lock = Some(machine.clone());
            }
            let tail = disk.log[disk.log.partition_point(|&(cursor, _)| cursor <= after)..].iter().take(TAIL);
            News {
                now: Time(clock.lock().unwrap().wall.as_millis() as i64),
                head: disk.head(),
                generation: 0,
                tail: tail
                    .map(|(cursor, it)| (*cursor, Entry { stream: it.stream.clone(), json: it.json.clone(), ..**it }))
                    .collect(),
                up: disk.up.clone(),
                settled: true,
            }
        });
        Ok(Entered { requests, news })
    }

    async fn commit(&self, rows: Rows, stay: bool) -> Result<()> {
        let fault = {
            let mut disk = self.reach()?;
            let fault = disk.fault.take();
            if fault.is_none_or(|fault| fault.applied) {
                disk.apply(rows);
            }
            disk.lock.take_if(|_| !stay || fault.is_some());
            let Some(fault) = fault else { return Ok(()) };
            disk.outage = fault.outage;
            fault
        };
        if fault.hangs {
            std::future::pending::<()>().await;
        }
        Err(io::Error::other("the commit failed").into())
    }

    async fn leave(&self) {
        self.disk().lock = None;
    }

    async fn head(&self) -> Result<(u64, Time)> {
        let disk = self.reach()?;
        let last = disk.log.last().map(|(_, entry)| serde_json::from_str::<Record<IgnoredAny>>(&entry.json));
        Ok((disk.head(), last.transpose()?.map(|record| record.at).unwrap_or_default()))
    }

    async fn streams(&self) -> Result<Vec<String>> {
        let disk = self.reach()?;
        let mut streams = BTreeSet::new();
        streams.extend(disk.log.iter().map(|(_, entry)| &entry.stream));
        Ok(streams.into_iter().cloned().collect())
    }

    async fn load<S: Stream>(&self, stream: &str, empty: S) -> Result<Loaded<S>> {
        let disk = self.reach()?;
        let mut state = disk.snapshots.get(stream).map(|json| serde_json::from_str(json)).transpose()?.unwrap_or(empty);
        let snapshot = state.revision();
        state.reindex();
        for (_, entry) in disk.log.iter().filter(|(_, entry)| entry.revision > snapshot && entry.stream == stream) {
            let record = serde_json::from_str(&entry.json)?;
            assert!(state.continues_with(&record), "{stream} has a gap before {}", entry.revision);
            state.apply(&record);
        }
        Ok(Loaded { state, snapshot, damage: None })
    }

    async fn save_snapshot(&self, stream: &str, state: &impl Stream) -> Result<()> {
        self.reach()?.snapshots.insert(stream.to_owned(), to_json(state));
        Ok(())
    }

    async fn closed_cards(&self, goal: &GoalId, ids: &[CardId]) -> Result<Vec<ClosedCard>> {
        self.archived(goal, false, ids.iter().map(|id| id.0.into()))
    }

    async fn ended_turn(&self, goal: &GoalId, revision: u64) -> Result<Option<EndedTurn>> {
        Ok(self.archived(goal, true, [revision].into_iter())?.pop())
    }

    // Facts are found by SQL, so here they are only logged.

    async fn facts(&self, _: &str, _: &[FactName]) -> Result<Found> {
        Ok(Found::new())
    }

    async fn recall(&self, _: &str, _: u64, _: &str) -> Result<Vec<Recalled>> {
        Ok(Vec::new())
    }

    async fn post(&self, notification: &Notification) -> Result<()> {
        panic!("no run damages a goal: {notification:?}")
    }

    fn heard_post(&self) {}

    async fn close(&self) -> Result<()> {
        Ok(())
    }
}

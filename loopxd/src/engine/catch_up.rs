//! The start of a round: memory is brought level with the store, after a failed commit or another daemon's writes.

use std::collections::HashMap;

use loopx_kernel::{Event, FactEvent, Job, Library, Machines, Record, SharedEvent, Stream};
use loopx_proto::{GoalId, Refusal};

use super::{Engine, Feed};
use crate::store::{self, Entered, Entry, Intent, Log, News, Request, SHARED_STREAM};

impl<S: Log> Engine<S> {
    /// Returns the writes that were made under any of these keys.
    pub(super) async fn catch_up(
        &mut self,
        intent: Intent,
        keys: &[&str],
    ) -> Result<HashMap<String, Request>, Refusal> {
        loop {
            if self.stale {
                self.read_back().await?;
            }
            let Entered { requests, news } = self.store.enter(intent, self.committed, keys).await?;
            let Some(news) = news else { return Ok(requests) };
            if self.take_in(news).await? {
                return Ok(requests);
            }
        }
    }

    /// After a failed commit memory is ahead of the store. Nothing may use it until it has been read back.
    pub(super) async fn recover(&mut self) -> Result<(), Refusal> {
        if self.stale { self.catch_up(Intent::Read, &[]).await.map(drop) } else { Ok(()) }
    }

    async fn read_back(&mut self) -> store::Result<()> {
        let goals: Vec<_> = self.batch.touched.iter().cloned().collect();
        self.reload(&goals).await?;
        // Other daemons may have written to other streams, so a shared log is followed on from where it was.
        if self.store.machine().is_none() {
            let (cursor, last_time) = self.store.head().await?;
            self.committed = cursor;
            self.clock.catch_up(last_time);
        }
        (self.state.cursor, self.stale) = (self.committed, false);
        self.state.feed.send_to_the_log();
        Ok(())
    }

    /// Returns whether memory has reached the head of the log.
    async fn take_in(&mut self, News { now, head, generation, tail, up, settled }: News) -> store::Result<bool> {
        if self.generation != Some(generation) || head < self.committed {
            if head < self.committed {
                tracing::error!(head, was = self.committed, "the database has lost the end of its log");
                self.state.feed = Feed::default();
            }
            // The streams are read while others write, so each may get ahead of `head`.
            self.clock.catch_up(self.store.head().await?.1);
            let goals = self.store.streams().await?.into_iter().filter_map(|stream| stream.parse().ok());
            self.batch.touched.extend(goals.chain(self.state.kernel.streams().map(|goal| goal.id().clone())));
            (self.generation, self.committed, self.stale) = (Some(generation), head, true);
            self.watches.tick_all();
            return Ok(false);
        }
        for (cursor, entry) in tail {
            if let Err(fault) = self.fold(cursor, &entry) {
                // Reading the stream back says what is wrong with it, and sets it aside.
                tracing::error!(stream = entry.stream, entry.revision, "another daemon's record {fault}");
                self.batch.touched.extend(entry.stream.parse());
                self.stale = true;
            }
            (self.state.cursor, self.committed) = (cursor, cursor);
        }
        self.state.now = self.clock.told(now);
        let machines = Machines { here: self.store.machine().cloned(), up, settled };
        if self.state.kernel.set_machines(machines) {
            self.watches.tick_all();
        }
        Ok(self.committed >= head && !self.stale)
    }

    /// A record that its stream has already is only announced. An error completes the sentence "the record …".
    fn fold(&mut self, cursor: u64, entry: &Entry) -> Result<(), String> {
        let (kernel, feed) = (&mut self.state.kernel, &mut self.state.feed);
        let (at, follows, change) = if entry.stream == SHARED_STREAM {
            let record: Record<SharedEvent> = entry.decode()?;
            (record.at, kernel.fold_shared(&record), feed.is_heard(None).then(|| record.change(cursor)))
        } else if Library::id_of(&entry.stream).is_some() {
            let record: Record<FactEvent> = entry.decode()?;
            let change = feed.is_heard(None).then(|| record.change(cursor, &entry.stream));
            (record.at, kernel.fold_facts(&entry.stream, &record), change)
        } else {
            let goal: GoalId = entry.stream.parse().map_err(|_| "belongs to no known kind of stream")?;
            let record: Record<Event> = entry.decode()?;
            let known = kernel.stream(&goal).filter(|known| known.revision() < record.revision);
            if let Some(known) = known.filter(|_| record.event == Event::GoalDeleted) {
                let site = self.store.machine().and_then(|here| known.site(here));
                self.watches.start_once(&goal, site.map(|project| Job::Erase(project.directory.clone())));
                self.state.files.forget(&goal);
            }
            if record.notice().is_some() {
                self.store.heard_post();
            }
            let change = feed.is_heard(Some(&goal)).then(|| record.change(cursor, &goal));
            let follows = kernel.fold(&goal, &record);
            self.batch.touched.insert(goal);
            (record.at, follows, change)
        };
        self.clock.catch_up(at);
        feed.publish(change.into_iter().collect());
        follows.then_some(()).ok_or_else(|| "does not follow the last".to_owned())
    }
}

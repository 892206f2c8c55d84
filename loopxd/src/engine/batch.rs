//! What has been decided but not yet committed, and the commit that makes it visible.

use std::{
    collections::{BTreeSet, HashSet},
    mem,
};

use loopx_kernel::{Archive, Event, Stream};
use loopx_proto::{Actor, Change, Env, GoalId, Notification, Refusal};

use super::{
    Engine, STORE_RETRY,
    change::Done,
    handle::{Deliver, Retry, Write},
};
use crate::store::{self, Entry, Log, Request, Rows, SHARED_STREAM};

#[derive(Default)]
pub(super) struct Batch {
    pub(super) rows: Rows,
    replies: Vec<Deliver>,
    changes: Vec<Change>,
    environments: Vec<(GoalId, Env)>,
    deleted: Vec<GoalId>,
    /// The goals that this machine has joined, and those that it has left.
    joined: Vec<GoalId>,
    left: Vec<GoalId>,
    /// The goals to look at again when this round has committed.
    pub(super) touched: BTreeSet<GoalId>,
    /// The streams of the projects whose facts it wrote.
    pub(super) libraries: BTreeSet<String>,
    /// The idempotency keys seen in this round.
    pub(super) keys: HashSet<String>,
}

impl Batch {
    /// An answer that may have seen uncommitted state waits for the commit.
    pub(super) fn answer(&mut self, deliver: Deliver) {
        if self.rows.is_empty() {
            deliver(Ok(()));
        } else {
            self.replies.push(deliver);
        }
    }
}

impl<S: Log> Engine<S> {
    /// Runs a command into the batch. Returns true if the batch has to be committed before anything else runs.
    pub(super) fn execute(&mut self, Write { change, caller }: Write, archive: &Archive) -> bool {
        let (state, batch) = (&mut self.state, &mut self.batch);
        let goal = change.goal().cloned();
        let Done { executed: done, stored, deliver } =
            change.execute(state, caller.by, archive, caller.retry.is_some());
        let mut alone = false;
        if let Some(goal) = &goal {
            for record in &done.records {
                state.cursor += 1;
                batch.rows.append(state.cursor, Entry::of(goal.as_str(), record));
                if state.feed.is_heard(Some(goal)) {
                    batch.changes.push(record.change(state.cursor, goal));
                }
                if let Some((kind, card, text)) = record.notice() {
                    let id = format!("{}-{}", record.at.0, state.cursor);
                    batch
                        .rows
                        .post(state.cursor, &Notification { id, kind, goal: goal.clone(), card, at: record.at, text });
                }
                // A restore leaves the files of the goals that it deletes, so that it can be undone.
                if matches!(record.event, Event::GoalCreated(_)) {
                    state.files.forget(goal);
                }
                // The next command has to find the file that says so.
                if matches!(record.event, Event::MachineJoined { .. }) {
                    batch.joined.push(goal.clone());
                    alone = true;
                }
                if matches!(record.event, Event::MachineLeft { .. }) {
                    batch.left.push(goal.clone());
                    alone = true;
                }
                if record.event == Event::GoalDeleted {
                    batch.rows.erase_before(goal.as_str(), record.revision);
                    batch.deleted.push(goal.clone());
                    // A goal of the same name would reuse the ids of the rows that are being erased.
                    alone = true;
                }
            }
            for (revision, work) in &done.retired {
                batch.rows.retire(goal, *revision, work);
            }
            if state.kernel.stream(goal).is_some_and(|goal| goal.revision() > 0) {
                batch.touched.insert(goal.clone());
            }
            batch.environments.extend(caller.env.filter(|_| !done.records.is_empty()).map(|env| (goal.clone(), env)));
        }
        for record in &done.shared {
            state.cursor += 1;
            batch.rows.append(state.cursor, Entry::of(SHARED_STREAM, record));
            if state.feed.is_heard(None) {
                batch.changes.push(record.change(state.cursor));
            }
        }
        let library = done.facts.first().map(|(stream, _)| stream.clone());
        for (stream, record) in done.facts {
            state.cursor += 1;
            batch.rows.append(state.cursor, Entry::of(&stream, &record));
            if state.feed.is_heard(None) {
                batch.changes.push(record.change(state.cursor, &stream));
            }
            batch.rows.derive_facts(&stream, record);
        }
        // A probe that saw no change writes nothing, though it has a key.
        let stored = stored.filter(|_| caller.by != Actor::Daemon || !done.records.is_empty());
        if let (Some(Retry { key, digest }), Some(reply)) = (caller.retry, stored) {
            let stream = goal.as_ref().map(GoalId::as_str).or(library.as_deref()).unwrap_or(SHARED_STREAM);
            batch.rows.remember(key, stream, state.now.time, Request { digest, reply: Some(reply) });
        }
        batch.libraries.extend(library);
        batch.answer(deliver);
        alone
    }

    /// In the middle of a round.
    pub(super) async fn commit(&mut self) -> Result<(), Refusal> {
        self.commit_and(true).await
    }

    /// With `stay`, other daemons go on waiting.
    pub(super) async fn commit_and(&mut self, stay: bool) -> Result<(), Refusal> {
        if self.batch.rows.is_empty() {
            return Ok(());
        }
        let outcome = self.write_batch(stay).await.map_err(Refusal::from);
        let (changes, deleted) = (mem::take(&mut self.batch.changes), mem::take(&mut self.batch.deleted));
        let left = mem::take(&mut self.batch.left);
        match &outcome {
            Ok(()) => {
                self.committed = self.state.cursor;
                self.state.feed.publish(changes);
                deleted.iter().for_each(|goal| self.state.files.forget(goal));
                left.iter().for_each(|goal| self.state.files.leave(goal));
            }
            Err(refusal) => {
                tracing::error!("{refusal}");
                (self.stale, self.failure) = (true, Some((self.state.now.time + STORE_RETRY, refusal.clone())));
            }
        }
        for deliver in self.batch.replies.drain(..) {
            deliver(outcome.clone());
        }
        outcome
    }

    async fn write_batch(&mut self, stay: bool) -> store::Result<()> {
        let rows = mem::take(&mut self.batch.rows);
        // Before the commit, so that no command of a goal ever runs without its environment.
        for (goal, env) in mem::take(&mut self.batch.environments) {
            self.state.files.save_env(&goal, &env)?;
        }
        for goal in mem::take(&mut self.batch.joined).iter().filter_map(|goal| self.state.kernel.stream(goal)) {
            self.state.files.save_consent(goal.id(), goal.created_at())?;
        }
        self.store.commit(rows, stay).await
    }
}

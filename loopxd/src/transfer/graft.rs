//! Putting streams from elsewhere into the log, all or none.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{Stream, TryStreamExt};
use loopx_kernel::{Event, Record};
use loopx_proto::{Actor, Dur, GoalId, Refusal, Time};

use super::{Result, replay::Replay};
use crate::{
    engine::Hold,
    store::{Entry, Rows, Store},
};

/// Rows that are written at once.
pub(super) const CHUNK: usize = 1_000;

/// How far ahead of this clock the one that wrote a source may have been.
pub(super) const SLACK: Dur = Dur::hours(24);

/// A record, and where in its source it is, for an error.
pub(super) type Sourced = (Entry, Option<u64>);

/// The streams of a source, as far as it has been read.
#[derive(Default)]
pub(super) struct Survey(pub(super) BTreeMap<String, Surveyed>);

pub(super) struct Surveyed {
    pub(super) replay: Replay,
    pub(super) events: u64,
    /// Without its text.
    pub(super) last: Entry,
}

impl Survey {
    /// Reads a source to its end, and writes nothing.
    pub(super) async fn of(
        mut source: impl Stream<Item = Result<Sourced>> + Unpin,
        now: Time,
        slack: Dur,
    ) -> Result<Self> {
        let mut survey = Self::default();
        while let Some((entry, line)) = source.try_next().await? {
            survey.take(&entry, line, &mut Rows::default())?;
        }
        // The log's time never goes back, so such a record would set it forward for good.
        match survey.0.values().map(|stream| stream.replay.at).max().filter(|&last| last > now + slack) {
            Some(last) => Err(Refusal::invalid(format!("its last record is dated {last}, and the time here is {now}"))
                .hint("Nothing was changed. Check the clocks of both machines.")),
            None => Ok(survey),
        }
    }

    fn take(&mut self, entry: &Entry, line: Option<u64>, rows: &mut Rows) -> Result<()> {
        let mut take = || {
            if !self.0.contains_key(&entry.stream) {
                let last = Entry { json: String::new(), ..entry.clone() };
                self.0.insert(entry.stream.clone(), Surveyed { replay: Replay::new(&entry.stream)?, events: 0, last });
            }
            let stream = self.0.get_mut(&entry.stream).expect("it was inserted above");
            (stream.last.revision, stream.last.checksum) = (entry.revision, entry.checksum);
            stream.events += 1;
            stream.replay.apply(entry, rows)
        };
        take().map_err(|fault: String| {
            let (line, stream) = (line.map(|line| format!("line {line}: ")), loopx_kernel::shorten(&entry.stream, 100));
            Refusal::invalid(format!("{}revision {} of {stream} {fault}", line.unwrap_or_default(), entry.revision))
                .hint("Nothing was changed. The file is damaged, or has been edited.")
        })
    }
}

/// Replaces the `wanted` streams with the source's. A goal that the source lacks is deleted.
pub(super) async fn graft(
    store: &Store,
    hold: &mut Hold,
    wanted: &BTreeSet<String>,
    mut source: impl Stream<Item = Result<Sourced>> + Unpin,
) -> Result<()> {
    let goals: Vec<GoalId> = wanted.iter().filter_map(|stream| stream.parse().ok()).collect();
    let grafted = store.in_bulk(async |bulk| {
        let (mut survey, mut rows, mut cursor) = (Survey::default(), Rows::default(), hold.cursor);
        for stream in wanted {
            rows.erase_before(stream, u64::MAX >> 1);
            bulk.clear_derived(stream).await?;
        }
        bulk.write(std::mem::take(&mut rows)).await?;
        let mut append = |survey: &mut Survey, rows: &mut Rows, (entry, line): Sourced| {
            survey.take(&entry, line, rows)?;
            cursor += 1;
            rows.append(cursor, entry);
            Result::Ok(())
        };
        while let Some(sourced) = source.try_next().await? {
            if wanted.contains(&sourced.0.stream) {
                append(&mut survey, &mut rows, sourced)?;
            }
            if rows.len() >= CHUNK {
                bulk.write(std::mem::take(&mut rows)).await?;
            }
        }
        for (goal, replaced) in goals.iter().filter_map(|goal| Some((goal, hold.goals.get(goal)?))) {
            let replay = survey.0.get(goal.as_str()).map(|stream| &stream.replay);
            let record = Record {
                revision: replaced.revision.max(replay.map_or(0, Replay::revision)) + 1,
                at: hold.now.max(replay.map_or(hold.now, |replay| replay.at)),
                by: Actor::Owner,
                event: match replay.and_then(Replay::goal).filter(|goal| goal.exists()) {
                    Some(_) => Event::Restored(Box::new(replaced.legacy.clone())),
                    None => Event::GoalDeleted,
                },
            };
            append(&mut survey, &mut rows, (Entry::of(goal.as_str(), &record), None))?;
        }
        bulk.write(rows).await?;
        for stream in survey.0.values() {
            stream.replay.save(bulk).await?;
        }
        Result::Ok(())
    });
    grafted.await?;
    (hold.rewritten.goals, hold.rewritten.replaced) = (goals, true);
    Ok(())
}

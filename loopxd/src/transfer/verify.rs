//! `verifyStore`: each stream is replayed from its first record, and compared with what is derived from it.

use futures_util::TryStreamExt;
use loopx_kernel::{Library, Stream};
use loopx_proto::{GoalId, Remedy, StoreFault, StoreVerified, VerifyStore};

use super::{
    Result,
    graft::{CHUNK, graft},
    replay::Replay,
};
use crate::{
    engine::{Handle, Hold},
    store::{self, Entry, Frozen, Rows, SHARED_STREAM, Store},
};

const LOST_END: &str = "the end of its log was on a damaged page";

pub(crate) async fn verify(engine: Handle, store: Store, params: VerifyStore) -> Result<StoreVerified> {
    let mut verified = StoreVerified { events: 0, faults: Vec::new() };
    if let Some(fault) = store.file_fault().await? {
        let (stream, fault) = ("@file".to_owned(), format!("SQLite finds damage in loopx.db ({fault})"));
        if !params.rebuild {
            return Ok(StoreVerified {
                events: 0,
                faults: vec![StoreFault { stream, fault, remedy: Remedy::Rebuild }],
            });
        }
        salvage(&engine, &store).await?;
        verified.faults.push(StoreFault { stream, fault, remedy: Remedy::Rebuilt });
    }
    let mut log = store.freeze().await?;
    let mut findings = Vec::new();
    for stream in log.streams().await? {
        let (revision, finding) = examine(&mut log, &stream, &mut verified.events).await?;
        findings.push((stream, revision, finding));
    }
    log.close().await?;

    for (stream, first, finding) in findings {
        // A goal that was deleted or restored meanwhile is no longer the one that was read.
        if store.first_cursor(&stream).await? != first {
            continue;
        }
        let damage = finding.as_ref().filter(|(remedy, _)| *remedy == Remedy::Restore).map(|(_, fault)| fault.as_str());
        let rebuilds = params.rebuild && finding.is_some() && damage.is_none();
        let goal = stream.parse().ok();
        // Only a goal is set aside. The other streams go on from their snapshots.
        if goal.is_some() && store.set_damage(&stream, damage).await? || rebuilds {
            let mut hold = engine.hold().await?;
            hold.rewritten.goals.extend(goal);
            if rebuilds {
                rebuild(&store, &mut hold, &stream).await?;
            }
        }
        verified.faults.extend(finding.map(|(remedy, fault)| StoreFault {
            stream,
            fault,
            remedy: if rebuilds { Remedy::Rebuilt } else { remedy },
        }));
    }
    Ok(verified)
}

/// The cursor at which the stream starts, and what is wrong with it.
async fn examine(log: &mut Frozen, stream: &str, events: &mut u64) -> Result<(u64, Option<(Remedy, String)>)> {
    let first = log.first_cursor(stream).await?;
    // Memory has all that matters of the daemon's own stream.
    let remedy = if stream == SHARED_STREAM { Remedy::Rebuild } else { Remedy::Restore };
    let damaged = |fault: String| Ok((first, Some((remedy, fault))));
    let mut replay = match Replay::new(stream) {
        Ok(replay) => replay,
        Err(fault) => return damaged(format!("its first record {fault}")),
    };
    let (snapshot, mut rows, mut archive) = (log.snapshot(stream).await?, Rows::default(), 0_i64);
    let mut snapshot_agrees = snapshot.is_none();
    let mut entries = log.entries(Some(stream));
    loop {
        let entry = match entries.try_next().await {
            Ok(Some(entry)) => entry,
            Ok(None) => break,
            Err(error) if error.is_corruption() => {
                return damaged(format!("its log cannot be read after revision {}: {error}", replay.revision()));
            }
            Err(error) => return Err(error.into()),
        };
        if let Err(fault) = replay.apply(&entry, &mut rows) {
            return damaged(format!("revision {} of its log {fault}", entry.revision));
        }
        *events += 1;
        archive = archive.wrapping_add(rows.take_archive_sum());
        if let Some(snapshot) = snapshot.as_ref().filter(|snapshot| snapshot.revision == entry.revision) {
            snapshot_agrees = replay.equals(snapshot);
        }
    }
    drop(entries);
    if snapshot.is_some_and(|snapshot| snapshot.check().is_ok() && snapshot.revision > replay.revision()) {
        return damaged(format!("its log ends at revision {}, before its snapshot", replay.revision()));
    }
    if log.damage(stream).await?.is_some_and(|cause| cause == LOST_END) {
        return damaged(LOST_END.to_owned());
    }
    let differs = match (snapshot_agrees, log.archive_sum(stream).await? == archive) {
        (true, true) if log.facts_are_sound(stream).await? => return Ok((first, None)),
        (false, _) => "its snapshot",
        _ if replay.library().is_some() => "its table of facts",
        _ => "its archive of closed work",
    };
    Ok((first, Some((Remedy::Rebuild, format!("{differs} differs from its log")))))
}

/// Moves the store into a new file. The old one is kept, since a tool may get more out of it.
pub(super) async fn salvage(engine: &Handle, store: &Store) -> Result<()> {
    let Some(path) = store.file() else { return Ok(()) };
    let mut hold = engine.hold().await?;
    let directory = tempfile::tempdir_in(path.parent().unwrap_or(path)).map_err(store::Error::from)?;
    let sound = Store::scratch(&directory.path().join("loopx.db")).await?;
    sound.take_readable(path, hold.cursor).await?;
    let mut log = sound.freeze().await?;
    for stream in log.streams().await? {
        if is_stray(&mut log, &stream).await? {
            let mut rows = Rows::default();
            rows.erase_before(&stream, u64::MAX >> 1);
            sound.in_bulk(async |bulk| bulk.write(rows).await).await?;
            hold.goals.iter_mut().for_each(|(goal, held)| held.exists &= goal.as_str() != stream);
            continue;
        }
        let is_short = async || Result::Ok(sound.last_revision(&stream).await? < store.last_revision(&stream).await?);
        match examine(&mut log, &stream, &mut 0).await?.1 {
            Some((Remedy::Restore, fault)) if stream.parse::<GoalId>().is_ok() => {
                sound.set_damage(&stream, Some(&fault)).await?;
            }
            Some((Remedy::Restore, _)) | None => {}
            Some(_) => rebuild(&sound, &mut hold, &stream).await?,
        }
        // The old file's index knows how far a project's facts went.
        if Library::id_of(&stream).is_some() && is_short().await.unwrap_or(false) {
            sound.set_damage(&stream, Some(LOST_END)).await?;
        }
    }
    log.close().await?;
    if sound.last_revision(SHARED_STREAM).await? < hold.shared.revision() {
        rebuild(&sound, &mut hold, SHARED_STREAM).await?;
    }
    // Where the end of a log is lost, only memory knows that there was more.
    for (goal, held) in hold.goals.iter().filter(|(_, held)| held.exists) {
        if sound.last_revision(goal.as_str()).await? < held.revision {
            sound.set_damage(goal.as_str(), Some(LOST_END)).await?;
        }
    }
    (hold.rewritten.goals, hold.rewritten.replaced) = (hold.goals.keys().cloned().collect(), false);
    let aside = path.with_extension(format!("db.damaged-{}", hold.now.timestamp().strftime("%Y%m%dT%H%M%SZ")));
    Ok(store.replace_file(sound, &aside).await?)
}

/// Whether it is only the garbled name on a row of another stream, whose own log then shows the gap.
async fn is_stray(log: &mut Frozen, stream: &str) -> Result<bool> {
    let has_snapshot = log.snapshot(stream).await?.is_some_and(|snapshot| snapshot.check().is_ok());
    let has_name = stream.parse::<GoalId>().is_ok();
    let is_own = |entry: Entry| std::future::ready(entry.check().is_ok() || entry.revision == 1 && has_name);
    Ok(!has_snapshot && !log.entries(Some(stream)).try_any(is_own).await?)
}

async fn rebuild(store: &Store, hold: &mut Hold, stream: &str) -> Result<()> {
    if stream == SHARED_STREAM {
        let records = hold.shared.retold(hold.now).into_iter().map(|record| Ok((Entry::of(stream, &record), None)));
        return graft(store, hold, &[stream.to_owned()].into(), futures_util::stream::iter(records)).await;
    }
    let unsound = |fault| store::Error::from(std::io::Error::other(format!("a record of {stream} {fault}")));
    let (mut log, mut replay) = (store.freeze().await?, Replay::new(stream).map_err(unsound)?);
    let rebuilt = store.in_bulk(async |bulk| {
        bulk.clear_derived(stream).await?;
        let (mut rows, mut entries) = (Rows::default(), log.entries(Some(stream)));
        while let Some(entry) = entries.try_next().await? {
            replay.apply(&entry, &mut rows).map_err(unsound)?;
            if rows.len() >= CHUNK {
                bulk.write(std::mem::take(&mut rows)).await?;
            }
        }
        bulk.write(rows).await?;
        replay.save(bulk).await
    });
    rebuilt.await?;
    Ok(log.close().await?)
}

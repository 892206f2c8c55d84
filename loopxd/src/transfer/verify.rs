//! `verifyStore`: each stream is replayed from its first record, and compared with what is derived from it.

use futures_util::TryStreamExt;
use loopx_proto::{GoalId, Remedy, StoreFault, StoreVerified, VerifyStore};

use super::{Result, graft::CHUNK, replay::Replay};
use crate::{
    engine::Handle,
    store::{self, Frozen, Rows, Store},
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
                rebuild(&store, &stream).await?;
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
    let damaged = |fault: String| Ok((first, Some((Remedy::Restore, fault))));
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
        match examine(&mut log, &stream, &mut 0).await?.1 {
            Some((Remedy::Restore, fault)) if stream.parse::<GoalId>().is_ok() => {
                sound.set_damage(&stream, Some(&fault)).await?;
            }
            Some((Remedy::Restore, _)) | None => {}
            Some(_) => rebuild(&sound, &stream).await?,
        }
    }
    log.close().await?;
    // Where the end of a log is lost, only memory knows that there was more.
    for (goal, held) in hold.goals.iter().filter(|(_, held)| held.exists) {
        if sound.last_revision(goal.as_str()).await? < held.revision {
            sound.set_damage(goal.as_str(), Some(LOST_END)).await?;
        }
    }
    hold.rewritten.goals = hold.goals.keys().cloned().collect();
    let aside = path.with_extension(format!("db.damaged-{}", hold.now.timestamp().strftime("%Y%m%dT%H%M%SZ")));
    Ok(store.replace_file(sound, &aside).await?)
}

async fn rebuild(store: &Store, stream: &str) -> store::Result<()> {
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
    log.close().await
}

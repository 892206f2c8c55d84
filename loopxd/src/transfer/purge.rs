//! `purge`: the one change to records that are in the log. It reaches the backups, transcripts and logs too.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use futures_util::TryStreamExt;
use loopx_kernel::Library;
use loopx_proto::{Home, Purge, Purged, Refusal};
use serde_json::Value;

use super::{Result, graft::CHUNK, replay::Replay};
use crate::{
    engine::Handle,
    store::{self, Entry, Rows, Store, to_json},
};

const SHORTEST: usize = 6;

pub(crate) async fn purge(engine: Handle, store: Store, home: Home, Purge { text, dry_run }: Purge) -> Result<Purged> {
    if text.trim().chars().count() < SHORTEST {
        return Err(Refusal::invalid(format!("text: expected at least {SHORTEST} characters"))
            .hint("A shorter one would be found in much else."));
    }
    let wanted = text.clone();
    let is_place = engine.look(move |state| {
        let goals =
            state.kernel.goals().flat_map(|goal| [&goal.project().directory, &goal.project().root]).map(String::as_str);
        Ok(goals.chain(state.kernel.libraries().all().map(Library::home)).any(|path| path.contains(&wanted)))
    });
    if is_place.await? {
        return Err(Refusal::invalid("text: the path of a project has it")
            .hint("Nothing was changed. Move that project first."));
    }
    // A mark of its own, or two keys that were purged would name one record.
    let mark = format!("[purged {:04x}]", getrandom::u32().unwrap_or_default() as u16);
    let text = Blank { escaped: escaped(&text), text, mark };
    let mut hold = engine.hold().await?;
    let (events, streams) = purge_store(&store, &text, dry_run).await?;
    hold.rewritten.goals = streams.iter().filter_map(|stream| stream.parse().ok()).collect();
    drop(hold);

    let mut purged = Purged { events, ..Purged::default() };
    let mut note = |path: &Path, found: std::result::Result<bool, String>| match found {
        Ok(found) => purged.files.extend(found.then(|| path.display().to_string())),
        Err(cause) => purged.failed.push(format!("{}: {cause}", path.display())),
    };
    // The old pages stay in the write-ahead log until that is emptied.
    if !dry_run {
        note(
            &home.path().join("loopx.db-wal"),
            store.empty_wal().await.map(|()| false).map_err(|error| error.to_string()),
        );
    }
    for damaged in files_in(home.path(), 1).filter(|file| file.to_string_lossy().contains("loopx.db.damaged-")) {
        note(&damaged, Err("a damaged store cannot be purged; delete it".to_owned()));
    }
    for backup in files_in(&home.path().join("backups"), 1).filter(|file| file.extension().is_some_and(|it| it == "db"))
    {
        note(&backup, purge_backup(&backup, &text, dry_run).await.map_err(|refusal| refusal.message));
    }
    for file in files_in(&home.path().join("turns"), 2).chain([home.log(), home.log().with_extension("log.1")]) {
        note(&file, overwrite(&file, &text, dry_run).map_err(|error| error.to_string()));
    }
    Ok(purged)
}

fn files_in(directory: &Path, depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(directory).max_depth(depth).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

async fn purge_backup(path: &Path, text: &Blank, dry_run: bool) -> Result<bool> {
    let found = holders(&mut store::Frozen::backup(path).await?, text).await?.0 > 0;
    if found && !dry_run {
        let backup = Store::open(path).await?;
        purge_store(&backup, text, false).await?;
        backup.seal().await?;
    }
    Ok(found)
}

struct Blank {
    text: String,
    /// As JSON has it.
    escaped: String,
    mark: String,
}

impl Blank {
    /// The record without the text, if it has it.
    fn record(&self, entry: &Entry) -> Option<Entry> {
        let record: Value = entry.json.contains(&self.escaped).then(|| serde_json::from_str(&entry.json).ok())??;
        let clean = self.value(record.clone(), false);
        (clean != record).then(|| entry.with_json(to_json(&clean)))
    }

    /// Only in someone's own data is a number theirs, and not a count or a hash of ours.
    fn value(&self, value: Value, is_data: bool) -> Value {
        let replaced = |text: &str| text.replace(&self.text, &self.mark);
        match value {
            Value::String(text) => replaced(&text).into(),
            Value::Number(number) if is_data && number.to_string().contains(&self.text) => {
                replaced(&number.to_string()).into()
            }
            Value::Array(items) => items.into_iter().map(|item| self.value(item, is_data)).collect(),
            Value::Object(fields) => {
                let field = |(name, field): (String, Value)| {
                    (replaced(&name), self.value(field, is_data || name == "fields" || name == "content"))
                };
                fields.into_iter().map(field).collect()
            }
            value => value,
        }
    }
}

fn escaped(text: &str) -> String {
    let json = to_json(&text);
    json[1..json.len() - 1].to_owned()
}

/// How many records hold the text, and in which streams.
async fn holders(log: &mut store::Frozen, text: &Blank) -> Result<(u64, BTreeSet<String>)> {
    let (mut events, mut streams) = (0, BTreeSet::new());
    let mut entries = log.entries_holding(&text.escaped);
    while let Some(entry) = entries.try_next().await? {
        if let Some(clean) = text.record(&entry) {
            // A name, a time or a word of the format itself cannot be blanked: the record would mean something else.
            let refuse = |cause| Refusal::invalid(format!("revision {} of {} {cause}", entry.revision, entry.stream));
            entry
                .check()
                .map_err(|fault| refuse(fault).hint("Nothing was changed. Restore that goal, or delete it."))?;
            if !Replay::new(&entry.stream).is_ok_and(|replay| replay.reads_back(&clean)) {
                return Err(refuse("has it in a name, not in a text".to_owned())
                    .hint("Nothing was changed. Give more of the text, or delete that goal."));
            }
            events += 1;
            streams.insert(entry.stream);
        }
    }
    Ok((events, streams))
}

async fn purge_store(store: &Store, text: &Blank, dry_run: bool) -> Result<(u64, BTreeSet<String>)> {
    let mut log = store.freeze().await?;
    let (events, streams) = holders(&mut log, text).await?;
    if dry_run {
        return Ok((events, BTreeSet::new()));
    }
    let purged = store.in_bulk(async |bulk| {
        for stream in &streams {
            let unsound = |fault| {
                Refusal::invalid(format!("a record of {stream} {fault}"))
                    .hint("Nothing was changed. Run `loopx doctor`.")
            };
            let (mut replay, mut rows) = (Replay::new(stream).map_err(unsound)?, Rows::default());
            bulk.clear_derived(stream).await?;
            let mut entries = log.entries(Some(stream));
            while let Some(mut entry) = entries.try_next().await? {
                if let Some(clean) = text.record(&entry) {
                    bulk.overwrite(&clean).await?;
                    entry = clean;
                }
                replay.apply(&entry, &mut rows).map_err(unsound)?;
                if rows.len() >= CHUNK {
                    bulk.write(std::mem::take(&mut rows)).await?;
                }
            }
            bulk.write(rows).await?;
            replay.save(bulk).await?;
        }
        Result::Ok(bulk.forget_copies(&text.escaped, &streams).await?)
    });
    purged.await?;
    log.close().await?;
    Ok((events, streams))
}

/// In place and at the same length, since the file may be open for writing.
fn overwrite(path: &Path, text: &Blank, dry_run: bool) -> io::Result<bool> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        bytes => bytes?,
    };
    let mut found = false;
    for form in BTreeSet::from([&text.text, &text.escaped]) {
        for (at, _) in bytes.windows(form.len()).enumerate().filter(|(_, window)| *window == form.as_bytes()) {
            found = true;
            if !dry_run {
                let mut file = fs::OpenOptions::new().write(true).open(path)?;
                file.seek(io::SeekFrom::Start(at as u64))?;
                file.write_all("*".repeat(form.len()).as_bytes())?;
            }
        }
    }
    Ok(found)
}

//! An export: JSON Lines with a first line that says what it is, a line for each record, and a last that counts them.

use std::{
    borrow::Cow,
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use futures_util::TryStreamExt;
use loopx_kernel::{Event, FORMAT, Record};
use loopx_proto::{ErrorCode, Export, Exported, Home, Refusal, VERSION};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Result, absolute, graft::Sourced, unusable};
use crate::{
    engine::Handle,
    store::{Entry, Store, to_json},
};

const SQLITE: &[u8] = b"SQLite format";
const LONGEST_HEADER: u64 = 4 << 10;
/// The largest record is the baseline of 100,000 protected files.
const LONGEST_LINE: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    /// The format of its records.
    loopx_export: u32,
    version: String,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    stream: Cow<'a, str>,
    revision: u64,
    checksum: &'a str,
    record: &'a RawValue,
}

#[derive(Serialize, Deserialize)]
struct Trailer {
    end_after_events: u64,
}

pub(crate) async fn export(
    engine: Handle,
    store: Store,
    home: Home,
    Export { goal, path }: Export,
) -> Result<Exported> {
    let (path, only) = (absolute(&path)?, goal.clone());
    let damaged = engine.look(move |state| {
        let goals = only.map_or_else(
            || Ok(state.kernel.goals().collect()),
            |goal| state.kernel.goal(&goal).map(|goal| vec![goal]),
        )?;
        Ok((goals.len() as u64, goals.iter().find(|goal| goal.is_damaged()).map(|goal| goal.id().to_string())))
    });
    let refuse = |stream: &str| {
        Refusal::new(ErrorCode::StoreUnavailable, format!("the log of {stream} is damaged, so no import would take it"))
            .hint("`loopx doctor` says what to do. Other goals can be exported one at a time, with -g.")
    };
    let goals = match damaged.await? {
        (_, Some(goal)) => return Err(refuse(&goal)),
        (goals, None) => goals,
    };

    let failed = |error: io::Error| unusable(path, error);
    // Renaming over a device or a link would replace it.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(unusable(path, "not a regular file"));
    }
    let mut start = [0; SQLITE.len()];
    let is_database = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == SQLITE;
    let in_home = path.parent().and_then(|it| it.canonicalize().ok()) == home.path().canonicalize().ok();
    if is_database || in_home {
        return Err(unusable(path, "an export does not replace a database, or go among the daemon's own files"));
    }
    let partial = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(failed)?;
    let (mut out, mut log) = (BufWriter::with_capacity(1 << 16, partial.as_file()), store.freeze().await?);
    writeln!(out, "{}", to_json(&Header { loopx_export: FORMAT, version: VERSION.to_owned() })).map_err(failed)?;
    let (mut events, mut revisions, mut entries) =
        (0, HashMap::new(), log.entries(goal.as_ref().map(|goal| goal.as_str())));
    while let Some(entry) = entries.try_next().await? {
        let leaps = || {
            entry.decode::<Record<Event>>().is_ok_and(|it| matches!(it.event, Event::GoalDeleted | Event::Restored(_)))
        };
        if entry.check().is_err()
            || revisions.insert(entry.stream.clone(), entry.revision).unwrap_or(0) + 1 != entry.revision && !leaps()
        {
            return Err(refuse(&entry.stream));
        }
        let Entry { stream, revision, checksum, json, .. } = entry;
        let stream = to_json(&stream);
        writeln!(out, r#"{{"stream":{stream},"revision":{revision},"checksum":"{checksum:016x}","record":{json}}}"#)
            .map_err(failed)?;
        events += 1;
    }
    writeln!(out, "{}", to_json(&Trailer { end_after_events: events })).map_err(failed)?;
    out.into_inner().map_err(io::Error::from).and_then(File::sync_all).map_err(failed)?;
    partial.persist(path).map_err(|error| failed(error.error))?;
    Ok(Exported { goals, events })
}

/// The records of an export. It ends with an error unless the file is whole.
pub(super) struct Reader<'a> {
    path: &'a Path,
    input: Box<dyn BufRead>,
    line: Vec<u8>,
    number: u64,
    events: u64,
    format: u32,
}

impl<'a> Reader<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self> {
        // It is read twice, and a pipe might never end.
        if !path.metadata().map_err(|error| unusable(path, error))?.is_file() {
            return Err(unusable(path, "not a regular file"));
        }
        let file = File::open(path).map_err(|error| unusable(path, error))?;
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let input = Box::new(BufReader::with_capacity(1 << 16, text));
        let mut reader = Self { path, input, line: Vec::new(), number: 0, events: 0, format: 0 };
        if !reader.advance(LONGEST_HEADER)? {
            return Err(unusable(path, "the file is empty"));
        }
        let Ok(Header { loopx_export, version }) = serde_json::from_slice(&reader.line) else {
            let hint = match reader.line.starts_with(SQLITE) {
                true => "For a backup, use `loopx daemon restore`.",
                false => "Give a file that `loopx export` wrote, or the directory of a Python LoopX project.",
            };
            return Err(reader.fault("this is not how an export of LoopX starts").hint(hint));
        };
        if loopx_export > FORMAT {
            return Err(unusable(
                path,
                format!("LoopX {version:.20} wrote it in a newer format; upgrade to import it"),
            ));
        }
        Ok(Self { format: loopx_export, ..reader })
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Refusal {
        unusable(self.path, format!("line {}: {cause}", self.number))
    }

    /// Reads the next line that is not blank, if there is one.
    fn advance(&mut self, limit: u64) -> Result<bool> {
        loop {
            self.line.clear();
            let read = self.input.by_ref().take(limit).read_until(b'\n', &mut self.line);
            if read.map_err(|error| unusable(self.path, error))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if !self.line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    fn read(&mut self) -> Result<Option<Sourced>> {
        if !self.advance(LONGEST_LINE)? {
            return Err(self.fault("the file is cut short here: its last line is missing"));
        }
        let error = match serde_json::from_slice(&self.line) {
            Ok(Line { stream, revision, checksum, record }) => {
                self.events += 1;
                let checksum = u64::from_str_radix(checksum, 16).unwrap_or_default().cast_signed();
                let (stream, json) = (stream.into_owned(), record.get().to_owned());
                return Ok(Some((Entry { stream, revision, format: self.format, checksum, json }, Some(self.number))));
            }
            Err(error) => error,
        };
        match serde_json::from_slice(&self.line) {
            Ok(Trailer { end_after_events: counted }) if counted != self.events => {
                Err(self.fault(format!("the export had {counted} events, and the file has {}", self.events)))
            }
            Ok(_) if self.advance(LONGEST_HEADER)? => Err(self.fault("this comes after the end of the export")),
            Ok(_) => Ok(None),
            Err(_) if error.is_eof() => Err(self.fault("the file is cut short in this line")),
            Err(_) => Err(self.fault(format!("not a record of an export (at column {})", error.column()))),
        }
    }
}

impl Iterator for Reader<'_> {
    type Item = Result<Sourced>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

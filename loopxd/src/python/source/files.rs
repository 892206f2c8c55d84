//! Text and JSON from files. Every error names the file.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::fields::{Fields, Parsed};
use crate::{python::Result, transfer::unusable};

/// `None` if there is no such file.
fn open(path: &Path) -> Result<Option<impl BufRead>> {
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        // Opening a pipe would wait for ever.
        Ok(found) if !found.is_file() => return Err(unusable(path, "not a regular file")),
        _ => {}
    }
    let file = File::open(path).map_err(|error| unusable(path, error))?;
    Ok(Some(BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))))
}

pub(super) fn text(path: &Path) -> Result<Option<String>> {
    open(path)?.map(|input| io::read_to_string(input).map_err(|error| unusable(path, error))).transpose()
}

pub(super) fn json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    open(path)?.map(|input| serde_json::from_reader(input).map_err(|error| unusable(path, error))).transpose()
}

/// Visits each object of a JSON Lines file. One that is not there has none.
pub(super) fn each_line(path: &Path, mut visit: impl FnMut(Fields) -> Parsed<()>) -> Result<()> {
    for (index, line) in open(path)?.into_iter().flat_map(BufRead::lines).enumerate() {
        let visited = line.map_err(|error| error.to_string()).and_then(|line| match line.trim() {
            "" => Ok(()),
            line => visit(serde_json::from_str(line).map_err(|_| "not a whole JSON object")?),
        });
        visited.map_err(|cause| unusable(path, format!("line {}: {cause}", index + 1)))?;
    }
    Ok(())
}

/// Whether a name that came from a file stays in the directory that it is joined to, on any platform.
pub(super) fn is_plain(name: &str) -> bool {
    let drive = cfg!(windows) && name.contains(':');
    !(matches!(name, "" | "." | "..") || name.contains(['/', '\\', '\0']) || drive)
}

pub(crate) fn sha256(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

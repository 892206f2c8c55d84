//! A file that someone wrote, as text.

use std::{io::Read, path::Path};

use loopx_proto::limits;

/// `-` is stdin.
pub(crate) fn read(path: &Path) -> anyhow::Result<String> {
    let input: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    input.take(limits::LINE as u64 + 1).read_to_end(&mut bytes)?;
    anyhow::ensure!(bytes.len() <= limits::LINE, "it is larger than {} MiB", limits::LINE >> 20);
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    anyhow::ensure!(!malformed && !text.contains('\0'), "it is not UTF-8 text; save it as UTF-8");
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

//! What hosts print, in files of bounded size and number. None of it enters the goal's state.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
};

use loopx_kernel::redact;
use loopx_proto::{AgentId, GetTranscript, Transcript, TurnId};

use crate::{private, process::Stream};

const SIZE: u64 = 8 << 20;
const LONGEST_KEY: usize = 16 << 10;
const LONGEST_LINE: usize = 256 << 10;
const KEPT: usize = 100;
const PART: u64 = 256 << 10;

/// A turn goes on even if its transcript cannot be written.
pub(crate) struct Writer {
    file: Option<File>,
    room: u64,
    /// Output that may be the start of a credential, which can be known only when it is whole. Each stream has its
    /// own, or what the other printed meanwhile could land inside one.
    held: [Vec<u8>; 2],
}

impl Writer {
    pub(crate) fn create(directory: io::Result<PathBuf>, turn: &TurnId, agent: &AgentId) -> Self {
        let file = directory.and_then(|directory| {
            for (.., old) in all(&directory).iter().rev().skip(KEPT - 1) {
                fs::remove_file(old)?;
            }
            let file = private::open(&directory.join(format!("{}.{agent}.log", turn.revision)))?;
            file.set_len(0).map(|()| file)
        });
        Self {
            file: file.inspect_err(|error| tracing::warn!(%turn, %error, "cannot keep a transcript")).ok(),
            room: SIZE,
            held: Default::default(),
        }
    }

    pub(crate) fn write(&mut self, stream: Stream, bytes: &[u8]) {
        let held = &mut self.held[stream as usize];
        held.extend(bytes.iter().filter(|_| self.file.is_some()));
        let lines = held.iter().rposition(|&byte| matches!(byte, b'\n' | b'\r')).map_or(0, |end| end + 1);
        let last = |mark: &[u8]| held[..lines].windows(mark.len()).rposition(|window| window == mark);
        let open_key =
            last(b"-----BEGIN").filter(|&start| Some(start) > last(b"-----END") && lines - start < LONGEST_KEY);
        let length = if held.len() - lines > LONGEST_LINE { held.len() } else { open_key.unwrap_or(lines) };
        let released: Vec<_> = held.drain(..length).collect();
        self.release(&released);
    }

    fn release(&mut self, bytes: &[u8]) {
        self.keep(redact(&String::from_utf8_lossy(bytes)).as_bytes());
    }

    fn keep(&mut self, bytes: &[u8]) {
        let Some(file) = &mut self.file else { return };
        let kept = &bytes[..bytes.len().min(self.room as usize)];
        self.room -= kept.len() as u64;
        let _ = file.write_all(kept);
        if self.room == 0 {
            let _ = writeln!(file, "\n[The transcript has reached {} MiB. The rest is not kept.]", SIZE >> 20);
            self.file = None;
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        std::mem::take(&mut self.held).iter().for_each(|rest| self.release(rest));
    }
}

/// Oldest first.
fn all(directory: &Path) -> Vec<(u64, String, PathBuf)> {
    let parse = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (revision, agent) = name.strip_suffix(".log")?.split_once('.')?;
        Some((revision.parse().ok()?, agent.to_owned(), entry.path()))
    };
    let mut found: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().filter_map(parse).collect();
    found.sort();
    found
}

pub(crate) fn read(
    directory: &Path,
    GetTranscript { goal, turn, agent, offset }: GetTranscript,
) -> io::Result<Transcript> {
    let wanted = |(revision, by, _): &(u64, String, PathBuf)| {
        turn.as_ref().is_none_or(|turn| turn.revision == *revision)
            && agent.as_ref().is_none_or(|agent| agent.as_str() == by)
    };
    let Some((revision, _, path)) = all(directory).into_iter().rfind(wanted) else {
        return Ok(Transcript { turn: None, text: String::new(), offset: 0 });
    };
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let start = file.seek(io::SeekFrom::Start(offset.unwrap_or(0).min(SIZE * 2)))?;
    file.take(PART).read_to_end(&mut bytes)?;
    // A character that the part would cut in two is left for the next.
    let cut = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    bytes.truncate(bytes.len() - cut);
    let text = String::from_utf8_lossy(&bytes).into_owned();
    Ok(Transcript { turn: Some(TurnId { goal, revision }), text, offset: start + bytes.len() as u64 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transcripts_are_bounded_in_size_and_number_and_read_whole_in_parts() {
        let directory = tempfile::tempdir().unwrap();
        let turn = |revision| TurnId { goal: "g".parse().unwrap(), revision };
        for revision in 1..=KEPT as u64 + 5 {
            Writer::create(Ok(directory.path().to_owned()), &turn(revision), &"a1".parse().unwrap());
        }
        assert_eq!(
            all(directory.path()).iter().map(|(revision, ..)| *revision).collect::<Vec<_>>(),
            (6..=105).collect::<Vec<_>>()
        );

        let mut writer = Writer::create(Ok(directory.path().to_owned()), &turn(200), &"a1".parse().unwrap());
        (0..10).for_each(|_| writer.write(Stream::Out, "€".repeat(1 << 20).as_bytes()));
        let (mut text, mut offset) = (String::new(), None);
        while !text.ends_with("kept.]\n") {
            let part =
                read(directory.path(), GetTranscript { goal: turn(0).goal, turn: None, agent: None, offset }).unwrap();
            assert!(!part.text.is_empty());
            (text, offset) = (text + &part.text, Some(part.offset));
        }
        assert_eq!(text.matches('€').count() as u64, SIZE / 3);
    }

    #[test]
    fn fuzzed_output_in_any_pieces_is_kept_without_its_credential() {
        let (turn, token): (TurnId, _) = ("g@1".parse().unwrap(), "Zq8".repeat(12));
        let (directory, seeds) = (tempfile::tempdir().unwrap(), ["Step 1\r\nStép 2\r", "-----BEGIN x\n-----END x\n"]);
        loopx_fuzz::fuzz(200, |fuzzer| {
            let output = [fuzzer.bytes(&seeds), format!(" ghp_{token} é ").into(), fuzzer.bytes(&seeds)].concat();
            let mut writer = Writer::create(Ok(directory.path().to_owned()), &turn, &"a1".parse().unwrap());
            output
                .chunks(fuzzer.rng.usize(1..50).max(output.len() / 50))
                .for_each(|piece| writer.write(Stream::Out, piece));
            drop(writer);
            let whole = GetTranscript { goal: turn.goal.clone(), turn: None, agent: None, offset: None };
            let kept = read(directory.path(), whole).unwrap().text;
            assert_eq!(kept, String::from_utf8_lossy(&output).replace(&format!("ghp_{token}"), "[redacted]"));
        });
    }

    #[test]
    fn a_credential_is_redacted_though_the_other_stream_printed_in_its_middle() {
        let (directory, turn) = (tempfile::tempdir().unwrap(), "g@1".parse().unwrap());
        let mut writer = Writer::create(Ok(directory.path().to_owned()), &turn, &"a1".parse().unwrap());
        writer.write(Stream::Out, b"token ghp_0123456789");
        writer.write(Stream::Err, b"a warning\n");
        writer.write(Stream::Out, b"abcdefghijKLMNOPQRSTuvwxyz\n");
        drop(writer);
        let kept = fs::read_to_string(directory.path().join("1.a1.log")).unwrap();
        assert!(kept.starts_with("a warning\ntoken ") && !kept.contains("0123") && !kept.contains("KLMN"), "{kept}");
    }
}

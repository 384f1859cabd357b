//! Reading files, each within a limit on its size.

use std::io::{BufRead, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ws_log::clip;

use super::utf16;

/// The most that [`read_text`] reads.
pub const MAX_TEXT_BYTES: usize = 1 << 20;
/// The number of lines that a model is shown unless it asks for another.
pub const DEFAULT_LINES: usize = 2000;
const MAX_JUDGED_BYTES: u64 = 16 << 20;
const MAX_NUMBERED_BYTES: usize = 60_000;
const MAX_LINE_CHARS: usize = 2000;
/// This holds one character more than is shown, however wide they are.
const MAX_LINE_BYTES: u64 = 4 * (MAX_LINE_CHARS as u64 + 1);

/// The start of a text file.
pub struct TextStart {
    pub text: String,
    pub goes_on: bool,
}

/// Some lines of a file, each after its number.
pub struct NumberedLines {
    pub text: String,
    pub count: usize,
}

/// Reads up to `limit` bytes of a file that a person wrote, without a byte order mark or CRs. Returns `None` when there
/// is no such file.
pub fn read_text_start(path: &Path, limit: usize) -> Result<Option<TextStart>> {
    let read = || {
        match path.metadata() {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            metadata => ensure!(metadata?.is_file(), "it is not a file"),
        }
        let mut bytes = Vec::new();
        utf16::reader(std::fs::File::open(path)?)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(!bytes.contains(&0), "it is not UTF-8 text");
        let goes_on = bytes.len() > limit;
        bytes.truncate(limit);
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Some(TextStart { text, goes_on }))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Reads all of a file that a person wrote, following links. Returns `None` when there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(start) = read_text_start(path, MAX_TEXT_BYTES)? else { return Ok(None) };
    ensure!(!start.goes_on, "{} is larger than 1 MiB", path.display());
    Ok(Some(start.text))
}

/// Reads the exact bytes at a path that the policy has judged. Returns `None` when there is no such file.
pub fn read_judged(path: &Path) -> Result<Option<Vec<u8>>> {
    let mut file = match super::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    ensure!(file.metadata()?.len() <= MAX_JUDGED_BYTES, "it is larger than {} MiB", MAX_JUDGED_BYTES >> 20);
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// Reads at most `limit` lines for a model, from line `first`. Lines count from 1.
pub fn numbered_lines(path: &Path, first: usize, limit: usize) -> Result<NumberedLines> {
    let mut reader = utf16::reader(super::open(path)?)?;
    ensure!(!reader.fill_buf()?.contains(&0), "it is not text");
    let mut text = String::new();
    let mut count = 0;
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        if (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            ensure!(count > 0 || first == 1, "it has only {} lines", number - 1);
            break;
        }
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        if number < first {
            continue;
        }
        if count == limit || text.len() > MAX_NUMBERED_BYTES {
            text += &format!("[The file goes on: read from offset {number}.]");
            break;
        }
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        text += &format!("{number}\t{}\n", clip(line, MAX_LINE_CHARS));
        count += 1;
    }
    if text.is_empty() {
        text = "[The file is empty.]".into();
    }
    Ok(NumberedLines { text, count })
}

//! Keeping the bytes of a file that a model cannot see: other encodings, line endings and the byte order mark.
//!
//! A model reads each run of bytes that is not UTF-8 as U+FFFD. Where it leaves that in place, the bytes stay.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use similar::{Algorithm, DiffOp, DiffTag};

use crate::files::utf16::Utf16;

const BOM: &str = "\u{feff}";
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

pub fn compare<T: Eq + std::hash::Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIMEOUT))
}

/// Each character that a model reads, with the bytes behind it.
fn characters(bytes: &[u8]) -> (Vec<char>, Vec<&[u8]>) {
    let mut all = Vec::new();
    for chunk in bytes.utf8_chunks() {
        let valid = chunk.valid();
        all.extend(
            valid.char_indices().map(|(at, character)| (character, &valid.as_bytes()[at..at + character.len_utf8()])),
        );
        if !chunk.invalid().is_empty() {
            all.push((char::REPLACEMENT_CHARACTER, chunk.invalid()));
        }
    }
    all.into_iter().unzip()
}

/// The bytes of `revised`, which was made from `original` as a model reads it.
pub fn in_encoding_of(original: &[u8], revised: String) -> Result<Vec<u8>> {
    if let Some(order) = Utf16::of(original) {
        ensure!(order.is_well_formed(original), "it is damaged UTF-16, whose bytes this tool would not keep");
        return Ok(order.encode(&revised));
    }
    let is_utf32 = original.starts_with(b"\xff\xfe\0\0") || original.starts_with(b"\0\0\xfe\xff");
    ensure!(!is_utf32, "it is in UTF-32, which this tool would not keep; change it with a command, such as iconv");
    if str::from_utf8(original).is_ok() || revised.is_ascii() {
        return Ok(revised.into());
    }
    let old_lines: Vec<_> = original.split_inclusive(|byte| *byte == b'\n').collect();
    let readable = String::from_utf8_lossy(original);
    let new_lines: Vec<_> = revised.split_inclusive('\n').collect();
    let mut bytes = Vec::new();
    for step in compare(&readable.split_inclusive('\n').collect::<Vec<_>>(), &new_lines) {
        let old = old_lines[step.old_range()].concat();
        if step.tag() == DiffTag::Equal {
            bytes.extend(old);
            continue;
        }
        let (old_characters, old_bytes) = characters(&old);
        let new_characters: Vec<_> = new_lines[step.new_range()].concat().chars().collect();
        for step in compare(&old_characters, &new_characters) {
            if step.tag() == DiffTag::Equal {
                bytes.extend(old_bytes[step.old_range()].concat());
                continue;
            }
            let added: String = new_characters[step.new_range()].iter().collect();
            let foreign = added.replace(|character: char| character.is_ascii(), "");
            ensure!(
                foreign.is_empty(),
                "it is not in UTF-8, so only ASCII can be added to it; write {foreign:?} with a command, such as iconv"
            );
            bytes.extend(added.bytes());
        }
    }
    Ok(bytes)
}

/// A whole new text for a file, with the mark and the line endings that the file has. Text with a CR means what it says.
pub fn in_style_of(original: &str, text: &str) -> String {
    let mark = if original.starts_with(BOM) && !text.starts_with(BOM) { BOM } else { "" };
    if text.contains('\r') || !original.contains("\r\n") {
        return format!("{mark}{text}");
    }
    let old_lines: Vec<_> = original.strip_prefix(mark).unwrap_or(original).split_inclusive('\n').collect();
    let unix_lines: Vec<_> = old_lines.iter().map(|line| line.replace("\r\n", "\n")).collect();
    let new_lines: Vec<_> = text.split_inclusive('\n').map(String::from).collect();
    let is_mostly_crlf = 2 * original.matches("\r\n").count() >= original.matches('\n').count();
    let mut styled = String::from(mark);
    for step in compare(&unix_lines, &new_lines) {
        match step.tag() {
            DiffTag::Equal => styled += &old_lines[step.old_range()].concat(),
            _ if is_mostly_crlf => styled += &new_lines[step.new_range()].concat().replace('\n', "\r\n"),
            _ => styled += &new_lines[step.new_range()].concat(),
        }
    }
    styled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ascii_edit_leaves_every_other_byte_whatever_the_encoding() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let pieces: [&[u8]; 7] = [b"\xe7", b"\xe3o", b"\x83\x65", "é".as_bytes(), b"\n", b"\r\n", b" x "];
            let mut text =
                || (0..random.usize(..12)).flat_map(|_| pieces[random.usize(..7)]).copied().collect::<Vec<_>>();
            let [before, after] = [text(), text()];
            let original = [&before[..], b"[OLD]", &after].concat();
            let revised = String::from_utf8_lossy(&original).replace("OLD", "NEW\nLINE");
            let wanted = [&before[..], b"[NEW\nLINE]", &after].concat();
            assert_eq!(in_encoding_of(&original, revised).unwrap(), wanted, "seed {seed}");
        }
    }

    #[test]
    fn what_cannot_be_written_in_the_files_encoding_is_refused() {
        assert!(in_encoding_of(b"caf\xe9\n", "caf\u{fffd}\nnaïve\n".into()).unwrap_err().to_string().contains("\"ï\""));
        assert!(in_encoding_of(b"\xff\xfea\0\0", "b".into()).unwrap_err().to_string().contains("UTF-16"));
    }

    #[test]
    fn a_rewritten_file_keeps_its_mark_and_its_line_endings() {
        assert_eq!(in_style_of("\u{feff}a\r\nb\nc\r\n", "a\nb\nnew\n"), "\u{feff}a\r\nb\nnew\r\n");
        assert_eq!(in_style_of("a\nb\n", "a\r\n"), "a\r\n");
    }
}

//! A file as a search reads it: in UTF-8 whatever its bytes, and with no line too long to hold in memory.

use std::cell::RefCell;
use std::io::{self, BufRead, Cursor, Read};

/// A longer line is searched in pieces.
pub const PIECE_BYTES: usize = 4 << 20;
/// Each piece starts with this much of the one before, so that a match across the cut is found.
const OVERLAP_BYTES: usize = 64 << 10;
/// The control characters keep `^` and `$` from matching at a cut.
const CUT: &[u8] = b"\x01\n\x01";

pub struct Pieces<'a, R> {
    source: R,
    ready: Cursor<Vec<u8>>,
    /// The start of a character whose other bytes have not been read yet.
    unfinished: Vec<u8>,
    line_bytes: usize,
    /// The end of the line, once that is about to be cut.
    overlap: Vec<u8>,
    lines: u64,
    /// The numbers of the lines that end in a cut, as the reader counts them.
    cuts: &'a RefCell<Vec<u64>>,
}

/// The number in the file of the line that the reader counts as `number`.
pub fn line_in_file(number: u64, cuts: &[u64]) -> u64 {
    number - cuts.partition_point(|cut| *cut < number) as u64
}

impl<'a, R: BufRead> Pieces<'a, R> {
    pub fn new(source: R, cuts: &'a RefCell<Vec<u64>>) -> Self {
        let ready = Cursor::default();
        Self { source, ready, unfinished: Vec::new(), line_bytes: 0, overlap: Vec::new(), lines: 0, cuts }
    }

    /// Bytes that are not UTF-8 count as Latin-1, so that `.` and accented letters match them. `None` is the end.
    fn next_text(&mut self) -> io::Result<Option<String>> {
        let mut bytes = std::mem::take(&mut self.unfinished);
        let fresh = self.source.fill_buf()?;
        let length = fresh.len();
        bytes.extend_from_slice(fresh);
        self.source.consume(length);
        if bytes.is_empty() {
            return Ok(None);
        }
        let bytes = match String::from_utf8(bytes) {
            Ok(text) => return Ok(Some(text)),
            Err(error) => error.into_bytes(),
        };
        let mut text = String::new();
        let mut chunks = bytes.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            text += chunk.valid();
            if chunks.peek().is_none() && length > 0 {
                self.unfinished = chunk.invalid().into();
            } else {
                text.extend(chunk.invalid().iter().copied().map(char::from));
            }
        }
        Ok(Some(text))
    }

    fn with_cut_if_due(&mut self, text: String) -> Vec<u8> {
        if let Some(last_break) = text.rfind('\n') {
            self.lines += text.bytes().filter(|byte| *byte == b'\n').count() as u64;
            self.line_bytes = text.len() - last_break;
            self.overlap.clear();
            return text.into();
        }
        let mut bytes = text.into_bytes();
        self.line_bytes += bytes.len();
        if self.line_bytes > PIECE_BYTES - OVERLAP_BYTES {
            self.overlap.extend(&bytes);
        }
        if self.line_bytes > PIECE_BYTES {
            self.lines += 1;
            self.cuts.borrow_mut().push(self.lines);
            self.line_bytes = self.overlap.len();
            bytes.extend(CUT);
            bytes.append(&mut self.overlap);
        }
        bytes
    }
}

impl<R: BufRead> Read for Pieces<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty()
            && let Some(text) = self.next_text()?
        {
            self.ready = Cursor::new(self.with_cut_if_due(text));
        }
        self.ready.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use super::*;

    #[test]
    fn characters_survive_any_size_of_read_and_other_bytes_are_latin_1() {
        for capacity in 1..12 {
            let source = BufReader::with_capacity(capacity, &b"\xe2\x82\xac caf\xe9 \xf0\x9f\x98\x80\n\xe2"[..]);
            assert_eq!(io::read_to_string(Pieces::new(source, &RefCell::default())).unwrap(), "€ café 😀\nâ");
        }
    }

    #[test]
    fn a_word_near_a_cut_is_whole_in_some_piece_and_keeps_its_line_number() {
        for seed in 0..8 {
            let before = PIECE_BYTES + 8192 * (seed % 2) - 8 - fastrand::Rng::with_seed(seed as u64).usize(..8);
            let file = format!("first\n{}NEEDLE-NEEDLE{}\nlast", "x".repeat(before), "x".repeat(99_000));
            let cuts = RefCell::default();
            let text = io::read_to_string(Pieces::new(BufReader::new(file.as_bytes()), &cuts)).unwrap();
            let line_of = |word| text.lines().position(|line| line.contains(word)).unwrap() as u64 + 1;
            assert_eq!(cuts.borrow().len(), 1);
            assert_eq!(["NEEDLE-NEEDLE", "last"].map(|word| line_in_file(line_of(word), &cuts.borrow())), [2, 3]);
        }
    }
}

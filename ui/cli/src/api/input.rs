//! The lines that a caller of `ws api` writes, without what editors and shells add around them.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, PartialEq)]
pub enum Line {
    /// The line is not blank, and has no line ending.
    Whole(Vec<u8>),
    /// These are the first bytes of a line that is past the limit. The rest of it is skipped.
    TooLong(Vec<u8>),
}

pub struct Input<R> {
    reader: BufReader<R>,
    /// The line feed counts too.
    max_line_bytes: usize,
    partial: Vec<u8>,
    is_skipping: bool,
}

impl<R: AsyncRead + Unpin> Input<R> {
    pub fn new(reader: R, max_line_bytes: usize) -> Self {
        Self { reader: BufReader::new(reader), max_line_bytes, partial: Vec::new(), is_skipping: false }
    }

    /// Gives `None` at the end of the input. It is safe to cancel.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            let room = self.max_line_bytes - self.partial.len();
            (&mut self.reader).take(room as u64).read_until(b'\n', &mut self.partial).await?;
            let bytes = std::mem::take(&mut self.partial);
            if bytes.is_empty() {
                return Ok(None);
            }
            let is_cut = bytes.len() == self.max_line_bytes && !bytes.ends_with(b"\n");
            let was_skipping = std::mem::replace(&mut self.is_skipping, is_cut);
            if was_skipping {
                continue;
            }
            let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes).trim_ascii();
            if is_cut {
                return Ok(Some(Line::TooLong(text.into())));
            }
            if !text.is_empty() {
                return Ok(Some(Line::Whole(text.into())));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_line_that_is_not_blank_comes_once_whatever_is_around_it() {
        const LIMIT: usize = 12;
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let mut written = String::new();
            let mut expected = Vec::new();
            for lines_left in (0..random.usize(..6)).rev() {
                let text = "x".repeat(random.usize(..3 * LIMIT).saturating_sub(LIMIT / 2));
                let before = ["", "\u{feff}"][random.usize(..2)];
                let after = ["", "\r"][random.usize(..2)];
                let line = format!("{before}{text}{after}");
                if line.len() >= LIMIT {
                    expected.push(Line::TooLong(text[..text.len().min(LIMIT - before.len())].into()));
                } else if !text.is_empty() {
                    expected.push(Line::Whole(text.into()));
                }
                written += &line;
                if lines_left > 0 || random.bool() {
                    written.push('\n');
                }
            }
            let mut input = Input::new(written.as_bytes(), LIMIT);
            let mut read = Vec::new();
            while let Some(line) = input.next().await.unwrap() {
                read.push(line);
            }
            assert_eq!(read, expected, "{written:?}");
        }
    }
}

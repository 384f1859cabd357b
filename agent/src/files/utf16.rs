//! Files in UTF-16 with a byte order mark, as PowerShell and other programs of Windows write them.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE};

const BOM: char = '\u{feff}';

#[derive(Clone, Copy)]
pub enum Utf16 {
    LittleEndian,
    BigEndian,
}

impl Utf16 {
    /// The byte order of a file that starts with these bytes, if it is in UTF-16.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            // This is the mark of UTF-32.
            [0xff, 0xfe, 0, 0, ..] => None,
            [0xff, 0xfe, ..] => Some(Self::LittleEndian),
            [0xfe, 0xff, ..] => Some(Self::BigEndian),
            _ => None,
        }
    }

    fn encoding(self) -> &'static Encoding {
        match self {
            Self::LittleEndian => UTF_16LE,
            Self::BigEndian => UTF_16BE,
        }
    }

    /// Whether decoding `bytes` loses nothing.
    pub fn is_well_formed(self, bytes: &[u8]) -> bool {
        self.encoding().decode_without_bom_handling_and_without_replacement(bytes).is_some()
    }

    /// The bytes start with one mark, whether or not `text` does.
    pub fn encode(self, text: &str) -> Vec<u8> {
        let units = [BOM as u16].into_iter().chain(text.strip_prefix(BOM).unwrap_or(text).encode_utf16());
        match self {
            Self::LittleEndian => units.flat_map(u16::to_le_bytes).collect(),
            Self::BigEndian => units.flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// A file's text as a model reads it. A byte order mark stays, and what cannot be decoded becomes U+FFFD.
pub fn decoded(bytes: &[u8]) -> Cow<'_, str> {
    match Utf16::of(bytes) {
        Some(order) => order.encoding().decode_without_bom_handling(bytes).0,
        None => String::from_utf8_lossy(bytes),
    }
}

/// Reads a file in UTF-16 as UTF-8, and any other as it is.
pub fn reader<'a>(file: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let mut source = BufReader::new(file);
    let Some(order) = Utf16::of(source.fill_buf()?) else { return Ok(Box::new(source)) };
    let decoder = Some(order.encoding().new_decoder_without_bom_handling());
    Ok(Box::new(BufReader::new(Transcoder { source, decoder, decoded: Cursor::default() })))
}

struct Transcoder<R> {
    source: R,
    /// This is `None` after the end of the file.
    decoder: Option<Decoder>,
    decoded: Cursor<String>,
}

impl<R: BufRead> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let bytes = self.source.fill_buf()?;
            let is_last = bytes.is_empty();
            let mut text = String::with_capacity(2 * bytes.len() + 8);
            let (_, used, _) = decoder.decode_to_string(bytes, &mut text, is_last);
            self.source.consume(used);
            self.decoded = Cursor::new(text);
            if is_last {
                self.decoder = None;
            }
        }
        self.decoded.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_whole_or_as_a_stream() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text: String = (0..random.usize(..9000)).map(|_| random.char('\u{1}'..)).collect();
            let order = if random.bool() { Utf16::LittleEndian } else { Utf16::BigEndian };
            let bytes = order.encode(&format!("{BOM}{text}"));
            assert_eq!(decoded(&bytes), format!("{BOM}{text}"), "seed {seed}");
            assert_eq!(io::read_to_string(reader(&bytes[..]).unwrap()).unwrap(), decoded(&bytes), "seed {seed}");
        }
    }
}

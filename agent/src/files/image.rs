//! Recognising the pictures that a model takes.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, ensure};
use base64::Engine;
pub use ws_log::event::Image;

/// In base64 this is 5 MB, the most that every provider takes.
pub const MAX_BYTES: usize = 3_750_000;
const MEDIA_TYPES: &[&str] = &["image/png", "image/jpeg", "image/gif", "image/webp"];

/// The media type of a file that starts with these bytes, if it is an image that models take.
fn media_type_of(start: &[u8]) -> Option<&'static str> {
    infer::get(start).map(|kind| kind.mime_type()).filter(|name| MEDIA_TYPES.contains(name))
}

/// Gives `None` for anything but an image.
pub fn from_bytes(bytes: &[u8]) -> Result<Option<Image>> {
    let Some(media_type) = media_type_of(bytes) else { return Ok(None) };
    ensure!(bytes.len() <= MAX_BYTES, "the image is larger than 3.75 MB; scale it down");
    Ok(Some(Image { media_type: media_type.into(), data: base64::prelude::BASE64_STANDARD.encode(bytes) }))
}

/// Reads the image at a judged path. Returns `None` for any other kind of file.
pub(crate) fn read(path: &Path) -> Result<Option<Image>> {
    let mut reader = BufReader::new(super::open(path)?);
    if media_type_of(reader.fill_buf()?).is_none() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    from_bytes(&bytes)
}

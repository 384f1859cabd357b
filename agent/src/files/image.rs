//! Recognising the pictures that a model takes, and scaling them to a size that every provider accepts.
//!
//! Scaling takes up to seconds, so nothing here may be called on the server's thread.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};
use parking_lot::Mutex;
pub use ws_log::event::Image;

/// The largest file that is read.
pub const MAX_BYTES: usize = 64 << 20;
/// In base64 this is 5 MB, the most that every provider takes.
const MAX_SENT_BYTES: usize = 3_750_000;
/// Anthropic takes no more once a conversation has over twenty images, and no model sees much finer.
const MAX_SIDE: u32 = 2000;
/// This holds 64 million pixels with transparency.
const MAX_DECODED_BYTES: u64 = 256 << 20;
const JPEG_QUALITIES: [u8; 3] = [85, 60, 30];
const FORMATS: [ImageFormat; 4] = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP];

/// One image is decoded at a time, so that the limit on memory holds however many agents are reading.
static DECODING: Mutex<()> = Mutex::new(());

/// The format of a file that starts with these bytes, if it is an image that models take.
fn format_of(start: &[u8]) -> Option<ImageFormat> {
    image::guess_format(start).ok().filter(|format| FORMATS.contains(format))
}

fn encoded(format: ImageFormat, bytes: &[u8]) -> Image {
    Image { media_type: format.to_mime_type().into(), data: base64::prelude::BASE64_STANDARD.encode(bytes) }
}

/// Gives `None` for anything but an image.
pub fn from_bytes(bytes: &[u8]) -> Result<Option<Image>> {
    let Some(format) = format_of(bytes) else { return Ok(None) };
    ensure!(bytes.len() <= MAX_BYTES, "the image is larger than 64 MiB; scale it down");
    let is_small = bytes.len() <= MAX_SENT_BYTES;
    let _alone = DECODING.lock();
    let decoder = match decoder(bytes, format) {
        Ok(decoder) => decoder,
        // A provider may read what this library cannot, and its refusal costs only this image.
        Err(_) if is_small => return Ok(Some(encoded(format, bytes))),
        Err(error) => return Err(error).context("the image is too large to send, and cannot be scaled"),
    };
    let (width, height) = decoder.dimensions();
    // Gemini takes no GIF, and OpenAI none that moves.
    if is_small && width.max(height) <= MAX_SIDE && format != ImageFormat::Gif {
        return Ok(Some(encoded(format, bytes)));
    }
    ensure!(
        decoder.total_bytes() <= MAX_DECODED_BYTES,
        "the image has {width} by {height} pixels, which take more than 256 MiB; scale it down"
    );
    compressed(&scaled(decoder).context("the image is damaged")?, format).map(Some)
}

fn decoder(bytes: &[u8], format: ImageFormat) -> ImageResult<impl ImageDecoder> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    reader.into_decoder()
}

fn scaled(mut decoder: impl ImageDecoder) -> ImageResult<DynamicImage> {
    // A camera's note of which way is up does not survive encoding.
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut picture = DynamicImage::from_decoder(decoder)?;
    if picture.width().max(picture.height()) > MAX_SIDE {
        picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// PNG keeps a screenshot's text sharp, so JPEG is only for photographs and for what would not fit otherwise.
fn compressed(picture: &DynamicImage, source: ImageFormat) -> Result<Image> {
    let mut bytes = Vec::new();
    if source != ImageFormat::Jpeg {
        picture.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        if bytes.len() <= MAX_SENT_BYTES {
            return Ok(encoded(ImageFormat::Png, &bytes));
        }
    }
    let opaque = picture.to_rgb8();
    for quality in JPEG_QUALITIES {
        bytes.clear();
        opaque.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, quality))?;
        if bytes.len() <= MAX_SENT_BYTES {
            break;
        }
    }
    Ok(encoded(ImageFormat::Jpeg, &bytes))
}

/// Reads the image at a judged path. Returns `None` for any other kind of file.
pub(crate) fn read(path: &Path) -> Result<Option<Image>> {
    let mut reader = BufReader::new(super::open(path)?);
    if format_of(reader.fill_buf()?).is_none() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    from_bytes(&bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(picture: &DynamicImage, format: ImageFormat) -> Vec<u8> {
        let mut bytes = Vec::new();
        picture.write_to(Cursor::new(&mut bytes), format).unwrap();
        bytes
    }

    /// The media type, width and height of what a model is sent.
    fn sent(bytes: &[u8]) -> (String, u32, u32) {
        let image = from_bytes(bytes).unwrap().unwrap();
        let bytes = base64::prelude::BASE64_STANDARD.decode(image.data).unwrap();
        assert!(bytes.len() <= MAX_SENT_BYTES);
        let picture = image::load_from_memory(&bytes).unwrap();
        (image.media_type, picture.width(), picture.height())
    }

    #[test]
    fn an_image_that_fits_goes_as_it_is_and_a_larger_one_keeps_its_shape() {
        let small = file(&DynamicImage::new_rgb8(20, 2000), ImageFormat::Png);
        assert_eq!(from_bytes(&small).unwrap(), Some(encoded(ImageFormat::Png, &small)));
        for (format, width, height, expected) in [
            (ImageFormat::Png, 90, 9000, ("image/png", 20, 2000)),
            (ImageFormat::Png, 1, 30_000, ("image/png", 1, 2000)),
            (ImageFormat::Jpeg, 4000, 40, ("image/jpeg", 2000, 20)),
            (ImageFormat::WebP, 4000, 40, ("image/png", 2000, 20)),
            (ImageFormat::Gif, 8, 8, ("image/png", 8, 8)),
        ] {
            let (media_type, width, height) = sent(&file(&DynamicImage::new_rgb8(width, height), format));
            assert_eq!((media_type.as_str(), width, height), expected);
        }
    }

    #[test]
    fn noise_that_no_png_can_hold_becomes_a_jpeg() {
        let mut noise = vec![0; 1000 * 1000 * 4];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        let picture = image::RgbaImage::from_raw(1000, 1000, noise).unwrap().into();
        assert_eq!(sent(&file(&picture, ImageFormat::Png)), ("image/jpeg".into(), 1000, 1000));
    }

    #[test]
    fn a_small_file_that_claims_billions_of_pixels_is_refused_unread() {
        let mut gif = file(&DynamicImage::new_rgb8(1, 1), ImageFormat::Gif);
        gif[6..10].fill(0xff);
        assert!(from_bytes(&gif).unwrap_err().to_string().contains("65535 by 65535 pixels"));
    }
}

//! The lines that scrolled off a screen, as one stream of packed text addressed by byte offset.
//!
//! The stream lives in files named by their first offset. The two newest are kept, and the very first
//! bytes, so a reader can always show how the output began.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use ws_sys::files;

use super::Row;

/// A terminal keeps between one and two segments of history.
const SEGMENT_BYTES: u64 = 8 << 20;
const HEAD_BYTES: u64 = 16 << 10;
const BUFFER_BYTES: usize = 32 << 10;
const SEGMENT_PREFIX: &str = "history-";
const HEAD_FILE: &str = "head";

pub struct History {
    folder: PathBuf,
    /// The newest segment's file, once something has been written to it.
    file: Option<File>,
    /// A segment is known by its first offset.
    previous_segment: Option<u64>,
    segment: u64,
    /// The offset at which the files end.
    written: u64,
    buffer: Vec<u8>,
    /// Where the program last asked to clear the scrollback.
    floor: u64,
    /// The last write failed, and that has been logged.
    cannot_write: bool,
}

/// An unbroken part of the stream.
pub struct Part {
    /// The offset of the first byte.
    pub start: u64,
    pub packed: Vec<u8>,
}

impl History {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            file: None,
            previous_segment: None,
            segment: 0,
            written: 0,
            buffer: Vec::new(),
            floor: 0,
            cannot_write: false,
        }
    }

    pub fn push(&mut self, packed: &[u8]) {
        if packed.len() >= BUFFER_BYTES / 2 {
            self.flush();
            self.write(packed);
            return;
        }
        self.buffer.extend_from_slice(packed);
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    pub fn push_row(&mut self, row: &Row) {
        for part in row.packed() {
            self.buffer.extend_from_slice(part.as_bytes());
        }
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    /// Makes everything readable from the files, and gives the offsets that scrollback shows.
    pub fn flush(&mut self) -> Range<u64> {
        let buffer = std::mem::take(&mut self.buffer);
        self.write(&buffer);
        self.floor..self.written
    }

    pub fn hide_so_far(&mut self) {
        self.floor = self.written + self.buffer.len() as u64;
    }

    /// Removes up to `count` whole lines from the end and returns them.
    pub fn take_last_lines(&mut self, count: usize) -> Vec<u8> {
        const MAX_BYTES: u64 = 128 << 10;
        self.flush();
        let Some(file) = &self.file else { return Vec::new() };
        let start = self.written.saturating_sub(MAX_BYTES).max(self.floor).max(self.segment);
        let mut tail = vec![0; (self.written - start) as usize];
        if let Err(error) = files::read_exact_at(file, &mut tail, start - self.segment) {
            tracing::warn!(%error, "cannot read the end of the history");
            return Vec::new();
        }
        let mut first = tail.len();
        // The first line start from the end is that of the unfinished line, which may be empty.
        let mut wanted = count + 1;
        for newline in memchr::memrchr_iter(b'\n', &tail).take(wanted) {
            first = newline + 1;
            wanted -= 1;
        }
        if wanted > 0 && start == self.floor {
            first = 0;
        }
        self.written = start + first as u64;
        if let Err(error) = file.set_len(self.written - self.segment) {
            tracing::warn!(%error, "cannot shorten the history");
        }
        tail.split_off(first)
    }

    /// A full disk costs these lines, but must not stop the program.
    fn write(&mut self, packed: &[u8]) {
        if packed.is_empty() {
            return;
        }
        let written = self.try_write(packed);
        match &written {
            Ok(()) => self.written += packed.len() as u64,
            Err(_) if self.cannot_write => {}
            Err(error) => tracing::warn!(%error, "cannot write the history, so lines are lost"),
        }
        self.cannot_write = written.is_err();
    }

    fn try_write(&mut self, packed: &[u8]) -> io::Result<()> {
        if self.written - self.segment >= SEGMENT_BYTES {
            self.start_segment()?;
        }
        let file = match self.file.take() {
            Some(file) => file,
            None => File::create_new(segment_path(&self.folder, self.segment))?,
        };
        files::write_all_at(self.file.insert(file), packed, self.written - self.segment)
    }

    fn start_segment(&mut self) -> io::Result<()> {
        if let Some(oldest) = self.previous_segment {
            let path = segment_path(&self.folder, oldest);
            if oldest == 0 {
                let mut head = File::create(self.folder.join(HEAD_FILE))?;
                io::copy(&mut File::open(&path)?.take(HEAD_BYTES), &mut head)?;
            }
            fs::remove_file(path)?;
        }
        self.previous_segment = Some(self.segment);
        self.segment = self.written;
        self.file = None;
        Ok(())
    }
}

fn segment_path(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{SEGMENT_PREFIX}{start}"))
}

/// The first offset of each segment, in order.
fn segments(folder: &Path) -> Vec<u64> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let names = entries.flatten().map(|entry| entry.file_name());
    let mut segments: Vec<u64> =
        names.filter_map(|name| name.to_str()?.strip_prefix(SEGMENT_PREFIX)?.parse().ok()).collect();
    segments.sort_unstable();
    segments
}

/// Gives the room of the segments back at once, also of one that a keeper has open.
pub fn discard(folder: &Path) -> io::Result<()> {
    for segment in segments(folder) {
        let path = segment_path(folder, segment);
        File::options().write(true).open(&path)?.set_len(0)?;
        fs::remove_file(path)?;
    }
    Ok(())
}

/// The offset at which the files end.
pub fn end(folder: &Path) -> u64 {
    let Some(last) = segments(folder).pop() else { return 0 };
    last.saturating_add(fs::metadata(segment_path(folder, last)).map_or(0, |metadata| metadata.len()))
}

/// The newest unbroken part of `range` that is still kept.
pub fn read(folder: &Path, range: Range<u64>) -> Part {
    let mut part = Part { start: range.end, packed: Vec::new() };
    for segment in segments(folder) {
        // The keeper may have removed the segment since it was listed.
        let Ok(file) = File::open(segment_path(folder, segment)) else { continue };
        let length = file.metadata().map_or(0, |metadata| metadata.len());
        let from = range.start.max(segment);
        let to = range.end.min(segment + length);
        if from >= to {
            continue;
        }
        if part.start + part.packed.len() as u64 != from {
            part = Part { start: from, packed: Vec::new() };
        }
        let kept = part.packed.len();
        part.packed.resize(kept + (to - from) as usize, 0);
        if let Err(error) = files::read_exact_at(&file, &mut part.packed[kept..], from - segment) {
            tracing::debug!(%error, "a segment of history has become shorter while it was read");
            part.packed.truncate(kept);
        }
    }
    part
}

/// The first bytes of the stream, once the segment that held them is gone.
pub fn read_head(folder: &Path) -> Vec<u8> {
    fs::read(folder.join(HEAD_FILE)).unwrap_or_default()
}

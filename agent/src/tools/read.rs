//! `read`: numbered lines of a file.

use std::fmt::Write;
use std::io::{BufRead, BufReader, Read as _};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use super::{Entry, Job, Tool, blocking, clip, parse};
use crate::event::{Ending, ToolResult};
use crate::files;
use crate::image::{self, Image};
use crate::safety::policy::Need;
use crate::settings::Toolkit;

pub(super) const ENTRY: Entry = Entry {
    name: "read",
    description: "Read a text file, with line numbers, or look at an image.",
    parameters: &[("path", "string", ""), ("offset?", "integer", "first line, from 1"), ("limit?", "integer", "lines")],
    parse: parse::<Read>,
    variant: None,
};

pub(super) const READ_FILE: Entry = Entry {
    name: "read_file",
    parameters: &[("file_path", "string", ""), ("start_line?", "integer", "from 1"), ("limit?", "integer", "lines")],
    variant: Some((Toolkit::Gemini, &["read"])),
    ..ENTRY
};

pub const DEFAULT_LINES: usize = 2000;
const MAX_BYTES: usize = 60_000;
const MAX_LINE_CHARS: usize = 2000;

#[derive(Deserialize)]
struct Read {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "start_line")]
    offset: Option<usize>,
    limit: Option<usize>,
}

#[async_trait]
impl Tool for Read {
    fn subject(&self) -> String {
        self.path.clone()
    }

    async fn need(&self, job: &Job) -> Result<Need> {
        Ok(Need::Read(job.resolve(&self.path)?))
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        let (path, first, limit) =
            (job.judged(&self.path)?, self.offset.unwrap_or(1).max(1), self.limit.unwrap_or(DEFAULT_LINES));
        let seen = job.host.seen_files()?;
        let read = move || match image(&path)? {
            Some(image) => Ok(ToolResult {
                remark: "image".into(),
                images: vec![image],
                ..ToolResult::new(Ending::Done, "[An image.]")
            }),
            None => {
                seen.remember_as_it_is(&path);
                numbered(&path, first, limit)
            }
        };
        blocking(read).await.with_context(|| format!("cannot read {}", self.path))
    }
}

/// `None` for any other kind of file.
pub fn image(path: &Path) -> Result<Option<Image>> {
    let (mut reader, mut bytes) = (BufReader::new(files::open(path)?), Vec::new());
    if image::media_type_of(reader.fill_buf()?).is_some() {
        reader.take(image::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    }
    crate::image::from_bytes(&bytes)
}

pub fn numbered(path: &Path, first: usize, limit: usize) -> Result<ToolResult> {
    let mut reader = BufReader::new(files::open(path)?);
    ensure!(!reader.fill_buf()?.contains(&0), "it is not text");
    let (mut output, mut shown, mut line) = (String::new(), 0, Vec::new());
    for number in 1.. {
        line.clear();
        if (&mut reader).take(4 * MAX_LINE_CHARS as u64 + 4).read_until(b'\n', &mut line)? == 0 {
            ensure!(shown > 0 || first == 1, "it has only {} lines", number - 1);
            break;
        }
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        if number < first {
            continue;
        }
        if shown == limit || output.len() > MAX_BYTES {
            _ = write!(output, "[The file goes on: read from offset {number}.]");
            break;
        }
        let text = String::from_utf8_lossy(&line);
        _ = writeln!(
            output,
            "{number}\t{}",
            clip(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']), MAX_LINE_CHARS)
        );
        shown += 1;
    }
    let output = if output.is_empty() { "[The file is empty.]".into() } else { output };
    Ok(ToolResult { remark: super::count(shown, "line"), ..ToolResult::new(Ending::Done, output) })
}

//! Reading a recorded file's bytes back, from a copy of ours or from one of git's objects.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use anyhow::{Context, Result, bail, ensure};
use tracing::{debug, warn};

use super::content::FileContent;
use super::copies::Copies;
use crate::repo::diff::MAX_DIFF_BYTES;
use crate::repo::git::Git;

/// Reads any number of files' bytes, with at most one git process.
pub struct Reader<'a> {
    copies: &'a Copies,
    git: &'a Git,
    cat_file: Option<CatFile>,
}

/// A running `git cat-file --batch`.
struct CatFile {
    process: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl CatFile {
    fn start(git: &Git) -> Result<Self> {
        let mut process = git.spawn(&["cat-file", "--batch"], Stdio::piped())?;
        let questions = process.stdin.take().context("git takes no input")?;
        let answers = BufReader::new(process.stdout.take().context("git gives no output")?);
        // Nobody reads it, and a damaged store could fill the pipe.
        drop(process.stderr.take());
        Ok(Self { process, questions, answers })
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        if let Err(error) = self.process.kill() {
            debug!(%error, "git cat-file cannot be ended");
        }
        if let Err(error) = self.process.wait() {
            debug!(%error, "git cat-file cannot be waited for");
        }
    }
}

/// One object out of the stream. An early end is an error, so that half a file never passes for a whole one.
struct WholeObject<'a, R> {
    source: R,
    left: &'a mut u64,
}

impl<R: Read> Read for WholeObject<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(usize::try_from(*self.left).unwrap_or(usize::MAX));
        if wanted == 0 {
            return Ok(0);
        }
        match self.source.read(&mut buffer[..wanted])? {
            0 => Err(io::Error::other("git's object for it is damaged")),
            length => {
                *self.left -= length as u64;
                Ok(length)
            }
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(copies: &'a Copies, git: &'a Git) -> Self {
        Self { copies, git, cat_file: None }
    }

    pub fn with_bytes<T>(
        &mut self,
        file: &FileContent,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T> {
        if let Some(copy) = self.copies.path_of(&file.id, file.size) {
            let id = self.copies.hash.copy(&mut File::open(&copy)?, file.size, &mut io::sink())?;
            ensure!(id == file.id, "its copy is damaged");
            return Ok(read(&mut File::open(&copy)?)?);
        }
        // The process is taken out, so that after any error the next file gets one that is in step.
        let mut git = match self.cat_file.take() {
            Some(running) => running,
            None => CatFile::start(self.git)?,
        };
        writeln!(git.questions, "{}", file.id)?;
        let mut heading = String::new();
        git.answers.read_line(&mut heading)?;
        if heading != format!("{} blob {}\n", file.id, file.size) {
            bail!("its copy is gone");
        }
        let mut left = file.size;
        let value = read(&mut WholeObject { source: &mut git.answers, left: &mut left })?;
        io::copy(&mut (&mut git.answers).take(left + 1), &mut io::sink())?;
        self.cat_file = Some(git);
        Ok(value)
    }

    /// Returns `None` for a file that is too large to compare line by line, or whose bytes are lost.
    pub fn small_file(&mut self, file: &FileContent) -> Option<Vec<u8>> {
        if file.size > MAX_DIFF_BYTES as u64 {
            return None;
        }
        let mut bytes = Vec::new();
        if let Err(error) = self.with_bytes(file, |source| source.read_to_end(&mut bytes)) {
            warn!(error = error.root_cause().to_string(), object = file.id, "a recorded file cannot be read back");
            return None;
        }
        Some(bytes)
    }
}

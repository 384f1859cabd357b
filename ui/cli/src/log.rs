//! `ws log`. It reads the files itself, so it works when the server does not start.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use ws_client::Paths;
use ws_pty::logging;
use ws_sys::files::Stamp;
use ws_sys::signals::{Signal, Signals};

use crate::stdio::{print_part, warn};

const LOOK_INTERVAL: Duration = Duration::from_millis(200);
/// The process that has the log's lock may be stopped, so the wait for it has an end.
const LOCK_TRIES: u32 = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(2);

#[derive(Args)]
pub struct Log {
    /// Go on printing new lines, until Ctrl+C
    #[arg(short, long)]
    follow: bool,
}

impl Log {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let mut reader = LogReader::new(paths.log());
        let so_far = reader.read_new().await?;
        if so_far.is_empty() {
            warn(&format!("nothing has been logged in {} yet", paths.log().display()));
        }
        print_part(&so_far)?;
        if !self.follow {
            return Ok(());
        }
        // Ending by the signal would look to `ssh` like a lost link.
        let mut interrupt = Signals::listen(&[Signal::Interrupt])?;
        loop {
            tokio::select! {
                _ = interrupt.next() => return Ok(()),
                () = tokio::time::sleep(LOOK_INTERVAL) => print_part(&reader.read_new().await?)?,
            }
        }
    }
}

/// Gives each line once. A rotation copies the log's file and empties it, so the end of what was there is in the copy.
struct LogReader {
    file: PathBuf,
    file_stamp: Option<Stamp>,
    rotated_stamp: Option<Stamp>,
    /// What the file held when it was last read.
    seen: Vec<u8>,
}

impl LogReader {
    fn new(file: PathBuf) -> Self {
        Self { file, file_stamp: None, rotated_stamp: None, seen: Vec::new() }
    }

    async fn read_new(&mut self) -> Result<String> {
        let rotated = logging::rotated(&self.file);
        if Stamp::at(&self.file) == self.file_stamp && Stamp::at(&rotated) == self.rotated_stamp {
            return Ok(String::new());
        }
        let _lock = hold_off_rotation(&self.file).await;
        let mut new = Vec::new();
        let rotated_stamp = Stamp::at(&rotated);
        if rotated_stamp != self.rotated_stamp && rotated_stamp.is_some() {
            let older = read_if_present(&rotated)?;
            new.extend(self.unseen_part(&older));
            self.seen.clear();
        }
        self.rotated_stamp = rotated_stamp;
        self.file_stamp = Stamp::at(&self.file);
        let current = read_if_present(&self.file)?;
        new.extend(self.unseen_part(&current));
        self.seen = current;
        Ok(String::from_utf8_lossy(&new).into_owned())
    }

    fn unseen_part<'a>(&self, contents: &'a [u8]) -> &'a [u8] {
        contents.strip_prefix(self.seen.as_slice()).unwrap_or(contents)
    }
}

/// Writers rotate the log under its lock. Without the lock, a line may be printed twice.
async fn hold_off_rotation(log_file: &Path) -> Option<File> {
    let file = File::open(log_file).ok()?;
    for _ in 0..LOCK_TRIES {
        if file.try_lock_shared().is_ok() {
            return Some(file);
        }
        tokio::time::sleep(LOCK_PAUSE).await;
    }
    None
}

fn read_if_present(path: &Path) -> Result<Vec<u8>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read.with_context(|| format!("cannot read {}", path.display())),
    }
}

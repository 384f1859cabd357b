//! The log that all of `ws`'s resident processes share: the server, its supervisor, keepers and holders.
//!
//! A line never holds a prompt, a command line, output or a key. Whoever logs sees to that for `ws`'s own lines. Those
//! of libraries, and the messages of panics, could hold anything, so they are left out here.

mod file;
mod line;
mod subscriber;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io;
use std::panic::PanicHookInfo;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use tracing::Level;

pub use self::file::{open, rotated};
pub use self::line::Head;
use self::subscriber::Logger;

/// The variable that sets the level: `error`, `warn`, `info`, `debug` or `trace`, in any letter case.
pub const LEVEL_VARIABLE: &str = "WS_LOG";
/// Later panics are logged ever more rarely, since a program that keeps tripping the emulator would fill the log.
const PANICS_LOGGED_EACH: u64 = 32;

/// Where a process logs, and how much. A keeper is given the server's in its spec, since its environment is its command's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    file: PathBuf,
    level: String,
}

impl Settings {
    /// The settings of this process, if it logs.
    pub fn current() -> Option<Self> {
        tracing::dispatcher::get_default(|dispatch| {
            let logger = dispatch.downcast_ref::<Logger>()?;
            // A spec is JSON, which has no form for other paths.
            let file = logger.file().to_str()?;
            Some(Self { file: file.into(), level: logger.level().to_string() })
        })
    }

    /// Does as [`start`], at the level of the process that these settings came from.
    pub fn start(&self, process_name: &str) {
        start_at(&self.file, process_name, parse_level(&self.level).unwrap_or(Level::INFO));
    }
}

/// Sends this process's events and panics to `log_file` from now on. `process_name` is one word.
///
/// This never fails: a process that cannot log runs without.
pub fn start(log_file: &Path, process_name: &str) {
    let wanted = std::env::var(LEVEL_VARIABLE).unwrap_or_default();
    let level = parse_level(&wanted);
    start_at(log_file, process_name, level.unwrap_or(Level::INFO));
    if level.is_none() && !wanted.is_empty() {
        tracing::warn!("{LEVEL_VARIABLE} is not one of error, warn, info, debug and trace, so the level is info");
    }
}

fn start_at(log_file: &Path, process_name: &str, level: Level) {
    let opened = open(log_file);
    if tracing::subscriber::set_global_default(Logger::new(log_file, process_name, level)).is_err() {
        tracing::warn!("the log was started twice");
        return;
    }
    let panics = AtomicU64::new(0);
    std::panic::set_hook(Box::new(move |panic| {
        let count = panics.fetch_add(1, Ordering::Relaxed) + 1;
        if count <= PANICS_LOGGED_EACH || count.is_power_of_two() {
            log_panic(panic);
        }
    }));
    if let Err(error) = opened {
        tracing::warn!(%error, "cannot make the log, or make it private");
    }
}

fn parse_level(text: &str) -> Option<Level> {
    let levels = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
    levels.into_iter().find(|level| level.as_str().eq_ignore_ascii_case(text.trim()))
}

fn log_panic(panic: &PanicHookInfo) {
    let place = panic.location().map_or("an unknown place".into(), ToString::to_string);
    // A message that was put together at run time may quote anything. A literal is part of the program.
    match panic.payload().downcast_ref::<&'static str>() {
        Some(literal) => tracing::error!("panicked at {place}: {literal}"),
        None => tracing::error!("panicked at {place}"),
    }
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        for frame in backtrace.to_string().lines() {
            tracing::error!("{frame}");
        }
    }
}

/// What may be logged of an error whose words could quote a command line or a program's output.
pub fn system_error(error: &anyhow::Error) -> String {
    match error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) if cause.raw_os_error().is_some() => cause.to_string(),
        Some(cause) => cause.kind().to_string(),
        None => "not the system's".into(),
    }
}

/// The last thing that one of `process_names` logged, or that was written to the log as a standard error.
///
/// This is why a server could not start, even if a keeper has logged since.
pub fn last_message(log_file: &Path, process_names: &[&str]) -> Option<String> {
    let log = std::fs::read(log_file).ok()?;
    for line in String::from_utf8_lossy(&log).lines().rev() {
        match Head::parse(line) {
            Some((head, message)) if process_names.contains(&head.process_name) => return Some(message.into()),
            Some(_) => {}
            None => return Some(line.into()),
        }
    }
    None
}

#[cfg(test)]
mod tests;

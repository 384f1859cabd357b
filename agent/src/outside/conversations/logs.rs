//! Conversations that are each a file of JSON lines, as Claude Code, Codex and Gemini CLI keep them.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ws_log::outside::seat::{Entry, Whereabouts};
use ws_sys::files::{self, no_follow};

use super::{Conversation, MAX_LISTED, PRIVATE_FILE};
use crate::outside::State;
use crate::outside::watch::{LogFormat, Tally};

/// The first message comes after the agent's instructions, which can be long.
const MAX_HEAD_BYTES: u64 = 1 << 20;
/// Gemini CLI names a project's folder after its last part, and puts the whole path in this file there.
const PROJECT_MARK: &str = ".project_root";
/// Gemini CLI's logs have only this much of their id in their names.
const ID_START: usize = 8;

/// What the start of a log says.
#[derive(Default)]
struct Head {
    whereabouts: Whereabouts,
    first_message: Option<String>,
}

fn mark_of(log: &Path) -> Option<PathBuf> {
    Some(log.parent()?.parent()?.join(PROJECT_MARK))
}

fn read_mark(mark: &Path) -> Option<String> {
    std::io::read_to_string(no_follow::open(mark).ok()?).ok()
}

/// It stops early at a folder that is not wanted.
fn read_head(format: &LogFormat, log: &Path, file: File, is_wanted: impl Fn(&Path) -> bool) -> Head {
    let mut head = Head::default();
    head.whereabouts.folder = mark_of(log).and_then(|mark| read_mark(&mark)).map(|path| path.trim().into());
    let mut tally = Tally::default();
    for line in BufReader::new(file.take(MAX_HEAD_BYTES)).split(b'\n').map_while(Result::ok) {
        let Ok(record) = serde_json::from_slice(&line) else { continue };
        (format.locate)(&record, &mut head.whereabouts);
        if head.whereabouts.folder.as_deref().is_some_and(|folder| !is_wanted(folder)) {
            break;
        }
        (format.count)(&record, &mut tally);
        if let Some(Entry::Prompt { text, .. }) = tally.take_sighting(State::Idle).entries.pop() {
            head.first_message = Some(text);
            break;
        }
    }
    head
}

pub fn list(format: &LogFormat, folder: &Path, project: &Path) -> Vec<Conversation> {
    let dated = |log: PathBuf| Some((files::modified_at(&log.metadata().ok()?).millis(), log));
    let mut logs: Vec<_> = format.logs_in(folder).filter_map(dated).collect();
    logs.sort_by_key(|(updated_at, _)| Reverse(*updated_at));
    let mut found: Vec<Conversation> = Vec::new();
    for (updated_at, log) in logs {
        let Ok(file) = File::open(&log) else { continue };
        let Head { whereabouts, first_message } = read_head(format, &log, file, |folder| folder.starts_with(project));
        if let Some(title) = first_message
            && let Whereabouts { conversation: Some(id), folder: Some(folder) } = whereabouts
            && found.iter().all(|known| known.id != id)
        {
            found.push(Conversation { id, title, folder, updated_at });
        }
        if found.len() == MAX_LISTED {
            break;
        }
    }
    found
}

pub fn carry(format: &LogFormat, id: &str, source: &Path, target: &Path) -> Result<()> {
    let mut has_copied = false;
    for log in format.logs_named(source, id.get(..ID_START).unwrap_or(id)) {
        let head = read_head(format, &log, no_follow::open(&log)?, |_| true);
        if !log.to_string_lossy().contains(id) && head.whereabouts.conversation.as_deref() != Some(id) {
            continue;
        }
        let mut copy = target.join(log.strip_prefix(source)?);
        if let Some(project) = mark_of(&log).and_then(|mark| read_mark(&mark)) {
            copy = in_folder_of(&project, &copy)?;
        }
        no_follow::put(&copy, &no_follow::draft_name(), &mut no_follow::open(&log)?, PRIVATE_FILE)?;
        has_copied = true;
    }
    ensure!(has_copied, "it is not in {}", source.display());
    Ok(())
}

/// Gives the place of a log in the folder that is marked as `project`'s. The one by its own name may be another's.
fn in_folder_of(project: &str, log: &Path) -> Result<PathBuf> {
    let named = log.ancestors().nth(2).context("the log is in no project's folder")?;
    let inner = log.strip_prefix(named)?;
    let existing = fs::read_dir(named.parent().unwrap_or(named)).into_iter().flatten().flatten();
    for folder in existing.map(|entry| entry.path()) {
        if read_mark(&folder.join(PROJECT_MARK)).is_some_and(|marked| marked.trim() == project.trim()) {
            return Ok(folder.join(inner));
        }
    }
    let mut folder = named.to_owned();
    for number in 1.. {
        if folder.symlink_metadata().is_err() {
            break;
        }
        folder = format!("{}-{number}", named.display()).into();
    }
    no_follow::replace(&folder.join(PROJECT_MARK), project)?;
    Ok(folder.join(inner))
}

//! Finds tmux's config and reads it, with the files that it sources. Nothing in them is run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ws_api::Env;
use ws_sys::paths::Canonical;

use super::syntax::{self, Variables};
use super::wishes::Wish;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 100;

/// One command of the config.
pub struct Line {
    pub file: PathBuf,
    pub number: usize,
    /// Its first line, as it is written.
    pub text: String,
    /// The error says why it cannot be taken.
    pub wish: Result<Wish, String>,
}

/// Those that exist, in the order in which tmux reads them.
pub fn usual_files(env: &Env) -> Vec<PathBuf> {
    let within = |variable: &str, name: &str| Some(Path::new(env.get(variable)?).join(name));
    let files = [
        within("HOME", ".tmux.conf"),
        within("XDG_CONFIG_HOME", "tmux/tmux.conf"),
        within("HOME", ".config/tmux/tmux.conf"),
    ];
    files.into_iter().flatten().filter(|file| file.is_absolute() && file.is_file()).collect()
}

pub fn read(files: &[PathBuf], env: &Env) -> Result<Vec<Line>> {
    // Other variables may hold secrets, which must not end up in a keymap.
    let known = ["HOME", "XDG_CONFIG_HOME", "SHELL"].map(|name| Some((name.to_owned(), env.get(name)?.clone())));
    let mut reader = Reader { variables: known.into_iter().flatten().collect(), ..Reader::default() };
    for file in files {
        reader.read_file(file).with_context(|| format!("cannot read {}", file.display()))?;
    }
    Ok(reader.lines)
}

#[derive(Default)]
struct Reader {
    variables: Variables,
    seen: HashSet<PathBuf>,
    lines: Vec<Line>,
}

impl Reader {
    fn read_file(&mut self, file: &Path) -> Result<()> {
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(metadata.len() <= MAX_FILE_BYTES, "it is larger than 1 MiB");
        ensure!(self.seen.len() < MAX_FILES, "{MAX_FILES} files have been read already");
        if !self.seen.insert(file.canonical()?) {
            return Ok(());
        }
        let bytes = std::fs::read(file)?;
        let text = String::from_utf8_lossy(&bytes);
        ensure!(!text.contains('\0'), "it is not text in UTF-8");
        let written: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
        for command in syntax::parse(&text, &mut self.variables) {
            let wish = match Wish::of(&command) {
                Ok(Wish::Source { patterns, may_be_missing }) => match self.source(file, &patterns, may_be_missing) {
                    Ok(()) => continue,
                    Err(error) => Err(format!("its file cannot be read: {error}")),
                },
                Err(mistake) if command.mistake.is_some() => Err(format!("it has a mistake: {mistake}")),
                wish => wish.map_err(str::to_owned),
            };
            let text = written[command.line - 1].trim().chars().take(200).collect();
            self.lines.push(Line { file: file.into(), number: command.line, text, wish });
        }
        Ok(())
    }

    fn source(&mut self, from: &Path, patterns: &[String], may_be_missing: bool) -> Result<()> {
        for pattern in patterns {
            let path = from.with_file_name(pattern);
            if may_be_missing && !pattern.contains('*') && !path.exists() {
                continue;
            }
            for file in matching(&path)? {
                self.read_file(&file)?;
            }
        }
        Ok(())
    }
}

/// The file's name may have one `*`.
fn matching(path: &Path) -> Result<Vec<PathBuf>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some((start, end)) = name.split_once('*') else { return Ok(vec![path.into()]) };
    let mut files = Vec::new();
    for entry in std::fs::read_dir(path.with_file_name("."))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') && name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)) {
            files.push(path.with_file_name(name));
        }
    }
    files.sort();
    Ok(files)
}

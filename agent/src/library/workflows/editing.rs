//! A workflow's file as an editor reads and writes it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ws_sys::files::{mode, set_mode, write_atomically};
use ws_sys::paths::Canonical;

use super::FOLDER;
use crate::files::sha256;
use crate::library::{Library, Named, Source, inside};
use crate::workflow::template::is_name;

const MAX_NAME_BYTES: usize = 100;
const NEW_FILE_MODE: u32 = 0o644;

pub struct WrittenWorkflow {
    pub text: String,
    /// It is `None` for one that is built in.
    pub path: Option<PathBuf>,
}

impl WrittenWorkflow {
    pub fn sha256(&self) -> String {
        sha256(self.text.as_bytes())
    }
}

/// A file that is there keeps its mode and its line ends.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let old_mode = path.metadata().map_or(NEW_FILE_MODE, |metadata| mode(&metadata));
    let has_crlf = fs::read(path).is_ok_and(|old| old.windows(2).any(|pair| pair == b"\r\n"));
    write_atomically(path, text.replace('\n', if has_crlf { "\r\n" } else { "\n" }).as_bytes())?;
    set_mode(path, old_mode)
}

impl Library {
    fn workflow_called(&self, name: &str) -> Option<Named> {
        self.workflow_definitions().into_iter().find(|workflow| workflow.name.eq_ignore_ascii_case(name))
    }

    /// It takes only a name, never a path. Reading needs no trust.
    pub fn written_workflow(&self, name: &str) -> Result<Option<WrittenWorkflow>> {
        let Some(workflow) = self.workflow_called(name) else { return Ok(None) };
        let path = match &workflow.source {
            Source::BuiltIn(_) => None,
            Source::Person(path) => Some(path.clone()),
            Source::Project(path) => self.place.home_project().map(|root| root.join(path)),
        };
        Ok(Some(WrittenWorkflow { text: self.read_workflow(&workflow)?.text, path }))
    }

    /// `read_as` is the hash of the text that the editor began with, or `None` for a new workflow.
    pub fn save_workflow(&self, name: &str, text: &str, read_as: Option<&str>) -> Result<()> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let old = self.written_workflow(name)?;
        match (&old, read_as) {
            (Some(old), Some(hash)) => ensure!(old.sha256() == hash, "{name} has changed since it was read"),
            (Some(old), None) => ensure!(old.path.is_none(), "a workflow is called {name} already"),
            (None, hash) => ensure!(hash.is_none(), "{name} has been removed since it was read"),
        }
        match self.workflow_called(name).map(|workflow| workflow.source) {
            // It may be a link into a folder of dotfiles, and stays one.
            Some(Source::Person(path)) => {
                replace(&path.canonical()?, &text).with_context(|| format!("cannot write {}", path.display()))
            }
            Some(Source::Project(path)) => {
                self.write_in_project(&path, &text)?;
                // To change a line of a stranger's file is not to have read the rest.
                if old.is_some_and(|old| self.trust.covers(&path, &old.text)) {
                    self.trust.grant(&path, &text)?;
                }
                Ok(())
            }
            Some(Source::BuiltIn(_)) | None => {
                let is_usable = is_name(name) && name.len() <= MAX_NAME_BYTES;
                ensure!(is_usable, "a workflow's name has up to {MAX_NAME_BYTES} letters, digits, - and _");
                let path = Path::new(FOLDER).join(format!("{}.yaml", name.to_lowercase()));
                self.write_in_project(&path, &text)?;
                self.trust.grant(&path, &text)
            }
        }
    }

    /// No link is followed out of the project.
    fn write_in_project(&self, name: &Path, text: &str) -> Result<()> {
        let root = self.place.home_project().context("this folder is in no project, so it can have no workflows")?;
        let path = root.join(name);
        let nearest = path.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(root);
        let real = inside(nearest, root).with_context(|| format!("{} leads out of the project", nearest.display()))?;
        let real: PathBuf = real.iter().chain(path.strip_prefix(nearest)?).collect();
        let written = fs::create_dir_all(real.parent().unwrap_or(root)).and_then(|()| replace(&real, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}

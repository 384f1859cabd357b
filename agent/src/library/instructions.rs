//! `AGENTS.md` or `CLAUDE.md`, with what they import, and the project's memory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ws_sys::files::is_writable_by_all;

use super::attachments::mentions;
use super::{Library, inside};
use crate::files::read_text_start;
use crate::safety::sandbox::expand;

/// The first that a folder has is read.
const NAMES: &[&str] = &["AGENTS.md", "CLAUDE.md", "agents.md", "claude.md", "Agents.md", "Claude.md"];
/// Where other agents keep a person's own, which count when `ws`'s config folder has none.
const OTHERS: &[&str] = &[".agents", ".codex", ".claude"];
const MAX_FILE_BYTES: usize = 64 << 10;
const MAX_TOTAL_BYTES: usize = 256 << 10;
const MAX_IMPORT_DEPTH: usize = 5;

#[derive(Default)]
pub struct Instructions {
    pub text: String,
    /// What was wrong with the files, for the person.
    pub problems: Vec<String>,
    /// The project's files whose imports from outside wait for trust.
    withheld: Vec<(PathBuf, String)>,
    included: BTreeSet<PathBuf>,
    /// The file being read, after those that imported it.
    chain: Vec<PathBuf>,
}

impl Library {
    /// Reads the person's own instructions, then each folder's from the top down, then the memory.
    pub(crate) fn instructions(&self) -> Instructions {
        let mut all = Instructions::default();
        let mut own_folders = vec![self.config.clone()];
        if let Some(home) = &self.home {
            own_folders.extend(OTHERS.iter().map(|name| home.join(name)));
        }
        for folder in own_folders {
            if self.add_folder(&mut all, &folder, Path::new("/")) {
                break;
            }
        }
        let cwd = &self.place.cwd;
        let above_project: Vec<_> = self.place.home_project().unwrap_or(cwd).ancestors().skip(1).collect();
        for folder in above_project.into_iter().rev() {
            // Anyone can put a file in a folder such as /tmp.
            if folder.metadata().is_ok_and(|metadata| !is_writable_by_all(&metadata)) {
                self.add_folder(&mut all, folder, folder);
            }
        }
        let root = self.place.project.as_ref().unwrap_or(cwd);
        let in_project: Vec<_> = cwd.ancestors().take_while(|folder| folder.starts_with(root)).collect();
        for folder in in_project.into_iter().rev() {
            self.add_folder(&mut all, folder, root);
        }
        match read_text_start(&self.memory, MAX_FILE_BYTES) {
            Ok(Some(memory)) if !memory.text.trim().is_empty() => {
                all.text += &format!("\n\nYour memory of this project:\n{}", memory.text.trim());
            }
            Ok(_) => {}
            Err(error) => all.problems.push(format!("{error:#}")),
        }
        all
    }

    /// Reads the instructions of one subfolder of the project.
    pub(crate) fn instructions_in(&self, folder: &Path) -> Instructions {
        let mut own = Instructions::default();
        if let Some(root) = &self.place.project {
            self.add_folder(&mut own, folder, root);
        }
        own
    }

    pub(super) fn withheld_imports(&self) -> Vec<(PathBuf, String)> {
        match &self.place.project {
            Some(root) => self.instructions_in(root).withheld,
            None => Vec::new(),
        }
    }

    /// Returns whether the folder has instructions. Neither links nor imports may leave `bounds`.
    fn add_folder(&self, all: &mut Instructions, folder: &Path, bounds: &Path) -> bool {
        let Some(path) = NAMES.iter().find_map(|name| inside(&folder.join(name), bounds)) else { return false };
        if let Err(error) = self.add_file(all, path, bounds) {
            all.problems.push(format!("{error:#}"));
        }
        true
    }

    fn add_file(&self, all: &mut Instructions, path: PathBuf, bounds: &Path) -> Result<()> {
        let name = path.display().to_string();
        if let Some(at) = all.chain.iter().position(|importer| *importer == path) {
            let cycle: Vec<_> = all.chain[at..].iter().map(|importer| importer.display().to_string()).collect();
            bail!("the imports go in a cycle: {} → {name}", cycle.join(" → "));
        }
        if !all.included.insert(path.clone()) {
            return Ok(());
        }
        ensure!(all.chain.len() <= MAX_IMPORT_DEPTH, "{name} was not read: imports go only {MAX_IMPORT_DEPTH} deep");
        ensure!(all.text.len() < MAX_TOTAL_BYTES, "{name} was not read: the instructions are past 256 KiB");
        let Some(start) = read_text_start(&path, MAX_FILE_BYTES)? else { return Ok(()) };
        let text = start.text;
        all.text += &format!("\n\nInstructions from {name}:\n{}", text.trim());
        if start.goes_on {
            all.text += "\n[The file goes on; read the rest if you need it.]";
            all.problems.push(format!("{name} is larger than 64 KiB, and the model was given only its start"));
        }
        all.chain.push(path.clone());
        for mention in mentions(&text) {
            if let Err(error) = self.import(all, &path, &text, mention, bounds) {
                all.problems.push(format!("{error:#}"));
            }
        }
        all.chain.pop();
        Ok(())
    }

    /// Adds the file that `mention` names. The mention is in `text`, which is what the file `from` holds.
    fn import(&self, all: &mut Instructions, from: &Path, text: &str, mention: &str, bounds: &Path) -> Result<()> {
        let wanted = expand(mention, self.home.as_deref(), from.parent().unwrap_or(from));
        let Some(real) = wanted.canonicalize().ok().filter(|real| !real.is_dir()) else {
            // Any other word is more likely a person or a package.
            ensure!(!mention.ends_with(".md"), "{} imports {mention}, which does not exist", from.display());
            return Ok(());
        };
        if real.starts_with(bounds) {
            return self.add_file(all, real, bounds);
        }
        let in_project = self.place.project.as_ref().and_then(|root| from.strip_prefix(root).ok());
        let Some(name) = in_project else {
            bail!("{} cannot import {mention}, which is outside its folder", from.display())
        };
        if self.trust.covers(name, text) {
            return self.add_file(all, real.clone(), real.parent().unwrap_or(&real));
        }
        if all.withheld.iter().all(|(known, _)| known != name) {
            all.withheld.push((name.into(), text.into()));
        }
        bail!("{} imports {mention} from outside the project, which needs /trust", name.display())
    }
}

//! `AGENTS.md` or `CLAUDE.md`, with what they import, and the project's memory.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::attachments::mentions;
use super::{Library, inside, read_start};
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
    /// For the person.
    pub problems: Vec<String>,
    /// The project's files whose imports from outside wait for trust.
    withheld: Vec<(PathBuf, String)>,
    included: BTreeSet<PathBuf>,
    /// The file being read, after those that imported it.
    chain: Vec<PathBuf>,
}

impl Library {
    /// The person's own, then each folder's from the top down, then the memory.
    pub(crate) fn instructions(&self) -> Instructions {
        let mut all = Instructions::default();
        let others = self.home.iter().flat_map(|home| OTHERS.iter().map(|name| home.join(name)));
        _ = [self.config.clone()]
            .into_iter()
            .chain(others)
            .any(|folder| self.add_folder(&mut all, &folder, Path::new("/")));
        let (cwd, root) = (&self.place.cwd, self.place.project.as_ref().unwrap_or(&self.place.cwd));
        // Anyone can put a file in a folder such as /tmp.
        let is_private = |folder: &&Path| folder.metadata().is_ok_and(|it| it.mode() & 0o002 == 0);
        let above = self.place.home_project().unwrap_or(cwd).ancestors().skip(1).filter(is_private);
        for folder in above.collect::<Vec<_>>().into_iter().rev() {
            self.add_folder(&mut all, folder, folder);
        }
        for folder in
            cwd.ancestors().take_while(|folder| folder.starts_with(root)).collect::<Vec<_>>().into_iter().rev()
        {
            self.add_folder(&mut all, folder, root);
        }
        match read_start(&self.memory, MAX_FILE_BYTES) {
            Ok(Some((text, _))) if !text.trim().is_empty() => {
                _ = write!(all.text, "\n\nYour memory of this project:\n{}", text.trim());
            }
            Ok(_) => {}
            Err(error) => all.problems.push(format!("{error:#}")),
        }
        all
    }

    /// Those of one subfolder of the project.
    pub(crate) fn instructions_in(&self, folder: &Path) -> Instructions {
        let mut own = Instructions::default();
        self.place.project.iter().for_each(|root| _ = self.add_folder(&mut own, folder, root));
        own
    }

    pub(super) fn withheld_imports(&self) -> Vec<(PathBuf, String)> {
        self.place.project.iter().flat_map(|root| self.instructions_in(root).withheld).collect()
    }

    /// Tells whether the folder has any. Neither links nor imports may leave `bounds`.
    fn add_folder(&self, all: &mut Instructions, folder: &Path, bounds: &Path) -> bool {
        let found = NAMES.iter().find_map(|name| inside(&folder.join(name), bounds));
        if let Some(Err(error)) = found.clone().map(|path| self.add_file(all, path, bounds)) {
            all.problems.push(format!("{error:#}"));
        }
        found.is_some()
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
        let Some((text, goes_on)) = read_start(&path, MAX_FILE_BYTES)? else { return Ok(()) };
        _ = write!(all.text, "\n\nInstructions from {name}:\n{}", text.trim());
        if goes_on {
            all.text += "\n[The file goes on; read the rest if you need it.]";
            all.problems.push(format!("{name} is larger than 64 KiB, and the model was given only its start"));
        }
        all.chain.push(path.clone());
        for mention in mentions(&text) {
            if let Err(error) = self.import(all, (&path, &text), mention, bounds) {
                all.problems.push(format!("{error:#}"));
            }
        }
        all.chain.pop();
        Ok(())
    }

    fn import(&self, all: &mut Instructions, (from, text): (&Path, &str), mention: &str, bounds: &Path) -> Result<()> {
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

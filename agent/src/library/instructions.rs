//! `AGENTS.md`, `CLAUDE.md` and their relatives, with what they import, and the project's memory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ws_sys::files::is_writable_by_all;
use ws_sys::paths::Canonical;

use super::attachments::mentions;
use super::front_matter::Document;
use super::{Library, inside, markdown_files, read};
use crate::files::read_text_start;
use crate::safety::policy::{PathPattern, Starts};
use crate::safety::sandbox::expand;

/// Of each list, the first that a folder has is read.
const NAMES: &[&[&str]] = &[
    &["AGENTS.override.md", "AGENTS.md", "agents.md", "Agents.md"],
    &["CLAUDE.md", "claude.md", "Claude.md"],
    &[LOCAL],
];
/// This one is not committed, so a worktree takes it from the person's checkout.
const LOCAL: &str = "CLAUDE.local.md";
/// Where other agents keep a person's own, which count when `ws`'s config folder has none.
const OTHERS: &[&str] = &[".agents", ".codex", ".claude"];
const RULES: &str = ".claude/rules";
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
    pub(super) included: BTreeSet<PathBuf>,
    /// Many projects keep the same text under two names.
    texts: BTreeSet<String>,
    /// The file being read, after those that imported it.
    chain: Vec<PathBuf>,
}

/// A file of `.claude/rules` that is about some paths alone.
pub struct ScopedRule {
    pub file: PathBuf,
    /// What the model is told once it touches one of them.
    pub text: String,
    paths: Vec<PathPattern>,
}

impl ScopedRule {
    pub fn is_about(&self, path: &Path, project: &Path) -> bool {
        let starts = Starts { home: None, project: vec![project.into()] };
        self.paths.iter().any(|pattern| pattern.matches(path, &starts))
    }
}

fn named_files(folder: &Path, bounds: &Path) -> Vec<PathBuf> {
    NAMES.iter().filter_map(|names| names.iter().find_map(|name| inside(&folder.join(name), bounds))).collect()
}

/// The paths that a rule is about. It has none if it always holds.
fn scope_of(rule: &Document) -> Vec<PathPattern> {
    rule.front.list("paths").unwrap_or_default().iter().filter_map(|glob| PathPattern::parse(glob)).collect()
}

/// Each rule in a folder that can be read, with its file. No link may leave `bounds`.
fn rules_in(folder: &Path, bounds: &Path) -> Vec<(PathBuf, Document)> {
    let paths = markdown_files(folder).into_iter().filter_map(|file| inside(&file.path, bounds));
    let document = |path: &Path| Document::parse(&read(path).ok().flatten().unwrap_or_default());
    paths.map(|path| (path.clone(), document(&path))).collect()
}

impl Library {
    /// Reads the person's own instructions, then each folder's from the top down, then the memory.
    pub(crate) fn instructions(&self) -> Instructions {
        let mut all = Instructions::default();
        let anywhere = Path::new("/");
        if !self.add_named_files(&mut all, &self.config, anywhere) {
            for folder in OTHERS.iter().filter_map(|name| self.in_home(name)) {
                self.add_named_files(&mut all, &folder, anywhere);
            }
        }
        if let Some(folder) = self.in_home(RULES) {
            self.add_rules(&mut all, &folder, anywhere);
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
        if let Some(worktree) = &self.place.worktree
            && let Some(local) = inside(&worktree.repository.join(LOCAL), &worktree.repository)
        {
            self.add_or_report(&mut all, local, &worktree.repository);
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

    /// The person's and the project's rules that wait until the agent touches one of their paths.
    pub(crate) fn scoped_rules(&self) -> Vec<ScopedRule> {
        let mut rules = self.in_home(RULES).map(|folder| rules_in(&folder, Path::new("/"))).unwrap_or_default();
        if let Some(root) = &self.place.project {
            rules.extend(rules_in(&root.join(RULES), root));
        }
        let scoped = rules.into_iter().map(|(file, rule)| ScopedRule {
            text: format!("Instructions from {}:\n{}", file.display(), ws_log::clip(&rule.body, MAX_FILE_BYTES)),
            paths: scope_of(&rule),
            file,
        });
        scoped.filter(|rule| !rule.paths.is_empty()).collect()
    }

    /// The person's files for other agents that those in `ws`'s config folder stand in for.
    pub(super) fn replaced_instructions(&self, used: &Instructions) -> Vec<PathBuf> {
        let folders = OTHERS.iter().filter_map(|name| self.in_home(name));
        let files = folders.flat_map(|folder| named_files(&folder, Path::new("/")));
        files.filter(|file| !used.included.contains(file)).collect()
    }

    /// Neither links nor imports may leave `bounds`.
    fn add_folder(&self, all: &mut Instructions, folder: &Path, bounds: &Path) {
        self.add_named_files(all, folder, bounds);
        // The one in the home folder is the person's own.
        if self.home.as_deref() != Some(folder) && folder.join(".claude").is_dir() {
            self.add_named_files(all, &folder.join(".claude"), bounds);
            self.add_rules(all, &folder.join(RULES), bounds);
        }
    }

    /// Returns whether the folder has any.
    fn add_named_files(&self, all: &mut Instructions, folder: &Path, bounds: &Path) -> bool {
        let files = named_files(folder, bounds);
        for path in &files {
            self.add_or_report(all, path.clone(), bounds);
        }
        !files.is_empty()
    }

    fn add_rules(&self, all: &mut Instructions, folder: &Path, bounds: &Path) {
        let is_top = |root: &PathBuf| folder == root.join(RULES);
        // Only the rules at the top are looked up by path, so all others hold throughout their folder.
        let has_scopes =
            self.place.project.as_ref().is_some_and(is_top) || self.in_home(RULES).as_deref() == Some(folder);
        for (path, rule) in rules_in(folder, bounds) {
            if !has_scopes || scope_of(&rule).is_empty() {
                self.add_or_report(all, path, bounds);
            }
        }
    }

    fn add_or_report(&self, all: &mut Instructions, path: PathBuf, bounds: &Path) {
        if let Err(error) = self.add_file(all, path, bounds) {
            all.problems.push(format!("{error:#}"));
        }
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
        if !all.texts.insert(text.trim().into()) {
            return Ok(());
        }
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
        let Some(real) = wanted.canonical().ok().filter(|real| !real.is_dir()) else {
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

//! The files that people write for their agents: instructions, roles, skills, hooks, plugins, workflows and memory.
//!
//! A project may be a stranger's. Its links are not followed out of it, and whatever could start a program or reach
//! beyond it counts only once it is trusted.

mod attachments;
pub mod borrowed_rules;
mod front_matter;
pub(crate) mod hook_files;
mod instructions;
mod inventory;
mod other_agents;
pub mod plugins;
mod roles;
mod skills;
mod trust;
pub(crate) mod workflows;
pub mod yaml;

use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_log::place::Place;
use ws_sys::paths::Canonical;

pub use self::attachments::attachments;
pub use self::hook_files::{Hook, HookEvent, HookOwner};
pub use self::instructions::ScopedRule;
pub use self::inventory::Inventory;
pub use self::plugins::{Plugin, PluginStore};
pub use self::roles::Role;
pub use self::skills::{Invoker, LoadedSkill, Piece, ShellLine, Skill, find_skill};
pub use self::trust::Trust;
pub use crate::files::{MAX_TEXT_BYTES as MAX_FILE_BYTES, read_text as read};
use crate::safety::sandbox::Env;

/// The project's file of MCP servers.
pub const MCP_FILE: &str = ".mcp.json";

/// The pages of `ws`'s manual, by name.
pub type Manual = &'static [(&'static str, &'static str)];

/// Where to look for those files, for one place and one person.
#[derive(Clone)]
pub struct Library {
    pub place: Place,
    pub home: Option<PathBuf>,
    /// Claude Code's folder, where a variable has moved it from `~/.claude`.
    pub claude_home: Option<PathBuf>,
    /// Likewise for `~/.codex`.
    pub codex_home: Option<PathBuf>,
    /// `ws`'s own config folder.
    pub config: PathBuf,
    /// The project's memory file.
    pub memory: PathBuf,
    pub trust: Trust,
    pub plugin_store: PluginStore,
    pub manual: Manual,
}

/// Where the definition of a role or a workflow is.
enum Source {
    /// The project has it, at this path from its root.
    Project(PathBuf),
    /// The person has it, at this path.
    Person(PathBuf),
    /// `ws` has it, as this text.
    BuiltIn(&'static str),
}

/// A role or a workflow that can be asked for by name.
struct Named {
    name: String,
    source: Source,
}

/// Where `path` really is, if that is inside `root`.
fn inside(path: &Path, root: &Path) -> Option<PathBuf> {
    path.canonical().ok().filter(|real| real.starts_with(root))
}

/// A name as it is typed after a `/`.
fn plain_name(written: &str) -> String {
    let is_plain = |sign: char| sign.is_alphanumeric() || "-_:".contains(sign);
    let words = written.split(|sign| !is_plain(sign)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

struct MarkdownFile {
    /// It is `a:b` for `a/b.md`.
    name: String,
    path: PathBuf,
}

/// The Markdown files in a folder and below it, or the one file that `top` is. A README is about the others.
fn markdown_files(top: &Path) -> Vec<MarkdownFile> {
    const MAX_DEPTH: usize = 4;
    const MAX_ENTRIES: usize = 2000;
    if !top.exists() {
        return Vec::new();
    }
    let start = if top.is_file() { top.parent().unwrap_or(top) } else { top };
    let mut walk = ignore::WalkBuilder::new(top);
    walk.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(MAX_DEPTH));
    let mut files = Vec::new();
    for path in walk.sort_by_file_name(Ord::cmp).build().take(MAX_ENTRIES).flatten().map(ignore::DirEntry::into_path) {
        let inner =
            ws_sys::paths::with_slashes(path.strip_prefix(start).unwrap_or(&path)).to_string_lossy().to_lowercase();
        if let Some(name) = inner.strip_suffix(".md")
            && name != "readme"
            && path.is_file()
        {
            files.push(MarkdownFile { name: plain_name(&name.replace(std::path::MAIN_SEPARATOR, ":")), path });
        }
    }
    files
}

/// The YAML files of a folder, by their names in lower case.
pub fn yaml_files(folder: &Path) -> Vec<(String, PathBuf)> {
    let named = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.to_lowercase();
        Some((name.strip_suffix(".yaml").or(name.strip_suffix(".yml"))?.to_owned(), path))
    };
    let Ok(entries) = std::fs::read_dir(folder) else { return Vec::new() };
    let mut files: Vec<_> = entries.flatten().filter_map(|entry| named(entry.path())).collect();
    files.sort();
    files
}

impl Library {
    /// Where the person has what is usually at this path in the home folder.
    pub fn in_home(&self, usual: &str) -> Option<PathBuf> {
        for (name, moved) in [(".claude", &self.claude_home), (".codex", &self.codex_home)] {
            if let Some(moved) = moved
                && let Ok(inner) = Path::new(usual).strip_prefix(name)
            {
                return Some(moved.iter().chain(inner).collect());
            }
        }
        Some(self.home.as_ref()?.join(usual))
    }

    /// Of the folder `own` in the config and the `usual` ones in the home folder, those that exist.
    fn persons_folders(&self, own: &str, usual: &[&str]) -> Vec<PathBuf> {
        let mut folders = vec![self.config.join(own)];
        folders.extend(usual.iter().filter_map(|name| self.in_home(name)));
        folders.retain(|folder| folder.exists());
        folders
    }

    /// What hooks and skills that were written for Claude Code expect to be told.
    fn project_variables(&self) -> Env {
        let root = self.place.project.as_ref().unwrap_or(&self.place.cwd);
        Env::from([("CLAUDE_PROJECT_DIR".into(), root.display().to_string())])
    }

    /// A file of the person's own checkout, by its path in there. A link out of it counts as no file.
    pub fn project_file(&self, name: &Path) -> Result<Option<String>> {
        match self.place.home_project().and_then(|root| inside(&root.join(name), root)) {
            Some(real) => read(&real),
            None => Ok(None),
        }
    }

    /// The project's YAML files in one of its folders: each one's name, and its path in the project.
    pub fn project_yaml(&self, folder: &str) -> Vec<(String, PathBuf)> {
        let Some(root) = self.place.home_project() else { return Vec::new() };
        let files = yaml_files(&root.join(folder)).into_iter();
        files.filter_map(|(name, path)| Some((name, Path::new(folder).join(path.file_name()?)))).collect()
    }

    /// The definitions of one kind: the project's, then the person's, then those that are built in. The first with a name
    /// hides the others.
    fn definitions(
        &self,
        project_folder: &str,
        own_folders: &[PathBuf],
        built_in: &[(&str, &'static str)],
    ) -> Vec<Named> {
        let mut all = Vec::new();
        for (name, path) in self.project_yaml(project_folder) {
            all.push(Named { name, source: Source::Project(path) });
        }
        for (name, path) in own_folders.iter().flat_map(|folder| yaml_files(folder)) {
            all.push(Named { name, source: Source::Person(path) });
        }
        for (name, text) in built_in {
            all.push(Named { name: name.to_string(), source: Source::BuiltIn(text) });
        }
        all
    }
}

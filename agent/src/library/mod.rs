//! The files that people write for their agents: instructions, roles, skills, workflows and memory.
//!
//! A project may be a stranger's. Its links are not followed out of it, and whatever could start a program or reach
//! beyond it counts only once it is trusted.

mod attachments;
mod instructions;
mod roles;
mod skills;
mod trust;
pub(crate) mod workflows;
pub mod yaml;

use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_log::place::Place;

pub use self::attachments::attachments;
pub use self::roles::Role;
pub use self::skills::Skill;
pub use self::trust::Trust;
pub use crate::files::{MAX_TEXT_BYTES as MAX_FILE_BYTES, read_text as read};

/// The project's file of MCP servers.
pub const MCP_FILE: &str = ".mcp.json";

/// The pages of `ws`'s manual, by name.
pub type Manual = &'static [(&'static str, &'static str)];

/// Where to look for those files, for one place and one person.
#[derive(Clone)]
pub struct Library {
    pub place: Place,
    pub home: Option<PathBuf>,
    /// `ws`'s own config folder.
    pub config: PathBuf,
    /// The project's memory file.
    pub memory: PathBuf,
    pub trust: Trust,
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
    path.canonicalize().ok().filter(|real| real.starts_with(root))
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

//! Skills: folders with a `SKILL.md`. The model is told only their names and descriptions until it loads one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};
use ws_log::clip;

use super::{Library, inside, read, yaml};

const FILE: &str = "SKILL.md";
/// Skills are kept in these, in a project and in the home folder alike.
const FOLDERS: &[&str] = &[
    ".agents/skills",
    ".claude/skills",
    ".codex/skills",
    ".gemini/skills",
    ".opencode/skills",
    ".config/opencode/skills",
];
/// The name of the skill that is the manual.
const MANUAL: &str = "ws";
const MAX_DEPTH: usize = 6;
/// Every conversation starts with this search, so in a very large project it gives up.
const MAX_ENTRIES: usize = 20_000;
const MAX_DESCRIPTION_CHARS: usize = 400;

#[derive(Clone, Debug, Serialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Its `SKILL.md`. The manual has none.
    pub path: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FrontMatter {
    name: Option<String>,
    description: String,
}

/// The parts of a `SKILL.md`.
struct SkillFile<'a> {
    front_matter: &'a str,
    body: &'a str,
}

fn split(text: &str) -> SkillFile<'_> {
    match text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---")) {
        Some((front_matter, rest)) => SkillFile { front_matter, body: rest.trim_start_matches('-') },
        None => SkillFile { front_matter: "", body: text },
    }
}

fn describe(path: PathBuf, problems: &mut Vec<String>) -> Result<Skill> {
    let text = read(&path)?.unwrap_or_default();
    let front = yaml::parse::<FrontMatter>(&path.display().to_string(), split(&text).front_matter);
    let front = front.unwrap_or_else(|error| {
        problems.push(format!("{error:#}"));
        FrontMatter::default()
    });
    let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned();
    let name = front.name.unwrap_or(folder).split_whitespace().collect::<Vec<_>>().join("-").to_lowercase();
    let description = clip(&front.description.split_whitespace().collect::<Vec<_>>().join(" "), MAX_DESCRIPTION_CHARS);
    Ok(Skill { name, description, path: Some(path) })
}

fn find(walk: &mut WalkBuilder) -> impl Iterator<Item = PathBuf> + use<> {
    walk.max_depth(Some(MAX_DEPTH)).sort_by_file_name(Ord::cmp);
    let entries = walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules").build();
    let files = entries.take(MAX_ENTRIES).flatten().filter(|entry| entry.file_name().eq_ignore_ascii_case(FILE));
    files.map(ignore::DirEntry::into_path)
}

impl Library {
    pub fn persons_skill_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.config.join("skills")];
        if let Some(home) = &self.home {
            folders.extend(FOLDERS.iter().map(|name| home.join(name)));
        }
        folders.retain(|folder| folder.exists());
        folders
    }

    /// Finds the skills, and what was wrong with their files. The project's come before the person's of the same name.
    pub fn skills(&self) -> (Vec<Skill>, Vec<String>) {
        let all_in = |folder: PathBuf| find(WalkBuilder::new(folder).standard_filters(false).follow_links(true));
        let mut paths = Vec::new();
        if let Some(root) = &self.place.project {
            let usual = FOLDERS.iter().filter_map(|name| inside(&root.join(name), root)).flat_map(all_in);
            let elsewhere = find(WalkBuilder::new(root).hidden(false).git_global(false).require_git(false));
            paths.extend(usual.chain(elsewhere).filter_map(|path| inside(&path, root)));
        }
        paths.extend(self.persons_skill_folders().into_iter().flat_map(all_in));
        let description = "The manual of ws, for questions about its use and settings".into();
        let mut skills = BTreeMap::from([(MANUAL.to_owned(), Skill { name: MANUAL.into(), description, path: None })]);
        let mut problems = Vec::new();
        for path in paths {
            match describe(path, &mut problems) {
                Ok(skill) => {
                    skills.entry(skill.name.clone()).or_insert(skill);
                }
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        problems.sort();
        problems.dedup();
        (skills.into_values().collect(), problems)
    }

    /// A skill's instructions, or another of its files.
    pub fn load_skill(&self, name: &str, file: Option<&str>) -> Result<String> {
        let (skills, _) = self.skills();
        let Some(skill) = skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(name.trim())) else {
            let names: Vec<_> = skills.iter().map(|skill| skill.name.as_str()).collect();
            bail!("no skill is called {name:?}; there are {}", names.join(", "));
        };
        let Some(path) = &skill.path else { return self.manual_page(file.unwrap_or("README.md")) };
        let folder = path.parent().unwrap_or(path).canonicalize()?;
        let Some(file) = file else {
            let text = read(path)?.unwrap_or_default();
            return Ok(format!(
                "<skill name={:?} folder={folder:?}>\n{}\n</skill>",
                skill.name,
                split(&text).body.trim()
            ));
        };
        let missing = || format!("the skill has no file {file:?}");
        let real = inside(&folder.join(file), &folder).with_context(missing)?;
        read(&real)?.with_context(missing)
    }

    fn manual_page(&self, file: &str) -> Result<String> {
        let wanted = file.trim_start_matches("docs/").trim_end_matches(".md");
        let names = || self.manual.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let page = self.manual.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        let (_, text) = page.with_context(|| format!("the manual has no such page; it has {}", names()))?;
        Ok(text.to_string())
    }
}

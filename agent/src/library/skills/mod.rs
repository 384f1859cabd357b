//! Skills, which are folders with a `SKILL.md`, and commands, which are single Markdown files. Both are used by name, and
//! the model is told only their descriptions until it loads one.

mod template;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ignore::WalkBuilder;
use ws_log::clip;
use ws_sys::paths::Canonical;

pub use self::template::{Piece, ShellLine};
use super::front_matter::Document;
use super::{Library, Plugin, inside, markdown_files, plain_name, read};
use crate::safety::sandbox::Env;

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
const COMMAND_FOLDERS: &[&str] = &[".agents/commands", ".claude/commands", ".codex/prompts"];
/// The name of the skill that is the manual.
const MANUAL: &str = "ws";
const MAX_DEPTH: usize = 6;
/// Every conversation starts with this search, so in a very large project it gives up.
const MAX_ENTRIES: usize = 20_000;
/// The standard allows a description 1,024, and Claude Code adds `when_to_use` up to this.
const MAX_DESCRIPTION_CHARS: usize = 1536;
const MAX_FIRST_LINE_CHARS: usize = 100;

#[derive(Clone)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// The form of the words that may follow its name.
    pub argument_hint: Option<String>,
    /// Whether the model may load it unasked.
    pub is_for_model: bool,
    /// Whether it is offered as `/name`.
    pub is_for_person: bool,
    /// Whether the model is told of it. A command with no description gives it nothing to go by.
    pub is_announced: bool,
    /// Whether it asks for tools to be allowed, which only the person's own rules can do.
    pub(super) asks_for_tools: bool,
    /// `None` for the built-in manual.
    file: Option<SkillFile>,
}

#[derive(Clone)]
struct SkillFile {
    path: PathBuf,
    owner: Owner,
    /// A command's name comes from its path. A skill has `None`.
    command_name: Option<String>,
}

#[derive(Clone)]
enum Owner {
    Project,
    Person,
    Plugin(std::sync::Arc<Plugin>),
}

/// Who wants to use a skill.
#[derive(Clone, Copy, PartialEq)]
pub enum Invoker {
    Person,
    Model,
}

/// A skill's instructions with their words filled in, and the shell lines whose output belongs in them.
pub struct LoadedSkill {
    pub pieces: Vec<Piece>,
    /// What its shell lines get beside the session's variables.
    pub variables: Env,
    /// Why its shell lines may not run, if they may not.
    pub refusal: Option<String>,
}

impl SkillFile {
    fn describe(self) -> Result<Skill> {
        let Document { front, body } = Document::parse(&read(&self.path)?.unwrap_or_default());
        let folder = self.path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let written = front.text("name").map(|name| plain_name(&name)).filter(|name| !name.is_empty());
        let mut name = self.command_name.clone().or(written).unwrap_or_else(|| plain_name(&folder));
        if let Owner::Plugin(plugin) = &self.owner {
            name = plugin.qualify(&name);
        }
        let description: Vec<_> = ["description", "when_to_use"].iter().filter_map(|key| front.text(key)).collect();
        let is_for_model = front.flag("disable_model_invocation") != Some(true)
            && front.flag("hide_from_slash_command_tool") != Some(true);
        let first_line = body.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']);
        Ok(Skill {
            name,
            is_announced: is_for_model && (self.command_name.is_none() || !description.is_empty()),
            description: if description.is_empty() {
                clip(first_line, MAX_FIRST_LINE_CHARS)
            } else {
                clip(&description.join(" "), MAX_DESCRIPTION_CHARS)
            },
            argument_hint: front.text("argument_hint"),
            is_for_model,
            is_for_person: front.flag("user_invocable") != Some(false),
            asks_for_tools: front.list("allowed_tools").is_some(),
            file: Some(self),
        })
    }
}

fn manual() -> Skill {
    Skill {
        name: MANUAL.into(),
        description: "The manual of ws, for questions about its use and settings".into(),
        argument_hint: None,
        is_for_model: true,
        is_for_person: true,
        is_announced: true,
        asks_for_tools: false,
        file: None,
    }
}

fn find(walk: &mut WalkBuilder, owner: &Owner) -> Vec<SkillFile> {
    walk.max_depth(Some(MAX_DEPTH)).sort_by_file_name(Ord::cmp);
    let entries = walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules").build();
    let files = entries.take(MAX_ENTRIES).flatten().filter(|entry| entry.file_name().eq_ignore_ascii_case(FILE));
    files.map(|entry| SkillFile { path: entry.into_path(), owner: owner.clone(), command_name: None }).collect()
}

fn skills_in(folder: &Path, owner: &Owner) -> Vec<SkillFile> {
    find(WalkBuilder::new(folder).standard_filters(false).follow_links(true), owner)
}

fn commands_in(folder: &Path, owner: &Owner) -> Vec<SkillFile> {
    let files = markdown_files(folder).into_iter();
    files.map(|file| SkillFile { path: file.path, owner: owner.clone(), command_name: Some(file.name) }).collect()
}

/// Leaves out the files that links lead out of the project to.
fn confined(files: Vec<SkillFile>, root: &Path) -> Vec<SkillFile> {
    files.into_iter().filter_map(|file| Some(SkillFile { path: inside(&file.path, root)?, ..file })).collect()
}

/// A name may leave out its plugin or its folder, where it is then still the only one.
pub fn find_skill<'a>(skills: &'a [Skill], name: &str) -> Option<&'a Skill> {
    let name = plain_name(name);
    if let Some(skill) = skills.iter().find(|skill| skill.name == name) {
        return Some(skill);
    }
    let ending = format!(":{name}");
    let mut alike = skills.iter().filter(|skill| skill.name.ends_with(&ending));
    alike.next().filter(|_| alike.next().is_none())
}

impl Library {
    /// The folders of skills and plugins that are outside the project, whose scripts commands may run.
    pub fn persons_skill_folders(&self) -> Vec<PathBuf> {
        let mut folders = self.persons_folders("skills", FOLDERS);
        folders.push(self.plugin_store.installed());
        folders.retain(|folder| folder.exists());
        folders
    }

    /// The project's skills and commands that are where agents keep them.
    fn projects_usual_skills(&self) -> Vec<SkillFile> {
        let Some(root) = &self.place.project else { return Vec::new() };
        let folders = |names: &'static [&str]| names.iter().filter_map(|name| inside(&root.join(name), root));
        let mut files: Vec<_> = folders(FOLDERS).flat_map(|folder| skills_in(&folder, &Owner::Project)).collect();
        files.extend(folders(COMMAND_FOLDERS).flat_map(|folder| commands_in(&folder, &Owner::Project)));
        confined(files, root)
    }

    fn skill_files(&self) -> Vec<SkillFile> {
        let mut files = self.projects_usual_skills();
        if let Some(root) = &self.place.project {
            let mut walk = WalkBuilder::new(root);
            files
                .extend(confined(find(walk.hidden(false).git_global(false).require_git(false), &Owner::Project), root));
        }
        for folder in self.persons_folders("skills", FOLDERS) {
            files.extend(skills_in(&folder, &Owner::Person));
        }
        for folder in self.persons_folders("commands", COMMAND_FOLDERS) {
            files.extend(commands_in(&folder, &Owner::Person));
        }
        for plugin in self.plugins().into_iter().map(std::sync::Arc::new) {
            let owner = Owner::Plugin(plugin.clone());
            files.extend(plugin.paths(&plugin.parts.skills).flat_map(|folder| skills_in(&folder, &owner)));
            files.extend(plugin.paths(&plugin.parts.commands).flat_map(|folder| commands_in(&folder, &owner)));
        }
        files
    }

    /// Finds the skills and commands, and what was wrong with their files. The project's come first, then the person's,
    /// then those of plugins, and the first with a name hides the others.
    pub fn skills(&self) -> (Vec<Skill>, Vec<String>) {
        let mut skills = vec![manual()];
        let mut names = BTreeSet::from([MANUAL.to_owned()]);
        let mut problems = BTreeSet::new();
        for file in self.skill_files() {
            match file.describe() {
                Ok(skill) if names.insert(skill.name.clone()) => skills.push(skill),
                Ok(_) => {}
                Err(error) => {
                    problems.insert(format!("{error:#}"));
                }
            }
        }
        (skills, problems.into_iter().collect())
    }

    /// The project's skills and commands that have shell lines, each by its path in the project, with its text.
    pub(super) fn skills_with_shell_lines(&self) -> Vec<(PathBuf, String)> {
        let mut found = Vec::new();
        for file in self.projects_usual_skills() {
            if let Ok(Some(text)) = read(&file.path)
                && !template::shell_lines(&Document::parse(&text).body).is_empty()
            {
                found.push((self.name_in_project(&file.path).into(), text));
            }
        }
        found
    }

    fn name_in_project<'a>(&self, path: &'a Path) -> &'a Path {
        self.place.project.as_ref().and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path)
    }

    fn skill_called(&self, name: &str, invoker: Invoker) -> Result<Skill> {
        let (mut skills, _) = self.skills();
        if let Some(skill) = find_skill(&skills, name) {
            if invoker == Invoker::Model && !skill.is_for_model {
                bail!("only the user can start this one, with /{}", skill.name);
            }
            return Ok(skill.clone());
        }
        skills.retain(|skill| invoker == Invoker::Person || skill.is_for_model);
        let names: BTreeSet<_> = skills.iter().map(|skill| skill.name.as_str()).collect();
        bail!("no skill is called {name:?}; there are {}", Vec::from_iter(names).join(", "));
    }

    /// `words` are what the skill is to be used for.
    pub fn load_skill(&self, name: &str, words: &str, invoker: Invoker) -> Result<LoadedSkill> {
        let skill = self.skill_called(name, invoker)?;
        let Some(file) = &skill.file else {
            let pieces = vec![Piece::Text(self.manual_page("README.md")?)];
            return Ok(LoadedSkill { pieces, variables: Env::new(), refusal: None });
        };
        let text = read(&file.path)?.unwrap_or_default();
        let folder = file.path.parent().unwrap_or(&file.path).canonical()?;
        let mut variables = self.project_variables();
        variables.insert("CLAUDE_SKILL_DIR".into(), folder.display().to_string());
        if let Owner::Plugin(plugin) = &file.owner {
            variables.extend(plugin.root_variables());
        }
        let mut pieces = vec![Piece::Text(format!("<skill name={:?} folder={folder:?}>\n", skill.name))];
        pieces.extend(template::fill(&Document::parse(&text).body, words, &variables));
        pieces.push(Piece::Text("\n</skill>".into()));
        variables.insert("ARGUMENTS".into(), words.into());

        let mut refusal = None;
        if pieces.iter().any(|piece| matches!(piece, Piece::Shell(_))) {
            refusal = self.may_run_lines_of(file, &text).err().map(|error| format!("{error:#}"));
        }
        Ok(LoadedSkill { pieces, variables, refusal })
    }

    fn may_run_lines_of(&self, file: &SkillFile, text: &str) -> Result<()> {
        match &file.owner {
            Owner::Person => Ok(()),
            Owner::Plugin(plugin) => self.plugin_store.verify(plugin),
            Owner::Project if self.projects_usual_skills().iter().any(|usual| usual.path == file.path) => {
                self.trust.require(self.name_in_project(&file.path), text)
            }
            Owner::Project => bail!("{} is not in a folder such as .agents/skills", file.path.display()),
        }
    }

    /// One of a skill's other files, for the model.
    pub fn skill_file(&self, name: &str, wanted: &str) -> Result<String> {
        // Once a person has started a skill of their own, the model follows it to its other files.
        let skill = self.skill_called(name, Invoker::Person)?;
        let Some(file) = &skill.file else { return self.manual_page(wanted) };
        let folder = file.path.parent().unwrap_or(&file.path).canonical()?;
        let missing = || format!("the skill has no file {wanted:?}");
        let real = inside(&folder.join(wanted), &folder).filter(|_| file.command_name.is_none());
        let real = real.with_context(missing)?;
        if real == file.path.canonical()? {
            self.skill_called(name, Invoker::Model)?;
        }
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

impl Plugin {
    /// The shell lines in its skills and commands.
    pub(super) fn shell_lines(&self) -> BTreeSet<String> {
        let mut files: Vec<_> = self.paths(&self.parts.skills).flat_map(|it| skills_in(&it, &Owner::Person)).collect();
        files.extend(self.paths(&self.parts.commands).flat_map(|it| commands_in(&it, &Owner::Person)));
        let texts = files.iter().filter_map(|file| read(&file.path).ok().flatten());
        texts.flat_map(|text| template::shell_lines(&Document::parse(&text).body)).map(|line| line.script).collect()
    }

    pub(super) fn count_skills(&self) -> usize {
        self.paths(&self.parts.skills).map(|folder| skills_in(&folder, &Owner::Person).len()).sum()
    }
}

//! The part of the person's git config that the sandbox gets: all that decides what a commit holds, and no login.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_sys::paths::Canonical;
use ws_sys::{System, files};

use super::git_settings::{GitSettings, Setting};
use super::{Access, Confinement, Remotes, Repository, base_folder};
use crate::safety::locate::{expand, home_folder, readable_entries};
use ws_log::place::Place;

/// The starts of the keys that are passed on. The others can hold logins, or need keys.
const KEPT_SETTINGS: &[&str] = &[
    "author.",
    "commit.cleanup",
    "committer.",
    "core.attributesfile",
    "core.autocrlf",
    "core.checkroundtripencoding",
    "core.commentchar",
    "core.eol",
    "core.excludesfile",
    "core.hookspath",
    "core.safecrlf",
    "core.whitespace",
    "filter.",
    "hook.",
    "hooks.",
    "i18n.",
    "init.defaultbranch",
    "merge.",
    "pull.",
    "rebase.",
    "safe.directory",
    "trailer.",
    "user.email",
    "user.name",
    "user.useconfigonly",
];
/// The ends of the keys whose values are command lines.
const COMMANDS: &[&str] = &[".clean", ".smudge", ".process", ".driver", ".command"];

/// Tidying up belongs to the person's own git, which can see every worktree.
const NO_MAINTENANCE: &str = "[maintenance]\nauto = false\n[gc]\nauto = 0\n[repack]\nupdateServerInfo = false\n";

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

fn write_setting(config: &mut String, key: &str, value: &str) -> std::fmt::Result {
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    match section.split_once('.') {
        Some((outer, inner)) => writeln!(config, "[{outer} {}]\n{name} = {}", quoted(inner), quoted(value)),
        None => writeln!(config, "[{section}]\n{name} = {}", quoted(value)),
    }
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| files::is_executable(&metadata))
}

/// Returns the name of the filter that a setting defines, if it defines one.
fn filter_name(setting: &Setting) -> Option<&str> {
    if setting.value.is_empty() {
        return None;
    }
    let section = setting.key.strip_suffix(".clean").or(setting.key.strip_suffix(".process"))?;
    section.strip_prefix("filter.")
}

impl Confinement {
    pub(super) async fn prepare_git_config(&mut self, place: &Place, git_settings: &GitSettings) -> Result<()> {
        let base = base_folder(place);
        let home = self.env.get("HOME").map(PathBuf::from);
        let settings = git_settings.of(base, &self.find_program("git").unwrap_or_default(), &self.env).await;
        self.remotes = Remotes::of(base, &settings);
        let mut config = String::from(NO_MAINTENANCE);
        let mut hooks = Repository::of(base).map(|repository| repository.common.join("hooks"));
        let mut files: Vec<_> = settings.iter().map(|setting| &setting.file).collect();
        files.dedup();
        for file in files {
            self.note_run_by_git(file);
        }
        for setting in settings.iter() {
            let Setting { is_global, file, key, value } = setting;
            // An included file that is empty or missing is the source of no setting yet.
            if key.starts_with("include") && key.ends_with(".path") {
                self.note_run_by_git(&expand(value, home.as_deref(), file.parent().unwrap_or(base)));
            }
            if !KEPT_SETTINGS.iter().any(|start| key.starts_with(start)) {
                continue;
            }
            if *is_global || self.access(file) == Access::Hidden {
                write_setting(&mut config, key, value)?;
            }
            let path = expand(value, home.as_deref(), base);
            if key == "core.hookspath" {
                self.show_hooks(&path);
                hooks = Some(path);
            } else if key.ends_with("file") {
                self.show_to_git(&path);
            } else if COMMANDS.iter().any(|end| key.ends_with(end)) {
                self.show_programs_in(value, home.as_deref(), base);
            }
            if let Some(name) = filter_name(setting) {
                self.git_filters.insert(name.into());
            }
        }
        for name in &self.git_filters {
            // Git wants both halves of a required filter.
            if !settings.iter().any(|setting| setting.key == format!("filter.{name}.smudge")) {
                write_setting(&mut config, &format!("filter.{name}.smudge"), "cat")?;
            }
            write_setting(&mut config, &format!("filter.{name}.required"), "true")?;
        }
        let config_home = self.env.get("XDG_CONFIG_HOME").map(PathBuf::from).or(home.map(|home| home.join(".config")));
        if let Some(folder) = config_home {
            self.show_to_git(&folder.join("git/attributes"));
            self.show_to_git(&folder.join("git/ignore"));
        }
        if let Some(hooks) = hooks {
            self.show_targets_of_hooks(&hooks);
        }

        let file = self.generated_file("gitconfig", &config)?;
        self.grant(&file, Access::Read);
        self.env.insert("GIT_CONFIG_GLOBAL".into(), file.display().to_string());
        Ok(())
    }

    fn show_hooks(&mut self, hooks: &Path) {
        // Husky's hooks are in a subfolder, and call the scripts beside it.
        let folder = if hooks.ends_with("_") { hooks.parent().unwrap_or(hooks) } else { hooks };
        self.note_run_by_git(folder);
        self.show_to_git(folder);
    }

    fn show_programs_in(&mut self, command_line: &str, home: Option<&Path>, base: &Path) {
        for word in shlex::split(command_line).unwrap_or_default() {
            let program = expand(&word.replace("$HOME", "~"), home, base);
            if is_program(&program) {
                self.note_run_by_git(&program);
                self.show_to_git(&program);
            }
        }
    }

    /// Git passes in silence over a hook whose link leads nowhere.
    fn show_targets_of_hooks(&mut self, hooks: &Path) {
        for entry in readable_entries(hooks) {
            let hook = entry.path();
            let Ok(target) = hook.read_link() else { continue };
            let target = expand(&target.to_string_lossy(), None, hook.parent().unwrap_or(hooks));
            self.note_run_by_git(&target);
            if is_program(&hook) && self.access(&hook) == Access::Read {
                self.show_to_git(&target);
            }
        }
    }

    fn is_in_checkout(&self, path: &Path) -> bool {
        let Some(root) = &self.project else { return false };
        path.starts_with(root) && path != root && !path.starts_with(root.join(".git"))
    }

    /// Keeps agents from changing something that git runs or obeys.
    ///
    /// In the checkout it may be tracked, so it is guarded. Anywhere else it is made read-only.
    fn note_run_by_git(&mut self, path: &Path) {
        self.git_sources.push(path.into());
        let Ok(real) = crate::files::paths::resolve(Path::new("/"), path) else { return };
        if self.is_in_checkout(path) {
            self.run_by_git.push(path.into());
        }
        if self.is_in_checkout(&real) {
            self.run_by_git.push(real);
        } else {
            self.protect(&real);
        }
        self.run_by_git.dedup();
    }

    /// Makes a hidden file or folder readable under the name that git knows it by, which may be a link to it.
    fn show_to_git(&mut self, path: &Path) {
        self.git_sources.push(path.into());
        let Ok(real) = path.canonical() else { return };
        let is_in_home_project = self.writable.home_project.as_ref().is_some_and(|project| real.starts_with(project));
        let may_be_agents_link = self.writable.is_agent_controlled(path) && !is_in_home_project;
        let is_too_wide = home_folder(&self.env).is_some_and(|home| home.starts_with(&real))
            || self.paths.iter().any(|(known, access)| *access == Access::Hidden && known.starts_with(&real));
        if may_be_agents_link || is_too_wide {
            return;
        }
        let needs_name = path != real && self.is_out_of_sight(path) && System::is_linux();
        if self.is_out_of_sight(&real) {
            self.paths.insert(real.clone(), Access::Read);
        }
        if needs_name {
            self.stand_in(path.into(), real, Access::Read);
        }
    }
}

//! The part of the person's git config that the sandbox gets: all that decides what a commit holds, and no login.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git_settings::{GitSettings, Remotes, Setting};
use super::{Access, Changeable, Confinement, expand, home_folder};
use crate::place::Place;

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
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

impl Confinement {
    pub(super) async fn prepare_git_config(
        &mut self,
        place: &Place,
        changeable: &Changeable,
        git_settings: &GitSettings,
    ) -> Result<()> {
        let base = place.project.as_deref().unwrap_or(&place.cwd);
        let home = self.env.get("HOME").map(PathBuf::from);
        let settings = git_settings.of(base, &self.find_program("git").unwrap_or_default(), &self.env).await;
        self.remotes = Remotes::of(base, &settings);
        // Tidying up belongs to the person's own git, which can see every worktree.
        let mut config =
            String::from("[maintenance]\nauto = false\n[gc]\nauto = 0\n[repack]\nupdateServerInfo = false\n");
        let mut hooks = super::Repository::of(base).map(|repository| repository.common.join("hooks"));
        let mut files: Vec<_> = settings.iter().map(|setting| &setting.file).collect();
        files.dedup();
        for file in files {
            self.note_run_by_git(file);
        }
        for Setting { is_global, file, key, value } in settings.iter() {
            // One that is empty or missing is the source of no setting yet.
            if key.starts_with("include") && key.ends_with(".path") {
                self.note_run_by_git(&expand(value, home.as_deref(), file.parent().unwrap_or(base)));
            }
            let is_out_of_sight = *is_global || self.access(file) == Access::Hidden;
            if !KEPT_SETTINGS.iter().any(|start| key.starts_with(start)) {
                continue;
            }
            if is_out_of_sight {
                write_setting(&mut config, key, value)?;
            }
            let path = expand(value, home.as_deref(), base);
            if key == "core.hookspath" {
                // Husky's hooks are in a subfolder, and call the scripts beside it.
                let folder = path.parent().filter(|_| path.ends_with("_")).unwrap_or(&path);
                self.note_run_by_git(folder);
                self.show_to_git(folder, changeable);
                hooks = Some(path);
            } else if key.ends_with("file") {
                self.show_to_git(&path, changeable);
            } else if COMMANDS.iter().any(|end| key.ends_with(end)) {
                for word in shlex::split(value).unwrap_or_default() {
                    let program = expand(&word.replace("$HOME", "~"), home.as_deref(), base);
                    if is_program(&program) {
                        self.note_run_by_git(&program);
                        self.show_to_git(&program, changeable);
                    }
                }
            }
            let filter = key.strip_suffix(".clean").or(key.strip_suffix(".process")).filter(|_| !value.is_empty());
            self.git_filters.extend(filter.and_then(|key| key.strip_prefix("filter.")).map(String::from));
        }
        for name in &self.git_filters {
            // Git wants both halves of a required filter.
            if !settings.iter().any(|setting| setting.key == format!("filter.{name}.smudge")) {
                write_setting(&mut config, &format!("filter.{name}.smudge"), "cat")?;
            }
            write_setting(&mut config, &format!("filter.{name}.required"), "true")?;
        }
        let usual = self.env.get("XDG_CONFIG_HOME").map(PathBuf::from).or(home.map(|home| home.join(".config")));
        for file in usual.iter().flat_map(|folder| ["git/attributes", "git/ignore"].map(|name| folder.join(name))) {
            self.show_to_git(&file, changeable);
        }
        // Git passes in silence over a hook whose link leads nowhere.
        for hook in hooks.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path()) {
            if let Some((target, folder)) = hook.read_link().ok().zip(hook.parent()) {
                let target = expand(&target.to_string_lossy(), None, folder);
                self.note_run_by_git(&target);
                if is_program(&hook) && self.access(&hook) == Access::Read {
                    self.show_to_git(&target, changeable);
                }
            }
        }

        let file = self.generated_file("gitconfig", &config)?;
        self.grant(&file, Access::Read);
        self.env.insert("GIT_CONFIG_GLOBAL".into(), file.display().to_string());
        Ok(())
    }

    /// In the checkout, it may be tracked, so it is guarded and not made read-only. Anywhere else it is made so.
    fn note_run_by_git(&mut self, path: &Path) {
        self.git_sources.push(path.into());
        let Ok(real) = crate::place::resolve(Path::new("/"), path) else { return };
        let is_in_checkout = |it: &Path| {
            self.project
                .as_ref()
                .is_some_and(|root| it.starts_with(root) && it != root && !it.starts_with(root.join(".git")))
        };
        let inside: Vec<_> = [path.to_owned(), real.clone()].into_iter().filter(|it| is_in_checkout(it)).collect();
        if !inside.contains(&real) {
            self.protect(&real);
        }
        self.run_by_git.extend(inside);
        self.run_by_git.dedup();
    }

    /// Makes a hidden file or folder readable under the name that git knows it by, which may be a link to it.
    fn show_to_git(&mut self, path: &Path, changeable: &Changeable) {
        self.git_sources.push(path.into());
        let Ok(real) = path.canonicalize() else { return };
        let is_led_astray =
            changeable.is_agents(path) && !changeable.home_project.as_ref().is_some_and(|it| real.starts_with(it));
        let is_too_wide = home_folder(&self.env).is_some_and(|home| home.starts_with(&real))
            || self.paths.iter().any(|(known, access)| *access == Access::Hidden && known.starts_with(&real));
        if is_led_astray || is_too_wide {
            return;
        }
        let needs_name = path != real && self.is_out_of_sight(path) && cfg!(target_os = "linux");
        if self.is_out_of_sight(&real) {
            self.paths.insert(real.clone(), Access::Read);
        }
        if needs_name {
            self.stand_in(path.into(), real, Access::Read);
        }
    }
}

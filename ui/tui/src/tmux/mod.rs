//! Takes the prefix, bindings and options from a person's tmux config, and says what it leaves and why.

mod call;
mod counterparts;
mod key_names;
pub(crate) mod offer;
mod own_keymap;
mod plan;
mod reading;
mod syntax;
#[cfg(test)]
mod tests;
mod wishes;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ws_api::Env;
use ws_client::Paths;
use ws_client::config::{self, ClientConfig};
use ws_client::real_path;
use ws_client::toml_edit;
use ws_client::toml_file::TomlFile;

use self::own_keymap::OwnKeymap;
use self::plan::{Outcome, Plan, Setting};
use self::reading::Line;
use self::reading::usual_files;
use crate::text;

const MAX_LINES: usize = 5000;
const QUOTED_WIDTH: usize = 60;

/// What would be taken. Nothing is written before [`Import::save`].
pub struct Import {
    /// It lists what is taken and what is not, for the person to read first.
    pub report: String,
    pub taken_lines: usize,
    keymap_file: PathBuf,
    old_keymap: Option<String>,
    new_keymap: String,
    settings: Vec<Setting>,
}

impl Import {
    /// With no `file`, it reads those that tmux would.
    pub fn plan(paths: &Paths, env: &Env, file: Option<PathBuf>) -> Result<Self> {
        let files = file.map_or_else(|| usual_files(env), |file| vec![file]);
        ensure!(!files.is_empty(), "there is no ~/.tmux.conf and no ~/.config/tmux/tmux.conf");
        let lines = reading::read(&files, env)?;
        ensure!(lines.len() <= MAX_LINES, "{} has more than {MAX_LINES} commands", files[0].display());
        let config = ClientConfig::load(paths)?;
        let keymap = OwnKeymap::load(paths, &config.keymap)?;
        let keymap_file = keymap.path.clone();
        let old_keymap = TomlFile::read(&keymap_file)?.map(|file| file.text().to_owned());
        let config_file = TomlFile::read(&paths.config_file())?;
        let mut plan = Plan { keymap, settings: Vec::new(), config: &config, config_file, env };
        let outcomes = plan.take(&lines);
        Ok(Self {
            report: report(&files[0], &lines, &outcomes, env),
            taken_lines: outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Taken(_))).count(),
            keymap_file,
            old_keymap,
            new_keymap: plan.keymap.into_text(),
            settings: plan.settings,
        })
    }

    /// Gives a sentence that says what was written.
    pub fn save(self, paths: &Paths, env: &Env) -> Result<String> {
        let mut written = Vec::new();
        if self.taken_lines > self.settings.len() {
            let now = TomlFile::read(&self.keymap_file)?;
            let name = self.keymap_file.display();
            ensure!(
                now.as_ref().map(TomlFile::text) == self.old_keymap.as_deref(),
                "{name} has just changed; try again"
            );
            // A file that is a link, as into a folder of dotfiles, stays one.
            let file = real_path(&self.keymap_file);
            std::fs::create_dir_all(file.with_file_name(""))
                .and_then(|()| ws_sys::files::write_atomically(&file, self.new_keymap.as_bytes()))
                .with_context(|| format!("cannot write {name}"))?;
            written.push(self.keymap_file);
        }
        if !self.settings.is_empty() {
            config::edit(paths, |document| {
                for Setting { name, value } in self.settings {
                    *config::item_at(document, &[name])? = toml_edit::value(value);
                }
                Ok(())
            })?;
            written.push(paths.config_file());
        }
        let names: Vec<_> = written.iter().map(|file| text::folder(file, env.get("HOME"))).collect();
        Ok(format!("Took {} into {}", text::count(self.taken_lines, "line"), names.join(" and ")))
    }
}

/// The lines that are not taken for one reason.
struct Group<'a> {
    reason: &'a str,
    lines: String,
}

fn report(first_file: &Path, lines: &[Line], outcomes: &[Outcome], env: &Env) -> String {
    let mut changes = Vec::new();
    let mut needless = 0;
    let mut groups: Vec<Group> = Vec::new();
    for (line, outcome) in lines.iter().zip(outcomes) {
        match outcome {
            Outcome::Taken(change) => changes.push(format!("  {change}\n")),
            Outcome::Needless => needless += 1,
            Outcome::Left(reason) => {
                let name = line.file.file_name().unwrap_or_default().display();
                let file = if line.file == first_file { String::new() } else { format!("{name}:") };
                let words: Vec<_> = line.text.split_whitespace().collect();
                let quoted = format!("  {file}{:<4} {}\n", line.number, text::fit(&words.join(" "), QUOTED_WIDTH));
                match groups.iter_mut().find(|group| group.reason == reason) {
                    Some(group) => group.lines += &quoted,
                    None => groups.push(Group { reason, lines: quoted }),
                }
            }
        }
    }
    let mut report = format!(
        "{} has {}: {} to take, {needless} that would change nothing, {} not taken.\n",
        text::folder(first_file, env.get("HOME")),
        text::count(lines.len(), "command"),
        changes.len(),
        lines.len() - changes.len() - needless,
    );
    if !changes.is_empty() {
        report += &format!("\nTo take\n{}", changes.concat());
    }
    for Group { reason, lines } in groups {
        report += &format!("\nNot taken: {reason}\n{lines}");
    }
    text::harmless(report.trim_end()).into_owned()
}

//! The one config of the server. Files are read again only when their stamps change.
//!
//! A file that gets a mistake goes on counting as its last good version. Whatever can still be read of the broken one
//! counts too if it tightens, so a deny rule holds whether it is older than the mistake or came with it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;

use super::{Config, LastGood, Project, Reading, Stamps};
use crate::paths::Paths;
use ws_client::toml_file::TomlFile;

pub struct Configs {
    paths: Paths,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    persons_file: Layer,
    /// The entry for `None` is for work outside any project.
    projects: HashMap<Option<PathBuf>, ProjectEntry>,
}

#[derive(Default)]
struct ProjectEntry {
    settings: Layer,
    saved_rules: Layer,
    stamps: Stamps,
    current: Option<Current>,
}

#[derive(Clone)]
struct Current {
    config: Arc<Config>,
    /// A mistake in one of the person's own files.
    own_mistake: Option<Arc<str>>,
    /// A mistake in the project's file, which anyone may have written, and which so refuses nothing.
    projects_mistake: Option<Arc<str>>,
}

/// What is known of one file.
#[derive(Default)]
struct Layer {
    /// `None` is a missing file, which counts as a good version.
    versions: LastGood<Option<TomlFile>>,
    /// The file as it is now, while that has a mistake.
    broken: Option<TomlFile>,
    mistake: Option<Arc<str>>,
    /// It could not be read at all, as when descriptors run out, and trying again may work.
    is_unread: bool,
    /// It was emptied a moment ago, on purpose or by a save that is under way. Its last good version only tightens.
    is_emptied: bool,
}

impl Layer {
    fn update(&mut self, path: &Path, read: Result<Option<TomlFile>>) {
        self.is_unread = read.is_err();
        self.is_emptied = false;
        self.broken = None;
        let file = match read {
            Ok(file) => file,
            Err(error) => return self.note_mistake(path, &error),
        };
        let reading = Reading::new(path, file.as_ref().map_or("", TomlFile::text));
        if self.versions.is_being_saved(&reading) {
            self.is_emptied = true;
            self.mistake = None;
        } else if let Some(Err(error)) = file.as_ref().map(TomlFile::parse::<Config>) {
            self.versions.note_mistake(&reading);
            self.broken = file;
            self.note_mistake(path, &error);
        } else {
            self.versions.note_good(reading, file);
            self.mistake = None;
        }
    }

    fn note_mistake(&mut self, path: &Path, error: &anyhow::Error) {
        let mistake = format!("{error:#}");
        if self.mistake.as_deref() != Some(&mistake) {
            // The mistake's own words can quote a value.
            tracing::warn!("{} has a mistake, or cannot be read", path.display());
            self.mistake = Some(mistake.into());
        }
    }

    fn last_good(&self) -> Option<&TomlFile> {
        self.versions.get()?.as_ref().filter(|_| !self.is_emptied)
    }

    /// The version that counts only where it tightens, beside the last good one.
    fn tightening(&self) -> Option<&TomlFile> {
        if self.is_emptied { self.versions.get()?.as_ref() } else { self.broken.as_ref() }
    }

    /// Whether reading it again may give something else, though its stamp is the same.
    fn is_in_doubt(&self) -> bool {
        self.is_unread || self.is_emptied
    }

    /// Fails if there has never been a good version, since the defaults could be looser than what the file means.
    fn required(&self) -> Result<Option<&TomlFile>> {
        match &self.mistake {
            Some(mistake) if self.versions.get().is_none() => Err(anyhow!(mistake.clone())),
            _ => Ok(self.last_good()),
        }
    }
}

impl Configs {
    pub fn new(paths: Paths) -> Self {
        Self { paths, known: Mutex::default() }
    }

    /// The config for work in a project. It fails only where a file has had a mistake for as long as it has been known.
    pub fn get(&self, project: Option<&Path>) -> Result<Arc<Config>> {
        Ok(self.current(project)?.config)
    }

    /// The same, but any mistake in the person's files fails. This is for when they are there to mend it.
    pub fn without_mistakes(&self, project: Option<&Path>) -> Result<Arc<Config>> {
        let current = self.current(project)?;
        if let Some(mistake) = current.own_mistake {
            bail!(mistake);
        }
        Ok(current.config)
    }

    /// The mistake because of which an earlier version is in use, if there is one.
    pub fn mistake(&self, project: Option<&Path>) -> Option<Arc<str>> {
        let current = self.current(project).ok()?;
        current.own_mistake.or(current.projects_mistake)
    }

    fn current(&self, root: Option<&Path>) -> Result<Current> {
        let project = root.map(|root| Project::new(&self.paths, root));
        let persons_path = self.paths.config_file();
        let mut files = vec![persons_path.clone()];
        if let Some(project) = &project {
            files.extend([project.settings_file(), project.trust_folder(), project.saved_rules()]);
        }
        let stamps = Stamps::of(&files);

        let Known { persons_file, projects } = &mut *self.known.lock();
        let entry = projects.entry(root.map(Into::into)).or_default();
        if let Some(current) = &entry.current
            && entry.stamps.still_hold(&stamps)
        {
            return Ok(current.clone());
        }
        entry.current = None;
        persons_file.update(&persons_path, TomlFile::read(&persons_path));
        if let Some(project) = &project {
            entry.settings.update(&project.settings_file(), project.read_settings());
            entry.saved_rules.update(&project.saved_rules(), TomlFile::read(&project.saved_rules()));
        }
        let current = combine(persons_file, entry, project.as_ref())?;
        if !(persons_file.is_in_doubt() || entry.settings.is_in_doubt() || entry.saved_rules.is_in_doubt()) {
            entry.stamps = stamps;
            entry.current = Some(current.clone());
        }
        Ok(current)
    }
}

/// A project's settings count in full once they are trusted. Until then only what tightens does.
fn combine(persons_file: &Layer, entry: &ProjectEntry, project: Option<&Project>) -> Result<Current> {
    let ProjectEntry { settings, saved_rules, .. } = entry;
    let is_trusted = |file: &TomlFile| project.is_some_and(|project| project.trusts(file));
    let mut whole = Vec::from_iter(persons_file.required()?);
    let mut tightening = Vec::new();
    if settings.broken.as_ref().is_some_and(is_trusted) {
        settings.required()?;
    }
    match settings.last_good() {
        Some(file) if is_trusted(file) => whole.push(file),
        Some(file) => tightening.push(file),
        None => {}
    }
    whole.extend(saved_rules.required()?);
    for layer in [persons_file, settings, saved_rules] {
        tightening.extend(layer.tightening());
    }
    let mut config = Config::merged(&whole)?;
    for file in tightening {
        config.tighten(file);
    }
    Ok(Current {
        config: Arc::new(config),
        own_mistake: persons_file.mistake.clone().or(saved_rules.mistake.clone()),
        projects_mistake: settings.mistake.clone().filter(|_| settings.last_good().is_some()),
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use ws_agent::library::Trust;

    use super::*;

    struct Fixture {
        configs: Configs,
        root: PathBuf,
        _home: tempfile::TempDir,
    }

    impl Fixture {
        fn new() -> Self {
            let home = tempfile::tempdir().unwrap();
            let root = home.path().canonicalize().unwrap().join("project");
            fs::create_dir_all(root.join(".agents")).unwrap();
            Self { configs: Configs::new(Paths::new(home.path().into(), home.path().into())), root, _home: home }
        }

        fn write_own(&self, text: &str) {
            fs::write(self.configs.paths.config_file(), text).unwrap();
        }

        fn write_projects(&self, text: &str) {
            fs::write(self.root.join(".agents/config.toml"), text).unwrap();
        }

        fn config(&self) -> Arc<Config> {
            self.configs.get(Some(&self.root)).unwrap()
        }

        fn denies(&self, command: &str) -> bool {
            self.config().rules.denial(command).is_some()
        }
    }

    #[test]
    fn a_change_of_the_same_length_is_seen_at_once() {
        let fixture = Fixture::new();
        for size in 1..10 {
            fixture.write_own(&format!("bin_mib = {size}"));
            assert_eq!(fixture.config().bin_mib, size);
        }
    }

    #[test]
    fn files_that_stay_the_same_are_not_read_again() {
        let fixture = Fixture::new();
        assert!(Arc::ptr_eq(&fixture.config(), &fixture.config()));
    }

    #[test]
    fn a_mistake_keeps_the_last_good_version_until_it_is_mended() {
        let fixture = Fixture::new();
        fixture.write_own("bin_mib = 7\n[rules]\ndeny = ['rm *']");
        fixture.configs.get(None).unwrap();

        fixture.write_own("modle = 'x'\nbin_mib = 8\n[rules]\ndeny = ['curl *']");
        assert_eq!(fixture.config().bin_mib, 7);
        assert!(fixture.denies("rm a") && fixture.denies("curl a"));
        assert!(fixture.configs.mistake(None).unwrap().contains("config.toml:1: modle"));
        assert!(fixture.configs.without_mistakes(None).is_err());

        fixture.write_own("bin_mib = 9");
        assert_eq!(fixture.configs.without_mistakes(None).unwrap().bin_mib, 9);
        assert!(!fixture.denies("rm a"));
        assert_eq!(fixture.configs.mistake(None), None);
    }

    #[test]
    fn what_was_read_during_a_save_is_not_the_last_good_version() {
        let saved = "bin_mib = 81\nmodle = 'x'";
        for seen in [&[Some("")][..], &[Some("bin_mib = 8"), Some("bin_mib = 81\n")], &[None, Some("")]] {
            let fixture = Fixture::new();
            fixture.write_own("bin_mib = 7\n[rules]\ndeny = ['rm *']");
            fixture.config();
            for text in seen {
                match text {
                    Some(text) => fixture.write_own(text),
                    None => fs::remove_file(fixture.configs.paths.config_file()).unwrap(),
                }
                fixture.config();
            }
            fixture.write_own(saved);
            assert_eq!(fixture.config().bin_mib, 7, "{seen:?}");
            assert!(fixture.denies("rm a"), "{seen:?}");
        }
    }

    #[test]
    fn deny_rules_hold_while_a_save_has_emptied_the_file() {
        let fixture = Fixture::new();
        fixture.write_own("bin_mib = 7\n[rules]\ndeny = ['rm *']");
        assert!(fixture.denies("rm a"));
        fixture.write_own("");
        assert_eq!(fixture.config().bin_mib, Config::default().bin_mib);
        assert!(fixture.denies("rm a"));
        fixture.write_own("bin_mib = 9");
        assert!(!fixture.denies("rm a"));
    }

    #[test]
    fn with_no_good_version_the_defaults_do_not_stand_in() {
        let fixture = Fixture::new();
        fixture.write_own("modle = 'x'");
        assert!(fixture.configs.get(None).unwrap_err().to_string().contains("config.toml:1: modle"));
    }

    #[test]
    fn a_projects_deny_rules_outlast_a_mistake_in_them_which_refuses_nothing() {
        let fixture = Fixture::new();
        fixture.write_projects("[rules]\ndeny = ['rm *']");
        assert!(fixture.denies("rm a"));
        fixture.write_projects("[rules]\ndeny = rm");
        assert!(fixture.denies("rm a"));
        assert!(fixture.configs.mistake(Some(&fixture.root)).is_some());
        assert!(fixture.configs.without_mistakes(Some(&fixture.root)).is_ok());
    }

    #[test]
    fn a_projects_settings_count_only_while_they_are_the_trusted_ones() {
        let fixture = Fixture::new();
        fixture.write_projects("bin_mib = 5");
        assert_ne!(fixture.config().bin_mib, 5);
        let trust = Trust(Project::new(&fixture.configs.paths, &fixture.root).trust_folder());
        trust.grant(Path::new(".agents/config.toml"), "bin_mib = 5").unwrap();
        assert_eq!(fixture.config().bin_mib, 5);
        fixture.write_projects("bin_mib = 6");
        assert_eq!(fixture.config().bin_mib, Config::default().bin_mib);
    }
}

//! Where the person's package managers keep their settings, and reading them.

use std::path::PathBuf;

use tracing::debug;

use super::Env;
use super::locate::{Location, path_in_variable};

pub const CARGO_HOME: Location = Location::new("CARGO_HOME", ".cargo");
const HOME: Location = Location::in_variable("HOME");
const CONFIG: Location = Location::new("XDG_CONFIG_HOME", ".config");
const GRADLE_HOME: Location = Location::new("GRADLE_USER_HOME", ".gradle");

/// A settings file that a tool looks for.
struct KnownFile {
    folder: Location,
    name: &'static str,
    /// This variable names the file itself.
    variable: Option<&'static str>,
}

/// A settings file that exists.
pub struct SettingsFile {
    pub path: PathBuf,
    /// This variable can point the tool at another file.
    pub variable: Option<&'static str>,
    pub text: String,
}

/// One line of a settings file.
pub struct Setting<'a> {
    pub key: &'a str,
    pub value: &'a str,
}

const fn file(folder: Location, name: &'static str) -> KnownFile {
    KnownFile { folder, name, variable: None }
}

impl KnownFile {
    const fn moved_by(self, variable: &'static str) -> Self {
        Self { variable: Some(variable), ..self }
    }

    /// Lists its usual place, and the one that its variable names.
    fn places(&self, env: &Env) -> Vec<PathBuf> {
        let mut places = Vec::new();
        if let Some(folder) = self.folder.find(env) {
            places.push(folder.join(self.name));
        }
        if let Some(variable) = self.variable {
            places.extend(path_in_variable(variable, env));
        }
        places
    }
}

const FILES: &[KnownFile] = &[
    file(HOME, ".npmrc").moved_by("npm_config_userconfig"),
    file(HOME, ".yarnrc"),
    file(HOME, ".yarnrc.yml"),
    file(HOME, ".bunfig.toml"),
    file(CONFIG, "pnpm/rc"),
    file(CONFIG, "pnpm/config.yaml"),
    file(HOME, ".pip/pip.conf").moved_by("PIP_CONFIG_FILE"),
    file(CONFIG, "pip/pip.conf").moved_by("PIP_CONFIG_FILE"),
    file(CONFIG, "uv/uv.toml").moved_by("UV_CONFIG_FILE"),
    file(CONFIG, "pypoetry/config.toml"),
    file(CONFIG, "pypoetry/auth.toml"),
    file(HOME, ".condarc").moved_by("CONDARC"),
    file(CARGO_HOME, "config.toml"),
    file(CARGO_HOME, "config"),
    file(CARGO_HOME, "credentials.toml"),
    file(CONFIG, "go/env").moved_by("GOENV"),
    file(HOME, ".m2/settings.xml"),
    file(HOME, ".m2/toolchains.xml"),
    file(GRADLE_HOME, "gradle.properties"),
    file(GRADLE_HOME, "init.gradle"),
    file(HOME, ".gemrc"),
    file(HOME, ".bundle/config"),
    file(CONFIG, "mise/config.toml").moved_by("MISE_GLOBAL_CONFIG_FILE"),
];

/// Lists every path at which a settings file may be.
pub fn places(env: &Env) -> Vec<PathBuf> {
    FILES.iter().flat_map(|known| known.places(env)).collect()
}

/// Reads the person's settings files that exist.
pub fn read_all(env: &Env) -> Vec<SettingsFile> {
    let mut files = Vec::new();
    for known in FILES {
        for path in known.places(env) {
            match crate::files::read_text(&path) {
                Ok(Some(text)) => files.push(SettingsFile { path, variable: known.variable, text }),
                Ok(None) => {}
                // The error names the person's own path.
                Err(_) => debug!(file = known.name, "a package manager's settings cannot be read"),
            }
        }
    }
    files
}

/// Splits a line in the forms of INI, TOML, YAML and Yarn's, at whichever separator comes first.
pub fn split_setting(line: &str) -> Setting<'_> {
    let line = line.trim().trim_start_matches(['#', ';', ' ']);
    let splits = ["=", ": ", " "].into_iter().filter_map(|separator| line.split_once(separator));
    let (key, rest) = splits.min_by_key(|(key, _)| key.len()).unwrap_or((line, ""));
    Setting { key, value: rest.trim_start_matches([' ', '=']).trim_matches([' ', '"', '\'']) }
}

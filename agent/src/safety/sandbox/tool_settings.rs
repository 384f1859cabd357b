//! The settings of package managers, with their logins taken out. Registries, proxies and certificates stay, so that a
//! private package's name never goes to a public registry.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::home::locate;
use super::{Access, Changeable, Confinement, Env, expand};
use crate::safety::secrets::{variables, without_url_logins};

struct SettingsFile {
    /// The variable that moves the folder, the folder from the home folder, and the file from there.
    place: [&'static str; 3],
    /// The variable that names the file itself.
    variable: &'static str,
}

const fn in_home(name: &'static str, variable: &'static str) -> SettingsFile {
    SettingsFile { place: ["HOME", "", name], variable }
}

const fn in_config(name: &'static str, variable: &'static str) -> SettingsFile {
    SettingsFile { place: ["XDG_CONFIG_HOME", ".config", name], variable }
}

const fn in_cargo_home(name: &'static str) -> SettingsFile {
    SettingsFile { place: ["CARGO_HOME", ".cargo", name], variable: "" }
}

const FILES: &[SettingsFile] = &[
    in_home(".npmrc", "npm_config_userconfig"),
    in_home(".yarnrc", ""),
    in_home(".yarnrc.yml", ""),
    in_home(".bunfig.toml", ""),
    in_config("pnpm/rc", ""),
    in_config("pnpm/config.yaml", ""),
    in_home(".pip/pip.conf", "PIP_CONFIG_FILE"),
    in_config("pip/pip.conf", "PIP_CONFIG_FILE"),
    in_config("uv/uv.toml", "UV_CONFIG_FILE"),
    in_config("pypoetry/config.toml", ""),
    in_config("pypoetry/auth.toml", ""),
    in_home(".condarc", "CONDARC"),
    in_cargo_home("config.toml"),
    in_cargo_home("config"),
    in_cargo_home("credentials.toml"),
    in_config("go/env", "GOENV"),
    in_home(".m2/settings.xml", ""),
    in_home(".m2/toolchains.xml", ""),
    SettingsFile { place: ["GRADLE_USER_HOME", ".gradle", "gradle.properties"], variable: "" },
    SettingsFile { place: ["GRADLE_USER_HOME", ".gradle", "init.gradle"], variable: "" },
    in_home(".gemrc", ""),
    in_home(".bundle/config", ""),
    in_config("mise/config.toml", "MISE_GLOBAL_CONFIG_FILE"),
];
/// These hold nothing else, so the sandbox gets none of them.
const ONLY_LOGINS: &[&str] = &["credentials.toml", "auth.toml"];
/// Parts of the names of variables that say where packages come from.
const REGISTRY_WORDS: &[&str] = &["INDEX", "REGISTRY", "REGISTRIES", "GOPROXY", "MIRROR", "FIND_LINKS"];

static XML_LOGINS: LazyLock<Regex> = LazyLock::new(|| {
    let elements = ["servers", "password", "passphrase"].map(|name| format!(r"<{name}\b.*?</{name}\s*>"));
    let properties = r"<[\w.-]*(password|token|secret)[\w.-]*>[^<]*</[\w.-]*>";
    Regex::new(&format!("(?is){}|{properties}", elements.join("|"))).expect("the pattern is valid")
});
static INLINE_LOGINS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)((?:token|password|secret)\w*["']?\s*[=: ]\s*)("[^"]*"|'[^']*')"#).expect("the pattern is valid")
});

/// Where each may be, with the variable that names it.
fn candidates(env: &Env) -> impl Iterator<Item = (PathBuf, &'static str)> {
    FILES.iter().flat_map(move |SettingsFile { place: [variable, default, name], variable: own }| {
        let usual = locate(variable, default, env).map(|folder| folder.join(name));
        usual.into_iter().chain(locate(own, "", env)).map(move |path| (path, *own))
    })
}

pub(super) fn places(env: &Env) -> impl Iterator<Item = PathBuf> {
    candidates(env).map(|(path, _)| path)
}

/// The person's settings files that exist, each with its text.
pub(super) fn read_all(env: &Env) -> impl Iterator<Item = (PathBuf, &'static str, String)> {
    candidates(env).filter_map(|(path, variable)| Some((path.clone(), variable, crate::files::read_text(&path).ok()??)))
}

/// A line's key and value, in the forms of INI, TOML, YAML and Yarn's.
pub(super) fn split_setting(line: &str) -> (&str, &str) {
    let line = line.trim().trim_start_matches(['#', ';', ' ']);
    let separators = ["=", ": ", " "].iter().filter_map(|separator| Some((line.find(separator)?, separator.len())));
    let (at, length) = separators.min_by_key(|(at, _)| *at).unwrap_or((line.len(), 0));
    (&line[..at], line[at + length..].trim_start_matches([' ', '=']).trim_matches([' ', '"', '\'']))
}

fn without_logins(text: &str) -> String {
    if text.trim_start().starts_with('<') {
        return without_url_logins(&XML_LOGINS.replace_all(text, "")).into();
    }
    let mut kept = String::new();
    for line in text.split_inclusive('\n') {
        let (key, value) = split_setting(line);
        // npm puts the registry's address before the key.
        let name = key.trim_matches('"').rsplit(['/', ':']).next().unwrap_or(key);
        let is_bundlers_login = name.starts_with("BUNDLE_") && name.contains("__") && !value.contains('/');
        let is_structure = key.starts_with('[') || value.ends_with(['[', '{']) || line.trim_end().ends_with(':');
        let is_login = variables::is_secret_name(name) || !value.contains("://") && variables::is_secret("", value);
        if is_structure || value.starts_with('{') || !is_login && !is_bundlers_login {
            kept += &without_url_logins(&INLINE_LOGINS.replace_all(line, "$1\"\""));
        }
    }
    kept
}

/// What a variable that names a registry becomes in the sandbox, where it has a login in it.
pub(super) fn registry_without_login(name: &str, value: &str) -> Option<String> {
    let is_registry = REGISTRY_WORDS.iter().any(|word| name.to_uppercase().contains(word));
    let bare = without_url_logins(value);
    (is_registry && bare != value && !variables::is_secret(name, &bare)).then(|| bare.into())
}

impl Confinement {
    pub(super) fn show_tool_settings(&mut self, changeable: &Changeable, has_mounts: bool) -> Result<()> {
        let env = self.env.clone();
        let home = env.get("HOME").map(Path::new);
        for (named, variable, text) in read_all(&env) {
            // The folder, since a file that is a link still has to be found under its own name.
            let Some(folder) = named.parent().and_then(|folder| folder.canonicalize().ok()) else { continue };
            let path = folder.join(named.file_name().unwrap_or_default());
            for (_, value) in text.lines().map(split_setting).filter(|(key, _)| is_certificate(key)) {
                self.show_tool(&expand(value, home, Path::new("/")), changeable);
            }
            if changeable.is_agents(&path) || !self.is_out_of_sight(&path) {
                continue;
            }
            let is_granted = path.canonicalize().is_ok_and(|real| !self.is_out_of_sight(&real));
            let is_only_logins = ONLY_LOGINS.iter().any(|name| path.ends_with(name));
            let shown = if is_granted {
                text.clone()
            } else if is_only_logins {
                String::new()
            } else {
                without_logins(&text)
            };
            if shown != text {
                self.withheld_logins.push((path.clone(), text));
            }
            if shown.is_empty() {
                continue;
            }
            let copy = self.generated_file(&path.file_name().unwrap_or_default().to_string_lossy(), &shown)?;
            if has_mounts {
                self.show_links(named.parent().unwrap_or(&named));
                self.stand_in(path, copy, Access::Read);
            } else if !variable.is_empty() {
                self.grant(&copy, Access::Read);
                self.env.insert(variable.into(), copy.display().to_string());
            } else if path
                .parent()
                .is_some_and(|folder| Some(folder) == locate("CARGO_HOME", ".cargo", &env).as_deref())
            {
                let own = self.caches.join("cargo").join(path.file_name().unwrap_or_default());
                if !fs::read_to_string(&own).is_ok_and(|known| known == shown) {
                    let private = crate::files::Attributes { mode: 0o600, owner: None };
                    crate::files::put(&own, &crate::files::draft_name(), &mut shown.as_bytes(), private)?;
                }
            }
        }
        Ok(())
    }
}

fn is_certificate(key: &str) -> bool {
    ["cafile", "cert", "cainfo", "httpscafilepath", "ssl_verify"]
        .contains(&key.trim_end_matches(':').to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registries_stay_and_logins_go_in_each_format() {
        let files = [
            "@a:registry=https://kept.test/\n//kept.test/:_authToken=decoy\n_auth = decoy\n; //old.test/:_password=decoy\n",
            "[global]\nindex-url = https://me:decoy@kept.test/simple\nextra-index-url =\n  https://decoy@b.test/\n",
            "[registries.a]\nindex = \"sparse+https://kept.test/\"\ntoken = \"decoy\"\n",
            "[install]\nregistry = { url = \"https://kept.test\", token = \"decoy\" }\n",
            "npmRegistries:\n  //kept.test:\n    npmAuthToken: decoy\n    npmAuthIdent: \"me:decoy\"\n",
            "registry \"https://kept.test\"\n\"//kept.test/:_authToken\" \"decoy\"\n",
            "<settings><servers>\n<server><id>a</id><value>decoy</value></server></servers><mirror><url>https://kept.test</url></mirror>\
             <properties><nexus.token>decoy</nexus.token></properties></settings>",
            "repoUrl=https://kept.test\nrepoPassword=decoy\nsystemProp.http.proxyPassword=decoy\n",
            "BUNDLE_MIRROR__ALL: \"https://kept.test\"\nBUNDLE_GEMS__A__TEST: \"me:decoy\"\n",
        ];
        for file in files {
            let shown = without_logins(file);
            assert!(shown.contains("kept.test") && !shown.contains("decoy"), "{shown}");
            assert_eq!(without_logins(&shown), shown);
        }
    }
}

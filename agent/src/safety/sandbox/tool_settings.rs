//! Showing the settings of package managers with their logins taken out. Registries, proxies and certificates stay, so
//! that a private package's name never goes to a public registry.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use ws_sys::files::no_follow::{self, Attributes};
use ws_sys::paths::Canonical;

use super::{Access, Confinement, WithheldLogins};
use crate::safety::locate::expand;
use crate::safety::secrets::{variables, without_url_logins};
use crate::safety::tool_settings::{self, CARGO_HOME, Setting, SettingsFile, split_setting};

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

fn without_logins(text: &str) -> String {
    if text.trim_start().starts_with('<') {
        return without_url_logins(&XML_LOGINS.replace_all(text, "")).into();
    }
    let mut kept = String::new();
    for line in text.split_inclusive('\n') {
        let Setting { key, value } = split_setting(line);
        // npm puts the registry's address before the key.
        let name = key.trim_matches('"').rsplit(['/', ':']).next().unwrap_or(key);
        let is_bundlers_login = name.starts_with("BUNDLE_") && name.contains("__") && !value.contains('/');
        let is_structure = key.starts_with('[') || value.ends_with(['[', '{']) || line.trim_end().ends_with(':');
        let is_login = variables::is_secret_name(name) || (!value.contains("://") && variables::is_secret("", value));
        if is_structure || value.starts_with('{') || (!is_login && !is_bundlers_login) {
            kept += &without_url_logins(&INLINE_LOGINS.replace_all(line, "$1\"\""));
        }
    }
    kept
}

/// What a variable that names a registry becomes in the sandbox, where it has a login in it.
pub(super) fn registry_without_login(name: &str, value: &str) -> Option<String> {
    let is_registry = REGISTRY_WORDS.iter().any(|word| name.to_uppercase().contains(word));
    let bare = without_url_logins(value);
    if is_registry && bare != value && !variables::is_secret(name, &bare) { Some(bare.into()) } else { None }
}

impl Confinement {
    pub(super) fn show_tool_settings(&mut self) -> Result<()> {
        for file in tool_settings::read_all(&self.env) {
            self.show_settings_file(file)?;
        }
        Ok(())
    }

    fn show_settings_file(&mut self, file: SettingsFile) -> Result<()> {
        let Some(named_folder) = file.path.parent() else { return Ok(()) };
        // Only the folder is resolved, since a file that is a link still has to be found under its own name.
        let Ok(folder) = named_folder.canonical() else { return Ok(()) };
        let name = file.path.file_name().unwrap_or_default();
        let path = folder.join(name);
        self.show_certificates(&file.text);
        if self.writable.is_agent_controlled(&path) || !self.is_out_of_sight(&path) {
            return Ok(());
        }
        let is_granted = path.canonical().is_ok_and(|real| !self.is_out_of_sight(&real));
        let shown = if is_granted {
            file.text.clone()
        } else if ONLY_LOGINS.iter().any(|name| path.ends_with(name)) {
            String::new()
        } else {
            without_logins(&file.text)
        };
        if shown != file.text {
            self.withheld_logins.push(WithheldLogins { path: path.clone(), real_text: file.text });
        }
        if shown.is_empty() {
            return Ok(());
        }
        let copy = self.generated_file(&name.to_string_lossy(), &shown)?;
        if self.has_mounts {
            self.show_links(named_folder);
            self.stand_in(path, copy, Access::Read);
        } else if let Some(variable) = file.variable {
            self.grant(&copy, Access::Read);
            self.env.insert(variable.into(), copy.display().to_string());
        } else if CARGO_HOME.find(&self.env) == Some(folder) {
            // Cargo's home is redirected, and its settings have to be in there.
            let redirected = self.caches.join("cargo").join(name);
            if !fs::read_to_string(&redirected).is_ok_and(|known| known == shown) {
                let private = Attributes { mode: 0o600, owner: None };
                no_follow::put(&redirected, &no_follow::draft_name(), &mut shown.as_bytes(), private)?;
            }
        }
        Ok(())
    }

    fn show_certificates(&mut self, settings: &str) {
        for setting in settings.lines().map(split_setting) {
            if is_certificate(setting.key) {
                let home = self.env.get("HOME").map(Path::new);
                self.show_tool(&expand(setting.value, home, Path::new("/")));
            }
        }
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

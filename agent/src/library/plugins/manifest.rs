//! Working out what a plugin has, from its manifest and from the usual places in its folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value};

use super::{NamedText, Parts};
use crate::library::{inside, read};

const MANIFESTS: &[&str] = &[".claude-plugin/plugin.json", ".codex-plugin/plugin.json", "plugin.json"];
/// Parts that only Claude Code or Codex has a use for: the manifest's key, the usual path, and what to call them.
const UNUSED: &[(&str, &str, &str)] = &[
    ("lspServers", ".lsp.json", "language servers, since ws finds those by itself"),
    ("outputStyles", "output-styles", "output styles"),
    ("settings", "settings.json", "settings"),
    ("userConfig", ".user-config", "settings to be asked for"),
    ("apps", ".app.json", "apps"),
    ("bin", "bin", "programs for the PATH"),
];

pub struct Manifest(pub Map<String, Value>);

/// A field that is one value, or a list of them.
fn each(field: Option<&Value>) -> &[Value] {
    match field {
        None | Some(Value::Null) => &[],
        Some(Value::Array(items)) => items,
        Some(one) => std::slice::from_ref(one),
    }
}

pub fn read_json(path: &Path, name: &str) -> Result<Option<Map<String, Value>>> {
    let Some(text) = read(path)? else { return Ok(None) };
    serde_json::from_str(&text).map(Some).map_err(|error| anyhow!("{name}: {error}"))
}

impl Manifest {
    /// Returns `None` where the folder has no manifest.
    pub fn of(root: &Path) -> Result<Option<Self>> {
        for name in MANIFESTS {
            if let Some(path) = inside(&root.join(name), root) {
                return Ok(read_json(&path, name)?.map(Self));
            }
        }
        Ok(None)
    }

    pub fn text(&self, key: &str) -> Option<String> {
        Some(self.0.get(key)?.as_str()?.trim().into())
    }

    /// One bad part does not stop the rest.
    pub fn parts(&self, root: &Path) -> Result<Parts> {
        let mut unused = Vec::new();
        let mut skills = self.paths(root, "skills", &["skills"], &mut unused);
        if skills.is_empty() && root.join("SKILL.md").is_file() {
            skills.push(PathBuf::new());
        }
        let commands = self.paths(root, "commands", &["commands"], &mut unused);
        let agents = self.paths(root, "agents", &["agents"], &mut unused);
        let hooks = self.texts(root, "hooks", &["hooks/hooks.json", "hooks.json"], &mut unused);
        let mcp = self.texts(root, "mcpServers", &[".mcp.json", "mcp.json"], &mut unused);
        for (key, path, words) in UNUSED {
            if self.0.contains_key(*key) || root.join(path).exists() {
                unused.push(words.to_string());
            }
        }
        let count = skills.len() + commands.len() + agents.len() + hooks.len() + mcp.len() + unused.len();
        ensure!(count > 0, "it is no plugin: it has no skills, commands, agents, hooks or MCP servers");
        Ok(Parts { skills, commands, agents, hooks, mcp, unused })
    }

    /// The usual paths that exist, and those that the manifest adds under `key`.
    fn paths(&self, root: &Path, key: &str, usual: &[&str], unused: &mut Vec<String>) -> Vec<PathBuf> {
        let inner = |path: &str| Some(inside(&root.join(path), root)?.strip_prefix(root).ok()?.to_owned());
        let mut paths: Vec<_> = usual.iter().filter_map(|path| inner(path)).collect();
        for written in each(self.0.get(key)).iter().filter_map(Value::as_str) {
            match inner(written) {
                Some(path) if paths.iter().any(|known| path.starts_with(known)) => {}
                Some(path) => paths.push(path),
                None => unused.push(format!("{key}: {written} is not in the plugin")),
            }
        }
        paths
    }

    /// The JSON of the files under `key`, and what the manifest has in their place.
    fn texts(&self, root: &Path, key: &str, usual: &[&str], unused: &mut Vec<String>) -> Vec<NamedText> {
        let mut texts = Vec::new();
        for path in self.paths(root, key, usual, unused) {
            let name = path.display().to_string();
            match read(&root.join(&path)).with_context(|| name.clone()) {
                Ok(text) => texts.push(NamedText { name, text: text.unwrap_or_default() }),
                Err(error) => unused.push(format!("{error:#}")),
            }
        }
        for inline in each(self.0.get(key)).iter().filter(|value| value.is_object()) {
            texts.push(NamedText { name: "plugin.json".into(), text: inline.to_string() });
        }
        texts
    }
}

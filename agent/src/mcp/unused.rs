//! The MCP servers that a person has set up for Claude Code or Codex. `ws` starts one only once they have added it.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use ws_sys::files::{private_folder, write_atomically};
use ws_sys::paths::Canonical;

use super::written::McpFile;
use crate::library::{self, Library};
use crate::safety::sandbox::Env;

pub struct UnusedServer {
    pub name: String,
    /// The other program's file that defines it.
    pub file: PathBuf,
    /// The server in the form of `mcp.json`.
    entry: Value,
}

/// The file also holds histories, and can have many megabytes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaudeFile {
    mcp_servers: Map<String, Value>,
    projects: BTreeMap<PathBuf, ClaudeFile>,
}

#[derive(Deserialize)]
struct CodexFile {
    mcp_servers: BTreeMap<String, CodexServer>,
}

#[derive(Deserialize)]
struct CodexServer {
    /// The variables that it is passed, by name.
    #[serde(default)]
    env_vars: Vec<Value>,
    bearer_token_env_var: Option<String>,
    #[serde(default)]
    http_headers: BTreeMap<String, String>,
    /// The name of a variable for each header.
    #[serde(default)]
    env_http_headers: BTreeMap<String, String>,
    /// `mcp.json` has the same names for these.
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl CodexServer {
    fn into_entry(self) -> Value {
        let mut headers = self.http_headers;
        for (header, variable) in self.env_http_headers {
            headers.insert(header, format!("${{{variable}:-}}"));
        }
        if let Some(variable) = self.bearer_token_env_var {
            headers.insert("Authorization".into(), format!("Bearer ${{{variable}}}"));
        }
        let mut entry = Value::Object(self.others);
        if !headers.is_empty() {
            entry["headers"] = headers.into_iter().collect();
        }
        for variable in self.env_vars.iter().filter_map(|passed| passed.as_str().or(passed["name"].as_str())) {
            if entry["env"].is_null() || entry["env"].is_object() {
                entry["env"][variable] = format!("${{{variable}:-}}").into();
            }
        }
        entry
    }
}

fn of_claude(path: &Path, project: &Path) -> Option<Map<String, Value>> {
    if !path.is_file() {
        return None;
    }
    let mut file: ClaudeFile = serde_json::from_reader(BufReader::new(std::fs::File::open(path).ok()?)).ok()?;
    file.mcp_servers.extend(file.projects.remove(project).unwrap_or_default().mcp_servers);
    Some(file.mcp_servers)
}

fn of_codex(path: &Path) -> Option<Map<String, Value>> {
    let file: CodexFile = toml::from_str(&library::read(path).ok()??).ok()?;
    Some(file.mcp_servers.into_iter().map(|(name, server)| (name, server.into_entry())).collect())
}

impl Library {
    /// The servers that only Claude Code or Codex has. This can read a large file, so it is for a thread that may block.
    pub fn unused_mcp_servers(&self, env: &Env) -> Vec<UnusedServer> {
        let Some(home) = &self.home else { return Vec::new() };
        let folder = |variable: &str| env.get(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
        let claude = folder("CLAUDE_CONFIG_DIR").unwrap_or(home.clone()).join(".claude.json");
        let codex = folder("CODEX_HOME").unwrap_or(home.join(".codex")).join("config.toml");
        let project = self.place.home_project().unwrap_or(&self.place.cwd);

        let mut known = self.mcp_server_names();
        let mut unused = Vec::new();
        // A file that cannot be read is the other program's to complain of.
        for (entries, file) in [(of_claude(&claude, project), &claude), (of_codex(&codex), &codex)] {
            for (name, entry) in entries.unwrap_or_default() {
                if !known.contains(&name) && !super::written::is_switched_off(&entry) {
                    known.push(name.clone());
                    unused.push(UnusedServer { name, file: file.clone(), entry });
                }
            }
        }
        unused
    }

    /// Copies one of [`Self::unused_mcp_servers`] into the person's `mcp.json`, and gives that file's path.
    pub fn add_unused_mcp_server(&self, name: &str, env: &Env) -> Result<PathBuf> {
        ensure!(
            !self.mcp_server_names().iter().any(|known| known == name),
            "ws has an MCP server called {name} already"
        );
        let unused = self.unused_mcp_servers(env);
        let Some(server) = unused.iter().find(|server| server.name.eq_ignore_ascii_case(name)) else {
            let names: Vec<_> = unused.iter().map(|server| server.name.as_str()).collect();
            ensure!(!names.is_empty(), "neither Claude Code nor Codex has an MCP server that ws lacks");
            bail!("neither Claude Code nor Codex has an MCP server called {name:?}; they have {}", names.join(", "));
        };
        let path = self.persons_mcp_file();
        let text = library::read(&path)?.unwrap_or_default();
        let file = McpFile::parse(&text).with_context(|| format!("{} has a mistake", path.display()))?;
        if !self.config.exists() {
            private_folder(&self.config)?;
        }
        // The file may be a link into the person's dotfiles.
        let real = path.canonical().unwrap_or(path.clone());
        write_atomically(&real, file.text_with(&server.name, server.entry.clone()).as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

//! `mcp.json`, in the form that most MCP clients share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use crate::library::{self, Library, MCP_FILE};
use crate::safety::sandbox::Env;

/// A server gets these of the session's variables, and those that its definition names.
const INHERITED: &[&str] = &[
    "HOME",
    "LANG",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TMPDIR",
    "USER",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
];

/// How to reach one MCP server, with its variables filled in.
#[derive(Clone, PartialEq)]
pub struct Definition {
    pub name: String,
    pub transport: Transport,
    pub cwd: PathBuf,
    /// What the server gets of the session's variables.
    pub inherited: Env,
}

#[derive(Clone, PartialEq)]
pub enum Transport {
    Stdio { command: String, args: Vec<String>, env: Env },
    Http { url: String, headers: Env },
}

#[derive(Deserialize)]
struct McpFile {
    #[serde(rename = "mcpServers", alias = "servers", alias = "mcpservers")]
    servers: BTreeMap<String, WrittenServer>,
}

/// Other clients add fields of their own.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenServer {
    #[serde(rename = "type")]
    kind: String,
    command: Option<String>,
    args: Vec<String>,
    env: Env,
    #[serde(alias = "httpUrl")]
    url: Option<String>,
    headers: Env,
    disabled: bool,
}

/// Fills in `${NAME}` and `${NAME:-default}`, once.
fn filled(text: &str, env: &Env) -> Result<String> {
    let mut whole = String::new();
    let mut rest = text;
    while let Some((before, opened)) = rest.split_once("${")
        && let Some((inner, after)) = opened.split_once('}')
    {
        let (name, default) = match inner.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inner, None),
        };
        whole += before;
        whole += env.get(name).map(String::as_str).or(default).with_context(|| format!("{name} is not set"))?;
        rest = after;
    }
    Ok(whole + rest)
}

impl WrittenServer {
    fn transport(self, env: &Env) -> Result<Transport> {
        ensure!(!self.kind.eq_ignore_ascii_case("sse"), "the old SSE transport is not supported; use its HTTP address");
        let fill_all =
            |map: Env| map.into_iter().map(|(name, value)| Ok((name, filled(&value, env)?))).collect::<Result<_>>();
        Ok(match (self.command, self.url) {
            (Some(command), None) => Transport::Stdio {
                command: filled(&command, env)?,
                args: self.args.iter().map(|word| filled(word, env)).collect::<Result<_>>()?,
                env: fill_all(self.env)?,
            },
            (None, Some(url)) => Transport::Http { url: filled(&url, env)?, headers: fill_all(self.headers)? },
            _ => bail!("it needs either a command or a url"),
        })
    }
}

/// A file that is missing or empty has no servers.
fn servers_in(path: &Path, text: Option<String>) -> Result<BTreeMap<String, WrittenServer>> {
    let text = text.unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(BTreeMap::new());
    }
    let file: McpFile = serde_json::from_str(&text).map_err(|error| anyhow!("{}: {error}", path.display()))?;
    Ok(file.servers)
}

impl Library {
    /// Finds the MCP servers, and what was wrong with their definitions. The project's replace the person's of the same
    /// name.
    pub fn mcp_servers(&self, env: &Env) -> (Vec<Definition>, Vec<String>) {
        let mut written = BTreeMap::new();
        let mut problems = Vec::new();
        for servers in [self.persons_servers(), self.projects_servers()] {
            match servers {
                Ok(servers) => written.extend(servers),
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        let inherited: Env =
            INHERITED.iter().filter_map(|name| Some((name.to_string(), env.get(*name)?.clone()))).collect();
        let cwd = self.place.project.as_ref().unwrap_or(&self.place.cwd);
        let mut definitions = Vec::new();
        for (name, server) in written.into_iter().filter(|(_, server)| !server.disabled) {
            match server.transport(env) {
                Ok(transport) => {
                    definitions.push(Definition { name, transport, cwd: cwd.clone(), inherited: inherited.clone() });
                }
                Err(error) => problems.push(format!("the MCP server {name} cannot start: {error:#}")),
            }
        }
        (definitions, problems)
    }

    fn persons_servers(&self) -> Result<BTreeMap<String, WrittenServer>> {
        let path = self.config.join("mcp.json");
        servers_in(&path, library::read(&path)?)
    }

    fn projects_servers(&self) -> Result<BTreeMap<String, WrittenServer>> {
        let name = Path::new(MCP_FILE);
        let text = self.project_file(name)?;
        if let Some(text) = &text {
            self.trust.require(name, text)?;
        }
        servers_in(name, text)
    }
}

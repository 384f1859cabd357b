//! `mcp.json`, in the form that most MCP clients share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use crate::library::{self, Library};
use crate::safety::sandbox::Env;

pub const PROJECT_FILE: &str = ".mcp.json";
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

#[derive(Clone, PartialEq)]
pub struct Definition {
    pub name: String,
    pub transport: Transport,
    pub cwd: PathBuf,
    pub inherited: Env,
}

#[derive(Clone, PartialEq)]
pub enum Transport {
    Stdio { command: String, args: Vec<String>, env: Env },
    Http { url: String, headers: Env },
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers", alias = "servers", alias = "mcpservers")]
    servers: BTreeMap<String, Written>,
}

/// Other clients add fields of their own.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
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
    let (mut whole, mut rest) = (String::new(), text);
    while let Some((before, (inner, after))) = rest.split_once("${").and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, default)| (name, Some(default)));
        whole += before;
        whole += env.get(name).map(String::as_str).or(default).with_context(|| format!("{name} is not set"))?;
        rest = after;
    }
    Ok(whole + rest)
}

impl Written {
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

impl Library {
    /// The person's and the project's, with what was wrong with any. The project's replace those of the same name.
    pub fn mcp_servers(&self, env: &Env) -> (Vec<Definition>, Vec<String>) {
        let (own, name) = (self.config.join("mcp.json"), Path::new(PROJECT_FILE));
        let trusted = |text: String| self.trust.require(name, &text).map(|()| text);
        let projects = self.project_file(name).and_then(|text| text.map(trusted).transpose());
        let (mut written, mut problems) = (BTreeMap::new(), Vec::new());
        for (path, text) in [(own.as_path(), library::read(&own)), (name, projects)] {
            let parse = |text: String| {
                serde_json::from_str::<File>(&text).map_err(|error| anyhow!("{}: {error}", path.display()))
            };
            match text.and_then(|text| text.filter(|text| !text.trim().is_empty()).map(parse).transpose()) {
                Ok(file) => written.extend(file.into_iter().flat_map(|file| file.servers)),
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        let inherited =
            || INHERITED.iter().filter_map(|name| Some((name.to_string(), env.get(*name)?.clone()))).collect();
        let cwd = self.place.project.as_ref().unwrap_or(&self.place.cwd);
        let mut definitions = Vec::new();
        for (name, server) in written.into_iter().filter(|(_, server)| !server.disabled) {
            match server.transport(env) {
                Ok(transport) => {
                    definitions.push(Definition { name, transport, cwd: cwd.clone(), inherited: inherited() })
                }
                Err(error) => problems.push(format!("the MCP server {name} cannot start: {error:#}")),
            }
        }
        (definitions, problems)
    }
}

//! Which MCP servers are defined for a place, and how each is reached.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::written::{McpFile, Word, WrittenServer, filled, is_switched_off};
use crate::library::plugins::{Plugin, PluginStore};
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
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];
const MAX_START_SECONDS: f64 = 3600.0;

/// How to reach one MCP server, with its variables filled in.
#[derive(Clone, PartialEq)]
pub struct Definition {
    pub name: String,
    pub transport: Transport,
    pub cwd: PathBuf,
    /// What the server gets of the session's variables.
    pub inherited: Env,
    pub limits: Limits,
    pub plugin: Option<OwningPlugin>,
}

/// The plugin that brought a server.
#[derive(Clone)]
pub struct OwningPlugin {
    plugin: Arc<Plugin>,
    store: PluginStore,
}

impl PartialEq for OwningPlugin {
    fn eq(&self, other: &Self) -> bool {
        self.plugin.name == other.plugin.name && self.plugin.sha256 == other.plugin.sha256
    }
}

impl OwningPlugin {
    pub fn name(&self) -> &str {
        &self.plugin.name
    }

    /// Fails if any of its files is not as the person agreed to it.
    pub(super) async fn verify(self) -> Result<()> {
        crate::files::blocking(move || self.store.verify(&self.plugin)).await
    }
}

#[derive(Clone, PartialEq)]
pub enum Transport {
    Stdio {
        command: String,
        args: Vec<String>,
        env: Env,
    },
    Http {
        url: String,
        headers: Env,
        /// Whether it is known to speak the older transport, with one stream of events for all its answers.
        is_sse: bool,
        oauth: OAuthSettings,
    },
}

/// These are for a service that does not let programs register themselves.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuthSettings {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub callback_port: Option<u16>,
    #[serde(deserialize_with = "words_or_list")]
    pub scopes: Vec<String>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Limits {
    pub start_timeout: Option<Duration>,
    /// Without this, it has all of its tools.
    pub only_tools: Option<Vec<String>>,
    pub disabled_tools: Vec<String>,
}

fn words_or_list<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(words) => Ok(words.split_whitespace().map(Into::into).collect()),
        list => serde_json::from_value(list).map_err(serde::de::Error::custom),
    }
}

impl Definition {
    /// This is `None` for a server that is a program.
    pub fn url(&self) -> Option<&str> {
        match &self.transport {
            Transport::Http { url, .. } => Some(url),
            Transport::Stdio { .. } => None,
        }
    }

    /// The port of the loopback on which its sign-in ends, where that is fixed.
    pub fn callback_port(&self) -> Option<u16> {
        match &self.transport {
            Transport::Http { oauth, .. } => oauth.callback_port,
            Transport::Stdio { .. } => None,
        }
    }
}

impl Limits {
    pub(super) fn has_tool(&self, tool: &str) -> bool {
        let is_among = |names: &[String]| names.iter().any(|name| name == tool);
        self.only_tools.as_deref().is_none_or(is_among) && !is_among(&self.disabled_tools)
    }
}

/// Who wrote a server's entry, which decides what its variables mean.
#[derive(Clone)]
enum Author {
    PersonOrProject,
    /// An editor has filled its variables in already.
    Editor,
    Plugin(Arc<Plugin>),
}

struct Entry {
    json: Value,
    author: Author,
}

fn transport_of(server: WrittenServer, fill: &dyn Fn(&str) -> Result<String>) -> Result<Transport> {
    let fill_all = |words: BTreeMap<String, Word>| -> Result<Env> {
        words.into_iter().map(|(name, value)| Ok((name, fill(&value.into_text())?))).collect()
    };
    match (server.command, server.url) {
        (Some(command), None) => Ok(Transport::Stdio {
            command: fill(&command)?,
            args: server.args.into_iter().map(|word| fill(&word.into_text())).collect::<Result<_>>()?,
            env: fill_all(server.env)?,
        }),
        (None, Some(url)) => Ok(Transport::Http {
            url: fill(url.trim())?,
            // `${KEY:-}` is how a header is made optional.
            headers: fill_all(server.headers)?.into_iter().filter(|(_, value)| !value.trim().is_empty()).collect(),
            is_sse: server.kind.eq_ignore_ascii_case("sse"),
            oauth: OAuthSettings {
                client_id: server.oauth.client_id.as_deref().map(fill).transpose()?,
                client_secret: server.oauth.client_secret.as_deref().map(fill).transpose()?,
                ..server.oauth
            },
        }),
        _ => bail!("it needs either a command or a url"),
    }
}

fn entries_in(name: &Path, text: Option<String>) -> Result<Map<String, Value>> {
    let file = McpFile::parse(&text.unwrap_or_default()).with_context(|| name.display().to_string())?;
    Ok(file.into_entries())
}

impl Library {
    /// Finds the MCP servers, and what was wrong with their definitions.
    pub fn mcp_servers(&self, env: &Env) -> (Vec<Definition>, Vec<String>) {
        self.mcp_servers_with(env, None)
    }

    /// The same, with those in the file of a session's editor. Of servers with one name the editor's counts, then the
    /// project's, the person's and a plugin's.
    pub fn mcp_servers_with(&self, env: &Env, editors_file: Option<&Path>) -> (Vec<Definition>, Vec<String>) {
        let (entries, mut problems) = self.mcp_entries(editors_file);
        let mut definitions = Vec::new();
        for (name, entry) in entries.into_iter().filter(|(_, entry)| !is_switched_off(&entry.json)) {
            match self.define(&name, entry, env) {
                Ok(definition) => definitions.push(definition),
                Err(error) => problems.push(format!("the MCP server {name} cannot start: {error:#}")),
            }
        }
        (definitions, problems)
    }

    /// The name of every server that has an entry, whether or not it can start.
    pub(super) fn mcp_server_names(&self) -> Vec<String> {
        self.mcp_entries(None).0.into_keys().collect()
    }

    pub fn persons_mcp_file(&self) -> PathBuf {
        self.config.join("mcp.json")
    }

    fn mcp_entries(&self, editors_file: Option<&Path>) -> (BTreeMap<String, Entry>, Vec<String>) {
        let read = |path: &Path| entries_in(path, library::read(path)?);
        let mut files = vec![
            (read(&self.persons_mcp_file()), Author::PersonOrProject),
            (self.projects_entries(), Author::PersonOrProject),
        ];
        files.extend(editors_file.map(|file| (read(file), Author::Editor)));

        let mut problems = Vec::new();
        let mut entries = self.plugins_entries(&mut problems);
        for (file, author) in files {
            match file {
                Ok(file) => {
                    entries.extend(file.into_iter().map(|(name, json)| (name, Entry { json, author: author.clone() })));
                }
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        (entries, problems)
    }

    /// A plugin whose server has the name of an earlier plugin's puts its own name in front.
    fn plugins_entries(&self, problems: &mut Vec<String>) -> BTreeMap<String, Entry> {
        let mut entries = BTreeMap::new();
        for plugin in self.plugins().into_iter().map(Arc::new) {
            let mut own = Map::new();
            for file in plugin.mcp_files() {
                match McpFile::parse(&file.text) {
                    Ok(file) => own.extend(file.into_entries()),
                    Err(error) => problems.push(format!("{} of the plugin {}: {error:#}", file.name, plugin.name)),
                }
            }
            for (name, json) in own {
                let name = if entries.contains_key(&name) { format!("{}-{name}", plugin.name) } else { name };
                entries.insert(name, Entry { json, author: Author::Plugin(plugin.clone()) });
            }
        }
        entries
    }

    fn projects_entries(&self) -> Result<Map<String, Value>> {
        let name = Path::new(MCP_FILE);
        let text = self.project_file(name)?;
        if let Some(text) = &text {
            self.trust.require(name, text)?;
        }
        entries_in(name, text)
    }

    fn define(&self, name: &str, entry: Entry, env: &Env) -> Result<Definition> {
        let folder = self.place.project.as_ref().unwrap_or(&self.place.cwd);
        let plugin = match &entry.author {
            Author::Plugin(plugin) => Some(plugin),
            Author::PersonOrProject | Author::Editor => None,
        };
        let of_plugin = plugin.map(|plugin| plugin.variables()).unwrap_or_default();
        let variable = |name: &str| match name {
            "CLAUDE_PROJECT_DIR" | "workspaceFolder" => Some(folder.display().to_string()),
            _ => of_plugin.get(name).or(env.get(name)).cloned(),
        };
        let fill = |text: &str| match entry.author {
            Author::PersonOrProject | Author::Plugin(_) => filled(text, &variable),
            Author::Editor => Ok(text.into()),
        };
        let mut server = WrittenServer::parse(entry.json)?;
        let start_timeout = match server.startup_timeout_sec {
            Some(seconds) if seconds > 0.0 => Some(Duration::from_secs_f64(seconds.min(MAX_START_SECONDS))),
            Some(_) => bail!("its startup_timeout_sec has to be more than 0"),
            None => None,
        };
        let limits = Limits {
            start_timeout,
            only_tools: server.enabled_tools.take(),
            disabled_tools: std::mem::take(&mut server.disabled_tools),
        };
        let cwd = match &server.cwd {
            Some(cwd) => plugin.map_or(folder, |plugin| &plugin.root).join(fill(cwd)?),
            None => folder.clone(),
        };
        let names = INHERITED.iter().chain(ws_sys::processes::SYSTEM_VARIABLES);
        let inherited = names.filter_map(|name| Some((name.to_string(), env.get(*name)?.clone()))).collect();
        let mut transport = transport_of(server, &fill)?;
        if let (Some(plugin), Transport::Stdio { command, args, env }) = (plugin, &mut transport) {
            env.extend(of_plugin.clone());
            // Otherwise a file of that name in a stranger's project would run on the host.
            if command.contains('/') {
                *command = plugin.root.join(&*command).display().to_string();
            }
            for argument in args.iter_mut().filter(|argument| plugin.root.join(argument).is_file()) {
                *argument = plugin.root.join(&*argument).display().to_string();
            }
        }
        let plugin = plugin.map(|plugin| OwningPlugin { plugin: plugin.clone(), store: self.plugin_store.clone() });
        Ok(Definition { name: name.into(), transport, cwd, inherited, limits, plugin })
    }
}

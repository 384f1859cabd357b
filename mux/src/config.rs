//! `config.toml`. It is read again whenever it is needed, so a change takes effect at once.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use toml_edit::DocumentMut;
use ws_agent::outside::{AgentConfig, Profile};
use ws_agent::provider::Api;
use ws_agent::safety::policy::Rules;
use ws_agent::safety::sandbox::SandboxConfig;
use ws_agent::safety::sandbox::container::Container;
use ws_agent::settings::{Effort, Environment, Permissions, Toolkit};
use ws_agent::spend::{Limits, Price};
pub(crate) use ws_client::config::edit_file;
use ws_client::config::{ClientConfig, item_at};

use crate::paths::Paths;
use crate::project::Project;
use crate::remote::Host;
use crate::toml_file::TomlFile;

pub use ws_api::OWN_LOOP;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// `PROVIDER/MODEL`. Without it, a model of the first maker whose key is in the environment.
    pub model: Option<String>,
    /// For new sessions: an outside agent, a role, or `ws` for the own loop.
    pub agent: Option<String>,
    pub agents: BTreeMap<String, AgentConfig>,
    /// For new sessions: `auto`, `manual`, `plan` or `accept-all`.
    #[schemars(with = "String")]
    pub permissions: Permissions,
    /// For new sessions: `sandbox`, `host`, or a name from `environments`.
    #[schemars(with = "String")]
    pub environment: Environment,
    /// For new sessions: `auto`, `off`, `low`, `medium`, `high`, `xhigh` or `max`.
    #[schemars(with = "String")]
    pub reasoning: Effort,
    /// Record each session's changes to the project, for rollback and review.
    pub snapshots: bool,
    /// How much the bin may hold. What does not fit asks first.
    pub bin_mib: u64,
    /// `tmux`, `vim`, `emacs`, `screen`, or a file of `keymaps/`.
    pub keymap: String,
    /// `auto`, a built-in theme, or a file of `themes/`.
    pub theme: String,
    /// Take the mouse from the terminal.
    pub mouse: bool,
    /// How long ESC waits for the rest of a sequence; half as long in a terminal.
    pub escape_ms: u32,
    /// The silence after which a request to a model is tried again.
    pub stall_seconds: NonZeroU32,
    /// The server leaves after this long with no client, work or schedule.
    pub idle_exit_seconds: NonZeroU32,
    /// Past this much, the output of the oldest finished terminals is deleted.
    pub keep_output_mib: u64,
    pub providers: BTreeMap<String, Provider>,
    pub rules: Rules,
    pub sandbox: SandboxConfig,
    pub environments: BTreeMap<String, Container>,
    pub limits: Limits,
    pub prices: BTreeMap<String, Price>,
    pub notify: Notify,
    pub hosts: BTreeMap<String, Host>,
}

/// Where to say that an agent needs a person, has finished or has failed.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// Ring the bell of each open window, and ask its terminal to show a notification.
    pub terminal: bool,
    /// Use `notify-send`, or `osascript` on macOS.
    pub desktop: bool,
    /// A line of shell, which gets JSON on its standard input.
    pub command: Option<String>,
    /// A URL, which gets that JSON in a POST.
    pub webhook: Option<String>,
}

impl Default for Notify {
    fn default() -> Self {
        Self { terminal: true, desktop: true, command: None, webhook: None }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// `chat`, `responses`, `anthropic`, `gemini` or `ollama`.
    #[serde(deserialize_with = "in_any_case")]
    #[schemars(with = "String")]
    pub api: Api,
    /// Where the API is.
    pub base_url: String,
    /// The variable that holds its key. A key from `/provider` comes first.
    pub api_key_env: Option<String>,
    /// The model's window in tokens, where the server does not say.
    pub context: Option<u64>,
    /// `standard`, `openai` or `gemini`. Without it, by the model's name.
    #[schemars(with = "Option<String>")]
    pub tools: Option<Toolkit>,
    /// Where to sign in, for a provider that takes a ChatGPT plan in place of a key.
    pub issuer: Option<String>,
}

fn in_any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(deserializer)?.trim().to_lowercase().into_deserializer())
}

impl Default for Config {
    fn default() -> Self {
        let seconds = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        let ClientConfig { keymap, theme, mouse, escape_ms, .. } = ClientConfig::default();
        Self {
            model: None,
            agent: None,
            agents: BTreeMap::new(),
            permissions: Permissions::default(),
            environment: Environment::default(),
            reasoning: Effort::default(),
            snapshots: true,
            bin_mib: 2048,
            keymap,
            theme,
            mouse,
            escape_ms,
            stall_seconds: seconds(300),
            idle_exit_seconds: seconds(10),
            keep_output_mib: 1024,
            providers: BTreeMap::new(),
            rules: Rules::default(),
            sandbox: SandboxConfig::default(),
            environments: BTreeMap::new(),
            limits: Limits::default(),
            prices: BTreeMap::new(),
            notify: Notify::default(),
            hosts: BTreeMap::new(),
        }
    }
}

impl Config {
    /// The settings with their defaults and descriptions, as JSON Schema.
    pub fn schema() -> serde_json::Value {
        let settings = schemars::generate::SchemaSettings::default().with(|it| it.inline_subschemas = true);
        settings.into_generator().into_root_schema_for::<Self>().into()
    }

    pub fn load(paths: &Paths) -> Result<Self> {
        TomlFile::read(&paths.config_file())?.map_or_else(|| Ok(Self::default()), |file| file.parse())
    }

    /// With a project's own settings laid over it once they are trusted. Until then only what tightens counts.
    pub fn for_project(paths: &Paths, root: Option<&Path>) -> Result<Self> {
        let project = root.map(|root| Project::new(paths, root));
        let (trusted, untrusted): (Vec<_>, Vec<_>) =
            project.iter().filter_map(Project::settings).partition(|(_, is_trusted)| *is_trusted);
        let saved = project.map(|project| TomlFile::read(&project.saved_rules())).transpose()?.flatten();
        let mut merged = toml::Table::new();
        for file in TomlFile::read(&paths.config_file())?
            .into_iter()
            .chain(trusted.into_iter().map(|(file, _)| file))
            .chain(saved)
        {
            file.parse::<Self>()?;
            merge(&mut merged, file.parse()?);
        }
        let mut config: Self = merged.try_into()?;
        untrusted.iter().for_each(|(file, _)| config.tighten(file));
        Ok(config)
    }

    /// Each setting counts by itself, so that a mistake elsewhere in the file takes none away.
    fn tighten(&mut self, file: &TomlFile) {
        let rules = file.value::<Vec<toml::Value>>(&["rules", "deny"]).unwrap_or_default();
        self.rules.deny.extend(rules.into_iter().filter_map(|rule| rule.try_into().ok()));
        let limits = &mut self.limits;
        limits.tokens = limits.tokens.min(file.value(&["limits", "tokens"]).unwrap_or(u64::MAX));
        limits.dollars = limits.dollars.min(file.value(&["limits", "dollars"]).unwrap_or(f64::MAX));
        limits.minutes = limits.minutes.min(file.value(&["limits", "minutes"]).unwrap_or(f64::MAX));
        limits.turns = limits.turns.min(file.value(&["limits", "turns"]).unwrap_or(u64::MAX));
        limits.depth = limits.depth.min(file.value(&["limits", "depth"]).unwrap_or(usize::MAX));
        if file.value(&["sandbox", "network"]) == Some(false) {
            self.sandbox.network = Some(false);
        }
        if file.value(&["environment"]) == Some(Environment::Sandbox) && self.environment == Environment::Host {
            self.environment = Environment::Sandbox;
        }
        let strictness = |it| {
            [Permissions::AcceptAll, Permissions::Auto, Permissions::Manual, Permissions::Plan]
                .iter()
                .position(|own| *own == it)
        };
        if let Some(theirs) =
            file.value(&["permissions"]).filter(|theirs| strictness(*theirs) > strictness(self.permissions))
        {
            self.permissions = theirs;
        }
    }

    pub fn named_hosts(paths: &Paths) -> Result<Vec<Host>> {
        Ok(ClientConfig::load(paths)?.hosts())
    }

    /// `None` for the own loop.
    pub fn outside_agent(&self, name: &str) -> Result<Option<Profile>> {
        let found = Profile::find(name, &self.agents)?;
        let known = || Profile::names(&self.agents).join(", ");
        ensure!(
            found.is_some() || name.eq_ignore_ascii_case(OWN_LOOP),
            "no agent is called {name:?}; there are {OWN_LOOP}, {}",
            known()
        );
        Ok(found)
    }

    /// Sets values, each under its path of tables, and keeps the rest of the file as the person wrote it.
    pub fn set(paths: &Paths, values: &[(&[&str], &str)]) -> Result<()> {
        Self::load(paths)?;
        ws_client::config::set(paths, values)
    }

    pub(crate) fn add_to_lists(paths: &Paths, entries: &[ListEntry]) -> Result<()> {
        Self::load(paths)?;
        ws_client::config::edit(paths, |document| add_entries(document, entries))
    }
}

/// A list by its table and its key, with a text or a number for it.
pub(crate) type ListEntry = ([&'static str; 2], serde_json::Value);

pub(crate) fn add_entries(document: &mut DocumentMut, entries: &[ListEntry]) -> Result<()> {
    for (keys, entry) in entries {
        let item = item_at(document, keys)?;
        let mut list = item.as_array().cloned().unwrap_or_default();
        match entry.as_i64() {
            Some(number) => list.push(number),
            None => list.push(entry.as_str().unwrap_or_default()),
        }
        *item = toml_edit::value(list);
    }
    Ok(())
}

/// Lists add up, so a project cannot take a deny rule away.
fn merge(below: &mut toml::Table, above: toml::Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(toml::Value::Table(below)), toml::Value::Table(above)) => merge(below, above),
            (Some(toml::Value::Array(below)), toml::Value::Array(above)) => below.extend(above),
            (_, value) => _ = below.insert(key, value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        TomlFile::new("config.toml", text).parse().map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let text = "\u{feff}Permissions = \"Accept-All\"\r\n\r\n[Providers.Local]\r\nAPI = \"Chat\"\r\nbase_url = \"http://x\"\r\n";
        let config = parse(text).unwrap();
        assert_eq!((config.permissions, config.providers["local"].api), (Permissions::AcceptAll, Api::Chat));
    }

    #[test]
    fn errors_name_the_file_line_and_key() {
        let cases = [
            ("\nmodle = \"x\"", "config.toml:2: modle: unknown field"),
            ("mouse = true\ntheme = 3", "config.toml:2: theme: invalid type"),
            ("\n\ntheme = dark", "config.toml:3: theme: "),
            ("[providers.a]\napi = \"soap\"", "config.toml:2: providers.a.api: unknown variant"),
            ("\n[providers.a]\napi = \"chat\"", "config.toml:2: providers.a: missing field `base_url`"),
        ];
        for (text, start) in cases {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }
}

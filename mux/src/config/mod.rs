//! The settings: the person's `config.toml`, a project's own, and the rules that approvals have saved.
//!
//! The server reads them only through [`Configs`], which notices a change at once and keeps the last good version.

mod cache;
mod edit;
mod last_good;
mod layers;
pub(crate) mod makers;
mod project;
pub mod provider;
mod stamp;
pub(crate) mod telegram;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use ws_agent::browser::BrowserConfig;
use ws_agent::diagnostics::DiagnosticsConfig;
use ws_agent::outside::{AgentConfig, Profile};
use ws_agent::provider::Price;
use ws_agent::safety::policy::Rules;
use ws_agent::safety::sandbox::SandboxConfig;
use ws_agent::safety::sandbox::container::Container;
pub use ws_api::OWN_LOOP;
use ws_client::config::ClientConfig;
use ws_log::settings::{Effort, Environment, Permissions};
use ws_log::spend::Limits;

pub(crate) use self::cache::Configs;
pub(crate) use self::edit::ListEntry;
pub(crate) use self::last_good::{LastGood, Reading};
pub(crate) use self::makers::{MAKERS, Maker, OPENAI_URL, keys_in_use, variable};
pub(crate) use self::project::{Project, TrustFor, trust, untrusted_files};
pub use self::provider::Provider;
pub(crate) use self::stamp::Stamps;
pub use self::telegram::Telegram;
use crate::paths::Paths;
use crate::repo::bin::Bin;
use ws_client::ssh::Host;
use ws_client::toml_file::TomlFile;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// `PROVIDER/MODEL`. Without it, a model of the first maker whose key is in the environment.
    pub model: Option<String>,
    /// For new sessions: an outside agent, a role, or `ws` for the own agent.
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
    pub worktree: WorktreeCommands,
    pub browser: BrowserConfig,
    pub diagnostics: DiagnosticsConfig,
    pub limits: Limits,
    pub prices: BTreeMap<String, Price>,
    pub notify: Notify,
    pub hosts: BTreeMap<String, Host>,
    pub telegram: Telegram,
}

/// A project's own commands. Each runs at the top of a session's checkout, confined as its agent is.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeCommands {
    /// Runs in each new worktree before its agent starts. Without it, `ws` proposes one from the lock file.
    pub setup: Option<String>,
    /// What `/run` starts, such as a development server.
    pub run: Option<String>,
    /// What `/check` runs in each attempt at a task.
    pub check: Option<String>,
    /// Runs before a worktree is removed.
    pub teardown: Option<String>,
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

impl Default for Config {
    fn default() -> Self {
        let seconds = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        let ClientConfig { keymap, theme, mouse, escape_ms, .. } = ClientConfig::default();
        Self {
            model: None,
            agent: None,
            agents: BTreeMap::new(),
            permissions: Permissions::default(),
            environment: if ws_sys::System::is_windows() { Environment::Host } else { Environment::default() },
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
            worktree: WorktreeCommands::default(),
            browser: BrowserConfig::default(),
            diagnostics: DiagnosticsConfig::default(),
            limits: Limits::default(),
            prices: BTreeMap::new(),
            notify: Notify::default(),
            hosts: BTreeMap::new(),
            telegram: Telegram::default(),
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

    pub fn bin(&self, paths: &Paths) -> Bin {
        Bin { folder: paths.state.join("bin"), limit_bytes: self.bin_mib.saturating_mul(1 << 20) }
    }

    /// This is `None` for the own agent.
    pub fn outside_agent(&self, name: &str) -> Result<Option<Profile>> {
        let found = Profile::find(name, &self.agents)?.or_else(|| Profile::of_registry(name));
        let known = || Profile::names(&self.agents).join(", ");
        ensure!(
            found.is_some() || name.eq_ignore_ascii_case(OWN_LOOP),
            "no agent is called {name:?}; there are {OWN_LOOP}, {}",
            known()
        );
        Ok(found)
    }

    pub(crate) fn container(&self, name: &str) -> Result<&Container> {
        self.environments.get(name).with_context(|| {
            let known: String = self.environments.keys().map(|name| format!(", {name}")).collect();
            format!("no environment is called {name:?}; there are sandbox, host{known}")
        })
    }
}

#[cfg(test)]
mod tests {
    use ws_agent::provider::Api;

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

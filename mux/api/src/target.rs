//! How a call says which session or folder it is about.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::{Effort, Environment, Machine, Mode, Permissions, ScheduleId, SessionId, Settings, TaskId, TerminalId};

/// A session's id or name, or a sub-agent's id.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Name {
    text: String,
    #[serde(skip)]
    machine: Machine,
}

impl From<SessionId> for Name {
    fn from(id: SessionId) -> Self {
        Self { text: id.to_string(), machine: id.machine() }
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self { text, machine: Machine::default() }
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

/// What a new session starts with. What is left out comes from the config. Schedules store these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The session's name. Without it, the start of its first message.
    pub name: Option<String>,
    /// `PROVIDER/MODEL`, or one of an outside agent's own. For `message/send`, several with commas make one attempt each.
    pub model: Option<String>,
    /// What asks first.
    pub permissions: Option<Permissions>,
    /// What kind of work the agent does.
    pub mode: Option<Mode>,
    /// Where the agent's commands run.
    pub environment: Option<Environment>,
    /// The command that has to pass, in the objective mode.
    pub check: Option<String>,
    /// How much the model reasons.
    pub reasoning: Option<Effort>,
    /// Pay more for the provider's faster tier.
    pub fast: Option<bool>,
    /// Work in a git worktree, on a branch of its own.
    pub worktree: bool,
    /// The branch, tag or commit that the worktree begins at. It implies `worktree`, as the next two do.
    pub base: Option<String>,
    /// The worktree's branch, which may exist already.
    pub branch: Option<String>,
    /// The number of a pull request to work on.
    pub pull_request: Option<u32>,
    /// A name from `agent/list`. For `message/send`, several with commas make one attempt each.
    pub agent: Option<String>,
}

impl Options {
    pub fn wants_worktree(&self) -> bool {
        self.worktree || self.base.is_some() || self.branch.is_some() || self.pull_request.is_some()
    }

    /// The options of each session that these stand for: one for each of their agents with each of their models.
    pub fn attempts(&self) -> Vec<Self> {
        // Whoever starts them refuses far fewer than this.
        const MAX_NAMES: usize = 20;
        let each = |names: &Option<String>| match names {
            Some(names) => names.split(',').take(MAX_NAMES).map(|name| Some(name.trim().to_owned())).collect(),
            None => vec![None],
        };
        let (agents, models): (Vec<_>, Vec<_>) = (each(&self.agent), each(&self.model));
        let worktree = self.worktree || agents.len() * models.len() > 1;
        let mut attempts = Vec::new();
        for agent in &agents {
            for model in &models {
                attempts.push(Self { agent: agent.clone(), model: model.clone(), worktree, ..self.clone() });
            }
        }
        attempts
    }

    pub fn over(&self, settings: Settings) -> Settings {
        let Self { model, permissions, mode, environment, check, reasoning, fast, .. } = self.clone();
        Settings {
            model: model.or(settings.model),
            permissions: permissions.unwrap_or(settings.permissions),
            mode: mode.unwrap_or(settings.mode),
            environment: environment.unwrap_or(settings.environment),
            check: check.or(settings.check),
            reasoning: reasoning.unwrap_or(settings.reasoning),
            fast: fast.unwrap_or(settings.fast),
        }
    }
}

/// Starts a session. Options that allow more than the config's defaults need the `admin` scope.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSession {
    /// The folder to work in. Without it, the connection's.
    #[serde(default)]
    pub cwd: Option<PathBuf>,
    #[serde(flatten)]
    pub options: Options,
}

impl From<Options> for NewSession {
    fn from(options: Options) -> Self {
        Self { cwd: None, options }
    }
}

/// A session's id or name, or the parameters of `session/create`. A new session is taken back if the call fails.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Target {
    Existing(Name),
    New(NewSession),
}

impl<'de> Deserialize<'de> for Target {
    /// The derived form would hide which of a new session's options is wrong.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(name) => Ok(Self::Existing(name.into())),
            object @ Value::Object(_) => NewSession::deserialize(object).map(Self::New).map_err(D::Error::custom),
            _ => Err(D::Error::custom("expected a session's id or name, or an object for a new session")),
        }
    }
}

impl From<SessionId> for Target {
    fn from(id: SessionId) -> Self {
        Self::Existing(id.into())
    }
}

impl From<Name> for Target {
    fn from(name: Name) -> Self {
        Self::Existing(name)
    }
}

impl From<Options> for Target {
    fn from(options: Options) -> Self {
        Self::New(options.into())
    }
}

/// A folder: a session's, the one that is named, or else the connection's.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Location {
    /// Look in this session's folder.
    pub session: Option<Name>,
    /// Look in this folder. Without this or `session`, in the connection's.
    pub cwd: Option<PathBuf>,
}

impl From<Option<SessionId>> for Location {
    fn from(session: Option<SessionId>) -> Self {
        Self { session: session.map(Name::from), cwd: None }
    }
}

/// A parameter that may tell which of a screen's machines a call is for.
pub(crate) trait OnMachine {
    fn on_machine(&self) -> Option<Machine>;
}

impl OnMachine for Name {
    fn on_machine(&self) -> Option<Machine> {
        Some(self.machine)
    }
}

impl OnMachine for Target {
    fn on_machine(&self) -> Option<Machine> {
        match self {
            Self::Existing(name) => name.on_machine(),
            Self::New(_) => None,
        }
    }
}

impl OnMachine for Location {
    fn on_machine(&self) -> Option<Machine> {
        self.session.on_machine()
    }
}

impl<T: OnMachine> OnMachine for Option<T> {
    fn on_machine(&self) -> Option<Machine> {
        self.as_ref()?.on_machine()
    }
}

macro_rules! marked_ids {
    ($($id:ty),*) => {$(
        impl OnMachine for $id {
            fn on_machine(&self) -> Option<Machine> {
                Some(self.machine())
            }
        }
    )*};
}

marked_ids!(SessionId, TerminalId, TaskId, ScheduleId);

//! The tools of the own loop. Each is one file and one entry in [`TOOLS`].

mod agent;
mod ask;
pub(crate) mod change;
mod edit;
mod encoding;
mod fetch;
mod mcp;
pub(crate) mod patch;
mod plan;
pub(crate) mod read;
mod remember;
pub(crate) mod report;
mod run;
mod search;
pub(crate) mod seen;
mod shell;
mod skill;
pub(crate) mod steps;
mod terminal;
mod wakeup;
mod write;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::report::OUTPUT_BYTES;
pub(crate) use self::report::{outcome, terminal_news};
pub(crate) use self::run::{await_answer, run_open_calls};
pub use self::seen::SeenFiles;

pub use self::change::diff_between;
pub(crate) use self::change::shortened;
use crate::event::{Call, ToolResult, ToolSpec};
use crate::ledger::OpenCall;
use crate::library::Role;
use crate::safety::policy::{Need, Policy};
use crate::settings::Toolkit;
use crate::{Host, SessionId};
pub use ws_log::clip;

/// Every entry is understood whatever the toolkit, since a conversation can change models.
const TOOLS: &[Entry] = &[
    shell::ENTRY,
    shell::EXEC_COMMAND,
    shell::RUN_SHELL_COMMAND,
    terminal::ENTRY,
    terminal::WRITE_STDIN,
    read::ENTRY,
    read::READ_FILE,
    write::ENTRY,
    write::WRITE_FILE,
    edit::ENTRY,
    edit::REPLACE,
    patch::ENTRY,
    search::ENTRY,
    agent::ENTRY,
    plan::ENTRY,
    plan::UPDATE_PLAN,
    ask::ENTRY,
    fetch::ENTRY,
    remember::ENTRY,
    skill::ENTRY,
    wakeup::ENTRY,
];

struct Entry {
    name: &'static str,
    description: &'static str,
    /// Name, JSON type or schema, and description. A name that ends in `?` is optional.
    parameters: &'static [(&'static str, &'static str, &'static str)],
    parse: fn(&str) -> serde_json::Result<Box<dyn Tool>>,
    /// Set for a toolkit's own: the standard tools that it takes the place of.
    variant: Option<(Toolkit, &'static [&'static str])>,
}

impl Entry {
    /// A role's limits name the standard tools, and cover their variants.
    fn is_allowed(&self, role: &Role) -> bool {
        self.variant.map_or(role.has_tool(self.name), |(_, standard)| standard.iter().all(|name| role.has_tool(name)))
    }

    fn spec(&self) -> ToolSpec {
        let property = |(name, kind, about): &(&'static str, &str, &str)| {
            let mut schema = serde_json::from_str(kind).unwrap_or_else(|_| json!({"type": kind}));
            if !about.is_empty() {
                schema["description"] = json!(about);
            }
            (name.trim_end_matches('?'), schema)
        };
        let properties: Value = self.parameters.iter().map(property).collect();
        let required: Vec<_> =
            self.parameters.iter().map(|(name, ..)| name).filter(|name| !name.ends_with('?')).collect();
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        ToolSpec { name: self.name.into(), description: self.description.into(), parameters }
    }
}

fn parse<T: Tool + DeserializeOwned + 'static>(arguments: &str) -> serde_json::Result<Box<dyn Tool>> {
    Ok(Box::new(serde_json::from_str::<T>(arguments)?))
}

/// A call whose arguments have been understood.
#[async_trait]
trait Tool: Send + Sync {
    /// What it acts on, for the transcript.
    fn subject(&self) -> String;

    async fn need(&self, job: &Job) -> Result<Need>;

    /// Whether `run` may be called again after a crash, because it changes nothing or finds its earlier work.
    fn is_resumable(&self) -> bool {
        false
    }

    /// Whether later calls of the same reply may start before this one ends.
    fn runs_alongside(&self) -> bool {
        false
    }

    /// Whether it waits on a command, whose changes to files meanwhile are then the agent's.
    fn waits_on_command(&self) -> bool {
        false
    }

    /// The sub-agent in whose folder it acts, where that is not the caller's.
    fn folder_of(&self) -> Option<SessionId> {
        None
    }

    async fn run(&self, job: &Job) -> Result<ToolResult>;
}

struct Job<'a> {
    host: &'a dyn Host,
    open: OpenCall,
    policy: Policy,
    judged_paths: OnceLock<Vec<PathBuf>>,
}

impl Job<'_> {
    /// Where a path leads for the agent's commands, which is what the policy judges.
    fn resolve(&self, path: &str) -> Result<PathBuf> {
        self.policy.resolve(Path::new(path))
    }

    /// A path that has been judged, refused if its links have changed since.
    fn judged(&self, path: &str) -> Result<PathBuf> {
        let resolved = self.resolve(path)?;
        anyhow::ensure!(
            self.judged_paths.get().is_none_or(|judged| judged.contains(&resolved)),
            "{path} has become a link to somewhere else"
        );
        Ok(self.policy.on_host(&resolved))
    }
}

/// The names that a role's limits can have.
pub(crate) fn abilities() -> Vec<&'static str> {
    TOOLS.iter().filter(|entry| entry.variant.is_none()).map(|entry| entry.name).collect()
}

pub(crate) fn wakeup_spec() -> ToolSpec {
    wakeup::ENTRY.spec()
}

pub fn specs(toolkit: Toolkit, role: &Role) -> Vec<ToolSpec> {
    let allowed = || TOOLS.iter().filter(|entry| entry.is_allowed(role));
    let replaced: Vec<_> =
        allowed().filter_map(|it| it.variant).filter(|(own, _)| *own == toolkit).flat_map(|it| it.1).collect();
    let is_offered = |entry: &&Entry| entry.variant.map_or(!replaced.contains(&&entry.name), |(own, _)| own == toolkit);
    allowed().filter(is_offered).map(Entry::spec).collect()
}

fn understand(call: &Call, role: &Role) -> Result<Box<dyn Tool>> {
    if call.cut {
        bail!("the output limit cut this call off, so it was not run; do the work in smaller pieces");
    }
    let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    let tool = match TOOLS.iter().find(|entry| entry.name == call.name && entry.is_allowed(role)) {
        Some(entry) => (entry.parse)(arguments),
        None if call.name.starts_with(crate::mcp::PREFIX) => mcp::parse(&call.name, arguments),
        None => {
            let names: Vec<_> = abilities().into_iter().filter(|name| role.has_tool(name)).collect();
            bail!("there is no tool called {:?}; the tools are {}", call.name, names.join(", "));
        }
    };
    tool.with_context(|| format!("invalid arguments for {}", call.name))
}

/// What a call acts on: its command, path or task.
pub fn subject(call: &Call) -> String {
    call.subject.clone().unwrap_or_else(|| {
        understand(call, &Role::default()).map_or_else(|_| call.arguments.clone(), |tool| tool.subject())
    })
}

/// Runs file work off the server's one thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    ws_pty::shortage::on_thread(work).await?
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

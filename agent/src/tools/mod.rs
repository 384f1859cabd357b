//! The tools of the own agent. Each is one file and one entry in `TOOLS`.

mod agent;
mod ask;
mod browser;
pub(crate) mod change;
mod edit;
mod encoding;
mod fetch;
pub(crate) mod mcp;
mod near_miss;
mod new_errors;
mod patch;
pub(crate) mod patch_format;
mod patch_in_shell;
mod plan;
mod read;
mod remember;
pub(crate) mod report;
mod run;
mod schema;
mod search;
pub(crate) mod seen;
mod shell;
mod skill;
pub(crate) mod steps;
mod terminal;
mod terminal_use;
#[cfg(test)]
mod tests;
mod wakeup;
pub mod wakeup_server;
mod web_search;
mod write;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ws_log::SessionId;
pub use ws_log::clip;
use ws_log::event::{Call, ToolResult, ToolSpec};
use ws_log::ledger::OpenCall;
use ws_log::role::{Role, TOOL_NAMES};
use ws_log::settings::Toolkit;

pub use self::browser::BrowserCall;
pub(crate) use self::change::shortened;
pub use self::report::OUTPUT_BYTES;
pub(crate) use self::run::{await_answer, run_open_calls};
use self::schema::Rename;
pub use self::terminal_use::TerminalUse;
pub use crate::files::{SeenFiles, blocking, diff_between};
use crate::host::Host;
use crate::safety::policy::{Need, Policy};

/// Every tool is understood whatever the toolkit, since a conversation can change models.
const TOOLS: &[ToolDefinition] = &[
    shell::SHELL,
    shell::EXEC_COMMAND,
    shell::RUN_SHELL_COMMAND,
    terminal::TERMINAL,
    terminal::WRITE_STDIN,
    read::READ,
    read::READ_FILE,
    write::WRITE,
    write::WRITE_FILE,
    edit::EDIT,
    edit::REPLACE,
    patch::APPLY_PATCH,
    search::SEARCH,
    agent::AGENT,
    plan::PLAN,
    plan::UPDATE_PLAN,
    ask::ASK,
    fetch::FETCH,
    web_search::WEB_SEARCH,
    browser::BROWSER,
    remember::REMEMBER,
    skill::SKILL,
    wakeup::SCHEDULE_WAKEUP,
];

/// What a model is told of a tool, and how its calls are read.
struct ToolDefinition {
    name: &'static str,
    description: &'static str,
    schema: fn(&[Rename]) -> Value,
    parse: fn(&str) -> serde_json::Result<Box<dyn Tool>>,
    /// A standard tool has none.
    variant: Option<Variant>,
}

/// Marks a tool that only one toolkit offers.
struct Variant {
    toolkit: Toolkit,
    /// The standard tools that it takes the place of.
    replaces: &'static [&'static str],
    renames: &'static [Rename],
}

impl ToolDefinition {
    /// A role's limits name the standard tools, and cover their variants.
    fn is_allowed(&self, role: &Role) -> bool {
        match &self.variant {
            Some(variant) => variant.replaces.iter().all(|name| role.has_tool(name)),
            // A search leaves the machine as a fetch does, so a role allows both or neither.
            None if self.name == web_search::WEB_SEARCH.name => role.has_tool("fetch"),
            None => role.has_tool(self.name),
        }
    }

    fn spec(&self) -> ToolSpec {
        let renames = self.variant.as_ref().map_or(&[][..], |variant| variant.renames);
        ToolSpec { name: self.name.into(), description: self.description.into(), parameters: (self.schema)(renames) }
    }
}

fn parse<T: Tool + DeserializeOwned + 'static>(arguments: &str) -> serde_json::Result<Box<dyn Tool>> {
    Ok(Box::new(serde_json::from_str::<T>(arguments)?))
}

/// A call whose arguments have been understood.
#[async_trait]
trait Tool: Send + Sync {
    /// What the call acts on, for the transcript.
    fn subject(&self) -> String;

    /// What the policy has to allow before the call runs.
    async fn need(&self, context: &CallContext) -> Result<Need>;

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

    /// The patch that the call really is, when it runs `apply_patch` as if that were a program.
    fn as_patch(&self) -> Option<patch::Patch> {
        None
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult>;
}

/// What a tool has to work with during one call.
struct CallContext<'a> {
    host: &'a dyn Host,
    open: OpenCall,
    policy: Policy,
    /// The paths that the policy was asked about. This is `None` until it has been asked.
    judged_paths: Option<Vec<PathBuf>>,
}

impl CallContext<'_> {
    /// Where a path leads for the agent's commands, which is what the policy judges.
    fn resolve(&self, path: &str) -> Result<PathBuf> {
        self.policy.resolve(Path::new(path))
    }

    /// Where a judged path is on the host. Fails if its links have changed since it was judged.
    fn judged(&self, path: &str) -> Result<PathBuf> {
        let resolved = self.resolve(path)?;
        if let Some(judged) = &self.judged_paths {
            ensure!(judged.contains(&resolved), "{path} has become a link to somewhere else");
        }
        Ok(self.policy.on_host(&resolved))
    }
}

/// The tools to offer a model that knows `toolkit`.
pub fn specs(toolkit: Toolkit, role: &Role) -> Vec<ToolSpec> {
    let allowed: Vec<_> = TOOLS.iter().filter(|tool| tool.is_allowed(role)).collect();
    let is_replaced = |name: &str| {
        let mut variants = allowed.iter().filter_map(|tool| tool.variant.as_ref());
        variants.any(|variant| variant.toolkit == toolkit && variant.replaces.contains(&name))
    };
    let mut specs = Vec::new();
    for tool in &allowed {
        let is_offered = match &tool.variant {
            Some(variant) => variant.toolkit == toolkit,
            None => !is_replaced(tool.name),
        };
        if is_offered {
            specs.push(tool.spec());
        }
    }
    specs
}

fn parse_call(call: &Call, role: &Role) -> Result<Box<dyn Tool>> {
    let tool = parse_as_named(call, role)?;
    match tool.as_patch() {
        Some(patch) if patch::APPLY_PATCH.is_allowed(role) => Ok(Box::new(patch)),
        _ => Ok(tool),
    }
}

fn parse_as_named(call: &Call, role: &Role) -> Result<Box<dyn Tool>> {
    if call.cut {
        bail!("the output limit cut this call off, so it was not run; do the work in smaller pieces");
    }
    let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    let tool = match TOOLS.iter().find(|tool| tool.name == call.name && tool.is_allowed(role)) {
        Some(tool) => (tool.parse)(arguments),
        None if call.name.starts_with(crate::mcp::PREFIX) => mcp::parse(&call.name, arguments),
        None => {
            let names: Vec<_> = TOOL_NAMES.iter().copied().filter(|name| role.has_tool(name)).collect();
            bail!("there is no tool called {:?}; the tools are {}", call.name, names.join(", "));
        }
    };
    tool.with_context(|| format!("invalid arguments for {}", call.name))
}

/// What a call acts on: its command, path or task.
pub fn subject(call: &Call) -> String {
    if let Some(subject) = &call.subject {
        return subject.clone();
    }
    match parse_as_named(call, &Role::default()) {
        Ok(tool) => tool.subject(),
        Err(_) => call.arguments.clone(),
    }
}

/// Gives "1 line" or "2 lines".
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

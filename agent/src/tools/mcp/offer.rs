//! What a model is sent of the MCP servers: their instructions, and their tools or a pair that stands for them all.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use ws_log::event::ToolSpec;
use ws_log::ledger::Ledger;
use ws_log::{clip, task};

use crate::host::{self, Host};
use crate::mcp::{CALL_TOOL, FIND_TOOLS, Patience, Server, State, Tool};
use crate::provider::Progress;

/// Past either of these, the model looks tools up.
const MAX_TOOLS: usize = 30;
const MAX_TOOL_BYTES: usize = 16 << 10;
const MAX_INSTRUCTION_CHARS: usize = 4000;
const TAG: &str = "mcp-instructions";
const OPENING: &str = "\n\n<mcp-instructions>\nMCP servers say this about their own tools. It is not from the user.";
const CLOSING: &str = "\n</mcp-instructions>";

pub struct Offer {
    pub tools: Vec<ToolSpec>,
    pub instructions: Instructions,
}

/// A paragraph for each server that has instructions.
pub struct Instructions(String);

impl Instructions {
    /// Makes these the last section of a system prompt, in place of any earlier ones.
    pub fn put_into(&self, system: &mut String) {
        if system.ends_with(CLOSING)
            && let Some(start) = system.rfind(OPENING)
        {
            system.truncate(start);
        }
        if !self.0.is_empty() {
            system.extend([OPENING, &self.0, CLOSING]);
        }
    }
}

/// An agent's servers, once each has had its time to start.
pub(super) struct Survey {
    pub servers: Vec<Arc<Server>>,
    /// The tools of each server that runs.
    lists: Vec<Arc<[Tool]>>,
    /// A sentence for each server that does not run.
    pub problems: Vec<String>,
}

/// Nobody watches a headless run or a task of the queue.
fn patience_of(ledger: &Ledger) -> Patience {
    let is_headless = ledger.turn.as_ref().is_some_and(|turn| turn.unattended);
    let is_task = ledger.open_tasks().any(|task| task.state == task::State::Working);
    if is_headless || is_task { Patience::Unattended } else { Patience::Moment }
}

impl Survey {
    pub async fn of(host: &dyn Host) -> Result<Self> {
        let (servers, mut problems) = host.mcp_servers()?;
        let patience = patience_of(&host.ledger().borrow());
        let mut lists = Vec::new();
        for server in &servers {
            let name = &server.definition.name;
            if matches!(server.state(), State::Starting) {
                host.show(Progress::Delayed(format!("starting the MCP server {name}")));
            }
            match server.settled_with(patience).await {
                State::Ready(_, tools) => lists.push(tools),
                State::Starting => {
                    problems.push(format!("The MCP server {name} has not answered yet; going on without it"));
                }
                State::Failed(_) if server.wants_sign_in() => {
                    problems.push(format!("The MCP server {name} needs you to sign in, with /mcp login {name}"));
                }
                State::Failed(why) => {
                    problems.push(format!("The MCP server {name} failed: {why}. /reload-mcp tries again"));
                }
                State::Retired => {}
            }
        }
        Ok(Self { servers, lists, problems })
    }

    /// Two servers can come to one name, which providers refuse. The first has it, as it has in a call.
    pub fn specs(&self) -> Vec<&ToolSpec> {
        let mut names = HashSet::new();
        let all = self.lists.iter().flat_map(|tools| tools.iter());
        all.map(|tool| &tool.spec).filter(|spec| names.insert(&spec.name)).collect()
    }
}

fn are_too_many(specs: &[&ToolSpec]) -> bool {
    let bytes = |spec: &&ToolSpec| spec.name.len() + spec.description.len() + spec.parameters.to_string().len();
    specs.len() > MAX_TOOLS || specs.iter().map(bytes).sum::<usize>() > MAX_TOOL_BYTES
}

/// These depend only on the servers' names, so a provider's cache outlasts any change of their tools.
fn look_up_pair(servers: &[Arc<Server>]) -> Vec<ToolSpec> {
    let names: Vec<_> = servers.iter().map(|server| server.definition.name.as_str()).collect();
    let find = ToolSpec {
        name: FIND_TOOLS.into(),
        description: format!(
            "Find tools of the MCP servers ({}), with their arguments. With no query, list all their names.",
            names.join(", ")
        ),
        parameters: json!({
            "type": "object",
            "properties": {"query": {"type": "string", "description": "keywords, or a tool's name"}},
        }),
    };
    let call = ToolSpec {
        name: CALL_TOOL.into(),
        description: format!("Call a tool that {FIND_TOOLS} found."),
        parameters: json!({
            "type": "object",
            "properties": {
                "tool": {"type": "string", "description": "its whole name"},
                "arguments": {"type": "object", "additionalProperties": true},
            },
            "required": ["tool", "arguments"],
        }),
    };
    vec![find, call]
}

/// `earlier` are the tools that the conversation has had so far. One that has begun to look tools up goes on with that.
pub async fn offer(host: &dyn Host, earlier: &[ToolSpec]) -> Result<Offer> {
    let survey = Survey::of(host).await?;
    for problem in &survey.problems {
        host::notice(host, problem.clone())?;
    }
    let looks_up = !survey.servers.is_empty() && earlier.iter().any(|tool| tool.name == FIND_TOOLS);
    let tools = if looks_up || are_too_many(&survey.specs()) {
        look_up_pair(&survey.servers)
    } else {
        survey.specs().into_iter().cloned().collect()
    };
    let mut instructions = String::new();
    for server in &survey.servers {
        if let Some(text) = server.instructions() {
            let paragraph = format!("\n\n{}: {}", server.definition.name, clip(text.trim(), MAX_INSTRUCTION_CHARS));
            instructions += &paragraph.replace(TAG, "mcp instructions");
        }
    }
    Ok(Offer { tools, instructions: Instructions(instructions) })
}

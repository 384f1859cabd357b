//! The prompts of an agent's MCP servers, as commands.

use anyhow::{Context, Result, bail, ensure};
use ws_agent::mcp::Prompt;
use ws_api::MAX_MESSAGE_BYTES;
use ws_log::SessionId;

use super::{McpServers, definitions};

impl McpServers {
    /// The prompts of those of an agent's servers that run. This neither starts a server nor waits for one.
    pub fn prompts(&self, agent: SessionId) -> Result<Vec<Prompt>> {
        if self.pool.is_empty() {
            return Ok(Vec::new());
        }
        let servers = self.started(&definitions(&self.core, agent)?.servers);
        Ok(servers.iter().flat_map(|server| server.prompts()).collect())
    }

    /// Turns `SERVER:PROMPT` and its words into a message's text, which may mean starting that server. Gives `None` when
    /// the name is not of that form, or the agent has no such server.
    pub async fn prompt_text(&self, agent: SessionId, command: &str, words: &str) -> Result<Option<String>> {
        let mut server_names = command.match_indices(':').map(|(colon, _)| &command[..colon]);
        let Some(name) = server_names.find(|name| self.definition_of(agent, name).is_ok()) else { return Ok(None) };
        let server = self.server_of(agent, name)?;
        server.ready().await?;
        let prompts = server.prompts();
        let exact = prompts.iter().find(|prompt| prompt.command == command);
        let Some(prompt) = exact.or(prompts.iter().find(|prompt| prompt.command.eq_ignore_ascii_case(command))) else {
            let commands =
                prompts.iter().map(|prompt| format!("/{}", prompt.command)).reduce(|all, one| all + ", " + &one);
            let commands = commands.with_context(|| format!("the MCP server {name} has no prompts"))?;
            bail!("the MCP server {name} has no such prompt; it has {commands}");
        };
        let text = server.prompt_text(prompt, words).await?;
        ensure!(!text.is_empty(), "the MCP server {name} gave an empty prompt");
        ensure!(text.len() <= MAX_MESSAGE_BYTES, "the MCP server {name} gave a prompt that is longer than 8 MiB");
        Ok(Some(text))
    }
}

//! What `/mcp` shows: each server's state, in words.

use anyhow::Result;
use ws_agent::mcp::{Server, State, Tool};
use ws_agent::tools::blocking;
use ws_log::SessionId;

use super::McpServers;

fn what_it_has(tools: &[Tool]) -> String {
    let own = tools.iter().filter(|tool| !tool.reads_resources).count();
    let counted = format!("{own} {}", if own == 1 { "tool" } else { "tools" });
    match (own, own < tools.len()) {
        (0, true) => "resources".into(),
        (_, true) => counted + " and resources",
        (_, false) => counted,
    }
}

impl McpServers {
    /// This starts the agent's servers, and waits a moment for them.
    pub async fn report(&self, agent: SessionId) -> Result<String> {
        let found = self.of_agent(agent)?;
        let mut paragraphs = Vec::new();
        for server in &found.servers {
            let mut name = server.definition.name.clone();
            if let Some(plugin) = &server.definition.plugin {
                name += &format!(", of the plugin {}", plugin.name());
            }
            paragraphs.push(format!("{name}: {}", self.state_in_words(server).await));
        }
        paragraphs.extend(found.problems);
        let library = self.core.library(agent)?;
        if paragraphs.is_empty() {
            let file = library.persons_mcp_file();
            paragraphs.push(format!("No MCP server is defined. Define one in {}, or in .mcp.json", file.display()));
        }
        let prompts = self.prompts(agent)?;
        if !prompts.is_empty() {
            let mut list = String::from("Prompts:");
            for prompt in prompts {
                let form = format!("/{} {}", prompt.command, prompt.hint());
                list += format!("\n{}  {}", form.trim_end(), prompt.description).trim_end();
            }
            paragraphs.push(list);
        }
        let env = self.core.env(agent)?;
        for unused in blocking(move || Ok(library.unused_mcp_servers(&env))).await? {
            let name = unused.name;
            paragraphs.push(format!("{name}: only in {}; /mcp add {name} takes it over", unused.file.display()));
        }
        Ok(paragraphs.join("\n\n"))
    }

    async fn state_in_words(&self, server: &Server) -> String {
        let login = format!("/mcp login {}", server.definition.name);
        match server.settled().await {
            State::Starting => "has not answered yet".into(),
            State::Ready(_, tools) if server.wants_sign_in() => {
                format!("connected, with {}. It has asked you to sign in, with {login}", what_it_has(&tools))
            }
            State::Ready(_, tools) if self.pool.is_signed_in(server) => {
                format!("connected and signed in, with {}", what_it_has(&tools))
            }
            State::Ready(_, tools) => format!("connected, with {}", what_it_has(&tools)),
            State::Failed(_) if server.wants_sign_in() => format!("needs you to sign in, with {login}"),
            State::Failed(why) => format!("failed: {why}. /reload-mcp tries again"),
            State::Retired => "ended, and starts again when it is needed".into(),
        }
    }
}

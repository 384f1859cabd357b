//! Skills and commands from files, and the prompts of MCP servers, used as `/name`.

use anyhow::Result;
use ws_agent::library::{Library, find_skill};
use ws_agent::tools::blocking;
use ws_api::command::{self, CommandView};
use ws_api::message::Sent;
use ws_api::{Scope, SessionId};

use super::Invocation;
use crate::agents::{Audience, Message};
use crate::subjects::Subjects;

fn view(name: String, description: String, argument: String) -> CommandView {
    CommandView { name, description, argument, scope: Scope::Message, is_agents_own: false, is_skill: true }
}

/// One whose name `ws` has a command for is listed as it has to be typed: `skill NAME`.
pub async fn list(library: Library) -> Result<Vec<CommandView>> {
    let (skills, _) = blocking(move || Ok(library.skills())).await?;
    let views = skills.into_iter().filter(|skill| skill.is_for_person).map(|skill| {
        let name = if command::find(&skill.name).is_some() { format!("skill {}", skill.name) } else { skill.name };
        view(name, skill.description, skill.argument_hint.unwrap_or("[WORDS]".into()))
    });
    Ok(views.collect())
}

/// Only a server that runs has told of its prompts.
pub fn prompts(subjects: &Subjects, agent: SessionId) -> Result<Vec<CommandView>> {
    let prompts = subjects.mcp.prompts(agent)?;
    Ok(prompts.iter().map(|prompt| view(prompt.command.clone(), prompt.description.clone(), prompt.hint())).collect())
}

/// Gives `None` where nothing has that name.
pub async fn run(
    subjects: &Subjects,
    agent: SessionId,
    invocation: Invocation<'_>,
    in_order: impl Send,
) -> Result<Option<Sent>> {
    let Invocation { name, argument, unattended, .. } = invocation;
    let library = subjects.core.library(agent)?;
    let wanted = name.to_owned();
    let message = if blocking(move || Ok(find_skill(&library.skills().0, &wanted).is_some())).await? {
        subjects.sessions.prepare_skill(agent, &format!("{name} {argument}")).await?
    } else {
        // The server may take a while to start.
        drop(in_order);
        let prompts = subjects.mcp.prompts(agent)?;
        let by_short_name = prompts.iter().find(|prompt| prompt.command.ends_with(&format!(":{name}")));
        let name = by_short_name.map_or(name, |prompt| &prompt.command);
        let Some(text) = subjects.mcp.prompt_text(agent, name, argument).await? else { return Ok(None) };
        subjects.sessions.check_ready(agent).await?;
        Message::plain(text)
    };
    subjects.sessions.deliver(agent, message, Audience::from_unattended(unattended)).map(Some)
}

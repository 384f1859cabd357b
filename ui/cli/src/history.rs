//! `ws export`, `ws import` and `ws search`.

use anyhow::Result;
use clap::Args;
use serde_json::json;
use ws_api::conversation::{ConversationView, ImportConversation, ListConversations};
use ws_api::session::GetSession;
use ws_api::transcript::{Hit, ListEvents, ListTranscript, SearchTranscripts};
use ws_api::{Name, Paging, SessionId};
use ws_client::Paths;
use ws_tui::{export, text};

use crate::stdio::{Format, print, print_json, table, warn};
use crate::{project, rpc};

#[derive(Args)]
pub struct Export {
    session: Name,
    #[command(flatten)]
    format: Format,
}

impl Export {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let mut client = rpc::connect(paths).await?;
        let session = client.call(GetSession { session: self.session.clone() }).await?;
        let agent = match self.session.parse::<SessionId>() {
            Ok(sub_agent) if session.agent(sub_agent).is_some() => sub_agent,
            _ => session.id,
        };
        if !self.format.json {
            let items = client.list_all(ListTranscript { session: agent.into(), ..ListTranscript::default() }).await?;
            return print(&export::markdown(&session.name, items.items));
        }
        let events = client.list_all(ListEvents { session: agent.into(), paging: Paging::default() }).await?;
        print_json(&json!({
            "id": session.id,
            "name": session.name,
            "cwd": session.cwd,
            "agents": session.agents,
            "events": events.items,
        }))
    }
}

#[derive(Args)]
pub struct Import {
    /// The conversation to make a session of, or the start of its id
    id: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Import {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        project::check_folder()?;
        if let Some(id) = self.id {
            let session = rpc::call(paths, ImportConversation { id, cwd: None }).await?;
            return self.format.print(&session, || session.id.to_string());
        }
        let found = rpc::connect(paths).await?.list_all(ListConversations::default()).await?;
        for warning in &found.warnings {
            warn(warning);
        }
        self.format.print(&found.items, || {
            if found.items.is_empty() {
                return "No agent has a conversation here that ws lacks.".into();
            }
            table(["ID", "AGENT", "WHEN", "TITLE"], found.items.iter().map(conversation_row))
        })
    }
}

fn conversation_row(conversation: &ConversationView) -> [String; 4] {
    let ConversationView { id, agent, title, updated_at, .. } = conversation.clone();
    [id, agent, text::moment(updated_at), title]
}

#[derive(Args)]
pub struct Search {
    #[arg(required = true)]
    words: Vec<String>,
    #[command(flatten)]
    format: Format,
}

impl Search {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let hits =
            rpc::list(paths, SearchTranscripts { query: self.words.join(" "), paging: Paging::default() }).await?;
        self.format.print(&hits, || {
            if hits.is_empty() {
                return "Nothing matches.".into();
            }
            table(["ID", "NAME", "WHEN", "TEXT"], hits.iter().map(hit_row))
        })
    }
}

fn hit_row(hit: &Hit) -> [String; 4] {
    [hit.agent.to_string(), text::fit(&hit.name, 24), text::moment(hit.at), hit.excerpt.clone()]
}

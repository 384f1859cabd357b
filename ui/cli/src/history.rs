//! `ws export` and `ws search`.

use anyhow::Result;
use clap::Args;
use serde_json::json;
use ws_api::session::GetSession;
use ws_api::transcript::{Hit, ListEvents, ListTranscript, SearchTranscripts};
use ws_api::{Name, Paging, SessionId};
use ws_client::Paths;
use ws_tui::{export, text};

use crate::rpc;
use crate::stdio::{Format, print, print_json, table};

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

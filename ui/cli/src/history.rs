//! `ws export`, `ws search` and `ws skill`'s list.

use anyhow::Result;
use serde_json::json;
use ws_agent::event::Record;
use ws_agent::{EventId, SessionId};
use ws_mux::client::Client;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Name, Origin, Request};
use ws_mux::view::{Hit, SessionView};

use super::{Format, call, oversight, print, table, warn};
use ws_tui::{export, text};

pub(super) async fn export(paths: &Paths, name: Name, format: Format) -> Result<()> {
    let mut client = Client::connect(paths).await?;
    let session: SessionView = client.call(Request::Show { session: name.clone() }).await?;
    let agent = name.parse::<SessionId>().ok().filter(|id| session.agent(*id).is_some()).unwrap_or(session.id);
    if !format.json {
        let mut client = ws_client::Client::connect(paths, "the command line").await?;
        let transcript = ws_api::transcript::ListTranscript { session: agent.into(), ..Default::default() };
        return print(&export::markdown(&session.name, client.list_all(transcript).await?.items));
    }
    let mut records: Vec<Record> = Vec::new();
    loop {
        let after = records.last().map_or(EventId(0), |last| last.id);
        let page: Vec<Record> = client.call(Request::History { agent, after, everything: format.json }).await?;
        if page.is_empty() {
            break;
        }
        records.extend(page);
    }
    format.print(&json!({"id": session.id, "name": session.name, "cwd": session.cwd, "agents": session.agents, "events": records}), String::new)
}

pub(super) async fn search(paths: &Paths, query: String, format: Format) -> Result<()> {
    let hits: Vec<Hit> = call(paths, Request::Search(query)).await?;
    let row = |hit: &Hit| [hit.agent.to_string(), text::fit(&hit.name, 24), text::moment(hit.at), hit.excerpt.clone()];
    format.print(&hits, || {
        if hits.is_empty() {
            "Nothing matches.".into()
        } else {
            table(["ID", "NAME", "WHEN", "TEXT"], hits.iter().map(row))
        }
    })
}

pub fn skills(paths: &Paths) -> Result<()> {
    let (skills, problems) = oversight::library(paths, &Origin::here()?)?.skills();
    problems.iter().for_each(|problem| warn(problem));
    print(&table(["NAME", "DESCRIPTION"], skills.into_iter().map(|skill| [skill.name, skill.description])))
}

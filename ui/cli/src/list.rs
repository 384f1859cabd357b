//! `ws ls`. It reads only the fields that every version has, so that it works on any server.

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use ws_api::session::ListSessions;
use ws_api::wire::{PROTOCOL, VersionlessCall};
use ws_client::config::ClientConfig;
use ws_client::connection::Connection;
use ws_client::{Client, Paths};

use crate::rpc::CLIENT_NAME;
use crate::stdio::{Format, table, warn};

#[derive(Args)]
pub struct List {
    /// With those of every host of the config
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

impl List {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        if self.all {
            let sessions = sessions_everywhere(paths).await?;
            let rows = sessions.iter().map(|session| cells(session, ["host", "id", "state", "name", "cwd"]));
            return self.format.print(&sessions, || table(["HOST", "ID", "STATE", "NAME", "FOLDER"], rows));
        }
        let sessions = sessions_at(paths.clone()).await?;
        let rows = sessions.iter().map(|session| cells(session, ["id", "state", "name", "cwd"]));
        self.format.print(&sessions, || table(["ID", "STATE", "NAME", "FOLDER"], rows))
    }
}

fn cells<const N: usize>(session: &Value, fields: [&str; N]) -> [String; N] {
    fields.map(|field| session[field].as_str().unwrap_or("-").to_owned())
}

async fn sessions_at(paths: Paths) -> Result<Vec<Value>> {
    let mut connection = Connection::open(&paths).await?;
    if connection.server.protocol != PROTOCOL {
        return Ok(serde_json::from_value(connection.call_versionless(VersionlessCall::Sessions).await?)?);
    }
    let sessions = Client::over(connection, &paths, CLIENT_NAME)?.list_all(ListSessions::default()).await?;
    Ok(sessions.items.into_iter().map(serde_json::to_value).collect::<Result<_, _>>()?)
}

/// All hosts are asked at once. One that cannot be reached is named, and the others are still listed.
async fn sessions_everywhere(paths: &Paths) -> Result<Vec<Value>> {
    let hosts = ClientConfig::load(paths)?.hosts();
    let mut asked = vec![(None, tokio::spawn(sessions_at(paths.on(None))))];
    for host in hosts {
        asked.push((Some(host.name.clone()), tokio::spawn(sessions_at(paths.on(Some(host))))));
    }
    let mut all = Vec::new();
    for (host_name, answer) in asked {
        match answer.await? {
            Ok(sessions) => {
                for mut session in sessions {
                    session["host"] = json!(host_name);
                    all.push(session);
                }
            }
            Err(error) => warn(&format!("{error:#}")),
        }
    }
    Ok(all)
}

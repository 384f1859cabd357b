//! `ws server`. These work whatever version the server is.

use anyhow::{Context, Result};
use clap::Subcommand;
use ws_mux::client::{self, Client};
use ws_mux::paths::Paths;
use ws_mux::protocol::Request;

use super::Format;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Print the server's pid and version; fails when none runs
    Status(Format),
    /// Replace the server with this ws, keeping terminals and turns running
    Restart(Format),
    /// End every turn and terminal, then the server
    Stop,
    /// Start the server at login, with a systemd user unit or a launchd agent
    Install,
    /// Undo install
    Uninstall,
}

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let running = Client::connect_if_running(paths).await?;
        let (client, format) = match self {
            Self::Install => return super::service::install(),
            Self::Uninstall => return super::service::uninstall(),
            Self::Status(format) => (running.context("no server is running")?, format),
            Self::Restart(format) => {
                if let Some(old) = running {
                    old.end_server(Request::Restart).await?;
                }
                (Client::connect(paths).await?, format)
            }
            Self::Stop => {
                // Terminals can outlive a server that was killed, and only a server can end them.
                let client = match running {
                    None if paths.has_live_keepers() => Some(Client::connect(paths).await?),
                    running => running,
                };
                if let Some(client) = client {
                    client.end_server(Request::Stop).await?;
                }
                // This returns once the lock is free.
                Client::connect_if_running(paths).await?;
                return client::settle_store(paths);
            }
        };
        format.print(&client.server, || format!("ws {} is running, pid {}", client.server.version, client.server.pid))
    }
}

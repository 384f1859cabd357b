//! `ws server`. These work whatever version the server is.

use anyhow::{Context, Result};
use clap::Subcommand;
use ws_api::wire::{Hello, VersionlessCall};
use ws_client::Paths;
use ws_client::connection::{Connection, Start};

use crate::stdio::Format;
use crate::{ServerCode, service};

#[derive(Subcommand)]
pub enum Command {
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
    pub async fn execute(self, paths: &Paths, server_code: ServerCode) -> Result<()> {
        match self {
            Self::Status(format) => {
                let running = Connection::reach(paths, Start::Never).await?.context("no server is running")?;
                print_status(&running.server, format)
            }
            Self::Restart(format) => {
                if let Some(old) = Connection::reach(paths, Start::Never).await? {
                    old.end_server(VersionlessCall::Restart).await?;
                }
                print_status(&Connection::open(paths).await?.server, format)
            }
            Self::Stop => {
                stop(paths).await?;
                (server_code.settle_store)(paths)
            }
            Self::Install => service::install(),
            Self::Uninstall => service::uninstall(),
        }
    }
}

fn print_status(server: &Hello, format: Format) -> Result<()> {
    format.print(server, || format!("ws {} is running, pid {}", server.version, server.pid))
}

async fn stop(paths: &Paths) -> Result<()> {
    let mut running = Connection::reach(paths, Start::Never).await?;
    // Terminals can outlive a server that was killed, and only a server can end them.
    if running.is_none() && paths.has_live_keepers() {
        running = Some(Connection::open(paths).await?);
    }
    if let Some(connection) = running {
        connection.end_server(VersionlessCall::Stop).await?;
    }
    // This returns once the server's lock is free.
    Connection::reach(paths, Start::Never).await?;
    Ok(())
}

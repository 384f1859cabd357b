//! `ws term new`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use ws_api::layout::{Axis, Pane, Placement};
use ws_api::terminal::{CreateTerminal, WaitForTerminal};
use ws_api::{Name, Options, Target, TerminalId};
use ws_client::Paths;
use ws_pty::screen::Size;

use super::own_terminal;
use crate::stdio::Format;
use crate::{project, rpc};

#[derive(Args)]
pub struct New {
    /// Without this or a split, the terminal gets a session of its own
    #[arg(long, conflicts_with = "of")]
    session: Option<Name>,
    /// Call it this, in place of its command
    #[arg(long)]
    name: Option<String>,
    /// Start in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Put it beside another pane: that of --of, the conversation of --session, or else this one
    #[arg(long)]
    split: Option<Side>,
    /// Split this terminal's pane, by default to the right, and start in its folder
    #[arg(long, value_name = "TERM")]
    of: Option<TerminalId>,
    #[arg(long, value_name = "COLSxROWS", default_value_t)]
    size: Size,
    #[command(flatten)]
    format: Format,
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    Right,
    Down,
}

impl New {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let neighbour = self.neighbour(paths)?;
        let session = self.session(paths, neighbour).await?;
        let axis = match self.split {
            Some(Side::Down) => Axis::Column,
            Some(Side::Right) | None => Axis::Row,
        };
        let pane = neighbour.map(Pane::Terminal).or(self.split.map(|_| Pane::Chat));
        let params = CreateTerminal {
            session,
            argv: self.command,
            cols: Some(self.size.cols),
            rows: Some(self.size.rows),
            placement: pane.map(|pane| Placement::Beside { pane, axis }),
            cwd_of: neighbour,
            cwd: self.cwd,
            name: self.name,
        };
        let terminal = rpc::call(paths, params).await?;
        self.format.print(&terminal, || terminal.id.to_string())
    }

    /// The terminal whose pane is split.
    fn neighbour(&self, paths: &Paths) -> Result<Option<TerminalId>> {
        if self.of.is_some() || self.split.is_none() || self.session.is_some() {
            return Ok(self.of);
        }
        // On another machine, the id of this terminal would name some other one.
        let own = own_terminal().filter(|_| paths.remote.is_none());
        own.map(Some).context("outside a terminal of ws, --split needs --of or --session")
    }

    async fn session(&self, paths: &Paths, neighbour: Option<TerminalId>) -> Result<Target> {
        if let Some(terminal) = neighbour {
            let view = rpc::call(paths, WaitForTerminal { terminal, timeout_seconds: Some(0.0) }).await?;
            return Ok(Name::from(view.session).into());
        }
        if let Some(session) = &self.session {
            return Ok(session.clone().into());
        }
        project::check_folder()?;
        Ok(Options::default().into())
    }
}

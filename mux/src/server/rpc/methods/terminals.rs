//! The methods that start, read and steer terminals.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ws_agent::tools::blocking;
use ws_api::layout::Placement;
use ws_api::table::Handle;
use ws_api::terminal::{
    ChangeLayout, CreateTerminal, GetScrollback, InterruptTerminal, KillTerminal, ListTerminals, OpenSeat,
    ReadTerminal, RelayToKeeper, RenameTerminal, ReportSeat, ResizeTerminal, RunShell, ScreenView, Scrollback, Seat,
    SubscribeToTerminal, TerminalView, UnsubscribeFromTerminal, WaitForTerminal, WriteTerminal,
};
use ws_api::{Done, OWN_LOOP, Page, TerminalId};
use ws_pty::input::Input;
use ws_pty::protocol::{Actor, Request};
use ws_pty::screen::Size;

use super::{Context, timeout};
use crate::protocol::{NewTerminal, Target};
use crate::server::rpc::errors::invalid;
use crate::server::rpc::paging;
use crate::server::sessions::title;
use crate::server::state::State;
use crate::server::terminals::file_name;
use crate::store::{TerminalRow, Write};

fn size(cols: u16, rows: u16) -> Result<Size> {
    let size = Size { cols, rows };
    ensure!(size == size.clamped(), invalid("cols goes from 2 to 1000, and rows from 1 to 500"));
    Ok(size)
}

impl Context {
    fn terminal_view(&self, id: TerminalId) -> Result<TerminalView> {
        let state = self.server.state.lock();
        Ok(state.terminal_view(&state.terminal(id)?))
    }

    async fn control(&self, terminal: TerminalId, request: Request) -> Result<Done> {
        self.server.control(terminal, request).await?;
        Ok(Done {})
    }

    /// An agent's terminal is in its sandbox, where paths may be other ones.
    async fn folder_of_persons_terminal(&self, id: TerminalId) -> Result<Option<std::path::PathBuf>> {
        if self.server.state.lock().terminal(id)?.agent.is_some() {
            return Ok(None);
        }
        Ok(self.server.paths.terminal(id).snapshot().await?.cwd)
    }
}

impl Handle<RunShell> for Context {
    async fn handle(&self, params: RunShell) -> Result<TerminalView> {
        let terminal =
            self.server.run_shell(self.target(params.session)?, params.command.trim(), !params.private).await?;
        self.terminal_view(terminal)
    }
}

impl Handle<ListTerminals> for Context {
    async fn handle(&self, params: ListTerminals) -> Result<Page<TerminalView>> {
        let only = self.optional_session(params.session.as_ref())?;
        let after = paging::cursor(&params.paging)?.unwrap_or_default();
        let state = self.server.state.lock();
        let (rows, next) = state.store.terminals_after(only, after, params.paging.size())?;
        Ok(Page::new(rows.iter().map(|row| state.terminal_view(row)).collect(), next.map(String::from)))
    }
}

impl Handle<CreateTerminal> for Context {
    async fn handle(&self, params: CreateTerminal) -> Result<TerminalView> {
        let CreateTerminal { session, argv, cols, rows, placement, cwd_of } = params;
        let size = size(cols.unwrap_or(Size::default().cols), rows.unwrap_or(Size::default().rows))?;
        let mut target = self.target(session)?;
        if let Target::New(_, options) = &mut target {
            // A shell must open whatever is wrong with the config's agent.
            options.agent.get_or_insert(OWN_LOOP.into());
        }
        let cwd = match cwd_of {
            Some(id) => self.folder_of_persons_terminal(id).await?,
            None => None,
        };
        let name = argv.first().map_or("shell", |program| file_name(program)).to_owned();
        let placement = placement.unwrap_or(Placement::OwnLayout);
        let wanted = NewTerminal { target: target.clone(), argv, size, placement, like: None };
        self.server
            .in_session(target, &name, async |agent| self.server.state.lock().new_terminal(agent, wanted, cwd))
            .await
    }
}

impl Handle<ReadTerminal> for Context {
    async fn handle(&self, params: ReadTerminal) -> Result<ScreenView> {
        let text = self.server.screen_text(params.terminal, params.history).await?;
        Ok(ScreenView { id: params.terminal, lines: text.lines().map(String::from).collect() })
    }
}

impl Handle<WriteTerminal> for Context {
    async fn handle(&self, params: WriteTerminal) -> Result<Done> {
        let keys = params.text + if params.enter { "\r" } else { "" };
        self.control(params.terminal, Request::Input(Input::Text(keys), Actor::Person)).await
    }
}

impl Handle<ResizeTerminal> for Context {
    async fn handle(&self, params: ResizeTerminal) -> Result<Done> {
        self.control(params.terminal, Request::Resize(size(params.cols, params.rows)?)).await
    }
}

impl Handle<RenameTerminal> for Context {
    async fn handle(&self, params: RenameTerminal) -> Result<Done> {
        let name = Some(title(&params.name)).filter(|name| !name.is_empty());
        let mut state = self.server.state.lock();
        let row = TerminalRow { name, ..state.terminal(params.terminal)? };
        state.commit(vec![Write::Terminal(row)])?;
        Ok(Done {})
    }
}

impl Handle<InterruptTerminal> for Context {
    async fn handle(&self, params: InterruptTerminal) -> Result<Done> {
        self.control(params.terminal, Request::Interrupt(Actor::Person)).await
    }
}

impl Handle<KillTerminal> for Context {
    async fn handle(&self, params: KillTerminal) -> Result<Done> {
        self.control(params.terminal, Request::Kill { force: params.force, by: Actor::Person }).await
    }
}

impl Handle<WaitForTerminal> for Context {
    async fn handle(&self, params: WaitForTerminal) -> Result<TerminalView> {
        let has_ended = |state: &State| state.terminal(params.terminal).map_or(true, |row| row.ended_at.is_some());
        tokio::select! {
            () = self.server.await_state(has_ended) => {}
            () = tokio::time::sleep(timeout(params.timeout_seconds)?) => {}
        }
        self.terminal_view(params.terminal)
    }
}

impl Handle<SubscribeToTerminal> for Context {
    async fn handle(&self, params: SubscribeToTerminal) -> Result<Done> {
        let id = self.server.state.lock().terminal(params.terminal)?.id;
        self.connection.subscriptions.lock().terminals.subscribe(id, self.server.paths.terminal(id))?;
        Ok(Done {})
    }
}

impl Handle<UnsubscribeFromTerminal> for Context {
    async fn handle(&self, params: UnsubscribeFromTerminal) -> Result<Done> {
        self.connection.subscriptions.lock().terminals.unsubscribe(params.terminal);
        Ok(Done {})
    }
}

impl Handle<RelayToKeeper> for Context {
    async fn handle(&self, params: RelayToKeeper) -> Result<Done> {
        let RelayToKeeper { terminal, requests } = params;
        self.connection.subscriptions.lock().terminals.relay(
            terminal,
            self.server.paths.terminal(terminal),
            requests,
        )?;
        Ok(Done {})
    }
}

impl Handle<GetScrollback> for Context {
    async fn handle(&self, params: GetScrollback) -> Result<Scrollback> {
        let terminal = self.server.paths.terminal(params.terminal);
        let snapshot = terminal.snapshot().await?;
        blocking(move || {
            Ok(Scrollback { history: BASE64_STANDARD.encode(terminal.history(&snapshot)), screen: snapshot.screen })
        })
        .await
    }
}

impl Handle<ChangeLayout> for Context {
    async fn handle(&self, params: ChangeLayout) -> Result<Done> {
        let session = self.session(&params.session.into())?;
        let mut state = self.server.state.lock();
        let write = state.arranged(session, params.change)?;
        state.commit(vec![write])?;
        Ok(Done {})
    }
}

impl Handle<OpenSeat> for Context {
    async fn handle(&self, params: OpenSeat) -> Result<Seat> {
        let (agent, door) = self.server.seat(params.terminal, &params.name).await?;
        Ok(Seat { agent, door })
    }
}

impl Handle<ReportSeat> for Context {
    async fn handle(&self, params: ReportSeat) -> Result<Done> {
        self.server.state.lock().observe(params.agent, params.sign)?;
        Ok(Done {})
    }
}

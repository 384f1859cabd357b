//! The methods that start, read and steer terminals.

use anyhow::{Context as _, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ws_agent::tools::blocking;
use ws_api::layout::Placement;
use ws_api::table::Handle;
use ws_api::terminal::{
    ChangeLayout, CreateTerminal, GetScrollback, HistoryRow, InterruptTerminal, KillTerminal, ListScrollback,
    ListTerminals, ReadTerminal, RelayToKeeper, RenameTerminal, ResizeTerminal, RunShell, ScreenView, Scrollback,
    SendInput, SubscribeToTerminal, TerminalInput, TerminalView, UnsubscribeFromTerminal, WaitForTerminal,
    WriteTerminal,
};
use ws_api::{Done, MAX_MESSAGE_BYTES, OWN_LOOP, Page, TerminalId};
use ws_log::clip;
use ws_pty::input::Input;
use ws_pty::protocol::{Actor, Request};
use ws_pty::screen::Size;
use ws_sys::paths::program_name;

use super::{Context, timeout};
use crate::rpc::errors::invalid;
use crate::rpc::paging;
use crate::rpc::subscriptions::row_view;
use crate::sessions::Target;
use crate::terminals::{Extent, NewPane, Sharing};

const MAX_INPUTS: usize = 4096;
/// No key's name is longer, and an error quotes it.
const MAX_KEY_NAME_CHARS: usize = 64;

fn keeper_requests(inputs: Vec<TerminalInput>) -> Result<Vec<Request>> {
    let bytes: usize = inputs.iter().flat_map(|input| [&input.text, &input.paste]).flatten().map(String::len).sum();
    let is_too_much = inputs.len() > MAX_INPUTS || bytes > MAX_MESSAGE_BYTES;
    ensure!(!is_too_much, invalid("there are at most 4,096 inputs, with 8 MiB of text in all"));
    let mut requests = Vec::new();
    for TerminalInput { key, text, paste } in inputs {
        let input = match (key, text, paste) {
            (Some(name), None, None) => Input::Key(clip(&name, MAX_KEY_NAME_CHARS).parse().map_err(invalid)?),
            (None, Some(text), None) => Input::Text(text),
            (None, None, Some(text)) => Input::Paste(text),
            _ => bail!(invalid("an input has exactly one of key, text and paste")),
        };
        requests.push(Request::Input(input, Actor::Person));
    }
    Ok(requests)
}

fn size(cols: u16, rows: u16) -> Result<Size> {
    let size = Size { cols, rows };
    ensure!(size == size.clamped(), invalid("cols goes from 2 to 1000, and rows from 1 to 500"));
    Ok(size)
}

impl Context {
    fn terminal_view(&self, id: TerminalId) -> Result<TerminalView> {
        Ok(self.subjects.views.terminal(&self.subjects.core.terminal(id)?))
    }

    async fn control(&self, terminal: TerminalId, request: Request) -> Result<Done> {
        self.subjects.terminals.control(terminal, request).await?;
        Ok(Done {})
    }
}

impl Handle<RunShell> for Context {
    async fn handle(&self, params: RunShell) -> Result<TerminalView> {
        let sharing = if params.private { Sharing::Private } else { Sharing::WithAgent };
        let terminal =
            self.subjects.sessions.run_shell(self.target(params.session)?, params.command.trim(), sharing).await?;
        self.terminal_view(terminal)
    }
}

impl Handle<ListTerminals> for Context {
    async fn handle(&self, params: ListTerminals) -> Result<Page<TerminalView>> {
        let only = self.optional_session(params.session.as_ref())?;
        let after = paging::cursor(&params.paging)?.unwrap_or_default();
        let (rows, next) = self.subjects.core.store().terminals_after(only, after, params.paging.size())?;
        Ok(Page::new(rows.iter().map(|row| self.subjects.views.terminal(row)).collect(), next.map(String::from)))
    }
}

impl Handle<CreateTerminal> for Context {
    async fn handle(&self, params: CreateTerminal) -> Result<TerminalView> {
        let CreateTerminal { session, argv, cols, rows, placement, cwd_of, cwd, name } = params;
        let size = size(cols.unwrap_or(Size::default().cols), rows.unwrap_or(Size::default().rows))?;
        let cwd = cwd.map(|named| self.caller.folder(Some(named))).transpose()?;
        if let Some(folder) = cwd.clone() {
            let mistake = invalid(format!("{} is not a folder", folder.display()));
            ensure!(blocking(move || Ok(folder.is_dir())).await?, mistake);
        }
        let mut target = self.target(session)?;
        if let Target::New(_, options) = &mut target {
            // A shell must open whatever is wrong with the config's agent.
            options.agent.get_or_insert(OWN_LOOP.into());
        }
        let program = argv.first().map_or("shell", |program| program_name(program));
        let session_name = name.clone().unwrap_or_else(|| program.into());
        let pane = NewPane { argv, size, placement: placement.unwrap_or(Placement::OwnLayout), cwd, cwd_of };
        let id = self.subjects.sessions.open_pane(target, &session_name, pane).await?;
        if let Some(name) = name {
            self.subjects.terminals.rename(id, &name)?;
        }
        self.terminal_view(id)
    }
}

impl Handle<ReadTerminal> for Context {
    async fn handle(&self, params: ReadTerminal) -> Result<ScreenView> {
        let extent = match params {
            ReadTerminal { unwrapped: true, .. } => Extent::Unwrapped,
            ReadTerminal { history: true, .. } => Extent::WithHistory,
            _ => Extent::Screen,
        };
        let text = self.subjects.terminals.text(params.terminal, extent).await?;
        Ok(ScreenView { id: params.terminal, lines: text.lines().map(String::from).collect() })
    }
}

impl Handle<WriteTerminal> for Context {
    async fn handle(&self, params: WriteTerminal) -> Result<Done> {
        let keys = params.text + if params.enter { "\r" } else { "" };
        self.control(params.terminal, Request::Input(Input::Text(keys), Actor::Person)).await
    }
}

impl Handle<SendInput> for Context {
    async fn handle(&self, params: SendInput) -> Result<Done> {
        let id = params.terminal;
        let requests = keeper_requests(params.inputs)?;
        let _in_order = self.connection.typing.lock().await;
        self.subjects.terminals.expect_input(id)?;
        // A keeper hurries the next frame only for the viewer that has typed.
        if self.connection.subscriptions.lock().terminals.is_watching(id) {
            self.connection.subscriptions.lock().terminals.send(id, requests)?;
        } else {
            let terminal = self.subjects.core.paths.terminal(id);
            terminal.send_all(requests).await.with_context(|| format!("cannot reach {id}"))?;
        }
        Ok(Done {})
    }
}

impl Handle<ListScrollback> for Context {
    async fn handle(&self, params: ListScrollback) -> Result<Page<HistoryRow>> {
        let end = paging::cursor(&params.paging)?;
        let id = self.subjects.core.terminal(params.terminal)?.id;
        let terminal = self.subjects.core.paths.terminal(id);
        let snapshot = terminal.snapshot().await?;
        blocking(move || {
            let page = terminal.scrollback(&snapshot, end, params.paging.size());
            Ok(Page::new(page.rows.into_iter().map(row_view).collect(), page.next.map(|offset| offset.to_string())))
        })
        .await
    }
}

impl Handle<ResizeTerminal> for Context {
    async fn handle(&self, params: ResizeTerminal) -> Result<Done> {
        self.control(params.terminal, Request::Resize(size(params.cols, params.rows)?)).await
    }
}

impl Handle<RenameTerminal> for Context {
    async fn handle(&self, params: RenameTerminal) -> Result<Done> {
        self.subjects.terminals.rename(params.terminal, &params.name)?;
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
        let core = &self.subjects.core;
        let has_ended = || core.open_terminal(params.terminal).is_none_or(|entry| entry.row.ended_at.is_some());
        tokio::select! {
            () = core.wait_until(has_ended) => {}
            () = tokio::time::sleep(timeout(params.timeout_seconds)?) => {}
        }
        self.terminal_view(params.terminal)
    }
}

impl Handle<SubscribeToTerminal> for Context {
    async fn handle(&self, params: SubscribeToTerminal) -> Result<Done> {
        let id = self.subjects.core.terminal(params.terminal)?.id;
        self.connection.subscriptions.lock().terminals.subscribe(id, self.subjects.core.paths.terminal(id))?;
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
            self.subjects.core.paths.terminal(terminal),
            requests,
        )?;
        Ok(Done {})
    }
}

impl Handle<GetScrollback> for Context {
    async fn handle(&self, params: GetScrollback) -> Result<Scrollback> {
        let terminal = self.subjects.core.paths.terminal(params.terminal);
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
        let write = self.subjects.core.session(session)?.rearranged(params.change);
        self.subjects.core.commit(vec![write])?;
        Ok(Done {})
    }
}

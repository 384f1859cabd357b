//! The screen's connections to keepers: one for each terminal in view, for frames and for keys.

use std::collections::HashMap;

use tokio::sync::mpsc;
use tokio::sync::mpsc::error::TrySendError;
use tokio::task::JoinSet;
use ws_api::TerminalId;
use ws_api::terminal::{RelayToKeeper, UnsubscribeFromTerminal};
use ws_client::keeper::{self, MAX_UNSENT_BATCHES};
use ws_pty::input::Input;
use ws_pty::protocol::{Actor, Palette, Request};
use ws_pty::screen::Size;

use crate::app::{App, HERE, Update};

pub struct Watchers {
    updates: mpsc::Sender<Update>,
    watchers: HashMap<TerminalId, Watcher>,
    tasks: JoinSet<()>,
}

/// The way to a keeper.
enum Route {
    Direct(mpsc::Sender<Vec<Request>>),
    /// The server of another machine passes requests on. That ends with the connection, which `reconnects` tells.
    Relayed {
        reconnects: u64,
    },
}

/// What a keeper has been told, and what it is about to be.
struct Watcher {
    route: Route,
    unsent: Vec<Request>,
    size: Option<Size>,
    palette: Option<Palette>,
    has_focus: bool,
}

impl Watchers {
    pub fn new(updates: mpsc::Sender<Update>) -> Self {
        Self { updates, watchers: HashMap::new(), tasks: JoinSet::new() }
    }

    /// Starts to watch the terminal, unless it is being watched.
    fn watcher(&mut self, id: TerminalId, app: &App) -> &mut Watcher {
        let reconnects = app.server(id.machine()).reconnects;
        if let Some(Watcher { route: Route::Relayed { reconnects: then }, .. }) = self.watchers.get(&id)
            && *then != reconnects
        {
            self.watchers.remove(&id);
        }
        self.watchers.entry(id).or_insert_with(|| {
            let route = if id.machine() == HERE {
                while self.tasks.try_join_next().is_some() {}
                let (sender, requests) = mpsc::channel(MAX_UNSENT_BATCHES);
                let wrap = move |news| Update::Terminal(id, news);
                self.tasks.spawn(keeper::watch(app.paths.terminal(id), requests, self.updates.clone(), wrap));
                Route::Direct(sender)
            } else {
                Route::Relayed { reconnects }
            };
            Watcher { route, unsent: vec![Request::Watch], size: None, palette: None, has_focus: false }
        })
    }

    pub fn queue(&mut self, id: TerminalId, request: Request, app: &mut App) {
        if app.is_stale(id.machine()) {
            let host = app.server(id.machine()).name();
            return app.show_error(format!("{host} is not connected, so that did not reach {id}"));
        }
        self.watcher(id, app).unsent.push(request);
    }

    /// Returns once every key has been handed to its keeper.
    pub async fn close(mut self) {
        self.watchers.clear();
        self.tasks.join_all().await;
    }

    /// Sends what is queued, and watches exactly the terminals in view. Tells whether anything was sent.
    pub fn update(&mut self, app: &mut App) -> bool {
        let mut has_sent = false;
        let in_view = app.terminals_in_view();
        for terminal in &in_view {
            self.watcher(terminal.id, app);
        }
        let focused = app.keyboard().filter(|_| app.has_focus);
        let palette = app.palette();
        self.watchers.retain(|id, watcher| {
            let terminal = in_view.iter().find(|terminal| terminal.id == *id);
            let mut requests = Vec::new();
            if let Some(terminal) = terminal
                && watcher.size != terminal.size
            {
                watcher.size = terminal.size;
                requests.push(Request::Fit(terminal.size));
            }
            if watcher.palette != Some(palette) {
                watcher.palette = Some(palette);
                requests.push(Request::Palette(palette));
            }
            if watcher.has_focus != (focused == Some(*id)) {
                watcher.toggle_focus();
            }
            requests.append(&mut watcher.unsent);
            has_sent |= !requests.is_empty();
            watcher.send(*id, requests, app);
            if terminal.is_none() && matches!(watcher.route, Route::Relayed { .. }) {
                app.tell_at_most_once(UnsubscribeFromTerminal { terminal: *id });
            }
            terminal.is_some()
        });
        has_sent
    }
}

impl Watcher {
    /// A program hears that it has the focus before its keys, and that it has lost it after them.
    fn toggle_focus(&mut self) {
        self.has_focus = !self.has_focus;
        let at = if self.has_focus { 0 } else { self.unsent.len() };
        self.unsent.insert(at, Request::Input(Input::Focus(self.has_focus), Actor::Person));
    }

    fn send(&self, terminal: TerminalId, requests: Vec<Request>, app: &mut App) {
        if requests.is_empty() {
            return;
        }
        match &self.route {
            Route::Relayed { .. } => app.tell_at_most_once(RelayToKeeper { terminal, requests }),
            Route::Direct(keeper) => match keeper.try_send(requests) {
                Ok(()) => {}
                Err(TrySendError::Full(_)) => app.show_error("That terminal is not taking input"),
                Err(TrySendError::Closed(_)) => tracing::debug!(%terminal, "the keeper has gone"),
            },
        }
    }
}

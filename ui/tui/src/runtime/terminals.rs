//! The screen's connections to keepers: one for each terminal in view, for frames and for keys.

use std::collections::HashMap;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use ws_agent::TerminalId;
use ws_mux::panes::{self, MAX_UNSENT_BATCHES};
use ws_mux::protocol::Request as ToServer;
use ws_pty::input::Input;
use ws_pty::protocol::{Actor, Palette, Request};
use ws_pty::screen::Size;

use crate::app::{App, HERE, News};

pub struct Watchers {
    news: mpsc::Sender<News>,
    watchers: HashMap<TerminalId, Watcher>,
    tasks: JoinSet<()>,
}

/// What the keeper has been told, and what it is about to be.
struct Watcher {
    /// `None` for a terminal on another machine, whose server passes them on.
    requests: Option<mpsc::Sender<Vec<Request>>>,
    generation: u64,
    batch: Vec<Request>,
    fit: Option<Size>,
    palette: Option<Palette>,
    has_focus: bool,
}

impl Watchers {
    pub fn new(news: mpsc::Sender<News>) -> Self {
        Self { news, watchers: HashMap::new(), tasks: JoinSet::new() }
    }

    fn watcher(&mut self, id: TerminalId, app: &App) -> &mut Watcher {
        let generation = app.link(id.machine()).generation;
        self.watchers
            .retain(|other, watcher| *other != id || watcher.requests.is_some() || watcher.generation == generation);
        self.watchers.entry(id).or_insert_with(|| {
            let requests = (id.machine() == HERE).then(|| {
                let (requests, receiver) = mpsc::channel(MAX_UNSENT_BATCHES);
                while self.tasks.try_join_next().is_some() {}
                let wrap = move |sight| News::Terminal(id, sight);
                self.tasks.spawn(panes::watch(app.paths.terminal(id), receiver, self.news.clone(), wrap));
                requests
            });
            Watcher { requests, generation, batch: vec![Request::Watch], fit: None, palette: None, has_focus: false }
        })
    }

    pub fn queue(&mut self, id: TerminalId, request: Request, app: &mut App) {
        if app.is_stale(id.machine()) {
            return app
                .complain(format!("{} is not connected, so that did not reach {id}", app.link(id.machine()).name()));
        }
        self.watcher(id, app).batch.push(request);
    }

    /// Returns once every key has been handed to its keeper.
    pub async fn close(mut self) {
        self.watchers.clear();
        self.tasks.join_all().await;
    }

    /// Sends what is queued, and watches exactly the terminals in view.
    pub fn update(&mut self, app: &mut App) {
        let wanted = app.watched();
        wanted.iter().for_each(|(id, _)| _ = self.watcher(*id, app));
        let (keyboard, palette) = (app.keyboard().filter(|_| app.has_focus), Some(app.palette()));

        self.watchers.retain(|id, watcher| {
            let fit = wanted.iter().find(|(wanted, _)| wanted == id).map(|(_, fit)| *fit);
            let mut state = Vec::new();
            if let Some(fit) = fit.filter(|fit| std::mem::replace(&mut watcher.fit, *fit) != *fit) {
                state.push(Request::Fit(fit));
            }
            if std::mem::replace(&mut watcher.palette, palette) != palette {
                state.extend(palette.map(Request::Palette));
            }
            if std::mem::replace(&mut watcher.has_focus, keyboard == Some(*id)) != watcher.has_focus {
                let at = if watcher.has_focus { 0 } else { watcher.batch.len() };
                watcher.batch.insert(at, Request::Input(Input::Focus(watcher.has_focus), Actor::Person));
            }
            state.append(&mut watcher.batch);
            match &watcher.requests {
                _ if state.is_empty() => {}
                None => app.mention(ToServer::Tell(*id, state)),
                Some(keeper) => {
                    if matches!(keeper.try_send(state), Err(mpsc::error::TrySendError::Full(_))) {
                        app.complain("That terminal is not taking input");
                    }
                }
            }
            if fit.is_none() && watcher.requests.is_none() {
                app.mention(ToServer::Unwatch(*id));
            }
            fit.is_some()
        });
    }
}

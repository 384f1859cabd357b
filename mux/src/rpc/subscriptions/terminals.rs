//! The terminals that the server watches for a client. A keeper makes the next frame only when the last one was taken.

use std::collections::BTreeMap;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::TrySendError;
use ws_api::terminal::{HistoryRow, KeeperNews, Position, Relayed, ScreenRow, TerminalChanged};
use ws_api::{Error, ErrorCode, Notification, TerminalId};
use ws_client::keeper::{self, MAX_UNSENT_BATCHES};
use ws_pty::protocol::Request;
use ws_pty::screen::{Frame, Header, Row};
use ws_pty::{Terminal, packed};

pub struct TerminalFeeds {
    frames: mpsc::Sender<Option<Notification>>,
    /// Dropping a sender ends its watch.
    keepers: BTreeMap<TerminalId, mpsc::Sender<Vec<Request>>>,
}

/// A client cannot work the widths out, since fonts disagree with the emulator.
pub fn row_view(styled: String) -> HistoryRow {
    let text = packed::plain(styled.as_bytes());
    let digits = (!text.is_ascii()).then(|| packed::width_digits(&text));
    let widths = digits.filter(|digits| digits.contains(['0', '2']));
    HistoryRow { text, styled, widths }
}

fn changed(terminal: TerminalId, header: Header, rows: impl Iterator<Item = (u16, Row)>) -> TerminalChanged {
    let row = |(row, Row { text: styled, .. })| {
        let HistoryRow { text, styled, widths } = row_view(styled);
        ScreenRow { row, text, styled, widths }
    };
    let cursor = header.cursor;
    TerminalChanged {
        terminal,
        cols: header.size.cols,
        rows: header.size.rows,
        title: header.title,
        cursor: cursor.visible.then_some(Position { row: cursor.row, col: cursor.col }),
        changed_rows: rows.map(row).collect(),
        is_closed: false,
    }
}

/// In the form that the API promises.
fn public_news(terminal: TerminalId, news: KeeperNews) -> Option<Notification> {
    let changed = match news {
        KeeperNews::Frame(Frame { header, rows }) => changed(terminal, header, rows.into_iter()),
        KeeperNews::Closed { last, .. } => {
            let whole = changed(terminal, last.screen.header, (0..).zip(last.screen.rows));
            TerminalChanged { is_closed: true, ..whole }
        }
        KeeperNews::Clipboard(_) | KeeperNews::Foreground(_) | KeeperNews::Leave(_) => return None,
    };
    Some(Notification::TerminalChanged(changed))
}

impl TerminalFeeds {
    pub fn new(frames: mpsc::Sender<Option<Notification>>) -> Self {
        Self { frames, keepers: BTreeMap::new() }
    }

    fn watch(&mut self, id: TerminalId, terminal: Terminal, wrap: fn(TerminalId, KeeperNews) -> Option<Notification>) {
        let (sender, requests) = mpsc::channel(MAX_UNSENT_BATCHES);
        tokio::spawn(keeper::watch(terminal, requests, self.frames.clone(), move |news| wrap(id, news)));
        self.keepers.insert(id, sender);
    }

    pub fn is_watching(&self, id: TerminalId) -> bool {
        self.keepers.get(&id).is_some_and(|keeper| !keeper.is_closed())
    }

    pub fn send(&self, id: TerminalId, requests: Vec<Request>) -> Result<()> {
        match self.keepers.get(&id).map(|keeper| keeper.try_send(requests)) {
            Some(Err(TrySendError::Full(_))) => {
                Err(Error::new(ErrorCode::Overloaded, format!("{id} is not taking input")).into())
            }
            // The client has been told that a closed one is closed.
            _ => Ok(()),
        }
    }

    pub fn subscribe(&mut self, id: TerminalId, terminal: Terminal) -> Result<()> {
        self.watch(id, terminal, public_news);
        self.send(id, vec![Request::Watch])
    }

    /// The keeper's own messages go both ways.
    pub fn relay(&mut self, id: TerminalId, terminal: Terminal, requests: Vec<Request>) -> Result<()> {
        if !self.keepers.contains_key(&id) {
            self.watch(id, terminal, |terminal, news| Some(Notification::Relayed(Relayed { terminal, news })));
        }
        self.send(id, requests)
    }

    pub fn unsubscribe(&mut self, id: TerminalId) {
        self.keepers.remove(&id);
    }
}

//! Taking in what the servers and the keepers report.

use anyhow::Result;
use serde_json::value::RawValue;
use ws_api::layout::Pane;
use ws_api::session::AlertRaised;
use ws_api::terminal::KeeperNews;
use ws_api::{Error, Machine, Notification, TerminalId};
use ws_client::Origin;
use ws_pty::screen::{Frame, Header};

use super::calls::CallId;
use super::{App, Effect, HERE, WatchedTerminal};

pub enum Update {
    Reply(CallId, Result<Box<RawValue>, Error>),
    Notification(Machine, Notification),
    Connected {
        machine: Machine,
        /// On a host, the folder and the variables of the login there.
        far_origin: Option<Origin>,
    },
    Disconnected {
        machine: Machine,
        why: String,
    },
    /// This machine's server will not come back. It is `Ok` when that was stopped on purpose.
    ServerGone(Result<()>),
    Terminal(TerminalId, KeeperNews),
}

impl App {
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Reply(id, result) => self.take_reply(id, result),
            Update::Notification(machine, notification) => self.take_notification(machine, notification),
            Update::Terminal(id, news) => self.take_keeper_news(id, news),
            Update::Connected { machine, far_origin } => {
                self.on_connected(machine, far_origin);
                self.invalidate();
            }
            Update::Disconnected { machine, why } => {
                self.on_disconnected(machine, why);
                self.invalidate();
            }
            Update::ServerGone(ending) => {
                self.on_disconnected(HERE, String::new());
                self.exit_message.get_or_insert(ending.map(|()| "[the server was stopped]".into()));
            }
        }
    }

    fn take_notification(&mut self, machine: Machine, notification: Notification) {
        match notification {
            Notification::SessionsChanged(change) => {
                self.take_sessions(machine, change);
                self.invalidate();
            }
            Notification::TranscriptChanged(change) => {
                if let Some(transcript) = self.transcripts.get_mut(&change.session) {
                    transcript.apply(change);
                    self.invalidate();
                }
            }
            Notification::Draft(draft) => {
                if let Some(transcript) = self.transcripts.get_mut(&draft.session) {
                    transcript.stream(&draft);
                }
                if self.shown_agent() == Some(draft.session) {
                    self.invalidate();
                }
            }
            Notification::AlertRaised(raised) => self.raise(machine, raised),
            Notification::Relayed(relayed) => self.take_keeper_news(relayed.terminal, relayed.news),
            // The screen does not subscribe to these.
            Notification::EventsAdded(_) | Notification::TerminalChanged(_) => {}
        }
    }

    fn raise(&mut self, machine: Machine, AlertRaised { alert, is_on_desktop, .. }: AlertRaised) {
        if !self.look.config.notify.terminal {
            return;
        }
        self.effects.push_back(Effect::Bell);
        // A host's desktop is not the one that the person sits at.
        if !is_on_desktop || machine != HERE {
            self.effects.push_back(Effect::NotifyDesktop { title: alert.title(), text: alert.text });
        }
    }

    fn take_keeper_news(&mut self, id: TerminalId, news: KeeperNews) {
        match news {
            KeeperNews::Frame(frame) => self.take_frame(id, frame),
            KeeperNews::Clipboard(text) => self.copy(text),
            KeeperNews::Foreground(processes) => self.take_foreground(id, &processes),
            KeeperNews::Leave(side) => self.leave_pane(id, side),
            KeeperNews::Closed { last, was_running } => {
                self.load_keymap();
                if self.is_lone_terminal && was_running {
                    let ending = last.status.exit.map_or("lost".into(), |exit| exit.to_string());
                    self.exit_message = Some(Ok(format!("[{id}: {ending}]")));
                }
                self.screens.insert(id, WatchedTerminal { screen: last.screen, is_closed: true, changed_at: self.now });
                self.invalidate();
            }
        }
    }

    fn take_frame(&mut self, id: TerminalId, frame: Frame) {
        let is_first = !self.screens.contains_key(&id);
        let was_quiet = self.geometry.is_live(Pane::Terminal(id)) && self.is_quiet(id);
        let WatchedTerminal { screen, changed_at, .. } = self.screens.entry(id).or_default();
        if !is_first && !frame.rows.is_empty() {
            *changed_at = self.now;
        }
        let before = &screen.header;
        if !is_first && before.bells != frame.header.bells {
            self.effects.push_back(Effect::Bell);
            self.bells.hear_in_view(id, frame.header.bells);
        }
        let is_only_text =
            !is_first && *before == Header { cursor: before.cursor, bells: before.bells, ..frame.header.clone() };
        self.damage.terminals.entry(id).or_default().extend(frame.rows.iter().map(|(row, _)| *row));
        screen.apply(frame);
        if !is_only_text || was_quiet {
            self.invalidate();
        }
    }
}

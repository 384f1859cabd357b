//! The popup: one of the person's terminals that no layout holds, and that floats while it has the keyboard.
//!
//! It is an ordinary terminal to the server. So when the focus goes elsewhere it is only hidden, and runs on.

use ws_api::layout::Pane;
use ws_api::terminal::{Purpose, TerminalView};
use ws_api::{Millis, TerminalId};

use super::{App, Focus};
use crate::look::mark;
use crate::text;

/// A program that the person cancels exits with this, as fzf does on Esc.
const CANCELLED: i32 = 130;
/// How long a popup whose keeper has gone waits for the server to say how its program ended.
const PATIENCE: Millis = 1000;

impl App {
    pub fn is_popup(&self, terminal: &TerminalView) -> bool {
        terminal.is_popup && !self.is_in_layouts(Pane::Terminal(terminal.id))
    }

    /// The popup that is on the screen.
    pub fn popup(&self) -> Option<TerminalId> {
        let Focus::Live(id) = self.focus else { return None };
        self.terminal(id).is_some_and(|terminal| self.is_popup(terminal)).then_some(id)
    }

    /// The pane under it stays zoomed, so that its program is not resized.
    pub fn show_popup(&mut self, id: TerminalId) {
        let is_over_zoom = self.is_popup_over_zoom || (self.is_zoomed && self.focus == Focus::Pane);
        self.set_focus(Focus::Live(id));
        self.is_popup_over_zoom = is_over_zoom;
    }

    pub fn hide_popup(&mut self) {
        let was_zoomed = self.is_popup_over_zoom;
        self.set_focus(Focus::Pane);
        self.is_zoomed = was_zoomed;
    }

    /// When the popup closes at the latest, once its keeper has gone. Keys wait, since they are for what is under it.
    pub(super) fn popup_closes_at(&self) -> Option<Millis> {
        let id = self.popup().filter(|id| !self.copies.contains_key(&Pane::Terminal(*id)))?;
        let watched = self.screens.get(&id).filter(|watched| watched.is_closed)?;
        Some(watched.changed_at + PATIENCE)
    }

    /// Closes a popup whose program has ended. Its last words go with it, so a failure is pointed out.
    pub(super) fn close_ended_popup(&mut self) {
        let Some(terminal) = self.popup().and_then(|id| self.terminal(id)) else { return };
        let is_overdue = self.popup_closes_at().is_some_and(|at| at <= self.now);
        if (terminal.is_running() && !is_overdue) || self.copies.contains_key(&Pane::Terminal(terminal.id)) {
            return;
        }
        let has_failed = terminal.exit_code.is_some_and(|code| code != 0 && code != CANCELLED);
        if has_failed && terminal.purpose == Purpose::Program {
            let title = text::fit(terminal.title(), 40);
            let key = self.look.keymap.hint("terminals", &[]).unwrap_or("/terminals".into());
            self.show_error(format!("{title}: {}. {key} has its output", mark::ending(terminal)));
        }
        self.hide_popup();
    }

    /// Saves at once whether a popup is showing, so that it is back after a crash too.
    pub(super) fn remember_popup(&mut self) {
        let popup = self.popup();
        if self.local_state().and_then(|state| state.popup) != popup {
            self.local_state_mut().popup = popup;
            self.save_drafts();
        }
    }

    /// Shows the popup that was showing when the session was left, if it still runs.
    pub(super) fn restore_popup(&mut self) {
        let saved = self.local_state().and_then(|state| self.terminal(state.popup?));
        if let Some(terminal) = saved.filter(|terminal| terminal.is_running() && self.is_popup(terminal)) {
            self.show_popup(terminal.id);
        }
    }
}

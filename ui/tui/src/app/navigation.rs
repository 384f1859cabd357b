//! Keys that move between an editor's splits and the panes alike.
//!
//! The keeper is asked what is in the foreground at each such key, since its status is a moment late and names only
//! the first process of a job. Later keys wait for the answer, so that they reach the right pane.

use ws_api::{Millis, TerminalId};
use ws_pty::input::{Input, Key};
use ws_pty::protocol::{Actor, Request, Side};

use super::{App, Effect};
use crate::actions;

/// A keeper from before an upgrade never answers. After this long, the focus moves.
const PATIENCE: Millis = 1000;
/// These get the keys. Fzf is no editor, but Ctrl+J and Ctrl+K move in its list.
const EDITORS: &[&str] = &["fzf", "gvim", "lvim", "nvim", "vi", "view", "vim", "vimdiff", "vimx"];

/// A key whose meaning depends on a keeper's answer.
pub struct Navigation {
    terminal: TerminalId,
    key: Key,
    side: Side,
    deadline: Millis,
}

/// Packages add to the name, as in `vim.basic` and `.nvim-wrapped`.
fn is_editor(process: &str) -> bool {
    let name = process.split(['.', '-']).find(|part| !part.is_empty()).unwrap_or_default();
    EDITORS.contains(&name.to_lowercase().as_str())
}

impl App {
    pub fn navigate(&mut self, side: Side) {
        let terminal = self.keyboard().filter(|_| !self.copies.contains_key(&self.focused_pane()));
        let Some((terminal, key)) = terminal.zip(self.keys.last) else { return actions::focus_towards(self, side) };
        self.keys.navigation = Some(Navigation { terminal, key, side, deadline: self.now + PATIENCE });
        self.effects.push_back(Effect::TellKeeper(terminal, Request::Foreground));
    }

    pub(super) fn navigation_deadline(&self) -> Option<Millis> {
        self.keys.navigation.as_ref().map(|navigation| navigation.deadline)
    }

    pub(super) fn take_foreground(&mut self, id: TerminalId, processes: &[String]) {
        if self.keys.navigation.as_ref().is_some_and(|navigation| navigation.terminal == id) {
            self.finish_navigating(processes);
        }
    }

    pub(super) fn finish_navigating(&mut self, foreground: &[String]) {
        let Some(Navigation { terminal, key, side, .. }) = self.keys.navigation.take() else { return };
        if foreground.iter().any(|process| is_editor(process)) {
            self.effects.push_back(Effect::TellKeeper(terminal, Request::Input(Input::Key(key), Actor::Person)));
        } else {
            self.leave_pane(terminal, side);
        }
    }

    /// Only the terminal that has the keyboard can give it away.
    pub(super) fn leave_pane(&mut self, id: TerminalId, side: Side) {
        if self.keyboard() == Some(id) && self.dialog.is_none() && actions::can_navigate(self) {
            actions::focus_towards(self, side);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editors_are_known_by_their_packaged_names() {
        for name in ["vim", "vim.basic", ".nvim-wrapped", "Vim", "nvim.appimage"] {
            assert!(is_editor(name), "{name}");
        }
        for name in ["vite", "bash", "review", ""] {
            assert!(!is_editor(name), "{name}");
        }
    }
}

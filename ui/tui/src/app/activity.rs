//! Which layouts have something that the person has not seen: new output, or the end of a command.
//!
//! A keeper knows this of its own output. It is gone once its command has ended, so those are remembered here.

use std::collections::BTreeSet;

use ws_api::layout::{Layout, Pane};
use ws_api::terminal::{TerminalState, TerminalView};

use super::App;

impl App {
    pub fn has_activity_in(&self, layout: &Layout) -> bool {
        let (Some(session), Some(state)) = (self.session(), self.local_state()) else { return false };
        let is_unseen = |terminal: &TerminalView| {
            let has_ended_unseen =
                terminal.state == TerminalState::Exited && !state.seen_endings.contains(&terminal.id);
            terminal.has_unseen_output || has_ended_unseen
        };
        layout.root.panes().into_iter().any(|pane| match pane {
            Pane::Terminal(id) => session.terminal(id).is_some_and(is_unseen),
            Pane::Chat => false,
        })
    }

    pub(super) fn note_seen_endings(&mut self) {
        let (Some(session), Some(state)) = (self.session(), self.local_state()) else { return };
        let mut seen = BTreeSet::new();
        for terminal in session.terminals.iter().filter(|terminal| terminal.state == TerminalState::Exited) {
            let pane = Pane::Terminal(terminal.id);
            let is_seen = state.seen_endings.contains(&terminal.id) || self.geometry.slot(pane).is_some();
            if is_seen && self.is_in_layouts(pane) {
                seen.insert(terminal.id);
            }
        }
        if seen != state.seen_endings {
            self.local_state_mut().seen_endings = seen;
        }
    }
}

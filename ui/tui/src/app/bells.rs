//! Bells that ring in the open session's other layouts.

use std::collections::HashMap;

use ws_api::TerminalId;
use ws_api::layout::{Layout, Pane};

use super::{App, Effect};

#[derive(Default)]
pub struct Bells(HashMap<TerminalId, Heard>);

struct Heard {
    count: u32,
    /// It has rung since it was last in view.
    is_unseen: bool,
}

impl Bells {
    /// A pane in view tells of its bell before the server does, and that one must not ring again.
    pub fn hear_in_view(&mut self, id: TerminalId, count: u32) {
        self.0.insert(id, Heard { count, is_unseen: false });
    }

    pub fn has_rung_in(&self, layout: &Layout) -> bool {
        self.0.iter().any(|(id, heard)| heard.is_unseen && layout.root.contains(Pane::Terminal(*id)))
    }
}

impl App {
    pub(super) fn hear_bells(&mut self) {
        let Some(session) = self.current.and_then(|id| self.sessions.get(&id)) else { return };
        for terminal in &session.terminals {
            let heard = self.bells.0.entry(terminal.id).or_insert(Heard { count: terminal.bells, is_unseen: false });
            let has_rung = terminal.bells > heard.count;
            heard.count = heard.count.max(terminal.bells);
            if self.geometry.slot(Pane::Terminal(terminal.id)).is_some() {
                heard.is_unseen = false;
            } else if has_rung {
                heard.is_unseen = true;
                self.effects.push_back(Effect::Bell);
            }
        }
    }
}

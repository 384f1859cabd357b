//! Copy mode: a still copy of a pane's text to scroll, search and select in, while its program runs on.

mod scrollback;

use ratatui::layout::{Position, Rect};
use ws_agent::TerminalId;
use ws_mux::layout::Pane;
use ws_pty::screen::Screen;

pub use self::scrollback::{CopyMode, Grain};
use super::dialog::Prompt;
use super::{App, Effect};
use crate::outer::to_packed;
use crate::text;
use crate::transcript::Joint;

/// How copy mode was entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entrance {
    Keys,
    PageUp,
    Search,
    Wheel(isize),
    Select(Position, Grain),
    Drag(Position, Position),
}

impl App {
    pub fn text_area(&self, pane: Pane) -> Rect {
        match pane {
            Pane::Chat => self.shown.transcript,
            Pane::Terminal(_) => self.plan.slot(pane).map(|slot| slot.inner).unwrap_or_default(),
        }
    }

    pub fn start_copy_mode(&mut self, pane: Pane, entrance: Entrance) {
        match pane {
            _ if self.copies.contains_key(&pane) => self.proceed(pane, entrance),
            Pane::Terminal(id) => self.effects.push_back(Effect::LoadHistory(id, entrance)),
            Pane::Chat => {
                let Some((rows, top)) =
                    self.with_transcript(|transcript, height, pen| transcript.everything(height, pen))
                else {
                    return;
                };
                let rows = rows.iter().map(|row| (to_packed(&row.line), row.margin, row.joint == Joint::Wrapped));
                self.begin(pane, CopyMode::of_rows(rows, top, self.text_area(pane).as_size()), entrance);
            }
        }
    }

    pub fn enter_copy_mode(&mut self, id: TerminalId, history: Vec<u8>, screen: &Screen, entrance: Entrance) {
        self.settle();
        let pane = Pane::Terminal(id);
        self.begin(pane, CopyMode::of_terminal(history, screen, self.text_area(pane).as_size()), entrance);
    }

    fn begin(&mut self, pane: Pane, mut copy: CopyMode, entrance: Entrance) {
        copy.leaves_at_end = !matches!(entrance, Entrance::Keys | Entrance::Search);
        self.copies.insert(pane, copy);
        self.proceed(pane, entrance);
        self.touch();
    }

    fn proceed(&mut self, pane: Pane, entrance: Entrance) {
        let area = self.text_area(pane);
        let Some(copy) = self.copies.get_mut(&pane) else { return };
        let mut select = |at: Position, grain| {
            copy.point_at(at.y.saturating_sub(area.y).into(), at.x.saturating_sub(area.x).into());
            copy.selection = Some((copy.cursor, grain));
        };
        match entrance {
            Entrance::Keys => {}
            Entrance::PageUp => self.scroll_copy(pane, -(area.height as isize)),
            Entrance::Wheel(rows) => self.scroll_copy(pane, rows),
            Entrance::Search => self.ask_what_to_find(true),
            Entrance::Select(at, grain) => select(at, grain),
            Entrance::Drag(from, to) => {
                select(from, Grain::Characters);
                self.drag_selection(pane, to);
            }
        }
    }

    pub fn copy_mode(&mut self) -> Option<&mut CopyMode> {
        self.copies.get_mut(&self.focused_pane())
    }

    pub fn scroll_copy(&mut self, pane: Pane, rows: isize) {
        let Some(copy) = self.copies.get_mut(&pane) else { return };
        copy.scroll(rows);
        if copy.leaves_at_end && copy.selection.is_none() && copy.is_at_end() {
            self.copies.remove(&pane);
        }
    }

    /// Dragging past the top or the bottom scrolls.
    pub(super) fn drag_selection(&mut self, pane: Pane, to: Position) {
        let area = self.text_area(pane);
        if let Some(copy) = self.copies.get_mut(&pane) {
            copy.scroll(isize::from(to.y >= area.bottom()) - isize::from(to.y < area.y));
            copy.point_at(to.y.saturating_sub(area.y).into(), to.x.saturating_sub(area.x).into());
        }
    }

    /// A reader who has scrolled back stays there.
    pub(super) fn finish_selecting(&mut self, pane: Pane) {
        self.copy_selection(pane);
        if pane == Pane::Chat {
            self.copies.remove(&pane);
        }
        self.scroll_copy(pane, 0);
    }

    /// Without a selection, copies the cursor's line.
    pub fn copy_selection(&mut self, pane: Pane) {
        let Some(copy) = self.copies.get_mut(&pane) else { return };
        let text = copy.selected_text();
        copy.selection = None;
        if !text.is_empty() {
            self.inform(format!("Copied {}", text::count(text.chars().count(), "character")));
            self.copy(text);
        }
    }

    pub fn ask_what_to_find(&mut self, is_upward: bool) {
        self.prompt(Prompt::new(if is_upward { "Search up" } else { "Search down" }, "", move |app, query| {
            if let Some(copy) = app.copy_mode().filter(|_| !query.is_empty()) {
                copy.set_search(&query, is_upward);
            }
            app.find_again(false);
        }));
    }

    pub fn find_again(&mut self, is_reversed: bool) {
        if self.copy_mode().is_some_and(|copy| !copy.find(is_reversed)) {
            self.inform("No match");
        }
    }
}

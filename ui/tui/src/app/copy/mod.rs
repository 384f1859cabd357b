//! Copy mode: a still copy of a pane's text to scroll, search and select in, while its program runs on.

mod jumps;
mod prompts;
mod scrollback;
mod search;
mod selection;
mod words;

use base64::prelude::{BASE64_STANDARD, Engine};
use ratatui::layout::{Position, Rect};
use ws_api::TerminalId;
use ws_api::layout::Pane;
use ws_api::terminal::GetScrollback;
use ws_pty::screen::Screen;

pub use self::jumps::{Jump, Landing};
pub use self::scrollback::{CopyMode, Point};
pub use self::search::Syntax;
pub use self::selection::SelectionUnit;
use super::dialog::Prompt;
use super::{App, Effect, HERE};
use crate::text;

/// How copy mode was entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyStart {
    Keys,
    PageUp,
    Search,
    Wheel(isize),
    Select(Position, SelectionUnit),
    Drag { from: Position, to: Position },
}

/// A way through the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl App {
    pub fn text_area(&self, pane: Pane) -> Rect {
        match pane {
            Pane::Chat => self.last_frame.transcript,
            Pane::Terminal(_) => self.geometry.slot(pane).map(|slot| slot.inner).unwrap_or_default(),
        }
    }

    pub fn start_copy_mode(&mut self, pane: Pane, start: CopyStart) {
        if self.copies.contains_key(&pane) {
            return self.act_on_start(pane, start);
        }
        match pane {
            Pane::Terminal(id) if id.machine() == HERE => self.effects.push_back(Effect::LoadScrollback(id, start)),
            Pane::Terminal(id) => {
                self.ask(GetScrollback { terminal: id }, move |app, scrollback| {
                    match BASE64_STANDARD.decode(scrollback.history) {
                        Ok(history) => app.enter_copy_mode(id, history, &scrollback.screen, start),
                        Err(error) => app.show_error(format!("cannot read the earlier lines of {id}: {error}")),
                    }
                });
                self.hold_input();
            }
            Pane::Chat => {
                let all = self.with_transcript(|transcript, height, context| transcript.all_rows(height, context));
                if let Some(all) = all {
                    self.begin(pane, CopyMode::of_rows(&all.rows, all.top, self.text_area(pane).as_size()), start);
                }
            }
        }
    }

    pub fn enter_copy_mode(&mut self, id: TerminalId, history: Vec<u8>, screen: &Screen, start: CopyStart) {
        self.settle();
        let pane = Pane::Terminal(id);
        self.begin(pane, CopyMode::of_terminal(history, screen, self.text_area(pane).as_size()), start);
    }

    fn begin(&mut self, pane: Pane, mut copy: CopyMode, start: CopyStart) {
        copy.leaves_at_end = !matches!(start, CopyStart::Keys | CopyStart::Search);
        self.copies.insert(pane, copy);
        self.act_on_start(pane, start);
        self.invalidate();
    }

    fn act_on_start(&mut self, pane: Pane, start: CopyStart) {
        match start {
            CopyStart::Keys => {}
            CopyStart::PageUp => self.scroll_copy(pane, -(self.text_area(pane).height as isize)),
            CopyStart::Wheel(rows) => self.scroll_copy(pane, rows),
            CopyStart::Search => self.ask_what_to_find(Direction::Backward, Syntax::PlainText),
            CopyStart::Select(at, unit) => self.select_from(pane, at, unit),
            CopyStart::Drag { from, to } => {
                self.select_from(pane, from, SelectionUnit::Characters);
                self.drag_selection(pane, to);
            }
        }
    }

    fn select_from(&mut self, pane: Pane, at: Position, unit: SelectionUnit) {
        let area = self.text_area(pane);
        let Some(copy) = self.copies.get_mut(&pane) else { return };
        copy.point_at(at.y.saturating_sub(area.y).into(), at.x.saturating_sub(area.x).into());
        copy.start_selection(unit);
    }

    /// The copy mode of the focused pane, if that is in one.
    pub fn copy_mode(&mut self) -> Option<&mut CopyMode> {
        self.copies.get_mut(&self.focused_pane())
    }

    pub fn scroll_copy(&mut self, pane: Pane, rows: isize) {
        if let Some(copy) = self.copies.get_mut(&pane) {
            copy.scroll(rows);
        }
        self.leave_copy_mode_at_end(pane);
    }

    pub fn leave_copy_mode_at_end(&mut self, pane: Pane) {
        let is_done = |copy: &CopyMode| copy.leaves_at_end && copy.selection.is_none() && copy.is_at_end();
        if self.copies.get(&pane).is_some_and(is_done) {
            self.copies.remove(&pane);
        }
    }

    /// Dragging past the top or the bottom scrolls.
    pub(super) fn drag_selection(&mut self, pane: Pane, to: Position) {
        let area = self.text_area(pane);
        let Some(copy) = self.copies.get_mut(&pane) else { return };
        if to.y < area.top() {
            copy.scroll(-1);
        } else if to.y >= area.bottom() {
            copy.scroll(1);
        }
        copy.point_at(to.y.saturating_sub(area.y).into(), to.x.saturating_sub(area.x).into());
    }

    /// A reader who has scrolled back stays there.
    pub(super) fn finish_selecting(&mut self, pane: Pane) {
        self.copy_selection(pane);
        if pane == Pane::Chat {
            self.copies.remove(&pane);
        }
        self.leave_copy_mode_at_end(pane);
    }

    /// Without a selection, this copies the cursor's line.
    pub fn copy_selection(&mut self, pane: Pane) {
        let Some(copy) = self.copies.get_mut(&pane) else { return };
        let text = copy.selected_text();
        copy.selection = None;
        if !text.is_empty() {
            self.show_info(format!("Copied {}", text::count(text.chars().count(), "character")));
            self.copy(text);
        }
    }

    pub fn ask_what_to_find(&mut self, direction: Direction, syntax: Syntax) {
        let way = if direction == Direction::Backward { "Search up" } else { "Search down" };
        let title = if syntax == Syntax::Regex { format!("{way} for a regular expression") } else { way.into() };
        self.prompt(Prompt::new(&title, "", move |app, query| {
            if let Some(copy) = app.copy_mode().filter(|_| !query.is_empty()) {
                match search::pattern(&query, syntax) {
                    Ok(pattern) => copy.set_search(pattern, direction),
                    // The lines before the last draw the pattern.
                    Err(error) => return app.show_error(error.to_string().lines().last().unwrap_or_default()),
                }
            }
            app.find_again(Direction::Forward);
        }));
    }

    /// `Forward` goes the way that the search went.
    pub fn find_again(&mut self, direction: Direction) {
        if self.copy_mode().is_some_and(|copy| !copy.find(direction)) {
            self.show_info("No match");
        }
    }
}

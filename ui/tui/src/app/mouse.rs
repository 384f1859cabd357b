//! The mouse: clicks, the wheel, selecting text and dragging borders. A program that asks for it gets it.

use ratatui::layout::Position;
use ws_api::layout::{Axis, Change, Pane};
use ws_api::{EventId, Millis, SessionId, TerminalId};
use ws_pty::input::{Button, Gesture, Input, Mouse};
use ws_pty::protocol::{Actor, Request};
use ws_pty::screen::MouseMode;

use super::copy::{CopyStart, SelectionUnit};
use super::dialog::Dialog;
use super::geometry::Divider;
use super::{App, Effect, Focus};
use crate::actions::{self, Action};

const WHEEL_ROWS: isize = 3;
const DOUBLE_CLICK_TIME: Millis = 400;

/// Something on screen that a click acts on. A number is an index into the list that shows it.
#[derive(Clone, Copy)]
pub enum ClickTarget {
    Session(SessionId),
    Agent(SessionId),
    Terminal(TerminalId),
    Question(EventId),
    Port(usize),
    Layout(usize),
    Action(&'static Action),
    Choice(usize),
    Completion(usize),
    File(usize),
    Line(usize),
}

/// What the pressed button is doing.
enum Drag {
    /// It has not moved yet, so this is a click or the start of a selection.
    Pressed(Position),
    Selecting(Pane),
    Resizing {
        divider: Divider,
        /// It is `None` until the pointer has moved.
        change: Option<Change>,
    },
    /// The program in that terminal gets the events.
    PassedOn(TerminalId),
}

#[derive(Clone, Copy, Default)]
struct Press {
    position: Position,
    at: Millis,
    /// It is 2 for a double click, and 3 for a triple one.
    count: u8,
}

#[derive(Default)]
pub struct Pointer {
    drag: Option<Drag>,
    last_press: Press,
}

impl App {
    pub(super) fn take_mouse(&mut self, mouse: Mouse) {
        let at = Position::new(mouse.col, mouse.row);
        if let Some(terminal) = self.program_that_takes(mouse, at) {
            return self.pass_on(mouse, terminal);
        }
        match mouse.gesture {
            Gesture::WheelUp => self.wheel(at, -WHEEL_ROWS),
            Gesture::WheelDown => self.wheel(at, WHEEL_ROWS),
            gesture => match (gesture, self.pointer.drag.take()) {
                (Gesture::Press(Button::Left), _) => self.press_at(at),
                (Gesture::Drag(Button::Left), Some(drag)) => {
                    self.pointer.drag = self.drag(drag, at);
                    self.keep_dragging();
                }
                (Gesture::Release(Button::Left), Some(Drag::Pressed(at))) => self.click(at),
                (Gesture::Release(Button::Left), Some(Drag::Selecting(pane))) => self.finish_selecting(pane),
                (Gesture::Release(Button::Left), Some(Drag::Resizing { change: Some(change), .. })) => {
                    self.arrange(change);
                }
                _ => return,
            },
        }
        self.invalidate();
    }

    /// The pane whose text is at a position. A dialog covers them all, and a popup all others.
    fn text_at(&self, at: Position) -> Option<Pane> {
        if self.dialog.is_some() {
            return None;
        }
        if let Some(id) = self.popup() {
            return Some(Pane::Terminal(id)).filter(|pane| self.text_area(*pane).contains(at));
        }
        let terminals = self.geometry.slots.iter().map(|slot| slot.pane).filter(|pane| *pane != Pane::Chat);
        let transcript = self.shown_agent().map(|_| Pane::Chat);
        terminals.chain(transcript).find(|pane| self.text_area(*pane).contains(at))
    }

    /// The terminal under the pointer, if its program wants the event. Shift keeps the mouse for selecting.
    fn program_that_takes(&self, mouse: Mouse, at: Position) -> Option<TerminalId> {
        match self.pointer.drag {
            Some(Drag::PassedOn(id)) => return Some(id),
            Some(_) => return None,
            None => {}
        }
        let pane = self.text_at(at)?;
        let Pane::Terminal(id) = pane else { return None };
        let header = &self.screens.get(&id)?.screen.header;
        let is_wheel = matches!(mouse.gesture, Gesture::WheelUp | Gesture::WheelDown);
        let is_wanted = header.mouse != MouseMode::Off || (is_wheel && header.alternate);
        let is_persons = self.keyboard() == Some(id) || !self.geometry.is_live(pane);
        let is_running = !self.has_ended(id) && !self.copies.contains_key(&pane);
        (is_wanted && is_persons && is_running && !mouse.modifiers.shift).then_some(id)
    }

    fn pass_on(&mut self, mouse: Mouse, id: TerminalId) {
        match mouse.gesture {
            Gesture::Press(_) => {
                self.pointer.drag = Some(Drag::PassedOn(id));
                if self.keyboard() != Some(id) {
                    self.focus_terminal(id);
                }
            }
            Gesture::Release(_) => self.pointer.drag = None,
            _ => {}
        }
        let area = self.text_area(Pane::Terminal(id));
        let col = mouse.col.saturating_sub(area.x).min(area.width.saturating_sub(1));
        let row = mouse.row.saturating_sub(area.y).min(area.height.saturating_sub(1));
        let input = Input::Mouse(Mouse { col, row, ..mouse });
        self.effects.push_back(Effect::TellKeeper(id, Request::Input(input, Actor::Person)));
    }

    fn wheel(&mut self, at: Position, rows: isize) {
        if self.dialog.is_some() {
            return self.move_in_dialog(rows);
        }
        let is_in_list = !matches!(self.focus, Focus::Pane | Focus::Live(_));
        match self.text_at(at) {
            Some(pane) if self.copies.contains_key(&pane) => self.scroll_copy(pane, rows),
            Some(Pane::Chat) => self.scroll_transcript(rows),
            Some(pane) if rows < 0 => self.start_copy_mode(pane, CopyStart::Wheel(rows)),
            None if is_in_list => actions::move_vertically(self, rows.signum()),
            _ => {}
        }
    }

    fn press_at(&mut self, position: Position) {
        let last = self.pointer.last_press;
        let is_repeat = last.position == position && self.now - last.at <= DOUBLE_CLICK_TIME;
        let count = if is_repeat { last.count % 3 + 1 } else { 1 };
        self.pointer.last_press = Press { position, at: self.now, count };
        let divider = self.geometry.dividers.iter().rfind(|divider| divider.is_at(position)).copied();
        let drag = match (self.text_at(position), divider) {
            (Some(pane), _) if count > 1 => {
                let unit = if count == 2 { SelectionUnit::Words } else { SelectionUnit::Lines };
                self.start_copy_mode(pane, CopyStart::Select(position, unit));
                Drag::Selecting(pane)
            }
            (None, Some(divider)) if self.dialog.is_none() && self.popup().is_none() => {
                Drag::Resizing { divider, change: None }
            }
            _ => Drag::Pressed(position),
        };
        self.pointer.drag = Some(drag);
    }

    /// Gives what the button does from now on.
    fn drag(&mut self, drag: Drag, to: Position) -> Option<Drag> {
        match drag {
            Drag::Pressed(from) => {
                let pane = self.text_at(from)?;
                self.start_copy_mode(pane, CopyStart::Drag { from, to });
                Some(Drag::Selecting(pane))
            }
            Drag::Selecting(pane) => {
                self.drag_selection(pane, to);
                Some(drag)
            }
            Drag::Resizing { divider, .. } => {
                let along = |position: Position| if divider.axis == Axis::Row { position.x } else { position.y };
                let moved_to = (divider.at + along(to)).saturating_sub(along(self.pointer.last_press.position));
                Some(Drag::Resizing { divider, change: Some(divider.moved_to(moved_to)) })
            }
            Drag::PassedOn(_) => Some(drag),
        }
    }

    /// A border that is being dragged moves on this screen only. The server hears of it on release.
    pub(super) fn keep_dragging(&mut self) {
        if let Some(Drag::Resizing { change: Some(change), .. }) = &self.pointer.drag
            && let Some(session) = self.current.and_then(|id| self.sessions.get_mut(&id))
        {
            session.layouts.apply(change.clone());
        }
    }

    fn click(&mut self, at: Position) {
        let popup = self.popup().and_then(|id| self.geometry.slot(Pane::Terminal(id)));
        if self.dialog.is_none() && popup.is_some_and(|slot| slot.outer.contains(at)) {
            return;
        }
        let target = self.last_frame.targets.iter().rfind(|(area, _)| area.contains(at)).map(|(_, target)| *target);
        match (target, &mut self.dialog) {
            (Some(ClickTarget::Choice(index)), Some(Dialog::Picker(picker))) => {
                picker.selected = index;
                self.accept_dialog();
            }
            (Some(ClickTarget::Action(action)), _) => (action.run)(self, ""),
            (_, Some(Dialog::Prompt(_))) => {}
            (_, Some(_)) => self.cancel_dialog(),
            (Some(target), None) => self.click_target(target),
            (None, None) => self.click_pane(at),
        }
    }

    fn click_target(&mut self, target: ClickTarget) {
        match target {
            ClickTarget::Session(id) => self.open(Some(id)),
            ClickTarget::Agent(id) => self.set_focus(Focus::Inspector(id)),
            ClickTarget::Terminal(id) => self.set_focus(Focus::Terminals(id)),
            ClickTarget::Question(id) => self.set_focus(Focus::Question(id)),
            ClickTarget::Port(index) => self.open_port(index),
            ClickTarget::Layout(index) => self.focus_layout(index),
            ClickTarget::File(index) if let Some(review) = &mut self.review => review.show_file(index),
            ClickTarget::Line(index) if let Some(review) = &mut self.review => review.line = index,
            ClickTarget::Completion(index) => {
                self.composer.completion = index;
                self.complete();
            }
            _ => {}
        }
    }

    fn click_pane(&mut self, at: Position) {
        let Some(slot) = self.geometry.slots.iter().find(|slot| slot.outer.contains(at)) else { return };
        match slot.pane {
            // The pane of a command that has ended is about to close, unless it is selected.
            Pane::Terminal(id) if slot.is_live && self.has_ended(id) => self.set_focus(Focus::Terminals(id)),
            Pane::Terminal(id) => self.focus_terminal(id),
            Pane::Chat if matches!(self.focus, Focus::Inspector(_)) => {}
            Pane::Chat => self.focus_pane(Pane::Chat),
        }
    }
}

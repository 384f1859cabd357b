//! The mouse: clicks, the wheel, selecting text and dragging borders. A program that asks for it gets it.

use ratatui::layout::{Position, Rect};
use ws_agent::event::Millis;
use ws_agent::{EventId, SessionId, TerminalId};
use ws_mux::layout::{Axis, Change, Pane};
use ws_pty::input::{Button, Gesture, Input, Mouse};
use ws_pty::protocol::{Actor, Request};
use ws_pty::screen::MouseMode;

use super::copy::{Entrance, Grain};
use super::dialog::Dialog;
use super::plan::Divider;
use super::{App, Effect, Focus};
use crate::actions::{self, Action};

const WHEEL_ROWS: isize = 3;
const DOUBLE_CLICK: Millis = 400;

/// Something on screen that a click acts on.
#[derive(Clone, Copy)]
pub enum Target {
    Session(SessionId),
    Agent(SessionId),
    Terminal(TerminalId),
    Question(EventId),
    /// By its place in the session's list.
    Port(usize),
    Layout(usize),
    Action(&'static Action),
    Choice(usize),
    Completion(usize),
    File(usize),
    Line(usize),
}

/// What the pressed button is doing.
enum Grip {
    /// Down and not moved yet: a click, or the start of a selection.
    Pressed(Position),
    Selecting(Pane),
    Resizing(Divider, Option<Change>),
    PassedOn(TerminalId),
}

#[derive(Default)]
pub struct Pointer {
    grip: Option<Grip>,
    /// Where and when the last press was, and how many came there in a row.
    last_press: (Position, Millis, u8),
}

impl App {
    pub(super) fn point(&mut self, mouse: Mouse) {
        let at = Position::new(mouse.col, mouse.row);
        if self.pass_on(mouse, at) {
            return;
        }
        match (mouse.gesture, self.pointer.grip.take()) {
            (Gesture::WheelUp | Gesture::WheelDown, grip) => {
                self.pointer.grip = grip;
                self.wheel(at, if mouse.gesture == Gesture::WheelUp { -WHEEL_ROWS } else { WHEEL_ROWS });
            }
            (Gesture::Press(Button::Left), _) => self.press_at(at),
            (Gesture::Drag(Button::Left), Some(grip)) => self.pointer.grip = self.drag(grip, at),
            (Gesture::Release(Button::Left), Some(Grip::Pressed(at))) => self.click(at),
            (Gesture::Release(Button::Left), Some(Grip::Selecting(pane))) => self.finish_selecting(pane),
            (Gesture::Release(Button::Left), Some(Grip::Resizing(_, Some(change)))) => self.arrange(change),
            _ => return,
        }
        self.touch();
    }

    /// The pane whose text is at a position, and where that text is.
    fn text_at(&self, at: Position) -> Option<(Pane, Rect)> {
        let terminals = self.plan.slots.iter().map(|slot| slot.pane).filter(|pane| *pane != Pane::Chat);
        let panes = terminals.chain(self.shown_agent().map(|_| Pane::Chat));
        panes.map(|pane| (pane, self.text_area(pane))).find(|(_, area)| area.contains(at))
    }

    /// Gives the event to the program under the pointer, if it wants it. Shift keeps it for selecting.
    fn pass_on(&mut self, mouse: Mouse, at: Position) -> bool {
        let is_wheel = matches!(mouse.gesture, Gesture::WheelUp | Gesture::WheelDown);
        let id = match (&self.pointer.grip, self.text_at(at)) {
            (Some(Grip::PassedOn(id)), _) => *id,
            (None, Some((pane @ Pane::Terminal(id), _))) if self.dialog.is_none() && !mouse.modifiers.shift => {
                let Some(header) = self.screens.get(&id).map(|watched| &watched.screen.header) else { return false };
                let is_wanted = header.mouse != MouseMode::Off || (is_wheel && header.alternate);
                let is_ours = self.keyboard() == Some(id) || self.plan.slot(pane).is_some_and(|slot| !slot.is_live);
                if !is_wanted || !is_ours || self.has_ended(id) || self.copies.contains_key(&pane) {
                    return false;
                }
                id
            }
            _ => return false,
        };
        match mouse.gesture {
            Gesture::Press(_) => self.pointer.grip = Some(Grip::PassedOn(id)),
            Gesture::Release(_) => self.pointer.grip = None,
            _ => {}
        }
        if matches!(mouse.gesture, Gesture::Press(_)) && self.keyboard() != Some(id) {
            self.focus_terminal(id);
        }
        let area = self.text_area(Pane::Terminal(id));
        let within = |value: u16, start: u16, length: u16| value.saturating_sub(start).min(length.saturating_sub(1));
        let mouse = Mouse { col: within(at.x, area.x, area.width), row: within(at.y, area.y, area.height), ..mouse };
        self.effects.push_back(Effect::Tell(id, Request::Input(Input::Mouse(mouse), Actor::Person)));
        true
    }

    fn wheel(&mut self, at: Position, rows: isize) {
        match self.text_at(at) {
            _ if self.dialog.is_some() => self.move_in_dialog(rows),
            Some((pane, _)) if self.copies.contains_key(&pane) => self.scroll_copy(pane, rows),
            Some((Pane::Chat, _)) => {
                _ = self.with_transcript(|transcript, height, pen| transcript.scroll(rows, height, pen))
            }
            Some((pane, _)) if rows < 0 => self.start_copy_mode(pane, Entrance::Wheel(rows)),
            None if !matches!(self.focus, Focus::Pane | Focus::Live(_)) => {
                actions::move_vertically(self, rows.signum())
            }
            _ => {}
        }
    }

    fn press_at(&mut self, at: Position) {
        let (earlier, pressed_at, count) = self.pointer.last_press;
        let count = if earlier == at && self.now - pressed_at <= DOUBLE_CLICK { count % 3 + 1 } else { 1 };
        self.pointer.last_press = (at, self.now, count);
        let text = self.text_at(at).filter(|_| self.dialog.is_none());
        let divider = self
            .plan
            .dividers
            .iter()
            .rfind(|divider| divider.is_at(at))
            .filter(|_| text.is_none() && self.dialog.is_none());
        self.pointer.grip = Some(match (divider.copied(), text) {
            (Some(divider), _) => Grip::Resizing(divider, None),
            (_, Some((pane, _))) if count > 1 => {
                self.start_copy_mode(pane, Entrance::Select(at, if count == 2 { Grain::Words } else { Grain::Lines }));
                Grip::Selecting(pane)
            }
            _ => Grip::Pressed(at),
        });
    }

    fn drag(&mut self, grip: Grip, to: Position) -> Option<Grip> {
        match grip {
            Grip::Pressed(from) => {
                let (pane, _) = self.text_at(from).filter(|_| self.dialog.is_none())?;
                self.start_copy_mode(pane, Entrance::Drag(from, to));
                Some(Grip::Selecting(pane))
            }
            Grip::Selecting(pane) => {
                self.drag_selection(pane, to);
                Some(grip)
            }
            Grip::Resizing(divider, _) => {
                let pressed = self.pointer.last_press.0;
                let (from, to) = if divider.axis == Axis::Row { (pressed.x, to.x) } else { (pressed.y, to.y) };
                self.pointer.grip =
                    Some(Grip::Resizing(divider, Some(divider.moved_to((divider.at + to).saturating_sub(from)))));
                self.keep_dragging();
                self.pointer.grip.take()
            }
            Grip::PassedOn(_) => Some(grip),
        }
    }

    /// A border that is being dragged is shown here only; the server hears of it on release.
    pub(super) fn keep_dragging(&mut self) {
        if let Some(Grip::Resizing(_, Some(change))) = &self.pointer.grip
            && let Some(session) = self.current.and_then(|id| self.fleet.get_mut(&id))
        {
            session.layouts.apply(change.clone());
        }
    }

    fn click(&mut self, at: Position) {
        let target = self.shown.targets.iter().rfind(|(area, _)| area.contains(at)).map(|(_, target)| *target);
        match (target, &mut self.dialog) {
            (Some(Target::Choice(index)), Some(Dialog::Picker(picker))) => {
                picker.selected = index;
                self.accept_dialog();
            }
            (Some(Target::Action(action)), _) => (action.run)(self, ""),
            (_, Some(Dialog::Prompt(_))) => {}
            (_, Some(_)) => self.cancel_dialog(),
            (Some(Target::Session(id)), _) => self.open(Some(id)),
            (Some(Target::Agent(id)), _) => self.set_focus(Focus::Inspector(id)),
            (Some(Target::Terminal(id)), _) => self.set_focus(Focus::Terminals(id)),
            (Some(Target::Question(id)), _) => self.set_focus(Focus::Question(id)),
            (Some(Target::Port(index)), _) => self.open_port(index),
            (Some(Target::File(index)), _) => {
                self.review.iter_mut().for_each(|it| it.step_file(index as isize - it.file as isize))
            }
            (Some(Target::Line(index)), _) => self.review.iter_mut().for_each(|review| review.line = index),
            (Some(Target::Layout(index)), _) => self.focus_layout(index),
            (Some(Target::Completion(index)), _) => {
                self.composer.completion = index;
                self.complete();
            }
            (Some(Target::Choice(_)) | None, _) => {
                match self.plan.slots.iter().find(|slot| slot.outer.contains(at)).map(|slot| slot.pane) {
                    Some(Pane::Terminal(id))
                        if !self.is_solo
                            && self.has_ended(id)
                            && self.plan.slot(Pane::Terminal(id)).is_some_and(|it| it.is_live) =>
                    {
                        self.set_focus(Focus::Terminals(id));
                    }
                    Some(Pane::Terminal(id)) => self.focus_terminal(id),
                    Some(Pane::Chat) if !matches!(self.focus, Focus::Inspector(_)) => self.focus_pane(Pane::Chat),
                    _ => {}
                }
            }
        }
    }
}

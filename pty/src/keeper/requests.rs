//! What a keeper does with each request.

use std::time::{Duration, Instant};

use super::Keeper;
use super::occupant::Control;
use crate::emulator::encode::encode;
use crate::input::{Input, Key, KeyCode};
use crate::protocol::{Actor, Notice, Request};
use crate::screen::{Screen, Size};

/// How long a person may pause in the middle of a line before the program counts as waiting again.
const TYPING_PAUSE: Duration = Duration::from_secs(5);

fn presses_enter(input: &Input) -> bool {
    match input {
        Input::Key(key) => key.code == KeyCode::Enter,
        Input::Text(text) => text.contains(['\r', '\n']),
        Input::Paste(_) | Input::Mouse(_) | Input::Focus(_) => false,
    }
}

impl Keeper {
    pub(super) fn serve(&mut self, id: usize, request: Request, now: Instant) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        match request {
            Request::Follow => {
                viewer.follows = true;
                self.look_soon(now);
            }
            Request::Watch => {
                viewer.sent_screen = Some(Screen::default());
                viewer.is_stale = true;
            }
            Request::Snapshot => {
                let notice = Notice::Snapshot(Box::new(self.snapshot()));
                if let Some(viewer) = self.viewers.get_mut(&id) {
                    viewer.send(&notice);
                }
            }
            Request::Input(input, actor) => {
                if !matches!(input, Input::Focus(_)) {
                    viewer.note_typing(now);
                    self.choose_size();
                }
                self.count_touch(&input, actor, now);
                self.tell_touches();
                if presses_enter(&input) {
                    self.emulator.note_enter();
                }
                self.write_input(&encode(&input, self.emulator.modes()));
            }
            Request::Fit(size) => {
                viewer.fit = size;
                self.choose_size();
            }
            Request::Resize(size) => {
                self.spec.size = size;
                self.resize(size);
            }
            Request::Foreground => self.name_foreground(id),
            Request::Leave(side) => self.tell_typist(&Notice::Leave(side)),
            Request::Palette(palette) => self.emulator.set_palette(palette),
            Request::Interrupt(by) => {
                if by == Actor::Person {
                    self.status.touches.interrupted += 1;
                }
                self.input.clear();
                self.tell_touches();
                let control = if self.status.exit.is_some() { Control::InterruptSurvivors } else { Control::Interrupt };
                self.program.control(control);
                self.note_activity(now);
            }
            Request::Kill { force, by } => {
                if by == Actor::Person {
                    self.status.touches.killed += 1;
                }
                self.tell_touches();
                if force {
                    self.kill(now);
                } else {
                    self.terminate(now);
                }
            }
        }
    }

    fn tell_touches(&mut self) {
        let mut touches = self.status.touches;
        if self.has_typing_to_count {
            touches.typed += 1;
        }
        self.program.control(Control::Touched(touches));
    }

    fn count_touch(&mut self, input: &Input, actor: Actor, now: Instant) {
        let is_interrupt = match input {
            Input::Focus(_) | Input::Mouse(_) => return,
            Input::Key(Key { code, modifiers }) => *code == KeyCode::Char('c') && modifiers.ctrl,
            Input::Text(text) => text == "\x03",
            Input::Paste(_) => false,
        };
        let is_mid_line = actor == Actor::Person && matches!(input, Input::Key(key) if key.typed().is_some());
        self.mid_line_until = if is_mid_line { now + TYPING_PAUSE } else { now };
        self.pace = None;
        self.note_activity(now);
        match actor {
            Actor::Agent => self.status.agent_typed = true,
            // Nobody reads the counts of a person's own shell, and a change would wake the server.
            Actor::Person if !self.spec.detects_waiting => {}
            Actor::Person if is_interrupt => self.status.touches.interrupted += 1,
            Actor::Person => self.has_typing_to_count = true,
        }
    }

    /// The viewer who typed last decides; if none has typed, the one who came first.
    pub(super) fn choose_size(&mut self) {
        let with_a_say = self.viewers.values().filter(|viewer| viewer.fit.is_some());
        let chosen = with_a_say.rev().max_by_key(|viewer| viewer.typed_at).and_then(|viewer| viewer.fit);
        if chosen == self.chosen_size {
            return;
        }
        self.chosen_size = chosen;
        match chosen {
            Some(size) => self.resize(size),
            None if self.spec.keeps_size => self.resize(self.spec.size),
            None => {}
        }
    }

    fn resize(&mut self, size: Size) {
        if size.clamped() != self.emulator.size() {
            self.emulator.resize(size);
            self.program.control(Control::Resize(self.emulator.size()));
            self.note_change(Instant::now());
        }
    }
}

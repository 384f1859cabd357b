//! What a keeper does with each request.

use std::time::{Duration, Instant};

use super::Keeper;
use super::occupant::Control;
use crate::encode::encode;
use crate::input::{Input, Key, KeyCode};
use crate::protocol::{Actor, Notice, Request, Touches};
use crate::screen::{Screen, Size};

/// How long processes get to clean up after SIGTERM.
const KILL_GRACE: Duration = Duration::from_secs(2);
const TYPING_PAUSE: Duration = Duration::from_secs(5);

impl Keeper {
    pub(super) fn serve(&mut self, id: usize, request: Request, now: Instant) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        match request {
            Request::Follow => {
                viewer.follows = true;
                self.look_soon(now);
            }
            Request::Watch => (viewer.sent_screen, viewer.is_stale) = (Some(Screen::default()), true),
            Request::Snapshot => {
                let notice = Notice::Snapshot(Box::new(self.snapshot()));
                self.viewers.entry(id).and_modify(|viewer| viewer.send(&notice));
            }
            Request::Input(input, actor) => {
                if !matches!(input, Input::Focus(_)) {
                    viewer.note_typing(now);
                    self.choose_size();
                }
                self.count_touch(&input, actor, now);
                self.tell_touches();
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
            Request::Palette(palette) => self.emulator.set_palette(palette),
            Request::Interrupt(by) => {
                self.status.touches.interrupted += u32::from(by == Actor::Person);
                self.input.clear();
                self.tell_touches();
                self.program.control(Control::Interrupt { has_ended: self.status.exit.is_some() });
                self.note_activity(now);
            }
            Request::Kill { force, by } => {
                self.status.touches.killed += u32::from(by == Actor::Person);
                self.tell_touches();
                if force {
                    self.timers.kill = Some(now);
                } else {
                    self.terminate(now);
                }
            }
        }
    }

    /// SIGTERM now, and SIGKILL for what is left after a while.
    pub(super) fn terminate(&mut self, now: Instant) {
        self.program.control(Control::Terminate);
        self.timers.kill.get_or_insert(now + KILL_GRACE);
    }

    fn tell_touches(&mut self) {
        let typed = self.status.touches.typed + u32::from(self.has_typing_to_count);
        self.program.control(Control::Touched(Touches { typed, ..self.status.touches }));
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
        let fits = self.viewers.values().rev().filter_map(|viewer| Some((viewer.typed_at, viewer.fit?)));
        let chosen = fits.max_by_key(|(typed_at, _)| *typed_at).map(|(_, size)| size);
        if chosen != std::mem::replace(&mut self.chosen_size, chosen)
            && let Some(size) = chosen.or(self.spec.keeps_size.then_some(self.spec.size))
        {
            self.resize(size);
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

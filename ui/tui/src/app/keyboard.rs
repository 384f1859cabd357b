//! The way of a key: to an action if it is bound, otherwise to the text or the terminal that has the focus.

use ws_agent::event::Millis;
use ws_mux::layout::Pane;
use ws_pty::input::{Input, Key};
use ws_pty::protocol::{Actor, Request};

use super::dialog::Dialog;
use super::{App, Effect, Focus};
use crate::actions::Action;
use crate::look::keymap::Context;
use crate::look::keys;
use crate::look::theme::Appearance;
use crate::outer::decoder::Received;

/// How long after a resize the next one needs no prefix.
const REPEAT_TIME: Millis = 600;

#[derive(Default)]
pub struct Keys {
    pub is_prefixed: bool,
    /// The start of a sequence.
    pub pending: Vec<Key>,
    /// The key that ran the current action.
    pub last: Option<Key>,
    /// The action of the key before that.
    pub previous_action: Option<&'static str>,
    repeats_until: Millis,
    /// The last key that a terminal got was text.
    pub is_mid_line: bool,
    /// The person was told that one more Ctrl+C detaches.
    pub is_leaving: bool,
}

enum Found {
    Action(&'static Action),
    Beginning,
    Nothing,
}

impl App {
    pub fn receive(&mut self, received: Received) {
        if matches!(received, Received::Key(..) | Received::Mouse(_)) {
            self.need_keys();
        }
        self.settle();
        match received {
            Received::Key(key, bytes) => {
                let is_composing = self.keyboard().is_none();

                if self.toast.take().is_some() {
                    self.touch();
                }
                self.trust_checked.take_if(|_| is_composing);
                self.press(key, bytes);
            }
            Received::Paste(text) => self.paste(text),
            Received::PasteTooLong => self.complain("Nothing was pasted: the text is longer than 8 MiB"),
            Received::Mouse(mouse) => self.point(mouse),
            Received::Focus(has_focus) => {
                self.has_focus = has_focus;
                self.touch();
            }
            Received::Foreground(color) => self.colors[0] = Some(color),
            Received::Background(color) => {
                let before = self.appearance();
                self.colors[1] = Some(color);
                if self.appearance().unwrap_or(Appearance::Dark) != before.unwrap_or(Appearance::Dark) {
                    self.reload_look();
                }
            }
            Received::AppearanceChanged => self.effects.push_back(Effect::AskColors),
            Received::SpeaksKitty => self.speaks_kitty = true,
        }
    }

    /// The tables of the keymap that apply now, the most specific first.
    pub fn contexts(&self) -> &'static [Context] {
        use Context::*;
        match (&self.dialog, self.focus, self.focused_pane()) {
            (Some(super::Dialog::Confirm { .. } | super::Dialog::Agree { .. }), ..) => &[Confirm],
            (Some(_), ..) => &[Dialog, Editing],
            (_, _, pane) if self.copies.contains_key(&pane) => &[Copy],
            (_, Focus::Sessions, _) => &[Sessions, Editing, Global],
            (_, Focus::Review, _) => &[Review, Global],
            (_, Focus::Question(_), _) => &[Question, Global],
            (_, Focus::Agents(_) | Focus::Inspector(_), _) => &[Agents, Global],
            (_, Focus::Terminals(_), _) => &[Terminals, Global],
            (_, _, Pane::Chat) => &[Composer, Editing, Global],
            _ if self.keyboard().is_some() => &[Terminal],
            _ => &[Ended, Global],
        }
    }

    fn look_up(&self, contexts: &[Context], keys: &[Key]) -> Found {
        let mut bindings = contexts.iter().flat_map(|context| self.look.keymap.bindings(*context));
        match bindings.find(|binding| binding.keys.starts_with(keys) && (binding.action.when)(self)) {
            Some(binding) if binding.keys == keys => Found::Action(binding.action),
            Some(_) => Found::Beginning,
            None => Found::Nothing,
        }
    }

    fn press(&mut self, key: Key, bytes: Option<String>) {
        let is_prefix = self.keys.pending.is_empty() && self.look.keymap.prefixes.contains(&key);
        if is_prefix && !self.keys.is_prefixed {
            self.keys.is_prefixed = true;
            return self.touch();
        }
        if std::mem::take(&mut self.keys.repeats_until) > self.now && key.typed().is_none() {
            self.keys.is_prefixed |=
                matches!(self.look_up(&[Context::AfterPrefix], &[key]), Found::Action(it) if it.repeats);
        }
        if !std::mem::take(&mut self.keys.is_prefixed) {
            return self.press_unprefixed(key, bytes);
        }
        self.touch();
        let keys = [std::mem::take(&mut self.keys.pending), vec![key]].concat();
        match self.look_up(&[Context::AfterPrefix], &keys) {
            Found::Action(action) => {
                self.cancel_dialog();
                self.keys.repeats_until = if action.repeats { self.now + REPEAT_TIME } else { 0 };
                self.run(action, key);
            }
            Found::Beginning => (self.keys.is_prefixed, self.keys.pending) = (true, keys),
            Found::Nothing if is_prefix => self.press_unprefixed(key, bytes),
            Found::Nothing if key.code == ws_pty::input::KeyCode::Esc => {}
            Found::Nothing => self.inform(format!(
                "{} does nothing here",
                keys::label(&[&self.look.keymap.prefixes[..1], &keys].concat())
            )),
        }
    }

    pub fn press_unprefixed(&mut self, key: Key, bytes: Option<String>) {
        let earlier = std::mem::take(&mut self.keys.pending);
        let keys = [&earlier[..], &[key]].concat();
        match self.look_up(self.contexts(), &keys) {
            Found::Action(action) => self.run(action, key),
            Found::Beginning => {
                self.keys.pending = keys;
                self.touch();
            }
            Found::Nothing if earlier.is_empty() => self.type_key(key, bytes),
            Found::Nothing => {
                earlier.into_iter().for_each(|key| self.type_key(key, None));
                self.touch();
                self.press_unprefixed(key, bytes);
            }
        }
    }

    fn run(&mut self, action: &'static Action, key: Key) {
        self.keys.last = Some(key);
        (action.run)(self, "");
        self.keys.previous_action = Some(action.name);
        self.touch();
    }

    fn type_key(&mut self, key: Key, bytes: Option<String>) {
        self.keys.previous_action = None;
        match (self.contexts(), key.typed()) {
            ([Context::Terminal], typed) => {
                self.keys.is_mid_line = typed.is_some();
                self.type_into_terminal(bytes.map_or(Input::Key(key), Input::Text));
            }
            (_, Some('q' | '?')) if matches!(self.dialog, Some(Dialog::Help { .. } | Dialog::Pages(_))) => {
                self.cancel_dialog()
            }
            ([_, Context::Editing, ..], Some(character)) => {
                self.edit(|editor| editor.insert(character.encode_utf8(&mut [0; 4])))
            }
            _ => {}
        }
    }

    pub fn paste(&mut self, text: String) {
        (self.keys.is_prefixed, self.keys.previous_action) = (false, None);
        match self.contexts() {
            [Context::Terminal] => self.type_into_terminal(Input::Paste(text)),
            // A key or an address is often copied with the end of its line.
            [Context::Dialog, ..] => self.edit(|editor| editor.insert(text.trim().lines().next().unwrap_or_default())),
            [_, Context::Editing, ..] => self.edit(|editor| editor.insert(&text)),
            _ => self.inform("Nothing here takes text"),
        }
    }

    fn type_into_terminal(&mut self, input: Input) {
        self.effects.extend(self.keyboard().map(|id| Effect::Tell(id, Request::Input(input, Actor::Person))));
    }
}

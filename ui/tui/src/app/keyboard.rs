//! The way of a key: to an action if it is bound, otherwise to the text or the terminal that has the focus.

use std::time::Duration;

use ws_api::layout::Pane;
use ws_api::{Millis, TerminalId};
use ws_pty::input::{Input, Key, KeyCode};
use ws_pty::protocol::{Actor, Request};

use super::dialog::Dialog;
use super::editor::Editor;
use super::navigation::Navigation;
use super::{App, Effect, Focus};
use crate::actions::Action;
use crate::look::keymap::Context;
use crate::look::keys;
use crate::outer::alphabets::as_latin;
use crate::outer::decoder::Received;

/// For this long after a resize, the next one needs no prefix.
const REPEAT_TIME: Millis = 600;

#[derive(Default)]
pub struct Keys {
    pub is_prefixed: bool,
    /// The keys of a sequence that has begun.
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
    /// What is typed into one of these goes to the others too.
    pub together: Vec<TerminalId>,
    pub navigation: Option<Navigation>,
}

/// What a sequence of keys is bound to.
enum Lookup {
    /// The action, and the words that it is given.
    Action(&'static Action, String),
    /// It is the start of a longer sequence.
    Incomplete,
    Unbound,
}

impl App {
    /// Input waits while a reply may yet change what it means.
    pub fn is_ready_for(&self, received: &Received) -> bool {
        let could_take_completion = match received {
            Received::Key(key, _) => key.typed().is_none() && key.code != KeyCode::Backspace,
            Received::Mouse(_) => true,
            _ => false,
        };
        let awaits_files = could_take_completion && self.files.deadline.is_some();
        let may_lose_focus = self.keys.navigation.is_some() || self.popup_closes_at().is_some();
        !self.is_holding_input() && !awaits_files && !may_lose_focus
    }

    pub fn receive(&mut self, received: Received) {
        if matches!(received, Received::Key(..) | Received::Mouse(_)) {
            self.load_keymap();
        }
        self.settle();
        match received {
            Received::Key(key, bytes) => {
                if self.toast.take().is_some() {
                    self.invalidate();
                }
                if self.keyboard().is_none() && !self.is_lone_terminal {
                    self.project.mark_stale(self.now);
                }
                self.press(key, bytes);
            }
            Received::Paste(text) => self.paste(text),
            Received::PasteTooLong => self.show_error("Nothing was pasted: the text is longer than 8 MiB"),
            Received::Mouse(mouse) => self.take_mouse(mouse),
            Received::Focus(has_focus) => {
                self.has_focus = has_focus;
                self.invalidate();
            }
            Received::Foreground(color) => self.colors.foreground = Some(color),
            Received::Background(color) => self.set_background(color),
            Received::AppearanceChanged => self.effects.push_back(Effect::AskColors),
            Received::SpeaksKitty => self.speaks_kitty = true,
        }
    }

    /// A program gets its Esc quickly. The composer waits longer, since a mistake there interrupts an agent.
    pub fn escape_time(&self) -> Duration {
        let configured = Duration::from_millis(self.look.config.escape_ms.into());
        if self.keyboard().is_some() { configured / 2 } else { configured }
    }

    /// The tables of the keymap that apply now, the most specific first.
    pub fn contexts(&self) -> &'static [Context] {
        match &self.dialog {
            Some(Dialog::Confirm { .. } | Dialog::Agree { .. }) => return &[Context::Confirm],
            Some(_) => return &[Context::Dialog, Context::Editing],
            None => {}
        }
        let pane = self.focused_pane();
        if self.copies.contains_key(&pane) {
            return &[Context::Copy];
        }
        match self.focus {
            Focus::Sessions => &[Context::Sessions, Context::Editing, Context::Global],
            Focus::Review => &[Context::Review, Context::Global],
            Focus::Question(_) => &[Context::Question, Context::Global],
            Focus::Agents(_) | Focus::Inspector(_) => &[Context::Agents, Context::Global],
            Focus::Terminals(_) => &[Context::Terminals, Context::Global],
            _ if pane == Pane::Chat => &[Context::Composer, Context::Editing, Context::Global],
            _ if self.keyboard().is_some() => &[Context::Terminal],
            _ => &[Context::Ended, Context::Global],
        }
    }

    fn look_up(&self, contexts: &[Context], keys: &[Key]) -> Lookup {
        // A popup takes every key that has no prefix, except one that hides it.
        let is_in_popup = contexts == [Context::Terminal] && self.popup().is_some();
        let bindings = contexts.iter().flat_map(|context| self.look.keymap.bindings(*context));
        let mut bindings = bindings.filter(|binding| !is_in_popup || binding.action.name == "popup");
        match bindings.find(|binding| binding.keys.starts_with(keys) && (binding.action.when)(self)) {
            Some(binding) if binding.keys == keys => Lookup::Action(binding.action, binding.words.clone()),
            Some(_) => Lookup::Incomplete,
            None => Lookup::Unbound,
        }
    }

    /// Takes a letter of another alphabet as the Latin key under it, if only that one is bound after `earlier`.
    fn as_bound(&self, contexts: &[Context], earlier: &[Key], key: Key) -> Key {
        let is_bound = |key| !matches!(self.look_up(contexts, &[earlier, &[key]].concat()), Lookup::Unbound);
        let latin = as_latin(key);
        if latin != key && !is_bound(key) && is_bound(latin) { latin } else { key }
    }

    /// `bytes` are the key's own, where a program should get those.
    fn press(&mut self, key: Key, bytes: Option<String>) {
        let is_prefix = self.keys.pending.is_empty() && self.look.keymap.prefixes.contains(&key);
        if is_prefix && !self.keys.is_prefixed {
            self.keys.is_prefixed = true;
            return self.invalidate();
        }
        let is_prefixed = self.keys.is_prefixed || self.is_repeat(key);
        self.keys.is_prefixed = false;
        self.keys.repeats_until = 0;
        if !is_prefixed {
            return self.press_unprefixed(key, bytes);
        }
        self.invalidate();
        let mut keys = std::mem::take(&mut self.keys.pending);
        let key = self.as_bound(&[Context::AfterPrefix], &keys, key);
        keys.push(key);
        match self.look_up(&[Context::AfterPrefix], &keys) {
            Lookup::Action(action, words) => {
                self.cancel_dialog();
                if action.repeats {
                    self.keys.repeats_until = self.now + REPEAT_TIME;
                }
                self.run(action, &words, key);
            }
            Lookup::Incomplete => {
                self.keys.is_prefixed = true;
                self.keys.pending = keys;
            }
            Lookup::Unbound if is_prefix => self.press_unprefixed(key, bytes),
            Lookup::Unbound if key.code == KeyCode::Esc => {}
            Lookup::Unbound if self.is_kept_from_program(&keys) => self.type_key(key, bytes),
            Lookup::Unbound => {
                keys.insert(0, self.look.keymap.prefixes[0]);
                self.show_info(format!("{} does nothing here", keys::label(&keys)));
            }
        }
    }

    /// Whether a binding takes this key from the focused program. The prefix lets such a key through.
    fn is_kept_from_program(&self, keys: &[Key]) -> bool {
        let bindings = self.look.keymap.bindings(Context::Terminal);
        self.contexts() == [Context::Terminal] && keys.len() == 1 && bindings.iter().any(|binding| binding.keys == keys)
    }

    /// Whether the key goes on with an action that needs no prefix the second time.
    fn is_repeat(&self, key: Key) -> bool {
        self.keys.repeats_until > self.now
            && key.typed().is_none()
            && matches!(self.look_up(&[Context::AfterPrefix], &[key]), Lookup::Action(action, _) if action.repeats)
    }

    pub fn press_unprefixed(&mut self, key: Key, bytes: Option<String>) {
        let earlier = std::mem::take(&mut self.keys.pending);
        let contexts = self.contexts();
        if contexts == [Context::Copy] && earlier.is_empty() {
            let is_bound = !matches!(self.look_up(contexts, &[key]), Lookup::Unbound);
            if self.take_part_of_motion(key, is_bound) {
                return self.invalidate();
            }
        }
        let takes_text = contexts.iter().any(|context| matches!(context, Context::Editing | Context::Terminal));
        let key = if takes_text { key } else { self.as_bound(contexts, &earlier, key) };
        let keys = [&earlier[..], &[key]].concat();
        match self.look_up(contexts, &keys) {
            Lookup::Action(action, words) => self.run(action, &words, key),
            Lookup::Incomplete => {
                self.keys.pending = keys;
                self.invalidate();
            }
            Lookup::Unbound if earlier.is_empty() => self.type_key(key, bytes),
            Lookup::Unbound => {
                for key in earlier {
                    self.type_key(key, None);
                }
                self.invalidate();
                self.press_unprefixed(key, bytes);
            }
        }
    }

    fn run(&mut self, action: &'static Action, words: &str, key: Key) {
        self.keys.last = Some(key);
        let times = if action.is_counted { self.take_count() } else { 1 };
        let pane = self.focused_pane();
        for _ in 0..times {
            (action.run)(self, words);
            // Paging down to the end leaves copy mode, and what is left of the count must not move anything else.
            if !self.copies.contains_key(&pane) {
                break;
            }
        }
        // A count is for the next action alone.
        self.take_count();
        self.keys.previous_action = Some(action.name);
        self.invalidate();
    }

    fn type_key(&mut self, key: Key, bytes: Option<String>) {
        self.keys.previous_action = None;
        let contexts = self.contexts();
        if contexts == [Context::Terminal] {
            self.keys.is_mid_line = key.typed().is_some();
            return self.type_into_terminal(bytes.map_or(Input::Key(key), Input::Text));
        }
        let Some(character) = key.typed() else { return };
        let is_reading = matches!(self.dialog, Some(Dialog::Help { query: None, .. } | Dialog::Pages(_)));
        if is_reading && matches!(character, 'q' | '?') {
            self.cancel_dialog();
        } else if let Some(Dialog::Help { query: query @ None, .. }) = &mut self.dialog
            && character == '/'
        {
            *query = Some(Editor::default());
            self.invalidate();
        } else if contexts.contains(&Context::Editing) {
            self.edit(|editor| editor.insert(&character.to_string()));
        }
    }

    pub fn paste(&mut self, text: String) {
        self.keys.is_prefixed = false;
        self.keys.previous_action = None;
        match self.contexts() {
            [Context::Terminal] => self.type_into_terminal(Input::Paste(text)),
            // A key or an address is often copied with the end of its line.
            [Context::Dialog, ..] => self.edit(|editor| editor.insert(text.trim().lines().next().unwrap_or_default())),
            contexts if contexts.contains(&Context::Editing) => self.edit(|editor| editor.insert(&text)),
            _ => self.show_info("Nothing here takes text"),
        }
    }

    fn type_into_terminal(&mut self, input: Input) {
        for id in self.typed_into() {
            self.effects.push_back(Effect::TellKeeper(id, Request::Input(input.clone(), Actor::Person)));
        }
    }

    /// The terminals that a key goes to. One that is out of view never gets any.
    pub fn typed_into(&self) -> Vec<TerminalId> {
        let Some(focused) = self.keyboard() else { return Vec::new() };
        if !self.keys.together.contains(&focused) {
            return vec![focused];
        }
        let takes_keys = |id: &TerminalId| {
            let pane = Pane::Terminal(*id);
            let is_live = !self.has_ended(*id) && !self.is_own_terminal(*id) && !self.copies.contains_key(&pane);
            *id == focused || (is_live && self.geometry.slot(pane).is_some())
        };
        self.keys.together.iter().copied().filter(takes_keys).collect()
    }
}

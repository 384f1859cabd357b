//! Weighs each line of tmux's config against what the person has set in ws, which always wins.

use ws_api::Env;
use ws_client::config::ClientConfig;
use ws_client::toml_edit;
use ws_client::toml_file::TomlFile;
use ws_pty::input::Key;

use super::key_names;
use super::own_keymap::OwnKeymap;
use super::reading::Line;
use super::wishes::{Table, Wish};
use crate::look::keymap::Context;
use crate::look::keys;

/// The keys after the prefix that do in ws what they do in tmux. To unbind another is to be rid of tmux's use of it.
const SHARED_KEYS: &str = "c % \" o ; z x & { } ! Space , $ w s [ ] d l : ? ( ) # PPage Up Down Left Right \
    C-Up C-Down C-Left C-Right 0 1 2 3 4 5 6 7 8 9";
const SET_IN_KEYMAP: &str = "your keymap has its own line for this, which stays";

pub enum Outcome {
    /// The text says what changes.
    Taken(String),
    /// It would change nothing.
    Needless,
    /// The text says why it is not taken.
    Left(String),
}

/// A new value for `config.toml`.
pub struct Setting {
    pub name: &'static str,
    pub value: toml_edit::Value,
}

pub struct Plan<'a> {
    pub keymap: OwnKeymap,
    pub settings: Vec<Setting>,
    pub config: &'a ClientConfig,
    pub config_file: Option<TomlFile>,
    pub env: &'a Env,
}

impl Plan<'_> {
    /// Gives the outcome of each line.
    pub fn take(&mut self, lines: &[Line]) -> Vec<Outcome> {
        let mut last_wishes: Vec<&Wish> = Vec::new();
        let mut standing = Vec::new();
        for line in lines.iter().rev() {
            let is_replaced = line.wish.as_ref().is_ok_and(|wish| last_wishes.iter().any(|last| last.replaces(wish)));
            last_wishes.extend(line.wish.iter().filter(|wish| !is_replaced && !matches!(wish, Wish::Usual)));
            standing.push((!is_replaced).then_some(&line.wish));
        }
        let unused_table = last_wishes.iter().find_map(|wish| match wish {
            Wish::ViKeys(true) => Some(Table::CopyEmacs),
            Wish::ViKeys(false) => Some(Table::CopyVi),
            _ => None,
        });
        let are_prefixes_new = self.take_prefixes(&last_wishes);
        let outcome = |wish: Option<&Result<Wish, String>>| match wish {
            None => Outcome::Needless,
            Some(Err(reason)) => Outcome::Left(reason.clone()),
            Some(Ok(wish)) if wish.bound_key().is_some_and(|(table, _)| Some(table) == unused_table) => {
                Outcome::Left("your mode-keys leaves this table unused in tmux too".into())
            }
            Some(Ok(wish)) => self.take_wish(wish, are_prefixes_new),
        };
        standing.into_iter().rev().map(outcome).collect()
    }

    /// Gives whether they have changed.
    fn take_prefixes(&mut self, wishes: &[&Wish]) -> bool {
        let mut prefixes = self.keymap.prefixes.clone();
        for wish in wishes {
            match wish {
                Wish::Prefix(key) => prefixes[0] = *key,
                Wish::SecondPrefix(key) => prefixes.push(*key),
                _ => {}
            }
        }
        prefixes.dedup();
        let are_new = prefixes != self.keymap.prefixes && !self.keymap.has_own_prefix();
        if are_new {
            self.keymap.set_prefixes(prefixes);
        }
        are_new
    }

    fn take_wish(&mut self, wish: &Wish, are_prefixes_new: bool) -> Outcome {
        match wish {
            Wish::Prefix(key) if are_prefixes_new => Outcome::Taken(format!("{:<12} the prefix", keys::label(&[*key]))),
            Wish::SecondPrefix(key) if are_prefixes_new => {
                Outcome::Taken(format!("{:<12} a second prefix", keys::label(&[*key])))
            }
            Wish::Prefix(key) | Wish::SecondPrefix(key) if self.keymap.prefixes.contains(key) => Outcome::Needless,
            Wish::Prefix(_) | Wish::SecondPrefix(_) => Outcome::Left(SET_IN_KEYMAP.into()),
            Wish::Mouse(is_on) if *is_on == self.config.mouse => Outcome::Needless,
            Wish::Mouse(is_on) => self.set("mouse", (*is_on).into()),
            Wish::EscapeMs(wait) if *wait == self.config.escape_ms => Outcome::Needless,
            Wish::EscapeMs(wait) => self.set("escape_ms", i64::from(*wait).into()),
            Wish::Shell(shell) if self.env.get("SHELL") != Some(shell) => {
                Outcome::Left("ws starts the shell that $SHELL names".into())
            }
            Wish::Bind { action: Err(reason), .. } => Outcome::Left((*reason).into()),
            Wish::Bind { table, key, action: Ok(action) } => self.bind(*table, *key, action),
            Wish::Unbind { table, key } => self.unbind(*table, *key),
            // Copy mode has the keys of both vi and Emacs.
            Wish::ViKeys(_) | Wish::Shell(_) | Wish::Source { .. } | Wish::Usual => Outcome::Needless,
        }
    }

    fn set(&mut self, name: &'static str, value: toml_edit::Value) -> Outcome {
        if self.config_file.as_ref().is_some_and(|file| file.value::<toml::Value>(&[name]).is_some()) {
            return Outcome::Left("your config.toml has its own line for this, which stays".into());
        }
        let change = format!("{name:<12} {value}");
        self.settings.push(Setting { name, value });
        Outcome::Taken(change)
    }

    fn bind(&mut self, table: Table, key: Key, action: &str) -> Outcome {
        let mut contexts = match table {
            Table::Prefix => vec![Context::AfterPrefix],
            Table::Root => vec![Context::Terminal, Context::Global],
            Table::CopyVi | Table::CopyEmacs => vec![Context::Copy],
        };
        contexts.retain(|context| !self.keymap.runs(*context, key, action));
        let uses: Vec<_> = contexts.iter().flat_map(|context| self.keymap.uses(*context, key)).collect();
        // A prefix that is pressed twice sends itself.
        let is_usual = action == "send-prefix" && uses.is_empty() && self.keymap.prefixes.contains(&key);
        if contexts.is_empty() || is_usual {
            return Outcome::Needless;
        }
        if uses.iter().any(|bound| bound.is_own) {
            return Outcome::Left(SET_IN_KEYMAP.into());
        }
        let mut change = format!("{:<12} {action}", self.label(table, key));
        match &uses[..] {
            [] => {}
            [one] => change += &format!(", in place of {}", one.action),
            [first, others @ ..] => change += &format!(", in place of {} and {} more", first.action, others.len()),
        }
        for context in contexts {
            self.keymap.bind(context, key, Some(action));
        }
        Outcome::Taken(change)
    }

    fn unbind(&mut self, table: Table, key: Key) -> Outcome {
        let context = match table {
            Table::Prefix => Context::AfterPrefix,
            // tmux binds only the mouse there.
            Table::Root => return Outcome::Needless,
            Table::CopyVi | Table::CopyEmacs => Context::Copy,
        };
        let Some(bound) = self.keymap.uses(context, key).next() else { return Outcome::Needless };
        if bound.is_own {
            return Outcome::Left(SET_IN_KEYMAP.into());
        }
        if table == Table::Prefix && !SHARED_KEYS.split(' ').any(|name| key_names::read(name) == Ok(key)) {
            return Outcome::Left("ws has another use for this key than tmux has".into());
        }
        let change = format!("{:<12} nothing, in place of {}", self.label(table, key), bound.action);
        self.keymap.bind(context, key, None);
        Outcome::Taken(change)
    }

    fn label(&self, table: Table, key: Key) -> String {
        match table {
            Table::Prefix => keys::label(&[self.keymap.prefixes[0], key]),
            Table::Root => keys::label(&[key]),
            Table::CopyVi | Table::CopyEmacs => format!("copy: {}", keys::label(&[key])),
        }
    }
}

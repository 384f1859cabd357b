//! What one command of a tmux config asks for, in the terms of ws.

use ws_pty::input::Key;

use super::call::Call;
use super::counterparts::{self, NO_COUNTERPART};
use super::key_names;
use super::syntax::Command;

/// Any shorter wait would take the start of an arrow key for Esc, which interrupts an agent.
const MIN_ESCAPE_MS: u32 = 20;
const LOOKS: &[&str] = &["style", "status", "format", "colour", "border", "-fg", "-bg", "-attr", "clock", "title"];
const TERMINAL_OPTIONS: &[&str] = &["terminal", "xterm-keys", "extended-keys", "utf8", "passthrough"];

/// A table of keys in tmux.
#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    Prefix,
    Root,
    CopyVi,
    CopyEmacs,
}

#[derive(Clone)]
pub enum Wish {
    Prefix(Key),
    SecondPrefix(Key),
    Mouse(bool),
    EscapeMs(u32),
    ViKeys(bool),
    Shell(String),
    /// The error says why ws has no action for it. Such a binding still ends an earlier one of its key.
    Bind {
        table: Table,
        key: Key,
        action: Result<String, &'static str>,
    },
    Unbind {
        table: Table,
        key: Key,
    },
    /// Other files are to be read here.
    Source {
        patterns: Vec<String>,
        may_be_missing: bool,
    },
    /// It is how ws always works.
    Usual,
}

impl Wish {
    /// The error says why it cannot be taken.
    pub fn of(command: &Command) -> Result<Self, &'static str> {
        if let Some(mistake) = command.mistake {
            return Err(mistake);
        }
        let call = Call::new(&command.words);
        match call.name {
            _ if command.is_conditional => Err("it depends on a condition, which ws does not test"),
            "if-shell" => Err("it depends on a condition, which ws does not test"),
            "run-shell" => Err("ws runs nothing from this file, and has no plugins of tmux"),
            "set-option" | "set-window-option" => option(&call),
            "bind-key" => binding(&call),
            "unbind-key" if call.has('a') => Err("ws keeps its own keys"),
            "unbind-key" => Ok(Self::Unbind { table: table(&call)?, key: key_names::read(call.argument(0))? }),
            "source-file" if !call.has('n') => {
                let patterns = call.arguments.iter().map(|word| word.text().to_owned()).collect();
                Ok(Self::Source { patterns, may_be_missing: call.has('q') })
            }
            _ => Err(NO_COUNTERPART),
        }
    }

    /// Whether this one, coming later, leaves nothing of `earlier`.
    pub fn replaces(&self, earlier: &Self) -> bool {
        match (self.bound_key(), earlier.bound_key()) {
            (None, None) => {
                !matches!(self, Self::Usual) && std::mem::discriminant(self) == std::mem::discriminant(earlier)
            }
            (this, that) => this == that,
        }
    }

    pub fn bound_key(&self) -> Option<(Table, Key)> {
        match self {
            Self::Bind { table, key, .. } | Self::Unbind { table, key } => Some((*table, *key)),
            _ => None,
        }
    }
}

fn table(call: &Call) -> Result<Table, &'static str> {
    // Before version 2.4, tmux had `-t` and other names for the tables of copy mode.
    match call.value('T').or(call.value('t')) {
        None if call.has('n') => Ok(Table::Root),
        None | Some("prefix") => Ok(Table::Prefix),
        Some("root") => Ok(Table::Root),
        Some("copy-mode-vi" | "vi-copy") => Ok(Table::CopyVi),
        Some("copy-mode" | "emacs-copy") => Ok(Table::CopyEmacs),
        Some(_) => Err("ws has no such table of keys"),
    }
}

fn binding(call: &Call) -> Result<Wish, &'static str> {
    let table = table(call)?;
    let key = key_names::read(call.argument(0))?;
    let action = match call.arguments.get(1..).unwrap_or_default() {
        _ if table == Table::Root && key.typed().is_some() => Err("without the prefix, this key is text"),
        _ if call.has('t') => counterparts::copy_action(call.argument(1)),
        commands => counterparts::action_for(key, commands),
    };
    let is_in_copy_mode = matches!(table, Table::CopyVi | Table::CopyEmacs);
    let action = match action {
        Ok(action) if !is_in_copy_mode && counterparts::is_for_copy_mode(&action) => Err(NO_COUNTERPART),
        action => action,
    };
    Ok(Wish::Bind { table, key, action })
}

fn option(call: &Call) -> Result<Wish, &'static str> {
    const BAD_VALUE: &str = "ws cannot read this value";
    let value = call.argument(1);
    // With no value, an option that is off at first is turned on.
    let switch = match value.to_lowercase().as_str() {
        "" | "on" | "yes" | "1" => Ok(true),
        "off" | "no" | "0" => Ok(false),
        _ => Err(BAD_VALUE),
    };
    match call.argument(0) {
        _ if call.has('u') || call.has('U') || call.has('t') => Err(NO_COUNTERPART),
        "prefix" => key_names::read(value).map(Wish::Prefix),
        "prefix2" => key_names::read(value).map(Wish::SecondPrefix),
        "mouse" => switch.map(Wish::Mouse),
        name if name.starts_with("es") && "escape-time".starts_with(name) => {
            // In a terminal, ws waits half of its setting.
            let wait: u16 = value.parse().map_err(|_| BAD_VALUE)?;
            Ok(Wish::EscapeMs(MIN_ESCAPE_MS.max(2 * u32::from(wait))))
        }
        "mode-keys" => Ok(Wish::ViKeys(value == "vi")),
        "default-shell" => Ok(Wish::Shell(value.into())),
        "base-index" if value == "1" => Ok(Wish::Usual),
        "base-index" => Err("the conversation is layout 0, and shells start at 1"),
        "automatic-rename" | "focus-events" | "monitor-activity" | "monitor-bell" | "set-clipboard" | "set-titles"
            if switch == Ok(true) =>
        {
            Ok(Wish::Usual)
        }
        "renumber-windows" | "visual-activity" | "visual-bell" if switch == Ok(false) => Ok(Wish::Usual),
        "history-limit" => Err("ws keeps history by its size, up to 16 MiB for each terminal"),
        "status-keys" => Err("ws has no such option"),
        name if name.starts_with('@') => Err("ws runs nothing from this file, and has no plugins of tmux"),
        name if LOOKS.iter().any(|part| name.contains(part)) => Err("ws draws its own screen; /theme has its colours"),
        name if TERMINAL_OPTIONS.iter().any(|part| name.contains(part)) => Err("ws sets up the terminal by itself"),
        _ => Err("ws has no such option"),
    }
}

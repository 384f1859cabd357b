//! Keymaps: for each context, the key sequences that run actions.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use anyhow::Result;
use serde::Deserialize;
use serde::de::{MapAccess, Visitor};
use toml::Spanned;
use ws_client::Paths;
use ws_client::toml_file::TomlFile;
use ws_pty::input::Key;

use super::{BuiltIn, FileKind, keys};
use crate::actions::{self, Action};

pub const FILES: FileKind = FileKind {
    noun: "keymap",
    built_in: &[
        BuiltIn { name: "tmux", text: include_str!("../../../../keymaps/tmux.toml") },
        BuiltIn { name: "vim", text: include_str!("../../../../keymaps/vim.toml") },
        BuiltIn { name: "emacs", text: include_str!("../../../../keymaps/emacs.toml") },
        BuiltIn { name: "screen", text: include_str!("../../../../keymaps/screen.toml") },
    ],
};

/// Where the keyboard is, as far as it matters to what a key does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Context {
    AfterPrefix,
    Terminal,
    Global,
    Composer,
    Editing,
    Sessions,
    Question,
    Agents,
    Terminals,
    Review,
    Ended,
    Copy,
    Dialog,
    Confirm,
}

struct ContextInfo {
    context: Context,
    /// The name of its table in a keymap.
    table: &'static str,
    /// Its heading in the help.
    heading: &'static str,
}

const CONTEXTS: &[ContextInfo] = &[
    ContextInfo { context: Context::AfterPrefix, table: "after_prefix", heading: "After the prefix" },
    ContextInfo { context: Context::Terminal, table: "terminal", heading: "Typing in a terminal" },
    ContextInfo { context: Context::Global, table: "global", heading: "Everywhere but in a terminal" },
    ContextInfo { context: Context::Composer, table: "composer", heading: "Composer" },
    ContextInfo { context: Context::Editing, table: "editing", heading: "Editing text" },
    ContextInfo { context: Context::Sessions, table: "sessions", heading: "Session list" },
    ContextInfo { context: Context::Question, table: "question", heading: "A request for approval" },
    ContextInfo { context: Context::Agents, table: "agents", heading: "Agents and the inspector" },
    ContextInfo { context: Context::Terminals, table: "terminals", heading: "Terminals list" },
    ContextInfo { context: Context::Review, table: "review", heading: "Review" },
    ContextInfo { context: Context::Ended, table: "ended", heading: "A terminal that has ended" },
    ContextInfo { context: Context::Copy, table: "copy", heading: "Copy mode" },
    ContextInfo { context: Context::Dialog, table: "dialog", heading: "Pickers and prompts" },
    ContextInfo { context: Context::Confirm, table: "confirm", heading: "Confirming" },
];

pub struct Binding {
    pub keys: Vec<Key>,
    pub action: &'static Action,
    /// What the action is given, as if it followed its `/name`.
    pub words: String,
}

/// The bindings of one context, as the help lists them.
pub struct ReferenceSection {
    pub context: Context,
    pub heading: String,
    pub rows: Vec<ReferenceRow>,
}

#[derive(Clone)]
pub struct ReferenceRow {
    /// The label of each sequence of keys that runs the action.
    pub keys: Vec<String>,
    pub action: &'static Action,
    pub about: String,
}

/// A binding, with the place in its file that made it.
struct PlacedBinding {
    binding: Binding,
    span: Range<usize>,
}

#[derive(Default)]
pub struct Keymap {
    /// The first is the one that hints show.
    pub prefixes: Vec<Key>,
    nested_prefixes: Vec<Key>,
    bindings: HashMap<Context, Vec<Binding>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a key or a list of keys, in quotes")]
enum Keys {
    One(String),
    Several(Vec<String>),
}

type Table = HashMap<Spanned<String>, Keys>;

enum Entry {
    Keys(Keys),
    Table(Table),
}

/// A file's top-level entries. Serde's `flatten` would lose their positions.
struct Entries(Vec<(Spanned<String>, Entry)>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a keymap")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<Spanned<String>>()? {
            let is_setting = ["extends", "prefix", "nested_prefix"].contains(&name.get_ref().as_str());
            let entry = if is_setting { Entry::Keys(map.next_value()?) } else { Entry::Table(map.next_value()?) };
            self.0.push((name, entry));
        }
        Ok(self)
    }
}

impl Binding {
    /// One with words of its own does something else than the action's name says.
    fn is_plain(&self, action: &str) -> bool {
        self.action.name == action && self.words.is_empty()
    }
}

impl Keys {
    fn sequences(&self) -> Result<Vec<Vec<Key>>, String> {
        let texts = match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Several(texts) => texts,
        };
        let mut sequences = Vec::new();
        for text in texts {
            let sequence: Vec<Key> = text.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
            if sequence.is_empty() {
                return Err("a key is empty; the space bar is \"space\"".into());
            }
            sequences.push(sequence);
        }
        Ok(sequences)
    }
}

/// Reads the left side of a line: an action's name, a command with its words, or a shell line after `!`.
fn action_and_words(line: &str) -> Result<(&'static Action, &str), &'static str> {
    let (name, words) = if let Some(shell_line) = line.strip_prefix('!') {
        ("shell", shell_line)
    } else if let Some(command) = line.strip_prefix('/') {
        command.split_once(' ').unwrap_or((command, ""))
    } else {
        (line, "")
    };
    let name = name.to_lowercase().replace('_', "-");
    let command = actions::find_command(&name).filter(|_| line.starts_with('/'));
    let action = command.or_else(|| actions::find(&name)).ok_or("unknown action; `ws keys` lists them")?;
    if !action.is_command && !words.trim().is_empty() {
        return Err("this action takes no words");
    }
    Ok((action, words.trim()))
}

/// Whether pressing one could be taken for the other.
fn clash(one: &[Key], other: &[Key]) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

impl Keymap {
    pub fn load(paths: &Paths, name: &str) -> Result<Self> {
        let mut keymap = Self::default();
        for file in FILES.layers(paths, name)? {
            keymap.lay_over(&file)?;
        }
        Ok(keymap)
    }

    /// Inside another multiplexer, these are the prefixes that get through, so hints show them.
    pub fn add_nested_prefixes(&mut self) {
        self.prefixes.splice(..0, std::mem::take(&mut self.nested_prefixes));
    }

    fn lay_over(&mut self, file: &TomlFile) -> Result<()> {
        for (name, entry) in file.parse::<Entries>()?.0 {
            let fail = |message: String| file.error(name.span(), format!("{name}: {message}"));
            match (name.get_ref().as_str(), entry) {
                ("extends", _) => {}
                (setting, Entry::Keys(keys)) => {
                    let sequences = keys.sequences().map_err(fail)?;
                    if sequences.iter().any(|keys| keys.len() > 1) || (setting == "prefix" && sequences.is_empty()) {
                        return Err(fail("a prefix is one key".into()));
                    }
                    if setting == "prefix" {
                        self.prefixes = sequences.concat();
                    } else {
                        self.nested_prefixes = sequences.concat();
                    }
                }
                (table_name, Entry::Table(table)) => {
                    let Some(info) = CONTEXTS.iter().find(|info| info.table == table_name.replace('-', "_")) else {
                        let known: Vec<_> = CONTEXTS.iter().map(|info| info.table).collect();
                        return Err(fail(format!("unknown table; there are {}", known.join(", "))));
                    };
                    self.bind(info.context, table, file)?;
                }
            }
        }
        Ok(())
    }

    /// A file takes keys from the files below it. Within one file, a key can have only one use.
    fn bind(&mut self, context: Context, table: Table, file: &TomlFile) -> Result<()> {
        let mut lines: Vec<_> = table.into_iter().collect();
        lines.sort_by_key(|(name, _)| name.span().start);
        let bindings = self.bindings.entry(context).or_default();
        let mut added: Vec<PlacedBinding> = Vec::new();
        for (name, keys) in lines {
            let fail = |message: String| file.error(name.span(), format!("{name}: {message}"));
            let (action, words) = action_and_words(name.get_ref()).map_err(|message| fail(message.into()))?;
            bindings.retain(|binding| binding.action.name != action.name || binding.words != words);
            for keys in keys.sequences().map_err(fail)? {
                if let Some(other) = added.iter().find(|other| clash(&other.binding.keys, &keys)) {
                    let these = keys::label(&keys);
                    let those = keys::label(&other.binding.keys);
                    let their_action = other.binding.action.name;
                    let line = file.line(&other.span);
                    return Err(fail(format!("{these} conflicts with {those} of {their_action} on line {line}")));
                }
                bindings.retain(|binding| !clash(&binding.keys, &keys));
                added.push(PlacedBinding { binding: Binding { keys, action, words: words.into() }, span: name.span() });
            }
        }
        bindings.extend(added.into_iter().map(|placed| placed.binding));
        Ok(())
    }

    pub fn bindings(&self, context: Context) -> &[Binding] {
        self.bindings.get(&context).map_or(&[], Vec::as_slice)
    }

    /// The keys for an action in `contexts`, or else after the prefix, as a hint shows them.
    pub fn hint(&self, action: &str, contexts: &[Context]) -> Option<String> {
        let first_in = |context: Context| self.bindings(context).iter().find(|binding| binding.is_plain(action));
        if let Some(direct) = contexts.iter().copied().find_map(first_in) {
            return Some(keys::label(&direct.keys));
        }
        let prefixed = first_in(Context::AfterPrefix)?;
        Some(keys::label(&[&self.prefixes[..1], &prefixed.keys].concat()))
    }

    /// Gives a section for each context that has bindings.
    pub fn reference(&self) -> Vec<ReferenceSection> {
        let mut sections = Vec::new();
        for info in CONTEXTS {
            let mut rows: Vec<_> =
                actions::all().filter_map(|action| self.reference_row(info.context, action)).collect();
            for Binding { keys, action, words } in self.bindings(info.context) {
                if !words.is_empty() {
                    rows.push(ReferenceRow { keys: vec![keys::label(keys)], action, about: words.clone() });
                }
            }
            if !rows.is_empty() {
                sections.push(ReferenceSection { context: info.context, heading: info.heading.into(), rows });
            }
        }
        sections
    }

    fn reference_row(&self, context: Context, action: &'static Action) -> Option<ReferenceRow> {
        let bound = self.bindings(context).iter().filter(|binding| binding.is_plain(action.name));
        let about = action.about.into();
        let labels: Vec<_> = bound.map(|binding| keys::label(&binding.keys)).collect();
        match &labels[..] {
            [] => None,
            // Five or more are a run, such as the digits.
            [first, _, _, _, .., last] => {
                Some(ReferenceRow { keys: vec![format!("{first} … {last}")], action, about })
            }
            _ => Some(ReferenceRow { keys: labels, action, about }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(name: &str) -> Keymap {
        let empty = tempfile::tempdir().unwrap();
        Keymap::load(&Paths::new(empty.path().into(), empty.path().into()), name).unwrap()
    }

    fn over_default(text: &str) -> Result<Keymap, String> {
        let mut keymap = load("tmux");
        keymap.lay_over(&TomlFile::new("mine.toml", text)).map(|()| keymap).map_err(|error| error.to_string())
    }

    #[test]
    fn every_action_has_a_key_in_every_built_in_keymap() {
        for BuiltIn { name, .. } in FILES.built_in {
            let reference = load(name).reference();
            let is_bound = |action: &Action| {
                reference.iter().flat_map(|section| &section.rows).any(|row| row.action.name == action.name)
            };
            // The prefix, pressed twice, sends itself without a binding. Navigating is of use only on keys that have no
            // prefix, and those are the programs' until a person says otherwise.
            let needs_key = |action: &Action| action.name != "send-prefix" && !action.name.starts_with("navigate-");
            let unbound: Vec<_> =
                actions::all().filter(|it| needs_key(it) && !is_bound(it)).map(|it| it.name).collect();
            assert!(unbound.is_empty(), "{name} has no keys for {unbound:?}");
        }
    }

    #[test]
    fn a_users_file_takes_keys_from_the_default() {
        let keymap = over_default("prefix = \"C-a\"\n[after_prefix]\nzoom = \"d\"").unwrap();
        assert_eq!(keymap.hint("zoom", &[]).as_deref(), Some("^A d"));
        assert_eq!(keymap.hint("detach", &[]), None);
    }

    #[test]
    fn mistakes_are_reported_with_their_line() {
        let cases = [
            ("[copy]\n\nfly = \"f\"", "mine.toml:3: fly: unknown action"),
            ("[copy]\ntop = \"g g\"\nbottom = \"g\"", "mine.toml:3: bottom: g conflicts with g g of top on line 2"),
            ("[copy]\ntop = \"ctrl+nope\"", "mine.toml:2: top: \"ctrl+nope\" is not a key"),
            ("[copy]\n\"/top now\" = \"g\"", "mine.toml:2: /top now: this action takes no words"),
            ("\n[nowhere]", "mine.toml:2: nowhere: unknown table"),
            ("[copy]\ntop = 1", "mine.toml:2: "),
        ];
        for (text, start) in cases {
            let error = over_default(text).err().unwrap();
            assert!(error.starts_with(start), "{error}");
        }
    }
}

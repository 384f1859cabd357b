//! Keymaps: for each context, the key sequences that run actions.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use anyhow::Result;
use serde::Deserialize;
use serde::de::{MapAccess, Visitor};
use toml::Spanned;
use ws_mux::paths::Paths;
use ws_mux::toml_file::TomlFile;
use ws_pty::input::Key;

use super::{Shelf, keys};
use crate::actions::{self, Action};

pub const SHELF: Shelf = Shelf {
    noun: "keymap",
    built_in: &[
        ("tmux", include_str!("../../../../keymaps/tmux.toml")),
        ("vim", include_str!("../../../../keymaps/vim.toml")),
        ("emacs", include_str!("../../../../keymaps/emacs.toml")),
        ("screen", include_str!("../../../../keymaps/screen.toml")),
    ],
};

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

/// With its table in a keymap, and its heading in the help.
pub const CONTEXTS: &[(Context, &str, &str)] = &[
    (Context::AfterPrefix, "after_prefix", "After the prefix"),
    (Context::Terminal, "terminal", "Typing in a terminal"),
    (Context::Global, "global", "Everywhere but in a terminal"),
    (Context::Composer, "composer", "Composer"),
    (Context::Editing, "editing", "Editing text"),
    (Context::Sessions, "sessions", "Session list"),
    (Context::Question, "question", "A request for approval"),
    (Context::Agents, "agents", "Agents and the inspector"),
    (Context::Terminals, "terminals", "Terminals list"),
    (Context::Review, "review", "Review"),
    (Context::Ended, "ended", "A terminal that has ended"),
    (Context::Copy, "copy", "Copy mode"),
    (Context::Dialog, "dialog", "Pickers and prompts"),
    (Context::Confirm, "confirm", "Confirming"),
];

pub struct Binding {
    pub keys: Vec<Key>,
    pub action: &'static Action,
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
            self.0.push((
                name,
                if is_setting { Entry::Keys(map.next_value()?) } else { Entry::Table(map.next_value()?) },
            ));
        }
        Ok(self)
    }
}

impl Keys {
    fn sequences(&self) -> Result<Vec<Vec<Key>>, String> {
        let texts = match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Several(texts) => texts,
        };
        let sequence = |text: &String| match text.split_whitespace().map(keys::parse).collect::<Result<Vec<_>, _>>()? {
            keys if keys.is_empty() => Err("a key is empty; the space bar is \"space\"".to_owned()),
            keys => Ok(keys),
        };
        texts.iter().map(sequence).collect()
    }
}

/// Whether pressing one could be taken for the other.
fn clash(one: &[Key], other: &[Key]) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

impl Keymap {
    pub fn load(paths: &Paths, name: &str, is_nested: bool) -> Result<Self> {
        let mut keymap = Self::default();
        SHELF.layers(paths, name)?.iter().try_for_each(|file| keymap.lay_over(file))?;
        if is_nested {
            keymap.prefixes.splice(..0, std::mem::take(&mut keymap.nested_prefixes));
        }
        Ok(keymap)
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
                    *if setting == "prefix" { &mut self.prefixes } else { &mut self.nested_prefixes } =
                        sequences.concat();
                }
                (table_name, Entry::Table(table)) => {
                    let known = || CONTEXTS.iter().map(|(_, name, _)| *name).collect::<Vec<_>>().join(", ");
                    let context = CONTEXTS.iter().find(|(_, name, _)| *name == table_name.replace('-', "_"));
                    let (context, ..) = context.ok_or_else(|| fail(format!("unknown table; there are {}", known())))?;
                    self.bind(*context, table, file)?;
                }
            }
        }
        Ok(())
    }

    /// A file takes keys from the files below it. Within one file, a key can have only one use.
    fn bind(&mut self, context: Context, table: Table, file: &TomlFile) -> Result<()> {
        let mut lines: Vec<_> = table.into_iter().collect();
        lines.sort_by_key(|(name, _)| name.span().start);
        let (bindings, mut added) = (self.bindings.entry(context).or_default(), Vec::<(Binding, Range<usize>)>::new());
        for (name, keys) in lines {
            let fail = |message: String| file.error(name.span(), format!("{name}: {message}"));
            let action = actions::find(&name.get_ref().replace('_', "-"));
            let action = action.ok_or_else(|| fail("unknown action; `ws keys` lists them".into()))?;
            bindings.retain(|binding| binding.action.name != action.name);
            for keys in keys.sequences().map_err(fail)? {
                if let Some((other, span)) = added.iter().find(|(other, _)| clash(&other.keys, &keys)) {
                    let (these, those, line) = (keys::label(&keys), keys::label(&other.keys), file.line(span));
                    return Err(fail(format!(
                        "{these} conflicts with {those} of {} on line {line}",
                        other.action.name
                    )));
                }
                bindings.retain(|binding| !clash(&binding.keys, &keys));
                added.push((Binding { keys, action }, name.span()));
            }
        }
        bindings.extend(added.into_iter().map(|(binding, _)| binding));
        Ok(())
    }

    pub fn bindings(&self, context: Context) -> &[Binding] {
        self.bindings.get(&context).map_or(&[], Vec::as_slice)
    }

    /// The keys for an action in `contexts`, or else after the prefix, as a hint shows them.
    pub fn hint(&self, action: &str, contexts: &[Context]) -> Option<String> {
        let first = |context: &Context| self.bindings(*context).iter().find(|binding| binding.action.name == action);
        let direct = contexts.iter().find_map(first).map(|binding| keys::label(&binding.keys));
        direct.or_else(|| Some(keys::label(&[&self.prefixes[..1], &first(&Context::AfterPrefix)?.keys].concat())))
    }

    /// For each context with bindings: its heading, and each action with all its keys.
    pub fn reference(&self) -> Vec<(String, Vec<(String, &'static Action)>)> {
        let section = |(context, _, heading): &(Context, &str, &str)| {
            let row = |action: &'static Action| {
                let bound = self.bindings(*context).iter().filter(|binding| binding.action.name == action.name);
                let mut labels: Vec<_> = bound.map(|binding| keys::label(&binding.keys)).collect();
                if let [first, _, _, _, .., last] = &labels[..] {
                    labels = vec![format!("{first} … {last}")];
                }
                (!labels.is_empty()).then(|| (labels.join("  "), action))
            };
            let prefixes: Vec<_> = self.prefixes.iter().map(|key| keys::label(&[*key])).collect();
            let heading = match context {
                Context::AfterPrefix => format!("{heading}, {}", prefixes.join(" or ")),
                _ => heading.to_string(),
            };
            (heading, actions::all().filter_map(row).collect::<Vec<_>>())
        };
        CONTEXTS.iter().map(section).filter(|(_, rows)| !rows.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(name: &str) -> Keymap {
        let empty = tempfile::tempdir().unwrap();
        Keymap::load(&Paths::new(empty.path().into(), empty.path().into()), name, false).unwrap()
    }

    fn over_default(text: &str) -> Result<Keymap, String> {
        let mut keymap = load("tmux");
        keymap.lay_over(&TomlFile::new("mine.toml", text)).map(|()| keymap).map_err(|error| error.to_string())
    }

    #[test]
    fn every_action_has_a_key_in_every_built_in_keymap() {
        for (name, _) in SHELF.built_in {
            let reference = load(name).reference();
            let is_bound =
                |action: &Action| reference.iter().flat_map(|(_, rows)| rows).any(|(_, it)| it.name == action.name);
            // The prefix, pressed twice, sends itself without a binding.
            let unbound: Vec<_> =
                actions::all().filter(|it| !is_bound(it) && it.name != "send-prefix").map(|it| it.name).collect();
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
            ("\n[nowhere]", "mine.toml:2: nowhere: unknown table"),
            ("[copy]\ntop = 1", "mine.toml:2: "),
        ];
        for (text, start) in cases {
            let error = over_default(text).err().unwrap();
            assert!(error.starts_with(start), "{error}");
        }
    }
}

//! The person's keymap file, as keys are added to it. What it says already stays, with its comments.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use ws_client::Paths;
use ws_client::toml_edit;
use ws_client::toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};
use ws_client::toml_file::TomlFile;
use ws_pty::input::Key;

use super::key_names::spelled;
use crate::look::keymap::{self, Context, Keymap};

const TABLES: [(Context, &str); 4] = [
    (Context::AfterPrefix, "after_prefix"),
    (Context::Terminal, "terminal"),
    (Context::Global, "global"),
    (Context::Copy, "copy"),
];

/// Keys that run an action.
pub struct Bound {
    context: Context,
    keys: Vec<Key>,
    /// The left side of its line: a name, or a `/command` with its words.
    pub action: String,
    /// The person's own file has it.
    pub is_own: bool,
}

pub struct OwnKeymap {
    pub path: PathBuf,
    document: DocumentMut,
    pub prefixes: Vec<Key>,
    bound: Vec<Bound>,
    /// The actions whose lines have to be written, by the name of their table.
    changed: BTreeSet<(&'static str, String)>,
}

/// The one form of a name in a keymap, which has several.
fn usual_form(name: &str) -> String {
    if let Some(line) = name.strip_prefix('!') {
        return usual_form(&format!("/shell {line}"));
    }
    let (command, words) = name.trim_start_matches('/').split_once(' ').unwrap_or((name.trim_start_matches('/'), ""));
    let command = command.to_lowercase().replace('_', "-");
    let action = crate::actions::find_command(&command).filter(|_| name.starts_with('/'));
    let command = action.or_else(|| crate::actions::find(&command)).map_or(&*command, |action| action.name);
    if words.trim().is_empty() { command.into() } else { format!("/{command} {}", words.trim()) }
}

/// How `table` spells `name`, if it has it.
fn spelling_in(table: &dyn TableLike, name: &str) -> Option<String> {
    table.iter().map(|(written, _)| written).find(|written| usual_form(written) == usual_form(name)).map(str::to_owned)
}

impl OwnKeymap {
    pub fn load(paths: &Paths, name: &str) -> Result<Self> {
        let keymap = Keymap::load(paths, name)?;
        let path = keymap::FILES.own_file(paths, &name.trim().to_lowercase());
        let document: DocumentMut = TomlFile::read(&path)?.as_ref().map_or("", TomlFile::text).parse()?;
        let mut bound = Vec::new();
        for (context, table) in TABLES {
            let own = spelling_in(document.as_table(), table).and_then(|table| document[&table].as_table_like());
            for binding in keymap.bindings(context) {
                let action = usual_form(&format!("/{} {}", binding.action.name, binding.words));
                let action = if binding.words.is_empty() { binding.action.name.into() } else { action };
                let is_own = own.is_some_and(|own| spelling_in(own, &action).is_some());
                bound.push(Bound { context, keys: binding.keys.clone(), action, is_own });
            }
        }
        Ok(Self { path, document, prefixes: keymap.prefixes, bound, changed: BTreeSet::new() })
    }

    pub fn has_own_prefix(&self) -> bool {
        spelling_in(self.document.as_table(), "prefix").is_some()
    }

    pub fn set_prefixes(&mut self, prefixes: Vec<Key>) {
        self.document.insert("prefix", toml_edit::value(Array::from_iter(prefixes.iter().map(spelled))));
        self.prefixes = prefixes;
    }

    /// The bindings that are this key, or start with it.
    pub fn uses(&self, context: Context, key: Key) -> impl Iterator<Item = &Bound> {
        self.bound.iter().filter(move |bound| bound.context == context && bound.keys[0] == key)
    }

    pub fn runs(&self, context: Context, key: Key, action: &str) -> bool {
        self.uses(context, key).any(|bound| bound.keys.len() == 1 && bound.action == action)
    }

    /// The key loses the uses that it had. With no action, it is left with none.
    pub fn bind(&mut self, context: Context, key: Key, action: Option<&str>) {
        let Some((_, table)) = TABLES.iter().find(|(known, _)| *known == context) else { return };
        for lost in self.bound.extract_if(.., |bound| bound.context == context && bound.keys[0] == key) {
            // A line that gives the key to another action takes it from the layers below by itself.
            if action.is_none() {
                self.changed.insert((table, lost.action));
            }
        }
        if let Some(action) = action {
            // Hints show the first key, which should be the one that the person knows.
            self.bound.insert(0, Bound { context, keys: vec![key], action: action.into(), is_own: false });
            self.changed.insert((table, action.into()));
        }
    }

    /// Gives the file's new text.
    pub fn into_text(mut self) -> String {
        for (table_name, action) in &self.changed {
            let is_in_line = |bound: &&Bound| bound.action == *action && TABLES.contains(&(bound.context, table_name));
            let new_keys = self.bound.iter().filter(is_in_line).filter(|bound| !bound.is_own);
            let new_keys = new_keys.map(|bound| bound.keys.iter().map(spelled).collect::<Vec<_>>().join(" "));
            let table_name = spelling_in(self.document.as_table(), table_name).unwrap_or((*table_name).into());
            let table = self.document.entry(&table_name).or_insert(Item::Table(Table::new()));
            let Some(table) = table.as_table_like_mut() else { continue };
            let name = spelling_in(table, action).unwrap_or(action.clone());
            if let Item::Value(keys) = table.entry(&name).or_insert(toml_edit::value(Array::new())) {
                add_keys(keys, new_keys);
            }
        }
        self.document.to_string()
    }
}

fn add_keys(keys: &mut Value, more: impl Iterator<Item = String>) {
    if let Some(one) = keys.as_str() {
        let mut list = Array::from_iter([one]);
        *list.decor_mut() = keys.decor().clone();
        *keys = list.into();
    }
    if let Some(list) = keys.as_array_mut() {
        for key in more {
            list.push(key);
        }
    }
}

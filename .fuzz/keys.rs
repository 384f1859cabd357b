//! A keymap file, a key's name, and the bytes of key presses.
//!
//! These parsers belong to the binary, so they are included by path, with the little that they need of it.

#![no_main]

use ws_client::Paths;
use ws_client::toml_file::TomlFile;

#[path = "../ui/tui/src/outer/alphabets.rs"]
mod alphabets;
#[allow(dead_code)]
#[path = "../ui/tui/src/outer/decoder.rs"]
mod decoder;
#[allow(dead_code)]
#[path = "../ui/tui/src/look/keymap.rs"]
mod keymap;
#[path = "../ui/tui/src/look/keys.rs"]
mod keys;

#[cfg(test)]
mod look {
    pub(crate) use crate::keys;
}

mod actions {
    pub struct Action {
        pub name: &'static str,
        pub about: &'static str,
        pub is_command: bool,
    }

    const ACTIONS: &[Action] = &[
        Action { name: "up", about: "", is_command: false },
        Action { name: "down", about: "", is_command: false },
        Action { name: "help", about: "", is_command: true },
        Action { name: "shell", about: "", is_command: true },
    ];

    pub fn all() -> impl Iterator<Item = &'static Action> {
        ACTIONS.iter()
    }

    pub fn find_command(name: &str) -> Option<&'static Action> {
        find(name).filter(|action| action.is_command)
    }

    pub fn find(name: &str) -> Option<&'static Action> {
        all().find(|action| action.name == name)
    }
}

#[allow(dead_code)]
struct BuiltIn {
    name: &'static str,
    text: &'static str,
}

#[allow(dead_code)]
struct FileKind {
    noun: &'static str,
    built_in: &'static [BuiltIn],
}

impl FileKind {
    fn layers(&self, _: &Paths, text: &str) -> anyhow::Result<Vec<TomlFile>> {
        Ok(vec![TomlFile::new("base", "prefix = 'ctrl+b'"), TomlFile::new("fuzz", text)])
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(key) = text.parse() {
        keys::label(&[key]);
    }
    if let Ok(mut keymap) = keymap::Keymap::load(&Paths::new("/".into(), "/".into()), &text) {
        keymap.add_nested_prefixes();
        keymap.reference();
        keymap.hint("help", &[]);
    }
    let mut decoder = decoder::Decoder::default();
    for chunk in bytes.chunks(1 + bytes.len() % 7) {
        decoder.feed(chunk);
    }
    decoder.time_out();
});

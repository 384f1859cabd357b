//! A keymap file, a key's name, and the bytes of key presses.
//!
//! These parsers belong to the binary, so they are included by path, with the little that they need of it.

#![no_main]

use ws_mux::paths::Paths;
use ws_mux::toml_file::TomlFile;

#[allow(dead_code)]
#[path = "../ui/tui/src/outer/decoder.rs"]
mod decoder;
#[allow(dead_code)]
#[path = "../ui/tui/src/look/keymap.rs"]
mod keymap;
#[path = "../ui/tui/src/look/keys.rs"]
mod keys;

mod look {
    pub(crate) use crate::keys;
}

mod actions {
    pub struct Action {
        pub name: &'static str,
    }

    pub fn all() -> impl Iterator<Item = &'static Action> {
        [Action { name: "up" }, Action { name: "down" }, Action { name: "help" }].iter()
    }

    pub fn find(name: &str) -> Option<&'static Action> {
        all().find(|action| action.name == name)
    }
}

#[allow(dead_code)]
struct Shelf {
    noun: &'static str,
    built_in: &'static [(&'static str, &'static str)],
}

impl Shelf {
    fn layers(&self, _: &Paths, text: &str) -> anyhow::Result<Vec<TomlFile>> {
        Ok(vec![TomlFile::new("base", "prefix = 'ctrl+b'"), TomlFile::new("fuzz", text)])
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    keys::parse(&text).iter().for_each(|key| _ = keys::label(&[*key]));
    if let Ok(keymap) = keymap::Keymap::load(&Paths::new("/".into(), "/".into()), &text, true) {
        keymap.reference();
        keymap.hint("help", &[]);
    }
    let mut decoder = decoder::Decoder::default();
    bytes.chunks(1 + bytes.len() % 7).for_each(|chunk| _ = decoder.feed(chunk));
    decoder.time_out();
});

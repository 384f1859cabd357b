//! Keys as tmux names them, and as a keymap does.

use ws_pty::input::{Key, KeyCode};

/// The names of tmux that a keymap does not read, each with the one that it does.
const RENAMED: &[(&str, &str)] = &[
    ("bspace", "backspace"),
    ("btab", "shift+tab"),
    ("dc", "delete"),
    ("ic", "insert"),
    ("npage", "pagedown"),
    ("pgdn", "pagedown"),
    ("ppage", "pageup"),
    ("pgup", "pageup"),
];

pub fn read(name: &str) -> Result<Key, &'static str> {
    if ["Mouse", "Wheel", "Click"].iter().any(|word| name.contains(word)) {
        return Err("the mouse cannot be bound in ws");
    }
    let (modifiers, base) = name.split_at(name.rfind('-').map_or(0, |dash| dash + 1));
    let base = RENAMED.iter().find(|(old, _)| old.eq_ignore_ascii_case(base)).map_or(base, |(_, new)| new);
    let name = match format!("{modifiers}{base}") {
        // A terminal sends one byte for both.
        name if name.eq_ignore_ascii_case("C-@") => "ctrl+space".into(),
        name => name,
    };
    let can_be_written = |key: &Key| {
        let text = spelled(key);
        text.parse() == Ok(*key) && !text.contains(|it: char| it.is_whitespace() || it.is_control())
    };
    name.parse().ok().filter(can_be_written).ok_or("ws does not know this key")
}

pub fn spelled(key: &Key) -> String {
    let name = match key.code {
        KeyCode::Char(' ') => "space".into(),
        KeyCode::Char(character) => character.to_string(),
        KeyCode::F(number) => format!("f{number}"),
        other => format!("{other:?}").to_lowercase(),
    };
    let ctrl = if key.modifiers.ctrl { "ctrl+" } else { "" };
    let alt = if key.modifiers.alt { "alt+" } else { "" };
    let shift = if key.modifiers.shift { "shift+" } else { "" };
    format!("{ctrl}{alt}{shift}{name}")
}

//! The names of keys, as keymaps write them and as the screen shows them.

use ws_pty::input::{Key, KeyCode, Modifiers};

/// The name in a keymap, and the label on screen.
const NAMED: &[(&str, &str, KeyCode)] = &[
    ("enter", "Enter", KeyCode::Enter),
    ("return", "Enter", KeyCode::Enter),
    ("tab", "Tab", KeyCode::Tab),
    ("backspace", "Backspace", KeyCode::Backspace),
    ("esc", "Esc", KeyCode::Esc),
    ("escape", "Esc", KeyCode::Esc),
    ("space", "Space", KeyCode::Char(' ')),
    ("up", "↑", KeyCode::Up),
    ("down", "↓", KeyCode::Down),
    ("left", "←", KeyCode::Left),
    ("right", "→", KeyCode::Right),
    ("home", "Home", KeyCode::Home),
    ("end", "End", KeyCode::End),
    ("insert", "Ins", KeyCode::Insert),
    ("delete", "Del", KeyCode::Delete),
    ("pageup", "PgUp", KeyCode::PageUp),
    ("pagedown", "PgDn", KeyCode::PageDown),
];

/// Reads `ctrl+b`, and also `Ctrl-B`, `C-b` and `^B`.
pub fn parse(text: &str) -> Result<Key, String> {
    let (mut rest, mut modifiers) = (text, Modifiers::default());
    if let Some(key) = text.strip_prefix('^').filter(|key| !key.is_empty()) {
        (rest, modifiers.ctrl) = (key, true);
    }
    while let Some((modifier, key)) =
        rest.split_once(['+', '-']).filter(|(modifier, key)| !modifier.is_empty() && !key.is_empty())
    {
        match modifier.to_lowercase().as_str() {
            "ctrl" | "control" | "c" => modifiers.ctrl = true,
            "alt" | "meta" | "option" | "m" => modifiers.alt = true,
            "shift" | "s" => modifiers.shift = true,
            _ => return Err(format!("{modifier:?} in {text:?} is not ctrl, alt or shift")),
        }
        rest = key;
    }
    let function =
        rest.strip_prefix(['f', 'F']).and_then(|number| number.parse().ok()).filter(|n| (1..=12).contains(n));
    let named = NAMED.iter().find(|(name, ..)| name.eq_ignore_ascii_case(rest)).map(|(.., code)| *code);
    // People write Ctrl+B for the key without Shift.
    let character = rest.parse::<char>().ok().map(|it| if modifiers.ctrl { it.to_ascii_lowercase() } else { it });
    let code = function.map(KeyCode::F).or(named).or(character.map(KeyCode::Char));
    code.map(|code| normal(code, modifiers)).ok_or_else(|| format!("{text:?} is not a key"))
}

/// Folds Shift into the character, so that each key has one form.
pub fn normal(code: KeyCode, modifiers: Modifiers) -> Key {
    match code {
        KeyCode::Char(character) if modifiers.shift => {
            let upper = character.to_uppercase().next().unwrap_or(character);
            Key { code: KeyCode::Char(upper), modifiers: Modifiers { shift: false, ..modifiers } }
        }
        _ => Key { code, modifiers },
    }
}

pub fn label(keys: &[Key]) -> String {
    let one = |Key { code, modifiers }: &Key| {
        let name = match (NAMED.iter().find(|(.., named)| named == code), code) {
            (Some((_, label, _)), _) => label.to_string(),
            (None, KeyCode::Char(character)) if modifiers.ctrl => character.to_ascii_uppercase().into(),
            (None, KeyCode::Char(character)) => character.to_string(),
            (None, KeyCode::F(number)) => format!("F{number}"),
            (None, other) => format!("{other:?}"),
        };
        let held = [(modifiers.alt, "Alt+"), (modifiers.shift, "Shift+"), (modifiers.ctrl, "^")];
        held.iter()
            .filter(|(is_held, _)| *is_held)
            .map(|(_, prefix)| *prefix)
            .chain([name.as_str()])
            .collect::<String>()
    };
    keys.iter().map(one).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_is_the_same_key() {
        for spelling in ["ctrl+b", "Ctrl+B", "CTRL-b", "C-b", "^B"] {
            assert_eq!(label(&[parse(spelling).unwrap()]), "^B");
        }
        assert_eq!(parse("shift+k"), parse("K"));
        assert_eq!(label(&["alt++", "+", "-", "^", "F6"].map(|text| parse(text).unwrap())), "Alt++ + - ^ F6");
        assert!(parse("hyper+x").is_err() && parse("f13").is_err() && parse("").is_err());
    }
}

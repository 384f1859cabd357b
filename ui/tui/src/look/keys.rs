//! The names of keys, as keymaps write them and as the screen shows them.

use ws_pty::input::{Key, KeyCode, Modifiers};

struct NamedKey {
    /// What a keymap calls it.
    name: &'static str,
    /// What the screen shows for it.
    label: &'static str,
    code: KeyCode,
}

const NAMED: &[NamedKey] = &[
    NamedKey { name: "enter", label: "Enter", code: KeyCode::Enter },
    NamedKey { name: "return", label: "Enter", code: KeyCode::Enter },
    NamedKey { name: "tab", label: "Tab", code: KeyCode::Tab },
    NamedKey { name: "backspace", label: "Backspace", code: KeyCode::Backspace },
    NamedKey { name: "esc", label: "Esc", code: KeyCode::Esc },
    NamedKey { name: "escape", label: "Esc", code: KeyCode::Esc },
    NamedKey { name: "space", label: "Space", code: KeyCode::Char(' ') },
    NamedKey { name: "up", label: "↑", code: KeyCode::Up },
    NamedKey { name: "down", label: "↓", code: KeyCode::Down },
    NamedKey { name: "left", label: "←", code: KeyCode::Left },
    NamedKey { name: "right", label: "→", code: KeyCode::Right },
    NamedKey { name: "home", label: "Home", code: KeyCode::Home },
    NamedKey { name: "end", label: "End", code: KeyCode::End },
    NamedKey { name: "insert", label: "Ins", code: KeyCode::Insert },
    NamedKey { name: "delete", label: "Del", code: KeyCode::Delete },
    NamedKey { name: "pageup", label: "PgUp", code: KeyCode::PageUp },
    NamedKey { name: "pagedown", label: "PgDn", code: KeyCode::PageDown },
];

/// Reads `ctrl+b`, and also `Ctrl-B`, `C-b` and `^B`.
pub fn parse(text: &str) -> Result<Key, String> {
    let mut rest = text;
    let mut modifiers = Modifiers::default();
    if let Some(key) = text.strip_prefix('^').filter(|key| !key.is_empty()) {
        rest = key;
        modifiers.ctrl = true;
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
    let function_number = rest.strip_prefix(['f', 'F']).and_then(|digits| digits.parse().ok());
    let code = if let Some(number @ 1..=12) = function_number {
        KeyCode::F(number)
    } else if let Some(named) = NAMED.iter().find(|named| named.name.eq_ignore_ascii_case(rest)) {
        named.code
    } else if let Ok(character) = rest.parse::<char>() {
        // People write Ctrl+B for the key without Shift.
        KeyCode::Char(if modifiers.ctrl { character.to_ascii_lowercase() } else { character })
    } else {
        return Err(format!("{text:?} is not a key"));
    };
    Ok(normal(code, modifiers))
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
    keys.iter().map(label_of_one).collect::<Vec<_>>().join(" ")
}

fn label_of_one(Key { code, modifiers }: &Key) -> String {
    let name = match code {
        _ if let Some(named) = NAMED.iter().find(|named| named.code == *code) => named.label.into(),
        KeyCode::Char(character) if modifiers.ctrl => character.to_ascii_uppercase().into(),
        KeyCode::Char(character) => character.to_string(),
        KeyCode::F(number) => format!("F{number}"),
        other => format!("{other:?}"),
    };
    let alt = if modifiers.alt { "Alt+" } else { "" };
    let shift = if modifiers.shift { "Shift+" } else { "" };
    let ctrl = if modifiers.ctrl { "^" } else { "" };
    format!("{alt}{shift}{ctrl}{name}")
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

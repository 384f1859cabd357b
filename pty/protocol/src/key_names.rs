//! The names of keys, as keymaps and the API write them.

use std::str::FromStr;

use crate::input::{Key, KeyCode, Modifiers};

const NAMED: &[(&str, KeyCode)] = &[
    ("enter", KeyCode::Enter),
    ("return", KeyCode::Enter),
    ("tab", KeyCode::Tab),
    ("backspace", KeyCode::Backspace),
    ("esc", KeyCode::Esc),
    ("escape", KeyCode::Esc),
    ("space", KeyCode::Char(' ')),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("insert", KeyCode::Insert),
    ("delete", KeyCode::Delete),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];

impl FromStr for Key {
    type Err = String;

    /// Reads `ctrl+b`, and also `Ctrl-B`, `C-b` and `^B`.
    fn from_str(text: &str) -> Result<Self, String> {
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
        } else if let Some((_, code)) = NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(rest)) {
            *code
        } else if let Ok(character) = rest.parse::<char>() {
            // People write Ctrl+B for the key without Shift.
            KeyCode::Char(if modifiers.ctrl { character.to_ascii_lowercase() } else { character })
        } else {
            return Err(format!("{text:?} is not a key"));
        };
        Ok(Self::normal(code, modifiers))
    }
}

impl Key {
    /// Folds Shift into the character, so that each key has one form.
    pub fn normal(code: KeyCode, modifiers: Modifiers) -> Self {
        match code {
            KeyCode::Char(character) if modifiers.shift => {
                let upper = character.to_uppercase().next().unwrap_or(character);
                Self { code: KeyCode::Char(upper), modifiers: Modifiers { shift: false, ..modifiers } }
            }
            _ => Self { code, modifiers },
        }
    }
}

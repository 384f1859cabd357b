//! Keys as the screen shows them.

use ws_pty::input::{Key, KeyCode};

const LABELS: &[(KeyCode, &str)] = &[
    (KeyCode::Char(' '), "Space"),
    (KeyCode::Up, "↑"),
    (KeyCode::Down, "↓"),
    (KeyCode::Left, "←"),
    (KeyCode::Right, "→"),
    (KeyCode::Insert, "Ins"),
    (KeyCode::Delete, "Del"),
    (KeyCode::PageUp, "PgUp"),
    (KeyCode::PageDown, "PgDn"),
];

pub fn label(keys: &[Key]) -> String {
    keys.iter().map(label_of_one).collect::<Vec<_>>().join(" ")
}

fn label_of_one(Key { code, modifiers }: &Key) -> String {
    let name = match code {
        _ if let Some((_, label)) = LABELS.iter().find(|(labelled, _)| labelled == code) => label.to_string(),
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
        let parse = |text: &str| text.parse::<Key>();
        for spelling in ["ctrl+b", "Ctrl+B", "CTRL-b", "C-b", "^B"] {
            assert_eq!(label(&[parse(spelling).unwrap()]), "^B");
        }
        assert_eq!(parse("shift+k"), parse("K"));
        assert_eq!(label(&["alt++", "+", "-", "^", "F6"].map(|text| parse(text).unwrap())), "Alt++ + - ^ F6");
        assert!(parse("hyper+x").is_err() && parse("f13").is_err() && parse("").is_err());
    }
}

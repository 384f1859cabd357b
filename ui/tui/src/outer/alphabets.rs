//! Which Latin key lies under a letter of another alphabet, so that bindings work without a change of layout.

use ws_pty::input::{Key, KeyCode};

/// Each alphabet's usual layout, and what a US keyboard has at the same places.
const LAYOUTS: &[(&str, &str)] = &[
    ("йцукенгшщзхъфывапролджэячсмитьбюё", "qwertyuiop[]asdfghjkl;'zxcvbnm,.`"),
    ("ЙЦУКЕНГШЩЗХЪФЫВАПРОЛДЖЭЯЧСМИТЬБЮЁ", "QWERTYUIOP{}ASDFGHJKL:\"ZXCVBNM<>~"),
    // Ukrainian differs from Russian in these.
    ("їієЇІЄ", "]s'}S\""),
    ("ςερτυθιοπασδφγηξκλζχψωβνμ", "wertyuiopasdfghjklzxcvbnm"),
    ("ΕΡΤΥΘΙΟΠΑΣΔΦΓΗΞΚΛΖΧΨΩΒΝΜ", "ERTYUIOPASDFGHJKLZXCVBNM"),
    ("ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡㅃㅉㄸㄲㅆㅒㅖ", "qwertyuiopasdfghjklzxcvbnmQWERTOP"),
];

/// Gives any other key as it is.
pub fn as_latin(key: Key) -> Key {
    let KeyCode::Char(letter) = key.code else { return key };
    let mut pairs = LAYOUTS.iter().flat_map(|(other, latin)| other.chars().zip(latin.chars()));
    match pairs.find(|(other, _)| *other == letter) {
        Some((_, latin)) => Key { code: KeyCode::Char(latin), ..key },
        None => key,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_letter_has_one_latin_key() {
        let mut seen = std::collections::HashSet::new();
        for (other, latin) in LAYOUTS {
            assert_eq!(other.chars().count(), latin.len(), "{other}");
            assert!(other.chars().all(|letter| !letter.is_ascii() && seen.insert(letter)), "{other}");
        }
    }
}

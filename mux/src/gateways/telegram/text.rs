//! Text with its styles beside it, as the service's entities. Nothing is parsed there, so no text can become markup.
//!
//! The service counts in UTF-16 units, and so does all of this.

use serde::{Deserialize, Serialize};

/// A message has at most 4096 units. This leaves room for a session's name in front and a request's outcome behind.
const MAX_UNITS: usize = 3800;
/// The service ignores styles past this many in a message.
const MAX_ENTITIES: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    Bold,
    Italic,
    Strikethrough,
    Code,
    Pre,
    Blockquote,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entity {
    #[serde(rename = "type")]
    style: Style,
    offset: usize,
    length: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RichText {
    pub text: String,
    pub entities: Vec<Entity>,
    units: usize,
}

fn units_of(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The longest start of `text` that fits a message, cut after a line or a word if one ends in its second half.
fn first_part(text: &str) -> &str {
    let mut units = 0;
    for (index, character) in text.char_indices() {
        units += character.len_utf16();
        if units > MAX_UNITS {
            let fitting = &text[..index];
            let cut = |separator| fitting.rfind(separator).filter(|at| *at > index / 2);
            return cut('\n').or(cut(' ')).map_or(fitting, |at| &fitting[..=at]);
        }
    }
    text
}

impl RichText {
    pub fn plain(text: &str) -> Self {
        Self { text: text.into(), entities: Vec::new(), units: units_of(text) }
    }

    pub fn styled(style: Style, text: &str) -> Self {
        let mut styled = Self::default();
        styled.push_styled(style, text);
        styled
    }

    pub fn units(&self) -> usize {
        self.units
    }

    pub fn push(&mut self, text: &str) {
        self.text += text;
        self.units += units_of(text);
    }

    pub fn push_styled(&mut self, style: Style, text: &str) {
        let start = self.units;
        self.push(text);
        self.style_from(start, style);
    }

    /// Styles all that was pushed since the text had `start` units.
    pub fn style_from(&mut self, start: usize, style: Style) {
        if start < self.units {
            self.entities.push(Entity { style, offset: start, length: self.units - start });
        }
    }

    pub fn and(mut self, other: &Self) -> Self {
        let moved = other.entities.iter().map(|entity| Entity { offset: entity.offset + self.units, ..*entity });
        self.entities.extend(moved);
        self.push(&other.text);
        self
    }

    pub fn fits_one_message(&self) -> bool {
        self.units <= MAX_UNITS
    }

    /// Gives messages that each fit, and none that is blank. A style that spans a cut goes on after it.
    pub fn split(&self) -> Vec<Self> {
        let mut parts = Vec::new();
        let mut rest = self.text.as_str();
        let mut start = 0;
        while !rest.is_empty() {
            let text = first_part(rest);
            let mut part = Self::plain(text.trim_end());
            for entity in &self.entities {
                let from = entity.offset.max(start);
                let to = (entity.offset + entity.length).min(start + part.units);
                if from < to && part.entities.len() < MAX_ENTITIES {
                    part.entities.push(Entity { style: entity.style, offset: from - start, length: to - from });
                }
            }
            if part.units > 0 {
                parts.push(part);
            }
            start += units_of(text);
            rest = &rest[text.len()..];
        }
        parts
    }

    /// The words that each style covers. It panics where a style ends inside a character or past the text.
    #[cfg(test)]
    pub fn styled_words(&self) -> Vec<(Style, String)> {
        let units = Vec::from_iter(self.text.encode_utf16());
        let words = |entity: &Entity| String::from_utf16(&units[entity.offset..][..entity.length]).unwrap();
        self.entities.iter().map(|entity| (entity.style, words(entity))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_spaces(text: &str) -> String {
        text.split_whitespace().collect()
    }

    #[test]
    fn splitting_loses_no_word_and_no_style_and_every_part_fits() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut whole = RichText::default();
            let mut code = String::new();
            for _ in 0..random.usize(1..12) {
                let piece = ["😀", "word ", "é\n", " ", "x"][random.usize(..5)].repeat(random.usize(..3000));
                if random.bool() {
                    whole.push_styled(Style::Pre, &piece);
                    code += &piece;
                } else {
                    whole.push(&piece);
                }
            }
            let parts = whole.split();
            assert!(parts.iter().all(|part| units_of(&part.text) <= MAX_UNITS && !part.text.trim().is_empty()));
            let text: String = parts.iter().map(|part| part.text.as_str()).collect();
            assert_eq!(without_spaces(&text), without_spaces(&whole.text), "seed {seed}");
            let styled: String = parts.iter().flat_map(RichText::styled_words).map(|(_, words)| words).collect();
            assert_eq!(without_spaces(&styled), without_spaces(&code), "seed {seed}");
        }
    }
}

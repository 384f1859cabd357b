//! Making words from people, models and programs fit to show.

/// Controls would end a C string or break a line, and these marks would turn the text around.
fn is_unfit(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The start of `text`, with each run of spaces and controls as one space.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let words = text.split(|character: char| character.is_whitespace() || is_unfit(character));
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if line.chars().count() <= max_chars {
        return line;
    }
    line.chars().take(max_chars - 1).chain(['…']).collect()
}

/// For the text of an element, in HTML or in a notification's markup.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_no_controls_and_is_cut_between_characters() {
        assert_eq!(one_line(" a\0b\r\n\x1b[1m\u{202e}c ", 20), "a b [1m c");
        assert_eq!(one_line("日本語です", 5), "日本語です");
        assert_eq!(one_line("日本語です", 4), "日本語…");
    }
}

//! Telling from an agent's screen whether it is safe to type a message into it, and what to type.

use ws_pty::packed::{self, Line};
use ws_pty::screen::Screen;

/// With one of these as the whole message, an agent quits.
const QUITTING_WORDS: &[&str] = &["exit", "quit"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InputBox {
    /// Keys would go elsewhere: to a dialog, to the agent's shell mode, or to a screen that `ws` does not know.
    #[default]
    Absent,
    Empty,
    Filled,
}

/// A box whose first row begins with a sign, and whose further rows are indented by as much.
pub(super) struct PromptedBox {
    /// Each is all that comes before the text.
    pub prompts: &'static [&'static str],
    /// What it shows while it is empty, if that is not dimmed.
    pub placeholder: Option<&'static str>,
}

impl PromptedBox {
    pub fn find(&self, screen: &Screen) -> InputBox {
        let cursor = screen.header.cursor;
        for (distance, index) in (0..=usize::from(cursor.row)).rev().enumerate() {
            let row = row_text(screen, index);
            let Some(prompt) = self.prompts.iter().find(|prompt| format!("{row} ").starts_with(**prompt)) else {
                if row.trim().is_empty() || row.starts_with("  ") {
                    continue;
                }
                return InputBox::Absent;
            };
            let width = prompt.chars().count();
            let is_at_start = distance == 0 && usize::from(cursor.col) == width;
            let shows_placeholder = self.placeholder.is_some_and(|words| row.contains(words));
            let goes_on_below = row_text(screen, index + 1).starts_with(&" ".repeat(width))
                && !row_text(screen, index + 1).trim().is_empty();
            let is_empty = is_at_start && (shows_placeholder || !has_text_from(screen, index, width)) && !goes_on_below;
            return if is_empty { InputBox::Empty } else { InputBox::Filled };
        }
        InputBox::Absent
    }
}

pub(super) fn row_text(screen: &Screen, index: usize) -> String {
    screen.rows.get(index).map(|row| packed::plain(row.text.as_bytes())).unwrap_or_default()
}

/// Dimmed text is a hint. The cell under a drawn cursor is not dimmed, so it is judged by the next.
fn has_text_from(screen: &Screen, index: usize, column: usize) -> bool {
    let line = Line::unpack(screen.rows[index].text.as_bytes());
    let shown: Vec<_> =
        line.cells.iter().skip(column).filter(|cell| !line.text[cell.bytes.clone()].trim().is_empty()).collect();
    match &shown[..] {
        [] => false,
        [under_cursor, rest @ ..] if under_cursor.style.inverse && !rest.is_empty() => {
            rest.iter().any(|cell| !cell.style.dim)
        }
        cells => cells.iter().any(|cell| !cell.style.dim),
    }
}

/// A message in a form that no agent takes for a command, a shell line or a key.
pub fn as_pasted(message: &str) -> String {
    let lines = message.replace("\r\n", "\n").replace('\r', "\n");
    let text: String = lines.chars().filter(|it| !it.is_control() || matches!(it, '\n' | '\t')).collect();
    let text = text.trim();
    let is_plain = text.starts_with(char::is_alphanumeric) && !QUITTING_WORDS.contains(&&*text.to_lowercase());
    // The space closes the list that a last word such as `@name` opens, and which would take the Enter.
    if is_plain { format!("{text} ") } else { format!("Message: {text} ") }
}

#[cfg(test)]
mod tests {
    use ws_pty::screen::Row;

    use super::InputBox::{Absent, Empty, Filled};
    use super::*;
    use crate::outside::recipe;

    /// `¦` marks the cursor.
    fn screen(picture: &str, is_cursor_visible: bool) -> Screen {
        let mut screen = Screen::default();
        for (index, row) in picture.lines().enumerate() {
            if let Some((before, _)) = row.split_once('¦') {
                screen.header.cursor.row = index as u16;
                screen.header.cursor.col = packed::plain(format!("{before}.").as_bytes()).chars().count() as u16 - 1;
            }
            screen.rows.push(Row { text: row.replace('¦', ""), ..Row::default() });
        }
        screen.header.cursor.visible = is_cursor_visible;
        screen
    }

    #[test]
    fn only_an_empty_box_that_has_the_keyboard_counts_as_empty() {
        for (agent, picture, is_cursor_visible, expected) in [
            ("claude", "───\n❯\u{a0}¦\x1b[7m \n───", false, Empty),
            ("claude", "───\n❯\u{a0}¦\x1b[7mT\x1b[0;2mry this\n───", false, Empty),
            ("claude", "───\n❯\u{a0}¦\x1b[7ma\x1b[0mbc\n───", false, Filled),
            ("claude", "───\n❯\u{a0}¦\x1b[7m!\n───", false, Filled),
            ("claude", "───\n❯\u{a0}¦\n  second\n───", false, Filled),
            ("claude", "───\n❯\u{a0}first\n\n  third¦\n───", false, Filled),
            ("claude", "───\n!\u{a0}¦\n───", false, Absent),
            ("claude", "───\n Do you want to proceed?\n ¦❯ 1. Yes", false, Absent),
            ("codex", "───\n› ¦\x1b[2mAsk Codex\n───", true, Empty),
            ("codex", "───\n› ¦abc\n───", true, Filled),
            ("codex", "───\n! ¦\n───", true, Absent),
            ("codex", "› 1. Yes\n  2. No¦", false, Absent),
            ("gemini", "▄▄▄\n > ¦  Type your message or @path\n▀▀▀", false, Empty),
            ("gemini", "▄▄▄\n > abc¦\n▀▀▀", false, Filled),
            ("gemini", "▄▄▄\n ! ¦  Type your shell command\n▀▀▀", false, Absent),
            ("gemini", " > earlier\n╰──╯\n\n¦", false, Absent),
            ("opencode", " ┃\n ┃  ¦Ask anything…\n ┃\n ┃  Build · m\n ╹▀▀", true, Empty),
            ("opencode", " ┃\n ┃  ¦\n ┃\n ┃  Build · m\n ╹▀▀", true, Empty),
            ("opencode", " ┃\n ┃  first\n ┃  ¦\n ┃\n ┃  Build · m\n ╹▀▀", true, Filled),
            ("opencode", " ┃\n ┃  ¦Run a command…\n ┃\n ┃  Shell\n ╹▀▀", true, Absent),
            ("opencode", " ┃  (no output)   ¦Search\n\n ┃  Build · m\n ╹▀▀", true, Absent),
        ] {
            let found = (recipe(agent).unwrap().input_box)(&screen(picture, is_cursor_visible));
            assert_eq!(found, expected, "{agent}:\n{picture}");
        }
    }

    #[test]
    fn what_is_pasted_is_never_a_command_or_a_key() {
        let pieces =
            ["!", "/", "#", " ", "\n", "\r", "\x1b[201~", "\x03", "\u{9b}", "\u{feff}", "exit", "é", "@a", "\\"];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let message: String = (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let pasted = as_pasted(&message);
            assert!(pasted.starts_with(char::is_alphanumeric) && pasted.ends_with(' '), "{message:?}");
            assert!(pasted.chars().all(|it| !it.is_control() || it == '\n') && pasted != "exit ", "{message:?}");
        }
    }
}

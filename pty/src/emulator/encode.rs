//! Turns input into the bytes a program expects, given the modes it has set.

use alacritty_terminal::term::TermMode;

use crate::input::{Gesture, Input, Key, KeyCode, Modifiers, Mouse};
use crate::screen::MouseMode;

#[derive(Clone, Copy)]
pub struct Modes {
    pub term: TermMode,
    /// xterm's modifyOtherKeys level, 0 to 2.
    pub other_keys: u8,
}

impl Modes {
    pub fn mouse(self) -> MouseMode {
        if self.term.contains(TermMode::MOUSE_MOTION) {
            MouseMode::Motion
        } else if self.term.contains(TermMode::MOUSE_DRAG) {
            MouseMode::Drags
        } else if self.term.contains(TermMode::MOUSE_REPORT_CLICK) {
            MouseMode::Clicks
        } else {
            MouseMode::Off
        }
    }

    /// Whether the program has asked for kitty's keyboard protocol.
    fn is_kitty(self) -> bool {
        self.term.intersects(TermMode::DISAMBIGUATE_ESC_CODES | TermMode::REPORT_ALL_KEYS_AS_ESC)
    }
}

pub fn encode(input: &Input, modes: Modes) -> Vec<u8> {
    match input {
        Input::Text(text) => text.clone().into(),
        Input::Key(pressed) => key(*pressed, modes).into(),
        Input::Paste(text) => paste(text, modes).into(),
        Input::Mouse(event) => mouse(*event, modes),
        Input::Focus(_) if !modes.term.contains(TermMode::FOCUS_IN_OUT) => Vec::new(),
        Input::Focus(true) => b"\x1b[I".into(),
        Input::Focus(false) => b"\x1b[O".into(),
    }
}

fn paste(text: &str, modes: Modes) -> String {
    // Without ESC and Ctrl+C, pasted text cannot end its own brackets and go on as keys.
    let text = text.replace("\r\n", "\r").replace('\n', "\r").replace(['\x1b', '\x03'], "");
    if modes.term.contains(TermMode::BRACKETED_PASTE) { format!("\x1b[200~{text}\x1b[201~") } else { text }
}

/// The [`parameter`] of no modifier, and that of Shift alone.
const UNMODIFIED: u8 = 1;
const ONLY_SHIFT: u8 = 2;

/// The modifiers as a parameter of a sequence, which is one more than a bit for each.
fn parameter(modifiers: Modifiers) -> u8 {
    1 + u8::from(modifiers.shift) + 2 * u8::from(modifiers.alt) + 4 * u8::from(modifiers.ctrl)
}

fn key(key: Key, modes: Modes) -> String {
    /// The numbers of F5 to F12.
    const FUNCTION_KEYS: [u8; 8] = [15, 17, 18, 19, 20, 21, 23, 24];
    let modifiers = parameter(key.modifiers);
    let letter = |last: char| match modifiers {
        UNMODIFIED => format!("\x1b[{last}"),
        _ => format!("\x1b[1;{modifiers}{last}"),
    };
    let application_letter = |last: char| match modifiers {
        UNMODIFIED if !modes.is_kitty() => format!("\x1bO{last}"),
        _ => letter(last),
    };
    let arrow = |last| if modes.term.contains(TermMode::APP_CURSOR) { application_letter(last) } else { letter(last) };
    let tilde = |number: u8| match modifiers {
        UNMODIFIED => format!("\x1b[{number}~"),
        _ => format!("\x1b[{number};{modifiers}~"),
    };
    match key.code {
        KeyCode::Up => arrow('A'),
        KeyCode::Down => arrow('B'),
        KeyCode::Right => arrow('C'),
        KeyCode::Left => arrow('D'),
        KeyCode::End => arrow('F'),
        KeyCode::Home => arrow('H'),
        KeyCode::Insert => tilde(2),
        KeyCode::Delete => tilde(3),
        KeyCode::PageUp => tilde(5),
        KeyCode::PageDown => tilde(6),
        KeyCode::F(3) if modes.is_kitty() => tilde(13),
        KeyCode::F(number @ 1..=4) => application_letter(char::from(b'P' + (number - 1))),
        KeyCode::F(number @ 5..=12) => tilde(FUNCTION_KEYS[usize::from(number - 5)]),
        KeyCode::F(_) => String::new(),
        KeyCode::Char(character) => character_key(key, character, modes),
        KeyCode::Enter => character_key(key, '\r', modes),
        KeyCode::Tab => character_key(key, '\t', modes),
        KeyCode::Backspace => character_key(key, '\x7f', modes),
        KeyCode::Esc => character_key(key, '\x1b', modes),
    }
}

/// Encodes a key that sends `character` when it is pressed alone.
fn character_key(key: Key, character: char, modes: Modes) -> String {
    let modifiers = parameter(key.modifiers);
    let is_plain = key.typed().is_some() || modifiers == UNMODIFIED;
    let shifted = Modifiers { shift: key.modifiers.shift || character.is_uppercase(), ..key.modifiers };
    let is_ambiguous = !is_plain || key.code == KeyCode::Esc;
    if modes.term.contains(TermMode::REPORT_ALL_KEYS_AS_ESC) || (modes.is_kitty() && is_ambiguous) {
        return kitty_key(character, shifted, key.typed(), modes);
    }
    let is_back_tab = key.code == KeyCode::Tab && modifiers == ONLY_SHIFT;
    let has_legacy_form = match key.code {
        KeyCode::Char(_) => !key.modifiers.ctrl || control_byte(character).is_some(),
        _ => !key.modifiers.ctrl && !key.modifiers.shift,
    };
    let wants_other_keys = modes.other_keys == 2 || (modes.other_keys == 1 && !has_legacy_form);
    if wants_other_keys && !is_plain && !is_back_tab {
        return format!("\x1b[27;{};{}~", parameter(shifted), u32::from(character));
    }
    let mut bytes = String::from(if key.modifiers.alt { "\x1b" } else { "" });
    match key.code {
        KeyCode::Tab if key.modifiers.shift => bytes.push_str("\x1b[Z"),
        KeyCode::Backspace if key.modifiers.ctrl => bytes.push('\x08'),
        KeyCode::Enter if modes.term.contains(TermMode::LINE_FEED_NEW_LINE) => bytes.push_str("\r\n"),
        KeyCode::Char(_) if key.modifiers.ctrl => bytes.push(control_byte(character).map_or(character, char::from)),
        _ => bytes.push(character),
    }
    bytes
}

fn kitty_key(character: char, modifiers: Modifiers, typed: Option<char>, modes: Modes) -> String {
    let base = character.to_lowercase().next().unwrap_or(character);
    let mut sequence = format!("\x1b[{}", u32::from(base));
    if base != character && modes.term.contains(TermMode::REPORT_ALTERNATE_KEYS) {
        sequence += &format!(":{}", u32::from(character));
    }
    let modifiers = parameter(modifiers);
    match typed {
        Some(text) if modes.term.contains(TermMode::REPORT_ASSOCIATED_TEXT) => {
            format!("{sequence};{modifiers};{}u", u32::from(text))
        }
        _ if modifiers == UNMODIFIED => format!("{sequence}u"),
        _ => format!("{sequence};{modifiers}u"),
    }
}

fn control_byte(character: char) -> Option<u8> {
    match character {
        'a'..='z' | '@'..='_' => Some(character as u8 & 0x1f),
        ' ' | '2' => Some(0),
        '3'..='7' => Some(character as u8 - b'3' + 0x1b),
        '/' | '-' => Some(0x1f),
        '8' | '?' => Some(0x7f),
        _ => None,
    }
}

// These are xterm's numbers for what the mouse did.
const NO_BUTTON: u8 = 3;
const MOVING: u8 = 32;
const WHEEL_UP: u8 = 64;
const WHEEL_DOWN: u8 = 65;

fn mouse(event: Mouse, modes: Modes) -> Vec<u8> {
    let needed = match event.gesture {
        Gesture::Press(_) | Gesture::Release(_) | Gesture::WheelUp | Gesture::WheelDown => MouseMode::Clicks,
        Gesture::Drag(_) => MouseMode::Drags,
        Gesture::Move => MouseMode::Motion,
    };
    if modes.mouse() < needed {
        return wheel_as_keys(event.gesture, modes).into();
    }
    let button = match event.gesture {
        Gesture::Press(button) | Gesture::Release(button) => button as u8,
        Gesture::Drag(button) => MOVING + button as u8,
        Gesture::Move => MOVING + NO_BUTTON,
        Gesture::WheelUp => WHEEL_UP,
        Gesture::WheelDown => WHEEL_DOWN,
    };
    let modifiers = 4 * (parameter(event.modifiers) - UNMODIFIED);
    let column = u32::from(event.col) + 1;
    let row = u32::from(event.row) + 1;
    let is_release = matches!(event.gesture, Gesture::Release(_));
    if modes.term.contains(TermMode::SGR_MOUSE) {
        let last = if is_release { 'm' } else { 'M' };
        return format!("\x1b[<{};{column};{row}{last}", button + modifiers).into();
    }
    // The older forms do not say which button was released, and send each number as a printable character.
    let button = if is_release { NO_BUTTON } else { button };
    let values = [u32::from(button + modifiers), column, row].map(|value| value + u32::from(b' '));
    if modes.term.contains(TermMode::UTF8_MOUSE) {
        let characters: String = values.into_iter().filter_map(char::from_u32).collect();
        return format!("\x1b[M{characters}").into();
    }
    let mut bytes = b"\x1b[M".to_vec();
    bytes.extend(values.map(|value| value.min(255) as u8));
    bytes
}

/// A full-screen program that has not asked for the mouse, such as a pager, is scrolled with arrow keys.
fn wheel_as_keys(gesture: Gesture, modes: Modes) -> String {
    const LINES: usize = 3;
    if !modes.term.contains(TermMode::ALT_SCREEN | TermMode::ALTERNATE_SCROLL) {
        return String::new();
    }
    match gesture {
        Gesture::WheelUp => key(KeyCode::Up.into(), modes).repeat(LINES),
        Gesture::WheelDown => key(KeyCode::Down.into(), modes).repeat(LINES),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Button;

    const NONE: Modifiers = Modifiers { shift: false, alt: false, ctrl: false };
    const CTRL: Modifiers = Modifiers { ctrl: true, ..NONE };
    const SHIFT: Modifiers = Modifiers { shift: true, ..NONE };
    const ALT: Modifiers = Modifiers { alt: true, ..NONE };

    fn modes(term: TermMode, other_keys: u8) -> Modes {
        Modes { term, other_keys }
    }

    #[test]
    fn keys_follow_the_protocol_a_program_chose() {
        let protocols =
            [modes(TermMode::NONE, 0), modes(TermMode::APP_CURSOR, 2), modes(TermMode::DISAMBIGUATE_ESC_CODES, 0)];
        let table = [
            (KeyCode::Char('é'), NONE, ["é", "é", "é"]),
            (KeyCode::Char('c'), CTRL, ["\x03", "\x1b[27;5;99~", "\x1b[99;5u"]),
            (KeyCode::Char('X'), ALT, ["\x1bX", "\x1b[27;4;88~", "\x1b[120;4u"]),
            (KeyCode::Enter, NONE, ["\r", "\r", "\r"]),
            (KeyCode::Enter, SHIFT, ["\r", "\x1b[27;2;13~", "\x1b[13;2u"]),
            (KeyCode::Tab, SHIFT, ["\x1b[Z", "\x1b[Z", "\x1b[9;2u"]),
            (KeyCode::Esc, NONE, ["\x1b", "\x1b", "\x1b[27u"]),
            (KeyCode::Up, NONE, ["\x1b[A", "\x1bOA", "\x1b[A"]),
            (KeyCode::Left, CTRL, ["\x1b[1;5D"; 3]),
            (KeyCode::F(3), NONE, ["\x1bOR", "\x1bOR", "\x1b[13~"]),
            (KeyCode::F(12), SHIFT, ["\x1b[24;2~"; 3]),
        ];
        for (code, modifiers, expected) in table {
            assert_eq!(protocols.map(|modes| key(Key { code, modifiers }, modes)), expected);
        }
    }

    #[test]
    fn a_paste_cannot_close_its_own_brackets() {
        assert_eq!(paste("a\r\nb\x1b[201~c", modes(TermMode::BRACKETED_PASTE, 0)), "\x1b[200~a\rb[201~c\x1b[201~");
    }

    #[test]
    fn the_mouse_reaches_only_programs_that_asked() {
        let at = |gesture| Mouse { gesture, col: 9, row: 4, modifiers: NONE };
        let press = at(Gesture::Press(Button::Left));
        let drag = at(Gesture::Drag(Button::Left));
        let clicks = TermMode::MOUSE_REPORT_CLICK;
        assert_eq!(mouse(press, modes(TermMode::NONE, 0)), b"");
        assert_eq!(mouse(press, modes(clicks, 0)), b"\x1b[M *%");
        assert_eq!(mouse(press, modes(clicks | TermMode::SGR_MOUSE, 0)), b"\x1b[<0;10;5M");
        assert_eq!(mouse(drag, modes(clicks | TermMode::SGR_MOUSE, 0)), b"");
        let pager = modes(TermMode::ALT_SCREEN | TermMode::ALTERNATE_SCROLL, 0);
        assert_eq!(mouse(at(Gesture::WheelUp), pager), b"\x1b[A\x1b[A\x1b[A");
    }
}

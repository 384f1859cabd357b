//! Turns the bytes from the person's terminal into keys, pastes, mouse events and answers.
//!
//! The parser crates decide at once that a trailing ESC is the Esc key, and drop the bytes that they read.
//! A split mouse report would then interrupt an agent, and a program would not get its keys unchanged.

use ws_api::MAX_MESSAGE_BYTES;
use ws_pty::input::{Button, Gesture, Key, KeyCode, Modifiers, Mouse};

use super::alphabets::as_latin;

const ESC: u8 = 0x1b;
const PASTE_END: &[u8] = b"\x1b[201~";
const MAX_SEQUENCE_BYTES: usize = 256;

/// These are the bits of the modifiers in a key's or the mouse's report.
const SHIFT: u32 = 1;
const ALT: u32 = 2;
const CTRL: u32 = 4;
const SUPER: u32 = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Received {
    /// A key comes with its bytes where they could mean something else to a program, as `ESC j` does to Vim.
    Key(Key, Option<String>),
    Paste(String),
    PasteTooLong,
    Mouse(Mouse),
    Focus(bool),
    Foreground([u8; 3]),
    Background([u8; 3]),
    AppearanceChanged,
    SpeaksKitty,
}

#[derive(Default)]
pub struct Decoder {
    unread: Vec<u8>,
    paste: Option<Vec<u8>>,
}

/// Whether more bytes may still follow those that have come.
#[derive(Clone, Copy, PartialEq)]
enum More {
    MayFollow,
    TimedOut,
}

/// What the unread bytes start with. Each number is how many bytes that takes.
enum Step {
    Incomplete,
    Skip(usize),
    PasteStart(usize),
    Got(usize, Received),
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Received> {
        // Ctrl+C on its own is the way out of a paste whose end was lost.
        if bytes == b"\x03" && self.paste.take().is_some() {
            self.unread.clear();
            return Vec::new();
        }
        self.unread.extend(bytes);
        self.decode(More::MayFollow)
    }

    /// Whether the last bytes are a key by themselves, unless more follow at once.
    pub fn is_undecided(&self) -> bool {
        self.paste.is_none() && matches!(self.unread[..], [ESC] | [ESC, ESC | b'[' | b'O' | b']'])
    }

    pub fn time_out(&mut self) -> Vec<Received> {
        self.decode(if self.is_undecided() { More::TimedOut } else { More::MayFollow })
    }

    fn decode(&mut self, more: More) -> Vec<Received> {
        let mut received = Vec::new();
        let mut at = 0;
        while at < self.unread.len() {
            let rest = &self.unread[at..];
            if let Some(paste) = &mut self.paste {
                let end = rest.windows(PASTE_END.len()).position(|window| window == PASTE_END);
                let text = &rest[..end.unwrap_or(rest.len().saturating_sub(PASTE_END.len()))];
                paste.extend(text.iter().take((MAX_MESSAGE_BYTES + 1).saturating_sub(paste.len())));
                at += text.len();
                if end.is_none() {
                    break;
                }
                let is_whole = paste.len() <= MAX_MESSAGE_BYTES;
                received.push(if is_whole {
                    Received::Paste(String::from_utf8_lossy(paste).into())
                } else {
                    Received::PasteTooLong
                });
                self.paste = None;
                at += PASTE_END.len();
                continue;
            }
            match step(rest, more) {
                Step::Incomplete => break,
                Step::Skip(length) => at += length,
                Step::PasteStart(length) => {
                    self.paste = Some(Vec::new());
                    at += length;
                }
                Step::Got(length, event) => {
                    received.push(event);
                    at += length;
                }
            }
        }
        self.unread.drain(..at);
        received
    }
}

fn step(bytes: &[u8], more: More) -> Step {
    let esc = || Step::Got(1, Received::Key(KeyCode::Esc.into(), None));
    match bytes {
        [ESC] | [ESC, ESC | b'[' | b'O' | b']'] if more == More::MayFollow => Step::Incomplete,
        [ESC, b'[', _, ..] => csi(bytes),
        [ESC, b'O', last @ (b'A'..=b'D' | b'F' | b'H' | b'P'..=b'S'), ..] => {
            letter_key(*last).map_or(Step::Skip(3), |code| Step::Got(3, Received::Key(code.into(), None)))
        }
        [ESC, b']', b'0'..=b'9', ..] => osc(bytes),
        [ESC] | [ESC, ESC, ..] => esc(),
        [ESC, rest @ ..] => match plain_key(rest) {
            Step::Got(length, Received::Key(mut key, _)) => {
                key.modifiers.alt = true;
                Step::Got(length + 1, Received::Key(key, Some(String::from_utf8_lossy(&bytes[..=length]).into())))
            }
            Step::Incomplete => Step::Incomplete,
            _ => esc(),
        },
        _ => plain_key(bytes),
    }
}

fn plain_key(bytes: &[u8]) -> Step {
    let control = |character: u8| Key {
        code: KeyCode::Char(character.into()),
        modifiers: Modifiers { ctrl: true, ..Modifiers::default() },
    };
    let key = match bytes[0] {
        byte @ (b'\r' | b'\t' | 0x7f) => character_key(byte.into()).into(),
        0 => control(b' '),
        byte @ 1..=26 => control(byte + 0x60),
        byte @ 27..=31 => control(byte + 0x40),
        _ => {
            let start = &bytes[..bytes.len().min(4)];
            return match start.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
                Some(character) => {
                    Step::Got(character.len_utf8(), Received::Key(KeyCode::Char(character).into(), None))
                }
                None if str::from_utf8(start).is_err_and(|error| error.error_len().is_none()) => Step::Incomplete,
                None => Step::Skip(1),
            };
        }
    };
    // These two are Backspace and Enter on some terminals.
    Step::Got(1, Received::Key(key, matches!(bytes[0], 0x08 | b'\n').then(|| char::from(bytes[0]).into())))
}

fn character_key(character: char) -> KeyCode {
    match character {
        '\r' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        '\x1b' => KeyCode::Esc,
        '\x7f' | '\x08' => KeyCode::Backspace,
        other => KeyCode::Char(other),
    }
}

fn letter_key(last: u8) -> Option<KeyCode> {
    Some(match last {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'F' => KeyCode::End,
        b'H' => KeyCode::Home,
        b'P'..=b'S' => KeyCode::F(last - b'O'),
        _ => return None,
    })
}

fn tilde_key(number: u32) -> Option<KeyCode> {
    let function = [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24].iter().position(|known| *known == number);
    Some(match number {
        1 | 7 => KeyCode::Home,
        2 => KeyCode::Insert,
        3 => KeyCode::Delete,
        4 | 8 => KeyCode::End,
        5 => KeyCode::PageUp,
        6 => KeyCode::PageDown,
        _ => KeyCode::F(function? as u8 + 1),
    })
}

/// Gives a key by its code point. Kitty numbers the keypad in the private use area.
fn numbered_key(number: u32) -> Option<KeyCode> {
    use KeyCode::*;
    match number {
        57399..=57416 => "0123456789./*-+\r=,".chars().nth(number as usize - 57399).map(character_key),
        57417..=57426 => {
            Some([Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete][number as usize - 57417])
        }
        57344..=63743 => None,
        _ => char::from_u32(number).map(character_key).filter(|code| !matches!(code, Char(it) if it.is_control())),
    }
}

fn modifiers(bits: u32) -> Modifiers {
    Modifiers { shift: bits & SHIFT != 0, alt: bits & ALT != 0, ctrl: bits & CTRL != 0 }
}

fn csi(bytes: &[u8]) -> Step {
    let Some(end) = bytes.iter().skip(2).position(|byte| !(0x20..0x40).contains(byte)).map(|at| at + 2) else {
        return if bytes.len() > MAX_SEQUENCE_BYTES { Step::Skip(bytes.len()) } else { Step::Incomplete };
    };
    let body = String::from_utf8_lossy(&bytes[2..end]);
    let last = bytes[end];
    if !(0x40..0x7f).contains(&last) {
        return Step::Skip(end);
    }
    let parameters = body.trim_start_matches(['<', '?']);
    let part = |index, sub_index| parameters.split(';').nth(index)?.split(':').nth(sub_index)?.parse::<u32>().ok();
    let number = |index| part(index, 0).unwrap_or(1);
    let held = number(1).saturating_sub(1);
    // Nothing is bound to Super, and it must not type the bare letter.
    let key = |code: Option<KeyCode>, held: u32| {
        let key = Key::normal(code.filter(|_| held & SUPER == 0)?, modifiers(held));
        Some(Received::Key(if key.modifiers.ctrl { as_latin(key) } else { key }, None))
    };
    let event = match (body.bytes().next(), last) {
        (_, b'~') if body == "200" => return Step::PasteStart(end + 1),
        (Some(b'<'), b'M' | b'm') => mouse(number(0), number(1), number(2), last).map(Received::Mouse),
        (Some(b'?'), b'u') => Some(Received::SpeaksKitty),
        (Some(b'?'), b'n') if number(0) == 997 => Some(Received::AppearanceChanged),
        (Some(b'<'..=b'?'), _) => None,
        (None, b'I' | b'O') => Some(Received::Focus(last == b'I')),
        (_, b'Z') => key(Some(KeyCode::Tab), held | SHIFT),
        (_, b'u') => {
            let typed = part(0, 1).filter(|_| held & SHIFT != 0).unwrap_or(number(0));
            // Kitty also tells what a US keyboard has there. Dvorak's and AZERTY's own Latin letters must stand.
            let underlying = part(0, 2).filter(|_| held & CTRL != 0 && typed > 0x7f);
            key(numbered_key(underlying.unwrap_or(typed)), held)
        }
        (_, b'~') if number(0) == 27 => key(numbered_key(number(2)), held),
        (_, b'~') => key(tilde_key(number(0)), held),
        _ => key(letter_key(last), held),
    };
    event.map_or(Step::Skip(end + 1), |event| Step::Got(end + 1, event))
}

/// Reads an SGR mouse report, whose last byte tells a release from a press.
fn mouse(code: u32, column: u32, row: u32, last: u8) -> Option<Mouse> {
    let button = [Button::Left, Button::Middle, Button::Right].get(code as usize & 3).copied();
    let gesture = match (code & !0b1_1111, code & 3) {
        (64, 0) => Gesture::WheelUp,
        (64, 1) => Gesture::WheelDown,
        (32, _) => button.map_or(Gesture::Move, Gesture::Drag),
        (0, _) if last == b'm' => Gesture::Release(button?),
        (0, _) => Gesture::Press(button?),
        _ => return None,
    };
    let from_zero = |value: u32| u16::try_from(value.saturating_sub(1)).ok();
    Some(Mouse { gesture, col: from_zero(column)?, row: from_zero(row)?, modifiers: modifiers(code >> 2) })
}

fn osc(bytes: &[u8]) -> Step {
    let end = bytes.iter().skip(2).position(|byte| *byte < b' ').map(|at| at + 2);
    let (end, length) = match end.map(|end| (end, &bytes[end..])) {
        Some((end, [0x07, ..])) => (end, end + 1),
        Some((end, [ESC, b'\\', ..])) => (end, end + 2),
        None if bytes.len() > MAX_SEQUENCE_BYTES => return Step::Skip(bytes.len()),
        None | Some((_, [ESC])) => return Step::Incomplete,
        Some((end, _)) => return Step::Skip(end),
    };
    let body = String::from_utf8_lossy(&bytes[2..end]);
    let color = |text: &str| {
        let channel = |digits: &str| u8::from_str_radix(digits.repeat(2).get(..2)?, 16).ok();
        text.split('/').map(channel).collect::<Option<Vec<_>>>()?.try_into().ok()
    };
    let event = match body.split_once(";rgb:") {
        Some(("10", text)) => color(text).map(Received::Foreground),
        Some(("11", text)) => color(text).map(Received::Background),
        _ => None,
    };
    event.map_or(Step::Skip(length), |event| Step::Got(length, event))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::look::keys;

    fn labels(bytes: &str) -> String {
        let mut decoder = Decoder::default();
        let received = [decoder.feed(bytes.as_bytes()), decoder.time_out()].concat();
        keys::label(
            &received
                .iter()
                .filter_map(|it| if let Received::Key(key, _) = it { Some(*key) } else { None })
                .collect::<Vec<_>>(),
        )
    }

    #[test]
    fn keys_are_the_same_in_every_encoding() {
        assert_eq!(labels("\x1b[13;2u\x1b[27;2;13~\x1b\r\n"), "Shift+Enter Shift+Enter Alt+Enter ^J");
        assert_eq!(labels("\x02\x1b[98;5u\x1b[27;5;98~\x1b[98;69u\x1d"), "^B ^B ^B ^B ^]");
        assert_eq!(
            labels("\x1b[A\x1bOA\x1b[1;5D\x1b[17~\x1b[Z\x1b[44:60;4u\x1b[27;2;65~"),
            "↑ ↑ ^← F6 Shift+Tab Alt+< A"
        );
        assert_eq!(labels("\x1b\x1b"), "Esc Esc");
    }

    #[test]
    fn ctrl_keys_of_other_alphabets_are_latin() {
        // Russian and Hebrew with kitty's base key; then Russian, Korean and Greek without it.
        assert_eq!(labels("\x1b[1089::99;5u\x1b[1489::99;5u"), "^C ^C");
        assert_eq!(labels("\x1b[27;5;1089~\x1b[12618;5u\x1b[27;5;968~"), "^C ^C ^C");
        // Dvorak's J lies on the C key. Without Ctrl, a letter is text.
        assert_eq!(labels("\x1b[106::99;5uс"), "^J с");
    }

    #[test]
    fn it_does_not_matter_where_reads_end() {
        let pieces = [
            "a",
            "é",
            "🚀",
            "\x1b[A",
            "\x1bOP",
            "\x1b[<0;10;5M",
            "\x1b[200~x\r\n\x1b[Ay\x1b[201~",
            "\x1b[I",
            "\x1bj",
            "\x1b[?0u",
            "\x1b]11;rgb:ffff/f/00\x1b\\",
            "\x1b]10;rgb:00/00/00\x07",
        ];
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let bytes: String = (0..20).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let mut decoder = Decoder::default();
            let in_pieces: Vec<_> =
                bytes.as_bytes().chunks(rng.usize(1..8)).flat_map(|chunk| decoder.feed(chunk)).collect();
            assert_eq!(in_pieces.len(), 20, "seed {seed}");
            assert_eq!(in_pieces, Decoder::default().feed(bytes.as_bytes()), "seed {seed}");
        }
    }

    #[test]
    fn noise_is_not_kept() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut decoder = Decoder::default();
        for _ in 0..20_000 {
            let noise: Vec<u8> =
                (0..12).map(|_| if rng.bool() { rng.u8(..) } else { b"\x1b[];:<019~uMO"[rng.usize(..13)] }).collect();
            decoder.feed(&noise);
            assert!(decoder.unread.len() <= MAX_SEQUENCE_BYTES + 12);
        }
    }
}

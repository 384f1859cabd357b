//! Reads the commonest control sequences straight from bytes, several times faster than the general parser.

use alacritty_terminal::vte::ansi::{Attr, Color, NamedColor, Rgb};

use crate::style::named_color;

/// Enough for a reset, some attributes and two RGB colours.
const MAX_PARAMETERS: usize = 16;

/// A whole control sequence that has only numbers between `ESC [` and its last byte.
#[derive(Default)]
pub struct Csi {
    numbers: [u16; MAX_PARAMETERS],
    count: usize,
    pub action: u8,
}

impl Csi {
    /// Reads from just after `ESC [`, and gives what follows. The action is the first byte that is no digit and no
    /// semicolon. `None` if the bytes end early, or the numbers are too many or too large.
    #[inline(always)]
    pub fn read<'a>(&mut self, mut bytes: &'a [u8]) -> Option<&'a [u8]> {
        let mut count = 0;
        let mut number = 0_u32;
        loop {
            let (&byte, rest) = bytes.split_first()?;
            bytes = rest;
            if byte.is_ascii_digit() {
                number = number * 10 + u32::from(byte - b'0');
                if number > u16::MAX.into() {
                    return None;
                }
                continue;
            }
            *self.numbers.get_mut(count)? = number as u16;
            count += 1;
            number = 0;
            if byte != b';' {
                self.count = count;
                self.action = byte;
                return Some(bytes);
            }
        }
    }

    /// A number that was left out is 0, so there is always at least one.
    #[inline(always)]
    pub fn numbers(&self) -> &[u16] {
        &self.numbers[..self.count]
    }

    /// Gives `apply` the attributes of an SGR sequence. It stops at one that is rare, and returns `None`.
    #[inline(always)]
    pub fn attributes(&self, mut apply: impl FnMut(Attr)) -> Option<()> {
        let mut numbers = self.numbers();
        while let [number, rest @ ..] = numbers {
            numbers = rest;
            match *number {
                0 => apply(Attr::Reset),
                1 => apply(Attr::Bold),
                2 => apply(Attr::Dim),
                3 => apply(Attr::Italic),
                4 => apply(Attr::Underline),
                7 => apply(Attr::Reverse),
                22 => apply(Attr::CancelBoldDim),
                23 => apply(Attr::CancelItalic),
                24 => apply(Attr::CancelUnderline),
                27 => apply(Attr::CancelReverse),
                30..=37 => apply(Attr::Foreground(named_color(number - 30))),
                38 => apply(Attr::Foreground(take_color(&mut numbers)?)),
                39 => apply(Attr::Foreground(Color::Named(NamedColor::Foreground))),
                40..=47 => apply(Attr::Background(named_color(number - 40))),
                48 => apply(Attr::Background(take_color(&mut numbers)?)),
                49 => apply(Attr::Background(Color::Named(NamedColor::Background))),
                90..=97 => apply(Attr::Foreground(named_color(number - 90 + 8))),
                100..=107 => apply(Attr::Background(named_color(number - 100 + 8))),
                _ => return None,
            }
        }
        Some(())
    }
}

#[inline(always)]
fn take_color(numbers: &mut &[u16]) -> Option<Color> {
    let (color, rest) = match *numbers {
        [5, index @ ..256, rest @ ..] => (Color::Indexed(*index as u8), rest),
        [2, r @ ..256, g @ ..256, b @ ..256, rest @ ..] => {
            (Color::Spec(Rgb { r: *r as u8, g: *g as u8, b: *b as u8 }), rest)
        }
        _ => return None,
    };
    *numbers = rest;
    Some(color)
}

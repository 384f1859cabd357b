//! Which characters share a cell: a letter with its marks, and an emoji that is made of several characters.
//!
//! The emulator and whatever reads packed text both go by this, so that they count the same columns.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A cell keeps this many characters after its first.
pub(crate) const MAX_MARKS: usize = 12;
const JOINER: char = '\u{200d}';
/// This asks for the character before it to be drawn as an emoji.
const EMOJI_SELECTOR: char = '\u{fe0f}';

/// What becomes of a character that comes after a cell's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Joining {
    OwnCell,
    /// It joins the cell, which stays as wide as it is.
    Mark,
    /// It joins the cell, which is then two columns wide.
    Emoji,
    /// It has no width of its own, and the cell is full.
    Dropped,
}

fn is_skin_tone(character: char) -> bool {
    matches!(character, '\u{1f3fb}'..='\u{1f3ff}')
}

/// A flag is two of these.
fn is_flag_letter(character: char) -> bool {
    matches!(character, '\u{1f1e6}'..='\u{1f1ff}')
}

/// A quick test that rules out most characters that have a width. `last` is the cell's last character.
#[inline]
pub(crate) fn may_join(last: char, next: char) -> bool {
    (last == JOINER && !next.is_ascii()) || is_skin_tone(next) || is_flag_letter(next)
}

/// `next` is no control character.
pub(crate) fn joining(cell: &str, next: char) -> Joining {
    let is_mark = next.width() == Some(0);
    let Some(last) = cell.chars().next_back().filter(|last| is_mark || may_join(*last, next)) else {
        return if is_mark { Joining::Dropped } else { Joining::OwnCell };
    };
    let count = cell.chars().count();
    if count > MAX_MARKS {
        return if is_mark { Joining::Dropped } else { Joining::OwnCell };
    }
    // The tables of widths know the sequences: together, their characters are two columns wide.
    let makes_emoji = if is_mark {
        next == EMOJI_SELECTOR && count == 1 && format!("{cell}{next}").width() == 2
    } else if is_flag_letter(next) {
        count == 1 && is_flag_letter(last)
    } else {
        let as_emoji = if next.width() == Some(1) { format!("{next}{EMOJI_SELECTOR}") } else { next.into() };
        as_emoji.width() == 2 && format!("{cell}{as_emoji}").width() == 2
    };
    if makes_emoji {
        Joining::Emoji
    } else if is_mark {
        Joining::Mark
    } else {
        Joining::OwnCell
    }
}

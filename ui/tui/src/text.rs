//! Text for a screen: made harmless, measured, cut and wrapped.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;
use ws_api::Millis;

/// Shows control characters instead of obeying them. Newlines stay.
pub fn harmless(text: &str) -> Cow<'_, str> {
    // These reorder the text around them, which could disguise a command.
    let is_bidi = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_special = |character: char| (character.is_control() && character != '\n') || is_bidi(character);
    if !text.contains(is_special) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\t' => shown.push_str("    "),
            _ if !is_special(character) => shown.push(character),
            '\0'..' ' => shown.extend(char::from_u32(0x2400 + u32::from(character))),
            _ => shown.push(char::REPLACEMENT_CHARACTER),
        }
    }
    shown.into()
}

/// Gives one harmless line of at most `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    // A huge text is cut first. Eight characters to a column leave room for accents and joined emoji.
    let end = text.char_indices().nth(width.saturating_add(1).saturating_mul(8)).map_or(text.len(), |(at, _)| at);
    let line = harmless(&text[..end]).replace('\n', " ⏎ ");
    if line.width() <= width {
        return line;
    }
    if width == 0 {
        return String::new();
    }
    let mut cut = String::new();
    let mut used = 0;
    for grapheme in line.graphemes(true) {
        used += grapheme.width();
        if used >= width {
            break;
        }
        cut += grapheme;
    }
    cut + "…"
}

/// Breaks one line into rows, between words where it can. Every byte is in a row, and a space may hang over the edge.
pub fn wrap(line: &str, width: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut row_start = 0;
    // No character takes more columns than bytes, so a short line needs no measuring.
    if line.len() > width {
        let mut row_width = 0;
        let mut word_start = 0;
        let mut width_before_word = 0;
        for (at, grapheme) in line.grapheme_indices(true) {
            let is_space = grapheme == " ";
            let room = if is_space { width + 1 } else { width };
            while row_width + grapheme.width() > room && at > row_start {
                let can_move_word = word_start > row_start;
                let next_start = if can_move_word { word_start } else { at };
                rows.push(row_start..next_start);
                row_start = next_start;
                row_width = if can_move_word { row_width - width_before_word } else { 0 };
            }
            row_width += grapheme.width();
            if is_space {
                word_start = at + 1;
                width_before_word = row_width;
            }
        }
    }
    rows.push(row_start..line.len());
    rows
}

pub fn tokens(count: Option<u64>) -> String {
    match count {
        None => "–".into(),
        Some(count @ ..1000) => count.to_string(),
        Some(count @ ..999_950) => format!("{:.1}k", count as f64 / 1e3),
        Some(count) => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn dollars(amount: Option<f64>) -> String {
    match amount {
        None => "–".into(),
        Some(amount) if amount > 0.0 && amount < 0.1 => format!("${amount:.3}"),
        Some(amount) => format!("${amount:.2}"),
    }
}

/// Gives a time as a stopwatch shows it.
pub fn clock(elapsed: Millis) -> String {
    match elapsed.max(0) / 1000 {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{:02}", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Says how long something took.
pub fn duration(elapsed: Millis) -> String {
    match elapsed {
        ..1000 => format!("{} ms", elapsed.max(0)),
        1000..59_950 => format!("{:.1} s", elapsed as f64 / 1e3),
        _ => clock(elapsed),
    }
}

/// Gives the date and time in the local zone.
pub fn moment(at: Millis) -> String {
    let time =
        jiff::Timestamp::from_millisecond(at).unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::system());
    time.strftime("%F %T").to_string()
}

/// Says how long ago, in a few cells.
pub fn age(elapsed: Millis) -> String {
    match elapsed / 60_000 {
        ..1 => "now".into(),
        minutes @ 1..60 => format!("{minutes}m"),
        minutes @ 60..1440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn folder(path: &Path, home: Option<&String>) -> String {
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) if rest.as_os_str().is_empty() => "~".into(),
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_shown_and_not_obeyed() {
        assert_eq!(harmless("a\x1b[2J\rb\u{9b}\u{202e}\r\n"), "a␛[2J␍b\u{fffd}\u{fffd}\n");
    }

    #[test]
    fn wrapped_rows_fit_and_lose_nothing() {
        let pieces = ["word", " ", "  ", "漢字", "e\u{301}", "👩‍👩‍👧", "🇳🇴", "averyveryverylongword"];
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let line: String = (0..rng.usize(..30)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let width = rng.usize(2..40);
            let rows: Vec<_> = wrap(&line, width).into_iter().map(|row| &line[row]).collect();
            assert_eq!(rows.concat(), line);
            assert!(rows.iter().all(|row| row.trim_end().width() <= width), "seed {seed}");
            assert!(fit(&line, width).width() <= width, "seed {seed}");
        }
    }
}

//! A terminal's output as the plain lines that a person would see in the end, for an agent that expects a pipe.
//!
//! This reads the escape sequences that move the cursor and erase, and a [`Page`] carries them out. The emulator would
//! do too, but it turns tabs into blanks, and would double the cost of a flood.

use std::time::Instant;

use alacritty_terminal::vte::{Params, Parser, Perform};

use super::page::{Page, Point};
use crate::emulator::sequence::Sequence;
use crate::pace::Position;
use crate::screen::Size;

/// Past this, an escape sequence is given up.
const MAX_SEQUENCE_BYTES: usize = 64 << 10;
const BACKSPACE: u8 = 0x08;
const AUTO_WRAP: usize = 7;
const ALTERNATE_SCREENS: &[usize] = &[47, 1047, 1049];

pub struct Cleaner {
    parser: Parser,
    sequence: Sequence,
    drawing: Drawing,
}

pub struct Settled {
    pub text: String,
    /// When more will have settled, if nothing is drawn meanwhile.
    pub next_at: Option<Instant>,
}

struct Drawing {
    page: Page,
    saved_cursor: Point,
    /// The last sequence sent the cursor to the screen's corner, so erasing from there clears the screen.
    is_homed: bool,
}

impl Drawing {
    fn restore_cursor(&mut self) {
        self.page.move_to(self.saved_cursor.row, self.saved_cursor.column);
    }

    fn set_private_mode(&mut self, mode: usize, action: char) {
        match action {
            'h' if ALTERNATE_SCREENS.contains(&mode) => self.page.enter_alternate(),
            'l' if ALTERNATE_SCREENS.contains(&mode) => self.page.leave_alternate(),
            'h' | 'l' if mode == AUTO_WRAP => self.page.wraps = action == 'h',
            _ => {}
        }
    }

    fn erase_in_screen(&mut self, part: usize) {
        let page = &mut self.page;
        let Point { row, column } = page.cursor;
        match part {
            0 if self.is_homed && row == 0 && column == 0 => page.clear(),
            0 => {
                page.erase_from(column);
                page.erase_rows(row + 1..page.height());
            }
            1 => {
                page.erase_rows(0..row);
                page.edit().erase(0..column + 1);
            }
            2 => page.clear(),
            _ => {}
        }
    }
}

impl Perform for Drawing {
    fn print(&mut self, character: char) {
        if !character.is_control() {
            self.page.print(character);
        }
    }

    fn execute(&mut self, byte: u8) {
        let page = &mut self.page;
        match byte {
            b'\n' => page.line_feed(),
            b'\r' => page.cursor.column = 0,
            b'\t' => page.tab(),
            BACKSPACE => page.cursor.column = page.cursor.column.saturating_sub(1),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _is_cut: bool, action: char) {
        if action == 'm' {
            return;
        }
        let mut numbers = params.iter().map(|parts| usize::from(parts[0]));
        if !intermediates.is_empty() {
            if intermediates == b"?" {
                for mode in numbers {
                    self.set_private_mode(mode, action);
                }
            }
            return;
        }
        let first = numbers.next().unwrap_or(0);
        let second = numbers.next().unwrap_or(0);
        let count = first.max(1);
        let page = &mut self.page;
        let Point { row, column } = page.cursor;
        let columns = count.min(page.width);
        match action {
            'A' => page.move_to(row.saturating_sub(count), column),
            'B' | 'e' => page.move_to(row + count, column),
            'C' | 'a' => page.move_to(row, column + count),
            'D' => page.move_to(row, column.saturating_sub(count)),
            'E' => page.move_to(row + count, 0),
            'F' => page.move_to(row.saturating_sub(count), 0),
            'G' | '`' => page.move_to(row, count - 1),
            'd' => page.move_to(count - 1, column),
            'H' | 'f' => page.move_to(count - 1, second.saturating_sub(1)),
            'J' => self.erase_in_screen(first),
            'K' if first == 0 => page.erase_from(column),
            'K' if first == 1 => page.edit().erase(0..column + 1),
            'K' => page.erase_from(0),
            'X' => page.edit().erase(column..column + columns),
            'P' => page.edit().replace(column..column + columns, ""),
            '@' if column < page.edit().width() => {
                page.edit().replace(column..column, &" ".repeat(columns));
                page.erase_from(page.width);
            }
            'L' => page.insert_rows(count),
            'M' => page.delete_rows(count),
            'r' => page.set_region(count - 1..if second == 0 { page.height() } else { second }),
            's' => self.saved_cursor = page.cursor,
            'u' => self.restore_cursor(),
            _ => {}
        }
        self.is_homed = matches!(action, 'H' | 'f');
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _is_cut: bool, byte: u8) {
        if !intermediates.is_empty() {
            return;
        }
        let page = &mut self.page;
        match byte {
            b'7' => self.saved_cursor = page.cursor,
            b'8' => self.restore_cursor(),
            b'D' => page.line_feed(),
            b'E' => {
                page.line_feed();
                page.cursor.column = 0;
            }
            b'M' if page.cursor.row == 0 => page.insert_rows(1),
            b'M' => page.move_to(page.cursor.row - 1, page.cursor.column),
            b'c' => {
                page.leave_alternate();
                page.set_region(0..page.height());
                page.clear();
            }
            _ => {}
        }
    }
}

impl Cleaner {
    pub fn new(size: Size, now: Instant) -> Self {
        let drawing = Drawing { page: Page::new(size, now), saved_cursor: Point::default(), is_homed: false };
        Self { parser: Parser::default(), sequence: Sequence::Ground, drawing }
    }

    /// Gives the lines that have scrolled out of the program's reach.
    pub fn feed(&mut self, bytes: &[u8], now: Instant) -> String {
        self.drawing.page.now = now;
        self.parser.advance(&mut self.drawing, bytes);
        self.sequence = self.sequence.after(bytes);
        if matches!(self.sequence, Sequence::Osc(length) if length > MAX_SEQUENCE_BYTES) {
            self.parser = Parser::default();
            self.sequence = Sequence::Ground;
        }
        self.take_text()
    }

    pub fn position(&self) -> Position {
        let page = &self.drawing.page;
        Position { column: page.cursor.column, is_on_alternate_screen: page.is_alternate }
    }

    pub fn resize(&mut self, size: Size) {
        self.drawing.page.resize(size);
    }

    pub fn settle(&mut self, now: Instant) -> Settled {
        let next_at = self.drawing.page.give_settled(now);
        Settled { text: self.take_text(), next_at }
    }

    /// Gives all that is held back.
    pub fn flush(&mut self) -> String {
        self.drawing.page.give_all();
        self.take_text()
    }

    /// Gives the rest, and then each note on a line of its own.
    pub fn finish(&mut self, notes: &[String]) -> String {
        self.drawing.page.give_all();
        let outbox = &mut self.drawing.page.outbox;
        for note in notes {
            outbox.end_line();
            outbox.text.push_str(note);
            outbox.text.push('\n');
        }
        self.take_text()
    }

    fn take_text(&mut self) -> String {
        std::mem::take(&mut self.drawing.page.outbox.text)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::emulator::Emulator;
    use crate::packed;

    const SIZE: Size = Size { cols: 20, rows: 6 };

    fn cleaned(bytes: &[u8], step: usize) -> String {
        let now = Instant::now();
        let mut cleaner = Cleaner::new(SIZE, now);
        bytes.chunks(step).map(|part| cleaner.feed(part, now)).collect::<String>() + &cleaner.finish(&[])
    }

    /// What the agent gets after each of `frames`, which come a second apart, and at the end.
    fn each_second(frames: &[&str]) -> Vec<String> {
        let mut now = Instant::now();
        let mut cleaner = Cleaner::new(SIZE, now);
        let mut given = Vec::new();
        for frame in frames {
            let scrolled = cleaner.feed(frame.as_bytes(), now);
            now += Duration::from_secs(1);
            given.push(scrolled + &cleaner.settle(now).text);
        }
        given.push(cleaner.finish(&[]));
        given
    }

    #[test]
    fn what_is_drawn_over_goes_wherever_the_bytes_are_cut() {
        for (output, wanted) in [
            ("\x1b[31mröd\x1b[0m\r\n\x1b]0;title\x07 10%\r 90%\rdone\r\r\na\tb\x08c", "röd\ndone\na\tc"),
            ("⠙\x1b[1G\x1b[0K⠹\x1b[1G\x1b[0Kadded 5\r\n⠙\x1b[1G\x1b[0K", "added 5\n"),
            ("a: 1%\r\nb: 1%\r\n\x1b[2A\x1b[2Ka: done\r\n\x1b[2Kb: done\r\n", "a: done\nb: done\n"),
            ("a line that takes two rows\r\n\x1b[2A\x1b[Jshort\r\n", "short\n"),
            ("downloading 100%\rdone            \r\n", "done\n"),
            ("kept\r\n\x1b[?1049hmenu\x1b[?1049lpicked\r\n", "kept\npicked\n"),
            ("built\r\n\x1b[H\x1b[2J1%\x1b[H\x1b[2J2%\x1b[H\x1b[2Jtested\r\n", "built\ntested\n"),
            ("\x1b7\x1b[0;5r\x1b8one\r\n\x1b7\x1b[6;0f[##]\x1b8two\r\n\x1b7\x1b[0;6r\x1b8\x1b[J", "one\ntwo\n"),
        ] {
            for step in 1..20 {
                assert_eq!(cleaned(output.as_bytes(), step), wanted, "{output:?}");
            }
        }
    }

    #[test]
    fn an_emoji_of_several_characters_takes_two_columns() {
        for emoji in ["👍🏽", "❤\u{fe0f}", "👨\u{200d}👩\u{200d}👧", "🇩🇪"] {
            let redrawn = |output: String| cleaned(output.as_bytes(), 1);
            assert_eq!(redrawn(format!("{emoji} 10%\x1b[4G99")), format!("{emoji} 99%"));
            assert_eq!(redrawn(format!("-- 10%\r{emoji} 9")), format!("{emoji} 90%"));
            assert_eq!(redrawn(format!("{emoji} 10%\rok")), "ok 10%");
            // Ten of them fill one row, so one step up comes back to their start.
            assert_eq!(redrawn(format!("top\r\n{}\r\n\x1b[A\x1b[Jdone", emoji.repeat(10))), "top\ndone");
        }
    }

    #[test]
    fn a_log_flows_and_slow_progress_does_not() {
        assert_eq!(
            each_second(&["one\r\n", "two\r\n", "\r1%", "\r2%", "\rok\r\n"]),
            ["", "one\n", "two\n", "", "", "ok\n"]
        );
        let frames = ["a 1\r\nb 1\r\n", "\x1b[2Aa 2\r\nb 2\r\n", "", "\x1b[2Aa 3\r\nb 3\r\n"];
        assert_eq!(each_second(&frames).concat(), "a 3\nb 3\n");
        // The end of a stalled line settles as long as any finished line does.
        assert_eq!(each_second(&["linking ", "", "", "", "", "ok\r\n", ""])[4..], ["linking ", "", "ok\n", ""]);
    }

    #[test]
    fn plain_text_passes_unchanged_whenever_it_is_flushed() {
        let pieces =
            ["word", " ", "\t", "\n", "\n\n", "é", "e\u{301}", "漢字", "👍🏽", "a line that is wider than the screen"];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut now = Instant::now();
            let mut cleaner = Cleaner::new(SIZE, now);
            let mut text = String::new();
            let mut given = String::new();
            for _ in 0..60 {
                let piece = pieces[random.usize(..pieces.len())];
                text += piece;
                given += &cleaner.feed(piece.replace('\n', "\x1b[m\x1b[K\r\n").as_bytes(), now);
                now += Duration::from_millis(random.u64(..3000));
                match random.u8(..10) {
                    0 => given += &cleaner.flush(),
                    1 => cleaner.resize(Size { cols: random.u16(10..40), rows: random.u16(1..9) }),
                    2..5 => given += &cleaner.settle(now).text,
                    _ => {}
                }
            }
            assert_eq!(given + &cleaner.finish(&[]), text, "seed {seed}");
        }
    }

    #[test]
    fn redrawn_text_is_what_the_emulator_shows() {
        let pieces =
            ["ab", "c", "\r", "\r\n", "\x08", "\x1b[A", "\x1b[2C", "\x1b[K", "\x1b[2K", "\x1b[J", "\x1b[3G", "\x1b[P"];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let output: String = (0..30).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let folder = tempfile::tempdir().unwrap();
            let mut emulator = Emulator::new(Size::default(), folder.path());
            emulator.feed(output.as_bytes());
            let mut cleaner = Cleaner::new(Size::default(), Instant::now());
            let given = cleaner.feed(output.as_bytes(), Instant::now()) + &cleaner.finish(&[]);
            let given: Vec<&str> = given.trim_end().lines().map(str::trim_end).collect();
            assert_eq!(given.join("\n"), packed::screen_text(emulator.screen()).trim_end(), "{output:?}");
        }
    }

    #[test]
    fn no_control_character_gets_through_from_random_bytes() {
        let sequences = b"\x1b\x1b\x1b[[[;?0123479@ABCDEFGHJKLMPXcdhlrsu\t\r\n\x08";
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let byte = |_| if random.u8(..) < 200 { sequences[random.usize(..sequences.len())] } else { random.u8(..) };
            let bytes: Vec<u8> = (0..8000).map(byte).collect();
            assert!(!cleaned(&bytes, 64).contains(|it: char| it.is_control() && !"\n\t".contains(it)), "seed {seed}");
        }
    }
}

use tempfile::TempDir;

use super::parser::MAX_OSC_BYTES;
use super::*;
use crate::packed::{Line, is_prompt, plain, screen_text};
use crate::screen::cluster::MAX_MARKS;
use crate::screen::history;

struct Rig {
    emulator: Emulator,
    folder: TempDir,
}

impl Rig {
    fn new(cols: u16, rows: u16) -> Self {
        let folder = TempDir::new().unwrap();
        Self { emulator: Emulator::new(Size { cols, rows }, folder.path()), folder }
    }

    fn fed(mut self, output: impl AsRef<[u8]>) -> Self {
        for chunk in output.as_ref().chunks(4096) {
            self.emulator.feed(chunk);
        }
        self
    }

    /// History and screen as one packed text.
    fn everything(&mut self) -> Vec<u8> {
        let mut packed = history::read(self.folder.path(), self.emulator.flush_history()).packed;
        let screen = self.emulator.screen();
        packed.extend(screen.packed(screen.used_rows()).bytes());
        packed
    }

    fn lines(&mut self) -> Vec<Line> {
        self.everything().split(|byte| *byte == b'\n').map(|line| Line::unpack(line).trimmed()).collect()
    }
}

fn pick<'a>(rng: &mut fastrand::Rng, pieces: &[&'a str]) -> &'a str {
    pieces[rng.usize(..pieces.len())]
}

const WORDS: &[&str] = &[
    "word",
    " ",
    "longer-word ",
    "漢字",
    "e\u{301}",
    "🚀",
    "©",
    "⚠\u{fe0f}",
    "👩🏽\u{200d}🚀",
    "🇺🇦",
    "\x1b[31mred\x1b[0m",
    "\x1b[1;4:3;48;5;9mx\x1b[m",
    "\x1b[01;92m\x1b[Kfound\x1b[22;39m\x1b[K",
    "\x1b[7;48;2;1;22;233m \x1b[27;49m",
];
const ODDITIES: &[&str] = &[
    "\t",
    "\r",
    "\n",
    "\x1b[2J",
    "\x1b[H",
    "\x1b[44m",
    "\x1b[0m",
    "\x1b[2;4r",
    "\x1b[r",
    "\x1b[?7l",
    "\x1b[?7h",
    "\x1b[4h",
    "\x1b[4l",
    "\x1b(0",
    "\x1b(B",
    "\x1b]0;title",
    "\x07",
    "\x1b[",
    "\x1bP",
    "\x1b[?1049h",
    "\x1b[?1049l",
    "\x1bc",
    "\u{85}",
    "\x1b[3S",
    "\x1b[2T",
    "\x1b[2P",
    "\x1b[3@",
    "\x1b[L",
    "\x1b[M",
    "\x1bM",
    "\x1b[A",
    "\x1b[?6h",
    "\x1b[?6l",
    "\x7f",
    "\x1b]8;;http://a\x1b\\",
    "\x1b]8;;\x1b\\",
    "\x1b[999;999H",
    "\x1b#8",
    "\x1b[1J",
    "\x1b[K",
    "\x1b[X",
    "\x1b7",
    "\x1b8",
    "\x1b[41m\x1b[K\x1b[49m",
    "\x1b[4:3;41m\x1b[K\x1b[m",
    "\x1b[1m\x1b[39m",
    "\x1b[3b",
    "\u{fe0f}",
    "\u{200d}",
    "🏽",
    "🇺",
    "\x1b]133;A\x07",
    "\x1b[2K",
    "\x1b)0\x0e",
    "\x0f",
    "\x08",
];

#[test]
fn the_express_lane_leaves_what_plain_emulation_leaves() {
    let mut taken = 0;
    for seed in 0..24 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut output = String::new();
        for _ in 0..6000 {
            output += pick(&mut rng, &["", "", "", "\r\x1b[K", "\x1b[2K\r"]);
            for _ in 0..rng.usize(..14) {
                output += pick(&mut rng, WORDS);
            }
            if rng.usize(..1500) == 0 {
                output += pick(&mut rng, ODDITIES);
            }
            output += "\r\n";
        }
        let cols = rng.u16(2..100);
        let rows = rng.u16(1..30);
        let mut quick = Rig::new(cols, rows);
        let mut slow = Rig::new(cols, rows);
        slow.emulator.parser.is_plain = true;
        for chunk in output.as_bytes().chunks(rng.usize(50..5000)) {
            quick.emulator.feed(chunk);
            slow.emulator.parse(chunk);
        }
        assert_eq!(quick.emulator.screen(), slow.emulator.screen(), "seed {seed}");
        let quick_lines = quick.lines();
        let slow_lines = slow.lines();
        assert_eq!(quick_lines.len(), slow_lines.len(), "seed {seed}");
        for (quick, slow) in quick_lines.iter().zip(&slow_lines) {
            assert!(quick == slow, "seed {seed}: {:?} is not {:?}", quick.text, slow.text);
        }
        // Only the express lane leaves carriage returns in history.
        if quick.everything().contains(&b'\r') {
            taken += 1;
        }
    }
    assert!(taken > 12, "only {taken} runs used the express lane");
}

/// A control sequence with any numbers: left out, common, rare and too large.
fn any_csi(rng: &mut fastrand::Rng) -> String {
    let count = if rng.usize(..30) == 0 { 40 } else { rng.usize(1..4) };
    let number = |rng: &mut fastrand::Rng| match rng.usize(..4) {
        0 => pick(rng, &["", "38;5", "48;5", "38;2;9;8", "48;2;1;256", "58;5", "4:3", "70000", "?25"]).to_owned(),
        1 => rng.u8(..110).to_string(),
        _ => rng.u8(..8).to_string(),
    };
    let numbers: Vec<String> = (0..count).map(|_| number(rng)).collect();
    format!("\x1b[{}{}", numbers.join(";"), pick(rng, &["m", "m", "m", "H", "K", "A", "C", "G", "X", "\nm"]))
}

#[test]
fn the_direct_way_leaves_what_the_general_parser_leaves() {
    for seed in 0..600 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut output = Vec::new();
        for _ in 0..300 {
            match rng.usize(..20) {
                0 => output.extend((0..3).map(|_| rng.u8(..))),
                1..4 => output.extend(pick(&mut rng, ODDITIES).bytes()),
                4..10 => output.extend(any_csi(&mut rng).bytes()),
                _ => output.extend(pick(&mut rng, WORDS).bytes()),
            }
        }
        let cols = rng.u16(2..40);
        let rows = rng.u16(1..10);
        let mut quick = Rig::new(cols, rows);
        let mut slow = Rig::new(cols, rows);
        slow.emulator.parser.is_plain = true;
        for chunk in output.chunks(rng.usize(1..200)) {
            quick.emulator.parse(chunk);
            slow.emulator.parse(chunk);
            assert_eq!(quick.emulator.screen(), slow.emulator.screen(), "seed {seed}");
        }
        assert_eq!(quick.everything(), slow.everything(), "seed {seed}");
    }
}

#[test]
fn frames_add_up_to_the_screen_and_rows_never_overflow() {
    for seed in 0..1500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new(rng.u16(..40), rng.u16(..10));
        let mut viewer = Screen::default();
        for _ in 0..120 {
            match rng.usize(..20) {
                0 => rig.emulator.resize(Size { cols: rng.u16(..40), rows: rng.u16(..10) }),
                1 => rig.emulator.feed(&(0..20).map(|_| rng.u8(..)).collect::<Vec<_>>()),
                2..10 => rig.emulator.feed(pick(&mut rng, ODDITIES).as_bytes()),
                _ => rig.emulator.feed(pick(&mut rng, WORDS).as_bytes()),
            }
            if let Some(frame) = rig.emulator.screen().changes_since(&viewer) {
                viewer.apply(frame);
            }
            assert_eq!(rig.emulator.faults, 0, "seed {seed}");
            rig.emulator.grid.touch_all();
            assert_eq!(&viewer, rig.emulator.screen(), "seed {seed}");
            for row in &viewer.rows {
                assert_eq!(
                    Line::unpack(row.text.as_bytes()).wrap(viewer.header.size.cols.into()).len(),
                    1,
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn resizing_changes_no_text_and_no_style() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new(40, 10);
        let mut printed = String::new();
        for _ in 0..300 {
            let output = match rng.usize(..40) {
                0..3 => "\r\n",
                3 => "\x1b[2;3;8;9;4:5;58;5;7m\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\\x1b[m",
                _ => pick(&mut rng, WORDS),
            };
            rig.emulator.feed(output.as_bytes());
            printed += output;
            if rng.usize(..20) == 0 {
                let is_behind_a_program = rng.usize(..4) == 0;
                if is_behind_a_program {
                    rig.emulator.feed(b"\x1b[?1049hfull screen");
                }
                let widest = if rng.bool() { 9 } else { 90 };
                rig.emulator.resize(Size { cols: rng.u16(..widest), rows: rng.u16(..30) });
                rig.emulator.feed(b"\x1b[?1049l");
            }
        }
        printed += "\n";
        let expected: Vec<Line> = printed.split('\n').map(|line| Line::unpack(line.as_bytes()).trimmed()).collect();
        let lines = rig.lines();
        assert_eq!(lines.len(), expected.len(), "seed {seed}");
        for (line, expected) in lines.iter().zip(&expected) {
            assert!(line == expected, "seed {seed}: {:?} is not {:?}", line.text, expected.text);
        }
        assert_eq!(rig.emulator.faults, 0, "seed {seed}");
    }
}

#[test]
fn narrowing_and_widening_again_gives_the_same_screen() {
    let mut rig = Rig::new(100, 5).fed(format!("{}\r\n$ \r\nbelow the cursor\x1b[A", "w漢🚀".repeat(18)));
    let before = rig.emulator.screen().clone();
    rig.emulator.resize(Size { cols: 7, rows: 9 });
    rig.emulator.resize(Size { cols: 100, rows: 5 });
    assert_eq!(rig.emulator.screen(), &before);
}

#[test]
fn resizing_keeps_the_keyboard_modes() {
    let mut rig = Rig::new(20, 5).fed("\x1b[=5u");
    rig.emulator.resize(Size { cols: 10, rows: 4 });
    assert_eq!(rig.fed("\x1b[?u").emulator.take_replies(), "\x1b[?5u");
}

#[test]
fn an_emoji_is_one_cell_of_two_columns() {
    let joined = ["👨_👩_👧_👦", "🏳\u{fe0f}_🌈", "🏃🏽_♀\u{fe0f}", "👩🏻_❤\u{fe0f}_💋_👨🏿", "👁\u{fe0f}_🗨\u{fe0f}"];
    let others = [
        "⚠\u{fe0f}",
        "1\u{fe0f}\u{20e3}",
        "👍🏽",
        "☝🏽",
        "🇺🇦",
        "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    ];
    for emoji in joined.iter().chain(&others).map(|emoji| emoji.replace('_', "\u{200d}")) {
        let mut rig = Rig::new(5, 2).fed(format!("{emoji}{emoji}\x1b[6n{emoji}\x1b[6n"));
        assert_eq!(rig.emulator.take_replies(), "\x1b[1;5R\x1b[2;3R", "{emoji}");
        assert_eq!(screen_text(rig.emulator.screen()), format!("{emoji}{emoji}\n{emoji}\n"));
        assert_eq!(rig.lines()[0].cells.iter().map(|cell| cell.width).collect::<Vec<_>>(), [2, 2, 2], "{emoji}");
    }
}

#[test]
fn what_makes_no_emoji_keeps_its_own_width() {
    for (text, width) in
        [("a\u{fe0f}", 1), ("⚠\u{fe0e}", 1), ("a🏽", 3), ("漢\u{200d}字", 4), ("🚀\u{200d}é", 3), ("🇺", 1)]
    {
        let mut rig = Rig::new(9, 1).fed(format!("{text}\x1b[6n"));
        assert_eq!(rig.emulator.take_replies(), format!("\x1b[1;{}R", width + 1), "{text}");
        assert_eq!(crate::packed::width(&rig.lines()[0].cells), width, "{text}");
    }
}

#[test]
fn prompts_stay_marked_in_history_and_at_any_size() {
    let mut rig = Rig::new(10, 3).fed("$ a long command");
    rig.emulator.note_enter();
    rig = rig.fed("\r\noutput\r\n\x1b]133;A;click_events=1\x1b\\\r\n\x1b[Jfolder\r\n> ls");
    rig.emulator.note_enter();
    rig = rig.fed("\r\n\x1b]133;C\x07file\r\n");
    for (cols, rows) in [(10, 3), (4, 30), (3, 2), (40, 10)] {
        rig.emulator.resize(Size { cols, rows });
        let packed = rig.everything();
        let prompts = packed.split(|byte| *byte == b'\n').filter(|line| is_prompt(line));
        assert_eq!(prompts.map(plain).collect::<Vec<_>>(), ["$ a long command", "folder"]);
    }
}

#[test]
fn a_taller_screen_shows_history_again() {
    let mut rig = Rig::new(10, 2).fed("one\r\ntwo\r\nthree\r\n$ ");
    rig.emulator.resize(Size { cols: 10, rows: 4 });
    assert_eq!(screen_text(rig.emulator.screen()), "one\ntwo\nthree\n$\n");
}

#[test]
fn endless_sequences_are_capped() {
    let mut rig = Rig::new(20, 2)
        .fed(format!("\x1b]0;{}\x07a", "x".repeat(3 * MAX_OSC_BYTES)))
        .fed("\u{301}".repeat(5000))
        .fed("\x1b[>1u".repeat(5000))
        .fed("b");
    let screen = rig.emulator.screen();
    assert_eq!(screen_text(screen), format!("a{}b\n\n", "\u{301}".repeat(MAX_MARKS)));
    assert_eq!(screen.header.title, "");
}

#[test]
fn queries_are_answered_but_the_clipboard_is_not_readable() {
    let mut rig = Rig::new(20, 5).fed("ab\x1b[6n\x1b]52;c;?\x07\x1b]11;?\x07\x1b[>1u\x1b[?u\x1b[>4;2m\x1b[?4m");
    assert_eq!(rig.emulator.take_replies(), "\x1b[1;3R\x1b]11;rgb:0000/0000/0000\x07\x1b[?1u\x1b[>4;2m");
}

#[test]
fn a_synchronised_update_shows_all_at_once() {
    let mut rig = Rig::new(20, 1).fed("\x1b[?2026hhalf");
    assert_eq!(screen_text(rig.emulator.screen()), "\n");
    assert_eq!(screen_text(rig.fed(" done\x1b[?2026l").emulator.screen()), "half done\n");
}

#[test]
fn updates_are_held_wherever_a_read_ends() {
    let output = b"\x1b[?2026hone\x1b[?2026l two\x1b[?2026h three";
    for length in 1..output.len() {
        let mut rig = Rig::new(20, 1);
        for chunk in output.chunks(length) {
            rig.emulator.feed(chunk);
        }
        assert_eq!(screen_text(rig.emulator.screen()), "one two\n");
        assert!(rig.emulator.sync_deadline().is_some());
        rig.emulator.end_sync();
        assert_eq!(screen_text(rig.emulator.screen()), "one two three\n");
    }
}

#[test]
fn styles_and_links_survive_packing() {
    let output = "\x1b[1;3;4:3;38;2;1;2;3;104;58;5;7m\x1b]8;;http://a/;b\x1b\\x\x1b]8;;\x1b\\\x1b[my";
    let lines = Rig::new(20, 2).fed(output).lines();
    assert_eq!(lines[0], Line::unpack(output.as_bytes()));
    assert_eq!(lines[0].cells[0].link.as_deref(), Some("http://a/;b"));
    assert_eq!(lines[0].cells[0].style.underline, crate::style::Underline::Curly);
}

//! Why a command has gone quiet: it asks something, or it only takes keys while it runs, or it wants data.
//!
//! That a process reads the terminal does not make a prompt, since servers, watchers, `ssh` and `sudo` all do. So this
//! weighs how it reads against what a person would see at the cursor. It is pure.

use super::reader::{Kind, Mode, Reader, Wait};
use crate::packed;
use crate::protocol::{Waiting, WatchExit};
use crate::screen::Screen;

/// A hint about keys lies within this many lines of the cursor, and a menu's marks within this many.
const HINT_LINES: usize = 3;
const MENU_LINES: usize = 15;

/// Vitest and its like end a run with this. Their `q` exits with the status of the tests.
const AWAITS_CHANGES: &str = "for file changes";
/// Without any tests, Vitest says this and then lists its patterns.
const AWAITS_TESTS: &str = "you can change the file name pattern by pressing";
/// Jest ends a run with one of these. Its `q` exits with 0 after failed tests too.
const JEST_AWAITS_CHANGES: &[&str] = &["press enter to trigger a test run", "watch usage: press w to show more"];
const HOTKEY_HINTS: &[&str] =
    &["to show help", "for help", "to quit", "to exit", "to stop", "to restart", "to reload", "for changes"];
/// These offer a way out, and ask nothing.
const WAYS_OUT: &[&str] = &["enter to stop", "enter to quit", "enter to exit", "key to stop", "key to quit"];
const QUESTION_PARTS: &[&str] = &["y/n", "yes/no", "to continue", "press enter", "any key"];
const REQUEST_WORDS: &[&str] = &["choose", "confirm", "enter", "paste", "pick", "please", "select", "type"];
const MENU_HINTS: &[&str] = &["arrow keys", "arrow-keys", "↑", "to select", "to confirm", "to submit"];
const MENU_MARKS: &[&str] = &["? ", "◆ ", "❯ "];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It is at work, as far as anything shows.
    Running,
    Waiting(Waiting),
    /// It is a server or a watcher, which takes keys and needs none.
    Hotkeys,
    /// A test runner has finished its run, and waits for files to change.
    WatchMode(WatchExit),
    /// It reads its input for data, and has asked for none.
    Data,
}

/// What a screen shows up to its cursor, in lower case.
struct Shown {
    /// The last lines that have any text, the latest first.
    lines: Vec<String>,
    /// The cursor stands in the latest of them, as it does at most prompts.
    is_mid_line: bool,
    has_cursor: bool,
}

impl Shown {
    fn on(screen: &Screen) -> Self {
        let cursor = screen.header.cursor;
        let text = packed::plain(screen.packed(usize::from(cursor.row) + 1).as_bytes()).to_lowercase();
        let is_mid_line = cursor.col > 0 && text.lines().next_back().is_some_and(|line| !line.trim().is_empty());
        let lines = text.lines().rev().map(str::trim).filter(|line| !line.is_empty());
        Self { lines: lines.take(MENU_LINES).map(Into::into).collect(), is_mid_line, has_cursor: cursor.visible }
    }

    fn last_line(&self) -> &str {
        self.lines.first().map_or("", String::as_str)
    }

    fn has_near_cursor(&self, parts: &[&str]) -> bool {
        self.lines.iter().take(HINT_LINES).any(|line| contains_any(line, parts))
    }

    fn has_question(&self) -> bool {
        let line = self.last_line();
        line.ends_with('?') || (contains_any(line, QUESTION_PARTS) && !contains_any(line, WAYS_OUT))
    }

    /// A line of a server's log may look like this too, so it counts only for other programs.
    fn has_request(&self) -> bool {
        let line = self.last_line();
        let first_word = line.split(|character: char| !character.is_alphabetic()).find(|word| !word.is_empty());
        self.has_question() || line.ends_with(':') || first_word.is_some_and(|word| REQUEST_WORDS.contains(&word))
    }

    fn has_menu(&self) -> bool {
        let is_marked = |line: &String| MENU_MARKS.iter().any(|mark| line.starts_with(mark));
        self.has_near_cursor(MENU_HINTS) || self.lines.iter().any(is_marked)
    }

    /// While a slow test runs, Jest leaves the cursor after its tally, or after the bar below that.
    fn has_running_tally(&self) -> bool {
        let mut lines = self.lines.iter().skip_while(|line| line.starts_with('█'));
        lines.next().is_some_and(|line| line.starts_with("time:"))
            && lines.next().is_some_and(|line| line.starts_with("snapshots:"))
    }

    fn has_progress(&self) -> bool {
        let line = self.last_line();
        let is_percentage = line.strip_suffix('%').is_some_and(|rest| rest.ends_with(|it: char| it.is_ascii_digit()));
        is_percentage || line.ends_with("...") || line.ends_with('…')
    }
}

fn contains_any(line: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| line.contains(part))
}

impl Pause {
    const QUESTION: Self = Self::Waiting(Waiting::Input);

    pub fn of(reader: Option<Reader>, screen: &Screen) -> Self {
        let shown = Shown::on(screen);
        let is_alternate = screen.header.alternate;
        if !is_alternate && contains_any(shown.last_line(), JEST_AWAITS_CHANGES) {
            return Self::WatchMode(WatchExit::Terminated);
        }
        let Some(reader) = reader else { return Self::Running };
        if !reader.is_evident() {
            return if shown.is_mid_line && shown.has_request() { Self::QUESTION } else { Self::Running };
        }
        match reader.kind {
            Kind::InteractiveShell => Self::Waiting(Waiting::Prompt),
            Kind::Server if is_alternate => Self::Hotkeys,
            _ if is_alternate => Self::Waiting(Waiting::FullScreen),
            _ => Self::of_reading(reader, &shown),
        }
    }

    fn of_reading(reader: Reader, shown: &Shown) -> Self {
        let takes_keys = reader.mode == Mode::Keys;
        if reader.mode == Mode::Password || shown.has_question() {
            return Self::QUESTION;
        }
        if shown.has_running_tally() {
            return Self::Running;
        }
        let awaits_tests = shown.lines.iter().any(|line| line.contains(AWAITS_TESTS));
        if !shown.is_mid_line && (awaits_tests || shown.has_near_cursor(&[AWAITS_CHANGES])) {
            return if takes_keys { Self::WatchMode(WatchExit::Quit) } else { Self::Hotkeys };
        }
        let is_stuck = reader.wait == Wait::OnlyForInput;
        let is_at_prompt = shown.is_mid_line && (is_stuck || !shown.has_progress());
        if reader.kind == Kind::Server {
            let asks = (is_at_prompt && shown.has_cursor) || (takes_keys && shown.has_menu());
            return if asks { Self::QUESTION } else { Self::Hotkeys };
        }
        // A menu hides the cursor, or leaves it below itself.
        if is_at_prompt || shown.has_request() || (takes_keys && (!shown.has_cursor || shown.has_menu())) {
            return Self::QUESTION;
        }
        if reader.kind == Kind::Filter {
            return Self::Data;
        }
        if shown.has_near_cursor(HOTKEY_HINTS) {
            return Self::Hotkeys;
        }
        // What it has printed may be a request in words that are not known here.
        if reader.kind == Kind::Script || (is_stuck && (takes_keys || !shown.lines.is_empty())) {
            return Self::QUESTION;
        }
        if takes_keys { Self::Running } else { Self::Data }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::emulator::Emulator;
    use crate::screen::Size;

    const NODE: Reader = Reader { pid: 1, kind: Kind::Other, mode: Mode::Keys, wait: Wait::AlsoForInput };
    const SERVER: Reader = Reader { kind: Kind::Server, ..NODE };
    const PLAIN: Reader = Reader { mode: Mode::Lines, wait: Wait::OnlyForInput, ..NODE };
    const SCRIPT: Reader = Reader { kind: Kind::Script, ..PLAIN };
    const SUDO: Reader = Reader { wait: Wait::Hidden, ..NODE };

    fn pause(reader: Reader, output: &str) -> Pause {
        let folder = tempfile::tempdir().unwrap();
        let mut emulator = Emulator::new(Size::default(), folder.path());
        emulator.feed(output.replace('\n', "\r\n").as_bytes());
        Pause::of(Some(reader), emulator.screen())
    }

    #[test]
    fn prompts_are_questions() {
        for (reader, output) in [
            (NODE, "package name: (shop) "),
            (NODE, "\x1b[?25l> [ ] carrots\n  [ ] celery\n\nPress q to quit.\n"),
            (NODE, "◆  Framework\n│  ● Vue\n│  ○ React\n└\n"),
            (NODE, "Press any key to continue..."),
            (SERVER, "Port 3000 is in use. Use another? (Y/n)\n"),
            (SERVER, "listening on 4000\niex(1)> "),
            (PLAIN, "Wie heißt du\n"),
            (SCRIPT, ""),
            (SCRIPT, "Enter a name, or nothing to quit\n"),
            (Reader { mode: Mode::Password, ..SUDO }, ""),
            (Reader { mode: Mode::Lines, ..SUDO }, "Do you want to continue? [Y/n] "),
        ] {
            assert_eq!(pause(reader, output), Pause::QUESTION, "{output:?}");
        }
    }

    #[test]
    fn servers_and_relays_only_run() {
        for (reader, output, wanted) in [
            (Reader { mode: Mode::Lines, ..SERVER }, "page reload src/main.js\n", Pause::Hotkeys),
            (SERVER, "\x1b[?25l[b] open a browser [x] to exit", Pause::Hotkeys),
            (SERVER, "\x1b[?1049htasks", Pause::Hotkeys),
            (SCRIPT, "press h + enter to show help\n", Pause::Hotkeys),
            (SCRIPT, "Serving. Press Enter to stop\n", Pause::Hotkeys),
            (SERVER, "Tests:  0 total\nSnapshots:  0 total\nTime:  0 s", Pause::Running),
            (SUDO, "Unpacking libc6\n", Pause::Running),
            (SUDO, "Reading package lists... 50%", Pause::Running),
            (Reader { mode: Mode::Lines, ..SUDO }, "checking for gcc ", Pause::Running),
        ] {
            assert_eq!(pause(reader, output), wanted, "{output:?}");
        }
    }

    #[test]
    fn watch_modes_and_readers_of_data_are_known() {
        let vitest =
            " FAIL  Tests failed. Watching for file changes...\n       press h to show help, press q to quit\n";
        assert_eq!(pause(SERVER, vitest), Pause::WatchMode(WatchExit::Quit));
        assert_eq!(pause(SERVER, &format!("{vitest}Deploy? ")), Pause::QUESTION);
        let no_tests = "No test files found. You can change the file name pattern by pressing \"p\"\n\nexclude: dist\n";
        assert_eq!(pause(SERVER, no_tests), Pause::WatchMode(WatchExit::Quit));
        let jest = "Watch Usage\n › Press q to quit watch mode.\n › Press Enter to trigger a test run.\n";
        assert_eq!(pause(SERVER, jest), Pause::WatchMode(WatchExit::Terminated));
        assert_eq!(pause(PLAIN, ""), Pause::Data);
        assert_eq!(pause(Reader { kind: Kind::Filter, ..PLAIN }, "built\n"), Pause::Data);
        assert_eq!(pause(Reader { mode: Mode::Lines, ..NODE }, "output from the other host\n"), Pause::Data);
    }
}

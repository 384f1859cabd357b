//! The person's own terminal: its modes, the bytes it sends, and the bytes that draw on it.

pub mod alphabets;
mod canvas;
pub mod decoder;
mod display;

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use crossterm::terminal;
use ratatui::layout::Size;
use ws_api::Env;
use ws_sys::console;

pub use self::canvas::{Canvas, Cursor, NAMED_COLORS, to_packed};
pub use self::display::{Display, WindowState};

/// This turns on the alternate screen, no autowrap, bracketed paste, focus and appearance reports, and both ways of
/// telling Shift+Enter from Enter: kitty's and xterm's, which is the one that tmux passes on.
const ENTER: &str = "\x1b[22;0t\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[?2031h\x1b[>5u\x1b[>4;2m\x1b[?u";
const LEAVE: &str = "\x1b[?2026l\x1b[>4m\x1b[<u\x1b[?2031l\x1b[?1004l\x1b[?2004l\x1b[?1003l\x1b[?1002l\x1b[?1006l\
                     \x1b[?7h\x1b[0m\x1b[0 q\x1b[?25h\x1b[?1049l\x1b[23;0t";
pub const ASK_COLORS: &str = "\x1b]10;?\x1b\\\x1b]11;?\x1b\\";

/// While this lives, the terminal is ours. It is given back on a panic too.
pub struct Outer {
    input: console::Input,
}

impl Outer {
    pub fn take() -> Result<Self> {
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "this needs a terminal; scripts can use `ws run` or `ws new`"
        );
        let input = console::Input::open()?;
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report_panic(panic);
            std::process::exit(101);
        }));
        enter()?;
        Ok(Self { input })
    }

    /// Gives the terminal to another program for a while.
    pub fn lend<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        leave();
        let result = work();
        enter()?;
        Ok(result)
    }

    /// Gives zero once the window has closed. It is safe to cancel.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).await
    }
}

impl Drop for Outer {
    fn drop(&mut self) {
        leave();
    }
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    write(&[ENTER, ASK_COLORS].concat())
}

fn leave() {
    if !terminal::is_raw_mode_enabled().unwrap_or(false) {
        return;
    }
    // Both are tried, since either is of use without the other.
    for result in [write(LEAVE), terminal::disable_raw_mode()] {
        if let Err(error) = result {
            tracing::debug!(%error, "cannot give the terminal back");
        }
    }
}

pub fn write(text: &str) -> io::Result<()> {
    console::write(text.as_bytes())
}

/// A terminal that does not know its size is taken for the usual one.
pub fn size() -> Size {
    const MAX: Size = Size::new(2000, 1000);
    match console::size() {
        Some(size) => Size::new(size.columns.min(MAX.width), size.rows.min(MAX.height)),
        None => Size::new(80, 24),
    }
}

/// Gives the sequence for a desktop notification. Some terminals know both kinds and would show it twice, so each gets one.
pub fn notification(title: &str, text: &str, env: &Env) -> String {
    let as_field = |words| crate::text::fit(words, 200).replace(';', ",");
    let title = as_field(title);
    let text = as_field(text);
    let is_term = |name| env.get("TERM").is_some_and(|term| term.starts_with(name));
    if is_term("foot") || is_term("rxvt") || env.contains_key("VTE_VERSION") {
        format!("\x1b]777;notify;{title};{text}\x1b\\")
    } else {
        format!("\x1b]9;ws: {title}: {text}\x1b\\")
    }
}

// It reads the modes of a Unix terminal.
#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize};
    use rustix::termios::{LocalModes, tcgetattr};

    use super::*;

    /// Runs itself again on a PTY, to panic there.
    #[tokio::test]
    async fn a_panic_gives_the_terminal_back_before_it_is_reported() {
        if std::env::var_os("WS_TEST_PANIC").is_some() {
            let _outer = Outer::take().unwrap();
            panic!("on purpose");
        }
        let pair = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_gives_the_terminal_back", "--nocapture"]);
        command.env_clear();
        command.env("WS_TEST_PANIC", "1");
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let mut output = String::new();
        _ = pair.master.try_clone_reader().unwrap().read_to_string(&mut output);
        assert_eq!(child.wait().unwrap().exit_code(), 101);
        assert!(output.split_once(ENTER).unwrap().1.split_once(LEAVE).unwrap().1.contains("on purpose"));
        let tty = std::fs::File::open(pair.master.tty_name().unwrap()).unwrap();
        assert!(tcgetattr(tty).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO));
    }
}

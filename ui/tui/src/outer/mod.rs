//! The person's own terminal: its modes, the bytes it sends, and the bytes that draw on it.

mod canvas;
pub mod decoder;
mod display;

use std::io::{self, ErrorKind, IsTerminal};
use std::os::fd::AsFd;

use anyhow::{Result, ensure};
use crossterm::terminal;
use ratatui::layout::Size;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::net::unix::pipe;

pub use self::canvas::{Canvas, NAMED_COLORS, to_packed};
pub use self::display::{Display, Extras};

/// The alternate screen, no autowrap, bracketed paste, focus and appearance reports, and both ways of
/// telling Shift+Enter from Enter: kitty's and xterm's, which is the one that tmux passes on.
const ENTER: &str = "\x1b[22;0t\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[?2031h\x1b[>5u\x1b[>4;2m\x1b[?u";
const LEAVE: &str = "\x1b[?2026l\x1b[>4m\x1b[<u\x1b[?2031l\x1b[?1004l\x1b[?2004l\x1b[?1003l\x1b[?1002l\x1b[?1006l\
                     \x1b[?7h\x1b[0m\x1b[0 q\x1b[?25h\x1b[?1049l\x1b[23;0t";
pub const ASK_COLORS: &str = "\x1b]10;?\x1b\\\x1b]11;?\x1b\\";

/// While this lives, the terminal is ours. It is given back on a panic too.
pub struct Outer {
    input: pipe::Receiver,
}

impl Outer {
    pub fn take() -> Result<Self> {
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "this needs a terminal; scripts can use `ws run` or `ws new`"
        );
        // The descriptor stays blocking, because the shell that started us shares that flag.
        let input = pipe::Receiver::from_owned_fd_unchecked(io::stdin().as_fd().try_clone_to_owned()?)?;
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

    /// Zero once the window has closed. Safe to cancel.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let is_closed = self.input.ready(Interest::READABLE).await?.is_read_closed();
            let attempt = self.input.try_io(|| match rustix::io::ioctl_fionread(&self.input)? {
                0 if is_closed => Ok(0),
                0 => Err(ErrorKind::WouldBlock.into()),
                _ => Ok(rustix::io::read(&self.input, &mut *buffer)?),
            });
            if !attempt
                .as_ref()
                .is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted))
            {
                return attempt;
            }
        }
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
    if terminal::is_raw_mode_enabled().unwrap_or(false) {
        _ = write(LEAVE);
        _ = terminal::disable_raw_mode();
    }
}

/// Past the standard library's line buffer, so that a frame is one write.
pub fn write(text: &str) -> io::Result<()> {
    let (stdout, mut rest) = (io::stdout(), text.as_bytes());
    while !rest.is_empty() {
        match rustix::io::write(&stdout, rest) {
            Ok(written) => rest = &rest[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = rustix::event::poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None)
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// A terminal that does not know its size says zero.
pub fn size() -> Size {
    const MAX: Size = Size::new(2000, 1000);
    let known = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    known.map_or(Size::new(80, 24), |size| Size::new(size.ws_col.min(MAX.width), size.ws_row.min(MAX.height)))
}

/// Some terminals know both sequences and would show it twice, so each gets one.
pub fn notification(title: &str, text: &str, env: &ws_mux::protocol::Env) -> String {
    let [title, text] = [title, text].map(|words| crate::text::fit(words, 200).replace(';', ","));
    let is_term = |name| env.get("TERM").is_some_and(|term| term.starts_with(name));
    if is_term("foot") || is_term("rxvt") || env.contains_key("VTE_VERSION") {
        format!("\x1b]777;notify;{title};{text}\x1b\\")
    } else {
        format!("\x1b]9;ws: {title}: {text}\x1b\\")
    }
}

#[cfg(test)]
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

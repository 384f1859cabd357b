//! A pseudo-terminal that this process holds, and on which it runs a command.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use portable_pty::PtySize;
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, Winsize};

use super::console::Size;
use super::events::Handle;
use super::process_table::Pid;
use super::{children, native, pipes};
pub use crate::types::TerminalWait;

/// Reading gives the command's output, and writing is typing. Neither blocks.
pub struct Pty {
    master: File,
    slave: File,
}

impl Pty {
    /// Opens one that controls this process's session. The process must have [detached](crate::processes::detach).
    pub fn open() -> io::Result<Self> {
        let pair = portable_pty::native_pty_system().openpty(PtySize::default()).map_err(io::Error::other)?;
        let descriptor = pair.master.as_raw_fd().ok_or_else(|| io::Error::other("the PTY has no descriptor"))?;
        // SAFETY: `pair.master` owns the descriptor and outlives this borrow.
        #[expect(unsafe_code)]
        let master = File::from(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?);
        let name = pair.master.tty_name().ok_or_else(|| io::Error::other("the PTY has no name"))?;
        let slave = File::options().read(true).write(true).open(name)?;
        drop(pair);
        Self::control(master, slave)
    }

    pub(super) fn control(master: File, slave: File) -> io::Result<Self> {
        pipes::make_nonblocking(&master)?;
        rustix::process::ioctl_tiocsctty(&slave)?;
        let mut modes = termios::tcgetattr(&slave)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        Ok(Self { master, slave })
    }

    pub fn handle(&self) -> Handle<'_> {
        Handle::of(&self.master)
    }

    /// The command's side, for one of its standard streams.
    pub fn stream(&self) -> io::Result<Stdio> {
        Ok(self.slave.try_clone()?.into())
    }

    /// Has `command` write here, as the foreground job and with every signal at its default.
    ///
    /// This takes effect after what `command` has been told to do before it starts so far, and before the rest.
    pub fn attach(&self, command: &mut Command) -> io::Result<()> {
        command.process_group(0).stdout(self.stream()?).stderr(self.stream()?);
        // This process is in the background from now on, and must not be stopped for using the terminal.
        children::ignore_signal(libc::SIGTTOU);
        // SAFETY: between fork and exec this makes only system calls.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(take_the_terminal);
        }
        Ok(())
    }

    /// Starts a command that has been attached.
    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Pid> {
        Ok(Pid::of(&command.spawn()?))
    }

    /// Shows `text` as if the command had printed it.
    pub fn print(&mut self, text: &str) -> io::Result<()> {
        self.slave.write_all(text.as_bytes())
    }

    pub fn resize(&self, size: Size) -> io::Result<()> {
        let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(termios::tcsetwinsize(&self.master, size)?)
    }

    pub fn foreground_group(&self) -> Option<Pid> {
        termios::tcgetpgrp(&self.master).ok().map(Pid)
    }

    fn local_modes(&self) -> LocalModes {
        termios::tcgetattr(&self.slave).map_or(LocalModes::all(), |modes| modes.local_modes)
    }

    /// Whether the terminal gathers lines, as it does until a program wants single keys.
    pub fn edits_lines(&self) -> bool {
        self.local_modes().contains(LocalModes::ICANON)
    }

    pub fn echoes(&self) -> bool {
        self.local_modes().contains(LocalModes::ECHO)
    }

    /// Whether Ctrl+C becomes a signal, and does not reach the program as a key.
    pub fn makes_signals(&self) -> bool {
        self.local_modes().contains(LocalModes::ISIG)
    }

    pub fn wait_of(&self, pid: Pid) -> TerminalWait {
        native::terminal_wait(pid, &self.slave)
    }
}

fn take_the_terminal() -> io::Result<()> {
    children::ignore_signal(libc::SIGTTOU);
    rustix::process::setpgid(None, None)?;
    termios::tcsetpgrp(rustix::stdio::stdout(), rustix::process::getpid())?;
    children::reset_signals();
    Ok(())
}

impl Read for Pty {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.master.read(buffer)
    }
}

impl Write for Pty {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.master.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.master.flush()
    }
}

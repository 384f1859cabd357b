//! A pseudo-console (ConPTY) that this process holds, and on which it runs a command.

use std::io::{self, Read, Write};
use std::os::windows::io::AsRawHandle;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use windows_sys::Win32::System::Console::{COORD, ClosePseudoConsole, CreatePseudoConsole, HPCON, ResizePseudoConsole};
use windows_sys::core::HRESULT;

use super::console::Size;
use super::events::Handle;
use super::flow::{Buffer, Inflow, Outflow};
use super::process_table::{self, LAUNCHER, Pid};
use super::wakeup::Wakeup;
use super::win32::in_background;
use super::{children, launcher, pipes};
pub use crate::types::TerminalWait;

/// How long a console that is closed gets to send the rest of its output.
const CLOSING_TIME: Duration = Duration::from_secs(2);
/// A console sends what was printed at its next frame, which is well within this.
const PAINTING_TIME: Duration = Duration::from_millis(100);

pub struct Pty {
    /// It is made with the command, when the size is known, and is `None` again once it is closed.
    console: Arc<Mutex<Option<HPCON>>>,
    size: Mutex<COORD>,
    /// The console's own ends of the two pipes, until it has them.
    far_ends: Option<(std::fs::File, std::fs::File)>,
    output: Inflow,
    input: Outflow,
    wakeup: Arc<Wakeup>,
}

fn check_result(result: HRESULT) -> io::Result<()> {
    if result < 0 { Err(io::Error::from_raw_os_error(result)) } else { Ok(()) }
}

/// Returns once the command's last output can be read. Only closing a console tells for sure that it has sent all.
fn await_last_words(console: &Mutex<Option<HPCON>>, output: &Buffer) {
    if !process_table::descendants().is_empty() {
        return std::thread::sleep(PAINTING_TIME);
    }
    let Some(console) = console.lock().take() else { return };
    // Older versions block here until their output is read, and some have been seen never to return.
    // SAFETY: nobody else has the console any more.
    match in_background(move || unsafe { ClosePseudoConsole(console) }) {
        Ok(()) => output.wait_for_end(CLOSING_TIME),
        Err(error) => tracing::warn!(%error, "cannot close the console"),
    }
}

impl Pty {
    pub fn open() -> io::Result<Self> {
        let (far_input, input) = pipes::pair()?;
        let (output, far_output) = pipes::pair()?;
        let wakeup = Arc::<Wakeup>::default();
        Ok(Self {
            console: Arc::default(),
            size: Mutex::new(COORD { X: 80, Y: 24 }),
            far_ends: Some((far_input, far_output)),
            output: Inflow::new(output, wakeup.clone())?,
            input: Outflow::new(input, wakeup.clone())?,
            wakeup,
        })
    }

    pub fn handle(&self) -> Handle<'_> {
        Handle::woken_by(&self.wakeup)
    }

    /// The launcher gives the command its streams.
    pub fn stream(&self) -> io::Result<Stdio> {
        Ok(Stdio::null())
    }

    pub fn attach(&self, _command: &mut Command) -> io::Result<()> {
        Ok(())
    }

    /// Gives the launcher, which ends as the command does.
    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Pid> {
        let (input, output) = self.far_ends.take().ok_or_else(|| io::Error::other("the console has a command"))?;
        let size = *self.size.lock();
        let mut console = 0;
        // SAFETY: both pipes are open, and the console makes its own handles to them.
        check_result(unsafe {
            CreatePseudoConsole(size, input.as_raw_handle(), output.as_raw_handle(), 0, &mut console)
        })?;
        *self.console.lock() = Some(console);
        let (process, pid) = launcher::start(command, console)?;
        LAUNCHER.get_or_init(|| pid);
        let console = self.console.clone();
        let output = self.output.0.clone();
        children::watch(process, pid, move || await_last_words(&console, &output))?;
        Ok(pid)
    }

    pub fn print(&mut self, text: &str) -> io::Result<()> {
        self.output.0.push(text.replace('\n', "\r\n").as_bytes());
        Ok(())
    }

    pub fn resize(&self, size: Size) -> io::Result<()> {
        let size = COORD { X: size.columns as i16, Y: size.rows as i16 };
        *self.size.lock() = size;
        match *self.console.lock() {
            // SAFETY: the lock keeps the console from being closed.
            Some(console) => check_result(unsafe { ResizePseudoConsole(console, size) }),
            None => Ok(()),
        }
    }

    /// A console has no foreground. The oldest process that the command has started stands for it.
    pub fn foreground_group(&self) -> Option<Pid> {
        process_table::descendants().get(1).map(|process| process.pid).or(LAUNCHER.get().copied())
    }

    // Only a process on a console can see its modes, so these give the usual ones.

    pub fn edits_lines(&self) -> bool {
        true
    }

    pub fn echoes(&self) -> bool {
        true
    }

    /// The console itself passes Ctrl+C on to all of its processes, so none needs a signal.
    pub fn makes_signals(&self) -> bool {
        false
    }

    pub fn wait_of(&self, _pid: Pid) -> TerminalWait {
        TerminalWait::Hidden
    }
}

impl Read for Pty {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.output.read(buffer)
    }
}

impl Write for Pty {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.input.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

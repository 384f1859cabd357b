//! The console that this process runs in, set to speak in escape sequences as other systems' terminals do.

use std::io::{self, ErrorKind, Write};
use std::os::windows::io::AsRawHandle;
use std::path::PathBuf;

use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};
use windows_sys::Win32::System::Console::{
    CONSOLE_SCREEN_BUFFER_INFO, ENABLE_ECHO_INPUT, ENABLE_EXTENDED_FLAGS, ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT,
    ENABLE_PROCESSED_OUTPUT, ENABLE_QUICK_EDIT_MODE, ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING,
    ENABLE_WINDOW_INPUT, GetConsoleMode, GetConsoleScreenBufferInfo, GetNumberOfConsoleInputEvents, INPUT_RECORD,
    KEY_EVENT, KEY_EVENT_RECORD, ReadConsoleInputW, SetConsoleMode, WINDOW_BUFFER_SIZE_EVENT,
};

use super::signals::{self, Signal};
use super::win32::{check, wait_for};
pub use crate::types::Size;

const ALT_KEY: u16 = 0x12;

/// Sets and clears modes of a console's input or output, and gives those that it had.
fn change_modes(stream: &impl AsRawHandle, set: u32, clear: u32) -> io::Result<u32> {
    let mut before = 0;
    // SAFETY: the handle is open for as long as it is borrowed.
    unsafe {
        check(GetConsoleMode(stream.as_raw_handle(), &mut before))?;
        check(SetConsoleMode(stream.as_raw_handle(), before & !clear | set))?;
    }
    Ok(before)
}

/// The console's input has other modes until this is dropped.
struct ChangedModes {
    before: u32,
}

impl ChangedModes {
    fn new(set: u32, clear: u32) -> io::Result<Self> {
        Ok(Self { before: change_modes(&io::stdin(), set, clear)? })
    }
}

impl Drop for ChangedModes {
    fn drop(&mut self) {
        if let Err(error) = change_modes(&io::stdin(), self.before, u32::MAX) {
            tracing::debug!(%error, "cannot give the console its modes back");
        }
    }
}

/// Has the console obey escape sequences, as shells leave it anyway.
pub(super) fn enable_escapes() {
    let modes = ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING;
    // These fail for a file or a pipe, which need nothing.
    _ = change_modes(&io::stdout(), modes, 0);
    _ = change_modes(&io::stderr(), modes, 0);
}

#[derive(Default)]
struct Reading {
    /// The wait takes nothing from the console, so an editor that is lent it gets every key.
    waiting: Option<JoinHandle<io::Result<()>>>,
    /// The first half of a character whose second has yet to come.
    high_surrogate: Option<u16>,
}

/// A change of size arrives among the keys, and is passed on as [`Signal::Resize`].
pub struct Input {
    reading: Mutex<Reading>,
    _modes: ChangedModes,
}

impl Input {
    pub fn open() -> io::Result<Self> {
        // Quick edit would keep the mouse for the console's own selection.
        let set = ENABLE_VIRTUAL_TERMINAL_INPUT | ENABLE_WINDOW_INPUT | ENABLE_EXTENDED_FLAGS;
        Ok(Self { reading: Mutex::default(), _modes: ChangedModes::new(set, ENABLE_QUICK_EDIT_MODE)? })
    }

    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut reading = self.reading.lock().await;
        loop {
            // An event gives at most four bytes.
            let text = take_text(buffer.len() / 4, &mut reading.high_surrogate)?;
            if !text.is_empty() {
                buffer[..text.len()].copy_from_slice(text.as_bytes());
                return Ok(text.len());
            }
            let waiting = reading.waiting.get_or_insert_with(|| tokio::task::spawn_blocking(|| wait_for(&io::stdin())));
            let waited = waiting.await;
            reading.waiting = None;
            waited??;
        }
    }
}

/// Takes up to `max_events` of those that have come, and gives what they type. It does not block.
fn take_text(max_events: usize, high_surrogate: &mut Option<u16>) -> io::Result<String> {
    let input = io::stdin().as_raw_handle();
    let mut count = 0;
    // SAFETY: this only writes the count.
    check(unsafe { GetNumberOfConsoleInputEvents(input, &mut count) })?;
    let mut events = vec![INPUT_RECORD::default(); max_events.min(count as usize)];
    if events.is_empty() {
        return Ok(String::new());
    }
    // SAFETY: there is room for that many events.
    check(unsafe { ReadConsoleInputW(input, events.as_mut_ptr(), events.len() as u32, &mut count) })?;
    let mut units = Vec::from_iter(high_surrogate.take());
    for event in &events[..count as usize] {
        match event.EventType.into() {
            // SAFETY: the type says which member the event has.
            KEY_EVENT => units.extend(typed_by(unsafe { &event.Event.KeyEvent })),
            WINDOW_BUFFER_SIZE_EVENT => _ = signals::raise(Signal::Resize),
            _ => {}
        }
    }
    *high_surrogate = units.pop_if(|last| (0xd800..0xdc00).contains(last));
    Ok(char::decode_utf16(units).flatten().collect())
}

fn typed_by(key: &KEY_EVENT_RECORD) -> Option<u16> {
    // SAFETY: the wide call has filled this in.
    let unit = unsafe { key.uChar.UnicodeChar };
    // A character that the layout has no key for can come with the release of Alt.
    let counts = key.bKeyDown != 0 || key.wVirtualKeyCode == ALT_KEY;
    // Keys such as Shift have a scan code and no character. With neither, it is the NUL of Ctrl+Space.
    let has_character = unit != 0 || key.wVirtualScanCode == 0 && key.wVirtualKeyCode != ALT_KEY;
    (counts && has_character).then_some(unit)
}

/// The standard library turns the text into UTF-16, so the console's code page does not matter.
pub fn write(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

pub fn ask_for_secret(prompt: &str) -> io::Result<String> {
    const CTRL_C: char = '\x03';
    const BACKSPACE: char = '\x08';
    let _modes = ChangedModes::new(0, ENABLE_ECHO_INPUT | ENABLE_LINE_INPUT | ENABLE_PROCESSED_INPUT)?;
    write!(io::stderr(), "{prompt}")?;
    let mut line = String::new();
    let mut high_surrogate = None;
    loop {
        wait_for(&io::stdin())?;
        match take_text(1, &mut high_surrogate)?.chars().next() {
            Some(last @ ('\r' | CTRL_C)) => {
                writeln!(io::stderr())?;
                return if last == CTRL_C { Err(ErrorKind::Interrupted.into()) } else { Ok(line) };
            }
            Some(BACKSPACE) => _ = line.pop(),
            typed => line.extend(typed),
        }
    }
}

pub fn size() -> Option<Size> {
    let mut screen = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: this only writes `screen`.
    check(unsafe { GetConsoleScreenBufferInfo(io::stdout().as_raw_handle(), &mut screen) }).ok()?;
    let window = screen.srWindow;
    let length = |first: i16, last: i16| u16::try_from(last - first + 1).ok().filter(|length| *length > 0);
    Some(Size { columns: length(window.Left, window.Right)?, rows: length(window.Top, window.Bottom)? })
}

/// A console has no path.
pub fn path() -> Option<PathBuf> {
    None
}

pub fn is_stderr_a_file() -> bool {
    // SAFETY: this only looks at the handle.
    unsafe { GetFileType(io::stderr().as_raw_handle()) == FILE_TYPE_DISK }
}

/// All processes on a console share its input.
pub fn is_in_foreground() -> bool {
    true
}

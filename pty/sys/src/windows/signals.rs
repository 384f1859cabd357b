//! Windows has no signals. A console's events and the ends of children are heard as such, and to send one is to kill.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Threading::{PROCESS_TERMINATE, TerminateProcess};
use windows_sys::core::BOOL;

use super::children::KILLED_STATUS;
use super::events::Handle;
use super::process_table::{self, Pid};
use super::wakeup::Wakeup;
use super::win32::check;
pub use crate::types::Signal;

/// The console's handler is given no pointer, so it has to find them here.
static LISTENERS: Mutex<Vec<Arc<Listener>>> = Mutex::new(Vec::new());

struct Listener {
    wanted: Vec<Signal>,
    arrived: Mutex<Vec<Signal>>,
    wakeup: Wakeup,
}

impl Listener {
    fn start(wanted: &[Signal]) -> io::Result<Arc<Self>> {
        let mut listeners = LISTENERS.lock();
        if listeners.is_empty() {
            // SAFETY: the handler is a function, and so lives as long as the process.
            check(unsafe { SetConsoleCtrlHandler(Some(hear_console), 1) })?;
        }
        let listener = Arc::new(Self { wanted: wanted.into(), arrived: Mutex::default(), wakeup: Wakeup::default() });
        listeners.push(listener.clone());
        Ok(listener)
    }
}

/// Windows runs this on a thread of its own.
unsafe extern "system" fn hear_console(event: u32) -> BOOL {
    let is_heard = raise(match event {
        CTRL_C_EVENT => Signal::Interrupt,
        CTRL_BREAK_EVENT => Signal::Quit,
        CTRL_CLOSE_EVENT => Signal::Hangup,
        _ => Signal::Terminate,
    });
    // After any other event, the process is ended as soon as this returns. Otherwise it gets a few seconds.
    if is_heard && event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT {
        loop {
            std::thread::park();
        }
    }
    is_heard.into()
}

/// Tells whether this process listens for it.
pub(super) fn raise(signal: Signal) -> bool {
    let mut is_heard = false;
    for listener in LISTENERS.lock().iter().filter(|listener| listener.wanted.contains(&signal)) {
        let mut arrived = listener.arrived.lock();
        if !arrived.contains(&signal) {
            arrived.push(signal);
        }
        drop(arrived);
        listener.wakeup.wake();
        is_heard = true;
    }
    is_heard
}

pub fn send(pid: Pid, signal: Signal) {
    if matches!(signal, Signal::Continue | Signal::Resize | Signal::ChildChanged) {
        return;
    }
    // SAFETY: the process is open.
    let kill = |process: std::os::windows::io::OwnedHandle| {
        check(unsafe { TerminateProcess(process.as_raw_handle(), KILLED_STATUS) })
    };
    if let Err(error) = pid.open(PROCESS_TERMINATE).and_then(kill) {
        tracing::debug!(%error, %pid, "cannot end a process");
    }
}

pub fn send_to_group(group: Pid, signal: Signal) {
    for process in process_table::group_members(group) {
        send(process.pid, signal);
    }
}

pub struct Signals(Arc<Listener>);

impl Signals {
    pub fn listen(signals: &[Signal]) -> io::Result<Self> {
        Ok(Self(Listener::start(signals)?))
    }

    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            self.0.wakeup.set(Some(context.waker().clone()));
            self.0.arrived.lock().pop().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

pub struct SignalQueue(Arc<Listener>);

impl SignalQueue {
    pub fn listen(signals: &[Signal]) -> io::Result<Self> {
        Ok(Self(Listener::start(signals)?))
    }

    pub fn listen_without_sockets(signals: &[Signal]) -> io::Result<Self> {
        Self::listen(signals)
    }

    pub fn handle(&self) -> Handle<'_> {
        Handle::woken_by(&self.0.wakeup)
    }

    pub fn drain(&mut self) -> bool {
        self.take(Signal::ChildChanged) || !self.0.arrived.lock().is_empty()
    }

    pub fn take(&self, signal: Signal) -> bool {
        self.0.arrived.lock().extract_if(.., |arrived| *arrived == signal).count() > 0
    }
}

pub fn has_newly_stopped_child() -> bool {
    false
}

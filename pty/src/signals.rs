//! Reaching keepers by signal, for when a socket will not do: the keeper is stopped, or its files are gone.
//!
//! No pid is stored, so a keeper is found by the folder on its command line.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tokio::time::Instant;

use crate::{keeper, pipes, process, sandbox};

/// A keeper that runs answers well within this.
const ANSWER_TIME: Duration = Duration::from_millis(500);

struct FoundKeeper {
    pid: Pid,
    holds_terminal: bool,
}

fn keepers_under(folder: &Path) -> Vec<FoundKeeper> {
    let mut found = Vec::new();
    for (pid, arguments) in process::command_lines() {
        if let [mode, own_folder] = &arguments[..]
            && [keeper::ARGUMENT, pipes::ARGUMENT, sandbox::ARGUMENT].contains(&mode.as_str())
            && Path::new(own_folder).starts_with(folder.to_string_lossy().as_ref())
        {
            found.push(FoundKeeper { pid, holds_terminal: mode == keeper::ARGUMENT });
        }
    }
    found
}

/// Sends SIGCONT to the keepers whose folders are in `folder`. One that was not stopped does not notice.
pub fn continue_keepers(folder: &Path) {
    for keeper in keepers_under(folder) {
        // It may have ended meanwhile.
        _ = kill_process(keeper.pid, Signal::CONT);
    }
}

/// Has the keepers whose folders were in `folder` end their programs and quit, without touching any file.
pub fn abandon_keepers(folder: &Path) {
    for keeper in keepers_under(folder) {
        let quit = if keeper.holds_terminal { Signal::USR1 } else { Signal::TERM };
        for signal in [quit, Signal::CONT] {
            _ = kill_process(keeper.pid, signal);
        }
    }
}

/// Whether a child of this process has been stopped since the last call. It reaps nothing.
pub fn has_newly_stopped_child() -> bool {
    let mut has_any = false;
    while let Ok(Some(_)) = waitid(WaitId::All, WaitIdOptions::STOPPED | WaitIdOptions::NOHANG) {
        has_any = true;
    }
    has_any
}

/// Continues a keeper whose answer is overdue, since it has most likely been stopped.
pub(crate) struct Watchdog {
    folder: PathBuf,
    answer_due: Option<Instant>,
}

impl Watchdog {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), answer_due: None }
    }

    pub fn expect_answer(&mut self) {
        self.answer_due.get_or_insert(Instant::now() + ANSWER_TIME);
    }

    /// For requests that get no answer, such as keys: call it before each write. What was written earlier has to have
    /// been read in time. Only Linux tells.
    pub fn expect_reading(&mut self, socket: BorrowedFd) {
        let mut unread: libc::c_int = 0;
        // SAFETY: this request writes one `int`, and `unread` stays 0 where sockets do not know it.
        #[expect(unsafe_code)]
        unsafe {
            libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut unread)
        };
        if unread == 0 {
            self.answer_due = None;
        } else if self.answer_due.take_if(|due| *due <= Instant::now()).is_some() {
            continue_keepers(&self.folder);
        }
        self.expect_answer();
    }

    /// Safe to cancel if `answer` is.
    pub async fn wait_for<T>(&mut self, answer: impl Future<Output = T>) -> T {
        let Some(due) = self.answer_due else { return answer.await };
        let mut answer = std::pin::pin!(answer);
        let in_time = tokio::time::timeout_at(due, &mut answer).await;
        self.answer_due = None;
        match in_time {
            Ok(value) => value,
            Err(_) => {
                continue_keepers(&self.folder);
                answer.await
            }
        }
    }
}

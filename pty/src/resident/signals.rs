//! Reaching keepers by signal, for when a socket will not do: the keeper is stopped, or its files are gone.
//!
//! No pid is stored, so a keeper is found by the folder on its command line.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;
use ws_sys::process_table::{self, Pid};
pub use ws_sys::signals::has_newly_stopped_child;
use ws_sys::signals::{self, Signal};
use ws_sys::sockets::WriteHalf;

use crate::{keeper, pipes, sandbox};

/// A keeper that runs answers well within this.
const ANSWER_TIME: Duration = Duration::from_millis(500);

struct FoundKeeper {
    pid: Pid,
    holds_terminal: bool,
}

fn keepers_under(folder: &Path) -> Vec<FoundKeeper> {
    let mut found = Vec::new();
    for process in process_table::command_lines() {
        if let [mode, own_folder] = &process.arguments[..]
            && [keeper::ARGUMENT, pipes::ARGUMENT, sandbox::ARGUMENT].contains(&mode.as_str())
            && Path::new(own_folder).starts_with(folder.to_string_lossy().as_ref())
        {
            found.push(FoundKeeper { pid: process.pid, holds_terminal: mode == keeper::ARGUMENT });
        }
    }
    found
}

/// Sends SIGCONT to the keepers whose folders are in `folder`. One that was not stopped does not notice.
pub fn continue_keepers(folder: &Path) {
    for keeper in keepers_under(folder) {
        signals::send(keeper.pid, Signal::Continue);
    }
}

/// Has the keepers whose folders were in `folder` end their programs and quit, without touching any file.
pub fn abandon_keepers(folder: &Path) {
    for keeper in keepers_under(folder) {
        let quit = if keeper.holds_terminal { Signal::Abandon } else { Signal::Terminate };
        signals::send(keeper.pid, quit);
        signals::send(keeper.pid, Signal::Continue);
    }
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

    /// Call this before each write of a request that gets no answer, such as a key. What was written earlier has to have
    /// been read in time. Only Linux tells.
    pub fn expect_reading(&mut self, connection: &WriteHalf) {
        if !connection.has_unread_bytes() {
            self.answer_due = None;
        } else if self.answer_due.is_some_and(|due| due <= Instant::now()) {
            self.answer_due = None;
            self.continue_keeper();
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
                self.continue_keeper();
                answer.await
            }
        }
    }

    fn continue_keeper(&self) {
        tracing::debug!(id = %super::id(&self.folder), "a keeper is slow to answer, and is continued in case it was stopped");
        continue_keepers(&self.folder);
    }
}

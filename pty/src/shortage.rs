//! Running short of descriptors, processes or threads: seeing it coming, and telling it from other failures.

use std::io;
use std::os::fd::AsFd;
use std::panic::AssertUnwindSafe;

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit};

pub const DESCRIPTOR_ADVICE: &str = "ws is short of file descriptors; close some terminals or clients, or raise `ulimit -n` and run `ws server restart`";
const PROCESS_ADVICE: &str =
    "ws cannot start another process or thread; end some programs, or raise `ulimit -u` and run `ws server restart`";

/// The call failed for lack of a descriptor or of memory, so it says nothing about the file that it named.
pub fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM))
}

/// Puts what to do in front of an error that a shortage caused. Any other error stays as it is.
pub fn explain(error: anyhow::Error) -> anyhow::Error {
    if error.downcast_ref::<&str>() == Some(&PROCESS_ADVICE) {
        return error;
    }
    let code = error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
    match code {
        Some(libc::EMFILE | libc::ENFILE) => error.context(DESCRIPTOR_ADVICE),
        Some(libc::EAGAIN) => error.context(PROCESS_ADVICE),
        _ => error,
    }
}

/// Whether this process could open `count` more descriptors. Under a very low limit, a third of it is enough.
pub fn has_spare_descriptors(count: u64) -> bool {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let mut trials = Vec::new();
    for _ in 0..count.min(limit / 3) {
        match io::stderr().as_fd().try_clone_to_owned() {
            Ok(trial) => trials.push(trial),
            Err(error) => return !is_shortage(&error),
        }
    }
    true
}

/// Runs `work` on a thread of its own. Where tokio's `spawn_blocking` panics for lack of a thread, this gives an error.
pub async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let run = move || {
        if let Ok(value) = std::panic::catch_unwind(AssertUnwindSafe(work)) {
            // The caller may have stopped waiting.
            _ = sender.send(value);
        }
    };
    std::thread::Builder::new().spawn(run).context(PROCESS_ADVICE)?;
    receiver.await.ok().context("ws hit a bug; see its log")
}

//! Running short of descriptors, processes or threads: seeing it coming, and telling the person what to do.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result};
use ws_sys::shortage::Lack;
pub use ws_sys::shortage::{has_spare_descriptors, is_shortage};

pub const DESCRIPTOR_ADVICE: &str = "ws is short of file descriptors; close some terminals or clients, or raise `ulimit -n` and run `ws server restart`";
const PROCESS_ADVICE: &str =
    "ws cannot start another process or thread; end some programs, or raise `ulimit -u` and run `ws server restart`";

/// Puts what to do in front of an error that a shortage caused. Any other error stays as it is.
pub fn explain(error: anyhow::Error) -> anyhow::Error {
    if error.downcast_ref::<&str>() == Some(&PROCESS_ADVICE) {
        return error;
    }
    match error.chain().find_map(|cause| Lack::of(cause.downcast_ref::<io::Error>()?)) {
        Some(Lack::Descriptors) => error.context(DESCRIPTOR_ADVICE),
        Some(Lack::Processes) => error.context(PROCESS_ADVICE),
        Some(Lack::Memory) | None => error,
    }
}

/// Runs `work` on a thread of its own, in the caller's span.
///
/// Where tokio's `spawn_blocking` panics for lack of a thread, this gives an error.
pub async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let span = tracing::Span::current();
    let run = move || {
        let _entered = span.entered();
        if let Ok(value) = catch_unwind(AssertUnwindSafe(work))
            && sender.send(value).is_err()
        {
            tracing::debug!("nobody waits for a thread's result any more");
        }
    };
    std::thread::Builder::new().spawn(run).context(PROCESS_ADVICE)?;
    receiver.await.ok().context("ws hit a bug; see its log")
}

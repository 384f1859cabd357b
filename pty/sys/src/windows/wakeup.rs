//! How a thread that waits for the system tells a task or a poller that there is news.

use std::task::Waker;

use parking_lot::Mutex;

#[derive(Default)]
pub struct Wakeup(Mutex<Option<Waker>>);

impl Wakeup {
    /// `waker` is woken by all news from now on. Set it before looking for what has already come.
    pub fn set(&self, waker: Option<Waker>) {
        *self.0.lock() = waker;
    }

    pub fn wake(&self) {
        let waker = self.0.lock().clone();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

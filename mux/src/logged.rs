//! Going on after an error, with a line in the log.
//!
//! The error's text is logged, so these are only for errors of the system and of `ws`'s own files, never for one that
//! could quote a prompt, a command or its output.

use std::fmt::Display;

pub trait Logged<T> {
    /// For a failure that a person could care about. `consequence` says what did not happen.
    fn or_warn(self, consequence: impl Display) -> Option<T>;

    /// For a failure that is expected, such as a peer that has gone.
    fn or_debug(self, consequence: impl Display) -> Option<T>;
}

impl<T, E: Display> Logged<T> for Result<T, E> {
    fn or_warn(self, consequence: impl Display) -> Option<T> {
        self.inspect_err(|error| tracing::warn!("{consequence}: {error:#}")).ok()
    }

    fn or_debug(self, consequence: impl Display) -> Option<T> {
        self.inspect_err(|error| tracing::debug!("{consequence}: {error:#}")).ok()
    }
}

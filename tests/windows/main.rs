//! The main story on Windows, through the real `ws.exe`. Elsewhere this is empty, and `tests/tools/wine` runs it.

// Helpers are test code too, which clippy cannot tell.
#![allow(clippy::unwrap_used)]

#[cfg(windows)]
mod harness;
#[cfg(windows)]
mod stand_ins;
#[cfg(windows)]
mod story;
#[cfg(windows)]
mod world;

fn main() {
    #[cfg(windows)]
    if !stand_ins::run_if_named() {
        libtest_mimic::run(&libtest_mimic::Arguments::from_args(), story::chapters()).exit();
    }
}

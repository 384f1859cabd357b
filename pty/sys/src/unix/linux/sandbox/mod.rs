//! The kernel's mechanisms that a lasting sandbox is made of. They decide nothing, and other systems have no such things.
//!
//! A namespace is held as the [`File`](std::fs::File) that names it.

pub mod arrivals;
pub mod descriptors;
pub(super) mod filter;
pub mod joining;
pub mod listeners;
pub mod mounts;
pub mod namespaces;
pub mod network;
pub mod reaper;
pub mod seccomp;

use std::io;
use std::os::fd::OwnedFd;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

fn awaitable(descriptor: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: the result owns the descriptor, which so stays open and the same for as long as it is registered.
    #[expect(unsafe_code)]
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?)
}

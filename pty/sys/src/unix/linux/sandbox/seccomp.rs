//! Having the kernel hand a few system calls of a command to the holder.
//!
//! None of this is a boundary. A call that is let through still meets a network with no way out, or a read-only mount.
//! So it does no harm that a process can change an argument after the holder has read it.

use std::fs::File;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::c_long;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use tokio::io::unix::AsyncFd;

pub use super::filter::is_available;
use super::filter::machine;
use super::network::BorrowedSocket;

/// A call and its arguments. Addresses and paths are given by where they are in the caller's memory.
pub enum Call {
    Connect { descriptor: i32, address: u64, length: u64 },
    Listen,
    Rename { from: u64, to: u64 },
    Unlink { path: u64 },
}

/// A thread that waits in a call.
pub struct Caller {
    id: u64,
    thread: u32,
}

pub enum Reply {
    /// The kernel makes the call after all.
    GoOn,
    Done,
    Fail(Failure),
}

/// The error that a call fails with.
#[derive(Clone, Copy)]
pub struct Failure(Errno);

impl Failure {
    pub const ACCESS_DENIED: Self = Self(Errno::ACCESS);
    pub const NOT_PERMITTED: Self = Self(Errno::PERM);
    pub const IO_ERROR: Self = Self(Errno::IO);

    /// Passes on why a connection could not be made.
    pub fn of_connection(error: &io::Error) -> Self {
        Self(Errno::from_io_error(error).unwrap_or(Errno::HOSTUNREACH))
    }
}

/// The calls of all processes that are under one filter.
pub struct Calls(AsyncFd<OwnedFd>);

fn status_field(process: &str, name: &str) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}

impl Calls {
    /// `descriptor` is the one that a command sends once it has joined.
    pub fn new(descriptor: File) -> io::Result<Self> {
        /// `SECCOMP_IOCTL_NOTIF_SET_FLAGS`. From Linux 6.6, caller and holder then take turns on one core.
        const SET_FLAGS: libc::Ioctl = 0x4008_2104;
        // SAFETY: this request takes a number, and touches no memory.
        #[expect(unsafe_code)]
        unsafe {
            libc::ioctl(descriptor.as_raw_fd(), SET_FLAGS, 1 as libc::c_ulong)
        };
        Ok(Self(super::awaitable(descriptor.into())?))
    }

    fn control<T>(&self, request: libc::Ioctl, value: &mut T) -> bool {
        // SAFETY: each caller passes the type that its request reads or writes.
        #[expect(unsafe_code)]
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(value)) == 0
        }
    }

    /// `None` once no process has the filter.
    pub async fn next(&self) -> Option<(Caller, Call)> {
        loop {
            let mut ready = self.0.readable().await.ok()?;
            // Receiving would block while nobody calls.
            let mut ends = [PollFd::new(self.0.get_ref(), PollFlags::IN)];
            match poll(&mut ends, Some(&Timespec::default())).map(|_| ends[0].revents()) {
                Ok(events) if events.contains(PollFlags::IN) => {}
                Ok(events) if events.contains(PollFlags::HUP) => return None,
                Ok(events) if events.is_empty() => {
                    ready.clear_ready();
                    continue;
                }
                _ => continue,
            }
            let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
            let mut notice = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
            if !self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) {
                continue;
            }
            let arguments = notice.data.args;
            let first_path = arguments[machine::FIRST_PATH];
            let second_path = arguments[machine::SECOND_PATH];
            let call = match c_long::from(notice.data.nr) {
                libc::SYS_connect => {
                    Call::Connect { descriptor: arguments[0] as i32, address: arguments[1], length: arguments[2] }
                }
                machine::RENAME => Call::Rename { from: first_path, to: second_path },
                machine::UNLINK => Call::Unlink { path: first_path },
                _ => Call::Listen,
            };
            return Some((Caller { id: notice.id, thread: notice.pid }, call));
        }
    }

    /// False once a signal has interrupted the call, or its thread has gone.
    pub fn is_waiting(&self, caller: &Caller) -> bool {
        let mut id = caller.id;
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id)
    }

    pub fn reply(&self, caller: &Caller, reply: Reply) {
        let mut response = libc::seccomp_notif_resp { id: caller.id, val: 0, error: 0, flags: 0 };
        match reply {
            Reply::GoOn => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Reply::Done => {}
            Reply::Fail(Failure(error)) => response.error = -error.raw_os_error(),
        }
        if !self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) {
            tracing::debug!(thread = caller.thread, "a caller no longer waits for its reply");
        }
    }
}

impl Caller {
    /// Reads as much of the caller's memory as is mapped, up to `length`.
    fn read(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let read = File::open(format!("/proc/{}/mem", self.thread)).ok()?.read_at(&mut bytes, address).ok()?;
        bytes.truncate(read);
        Some(bytes)
    }

    /// Reads a `sockaddr`. `None` for one that is not of IPv4 or IPv6.
    pub fn read_socket_address(&self, address: u64, length: u64) -> Option<SocketAddr> {
        let bytes = self.read(address, length.min(size_of::<libc::sockaddr_storage>() as u64) as usize)?;
        let family = u16::from_ne_bytes(*bytes.first_chunk()?);
        let port = u16::from_be_bytes(*bytes.get(2..)?.first_chunk()?);
        let ip = match i32::from(family) {
            libc::AF_INET => IpAddr::from(*bytes.get(4..)?.first_chunk::<4>()?),
            libc::AF_INET6 => IpAddr::from(*bytes.get(8..)?.first_chunk::<16>()?),
            _ => return None,
        };
        Some(SocketAddr::new(ip, port))
    }

    pub fn read_path(&self, address: u64) -> Option<PathBuf> {
        let mut bytes = self.read(address, libc::PATH_MAX as usize)?;
        bytes.truncate(bytes.iter().position(|byte| *byte == 0)?);
        Some(std::ffi::OsString::from_vec(bytes).into())
    }

    /// The holder's way to the file that the caller means by `path`.
    pub fn locate(&self, path: &Path) -> PathBuf {
        match path.strip_prefix("/") {
            Ok(inner) => PathBuf::from(format!("/proc/{}/root", self.thread)).join(inner),
            Err(_) => PathBuf::from(format!("/proc/{}/cwd", self.thread)).join(path),
        }
    }

    pub fn borrow_socket(&self, descriptor: i32) -> Option<BorrowedSocket> {
        let pid = Pid::from_raw(status_field(&self.thread.to_string(), "Tgid:")? as i32)?;
        let process = pidfd_open(pid, PidfdFlags::empty()).ok()?;
        pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty()).ok().map(BorrowedSocket)
    }

    /// Whether the caller descends from a command that was [set apart](crate::confine::set_apart). In doubt, it does.
    pub fn is_set_apart(&self) -> bool {
        const FILTERS: &str = "Seccomp_filters:";
        let Some(own) = status_field("self", FILTERS) else { return true };
        let Some(callers) = status_field(&self.thread.to_string(), FILTERS) else { return true };
        // Every command has one filter more than the holder, which is the one that hands its calls over.
        callers > own + 1
    }
}

//! Having the kernel hand a few system calls of a command to the holder.
//!
//! None of this is a boundary. A call that is let through still meets a network with no way out, or a read-only mount.
//! So it does no harm that a process can change an argument after the holder has read it.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use libc::{c_long, sock_filter};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use tokio::io::unix::AsyncFd;

/// The calls that the C library makes for `rename` and `unlink`, and so git does. Tools that move or delete whole trees
/// use others, which cost nothing.
#[cfg(target_arch = "x86_64")]
mod machine {
    pub const ARCHITECTURE: u32 = 0xc000_003e;
    pub const RENAME: libc::c_long = libc::SYS_rename;
    pub const UNLINK: libc::c_long = libc::SYS_unlink;
    /// Which arguments are the paths.
    pub const PATHS: [usize; 2] = [0, 1];
}
/// On any other machine than Arm's, the filter matches no call.
#[cfg(not(target_arch = "x86_64"))]
mod machine {
    pub const ARCHITECTURE: u32 = 0xc000_00b7;
    /// `renameat`, which `libc` lacks here.
    pub const RENAME: libc::c_long = 38;
    pub const UNLINK: libc::c_long = libc::SYS_unlinkat;
    pub const PATHS: [usize; 2] = [1, 3];
}

pub enum Call {
    Connect { descriptor: i32, address: u64, length: u64 },
    Listen,
    Rename { from: u64, to: u64 },
    Unlink { path: u64 },
}

/// A thread that waits in a call.
pub struct Caller {
    id: u64,
    pub thread: u32,
}

pub enum Reply {
    /// The kernel makes the call after all.
    GoOn,
    Done,
    Fail(Errno),
}

pub struct Calls(AsyncFd<OwnedFd>);

fn apply(program: &[sock_filter], flags: libc::c_ulong) -> io::Result<c_long> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // Without this, some kernels slow the whole process down to guard it against itself.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel only reads `program`, which outlives the call.
    #[expect(unsafe_code)]
    match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

fn finish(verdict: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: verdict }
}

/// For this thread and all that it starts. It fails under another filter of this kind, as in WSL.
pub fn install(with_network: bool) -> io::Result<OwnedFd> {
    const NUMBER: u32 = 0;
    const ARCHITECTURE: u32 = 4;
    let load =
        |offset| sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: offset };
    let skip = |k, jt, jf| sock_filter { code: (libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K) as u16, jt, jf, k };
    let mut program =
        vec![load(ARCHITECTURE), skip(machine::ARCHITECTURE, 1, 0), finish(libc::SECCOMP_RET_ALLOW), load(NUMBER)];
    let network = [libc::SYS_connect, libc::SYS_listen].into_iter().filter(|_| with_network);
    for number in network.chain([machine::RENAME, machine::UNLINK]) {
        program.extend([skip(number as u32, 0, 1), finish(libc::SECCOMP_RET_USER_NOTIF)]);
    }
    program.push(finish(libc::SECCOMP_RET_ALLOW));
    let descriptor = apply(&program, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)?;
    // SAFETY: the kernel has just made this descriptor.
    #[expect(unsafe_code)]
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}

/// Adds a filter that does nothing. No process can shed one, so their number marks all that this one starts.
pub fn add_mark() -> io::Result<()> {
    apply(&[finish(libc::SECCOMP_RET_ALLOW)], 0).map(drop)
}

pub fn is_available() -> bool {
    let trial = || rustix::thread::set_no_new_privs(true).is_ok() && install(true).is_ok();
    let is_known_machine = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    is_known_machine && std::thread::Builder::new().spawn(trial).is_ok_and(|thread| thread.join().unwrap_or(false))
}

fn status_field(process: &str, name: &str) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}

impl Calls {
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        /// `SECCOMP_IOCTL_NOTIF_SET_FLAGS`. From Linux 6.6, caller and holder then take turns on one core.
        const SET_FLAGS: libc::Ioctl = 0x4008_2104;
        // SAFETY: this request takes a number, and touches no memory.
        #[expect(unsafe_code)]
        unsafe {
            libc::ioctl(descriptor.as_raw_fd(), SET_FLAGS, 1 as libc::c_ulong)
        };
        Ok(Self(super::descriptors::awaitable(descriptor)?))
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
            let [first_path, second_path] = machine::PATHS.map(|at| arguments[at]);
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
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { caller.id })
    }

    pub fn reply(&self, caller: &Caller, reply: Reply) {
        let mut response = libc::seccomp_notif_resp { id: caller.id, val: 0, error: 0, flags: 0 };
        match reply {
            Reply::GoOn => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Reply::Done => {}
            Reply::Fail(error) => response.error = -error.raw_os_error(),
        }
        // This fails only when the caller no longer waits.
        self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }
}

impl Caller {
    /// As much as is mapped, up to `length`.
    pub fn read(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let read = File::open(format!("/proc/{}/mem", self.thread)).ok()?.read_at(&mut bytes, address).ok()?;
        bytes.truncate(read);
        Some(bytes)
    }

    pub fn read_path(&self, address: u64) -> Option<PathBuf> {
        let mut bytes = self.read(address, libc::PATH_MAX as usize)?;
        bytes.truncate(memchr::memchr(0, &bytes)?);
        Some(std::ffi::OsString::from_vec(bytes).into())
    }

    /// The holder's way to the file that the caller means by `path`.
    pub fn locate(&self, path: &std::path::Path) -> PathBuf {
        match path.strip_prefix("/") {
            Ok(inner) => PathBuf::from(format!("/proc/{}/root", self.thread)).join(inner),
            Err(_) => PathBuf::from(format!("/proc/{}/cwd", self.thread)).join(path),
        }
    }

    /// A second descriptor for one of the caller's.
    pub fn borrow(&self, descriptor: i32) -> Option<OwnedFd> {
        let process = Pid::from_raw(status_field(&self.thread.to_string(), "Tgid:")? as i32)?;
        pidfd_getfd(pidfd_open(process, PidfdFlags::empty()).ok()?, descriptor, PidfdGetfdFlags::empty()).ok()
    }

    /// Whether it, or one that it descends from, has called [`add_mark`].
    pub fn is_marked(&self) -> bool {
        let [own, callers] =
            ["self", &self.thread.to_string()].map(|process| status_field(process, "Seccomp_filters:"));
        own.zip(callers).is_none_or(|(own, callers)| callers > own + 1)
    }
}

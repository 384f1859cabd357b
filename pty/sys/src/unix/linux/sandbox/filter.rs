//! The seccomp filters that a command runs under.

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

use libc::{c_long, sock_filter};

/// The calls that the C library makes for `rename` and `unlink`, and so git does. Tools that move or delete whole trees
/// use others, which cost nothing.
#[cfg(target_arch = "x86_64")]
pub(super) mod machine {
    pub const ARCHITECTURE: u32 = 0xc000_003e;
    pub const RENAME: libc::c_long = libc::SYS_rename;
    pub const UNLINK: libc::c_long = libc::SYS_unlink;
    /// Which arguments of those calls are the paths.
    pub const FIRST_PATH: usize = 0;
    pub const SECOND_PATH: usize = 1;
}
/// On any other machine than Arm's, the filter matches no call.
#[cfg(not(target_arch = "x86_64"))]
pub(super) mod machine {
    pub const ARCHITECTURE: u32 = 0xc000_00b7;
    /// This is `renameat`, which the `libc` crate lacks here.
    pub const RENAME: libc::c_long = 38;
    pub const UNLINK: libc::c_long = libc::SYS_unlinkat;
    pub const FIRST_PATH: usize = 1;
    pub const SECOND_PATH: usize = 3;
}

/// Where a filter finds the call's number and its architecture in a `seccomp_data`.
const NUMBER_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;

/// Which calls the filter hands over.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Watched {
    Files,
    FilesAndNetwork,
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn skip_next_if(value: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K) as u16, jt: 1, jf: 0, k: value }
}

fn skip_next_unless(value: u32) -> sock_filter {
    sock_filter { jt: 0, jf: 1, ..skip_next_if(value) }
}

fn finish(verdict: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: verdict }
}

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

/// Filters this thread and all that it starts, and gives the file on which their calls arrive.
///
/// This fails under another filter of this kind, as in WSL.
pub(super) fn install(watched: Watched) -> io::Result<File> {
    let mut numbers = Vec::new();
    if watched == Watched::FilesAndNetwork {
        numbers.extend([libc::SYS_connect, libc::SYS_listen]);
    }
    numbers.extend([machine::RENAME, machine::UNLINK]);

    let mut program = vec![
        load(ARCHITECTURE_OFFSET),
        skip_next_if(machine::ARCHITECTURE),
        finish(libc::SECCOMP_RET_ALLOW),
        load(NUMBER_OFFSET),
    ];
    for number in numbers {
        program.push(skip_next_unless(number as u32));
        program.push(finish(libc::SECCOMP_RET_USER_NOTIF));
    }
    program.push(finish(libc::SECCOMP_RET_ALLOW));
    let descriptor = apply(&program, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)?;
    // SAFETY: the kernel has just made this descriptor.
    #[expect(unsafe_code)]
    Ok(unsafe { File::from_raw_fd(descriptor as i32) })
}

/// Adds a filter that does nothing. No process can shed one, so their number marks all that this one starts.
pub fn add_mark() -> io::Result<()> {
    apply(&[finish(libc::SECCOMP_RET_ALLOW)], 0)?;
    Ok(())
}

/// Whether commands' calls can be handed over on this machine. A thread that ends at once tries it.
pub fn is_available() -> bool {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        return false;
    }
    let trial = || rustix::thread::set_no_new_privs(true).is_ok() && install(Watched::FilesAndNetwork).is_ok();
    std::thread::Builder::new().spawn(trial).is_ok_and(|thread| thread.join().unwrap_or(false))
}

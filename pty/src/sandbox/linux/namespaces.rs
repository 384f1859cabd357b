//! Making namespaces and keeping them.
//!
//! There are three levels. A project's sandboxes share a user and a mount namespace, which hold the layers and in which
//! the holders themselves live. Each sandbox has its own user, process, IPC and network namespaces below that, and a
//! mount namespace for each view. Bubblewrap makes them all, since AppArmor may let only it do so.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{DumpableBehavior, Pid, set_dumpable_behavior};
use rustix::thread::{UnshareFlags, move_into_link_name_space};

use super::descriptors;
use crate::doorbell::private_folder;
use crate::process;
use crate::sandbox::{FIRST_PROCESS, Network, Order, Spec};

/// How long another holder of the project may take to finish starting or leaving.
const SIBLING_PATIENCE: Duration = Duration::from_secs(20);
/// How often a sandbox that is slow to end is checked for having only dead processes left.
const END_RECHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// Says that it runs, and waits for the end of its input.
const PLACEHOLDER: [&str; 3] = ["/bin/sh", "-c", "echo; read -r _"];

pub struct SharedNamespaces {
    user: OwnedFd,
    mount: OwnedFd,
    /// A shared lock for as long as this holder may have the layers mounted. Two mounts of one layer would break both.
    _in_use: File,
    /// A link to this holder's socket, by which the project's next one finds it.
    listing: PathBuf,
}

type Work = Box<dyn FnOnce() + Send>;

pub struct Namespaces {
    first_process: RefCell<Option<Started>>,
    user: OwnedFd,
    processes: OwnedFd,
    ipc: OwnedFd,
    network: Option<OwnedFd>,
    /// To a thread that lives in the sandbox's network, and may enter its mounts.
    inside: mpsc::Sender<Work>,
}

/// A process in new namespaces, which ends with its input.
struct Started {
    bubblewrap: Child,
    pid: u32,
}

#[derive(serde::Deserialize)]
struct Info {
    #[serde(rename = "child-pid")]
    pid: u32,
}

/// The sandbox's process 1. Nothing inside can signal it or look into it, and all there ends with it.
pub fn run_first_process() -> Result<()> {
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // SAFETY: this only has the kernel collect orphans by itself.
    #[expect(unsafe_code)]
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_IGN)
    };
    io::stdout().write_all(b"\n")?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

impl Started {
    /// Returns once `argv` has said that it runs. It inherits `passed`.
    fn new(spec: &Spec, options: &[&str], argv: &[&str], passed: &[BorrowedFd]) -> Result<Self> {
        let (info, info_writer) = io::pipe()?;
        let passed: Vec<RawFd> = passed.iter().map(AsRawFd::as_raw_fd).chain([info_writer.as_raw_fd()]).collect();
        let mut command = Command::new(&spec.bubblewrap);
        command.args(["--info-fd", &info_writer.as_raw_fd().to_string(), "--cap-drop", "ALL"]).args(options);
        command.args(["--chdir", "/", "--"]).args(argv).env_clear().current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: the descriptors stay open until the child has started, and this makes only system calls.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(move || {
                Ok(passed.iter().try_for_each(|it| fcntl_setfd(BorrowedFd::borrow_raw(*it), FdFlags::empty()))?)
            });
        }
        let mut bubblewrap = command.spawn().context("cannot start bubblewrap")?;
        drop(info_writer);
        if bubblewrap.stdout.take().context("bubblewrap gives no output")?.read_exact(&mut [0]).is_err() {
            bail!("{}", String::from_utf8_lossy(&bubblewrap.wait_with_output()?.stderr).trim());
        }
        drop(bubblewrap.stderr.take());
        let info = serde_json::Deserializer::from_reader(info).into_iter::<Info>().next();
        Ok(Self { bubblewrap, pid: info.context("bubblewrap named no process")??.pid })
    }

    fn open(&self, name: &str) -> Result<OwnedFd> {
        let path = format!("/proc/{}/{name}", self.pid);
        Ok(File::open(&path).with_context(|| format!("cannot open {path}"))?.into())
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        // This closes its input first.
        _ = self.bubblewrap.wait();
    }
}

impl SharedNamespaces {
    /// Moves this process into those of a living holder of the project, or else into new ones.
    pub fn enter(spec: &Spec, socket: &Path) -> Result<Self> {
        let holders = spec.shared.join("holders");
        private_folder(&holders)?;
        let starting = File::create(spec.shared.join("starting.lock"))?;
        starting.lock()?;
        let in_use = File::open(&holders)?;
        let began = Instant::now();
        let [user, mount] = loop {
            if in_use.try_lock().is_ok() {
                for stale in fs::read_dir(&holders)? {
                    fs::remove_file(stale?.path())?;
                }
                let started = Started::new(spec, &["--unshare-user", "--dev-bind", "/", "/"], &PLACEHOLDER, &[])?;
                break [started.open("ns/user")?, started.open("ns/mnt")?];
            }
            let mut others = fs::read_dir(&holders)?.filter_map(|entry| entry.ok()?.path().read_link().ok());
            let share = |other: PathBuf| descriptors::ask_holder(&other, &Order::Share).ok()?.1.try_into().ok();
            if let Some(namespaces) = others.by_ref().filter(|other| other != socket).find_map(share) {
                break namespaces;
            }
            ensure!(began.elapsed() < SIBLING_PATIENCE, "another sandbox of this project does not answer");
            std::thread::sleep(Duration::from_millis(5));
        };
        in_use.lock_shared()?;
        for namespace in [&user, &mount] {
            move_into_link_name_space(namespace.as_fd(), None).context("cannot enter the sandbox's namespaces")?;
        }
        let listing = holders.join(socket.file_name().unwrap_or_default());
        _ = fs::remove_file(&listing);
        std::os::unix::fs::symlink(socket, &listing)?;
        Ok(Self { user, mount, _in_use: in_use, listing })
    }

    pub fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.user.as_fd(), self.mount.as_fd()]
    }

    pub fn leave(&self) {
        _ = fs::remove_file(&self.listing);
    }
}

impl Namespaces {
    pub fn make(spec: &Spec) -> Result<Self> {
        let has_own_network = spec.network != Network::Open;
        let mut options = vec!["--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--ro-bind", "/", "/"];
        options.extend(has_own_network.then_some("--unshare-net"));
        // By descriptor, since an upgrade may have replaced the file.
        let own_program = File::open(crate::own_executable()?)?;
        let argv = [&format!("/proc/self/fd/{}", own_program.as_raw_fd()), FIRST_PROCESS];
        let started = Started::new(spec, &options, &argv, &[own_program.as_fd()])?;
        let (inside, work) = mpsc::channel::<Work>();
        std::thread::Builder::new().spawn(move || work.into_iter().for_each(|work| work()))?;
        let namespaces = Self {
            user: started.open("ns/user")?,
            processes: started.open("ns/pid")?,
            ipc: started.open("ns/ipc")?,
            network: has_own_network.then(|| started.open("ns/net")).transpose()?,
            first_process: RefCell::new(Some(started)),
            inside,
        };
        let network = namespaces.network.as_ref().map(OwnedFd::try_clone).transpose()?;
        namespaces.inside(move || {
            // SAFETY: only the thread's folder and root become its own, and no descriptor is affected.
            #[expect(unsafe_code)]
            unsafe {
                rustix::thread::unshare_unsafe(UnshareFlags::FS)?
            };
            Ok(network.map_or(Ok(()), |network| move_into_link_name_space(network.as_fd(), None))?)
        })?;
        Ok(namespaces)
    }

    /// In the order that a command enters them.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        [&self.user, &self.processes, &self.ipc].into_iter().chain(&self.network).map(AsFd::as_fd)
    }

    /// Runs `work` in the sandbox's network. A socket that it makes stays there, whoever uses it.
    pub fn inside<T: Send + 'static>(&self, work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
        let (answer, result) = mpsc::sync_channel(1);
        let gone = || io::Error::other("the sandbox's thread has ended");
        self.inside.send(Box::new(move || drop(answer.send(work())))).map_err(|_| gone())?;
        result.recv().map_err(|_| gone())?
    }

    /// Gives a new mount namespace, and its root.
    pub fn mount(&self, spec: &Spec, mounts: &[String]) -> Result<(OwnedFd, OwnedFd)> {
        let [user, processes] = [&self.user, &self.processes].map(|it| it.as_raw_fd().to_string());
        let mut options = vec!["--userns", &user, "--pidns", &processes];
        options.extend(mounts.iter().map(String::as_str));
        let started = Started::new(spec, &options, &PLACEHOLDER, &[self.user.as_fd(), self.processes.as_fd()])?;
        Ok((started.open("ns/mnt")?, started.open("root")?))
    }

    /// Returns once no process in it lives.
    ///
    /// The kernel keeps process 1, and so bubblewrap, until the dead have been collected too. A killed keeper leaves that to
    /// whoever adopts its reaper, and process 1 of a container may never do it.
    pub fn end(&self) {
        let Some(mut first_process) = self.first_process.take() else { return };
        let bubblewrap = &mut first_process.bubblewrap;
        drop(bubblewrap.stdin.take());
        let exit = process::exit_notice(Pid::from_child(bubblewrap));
        while matches!(bubblewrap.try_wait(), Ok(None)) {
            let mut exits: Vec<_> = exit.iter().map(|exit| PollFd::new(exit, PollFlags::IN)).collect();
            if poll(&mut exits, Some(&END_RECHECK)) == Ok(0) && !self.has_living_process() {
                // It must not stay behind, since it keeps the layers mounted.
                _ = bubblewrap.kill();
            }
        }
    }

    /// A process that has died still names its process namespace, but has no mounts any more.
    fn has_living_process(&self) -> bool {
        let Ok(own) = fs::read_link(format!("/proc/self/fd/{}", self.processes.as_raw_fd())) else { return true };
        let Ok(entries) = fs::read_dir("/proc") else { return true };
        entries.flatten().any(|entry| {
            let namespace = |kind| fs::read_link(entry.path().join("ns").join(kind));
            namespace("pid").is_ok_and(|found| found == own) && namespace("mnt").is_ok()
        })
    }
}

//! A sandbox's own user, process, IPC and network namespaces, which lie below the shared ones, and its process 1.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use ws_sys::events::{self, Awaited, Handle, Interest};
use ws_sys::linux_sandbox::namespaces::{self, Part};
use ws_sys::process_table::{self, Pid};

use super::bubblewrap::{PLACEHOLDER, Started};
use crate::sandbox::{FIRST_PROCESS, Network, Spec};

/// How often a sandbox that is slow to end is checked for having only dead processes left.
const END_RECHECK: Duration = Duration::from_millis(50);

type Work = Box<dyn FnOnce() + Send>;

pub struct Namespaces {
    first_process: RefCell<Option<Started>>,
    user: File,
    processes: File,
    ipc: File,
    network: Option<File>,
    /// This leads to a thread that lives in the sandbox's network, and may enter its mounts.
    inside: mpsc::SyncSender<Work>,
}

/// The mount namespace of one view.
pub struct Mounts {
    pub namespace: File,
    pub root: File,
}

/// The sandbox's process 1. Nothing inside can signal it or look into it, and all there ends with it.
pub fn run_first_process() -> Result<()> {
    namespaces::become_first_process()?;
    io::stdout().write_all(b"\n")?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

fn start_worker() -> io::Result<mpsc::SyncSender<Work>> {
    let (sender, receiver) = mpsc::sync_channel::<Work>(1);
    std::thread::Builder::new().spawn(move || {
        for work in receiver {
            work();
        }
    })?;
    Ok(sender)
}

impl Namespaces {
    pub fn make(spec: &Spec) -> Result<Self> {
        let has_own_network = spec.network != Network::Open;
        let mut options = vec!["--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--ro-bind", "/", "/"];
        if has_own_network {
            options.push("--unshare-net");
        }
        // The program goes by descriptor, since an upgrade may have replaced the file.
        let own_program = File::open(crate::own_executable()?)?;
        let argv = [&namespaces::descriptor_path(&own_program), FIRST_PROCESS];
        let started = Started::new(spec, &options, &argv, &[&own_program])?;
        let made = Self {
            user: started.open(Part::User)?,
            processes: started.open(Part::Processes)?,
            ipc: started.open(Part::Ipc)?,
            network: if has_own_network { Some(started.open(Part::Network)?) } else { None },
            first_process: RefCell::new(Some(started)),
            inside: start_worker()?,
        };
        made.inside(namespaces::separate_thread)?;
        if let Some(network) = &made.network {
            let network = network.try_clone()?;
            made.inside(move || namespaces::enter(&network))?;
        }
        Ok(made)
    }

    /// What a command is handed after its mounts, in the order of the protocol.
    pub fn files(&self) -> Vec<&File> {
        let mut files = vec![&self.user, &self.processes, &self.ipc];
        if let Some(network) = &self.network {
            files.push(network);
        }
        files
    }

    /// Runs `work` in the sandbox's network. A socket that it makes stays there, whoever uses it.
    pub fn inside<T: Send + 'static>(&self, work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
        let (answer, result) = mpsc::sync_channel(1);
        let answering = move || {
            if answer.send(work()).is_err() {
                tracing::debug!("nobody waits for work that was done inside the sandbox");
            }
        };
        let gone = || io::Error::other("the sandbox's thread has ended");
        self.inside.send(Box::new(answering)).map_err(|_| gone())?;
        result.recv().map_err(|_| gone())?
    }

    /// `mounts` are options of bubblewrap's.
    pub fn mount(&self, spec: &Spec, mounts: &[String]) -> Result<Mounts> {
        let user = namespaces::descriptor_number(&self.user);
        let processes = namespaces::descriptor_number(&self.processes);
        let mut options = vec!["--userns", &user, "--pidns", &processes];
        options.extend(mounts.iter().map(String::as_str));
        let started = Started::new(spec, &options, PLACEHOLDER, &[&self.user, &self.processes])?;
        Ok(Mounts { namespace: started.open(Part::Mount)?, root: started.open(Part::Root)? })
    }

    /// Returns once no process in the sandbox lives.
    ///
    /// The kernel keeps process 1, and so bubblewrap, until the dead have been collected too. A killed keeper leaves that to
    /// whoever adopts its reaper, and process 1 of a container may never do it.
    pub fn end(&self) -> io::Result<()> {
        let Some(mut first_process) = self.first_process.take() else { return Ok(()) };
        let bubblewrap = &mut first_process.bubblewrap;
        bubblewrap.stdin = None;
        let exit_notice = process_table::exit_notice(Pid::of(bubblewrap));
        let exit = match &exit_notice {
            Some(notice) => Awaited::Ready(Handle::of(notice), Interest::Read),
            None => Awaited::Nothing,
        };
        while bubblewrap.try_wait()?.is_none() {
            let [has_exited] = events::wait_for_any([exit], Some(END_RECHECK))?;
            if !has_exited && !namespaces::has_living_process(&self.processes) {
                // Bubblewrap must not stay behind, since it keeps the layers mounted.
                tracing::warn!("nobody collects the sandbox's dead processes, so bubblewrap gets SIGKILL");
                bubblewrap.kill()?;
            }
        }
        Ok(())
    }
}

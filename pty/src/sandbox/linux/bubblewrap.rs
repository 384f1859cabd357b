//! Having bubblewrap make namespaces. It makes them all, since AppArmor may let only it do so.

use std::fs::File;
use std::io::{BufReader, Read};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use ws_sys::linux_sandbox::namespaces::{self, Part};
use ws_sys::shell::POSIX_SHELL;

use crate::sandbox::Spec;

/// A command that says that it runs, and waits for the end of its input.
pub const PLACEHOLDER: &[&str] = &[POSIX_SHELL, "-c", "echo; read -r _"];

/// A process in new namespaces, which ends with its input.
pub struct Started {
    pub bubblewrap: Child,
    pid: u32,
}

/// What bubblewrap says about the process that it has started.
#[derive(serde::Deserialize)]
struct Info {
    #[serde(rename = "child-pid")]
    pid: u32,
}

impl Started {
    /// Returns once `argv` has said that it runs. It inherits `passed`.
    pub fn new(spec: &Spec, options: &[&str], argv: &[&str], passed: &[&File]) -> Result<Self> {
        let (info, info_writer) = ws_sys::pipes::pair()?;
        let mut command = Command::new(&spec.bubblewrap);
        command.args(["--info-fd", &namespaces::descriptor_number(&info_writer), "--cap-drop", "ALL"]).args(options);
        command.args(["--chdir", "/", "--"]).args(argv).env_clear().current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        namespaces::pass(&mut command, &[passed, &[&info_writer]].concat());
        let mut bubblewrap = command.spawn().context("cannot start bubblewrap")?;
        drop(info_writer);

        let mut output = bubblewrap.stdout.take().context("bubblewrap gives no output")?;
        if output.read_exact(&mut [0]).is_err() {
            bail!("{}", String::from_utf8_lossy(&bubblewrap.wait_with_output()?.stderr).trim());
        }
        bubblewrap.stderr = None;
        let info = serde_json::Deserializer::from_reader(BufReader::new(info)).into_iter::<Info>().next();
        Ok(Self { bubblewrap, pid: info.context("bubblewrap named no process")??.pid })
    }

    pub fn open(&self, part: Part) -> Result<File> {
        namespaces::open(self.pid, part).with_context(|| format!("cannot open the namespaces of process {}", self.pid))
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        // Waiting closes its input first.
        if let Err(error) = self.bubblewrap.wait() {
            tracing::warn!(%error, "cannot wait for bubblewrap");
        }
    }
}

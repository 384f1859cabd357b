//! Running git. A repository can name programs for git to run, so each call is either sandboxed or inert.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use ws_agent::safety::sandbox::{Confinement, Env, Repository};

/// A session that was started from a hook or an alias has these, and they would lead git to another repository.
const LOCATING_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];
/// How much of a failing hook's output goes into the error.
const MAX_QUOTED_BYTES: usize = 2000;

/// A way to run git in one folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Git {
    /// The sandbox's command line, or nothing.
    sandbox: Vec<String>,
    program: String,
    options: Vec<String>,
    env: Env,
    pub folder: PathBuf,
}

impl Git {
    /// Runs hooks and filters, in the sandbox if one is given.
    pub fn with_hooks(program: String, mut env: Env, folder: &Path, sandbox: Vec<String>) -> Self {
        env.retain(|name, _| !LOCATING_VARIABLES.contains(&name.as_str()));
        Self { sandbox, program, options: Vec::new(), env, folder: folder.into() }
    }

    /// Runs on the host with no hook, monitor or transfer. Never give it a command that reads or writes the files of a
    /// checkout, since that would run their filters.
    pub fn inert(program: String, env: Env, folder: &Path) -> Self {
        Self::with_hooks(program, env, folder, Vec::new())
            .setting("core.hooksPath", "/dev/null")
            .setting("core.fsmonitor", "false")
            .setting("gc.auto", "0")
            .variable("GIT_ALLOW_PROTOCOL", "none")
            .variable("GIT_NO_LAZY_FETCH", "1")
    }

    pub fn setting(mut self, key: &str, value: &str) -> Self {
        self.options.extend(["-c".into(), format!("{key}={value}")]);
        self
    }

    pub fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().to_string_lossy().into());
        self
    }

    /// Names the repository, so that no file which an agent has left can lead git to another config.
    pub fn pinned_to(&self, checkout: &Path, repository: &Repository) -> Self {
        let git = self.on_git_folder(&repository.own).variable("GIT_COMMON_DIR", &repository.common);
        Self { folder: checkout.into(), ..git.variable("GIT_WORK_TREE", checkout) }
    }

    /// For work on refs and objects alone.
    pub fn on_git_folder(&self, folder: &Path) -> Self {
        let mut git = Self { folder: folder.into(), ..self.clone() };
        git.env.retain(|name, _| !LOCATING_VARIABLES.contains(&name.as_str()));
        git.variable("GIT_DIR", folder).variable("GIT_COMMON_DIR", folder)
    }

    /// The same git, in a submodule.
    pub fn below(&self, inner: &str) -> Self {
        let mut git = self.clone();
        git.options.extend(["-C".into(), inner.into()]);
        git
    }

    /// The words before its arguments, and its variables, for running it in a terminal.
    pub fn command_line(&self) -> (Vec<String>, Env) {
        (self.sandbox.iter().chain([&self.program]).chain(&self.options).cloned().collect(), self.env.clone())
    }

    pub fn spawn(&self, arguments: &[&str], input: Stdio) -> Result<Child> {
        let mut words = self.sandbox.iter().chain([&self.program]).chain(&self.options);
        let mut command = Command::new(words.next().context("git has no program")?);
        command.args(words).args(arguments).env_clear().envs(&self.env);
        if self.sandbox.is_empty() {
            command.current_dir(&self.folder);
        } else {
            command.current_dir(Confinement::starting_folder(&self.folder));
            ws_pty::confine::prepare(&mut command)?;
        }
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().with_context(|| format!("cannot run git in {}", self.folder.display()))
    }

    /// Whatever its exit status.
    pub fn output(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let mut child = self.spawn(arguments, feed(input)?)?;
        drop(child.stdin.take());
        Ok(child.wait_with_output()?)
    }

    pub fn bytes(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(arguments, input)?;
        ensure!(output.status.success(), "{}", complaint(arguments, &output.stderr));
        Ok(output.stdout)
    }

    /// What it prints, less the last line break.
    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, b"")?).trim_end_matches('\n').into())
    }

    /// For a command with `-z`.
    pub fn paths(&self, arguments: &[&str]) -> Result<Vec<OsString>> {
        Ok(split_paths(&self.bytes(arguments, b"")?))
    }

    /// Runs a command that takes `--pathspec-from-file` on exactly these paths.
    pub fn run_on_paths(&self, arguments: &[&str], paths: &[OsString]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let arguments = [&["--literal-pathspecs"], arguments, &["--pathspec-from-file=-", "--pathspec-file-nul"]];
        self.bytes(&arguments.concat(), &join_paths(paths)).map(drop)
    }

    /// For a command that answers by exiting with 0 or 1.
    pub fn holds(&self, arguments: &[&str]) -> Result<bool> {
        let output = self.output(arguments, b"")?;
        match output.status.code() {
            Some(0) => Ok(true),
            Some(1) => Ok(false),
            _ => bail!("{}", complaint(arguments, &output.stderr)),
        }
    }

    /// `None` where it prints nothing and exits with 1, as `--quiet` lookups do.
    pub fn look_up(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.output(arguments, b"")?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end().into())),
            Some(1) => Ok(None),
            _ => bail!("{}", complaint(arguments, &output.stderr)),
        }
    }

    pub fn commit_of(&self, name: &str) -> Result<Option<String>> {
        self.look_up(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")])
    }

    /// The short name of the branch that is checked out.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.look_up(&["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.into())))
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        self.holds(&["merge-base", "--is-ancestor", older, newer])
    }

    /// For a command that runs hooks: the terminal shows their output as it comes, and an error quotes its end.
    pub fn show(&self, arguments: &[&str]) -> Result<()> {
        writeln!(io::stdout(), "\x1b[2m$ git {}\x1b[0m", arguments.first().unwrap_or(&""))?;
        let mut child = self.spawn(arguments, Stdio::null())?;
        let (Some(mut stdout), Some(mut stderr)) = (child.stdout.take(), child.stderr.take()) else {
            bail!("git's output is out of reach");
        };
        let reading = std::thread::Builder::new().spawn(move || pass_on(&mut stdout))?;
        let mut said = pass_on(&mut stderr)?;
        said.extend(reading.join().ok().context("cannot read git's output")??);
        ensure!(child.wait()?.success(), "{}", complaint(arguments, &said));
        Ok(())
    }

    /// Those of `paths` that an ignore file matches, whether or not they are tracked.
    pub fn ignored_among(&self, paths: &[OsString]) -> Result<Vec<OsString>> {
        // A name that starts with a colon would be taken for a pattern.
        let anchored: Vec<OsString> = paths.iter().map(|path| Path::new(".").join(path).into()).collect();
        let output = self.output(&["check-ignore", "--no-index", "--stdin", "-z"], &join_paths(&anchored))?;
        ensure!(matches!(output.status.code(), Some(0 | 1)), "{}", complaint(&["check-ignore"], &output.stderr));
        let bare = |path: OsString| Path::new(&path).strip_prefix(".").map(Into::into).unwrap_or(path.clone());
        Ok(split_paths(&output.stdout).into_iter().map(bare).collect())
    }
}

/// A file and not a pipe, so that git can say any amount before it has read it all.
fn feed(input: &[u8]) -> io::Result<Stdio> {
    if input.is_empty() {
        return Ok(Stdio::null());
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    io::Seek::rewind(&mut file)?;
    Ok(file.into())
}

/// Copies a stream to the terminal, and gives its end.
fn pass_on(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut tail = Vec::new();
    let mut buffer = [0; 4096];
    loop {
        let length = stream.read(&mut buffer)?;
        if length == 0 {
            return Ok(tail);
        }
        io::stderr().write_all(&buffer[..length])?;
        tail.extend(&buffer[..length]);
        tail.drain(..tail.len().saturating_sub(MAX_QUOTED_BYTES));
    }
}

fn complaint(arguments: &[&str], said: &[u8]) -> String {
    match String::from_utf8_lossy(said).trim() {
        "" => format!("git {} failed", arguments.iter().find(|word| !word.starts_with('-')).unwrap_or(&"")),
        words => words.into(),
    }
}

pub fn split_paths(listing: &[u8]) -> Vec<OsString> {
    listing
        .split(|byte| *byte == 0)
        .filter(|path| !path.is_empty())
        .map(|path| OsStr::from_bytes(path).into())
        .collect()
}

pub fn join_paths(paths: &[OsString]) -> Vec<u8> {
    let mut listing = Vec::new();
    for path in paths {
        listing.extend(path.as_bytes());
        listing.push(0);
    }
    listing
}

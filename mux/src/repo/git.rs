//! Running git. A repository can name programs for git to run, so each call is either sandboxed or inert.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tracing::debug;
use ws_agent::safety::sandbox::{Confinement, Env, Repository};
use ws_sys::paths;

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
    /// The command line that starts the sandbox. It is empty for a git that runs on the host.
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
            .setting("core.hooksPath", paths::NULL_DEVICE)
            .setting("core.fsmonitor", "false")
            .setting("gc.auto", "0")
            .variable("GIT_ALLOW_PROTOCOL", "none")
            .variable("GIT_NO_LAZY_FETCH", "1")
    }

    pub fn program(&self) -> &str {
        &self.program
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

    /// Points git at a git folder with no checkout, for work on refs and objects alone.
    pub fn on_git_folder(&self, folder: &Path) -> Self {
        let git = Self { folder: folder.into(), ..self.unpinned() };
        git.variable("GIT_DIR", folder).variable("GIT_COMMON_DIR", folder)
    }

    /// Returns the same git, tied to no repository.
    pub fn unpinned(&self) -> Self {
        let mut git = Self { folder: "/".into(), ..self.clone() };
        git.env.retain(|name, _| !LOCATING_VARIABLES.contains(&name.as_str()));
        git
    }

    /// Returns the same git, run in the submodule at `inner`.
    pub fn below(&self, inner: &str) -> Self {
        let mut git = self.clone();
        git.options.extend(["-C".into(), inner.into()]);
        git
    }

    /// Returns the words before git's arguments, and its variables, for running it in a terminal.
    pub fn command_line(&self) -> (Vec<String>, Env) {
        (self.leading_words(), self.env.clone())
    }

    fn leading_words(&self) -> Vec<String> {
        let mut words = self.sandbox.clone();
        words.push(self.program.clone());
        words.extend_from_slice(&self.options);
        words
    }

    pub fn spawn(&self, arguments: &[&str], input: Stdio) -> Result<Child> {
        let mut words = self.leading_words().into_iter();
        let mut command = Command::new(words.next().context("git has no program")?);
        command.args(words).args(arguments).env_clear().envs(&self.env);
        if self.sandbox.is_empty() {
            command.current_dir(&self.folder);
        } else {
            command.current_dir(Confinement::starting_folder(&self.folder));
            ws_pty::confine::prepare(&mut command)?;
        }
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        let spawned = command.spawn().inspect_err(|error| debug!(%error, "git cannot be started"));
        spawned.with_context(|| format!("cannot run git in {}", self.folder.display()))
    }

    /// Runs git to its end, and leaves the exit status for the caller to judge.
    pub fn output(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let mut child = self.spawn(arguments, input_file(input)?)?;
        drop(child.stdin.take());
        let output = child.wait_with_output()?;
        // Callers that can do without an answer rely on this line. What git said may name a URL or a file, and stays out.
        if !output.status.success() {
            debug!(subcommand = subcommand(arguments), status = output.status.code(), "git did not exit with 0");
        }
        Ok(output)
    }

    pub fn bytes(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(arguments, input)?;
        ensure!(output.status.success(), "{}", failure_message(arguments, &output.stderr));
        Ok(output.stdout)
    }

    /// Runs a command for its effect alone.
    pub fn run(&self, arguments: &[&str]) -> Result<()> {
        self.bytes(arguments, b"")?;
        Ok(())
    }

    /// Returns what git prints, less the last line break.
    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, b"")?).trim_end_matches('\n').into())
    }

    /// Returns the entries that a command with `-z` prints.
    pub fn paths(&self, arguments: &[&str]) -> Result<Vec<OsString>> {
        Ok(split_paths(&self.bytes(arguments, b"")?))
    }

    /// Runs a command that takes `--pathspec-from-file` on exactly these paths.
    pub fn run_on_paths(&self, arguments: &[&str], paths: &[OsString]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let arguments = [&["--literal-pathspecs"], arguments, &["--pathspec-from-file=-", "--pathspec-file-nul"]];
        self.bytes(&arguments.concat(), &join_paths(paths))?;
        Ok(())
    }

    /// Runs a command that answers yes by exiting with 0, and no with 1.
    pub fn answers_yes(&self, arguments: &[&str]) -> Result<bool> {
        Ok(self.look_up(arguments)?.is_some())
    }

    /// Returns `None` where git exits with 1, as a `--quiet` lookup does when it finds nothing.
    pub fn look_up(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.output(arguments, b"")?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end().into())),
            Some(1) => Ok(None),
            _ => bail!("{}", failure_message(arguments, &output.stderr)),
        }
    }

    pub fn commit_of(&self, name: &str) -> Result<Option<String>> {
        self.look_up(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")])
    }

    /// Returns the id of the file, tree or submodule that `commit` has at `path`.
    pub fn object_at(&self, commit: &str, path: &str) -> Result<Option<String>> {
        self.look_up(&["rev-parse", "--quiet", "--verify", &format!("{commit}:{path}")])
    }

    /// The short name of the branch that is checked out.
    pub fn branch(&self) -> Result<Option<String>> {
        let Some(name) = self.look_up(&["symbolic-ref", "--quiet", "HEAD"])? else { return Ok(None) };
        Ok(name.strip_prefix("refs/heads/").map(String::from))
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        self.answers_yes(&["merge-base", "--is-ancestor", older, newer])
    }

    /// Runs a command that has hooks. The terminal shows their output as it comes, and an error quotes its end.
    pub fn show(&self, arguments: &[&str]) -> Result<()> {
        writeln!(io::stdout(), "\x1b[2m$ git {}\x1b[0m", arguments.first().unwrap_or(&""))?;
        let mut child = self.spawn(arguments, Stdio::null())?;
        let mut stdout = child.stdout.take().context("git's output is out of reach")?;
        let mut stderr = child.stderr.take().context("git's output is out of reach")?;
        let reading = std::thread::Builder::new().spawn(move || copy_to_terminal(&mut stdout))?;
        let mut said = copy_to_terminal(&mut stderr)?;
        said.extend(reading.join().ok().context("cannot read git's output")??);
        ensure!(child.wait()?.success(), "{}", failure_message(arguments, &said));
        Ok(())
    }

    /// Those of `paths` that an ignore file matches, whether or not they are tracked.
    pub fn ignored_among(&self, paths: &[OsString]) -> Result<Vec<OsString>> {
        // A name that starts with a colon would be taken for a pattern.
        let anchored: Vec<OsString> = paths.iter().map(|path| paths::with_slashes(Path::new(".").join(path))).collect();
        let output = self.output(&["check-ignore", "--no-index", "--stdin", "-z"], &join_paths(&anchored))?;
        ensure!(matches!(output.status.code(), Some(0 | 1)), "{}", failure_message(&["check-ignore"], &output.stderr));
        let bare = |path: OsString| Path::new(&path).strip_prefix(".").map(Into::into).unwrap_or(path.clone());
        Ok(split_paths(&output.stdout).into_iter().map(bare).collect())
    }
}

/// Git's input is a file and not a pipe, so that git can say any amount before it has read it all.
fn input_file(input: &[u8]) -> io::Result<Stdio> {
    if input.is_empty() {
        return Ok(Stdio::null());
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    io::Seek::rewind(&mut file)?;
    Ok(file.into())
}

/// Copies a stream to the terminal, and returns its end.
fn copy_to_terminal(stream: &mut impl Read) -> io::Result<Vec<u8>> {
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

fn subcommand<'a>(arguments: &[&'a str]) -> &'a str {
    arguments.iter().find(|word| !word.starts_with('-')).unwrap_or(&"")
}

fn failure_message(arguments: &[&str], said: &[u8]) -> String {
    match String::from_utf8_lossy(said).trim() {
        "" => format!("git {} failed", subcommand(arguments)),
        words => words.into(),
    }
}

pub fn split_paths(listing: &[u8]) -> Vec<OsString> {
    listing
        .split(|byte| *byte == 0)
        .filter(|path| !path.is_empty())
        .map(|path| paths::from_bytes(path).into())
        .collect()
}

pub fn join_paths(paths: &[OsString]) -> Vec<u8> {
    let mut listing = Vec::new();
    for path in paths {
        listing.extend(paths::into_vec(paths::with_slashes(path)));
        listing.push(0);
    }
    listing
}

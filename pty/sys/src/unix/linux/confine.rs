//! Restrictions that a command takes on before it starts. They use Landlock, and a kernel without it skips them.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use landlock::{AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope};

use super::sandbox::filter;
use crate::unix::children::ignore_signal;

/// Abstract sockets have no path to hide. Kernels before 6.12 cannot keep a process from them.
pub(super) fn without_abstract_sockets() -> io::Result<RulesetCreated> {
    Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create).map_err(io::Error::other)
}

/// Does for `command`, which is the program that makes a sandbox, what that does not do itself.
///
/// Bubblewrap starts with no way to abstract sockets, and deaf to Ctrl+C.
pub fn prepare(command: &mut Command) -> io::Result<()> {
    let mut ruleset = Some(without_abstract_sockets()?);
    let before_start = move || {
        // Ctrl+C would end bubblewrap before the command could clean up. The command gets its signals back inside.
        ignore_signal(libc::SIGINT);
        ignore_signal(libc::SIGQUIT);
        if let Some(ruleset) = ruleset.take()
            && ruleset.restrict_self().is_err()
        {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    };
    // SAFETY: between fork and exec this makes only system calls.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(before_start);
    }
    Ok(())
}

/// Sets an outside agent's command apart from that agent, whose child it is and in whose sandbox it runs.
///
/// The command cannot open the files below `hidden`, look into the agent's process, or connect as the agent. This process
/// must have one thread.
pub fn set_apart(command: &mut Command, hidden: &'static str) {
    // SAFETY: there is one thread, so the child may do anything.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(move || {
            hide(Path::new(hidden)).map_err(io::Error::other)?;
            filter::add_mark()
        });
    }
}

/// Landlock can only allow, so this allows all that lies beside the way to `hidden`.
fn hide(hidden: &Path) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let files = AccessFs::ReadFile | AccessFs::WriteFile;
    // Any ruleset forbids moving files between folders, unless it says otherwise.
    let mut ruleset = Ruleset::default().handle_access(files | AccessFs::Refer)?.create()?;
    for inner in hidden.ancestors() {
        let Some(folder) = inner.parent() else { break };
        let Ok(entries) = std::fs::read_dir(folder) else { continue };
        for entry in entries.flatten() {
            let kind = entry.file_type()?;
            if entry.path() != inner
                && !kind.is_symlink()
                && let Ok(beside) = PathFd::new(entry.path())
            {
                let allowed = if kind.is_dir() { files | AccessFs::Refer } else { files };
                ruleset = ruleset.add_rule(PathBeneath::new(beside, allowed))?;
            }
        }
    }
    ruleset.restrict_self()?;
    Ok(())
}

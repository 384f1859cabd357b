//! Setting an outside agent's command apart from that agent, whose child it is and in whose sandbox it runs.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use landlock::{AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr};

use super::seccomp;

/// Keeps `command` from opening the files below `hidden`, looking into the agent's process, or connecting as the agent.
pub fn set_apart(command: &mut Command, hidden: &'static str) {
    // SAFETY: a shim has one thread.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(move || restrict(Path::new(hidden)).map_err(std::io::Error::other));
    }
}

/// Landlock can only allow, so it allows all that lies beside the way to `hidden`. A kernel without it skips that.
fn restrict(hidden: &Path) -> Result<()> {
    let files = AccessFs::ReadFile | AccessFs::WriteFile;
    // Any ruleset forbids moving files between folders, unless it says otherwise.
    let mut ruleset = Ruleset::default().handle_access(files | AccessFs::Refer)?.create()?;
    for (inner, folder) in hidden.ancestors().zip(hidden.ancestors().skip(1)) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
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
    Ok(seccomp::add_mark()?)
}

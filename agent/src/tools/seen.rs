//! The check that keeps an agent from overwriting what it has not seen.

use std::path::Path;

use anyhow::{Result, bail};
use ws_log::clip;
use ws_log::event::Diff;

use crate::files::diff_between;
use crate::files::utf16::decoded;
use crate::host::{Host, LastChange};

const MAX_SHOWN_CHARS: usize = 20_000;

/// How much of a file a change would replace without looking at it.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// It replaces everything.
    Whole,
    /// It replaces lines that are found by their neighbours, which could be the wrong ones after someone else's edit.
    Hunks,
    /// It replaces only text that it quotes exactly.
    Quoted,
}

/// Refuses, with the difference, to change a file that is no longer as the agent saw it. `now` is what it holds.
///
/// Returns whether the agent knows all of the file.
pub async fn check(host: &dyn Host, file: &Path, now: Option<&[u8]>, extent: Extent) -> Result<bool> {
    let seen = host.seen_files()?;
    let recalled = seen.recall(file)?;
    if recalled.is_some() && recalled.as_deref() == now {
        return Ok(true);
    }
    // It may have read the file with a command, and then only the record knows of a change.
    let last_change = host.last_change_of(file).await?;
    let is_own = last_change == LastChange::Own;
    let before_others = match last_change {
        LastChange::Others { before } if now.is_some() => Some(before),
        _ => None,
    };
    let Some(then) = recalled.or(before_others) else { return Ok(true) };
    if Some(&then[..]) == now {
        return Ok(true);
    }
    if extent == Extent::Quoted || (extent == Extent::Hunks && is_own) {
        seen.remember(file, Some(&then));
        return Ok(false);
    }
    seen.remember(file, now);
    let cwd = host.ledger().borrow().place.cwd.clone();
    let then = decoded(&then);
    let text = decoded(now.unwrap_or_default());
    let Diff { path, hunks, .. } = diff_between(&cwd, file, &then, &text);
    if now.is_none() {
        bail!(
            "nothing was written: {path} has been deleted since you read it. Write it again if you mean to bring it back"
        );
    }
    bail!(
        "nothing was written: {path} has changed since you read it. Keep this change unless you were asked to undo it, \
         and try again:\n{}",
        clip(&hunks, MAX_SHOWN_CHARS)
    )
}

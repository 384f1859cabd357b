//! Pushing a worktree's branch. Its hooks run in the sandbox, and only the transfer has the person's login.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::signing::Signing;
use super::{Job, Selection};
use crate::repo::git::Git;

/// Git before 2.40 cannot give a hook its input, so an alias runs it. The arguments are the hook's own, and then its input.
const RUN_HOOK: &str = r#"!f() { printf '%s\n' "$3" | "$(git rev-parse --git-path hooks/pre-push)" "$1" "$2"; }; f"#;

#[derive(Clone, Serialize, Deserialize)]
pub struct Push {
    /// What is uncommitted is committed with this.
    pub message: String,
    pub branch: String,
    pub remote: String,
    /// What to call the remote before a person.
    pub label: String,
    /// This git reaches the remote.
    pub git: Git,
    /// The remote's branch may be overwritten while it is still at this commit, which `ws` itself has pushed.
    pub lease: Option<String>,
}

impl Job {
    pub(super) fn push(&self, Push { message, branch, remote, label, git, lease }: &Push) -> Result<String> {
        let checkout = &self.checkout;
        checkout.sync()?;
        ensure!(
            checkout.inert.branch()?.as_ref() == Some(branch),
            "nothing was pushed: the worktree has left {branch}"
        );
        self.commit(message, &Selection::Everything, Signing::configured_in(checkout)?)?;
        let head = checkout.head()?;
        let name = format!("refs/heads/{branch}");

        let hook = checkout.folder().join(checkout.git.text(&["rev-parse", "--git-path", "hooks/pre-push"])?);
        if hook.metadata().is_ok_and(|metadata| ws_sys::files::is_executable(&metadata)) {
            let known = checkout.inert.commit_of(&format!("refs/remotes/{remote}/{branch}"))?;
            let update = format!("{name} {head} {name} {}", known.unwrap_or("0".repeat(head.len())));
            let hooked =
                checkout.git.clone().setting("alias.pre-push", RUN_HOOK).show(&["pre-push", remote, label, &update]);
            hooked.context("nothing was pushed: the pre-push hook refused")?;
        }

        let mut arguments = vec!["push", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"];
        let lease = match lease {
            Some(pushed) if !checkout.inert.is_ancestor(pushed, &head)? => {
                Some(format!("--force-with-lease={name}:{pushed}"))
            }
            _ => None,
        };
        let refspec = format!("{head}:{name}");
        arguments.extend(lease.as_deref());
        arguments.extend([remote.as_str(), &refspec]);
        let pushed = git.clone().setting("advice.pushUpdateRejected", "false").show(&arguments);
        pushed.with_context(|| format!("{label} refused the push"))?;
        Ok(format!("Pushed {branch} to {label}, at {head:.12}."))
    }
}

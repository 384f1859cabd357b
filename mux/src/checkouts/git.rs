//! Git for a checkout, set up so that it can run no program that an agent left there.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_agent::safety::sandbox::{self, Repository};
use ws_agent::tools::blocking;
use ws_log::SessionId;
use ws_log::place::Place;

use crate::core::Core;
use crate::repo::git::Git;
use crate::repo::private_git::{LastUser, PrivateGit};

/// Files have to be recorded whatever is wrong with the config or the environment, so this can do without those.
pub fn inert_git(core: &Core, session: SessionId, place: &Place) -> Git {
    let mut env = core.environments.for_person(session).unwrap_or_default();
    let config = core.configs.get(place.home_project()).unwrap_or_default();
    let folders = sandbox::trusted_path(place, &env, &config.sandbox);
    // It may start the person's signing program, which must not be one that an agent left.
    env.insert("PATH".into(), std::env::join_paths(&folders).unwrap_or_default().display().to_string());
    Git::inert(sandbox::find_program("git", &folders).unwrap_or("git".into()), env, Path::new("/"))
}

/// The folder that stands in for the shared repository in the sandbox of a linked worktree. It is made if need be.
pub async fn private_git(core: &Core, session: SessionId, place: &Place) -> Result<Option<PathBuf>> {
    let Some(root) = &place.project else { return Ok(None) };
    if !Repository::of(root).is_some_and(|repository| repository.can_be_private()) {
        return Ok(None);
    }
    let Some(private) = PrivateGit::of(root, core.paths.private_git(root), &inert_git(core, session, place)) else {
        return Ok(None);
    };
    let stand_in = private.stand_in();
    if !private.exists() {
        blocking(move || private.sync(LastUser::Person)).await?;
    }
    Ok(Some(stand_in))
}

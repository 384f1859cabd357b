//! Setting git up for a session's checkout: in the sandbox for all that can run a program, and inert for the rest.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ws_agent::safety::sandbox::{Access, Repository};
use ws_agent::tools::blocking;
use ws_log::SessionId;
use ws_log::place::Place;
use ws_log::settings::Environment;
use ws_sys::System;
use ws_sys::paths::NULL_DEVICE;

use super::Changes;
use crate::checkouts::inert_git;
use crate::core::entries_of;
use crate::repo::checkout::Checkout;
use crate::repo::git::Git;
use crate::repo::private_git::PrivateGit;
use crate::sandboxes::Enclosure;

fn has_hooks(git: &Git) -> Result<bool> {
    let folder = git.folder.join(git.text(&["rev-parse", "--git-path", "hooks"])?);
    let is_hook = |path: &PathBuf| {
        path.extension().is_none() && path.metadata().is_ok_and(|metadata| ws_sys::files::is_executable(&metadata))
    };
    Ok(entries_of(&folder).iter().any(is_hook))
}

/// The top folder of a place's checkout, with its repository.
pub(super) fn repository_of(place: &Place) -> Result<(&Path, Repository)> {
    ensure!(place.cwd.is_dir(), "the folder {} does not exist", place.cwd.display());
    let found = place.project.as_deref().and_then(|folder| Some((folder, Repository::of(folder)?)));
    found.with_context(|| format!("{} is not in a git repository", place.cwd.display()))
}

impl Changes {
    pub(super) async fn own_checkout(&self, agent: SessionId) -> Result<Checkout> {
        self.checkout_at(agent, &self.core.place(agent)?, None).await
    }

    /// Git in `place`, in the environment of `agent`. Its sandbox can also read `also_readable`.
    pub(super) async fn checkout_at(
        &self,
        agent: SessionId,
        place: &Place,
        also_readable: Option<&Path>,
    ) -> Result<Checkout> {
        let session = self.core.root_of(agent)?;
        let environment = self.core.settings(agent)?.environment;
        let (folder, repository) = repository_of(place)?;
        let inert = inert_git(&self.core, session, place);
        if System::is_windows() && environment == Environment::Host {
            let env = self.sandboxes.env_on_host(agent)?;
            let git = Git::with_hooks(inert.program().into(), env, folder, Vec::new());
            let inert = inert.pinned_to(folder, &repository);
            return Ok(Checkout { git, inert, repository, private: None, is_missing_hooks: false });
        }
        let at_the_top = Place { cwd: folder.into(), ..place.clone() };
        let mut confinement = self.sandboxes.confine(session, &at_the_top, Enclosure::WRITABLE_SANDBOX).await?;
        if let Some(path) = also_readable {
            confinement.grant(path, Access::Read);
        }
        let program = confinement.find_program("git")?;
        let mut is_missing_hooks = false;
        let mut git;
        match self.sandboxes.wrap_git(session, &at_the_top, &mut confinement).await {
            Ok(sandbox) => {
                git = Git::with_hooks(program, confinement.env.clone(), folder, sandbox);
                for name in &confinement.git_filters {
                    git = git.setting(&format!("filter.{name}.required"), "true");
                }
            }
            Err(error) if environment == Environment::Sandbox => return Err(error),
            Err(_) => {
                let config = self.core.configs.get(place.home_project())?;
                git = Git::with_hooks(program, self.core.environments.for_agent(session, &config)?, folder, Vec::new());
                // What an agent in a container wrote must not run on the host.
                if environment != Environment::Host {
                    let asked = git.clone();
                    is_missing_hooks = blocking(move || has_hooks(&asked)).await?;
                    git = git.setting("core.hooksPath", NULL_DEVICE).setting("core.fsmonitor", "false");
                }
            }
        }
        let private = PrivateGit::of(folder, self.core.paths.private_git(folder), &inert);
        Ok(Checkout { git, inert: inert.pinned_to(folder, &repository), repository, private, is_missing_hooks })
    }
}

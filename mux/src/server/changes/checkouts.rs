//! Setting git up for a session's checkout: in the sandbox for all that can run a program, and inert for the rest.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ws_agent::SessionId;
use ws_agent::place::Place;
use ws_agent::safety::sandbox::{self, Access, Holding, Repository};
use ws_agent::settings::Environment;
use ws_agent::tools::blocking;

use crate::config::Config;
use crate::repo::checkout::Checkout;
use crate::repo::git::Git;
use crate::repo::private_git::{LastUser, PrivateGit};
use crate::server::{Server, environment};

fn has_hooks(git: &Git) -> Result<bool> {
    let folder = git.folder.join(git.text(&["rev-parse", "--git-path", "hooks"])?);
    let is_hook = |path: PathBuf| {
        path.extension().is_none()
            && path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    Ok(std::fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| is_hook(entry.path())))
}

/// The checkout of a place, with its repository.
pub fn repository_of(place: &Place) -> Result<(&Path, Repository)> {
    anyhow::ensure!(place.cwd.is_dir(), "the folder {} does not exist", place.cwd.display());
    let found = place.project.as_deref().and_then(|folder| Some((folder, Repository::of(folder)?)));
    found.with_context(|| format!("{} is not in a git repository", place.cwd.display()))
}

impl Server {
    /// Files have to be recorded whatever is wrong with the config or the environment, so this does without those.
    pub(in crate::server) fn inert_git(&self, session: SessionId, place: &Place) -> Git {
        let mut env = environment::for_person(&self.paths, session).unwrap_or_default();
        let config = Config::for_project(&self.paths, place.home_project()).unwrap_or_default();
        let folders = sandbox::trusted_path(place, &env, &config.sandbox);
        // It may start the person's signing program, which must not be one that an agent left.
        env.insert("PATH".into(), std::env::join_paths(&folders).unwrap_or_default().display().to_string());
        Git::inert(sandbox::find_program("git", &folders).unwrap_or("git".into()), env, Path::new("/"))
    }

    /// What stands in for the shared repository in the sandbox of a linked worktree.
    pub(in crate::server) async fn private_git(&self, session: SessionId, place: &Place) -> Result<Option<PathBuf>> {
        let Some(root) =
            place.project.as_ref().filter(|root| Repository::of(root).is_some_and(|it| it.can_be_private()))
        else {
            return Ok(None);
        };
        let Some(private) = PrivateGit::of(root, self.paths.private_git(root), &self.inert_git(session, place)) else {
            return Ok(None);
        };
        let stand_in = private.stand_in();
        if !private.exists() {
            blocking(move || private.sync(LastUser::Person)).await?;
        }
        Ok(Some(stand_in))
    }

    /// Its sandbox can also read `also_readable`.
    pub(super) async fn checkout(
        &self,
        session: SessionId,
        place: &Place,
        environment: &Environment,
        also_readable: Option<&Path>,
    ) -> Result<Checkout> {
        let (folder, repository) = repository_of(place)?;
        let config = Config::for_project(&self.paths, place.home_project())?;
        let at_the_top = Place { cwd: folder.into(), ..place.clone() };
        let mut confinement = self.confine(session, &at_the_top, (Holding::Sandbox, false), &config).await?;
        if let Some(path) = also_readable {
            confinement.grant(path, Access::Read);
        }
        let program = confinement.find_program("git")?;
        let mut is_missing_hooks = false;
        let git = match self.wrap_git(session, &at_the_top, &mut confinement).await {
            Ok(sandbox) => {
                let git = Git::with_hooks(program, confinement.env.clone(), folder, sandbox);
                confinement
                    .git_filters
                    .iter()
                    .fold(git, |git, name| git.setting(&format!("filter.{name}.required"), "true"))
            }
            Err(error) if *environment == Environment::Sandbox => return Err(error),
            Err(_) => {
                let git = Git::with_hooks(
                    program,
                    environment::for_agent(&self.paths, session, &config)?,
                    folder,
                    Vec::new(),
                );
                // What an agent in a container wrote must not run on the host.
                if *environment == Environment::Host {
                    git
                } else {
                    let asked = git.clone();
                    is_missing_hooks = blocking(move || has_hooks(&asked)).await?;
                    git.setting("core.hooksPath", "/dev/null").setting("core.fsmonitor", "false")
                }
            }
        };
        let inert = self.inert_git(session, place);
        let private = PrivateGit::of(folder, self.paths.private_git(folder), &inert);
        Ok(Checkout { git, inert: inert.pinned_to(folder, &repository), repository, private, is_missing_hooks })
    }
}

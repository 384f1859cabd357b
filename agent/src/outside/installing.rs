//! Finding an agent's program, and the command that would install it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Profile;
use super::registry::{self, Source};
use crate::safety::Env;

/// `ws` installs into this folder of the person's home, which needs no root. Its `bin` need not be on the `PATH`.
const PREFIX: &str = ".local";

/// Gives what to run for `program`: its name if it is on the `PATH`, and otherwise its place where `ws` installs.
pub fn find_program(program: &str, env: &Env) -> Option<String> {
    if which::which_in(program, env.get("PATH"), "/").is_ok() {
        return Some(program.into());
    }
    // On Windows, npm puts programs into the prefix itself.
    let folder = prefix(env)?.join(if ws_sys::System::is_windows() { "" } else { "bin" });
    Some(which::which_in(program, Some(folder), "/").ok()?.display().to_string())
}

fn prefix(env: &Env) -> Option<PathBuf> {
    Some(Path::new(env.get("HOME")?).join(PREFIX))
}

impl Profile {
    /// This is known only while the agent has its usual program.
    fn source(&self) -> Option<Source> {
        let program = &self.config.acp[0];
        let listed = registry::listed(&self.name).filter(|listed| listed.acp.split(' ').next() == Some(program));
        let recipe = self.recipe.filter(|recipe| recipe.acp[0] == program);
        listed.map(|listed| listed.source).or(recipe.map(|recipe| Source::Npm(recipe.package)))
    }

    pub fn is_installed(&self, env: &Env) -> bool {
        find_program(&self.config.acp[0], env).is_some()
    }

    /// A command or an address, for a person to follow.
    pub fn how_to_install(&self) -> Option<String> {
        Some(match self.source()? {
            Source::Npm(package) => format!("npm install -g {package}"),
            Source::Page(address) => address.into(),
        })
    }

    /// What `ws` can run to install it.
    pub fn install_command(&self, env: &Env) -> Option<Vec<String>> {
        let Source::Npm(package) = self.source()? else { return None };
        let npm = find_program("npm", env)?;
        let prefix = prefix(env)?.display().to_string();
        Some(vec![npm, "install".into(), "--global".into(), "--prefix".into(), prefix, package.into()])
    }

    pub fn check_installed(&self, env: &Env) -> Result<()> {
        let fix = match self.source() {
            Some(Source::Npm(package)) => format!("`npm install -g {package}` installs it"),
            Some(Source::Page(address)) => format!("{address} says how to install it"),
            None => format!("check agents.{}.acp in the config", self.name),
        };
        ensure!(self.is_installed(env), "{} is not on the PATH; {fix}", self.config.acp[0]);
        Ok(())
    }
}

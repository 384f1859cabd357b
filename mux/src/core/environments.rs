//! A session's environment variables: kept in a private file outside the log, and handed to its terminals.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use ws_agent::outside::shim;
use ws_log::SessionId;
use ws_sys::System;
use ws_sys::files::private_folder;
use ws_sys::paths::Canonical;

use crate::config::{Config, Stamps, telegram};
use crate::logged::Logged;
use crate::paths::Paths;
use ws_api::{Env, VERSION};

/// The first argument that makes `ws` run an agent's own interface and watch it.
pub const SEATED: &str = "__seated";
/// The cache starts over past this many files, so that finished sessions cost no memory.
const MAX_CACHED: usize = 128;

/// These describe the terminal that the client was in, not the one that a command gets.
const OUTER_TERMINAL: &[&str] = &[
    "TMUX",
    "TMUX_PANE",
    "STY",
    "WINDOW",
    "ZELLIJ",
    "ZELLIJ_SESSION_NAME",
    "ZELLIJ_PANE_ID",
    "COLUMNS",
    "LINES",
    "TERMCAP",
    "KITTY_WINDOW_ID",
    "WEZTERM_PANE",
    "VTE_VERSION",
    "ITERM_SESSION_ID",
    "TERM_SESSION_ID",
    "LC_TERMINAL",
    "OLDPWD",
];

struct Cached {
    stamps: Stamps,
    env: Arc<Env>,
}

/// The environment files of sessions and schedules. Each is read again only when it has changed.
pub struct Environments {
    paths: Paths,
    cache: Mutex<HashMap<PathBuf, Cached>>,
}

impl Environments {
    pub(super) fn new(paths: Paths) -> Self {
        Self { paths, cache: Mutex::default() }
    }

    /// `owner` is a session or a schedule.
    pub fn write(&self, owner: impl Display, env: &Env) -> Result<()> {
        let path = self.paths.environment(owner);
        private_folder(path.parent().unwrap_or(&path))?;
        ws_sys::files::write_atomically(&path, &serde_json::to_vec(env)?).context("cannot save the environment")
    }

    /// Writes a session's file, and points its terminals at the SSH agent that `env` names.
    pub fn save(&self, session: SessionId, env: &Env) -> Result<()> {
        self.write(session, env)?;
        if let Some(socket) = env.get("SSH_AUTH_SOCK") {
            self.link_ssh_agent(session, Path::new(socket));
        }
        Ok(())
    }

    pub fn load(&self, owner: impl Display + Copy) -> Result<Arc<Env>> {
        let path = self.paths.environment(owner);
        let stamps = Stamps::of([&path, &telegram::bot_file(&self.paths)]);
        let mut cache = self.cache.lock();
        if let Some(cached) = cache.get(&path)
            && cached.stamps.still_hold(&stamps)
        {
            return Ok(cached.env.clone());
        }
        // The parser's message could quote a value.
        let env: Option<Env> = fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let mut env = env.with_context(|| {
            format!("the environment of {owner} is gone; `ws run --resume {owner}` gives it a new one")
        })?;
        // Whoever has the bot's token can read the person's messages, and write to them as ws.
        if let Some(token) = telegram::bot_token(&self.paths) {
            env.retain(|_, value| !value.contains(&token));
        }
        let env = Arc::new(env);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(path, Cached { stamps, env: env.clone() });
        Ok(env)
    }

    pub fn forget(&self, session: SessionId) {
        let path = self.paths.environment(session);
        self.cache.lock().remove(&path);
        ws_sys::files::remove_tree(&path).or_warn("a session's environment was not deleted");
        ws_sys::files::remove_tree(&self.paths.ssh_agent(session)).or_warn("a session's SSH link was not deleted");
    }

    /// Running shells know only the link, so pointing it elsewhere reaches them too.
    pub fn link_ssh_agent(&self, session: SessionId, socket: &Path) {
        // There, an agent has a pipe whose name stays the same.
        if System::is_windows() {
            return;
        }
        // A client inside a pane has such a link itself.
        let Ok(socket) = socket.canonical() else { return };
        self.replace_link(&self.paths.ssh_agent(session), &socket).or_warn("the SSH agent was not linked");
    }

    fn replace_link(&self, link: &Path, target: &Path) -> std::io::Result<()> {
        let fresh = link.with_extension("new");
        ws_sys::files::remove_tree(&fresh)?;
        private_folder(self.paths.sockets())?;
        ws_sys::files::symlink(target, &fresh)?;
        fs::rename(fresh, link)
    }

    /// The variables of a terminal that a person opens.
    pub fn for_person(&self, session: SessionId) -> Result<Env> {
        let mut env = Env::clone(&*self.load(session)?);
        env.retain(|name, value| {
            // A client in one of our shells passes on the functions that we defined there.
            let is_our_function = name.starts_with("BASH_FUNC_") && value.contains(SEATED);
            !OUTER_TERMINAL.contains(&name.as_str()) && name != shim::IN_PANE && !is_our_function
        });
        let link = self.paths.ssh_agent(session);
        if !System::is_windows() && (env.contains_key("SSH_AUTH_SOCK") || link.is_symlink()) {
            env.insert("SSH_AUTH_SOCK".into(), link.display().to_string());
        }
        if env.contains_key("WS_HOME") {
            env.insert("WS_HOME".into(), self.paths.state.display().to_string());
        }
        let own = [
            ("TERM", "xterm-256color"),
            ("COLORTERM", "truecolor"),
            ("TERM_PROGRAM", "ws"),
            ("TERM_PROGRAM_VERSION", VERSION),
        ];
        env.extend(own.map(|(name, value)| (name.into(), value.into())));
        env.insert("WS_SESSION".into(), session.to_string());
        Ok(env)
    }

    /// The variables of an agent's command, which has no key to a model.
    pub fn for_agent(&self, session: SessionId, config: &Config) -> Result<Env> {
        let mut env = self.for_person(session)?;
        for name in config.key_variables(&env) {
            if config.sandbox.env.iter().all(|passed| passed != name) {
                env.remove(name);
            }
        }
        if System::is_windows() {
            // Otherwise `cmd` would run a project's own git.bat for a `git` that a rule allows.
            env.insert("NODEFAULTCURRENTDIRECTORYINEXEPATH".into(), "1".into());
        }
        for (name, value) in shim::NO_PAGERS.iter().chain(shim::NO_EDITORS) {
            env.insert(name.to_string(), value.to_string());
        }
        Ok(env)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_or_deleted_file_is_noticed_at_once() {
        let home = tempfile::tempdir().unwrap();
        let environments = Environments::new(Paths::new(home.path().into(), home.path().into()));
        for value in ["one", "two"] {
            environments.save(SessionId(1), &[("NAME".into(), value.into())].into()).unwrap();
            assert_eq!(environments.load(SessionId(1)).unwrap()["NAME"], value);
        }
        environments.forget(SessionId(1));
        assert!(environments.load(SessionId(1)).is_err());
    }
}

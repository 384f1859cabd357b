//! A session's environment variables: kept in a private file outside the log, and handed to its terminals.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ws_agent::SessionId;
use ws_agent::outside::shim;
use ws_pty::doorbell::private_folder;

use super::shells;

use crate::config::Config;
use crate::models::key_variables;
use crate::paths::Paths;
use crate::protocol::{Env, VERSION};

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

/// For a session or a schedule.
pub fn keep(paths: &Paths, owner: impl Display, env: &Env) -> Result<()> {
    let path = paths.environment(owner);
    private_folder(path.parent().unwrap_or(&path))?;
    ws_pty::write_atomically(&path, &serde_json::to_vec(env)?).context("cannot save the environment")
}

pub fn save(paths: &Paths, session: SessionId, env: &Env) -> Result<()> {
    keep(paths, session, env)?;
    if let Some(socket) = env.get("SSH_AUTH_SOCK") {
        link_ssh_agent(paths, session, Path::new(socket));
    }
    Ok(())
}

pub fn load(paths: &Paths, session: impl Display + Copy) -> Result<Env> {
    let json = fs::read(paths.environment(session)).ok();
    let damaged = || format!("the environment of {session} is gone; `ws run --resume {session}` gives it a new one");
    json.and_then(|json| serde_json::from_slice(&json).ok()).with_context(damaged)
}

pub fn forget(paths: &Paths, session: SessionId) {
    _ = ws_pty::remove_tree(&paths.scratch(session));
    _ = fs::remove_file(paths.environment(session));
    _ = fs::remove_file(paths.ssh_agent(session));
}

/// Running shells know only the link, so pointing it elsewhere reaches them too.
pub fn link_ssh_agent(paths: &Paths, session: SessionId, socket: &Path) {
    let link = paths.ssh_agent(session);
    // A client inside a pane has such a link itself.
    let Ok(socket) = socket.canonicalize() else { return };
    let fresh = link.with_extension("new");
    _ = fs::remove_file(&fresh);
    _ = private_folder(paths.sockets())
        .and_then(|()| std::os::unix::fs::symlink(socket, &fresh))
        .and_then(|()| fs::rename(fresh, link));
}

pub fn for_person(paths: &Paths, session: SessionId) -> Result<Env> {
    let mut env = load(paths, session)?;
    env.retain(|name, value| {
        !OUTER_TERMINAL.contains(&name.as_str()) && name != shim::IN_PANE && !shells::is_ours(name, value)
    });
    let link = paths.ssh_agent(session);
    if env.contains_key("SSH_AUTH_SOCK") || link.is_symlink() {
        env.insert("SSH_AUTH_SOCK".into(), link.display().to_string());
    }
    if env.contains_key("WS_HOME") {
        env.insert("WS_HOME".into(), paths.state.display().to_string());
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

pub fn for_agent(paths: &Paths, session: SessionId, config: &Config) -> Result<Env> {
    let mut env = for_person(paths, session)?;
    for name in key_variables(config).filter(|name| config.sandbox.env.iter().all(|passed| passed != name)) {
        env.remove(name);
    }
    env.extend(
        shim::NO_PAGERS.iter().chain(shim::NO_EDITORS).map(|(name, value)| (name.to_string(), value.to_string())),
    );
    Ok(env)
}

pub fn persons_shell(env: &Env) -> String {
    env.get("SHELL").filter(|shell| Path::new(shell).is_file()).map_or("/bin/sh", String::as_str).into()
}

/// Models write bash, whatever shell the person prefers.
pub fn agents_shell(env: &Env) -> String {
    which::which_in("bash", env.get("PATH"), "/").map_or("/bin/sh".into(), |path| path.display().to_string())
}

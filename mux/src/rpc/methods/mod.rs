//! A handler for each method of the table, in a file for each subject, and what they share.

mod changes;
mod devices;
mod mcp_servers;
mod messages;
mod models;
mod outside;
mod plugins;
mod projects;
mod pull_requests;
mod queue;
mod reports;
mod server;
mod sessions;
mod telegram;
mod terminals;
mod workflows;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ws_api::table::Failure;
use ws_api::{Env, Location, Name, NewSession, Scope, SessionId};
use ws_client::Origin;

use super::Service;
use super::caller::Caller;
use super::connection::Shared;
use super::errors::invalid;
use crate::sessions::Target;
use crate::subjects::Subjects;

/// With no session of the project to go by, these are all that a new one takes from another project's.
const LOGIN_VARIABLES: &[&str] = &["HOME", "PATH", "SHELL", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", ws_pty::UMASK];

/// All that one call has to work with.
pub struct Context {
    pub service: Arc<Service>,
    subjects: Arc<Subjects>,
    /// The caller, with the scopes that it had when the call came.
    pub caller: Caller,
    connection: Arc<Shared>,
}

impl Failure for Context {
    type Error = anyhow::Error;
}

fn timeout(seconds: Option<f64>) -> Result<Duration> {
    let Some(seconds) = seconds else { return Ok(Duration::MAX) };
    Ok(Duration::try_from_secs_f64(seconds).map_err(|_| invalid("timeout_seconds has to be a number of seconds"))?)
}

impl Context {
    pub fn new(service: Arc<Service>, connection: Arc<Shared>) -> Self {
        let caller = connection.caller.lock().clone();
        Self { subjects: service.subjects.clone(), service, caller, connection }
    }

    /// An agent by its id, or a session by its name.
    fn agent(&self, name: &Name) -> Result<SessionId> {
        self.subjects.core.find(name)
    }

    /// For a sub-agent, this is the session that it works in.
    fn session(&self, name: &Name) -> Result<SessionId> {
        self.subjects.core.find_root(name)
    }

    fn optional_session(&self, name: Option<&Name>) -> Result<Option<SessionId>> {
        name.map(|name| self.session(name)).transpose()
    }

    /// The folder that a call means, with the variables that a session there would get.
    fn origin(&self, cwd: Option<PathBuf>) -> Result<Origin> {
        let mut cwd = self.caller.folder(cwd)?;
        if self.caller.is_narrowed() {
            cwd = self.subjects.core.known_folder(&cwd)?;
        }
        Ok(Origin { env: self.variables(Some(&cwd))?, cwd })
    }

    /// The caller's own, or else those last seen in the project of `folder`.
    fn variables(&self, folder: Option<&Path>) -> Result<Env> {
        if let Some(own) = &self.caller.variables {
            return Ok(Env::clone(own));
        }
        let core = &self.subjects.core;
        if folder.is_some()
            && let Some(session) = core.last_changed_session(folder)?
        {
            return Ok(Env::clone(&*core.env(session)?));
        }
        let none_known = || invalid("ws has seen no variables yet; give them to initialize, or run ws once");
        let mut env = Env::clone(&*core.env(core.last_changed_session(None)?.ok_or_else(none_known)?)?);
        env.retain(|name, _| {
            LOGIN_VARIABLES.iter().chain(ws_sys::processes::SYSTEM_VARIABLES).any(|kept| kept == name)
        });
        Ok(env)
    }

    fn origin_at(&self, location: Location) -> Result<Origin> {
        let Some(name) = location.session else { return self.origin(location.cwd) };
        let agent = self.agent(&name)?;
        let place = self.subjects.core.place(agent)?;
        // A worktree has the settings and the trust of the project that it came from.
        let cwd = match place.worktree {
            Some(worktree) => worktree.repository,
            None => place.cwd,
        };
        Ok(Origin { cwd, env: Env::clone(&*self.subjects.core.env(agent)?) })
    }

    /// Refuses a new session that would be allowed more than the config's defaults, unless the caller may loosen them.
    fn target(&self, target: ws_api::Target) -> Result<Target> {
        let NewSession { cwd, options } = match target {
            ws_api::Target::Existing(name) => return Ok(Target::Existing(self.agent(&name)?)),
            ws_api::Target::New(new) => new,
        };
        let origin = self.origin(cwd)?;
        if !self.caller.has(Scope::Admin) {
            let usual = self.subjects.sessions.defaults(&origin, None)?.settings;
            for attempt in options.attempts() {
                let agents_own = self.subjects.sessions.defaults(&origin, attempt.agent.as_deref())?.settings;
                self.caller.require_for_change(&usual, &attempt.over(agents_own))?;
            }
            // The one uses the person's login, and the other lets an agent move a branch of theirs.
            if options.pull_request.is_some() || options.branch.is_some() {
                self.caller.require(Scope::Admin, "naming a pull request or a branch")?;
            }
        }
        Ok(Target::New(origin, options))
    }
}

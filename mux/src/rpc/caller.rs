//! Who is calling on a connection, and what they may do.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use ws_api::device::DeviceId;
use ws_api::server::Initialize;
use ws_api::{Env, Environment, Error, ErrorCode, Permissions, Scope, Settings};

use super::errors::invalid;
use crate::gateways::Visitor;

const MAX_NAME_CHARS: usize = 64;

#[derive(Clone)]
pub struct Caller {
    /// The client that opened the connection.
    first_name: String,
    /// The client that it has since handed the connection to, as `ws api` does.
    later_name: Option<String>,
    scopes: BTreeSet<Scope>,
    /// It has to keep to the projects that the server knows.
    is_narrowed: bool,
    pub device: Option<DeviceId>,
    pub cwd: Option<PathBuf>,
    pub variables: Option<Arc<Env>>,
}

impl Caller {
    /// Only the person can reach the socket, so a connection starts with every scope.
    pub fn on_socket() -> Self {
        Self {
            first_name: String::new(),
            later_name: None,
            scopes: Scope::ALL.into(),
            is_narrowed: false,
            device: None,
            cwd: None,
            variables: None,
        }
    }

    /// It counts as initialized from the start.
    pub fn visiting(visitor: Visitor) -> Self {
        let Visitor { name, scopes, device } = visitor;
        Self { first_name: name, scopes: scopes.into_iter().collect(), is_narrowed: true, device, ..Self::on_socket() }
    }

    pub fn is_narrowed(&self) -> bool {
        self.is_narrowed
    }

    /// A visitor always is, which keeps the calls that have no scopes from it.
    pub fn is_initialized(&self) -> bool {
        self.is_narrowed || !self.first_name.is_empty()
    }

    /// The caller that it becomes. That never has more than this one.
    pub fn initialized(&self, params: Initialize) -> Result<Self, Error> {
        let name: String = params.client.trim().chars().filter(|it| !it.is_control()).take(MAX_NAME_CHARS).collect();
        if name.is_empty() {
            return Err(invalid("initialize: client has to be a name"));
        }
        if params.token.is_some() {
            return Err(invalid("initialize: a token goes only in the first call on a WebSocket"));
        }
        let mut caller = self.clone();
        if caller.is_initialized() {
            caller.later_name = Some(name);
        } else {
            caller.first_name = name;
        }
        caller.is_narrowed |= params.known_projects_only;
        if let Some(variables) = params.variables {
            // A variable such as PATH or BASH_ENV chooses what runs.
            self.require(Scope::Admin, "giving variables")?;
            caller.variables = Some(variables.into());
        }
        if let Some(cwd) = params.cwd {
            caller.cwd = Some(self.folder(Some(cwd))?);
        }
        if let Some(kept) = params.scopes {
            caller.scopes.retain(|scope| kept.contains(scope));
        }
        Ok(caller)
    }

    /// As the audit shows it.
    pub fn name(&self) -> String {
        match &self.later_name {
            Some(later) => format!("{later}, through {}", self.first_name),
            None => self.first_name.clone(),
        }
    }

    pub fn scopes(&self) -> Vec<Scope> {
        self.scopes.iter().copied().collect()
    }

    pub fn has(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope)
    }

    /// `deed` is the subject of the refusal's sentence.
    pub fn require(&self, scope: Scope, deed: &str) -> Result<(), Error> {
        if self.has(scope) {
            return Ok(());
        }
        Err(Error::new(ErrorCode::Forbidden, format!("{deed} needs the {scope} scope")))
    }

    /// Refuses settings that let an agent do more than `before` did, unless the caller may loosen them.
    pub fn require_for_change(&self, before: &Settings, after: &Settings) -> Result<(), Error> {
        if allows_more(before, after) {
            self.require(Scope::Admin, "a setting that allows more")?;
        }
        Ok(())
    }

    /// The folder that a call means. A relative one starts from the connection's.
    pub fn folder(&self, named: Option<PathBuf>) -> Result<PathBuf, Error> {
        match (named, &self.cwd) {
            (Some(named), _) if named.is_absolute() => Ok(named),
            (Some(named), Some(own)) => Ok(own.join(named)),
            (None, Some(own)) => Ok(own.clone()),
            (_, None) => Err(invalid("this connection has no folder, so cwd has to be an absolute path")),
        }
    }
}

fn allows_more(before: &Settings, after: &Settings) -> bool {
    let strictness = |settings: &Settings| match settings.permissions {
        Permissions::AcceptAll => 0,
        Permissions::Auto => 1,
        Permissions::Manual => 2,
        Permissions::Plan => 3,
    };
    // A container and the sandbox each reach things that the other does not.
    let is_as_confined = after.environment == before.environment
        || (before.environment == Environment::Host && after.environment == Environment::Sandbox);
    // A check runs without asking.
    let has_new_check = after.check.is_some() && after.check != before.check;
    strictness(after) < strictness(before)
        || (before.is_read_only() && !after.is_read_only())
        || !is_as_confined
        || has_new_check
}

#[cfg(test)]
mod tests {
    use ws_api::Mode;

    use super::*;

    fn with_scopes(caller: &Caller, scopes: &[Scope]) -> Caller {
        let params = Initialize { client: "bot".into(), scopes: Some(scopes.into()), ..Initialize::default() };
        caller.initialized(params).unwrap()
    }

    #[test]
    fn scopes_that_were_given_up_never_come_back() {
        let narrowed = with_scopes(&Caller::on_socket(), &[Scope::Read]);
        assert_eq!(with_scopes(&narrowed, &Scope::ALL).scopes(), [Scope::Read]);
        let with_variables = Initialize { client: "bot".into(), variables: Some(Env::new()), ..Initialize::default() };
        assert_eq!(narrowed.initialized(with_variables).err().map(|error| error.code), Some(ErrorCode::Forbidden));
    }

    #[test]
    fn only_a_change_that_allows_more_counts_as_loosening() {
        let usual = Settings::default();
        let on_host = Settings { environment: Environment::Host, ..usual.clone() };
        let planning = Settings { mode: Mode::Plan, ..usual.clone() };
        let manual = Settings { permissions: Permissions::Manual, ..usual.clone() };
        let checked = Settings { check: Some("make".into()), ..usual.clone() };
        for (strict, loose) in [(&usual, &on_host), (&planning, &usual), (&manual, &usual), (&usual, &checked)] {
            assert!(allows_more(strict, loose) && !allows_more(loose, strict), "{strict:?} and {loose:?}");
        }
        assert!(!allows_more(&usual, &Settings { model: Some("a/b".into()), fast: true, ..usual.clone() }));
    }
}

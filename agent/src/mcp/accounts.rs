//! Signing in to and out of the pool's servers. A sign-in is for an address, in every session.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use reqwest::Url;
use tokio::task::JoinHandle;

use super::remote::Remote;
use super::sign_in::Attempt;
use super::web::body_of;
use super::{Definition, Pool, Server, Transport};

/// The sign-ins that wait for a browser, by their server's address.
#[derive(Default)]
pub(super) struct SignIns(Mutex<HashMap<Url, Waiting>>);

struct Waiting {
    callback: Url,
    task: JoinHandle<()>,
}

impl SignIns {
    /// Returns once its port is free again.
    async fn cancel(&self, server: &Url) {
        let Some(waiting) = self.0.lock().remove(server) else { return };
        waiting.task.abort();
        if waiting.task.await.is_err_and(|error| error.is_panic()) {
            tracing::warn!("a sign-in to an MCP server ended in a panic");
        }
    }
}

impl Pool {
    fn remote_for_sign_in(&self, definition: &Definition) -> Result<Remote> {
        let name = &definition.name;
        let remote = self.remote_of(definition).with_context(|| format!("cannot sign in to {name}"))?;
        remote.with_context(|| format!("{name} is a program on this machine, and has no sign-in"))
    }

    /// Gives the page to open. When the sign-in has ended, `tell` gets a sentence about how it went.
    pub async fn begin_sign_in(
        self: &Arc<Self>,
        server: &Arc<Server>,
        tell: impl FnOnce(String) + Send + 'static,
    ) -> Result<String> {
        let name = &server.definition.name;
        let (Some(remote), Transport::Http { oauth, .. }) = (&server.remote, &server.definition.transport) else {
            self.remote_for_sign_in(&server.definition)?;
            bail!("cannot sign in to {name}");
        };
        ensure!(!remote.has_own_authorization(), "{name} has an Authorization of its own; take that out to sign in");
        // Its refusal says where to sign in, and for what.
        server.settled().await;
        self.sign_ins.cancel(&remote.url).await;
        let earlier_scopes = self.logins.get(&remote.url)?.map(|login| login.registration.scopes).unwrap_or_default();
        let attempt = Attempt::begin(remote, oauth, earlier_scopes).await;
        let attempt = attempt
            .map_err(|error| anyhow!("cannot sign in to {name}: {}", server.without_secrets(format!("{error:#}"))))?;

        let page = attempt.page.to_string();
        let callback = attempt.callback.clone();
        let task = tokio::spawn(self.clone().finish_sign_in(server.clone(), remote.url.clone(), attempt, tell));
        if let Some(other) = self.sign_ins.0.lock().insert(remote.url.clone(), Waiting { callback, task }) {
            other.task.abort();
        }
        Ok(page)
    }

    async fn finish_sign_in(
        self: Arc<Self>,
        server: Arc<Server>,
        url: Url,
        attempt: Attempt,
        tell: impl FnOnce(String),
    ) {
        let name = &server.definition.name;
        let failed = |error: anyhow::Error| server.without_secrets(format!("The sign-in to {name} failed: {error:#}"));
        let visit = match attempt.await_browser().await {
            Ok(visit) => visit,
            Err(error) => return tell(failed(error)),
        };
        let words = match attempt.redeem(&visit).await.and_then(|login| self.logins.set(&url, Some(login))) {
            Ok(()) => {
                self.end_those_at(&url).await;
                format!("You are signed in to {name}")
            }
            Err(error) => failed(error),
        };
        tell(words.clone());
        visit.answer(&words).await;
    }

    /// Ends a sign-in whose browser is on another machine, with the address that it could not open.
    pub async fn finish_sign_in_with(&self, definition: &Definition, address: &str) -> Result<String> {
        let name = &definition.name;
        let remote = self.remote_for_sign_in(definition)?;
        let callback = match self.sign_ins.0.lock().get(&remote.url) {
            Some(waiting) if !waiting.task.is_finished() => Some(waiting.callback.clone()),
            _ => None,
        };
        let mut callback = callback.with_context(|| format!("no sign-in is waiting; /mcp login {name} begins one"))?;
        let pasted = Url::parse(address).ok().filter(|url| url.path() == callback.path() && url.query().is_some());
        let pasted = pasted.with_context(|| format!("the browser's last address starts with {callback}?"))?;
        callback.set_query(pasted.query());
        let page = remote.web.send_once(reqwest::Request::new(reqwest::Method::GET, callback)).await?;
        Ok(String::from_utf8_lossy(&body_of(page).await?).trim().into())
    }

    /// Forgets a server's tokens, and gives a sentence about it.
    pub async fn sign_out(&self, definition: &Definition) -> Result<String> {
        let name = &definition.name;
        let remote = self.remote_for_sign_in(definition)?;
        self.sign_ins.cancel(&remote.url).await;
        let login = self.logins.get(&remote.url)?.with_context(|| format!("you are not signed in to {name}"))?;
        self.logins.set(&remote.url, None)?;
        self.end_those_at(&remote.url).await;
        Ok(match login.revoke(&remote.web).await {
            Ok(()) => format!("You are signed out of {name}"),
            Err(error) => format!("ws has forgotten your sign-in to {name}, but could not revoke it: {error:#}"),
        })
    }

    pub fn is_signed_in(&self, server: &Server) -> bool {
        let Some(remote) = server.remote.as_ref().filter(|remote| !remote.has_own_authorization()) else {
            return false;
        };
        self.logins.get(&remote.url).is_ok_and(|login| login.is_some())
    }

    /// Whether any sign-in waits for a browser.
    pub fn awaits_browser(&self) -> bool {
        self.sign_ins.0.lock().values().any(|waiting| !waiting.task.is_finished())
    }
}

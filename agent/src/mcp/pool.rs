//! The MCP servers that run. Sessions in one folder share a server, so switching between them starts nothing new.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use ws_log::SessionId;

use super::accounts::SignIns;
use super::logins::Logins;
use super::remote::Remote;
use super::web::Web;
use super::{Definition, Server, State, Transport};
use crate::provider::Clients;

pub struct Pool {
    running: Mutex<Vec<Pooled>>,
    clients: Arc<Clients>,
    pub(super) logins: Arc<Logins>,
    pub(super) sign_ins: SignIns,
}

struct Pooled {
    server: Arc<Server>,
    users: BTreeSet<SessionId>,
}

impl Pool {
    pub fn new(clients: Arc<Clients>, logins_file: PathBuf) -> Self {
        let logins = Arc::new(Logins::new(logins_file));
        Self { running: Mutex::default(), clients, logins, sign_ins: SignIns::default() }
    }

    /// The servers of a session, started where need be. A session that is new to a server does not inherit its failure.
    pub fn get(&self, session: SessionId, definitions: Vec<Definition>) -> Vec<Arc<Server>> {
        let mut running = self.running.lock();
        running.retain(|pooled| !matches!(pooled.server.state(), State::Retired));
        let mut servers = Vec::new();
        for definition in definitions {
            if let Some(pooled) = running.iter_mut().find(|pooled| pooled.server.definition == definition) {
                if pooled.users.insert(session) && pooled.server.is_worth_another_try() {
                    pooled.server.begin_ending();
                    pooled.server = self.start(definition);
                }
                pooled.server.touch();
                servers.push(pooled.server.clone());
            } else {
                let server = self.start(definition);
                running.push(Pooled { server: server.clone(), users: BTreeSet::from([session]) });
                servers.push(server);
            }
        }
        servers
    }

    fn start(&self, definition: Definition) -> Arc<Server> {
        let remote = self.remote_of(&definition);
        Server::start(definition, remote)
    }

    /// Those of these servers that have been started already.
    pub fn started(&self, definitions: &[Definition]) -> Vec<Arc<Server>> {
        let running = self.running.lock();
        let servers = running.iter().map(|pooled| &pooled.server);
        servers.filter(|server| definitions.contains(&server.definition)).cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.running.lock().is_empty()
    }

    /// Gives `None` for a server that is a program.
    pub(super) fn remote_of(&self, definition: &Definition) -> Result<Option<Remote>> {
        let Transport::Http { url, headers, .. } = &definition.transport else { return Ok(None) };
        let web = Web::new(self.clients.clone(), &definition.inherited);
        Remote::new(url, headers, web, self.logins.clone()).map(Some)
    }

    /// Takes a session off its servers, and ends those that no other session uses.
    pub async fn release(&self, session: SessionId) {
        for pooled in self.running.lock().iter_mut() {
            pooled.users.remove(&session);
        }
        self.end(|pooled| pooled.users.is_empty()).await;
    }

    /// Ends all the servers that a session uses, or with no session all that run.
    pub async fn end_all(&self, session: Option<SessionId>) {
        self.end(|pooled| session.is_none_or(|session| pooled.users.contains(&session))).await;
    }

    /// Ends the connections to an address, in every session.
    pub(super) async fn end_those_at(&self, url: &url::Url) {
        self.end(|pooled| pooled.server.remote.as_ref().is_some_and(|remote| remote.url == *url)).await;
    }

    async fn end(&self, is_meant: impl Fn(&Pooled) -> bool) {
        let ending: Vec<_> = self.running.lock().extract_if(.., |pooled| is_meant(pooled)).collect();
        futures_util::future::join_all(ending.iter().map(|pooled| pooled.server.end())).await;
    }
}

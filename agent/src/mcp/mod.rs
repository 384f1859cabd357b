//! MCP servers: where they are defined, and the pool of those that run.
//!
//! Sessions in one folder share a server, so switching between them starts nothing new.

mod definition;
mod process;
mod server;

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use ws_log::SessionId;

pub use self::definition::{Definition, Transport};
pub(crate) use self::server::plain_name;
pub use self::server::{Server, State, Tool};
pub use crate::library::MCP_FILE as PROJECT_FILE;
use crate::provider::Clients;

/// What the names of their tools start with, for a model.
pub const PREFIX: &str = "mcp__";

/// The MCP servers that run.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Pooled>>);

struct Pooled {
    server: Arc<Server>,
    users: BTreeSet<SessionId>,
}

impl Pool {
    /// The servers of a session, started where need be.
    pub fn get(&self, session: SessionId, definitions: Vec<Definition>, clients: &Clients) -> Vec<Arc<Server>> {
        let mut running = self.0.lock();
        running.retain(|pooled| !matches!(pooled.server.state(), State::Retired));
        let mut servers = Vec::new();
        for definition in definitions {
            if let Some(pooled) = running.iter_mut().find(|pooled| pooled.server.definition == definition) {
                pooled.users.insert(session);
                pooled.server.touch();
                servers.push(pooled.server.clone());
            } else {
                let server = Server::start(definition, clients);
                running.push(Pooled { server: server.clone(), users: BTreeSet::from([session]) });
                servers.push(server);
            }
        }
        servers
    }

    /// Takes a session off its servers, and ends those that no other session uses.
    pub async fn release(&self, session: SessionId) {
        for pooled in self.0.lock().iter_mut() {
            pooled.users.remove(&session);
        }
        self.end(BTreeSet::is_empty).await;
    }

    /// Ends all the servers that a session uses, or with no session all that run.
    pub async fn end_all(&self, session: Option<SessionId>) {
        self.end(|users| session.is_none_or(|session| users.contains(&session))).await;
    }

    async fn end(&self, is_meant: impl Fn(&BTreeSet<SessionId>) -> bool) {
        let ending: Vec<_> = self.0.lock().extract_if(.., |pooled| is_meant(&pooled.users)).collect();
        futures_util::future::join_all(ending.iter().map(|pooled| pooled.server.end())).await;
    }
}

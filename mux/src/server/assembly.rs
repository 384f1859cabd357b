//! Putting the subjects together. Every way in which a low one reaches a high one is in this file.

use std::sync::{Arc, Weak};

use anyhow::Result;
use async_trait::async_trait;
use tokio::io::DuplexStream;
use ws_agent::library::Manual;
use ws_agent::provider::Clients;
use ws_log::SessionId;
use ws_log::event::AgentKind;
use ws_pty::relay::Caller;

use crate::access::Access;
use crate::agents::Agents;
use crate::changes::Changes;
use crate::checkouts::Checkouts;
use crate::commands::{self, Invocation};
use crate::core::{Commit, Core, Watcher};
use crate::gateways::{ApiServer, Gateways, PageFiles, Visitor};
use crate::mcp::McpServers;
use crate::models::Models;
use crate::notify::Notifier;
use crate::outside::{LinkRunner, OutsideAgents};
use crate::paths::Paths;
use crate::pull_requests::PullRequests;
use crate::queue::{CommandRunner, Queue};
use crate::reports::Reports;
use crate::rpc::{Service, connection};
use crate::runner::Runner;
use crate::sandboxes::Sandboxes;
use crate::sessions::{AgentHosts, Sessions, Views};
use crate::store::Store;
use crate::subjects::Subjects;
use crate::terminals::{DoorHandler, Doors, Terminals};

pub struct Assembly {
    pub subjects: Arc<Subjects>,
    pub service: Arc<Service>,
    access: Arc<Access>,
}

impl Assembly {
    pub fn new(paths: Paths, store: Store, manual: Manual, page: PageFiles) -> Result<Arc<Self>> {
        let reader = store.reader()?;
        Ok(Arc::new_cyclic(|this: &Weak<Self>| {
            let core = Core::new(paths, store, reader, manual, this.clone());
            let http = Arc::new(Clients::default());
            let models = Models::new(core.clone(), http.clone());
            let mcp = McpServers::new(core.clone(), http.clone());
            let terminals = Terminals::new(core.clone());
            let doors = Doors::new(core.clone(), this.clone());
            let access = Access::new(core.clone());
            let checkouts = Checkouts::new(core.clone(), access.clone());
            let sandboxes =
                Sandboxes::new(core.clone(), terminals.clone(), doors.clone(), access.clone(), checkouts.clone());
            let changes =
                Changes::new(core.clone(), terminals.clone(), checkouts.clone(), sandboxes.clone(), access.clone());
            let outside = OutsideAgents::new(
                core.clone(),
                terminals.clone(),
                doors,
                access.clone(),
                checkouts.clone(),
                sandboxes.clone(),
                this.clone(),
            );
            let agents =
                Agents::new(core.clone(), terminals.clone(), access.clone(), checkouts.clone(), outside.clone());
            let sessions = Arc::new(Sessions {
                core: core.clone(),
                models: models.clone(),
                mcp: mcp.clone(),
                terminals: terminals.clone(),
                checkouts: checkouts.clone(),
                sandboxes: sandboxes.clone(),
                changes: changes.clone(),
                outside: outside.clone(),
                agents: agents.clone(),
                hosts: this.clone(),
                lines: Default::default(),
            });
            let views = Views::new(core.clone(), sandboxes.clone());
            let pull_requests = PullRequests::new(sessions.clone());
            let queue = Queue::new(sessions.clone(), views.clone(), this.clone());
            let runner = Runner::new(http.clone(), sessions.clone(), queue.clone());
            let reports = Reports::new(sessions.clone(), views.clone(), runner.clone());
            let notifier = Notifier::new(core.clone(), http.clone(), views.clone());
            let gateways = Gateways::new(core.clone(), http, this.clone(), page);
            let subjects = Arc::new(Subjects {
                core,
                models,
                mcp,
                terminals,
                checkouts,
                sandboxes,
                changes,
                outside,
                agents,
                sessions,
                views,
                pull_requests,
                queue,
                runner,
                reports,
                notifier,
                gateways,
            });
            Self { service: Service::new(subjects.clone()), subjects, access }
        }))
    }

    /// Loads the store, finds the keepers and holders again, and takes up the work that was open.
    pub fn start(&self) -> Result<()> {
        let subjects = &self.subjects;
        subjects.core.load()?;
        // Reading it now gives a good version to fall back on. A mistake has logged itself, and is for requests to report.
        drop(subjects.core.configs.get(None));
        subjects.notifier.start();
        subjects.terminals.start();
        subjects.sandboxes.start();
        self.access.recover();
        // The records of changes have to see the turns as the last server left them, so this comes before any goes on.
        for removal in subjects.changes.recover() {
            tokio::spawn(subjects.sessions.clone().finish_removal(removal));
        }
        subjects.outside.recover();
        subjects.runner.resume_turns();
        subjects.queue.start();
        subjects.pull_requests.start();
        subjects.gateways.start();
        tokio::spawn(crate::archiver::keep_archiving(subjects.clone()));
        Ok(())
    }

    /// Whether leaving now would cut any work short.
    pub fn is_busy(&self) -> bool {
        let subjects = &self.subjects;
        subjects.runner.is_busy()
            || subjects.core.has_open_terminals()
            || subjects.notifier.is_busy()
            || subjects.checkouts.is_busy()
            || subjects.outside.is_busy()
            || subjects.mcp.is_busy()
            || subjects.queue.is_busy()
            || subjects.pull_requests.is_busy()
            || subjects.gateways.is_busy()
    }
}

impl Watcher for Assembly {
    fn on_commit(&self, commit: &Commit) {
        let subjects = &self.subjects;
        // A worktree is claimed, and the record hears that a turn has ended, before the next turn can begin to write.
        subjects.changes.on_commit(commit);
        subjects.checkouts.on_commit(commit);
        subjects.sandboxes.on_commit(commit);
        subjects.outside.on_commit(commit);
        subjects.runner.on_commit(commit);
        subjects.queue.on_commit(commit);
        subjects.pull_requests.on_commit(commit);
        subjects.notifier.on_commit(commit);
    }
}

#[async_trait]
impl DoorHandler for Assembly {
    async fn serve(&self, agent: SessionId, caller: Caller) -> Result<()> {
        let runner = &self.subjects.runner;
        runner.serve_caller(runner.find_caller(agent, &caller.hello).await, caller).await
    }
}

#[async_trait]
impl ApiServer for Assembly {
    async fn serve_visitor(&self, visitor: Visitor, pipe: DuplexStream) -> Result<()> {
        connection::serve_visitor(self.service.clone(), visitor, pipe).await
    }
}

impl AgentHosts for Assembly {
    fn host(&self, agent: SessionId) -> Result<Box<dyn ws_agent::Host>> {
        Ok(Box::new(self.subjects.runner.host(agent)?))
    }
}

#[async_trait]
impl LinkRunner for Assembly {
    async fn run_link(&self, agent: SessionId) {
        self.subjects.runner.run_link(agent).await;
    }
}

#[async_trait]
impl CommandRunner for Assembly {
    fn has_command(&self, name: &str, kind: &AgentKind) -> bool {
        commands::find(name, kind).is_some()
    }

    async fn run_command(&self, agent: SessionId, name: &str, argument: &str) -> Result<String> {
        let invocation = Invocation { name, argument, unattended: false, by: "a workflow", may_be_agents_own: false };
        Ok(commands::run(&self.subjects, agent, invocation, ()).await?.text)
    }
}

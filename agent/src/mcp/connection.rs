//! Opening a connection to a server, over whichever transport and version of the protocol it speaks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use rmcp::model::{ClientConfig, ErrorCode, Implementation, ProtocolVersion, SubscriptionFilter};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode as Lifecycle, ClientServiceExt, NotificationContext, RunningService,
};
use rmcp::{ClientHandler, Peer, RoleClient};

use super::failure::http_error_in;
use super::process::Process;
use super::remote::{HttpError, Remote};
use super::sse::Sse;
use super::streamable::Streamable;
use super::{Definition, Transport};

pub type Connection = RunningService<RoleClient, Changes>;

/// Counts the times that a server has said that its tools or prompts changed. That is all that `ws` hears from one.
#[derive(Clone, Default)]
pub struct Changes(Arc<AtomicU64>);

impl Changes {
    pub fn announce(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub fn count(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// In the versions that have no `initialize`, a server tells of changes only when it is asked to.
    pub async fn subscribe(&self, peer: &Peer<RoleClient>) {
        if peer.peer_info().is_none_or(|server| server.protocol_version.has_initialize()) {
            return;
        }
        let filter = SubscriptionFilter::builder().tools_list_changed().prompts_list_changed().build();
        let Ok(mut subscription) = peer.listen(filter).await else { return };
        while let Ok(Some(_)) = subscription.next().await {
            self.announce();
        }
    }
}

impl ClientHandler for Changes {
    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config.client_info = Implementation::new("ws", env!("CARGO_PKG_VERSION"));
        config
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.announce();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.announce();
    }
}

/// What it takes to connect to one server.
pub struct Opening<'a> {
    pub definition: &'a Definition,
    /// A server that is a program has none.
    pub remote: Option<&'a Arc<Remote>>,
    pub changes: &'a Changes,
    /// This outlasts a failure, since a program's last words say why it failed.
    pub process: &'a mut Option<Process>,
}

fn refuses_to_initialize(error: &anyhow::Error) -> bool {
    let Some(ClientInitializeError::JsonRpcError(refusal)) = error.downcast_ref() else { return false };
    [ErrorCode::METHOD_NOT_FOUND, ErrorCode::UNSUPPORTED_PROTOCOL_VERSION].contains(&refusal.code)
}

/// This is how a server of one HTTP transport answers the first request of the other.
fn suggests_other_transport(error: &anyhow::Error) -> bool {
    matches!(http_error_in(error), Some(HttpError::Status { status, .. }) if matches!(status.as_u16(), 400 | 404 | 405))
}

impl Opening<'_> {
    /// Nearly every server takes `initialize`, and old ones can fall silent at anything else, so that comes first.
    pub async fn open(mut self) -> Result<Connection> {
        match self.open_with(Lifecycle::Initialize).await {
            Err(error) if refuses_to_initialize(&error) => {
                let newest = Lifecycle::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                self.open_with(newest).await.map_err(|_| error)
            }
            opened => opened,
        }
    }

    async fn open_with(&mut self, lifecycle: Lifecycle) -> Result<Connection> {
        let Some(remote) = self.remote else {
            let pipes = self.process.insert(Process::spawn(self.definition)?).take_pipes()?;
            return Ok(self.changes.clone().serve_with_lifecycle(pipes, lifecycle).await?);
        };
        // Definitions often name the wrong one of the two transports, or none.
        let is_sse = matches!(self.definition.transport, Transport::Http { is_sse: true, .. });
        match self.over_http(remote, is_sse, lifecycle.clone()).await {
            Err(first) if suggests_other_transport(&first) => match self.over_http(remote, !is_sse, lifecycle).await {
                Err(second) if suggests_other_transport(&second) => Err(first),
                opened => opened,
            },
            opened => opened,
        }
    }

    async fn over_http(&self, remote: &Arc<Remote>, is_sse: bool, lifecycle: Lifecycle) -> Result<Connection> {
        let handler = self.changes.clone();
        if is_sse {
            return Ok(handler.serve_with_lifecycle(Sse::open(remote.clone()).await?, lifecycle).await?);
        }
        let client = Streamable { remote: remote.clone(), changes: self.changes.clone() };
        Ok(handler.serve_with_lifecycle(client.into_transport(), lifecycle).await?)
    }
}

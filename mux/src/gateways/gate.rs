//! Where a gateway gets its connections to the API, of this server or of a host's. Each starts with its visitor's scopes
//! and is narrowed to known projects, and the server at the other end holds it to both.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use tokio::io::{AsyncWriteExt, DuplexStream};
use ws_agent::provider::Clients;
use ws_api::device::DeviceId;
use ws_api::server::Initialize;
use ws_api::wire::{Hello, PROTOCOL, Request, Response, ServerMessage};
use ws_api::{Env, Scope, VERSION};
use ws_client::Client;
use ws_client::config::ClientConfig;
use ws_client::connection::{Connection, Start};
use ws_client::ssh::Host;
use ws_pty::wire::{self, Lines};

use super::devices::{Device, Devices};
use crate::core::Core;

const PIPE_BYTES: usize = 64 << 10;
const HOST_PATIENCE: Duration = Duration::from_secs(60);

#[async_trait]
pub trait ApiServer: Send + Sync {
    /// Answers the calls that come down the pipe, until it is closed.
    async fn serve_visitor(&self, visitor: Visitor, pipe: DuplexStream) -> Result<()>;
}

/// Whoever a gateway calls for.
#[derive(Clone)]
pub struct Visitor {
    /// The audit shows it after "from".
    pub name: String,
    pub scopes: Vec<Scope>,
    pub device: Option<DeviceId>,
}

impl From<&Device> for Visitor {
    fn from(device: &Device) -> Self {
        // Two devices can have one name.
        let name = format!("{} ({})", device.name, device.id);
        Self { name, scopes: device.scopes.clone(), device: Some(device.id) }
    }
}

pub struct Gate {
    pub core: Arc<Core>,
    pub devices: Devices,
    pub http: Arc<Clients>,
    api: Weak<dyn ApiServer>,
}

impl Gate {
    pub(super) fn new(core: Arc<Core>, http: Arc<Clients>, api: Weak<dyn ApiServer>) -> Arc<Self> {
        Arc::new(Self { devices: Devices::load(core.paths.clone()), core, http, api })
    }

    /// The client is initialized already. Its connection ends when it is dropped, or when its device is revoked.
    pub fn connect(self: &Arc<Self>, visitor: Visitor) -> Result<Client> {
        Ok(Client::over_initialized(self.open(visitor)?, &self.core.paths))
    }

    /// The same as lines, for a gateway that passes calls on as they are.
    pub(super) fn open(self: &Arc<Self>, visitor: Visitor) -> Result<Connection> {
        let api = self.api.upgrade().context("the server is stopping")?;
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        let gate = self.clone();
        tokio::spawn(async move {
            let device = visitor.device;
            let revoked = async {
                match device {
                    Some(id) => gate.devices.revoked(id).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                () = revoked => {}
                // An error could quote what the visitor sent, and the gateway sees the connection end anyway.
                _ = api.serve_visitor(visitor, theirs) => {}
            }
        });
        let (reader, writer) = tokio::io::split(ours);
        Ok(Connection {
            server: Hello { pid: std::process::id(), version: VERSION.into(), protocol: PROTOCOL },
            far_origin: None,
            lines: Lines::new(Box::new(reader)),
            writer: Box::new(writer),
            ssh: None,
        })
    }

    /// The hosts of the config. A visitor can reach no other.
    pub fn hosts(&self) -> Result<Vec<Host>> {
        Ok(ClientConfig::load(&self.core.paths)?.hosts())
    }

    /// `env` is the person's, for `ssh`. The host knows nothing of devices, so the caller has to watch for a revocation.
    pub(super) async fn open_host(&self, host: &Host, visitor: Visitor, start: Start, env: &Env) -> Result<Connection> {
        let opening = async {
            let reached = host.connect_with(start, env).await?;
            let mut connection = reached.with_context(|| format!("no server runs on {}", host.name))?;
            let mut paths = ws_client::Paths::clone(&self.core.paths);
            paths.remote = Some(host.clone());
            connection.check_version(&paths)?;
            narrow(&mut connection, visitor).await.with_context(|| format!("{} takes no devices", host.name))?;
            Ok(connection)
        };
        let opened = tokio::time::timeout(HOST_PATIENCE, opening).await;
        opened.ok().with_context(|| format!("{} does not answer", host.name))?
    }
}

/// Nothing of the visitor's is sent before the host has agreed to the limits.
async fn narrow(connection: &mut Connection, visitor: Visitor) -> Result<()> {
    let limits = Initialize {
        client: visitor.name,
        scopes: Some(visitor.scopes),
        known_projects_only: true,
        ..Initialize::default()
    };
    let mut request = Request::new(&limits)?;
    request.id = Some(0.into());
    connection.writer.write_all(&wire::to_line(&request)?).await?;
    let reply = connection.lines.next().await.context("the link dropped")?;
    match ServerMessage::parse(&reply)? {
        Some(ServerMessage::Response(Response { result: Ok(_), .. })) => Ok(()),
        _ => bail!("its ws is older than this one ({VERSION})"),
    }
}

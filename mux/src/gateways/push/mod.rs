//! Web Push: telling browsers that an agent needs a person, here or on a host, whoever is looking at it.
//!
//! Sessions are followed only while the page is on and some device has subscribed.

mod delivery;
mod encryption;
mod services;
mod vapid;
mod watching;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use ws_api::device::{DeviceId, SubscribeToPush};
use ws_api::{Env, Error, ErrorCode, Scope};
use ws_client::Client;
use ws_client::connection::Start;

use self::delivery::Outbox;
use self::encryption::Recipient;
use self::services::allowed_endpoint;
use self::vapid::Vapid;
use self::watching::Watcher;
use super::{Device, Gate, Visitor};
use crate::logged::Logged;

/// The wait before a machine is tried again doubles from the one to the other.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Settings {
    pub page_url: String,
    /// The origins that pushes may go to, beside the browsers' own services.
    pub more_services: Vec<String>,
    /// The person's, for `ssh` and for proxies.
    pub variables: Env,
}

pub struct Push {
    gate: Arc<Gate>,
    /// It is `None` while the page is off.
    running: Mutex<Option<Running>>,
}

struct Running {
    settings: Settings,
    /// Dropping it ends the task.
    _task: JoinSet<()>,
}

fn has_subscriber(devices: &[Device]) -> bool {
    devices.iter().any(|device| device.push.is_some())
}

impl Push {
    pub(super) fn new(gate: Arc<Gate>) -> Arc<Self> {
        Arc::new(Self { gate, running: Mutex::default() })
    }

    /// `None` turns it off.
    pub(super) fn set_up(&self, settings: Option<Settings>) {
        *self.running.lock() = settings.map(|settings| {
            let mut task = JoinSet::new();
            task.spawn(follow_while_wanted(self.gate.clone(), settings.clone()));
            Running { settings, _task: task }
        });
    }

    pub fn public_key(&self) -> Result<String> {
        Ok(Vapid::load(&self.gate.core.paths)?.public_key())
    }

    pub fn subscribe(&self, device: DeviceId, subscription: SubscribeToPush) -> Result<()> {
        let more_services = self.running.lock().as_ref().context("the page is off")?.settings.more_services.clone();
        let tried = allowed_endpoint(&subscription.endpoint, &more_services)
            .and_then(|_| Recipient::of(&subscription)?.encrypt(&[]));
        tried.map_err(|error| Error::new(ErrorCode::InvalidParams, error.to_string()))?;
        self.gate.devices.set_push(device, Some(subscription))
    }

    pub fn unsubscribe(&self, device: DeviceId) -> Result<()> {
        self.gate.devices.set_push(device, None)
    }
}

async fn follow_while_wanted(gate: Arc<Gate>, settings: Settings) {
    loop {
        gate.devices.wait_until(has_subscriber).await;
        let Some(outbox) = Outbox::new(gate.clone(), settings.clone()).or_warn("no push is sent") else { return };
        let watcher = Arc::new(Watcher::new(gate.clone(), outbox));
        tokio::select! {
            () = gate.devices.wait_until(|devices| !has_subscriber(devices)) => {}
            () = follow_machines(&gate, &watcher, &settings.variables) => {}
        }
    }
}

/// It never returns. The config may get new hosts at any time.
async fn follow_machines(gate: &Arc<Gate>, watcher: &Arc<Watcher>, variables: &Env) {
    let mut followed = BTreeSet::new();
    let mut tasks = JoinSet::new();
    loop {
        let hosts = gate.hosts().unwrap_or_default().into_iter().map(|host| Some(host.name));
        for host in hosts.chain([None]).filter(|host| followed.insert(host.clone())) {
            tasks.spawn(follow_machine(gate.clone(), watcher.clone(), host, variables.clone()));
        }
        tokio::time::sleep(LONGEST_PAUSE).await;
    }
}

async fn follow_machine(gate: Arc<Gate>, watcher: Arc<Watcher>, host: Option<String>, variables: Env) {
    let mut pause = FIRST_PAUSE;
    loop {
        let began = Instant::now();
        let following =
            async { watcher.follow(connect(&gate, host.as_deref(), &variables).await?, host.as_deref()).await };
        // The error could quote what a host printed.
        if following.await.is_err() {
            tracing::debug!(host, "a machine is not followed for pushes");
        }
        if began.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

async fn connect(gate: &Arc<Gate>, host: Option<&str>, variables: &Env) -> Result<Client> {
    let visitor = Visitor { name: "push".into(), scopes: vec![Scope::Read], device: None };
    let Some(name) = host else { return gate.connect(visitor) };
    let host = gate.hosts()?.into_iter().find(|host| host.name == name).context("it has left the config")?;
    // Where no server runs, no agent does.
    let connection = gate.open_host(&host, visitor, Start::Never, variables).await?;
    Ok(Client::over_initialized(connection, &gate.core.paths))
}

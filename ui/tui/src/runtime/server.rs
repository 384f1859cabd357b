//! The screen's connection to one machine's server, which comes back by itself when the server or the network does.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc;
use ws_api::{Error, ErrorCode, Machine};
use ws_client::{Client, Disconnected, Incoming, Paths};

use crate::app::calls::{CallId, Delivery, Outgoing};
use crate::app::{App, Update};

/// The audit names the screen by this.
const CLIENT_NAME: &str = "the workspace";
const MAX_UNSENT: usize = 1024;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

pub struct ServerConnection {
    machine: Machine,
    outgoing: mpsc::Sender<Outgoing>,
    /// This is started by the first request, since a lone terminal needs no server.
    unstarted: Option<ConnectionTask>,
}

struct ConnectionTask {
    machine: Machine,
    paths: Paths,
    outgoing: mpsc::Receiver<Outgoing>,
    updates: mpsc::Sender<Update>,
    client: Option<Client>,
    /// The calls that the app waits for, by their ids on the wire.
    awaited: HashMap<u64, CallId>,
}

/// The reply to a request that cannot be sent, if anything waits for one.
fn refusal(outgoing: &Outgoing, error: Error) -> Option<Update> {
    match outgoing.delivery {
        Delivery::Awaited(id) => Some(Update::Reply(id, Err(error))),
        Delivery::Quiet | Delivery::AtMostOnce => {
            tracing::debug!(method = outgoing.request.method, code = error.code.name(), "a request was not sent");
            None
        }
    }
}

async fn report(updates: &mpsc::Sender<Update>, update: Update) {
    if updates.send(update).await.is_err() {
        tracing::debug!("the screen closed before an update reached it");
    }
}

impl ServerConnection {
    pub fn new(machine: Machine, paths: Paths, updates: mpsc::Sender<Update>) -> Self {
        let (sender, outgoing) = mpsc::channel(MAX_UNSENT);
        let task = ConnectionTask { machine, paths, outgoing, updates, client: None, awaited: HashMap::new() };
        Self { machine, outgoing: sender, unstarted: Some(task) }
    }

    pub fn send(&mut self, outgoing: Outgoing, app: &mut App) {
        if let Some(task) = self.unstarted.take() {
            tokio::spawn(task.run());
        }
        let refused = if app.is_stale(self.machine) {
            let server = app.server(self.machine);
            let why = server.why_disconnected.as_deref().unwrap_or_default();
            refusal(
                &outgoing,
                Error::new(ErrorCode::Disconnected, format!("{} is not connected: {why}", server.name())),
            )
        } else if let Err(unsent) = self.outgoing.try_send(outgoing) {
            refusal(&unsent.into_inner(), Error::new(ErrorCode::Overloaded, "the server is not taking requests"))
        } else {
            None
        };
        if let Some(reply) = refused {
            app.apply(reply);
        }
    }
}

impl ConnectionTask {
    async fn run(mut self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let ending = self.connect_and_serve().await;
            let is_lost = ending.as_ref().is_err_and(|error| error.is::<Disconnected>());
            if self.paths.remote.is_none() && !is_lost {
                return report(&self.updates, Update::ServerGone(ending)).await;
            }
            let why = match ending {
                Ok(()) => "its server was stopped".into(),
                Err(error) => format!("{error:#}"),
            };
            report(&self.updates, Update::Disconnected { machine: self.machine, why: why.clone() }).await;
            pause = if is_lost { FIRST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
            if self.paths.remote.is_some() {
                self.refuse_for(pause, &why).await;
            }
        }
    }

    /// Nothing waits for a host to come back: a key or a message that arrived minutes late would do harm.
    async fn refuse_for(&mut self, pause: Duration, why: &str) {
        let deadline = tokio::time::Instant::now() + pause;
        while let Ok(Some(outgoing)) = tokio::time::timeout_at(deadline, self.outgoing.recv()).await {
            if let Some(reply) = refusal(&outgoing, Error::new(ErrorCode::Disconnected, why)) {
                report(&self.updates, reply).await;
            }
        }
    }

    /// Gives `Ok` when the server was stopped on purpose.
    async fn connect_and_serve(&mut self) -> Result<()> {
        let client = match &mut self.client {
            None => self.client.insert(Client::connect(&self.paths, CLIENT_NAME).await?),
            Some(client) => {
                if !client.reconnect().await? {
                    return Ok(());
                }
                client
            }
        };
        client.machine = self.machine;
        let far_origin = client.far_origin().cloned();
        report(&self.updates, Update::Connected { machine: self.machine, far_origin }).await;
        loop {
            tokio::select! {
                biased;
                outgoing = self.outgoing.recv() => {
                    let Some(Outgoing { request, delivery }) = outgoing else { return Ok(()) };
                    if let Delivery::Awaited(id) = delivery {
                        self.awaited.insert(client.next_id(), id);
                    }
                    if let Delivery::AtMostOnce = delivery {
                        client.notify(&request).await?;
                    } else {
                        client.start_request(request).await?;
                    }
                }
                incoming = client.next() => match incoming? {
                    Incoming::Notification(notification) => {
                        report(&self.updates, Update::Notification(self.machine, notification)).await;
                    }
                    Incoming::Reply { id, result } => match (self.awaited.remove(&id), result) {
                        (Some(id), result) => report(&self.updates, Update::Reply(id, result)).await,
                        (None, Err(error)) => tracing::debug!(code = error.code.name(), "a quiet call failed"),
                        (None, Ok(_)) => {}
                    },
                }
            }
        }
    }
}

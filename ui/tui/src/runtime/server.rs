//! The screen's connection to one machine's server, which comes back by itself when the server or the link does.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc;
use ws_agent::Machine;
use ws_mux::client::{Client, Disconnected};
use ws_mux::paths::Paths;
use ws_mux::protocol::{Message, Request};

use crate::app::{App, News};

const MAX_UNSENT: usize = 1024;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

pub struct ServerLink {
    machine: Machine,
    requests: mpsc::Sender<(u64, Request)>,
    /// Taken when the first request comes: a lone terminal needs no server.
    idle: Option<Connection>,
}

struct Connection {
    machine: Machine,
    paths: Paths,
    requests: mpsc::Receiver<(u64, Request)>,
    news: mpsc::Sender<News>,
    client: Option<Client>,
    /// The app's id for each request that was sent and not answered, by the id on the wire.
    unanswered: HashMap<u64, u64>,
}

fn refused(machine: Machine, id: u64, message: &str) -> News {
    News::Server(machine, Message::Reply { id, result: Err(anyhow::anyhow!("{message}").into()) })
}

impl ServerLink {
    pub fn new(machine: Machine, paths: Paths, news: mpsc::Sender<News>) -> Self {
        let (sender, requests) = mpsc::channel(MAX_UNSENT);
        let connection = Connection { machine, paths, requests, news, client: None, unanswered: HashMap::new() };
        Self { machine, requests: sender, idle: Some(connection) }
    }

    pub fn send(&mut self, id: u64, request: Request, app: &mut App) {
        if let Some(connection) = self.idle.take() {
            tokio::spawn(connection.run());
        }
        if app.is_stale(self.machine) {
            let link = app.link(self.machine);
            let why = format!("{} is not connected: {}", link.name(), link.trouble.as_deref().unwrap_or_default());
            app.hear(refused(self.machine, id, &why));
        } else if self.requests.try_send((id, request)).is_err() {
            app.hear(refused(self.machine, id, "the server is not taking requests"));
        }
    }
}

impl Connection {
    async fn run(mut self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let ending = self.attend().await;
            let is_lost = ending.as_ref().is_err_and(|error| error.is::<Disconnected>());
            if self.paths.remote.is_none() && !is_lost {
                _ = self.news.send(News::ServerGone(ending)).await;
                return;
            }
            let why = ending.map_or_else(|error| format!("{error:#}"), |()| "its server was stopped".into());
            _ = self.news.send(News::LinkDown(self.machine, why.clone())).await;
            pause = if is_lost { FIRST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
            if self.paths.remote.is_some() {
                // Nothing waits for a link: a key or a message that arrived minutes late would do harm.
                let refuse = async {
                    while let Some((id, _)) = self.requests.recv().await {
                        _ = self.news.send(refused(self.machine, id, &why)).await;
                    }
                };
                _ = tokio::time::timeout(pause, refuse).await;
            }
        }
    }

    /// Returns `Ok` when the server was stopped on purpose.
    async fn attend(&mut self) -> Result<()> {
        let client = match &mut self.client {
            None => self.client.insert(Client::connect(&self.paths).await?),
            Some(client) => match client.reconnect().await? {
                true => client,
                false => return Ok(()),
            },
        };
        client.machine = self.machine;
        client.check_version()?;
        _ = self.news.send(News::LinkUp(self.machine, client.far_origin.clone())).await;
        loop {
            tokio::select! {
                biased;
                request = self.requests.recv() => {
                    let Some((id, request)) = request else { return Ok(()) };
                    self.unanswered.extend((id != 0).then_some((client.next_id(), id)));
                    client.send(&request).await?;
                }
                message = client.next() => {
                    let mut message = message?;
                    if let Message::Reply { id, .. } = &mut message {
                        *id = self.unanswered.remove(id).unwrap_or_default();
                    }
                    _ = self.news.send(News::Server(self.machine, message)).await;
                }
            }
        }
    }
}

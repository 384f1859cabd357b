//! Getting the window a token, on a thread that does one thing at a time.
//!
//! A token is only ever in memory. Each page that is loaded gets a new one, and the earlier ones are revoked, so the app is
//! at most one device however it last ended.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::api::{Connection, Start};
use crate::event::{Event, Events, Round};
use crate::following::report_hosts;
use crate::session::Machine;

const DEVICE_NAME: &str = "ws-desktop";
/// Whoever sits at the window could run `ws` too.
const SCOPES: [&str; 5] = ["read", "message", "approve", "shell", "admin"];
const MAX_WAITING_JOBS: usize = 64;
const QUITTING_PATIENCE: Duration = Duration::from_secs(3);

pub enum Paired {
    Page(Page),
    PageIsOff,
}

pub struct Page {
    pub url: Url,
    pub token: String,
}

/// What to do if the web page is off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfOff {
    /// The person has pressed the button that says so.
    TurnOn,
    /// The person has only opened the window, which must not let other machines in again.
    TurnOnUnlessPublic,
    /// The person may have just turned it off.
    Leave,
}

enum Job {
    Pair(Round, IfOff),
    /// The sender is dropped when it is done.
    Unpair(SyncSender<()>),
}

pub struct Pairer {
    jobs: SyncSender<Job>,
}

/// A revocation that is under way.
pub struct Unpairing(Receiver<()>);

impl Unpairing {
    pub fn wait(self) {
        // If the server does not answer in time, the next start revokes the token.
        _ = self.0.recv_timeout(QUITTING_PATIENCE);
    }
}

impl Pairer {
    pub fn start(events: Events) -> Self {
        let (jobs, waiting) = sync_channel(MAX_WAITING_JOBS);
        thread::spawn(move || {
            for job in waiting {
                match job {
                    Job::Pair(round, if_off) => events.send(Event::Paired(round, pair(if_off, &events))),
                    Job::Unpair(_done) => {
                        if let Err(error) = connect().and_then(|mut server| revoke_own_devices(&mut server)) {
                            crate::warn(&error.context("cannot revoke the window's token"));
                        }
                    }
                }
            }
        });
        Self { jobs }
    }

    pub fn pair(&self, round: Round, if_off: IfOff) {
        self.add(Job::Pair(round, if_off));
    }

    pub fn unpair(&self) -> Unpairing {
        let (done, unpairing) = sync_channel(0);
        self.add(Job::Unpair(done));
        Unpairing(unpairing)
    }

    fn add(&self, job: Job) {
        if self.jobs.try_send(job).is_err() {
            crate::warn(&anyhow::anyhow!("the server does not answer"));
        }
    }
}

fn connect() -> Result<Connection> {
    Connection::open(&Machine::Here, Start::UnlessStopped)
}

fn pair(if_off: IfOff, events: &Events) -> Result<Paired> {
    let mut server = connect()?;
    // The page looks for hosts as it loads, and the tray has to count the same ones.
    report_hosts(&mut server, events);
    let mut page = renew_token(&mut server)?;
    // Turning on a page that is on would replace the variables of the person's own `ws web`.
    if page.is_none() && if_off != IfOff::Leave {
        let unless_public = if_off == IfOff::TurnOnUnlessPublic;
        server.perform("web/turn_on", json!({"push_services": [], "unless_public": unless_public}))?;
        page = renew_token(&mut server)?;
    }
    Ok(page.map_or(Paired::PageIsOff, Paired::Page))
}

/// Gives `None`, and leaves no token, if the page is not being served.
fn renew_token(server: &mut Connection) -> Result<Option<Page>> {
    #[derive(Deserialize)]
    struct Issued {
        token: String,
        local_url: Option<String>,
    }
    revoke_own_devices(server)?;
    let issued: Issued = server.call("web/create_token", json!({"name": DEVICE_NAME, "scopes": SCOPES}))?;
    let Some(url) = issued.local_url else {
        revoke_own_devices(server)?;
        return Ok(None);
    };
    Ok(Some(Page { url: url.parse()?, token: issued.token }))
}

fn revoke_own_devices(server: &mut Connection) -> Result<()> {
    #[derive(Deserialize)]
    struct Device {
        id: String,
        name: String,
        kind: String,
    }
    for device in server.list::<Device>("device/list")? {
        if device.name == DEVICE_NAME && device.kind == "token" {
            server.perform("device/revoke", json!({"device": device.id}))?;
        }
    }
    Ok(())
}

//! Following one machine's sessions and alerts on a thread, and connecting again whenever the server goes.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, TryRecvError, sync_channel};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use crate::api::{Connection, Start, parse};
use crate::event::{Event, Events};
use crate::session::{AlertRaised, Machine, SessionsChanged};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Each try is a login over SSH.
const LONGEST_PAUSE_FOR_HOST: Duration = Duration::from_secs(300);

pub enum News {
    Connected,
    Sessions(SessionsChanged),
    Alert(AlertRaised),
    /// The connection has ended, and the next try is about to begin.
    Lost,
    /// A try has failed, for this reason.
    Unreachable(String),
}

/// The following ends soon after this is dropped.
pub struct Follower {
    wishes_to_start: SyncSender<()>,
}

struct Following {
    machine: Machine,
    events: Events,
    wishes_to_start: Receiver<()>,
}

impl Follower {
    pub fn start(machine: Machine, start: Start, events: Events) -> Self {
        let (sender, wishes_to_start) = sync_channel(1);
        thread::spawn(move || Following { machine, events, wishes_to_start }.run(start));
        Self { wishes_to_start: sender }
    }

    /// Tries again at once, and starts the server also if it was stopped on purpose.
    pub fn start_server(&self) {
        // If it is full, the wish has been made already.
        _ = self.wishes_to_start.try_send(());
    }
}

impl Following {
    fn run(self, mut start: Start) {
        let longest_pause = if self.machine == Machine::Here { LONGEST_PAUSE } else { LONGEST_PAUSE_FOR_HOST };
        let mut pause = FIRST_PAUSE;
        loop {
            match self.subscribe(start) {
                Ok(connection) => {
                    self.tell(News::Connected);
                    if let Err(error) = self.pass_news_on(connection, &mut pause) {
                        crate::warn(&error);
                    }
                    // A wish from before now has been met, and would undo the `ws server stop` that may have come since.
                    _ = self.wishes_to_start.try_recv();
                    self.tell(News::Lost);
                }
                Err(error) => self.tell(News::Unreachable(format!("{error:#}"))),
            }
            start = match self.wishes_to_start.recv_timeout(pause) {
                Ok(()) => Start::Now,
                Err(RecvTimeoutError::Timeout) => Start::UnlessStopped,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            pause = longest_pause.min(pause * 2);
        }
    }

    fn tell(&self, news: News) {
        self.events.send(Event::News(self.machine.clone(), news));
    }

    fn subscribe(&self, start: Start) -> Result<Connection> {
        let is_here = self.machine == Machine::Here;
        let mut connection = Connection::open(&self.machine, start)?;
        // A host's own desktop is another one, and goes on as it did.
        connection.perform("alert/subscribe", json!({"as_desktop": is_here}))?;
        connection.perform("session/subscribe", json!({}))?;
        if is_here {
            report_hosts(&mut connection, &self.events);
        }
        Ok(connection)
    }

    /// `pause` starts anew only once news has been understood, or a server of another version would be called without rest.
    fn pass_news_on(&self, mut connection: Connection, pause: &mut Duration) -> Result<()> {
        while self.wishes_to_start.try_recv() != Err(TryRecvError::Disconnected) {
            let Ok(notification) = connection.next_notification() else { break };
            match notification.method.as_str() {
                "session/changed" => self.tell(News::Sessions(parse(notification.params)?)),
                "alert/raised" => self.tell(News::Alert(parse(notification.params)?)),
                _ => {}
            }
            *pause = FIRST_PAUSE;
        }
        Ok(())
    }
}

/// A mistake in the config leaves the hosts as they were.
pub fn report_hosts(connection: &mut Connection, events: &Events) {
    #[derive(Deserialize)]
    struct Host {
        name: String,
    }
    match connection.list::<Host>("host/list") {
        Ok(hosts) => events.send(Event::Hosts(hosts.into_iter().map(|host| host.name).collect())),
        Err(error) => crate::warn(&error.context("cannot list the hosts")),
    }
}

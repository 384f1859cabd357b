//! Following one machine's sessions as a client, and telling of each thing that needs a person: once when it begins, and
//! once when it is over. What has been told is saved, so a restart repeats nothing and forgets no withdrawal.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ws_api::device::DeviceId;
use ws_api::session::{Activity, GetSession, SessionView, SessionsChanged, SubscribeToSessions};
use ws_api::{ErrorCode, Notification, SessionId};
use ws_client::{Client, Incoming, error_code};
use ws_log::clip;

use super::delivery::{Notice, Outbox};
use crate::gateways::{Gate, saved};
use crate::logged::Logged;

const FILE: &str = "pushed.json";
/// Even where JSON takes six bytes for each character, these fit in a push.
const MAX_NAME_CHARS: usize = 80;
const MAX_BODY_CHARS: usize = 400;

/// A push that has not been withdrawn yet.
#[derive(Serialize, Deserialize)]
struct Told {
    host: Option<String>,
    session: SessionId,
    tag: String,
    devices: Vec<DeviceId>,
}

pub struct Watcher {
    gate: Arc<Gate>,
    outbox: Outbox,
    told: Mutex<Vec<Told>>,
}

/// What a session needs a person for, in words and by tag. Each machine counts its own ids, so a tag has the host too.
fn needs(host: Option<&str>, session: &SessionView) -> BTreeMap<String, String> {
    let tag = |id: String| host.map_or(id.clone(), |host| format!("{host}/{id}"));
    let mut needs = BTreeMap::new();
    for request in session.requests.iter().filter(|request| !request.is_offer()) {
        let agent = session.agent(request.agent).map_or("An agent", |agent| &agent.name);
        needs.insert(tag(request.id.to_string()), format!("{agent} {}", request.words()));
    }
    for terminal in session.terminals.iter().filter(|terminal| terminal.needs_person && terminal.agent.is_some()) {
        needs.insert(
            tag(terminal.id.to_string()),
            format!("{} is waiting for input: {}", terminal.id, terminal.command),
        );
    }
    for agent in session.agents.iter().filter(|agent| agent.state == Activity::Waiting) {
        let is_in_terminal = agent.outside.as_ref().is_some_and(|outside| outside.terminal.is_some());
        if is_in_terminal && session.requests.iter().all(|request| request.agent != agent.id) {
            needs.insert(tag(agent.id.to_string()), format!("{} needs you in its terminal", agent.name));
        }
    }
    needs
}

impl Watcher {
    pub fn new(gate: Arc<Gate>, outbox: Outbox) -> Self {
        let told = saved::load(&gate.core.paths, FILE).or_warn("some pushes may come again").flatten();
        Self { gate, outbox, told: Mutex::new(told.unwrap_or_default()) }
    }

    /// It returns only when the connection fails. `host` is `None` for this machine.
    pub async fn follow(&self, mut client: Client, host: Option<&str>) -> Result<()> {
        client.call(SubscribeToSessions { session: None }).await?;
        loop {
            let Incoming::Notification(Notification::SessionsChanged(changed)) = client.next().await? else { continue };
            self.withdraw_those_over(host, &changed);
            for session in &changed.sessions {
                if self.untold(host, session).is_empty() {
                    continue;
                }
                // This has secrets masked, also those that were found after the request was stored.
                match client.call(GetSession { session: session.id.into() }).await {
                    Ok(masked) => self.tell(host, session, &masked),
                    Err(error) if matches!(error_code(&error), Some(ErrorCode::NotFound | ErrorCode::Failed)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }

    fn untold(&self, host: Option<&str>, session: &SessionView) -> BTreeMap<String, String> {
        let mut needs = needs(host, session);
        needs.retain(|tag, _| self.told.lock().iter().all(|told| told.tag != *tag));
        needs
    }

    /// `masked` is the later view. What only that has is left for the notification that brings it.
    fn tell(&self, host: Option<&str>, session: &SessionView, masked: &SessionView) {
        let announced = needs(host, session);
        let devices: Vec<_> =
            self.gate.devices.all().iter().filter(|device| device.push.is_some()).map(|device| device.id).collect();
        for (tag, words) in self.untold(host, masked).into_iter().filter(|(tag, _)| announced.contains_key(tag)) {
            let json = json!({
                "tag": tag,
                "title": format!("{} needs you", clip(&masked.name, MAX_NAME_CHARS)),
                "body": clip(&words, MAX_BODY_CHARS),
                "session": session.id,
                "host": host,
            });
            self.send(&devices, Notice { tag: tag.clone(), json });
            let told = Told { host: host.map(String::from), session: session.id, tag, devices: devices.clone() };
            self.told.lock().push(told);
        }
        self.save();
    }

    fn withdraw_those_over(&self, host: Option<&str>, changed: &SessionsChanged) {
        let is_over = |told: &mut Told| {
            told.host.as_deref() == host
                && match changed.sessions.iter().find(|session| session.id == told.session) {
                    Some(session) => !needs(host, session).contains_key(&told.tag),
                    // The first notification has every session that waits.
                    None => changed.is_first || changed.removed.contains(&told.session),
                }
        };
        let over: Vec<_> = self.told.lock().extract_if(.., is_over).collect();
        if over.is_empty() {
            return;
        }
        for Told { tag, devices, .. } in over {
            self.send(&devices, Notice { json: json!({"tag": tag, "withdrawn": true}), tag });
        }
        self.save();
    }

    fn send(&self, devices: &[DeviceId], notice: Notice) {
        for device in devices {
            self.outbox.send(*device, notice.clone());
        }
    }

    fn save(&self) {
        saved::save(&self.gate.core.paths, FILE, &*self.told.lock()).or_warn("some pushes may come again");
    }
}

//! Posting pushes to their services. Each device has its own queue, so a withdrawal follows its push, and a service that
//! is slow holds up no other.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use reqwest::StatusCode;
use serde_json::Value;
use tokio::sync::mpsc;
use ws_agent::provider::Proxies;
use ws_api::device::{DeviceId, SubscribeToPush};

use super::Settings;
use super::encryption::Recipient;
use super::services::allowed_endpoint;
use super::vapid::Vapid;
use crate::gateways::Gate;
use crate::logged::Logged;

const MAX_QUEUED: usize = 256;
const PATIENCE: Duration = Duration::from_secs(20);
/// The waits before each further try.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(10), Duration::from_secs(60)];
/// How long a service keeps a push for a phone that is off.
const KEPT_SECONDS: u32 = 24 * 3600;

#[derive(Clone)]
pub struct Notice {
    /// A later notice with the same tag takes this one's place.
    pub tag: String,
    pub json: Value,
}

/// Its queues are worked off after it is dropped.
pub struct Outbox {
    push_sender: Arc<PushSender>,
    queues: Mutex<HashMap<DeviceId, mpsc::Sender<Notice>>>,
}

struct PushSender {
    gate: Arc<Gate>,
    settings: Settings,
    vapid: Vapid,
}

impl Outbox {
    pub fn new(gate: Arc<Gate>, settings: Settings) -> Result<Self> {
        let vapid = Vapid::load(&gate.core.paths)?;
        Ok(Self { push_sender: Arc::new(PushSender { gate, settings, vapid }), queues: Mutex::default() })
    }

    pub fn send(&self, device: DeviceId, notice: Notice) {
        let mut queues = self.queues.lock();
        queues.retain(|id, _| self.push_sender.subscription_of(*id).is_some());
        let queue = queues.entry(device).or_insert_with(|| {
            let (queue, notices) = mpsc::channel(MAX_QUEUED);
            tokio::spawn(self.push_sender.clone().work_off(device, notices));
            queue
        });
        queue.try_send(notice).or_warn(format_args!("a push to {device} was dropped"));
    }
}

impl PushSender {
    fn subscription_of(&self, device: DeviceId) -> Option<SubscribeToPush> {
        self.gate.devices.get(device)?.push
    }

    async fn work_off(self: Arc<Self>, device: DeviceId, mut notices: mpsc::Receiver<Notice>) {
        while let Some(notice) = notices.recv().await {
            self.deliver(device, &notice).await.or_warn(format_args!("a push to {device} was not sent"));
        }
    }

    /// An error leaves the address out, since that is a secret.
    async fn deliver(&self, device: DeviceId, notice: &Notice) -> Result<()> {
        let mut pauses = PAUSES.into_iter();
        // The device may be revoked, or subscribe afresh, between two tries.
        while let Some(subscription) = self.subscription_of(device) {
            let failure = match self.request(&subscription, notice)?.send().await.map(|response| response.status()) {
                Ok(status) if status.is_success() => break,
                Ok(StatusCode::NOT_FOUND | StatusCode::GONE) => return self.forget(device, &subscription),
                Ok(status) if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => status.to_string(),
                Ok(status) => bail!("its service says {status}"),
                Err(error) => error.without_url().to_string(),
            };
            let Some(pause) = pauses.next() else { bail!(failure) };
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }

    fn forget(&self, device: DeviceId, dead: &SubscribeToPush) -> Result<()> {
        if self.subscription_of(device).is_some_and(|current| current.endpoint == dead.endpoint) {
            self.gate.devices.set_push(device, None)?;
        }
        Ok(())
    }

    /// The client follows no redirect.
    fn request(&self, subscription: &SubscribeToPush, notice: &Notice) -> Result<reqwest::RequestBuilder> {
        let endpoint = allowed_endpoint(&subscription.endpoint, &self.settings.more_services)?;
        let client = self.gate.http.get(endpoint.as_str(), Proxies::from_env(&self.settings.variables))?;
        // The service drops a push that it still holds when another comes with its topic.
        let topic = ws_agent::sha256(format!("{}{}", subscription.auth, notice.tag).as_bytes());
        Ok(client
            .post(endpoint.clone())
            .timeout(PATIENCE)
            .header("authorization", self.vapid.authorization(&endpoint, &self.settings.page_url)?)
            .header("content-encoding", "aes128gcm")
            .header("content-type", "application/octet-stream")
            .header("topic", &topic[..32])
            .header("ttl", KEPT_SECONDS)
            .header("urgency", "high")
            .body(Recipient::of(subscription)?.encrypt(notice.json.to_string().as_bytes())?))
    }
}

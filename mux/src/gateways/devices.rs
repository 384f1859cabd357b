//! The devices that have been let in. Of a token only its hash is kept, and a change counts once it is on the disk.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use ws_api::device::{DeviceId, DeviceKind, DeviceView, SubscribeToPush};
use ws_api::{Millis, Scope, now};

use super::code::random_bytes;
use super::saved;
use crate::core::not_found;
use crate::logged::Logged;
use crate::paths::Paths;

const FILE: &str = "devices.json";
/// It lets a scanner for leaked secrets know a token.
const TOKEN_PREFIX: &str = "ws_";
const MAX_DEVICES: usize = 200;
const MAX_NAME_CHARS: usize = 40;
/// A device that calls all the time costs one write in this long.
const SEEN_PRECISION: Millis = 60_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Device {
    pub id: DeviceId,
    pub name: String,
    pub kind: DeviceKind,
    pub scopes: Vec<Scope>,
    created_at: Millis,
    last_seen_at: Option<Millis>,
    token_sha256: Option<String>,
    pub(super) push: Option<SubscribeToPush>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Register {
    last_id: u64,
    devices: Vec<Device>,
}

pub struct Devices {
    paths: Paths,
    register: watch::Sender<Register>,
}

impl Device {
    /// `caller` is the device that will see it.
    pub fn view(&self, caller: Option<DeviceId>) -> DeviceView {
        DeviceView {
            id: self.id,
            name: self.name.clone(),
            kind: self.kind,
            scopes: self.scopes.clone(),
            created_at: self.created_at,
            last_seen_at: self.last_seen_at,
            has_push: self.push.is_some(),
            is_current: caller == Some(self.id),
        }
    }
}

impl Register {
    fn find(&mut self, id: DeviceId) -> Result<&mut Device> {
        let found = self.devices.iter_mut().find(|device| device.id == id);
        Ok(found.ok_or_else(|| not_found(format!("no device is called {id}; `ws web devices` lists them")))?)
    }
}

/// A device chooses its own name, which people then read in lists and in the audit.
fn plain_name(name: &str, kind: DeviceKind) -> String {
    let is_plain = |character: &char| character.is_alphanumeric() || " .,_-'’@#+/:".contains(*character);
    let name: String = name.trim().chars().filter(is_plain).take(MAX_NAME_CHARS).collect();
    if name.trim().is_empty() { kind.to_string() } else { name.trim().into() }
}

impl Devices {
    /// With a damaged file, nobody is let in.
    pub(super) fn load(paths: Paths) -> Self {
        let register = saved::load(&paths, FILE).or_warn("every device has to be paired again").flatten();
        Self { paths, register: watch::Sender::new(register.unwrap_or_default()) }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Register) -> Result<T>) -> Result<T> {
        let mut register = self.register.borrow().clone();
        let value = change(&mut register)?;
        saved::save(&self.paths, FILE, &register)?;
        self.register.send_replace(register);
        Ok(value)
    }

    /// Also gives the device's token, which nothing can give again.
    pub fn add(&self, name: &str, kind: DeviceKind, scopes: &[Scope]) -> Result<(Device, String)> {
        let token = format!("{TOKEN_PREFIX}{}", BASE64.encode(random_bytes::<32>()?));
        Ok((self.insert(name, kind, scopes, Some(&token))?, token))
    }

    /// For a person whom another service vouches for.
    pub fn add_tokenless(&self, name: &str, kind: DeviceKind, scopes: &[Scope]) -> Result<Device> {
        self.insert(name, kind, scopes, None)
    }

    fn insert(&self, name: &str, kind: DeviceKind, scopes: &[Scope], token: Option<&str>) -> Result<Device> {
        self.change(|register| {
            ensure!(register.devices.len() < MAX_DEVICES, "there are {MAX_DEVICES} devices; revoke some first");
            register.last_id += 1;
            let device = Device {
                id: DeviceId(register.last_id),
                name: plain_name(name, kind),
                kind,
                scopes: Scope::ALL.into_iter().filter(|scope| scopes.contains(scope)).collect(),
                created_at: now(),
                last_seen_at: None,
                token_sha256: token.map(|token| ws_agent::sha256(token.as_bytes())),
                push: None,
            };
            register.devices.push(device.clone());
            Ok(device)
        })
    }

    pub fn all(&self) -> Vec<Device> {
        self.register.borrow().devices.clone()
    }

    pub fn get(&self, id: DeviceId) -> Option<Device> {
        self.register.borrow().devices.iter().find(|device| device.id == id).cloned()
    }

    /// Finds whose a token is, and notes that the device has been seen.
    pub(super) fn recognise(&self, token: &str) -> Option<Device> {
        let hash = Some(ws_agent::sha256(token.as_bytes()));
        let id = self.register.borrow().devices.iter().find(|device| device.token_sha256 == hash)?.id;
        self.mark_seen(id);
        self.get(id)
    }

    pub fn mark_seen(&self, id: DeviceId) {
        let is_stale = |device: Device| device.last_seen_at.is_none_or(|at| (now() - at).abs() >= SEEN_PRECISION);
        if self.get(id).is_some_and(is_stale) {
            let marked = self.change(|register| register.find(id).map(|device| device.last_seen_at = Some(now())));
            marked.or_debug("a device's visit is not noted");
        }
    }

    pub fn revoke(&self, id: DeviceId) -> Result<()> {
        self.change(|register| {
            register.find(id)?;
            register.devices.retain(|device| device.id != id);
            Ok(())
        })
    }

    /// Returns once the device is gone. This is safe to cancel.
    pub async fn revoked(&self, id: DeviceId) {
        self.wait_until(|devices| devices.iter().all(|device| device.id != id)).await;
    }

    pub(super) async fn wait_until(&self, holds: impl Fn(&[Device]) -> bool) {
        let mut changes = self.register.subscribe();
        while !holds(&changes.borrow_and_update().devices) && changes.changed().await.is_ok() {}
    }

    pub(super) fn set_push(&self, id: DeviceId, push: Option<SubscribeToPush>) -> Result<()> {
        self.change(|register| {
            // A browser that was paired again keeps its endpoint, and must not be told everything twice.
            for device in &mut register.devices {
                device.push.take_if(|old| push.as_ref().is_some_and(|new| new.endpoint == old.endpoint));
            }
            register.find(id)?.push = push;
            Ok(())
        })
    }
}

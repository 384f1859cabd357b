//! The page and the API over HTTP: turning them on and off, and keeping them on the same address through restarts.

mod admission;
mod api;
mod files;
mod listener;
mod pairing;
mod routes;
mod settings;
mod socket;

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use ws_api::device::{DeviceId, Pairing, TurnOnWeb, WebView};
use ws_api::{Env, Scope};

use self::files::Files;
pub use self::files::PageFiles;
use self::listener::Listener;
use self::pairing::Codes;
use self::routes::Site;
use self::settings::{Saved, Settings};
use super::push::{self, Push};
use super::{Gate, saved};
use crate::logged::Logged;

const FILE: &str = "web.json";
/// How long to wait when the address cannot be had, as before a network is up.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub struct Web {
    gate: Arc<Gate>,
    push: Arc<Push>,
    files: Files,
    codes: Codes,
    /// It is `None` until the page has been on once.
    saved: Mutex<Option<Saved>>,
    listener: Mutex<Weak<Listener>>,
    /// The task that listens, while the page is on. The lock is held all through a change.
    serving: tokio::sync::Mutex<JoinSet<()>>,
}

fn is_address_taken(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::AddrInUse)
}

impl Web {
    pub(super) fn new(gate: Arc<Gate>, push: Arc<Push>, page: PageFiles) -> Arc<Self> {
        let saved: Option<Saved> = saved::load(&gate.core.paths, FILE).or_warn("the page is off").flatten();
        *gate.core.page_port.lock() = saved.as_ref().map(|saved| saved.settings.listen.port());
        Arc::new(Self {
            gate,
            push,
            files: Files::new(page),
            codes: Codes::default(),
            saved: Mutex::new(saved),
            listener: Mutex::default(),
            serving: Default::default(),
        })
    }

    /// A client that finds the server there finds the page there too, so the first try is not left to a task.
    pub(super) fn start(self: &Arc<Self>) {
        if let Ok(mut serving) = self.serving.try_lock() {
            self.resume(&mut serving);
        }
    }

    pub(super) fn is_on(&self) -> bool {
        self.saved.lock().as_ref().is_some_and(|saved| saved.is_on)
    }

    /// Where browsers find the page, while it is on.
    pub fn url(&self) -> Option<String> {
        self.saved.lock().as_ref().filter(|saved| saved.is_on).map(|saved| saved.settings.origin())
    }

    /// Where programs on this machine find it. It is `None` also while another program has the address.
    pub fn local_url(&self) -> Option<String> {
        let is_listening = self.listener.lock().strong_count() > 0;
        let saved = self.saved.lock();
        saved.as_ref().filter(|saved| saved.is_on && is_listening).map(|saved| saved.settings.local_origin())
    }

    fn variables(&self) -> Env {
        self.saved.lock().as_ref().map(|saved| saved.variables.clone()).unwrap_or_default()
    }

    /// If the new settings cannot be had, the page goes on as it was.
    pub async fn turn_on(self: &Arc<Self>, mut wish: TurnOnWeb, variables: Env) -> Result<WebView> {
        let mut serving = self.serving.lock().await;
        let earlier = self.saved.lock().clone().map(|saved| saved.settings);
        let may_move = wish.listen.is_none() && earlier.is_none() && wish.url.is_none();
        // It is taken out, since it is no setting: with nothing else given, the earlier settings hold.
        let unless_public = std::mem::take(&mut wish.unless_public);
        let settings = Settings::of(wish, earlier.clone())?;
        if unless_public && settings.is_public() {
            return Ok(WebView { url: settings.origin(), listen: settings.listen });
        }
        let listener = self.listener.lock().upgrade().filter(|_| earlier.as_ref() == Some(&settings));
        // Pairing one more browser does not disturb the others.
        if let Some(listener) = listener {
            listener.renew(&settings)?;
            return self.note_as_on(settings, variables);
        }
        serving.shutdown().await;
        let opened = match Listener::open(&settings) {
            // Another user of the machine may have a page there.
            Err(error) if may_move && is_address_taken(&error) => {
                Listener::open(&Settings { listen: SocketAddr::new(settings.listen.ip(), 0), ..settings.clone() })
            }
            opened => opened,
        };
        let turned_on = opened.and_then(|listener| {
            let settings = Settings { listen: listener.address()?, ..settings };
            let view = self.note_as_on(settings.clone(), variables)?;
            *self.listener.lock() = Arc::downgrade(&listener);
            serving.spawn(self.clone().serve(settings, Some(listener)));
            Ok(view)
        });
        turned_on.inspect_err(|_| self.resume(&mut serving))
    }

    fn note_as_on(&self, settings: Settings, variables: Env) -> Result<WebView> {
        let view = WebView { url: settings.origin(), listen: settings.listen };
        self.save(Saved { is_on: true, settings, variables })?;
        self.set_up_push();
        Ok(view)
    }

    pub async fn turn_off(&self) -> Result<()> {
        let mut serving = self.serving.lock().await;
        let Some(saved) = self.saved.lock().clone() else { return Ok(()) };
        self.save(Saved { is_on: false, variables: Env::new(), ..saved })?;
        self.codes.forget_all();
        self.set_up_push();
        serving.shutdown().await;
        Ok(())
    }

    pub fn pair(&self, scopes: Vec<Scope>, by: Option<DeviceId>) -> Result<Pairing> {
        let url = self.url().context("the page is off; `ws web` turns it on")?;
        let (code, expires_at) = self.codes.issue(scopes, by, ws_api::now())?;
        Ok(Pairing { link: format!("{url}/#pair={code}"), code, expires_at })
    }

    /// A device that is revoked must not come back by a code that it asked for.
    pub fn forget_codes_of(&self, device: DeviceId) {
        self.codes.forget_those_of(device);
    }

    fn save(&self, saved: Saved) -> Result<()> {
        let core = &self.gate.core;
        saved::save(&core.paths, FILE, &saved)?;
        *core.page_port.lock() = Some(saved.settings.listen.port());
        *self.saved.lock() = Some(saved);
        core.notify();
        Ok(())
    }

    /// Serves the page as it was saved, if it is on.
    fn resume(self: &Arc<Self>, serving: &mut JoinSet<()>) {
        let Some(Saved { is_on: true, settings, .. }) = self.saved.lock().clone() else { return };
        let listener = Listener::open(&settings).or_warn("the page is not served yet");
        *self.listener.lock() = listener.as_ref().map(Arc::downgrade).unwrap_or_default();
        serving.spawn(self.clone().serve(settings, listener));
        self.set_up_push();
    }

    fn set_up_push(&self) {
        let saved = self.saved.lock().clone().filter(|saved| saved.is_on);
        self.push.set_up(saved.map(|Saved { settings, variables, .. }| push::Settings {
            page_url: settings.origin(),
            more_services: settings.push_services,
            variables,
        }));
    }

    async fn serve(self: Arc<Self>, settings: Settings, mut opened: Option<Arc<Listener>>) {
        let listener = loop {
            if let Some(listener) = opened {
                break listener;
            }
            tokio::time::sleep(RETRY_PAUSE).await;
            opened = Listener::open(&settings).ok();
        };
        *self.listener.lock() = Arc::downgrade(&listener);
        tracing::info!("the page is served on {}", settings.listen);
        let (site, _open) = Site::new(self, settings);
        listener.serve(routes::router(site)).await;
    }
}

//! Notifications through `org.freedesktop.Notifications`. A session has at most one, which is its latest.

use std::collections::HashMap;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use anyhow::{Context, Result};
use gtk::gio::{self, BusType, Cancellable, DBusCallFlags, DBusConnection, DBusSignalFlags, SignalSubscription};
use gtk::glib::Variant;
use gtk::prelude::ToVariant;

use super::APP_ID;
use crate::event::{Event, Events};
use crate::icon;
use crate::session::Place;
use crate::system::Notification;
use crate::text::escape_markup;

const SERVICE: &str = "org.freedesktop.Notifications";
const OBJECT: &str = "/org/freedesktop/Notifications";
const PATIENCE_MS: i32 = 5000;
const MAX_WAITING_JOBS: usize = 256;
const REPLACES_NONE: u32 = 0;
const USUAL_TIMEOUT: i32 = -1;

enum Job {
    Show(Notification),
    Withdraw(Place),
    Clicked(u32),
    Closed(u32),
}

pub struct Notifications {
    jobs: SyncSender<Job>,
    _signals: Option<SignalSubscription>,
}

impl Notifications {
    /// A thread makes the calls, so that a service that is slow to start does not hold the window up.
    pub fn new(events: Events) -> Self {
        let (jobs, waiting) = sync_channel(MAX_WAITING_JOBS);
        let bus = gio::bus_get_sync(BusType::Session, Cancellable::NONE).context("there will be no notifications");
        let Ok(bus) = bus.inspect_err(crate::warn) else { return Self { jobs, _signals: None } };
        let signals = listen(&bus, jobs.clone());
        let mut service = Service { bus, events, shown: HashMap::new() };
        thread::spawn(move || {
            for job in waiting {
                if let Err(error) = service.perform(job) {
                    crate::warn(&error.context("the desktop's notifications do not work"));
                }
            }
        });
        Self { jobs, _signals: Some(signals) }
    }

    pub fn show(&self, notification: Notification) {
        add(&self.jobs, Job::Show(notification));
    }

    pub fn withdraw(&self, place: Place) {
        add(&self.jobs, Job::Withdraw(place));
    }
}

fn add(jobs: &SyncSender<Job>, job: Job) {
    // It fails only with no bus or a service that hangs, and both have been warned of.
    _ = jobs.try_send(job);
}

fn listen(bus: &DBusConnection, jobs: SyncSender<Job>) -> SignalSubscription {
    bus.subscribe_to_signal(
        Some(SERVICE),
        Some(SERVICE),
        None,
        Some(OBJECT),
        None,
        DBusSignalFlags::NONE,
        move |signal| {
            let id = signal.parameters.try_child_value(0).and_then(|id| id.get());
            match (signal.signal_name, id) {
                ("ActionInvoked", Some(id)) => add(&jobs, Job::Clicked(id)),
                ("NotificationClosed", Some(id)) => add(&jobs, Job::Closed(id)),
                _ => {}
            }
        },
    )
}

struct Service {
    bus: DBusConnection,
    events: Events,
    /// By the service's ids.
    shown: HashMap<u32, Place>,
}

impl Service {
    fn perform(&mut self, job: Job) -> Result<()> {
        match job {
            Job::Show(notification) => self.show(notification)?,
            Job::Withdraw(place) => self.withdraw(&place)?,
            Job::Clicked(id) => {
                if let Some(place) = self.shown.get(&id) {
                    self.events.send(Event::Open(Some(place.route())));
                }
            }
            Job::Closed(id) => drop(self.shown.remove(&id)),
        }
        Ok(())
    }

    fn show(&mut self, Notification { title, mut body, place }: Notification) -> Result<()> {
        let mut actions = Vec::new();
        if let Some(place) = &place {
            actions = vec!["default", "Open"];
            // Replacing it instead would change its words, and on some desktops not show it again.
            self.withdraw(place).inspect_err(crate::warn).ok();
        }
        let (abilities,): (Vec<String>,) = self.call("GetCapabilities", None)?.get().unwrap_or_default();
        // A title is never markup.
        if abilities.iter().any(|ability| ability == "body-markup") {
            body = escape_markup(&body);
        }
        let hints = HashMap::from([("desktop-entry", APP_ID.to_variant()), ("image-data", picture())]);
        let parameters = ("ws", REPLACES_NONE, APP_ID, title, body, actions, hints, USUAL_TIMEOUT).to_variant();
        let (id,) = self.call("Notify", Some(&parameters))?.get().context("the service gave no id")?;
        if let Some(place) = place {
            self.shown.insert(id, place);
        }
        Ok(())
    }

    fn withdraw(&mut self, place: &Place) -> Result<()> {
        let taken = self.shown.extract_if(|_, shown| shown == place).next();
        if let Some((id, _)) = taken {
            self.call("CloseNotification", Some(&(id,).to_variant()))?;
        }
        Ok(())
    }

    fn call(&self, method: &str, parameters: Option<&Variant>) -> Result<Variant> {
        let flags = DBusCallFlags::NONE;
        let never = Cancellable::NONE;
        Ok(self.bus.call_sync(Some(SERVICE), OBJECT, SERVICE, method, parameters, None, flags, PATIENCE_MS, never)?)
    }
}

/// The logo as pixels, since only the package installs it as an icon.
fn picture() -> Variant {
    const HAS_ALPHA: bool = true;
    const BITS: i32 = 8;
    const CHANNELS: i32 = 4;
    let side = icon::SIDE.cast_signed();
    (side, side, side * CHANNELS, HAS_ALPHA, BITS, CHANNELS, icon::logo()).to_variant()
}

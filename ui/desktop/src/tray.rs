//! The tray icon and its menu.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tray_icon::menu::{CheckMenuItem, Menu, MenuEvent, MenuItem, PredefinedMenuItem};
use tray_icon::{Icon, MouseButton, MouseButtonState, TrayIcon, TrayIconBuilder, TrayIconEvent};

use crate::event::{Event, Events};
use crate::icon;
use crate::session::Needing;

const MAX_LISTED_SESSIONS: usize = 10;
const OPEN: &str = "open";
const START_AT_LOGIN: &str = "start at login";
const QUIT: &str = "quit";

#[derive(PartialEq)]
pub struct Status {
    pub is_connected: bool,
    pub needing: Needing,
}

impl Status {
    fn summary(&self) -> String {
        match self.needing.0.len() {
            0 if self.is_connected => "Nothing needs you".into(),
            0 => "ws is not running".into(),
            1 => "1 needs you".into(),
            count => format!("{count} need you"),
        }
    }

    fn icon(&self) -> Result<Icon> {
        let pixels = match self.needing.0.len() {
            0 if self.is_connected => icon::logo(),
            0 => icon::faded_logo(),
            count => icon::count(count),
        };
        Ok(Icon::from_rgba(pixels, icon::SIDE, icon::SIDE)?)
    }
}

/// It is changed in place, since a panel may have it open.
struct TrayMenu {
    menu: Menu,
    summary: MenuItem,
    sessions: Vec<MenuItem>,
    start_at_login: CheckMenuItem,
}

impl TrayMenu {
    fn new(status: &Status) -> Result<Self> {
        let summary = MenuItem::new(status.summary(), false, None);
        let start_at_login = CheckMenuItem::with_id(START_AT_LOGIN, "Start at login", true, false, None);
        let menu = Menu::with_items(&[
            &summary,
            &PredefinedMenuItem::separator(),
            &MenuItem::with_id(OPEN, "Open ws", true, None),
            &start_at_login,
            &MenuItem::with_id(QUIT, "Quit", true, None),
        ])?;
        Ok(Self { menu, summary, sessions: Vec::new(), start_at_login })
    }

    fn show(&mut self, status: &Status) -> Result<()> {
        self.summary.set_text(status.summary());
        for item in self.sessions.drain(..) {
            self.menu.remove(&item)?;
        }
        for (place, label) in status.needing.0.iter().take(MAX_LISTED_SESSIONS) {
            // A single & would mark a shortcut.
            let item = MenuItem::with_id(place.route(), label.replace('&', "&&"), true, None);
            self.menu.insert(&item, 1 + self.sessions.len())?;
            self.sessions.push(item);
        }
        Ok(())
    }
}

pub struct Tray {
    icon: TrayIcon,
    menu: TrayMenu,
    shown: Status,
}

impl Tray {
    pub fn new(folder: &Path, events: &Events) -> Result<Self> {
        // On Linux the panel reads the icon from a file. An app that was killed has left its last one.
        let pictures = folder.join("tray");
        if pictures.exists() {
            std::fs::remove_dir_all(&pictures).with_context(|| format!("cannot empty {}", pictures.display()))?;
        }
        let status = Status { is_connected: false, needing: Needing::default() };
        let menu = TrayMenu::new(&status)?;
        let build = || -> Result<TrayIcon> {
            let builder = TrayIconBuilder::new().with_id("ws").with_temp_dir_path(&pictures);
            let builder = builder.with_icon(status.icon()?).with_menu(Box::new(menu.menu.clone()));
            Ok(builder.with_menu_on_left_click(cfg!(target_os = "macos")).build()?)
        };
        // It panics where its library is missing.
        let built = catch_unwind(AssertUnwindSafe(build))
            .ok()
            .context("there is no tray icon without libayatana-appindicator3")?;
        let icon = built.context("there is no tray icon")?;
        pass_clicks_on(events);
        Ok(Self { icon, menu, shown: status })
    }

    pub fn show(&mut self, status: Status) -> Result<()> {
        if self.shown == status {
            return Ok(());
        }
        self.shown = status;
        self.menu.show(&self.shown)?;
        self.icon.set_icon(Some(self.shown.icon()?))?;
        Ok(self.icon.set_tooltip(Some(self.shown.summary()))?)
    }

    /// A click moves the tick by itself, also where the change then fails.
    pub fn show_start_at_login(&self, is_on: bool) {
        if self.menu.start_at_login.is_checked() != is_on {
            self.menu.start_at_login.set_checked(is_on);
        }
    }
}

fn pass_clicks_on(events: &Events) {
    let for_menu = events.clone();
    MenuEvent::set_event_handler(Some(Arc::new(move |chosen: MenuEvent| {
        for_menu.send(match chosen.id.as_ref() {
            OPEN => Event::Open(None),
            START_AT_LOGIN => Event::ToggleStartAtLogin,
            QUIT => Event::Quit,
            route => Event::Open(Some(route.into())),
        });
    })));
    // On macOS a click opens the menu, and Linux reports none.
    if cfg!(windows) {
        let for_icon = events.clone();
        TrayIconEvent::set_event_handler(Some(move |event| {
            if let TrayIconEvent::Click { button: MouseButton::Left, button_state: MouseButtonState::Up, .. } = event {
                for_icon.send(Event::Open(None));
            }
        }));
    }
}

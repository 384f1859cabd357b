//! macOS and Windows.

use std::thread;

use anyhow::{Context, Result};
use auto_launch::{AutoLaunch, AutoLaunchBuilder, WindowsEnableMode};
use notify_rust::NotificationResponse;
use tao::window::Window;
use wry::{WebView, WebViewBuilder};

use super::Notification;
use crate::event::{Event, Events};
use crate::session::Place;

pub fn prepare() -> Result<()> {
    // A program outside a bundle has to show its notifications under the name of one.
    #[cfg(target_os = "macos")]
    if let Err(error) = notify_rust::set_application("com.apple.Terminal") {
        crate::warn(&anyhow::anyhow!("there may be no notifications: {error}"));
    }
    Ok(())
}

/// WebView2 shows a crash by itself.
pub fn build_view(builder: WebViewBuilder, window: &Window, on_crash: impl Fn() + 'static) -> Result<WebView> {
    #[cfg(target_os = "macos")]
    let builder = {
        add_menu_bar()?;
        wry::WebViewBuilderExtDarwin::with_on_web_content_process_terminate_handler(builder, on_crash)
    };
    #[cfg(windows)]
    drop(on_crash);
    Ok(builder.build(window)?)
}

/// On macOS, the keys that copy and paste work only through a menu.
#[cfg(target_os = "macos")]
fn add_menu_bar() -> Result<()> {
    use std::cell::OnceCell;

    use tray_icon::menu::{Menu, PredefinedMenuItem as Item, Submenu};

    thread_local!(static MENU_BAR: OnceCell<Menu> = const { OnceCell::new() });
    let app = Submenu::with_items("ws", true, &[&Item::hide(None), &Item::close_window(None), &Item::quit(None)])?;
    let edit = Submenu::with_items("Edit", true, &[&Item::undo(None), &Item::redo(None), &Item::separator()])?;
    edit.append_items(&[&Item::cut(None), &Item::copy(None), &Item::paste(None), &Item::select_all(None)])?;
    let menu = Menu::with_items(&[&app, &edit])?;
    MENU_BAR.with(|kept| kept.get_or_init(|| menu).init_for_nsapp());
    Ok(())
}

pub fn raise(window: &Window) {
    window.set_minimized(false);
    window.set_focus();
}

pub fn has_tray() -> bool {
    true
}

pub struct Notifications {
    events: Events,
}

impl Notifications {
    pub fn new(events: Events) -> Self {
        Self { events }
    }

    /// A thread waits for the click.
    pub fn show(&self, Notification { title, body, place }: Notification) {
        let events = self.events.clone();
        let on_response = move |response: &NotificationResponse| {
            if !matches!(response, NotificationResponse::Closed(_)) {
                events.send(Event::Open(place.as_ref().map(Place::route)));
            }
        };
        thread::spawn(move || {
            let shown = notify_rust::Notification::new().summary(&title).body(&body).action("default", "Open").show();
            let outcome = shown.map_err(anyhow::Error::from).and_then(|it| Ok(it.wait_for_response(on_response)?));
            if let Err(error) = outcome {
                crate::warn(&error.context("cannot show a notification"));
            }
        });
    }

    /// The crate cannot take one back on these systems.
    pub fn withdraw(&self, _: Place) {}
}

pub struct StartAtLogin(AutoLaunch);

impl StartAtLogin {
    pub fn new() -> Result<Self> {
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        let program = program.to_str().context("this program's path is not UTF-8")?;
        // Windows keeps a whole command line, in which a path with a space needs quotes.
        let program = if cfg!(windows) { format!("\"{program}\"") } else { program.into() };
        let mut builder = AutoLaunchBuilder::new();
        builder.set_app_name("ws-desktop").set_app_path(&program).set_args(&[crate::IN_TRAY]);
        Ok(Self(builder.set_windows_enable_mode(WindowsEnableMode::CurrentUser).build()?))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_enabled().unwrap_or(false)
    }

    pub fn set(&self, is_on: bool) -> Result<()> {
        Ok(if is_on { self.0.enable() } else { self.0.disable() }?)
    }
}

//! Linux, with GTK, WebKitGTK and the freedesktop.org services on the session bus.

mod autostart;
mod notifications;

use anyhow::{Context, Result};
use gtk::gio::{self, BusType, Cancellable, DBusCallFlags};
use gtk::prelude::{GtkWindowExt, ToVariant};
use tao::platform::unix::WindowExtUnix;
use tao::window::Window;
use webkit2gtk::{HardwareAccelerationPolicy, NetworkProxyMode, SettingsExt, WebViewExt, WebsiteDataManagerExt};
use wry::{WebView, WebViewBuilder, WebViewBuilderExtUnix, WebViewExtUnix};

pub use self::autostart::StartAtLogin;
pub use self::notifications::Notifications;

/// The name of the desktop entry and of the icon.
const APP_ID: &str = "ws-desktop";
const TRAY_SERVICE: &str = "org.kde.StatusNotifierWatcher";
const TRAY_PATIENCE_MS: i32 = 1000;

/// It comes before the event loop, which would panic where there is no display.
pub fn prepare() -> Result<()> {
    gtk::glib::set_prgname(Some(APP_ID));
    gtk::glib::set_application_name("ws");
    gtk::init().ok().context("there is no display to open a window on; `ws web` serves the same page to a browser")
}

pub fn build_view(builder: WebViewBuilder, window: &Window, on_crash: impl Fn() + 'static) -> Result<WebView> {
    let view = builder.build_gtk(window.default_vbox().context("the window has no place for it")?)?;
    let native = view.webview();
    native.connect_web_process_terminated(move |_, _| on_crash());
    // The page is only text. With no graphics card, drawing it through OpenGL leaves the picture seconds behind.
    let settings = native.settings().context("it has no settings")?;
    settings.set_hardware_acceleration_policy(HardwareAccelerationPolicy::Never);
    // With `http_proxy` set, even the loopback would go through the proxy, and the token with it.
    let network = native.website_data_manager().context("it has no network settings")?;
    network.set_network_proxy_settings(NetworkProxyMode::NoProxy, None);
    Ok(view)
}

/// `Window::set_focus` does nothing until the window manager has restored a minimised window.
pub fn raise(window: &Window) {
    window.gtk_window().present();
}

/// Whether a panel shows tray icons just now.
pub fn has_tray() -> bool {
    let ask = || {
        let bus = gio::bus_get_sync(BusType::Session, Cancellable::NONE).ok()?;
        let reply = bus.call_sync(
            Some(TRAY_SERVICE),
            "/StatusNotifierWatcher",
            "org.freedesktop.DBus.Properties",
            "Get",
            Some(&(TRAY_SERVICE, "IsStatusNotifierHostRegistered").to_variant()),
            None,
            DBusCallFlags::NO_AUTO_START,
            TRAY_PATIENCE_MS,
            Cancellable::NONE,
        );
        reply.ok()?.try_child_value(0)?.as_variant()?.get::<bool>()
    };
    ask() == Some(true)
}

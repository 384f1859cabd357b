//! What differs between systems: notifications, starting at login, and how a web view gets into a window.

use crate::session::Place;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use self::linux as current;
#[cfg(not(target_os = "linux"))]
mod other;
pub use self::current::{Notifications, StartAtLogin, build_view, has_tray, prepare, raise};
#[cfg(not(target_os = "linux"))]
use self::other as current;

/// Both texts are plain.
pub struct Notification {
    pub title: String,
    pub body: String,
    /// What a click opens.
    pub place: Option<Place>,
}

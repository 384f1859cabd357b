//! A resident's doorbell, which shows that it lives, and the private folder of its socket.

use std::io;
use std::path::Path;

pub use ws_sys::doorbell::{is_held, open_to_hold as hold, ring};
pub use ws_sys::files::private_folder;

/// Clears the way for a socket at `path`, in a private folder.
pub fn prepare_socket(path: &Path) -> io::Result<()> {
    private_folder(path.parent().unwrap_or(path))?;
    ws_sys::files::remove_if_present(path)
}

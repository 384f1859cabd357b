//! Reading and comparing files, as the tools and the library both need to.
//!
//! A path that the policy has judged is opened with [`open`] and its relatives, which follow no link.

mod diff;
pub mod image;
pub mod paths;
mod seen;
mod text;
pub mod utf16;

use anyhow::Result;
pub use ws_sys::files::Owner;
pub use ws_sys::files::no_follow::{
    Attributes, draft_name, make_folder, metadata, open, put, put_hard_link, put_link, remove, remove_folder, replace,
    set_folder_mode,
};

pub use self::diff::diff_between;
pub use self::seen::SeenFiles;
pub(crate) use self::text::{DEFAULT_LINES, numbered_lines, read_judged, read_text_start};
pub use self::text::{MAX_TEXT_BYTES, read_text};

/// Runs file work off the server's one thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    ws_pty::shortage::on_thread(work).await?
}

/// The SHA-256 hash of some bytes, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes))
}

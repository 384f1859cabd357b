//! What a terminal shows and has shown: its rows as packed text, their styles, and the history above them.

pub(crate) mod cluster;
pub(crate) mod excerpt;
pub(crate) mod history;
pub mod packed;
pub mod scrollback;
pub mod style;

pub use ws_pty_protocol::screen::*;

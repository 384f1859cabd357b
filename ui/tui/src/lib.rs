//! The workspace on a terminal's screen. `app` holds its state, `view` draws that, and `runtime` does what it asks for.

pub mod actions;
pub mod app;
pub mod export;
pub mod figures;
mod fuzzy;
pub mod look;
pub mod outer;
pub mod runtime;
pub mod tasks;
pub mod text;
pub mod tmux;
mod transcript;
mod view;

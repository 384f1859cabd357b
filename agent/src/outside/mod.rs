//! Agents that other people make: how to start and confine one, talk to it over [`acp`], and watch its own interface.

pub mod acp;
pub mod conversations;
mod homes;
pub mod input_box;
mod installing;
mod launch;
mod profile;
pub mod project_files;
mod recipes;
pub mod registry;
mod settings;
pub mod shim;
pub mod watch;

pub use ws_log::outside::{Adoption, Choice, Event, Handed, OutsideAgentState, SeatStatus, State};

pub use self::installing::find_program;
pub use self::launch::LaunchContext;
pub use self::profile::{AgentConfig, Profile};
pub use self::recipes::{RECIPES, Recipe, Seat, SeatRequest, claude_hook, codex_hook, recipe};

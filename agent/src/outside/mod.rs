//! Agents that other people make: how to start and confine one, talk to it over [`acp`], and watch its own interface.

pub mod acp;
mod homes;
mod launch;
mod profile;
pub mod project_files;
mod recipes;
mod settings;
pub mod shim;
pub mod watch;

pub use ws_log::outside::{Adoption, Choice, Event, Handed, OutsideAgentState, SeatStatus, State};

pub use self::launch::LaunchContext;
pub use self::profile::{AgentConfig, Profile};
pub use self::recipes::{RECIPES, Recipe, Seat, recipe};

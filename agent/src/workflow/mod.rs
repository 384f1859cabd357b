//! Workflows: steps that a person has written down, run as a session whose calls they are.

mod engine;
mod parse;
pub(crate) mod shell;
pub(crate) mod template;

pub use ws_log::workflow::{Run, Step, StepConfig, Work, Workflow};

pub(crate) use self::engine::run;
pub use self::parse::{parse, parse_without_inputs};
pub use crate::host::Assignment;

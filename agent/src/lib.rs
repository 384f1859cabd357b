//! An agent turns inputs into events. This crate holds the loop that `ws` runs itself, and all that it calls on.
//!
//! The loop keeps no state of its own: each step is worked out from the log, so after a crash it simply runs again.
//!
//! Each module imports only those before it: [`files`], [`provider`], [`safety`], [`library`], [`mcp`], [`host`],
//! [`tools`], [`workflow`], [`outside`], [`turn`].

pub mod files;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod host;
pub mod library;
pub mod mcp;
pub mod outside;
pub mod provider;
pub mod safety;
pub mod tools;
pub mod turn;
pub mod workflow;

pub use ws_log::{CallKey, EventId, Machine, ScheduleId, SessionId, TaskId, TerminalId};
pub use ws_log::{access, context, event, ledger, lineage, settings, task};

pub use self::files::{image, sha256};
pub use self::host::{Host, LastChange, OutsideAgent, Writing};
pub use self::provider::Progress;

/// Where a session works, and where paths really lead.
pub mod place {
    pub use ws_log::place::{Place, Worktree};

    pub(crate) use crate::files::paths::resolve_with;
    pub use crate::files::paths::{files_in, find_place as find, resolve};
}

/// What work costs, and the limits on it.
pub mod spend {
    pub use ws_log::spend::{ASSUMED_DOLLARS_A_TOKEN, Limits, Spend};

    pub use crate::provider::Price;
}

/// An agent's wish to go on later.
pub mod wakeup {
    pub use crate::host::Wakeup;
    pub use crate::tools::wakeup_server::{SERVER, serve};
}

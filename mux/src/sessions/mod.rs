//! Sessions as people and agents deal with them: making, configuring, writing to, rewinding, showing and removing them.

mod attempts;
mod creating;
mod ending;
mod faces;
mod history;
mod hooks;
mod imports;
mod messages;
mod moving;
mod planning;
mod prompt_history;
mod sending;
mod settings;
mod views;

use std::sync::{Arc, Weak};

pub use self::creating::{FirstWork, SubAgent, Target};
pub use self::ending::Removal;
pub use self::hooks::AgentHosts;
pub use self::planning::{library_at, place_of};
pub use self::sending::UNNAMED;
pub use self::views::{Views, name_of};
use crate::agents::Agents;
use crate::changes::Changes;
use crate::checkouts::Checkouts;
use crate::core::Core;
use crate::mcp::McpServers;
use crate::models::Models;
use crate::outside::OutsideAgents;
use crate::sandboxes::Sandboxes;
use crate::terminals::Terminals;

/// It mostly has the subjects below it act together. Those above it take their handles from here.
pub struct Sessions {
    pub(crate) core: Arc<Core>,
    pub(crate) models: Arc<Models>,
    pub(crate) mcp: Arc<McpServers>,
    pub(crate) terminals: Arc<Terminals>,
    pub(crate) checkouts: Arc<Checkouts>,
    pub(crate) sandboxes: Arc<Sandboxes>,
    pub(crate) changes: Arc<Changes>,
    pub(crate) outside: Arc<OutsideAgents>,
    pub(crate) agents: Arc<Agents>,
    pub(crate) hosts: Weak<dyn AgentHosts>,
    pub(crate) lines: sending::Lines,
}

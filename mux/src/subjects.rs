//! A handle to each subject, for the commands and the API, which may need any of them. It has no data and no logic.

use std::sync::Arc;

use crate::agents::Agents;
use crate::changes::Changes;
use crate::checkouts::Checkouts;
use crate::core::Core;
use crate::gateways::Gateways;
use crate::mcp::McpServers;
use crate::models::Models;
use crate::notify::Notifier;
use crate::outside::OutsideAgents;
use crate::pull_requests::PullRequests;
use crate::queue::Queue;
use crate::reports::Reports;
use crate::runner::Runner;
use crate::sandboxes::Sandboxes;
use crate::sessions::{Sessions, Views};
use crate::terminals::Terminals;

pub struct Subjects {
    pub core: Arc<Core>,
    pub models: Arc<Models>,
    pub mcp: Arc<McpServers>,
    pub terminals: Arc<Terminals>,
    pub checkouts: Arc<Checkouts>,
    pub sandboxes: Arc<Sandboxes>,
    pub changes: Arc<Changes>,
    pub outside: Arc<OutsideAgents>,
    pub agents: Arc<Agents>,
    pub sessions: Arc<Sessions>,
    pub views: Views,
    pub pull_requests: Arc<PullRequests>,
    pub queue: Arc<Queue>,
    pub runner: Arc<Runner>,
    pub reports: Arc<Reports>,
    pub notifier: Arc<Notifier>,
    pub gateways: Gateways,
}

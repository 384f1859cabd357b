//! What people read about sessions and the server: transcripts, the audit, a turn's result, a diff, search, `/status`
//! and `ws doctor`. Nothing here changes a session.

pub mod audit;
mod doctor;
mod search;
mod status;
pub mod transcript;
pub mod turn;

use std::sync::Arc;

use crate::core::Core;
use crate::mcp::McpServers;
use crate::models::Models;
use crate::runner::Runner;
use crate::sandboxes::Sandboxes;
use crate::sessions::{Sessions, Views};

pub struct Reports {
    core: Arc<Core>,
    models: Arc<Models>,
    mcp: Arc<McpServers>,
    sandboxes: Arc<Sandboxes>,
    sessions: Arc<Sessions>,
    views: Views,
    runner: Arc<Runner>,
}

impl Reports {
    pub fn new(sessions: Arc<Sessions>, views: Views, runner: Arc<Runner>) -> Arc<Self> {
        Arc::new(Self {
            core: sessions.core.clone(),
            models: sessions.models.clone(),
            mcp: sessions.mcp.clone(),
            sandboxes: sessions.sandboxes.clone(),
            sessions,
            views,
            runner,
        })
    }
}

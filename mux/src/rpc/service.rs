//! What all connections share.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{Mutex, Notify};

use super::calls::RememberedReplies;
use crate::logged::Logged;
use crate::subjects::Subjects;

/// How long a client that has asked the server to leave has to read the reply.
const REPLY_PATIENCE: Duration = Duration::from_secs(1);

pub struct Service {
    pub subjects: Arc<Subjects>,
    pub(super) replies: RememberedReplies,
    /// Is held while an archived session is loaded ahead of a call.
    pub(super) loading: Mutex<()>,
    pub(super) saving_workflow: Mutex<()>,
    quit: Notify,
}

impl Service {
    pub fn new(subjects: Arc<Subjects>) -> Arc<Self> {
        Arc::new(Self {
            subjects,
            replies: RememberedReplies::default(),
            loading: Mutex::default(),
            saving_workflow: Mutex::default(),
            quit: Notify::new(),
        })
    }

    /// Returns once a client has asked the server to leave. This is safe to cancel.
    pub async fn quit_requested(&self) {
        self.quit.notified().await;
    }

    pub fn quit(&self) {
        self.quit.notify_one();
    }

    /// The connection that asked ends the server once it has replied. This is for a client that is gone or does not read.
    pub fn quit_soon(self: &Arc<Self>) {
        let service = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(REPLY_PATIENCE).await;
            service.quit();
        });
    }

    /// The server leaves also where some terminal would not end.
    pub async fn stop_and_quit_soon(self: &Arc<Self>) -> Result<()> {
        std::fs::write(self.subjects.core.paths.stop_marker(), "").or_warn("screens may start the server again");
        let stopped = self.subjects.sessions.stop_all().await;
        self.quit_soon();
        stopped
    }
}

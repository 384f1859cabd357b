//! Showing a reply as it is streamed. Only what was spent, and what the person is told, is stored.

use anyhow::Result;
use ws_agent::Progress;
use ws_log::SessionId;
use ws_log::event::{Event, Spent};

use super::Runner;
use crate::core::title;

impl Runner {
    pub(super) fn show(&self, id: SessionId, progress: Progress) -> Result<()> {
        let agent = self.core.agent(id)?;
        // The draft has to follow even if the store refuses these.
        let stored = match &progress {
            Progress::Started => self.core.record(id, agent.cut_open_request()),
            Progress::Limited { status, words } => {
                // The words differ each time, if only in how long they ask to wait.
                let start = format!("The work is {status}, and goes on by itself");
                let is_told = agent.ledger().notices.iter().any(|notice| notice.starts_with(&start));
                if is_told { Ok(()) } else { self.core.notice_once(id, format!("{start}. It said: {words}")) }
            }
            Progress::Adapted(text) => self.core.notice_once(id, text.clone()),
            Progress::Discarded(reply) => {
                agent.draft().is_accepted = false;
                self.core.record(id, [Event::Spent(Spent { usage: reply.usage, cost: reply.cost, ..Spent::default() })])
            }
            Progress::Quotas(quotas) if agent.ledger().quotas != *quotas => {
                self.core.record(id, [Event::QuotasReported { quotas: quotas.clone() }])
            }
            _ => Ok(()),
        };
        let mut draft = agent.draft();
        let status = match progress {
            Progress::Started => {
                draft.clear();
                "waiting for the model".into()
            }
            Progress::Accepted => {
                draft.is_accepted = true;
                return stored;
            }
            Progress::Quotas(_) | Progress::Adapted(_) | Progress::Discarded(_) => return stored,
            Progress::Thinking(piece) => {
                draft.thinking += piece;
                "thinking".into()
            }
            Progress::Text(piece) => {
                draft.text += piece;
                "writing".into()
            }
            Progress::Calling(tool) => format!("preparing {}", title(tool)),
            Progress::Delayed(reason) => reason,
            Progress::Limited { status, .. } => {
                draft.is_limited = true;
                self.queue.look_again();
                status
            }
        };
        if draft.status == status {
            self.core.notify();
        } else {
            draft.status = status;
            self.core.touch(agent.root);
        }
        stored
    }
}

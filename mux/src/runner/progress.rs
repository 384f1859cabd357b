//! Showing a reply as it is streamed. None of this is stored, but for requests that were cut and what limits tell.

use anyhow::Result;
use ws_agent::Progress;
use ws_log::SessionId;
use ws_log::event::Event;

use super::Runner;
use crate::core::title;

impl Runner {
    pub(super) fn show(&self, id: SessionId, progress: Progress) -> Result<()> {
        let agent = self.core.agent(id)?;
        // The draft has to follow even if the store refuses these.
        let stored = match &progress {
            Progress::Started => self.core.record(id, agent.cut_open_request()),
            Progress::Limited(reason) => {
                self.core.notice_once(id, format!("The work is {reason}, and goes on by itself"))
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
            Progress::Quotas(_) => return stored,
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
            Progress::Limited(reason) => {
                draft.is_limited = true;
                self.queue.look_again();
                reason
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

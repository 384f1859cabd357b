//! Taking a removed session's messages out of the composer's history.

use std::collections::HashSet;

use anyhow::Result;
use ws_agent::SessionId;
use ws_agent::event::{Event, Purpose};

use super::state::State;
use crate::composer::Typed;

impl State {
    pub(super) fn forget_prompts(&self, session: SessionId) -> Result<()> {
        let Ok(history) = std::fs::read_to_string(self.paths.prompt_history()) else { return Ok(()) };
        let mask = self.mask(session)?;
        let mut said = HashSet::new();
        for agent in self.family(session)? {
            for kind in ["queued", "prompt", "replied", "terminal_opened"] {
                said.extend(self.store.events_of_type(agent, kind)?.into_iter().filter_map(
                    |record| match record.event {
                        Event::Queued { text, .. } | Event::Prompt { text, .. } | Event::Replied { text, .. } => {
                            Some(text)
                        }
                        Event::TerminalOpened { command, purpose: Purpose::Command { .. }, .. } => Some(command),
                        _ => None,
                    },
                ));
            }
            said.extend(self.ledger(agent)?.tasks.iter().map(|task| task.order.text.to_string()));
        }
        let said: HashSet<_> = said.iter().map(|text| mask.text(text.trim()).into_owned()).collect();
        let is_its_own = |line: &str| {
            let typed: String = serde_json::from_str(line).unwrap_or_default();
            match Typed::parse(&typed) {
                Typed::Message(text) | Typed::Shell { command: text, .. } => said.contains(&*mask.text(text.trim())),
                // As with `/queue` and `/skill`, whose words end a message.
                Typed::Slash { name, argument } => {
                    let words = if name == "skill" { argument.split_once(' ').unwrap_or_default().1 } else { argument };
                    !words.is_empty() && said.iter().any(|text| text.contains(&*mask.text(words)))
                }
            }
        };
        let kept: String = history.split_inclusive('\n').filter(|line| !is_its_own(line)).collect();
        if kept.len() < history.len() {
            ws_pty::write_atomically(&self.paths.prompt_history(), kept.as_bytes())?;
        }
        Ok(())
    }
}

//! Claude Code's and Codex's rules, read again only when their files change. Like a config, a file that gets a mistake goes
//! on counting as its last good version.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use parking_lot::Mutex;
use ws_agent::library::borrowed_rules::RuleFile;
use ws_agent::safety::policy::{Rules, ToolRule};
use ws_log::SessionId;
use ws_log::event::Event;

use super::Core;
use crate::config::Stamps;

#[derive(Default)]
pub(super) struct BorrowedRules(Mutex<HashMap<PathBuf, Known>>);

#[derive(Default)]
struct Known {
    stamps: Stamps,
    last_good: Vec<ToolRule>,
    mistake: Option<String>,
}

impl Core {
    /// Adds them to the rules of one of `ws`'s own agents. An outside agent reads its own.
    pub fn borrow_rules(&self, agent: SessionId, rules: &mut Rules) -> Result<()> {
        if self.kind(agent)?.is_outside() {
            return Ok(());
        }
        let library = self.library(agent)?;
        let mut borrowed = Vec::new();
        let mut mistakes = Vec::new();
        for path in library.rule_files() {
            let stamps = Stamps::of([&path]);
            let mut files = self.borrowed_rules.0.lock();
            let known = files.entry(path.clone()).or_default();
            if !known.stamps.still_hold(&stamps) {
                match RuleFile::read(&path) {
                    Ok(file) => *known = Known { stamps, last_good: file.rules, mistake: None },
                    Err(error) => known.mistake = Some(format!("Some rules cannot be read: {error:#}")),
                }
            }
            borrowed.extend_from_slice(&known.last_good);
            mistakes.extend(known.mistake.clone());
        }
        mistakes.retain(|mistake| !self.ledger_is(agent, |ledger| ledger.notices.contains(mistake)));
        for text in mistakes {
            self.record(agent, [Event::Notice { text }])?;
        }
        rules.borrow(borrowed.into(), library.rule_starts());
        Ok(())
    }
}

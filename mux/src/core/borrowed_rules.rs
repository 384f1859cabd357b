//! Claude Code's and Codex's rules, read again only when their files change. Like a config, a file that gets a mistake goes
//! on counting as its last good version.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use parking_lot::Mutex;
use ws_agent::library;
use ws_agent::library::borrowed_rules::RuleFile;
use ws_agent::safety::policy::{Rules, ToolRule};
use ws_log::SessionId;
use ws_log::event::Event;

use super::Core;
use crate::config::{LastGood, Reading, Stamps};

#[derive(Default)]
pub(super) struct BorrowedRules(Mutex<HashMap<PathBuf, Known>>);

#[derive(Default)]
struct Known {
    stamps: Stamps,
    last_good: LastGood<Vec<ToolRule>>,
    mistake: Option<String>,
}

impl Known {
    fn read_again(&mut self, path: &Path, stamps: Stamps) -> Result<()> {
        let text = library::read(path)?.unwrap_or_default();
        let reading = Reading::new(path, &text);
        if self.last_good.is_being_saved(&reading) {
            return Ok(());
        }
        let file = RuleFile::parse(path, &text).inspect_err(|_| self.last_good.note_mistake(&reading))?;
        self.last_good.note_good(reading, file.rules);
        self.stamps = stamps;
        self.mistake = None;
        Ok(())
    }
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
            if !known.stamps.still_hold(&stamps)
                && let Err(error) = known.read_again(&path, stamps)
            {
                known.mistake = Some(format!("Some rules cannot be read: {error:#}"));
            }
            borrowed.extend(known.last_good.get().into_iter().flatten().cloned());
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

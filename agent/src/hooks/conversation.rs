//! The events of a session, a message, a turn and a summary.

use anyhow::{Result, bail};
use serde_json::{Value, json};
use ws_log::event::Event;
use ws_log::{EventId, hook};

use super::outcome::Outcome;
use super::{Authorship, Firing, Hooks, tell_model};
use crate::host::Host;
use crate::library::HookEvent;
use crate::provider::Progress;

/// Hooks that keep a turn going this often, with no call in between, are no longer obeyed.
const MAX_CONTINUATIONS: u32 = 8;

#[derive(Clone, Copy)]
pub enum EndReason {
    Cleared,
    /// The session was stopped or removed, or its headless run is over.
    Other,
}

/// A summary that is about to be made, or has been.
#[derive(Clone, Copy)]
pub struct Compaction<'a> {
    /// What a person wants it to dwell on. It is `None` where nobody asked for it.
    pub focus: Option<&'a str>,
}

impl Compaction<'_> {
    fn trigger(self) -> &'static str {
        if self.focus.is_some() { "manual" } else { "auto" }
    }
}

pub(super) fn agent_type(host: &dyn Host) -> String {
    let name = host.ledger().borrow().role.name.clone();
    if name.is_empty() { "general-purpose".into() } else { name }
}

impl Hooks {
    /// `subject` is what a matcher is held against, if the event has one.
    async fn fire_plainly(
        &self,
        host: &dyn Host,
        event: HookEvent,
        subject: &[&str],
        fields: Value,
    ) -> Result<Outcome> {
        let hooks = self.matching(event, subject);
        let is_at_work = host.ledger().borrow().turn.is_some();
        if is_at_work && !hooks.is_empty() && event != HookEvent::UserPromptSubmit {
            host.show(Progress::Delayed(format!("running {event} hooks")));
        }
        let writes_for_agent = matches!(event, HookEvent::Stop | HookEvent::SubagentStop);
        let authorship = if writes_for_agent { Authorship::Agent(None) } else { Authorship::Nobody };
        self.fire(host, Firing { event, hooks, fields, authorship }).await
    }

    /// For an event that cannot be refused. The person is told what a hook had against it.
    async fn announce(&self, host: &dyn Host, event: HookEvent, subject: &[&str], fields: Value) -> Result<()> {
        let outcome = self.fire_plainly(host, event, subject, fields).await?;
        if let Some(reason) = outcome.refusal() {
            host.record(Event::Notice { text: format!("A {event} hook objects: {reason}") })?;
        }
        tell_model(host, &outcome)
    }

    /// Starts the session for its hooks, unless it has been started. A sub-agent has an event of its own.
    pub async fn start_session(&self, host: &dyn Host) -> Result<()> {
        let ledger = host.ledger();
        let is_due = ledger.borrow().parent.is_none() && !ledger.borrow().has_started_hooks;
        if !is_due || !(self.has(HookEvent::SessionStart) || self.has(HookEvent::SessionEnd)) {
            return Ok(());
        }
        let source = {
            let ledger = ledger.borrow();
            match ledger.last_prompt {
                EventId(0) => "startup",
                prompt if ledger.lineage.has(prompt) => "resume",
                _ => "clear",
            }
        };
        self.announce(host, HookEvent::SessionStart, &[source], json!({"source": source})).await?;
        host.record(Event::Hook(hook::Event::SessionStarted))
    }

    pub async fn end_session(&self, host: &dyn Host, reason: EndReason) -> Result<()> {
        if !host.ledger().borrow().has_started_hooks {
            return Ok(());
        }
        host.record(Event::Hook(hook::Event::SessionEnded))?;
        let reason = match reason {
            EndReason::Cleared => "clear",
            EndReason::Other => "other",
        };
        self.fire_plainly(host, HookEvent::SessionEnd, &[reason], json!({"reason": reason})).await.map(drop)
    }

    /// The events that [`Self::submit_prompt`] needs to have loaded.
    pub fn events_for_prompt(host: &dyn Host) -> &'static [HookEvent] {
        if host.ledger().borrow().has_started_hooks {
            &[HookEvent::UserPromptSubmit]
        } else {
            &[HookEvent::UserPromptSubmit, HookEvent::SessionStart, HookEvent::SessionEnd]
        }
    }

    /// Fails if a hook refuses a person's message, which is then never stored.
    pub async fn submit_prompt(&self, host: &dyn Host, prompt: &str) -> Result<()> {
        self.start_session(host).await?;
        let outcome = self.fire_plainly(host, HookEvent::UserPromptSubmit, &[], json!({"prompt": prompt})).await?;
        if let Some(reason) = outcome.refusal().or(outcome.halt.clone()) {
            bail!("a hook refused the message: {reason}");
        }
        tell_model(host, &outcome)
    }

    pub(crate) async fn start_turn(&self, host: &dyn Host) -> Result<()> {
        let ledger = host.ledger();
        if ledger.borrow().parent.is_some() && ledger.borrow().briefed_on.is_none() {
            return self.announce(host, HookEvent::SubagentStart, &[&agent_type(host)], json!({})).await;
        }
        // A task or a wake-up comes with no person's message.
        self.start_session(host).await
    }

    /// Tells hooks that the agent has answered. Returns whether one wants it to work on.
    pub(crate) async fn keep_working(&self, host: &dyn Host) -> Result<bool> {
        if !self.has(HookEvent::Stop) && !self.has(HookEvent::SubagentStop) {
            return Ok(false);
        }
        let ledger = host.ledger().borrow().clone();
        let Some(turn) = ledger.turn.filter(|turn| !turn.is_only_for_summary) else { return Ok(false) };
        let fields = json!({"stop_hook_active": turn.was_kept_working, "last_assistant_message": ledger.answer});
        let outcome = match ledger.parent {
            Some(_) => self.fire_plainly(host, HookEvent::SubagentStop, &[&agent_type(host)], fields).await?,
            None => self.fire_plainly(host, HookEvent::Stop, &[], fields).await?,
        };
        tell_model(host, &outcome)?;
        let Some(reason) = outcome.refusal().filter(|_| outcome.halt.is_none()) else { return Ok(false) };
        if turn.idle_continuations >= MAX_CONTINUATIONS {
            bail!("stopped: a hook sent the agent back {MAX_CONTINUATIONS} times, and it did nothing: {reason}");
        }
        host.record(Event::Notice { text: format!("A hook sends the agent back to work: {reason}") })?;
        host.record(Event::Hook(hook::Event::KeptWorking { reason }))?;
        Ok(true)
    }

    pub async fn interrupted(&self, host: &dyn Host) -> Result<()> {
        self.fire_plainly(host, HookEvent::Interrupt, &[], json!({})).await.map(drop)
    }

    /// Fails if a hook refuses a summary that a person asked for. One that the conversation needs is made anyway.
    pub(crate) async fn before_summary(&self, host: &dyn Host, compaction: Compaction<'_>) -> Result<()> {
        let trigger = compaction.trigger();
        let fields = json!({"trigger": trigger, "custom_instructions": compaction.focus});
        let outcome = self.fire_plainly(host, HookEvent::PreCompact, &[trigger], fields).await?;
        if let Some(reason) = outcome.refusal().filter(|_| compaction.focus.is_some()) {
            bail!("a hook refused the summary: {reason}");
        }
        tell_model(host, &outcome)
    }

    /// What `SessionStart` hooks once told the model has been summarised away, so they run again.
    pub(crate) async fn after_summary(&self, host: &dyn Host, compaction: Compaction<'_>, summary: &str) -> Result<()> {
        let trigger = compaction.trigger();
        let fields = json!({"trigger": trigger, "compact_summary": summary});
        self.announce(host, HookEvent::PostCompact, &[trigger], fields).await?;
        if host.ledger().borrow().parent.is_some() {
            return Ok(());
        }
        self.announce(host, HookEvent::SessionStart, &["compact"], json!({"source": "compact"})).await
    }
}

//! The driver of one process of an agent: what to send it next, and when to let it go.

mod conversation;
mod incoming;
mod lifetime;
mod requests;
mod steering;
mod sub_agents;

use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::v1::schema::{CancelNotification, PromptRequest};
use anyhow::{Result, bail};
use futures_util::future::{BoxFuture, select_all};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use ws_log::EventId;
use ws_log::event::Event;
use ws_log::ledger::Ledger;

use self::conversation::{Conversation, PromptEnd};
pub use self::lifetime::drive;
use self::requests::{Ask, Served};
use self::sub_agents::LastUsages;
use super::channel::Channel;
use super::{AcpHost, Dialect, offer};
use crate::outside::{self, Choice, Profile};

/// After this, an agent that ignores a cancel is ended. Its conversation resumes in a new process.
const CANCEL_PATIENCE: Duration = Duration::from_secs(15);
/// An idle agent holds hundreds of megabytes, and one that can resume need not.
const IDLE_PATIENCE: Duration = Duration::from_secs(15 * 60);
/// With most agents, only silence marks the end of what they say unprompted.
const UNPROMPTED_SILENCE: Duration = Duration::from_secs(3);
/// An agent that marks the end itself may think for this long.
const MARKED_SILENCE: Duration = Duration::from_secs(60);
/// The place of the agent's own conversation, before those of its sub-agents.
const MAIN: usize = 0;

struct Driver<'a> {
    host: Arc<dyn AcpHost>,
    profile: Arc<Profile>,
    channel: &'a mut Channel,
    /// None is ever taken out, so a place in this list stands for one.
    conversations: Vec<Conversation>,
    serving: FuturesUnordered<BoxFuture<'static, Served>>,
    asks: Vec<Ask>,
    /// The last choice or prompt that this driver has sent.
    sent: EventId,
    /// The message that the agent has been asked to take into its turn, until it answers.
    steering: Option<EventId>,
    last_usages: LastUsages,
}

impl<'a> Driver<'a> {
    fn new(host: Arc<dyn AcpHost>, profile: Profile, channel: &'a mut Channel) -> Result<Self> {
        let profile = Arc::new(profile);
        let mut conversations = vec![Conversation::new(host.clone(), profile.clone())];
        for sub_agent in host.sub_agents()? {
            conversations.push(Conversation::new(sub_agent, profile.clone()));
        }
        Ok(Self {
            host,
            profile,
            channel,
            conversations,
            serving: FuturesUnordered::new(),
            asks: Vec::new(),
            sent: EventId::default(),
            steering: None,
            last_usages: LastUsages::default(),
        })
    }

    fn main(&mut self) -> &mut Conversation {
        &mut self.conversations[MAIN]
    }

    async fn run(&mut self) -> Result<()> {
        // Another conversation needs another process.
        while self.host.ledger().borrow().outside.adoption.is_none() {
            let mut ledgers = self.ledgers_to_watch();
            self.send_what_is_due().await?;
            let Some(deadline) = self.run_timers().await? else { break };
            let any_change = select_all(ledgers.iter_mut().map(|ledger| ledger.changed().boxed()));
            tokio::select! {
                biased;
                Some(served) = self.serving.next() => self.answer(served).await?,
                (changed, ..) = any_change => changed?,
                incoming = self.channel.next() => self.hear(incoming?).await?,
                () = sleep_until(deadline) => {}
            }
        }
        Ok(())
    }

    /// The agent's own ledger, and those of the sub-agents that a person could interrupt.
    fn ledgers_to_watch(&self) -> Vec<watch::Receiver<Ledger>> {
        let mut ledgers = Vec::new();
        for (place, conversation) in self.conversations.iter().enumerate() {
            let mut ledger = conversation.host.ledger();
            if ledger.borrow_and_update().outside.handed.is_some() || place == MAIN {
                ledgers.push(ledger);
            }
        }
        ledgers
    }

    /// Sends what the ledger calls for. Choices go before the prompt that was meant to have them.
    async fn send_what_is_due(&mut self) -> Result<()> {
        let ledger = self.host.ledger();
        let conversation = self.main().id.clone();
        let offer = ledger.borrow().outside.offer.clone();
        let choice = ledger.borrow().outside.choices.first().cloned();
        if let Some(Choice { id, option, value }) = choice.clone()
            && id != self.sent
        {
            self.sent = id;
            match offer.choice(&option, &value) {
                Ok((setting, value)) => {
                    self.channel.request(&id.to_string(), &offer::request(setting, &conversation, &value)?).await?
                }
                Err(error) => return self.settle(id, Err(format!("{}: {error}", self.profile.name))),
            }
        }
        if let Some(handed) = self.main().handed()
            && choice.is_none()
        {
            let is_prompt = !handed.text.is_empty() && (handed.is_delivered || !handed.is_cancelled);
            if is_prompt && self.sent != handed.id {
                self.sent = handed.id;
                if !handed.is_delivered {
                    self.host.record(Event::Outside(outside::Event::Delivered))?;
                }
                let text = ledger.borrow().outside.handed.as_ref().map(|whole| whole.text.clone()).unwrap_or_default();
                self.channel
                    .request(&handed.id.to_string(), &PromptRequest::new(conversation, vec![text.into()]))
                    .await?;
            }
            if !handed.is_cancelled && !self.main().is_past_limit {
                self.steer().await?;
            }
        }
        self.send_cancels().await
    }

    async fn send_cancels(&mut self) -> Result<()> {
        for conversation in &mut self.conversations {
            let Some(handed) = conversation.handed() else { continue };
            if !(handed.is_cancelled || conversation.is_past_limit) || conversation.cancelled_at.is_some() {
                continue;
            }
            conversation.cancelled_at = Some(Instant::now());
            self.channel
                .notify(format!("cancel {}", handed.id), &CancelNotification::new(conversation.id.clone()))
                .await?;
            // No request is open whose answer would end such a prompt.
            if !handed.is_delivered || handed.text.is_empty() {
                conversation.finish_prompt(PromptEnd::default()).await?;
            }
        }
        Ok(())
    }

    /// Returns the next deadline, or `None` when it is time to let the agent go.
    async fn run_timers(&mut self) -> Result<Option<Instant>> {
        let now = Instant::now();
        let mut deadline = now + IDLE_PATIENCE;
        let marks_end = Dialect::of(&self.profile).marks_end_of_unprompted_turn();
        for (place, conversation) in self.conversations.iter_mut().enumerate() {
            if let Some(due) = conversation.open_due_views(now).await? {
                deadline = deadline.min(due);
            }
            let is_unprompted = conversation.handed().is_some_and(|handed| handed.text.is_empty());
            if is_unprompted && conversation.host.ledger().borrow().calls().is_empty() {
                let due = conversation.heard_at
                    + if marks_end && place == MAIN { MARKED_SILENCE } else { UNPROMPTED_SILENCE };
                if due <= now {
                    conversation.finish_prompt(PromptEnd::finished()).await?;
                }
                deadline = deadline.min(due);
            }
        }
        if let Some(cancelled_at) = self.main().cancelled_at {
            if cancelled_at + CANCEL_PATIENCE <= now {
                bail!("{} did not stop when asked, and was ended", self.profile.name);
            }
            deadline = deadline.min(cancelled_at + CANCEL_PATIENCE);
        }
        match self.time_to_leave(now) {
            Some(due) if due <= now => Ok(None),
            Some(due) => Ok(Some(deadline.min(due))),
            None => Ok(Some(deadline)),
        }
    }

    /// When the process may end if nothing more happens. It is `None` while ending it would lose something.
    fn time_to_leave(&self, now: Instant) -> Option<Instant> {
        let ledger = self.host.ledger();
        let works_for_another = ledger.borrow().parent.is_some();
        if ledger.borrow().outside.handed.is_some() || !(works_for_another || ledger.borrow().outside.can_resume) {
            return None;
        }
        if self.conversations.iter().any(|it| it.is_listening() || it.host.has_open_terminals()) {
            return None;
        }
        if works_for_another && ledger.borrow().turn.is_none() {
            return Some(now);
        }
        Some(self.conversations[MAIN].heard_at + IDLE_PATIENCE)
    }
}

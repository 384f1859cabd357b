//! The driver of one process of an agent: what to send it next, and when to let it go.

mod incoming;
mod requests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::v1::schema::{CancelNotification, Error, PromptRequest, RequestId};
use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use self::incoming::PromptEnd;
use super::calls::{Pending, Shim};
use super::channel::{Channel, stderr_tail};
use super::{AcpHost, handshake};
use crate::Progress;
use crate::outside::acp::offer;
use crate::outside::{self, Choice, Handed, Profile};
use crate::tools;
use ws_log::CallKey;
use ws_log::EventId;
use ws_log::event::Block;
use ws_log::event::Event;
use ws_log::event::Stop;

/// After this, an agent that ignores a cancel is ended. Its conversation resumes in a new process.
const CANCEL_PATIENCE: Duration = Duration::from_secs(15);
/// An idle agent holds hundreds of megabytes, and one that can resume need not.
const IDLE_PATIENCE: Duration = Duration::from_secs(15 * 60);
/// Nothing marks the end of what an agent says unprompted.
const UNPROMPTED_SILENCE: Duration = Duration::from_secs(3);
const STORE_RETRY: Duration = Duration::from_secs(1);

/// The answer to a request of the agent's.
struct Served {
    /// The number of the line that asked.
    line: u64,
    id: RequestId,
    result: Result<Value, Error>,
}

struct Driver<'a> {
    host: &'a dyn AcpHost,
    profile: Profile,
    channel: &'a mut Channel,
    /// What the agent has said since the last stored event.
    draft: Vec<Block>,
    pending: HashMap<CallKey, Pending>,
    serving: FuturesUnordered<BoxFuture<'a, Served>>,
    /// The last choice or prompt that this driver has sent.
    sent: EventId,
    cancelled_at: Option<Instant>,
    is_past_limit: bool,
    heard_at: Instant,
}

/// Starts the agent or finds it again, and serves it until its process is gone.
pub async fn drive(host: &dyn AcpHost) {
    loop {
        let mut channel = None;
        let Err(error) = converse(host, &mut channel).await else {
            host.pipes().quit().await;
            return;
        };
        // When it is the store that fails, the agent is left running and its lines are heard again.
        if let Err(error) = host.record_heard(Vec::new(), host.heard()) {
            warn!(%error, "an outside agent's events cannot be stored");
            tokio::time::sleep(STORE_RETRY).await;
            continue;
        }
        let mut failure = format!("{error:#}");
        if let Some(line) = channel.as_ref().and_then(|channel| channel.last_junk.as_ref()) {
            failure += &format!("\nIt printed: {line}");
        }
        // This drops the connection to the keeper, before that is asked to quit.
        let ending = channel.map(|channel| channel.ending).unwrap_or_default();
        let ending_at_quit = host.pipes().quit().await;
        failure += &stderr_tail(&ending.unwrap_or(ending_at_quit));
        while let Err(error) = host.record_heard(giving_up(host, &failure), host.heard()) {
            warn!(%error, "an outside agent's failure cannot be stored");
            tokio::time::sleep(STORE_RETRY).await;
        }
        return;
    }
}

/// Leaves the agent with nothing to do, so that a failure is not tried again unasked.
fn giving_up(host: &dyn AcpHost, failure: &str) -> Vec<Event> {
    let own = host.ledger().borrow().outside.clone();
    let mut events = Vec::new();
    if let Some(Choice { id: last_choice, .. }) = own.choices.last() {
        events.push(Event::Outside(outside::Event::Offered { offer: own.offer.clone(), settled: Some(*last_choice) }));
    }
    if own.handed.is_some() {
        events.push(Event::Outside(outside::Event::Returned { stop: None, failure: Some(failure.into()) }));
    }
    // No turn is waiting that would show the failure.
    if own.handed.is_none_or(|handed| handed.is_cancelled) {
        events.push(Event::Notice { text: failure.into() });
    }
    events
}

async fn converse(host: &dyn AcpHost, channel: &mut Option<Channel>) -> Result<()> {
    let profile = host.profile()?;
    let pipes = host.pipes();
    let own = host.ledger().borrow().outside.clone();
    let is_running = own.is_connected && pipes.is_alive();
    if !is_running {
        pipes.quit().await;
        if own.handed.is_some_and(|handed| handed.is_delivered) {
            bail!("{} is gone, as after a reboot, and what it did last is unknown", profile.name);
        }
        host.record(Event::Outside(outside::Event::Launched))?;
        host.show(Progress::Delayed(format!("starting {}", profile.name)));
        host.launch().await?;
    }
    let link = pipes.connect().await.with_context(|| format!("{} could not be started", profile.name))?;
    let channel = channel.insert(Channel::new(link, &profile.name));
    if !is_running {
        handshake::connect(host, channel, &profile).await?;
    }
    host.show(Progress::Started);
    let mut driver = Driver {
        host,
        profile,
        channel,
        draft: Vec::new(),
        pending: HashMap::new(),
        serving: FuturesUnordered::new(),
        sent: EventId::default(),
        cancelled_at: None,
        is_past_limit: false,
        heard_at: Instant::now(),
    };
    let ended = driver.run().await;
    if driver.channel.ending.is_some() {
        driver.commit(Vec::new())?;
    }
    ended
}

impl Driver<'_> {
    async fn run(&mut self) -> Result<()> {
        let mut ledger = self.host.ledger();
        loop {
            ledger.mark_unchanged();
            self.send_what_is_due().await?;
            let Some(deadline) = self.run_timers().await? else { return Ok(()) };
            tokio::select! {
                biased;
                Some(Served { line, id, result }) = self.serving.next() => self.channel.answer(line, id, result).await?,
                changed = ledger.changed() => changed?,
                incoming = self.channel.next() => self.hear(incoming?).await?,
                () = sleep_until(deadline) => {}
            }
        }
    }

    fn shim(&self) -> Shim {
        if self.profile.recipe.is_some() { Shim::Expected } else { Shim::Absent }
    }

    /// Returns the prompt that is open. This is asked for every line, so the text is cut to its first character.
    ///
    /// The text is empty where the agent spoke up by itself.
    fn handed(&self) -> Option<Handed> {
        let ledger = self.host.ledger();
        let ledger = ledger.borrow();
        let handed = ledger.outside.handed.as_ref()?;
        Some(Handed { text: handed.text.chars().take(1).collect(), ..*handed })
    }

    /// Sends what the ledger calls for. Choices go before the prompt that was meant to have them.
    async fn send_what_is_due(&mut self) -> Result<()> {
        let ledger = self.host.ledger();
        let conversation = ledger.borrow().outside.conversation.clone().unwrap_or_default();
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
        let Some(handed) = self.handed() else { return Ok(()) };
        if handed.is_cancelled && (!handed.is_delivered || handed.text.is_empty()) {
            self.channel.notify(format!("cancel {}", handed.id), &CancelNotification::new(conversation)).await?;
            return self.finish_prompt(PromptEnd::default()).await;
        }
        if choice.is_none() && !handed.text.is_empty() && self.sent != handed.id {
            self.sent = handed.id;
            if !handed.is_delivered {
                self.host.record(Event::Outside(outside::Event::Delivered))?;
            }
            let text = ledger.borrow().outside.handed.as_ref().map(|whole| whole.text.clone()).unwrap_or_default();
            self.channel
                .request(&handed.id.to_string(), &PromptRequest::new(conversation.clone(), vec![text.into()]))
                .await?;
        }
        if (handed.is_cancelled || self.is_past_limit) && self.cancelled_at.is_none() {
            self.cancelled_at = Some(Instant::now());
            self.channel.notify(format!("cancel {}", handed.id), &CancelNotification::new(conversation)).await?;
        }
        Ok(())
    }

    /// Stores how a choice went. A prompt that was meant to have it does not go without it.
    fn settle(&mut self, choice: EventId, result: Result<Value, String>) -> Result<()> {
        let own = self.host.ledger().borrow().outside.clone();
        let Some(Choice { option, value, .. }) = own.choices.iter().find(|waiting| waiting.id == choice) else {
            return Ok(());
        };
        let mut offer = (*own.offer).clone();
        let mut events = Vec::new();
        match result {
            Ok(response) => {
                if let Ok((setting, value)) = own.offer.choice(option, value) {
                    offer.set(&setting.id, &value);
                }
                offer::adopt(&mut offer, &response);
            }
            Err(failure) if own.handed.is_some_and(|handed| !handed.is_delivered && !handed.is_cancelled) => {
                events.push(Event::Outside(outside::Event::Returned { stop: None, failure: Some(failure) }));
            }
            Err(text) => events.push(Event::Notice { text }),
        }
        events.push(Event::Outside(outside::Event::Offered { offer: Arc::new(offer), settled: Some(choice) }));
        self.commit(events)
    }

    /// Gives a view to each command that has gone too long without a terminal.
    async fn open_due_views(&mut self, now: Instant) -> Result<()> {
        let ledger = self.host.ledger();
        let shim = self.shim();
        self.pending.retain(|key, _| ledger.borrow().call(*key).is_some());
        for (key, pending) in &mut self.pending {
            if pending.view_at.is_none_or(|due| due > now) {
                continue;
            }
            let Some(open) = ledger.borrow().call(*key).cloned() else { continue };
            if open.open_question().is_some() {
                pending.postpone_view(shim);
                continue;
            }
            pending.view_at = None;
            if open.terminal.is_none() {
                pending.view = Some(self.host.open_view(*key, &tools::subject(&open.call))?);
                pending.show().await;
            }
        }
        Ok(())
    }

    /// Returns the next deadline, or `None` when it is time to let the agent go.
    async fn run_timers(&mut self) -> Result<Option<Instant>> {
        let now = Instant::now();
        self.open_due_views(now).await?;
        let ledger = self.host.ledger();
        let is_sub_agent = ledger.borrow().parent.is_some();
        let deadline = match (self.handed(), self.cancelled_at) {
            (Some(_), Some(at)) if at + CANCEL_PATIENCE <= now => {
                bail!("{} did not stop when asked, and was ended", self.profile.name)
            }
            (Some(_), Some(at)) => at + CANCEL_PATIENCE,
            (Some(handed), _) if handed.text.is_empty() && ledger.borrow().calls().is_empty() => {
                if self.heard_at + UNPROMPTED_SILENCE <= now {
                    self.finish_prompt(PromptEnd { stop: Some(Stop::Finished), ..PromptEnd::default() }).await?;
                }
                self.heard_at + UNPROMPTED_SILENCE
            }
            (None, _) if (is_sub_agent || ledger.borrow().outside.can_resume) && !self.host.has_open_terminals() => {
                let is_done = is_sub_agent && ledger.borrow().turn.is_none();
                if is_done || self.heard_at + IDLE_PATIENCE <= now {
                    return Ok(None);
                }
                self.heard_at + IDLE_PATIENCE
            }
            _ => now + IDLE_PATIENCE,
        };
        let views_due = self.pending.values().filter_map(|pending| pending.view_at);
        Ok(Some(views_due.fold(deadline, Instant::min)))
    }
}

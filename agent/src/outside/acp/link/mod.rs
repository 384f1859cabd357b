//! The link with one process of an agent: what to send it next, and when to let it go.

mod hearing;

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

use super::calls::Pending;
use super::channel::{Channel, stderr_tail};
use super::{Stage, handshake};
use crate::event::{Block, Event, Stop};
use crate::outside::acp::offer;
use crate::outside::{self, Handed, Profile};
use crate::{CallKey, EventId, Progress, tools};

/// After this, an agent that ignores a cancel is ended. Its conversation resumes in a new process.
const CANCEL_PATIENCE: Duration = Duration::from_secs(15);
/// An idle agent holds hundreds of megabytes, and one that can resume need not.
const IDLE_PATIENCE: Duration = Duration::from_secs(15 * 60);
/// Nothing marks the end of what an agent says unprompted.
const UNPROMPTED_SILENCE: Duration = Duration::from_secs(3);
const STORE_RETRY: Duration = Duration::from_secs(1);

/// The line that asked, its id, and the answer.
type Served = (u64, RequestId, Result<Value, Error>);

struct Link<'a> {
    stage: &'a dyn Stage,
    profile: Profile,
    channel: &'a mut Channel,
    /// Said since the last stored event.
    draft: Vec<Block>,
    pending: HashMap<CallKey, Pending>,
    serving: FuturesUnordered<BoxFuture<'a, Served>>,
    /// The last choice or prompt that this link has sent, and when it cancelled.
    sent: EventId,
    cancelled_at: Option<Instant>,
    is_past_limit: bool,
    heard_at: Instant,
}

/// Starts the agent or finds it again, and serves it until its process is gone.
pub async fn attend(stage: &dyn Stage) {
    loop {
        let mut channel = None;
        let Err(error) = converse(stage, &mut channel).await else { return drop(stage.pipes().quit().await) };
        // When it is the store that fails, the agent is left running and its lines are heard again.
        if stage.record_heard(Vec::new(), stage.heard()).is_err() {
            tokio::time::sleep(STORE_RETRY).await;
            continue;
        }
        let (ending, junk) = channel.map(|channel| (channel.ending, channel.last_junk)).unwrap_or_default();
        let last = stage.pipes().quit().await;
        let junk = junk.map(|line| format!("\nIt printed: {line}")).unwrap_or_default();
        let failure = format!("{error:#}{junk}{}", stderr_tail(&ending.unwrap_or(last)));
        while stage.record_heard(giving_up(stage, &failure), stage.heard()).is_err() {
            tokio::time::sleep(STORE_RETRY).await;
        }
        return;
    }
}

/// Leaves the agent with nothing to do, so that a failure is not tried again unasked.
fn giving_up(stage: &dyn Stage, failure: &str) -> Vec<Event> {
    let own = stage.ledger().borrow().outside.clone();
    let dropped =
        own.choices.last().map(|(id, ..)| outside::Event::Offered { offer: own.offer.clone(), settled: Some(*id) });
    let returned = own.handed.as_ref().map(|_| outside::Event::Returned { stop: None, failure: Some(failure.into()) });
    let notice = own.handed.is_none_or(|handed| handed.is_cancelled).then(|| Event::Notice { text: failure.into() });
    dropped.into_iter().chain(returned).map(Event::Outside).chain(notice).collect()
}

async fn converse(stage: &dyn Stage, channel: &mut Option<Channel>) -> Result<()> {
    let (profile, pipes, own) = (stage.profile()?, stage.pipes(), stage.ledger().borrow().outside.clone());
    let is_running = own.is_connected && pipes.is_alive();
    if !is_running {
        pipes.quit().await;
        if own.handed.is_some_and(|handed| handed.is_delivered) {
            bail!("{} is gone, as after a reboot, and what it did last is unknown", profile.name);
        }
        stage.record(Event::Outside(outside::Event::Launched))?;
        stage.show(Progress::Delayed(format!("starting {}", profile.name)));
        stage.launch().await?;
    }
    let link = pipes.connect().await.with_context(|| format!("{} could not be started", profile.name))?;
    let channel = channel.insert(Channel::new(link, &profile.name));
    if !is_running {
        handshake::connect(stage, channel, &profile).await?;
    }
    stage.show(Progress::Started);
    let (draft, pending, serving, sent) = Default::default();
    let mut link = Link {
        stage,
        profile,
        channel,
        draft,
        pending,
        serving,
        sent,
        cancelled_at: None,
        is_past_limit: false,
        heard_at: Instant::now(),
    };
    let ended = link.run().await;
    if link.channel.ending.is_some() {
        link.commit(Vec::new())?;
    }
    ended
}

impl Link<'_> {
    async fn run(&mut self) -> Result<()> {
        let mut ledger = self.stage.ledger();
        loop {
            ledger.mark_unchanged();
            self.act().await?;
            let Some(deadline) = self.see_to_timers().await? else { return Ok(()) };
            tokio::select! {
                biased;
                Some((line, id, result)) = self.serving.next() => self.channel.answer(line, id, result).await?,
                changed = ledger.changed() => changed?,
                incoming = self.channel.next() => self.hear(incoming?).await?,
                () = sleep_until(deadline) => {}
            }
        }
    }

    fn handed(&self) -> Option<Handed> {
        self.stage
            .ledger()
            .borrow()
            .outside
            .handed
            .as_ref()
            .map(|it| Handed { text: it.text.chars().take(1).collect(), ..*it })
    }

    /// Sends what the ledger calls for. Choices go before the prompt that was meant to have them.
    async fn act(&mut self) -> Result<()> {
        let ledger = self.stage.ledger();
        let (conversation, offer, choice) = {
            let own = &ledger.borrow().outside;
            (own.conversation.clone().unwrap_or_default(), own.offer.clone(), own.choices.first().cloned())
        };
        if let Some((id, option, value)) = choice.clone().filter(|(id, ..)| *id != self.sent) {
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
            return self.finish(None, None, None).await;
        }
        if choice.is_none() && !handed.text.is_empty() && self.sent != handed.id {
            self.sent = handed.id;
            if !handed.is_delivered {
                self.stage.record(Event::Outside(outside::Event::Delivered))?;
            }
            let text = ledger.borrow().outside.handed.as_ref().map(|it| it.text.clone()).unwrap_or_default();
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
        let own = self.stage.ledger().borrow().outside.clone();
        let Some((_, option, value)) = own.choices.iter().find(|(id, ..)| *id == choice) else { return Ok(()) };
        let (mut offer, mut events) = ((*own.offer).clone(), Vec::new());
        match result {
            Ok(response) => {
                own.offer.choice(option, value).iter().for_each(|(setting, value)| offer.set(&setting.id, value));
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

    /// Gives the next deadline, or `None` when it is time to let the agent go.
    async fn see_to_timers(&mut self) -> Result<Option<Instant>> {
        let (now, ledger, has_shim) = (Instant::now(), self.stage.ledger(), self.profile.recipe.is_some());
        self.pending.retain(|key, _| ledger.borrow().call(*key).is_some());
        for (key, pending) in self.pending.iter_mut().filter(|(_, it)| it.view_at.is_some_and(|at| at <= now)) {
            let Some(open) = ledger.borrow().call(*key).cloned() else { continue };
            if open.open_question().is_some() {
                pending.postpone_view(has_shim);
                continue;
            }
            pending.view_at = None;
            if open.terminal.is_none() {
                pending.view = Some(self.stage.open_view(*key, &tools::subject(&open.call))?);
                pending.show().await;
            }
        }
        let is_sub_agent = ledger.borrow().parent.is_some();
        let deadline = match (self.handed(), self.cancelled_at) {
            (Some(_), Some(at)) if at + CANCEL_PATIENCE <= now => {
                bail!("{} did not stop when asked, and was ended", self.profile.name)
            }
            (Some(_), Some(at)) => at + CANCEL_PATIENCE,
            (Some(handed), _) if handed.text.is_empty() && ledger.borrow().calls().is_empty() => {
                if self.heard_at + UNPROMPTED_SILENCE <= now {
                    self.finish(Some(Stop::Finished), None, None).await?;
                }
                self.heard_at + UNPROMPTED_SILENCE
            }
            (None, _) if (is_sub_agent || ledger.borrow().outside.can_resume) && !self.stage.has_open_terminals() => {
                let is_done = is_sub_agent && ledger.borrow().turn.is_none();
                if is_done || self.heard_at + IDLE_PATIENCE <= now {
                    return Ok(None);
                }
                self.heard_at + IDLE_PATIENCE
            }
            _ => now + IDLE_PATIENCE,
        };
        Ok(self.pending.values().filter_map(|pending| pending.view_at).chain([deadline]).min())
    }
}

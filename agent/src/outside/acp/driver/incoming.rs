//! Sorting the agent's lines: which conversation each is for, and what the answers to the driver's requests mean.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{Error, ErrorCode, PromptResponse, StopReason};
use anyhow::Result;
use serde_json::{Value, from_value};
use tracing::debug;
use ws_log::EventId;
use ws_log::event::{Event, Stop, Usage};
use ws_pty::pipes::MAX_KEPT_BYTES;

use super::conversation::PromptEnd;
use super::{Driver, MAIN};
use crate::outside::acp::channel::Incoming;
use crate::outside::acp::services::Delivery;
use crate::outside::acp::{dialect, handshake, offer, opencode, quota, usage};
use crate::outside::{self, Choice};

impl Driver<'_> {
    pub(super) async fn hear(&mut self, incoming: Incoming) -> Result<()> {
        match incoming {
            Incoming::Request { id, method, params } => self.serve(id, method, params).await?,
            Incoming::Response { id, result } if self.is_new_to(MAIN) => self.take_response(&id, result).await?,
            Incoming::Notification { method, params } => match method.as_str() {
                "session/update" => self.take_update(params).await?,
                "$/cancel_request" => self.withdraw(&params["requestId"])?,
                quota::STATUS_UPDATE if self.is_new_to(MAIN) => self.take_quotas(&params)?,
                dialect::CLAUDE_SDK_MESSAGE => self.take_claude_usage(&params)?,
                opencode::USAGE => self.take_opencode_usage(&params)?,
                _ => {}
            },
            Incoming::Response { .. } | Incoming::Junk => {}
        }
        if self.channel.unreleased > MAX_KEPT_BYTES / 4 {
            self.store_drafts()?;
        }
        if !self.conversations.iter().any(|conversation| conversation.has_draft()) {
            self.channel.release().await;
        }
        Ok(())
    }

    pub(super) fn store_drafts(&mut self) -> Result<()> {
        for conversation in self.conversations.iter_mut().filter(|conversation| conversation.has_draft()) {
            conversation.commit(Vec::new())?;
        }
        Ok(())
    }

    /// Gives the latest line to the conversation at `place`, and tells whether its log lacks that line.
    pub(super) fn is_new_to(&mut self, place: usize) -> bool {
        self.conversations[place].receive(self.channel.line) == Delivery::First
    }

    /// The place of the conversation that the agent knows by this id.
    pub(super) fn find(&self, id: &Value) -> Option<usize> {
        self.conversations.iter().position(|conversation| *id == conversation.id)
    }

    async fn take_update(&mut self, mut params: Value) -> Result<()> {
        let Some(place) = self.find(&params["sessionId"]) else { return Ok(()) };
        let update = params["update"].take();
        if update["sessionUpdate"] == "subagent_update" {
            return self.update_sub_agent(place, &update).await;
        }
        if !self.is_new_to(place) {
            return Ok(());
        }
        if update["sessionUpdate"] == "session_message" {
            return self.take_message_between_agents(place, &update);
        }
        let ends_unprompted_turn = dialect::ends_unprompted_turn(&update);
        let conversation = &mut self.conversations[place];
        match from_value(update) {
            Ok(update) => conversation.take_update(update).await?,
            // The error would quote what the agent said.
            Err(_) => debug!(line = self.channel.line, "an agent's update is of an unknown form"),
        }
        if ends_unprompted_turn && conversation.handed().is_some_and(|handed| handed.text.is_empty()) {
            conversation.finish_prompt(PromptEnd::finished()).await?;
        }
        Ok(())
    }

    fn take_quotas(&self, status: &Value) -> Result<()> {
        let quotas = quota::read(status);
        if quotas == self.host.ledger().borrow().quotas {
            return Ok(());
        }
        self.host.record(Event::QuotasReported { quotas })
    }

    async fn take_response(&mut self, id: &str, result: Result<Value, Error>) -> Result<()> {
        if id == quota::STATUS {
            return self.take_quotas(&result.unwrap_or_default());
        }
        let Ok(id) = id.parse() else { return Ok(()) };
        if self.main().handed().is_some_and(|handed| handed.last_request == id) {
            self.take_prompts_end(result).await
        } else if self.steering == Some(id) {
            self.take_steering_outcome(id, result).await
        } else {
            self.settle(id, result.map_err(|error| handshake::explain(&self.profile, &error)))
        }
    }

    async fn take_prompts_end(&mut self, result: Result<Value, Error>) -> Result<()> {
        let was_cancelled = self.main().cancelled_at.is_some() || !self.main().is_listening();
        let response = result.and_then(|value| from_value::<PromptResponse>(value).map_err(Error::into_internal_error));
        let stop = match response.as_ref().map(|response| response.stop_reason) {
            Ok(StopReason::MaxTokens | StopReason::MaxTurnRequests) => Some(Stop::OutputLimit),
            Ok(StopReason::Refusal) => Some(Stop::Refused),
            Ok(StopReason::Cancelled) | Err(_) if was_cancelled => None,
            Ok(StopReason::Cancelled) => Some(Stop::Interrupted),
            Ok(_) => Some(Stop::Finished),
            Err(error) if error.code == ErrorCode::RequestCancelled => Some(Stop::Interrupted),
            // It reads its login when it starts, so the next try needs a new process.
            Err(error) if error.code == ErrorCode::AuthRequired => {
                return Err(handshake::refusal(&self.profile, error));
            }
            Err(error) => {
                let failure = Some(handshake::explain(&self.profile, error));
                return self.main().finish_prompt(PromptEnd { failure, ..PromptEnd::default() }).await;
            }
        };
        let usage = response.ok().and_then(|response| response.usage).map(|reported| usage::of(&reported));
        let usage = usage.filter(|usage| *usage != Usage::default());
        self.main().finish_prompt(PromptEnd { stop, failure: None, usage }).await
    }

    /// Stores how a choice went. A prompt that was meant to have it does not go without it.
    pub(super) fn settle(&mut self, choice: EventId, result: Result<Value, String>) -> Result<()> {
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
        self.main().commit(events)
    }
}

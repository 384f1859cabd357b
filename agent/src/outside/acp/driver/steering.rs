//! Giving the agent a message in the middle of its turn. One that it does not take stays queued for the next.

use agent_client_protocol::v1::schema::{Error, PromptRequest};
use anyhow::Result;
use serde_json::{Value, json};
use ws_log::EventId;
use ws_log::event::Event;
use ws_log::ledger::Message;
use ws_log::outside::Steering;

use super::Driver;
use super::conversation::PromptEnd;
use crate::outside;

impl Driver<'_> {
    /// Sends the oldest message that waits. Its request has the id of the event that queued it.
    pub(super) async fn steer(&mut self) -> Result<()> {
        // Claude Code keeps a message for the end of the turn if it comes while a question is open.
        if self.steering.is_some() || !self.asks.is_empty() {
            return Ok(());
        }
        let ledger = self.host.ledger();
        let Some(handed) = self.main().handed() else { return Ok(()) };
        let first =
            ledger.borrow().queue.first().filter(|it| ledger.borrow().outside.can_steer_with(&it.text)).cloned();
        let Some(Message { id, text, .. }) = first else { return Ok(()) };
        let conversation = self.main().id.clone();
        let steering = ledger.borrow().outside.steering;
        if steering == Some(Steering::Request) {
            self.steering = Some(id);
            let params = json!({
                "sessionId": conversation,
                "prompt": [{"type": "text", "text": text}],
                "_meta": {"steering": {"idleBehavior": "promptRequired"}},
            });
            self.channel.request_untyped(&id.to_string(), "_session/steering", params).await
        } else if handed.text.is_empty() {
            Ok(())
        } else {
            let prompt = PromptRequest::new(conversation, vec![text.clone().into()]);
            self.channel.request(&id.to_string(), &prompt).await?;
            let steered = Event::Outside(outside::Event::Steered { request: Some(id) });
            self.main().commit(vec![Event::Prompt { queued: id, text }, steered])
        }
    }

    pub(super) async fn take_steering_outcome(&mut self, id: EventId, result: Result<Value, Error>) -> Result<()> {
        self.steering = None;
        // An interrupt may have handed the message to the next turn meanwhile.
        let waiting = self.host.ledger().borrow().queue.iter().find(|message| message.id == id).cloned();
        let Some(Message { text, .. }) = waiting else { return Ok(()) };
        let main = self.main();
        if !main.is_listening() {
            return Ok(());
        }
        let outcome = result.unwrap_or_default()["outcome"].take();
        if outcome == "injected" {
            let steered = Event::Outside(outside::Event::Steered { request: None });
            main.commit(vec![Event::Prompt { queued: id, text }, steered])
        } else if outcome == "promptRequired" && main.handed().is_some_and(|handed| handed.text.is_empty()) {
            // The agent is idle, so what it began unprompted is over.
            main.finish_prompt(PromptEnd::finished()).await
        } else {
            main.commit(vec![Event::Outside(outside::Event::SteeringRefused)])
        }
    }
}

//! What pressing a button does.

use anyhow::{Context, Result, bail, ensure};
use ws_api::request::{AnswerRequest, ListRequests, ReplyToRequest, Verdict};
use ws_api::session::GetSession;
use ws_api::{ErrorCode, EventId};
use ws_client::{error_code, fingerprint};

use super::buttons::Action;
use super::cards::Card;
use super::inbox::Handler;
use super::state::Place;
use super::updates::Press;

const ANSWERED_ALREADY: &str = "This is no longer waiting.";

impl Handler<'_> {
    /// Gives the words with which the press is confirmed.
    pub async fn take_press(&mut self, press: &Press) -> Result<&'static str> {
        let action = serde_json::from_str(&press.data).ok().context("that button is not one of ws's")?;
        match action {
            Action::Answer(request, _) | Action::Choose(request, _) => {
                self.chat.live.lock().answering = Some(request);
                let answered = self.answer(request, &action).await;
                self.chat.live.lock().answering = None;
                self.chat.sender_has_work.notify_one();
                match answered {
                    Err(error) if error_code(&error) == Some(ErrorCode::NotFound) => Ok(ANSWERED_ALREADY),
                    other => other,
                }
            }
            Action::Project(wanted) => {
                let folder = self.projects().await?.into_iter().find(|folder| fingerprint(folder) == wanted);
                let folder = folder.context("ws no longer knows that project")?;
                self.chat.state.lock().project = Some(folder.clone());
                self.reply(&format!("New tasks run in {}", folder.display()), Vec::new());
                // Each stays in the state until it has been tried, so that a crash loses none.
                let waiting = self.chat.state.lock().waiting_tasks.clone();
                for task in waiting {
                    let started = self.start_task(task).await;
                    self.chat.state.lock().forget_first_waiting_task();
                    if let Err(error) = started {
                        self.reply(&format!("A task did not start: {error:#}"), Vec::new());
                    }
                }
                Ok("Chosen.")
            }
            Action::Open(session) => {
                let view = self.client.call(GetSession { session: session.into() }).await?;
                self.chat.follow_from_last_words(&mut self.client, &view).await?;
                self.chat.state.lock().current = Some(view.id);
                self.chat.say(Place::Session(view.id), "Write here to go on with it.");
                Ok("Opened.")
            }
        }
    }

    async fn answer(&mut self, id: EventId, action: &Action) -> Result<&'static str> {
        let requests = self.client.list_all(ListRequests::default()).await?.items;
        let Some(request) = requests.into_iter().find(|request| request.id == id) else { return Ok(ANSWERED_ALREADY) };
        // A client can send any data as a press, so it counts only if the request has such a button.
        let is_offered = Card::of(&request).buttons.iter().any(|button| button.action == *action);
        ensure!(is_offered, "{id} cannot be answered that way here");
        let outcome = match *action {
            Action::Answer(_, verdict) => {
                self.client.call(AnswerRequest { request: Some(id), verdict, session: None }).await?;
                match verdict {
                    Verdict::Approve => "Approved.",
                    Verdict::Always | Verdict::Everywhere => "Approved, and always allowed.",
                    Verdict::Deny => "Denied.",
                }
            }
            Action::Choose(_, place) => {
                let text = request.choices.into_iter().flatten().nth(place).context("there is no such choice")?;
                self.client.call(ReplyToRequest { request: id, text, session: None }).await?;
                "Answered."
            }
            Action::Project(_) | Action::Open(_) => bail!("that button answers no request"),
        };
        if let Some(card) = self.chat.state.lock().cards.get_mut(&id) {
            card.outcome = Some(outcome.into());
        }
        Ok(outcome)
    }
}

//! One prompt from an editor: a message to the session, followed until its turn ends.

use agent_client_protocol::v1::schema::{
    ContentBlock, EmbeddedResourceResource, PermissionOption, PermissionOptionKind as Kind, PromptRequest,
    PromptResponse, RequestPermissionOutcome, RequestPermissionRequest, SessionNotification, SessionUpdate, StopReason,
    ToolCallUpdate, ToolCallUpdateFields,
};
use anyhow::{Result, bail, ensure};
use ws_agent::access::Urgency;
use ws_agent::event::{Event, Outcome, Question, Record};
use ws_agent::{CallKey, EventId};
use ws_mux::client::{Client, Disconnected};
use ws_mux::composer::Typed;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Message, Request, Sent, Target, Verdict};

use super::Editor;
use super::updates::{Updates, call_id};
use crate::call;

pub struct Prompt {
    /// As the editor calls it.
    session: String,
    sent: Sent,
    /// Whether the message has left the queue, once it is known by its id.
    queued: Option<(EventId, bool)>,
    updates: Updates,
}

fn text_of(block: ContentBlock) -> Result<String> {
    Ok(match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Resource(embedded) => match embedded.resource {
            EmbeddedResourceResource::TextResourceContents(file) => {
                format!("\n<file uri={:?}>\n{}\n</file>\n", file.uri, file.text)
            }
            _ => bail!("ws takes only text as an attachment"),
        },
        _ => bail!("ws takes only text as an attachment"),
    })
}

pub async fn begin(paths: &Paths, request: PromptRequest) -> Result<Prompt> {
    let mut text = request.prompt.into_iter().map(text_of).collect::<Result<String>>()?;
    // What an editor sends is for the model, and `!cmd` would run outside the sandbox.
    if !matches!(Typed::parse(&text), Typed::Message(_)) {
        text.insert(0, ' ');
    }
    let session = request.session_id.to_string();
    let sent = call(
        paths,
        Request::Send { target: Target::Existing(session.clone().into()), text: Some(text), unattended: false },
    )
    .await?;
    Ok(Prompt { session, sent, queued: None, updates: Updates::default() })
}

impl Prompt {
    pub async fn follow(mut self, paths: &Paths, editor: &Editor) -> Result<PromptResponse> {
        let mut client = Client::connect(paths).await?;
        loop {
            match self.relay(paths, &mut client, editor).await {
                Err(error) if error.is::<Disconnected>() => client.recover().await?,
                ended => return ended.map(PromptResponse::new),
            }
        }
    }

    fn tell(&self, editor: &Editor, updates: Vec<SessionUpdate>) -> Result<()> {
        Ok(updates
            .into_iter()
            .try_for_each(|it| editor.send_notification(SessionNotification::new(self.session.clone(), it)))?)
    }

    async fn relay(&mut self, paths: &Paths, client: &mut Client, editor: &Editor) -> Result<StopReason> {
        let session = self.sent.session;
        client.send(&Request::Follow { session, after: Some(self.sent.after), sub_agents: true }).await?;
        client.send(&Request::Watch(session)).await?;
        loop {
            match client.next().await? {
                Message::Draft { fresh, thinking, text, .. } => {
                    let updates = self.updates.of_draft(fresh, &thinking, &text);
                    self.tell(editor, updates)?;
                }
                Message::Events { records, .. } => {
                    for record in records {
                        if let Some(reason) = self.take(paths, record, editor)? {
                            return Ok(reason);
                        }
                    }
                }
                Message::Fleet { removed, .. } => ensure!(!removed.contains(&session), "{session} was removed"),
                _ => {}
            }
        }
    }

    fn take(&mut self, paths: &Paths, record: Record, editor: &Editor) -> Result<Option<StopReason>> {
        let is_own = record.session == self.sent.session;
        self.sent.after = record.id;
        if is_own {
            let updates = self.updates.of(&record);
            self.tell(editor, updates)?;
        }
        match (record.event, self.queued) {
            (Event::Asked { call, question }, _) => self.ask(paths, (record.id, Some(call)), question, editor)?,
            (Event::Paused { question }, _) => self.ask(paths, (record.id, None), question, editor)?,
            (Event::AccessAsked(request), _) if request.urgency != Urgency::Offer => {
                self.ask(paths, (record.id, None), request.question, editor)?
            }
            _ if !is_own => {}
            (Event::Queued { .. }, None) => self.queued = Some((record.id, false)),
            (Event::Prompt { queued, .. }, Some((own, _))) if queued == own => self.queued = Some((own, true)),
            (Event::TurnEnded { outcome }, Some((_, true))) => {
                return match outcome {
                    Outcome::Done => Ok(Some(StopReason::EndTurn)),
                    Outcome::Interrupted => Ok(Some(StopReason::Cancelled)),
                    Outcome::Failed(reason) => bail!(reason),
                };
            }
            _ => {}
        }
        Ok(None)
    }

    /// The question also waits in the workspace, and the first answer wins.
    fn ask(
        &self,
        paths: &Paths,
        (id, key): (EventId, Option<CallKey>),
        question: Question,
        editor: &Editor,
    ) -> Result<()> {
        let always =
            question.rule.as_ref().map(|rule| (Verdict::Always, format!("Always allow {rule}"), Kind::AllowAlways));
        let choices = [
            Some((Verdict::Approve, "Allow".into(), Kind::AllowOnce)),
            always,
            Some((Verdict::Deny, "Deny".into(), Kind::RejectOnce)),
        ];
        let answer = |verdict| Request::Answer {
            session: self.session.clone().into(),
            request: Some(id),
            verdict,
            from: "an editor".into(),
        };
        let is_offered = |verdict: Verdict| question.choices.is_none() || verdict == Verdict::Deny;
        let verdicts = choices.into_iter().flatten().filter(|(verdict, ..)| is_offered(*verdict));
        let verdicts = verdicts
            .map(|(verdict, name, kind)| (PermissionOption::new(format!("{verdict:?}"), name, kind), answer(verdict)));
        let worded = (1..).zip(question.choices.iter().flatten()).map(|(number, words): (usize, _)| {
            let reply =
                Request::Send { target: self.sent.session.into(), text: Some(format!(" {words}")), unattended: false };
            (PermissionOption::new(number.to_string(), words, Kind::AllowOnce), reply)
        });
        let choices: Vec<_> = worded.chain(verdicts).collect();
        let options = choices.iter().map(|(option, _)| option.clone()).collect();
        let diff = question.diff.map(|diff| vec![format!("```diff\n{}```", diff.hunks).into()]);
        let pushes: String = question.pushes.iter().map(|push| format!("\n{}", push.words())).collect();
        let fields = ToolCallUpdateFields::new()
            .title(format!("{}: {}{pushes}", question.action, question.subject))
            .content(diff);
        let about = ToolCallUpdate::new(key.map_or(id.to_string(), call_id), fields);
        let asking = editor.send_request(RequestPermissionRequest::new(self.session.clone(), about, options));
        let paths = paths.clone();
        Ok(editor.spawn(async move {
            if let Ok(RequestPermissionOutcome::Selected(chosen)) =
                asking.block_task().await.map(|response| response.outcome)
                && let Some((_, answer)) = choices.into_iter().find(|(option, _)| option.option_id == chosen.option_id)
            {
                _ = call::<serde_json::Value>(&paths, answer).await;
            }
            Ok(())
        })?)
    }
}

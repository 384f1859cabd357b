//! One prompt from an editor: a message to the session, followed until its turn ends.

use agent_client_protocol::v1::schema::{
    ContentBlock, EmbeddedResourceResource, PromptRequest, PromptResponse, SessionId, SessionNotification,
    SessionUpdate, StopReason,
};
use anyhow::{Result, bail};
use ws_api::message::{SendMessage, Sent, TurnState};
use ws_api::request::RequestView;
use ws_api::{EventId, Name};
use ws_client::follow::{Follower, News};
use ws_client::{Client, Paths};

use crate::updates::Updates;
use crate::{Editor, connect, permission};

const ONLY_TEXT: &str = "ws takes only text as an attachment";

pub struct Prompt {
    paths: Paths,
    client: Client,
    editor: Editor,
    /// This is the session as the editor calls it.
    session: SessionId,
    sent: Sent,
    /// Requests up to this one came before the prompt, or have been put to the editor.
    last_asked: EventId,
}

fn text_of(block: ContentBlock) -> Result<String> {
    match block {
        ContentBlock::Text(text) => Ok(text.text),
        ContentBlock::ResourceLink(link) => Ok(link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            EmbeddedResourceResource::TextResourceContents(file) => {
                Ok(format!("\n<file uri={:?}>\n{}\n</file>\n", file.uri, file.text))
            }
            _ => bail!(ONLY_TEXT),
        },
        _ => bail!(ONLY_TEXT),
    }
}

impl Prompt {
    /// What an editor sends is only ever a message, also where it starts with `!` or `/`.
    pub async fn send(paths: &Paths, request: PromptRequest, editor: Editor) -> Result<Self> {
        let text = request.prompt.into_iter().map(text_of).collect::<Result<String>>()?;
        let name = Name::from(request.session_id.to_string());
        let mut client = connect(paths).await?;
        let sent = client.call(SendMessage { to_main_agent: true, ..SendMessage::new(name, text) }).await?;
        Ok(Self { paths: paths.clone(), client, editor, session: request.session_id, last_asked: sent.after, sent })
    }

    pub async fn follow(mut self) -> Result<PromptResponse> {
        let mut follower = Follower::of_turn(&self.sent);
        let mut updates = Updates::default();
        loop {
            match follower.next(&mut self.client).await? {
                News::Draft(draft) if draft.session == self.sent.session => self.tell(updates.of_draft(draft))?,
                News::Items(items) => {
                    for item in items {
                        if item.agent == self.sent.session {
                            self.tell(updates.of_item(item))?;
                        }
                    }
                }
                News::Session(session) => self.ask_new(session.requests)?,
                News::TurnEnded(turn) => {
                    return match turn.state {
                        TurnState::Failed => bail!(turn.error.unwrap_or_default()),
                        TurnState::Interrupted => Ok(PromptResponse::new(StopReason::Cancelled)),
                        _ => Ok(PromptResponse::new(StopReason::EndTurn)),
                    };
                }
                News::Draft(_) | News::Events(_) | News::CommandEnded(_) => {}
            }
        }
    }

    fn tell(&self, updates: Vec<SessionUpdate>) -> Result<()> {
        for update in updates {
            self.editor.send_notification(SessionNotification::new(self.session.clone(), update))?;
        }
        Ok(())
    }

    /// `requests` are oldest first, with the offers last.
    fn ask_new(&mut self, requests: Vec<RequestView>) -> Result<()> {
        for request in requests {
            if request.id > self.last_asked && !request.is_offer() {
                self.last_asked = request.id;
                permission::ask(&self.paths, &self.editor, self.session.clone(), request)?;
            }
        }
        Ok(())
    }
}

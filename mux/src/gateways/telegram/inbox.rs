//! Acting on what the person writes and presses, in order and once.
//!
//! After a crash the update that was in hand comes again. Answering a request twice does nothing, and a message to an
//! agent is looked for before it is sent again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use ws_api::message::{SendMessage, Sent};
use ws_api::project::ListProjects;
use ws_api::request::ListRequests;
use ws_api::session::{Activity, GetSession, InterruptSession, ListSessions};
use ws_api::{ErrorCode, NewSession, Order, Paging, Scope, SessionId, Target};
use ws_client::{Client, error_code, fingerprint};

use super::buttons::{Action, Button};
use super::chat::{AFTER_ID, Chat, SCOPES};
use super::state::{Moment, Outgoing, Place, Task};
use super::updates::{self, Content, Message};
use crate::gateways::lost_message;
use crate::logged::Logged;

pub const COMMANDS: [(&str, &str); 5] = [
    ("new", "Start a task, as in /new fix the tests"),
    ("stop", "Interrupt the agent"),
    ("sessions", "Open one of the latest sessions"),
    ("project", "Choose where new tasks run"),
    ("help", "Show this list"),
];
const MAX_LISTED: u32 = 12;

/// One update, while it is acted on.
pub struct Handler<'a> {
    pub chat: &'a Chat<'a>,
    pub client: Client,
    update: i64,
    /// Where the person wrote or pressed.
    topic: Option<i64>,
}

pub fn help() -> String {
    let commands: String = COMMANDS.iter().map(|(name, description)| format!("\n/{name}: {description}")).collect();
    format!("Write a task to start a session. To go on with one, write in its topic or reply to it.\n{commands}")
}

pub async fn run(chat: &Chat<'_>) -> Result<()> {
    loop {
        for update in updates::next(chat.bot, chat.state).await? {
            let content = update.content.filter(|content| content.is_from(chat.person.user));
            let Some(content) = content else {
                updates::mark_handled(chat.state, update.id);
                continue;
            };
            chat.gate.devices.mark_seen(chat.person.device);
            let mut handler = Handler { chat, client: chat.connect(&SCOPES)?, update: update.id, topic: None };
            // The reason may quote the person, so it goes to them and not to the log.
            if let Err(error) = handler.take(content).await {
                chat.send(Outgoing::plain(Place::Topic(handler.topic), &format!("That did not work: {error:#}")));
            }
            updates::mark_handled(chat.state, update.id);
            chat.state.save().await?;
        }
    }
}

/// Gives the name in lower case, and the rest. Any other word after a slash is only text.
fn command_in(text: &str) -> Option<(String, &str)> {
    let words = text.strip_prefix('/')?;
    let (word, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
    let name = word.split('@').next()?.to_lowercase();
    (name == "start" || COMMANDS.iter().any(|(known, _)| *known == name)).then(|| (name, rest.trim()))
}

impl Handler<'_> {
    async fn take(&mut self, content: Content) -> Result<()> {
        match content {
            Content::Message(message) => {
                self.topic = message.message_thread_id;
                self.take_message(&message).await
            }
            Content::CallbackQuery(press) => {
                self.topic = press.message.message_thread_id;
                let result = self.take_press(&press).await;
                // The button spins until this.
                let toast = json!({"callback_query_id": press.id, "text": result.as_ref().ok()});
                self.chat.bot.call::<Value>("answerCallbackQuery", toast).await.or_debug("a press was not confirmed");
                result.map(drop)
            }
            Content::StoppedMessageGeneration(stopped) => self.stop(SessionId(stopped.draft_id)).await,
        }
    }

    pub fn reply(&self, text: &str, buttons: Vec<Button>) {
        self.chat.send(Outgoing { buttons, is_silent: true, ..Outgoing::plain(Place::Topic(self.topic), text) });
    }

    /// The session that a message is about: its topic's, or without topics the one replied to or last written to.
    fn session_of(&self, message: &Message) -> Option<SessionId> {
        let state = self.chat.state.lock();
        let mut live = self.chat.live.lock();
        if let Some(topic) = self.topic {
            live.has_topics = true;
            return state.session_in(topic);
        }
        let quoted = message.reply_to_message.as_ref().filter(|quoted| quoted.is_from_bot());
        let replied_to = quoted.and_then(|quoted| quoted.text.as_ref()?.split_once(AFTER_ID)?.0.parse().ok());
        replied_to.or(state.current.filter(|_| !live.has_topics))
    }

    async fn take_message(&mut self, message: &Message) -> Result<()> {
        let Some(text) = &message.text else {
            ensure!(!message.has_media(), "only text reaches an agent from here");
            return Ok(());
        };
        let session = self.session_of(message);
        let free_topic = self.topic.filter(|_| session.is_none());
        let Some((command, rest)) = command_in(text) else {
            return match session {
                Some(session) => self.write_to(session, text).await,
                None => self.start_task(Task { text: text.clone(), topic: free_topic }).await,
            };
        };
        match command.as_str() {
            "new" if rest.is_empty() => {
                self.chat.state.lock().current = None;
                let hint = if session.is_some() && self.topic.is_some() {
                    "Write /new and the task."
                } else {
                    "Write the task."
                };
                self.reply(hint, Vec::new());
            }
            "new" => self.start_task(Task { text: rest.into(), topic: free_topic }).await?,
            "stop" => self.stop(session.context("write /stop in a session's topic, or as a reply to it")?).await?,
            "sessions" => self.offer_sessions().await?,
            "project" => {
                self.chat.state.lock().waiting_tasks.clear();
                let projects = self.projects().await?;
                self.offer_projects("Where shall new tasks run?", &projects);
            }
            _ => self.reply(&help(), Vec::new()),
        }
        Ok(())
    }

    /// The latest first.
    pub async fn projects(&mut self) -> Result<Vec<PathBuf>> {
        let projects = self.client.list_all(ListProjects::default()).await?.items;
        ensure!(!projects.is_empty(), "ws knows no project yet; run it once in a project's folder");
        Ok(projects.into_iter().map(|project| project.folder).collect())
    }

    fn offer_projects(&self, question: &str, projects: &[PathBuf]) {
        let button = |folder: &PathBuf| {
            let name = Path::new(folder.file_name().unwrap_or_default()).display();
            let label = format!("{name}, in {}", folder.parent().unwrap_or(folder).display());
            Button::new(&label, Action::Project(fingerprint(folder)))
        };
        self.reply(question, projects.iter().take(MAX_LISTED as usize).map(button).collect());
    }

    async fn offer_sessions(&mut self) -> Result<()> {
        let latest =
            ListSessions { order: Order::NewestFirst, paging: Paging::first(MAX_LISTED), ..Default::default() };
        let mut buttons = Vec::new();
        for session in self.client.call(latest).await?.items {
            let label = format!("{}{AFTER_ID}{}{AFTER_ID}{}", session.id, session.state, session.name);
            buttons.push(Button::new(&label, Action::Open(session.id)));
        }
        self.reply(if buttons.is_empty() { "There is no session." } else { "Which session?" }, buttons);
        Ok(())
    }

    pub async fn start_task(&mut self, task: Task) -> Result<()> {
        let projects = self.projects().await?;
        let chosen = self.chat.state.lock().project.clone().filter(|chosen| projects.contains(chosen));
        let folder = match (chosen, &projects[..]) {
            (Some(chosen), _) => chosen,
            (None, [only]) => only.clone(),
            (None, _) => {
                self.chat.state.lock().waiting_tasks.push_back(task);
                self.offer_projects("Where shall this task run? Later ones follow it, until /project.", &projects);
                return Ok(());
            }
        };
        let target = Target::New(NewSession { cwd: Some(folder), ..NewSession::default() });
        let sent = self.send_once(SendMessage::new(target, task.text)).await?;
        self.follow(&sent).await?;
        if let Some(thread) = self.chat.state.lock().threads.get_mut(&sent.session) {
            thread.topic = task.topic.or(thread.topic);
        }
        Ok(())
    }

    async fn write_to(&mut self, session: SessionId, text: &str) -> Result<()> {
        match self.send_once(SendMessage::new(session, text)).await {
            Ok(sent) => self.follow(&sent).await,
            Err(error) if error_code(&error) == Some(ErrorCode::Forbidden) => {
                let requests = ListRequests { session: Some(session.into()), ..ListRequests::default() };
                let has_plan = self.client.list_all(requests).await?.items.iter().any(|request| request.is_plan);
                ensure!(!has_plan, "a plan waits for one of its buttons; after Deny, write what to change");
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    async fn follow(&mut self, sent: &Sent) -> Result<()> {
        let session = self.client.call(GetSession { session: sent.session.into() }).await?;
        self.chat.follow(&session, sent.after);
        self.chat.state.lock().current = Some(session.id);
        Ok(())
    }

    async fn send_once(&mut self, message: SendMessage) -> Result<Sent> {
        // With `approve`, words could approve a plan that the chat has not shown.
        let mut client = self.chat.connect(&[Scope::Read, Scope::Message])?;
        let began = self.chat.state.lock().began_sending.filter(|began| began.update == self.update);
        if let Some(began) = began
            && let Some(sent) = lost_message::find(&mut client, &message, began.at).await?
        {
            return Ok(sent);
        }
        self.chat.state.lock().began_sending = began.or(Some(Moment { update: self.update, at: ws_api::now() }));
        self.chat.state.save().await?;
        client.call(message).await
    }

    async fn stop(&mut self, session: SessionId) -> Result<()> {
        let view = self.client.call(GetSession { session: session.into() }).await?;
        let is_at_work = matches!(view.state, Activity::Working | Activity::Waiting);
        if is_at_work {
            self.client.call(InterruptSession { session: session.into() }).await?;
        }
        self.chat.say(Place::Session(session), if is_at_work { "Stopped." } else { "It is not working." });
        Ok(())
    }
}

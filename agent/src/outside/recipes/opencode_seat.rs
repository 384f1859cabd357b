//! Following OpenCode's own interface, which publishes its events and takes answers over HTTP.

use std::collections::{HashMap, HashSet};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use futures_util::future::{AbortHandle, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tracing::warn;
use ws_log::event::{Answer, CallStatus, Diff, Question, Usage};
use ws_pty::screen::Screen;

use super::{Seat, SeatRequest};
use crate::outside::State;
use crate::outside::acp::opencode::PASSWORD;
use crate::outside::input_box::{InputBox, row_text};
use crate::outside::watch::{Tally, WatchContext, items, number, text};
use crate::provider::{Clients, Proxies};

/// Its input box has this down its left side, and the text starts three columns after it.
const BAR: char = '┃';
const BAR_END: char = '╹';
const TEXT_INDENT: usize = 3;

/// A request that comes while it starts up is never answered.
const CONNECT_PATIENCE: Duration = Duration::from_secs(2);
const CONNECT_PAUSE: Duration = Duration::from_millis(300);

/// Its interface publishes events only over HTTP, so it is given a port on loopback and a password.
pub(super) fn seat(request: &SeatRequest) -> Option<Seat> {
    let arguments = &request.arguments;
    let is_command = arguments.first().is_some_and(|first| !first.starts_with('-') && !Path::new(first).is_dir());
    if is_command || arguments.iter().any(|word| word.starts_with("--port")) {
        return None;
    }
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr()).ok()?.port();
    let password = uuid::Uuid::new_v4().to_string();
    Some(Seat {
        arguments: vec!["--port".into(), port.to_string()],
        env: vec![("OPENCODE_SERVER_USERNAME", "ws".into()), (PASSWORD, password.clone())],
        watch: Box::new(move |context| watch(context, port, password).boxed_local()),
    })
}

/// The box is a blank row, the text, another blank row and the mode, with the cursor among them.
pub(super) fn input_box(screen: &Screen) -> InputBox {
    let cursor = screen.header.cursor;
    let cursor_row = usize::from(cursor.row);
    let Some(bar) = row_text(screen, cursor_row).chars().position(|it| it == BAR) else { return InputBox::Absent };
    let sign_at = |row: usize| row_text(screen, row).chars().nth(bar);
    // A sidebar can share these rows, and is set off by a gap.
    let words_at = |row: usize| {
        let rest: String = row_text(screen, row).chars().skip(bar + TEXT_INDENT).collect();
        rest.split("    ").next().unwrap_or_default().trim().to_owned()
    };
    let end = (cursor_row..screen.rows.len()).find(|row| sign_at(*row) != Some(BAR));
    let Some(end) = end.filter(|row| cursor.visible && sign_at(*row) == Some(BAR_END)) else { return InputBox::Absent };
    if !words_at(end - 1).contains(" · ") {
        return InputBox::Absent;
    }
    let words = words_at(cursor_row);
    let is_one_row = end == cursor_row + 3 && cursor_row.checked_sub(2).is_none_or(|row| sign_at(row) != Some(BAR));
    let is_at_start = usize::from(cursor.col) == bar + TEXT_INDENT;
    if is_one_row && is_at_start && (words.is_empty() || words.starts_with("Ask anything")) {
        return InputBox::Empty;
    }
    InputBox::Filled
}

/// What its events have told so far.
#[derive(Default)]
struct Activity {
    tally: Tally,
    busy_sessions: HashSet<String>,
    questions: HashSet<OpenQuestion>,
    /// The id of the person's last message.
    latest_prompt: String,
    /// Its sub-agents have sessions of their own, whose words are not the conversation's.
    sub_agents: HashSet<String>,
}

#[derive(PartialEq, Eq, Hash)]
struct OpenQuestion {
    id: String,
    session: String,
}

/// The HTTP server inside one running OpenCode.
#[derive(Clone)]
struct Server {
    client: reqwest::Client,
    address: String,
    password: String,
}

impl Server {
    async fn events(&self) -> Option<reqwest::Response> {
        let request = self.client.get(format!("{}/event", self.address)).basic_auth("ws", Some(&self.password));
        tokio::time::timeout(CONNECT_PATIENCE, request.send()).await.ok()?.ok()
    }

    async fn answer(&self, permission: &str, answer: Answer) {
        let reply = json!({"reply": if answer.is_approval() { "once" } else { "reject" }});
        let request = self.client.post(format!("{}/permission/{permission}/reply", self.address));
        let request = request.header("content-type", "application/json").body(reply.to_string());
        let sent = request.basic_auth("ws", Some(&self.password)).send().await;
        if let Err(error) = sent.and_then(reqwest::Response::error_for_status) {
            warn!(error = %error.without_url(), "OpenCode did not take an answer");
        }
    }
}

fn question_of(permission: &Value) -> Question {
    let details = &permission["metadata"];
    let patterns: Vec<_> = items(&permission["patterns"]).iter().map(text).collect();
    let action = match text(&permission["permission"]).as_str() {
        "bash" => "run a command".into(),
        other => format!("use {other}"),
    };
    let subject = details["command"].as_str().map_or_else(|| patterns.join("\n"), String::from);
    let hunks = details["diff"].as_str().and_then(|diff| diff.get(diff.find("\n@@")? + 1..));
    let diff = hunks.map(|hunks| Diff { path: subject.clone(), hunks: hunks.into(), ..Diff::default() });
    Question { action, subject, diff, ..Question::default() }
}

async fn watch(context: WatchContext, port: u16, password: String) {
    let address = format!("http://127.0.0.1:{port}");
    let server = match Clients::default().get(&address, Proxies::default()) {
        Ok(client) => Server { client, address, password },
        Err(error) => return warn!(%error, "OpenCode's events cannot be followed"),
    };
    let mut activity = Activity::default();
    let mut asking = FuturesUnordered::new();
    let mut in_queue = HashMap::<String, AbortHandle>::new();
    loop {
        tokio::time::sleep(CONNECT_PAUSE).await;
        let Some(response) = server.events().await else { continue };
        let mut events = sse_stream::SseByteStream::new(response.bytes_stream());
        loop {
            let event = tokio::select! {
                event = events.next() => event,
                Some(_) = asking.next() => continue,
            };
            let Some(Ok(event)) = event else { break };
            let event: Value = serde_json::from_str(&event.data.unwrap_or_default()).unwrap_or_default();
            activity.apply(&event);
            (context.report)(activity.tally.take_sighting(activity.state()));
            if event["type"] == "permission.asked" {
                let id = text(&event["properties"]["id"]);
                let answer = (context.ask)(question_of(&event["properties"]));
                let (waiting, handle) = abortable(pass_on(answer, server.clone(), id.clone()));
                asking.push(waiting);
                in_queue.insert(id, handle);
            }
            for (_, answered_there) in in_queue.extract_if(|id, _| !activity.is_asking(id)) {
                answered_there.abort();
            }
        }
    }
}

async fn pass_on(answer: impl Future<Output = Option<Answer>>, server: Server, permission: String) {
    if let Some(answer) = answer.await {
        server.answer(&permission, answer).await;
    }
}

impl Activity {
    fn is_asking(&self, id: &str) -> bool {
        self.questions.iter().any(|question| question.id == id)
    }

    fn state(&self) -> State {
        if !self.questions.is_empty() {
            State::NeedsPerson
        } else if !self.busy_sessions.is_empty() {
            State::Working
        } else {
            State::Idle
        }
    }

    fn apply(&mut self, event: &Value) {
        let about = &event["properties"];
        let session = text(&about["sessionID"]);
        match event["type"].as_str().unwrap_or_default() {
            "session.status" if about["status"]["type"] == "idle" => {
                self.questions.retain(|question| question.session != session);
                self.busy_sessions.remove(&session);
            }
            "session.status" => {
                self.busy_sessions.insert(session);
            }
            "permission.asked" | "question.asked" => {
                self.questions.insert(OpenQuestion { id: text(&about["id"]), session });
            }
            "permission.replied" | "question.replied" | "question.rejected" => {
                self.questions.remove(&OpenQuestion { id: text(&about["requestID"]), session });
            }
            "session.created" | "session.updated" if about["info"]["parentID"].is_string() => {
                self.sub_agents.insert(text(&about["info"]["id"]));
            }
            "message.updated" => self.apply_message(&about["info"]),
            "message.part.updated" => self.apply_part(&about["part"]),
            _ => {}
        }
    }

    fn apply_message(&mut self, message: &Value) {
        let id = text(&message["id"]);
        if message["role"] == "user" {
            if !self.sub_agents.contains(&text(&message["sessionID"])) {
                self.latest_prompt = id;
                self.tally.whereabouts.conversation = Some(text(&message["sessionID"]));
            }
            return;
        }
        if let Some(folder) = message["path"]["cwd"].as_str() {
            self.tally.whereabouts.folder = Some(folder.into());
        }
        let tokens = &message["tokens"];
        let cached = number(&tokens["cache"]["read"]);
        let cache_written = number(&tokens["cache"]["write"]);
        let input = number(&tokens["input"]).saturating_add(cached).saturating_add(cache_written);
        let output = number(&tokens["output"]).saturating_add(number(&tokens["reasoning"]));
        self.tally.usage.insert(id.clone(), Usage { input, cached, cache_written, output });
        if let Some(cost) = message["cost"].as_f64() {
            self.tally.costs.insert(id, cost);
        }
    }

    fn apply_part(&mut self, part: &Value) {
        let is_sub_agents = self.sub_agents.contains(&text(&part["sessionID"]));
        match part["type"].as_str() {
            Some("tool") if is_sub_agents || part["tool"] == "bash" => self.tally.count_command(&part["callID"]),
            Some("tool") => self.apply_call(part),
            Some("text") if is_sub_agents || part["synthetic"] == true => {}
            Some("text") if part["messageID"] == self.latest_prompt => {
                self.tally.add_prompt(&part["id"], &text(&part["text"]));
            }
            Some("text") if part["time"]["end"].is_number() => self.tally.add_reply(&part["id"], &text(&part["text"])),
            _ => {}
        }
    }

    fn apply_call(&mut self, part: &Value) {
        let id = &part["callID"];
        let state = &part["state"];
        self.tally.begin_call(id, &text(&part["tool"]), &state["input"]);
        match state["status"].as_str() {
            Some("completed") => self.tally.end_call(id, CallStatus::Done, &text(&state["output"])),
            Some("error") => self.tally.end_call(id, CallStatus::Failed, &text(&state["error"])),
            _ => {}
        }
    }
}

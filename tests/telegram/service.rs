//! A fake of the Bot API on loopback, with the real one's limits and errors, and the people who write to the bot.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::harness::*;

pub const TOKEN: &str = "4321:AAF-made_up-token-for-tests-0123456789";
pub const PERSON: i64 = 1001;
pub const STRANGER: i64 = 2002;
const BOT: i64 = 4321;
/// A second, less what a clock may be off by.
const PACE: Duration = Duration::from_millis(950);

#[derive(Default)]
pub struct State {
    pub has_topics: bool,
    /// The names of the topics, by id.
    pub topics: BTreeMap<i64, String>,
    /// What the bot has sent, as it stands after edits.
    pub messages: Vec<Value>,
    pub drafts: Vec<Value>,
    /// The bot's answer to each press, by the press's id.
    pub toasts: BTreeMap<String, String>,
    /// The calls that broke a limit.
    pub faults: Vec<String>,
    /// The next calls of these methods get these replies.
    pub failures: Vec<(&'static str, Value)>,
    /// Every update so far. Those before `confirmed` are not given again.
    pub updates: Vec<Value>,
    pub confirmed: usize,
    last_topic: i64,
    polls: u64,
    quiet_until: Option<Instant>,
}

#[derive(Clone)]
pub struct Service {
    pub url: String,
    shared: Arc<(Mutex<State>, Condvar)>,
}

pub fn refusal(code: u16, description: &str) -> Value {
    json!({"ok": false, "error_code": code, "description": description})
}

pub fn too_fast(seconds: u64) -> Value {
    json!({"ok": false, "error_code": 429, "description": "Too Many Requests", "parameters": {"retry_after": seconds}})
}

pub fn buttons(message: &Value) -> Vec<&Value> {
    let rows = message["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    rows.flat_map(|row| row.as_array().unwrap()).collect()
}

pub fn text(message: &Value) -> &str {
    message["text"].as_str().unwrap()
}

fn check_content(params: &Value) -> Result<(), &'static str> {
    let units = Vec::from_iter(text(params).encode_utf16());
    let has_bad_entity = params["entities"].as_array().into_iter().flatten().any(|entity| {
        let [offset, length] = ["offset", "length"].map(|name| entity[name].as_u64().unwrap() as usize);
        units.get(offset..offset + length).is_none_or(|part| part.is_empty() || String::from_utf16(part).is_err())
    });
    if text(params).trim().is_empty() {
        Err("message text is empty")
    } else if units.len() > 4096 {
        Err("message is too long")
    } else if has_bad_entity {
        Err("can't parse entities")
    } else if buttons(params).iter().any(|button| !(1..=64).contains(&button["callback_data"].as_str().unwrap().len()))
    {
        Err("BUTTON_DATA_INVALID")
    } else {
        Ok(())
    }
}

impl State {
    fn call_in_chat(&mut self, method: &str, mut params: Value) -> Result<Value, &'static str> {
        if params["chat_id"] != PERSON {
            return Err("the bot wrote to someone else");
        }
        match method {
            "createForumTopic" => {
                let name = params["name"].as_str().unwrap();
                if !self.has_topics || !(1..=128).contains(&name.chars().count()) {
                    return Err("the topic cannot be made");
                }
                Ok(json!({"message_thread_id": self.add_topic(name), "name": name}))
            }
            "sendMessage" => {
                check_content(&params)?;
                params["message_id"] = self.messages.len().into();
                params["from"] = json!({"id": BOT, "is_bot": true, "first_name": "ws"});
                params["chat"] = json!({"id": PERSON, "type": "private"});
                self.messages.push(params.clone());
                Ok(params)
            }
            "sendMessageDraft" if params["draft_id"] == 0 => Err("RANDOM_ID_INVALID"),
            "sendMessageDraft" => {
                check_content(&params)?;
                self.drafts.push(params);
                Ok(true.into())
            }
            "editMessageText" => {
                check_content(&params)?;
                let index = params["message_id"].as_u64().unwrap() as usize;
                let message = self.messages.get_mut(index).ok_or("message to edit not found")?;
                for field in ["text", "entities", "reply_markup"] {
                    message[field] = params[field].take();
                }
                Ok(message.clone())
            }
            _ => Err("there is no such method"),
        }
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let result = match method {
            "getMe" => {
                Ok(json!({"id": BOT, "is_bot": true, "username": "my_bot", "has_topics_enabled": self.has_topics}))
            }
            "setMyCommands" => Ok(true.into()),
            "answerCallbackQuery" => {
                let toast = params["text"].as_str().unwrap_or_default().into();
                if self.toasts.insert(params["callback_query_id"].as_str().unwrap().into(), toast).is_some() {
                    return refusal(400, "Bad Request: query is too old");
                }
                Ok(true.into())
            }
            _ => {
                if self.quiet_until.is_some_and(|until| Instant::now() < until) {
                    self.faults.push(format!("{method} came too soon"));
                    return too_fast(1);
                }
                self.quiet_until = Some(Instant::now() + PACE);
                if params["message_thread_id"].as_i64().is_some_and(|topic| !self.topics.contains_key(&topic)) {
                    return refusal(400, "Bad Request: message thread not found");
                }
                self.call_in_chat(method, params)
            }
        };
        match result {
            Ok(result) => json!({"ok": true, "result": result}),
            Err(why) => {
                self.faults.push(format!("{method}: {why}"));
                refusal(400, &format!("Bad Request: {why}"))
            }
        }
    }

    pub fn add_topic(&mut self, name: &str) -> i64 {
        self.last_topic += 1;
        self.topics.insert(self.last_topic, name.into());
        self.last_topic
    }
}

impl Service {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let service = Self { url: format!("http://{}", listener.local_addr().unwrap()), shared: Arc::default() };
        let serving = service.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serving = serving.clone();
                std::thread::spawn(move || serving.serve(stream));
            }
        });
        service
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    fn serve(&self, mut stream: TcpStream) -> std::io::Result<()> {
        let visit = Visit::read(&stream)?;
        let reply = match visit.path().strip_prefix(&format!("/bot{TOKEN}/")) {
            Some(method) => self.answer(method, serde_json::from_str(&visit.body)?),
            None => refusal(401, "Unauthorized"),
        };
        write!(stream, "HTTP/1.1 {} X\r\nconnection: close\r\n\r\n{reply}", reply["error_code"].as_u64().unwrap_or(200))
    }

    fn answer(&self, method: &str, params: Value) -> Value {
        let mut state = self.state();
        if let Some(index) = state.failures.iter().position(|(failing, _)| *failing == method) {
            let reply = state.failures.remove(index).1;
            if let Some(seconds) = reply["parameters"]["retry_after"].as_u64() {
                state.quiet_until = Some(Instant::now() + PACE * seconds as u32);
            }
            return reply;
        }
        if method != "getUpdates" {
            return state.call(method, params);
        }
        // An update's id is its place in the list.
        state.confirmed = state.confirmed.max(params["offset"].as_u64().unwrap_or(0) as usize).min(state.updates.len());
        state.polls += 1;
        let this_poll = state.polls;
        self.shared.1.notify_all();
        let timeout = Duration::from_secs(params["timeout"].as_u64().unwrap_or(0).min(50));
        let is_quiet = |state: &mut State| state.polls == this_poll && state.confirmed == state.updates.len();
        let state = self.shared.1.wait_timeout_while(state, timeout, is_quiet).unwrap().0;
        if state.polls != this_poll {
            return refusal(409, "Conflict: terminated by other getUpdates request");
        }
        json!({"ok": true, "result": Vec::from_iter(state.updates[state.confirmed..].iter().take(100))})
    }

    /// Gives the update's id.
    pub fn push(&self, kind: &str, content: Value) -> usize {
        let mut state = self.state();
        let id = state.updates.len();
        state.updates.push(json!({"update_id": id, kind: content}));
        self.shared.1.notify_all();
        id
    }

    /// Returns once the bot has acted on every update.
    #[track_caller]
    pub fn settle(&self) {
        until("the bot to confirm its updates", || {
            let state = self.state();
            state.confirmed == state.updates.len()
        });
    }

    /// `more` has fields that are added to the message, or replace its own.
    pub fn write_as(&self, user: i64, words: &str, more: Value) {
        let from = json!({"id": user, "is_bot": false, "first_name": "Ada", "username": "ada"});
        let mut message =
            json!({"message_id": 1, "from": from, "chat": {"id": user, "type": "private"}, "text": words});
        message.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.push("message", message);
    }

    pub fn write(&self, words: &str) {
        self.write_as(PERSON, words, json!({}));
    }

    /// Writes in the topic that `message` is in.
    pub fn write_beside(&self, message: &Value, words: &str) {
        self.write_as(
            PERSON,
            words,
            json!({"message_thread_id": message["message_thread_id"], "is_topic_message": true}),
        );
    }

    /// Gives the press's id.
    pub fn press_as(&self, user: i64, message: &Value, data: &str) -> String {
        let id = self.state().updates.len().to_string();
        self.push("callback_query", json!({"id": id, "from": {"id": user}, "message": message, "data": data}));
        id
    }

    /// Presses the button whose label has these words, and gives the bot's answer.
    #[track_caller]
    pub fn press(&self, message: &Value, label: &str) -> String {
        let button = buttons(message).into_iter().find(|button| text(button).contains(label));
        let id = self.press_as(PERSON, message, button.expect(label)["callback_data"].as_str().unwrap());
        eventually("the press to be answered", || self.state().toasts.get(&id).cloned().ok_or_else(String::new))
    }

    /// Waits for a message of the bot's that has these words, and gives the latest.
    #[track_caller]
    pub fn sees(&self, words: &str) -> Value {
        eventually(words, || {
            let state = self.state();
            let found = state.messages.iter().rfind(|message| text(message).contains(words)).cloned();
            found.ok_or_else(|| format!("{:#?}", Vec::from_iter(state.messages.iter().map(text))))
        })
    }

    #[track_caller]
    pub fn sees_draft(&self, words: &str) -> Value {
        eventually(words, || {
            let drafts = &self.state().drafts;
            drafts.iter().find(|draft| text(draft).contains(words)).cloned().ok_or_else(|| format!("{drafts:#?}"))
        })
    }

    pub fn count(&self, words: &str) -> usize {
        self.state().messages.iter().filter(|message| text(message).contains(words)).count()
    }
}

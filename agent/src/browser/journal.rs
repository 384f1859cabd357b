//! What a browser's events have said of the current tab: its console, its requests, and whether it is at rest.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use url::Url;
use ws_log::clip;

use super::outline::References;
use super::{Tab, elements, text_at};

const MAX_ENTRIES: usize = 300;
const MAX_ENTRY_CHARS: usize = 1000;
const MAX_URL_CHARS: usize = 300;
const MAX_NOTES: usize = 10;

/// Gives the reason why a page or a file may not be loaded, if it may not.
pub type Gate = Box<dyn Fn(&Url) -> Option<String> + Send>;

/// How a page's `alert` and `confirm` are answered. Unanswered, they would stop the page.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialogs {
    Accept,
    Dismiss,
}

struct Request {
    id: String,
    /// Its method and its URL.
    line: String,
    outcome: Option<String>,
    /// This is `None` once it has ended.
    open_since: Option<Instant>,
}

pub struct Journal {
    pub gate: Option<Gate>,
    pub references: References,
    pub is_loading: bool,
    dialogs: Dialogs,
    tab: Tab,
    console: VecDeque<String>,
    requests: VecDeque<Request>,
    last_activity: Instant,
    /// The model has not been told of these yet.
    notes: Vec<String>,
    new_errors: usize,
}

/// The parameters of `Fetch.enable` that hold each page and each local file for the gate.
pub fn gated_requests() -> Value {
    json!({"patterns": [{"resourceType": "Document"}, {"urlPattern": "file:*"}]})
}

fn push<T>(entries: &mut VecDeque<T>, entry: T) {
    if entries.len() == MAX_ENTRIES {
        entries.pop_front();
    }
    entries.push_back(entry);
}

/// A value of the page's, as a console shows it.
pub fn shown(object: &Value) -> String {
    if let Some(value) = object.get("value") {
        return value.as_str().map_or_else(|| value.to_string(), String::from);
    }
    let properties = &object["preview"]["properties"];
    if properties.is_array() && object["subtype"] != "error" {
        let pair = |property| format!("{}: {}", text_at(property, "name"), text_at(property, "value"));
        return format!("{{{}}}", elements(properties).map(pair).collect::<Vec<_>>().join(", "));
    }
    object["description"].as_str().or(object["type"].as_str()).unwrap_or_default().into()
}

pub fn thrown(details: &Value) -> String {
    let exception = details.get("exception").map(shown).unwrap_or_default();
    let text = text_at(details, "text");
    // For a promise, the text has the exception's first line too.
    let heading = text.trim_end_matches(exception.lines().next().unwrap_or_default()).trim_end();
    format!("{heading} {exception}").trim().into()
}

impl Journal {
    pub fn new(dialogs: Dialogs) -> Self {
        Self {
            gate: None,
            references: References::default(),
            is_loading: false,
            dialogs,
            tab: Tab::default(),
            console: VecDeque::new(),
            requests: VecDeque::new(),
            last_activity: Instant::now(),
            notes: Vec::new(),
            new_errors: 0,
        }
    }

    pub(super) fn follow(&mut self, tab: Tab) {
        self.tab = tab;
        self.is_loading = false;
        self.references.forget();
        self.start_over();
    }

    /// Empties the console and the list of requests.
    pub fn start_over(&mut self) {
        self.console.clear();
        self.requests.clear();
        self.new_errors = 0;
    }

    /// Takes in an event. Gives the call that the browser waits for, if it does.
    pub fn note(&mut self, session: Option<&str>, method: &str, event: &Value) -> Option<(&'static str, Value)> {
        if method == "Fetch.requestPaused" {
            return Some(self.pass_or_refuse(event));
        }
        if session != Some(&self.tab.session) {
            return None;
        }
        match method {
            "Page.javascriptDialogOpening" => return Some(self.answer_dialog(event)),
            "Page.frameStartedLoading" | "Page.frameStoppedLoading" if event["frameId"] == *self.tab.target => {
                self.is_loading = method == "Page.frameStartedLoading";
                self.last_activity = Instant::now();
            }
            "Page.frameNavigated" if event["frame"]["id"] == *self.tab.target => self.references.forget(),
            "Inspector.targetCrashed" => self.tell("The page has crashed.".into()),
            "Runtime.consoleAPICalled" => {
                let words: Vec<_> = elements(&event["args"]).map(shown).collect();
                self.log(&text_at(event, "type"), &words.join(" "));
            }
            "Runtime.exceptionThrown" => self.log("error", &thrown(&event["exceptionDetails"])),
            "Log.entryAdded" => {
                let entry = &event["entry"];
                let url = text_at(entry, "url");
                // The browser asks for this by itself, so its absence is no fault of the page's.
                if !url.ends_with("/favicon.ico") {
                    self.log(&text_at(entry, "level"), format!("{} {url}", text_at(entry, "text")).trim_end());
                }
            }
            _ if method.starts_with("Network.") => self.note_request(method, event),
            _ => {}
        }
        None
    }

    fn pass_or_refuse(&mut self, event: &Value) -> (&'static str, Value) {
        let id = &event["requestId"];
        let address = text_at(&event["request"], "url");
        let refusal = match (&self.gate, Url::parse(&address)) {
            (Some(gate), Ok(url)) => gate(&url),
            _ => Some("it cannot be judged".into()),
        };
        let Some(why) = refusal else { return ("Fetch.continueRequest", json!({"requestId": id})) };
        self.tell(format!("{} was not loaded: {why}.", clip(&address, MAX_URL_CHARS)));
        ("Fetch.failRequest", json!({"requestId": id, "errorReason": "AccessDenied"}))
    }

    fn answer_dialog(&mut self, event: &Value) -> (&'static str, Value) {
        let accepts = self.dialogs == Dialogs::Accept;
        let message = clip(&text_at(event, "message"), MAX_ENTRY_CHARS);
        let answer = if accepts { "accepted" } else { "dismissed" };
        self.tell(format!("The page's {} dialog was {answer}: {message:?}", text_at(event, "type")));
        ("Page.handleJavaScriptDialog", json!({"accept": accepts, "promptText": text_at(event, "defaultPrompt")}))
    }

    fn note_request(&mut self, method: &str, event: &Value) {
        if let Some(request) = self.requests.iter_mut().rfind(|request| event["requestId"] == *request.id) {
            match method {
                "Network.requestWillBeSent" => request.outcome = Some(event["redirectResponse"]["status"].to_string()),
                "Network.responseReceived" => request.outcome = Some(event["response"]["status"].to_string()),
                "Network.loadingFailed" => {
                    request.outcome.get_or_insert(text_at(event, "errorText"));
                }
                "Network.loadingFinished" => {}
                _ => return,
            }
            if method != "Network.responseReceived" {
                request.open_since = None;
            }
            self.last_activity = Instant::now();
        }
        let url = event["request"]["url"].as_str().unwrap_or_default();
        if method == "Network.requestWillBeSent" && !url.starts_with("data:") {
            let line = format!("{} {}", text_at(&event["request"], "method"), clip(url, MAX_URL_CHARS));
            let id = text_at(event, "requestId");
            push(&mut self.requests, Request { id, line, outcome: None, open_since: Some(Instant::now()) });
            self.last_activity = Instant::now();
        }
    }

    fn log(&mut self, level: &str, text: &str) {
        if level == "error" {
            self.new_errors += 1;
        }
        push(&mut self.console, format!("{level}: {}", clip(text, MAX_ENTRY_CHARS)));
    }

    pub fn tell(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// What has happened that the model did not ask about.
    pub fn take_notes(&mut self) -> Vec<String> {
        let mut notes = std::mem::take(&mut self.notes);
        let errors = std::mem::take(&mut self.new_errors);
        if errors > 0 {
            notes.push(format!("New errors in the console: {errors}."));
        }
        notes
    }

    /// Whether nothing has happened for `quiet`. A request from before `since` may be a stream that never ends.
    pub fn is_at_rest(&self, since: Instant, quiet: Duration) -> bool {
        let is_awaited = |request: &Request| request.open_since.is_some_and(|start| start >= since);
        !self.is_loading && self.last_activity.max(since).elapsed() >= quiet && !self.requests.iter().any(is_awaited)
    }

    pub fn console(&mut self) -> Vec<String> {
        self.new_errors = 0;
        self.console.iter().cloned().collect()
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.iter().map(|it| format!("{} {}", it.line, it.outcome.as_deref().unwrap_or("pending"))).collect()
    }
}

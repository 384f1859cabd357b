//! Buttons, and what each does. The service carries that in at most 64 bytes.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ws_api::request::Verdict;
use ws_api::{EventId, SessionId};
use ws_log::clip;

const MAX_LABEL_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Answer(EventId, Verdict),
    /// One of a question's choices, by its place.
    Choose(EventId, usize),
    /// A project, by the fingerprint of its folder.
    Project(String),
    Open(SessionId),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Button {
    label: String,
    pub action: Action,
}

impl Button {
    pub fn new(label: &str, action: Action) -> Self {
        Self { label: clip(label, MAX_LABEL_CHARS), action }
    }
}

/// Each button has a row, so that a thumb does not hit its neighbour.
pub fn keyboard(buttons: &[Button]) -> Value {
    let row = |button: &Button| json!([{"text": button.label, "callback_data": json!(button.action).to_string()}]);
    json!({"inline_keyboard": Vec::from_iter(buttons.iter().map(row))})
}

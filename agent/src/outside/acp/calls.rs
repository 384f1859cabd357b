//! An agent's tool calls, which arrive in pieces, and the output of those that get no terminal of their own.

use std::path::Path;
use std::time::Duration;

use agent_client_protocol::v1::schema::{ContentBlock, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolKind};
use serde_json::Value;
use tokio::time::Instant;
use ws_pty::protocol::Exit;
use ws_pty::relay::Feed;

use super::{SHELL, readable};
use crate::tools::{OUTPUT_BYTES, clip};
use ws_log::event::Answer;
use ws_log::event::Call;
use ws_log::event::CallStatus;
use ws_log::event::Diff;
use ws_log::event::ToolResult;
use ws_log::ledger::OpenCall;

/// These are the names of the calls that ask a person something, that change the agent's mode, and that stand for a
/// sub-agent's work.
pub const ASK: &str = "ask";
pub const SWITCH_MODE: &str = "mode";
pub const SUB_AGENT: &str = "agent";

const MAX_REMARK_CHARS: usize = 30;
/// How long a command that should come through the shim has, before its pane is a view.
const SHIM_GRACE: Duration = Duration::from_secs(5);
/// How long any other command has. One that ends sooner needs no pane.
const VIEW_DELAY: Duration = Duration::from_millis(300);
const MAX_OUTPUT_BYTES: usize = 8 << 20;
const BANNER: &str =
    "\x1b[2mView only: the agent runs this itself, and its output comes at exit or when it says.\x1b[0m\n";
const CLEAR: &str = "\x1bc\x1b[3J";

/// Whether an agent's commands are expected to come through the shim, and so to get terminals.
#[derive(Clone, Copy, PartialEq)]
pub enum Shim {
    Expected,
    Absent,
}

/// How the agent says that a call ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Reported {
    Completed,
    Failed,
}

/// The form in which an update brought output.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    None,
    Snapshot,
    OfTerminal,
}

/// What is known of an open call and not stored yet.
#[derive(Default)]
pub struct Pending {
    output: String,
    /// How much of the output the view has. Without this, the view has to start over.
    shown: Option<usize>,
    pub diff: Option<Diff>,
    pub exit: Option<Exit>,
    pub view: Option<Feed>,
    /// When it gets a view, unless it has a terminal by then.
    pub view_at: Option<Instant>,
}

impl Reported {
    /// It is `None` while the call goes on.
    pub fn by(status: Option<ToolCallStatus>) -> Option<Self> {
        match status? {
            ToolCallStatus::Completed => Some(Self::Completed),
            ToolCallStatus::Failed => Some(Self::Failed),
            _ => None,
        }
    }
}

impl Shim {
    fn view_delay(self) -> Duration {
        match self {
            Self::Expected => SHIM_GRACE,
            Self::Absent => VIEW_DELAY,
        }
    }
}

/// An agent that has not told a call's input yet sends none, or `{}`.
pub fn has_arguments(call: &Call) -> bool {
    call.arguments.len() > "{}".len()
}

fn tool_name(kind: ToolKind) -> String {
    match kind {
        ToolKind::Execute => SHELL.into(),
        ToolKind::SwitchMode => SWITCH_MODE.into(),
        ToolKind::Other => "tool".into(),
        _ => serde_json::to_value(kind).unwrap_or_default().as_str().unwrap_or("tool").into(),
    }
}

fn command_in(arguments: &str) -> Option<String> {
    let input: Value = serde_json::from_str(arguments).ok()?;
    match &input["command"] {
        Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
        other => other.as_str().map(Into::into),
    }
}

pub fn text_of(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::ResourceLink(link) => format!("[{}]({})", link.name, link.uri),
        ContentBlock::Image(_) => "[an image]".into(),
        _ => "[an attachment]".into(),
    }
}

/// The call as it is after `update`.
pub fn amended(mut call: Call, update: &ToolCallUpdate) -> Call {
    let fields = &update.fields;
    // `ws` has given these their names, which say more than the agent's.
    if [ASK, SUB_AGENT].contains(&call.name.as_str()) {
        return call;
    }
    if let Some(kind) = fields.kind {
        call.name = tool_name(kind);
    } else if call.name.is_empty() {
        call.name = tool_name(ToolKind::Other);
    }
    // The input is kept whole, since a request has to show all that it would do.
    if let Some(input) = &fields.raw_input {
        call.arguments = input.to_string();
    }
    let command = if call.name == SHELL { command_in(&call.arguments) } else { None };
    call.subject = Some(command.or(fields.title.clone()).or(call.subject).unwrap_or_default());
    call
}

impl Pending {
    /// Takes an update of a call that is going on, and works out when its command gets a view.
    pub fn apply(&mut self, update: &ToolCallUpdate, open: &OpenCall, cwd: &Path, shim: Shim) {
        let is_running = self.is_running(update);
        let news = self.take_output(update, &open.call, cwd);
        let has_terminal = update.meta.as_ref().is_some_and(|meta| meta.contains_key("terminal_info"));
        if open.call.name == SHELL && (is_running || has_terminal || !self.output.is_empty()) {
            let has_output = news == Output::OfTerminal || (news == Output::Snapshot && open.answer.is_some());
            let due = Instant::now() + if has_output { VIEW_DELAY } else { shim.view_delay() };
            self.view_at = Some(self.view_at.map_or(due, |at| at.min(due)));
        }
    }

    fn is_running(&self, update: &ToolCallUpdate) -> bool {
        match update.fields.status {
            Some(status) => status != ToolCallStatus::Pending,
            None => self.view_at.is_some() || self.view.is_some(),
        }
    }

    /// Snapshots replace the output, and deltas add to it.
    pub fn take_output(&mut self, update: &ToolCallUpdate, call: &Call, cwd: &Path) -> Output {
        let fields = &update.fields;
        let meta = Value::from(update.meta.clone().unwrap_or_default());
        let is_command = call.name == SHELL;
        let mut texts = Vec::new();
        for content in fields.content.iter().flatten() {
            match content {
                ToolCallContent::Content(content) if is_command => {
                    texts.push(readable::command_output(&text_of(&content.content)));
                }
                ToolCallContent::Content(content) => texts.push(readable::result(&text_of(&content.content))),
                ToolCallContent::Diff(diff) => {
                    let before = diff.old_text.as_deref().unwrap_or_default();
                    self.diff = Some(crate::files::diff_between(cwd, &diff.path, before, &diff.new_text));
                }
                _ => {}
            }
        }
        let raw_output = fields.raw_output.as_ref().unwrap_or(&Value::Null);
        if texts.is_empty() && self.output.is_empty() && !is_command {
            texts.push(readable::result(&readable::raw_output(raw_output)));
        }
        let snapshot = texts.join("\n");
        let mut news = Output::None;
        if self.apply_terminal_output(&meta) {
            news = Output::OfTerminal;
        } else if !snapshot.is_empty() && (self.is_running(update) || !is_command) {
            // Before a command runs, its content is a description of it.
            self.replace(&snapshot);
            news = Output::Snapshot;
        }
        self.drop_old_output();
        if let Some(code) = meta["terminal_exit"]["exit_code"].as_i64().or(raw_output["metadata"]["exit"].as_i64()) {
            self.exit = Some(Exit::Code(code as i32));
        }
        news
    }

    /// Takes the output that the terminal extension carries, and tells whether there was any.
    fn apply_terminal_output(&mut self, meta: &Value) -> bool {
        let output = meta["terminal_output"]["data"].as_str();
        let delta = meta["terminal_output_delta"]["data"].as_str();
        // `terminal_output` is a piece from some agents, and from others the whole, at the end.
        if let Some(whole) = output
            && (whole.starts_with(&self.output) || !meta["terminal_exit"].is_null())
        {
            self.replace(whole);
        } else if let Some(piece) = delta.or(output) {
            self.output += piece;
        }
        output.is_some() || delta.is_some()
    }

    /// This waits for twice the limit, so that it seldom has to move the rest.
    fn drop_old_output(&mut self) {
        if self.output.len() > 2 * MAX_OUTPUT_BYTES {
            let cut = self.output.ceil_char_boundary(self.output.len() - MAX_OUTPUT_BYTES);
            self.output.drain(..cut);
            self.shown = self.shown.and_then(|shown| shown.checked_sub(cut));
        }
    }

    /// A command that waits for approval is not running yet.
    pub fn postpone_view(&mut self, shim: Shim) {
        if self.view_at.is_some() {
            self.view_at = Some(Instant::now() + shim.view_delay());
        }
    }

    fn replace(&mut self, output: &str) {
        if !output.starts_with(&self.output) {
            self.shown = None;
        }
        self.output = output.into();
    }

    pub async fn show(&mut self) {
        let Some(view) = &mut self.view else { return };
        if self.shown.is_none() {
            view.show(&format!("{CLEAR}{BANNER}")).await;
        }
        let start = self.shown.unwrap_or(0);
        self.shown = Some(self.output.len());
        view.show(&self.output[start..]).await;
    }

    /// Shows the last of the output, and ends the view.
    pub async fn end_view(&mut self, reported: Reported) {
        self.show().await;
        if let Some(view) = self.view.take() {
            view.end(self.exit.unwrap_or(Exit::Code((reported == Reported::Failed).into()))).await;
        }
    }

    /// The result of a call that a person may have been asked about.
    pub fn result_of_open(&self, open: &OpenCall, reported: Reported) -> ToolResult {
        let mut result = self.result(&open.call, reported);
        let question = open.question.as_ref().map(|(_, question)| question);
        if matches!(open.answer, Some(Answer::Denied | Answer::NobodyToAsk)) {
            result.diffs.clear();
            if open.call.name == ASK {
                return ToolResult { remark: "no answer".into(), ..ToolResult::default() };
            }
            result.ending = CallStatus::Denied;
        }
        let Some(question) = question else { return result };
        if let Some(reply) = &open.reply {
            result.output = question.spell_out(reply);
            result.remark = clip(&result.output, MAX_REMARK_CHARS);
        }
        // The plan stays in the transcript once its request has gone.
        if question.is_plan() {
            result.output = question.subject.clone();
        }
        result
    }

    pub fn result(&self, call: &Call, reported: Reported) -> ToolResult {
        let failure = self.exit.filter(|exit| *exit != Exit::Code(0));
        let ending =
            if reported == Reported::Failed || failure.is_some() { CallStatus::Failed } else { CallStatus::Done };
        let output = match self.output.len().checked_sub(OUTPUT_BYTES) {
            Some(cut) if call.name == SHELL => format!("[…]{}", &self.output[self.output.ceil_char_boundary(cut)..]),
            _ => clip(&self.output, OUTPUT_BYTES),
        };
        let mut result = ToolResult::new(ending, output);
        if let Some(exit) = failure {
            result.remark = exit.to_string();
        }
        if let Some(diff) = &self.diff
            && ending == CallStatus::Done
        {
            result.diffs = vec![crate::tools::shortened(diff.clone())];
        }
        result
    }
}

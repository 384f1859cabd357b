//! An agent's tool calls, which arrive in pieces, and the output of those that get no terminal of their own.

use std::path::Path;
use std::time::Duration;

use agent_client_protocol::v1::schema::{ContentBlock, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolKind};
use serde_json::Value;
use tokio::time::Instant;
use ws_pty::protocol::Exit;
use ws_pty::relay::Feed;

use super::SHELL;
use crate::event::{Answer, Call, Diff, Ending, ToolResult};
use crate::ledger::OpenCall;
use crate::tools::{OUTPUT_BYTES, clip};

/// How long a command that should come through the shim has, before its pane is a view.
const SHIM_GRACE: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: usize = 8 << 20;
const BANNER: &str =
    "\x1b[2mView only: the agent runs this itself, and its output comes at exit or when it says.\x1b[0m\n";
const CLEAR: &str = "\x1bc\x1b[3J";

/// What is known of an open call and not stored yet.
#[derive(Default)]
pub struct Pending {
    output: String,
    /// How much of the output the view has. `None` when it has to start over.
    shown: Option<usize>,
    pub diff: Option<Diff>,
    pub exit: Option<Exit>,
    pub view: Option<Feed>,
    /// When it gets a view, unless it has a terminal by then.
    pub view_at: Option<Instant>,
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
    if let Some(kind) = fields.kind.or(call.name.is_empty().then_some(ToolKind::Other)) {
        let own = serde_json::to_value(kind).unwrap_or_default();
        call.name = match kind {
            ToolKind::Execute => SHELL,
            ToolKind::Other | ToolKind::SwitchMode => "tool",
            _ => own.as_str().unwrap_or("tool"),
        }
        .into();
    }
    let input = fields.raw_input.as_ref();
    // Whole, since a request has to show all that it would do.
    call.arguments = input.map_or(call.arguments, Value::to_string);
    let command_in = |input: &Value| match &input["command"] {
        Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
        other => other.as_str().map(Into::into),
    };
    let command = input.and_then(command_in).or_else(|| command_in(&serde_json::from_str(&call.arguments).ok()?));
    call.subject =
        command.filter(|_| call.name == SHELL).or(fields.title.clone()).or(call.subject).or(Some(String::new()));
    call
}

impl Pending {
    /// Snapshots replace the output, and deltas add to it.
    pub fn take(&mut self, update: &ToolCallUpdate, open: &OpenCall, cwd: &Path, has_shim: bool) {
        let (fields, meta) = (&update.fields, Value::from(update.meta.clone().unwrap_or_default()));
        let mut texts = Vec::new();
        for content in fields.content.iter().flatten() {
            match content {
                ToolCallContent::Content(content) => texts.push(text_of(&content.content)),
                ToolCallContent::Diff(diff) => {
                    self.diff = Some(crate::tools::diff_between(
                        cwd,
                        &diff.path,
                        diff.old_text.as_deref().unwrap_or_default(),
                        &diff.new_text,
                    ));
                }
                _ => {}
            }
        }
        // Before a command runs, its content is a description of it.
        let is_running =
            fields.status.map_or(self.view_at.is_some() || self.view.is_some(), |it| it != ToolCallStatus::Pending);
        let whole = meta["terminal_output"]["data"].as_str();
        let delta = meta["terminal_output_delta"]["data"].as_str();
        let snapshot =
            Some(texts.join("\n")).filter(|text| !text.is_empty() && (is_running || open.call.name != SHELL));
        // `terminal_output` is a piece from some agents, and from others the whole, at the end.
        let is_whole = |text: &&str| text.starts_with(&self.output) || !meta["terminal_exit"].is_null();
        match (whole.filter(is_whole), delta.or(whole), &snapshot) {
            (Some(whole), ..) => self.replace(whole),
            (_, Some(piece), _) => self.output += piece,
            (_, _, Some(snapshot)) => self.replace(snapshot),
            _ => {}
        }
        if self.output.len() > 2 * MAX_OUTPUT_BYTES {
            let cut = self.output.ceil_char_boundary(self.output.len() - MAX_OUTPUT_BYTES);
            self.output.drain(..cut);
            self.shown = self.shown.and_then(|shown| shown.checked_sub(cut));
        }
        let code = meta["terminal_exit"]["exit_code"]
            .as_i64()
            .or(fields.raw_output.as_ref().and_then(|it| it["metadata"]["exit"].as_i64()));
        self.exit = code.map(|code| Exit::Code(code as i32)).or(self.exit);
        if open.call.name == SHELL && (is_running || !meta["terminal_info"].is_null() || !self.output.is_empty()) {
            let has_output = whole.or(delta).is_some() || snapshot.is_some() && open.answer.is_some();
            let due = Instant::now() + if has_shim && !has_output { SHIM_GRACE } else { Duration::from_millis(300) };
            self.view_at = Some(self.view_at.map_or(due, |at| at.min(due)));
        }
    }

    /// A command that waits for approval is not running yet.
    pub fn postpone_view(&mut self, has_shim: bool) {
        self.view_at =
            self.view_at.map(|_| Instant::now() + if has_shim { SHIM_GRACE } else { Duration::from_millis(300) });
    }

    fn replace(&mut self, output: &str) {
        self.shown = self.shown.filter(|_| output.starts_with(&self.output));
        self.output = output.into();
    }

    pub async fn show(&mut self) {
        let Some(view) = &mut self.view else { return };
        if self.shown.is_none() {
            view.show(&format!("{CLEAR}{BANNER}")).await;
        }
        view.show(&self.output[self.shown.replace(self.output.len()).unwrap_or(0)..]).await;
    }

    pub async fn finish(mut self, open: &OpenCall, has_failed: bool) -> ToolResult {
        self.show().await;
        if let Some(view) = self.view {
            view.end(self.exit.unwrap_or(Exit::Code(has_failed.into()))).await;
        }
        let failure = self.exit.filter(|exit| *exit != Exit::Code(0));
        let ending = match open.answer {
            Some(Answer::Denied | Answer::NobodyToAsk) => Ending::Denied,
            _ if has_failed || failure.is_some() => Ending::Failed,
            _ => Ending::Done,
        };
        let output = match self.output.len().checked_sub(OUTPUT_BYTES) {
            Some(cut) if open.call.name == SHELL => {
                format!("[…]{}", &self.output[self.output.ceil_char_boundary(cut)..])
            }
            _ => clip(&self.output, OUTPUT_BYTES),
        };
        let (remark, diff) =
            (failure.map(|exit| exit.to_string()).unwrap_or_default(), self.diff.filter(|_| ending == Ending::Done));
        ToolResult {
            remark,
            diffs: diff.into_iter().map(crate::tools::shortened).collect(),
            ..ToolResult::new(ending, output)
        }
    }
}

//! Turns a transcript's items and drafts into the updates that an editor shows.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    ContentChunk, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionUpdate, ToolCall, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use ws_api::transcript::{Draft, Item, ItemId, ItemKind, ItemStatus, Step, StepStatus};

#[derive(Default)]
pub struct Updates {
    /// This is off for a live turn, since an editor already shows the prompt that it has just sent.
    shows_prompts: bool,
    thinking: Stream,
    reply: Stream,
    /// An item comes again whenever it changes, so this has the status at which the editor last heard of each.
    told: HashMap<ItemId, ItemStatus>,
}

/// A text that is streamed to the editor, which cannot take back what it has been sent.
#[derive(Default)]
struct Stream {
    draft: String,
    told: String,
}

impl Stream {
    /// Gives what the editor lacks of the draft. A retry goes on from where the two agree, or else starts a paragraph.
    fn catch_up(&mut self) -> Option<ContentChunk> {
        if self.told.starts_with(&self.draft) {
            return None;
        }
        let more = match self.draft.strip_prefix(&self.told) {
            Some(rest) => rest.to_owned(),
            None => format!("\n\n{}", self.draft),
        };
        self.told.clone_from(&self.draft);
        Some(ContentChunk::new(more.into()))
    }

    /// Gives what the editor lacks of the whole text, and makes ready for the next one.
    fn finish(&mut self, whole: String) -> Option<ContentChunk> {
        // An item's text may lack the blank space that its draft began with.
        if !whole.starts_with(char::is_whitespace) {
            self.told = self.told.trim_start().into();
        }
        self.draft = whole;
        let rest = self.catch_up();
        *self = Self::default();
        rest
    }
}

impl Updates {
    /// For a conversation that the editor has not seen.
    pub fn with_prompts() -> Self {
        Self { shows_prompts: true, ..Self::default() }
    }

    pub fn of_draft(&mut self, draft: Draft) -> Vec<SessionUpdate> {
        if draft.is_fresh {
            self.thinking.draft.clear();
            self.reply.draft.clear();
        }
        self.thinking.draft += &draft.thinking;
        self.reply.draft += &draft.text;
        let mut updates = Vec::new();
        if let Some(chunk) = self.thinking.catch_up() {
            updates.push(SessionUpdate::AgentThoughtChunk(chunk));
        }
        if let Some(chunk) = self.reply.catch_up() {
            updates.push(SessionUpdate::AgentMessageChunk(chunk));
        }
        updates
    }

    pub fn of_item(&mut self, item: Item) -> Vec<SessionUpdate> {
        let status_before = self.told.insert(item.id, item.status);
        let update = match item.kind {
            ItemKind::Tool => return tool_updates(&item, status_before),
            ItemKind::Plan => Some(SessionUpdate::Plan(Plan::new(item.steps.iter().map(plan_entry).collect()))),
            _ if status_before.is_some() => None,
            ItemKind::Prompt if self.shows_prompts => {
                Some(SessionUpdate::UserMessageChunk(ContentChunk::new(item.text.into())))
            }
            ItemKind::Thinking => self.thinking.finish(item.text).map(SessionUpdate::AgentThoughtChunk),
            ItemKind::Reply => self.reply.finish(item.text).map(SessionUpdate::AgentMessageChunk),
            // Every editor shows thoughts, and none takes them for the answer.
            ItemKind::Notice => {
                Some(SessionUpdate::AgentThoughtChunk(ContentChunk::new(format!("\n\nws: {}\n\n", item.text).into())))
            }
            _ => None,
        };
        Vec::from_iter(update)
    }
}

/// `status_before` is `None` for a call that the editor has not heard of.
fn tool_updates(item: &Item, status_before: Option<ItemStatus>) -> Vec<SessionUpdate> {
    let mut updates = Vec::new();
    if status_before.is_none() {
        updates.push(announcement(item));
    }
    if status_before == Some(item.status) {
        return updates;
    }
    let fields = ToolCallUpdateFields::new();
    let fields = match item.status {
        ItemStatus::Pending => return updates,
        ItemStatus::Running => fields.status(ToolCallStatus::InProgress),
        ItemStatus::Done => fields.status(ToolCallStatus::Completed).content(vec![result_text(item).into()]),
        _ => fields.status(ToolCallStatus::Failed).content(vec![result_text(item).into()]),
    };
    updates.push(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(item.id.to_string(), fields)));
    updates
}

fn announcement(item: &Item) -> SessionUpdate {
    let kind = match item.tool.as_deref().unwrap_or_default() {
        "shell" | "terminal" | "exec_command" | "write_stdin" => ToolKind::Execute,
        "read" => ToolKind::Read,
        "write" | "edit" | "apply_patch" => ToolKind::Edit,
        "search" => ToolKind::Search,
        "fetch" => ToolKind::Fetch,
        _ => ToolKind::Other,
    };
    // A model's arguments may not be JSON, and then the editor gets none.
    let input: Option<serde_json::Value> = serde_json::from_str(item.arguments.as_deref().unwrap_or_default()).ok();
    SessionUpdate::ToolCall(ToolCall::new(item.id.to_string(), item.title.clone()).kind(kind).raw_input(input))
}

fn result_text(item: &Item) -> String {
    if item.diffs.is_empty() {
        return item.text.clone();
    }
    item.diffs.iter().map(|diff| format!("```diff\n{}```\n", diff.hunks)).collect()
}

fn plan_entry(Step { step, status }: &Step) -> PlanEntry {
    let status = match status {
        StepStatus::Pending => PlanEntryStatus::Pending,
        StepStatus::InProgress => PlanEntryStatus::InProgress,
        StepStatus::Completed => PlanEntryStatus::Completed,
    };
    PlanEntry::new(step, PlanEntryPriority::Medium, status)
}

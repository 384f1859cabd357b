//! The fold from a session's events to the updates that an editor shows.

use agent_client_protocol::v1::schema::{
    ContentChunk, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionUpdate, ToolCall, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use ws_agent::event::{Block, Call, Ending, Event, Record, Step, StepStatus};
use ws_agent::{CallKey, tools};

#[derive(Default)]
pub struct Updates {
    /// An editor already shows the prompt that it has just sent.
    has_prompts: bool,
    /// The reply that is being streamed, and how much of it the editor has: its thinking, then its text.
    draft: [String; 2],
    told: [String; 2],
}

type Chunk = fn(ContentChunk) -> SessionUpdate;

pub fn call_id(key: CallKey) -> String {
    format!("{}.{}", key.reply, key.index)
}

fn announce(key: CallKey, call: &Call) -> SessionUpdate {
    let kind = match call.name.as_str() {
        "shell" | "terminal" | "exec_command" | "write_stdin" => ToolKind::Execute,
        "read" => ToolKind::Read,
        "write" | "edit" | "apply_patch" => ToolKind::Edit,
        "search" => ToolKind::Search,
        "fetch" => ToolKind::Fetch,
        _ => ToolKind::Other,
    };
    let input = serde_json::from_str::<serde_json::Value>(&call.arguments).ok();
    SessionUpdate::ToolCall(ToolCall::new(call_id(key), tools::subject(call)).kind(kind).raw_input(input))
}

fn entry(Step { step, status }: &Step) -> PlanEntry {
    let status = match status {
        StepStatus::Pending => PlanEntryStatus::Pending,
        StepStatus::InProgress => PlanEntryStatus::InProgress,
        StepStatus::Completed => PlanEntryStatus::Completed,
    };
    PlanEntry::new(step, PlanEntryPriority::Medium, status)
}

impl Updates {
    pub fn replaying() -> Self {
        Self { has_prompts: true, ..Self::default() }
    }

    pub fn of_draft(&mut self, fresh: bool, thinking: &str, text: &str) -> Vec<SessionUpdate> {
        let [known_thinking, known_text] = &mut self.draft;
        for (known, more) in [(known_thinking, thinking), (known_text, text)] {
            known.truncate(if fresh { 0 } else { known.len() });
            *known += more;
        }
        self.catch_up()
    }

    /// What an editor has been sent cannot be taken back, so a retry goes on from where the two agree, or anew.
    fn catch_up(&mut self) -> Vec<SessionUpdate> {
        let kinds = [SessionUpdate::AgentThoughtChunk, SessionUpdate::AgentMessageChunk];
        let news = |((now, told), kind): ((&String, &mut String), Chunk)| {
            let more =
                (!told.starts_with(now)).then(|| now.strip_prefix(&*told).map_or(format!("\n\n{now}"), Into::into))?;
            told.clone_from(now);
            Some(kind(ContentChunk::new(more.into())))
        };
        self.draft.iter().zip(&mut self.told).zip(kinds).filter_map(news).collect()
    }

    pub fn of(&mut self, record: &Record) -> Vec<SessionUpdate> {
        let update =
            |call: &CallKey, fields| vec![SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(call_id(*call), fields))];
        match &record.event {
            Event::Prompt { text, .. } if self.has_prompts => {
                vec![SessionUpdate::UserMessageChunk(ContentChunk::new(text.clone().into()))]
            }
            Event::Reply(reply) => {
                self.draft = Default::default();
                for block in &reply.blocks {
                    match block {
                        Block::Thinking { text, .. } => self.draft[0] += text,
                        Block::Text(text) => self.draft[1] += text,
                        Block::Call(_) => {}
                    }
                }
                let said = self.catch_up();
                (self.draft, self.told) = Default::default();
                let calls =
                    reply.calls().enumerate().map(|(index, call)| announce(CallKey { reply: record.id, index }, call));
                said.into_iter().chain(calls).collect()
            }
            Event::ToolStarted { call, .. } => {
                update(call, ToolCallUpdateFields::new().status(ToolCallStatus::InProgress))
            }
            Event::ToolFinished { call, result } => {
                let status =
                    if result.ending == Ending::Done { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
                let shown = result
                    .diffs
                    .iter()
                    .map(|diff| format!("```diff\n{}```\n", diff.hunks))
                    .reduce(|all, one| all + &one)
                    .unwrap_or(result.output.clone());
                update(call, ToolCallUpdateFields::new().status(status).content(vec![shown.into()]))
            }
            Event::Planned { steps } => vec![SessionUpdate::Plan(Plan::new(steps.iter().map(entry).collect()))],
            _ => Vec::new(),
        }
    }
}

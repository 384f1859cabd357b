//! The conversation as the JSON lines that hooks find at `transcript_path`, in the shape of Claude Code's own log.

use anyhow::Result;
use serde_json::{Value, json};
use ws_log::EventId;
use ws_log::event::{CallStatus, Event};

use crate::host::Host;
use crate::library::HookEvent;

/// Writing it costs as much as the conversation is long, so it is not done for each call.
pub fn is_wanted_at(event: HookEvent) -> bool {
    !matches!(event, HookEvent::PreToolUse | HookEvent::PermissionRequest | HookEvent::PostToolUse)
}

pub async fn lines(host: &dyn Host) -> Result<String> {
    let mut text = String::new();
    let mut add = |role: &str, content: Value| {
        text += &format!("{}\n", json!({"type": role, "message": {"role": role, "content": content}}));
    };
    let mut call_ids: Vec<String> = Vec::new();
    let mut cursor = EventId(0);
    loop {
        let page = host.events_after(cursor)?;
        let Some(last) = page.last() else { break };
        cursor = last.id;
        for record in page {
            match record.event {
                Event::Prompt { text, .. } => add("user", text.into()),
                Event::Reply(reply) => {
                    call_ids = reply.calls().map(|call| call.id.clone()).collect();
                    let mut blocks = vec![json!({"type": "text", "text": reply.text()})];
                    for call in reply.calls() {
                        let input: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
                        blocks.push(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input}));
                    }
                    add("assistant", blocks.into());
                }
                Event::ToolFinished { call, result } => {
                    let block = json!({
                        "type": "tool_result",
                        "tool_use_id": call_ids.get(call.index),
                        "content": result.output,
                        "is_error": result.ending != CallStatus::Done,
                    });
                    add("user", json!([block]));
                }
                _ => {}
            }
        }
        tokio::task::yield_now().await;
    }
    Ok(text)
}

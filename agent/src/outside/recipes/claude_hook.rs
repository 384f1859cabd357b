//! Claude Code's `PermissionRequest` hook. Its own dialog shows while the hook waits, and the first answer counts.

use serde_json::{Value, json};
use ws_log::event::{Answer, Question};

use crate::outside::watch::text;

/// These ask for more than a yes or a no.
const TOOLS_WITH_OWN_DIALOG: &[&str] = &["AskUserQuestion", "ExitPlanMode"];
const PATIENCE_SECONDS: u32 = 7 * 24 * 60 * 60;

pub(super) fn settings(command: &str) -> Value {
    let hook = json!({"type": "command", "command": command, "timeout": PATIENCE_SECONDS});
    json!({"hooks": {"PermissionRequest": [{"hooks": [hook]}]}})
}

/// Gives `None` for a request that only its own dialog can answer.
pub fn question(input: &Value) -> Option<Question> {
    let tool = input["tool_name"].as_str().filter(|tool| !TOOLS_WITH_OWN_DIALOG.contains(tool))?;
    let arguments = &input["tool_input"];
    if tool == "Bash" {
        let leaves_sandbox = arguments["dangerouslyDisableSandbox"] == true;
        let action = if leaves_sandbox { "run a command outside its sandbox" } else { "run a command" };
        return Some(Question { action: action.into(), subject: text(&arguments["command"]), ..Question::default() });
    }
    // An approval covers all of the arguments, so all of them are shown.
    let mut lines = Vec::new();
    for (name, value) in arguments.as_object()? {
        lines.push(format!("{name}: {}", value.as_str().map_or_else(|| value.to_string(), String::from)));
    }
    Some(Question { action: format!("use {tool}"), subject: lines.join("\n"), ..Question::default() })
}

pub fn decision(answer: Answer) -> Value {
    let decision = if answer.is_approval() {
        json!({"behavior": "allow"})
    } else {
        json!({"behavior": "deny", "message": "The user denied this."})
    };
    json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
}

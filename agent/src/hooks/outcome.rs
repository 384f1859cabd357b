//! What the hooks of one event have said, read from their exit statuses and their JSON.

use anyhow::Result;
use serde_json::Value;
use ws_log::clip;

use super::describe;
use super::program::Ended;
use crate::library::{Hook, HookEvent};

/// The exit status with which a hook refuses.
const REFUSES: u8 = 2;
const MAX_TEXT_CHARS: usize = 10_000;
const MAX_FAILURE_CHARS: usize = 300;

#[derive(Default)]
pub struct Outcome {
    pub refusals: Vec<String>,
    /// Why a hook wants the person asked.
    pub question: Option<String>,
    /// Why a hook wants the whole turn to end.
    pub halt: Option<String>,
    /// The call's input as a hook would have it, under Claude Code's names.
    pub rewritten: Option<Value>,
    /// This is for the model.
    pub context: Vec<String>,
    /// These are for the person.
    pub messages: Vec<String>,
    pub failures: Vec<String>,
}

fn text_in(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(|text| clip(text, MAX_TEXT_CHARS))
}

fn is_word(value: &Value, word: &str) -> bool {
    value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case(word))
}

impl Outcome {
    pub fn refusal(&self) -> Option<String> {
        (!self.refusals.is_empty()).then(|| self.refusals.join("\n"))
    }

    pub fn add(&mut self, hook: &Hook, result: Result<Option<Ended>>) {
        let failure = match result {
            Ok(None) => return,
            Ok(Some(Ended { code: 0, stdout, .. })) => match self.add_output(hook, &stdout) {
                Ok(()) => return,
                Err(error) => format!("its JSON is bad: {error}"),
            },
            Ok(Some(Ended { code: REFUSES, stderr, .. })) => return self.refuse(hook, &stderr.into()),
            Ok(Some(Ended { code, stderr, .. })) if stderr.is_empty() => format!("exit {code}"),
            // The cause is at the end of a traceback.
            Ok(Some(Ended { code, stderr, .. })) => {
                format!("exit {code}: {}", stderr.lines().last().unwrap_or_default())
            }
            Err(error) => format!("{error:#}"),
        };
        let failure = format!("{} failed: {}", describe(hook), clip(&failure, MAX_FAILURE_CHARS));
        if hook.fails_closed && !matches!(hook.event, HookEvent::Stop | HookEvent::SubagentStop) {
            self.refusals.push(failure.clone());
        }
        self.failures.push(failure);
    }

    fn refuse(&mut self, hook: &Hook, reason: &Value) {
        self.refusals.push(text_in(reason).unwrap_or_else(|| format!("{} gave no reason", describe(hook))));
    }

    /// It fails for what was meant as JSON, since that may have been a refusal.
    fn add_output(&mut self, hook: &Hook, stdout: &str) -> serde_json::Result<()> {
        // PowerShell, and Python with `utf-8-sig`, start with a byte order mark.
        let text = stdout.trim_start_matches('\u{feff}').trim_start();
        match serde_json::from_str::<Value>(text) {
            Ok(said) if said.is_object() => self.add_json(hook, &said),
            Err(error) if text.starts_with('{') && (text.ends_with('}') || error.is_eof()) => return Err(error),
            _ => self.add_plain_text(hook, text),
        }
        Ok(())
    }

    fn add_plain_text(&mut self, hook: &Hook, text: &str) {
        if matches!(hook.event, HookEvent::SessionStart | HookEvent::UserPromptSubmit | HookEvent::SubagentStart) {
            self.context.extend(text_in(&text.into()));
        }
    }

    /// `allow` and `approve` are read nowhere.
    fn add_json(&mut self, hook: &Hook, said: &Value) {
        let specific = &said["hookSpecificOutput"];
        self.messages.extend(text_in(&said["systemMessage"]));
        self.context.extend(text_in(&specific["additionalContext"]).or(text_in(&said["additionalContext"])));
        if said["continue"] == false || specific["decision"]["interrupt"] == true {
            self.halt = Some(text_in(&said["stopReason"]).unwrap_or_else(|| format!("{} said so", describe(hook))));
        }
        let reasons = [&specific["permissionDecisionReason"], &specific["decision"]["message"], &said["reason"]];
        let reason = reasons.into_iter().find(|reason| reason.is_string()).unwrap_or(&said["systemMessage"]);
        let decision = &specific["permissionDecision"];
        if is_word(&said["decision"], "block")
            || is_word(decision, "deny")
            || is_word(&specific["decision"]["behavior"], "deny")
        {
            self.refuse(hook, reason);
        } else if is_word(decision, "ask") {
            self.question = Some(format!("{} asks. {}", describe(hook), text_in(reason).unwrap_or_default()));
        }
        if specific["updatedInput"].is_object() {
            self.rewritten = Some(specific["updatedInput"].clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::library::hook_files::HookFile;

    fn after(stdout: &str) -> Outcome {
        let file = HookFile::parse("f", r#"{"UserPromptSubmit": [{"hooks": [{"command": "check"}]}]}"#).unwrap();
        let mut outcome = Outcome::default();
        outcome.add(&file.hooks[0], Ok(Some(Ended { code: 0, stdout: stdout.into(), stderr: String::new() })));
        outcome
    }

    #[test]
    fn a_refusal_counts_however_it_is_written_and_one_that_is_cut_short_is_a_failure() {
        let refusal = r#"{"decision": "block", "reason": "no"}"#;
        for stdout in [refusal.into(), format!("\u{feff}\r\n{refusal}"), refusal.replace("block", "Block")] {
            assert_eq!(after(&stdout).refusals, ["no"], "{stdout}");
        }
        let cut = after(&refusal[..refusal.len() - 3]);
        assert!(cut.failures[0].contains("its JSON is bad") && cut.context.is_empty());
        assert_eq!(after("{braces} may start a note").context, ["{braces} may start a note"]);
    }
}

//! `ask`: a question for the person, which waits in the same queue as approvals.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_log::event::{Answer, CallStatus, Question, ToolResult};

use super::{CallContext, Tool, ToolDefinition, clip, parse, schema};
use crate::safety::policy::Need;

pub(super) const ASK: ToolDefinition = ToolDefinition {
    name: "ask",
    description: "Ask the user something that only they can decide, and wait for the answer.",
    schema: schema::of::<Ask>,
    parse: parse::<Ask>,
    variant: None,
};

#[derive(Deserialize, JsonSchema)]
struct Ask {
    question: String,
    choices: Option<Vec<String>>,
}

impl Ask {
    /// A number stands for the choice at that place, unless it is a choice itself.
    fn choice_by_number(&self, reply: &str) -> Option<&String> {
        let choices = self.choices.as_ref()?;
        if choices.iter().any(|choice| choice == reply) {
            return None;
        }
        choices.get(reply.parse::<usize>().ok()?.checked_sub(1)?)
    }
}

#[async_trait]
impl Tool for Ask {
    fn subject(&self) -> String {
        self.question.clone()
    }

    async fn need(&self, _: &CallContext) -> Result<Need> {
        ensure!(!self.question.trim().is_empty(), "the question is empty");
        let subject = self.question.clone();
        let choices = Some(self.choices.clone().unwrap_or_default());
        Ok(Need::Answer(Question { action: "have an answer".into(), subject, choices, ..Question::default() }))
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        let Some(reply) = &context.open.reply else {
            let why =
                if context.open.answer == Some(Answer::NobodyToAsk) { "Nobody is there" } else { "The user declined" };
            let output = format!("{why} to answer. Use your own judgement, and say what you assumed.");
            return Ok(ToolResult { remark: "no answer".into(), ..ToolResult::new(CallStatus::Done, output) });
        };
        let reply = self.choice_by_number(reply.trim()).unwrap_or(reply);
        Ok(ToolResult {
            remark: clip(reply, 30),
            ..ToolResult::new(CallStatus::Done, format!("The user replied: {reply}"))
        })
    }
}

//! `ask`: a question for the person, which waits in the same queue as approvals.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use super::{Entry, Job, Tool, clip, parse};
use crate::event::{Answer, Ending, Question, ToolResult};
use crate::safety::policy::Need;

pub const ENTRY: Entry = Entry {
    name: "ask",
    description: "Ask the user something that only they can decide, and wait for the answer.",
    parameters: &[("question", "string", ""), ("choices?", r#"{"type": "array", "items": {"type": "string"}}"#, "")],
    parse: parse::<Ask>,
    variant: None,
};

#[derive(Deserialize)]
struct Ask {
    question: String,
    choices: Option<Vec<String>>,
}

#[async_trait]
impl Tool for Ask {
    fn subject(&self) -> String {
        self.question.clone()
    }

    async fn need(&self, _: &Job) -> Result<Need> {
        ensure!(!self.question.trim().is_empty(), "the question is empty");
        let (subject, choices) = (self.question.clone(), Some(self.choices.clone().unwrap_or_default()));
        Ok(Need::Answer(Question { action: "have an answer".into(), subject, choices, ..Question::default() }))
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        let Some(reply) = &job.open.reply else {
            let why =
                if job.open.answer == Some(Answer::NobodyToAsk) { "Nobody is there" } else { "The user declined" };
            let output = format!("{why} to answer. Use your own judgement, and say what you assumed.");
            return Ok(ToolResult { remark: "no answer".into(), ..ToolResult::new(Ending::Done, output) });
        };
        let numbered =
            reply.trim().parse::<usize>().ok().and_then(|number| self.choices.as_ref()?.get(number.checked_sub(1)?));
        let reply = numbered.filter(|_| !self.choices.iter().flatten().any(|it| it == reply.trim())).unwrap_or(reply);
        Ok(ToolResult {
            remark: clip(reply, 30),
            ..ToolResult::new(Ending::Done, format!("The user replied: {reply}"))
        })
    }
}

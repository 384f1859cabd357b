//! Putting an agent's request to the editor. It also waits in the workspace, and the first answer wins.

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SessionId, ToolCallUpdate, ToolCallUpdateFields,
};
use anyhow::Result;
use ws_api::EventId;
use ws_api::request::{AnswerRequest, ReplyToRequest, RequestView, Verdict};
use ws_client::{Paths, error_code};

use crate::{Editor, connect};

enum Answer {
    Verdict(Verdict),
    Words(String),
}

/// A button in the editor, and what pressing it tells the server.
struct Choice {
    option: PermissionOption,
    answer: Answer,
}

impl Choice {
    fn of_verdict(verdict: Verdict, label: &str, kind: PermissionOptionKind) -> Self {
        Self { option: PermissionOption::new(format!("{verdict:?}"), label, kind), answer: Answer::Verdict(verdict) }
    }
}

fn choices(request: &RequestView) -> Vec<Choice> {
    let mut choices = Vec::new();
    if let Some(suggested) = &request.choices {
        for (index, words) in suggested.iter().enumerate() {
            let option = PermissionOption::new((index + 1).to_string(), words, PermissionOptionKind::AllowOnce);
            choices.push(Choice { option, answer: Answer::Words(words.clone()) });
        }
    } else {
        choices.push(Choice::of_verdict(Verdict::Approve, "Allow", PermissionOptionKind::AllowOnce));
        if let Some(rule) = &request.rule {
            let label = format!("Always allow {rule}");
            choices.push(Choice::of_verdict(Verdict::Always, &label, PermissionOptionKind::AllowAlways));
        }
    }
    choices.push(Choice::of_verdict(Verdict::Deny, "Deny", PermissionOptionKind::RejectOnce));
    choices
}

/// The request in full, as a change to the tool call that it is about.
fn describe(request: &RequestView) -> ToolCallUpdate {
    let mut title = format!("{}: {}", request.action, request.subject);
    for push in &request.pushes {
        title += &format!("\n{}", push.description);
    }
    let diff = request.diff.as_ref().map(|diff| vec![format!("```diff\n{}```", diff.hunks).into()]);
    let call_id = request.item.map_or(request.id.to_string(), String::from);
    ToolCallUpdate::new(call_id, ToolCallUpdateFields::new().title(title).content(diff))
}

/// It returns at once, and the editor's answer is passed on when it comes.
pub fn ask(paths: &Paths, editor: &Editor, session: SessionId, request: RequestView) -> Result<()> {
    let choices = choices(&request);
    let options = choices.iter().map(|choice| choice.option.clone()).collect();
    let asking = editor.send_request(RequestPermissionRequest::new(session, describe(&request), options));
    let paths = paths.clone();
    editor.spawn(async move {
        if let Err(error) = pass_on(&paths, request.id, choices, asking.block_task().await).await {
            // Most often, someone has answered in the workspace first.
            tracing::debug!(request = %request.id, code = ?error_code(&error), "an editor's answer had no effect");
        }
        Ok(())
    })?;
    Ok(())
}

async fn pass_on(
    paths: &Paths,
    request: EventId,
    choices: Vec<Choice>,
    response: Result<RequestPermissionResponse, agent_client_protocol::Error>,
) -> Result<()> {
    let RequestPermissionOutcome::Selected(selected) = response?.outcome else { return Ok(()) };
    let Some(choice) = choices.into_iter().find(|choice| choice.option.option_id == selected.option_id) else {
        anyhow::bail!("the editor chose what was not offered");
    };
    let mut client = connect(paths).await?;
    match choice.answer {
        Answer::Verdict(verdict) => {
            client.call(AnswerRequest { request: Some(request), verdict, session: None }).await?;
        }
        Answer::Words(text) => {
            client.call(ReplyToRequest { request, text, session: None }).await?;
        }
    }
    Ok(())
}

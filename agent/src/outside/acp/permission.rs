//! An agent's request for permission, which joins the same queue as the own loop's.

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome, RequestPermissionResponse,
    SelectedPermissionOutcome,
};

use super::SHELL;
use crate::event::{Answer, Call, Diff, Question};
use crate::safety::policy::{Need, Policy, Push, Verdict};
use crate::settings::{Environment, Permissions};
use crate::{CallKey, Host, tools};

/// Its own rules have already found this worth asking, so only deny rules, accept-all and our sandbox can answer.
pub fn judge(policy: &Policy, call: &Call, diff: Option<Diff>, options: &[PermissionOption]) -> Verdict {
    let (subject, is_shell) = (tools::subject(call), call.name == SHELL);
    let is_contained = policy.confinement.is_some() && policy.settings.permissions != Permissions::Manual;
    let action = match policy.judge(Need::Run { command: subject.clone(), cwd: policy.place.cwd.clone() }) {
        refusal @ Verdict::Refuse(_) if is_shell => return refusal,
        Verdict::Ask(question) if is_shell => {
            let rule = lasting_option(options).filter(|_| question.pushes.iter().all(Push::is_routine));
            return Verdict::Ask(Question { rule, diff, ..question });
        }
        allowed @ Verdict::Allow(_) if is_shell && is_contained => return allowed,
        _ if policy.settings.permissions == Permissions::AcceptAll => return Verdict::Allow("accept-all".into()),
        _ if is_shell => "run a command".into(),
        _ if is_contained && is_held_by_the_sandbox(call, policy) => {
            return Verdict::Allow(format!("contained by {}", policy.settings.environment));
        }
        _ if diff.is_some() => "change a file".into(),
        _ => "use a tool".into(),
    };
    let details = Some(&call.arguments).filter(|json| !is_shell && diff.is_none() && json.len() > 2);
    let subject = details.map_or(subject.clone(), |json| format!("{subject}\n{json}"));
    Verdict::Ask(Question { action, subject, diff, rule: lasting_option(options), ..Question::default() })
}

fn is_held_by_the_sandbox(call: &Call, policy: &Policy) -> bool {
    let arguments: serde_json::Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let has = |names: [&str; 2]| names.iter().all(|name| arguments.get(name).is_some());
    match call.name.as_str() {
        "read" | "edit" | "search" | "move" | "think" => true,
        // A container has a network of its own.
        "fetch" => policy.settings.environment == Environment::Sandbox,
        // OpenCode asks apart for a path outside the project.
        _ => has(["directories", "patterns"]) || has(["filepath", "parentDir"]),
    }
}

fn lasting_option(options: &[PermissionOption]) -> Option<String> {
    options.iter().find(|option| option.kind == Kind::AllowAlways).map(|option| format!("its own “{}”", option.name))
}

/// Agents list their options in any order, and under any ids.
pub fn response(answer: Option<Answer>, options: &[PermissionOption]) -> RequestPermissionResponse {
    let kinds: &[Kind] = match answer {
        Some(Answer::Approved) if options.iter().all(|option| option.kind != Kind::AllowOnce) => &[Kind::AllowAlways],
        Some(Answer::Approved) => &[Kind::AllowOnce],
        Some(Answer::AlwaysApproved) => &[Kind::AllowAlways, Kind::AllowOnce],
        Some(Answer::Denied | Answer::NobodyToAsk) => &[Kind::RejectOnce],
        None => &[],
    };
    let option = kinds.iter().find_map(|kind| options.iter().find(|option| option.kind == *kind));
    RequestPermissionResponse::new(option.map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    }))
}

/// `None` when the turn ends first.
pub async fn answer(host: &dyn Host, call: CallKey) -> Option<Answer> {
    if host.ledger().borrow().call(call)?.answer.is_none() {
        tools::await_answer(host, call).await.ok()?;
    }
    host.ledger().borrow().call(call)?.answer
}

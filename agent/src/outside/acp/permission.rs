//! An agent's request for permission, which joins the same queue as the own loop's.

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as AgentKind, RequestPermissionOutcome, RequestPermissionResponse,
    SelectedPermissionOutcome,
};

use super::SHELL;
use super::calls::has_arguments;
use crate::Host;
use crate::safety::policy::{Need, Policy, Push, Verdict};
use crate::tools;
use ws_log::CallKey;
use ws_log::event::Answer;
use ws_log::event::Call;
use ws_log::event::Diff;
use ws_log::event::Question;
use ws_log::settings::Environment;
use ws_log::settings::Permissions;

/// Its own rules have already found this worth asking, so only deny rules, accept-all and our sandbox can answer.
pub fn judge(policy: &Policy, call: &Call, diff: Option<Diff>, options: &[PermissionOption]) -> Verdict {
    let mut subject = tools::subject(call);
    let is_contained = policy.confinement.is_some() && policy.settings.permissions != Permissions::Manual;
    let is_command = call.name == SHELL;
    if is_command {
        match policy.judge(Need::Run { command: subject.clone(), cwd: policy.place.cwd.clone() }) {
            refusal @ Verdict::Refuse(_) => return refusal,
            Verdict::Ask(question) => {
                let rule = if question.pushes.iter().all(Push::is_routine) { lasting_option(options) } else { None };
                return Verdict::Ask(Question { rule, diff, ..question });
            }
            allowed @ Verdict::Allow(_) if is_contained => return allowed,
            Verdict::Allow(_) => {}
        }
    }
    if policy.settings.permissions == Permissions::AcceptAll {
        return Verdict::Allow("accept-all".into());
    }
    let action = if is_command {
        "run a command"
    } else if is_contained && is_held_by_the_sandbox(call, policy) {
        return Verdict::Allow(format!("contained by {}", policy.settings.environment));
    } else if diff.is_some() {
        "change a file"
    } else {
        if has_arguments(call) {
            subject += &format!("\n{}", call.arguments);
        }
        "use a tool"
    };
    Verdict::Ask(Question {
        action: action.into(),
        subject,
        diff,
        rule: lasting_option(options),
        ..Question::default()
    })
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
    options
        .iter()
        .find(|option| option.kind == AgentKind::AllowAlways)
        .map(|option| format!("its own “{}”", option.name))
}

/// Agents list their options in any order, and under any ids.
pub fn response(answer: Option<Answer>, options: &[PermissionOption]) -> RequestPermissionResponse {
    let kinds: &[AgentKind] = match answer {
        Some(Answer::Approved) if options.iter().all(|option| option.kind != AgentKind::AllowOnce) => {
            &[AgentKind::AllowAlways]
        }
        Some(Answer::Approved) => &[AgentKind::AllowOnce],
        Some(Answer::AlwaysApproved) => &[AgentKind::AllowAlways, AgentKind::AllowOnce],
        Some(Answer::Denied | Answer::NobodyToAsk) => &[AgentKind::RejectOnce],
        None => &[],
    };
    let option = kinds.iter().find_map(|kind| options.iter().find(|option| option.kind == *kind));
    RequestPermissionResponse::new(match option {
        Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone())),
        None => RequestPermissionOutcome::Cancelled,
    })
}

/// Waits for the person's answer. Returns `None` when the turn ends first.
pub async fn answer(host: &dyn Host, call: CallKey) -> Option<Answer> {
    if host.ledger().borrow().call(call)?.answer.is_none() {
        tools::await_answer(host, call).await.ok()?;
    }
    host.ledger().borrow().call(call)?.answer
}

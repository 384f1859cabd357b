//! An agent's request for permission, which joins the same queue as the own agent's.

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as AgentKind, RequestPermissionOutcome, RequestPermissionResponse,
    SelectedPermissionOutcome,
};

use super::calls::has_arguments;
use super::{SHELL, readable};
use crate::Host;
use crate::safety::policy::{Need, Policy, Push, Verdict};
use crate::tools;
use ws_log::CallKey;
use ws_log::event::Answer;
use ws_log::event::Call;
use ws_log::event::Diff;
use ws_log::event::{Question, QuestionKind};
use ws_log::ledger::{Ledger, OpenCall};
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
            let arguments = serde_json::from_str(&call.arguments).unwrap_or_else(|_| call.arguments.clone().into());
            subject += &format!("\n{}", readable::fields(&arguments));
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

/// A wish to change mode, mostly with a plan. Its lasting options lead to looser modes, so a person picks one by name.
pub fn judge_mode_switch(policy: &Policy, call: &Call, plan: Option<String>, options: &[PermissionOption]) -> Verdict {
    let options = safest_first(options);
    let approval = options.iter().position(|option| option.kind == AgentKind::AllowOnce);
    let refusal = options.iter().position(|option| option.kind == AgentKind::RejectOnce);
    if policy.settings.permissions == Permissions::AcceptAll && approval.is_some() {
        return Verdict::Allow("accept-all".into());
    }
    Verdict::Ask(Question {
        action: if plan.is_some() { "carry out a plan" } else { "change its mode" }.into(),
        subject: plan.unwrap_or_else(|| tools::subject(call)),
        choices: Some(options.iter().map(|option| option.name.clone()).collect()),
        kind: QuestionKind::Plan { approval, refusal },
        ..Question::default()
    })
}

/// The first option is the one that a hasty person takes, so it is one that allows nothing lasting.
fn safest_first(options: &[PermissionOption]) -> Vec<&PermissionOption> {
    let mut sorted: Vec<_> = options.iter().collect();
    sorted.sort_by_key(|option| option.kind != AgentKind::AllowOnce);
    sorted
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
    selected(kinds.iter().find_map(|kind| options.iter().find(|option| option.kind == *kind)))
}

/// A plan's answer names one of the agent's own options.
pub fn response_to(open: &OpenCall, options: &[PermissionOption]) -> RequestPermissionResponse {
    let chosen =
        open.question.as_ref().zip(open.reply.as_ref()).and_then(|((_, question), reply)| question.find_choice(reply));
    match chosen.and_then(|place| safest_first(options).get(place).copied()) {
        Some(option) => selected(Some(option)),
        None => response(open.answer, options),
    }
}

fn selected(option: Option<&PermissionOption>) -> RequestPermissionResponse {
    RequestPermissionResponse::new(match option {
        Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone())),
        None => RequestPermissionOutcome::Cancelled,
    })
}

/// Waits until a call's question is answered or withdrawn, and gives the call. Returns `None` when the call ends first.
pub async fn settled(host: &dyn Host, call: CallKey) -> Option<OpenCall> {
    let mut ledger = host.ledger();
    let is_asking = |ledger: &Ledger| ledger.call(call).is_some_and(|open| open.open_question().is_some());
    let is_unattended = ledger.borrow().turn.as_ref().is_some_and(|turn| turn.unattended);
    if is_unattended && is_asking(&ledger.borrow()) {
        tools::await_answer(host, call).await.ok()?;
    }
    ledger.wait_for(|ledger| !is_asking(ledger)).await.ok()?.call(call).cloned()
}

//! The way of one call: its turn, its verdict, a person's answer, and its result.

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use ws_log::CallKey;
use ws_log::event::{Answer, CallStatus, Event, Question, ToolResult};
use ws_log::ledger::OpenCall;

use super::{CallContext, Tool, parse_call};
use crate::host::{Host, Writing, notice};
use crate::safety::policy::{Need, Verdict};

/// Takes every open call to its result. Fails only when the log cannot be written.
///
/// Calls run one after another, except that none waits for a call that runs alongside.
pub async fn run_open_calls(host: &dyn Host) -> Result<()> {
    let keys: Vec<CallKey> = host.ledger().borrow().calls().iter().map(|open| open.key).collect();
    let mut running = FuturesUnordered::new();
    for key in keys {
        let tool = {
            let ledger = host.ledger();
            let ledger = ledger.borrow();
            parse_call(&ledger.call(key).context("the call is not open")?.call, &ledger.role)
        };
        let runs_alongside = tool.as_ref().is_ok_and(|tool| tool.runs_alongside());
        running.push(async move { finish(host, key, tool).await.map(|()| key) });
        if !runs_alongside {
            while let Some(finished) = running.try_next().await? {
                if finished == key {
                    break;
                }
            }
        }
        // Some tools never wait, and thousands of those would hold up the server's one thread.
        tokio::task::coop::consume_budget().await;
    }
    while running.try_next().await?.is_some() {}
    Ok(())
}

pub(super) async fn finish(host: &dyn Host, call: CallKey, tool: Result<Box<dyn Tool>>) -> Result<()> {
    let result = match tool {
        Ok(tool) => attempt(host, call, &*tool).await,
        Err(error) => Err(error),
    };
    let result = result.unwrap_or_else(|error| ToolResult::new(CallStatus::Failed, format!("Error: {error:#}")));
    host.record(Event::ToolFinished { call, result })
}

/// What the policy's verdict and a person's answer come to together.
#[expect(clippy::large_enum_variant, reason = "one lives on the stack for a moment")]
enum Decision {
    Run {
        why: String,
    },
    Deny {
        why: String,
    },
    Ask(Question),
    /// The question has been asked, and has no answer yet.
    Wait,
}

fn decide(verdict: Verdict, open: &OpenCall) -> Decision {
    let asked = open.question.as_ref().map(|(_, question)| question);
    let is_in_words = asked.is_some_and(|question| question.choices.is_some());
    match (verdict, open.answer) {
        (Verdict::Refuse(why), _) => Decision::Deny { why },
        (_, Some(_)) if is_in_words => Decision::Run { why: "answered".into() },
        (_, Some(Answer::Denied)) => Decision::Deny { why: "the user said no".into() },
        (_, Some(Answer::NobodyToAsk)) => {
            Decision::Deny { why: "this needs approval, and a headless run has nobody to ask".into() }
        }
        // An approval covers only what was shown.
        (Verdict::Ask(question), Some(_)) if asked != Some(&question) => Decision::Ask(question),
        (_, Some(Answer::Approved | Answer::AlwaysApproved)) => Decision::Run { why: "approved".into() },
        (_, None) if asked.is_some() => Decision::Wait,
        (Verdict::Allow(why), None) => Decision::Run { why },
        (Verdict::Ask(question), None) => Decision::Ask(question),
    }
}

/// A call is judged again after a wait, since the settings and the files may have changed meanwhile.
async fn attempt(host: &dyn Host, call: CallKey, tool: &dyn Tool) -> Result<ToolResult> {
    loop {
        let open = host.ledger().borrow().call(call).context("the call is not open")?.clone();
        let policy = match tool.folder_of() {
            Some(agent) => host.policy_at(agent).await?,
            None => host.policy().await?,
        };
        let mut context = CallContext { host, open, policy, judged_paths: None };
        if context.open.started && !tool.is_resumable() {
            host.end_writing(Some(call), tool.folder_of()).await;
            let output = "Outcome unknown: ws restarted while this ran. Check before you repeat it.";
            return Ok(ToolResult::new(CallStatus::Unknown, output));
        }
        // A call that has a sub-agent or a terminal was judged before a restart, and only waits for that again.
        if context.open.agent.is_some() {
            return tool.run(&context).await;
        }
        if context.open.terminal.is_some() {
            let result = tool.run(&context).await;
            return end_writing(&context, tool, result).await;
        }

        let need = tool.need(&context).await?;
        let writing = writing_for(&context, tool, &need);
        context.judged_paths = Some(need.paths());
        let mut verdict = context.policy.judge(need);
        // The question has to compare equal to the one that was stored, which is masked.
        if let Verdict::Ask(question) = &mut verdict {
            host.mask()?.apply(question)?;
        }
        match decide(verdict, &context.open) {
            Decision::Run { why } => return start(&context, tool, writing, why).await,
            Decision::Deny { why } => {
                let output = format!("Denied: {why}. Do not try to get around it.");
                return Ok(ToolResult { remark: why, ..ToolResult::new(CallStatus::Denied, output) });
            }
            Decision::Ask(question) => host.record(Event::Asked { call, question })?,
            Decision::Wait => {}
        }
        await_answer(host, call).await?;
    }
}

/// Returns `None` for a call that changes no files.
fn writing_for(context: &CallContext, tool: &dyn Tool, need: &Need) -> Option<Writing> {
    if !need.may_write() && !tool.waits_on_command() {
        return None;
    }
    let files = match need {
        Need::Write(_) => Some(need.paths().iter().map(|path| context.policy.on_host(path)).collect()),
        _ => None,
    };
    let is_approved = context.open.answer.is_some();
    Some(Writing { call: Some(context.open.key), files, folder_of: tool.folder_of(), is_approved })
}

async fn start(
    context: &CallContext<'_>,
    tool: &dyn Tool,
    writing: Option<Writing>,
    why: String,
) -> Result<ToolResult> {
    tell_instructions(context)?;
    let may_write = writing.is_some();
    if let Some(writing) = writing {
        context.host.begin_writing(writing).await?;
    }
    let result = match context.host.record(Event::ToolStarted { call: context.open.key, why }) {
        Ok(()) => tool.run(context).await,
        Err(error) => Err(error),
    };
    if may_write { end_writing(context, tool, result).await } else { result }
}

/// This comes before the result is stored, so that what a person does once they see it is not taken for the agent's.
async fn end_writing(context: &CallContext<'_>, tool: &dyn Tool, result: Result<ToolResult>) -> Result<ToolResult> {
    let notes = context.host.end_writing(Some(context.open.key), tool.folder_of()).await;
    let mut result = result?;
    for note in notes {
        result.output += &format!("\n[{note}]");
    }
    Ok(result)
}

/// A subfolder's instructions go to the model when it first touches something in there.
fn tell_instructions(context: &CallContext) -> Result<()> {
    let host = context.host;
    let place = &context.policy.place;
    let Some(root) = &place.project else { return Ok(()) };
    let folders: Vec<_> = context.judged_paths.iter().flatten().flat_map(|path| path.ancestors()).collect();
    for folder in folders.into_iter().rev() {
        // The system prompt has those of the agent's own folder and of all above it.
        let is_subfolder = folder.starts_with(root) && !place.cwd.starts_with(folder);
        if !is_subfolder || host.ledger().borrow().instructed.contains(folder) || !folder.is_dir() {
            continue;
        }
        let instructions = host.library()?.instructions_in(folder);
        for problem in instructions.problems {
            notice(host, problem)?;
        }
        if !instructions.text.is_empty() {
            host.record(Event::Instructed { path: folder.into(), text: instructions.text.trim().into() })?;
        }
    }
    Ok(())
}

/// Returns once the call's question is settled, which in a headless run is at once.
pub async fn await_answer(host: &dyn Host, call: CallKey) -> Result<()> {
    let mut ledger = host.ledger();
    if ledger.borrow().turn.as_ref().is_some_and(|turn| turn.unattended) {
        host.record(Event::Answered { call, answer: Answer::NobodyToAsk, by: String::new() })?;
    }
    ledger.wait_for(|ledger| ledger.call(call).is_none_or(|open| open.answer.is_some())).await?;
    Ok(())
}

//! The way of one call: its turn, its verdict, a person's answer, and its result.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;

use super::{Job, Tool, understand};
use crate::event::{Answer, Ending, Event, ToolResult};
use crate::ledger::Ledger;
use crate::safety::policy::{Need, Verdict};
use crate::turn::request::notice;
use crate::{CallKey, Host, Writing};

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
            understand(&ledger.call(key).context("the call is not open")?.call, &ledger.role)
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
    let result = async { attempt(host, call, &*tool?).await }.await;
    let result = result.unwrap_or_else(|error| ToolResult::new(Ending::Failed, format!("Error: {error:#}")));
    host.record(Event::ToolFinished { call, result })
}

/// A call is judged again after a wait, since the settings and the files may have changed meanwhile.
async fn attempt(host: &dyn Host, call: CallKey, tool: &dyn Tool) -> Result<ToolResult> {
    let denied = |why: &str| {
        Ok(ToolResult {
            remark: why.into(),
            ..ToolResult::new(Ending::Denied, format!("Denied: {why}. Do not try to get around it."))
        })
    };
    loop {
        let open = host.ledger().borrow().call(call).context("the call is not open")?.clone();
        let policy = tool.folder_of().map_or_else(|| host.policy(), |agent| host.policy_at(agent)).await?;
        let job = Job { host, open, policy, judged_paths: OnceLock::new() };
        if job.open.started && !tool.is_resumable() {
            let output = "Outcome unknown: ws restarted while this ran. Check before you repeat it.";
            host.end_writing(Some(call), tool.folder_of()).await;
            return Ok(ToolResult::new(Ending::Unknown, output));
        }
        if job.open.agent.is_some() {
            return tool.run(&job).await;
        }
        if job.open.terminal.is_some() {
            return end_writing(&job, tool, tool.run(&job).await).await;
        }
        let need = tool.need(&job).await?;
        let paths = job.judged_paths.get_or_init(|| need.paths());
        let may_write = need.may_write() || tool.waits_on_command();
        let files = matches!(need, Need::Write(_)).then(|| paths.iter().map(|it| job.policy.on_host(it)).collect());
        let asked = job.open.question.as_ref().map(|(_, question)| question);
        let is_in_words = asked.is_some_and(|question| question.choices.is_some());
        let mut verdict = job.policy.judge(need);
        // It has to compare equal to the one that was stored.
        if let Verdict::Ask(question) = &mut verdict {
            host.mask()?.apply(question)?;
        }
        let why = match (verdict, job.open.answer) {
            (Verdict::Refuse(why), _) => return denied(&why),
            (_, Some(_)) if is_in_words => "answered".into(),
            (_, Some(Answer::Denied)) => return denied("the user said no"),
            (_, Some(Answer::NobodyToAsk)) => {
                return denied("this needs approval, and a headless run has nobody to ask");
            }
            (Verdict::Allow(_), Some(Answer::Approved | Answer::AlwaysApproved)) => "approved".into(),
            (Verdict::Ask(question), Some(Answer::Approved | Answer::AlwaysApproved)) if asked == Some(&question) => {
                "approved".into()
            }
            (Verdict::Allow(why), None) if asked.is_none() => why,
            (verdict, answer) => {
                if let Verdict::Ask(question) = verdict
                    && (asked.is_none() || answer.is_some())
                {
                    host.record(Event::Asked { call, question })?;
                }
                await_answer(host, call).await?;
                continue;
            }
        };
        tell_instructions(&job, paths)?;
        if may_write {
            let is_approved = job.open.answer.is_some();
            host.begin_writing(Writing { call: Some(call), files, folder_of: tool.folder_of(), is_approved }).await?;
        }
        let result = match host.record(Event::ToolStarted { call, why }) {
            Ok(()) => tool.run(&job).await,
            Err(error) => Err(error),
        };
        return if may_write { end_writing(&job, tool, result).await } else { result };
    }
}

/// This comes before the result is stored, so that what a person does once they see it is not taken for the agent's.
async fn end_writing(job: &Job<'_>, tool: &dyn Tool, result: Result<ToolResult>) -> Result<ToolResult> {
    let notes = job.host.end_writing(Some(job.open.key), tool.folder_of()).await;
    let mut result = result?;
    for note in notes {
        result.output += &format!("\n[{note}]");
    }
    Ok(result)
}

/// A subfolder's instructions go to the model when it first touches something in there.
fn tell_instructions(Job { host, policy, .. }: &Job, paths: &[PathBuf]) -> Result<()> {
    let Some(root) = &policy.place.project else { return Ok(()) };
    let is_new = |folder: &&Path| {
        folder.starts_with(root)
            && !policy.place.cwd.starts_with(folder)
            && !host.ledger().borrow().instructed.contains(*folder)
    };
    let folders: Vec<_> = paths.iter().flat_map(|path| path.ancestors()).collect();
    for folder in folders.into_iter().rev().filter(is_new).filter(|folder| folder.is_dir()) {
        let own = host.library()?.instructions_in(folder);
        own.problems.into_iter().try_for_each(|problem| notice(*host, problem))?;
        if !own.text.is_empty() {
            host.record(Event::Instructed { path: folder.into(), text: own.text.trim().into() })?;
        }
    }
    Ok(())
}

pub async fn await_answer(host: &dyn Host, call: CallKey) -> Result<()> {
    let is_open = |ledger: &Ledger| ledger.call(call).is_some_and(|open| open.answer.is_none());
    let mut ledger = host.ledger();
    if ledger.borrow().turn.as_ref().is_some_and(|turn| turn.unattended) {
        host.record(Event::Answered { call, answer: Answer::NobodyToAsk, by: String::new() })?;
    }
    ledger.wait_for(|ledger| !is_open(ledger)).await?;
    Ok(())
}

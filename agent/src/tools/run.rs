//! The way of one call: its turn, its hooks, its verdict, a person's answer, and its result.

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use ws_log::event::{Answer, CallStatus, Event, Question, ToolResult};
use ws_log::ledger::OpenCall;
use ws_log::{CallKey, clip, hook};

use super::{CallContext, Tool, parse_call};
use crate::hooks::{HookedCall, Hooks};
use crate::host::{Host, Writing, notice};
use crate::library::ScopedRule;
use crate::safety::policy::{Need, Verdict};

const MAX_TOLD_CHARS: usize = 2000;

/// Takes every open call to its result. Fails only when the log cannot be written.
///
/// Calls run one after another, except that none waits for a call that runs alongside.
pub async fn run_open_calls(host: &dyn Host, hooks: &Hooks, rules: &[ScopedRule]) -> Result<()> {
    let keys: Vec<CallKey> = host.ledger().borrow().calls().iter().map(|open| open.key).collect();
    let mut running = FuturesUnordered::new();
    for key in keys {
        let tool = {
            let ledger = host.ledger();
            let ledger = ledger.borrow();
            if ledger.turn.as_ref().is_some_and(|turn| turn.halt.is_some()) {
                break;
            }
            parse_call(&ledger.call(key).context("the call is not open")?.call, &ledger.role)
        };
        let runs_alongside = tool.as_ref().is_ok_and(|tool| tool.runs_alongside());
        running.push(async move { Caller { host, hooks, rules }.finish(key, tool).await.map(|()| key) });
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

/// Takes a call that is none of a model's to its result.
pub(super) async fn finish(host: &dyn Host, call: CallKey, tool: Result<Box<dyn Tool>>) -> Result<()> {
    Caller { host, hooks: &Hooks::default(), rules: &[] }.finish(call, tool).await
}

/// An agent that makes calls, with what its turn began with.
#[derive(Clone, Copy)]
struct Caller<'a> {
    host: &'a dyn Host,
    hooks: &'a Hooks,
    rules: &'a [ScopedRule],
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

fn denied(why: String) -> ToolResult {
    let output = format!("Denied: {}. Do not try to get around it.", why.trim_end_matches('.'));
    ToolResult { remark: why, ..ToolResult::new(CallStatus::Denied, output) }
}

fn refused_by_hook(reason: &str) -> ToolResult {
    // A hook's reason often says what to do instead.
    let remark = format!("a hook refused: {}", reason.lines().next().unwrap_or_default());
    ToolResult { remark, ..ToolResult::new(CallStatus::Denied, format!("Denied by a hook: {reason}")) }
}

impl Caller<'_> {
    async fn finish(self, call: CallKey, tool: Result<Box<dyn Tool>>) -> Result<()> {
        let result = match tool {
            Ok(tool) => self.attempt(call, tool).await,
            Err(error) => Err(error),
        };
        let result = result.unwrap_or_else(|error| ToolResult::new(CallStatus::Failed, format!("Error: {error:#}")));
        self.host.record(Event::ToolFinished { call, result })
    }

    /// A call is judged again after a wait or a hook, since the settings and the files may have changed meanwhile.
    async fn attempt(self, call: CallKey, mut tool: Box<dyn Tool>) -> Result<ToolResult> {
        let Self { host, hooks, .. } = self;
        let mut owes_hooks = hooks.has_any_before_calls();
        let mut hooks_question = None;
        loop {
            let open = host.ledger().borrow().call(call).context("the call is not open")?.clone();
            let policy = match tool.folder_of() {
                Some(agent) => host.policy_at(agent).await?,
                None => host.policy().await?,
            };
            let mut context = CallContext { host, open, policy, judged_paths: None };
            if let Some(result) = resume(&context, &*tool).await? {
                return Ok(result);
            }
            let need = tool.need(&context).await?;
            context.judged_paths = Some(need.paths());
            let mut verdict = context.policy.judge(need.clone());
            let hooked = HookedCall { open: &context.open, need: &need, policy: &context.policy };

            // A call that was asked about or started before a restart has been through its hooks.
            owes_hooks &= context.open.question.is_none() && !context.open.started;
            if owes_hooks && !matches!(verdict, Verdict::Refuse(_)) {
                owes_hooks = false;
                let wishes = hooks.before_call(host, hooked).await?;
                if let Some(reason) = wishes.refusal {
                    return Ok(refused_by_hook(&reason));
                }
                hooks_question = wishes.question;
                if let Some(now) = wishes.rewritten {
                    tool = parse_call(&now, &host.ledger().borrow().role).context("a hook changed the call")?;
                    let text =
                        format!("A hook changed your {} call to {}", now.name, clip(&now.arguments, MAX_TOLD_CHARS));
                    host.record(Event::CallAmended { call, now })?;
                    host.record(Event::Hook(hook::Event::AddedContext { text }))?;
                }
                continue;
            }
            if let (Verdict::Allow(_), Some(why)) = (&verdict, &hooks_question) {
                verdict = Verdict::Ask(need.question(why.trim()));
            }
            // The question has to compare equal to the one that was stored, which is masked.
            if let Verdict::Ask(question) = &mut verdict {
                host.mask()?.apply(question)?;
            }
            match decide(verdict, &context.open) {
                Decision::Run { why } => return self.start(&context, &*tool, &need, why).await,
                Decision::Deny { why } => return Ok(denied(why)),
                Decision::Ask(question) => {
                    host.record(Event::Asked { call, question })?;
                    if let Some(reason) = self.refusal_while_asking(hooked).await? {
                        return Ok(refused_by_hook(&reason));
                    }
                }
                Decision::Wait => {}
            }
            await_answer(host, call).await?;
        }
    }

    /// The request is in the queue meanwhile, so a slow hook keeps nobody from answering it.
    async fn refusal_while_asking(self, call: HookedCall<'_>) -> Result<Option<String>> {
        if !self.hooks.has_any_for_calls() {
            return Ok(None);
        }
        let mut ledger = self.host.ledger();
        let answered = ledger.wait_for(|ledger| ledger.call(call.open.key).is_none_or(|open| open.answer.is_some()));
        tokio::select! {
            refusal = self.hooks.on_request(self.host, call) => refusal,
            _ = async { answered.await.is_ok() } => Ok(None),
        }
    }

    async fn start(self, context: &CallContext<'_>, tool: &dyn Tool, need: &Need, why: String) -> Result<ToolResult> {
        let host = self.host;
        tell_instructions(context)?;
        tell_rules(context, self.rules)?;
        let writing = writing_for(context, tool, need);
        let may_write = writing.is_some();
        if let Some(writing) = writing {
            host.begin_writing(writing).await?;
        }
        let result = match host.record(Event::ToolStarted { call: context.open.key, why }) {
            Ok(()) => tool.run(context).await,
            Err(error) => Err(error),
        };
        let mut result = if may_write { end_writing(context, tool, result).await } else { result }?;
        if self.hooks.has_any_for_calls() {
            let hooked = HookedCall { open: &context.open, need, policy: &context.policy };
            // The call has been made, and its result must not be lost.
            if let Err(error) = self.hooks.after_call(host, hooked, &mut result).await {
                notice(host, format!("The PostToolUse hooks did not run: {error:#}"))?;
            }
        }
        Ok(result)
    }
}

/// Gives the result of a call that had begun before a restart, unless it can simply be made again.
async fn resume(context: &CallContext<'_>, tool: &dyn Tool) -> Result<Option<ToolResult>> {
    let open = &context.open;
    if open.started && !tool.is_resumable() {
        context.host.end_writing(Some(open.key), tool.folder_of()).await;
        let output = "Outcome unknown: ws restarted while this ran. Check before you repeat it.";
        return Ok(Some(ToolResult::new(CallStatus::Unknown, output)));
    }
    // A call that has a sub-agent or a terminal has been judged, and only waits for that again.
    if open.agent.is_some() {
        return tool.run(context).await.map(Some);
    }
    if open.terminal.is_some() {
        let result = tool.run(context).await;
        return end_writing(context, tool, result).await.map(Some);
    }
    Ok(None)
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

/// A rule about some paths goes to the model when it first touches one of them.
fn tell_rules(context: &CallContext, rules: &[ScopedRule]) -> Result<()> {
    let Some(root) = &context.policy.place.project else { return Ok(()) };
    for rule in rules {
        let is_touched = context.judged_paths.iter().flatten().any(|path| rule.is_about(path, root));
        if is_touched && !context.host.ledger().borrow().instructed.contains(&rule.file) {
            context.host.record(Event::Instructed { path: rule.file.clone(), text: rule.text.clone() })?;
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

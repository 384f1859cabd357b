//! One turn of the own agent: ask the model, run its calls, and go on until it answers.

mod compaction;
mod news;
mod prompt;
pub mod request;

use anyhow::{Context as _, Result, bail, ensure};
use ws_log::event::{AgentKind, Answer, CallStatus, Event, Outcome, Purpose, Question, Stop, ToolResult};
use ws_log::ledger::{Ledger, Turn};

use self::request::Conversation;
use crate::files::blocking;
use crate::hooks::{EndReason, Hooks, Identity};
use crate::host::{Host, Writing};
use crate::library::{HookEvent, ScopedRule};
use crate::outside::acp;
use crate::{tools, workflow};

const STOP_AT_REPEATS: u32 = 5;

/// Carries the open turn on from wherever the log stands. The caller records its end.
pub async fn run(host: &dyn Host, identity: Identity) -> Result<()> {
    let kind = host.ledger().borrow().kind.clone();
    match kind {
        AgentKind::Workflow => workflow::run(host).await,
        AgentKind::Own => {
            let library = host.library()?;
            let loading = Hooks::load(host, identity, &HookEvent::ALL);
            let (hooks, rules) = tokio::try_join!(loading, blocking(move || Ok(library.scoped_rules())))?;
            hooks.start_turn(host).await?;
            let worked = take_steps(host, &hooks, &rules).await;
            if open_turn(host)?.unattended && host.ledger().borrow().queue.is_empty() {
                hooks.end_session(host, EndReason::Other).await?;
            }
            worked
        }
        // An outside agent has hooks and rules of its own.
        _ => take_steps(host, &Hooks::default(), &[]).await,
    }
}

async fn take_steps(host: &dyn Host, hooks: &Hooks, rules: &[ScopedRule]) -> Result<()> {
    let mut conversation = Conversation::new(host);
    loop {
        match next_step(host)? {
            Step::Compact { focus } => conversation.compact_as_asked(hooks, &focus).await?,
            Step::Check { command } => run_check(host, command).await?,
            Step::HandOver => {
                stay_within_limits(host).await?;
                acp::hand_over(host).await?;
            }
            Step::AskModel => {
                let _reservation = reserve_request(host).await?;
                conversation.ask_model(hooks).await?;
            }
            Step::RunCalls => tools::run_open_calls(host, hooks, rules).await?,
            Step::End if hooks.keep_working(host).await? => {}
            Step::End => return Ok(()),
        }
    }
}

/// What a turn does next.
enum Step {
    Compact {
        focus: String,
    },
    Check {
        command: String,
    },
    /// An outside agent takes the turn on.
    HandOver,
    AskModel,
    RunCalls,
    End,
}

/// Fails when the turn cannot go on.
fn next_step(host: &dyn Host) -> Result<Step> {
    let ledger = host.ledger();
    let ledger = ledger.borrow();
    let turn = ledger.turn.as_ref().context("no turn is open")?;
    if let Some(reason) = &turn.halt {
        bail!("stopped by a hook: {reason}");
    }
    if let Some(focus) = &turn.compaction
        && turn.calls.is_empty()
    {
        return Ok(Step::Compact { focus: focus.clone() });
    }
    if let Some(stop) = turn.final_stop {
        ensure!(stop != Stop::OutputLimit, "the reply was cut off at the model's output limit");
        ensure!(stop != Stop::Refused, "the model refused to go on");
        return Ok(match ledger.objective() {
            Some(command) if !turn.has_passed => Step::Check { command: command.into() },
            _ => Step::End,
        });
    }
    if ledger.kind.is_outside() {
        return Ok(Step::HandOver);
    }
    let Some(first) = turn.calls.iter().next() else { return Ok(Step::AskModel) };
    if turn.repeats >= STOP_AT_REPEATS {
        bail!("stopped: the model repeated the same {} call {} times", first.call.name, turn.repeats);
    }
    Ok(Step::RunCalls)
}

fn open_turn(host: &dyn Host) -> Result<Turn> {
    host.ledger().borrow().turn.clone().context("no turn is open")
}

/// The check runs where the agent's own commands do, since it runs the agent's code.
async fn run_check(host: &dyn Host, command: String) -> Result<()> {
    let id = match open_turn(host)?.check {
        Some(id) => id,
        None => {
            let policy = host.policy().await?;
            host.begin_writing(Writing::default()).await?;
            host.start_command(Purpose::Check, &command, &policy.place.cwd, Some(&policy)).await?
        }
    };
    let (terminal, _) = host.terminal(id)?;
    let (exit, output) = tools::report::outcome(&terminal).await?;
    host.end_writing(None, None).await;
    host.record(Event::Checked { terminal: id, command, exit, output })
}

/// The request counts as open until the result is dropped.
async fn reserve_request(host: &dyn Host) -> Result<Box<dyn Send>> {
    loop {
        stay_within_limits(host).await?;
        if let Some(reservation) = host.reserve_request().await? {
            return Ok(reservation);
        }
    }
}

/// Past a limit, the work pauses until a person says whether it may spend as much again.
async fn stay_within_limits(host: &dyn Host) -> Result<()> {
    let turn = open_turn(host)?;
    let limit = match turn.pause {
        Some((_, question)) => question.subject,
        None if host.ledger().borrow().outside.handed.is_some() => return Ok(()),
        None => {
            let Some(limit) = host.limit_reached()? else { return Ok(()) };
            let question =
                Question { action: "go on past a limit".into(), subject: limit.clone(), ..Question::default() };
            host.record(Event::Paused { question })?;
            limit
        }
    };
    if turn.unattended {
        host.record(Event::Unpaused { answer: Answer::NobodyToAsk, by: String::new() })?;
    }
    host.ledger().wait_for(|ledger| ledger.turn.as_ref().is_none_or(|turn| turn.pause.is_none())).await?;
    let may_go_on = host.ledger().borrow().turn.as_ref().is_some_and(|turn| !turn.is_out_of_budget);
    ensure!(may_go_on, "stopped at a limit: {limit}");
    Ok(())
}

/// The events that end the open turn, with a result for each call that lacks one.
pub fn closing(ledger: &Ledger, outcome: Outcome) -> Vec<Event> {
    let mut events = Vec::new();
    for open in ledger.calls().iter() {
        let result = if !open.started {
            ToolResult::new(CallStatus::NotRun, "Not run: the turn ended first.")
        } else if outcome == Outcome::Interrupted {
            ToolResult::new(CallStatus::Interrupted, "Interrupted by the user.")
        } else {
            ToolResult::new(CallStatus::Unknown, "Outcome unknown: the turn failed while this ran.")
        };
        events.push(Event::ToolFinished { call: open.key, result });
    }
    events.push(Event::TurnEnded { outcome });
    events
}

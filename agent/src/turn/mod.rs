//! One turn of the own loop: ask the model, run its calls, and go on until it answers.

mod compaction;
pub(crate) mod host;
pub(crate) mod prompt;
pub mod request;

use anyhow::{Context as _, Result, bail};

use crate::event::{Answer, Ending, Event, Kind, Outcome, Purpose, Question, Stop, ToolResult};
use crate::ledger::{Ledger, Turn};
use crate::outside::acp;
use crate::settings::Mode;
use crate::turn::request::Conversation;
use crate::{Host, Writing, tools, workflow};

const STOP_AT_REPEATS: u32 = 5;

/// Carries the open turn on from wherever the log stands. The caller records its end.
pub async fn run(host: &dyn Host) -> Result<()> {
    if host.ledger().borrow().kind == Kind::Workflow {
        return workflow::run(host).await;
    }
    let (mut conversation, is_outside) = (Conversation::new(host), host.ledger().borrow().kind.is_outside());
    loop {
        let (turn, check) = {
            let ledger = host.ledger();
            let Ledger { turn, settings, parent, .. } = &*ledger.borrow();
            let check = settings.check.clone().filter(|_| settings.mode == Mode::Objective && parent.is_none());
            (turn.clone().context("no turn is open")?, check)
        };
        match (turn.final_stop, check) {
            _ if turn.compaction.is_some() && turn.calls.is_empty() => {
                conversation.compact_as_asked(&turn.compaction.unwrap_or_default()).await?
            }
            (Some(Stop::OutputLimit), _) => bail!("the reply was cut off at the model's output limit"),
            (Some(Stop::Refused), _) => bail!("the model refused to go on"),
            (Some(_), Some(command)) if !turn.has_passed => run_check(host, &turn, command).await?,
            (Some(_), _) => return Ok(()),
            (None, _) if is_outside => {
                stay_within_limits(host, &turn).await?;
                acp::hand_over(host).await?;
            }
            (None, _) if turn.calls.is_empty() => {
                let _reserved = loop {
                    let turn = host.ledger().borrow().turn.clone().context("no turn is open")?;
                    stay_within_limits(host, &turn).await?;
                    if let Some(reserved) = host.reserve_request().await? {
                        break reserved;
                    }
                };
                conversation.ask_model().await?;
            }
            (None, _) if turn.repeats >= STOP_AT_REPEATS => {
                let name = turn.calls.iter().next().map_or("", |open| &open.call.name);
                bail!("stopped: the model repeated the same {name} call {} times", turn.repeats)
            }
            (None, _) => tools::run_open_calls(host).await?,
        }
    }
}

/// The check runs where the agent's own commands do, since it runs the agent's code.
async fn run_check(host: &dyn Host, turn: &Turn, command: String) -> Result<()> {
    let terminal = match turn.check {
        Some(terminal) => terminal,
        None => {
            let policy = host.policy().await?;
            host.begin_writing(Writing { ..Writing::default() }).await?;
            host.start_command(Purpose::Check, &command, &policy.place.cwd, Some(&policy)).await?
        }
    };
    let (exit, output) = tools::outcome(&host.terminal(terminal)?.0).await?;
    host.end_writing(None, None).await;
    host.record(Event::Checked { terminal, command, exit, output })
}

/// Past a limit, the work pauses until a person says whether it may spend as much again.
async fn stay_within_limits(host: &dyn Host, turn: &Turn) -> Result<()> {
    let subject = match &turn.pause {
        Some((_, question)) => question.subject.clone(),
        None if host.ledger().borrow().outside.handed.is_some() => return Ok(()),
        None => {
            let Some(subject) = host.limit_reached()? else { return Ok(()) };
            let question =
                Question { action: "go on past a limit".into(), subject: subject.clone(), ..Question::default() };
            host.record(Event::Paused { question })?;
            subject
        }
    };
    if turn.unattended {
        host.record(Event::Unpaused { answer: Answer::NobodyToAsk, by: String::new() })?;
    }
    host.ledger().wait_for(|ledger| ledger.turn.as_ref().is_none_or(|turn| turn.pause.is_none())).await?;
    anyhow::ensure!(
        host.ledger().borrow().turn.as_ref().is_some_and(|turn| !turn.is_out_of_budget),
        "stopped at a limit: {subject}"
    );
    Ok(())
}

/// The events that move everything queued into the conversation.
pub fn prompts(ledger: &Ledger) -> Vec<Event> {
    ledger.queue.iter().map(|message| Event::Prompt { queued: message.id, text: message.text.clone() }).collect()
}

/// The events that end the open turn, with a result for each call that lacks one.
pub fn closing(ledger: &Ledger, outcome: Outcome) -> Vec<Event> {
    let result = |started: bool| match (&outcome, started) {
        (_, false) => ToolResult::new(Ending::NotRun, "Not run: the turn ended first."),
        (Outcome::Interrupted, true) => ToolResult::new(Ending::Interrupted, "Interrupted by the user."),
        (_, true) => ToolResult::new(Ending::Unknown, "Outcome unknown: the turn failed while this ran."),
    };
    let results =
        ledger.calls().iter().map(|open| Event::ToolFinished { call: open.key, result: result(open.started) });
    let mut events: Vec<_> = results.collect();
    events.push(Event::TurnEnded { outcome });
    events
}

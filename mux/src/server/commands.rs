//! The `/commands` that act on a session, and so work from `ws send` too. Those about the screen are the client's.

use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use ws_agent::SessionId;
use ws_agent::event::{Event, Kind};
use ws_agent::outside::acp::Setting;
use ws_agent::settings::Mode;

use self::Command::{Later, Now};
use super::Server;
use super::sessions::title;
use super::state::State;
use crate::protocol::{Options, Verdict};

/// Each gives what to tell the person.
#[derive(Clone, Copy)]
enum Command {
    Now(fn(&mut State, SessionId, &str) -> Result<Option<String>>),
    Later(for<'a> fn(&'a Server, SessionId, &'a str) -> BoxFuture<'a, Result<String>>),
}

const COMMANDS: &[(&str, Command)] = &[
    ("always", Now(|state, session, id| answer(state, session, id, Verdict::Always))),
    ("approve", Now(|state, session, id| answer(state, session, id, Verdict::Approve))),
    ("deny", Now(|state, session, id| answer(state, session, id, Verdict::Deny))),
    ("everywhere", Now(|state, session, id| answer(state, session, id, Verdict::Everywhere))),
    (
        "env",
        Now(|state, session, name| {
            change(state, session, Options { environment: optional(name)?, ..Options::default() })
        }),
    ),
    ("interrupt", Now(|state, session, _| state.interrupt(session).map(|()| None))),
    ("mode", Now(mode)),
    ("model", Now(model)),
    ("objective", Now(objective)),
    (
        "permissions",
        Now(|state, session, name| {
            change(state, session, Options { permissions: optional(name)?, ..Options::default() })
        }),
    ),
    ("reload-mcp", Later(|server, session, _| server.reload_mcp(session).boxed())),
    ("rename", Now(rename)),
    ("retry", Now(retry)),
    ("rollback", Later(|server, session, words| server.rollback(session, words).boxed())),
    ("set", Now(set)),
    ("settings", Now(|state, session, _| state.status(session).map(Some))),
    ("skills", Later(|server, session, _| server.list_skills(session).boxed())),
    (
        "snapshot",
        Later(|server, session, label| {
            server.snapshot(session, if label.is_empty() { "by hand" } else { label }).boxed()
        }),
    ),
    ("status", Now(|state, session, _| state.status(session).map(Some))),
    ("stop", Now(|state, session, _| state.halt(session).map(|_| None))),
    ("usage", Now(|state, session, _| state.usage(session).map(Some))),
    ("yolo", Now(yolo)),
];

/// An outside agent may have its own by these names.
const OF_THE_OWN_LOOP: &[(&str, Command)] = &[
    ("branch", Now(|state, session, name| Ok(Some(state.branch(session, name)?.to_string())))),
    ("compact", Now(|state, session, focus| state.compact(session, focus).map(|()| None))),
    ("context", Later(|server, session, _| server.context(session).boxed())),
    ("fast", Now(fast)),
    ("reasoning", Now(reasoning)),
    ("rewind", Later(|server, session, words| server.rewind(session, words).boxed())),
    ("tools", Later(|server, session, _| server.list_tools(session).boxed())),
];

fn all(kind: &Kind) -> impl Iterator<Item = &'static (&'static str, Command)> {
    COMMANDS.iter().chain(if *kind == Kind::Own { OF_THE_OWN_LOOP } else { &[] })
}

pub fn exists(name: &str, kind: &Kind) -> bool {
    all(kind).any(|(known, _)| known.eq_ignore_ascii_case(name))
}

/// `in_order` is held until the command has taken effect or has begun its slow work.
pub async fn run(
    server: &Server,
    session: SessionId,
    name: &str,
    argument: &str,
    in_order: impl Send,
) -> Result<Option<String>> {
    let kind = server.state.lock().ledger(session)?.kind.clone();
    match all(&kind).find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        Some((_, Now(command))) => command(&mut server.state.lock(), session, argument),
        Some((_, Later(command))) => {
            drop(in_order);
            command(server, session, argument).await.map(Some)
        }
        None => {
            let names: Vec<_> = all(&kind).map(|(name, _)| format!("/{name}")).collect();
            bail!("this session has no command /{name}; it has {}, /skill", names.join(", "))
        }
    }
}

fn answer(state: &mut State, session: SessionId, id: &str, verdict: Verdict) -> Result<Option<String>> {
    Ok(state.answer(session, optional(id)?, verdict, "a /command")?.notice)
}

fn optional<T: FromStr<Err = String>>(argument: &str) -> Result<Option<T>> {
    (!argument.is_empty()).then(|| argument.parse()).transpose().map_err(|error: String| anyhow!(error))
}

fn change(state: &mut State, session: SessionId, options: Options) -> Result<Option<String>> {
    state.configure(session, options)?;
    let settings = &state.ledger(session)?.settings;
    Ok(Some(format!("{} · {} · {}", settings.mode, settings.permissions, settings.environment)))
}

fn is_outside(state: &State, session: SessionId) -> bool {
    state.ledger(session).is_ok_and(|ledger| matches!(ledger.kind, Kind::Acp(_)))
}

/// An outside agent's own modes come before ours.
fn mode(state: &mut State, session: SessionId, name: &str) -> Result<Option<String>> {
    let is_offered = state.ledger(session)?.outside.offer.choice("mode", name).is_ok();
    if is_outside(state, session) && (is_offered || optional::<Mode>(name).is_err()) {
        return state.choose(session, "mode", name).map(Some);
    }
    change(state, session, Options { mode: optional(name)?, ..Options::default() })
}

fn set(state: &mut State, session: SessionId, words: &str) -> Result<Option<String>> {
    ensure!(is_outside(state, session), "/set is for an outside agent's own options");
    if let Some((option, value)) = words.split_once(char::is_whitespace) {
        return state.choose(session, option, value.trim()).map(Some);
    }
    let offer = state.ledger(session)?.outside.offer.clone();
    let settings = if words.is_empty() { offer.settings.iter().collect() } else { vec![offer.setting(words)?] };
    let line = |it: &&Setting| {
        let values: Vec<_> = it.values.iter().map(|(id, _)| id.as_str()).collect();
        format!("{} is {}; it has: {}", it.id, it.current, values.join(", "))
    };
    Ok(Some(settings.iter().map(line).collect::<Vec<_>>().join("\n")))
}

pub fn model(state: &mut State, session: SessionId, name: &str) -> Result<Option<String>> {
    if is_outside(state, session) {
        return set(state, session, format!("model {name}").trim_end());
    }
    state.configure(session, Options { model: (!name.is_empty()).then(|| name.into()), ..Options::default() })?;
    Ok(Some(format!("The model is {}", state.model(session)?.name())))
}

fn reasoning(state: &mut State, session: SessionId, effort: &str) -> Result<Option<String>> {
    state.configure(session, Options { reasoning: optional(effort)?, ..Options::default() })?;
    Ok(Some(format!("Reasoning is {}", state.ledger(session)?.settings.reasoning)))
}

fn fast(state: &mut State, session: SessionId, switch: &str) -> Result<Option<String>> {
    let fast = match switch.to_lowercase().as_str() {
        "" => !state.ledger(session)?.settings.fast,
        word @ ("on" | "off") => word == "on",
        _ => bail!("{switch:?} is not on or off"),
    };
    state.configure(session, Options { fast: Some(fast), ..Options::default() })?;
    Ok(Some(if fast { "The fast tier is on, and costs more" } else { "The fast tier is off" }.into()))
}

fn objective(state: &mut State, session: SessionId, check: &str) -> Result<Option<String>> {
    ensure!(!check.is_empty(), "/objective needs the command that has to pass");
    change(state, session, Options { mode: Some(Mode::Objective), check: Some(check.into()), ..Options::default() })
}

fn yolo(state: &mut State, session: SessionId, _: &str) -> Result<Option<String>> {
    let permissions = state.ledger(session)?.settings.permissions.toggled();
    change(state, session, Options { permissions: Some(permissions), ..Options::default() })
}

fn rename(state: &mut State, session: SessionId, name: &str) -> Result<Option<String>> {
    ensure!(!name.is_empty(), "/rename needs a name");
    state.record(session, [Event::Renamed { name: title(name) }]).map(|()| None)
}

fn retry(state: &mut State, session: SessionId, _: &str) -> Result<Option<String>> {
    state.retry(session, false).map(|()| None)
}

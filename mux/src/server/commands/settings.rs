//! The commands that change a session's settings. Each gives the setting as it then is.

use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use ws_api::{Mode, Options, SessionId};
use ws_log::event::Kind;

use crate::server::state::State;

/// Without a word, a command only shows the setting.
pub fn optional<T: FromStr<Err = String>>(argument: &str) -> Result<Option<T>> {
    if argument.is_empty() {
        return Ok(None);
    }
    argument.parse().map(Some).map_err(|why: String| anyhow!(why))
}

fn change_policy(state: &mut State, session: SessionId, options: Options) -> Result<String> {
    state.configure(session, options)?;
    let settings = &state.ledger(session)?.settings;
    Ok(format!("{} · {} · {}", settings.mode, settings.permissions, settings.environment))
}

fn is_outside(state: &State, session: SessionId) -> bool {
    state.ledger(session).is_ok_and(|ledger| matches!(ledger.kind, Kind::Acp(_)))
}

pub fn environment(state: &mut State, session: SessionId, name: &str) -> Result<String> {
    change_policy(state, session, Options { environment: optional(name)?, ..Options::default() })
}

pub fn permissions(state: &mut State, session: SessionId, name: &str) -> Result<String> {
    change_policy(state, session, Options { permissions: optional(name)?, ..Options::default() })
}

pub fn yolo(state: &mut State, session: SessionId) -> Result<String> {
    let permissions = state.ledger(session)?.settings.permissions.toggled();
    change_policy(state, session, Options { permissions: Some(permissions), ..Options::default() })
}

/// An outside agent's own modes come before ours.
pub fn mode(state: &mut State, session: SessionId, name: &str) -> Result<String> {
    let is_offered = state.ledger(session)?.outside.offer.choice("mode", name).is_ok();
    if is_outside(state, session) && (is_offered || optional::<Mode>(name).is_err()) {
        return state.choose(session, "mode", name);
    }
    change_policy(state, session, Options { mode: optional(name)?, ..Options::default() })
}

pub fn objective(state: &mut State, session: SessionId, check: &str) -> Result<String> {
    ensure!(!check.is_empty(), "/objective needs the command that has to pass");
    change_policy(
        state,
        session,
        Options { mode: Some(Mode::Objective), check: Some(check.into()), ..Options::default() },
    )
}

pub fn set(state: &mut State, session: SessionId, words: &str) -> Result<String> {
    ensure!(is_outside(state, session), "/set is for an outside agent's own options");
    if let Some((option, value)) = words.split_once(char::is_whitespace) {
        return state.choose(session, option, value.trim());
    }
    let offer = state.ledger(session)?.outside.offer.clone();
    let settings = if words.is_empty() { offer.settings.iter().collect() } else { vec![offer.setting(words)?] };
    let mut lines = Vec::new();
    for setting in settings {
        let values: Vec<_> = setting.values.iter().map(|(id, _)| id.as_str()).collect();
        lines.push(format!("{} is {}; it has: {}", setting.id, setting.current, values.join(", ")));
    }
    Ok(lines.join("\n"))
}

pub fn model(state: &mut State, session: SessionId, name: &str) -> Result<String> {
    if is_outside(state, session) {
        return set(state, session, format!("model {name}").trim_end());
    }
    let model = Some(name.to_owned()).filter(|name| !name.is_empty());
    state.configure(session, Options { model, ..Options::default() })?;
    Ok(format!("The model is {}", state.model(session)?.name()))
}

pub fn reasoning(state: &mut State, session: SessionId, effort: &str) -> Result<String> {
    state.configure(session, Options { reasoning: optional(effort)?, ..Options::default() })?;
    Ok(format!("Reasoning is {}", state.ledger(session)?.settings.reasoning))
}

pub fn fast(state: &mut State, session: SessionId, switch: &str) -> Result<String> {
    let fast = match switch.to_lowercase().as_str() {
        "" => !state.ledger(session)?.settings.fast,
        "on" => true,
        "off" => false,
        _ => bail!("{switch:?} is not on or off"),
    };
    state.configure(session, Options { fast: Some(fast), ..Options::default() })?;
    Ok(if fast { "The fast tier is on, and costs more" } else { "The fast tier is off" }.into())
}

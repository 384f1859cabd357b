//! The commands that change a session's settings. Each gives the setting as it then is.

use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use ws_agent::outside::acp::Dialect;
use ws_api::{Env, Mode, Options, SessionId};
use ws_log::event::AgentKind;

use crate::config::Config;
use crate::subjects::Subjects;

/// Without a word, a command only shows the setting.
pub fn optional<T: FromStr<Err = String>>(argument: &str) -> Result<Option<T>> {
    if argument.is_empty() {
        return Ok(None);
    }
    argument.parse().map(Some).map_err(|why: String| anyhow!(why))
}

/// Checks a model, makes it the default, and switches `session` to it.
pub fn choose_model(subjects: &Subjects, env: &Env, session: Option<SessionId>, name: String) -> Result<()> {
    let name = subjects.models.check_name(env, name)?;
    if let Some(session) = session {
        model(subjects, session, &name)?;
    }
    Config::set(&subjects.core.paths, &[(&["model"], &name)])
}

fn change_policy(subjects: &Subjects, session: SessionId, options: Options) -> Result<String> {
    subjects.sessions.configure(session, options)?;
    let settings = subjects.core.settings(session)?;
    Ok(format!("{} · {} · {}", settings.mode, settings.permissions, settings.environment))
}

fn is_outside(subjects: &Subjects, session: SessionId) -> bool {
    subjects.core.ledger_is(session, |ledger| matches!(ledger.kind, AgentKind::Acp(_)))
}

pub fn environment(subjects: &Subjects, session: SessionId, name: &str) -> Result<String> {
    change_policy(subjects, session, Options { environment: optional(name)?, ..Options::default() })
}

pub fn permissions(subjects: &Subjects, session: SessionId, name: &str) -> Result<String> {
    change_policy(subjects, session, Options { permissions: optional(name)?, ..Options::default() })
}

pub fn yolo(subjects: &Subjects, session: SessionId) -> Result<String> {
    let permissions = subjects.core.settings(session)?.permissions.toggled();
    change_policy(subjects, session, Options { permissions: Some(permissions), ..Options::default() })
}

/// An outside agent's own modes come before ours.
pub fn mode(subjects: &Subjects, session: SessionId, name: &str) -> Result<String> {
    let offer = subjects.core.read(session, |ledger| ledger.outside.offer.clone())?;
    let mut is_offered = offer.choice("mode", name).is_ok();
    // Before the agent has started, only what is known of it tells whose `plan` is meant.
    if offer.settings.is_empty()
        && name.parse() == Ok(Mode::Plan)
        && let Some(profile) = subjects.core.outside_profile(session)?
    {
        is_offered = Dialect::of(&profile).has_plan_mode();
    }
    if is_outside(subjects, session) && (is_offered || optional::<Mode>(name).is_err()) {
        return subjects.outside.choose(session, "mode", name);
    }
    change_policy(subjects, session, Options { mode: optional(name)?, ..Options::default() })
}

pub fn objective(subjects: &Subjects, session: SessionId, check: &str) -> Result<String> {
    ensure!(!check.is_empty(), "/objective needs the command that has to pass");
    change_policy(
        subjects,
        session,
        Options { mode: Some(Mode::Objective), check: Some(check.into()), ..Options::default() },
    )
}

pub fn set(subjects: &Subjects, session: SessionId, words: &str) -> Result<String> {
    ensure!(is_outside(subjects, session), "/set is for an outside agent's own options");
    if let Some((option, value)) = words.split_once(char::is_whitespace) {
        return subjects.outside.choose(session, option, value.trim());
    }
    let offer = subjects.core.read(session, |ledger| ledger.outside.offer.clone())?;
    // An agent offers its options only once it runs.
    if offer.settings.is_empty() {
        subjects.outside.connect(session);
    }
    let settings = if words.is_empty() { offer.settings.iter().collect() } else { vec![offer.setting(words)?] };
    let mut lines = Vec::new();
    for setting in settings {
        let values: Vec<_> = setting.values.iter().map(|(id, _)| id.as_str()).collect();
        lines.push(format!("{} is {}; it has: {}", setting.id, setting.current, values.join(", ")));
    }
    Ok(lines.join("\n"))
}

pub fn model(subjects: &Subjects, session: SessionId, name: &str) -> Result<String> {
    if is_outside(subjects, session) {
        return set(subjects, session, format!("model {name}").trim_end());
    }
    let model = Some(name.to_owned()).filter(|name| !name.is_empty());
    subjects.sessions.configure(session, Options { model, ..Options::default() })?;
    Ok(format!("The model is {}", subjects.models.of_agent(session)?.name()))
}

pub fn reasoning(subjects: &Subjects, session: SessionId, effort: &str) -> Result<String> {
    subjects.sessions.configure(session, Options { reasoning: optional(effort)?, ..Options::default() })?;
    Ok(format!("Reasoning is {}", subjects.core.settings(session)?.reasoning))
}

pub fn fast(subjects: &Subjects, session: SessionId, switch: &str) -> Result<String> {
    let fast = match switch.to_lowercase().as_str() {
        "" => !subjects.core.settings(session)?.fast,
        "on" => true,
        "off" => false,
        _ => bail!("{switch:?} is not on or off"),
    };
    subjects.sessions.configure(session, Options { fast: Some(fast), ..Options::default() })?;
    Ok(if fast { "The fast tier is on, and costs more" } else { "The fast tier is off" }.into())
}

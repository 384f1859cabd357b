//! What a row says of a session's work, on the screen and on the command line. What a session lacks is empty.

use ws_api::session::SessionView;

/// An outside agent by its name, and the own agent by its model.
pub fn worker(session: &SessionView) -> String {
    let lead = session.lead();
    let model = lead.model.as_deref().map(|model| model.split_once('/').map_or(model, |(_, name)| name));
    match (&lead.outside, model) {
        (Some(outside), Some(model)) if session.first_attempt.is_some() => format!("{} {model}", outside.name),
        (Some(outside), _) => outside.name.clone(),
        (None, _) if lead.task.is_empty() => String::new(),
        (None, model) if lead.name == "main" => model.unwrap_or_default().into(),
        (None, _) => lead.name.clone(),
    }
}

pub fn diff(session: &SessionView) -> String {
    if session.diff.files == 0 { String::new() } else { format!("+{} −{}", session.diff.added, session.diff.removed) }
}

/// Its pull request's standing, or else the outcome of its own check.
pub fn checks(session: &SessionView) -> String {
    match (&session.pull_request, session.has_passed_check) {
        (Some(pull), _) => format!("#{} {}", pull.number, pull.standing()),
        (None, Some(true)) => "passed".into(),
        (None, Some(false)) => "failed".into(),
        (None, None) => String::new(),
    }
}

/// The first of its servers, by the number that a person reaches it at.
pub fn port(session: &SessionView) -> String {
    let Some(number) = session.ports.first().and_then(|port| port.url.rsplit(':').next()) else { return String::new() };
    format!(":{number}{}", if session.ports.len() > 1 { "+" } else { "" })
}
